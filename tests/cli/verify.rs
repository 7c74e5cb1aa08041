use insta::assert_snapshot;

use crate::hinge::{DATA, PHYSICS, STAGE, blurred, copy, fit, fitted, recorded};

#[test]
fn a_run_is_pending_then_applied_then_drifted_wherever_it_lies() {
    let sandbox = fitted();
    let _blurred = blurred().bind_to_scope();
    assert_snapshot!(sandbox.run("verify run"));
    sandbox.run("apply run").exits(0);
    // Like a fresh checkout, the copy has no `.usdtune`.
    copy(&sandbox, "", "elsewhere");
    sandbox.edit(PHYSICS, "mass = 1", "mass = 2");
    assert_snapshot!(sandbox.run("verify elsewhere/run"));
    assert_snapshot!(sandbox.run("verify run --format json"));
}

#[test]
fn a_report_with_other_figures_or_values_has_drifted() {
    let sandbox = fitted();
    let report = sandbox.json("run/report.json");
    let overall = "/validation_comparison/overall/position/untuned";
    for (pointer, factor, status) in [
        (overall, 1.005, 0),
        (overall, 1.05, 1),
        ("/parameters/0/final", 1.005, 1),
    ] {
        let mut edited = report.clone();
        let number = edited.pointer_mut(pointer).unwrap();
        *number = (number.as_f64().unwrap() * factor).into();
        sandbox.write("run/report.json", edited.to_string());
        sandbox.run("verify run").exits(status);
    }
}

#[test]
fn gains_that_were_declared_and_then_fitted_verify_after_the_apply() {
    let sandbox = recorded();
    sandbox.edit(PHYSICS, "stiffness = 0.5", "stiffness = 0");
    sandbox.edit(PHYSICS, "damping = 0.02", "damping = 0");
    fit(&sandbox, STAGE, "--gains 30,1.1459 --out run");
    sandbox.run("apply run").exits(0);
    assert_eq!(
        sandbox.run("verify run --format json").json()["state"],
        "applied"
    );
}

#[test]
fn the_gate_passes_the_tuned_asset_only() {
    let sandbox = fitted();
    let gate = |stage, limit| {
        sandbox.run(&format!(
            "verify -q --stage {stage} --holdout holdout.csv --max-rmse {limit}"
        ))
    };
    let _blurred = blurred().bind_to_scope();
    assert_snapshot!(gate(STAGE, "position=0.01,velocity=10"));
    gate("run/tuned.usda", "position=0.01").exits(0);
    assert_snapshot!(gate(STAGE, "torque=1"));
    gate(STAGE, "position=nan").exits(2);
    sandbox.run("verify run --engine physx").exits(2);
}

#[test]
fn pins_are_the_hashes_of_every_layer() {
    let sandbox = fitted();
    let listed = sandbox.run("pin hinge/robot.usda");
    assert_snapshot!(listed);
    let pins = &sandbox.json("run/report.json")["pins"];
    for line in listed.stdout.lines() {
        let (hash, path) = line.split_once("  ").unwrap();
        assert_eq!(pins["stage"][format!("../{path}")], hash);
        assert!(sandbox.read("run/tuned.usda").contains(hash));
    }
    assert_eq!(pins["variants"]["/robot:motor"], "small");
    assert_eq!(pins["telemetry"].as_object().unwrap().len(), 2);
}

#[test]
fn a_spec_can_demand_its_pins() {
    let sandbox = recorded();
    let init = format!("init --stage {STAGE} {DATA} --pin --out hinge/fit.json");
    sandbox.run(&init).exits(0);
    blurred().bind(|| assert_snapshot!(sandbox.json("hinge/fit.json")["pins"].to_string()));
    sandbox.run(&init).exits(2);
    sandbox
        .run("fit --run-spec hinge/fit.json --out run")
        .exits(0);
    sandbox.edit(PHYSICS, "mass = 1", "mass = 2");
    assert_snapshot!(sandbox.run("fit --run-spec hinge/fit.json --out again"));
}

#[test]
fn other_engines_replay_at_their_own_step_and_a_lost_gain_is_named() {
    let sandbox = recorded();
    let slow = "\"scene\"\n{\n    uint physxScene:timeStepsPerSecond = 4\n";
    sandbox.edit(STAGE, "\"scene\"\n{\n", slow);
    fit(
        &sandbox,
        STAGE,
        "--engine newton --also physx,mujoco --out run",
    );
    let report = sandbox.json("run/report.json");
    let steps = [0, 1].map(|index| report["also"][index]["timestep"].as_f64());
    assert_eq!(steps, [Some(0.002), Some(0.25)]);
    let findings = report["findings"].as_array().unwrap().iter();
    let poor: Vec<_> = findings.filter(|f| f["code"] == "poor-transfer").collect();
    assert_eq!(poor.len(), 1, "{poor:?}");
    assert!(poor[0]["message"].to_string().contains("under physx"));
    sandbox.run("verify run").exits(0);
}

/// Moments that the data cannot see still change with the mass.
#[test]
fn a_fit_of_inertia_reports_what_it_wrote() {
    let sandbox = recorded();
    sandbox.edit(PHYSICS, "mass = 1", "mass = 0.7");
    fit(
        &sandbox,
        STAGE,
        "--select link_mass,link_com,link_inertia --out run",
    );
    sandbox.run("verify run").exits(0);
    sandbox.run("apply run").exits(0);
}
