//! Edits that do more than change a number. Each is checked by reopening.

use super::{Edits, Files, assert_close, for_engine};
use crate::model::{Actuator, Articulation, Bounds, Clamp, ControlLaw, Engine, Owner};

const MOTOR: &str = r#"over "elbow" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {}
    def MjcActuator "motor" { rel mjc:target = </arm/elbow> }"#;

/// The elbow's actuator as it is meant to be after `change`, and as it reads back.
#[track_caller]
fn rewritten(files: &Files, engine: Engine, change: impl Fn(&mut Actuator)) -> [Actuator; 2] {
    let asset = files.load(&for_engine(engine)).unwrap();
    let mut tuned = asset.robot.clone();
    change(tuned.joints[1].actuator.as_mut().unwrap());
    let reopened = files.tuned(&asset, &tuned, &[]).robot(engine);
    [tuned, reopened].map(|mut robot| robot.joints.remove(1).actuator.unwrap())
}

#[test]
fn nothing_is_written_when_nothing_changed() {
    let asset = Files::arm(MOTOR).load(&for_engine(Engine::Newton)).unwrap();
    assert_eq!(
        Edits::between(&asset, &asset.robot, &[]).unwrap(),
        Edits::default()
    );
}

#[test]
fn declared_gains_replace_a_motor() {
    for (engine, owner) in [
        (Engine::Newton, Owner::Drive),
        (Engine::Mujoco, Owner::MjcServo),
    ] {
        let [_, found] = rewritten(&Files::arm(MOTOR), engine, |actuator| {
            *actuator = Actuator::new(Owner::Drive, "/arm/elbow");
            actuator.set_gains((40.0, 0.0));
            actuator.effort_range = Bounds::symmetric(7.0);
        });
        assert_eq!((found.owner, found.effort_range.low), (owner, -7.0));
        assert_close(found.stiffness(), 40.0);
    }
}

#[test]
fn a_promoted_joint_has_one_owner_with_every_term() {
    let servo = r#"over "elbow" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {}
        def MjcActuator "servo" {
            rel mjc:target = </arm/elbow>
            uniform token mjc:biasType = "affine"
            uniform double[] mjc:biasPrm = [0, -1, 0]
        }"#;
    for overrides in ["", servo] {
        let [meant, found] = rewritten(&Files::arm(overrides), Engine::Newton, |actuator| {
            *actuator = Actuator {
                law: ControlLaw::pd(30.0, 0.5),
                delay_steps: 3,
                effort_range: Bounds::symmetric(9.0),
                ..Actuator::new(Owner::NewtonActuator, "/arm/elbow_actuator")
            };
            actuator.law.change_pid(|_, integral| integral.gain = 4.0);
            actuator.clamps.push(Clamp::DcMotor {
                stall_effort: 12.0,
                free_speed: 20.0,
                max_effort: 8.0,
            });
        });
        assert_eq!(found, meant);
    }
}

#[test]
fn an_actuator_gains_an_integral_and_a_clamp_in_place() {
    let files = Files::arm(
        r#"over "elbow" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {}
        def NewtonActuator "pd" (apiSchemas = ["NewtonPDControlAPI", "NewtonMaxEffortClampingAPI"]) {
            rel newton:targets = </arm/elbow>
            float newton:kp = 20
            float newton:maxEffort = 5
        }"#,
    );
    let [meant, found] = rewritten(&files, Engine::Newton, |actuator| {
        actuator.law.change_pid(|_, integral| integral.gain = 2.0);
        actuator.clamps.push(Clamp::DcMotor {
            stall_effort: 12.0,
            free_speed: 20.0,
            max_effort: f64::INFINITY,
        });
    });
    assert_eq!(found, meant);
}

/// Newton 1.6 and 1.8 refuse `newton:delaySteps = 0`.
#[test]
fn a_delay_of_zero_removes_the_schema_and_can_come_back() {
    for authored in ["", "int newton:delaySteps = 3"] {
        let files = Files::arm(&format!(
            r#"over "elbow" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {{}}
            def NewtonActuator "pd" (apiSchemas = ["NewtonPDControlAPI", "NewtonActuatorDelayAPI"]) {{
                rel newton:targets = </arm/elbow>
                float newton:kp = 20
                {authored}
            }}"#
        ));
        let asset = files.load(&for_engine(Engine::Newton)).unwrap();
        let mut tuned = asset.robot.clone();
        tuned.joints[1].actuator.as_mut().unwrap().delay_steps = 0;
        let mut prompt = files.tuned(&asset, &tuned, &[]);
        let reopened = prompt.load(&for_engine(Engine::Newton)).unwrap();
        let actuator = reopened.stage.prim("/arm/pd").unwrap();
        assert_eq!(actuator.schemas, ["NewtonPDControlAPI"]);
        assert_eq!(actuator.number("newton:delaySteps"), None);
        assert_eq!(reopened.robot.joints, tuned.joints);

        prompt.0[0].0 = "prompt.usda".to_owned();
        let [meant, found] = rewritten(&prompt, Engine::Newton, |late| late.delay_steps = 2);
        assert_eq!(found, meant);
    }
}

#[test]
fn per_axis_friction_keeps_what_its_schema_hides() {
    let files = Files::arm(
        r#"over "elbow" (prepend apiSchemas = ["PhysxJointAPI"]) {
            float physxJoint:armature = 0.25
            float physxJoint:maxJointVelocity = 180
            float physxJoint:jointFriction = 0.1
        }"#,
    );
    let asset = files.load(&for_engine(Engine::Physx)).unwrap();
    let mut tuned = asset.robot.clone();
    tuned.joints[1].friction = 0.5;
    let elbow = files
        .tuned(&asset, &tuned, &[])
        .robot(Engine::Physx)
        .joints
        .remove(1);
    assert_eq!(
        [
            elbow.friction,
            elbow.static_friction,
            elbow.load_friction,
            elbow.armature
        ],
        [0.5, 0.5, 0.0, 0.25]
    );
    assert_close(elbow.velocity_limit, std::f64::consts::PI);
}

#[test]
fn what_an_engine_cannot_hold_is_said() {
    let edits = |overrides: &str, engine, also: &[Engine], change: fn(&mut Articulation)| {
        let asset = Files::arm(overrides).load(&for_engine(engine)).unwrap();
        let mut tuned = asset.robot.clone();
        change(&mut tuned);
        Edits::between(&asset, &tuned, also)
    };
    let sticky = edits("", Engine::Physx, &[Engine::Newton], |robot| {
        robot.joints[0].static_friction = 0.5
    });
    assert!(
        sticky.unwrap().findings[0]
            .message
            .contains("newton cannot hold a static friction")
    );
    let ball = "def PhysicsSphericalJoint \"elbow\" {}";
    let uneven = edits(ball, Engine::Newton, &[], |robot| {
        robot.joints[2].friction = 0.5
    });
    assert!(
        uneven
            .unwrap_err()
            .to_string()
            .contains("one value for all axes")
    );
    let late = edits("", Engine::Newton, &[], |robot| {
        robot.joints[0].actuator.as_mut().unwrap().delay_steps = 2
    });
    assert!(late.unwrap_err().to_string().contains("--promote"));
}
