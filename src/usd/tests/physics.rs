//! What attributes mean, engine by engine.

use nalgebra::Vector3;

use super::{Files, StageOptions, assert_close, for_engine, joint};
use crate::model::{ActuatorRuntime, Clamp, Engine, Inertia, Owner};

const NO_DRIVE: &str = r#"over "elbow" (delete apiSchemas = ["PhysicsDriveAPI:angular"]) {}"#;

fn newton_actuator(schemas: &str, attributes: &str) -> String {
    format!(
        "def NewtonActuator \"motor\" (apiSchemas = [{schemas}]) {{\n\
         rel newton:targets = </arm/elbow>\n{attributes}\n}}\n"
    )
}

/// The forearm with nothing of its mass authored but `attributes`.
fn forearm(attributes: &str) -> Inertia {
    let blocked = [
        "float physics:mass",
        "point3f physics:centerOfMass",
        "float3 physics:diagonalInertia",
    ]
    .map(|name| {
        if attributes.starts_with(name) {
            String::new()
        } else {
            format!("{name} = None\n")
        }
    });
    let overrides = format!("over \"fore\" {{\n{}{attributes}\n}}", blocked.concat());
    Files::arm(&overrides).robot(Engine::Newton).links[2].inertia
}

#[test]
fn what_is_not_authored_of_a_mass_comes_from_colliders() {
    let cube = |attributes: &str| {
        format!(
            "\ndef Cube \"box\" (apiSchemas = [\"PhysicsCollisionAPI\", \"PhysicsMassAPI\"]) {{\n\
             double size = 0.1\n{attributes}\n}}"
        )
    };
    let steel = r#"def Material "steel" (apiSchemas = ["PhysicsMaterialAPI"]) {
        float physics:density = 8000
    }"#;
    let bound = cube("rel material:binding:physics = </arm/fore/steel>") + steel;
    let plain = 0.01 / 6.0;
    for (attributes, mass, moments) in [
        (cube(""), 1.0, [plain; 2]),
        (
            "float physics:mass = 2".to_owned() + &cube(""),
            2.0,
            [2.0 * plain; 2],
        ),
        (
            "point3f physics:centerOfMass = (0.1, 0, 0)".to_owned() + &cube(""),
            1.0,
            [plain, plain + 0.01],
        ),
        ("float physics:mass = 2".to_owned(), 2.0, [0.008; 2]),
        (bound.clone(), 8.0, [8.0 * plain; 2]),
        (
            "float physics:density = 3000".to_owned() + &bound,
            3.0,
            [3.0 * plain; 2],
        ),
        (
            "float physics:density = 3000".to_owned() + &cube("float physics:mass = 5"),
            5.0,
            [5.0 * plain; 2],
        ),
    ] {
        let inertia = forearm(&attributes);
        assert_close(inertia.mass, mass);
        assert_close(inertia.tensor.m11, moments[0]);
        assert_close(inertia.tensor.m22, moments[1]);
    }
}

#[test]
fn scale_moves_the_centre_of_mass_and_leaves_the_mass() {
    let scaled = r#"float3 xformOp:scale = (2, 2, 2)
        uniform token[] xformOpOrder = ["xformOp:scale"]
        over "fore" { point3f physics:centerOfMass = (0.3, 0, 0) }"#;
    let [plain, scaled] =
        ["", scaled].map(|text| Files::arm(text).robot(Engine::Newton).links[2].inertia);
    assert!((scaled.com - Vector3::new(0.6, 0.0, 0.0)).norm() < 1e-6);
    assert_eq!((scaled.mass, scaled.tensor), (plain.mass, plain.tensor));
}

#[test]
fn each_engine_treats_impossible_moments_in_its_own_way() {
    let files = Files::arm("over \"fore\" { float3 physics:diagonalInertia = (0.01, 0.01, 0.04) }");
    assert_close(
        files.robot(Engine::Newton).links[2].inertia.tensor.m11,
        0.03,
    );
    assert_close(files.robot(Engine::Physx).links[2].inertia.tensor.m11, 0.01);
    assert!(
        files
            .load(&for_engine(Engine::Mujoco))
            .unwrap()
            .simulable()
            .is_err()
    );
}

#[test]
fn only_angular_drives_are_per_degree() {
    let stiffness = |overrides: &str| {
        let robot = Files::arm(overrides).robot(Engine::Newton);
        joint(&robot, "elbow")
            .actuator
            .as_ref()
            .unwrap()
            .stiffness()
    };
    assert_close(
        stiffness("over \"elbow\" { float drive:angular:physics:stiffness = 400 }"),
        22_918.31,
    );
    let slide = r#"def PhysicsPrismaticJoint "elbow" (apiSchemas = ["PhysicsDriveAPI:linear"]) {
        float drive:linear:physics:stiffness = 400
    }"#;
    assert_close(stiffness(slide), 400.0);
    let explicit = newton_actuator("\"NewtonPDControlAPI\"", "float newton:kp = 400");
    assert_close(stiffness(&(explicit + NO_DRIVE)), 400.0);
}

#[test]
fn each_engine_takes_its_own_form_of_a_value() {
    let armatures = |schemas: &str| {
        let files = Files::arm(&format!(
            "over \"elbow\" (prepend apiSchemas = [\"MjcJointAPI\", \"PhysxJointAPI\"{schemas}]) {{\n\
             float newton:armature = 1\nuniform double mjc:armature = 2\n\
             float physxJoint:armature = 3\n}}"
        ));
        [Engine::Newton, Engine::Mujoco, Engine::Physx]
            .map(|engine| joint(&files.robot(engine), "elbow").armature)
    };
    assert_eq!(armatures(""), [1.0, 2.0, 3.0]);
    assert_eq!(
        armatures(", \"PhysxJointAxisAPI:angular\""),
        [1.0, 2.0, 0.0]
    );
}

#[test]
fn both_mimic_conventions_give_one_coupling() {
    let newton = r#"over "elbow" (prepend apiSchemas = ["NewtonMimicAPI"]) {
        rel newton:mimicJoint = </arm/shoulder>
        float newton:mimicCoef0 = 90
        float newton:mimicCoef1 = -2
    }"#;
    let physx = r#"over "elbow" (prepend apiSchemas = ["PhysxMimicJointAPI:rotY"]) {
        rel physxMimicJoint:rotY:referenceJoint = </arm/shoulder>
        float physxMimicJoint:rotY:offset = -90
        float physxMimicJoint:rotY:gearing = 2
    }"#;
    let [newton, physx] = [newton, physx].map(|text| Files::arm(text).robot(Engine::Newton).mimics);
    assert_eq!(newton, physx);
    assert_eq!(
        (newton[0].follower, newton[0].leader, newton[0].ratio),
        (1, 0, -2.0)
    );
    assert_close(newton[0].offset, std::f64::consts::FRAC_PI_2);
}

#[test]
fn joints_with_several_axes_get_a_coordinate_for_each() {
    let names = |overrides: &str, engine| -> Vec<String> {
        let robot = Files::arm(overrides).robot(engine);
        robot
            .joints
            .into_iter()
            .skip(1)
            .map(|joint| joint.name)
            .collect()
    };
    assert_eq!(
        names("def PhysicsSphericalJoint \"elbow\" {}", Engine::Newton),
        ["elbow:rotX", "elbow:rotY", "elbow:rotZ"]
    );
    let generic = r#"def PhysicsJoint "elbow" (apiSchemas = ["PhysicsLimitAPI:transX", "PhysicsLimitAPI:rotZ"]) {
        float limit:transX:physics:low = 1
        float limit:transX:physics:high = -1
    }"#;
    assert_eq!(names(generic, Engine::Newton), ["elbow"]);
    assert_eq!(names(generic, Engine::Physx).len(), 5);
    let second = r#"def "twist" (references = </arm/elbow>) {
        uniform token physics:axis = "X"
        rel physics:body0 = </arm/upper>
        rel physics:body1 = </arm/fore>
    }"#;
    assert_eq!(names(second, Engine::Newton), ["elbow", "twist"]);
}

#[test]
fn clamps_keep_their_order_and_both_spellings_are_read() {
    let actuator = |schemas: &str, constant: &str| {
        let attributes = format!(
            "float newton:{constant} = 0.5\nfloat newton:maxEffort = 2\n\
             float newton:saturationEffort = 10\nfloat newton:velocityLimit = 5"
        );
        let schemas = format!("\"NewtonPIDControlAPI\", \"NewtonActuatorDelayAPI\", {schemas}");
        let files = Files::arm(&(newton_actuator(&schemas, &attributes) + NO_DRIVE));
        files
            .robot(Engine::Newton)
            .joints
            .remove(1)
            .actuator
            .unwrap()
    };
    let motor = Clamp::DcMotor {
        stall_effort: 10.0,
        free_speed: 5.0,
        max_effort: f64::INFINITY,
    };
    let old = actuator(
        r#""NewtonDCMotorClampingAPI", "NewtonMaxEffortClampingAPI""#,
        "constEffort",
    );
    let new = actuator(
        r#""NewtonMaxEffortClampingAPI", "NewtonEffortSpeedClampingAPI""#,
        "bias",
    );
    assert_eq!(old.clamps, [motor.clone(), Clamp::Range]);
    assert_eq!(new.clamps, [Clamp::Range, motor]);
    assert_eq!(
        (old.constant_effort, new.constant_effort, new.delay_steps),
        (0.5, 0.5, 1)
    );
}

#[test]
fn the_runtime_chooses_between_a_drive_and_an_actuator() {
    let files = Files::arm(&newton_actuator(
        "\"NewtonPDControlAPI\"",
        "float newton:kp = 5",
    ));
    let owners = |actuator_runtime| {
        let asset = files
            .load(&StageOptions {
                actuator_runtime,
                ..StageOptions::default()
            })
            .unwrap();
        let joints = asset.simulable().ok()?.joints.iter();
        joints
            .map(|joint| joint.actuator.as_ref().map(|a| (a.owner, a.explicit)))
            .collect::<Option<Vec<_>>>()
    };
    let (drive, explicit) = ((Owner::Drive, false), (Owner::NewtonActuator, true));
    assert_eq!(owners(ActuatorRuntime::Auto), None);
    assert_eq!(
        owners(ActuatorRuntime::ImplicitDrive).unwrap(),
        [drive, drive]
    );
    assert_eq!(owners(ActuatorRuntime::Mixed).unwrap(), [drive, explicit]);
    assert_eq!(
        owners(ActuatorRuntime::NewtonExplicit).unwrap(),
        [(Owner::Drive, true), explicit]
    );
}
