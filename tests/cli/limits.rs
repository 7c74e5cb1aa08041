//! Limits survive every command that writes, and no command writes a delay that Newton refuses.

use crate::hinge::{DATA, PHYSICS, STAGE, contents, fit, recorded};
use crate::support::Sandbox;

/// The hinge without its drive, and with `prims` beside its joint.
fn without_drive(prims: &str) -> Sandbox {
    let sandbox = recorded();
    sandbox.edit(PHYSICS, "\"PhysicsDriveAPI:angular\"", "");
    sandbox.edit(
        PHYSICS,
        "\tvariantSet \"motor\"",
        &format!("{prims}\n\tvariantSet \"motor\""),
    );
    sandbox
}

const SERVO: &str = r#"def MjcActuator "servo" {
    rel mjc:target = </hinge/pivot>
    uniform token mjc:biasType = "affine"
    uniform double[] mjc:gainPrm = [28]
    uniform double[] mjc:biasPrm = [0, -28, -1.1]
    uniform double mjc:forceRange:min = -30
    uniform double mjc:forceRange:max = 30
}"#;

fn effort_range(sandbox: &Sandbox, stage: &str, engine: &str) -> serde_json::Value {
    let inspected = sandbox.run(&format!("inspect {stage} --engine {engine} --format json"));
    inspected.exits(0).json()["joints"][0]["actuator"]["effort_range"].clone()
}

/// PhysX reads no servo, so its drive had no limit, and that was copied over the servo's.
#[test]
fn gains_declared_for_physx_keep_a_servos_limit() {
    let sandbox = without_drive(SERVO);
    let options = "--engine physx --timestep 0.001 --gains 28,1.1";
    for (run, also) in [("alone", ""), ("run", "--also mujoco")] {
        fit(&sandbox, STAGE, &format!("{options} {also} --out {run}"));
        for engine in ["newton", "mujoco", "physx"] {
            let range = effort_range(&sandbox, &format!("{run}/tuned.usda"), engine);
            assert_eq!(range, serde_json::json!([-30.0, 30.0]), "{run}, {engine}");
        }
    }
    sandbox.run("apply run").exits(0);
    assert_eq!(effort_range(&sandbox, STAGE, "mujoco")[1], 30.0);
}

#[test]
fn a_stored_run_that_loosens_a_limit_is_not_applied() {
    let sandbox = without_drive(SERVO);
    fit(&sandbox, STAGE, "--out run");
    let bias = "uniform double[] mjc:biasPrm";
    let unlimited = format!("uniform token mjc:forceLimited = \"false\"\n{bias}");
    sandbox.edit("run/tuned.usda", bias, &unlimited);
    let mut report = sandbox.json("run/report.json");
    report["pins"]["layers"] = serde_json::json!({});
    sandbox.write("run/report.json", report.to_string());

    let before = contents(&sandbox, "hinge");
    let refusal = sandbox.run("apply run").exits(2).stderr;
    assert!(
        refusal.contains("effort limit from [-30, 30] to none"),
        "{refusal}"
    );
    assert_eq!(contents(&sandbox, "hinge"), before);
}

#[test]
fn a_delay_fitted_or_drawn_as_zero_leaves_no_delay_schema() {
    let sandbox = without_drive(
        r#"def NewtonActuator "pd" (prepend apiSchemas = ["NewtonPDControlAPI", "NewtonActuatorDelayAPI"]) {
            rel newton:targets = </hinge/pivot>
            float newton:kp = 28
            float newton:kd = 1.1
            int newton:delaySteps = 40
        }"#,
    );
    let delay = "actuator_command_delay_seconds";
    let draw = format!("randomize --stage {STAGE} --count 1 --scale {delay}=0:0.001 --out drawn");
    sandbox.run(&draw).exits(0);
    let layer = sandbox.read("drawn/sample_0000.usda");
    assert!(
        layer.contains("delete apiSchemas = [\"NewtonActuatorDelayAPI\"]"),
        "{layer}"
    );
    assert!(!layer.contains("delaySteps = 0"));

    for name in ["train.csv", "holdout.csv"] {
        let simulate = format!("simulate --stage drawn/sample_0000.usda --telemetry {name}");
        sandbox.write(name, sandbox.run(&simulate).exits(0).stdout);
    }
    let data = DATA.replace("joint_friction,joint_stiffness", delay);
    sandbox
        .run(&format!("fit --stage {STAGE} {data} --out run"))
        .exits(0);
    assert_eq!(
        sandbox.json("run/report.json")["parameters"][0]["final"],
        0.0
    );
    sandbox.run("apply run").exits(0);
    assert!(
        sandbox
            .read(PHYSICS)
            .contains("int newton:delaySteps = None")
    );
    sandbox.run("verify run").exits(0);
    // It would warn of a delay schema without steps, or with zero.
    let findings = sandbox.run(&format!("lint {STAGE}")).stdout;
    assert!(!findings.to_lowercase().contains("delay"), "{findings}");
}
