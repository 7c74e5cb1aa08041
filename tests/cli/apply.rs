use insta::assert_snapshot;

use crate::hinge::{DATA, PHYSICS, STAGE, blurred, contents, fit, fitted, recorded};
use crate::support::{Run, Sandbox};

/// Runs a command that must refuse, and change no file.
#[track_caller]
fn refused(sandbox: &Sandbox, arguments: &str) -> Run {
    let before = contents(sandbox, "");
    let run = sandbox.run(arguments).exits(2);
    assert_eq!(contents(sandbox, ""), before);
    run
}

fn stiffness(sandbox: &Sandbox, stage: &str) -> f64 {
    let robot = sandbox
        .run(&format!("inspect {stage} --format json"))
        .exits(0)
        .json();
    robot["joints"][0]["stiffness"]
        .as_f64()
        .unwrap()
        .to_radians()
}

/// A stage whose robot is an instance of the hinge, and which may have more prims.
fn scene(more: &str) -> String {
    let header = "#usda 1.0\n(\n    metersPerUnit = 1\n    upAxis = \"Z\"\n)\n";
    format!(
        "{header}def \"a\" (\n    instanceable = true\n    references = @hinge/robot.usda@\n)\n{{\n}}\n{more}"
    )
}

#[test]
fn edits_go_through_the_payload_into_the_variant() {
    let sandbox = recorded();
    fit(&sandbox, STAGE, "--out run --also mujoco");
    let before = contents(&sandbox, "");
    let run = sandbox.run("apply run --dry-run");
    blurred().bind(|| assert_snapshot!(run));
    assert_eq!(contents(&sandbox, ""), before);
    assert!(!sandbox.path("hinge/.usdtune").exists());
}

#[test]
fn an_applied_run_is_applied_once_and_rolled_back_whole() {
    let sandbox = fitted();
    let before = contents(&sandbox, "hinge");
    assert_snapshot!(sandbox.run("apply run"));
    assert!((stiffness(&sandbox, STAGE) - 0.375).abs() < 1e-3);
    assert_eq!(sandbox.read("hinge/.usdtune/.gitignore"), "*\n");
    let after = contents(&sandbox, "hinge");
    assert_snapshot!(sandbox.run("apply run"));
    assert_eq!(contents(&sandbox, "hinge"), after);
    for stage in [STAGE, "run/tuned.usda"] {
        assert!(
            !sandbox
                .run(&format!("lint {stage}"))
                .stdout
                .contains("stale-pin")
        );
    }

    assert_snapshot!(sandbox.run("rollback hinge/robot.usda"));
    assert_eq!(contents(&sandbox, "hinge"), before);
    assert_snapshot!(refused(&sandbox, "rollback hinge/robot.usda"));
}

#[test]
fn applies_are_undone_in_turn_and_later_edits_are_not_discarded() {
    let sandbox = recorded();
    let mut states = Vec::new();
    for (out, layer) in [("one", "root"), ("two", "defining")] {
        states.push(contents(&sandbox, "hinge"));
        let select = if out == "one" {
            "joint_stiffness"
        } else {
            "joint_friction,joint_stiffness"
        };
        let data = DATA.replace("joint_friction,joint_stiffness", select);
        sandbox
            .run(&format!("fit --stage {STAGE} {data} --out {out}"))
            .exits(0);
        sandbox
            .run(&format!("apply {out} --layer {layer}"))
            .exits(0);
    }
    sandbox.edit(STAGE, "another tool", "a later edit");
    assert_snapshot!(refused(&sandbox, "rollback hinge/robot.usda"));
    assert!(
        sandbox
            .run("lint hinge/robot.usda")
            .stdout
            .contains("model-unchanged")
    );
    sandbox.edit(STAGE, "a later edit", "another tool");
    while let Some(state) = states.pop() {
        sandbox.run("rollback hinge/robot.usda").exits(0);
        assert_eq!(contents(&sandbox, "hinge"), state);
    }
}

#[test]
fn a_run_that_is_stale_or_unproven_is_refused() {
    let sandbox = fitted();
    for (file, old, new) in [
        (PHYSICS, "mass = 1", "mass = 2.0"),
        ("holdout.csv", "\n", "\r\n"),
        ("run/tuned.usda", "stiffness = ", "stiffness = 11"),
    ] {
        sandbox.edit(file, old, new);
        assert_snapshot!(refused(&sandbox, "apply run"));
        sandbox.edit(file, new, old);
    }
    let alone = "--telemetry train.csv --select joint_friction,joint_stiffness";
    sandbox
        .run(&format!("fit --stage {STAGE} {alone} --out alone"))
        .exits(0);
    assert_snapshot!(refused(&sandbox, "apply alone"));
    sandbox.edit(
        "run/run_spec.json",
        "\"relative_noise\": 0.01",
        "\"relative_noise\": 2",
    );
    sandbox
        .run("fit --run-spec run/run_spec.json --out rejected")
        .exits(1);
    assert!(
        refused(&sandbox, "apply rejected")
            .stderr
            .contains("not-accepted")
    );
    assert_snapshot!(refused(&sandbox, "apply hinge"));
    assert_snapshot!(refused(&sandbox, "apply run --layer real.usda"));
    sandbox.run("apply alone --allow-no-holdout").exits(0);
}

#[test]
fn a_replay_that_disagrees_with_the_report_restores_the_files() {
    let sandbox = fitted();
    let mut report = sandbox.json("run/report.json");
    report["validation_comparison"]["overall"]["position"]["tuned"] = 1.into();
    sandbox.write("run/report.json", report.to_string());
    assert_snapshot!(refused(&sandbox, "apply run"));
}

#[test]
fn a_write_that_a_stronger_layer_would_mask_is_refused() {
    let sandbox = recorded();
    let opinion = "over \"pivot\" { float drive:angular:physics:stiffness = 0.6; }\n";
    sandbox.edit(
        STAGE,
        "</hinge>\n)\n{\n",
        &format!("</hinge>\n)\n{{\n{opinion}"),
    );
    fit(&sandbox, STAGE, "--out run");
    assert_snapshot!(refused(&sandbox, "apply run --layer physics.usda"));
    sandbox.run("apply run").exits(0);
    assert!(sandbox.read(PHYSICS).contains("stiffness = 0.5 //"));
    assert!(sandbox.read(PHYSICS).contains("newton:friction"));
    assert!((stiffness(&sandbox, STAGE) - 0.375).abs() < 1e-3);
}

#[test]
fn a_named_layer_may_be_empty_and_lie_behind_a_payload() {
    let sandbox = recorded();
    sandbox.write("hinge/tuning.usda", "#usda 1.0\n");
    sandbox.write(
        "hinge/both.usda",
        "#usda 1.0\n(subLayers = [@tuning.usda@, @physics.usda@])\n",
    );
    sandbox.edit(STAGE, "physics.usda", "both.usda");
    let physics = sandbox.read(PHYSICS);
    fit(&sandbox, STAGE, "--out run");
    sandbox.run("apply run --layer hinge/tuning.usda").exits(0);
    blurred().bind(|| assert_snapshot!(sandbox.read("hinge/tuning.usda")));
    assert_eq!(sandbox.read(PHYSICS), physics);
}

#[test]
fn below_an_instance_only_the_prototype_is_edited() {
    let sandbox = recorded();
    sandbox.write("scenes/one.usda", scene("").replace("@hinge", "@../hinge"));
    fit(&sandbox, "scenes/one.usda", "--out run");
    assert!(
        sandbox
            .read("run/tuned.usda")
            .contains("instanceable = false")
    );
    assert_snapshot!(refused(&sandbox, "apply run --layer root"));
    assert_snapshot!(sandbox.run("apply run"));
    assert!(
        !sandbox
            .read("scenes/one.usda")
            .contains("instanceable = false")
    );
    assert!((stiffness(&sandbox, STAGE) - 0.375).abs() < 1e-3);
}

#[test]
fn a_robot_that_was_not_tuned_keeps_its_values() {
    let sandbox = recorded();
    sandbox.write(
        "two.usda",
        scene("def \"b\" (references = @hinge/robot.usda@) {}\n"),
    );
    fit(&sandbox, "two.usda", "--robot /a --out a");
    assert_snapshot!(refused(&sandbox, "apply a"));
    fit(&sandbox, "two.usda", "--robot /b --out b");
    assert_snapshot!(sandbox.run("apply b"));
    assert!((stiffness(&sandbox, "two.usda --robot /a") - 0.5).abs() < 1e-3);
    assert!((stiffness(&sandbox, "two.usda --robot /b") - 0.375).abs() < 1e-3);
}

#[test]
fn a_variant_that_is_not_the_default_is_edited_in_its_own_place() {
    let sandbox = recorded();
    fit(&sandbox, STAGE, "--variant motor=large --out run");
    sandbox.run("apply run").exits(0);
    let large = stiffness(&sandbox, "hinge/robot.usda --variant motor=large");
    assert!(large < 1.0, "{large}");
    assert!((stiffness(&sandbox, STAGE) - 0.5).abs() < 1e-3);
    sandbox.run("verify run").exits(0);
}

#[cfg(unix)]
#[test]
fn a_link_stays_a_link() {
    let sandbox = recorded();
    std::fs::rename(sandbox.path(PHYSICS), sandbox.path("shared.usda")).unwrap();
    std::os::unix::fs::symlink("../shared.usda", sandbox.path(PHYSICS)).unwrap();
    fit(&sandbox, STAGE, "--out run");
    assert!(
        sandbox
            .run("apply run")
            .exits(0)
            .stderr
            .contains("shared-layer")
    );
    assert!(sandbox.path(PHYSICS).is_symlink());
    assert!(sandbox.read("shared.usda").contains("newton:friction"));
    sandbox.run("rollback hinge/robot.usda").exits(0);
    assert!(!sandbox.read(PHYSICS).contains("newton:friction"));
}
