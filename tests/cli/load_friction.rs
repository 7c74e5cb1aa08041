//! PhysX's friction that grows with a joint's load.

use crate::hinge::{PHYSICS, STAGE, record};
use crate::support::Sandbox;

const TRUTH: f64 = 0.03;
const FIT: &str =
    "fit --stage hinge/robot.usda --telemetry train.csv --holdout holdout.csv --out run";

fn recorded() -> Sandbox {
    let sandbox = Sandbox::with("layered");
    let scene = "def PhysicsScene \"scene\" (prepend apiSchemas = [\"PhysxSceneAPI\"])
        {\nuint physxScene:timeStepsPerSecond = 200";
    sandbox.edit(STAGE, "def PhysicsScene \"scene\"\n{", scene);
    let real = format!(
        r#"#usda 1.0
        (metersPerUnit = 1; subLayers = [@./hinge/robot.usda@]; upAxis = "Z")
        over "robot" {{
            over "pivot" (prepend apiSchemas = ["PhysxJointAPI"]) {{
                float physxJoint:jointFriction = {TRUTH}
            }}
        }}"#
    );
    sandbox.write("real.usda", real);
    record(&sandbox);
    sandbox
}

#[test]
fn it_is_recovered_from_zero_and_written() {
    let sandbox = recorded();
    sandbox
        .run(&format!("{FIT} --select joint_load_friction"))
        .exits(0);
    let fitted = sandbox.json("run/report.json")["parameters"][0]["final"]
        .as_f64()
        .unwrap();
    assert!((fitted / TRUTH - 1.0).abs() < 0.01, "{fitted}");

    sandbox.run("apply run").exits(0);
    assert!(
        sandbox
            .read(PHYSICS)
            .contains("float physxJoint:jointFriction = ")
    );
    let robot = sandbox
        .run(&format!("inspect {STAGE} --format json"))
        .json();
    let written = robot["joints"][0]["load_friction"].as_f64().unwrap();
    assert!((written / fitted - 1.0).abs() < 1e-6, "{written}");
}

#[test]
fn it_is_refused_where_it_would_have_no_effect() {
    let sandbox = recorded();
    let refused = |options: &str, reason: &str| {
        let run = sandbox.run(&format!("{FIT} --select joint_load_friction{options}"));
        assert!(run.status == 2 && run.stderr.contains(reason), "{run}");
    };
    refused(" --engine newton", "only PhysX");
    refused(",joint_friction", "beside joint_friction");
    let drive = "\"PhysicsDriveAPI:angular\"";
    sandbox.edit(
        PHYSICS,
        drive,
        &format!("{drive}, \"PhysxJointAxisAPI:angular\""),
    );
    let axis = "uniform token physics:axis";
    let sticky = format!("float physxJointAxis:angular:staticFrictionEffort = 0.1\n{axis}");
    sandbox.edit(PHYSICS, axis, &sticky);
    refused("", "static or viscous friction");
}
