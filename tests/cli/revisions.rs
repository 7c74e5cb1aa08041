//! An asset after its first tuning: pins of the model, `rebase`, `set`, `lint --fix` and fleets.

use std::fs;

use insta::assert_snapshot;
use serde_json::Value;

use crate::hinge::{DATA, PHYSICS, STAGE, blurred, contents, copy, fit, fitted, record, recorded};
use crate::support::Sandbox;

fn applied() -> Sandbox {
    let sandbox = fitted();
    sandbox.run("apply run").exits(0);
    sandbox
}

fn pivot(sandbox: &Sandbox, stage: &str, value: &str) -> f64 {
    let robot = sandbox
        .run(&format!("inspect {stage} --format json"))
        .exits(0)
        .json();
    robot["joints"][0][value].as_f64().unwrap()
}

fn codes(sandbox: &Sandbox, status: i32) -> Vec<String> {
    let report = sandbox.run("lint hinge --format json").exits(status).json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|own| own["code"].as_str().unwrap().to_owned())
        .collect()
}

fn with_spec(sandbox: &Sandbox) {
    let data = DATA.replace(" --quiet", "");
    sandbox
        .run(&format!("init --stage {STAGE} {data} --out specs/fit.json"))
        .exits(0);
}

#[test]
fn paint_passes_with_a_note_and_physics_is_named() {
    let sandbox = applied();
    with_spec(&sandbox);
    let clean = codes(&sandbox, 0);
    let commands = [
        "lint hinge",
        "verify run",
        "batch specs --out runs",
        "randomize --from run --count 2 --out drawn --force",
    ];
    sandbox.edit(PHYSICS, "# One driven link.", "# One link, painted red.");
    for file in [STAGE, "train.csv", "run/tuned.usda"] {
        sandbox.edit(file, "\n", "\r\n");
    }
    for command in commands {
        let run = sandbox.run(command).exits(0).to_string();
        assert!(run.contains("note[model-unchanged]"), "{run}");
    }
    sandbox.run("lint hinge --fix").exits(0);
    assert_eq!(codes(&sandbox, 0), clean);
    sandbox.run("rollback run").exits(2);

    sandbox.edit(PHYSICS, "physics:mass = 1\n", "physics:mass = 1.001\n");
    for (command, status) in commands.into_iter().zip([1, 1, 1, 2]) {
        let run = sandbox.run(command).exits(status).to_string();
        assert!(run.contains("mass of link arm (now 1.001 kg)"), "{run}");
    }
    assert_snapshot!(sandbox.run("lint hinge --fix --quiet"));
}

#[test]
fn a_change_that_only_an_also_engine_sees_is_named_too() {
    let sandbox = recorded();
    fit(&sandbox, STAGE, "--out run --also physx");
    sandbox.run("apply run").exits(0);
    sandbox.edit(
        PHYSICS,
        "float physics:mass = 1\n",
        "float physics:mass = 1\nbool physxRigidBody:disableGravity = 1\n",
    );
    let lint = sandbox.run("lint hinge").exits(1).stdout;
    assert!(
        lint.contains("gravity_scale of link arm under physx"),
        "{lint}"
    );
}

#[test]
fn a_new_export_takes_the_runs_values_and_is_validated_again() {
    let sandbox = fitted();
    let export = sandbox
        .read(PHYSICS)
        .replace("(0.001, 0.01, 0.01)", "(0.002, 0.01, 0.01)");
    let friction = pivot(&sandbox, "run/tuned.usda", "friction");
    sandbox.run("apply run").exits(0);
    sandbox.write(PHYSICS, export);
    sandbox.run("lint hinge").exits(1);
    blurred().bind(|| {
        assert_snapshot!(
            sandbox
                .run("rebase run --stage hinge/robot.usda --out new")
                .exits(0)
                .stderr
        )
    });
    assert_eq!(
        sandbox.run("verify new --format json").exits(0).json()["state"],
        "pending"
    );
    sandbox.run("apply new").exits(0);
    assert_eq!(pivot(&sandbox, STAGE, "friction"), friction);
    sandbox.run("lint hinge").exits(0);
    sandbox.run("verify new").exits(0);
}

#[test]
fn values_that_the_asset_still_holds_are_judged_against_the_authored_ones() {
    let sandbox = applied();
    sandbox.edit(PHYSICS, "physics:mass = 1\n", "physics:mass = 1.02\n");
    let report = sandbox
        .run("rebase run --out new --format json")
        .exits(0)
        .json();
    let errors = &report["validation_comparison"]["overall"]["position"];
    assert!(errors["tuned"].as_f64().unwrap() < 0.2 * errors["untuned"].as_f64().unwrap());
    for command in ["verify new", "apply new", "verify new", "lint hinge"] {
        sandbox.run(command).exits(0);
    }
}

#[test]
fn without_recordings_values_are_carried_by_name_and_claim_nothing() {
    let sandbox = fitted();
    let friction = pivot(&sandbox, "run/tuned.usda", "friction");
    fs::remove_file(sandbox.path("train.csv")).unwrap();
    copy(&sandbox, "hinge", "next");
    sandbox.edit("next/robot.usda", "\"robot\"", "\"mark_2\"");
    blurred()
        .bind(|| assert_snapshot!(sandbox.run("rebase run --stage next/robot.usda --out new")));
    assert_snapshot!(sandbox.run("apply new"));
    assert_eq!(pivot(&sandbox, "next/robot.usda", "friction"), friction);
    assert!(
        sandbox
            .run("lint next")
            .exits(0)
            .stdout
            .contains("note[not-validated]")
    );
    sandbox.run("verify new").exits(2);
}

#[test]
fn conflicts_stop_a_rebase_until_the_user_chooses() {
    let sandbox = recorded();
    sandbox.edit(PHYSICS, "(0.2, 0, 0)", "(0.23, 0, 0)");
    fit(&sandbox, STAGE, "--out run --select link_com.x");
    fs::remove_file(sandbox.path("train.csv")).unwrap();
    sandbox.edit(PHYSICS, "physics:mass = 1\n", "physics:mass = 1.5\n");
    sandbox.edit(PHYSICS, "stiffness = 0.5", "stiffness = 0.75");
    blurred().bind(|| assert_snapshot!(sandbox.run("rebase run --out new")));
    assert!(!sandbox.path("new").exists());

    for (keep, stiffness, has_centre) in [("run", 0.375, true), ("asset", 0.75, false)] {
        let run = sandbox
            .run(&format!("rebase run --out {keep}-wins --keep {keep}"))
            .exits(0);
        assert!(run.stderr.contains("warning[conflict]"), "{run}");
        let layer = format!("{keep}-wins/tuned.usda");
        assert!((pivot(&sandbox, &layer, "stiffness").to_radians() - stiffness).abs() < 0.01);
        assert!(pivot(&sandbox, &layer, "friction") > 0.2);
        assert_eq!(sandbox.read(&layer).contains("centerOfMass"), has_centre);
    }
}

#[test]
fn a_link_in_conflict_gets_the_runs_tensor_with_its_mass() {
    let sandbox = recorded();
    sandbox.edit(PHYSICS, "physics:mass = 1\n", "physics:mass = 0.8\n");
    fit(&sandbox, STAGE, "--out run --select link_mass");
    let arm = |run: &str| {
        sandbox
            .run(&format!("inspect {run}/tuned.usda --format json"))
            .json()["links"][0]
            .clone()
    };
    let fitted = arm("run");
    sandbox.edit(PHYSICS, "physics:mass = 0.8\n", "physics:mass = 2\n");
    sandbox.run("rebase run --out new --keep run").exits(0);
    assert_eq!(arm("new"), fitted);
}

#[test]
fn a_new_step_of_the_scene_is_a_change_of_physics() {
    let sandbox = recorded();
    let scene = "def PhysicsScene \"scene\"\n{\n";
    sandbox.edit(
        STAGE,
        scene,
        &format!("{scene}int newton:timeStepsPerSecond = 1000\n"),
    );
    fit(&sandbox, STAGE, "--out run");
    sandbox.run("apply run").exits(0);
    copy(&sandbox, "hinge", "before");
    sandbox.edit(STAGE, "PerSecond = 1000", "PerSecond = 50");
    assert!(
        sandbox
            .run("lint hinge")
            .exits(1)
            .stdout
            .contains("timestep of scene (now 0.02 s)")
    );
    sandbox
        .run("diff before/robot.usda hinge/robot.usda --engine newton")
        .exits(1);
}

#[test]
fn a_value_for_another_engine_leaves_the_rest_as_it_was() {
    let sandbox = applied();
    let set = format!("set --stage {STAGE} --out edits --engine");
    sandbox
        .run(&format!("{set} mujoco joint_damping=2"))
        .exits(2);
    sandbox
        .run(&format!("{set} physx joint_armature=0.01"))
        .exits(0);
    sandbox.run("apply edits").exits(0);
    assert_eq!(
        sandbox
            .run(&format!("inspect {STAGE} --format json"))
            .json()["engine"],
        "newton"
    );
}

#[test]
fn a_drive_that_the_run_gave_is_given_again() {
    let sandbox = recorded();
    sandbox.edit(PHYSICS, "stiffness = 0.5", "stiffness = 0");
    sandbox.run(&format!("fit --stage {STAGE} --telemetry train.csv --holdout holdout.csv --select joint_friction --gains 21.49,1.146 --out run")).exits(0);
    fs::remove_file(sandbox.path("train.csv")).unwrap();
    sandbox.edit(PHYSICS, "# One driven link.", "# Exported anew.");
    let run = sandbox.run("rebase run --out new").exits(0);
    assert!(!run.stderr.contains("[rebased]"), "{run}");
    assert!((pivot(&sandbox, "new/tuned.usda", "stiffness") - 21.49).abs() < 1e-4);
    sandbox.edit(PHYSICS, "stiffness = 0 ", "stiffness = 0.5 ");
    assert!(
        sandbox
            .run("rebase run --out other")
            .exits(1)
            .stdout
            .contains("joint_stiffness:pivot")
    );
}

#[test]
fn a_datasheet_value_is_set_compared_applied_and_rolled_back() {
    let sandbox = Sandbox::with("layered");
    let before = contents(&sandbox, "");
    let set =
        format!("set --stage {STAGE} link_mass:arm=2 joint_armature=0.01 link_com:arm=0.1,0,0.05");
    sandbox.run(&format!("{set} --dry-run")).exits(0);
    assert_eq!(contents(&sandbox, ""), before);
    let before = contents(&sandbox, "hinge");
    assert_snapshot!(sandbox.run(&format!("{set} --out edits")));
    assert_snapshot!(sandbox.run("diff edits --engine newton"));
    sandbox.run("rollback edits").exits(2);
    sandbox.run("apply edits").exits(0);
    assert_eq!(pivot(&sandbox, STAGE, "armature") as f32, 0.01);
    assert!(
        !codes(&sandbox, 0)
            .iter()
            .any(|code| code == "not-validated")
    );
    assert!(!sandbox.read(STAGE).contains("timestep"));
    sandbox.run("rollback edits").exits(0);
    assert_eq!(contents(&sandbox, "hinge"), before);
}

#[test]
fn impossible_values_are_not_set() {
    let sandbox = Sandbox::with("layered");
    let refusals = [
        "link_mass=-1",
        "link_mass=0",
        "link_mass=nan",
        "link_mass=1,5",
        "link_mass:hand=1",
        "link_com=1",
        "link_inertia.xx=9",
        "joint_limits=1,-1",
        "encoder_offset=0.1",
        "actuator_command_delay_seconds=0.01",
    ];
    let refusals = refusals.map(|value| {
        sandbox
            .run(&format!("set --stage {STAGE} {value} --out edits"))
            .exits(2)
            .stderr
    });
    assert!(!sandbox.path("edits").exists());
    assert_snapshot!(refusals.concat());
}

#[test]
fn a_value_that_is_set_ends_the_validation_until_a_rebase() {
    let sandbox = applied();
    let set = sandbox
        .run(&format!("set --stage {STAGE} link_mass=1.01 --out edits"))
        .exits(0);
    assert!(set.stderr.contains("not-validated"), "{set}");
    sandbox.run("apply edits").exits(0);
    sandbox.run("verify run").exits(1);
    assert!(codes(&sandbox, 0).contains(&"not-validated".to_owned()));
    sandbox.run("rebase run --out new").exits(0);
    sandbox.run("apply new").exits(0);
    assert!(!codes(&sandbox, 0).contains(&"not-validated".to_owned()));
}

/// The hinge without its articulation root, and with a value that lacks its schema in each variant.
fn faulty() -> Sandbox {
    let sandbox = Sandbox::with("layered");
    fs::remove_file(sandbox.path("real.usda")).unwrap();
    sandbox.edit(
        PHYSICS,
        r#", "PhysicsMassAPI", "PhysicsArticulationRootAPI""#,
        "",
    );
    sandbox.edit(
        PHYSICS,
        "stiffness = 2\n",
        "stiffness = 2\n\t\t\t\tfloat physxJoint:maxJointVelocity = 90\n",
    );
    sandbox
}

#[test]
fn a_fix_is_previewed_made_once_and_rolled_back() {
    let sandbox = faulty();
    let before = contents(&sandbox, "");
    assert_snapshot!(sandbox.run("lint hinge --fix --dry-run"));
    let ignoring =
        sandbox.run("lint hinge --fix --dry-run --ignore missing-schema,articulation-root");
    assert_eq!(ignoring.exits(0).stdout, "");
    assert_eq!(contents(&sandbox, ""), before);
    assert_snapshot!(sandbox.run("lint hinge --fix --strict"));
    let after = contents(&sandbox, "");
    sandbox.run("lint hinge --fix").exits(0);
    assert_eq!(contents(&sandbox, ""), after);
    sandbox.run("rollback hinge/robot.usda").exits(0);
    assert_eq!(contents(&sandbox, ""), before);
}

#[test]
fn a_fault_in_another_variant_is_found_and_mended() {
    let sandbox = faulty();
    sandbox.run("lint hinge --fix --strict").exits(0);
    assert_snapshot!(sandbox.run("lint hinge --all-variants"));
    sandbox.run("lint hinge --all-variants --fix").exits(0);
    let lint = sandbox
        .run("lint hinge --variant motor=large")
        .exits(0)
        .stdout;
    assert!(
        !lint.contains("missing-schema") && !lint.contains("articulation-root"),
        "{lint}"
    );
}

#[test]
fn two_runs_are_compared_by_their_errors_and_ranges() {
    let sandbox = fitted();
    sandbox.run("diff run run").exits(0);
    sandbox.edit("real.usda", "friction = 0.25", "friction = 0.4");
    record(&sandbox);
    fit(&sandbox, STAGE, "--out worn");
    let diff = sandbox
        .run("diff run worn --tolerance 0.01 --format json")
        .exits(1)
        .json();
    assert_eq!(diff["differences"][0]["ranges_overlap"], false);
    let mut settings = blurred();
    settings.add_filter(r"\d+%", "[SHARE]");
    settings
        .bind(|| assert_snapshot!(sandbox.run("diff run worn --tolerance 0.01 --format markdown")));
}

#[test]
fn five_units_give_a_fleet_and_an_ensemble_with_its_spread() {
    let sandbox = Sandbox::with("layered");
    let frictions = [0.2, 0.22, 0.25, 0.28, 0.3];
    let real = sandbox.read("real.usda");
    for (unit, friction) in frictions.iter().enumerate() {
        sandbox.write("real.usda", real.replace("0.25", &friction.to_string()));
        record(&sandbox);
        for name in ["train.csv", "holdout.csv"] {
            sandbox.write(format!("units/{unit}/{name}"), sandbox.read(name));
        }
        let spec = "{schema_version: 1, stage: ../../hinge/robot.usda, telemetry: train.csv, holdout: holdout.csv, select: [joint_friction, joint_stiffness]}";
        sandbox.write(format!("units/{unit}/fit.yaml"), spec);
    }
    blurred().bind(|| {
        assert_snapshot!(
            sandbox
                .run("batch units --out runs")
                .exits(0)
                .stdout
                .lines()
                .take(11)
                .collect::<Vec<_>>()
                .join("\n")
        )
    });
    let fleet = sandbox.json("runs/fleet/edits.json");
    let number = |value: &Value| value.as_f64().unwrap();
    let friction = &fleet["values"][0];
    assert_eq!(
        (&fleet["validated"], &friction["name"]),
        (&true.into(), &"joint_friction:pivot".into())
    );
    // The sample's own deviation is 0.0412.
    assert!(
        (number(&friction["final"]) - 0.25).abs() < 2e-3
            && (number(&friction["deviation"]) - 0.0412).abs() < 2e-3
    );

    assert!(sandbox.run("apply runs").exits(2).stderr.contains("fleet"));
    sandbox.run("apply runs/fleet").exits(0);
    assert_eq!(
        sandbox
            .run("batch units --out runs --format json")
            .exits(0)
            .json()["counts"]["already_tuned"],
        5
    );
    sandbox
        .run("randomize --from runs --count 400 --out drawn")
        .exits(0);
    let table = sandbox.read("drawn/samples.csv");
    let drawn: Vec<f64> = table
        .lines()
        .skip(1)
        .map(|row| row.split(',').nth(1).unwrap().parse().unwrap())
        .collect();
    let deviation = (drawn.iter().map(|own| (own - 0.25).powi(2)).sum::<f64>() / 400.0).sqrt();
    // One more unit lies √(1 + 1/5) deviations from the mean of five.
    assert!(
        (deviation / (0.0412 * 1.2f64.sqrt()) - 1.0).abs() < 0.12,
        "{deviation}"
    );
    sandbox.run("verify runs").exits(0);
    sandbox.edit(PHYSICS, "physics:mass = 1\n", "physics:mass = 1.1\n");
    sandbox.run("verify runs").exits(1);
    sandbox.run("batch units/0 --out runs");
    assert!(!sandbox.path("runs/fleet").exists());
}
