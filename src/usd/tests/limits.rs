//! No write loosens a limit that it was not asked to change, whichever engine reads the result.

use super::{Files, for_engine};
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{Actuator, Bounds, Engine, Owner, ParameterType};
use crate::usd::{Edits, check_limits};

const ENGINES: [Engine; 3] = [Engine::Newton, Engine::Mujoco, Engine::Physx];
const NO_DRIVE: &str = r#"over "elbow" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {}"#;

fn drive(more: &str) -> String {
    format!("over \"elbow\" (prepend apiSchemas = [\"MjcJointAPI\"]) {{\n{more}\n}}\n")
}

fn range(name: &str, low: f64, high: f64) -> String {
    format!("uniform double mjc:{name}:min = {low}\nuniform double mjc:{name}:max = {high}\n")
}

fn motor(more: &str) -> String {
    format!("\ndef MjcActuator \"mjc\" {{\nrel mjc:target = </arm/elbow>\n{more}\n}}\n")
}

/// With the gains of the elbow's drive.
fn servo(more: &str) -> String {
    motor(&format!(
        "uniform token mjc:biasType = \"affine\"\nuniform double[] mjc:gainPrm = [40]\n\
         uniform double[] mjc:biasPrm = [0, -40, -1]\n{more}"
    ))
}

/// Ways to limit the elbow to an effort of 7, at least in one direction and for one engine.
fn limited_elbows() -> Vec<String> {
    let seven = range("forceRange", -7.0, 7.0);
    let cap = |effort: u32| format!("float drive:angular:physics:maxForce = {effort}\n");
    let idle =
        "float drive:angular:physics:stiffness = 0\nfloat drive:angular:physics:damping = 0\n";
    let geared = range("ctrlRange", -1.0, 1.0) + "uniform double[] mjc:gear = [7]";
    let joint_cap = range("actuatorfrcrange", -7.0, 7.0);
    vec![
        drive(&cap(7)),
        drive(&(cap(7) + idle)),
        drive(&joint_cap),
        drive(&cap(7)) + &servo(""),
        drive(&cap(7)) + &servo(&range("forceRange", -90.0, 90.0)),
        drive(&cap(90)) + &servo(&seven),
        drive("") + &servo(&seven),
        drive(idle) + &servo(&seven),
        drive(idle) + &motor(&geared),
        drive(&(joint_cap + idle)) + &motor(&range("ctrlRange", -90.0, 90.0)),
        NO_DRIVE.to_owned() + &servo(&seven),
        NO_DRIVE.to_owned() + &servo(&range("forceRange", -7.0, 90.0)),
        NO_DRIVE.to_owned() + &motor(&seven),
        NO_DRIVE.to_owned() + &motor(&geared),
        NO_DRIVE.to_owned() + &motor(&range("ctrlRange", -7.0, 90.0)),
    ]
}

/// What declared gains, a fit of the stiffness and perhaps a promotion make of a controller.
fn retuned(before: Option<&Actuator>, promote: bool) -> Actuator {
    let mut actuator = match before {
        Some(own) if own.owner != Owner::MjcMotor => own.clone(),
        motor => Actuator {
            effort_range: motor.map_or(Bounds::NONE, Actuator::effort_reach),
            ..Actuator::new(Owner::Drive, "/arm/elbow")
        },
    };
    actuator.set_gains((55.0, 1.0));
    if promote {
        (actuator.owner, actuator.delay_steps) = (Owner::NewtonActuator, 2);
    }
    actuator
}

fn elbow_reach(files: &Files, engine: Engine) -> Option<Bounds> {
    let robot = files.load(&for_engine(engine)).unwrap().robot;
    robot.joints[1]
        .actuator
        .as_ref()
        .map(Actuator::effort_reach)
}

fn checked(before: &Files, after: &Files, asked: &[ParameterType]) -> Result<Vec<Diagnostic>> {
    let options = for_engine(Engine::Newton);
    let [before, after] = [before, after].map(|files| files.load(&options).unwrap());
    let asked: Vec<_> = asked
        .iter()
        .map(|&kind| ("/arm/elbow".to_owned(), kind))
        .collect();
    check_limits(&before, &after, &options, &asked)
}

#[test]
fn no_change_of_owner_loosens_an_effort_limit() {
    let others: [&[Engine]; 5] = [&[], &ENGINES[..1], &ENGINES[1..2], &ENGINES[2..], &ENGINES];
    for overrides in limited_elbows() {
        let files = Files::arm(&overrides);
        let before = ENGINES.map(|engine| elbow_reach(&files, engine));
        for (engine, promote) in [
            (Engine::Newton, false),
            (Engine::Newton, true),
            (Engine::Mujoco, false),
            (Engine::Physx, false),
            (Engine::Physx, true),
        ] {
            let asset = files.load(&for_engine(engine)).unwrap();
            let mut tuned = asset.robot.clone();
            let elbow = &mut tuned.joints[1].actuator;
            *elbow = Some(retuned(elbow.as_ref(), promote));
            for also in others {
                let case = format!("{engine}, also {also:?}, promoted: {promote}\n{overrides}");
                let written = files.tuned(&asset, &tuned, also);
                for (reader, old) in ENGINES.into_iter().zip(before) {
                    if let Some((old, new)) = old.zip(elbow_reach(&written, reader)) {
                        assert_eq!(new.intersect(old), new, "{reader} reads {case}");
                    }
                }
                assert_eq!(checked(&files, &written, &[]).expect(&case), [], "{case}");
            }
        }
    }
}

#[test]
fn a_first_controller_takes_the_limit_that_other_engines_have() {
    for (engine, overrides) in [
        (
            Engine::Physx,
            NO_DRIVE.to_owned() + &servo(&range("forceRange", -7.0, 7.0)),
        ),
        (
            Engine::Mujoco,
            drive("float drive:angular:physics:maxForce = 7"),
        ),
    ] {
        let files = Files::arm(&overrides);
        let asset = files.load(&for_engine(engine)).unwrap();
        let mut tuned = asset.robot.clone();
        tuned.joints[1].actuator = Some(retuned(None, false));
        let findings = Edits::between(&asset, &tuned, &[]).unwrap().findings;
        assert!(findings[0].message.contains("effort limit is kept"));
        let written = files.tuned(&asset, &tuned, &[]);
        assert_eq!(elbow_reach(&written, engine), Some(Bounds::symmetric(7.0)));
    }
}

#[test]
fn a_fitted_limit_replaces_every_form() {
    let overrides = drive("float drive:angular:physics:maxForce = 9");
    let files = Files::arm(&(overrides + &servo(&range("forceRange", -7.0, 7.0))));
    let asset = files.load(&for_engine(Engine::Physx)).unwrap();
    let mut tuned = asset.robot.clone();
    tuned.joints[1].actuator.as_mut().unwrap().effort_range = Bounds::symmetric(12.0);
    let written = files.tuned(&asset, &tuned, &[]);
    for engine in ENGINES {
        assert_eq!(elbow_reach(&written, engine), Some(Bounds::symmetric(12.0)));
    }
    assert!(checked(&files, &written, &[ParameterType::ActuatorMaxEffort]).is_ok());
    assert!(checked(&files, &written, &[ParameterType::JointLimits]).is_err());
}

#[test]
fn the_check_names_each_kind_of_limit_and_its_engine() {
    let physx = r#"over "elbow" (prepend apiSchemas = ["PhysxJointAPI"]) {
        float physxJoint:maxJointVelocity = 90
    }"#;
    let free = Files::arm(&(drive("") + &servo("")));
    for (limited, message) in [
        (
            drive("float physics:upperLimit = 90"),
            "under newton the layer loosens this joint's range",
        ),
        (
            physx.to_owned(),
            "under physx the layer loosens this joint's speed limit",
        ),
        (
            drive(&range("actuatorfrcrange", -7.0, 7.0)),
            "under mujoco the layer loosens this joint's effort limit from [-7, 7] to none",
        ),
    ] {
        let limited = Files::arm(&(limited + &servo("")));
        let error = checked(&limited, &free, &[]).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(checked(&free, &limited, &[]).unwrap(), []);
    }
    let clamped = Files::arm(&servo(&range("ctrlRange", -1.0, 1.0)));
    let warnings = checked(&clamped, &free, &[]).unwrap();
    assert!(warnings[0].message.contains("no longer clamped"));
}
