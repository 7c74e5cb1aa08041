use std::process::Command;

use insta::assert_snapshot;

use crate::hinge::{PHYSICS, copy, fitted};
use crate::support::Sandbox;

#[test]
fn differences_come_in_si_units_with_their_layers() {
    let sandbox = Sandbox::with("layered");
    for format in ["text", "markdown", "json"] {
        assert_snapshot!(sandbox.run(&format!(
            "diff hinge/robot.usda real.usda --format {format}"
        )));
    }
    sandbox
        .run("diff hinge/robot.usda real.usda --absolute-tolerance 8")
        .exits(0);
    assert_snapshot!(sandbox.run("diff real.usda"));
}

#[test]
fn other_units_and_principal_axes_are_no_difference() {
    let sandbox = Sandbox::with("layered");
    copy(&sandbox, "hinge", "cm");
    sandbox.edit("cm/robot.usda", "metersPerUnit = 1", "metersPerUnit = 0.01");
    let turned = "(100, 10, 100); quatf physics:principalAxes = (0.70710677, 0, 0, 0.70710677)";
    for (old, new) in [
        ("(0.2, 0, 0)", "(20, 0, 0)"),
        ("(0.001, 0.01, 0.01)", turned),
        ("damping = 0.02", "damping = 200"),
        ("stiffness = 0.5", "stiffness = 5000"),
    ] {
        sandbox.edit("cm/physics.usda", old, new);
    }
    assert_snapshot!(sandbox.run("diff hinge/robot.usda cm/robot.usda"));
}

#[test]
fn a_runs_layer_is_compared_with_what_it_overrides() {
    let sandbox = fitted();
    for layer in ["tuned", "edits"] {
        let run = sandbox.run(&format!("diff run/{layer}.usda --format json"));
        let found = run.exits(1).json()["differences"].clone();
        assert_eq!(found[1]["quantity"], "stiffness");
        assert_eq!(found[1]["old"]["layer"], PHYSICS);
        assert!((found[1]["percent"].as_f64().unwrap() + 25.0).abs() < 0.1);
    }
}

#[test]
fn a_revision_brings_its_own_payloads() {
    let sandbox = Sandbox::with("layered");
    for arguments in [
        "init",
        "add .",
        "-c user.name=t -c user.email=t@example.com commit -m first",
    ] {
        let mut git = Command::new("git");
        git.args(["-c", "commit.gpgsign=false"])
            .args(arguments.split(' '));
        let output = git.current_dir(sandbox.path("")).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    sandbox.run("diff hinge/robot.usda --git HEAD").exits(0);
    std::fs::rename(sandbox.path(PHYSICS), sandbox.path("hinge/moved.usda")).unwrap();
    sandbox.edit("hinge/robot.usda", "physics.usda", "moved.usda");
    sandbox.edit("hinge/moved.usda", "mass = 1", "mass = 1.5");
    sandbox.edit("hinge/moved.usda", "\"PhysicsDriveAPI:angular\"", "");
    assert_snapshot!(sandbox.run("diff hinge/robot.usda --git HEAD"));
    let unknown = sandbox.run("diff hinge/robot.usda --git nowhere").exits(2);
    assert!(unknown.stderr.contains("no revision `nowhere`"));
}
