//! One servo on a flywheel, with simulated recordings. No weight gives its gains a scale, so only
//! their being authored keeps them.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::support::Sandbox;

/// A viscous friction of 0.3 N·m·s/rad, per degree.
const JOINT_TERMS: &str =
    "float newton:friction = 0.2\nfloat newton:damping = 0.005236\nfloat newton:armature = 0.02";

fn flywheel(joint: &str, actuator: &str) -> String {
    format!(
        r#"#usda 1.0
(
    metersPerUnit = 1
    upAxis = "Z"
)
def PhysicsScene "scene" (prepend apiSchemas = ["MjcSceneAPI", "NewtonSceneAPI"]) {{
    int newton:timeStepsPerSecond = 200
    uniform token mjc:option:integrator = "implicitfast"
}}
def Xform "rig" (prepend apiSchemas = ["PhysicsArticulationRootAPI"]) {{
    def Xform "wheel" (prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsMassAPI"]) {{
        float physics:mass = 1
        point3f physics:centerOfMass = (0, 0, 0)
        float3 physics:diagonalInertia = (0.05, 0.05, 0.05)
    }}
    def PhysicsRevoluteJoint "shaft" (prepend apiSchemas = ["NewtonJointAPI"]) {{
        rel physics:body1 = </rig/wheel>
        uniform token physics:axis = "Z"
        {joint}
    }}
    def MjcActuator "servo" {{
        rel mjc:target = </rig/shaft>
        uniform token mjc:biasType = "affine"
        uniform double[] mjc:gainPrm = [10, 0, 0]
        uniform double[] mjc:biasPrm = [0, -10, -1]
        {actuator}
    }}
}}
"#
    )
}

fn lag(seconds: f64) -> String {
    format!(
        "uniform token mjc:dynType = \"filterexact\"\nuniform double[] mjc:dynPrm = [{seconds}]\nuniform bool mjc:actEarly = true"
    )
}

/// The default fit's report, for an asset without joint terms and an actuator that may differ.
fn fit(real: &str, authored: &str, seed: u64) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("real.usda", flywheel(JOINT_TERMS, real));
    sandbox.write("asset.usda", flywheel("", authored));
    let row = |k: i32| {
        let time = f64::from(k) / 200.0;
        let waves = [(0.5, 2.0), (0.3, 7.0), (0.1, 19.0)];
        let command: f64 = waves
            .map(|(size, rate)| size * f64::sin(rate * time))
            .iter()
            .sum();
        format!("{time},0,0,{command}\n")
    };
    let header = "time,shaft.position,shaft.velocity,shaft.command\n";
    let rows: String = (0..2000).map(row).collect();
    sandbox.write("sent.csv", format!("{header}{rows}"));
    let clean = sandbox.run("simulate --stage real.usda --telemetry sent.csv");
    let mut random = StdRng::seed_from_u64(seed);
    let measured = |row: &str| {
        let cells: Vec<f64> = row.split(',').map(|cell| cell.parse().unwrap()).collect();
        let [position, velocity] = [(1, 5e-4), (2, 1e-2)]
            .map(|(column, noise)| cells[column] + noise * random.sample::<f64, _>(StandardNormal));
        format!("{},{position},{velocity},{}\n", cells[0], cells[4])
    };
    let rows: String = clean
        .exits(0)
        .stdout
        .lines()
        .skip(1)
        .map(measured)
        .collect();
    sandbox.write("log.csv", format!("{header}{rows}"));
    let fit = "fit --stage asset.usda --telemetry log.csv --out run --format json";
    sandbox.run(fit).exits(0).json()
}

fn entry<'a>(report: &'a Value, kind: &str) -> &'a Value {
    let mut parameters = report["parameters"].as_array().unwrap().iter();
    parameters.find(|own| own["param_type"] == kind).unwrap()
}

#[track_caller]
fn assert_true_values(report: &Value) {
    assert_eq!(entry(report, "joint_stiffness")["final"], 10.0);
    for (kind, truth) in [("joint_friction", 0.2), ("joint_viscous_friction", 0.3)] {
        let found = entry(report, kind)["final"].as_f64().unwrap();
        assert!((found / truth - 1.0).abs() < 0.05, "{kind} is {found}");
    }
}

#[test]
fn right_gains_stay_whatever_the_noise() {
    for seed in 0..6 {
        assert_true_values(&fit("", "", seed));
    }
}

#[test]
fn a_lag_that_is_too_long_is_not_made_up_for_by_stiffer_gains() {
    for seconds in [0.06, 0.1] {
        assert_true_values(&fit("", &lag(seconds), 1));
    }
}

#[test]
fn a_lag_that_explains_all_is_not_doubted_for_a_delay() {
    let report = fit(&lag(0.03), "", 1);
    assert_true_values(&report);
    assert_ne!(
        entry(&report, "actuator_command_lag_seconds")["verdict"],
        "suspect"
    );
}

#[test]
fn what_is_not_simulated_is_refused_by_name() {
    let sandbox = Sandbox::new();
    let motor = flywheel("", "uniform token mjc:dynType = \"dcmotor\"");
    let integrator = flywheel("", "").replace("implicitfast", "discrete");
    for (name, stage) in [("dcmotor", motor), ("discrete", integrator)] {
        sandbox.write("asset.usda", stage);
        sandbox.write(
            "sent.csv",
            "time,shaft.position,shaft.command\n0,0,0\n0.1,0,1\n0.2,0,1\n",
        );
        let run = sandbox.run("simulate --stage asset.usda --telemetry sent.csv");
        assert!(run.exits(2).stderr.contains(name));
    }
}
