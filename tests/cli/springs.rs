//! Springs and the creep of friction, from a fit into a layer and on into the asset.

use crate::hinge::{self, STAGE};
use crate::support::Sandbox;

#[test]
fn a_spring_is_found_written_and_applied() {
    let sandbox = Sandbox::with("layered");
    let truth = "float newton:friction = 0.25
        uniform double mjc:stiffness = 4
        uniform double mjc:springref = 20";
    sandbox.edit("real.usda", "float newton:friction = 0.25", truth);
    sandbox.edit("real.usda", "stiffness = 0.375", "stiffness = 0.5");
    hinge::record(&sandbox);
    let data = "--telemetry train.csv --holdout holdout.csv --select joint_friction,joint_spring";
    sandbox
        .run(&format!("fit --stage {STAGE} {data} --out run"))
        .exits(0);
    let layer = sandbox.read("run/edits.usda");
    let written = |name: &str| -> f64 {
        let line = layer.lines().find(|line| line.contains(name)).expect(name);
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    assert!((written("mjc:stiffness") - 4.0).abs() < 0.1, "{layer}");
    assert!((written("mjc:springref") - 20.0).abs() < 0.5, "{layer}");
    assert!(
        !sandbox
            .run("lint run/tuned.usda")
            .stdout
            .contains("missing-schema")
    );
    assert!(
        sandbox
            .run("diff run/tuned.usda")
            .exits(1)
            .stdout
            .contains("spring_rest")
    );
    sandbox.run("apply run").exits(0);
    sandbox.run("verify run").exits(0);
}

#[test]
fn mujoco_gets_the_schema_without_waking_an_idle_value() {
    let sandbox = Sandbox::with("layered");
    let idle = "float newton:friction = 0.25\n        uniform double mjc:armature = 3";
    sandbox.edit("real.usda", "float newton:friction = 0.25", idle);
    let draw = "--stage real.usda --engine mujoco --scale joint_friction_creep=0.1:0.2 --count 1";
    sandbox
        .run(&format!("randomize {draw} --out drawn"))
        .exits(0);
    let layer = sandbox.read("drawn/sample_0000.usda");
    for part in ["MjcJointAPI", "mjc:solimpfriction", "mjc:solreffriction"] {
        assert!(layer.contains(part), "{layer}");
    }
    let seen = sandbox.run("inspect drawn/sample_0000.usda --engine mujoco --format json");
    assert_eq!(seen.json()["joints"][0]["armature"], 0.0);
}
