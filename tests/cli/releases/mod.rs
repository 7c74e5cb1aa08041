//! The two promises: programs written for an earlier release keep working, and what it stored
//! opens and means the same. Nothing here depends on the values that a new fit finds.

mod record;
mod surface;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use self::surface::Surface;
use crate::hinge::{STAGE, contents};
use crate::support::Sandbox;

/// Each has a folder in `tests/releases`.
const RELEASES: [&str; 1] = ["469f2ec"];

fn folder_of(release: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/releases")
        .join(release)
}

fn stored(release: &str) -> Sandbox {
    Sandbox::copy_of(&folder_of(release).join("files"))
}

fn every_release() -> impl Iterator<Item = Sandbox> {
    RELEASES.into_iter().map(stored)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn state_of(sandbox: &Sandbox, run: &str) -> Value {
    let audit = sandbox
        .run(&format!("verify {run} --format json"))
        .exits(0)
        .json();
    assert!(!items(&audit["figures"]).is_empty());
    audit["state"].clone()
}

/// The hinge of `stage` must have each value, given with its parameter type.
#[track_caller]
fn assert_holds<'a>(sandbox: &Sandbox, stage: &str, values: impl Iterator<Item = (&'a str, f64)>) {
    let robot = sandbox
        .run(&format!("inspect {stage} --format json"))
        .exits(0)
        .json();
    let mut count = 0;
    for (kind, value) in values {
        let found = robot["joints"][0][kind.trim_start_matches("joint_")]
            .as_f64()
            .unwrap();
        assert!(
            (found / value - 1.0).abs() < 1e-5,
            "{stage}: {kind} is {found}, not {value}"
        );
        count += 1;
    }
    assert_eq!(count, 2, "friction and stiffness were fitted");
}

#[track_caller]
fn assert_holds_run(sandbox: &Sandbox, stage: &str, run: &str) {
    let report = sandbox.json(&format!("{run}/report.json"));
    let fitted = items(&report["parameters"]).iter();
    let fitted = fitted.map(|p| {
        (
            p["param_type"].as_str().unwrap(),
            p["final"].as_f64().unwrap(),
        )
    });
    assert_holds(sandbox, stage, fitted);
}

/// Whether `new` has all that `old` has. It may have more fields.
fn includes(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, old)| includes(&new[name], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| includes(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn commands_flags_exit_statuses_fields_and_routes_are_still_offered() {
    for release in RELEASES {
        let promised = fs::read_to_string(folder_of(release).join("surface.txt")).unwrap();
        let surface = Surface::of(&stored(release));
        let lost: Vec<&str> = promised
            .lines()
            .filter(|line| !surface.offers(line))
            .collect();
        assert!(lost.is_empty(), "{release} offered:\n{}", lost.join("\n"));
    }
}

/// The annotations pin the signatures.
#[test]
fn a_program_written_for_the_first_release_compiles_and_runs() -> Result<(), usdtune::Error> {
    use usdtune::{CheckReport, Error, Parameter, Report, RunSpec};
    let sandbox = stored(RELEASES[0]);
    let spec: RunSpec = RunSpec::new(sandbox.path(STAGE))
        .telemetry(sandbox.path("train.csv"))
        .holdout(sandbox.path("holdout.csv"))
        .recipe("drive_calibration_inair");
    let check: CheckReport = spec.clone().check()?;
    assert!(check.is_ok() && check.to_json().starts_with('{') && !check.to_string().is_empty());

    let _: RunSpec = RunSpec::parse(&sandbox.read("specs/a.json"), sandbox.path("specs"))?;
    let report: Report = RunSpec::read(sandbox.path("specs/a.json"))?.fit(sandbox.path("new"))?;
    assert!(report.is_accepted() && report.to_json().starts_with('{'));
    let layer: Option<PathBuf> = report.tuned_layer();
    assert!(layer.unwrap().is_file() && !report.to_string().is_empty());
    let is_friction = |parameter: &Parameter| parameter.name() == "joint_friction:pivot";
    let friction: Parameter<'_> = report.parameters().find(is_friction).unwrap();
    assert_eq!((friction.unit(), friction.initial()), ("N·m", Some(0.0)));
    let _: (Option<f64>, Option<[f64; 2]>, bool) = (
        friction.fitted(),
        friction.interval_95(),
        friction.is_identifiable(),
    );

    let changed: Vec<PathBuf> = usdtune::apply(sandbox.path("run"))?;
    let restored: Vec<PathBuf> = usdtune::rollback(sandbox.path(STAGE))?;
    assert_eq!(changed.len(), restored.len());
    let error: Error = usdtune::rollback(sandbox.path(STAGE)).unwrap_err();
    assert_eq!(error.code(), "nothing-to-roll-back");
    let _: Box<dyn std::error::Error + Send + Sync> = error.into();
    let _: fn(Vec<String>) -> std::process::ExitCode = usdtune::command_line;
    Ok(())
}

#[test]
fn a_stored_run_verifies_applies_and_rolls_back() {
    for sandbox in every_release() {
        let untuned = contents(&sandbox, "hinge");
        assert_eq!(state_of(&sandbox, "run"), "pending");
        assert_holds_run(&sandbox, "run/tuned.usda", "run");
        assert_holds_run(&sandbox, "run/tuned.usda --engine mujoco", "run");
        sandbox
            .run("randomize --from run --count 1 --out drawn")
            .exits(0);
        sandbox.run("apply run").exits(0);
        assert_eq!(state_of(&sandbox, "run"), "applied");
        assert_holds_run(&sandbox, STAGE, "run");
        sandbox.run(&format!("rollback {STAGE}")).exits(0);
        assert_eq!(contents(&sandbox, "hinge"), untuned);
    }
}

#[test]
fn an_applied_asset_keeps_its_pins_and_its_history() {
    for sandbox in every_release() {
        assert_eq!(state_of(&sandbox, "applied-run"), "applied");
        assert_holds_run(&sandbox, "applied/robot.usda", "applied-run");
        sandbox.edit("applied/physics.usda", "One driven", "A driven");
        assert!(
            sandbox
                .run("lint applied/robot.usda")
                .stdout
                .contains("stale-pin")
        );
        sandbox.edit("applied/physics.usda", "A driven", "One driven");
        sandbox.run("rollback applied/robot.usda").exits(0);
        assert_eq!(contents(&sandbox, "applied"), contents(&sandbox, "hinge"));
    }
}

#[test]
fn an_applied_record_is_brought_up_to_date_before_or_after_a_repaint() {
    for commands in [
        ["lint applied --fix", "repaint", "verify applied-run"],
        ["repaint", "rebase applied-run --out new", "apply new"],
    ] {
        for sandbox in every_release() {
            for command in commands {
                match command {
                    "repaint" => sandbox.edit("applied/physics.usda", "One driven", "A driven"),
                    _ => drop(sandbox.run(command).exits(0)),
                }
            }
            sandbox.edit("applied/physics.usda", "A driven", "A red driven");
            assert!(
                sandbox
                    .run("lint applied")
                    .exits(0)
                    .stdout
                    .contains("model-unchanged")
            );
            assert_holds_run(&sandbox, "applied/robot.usda", "applied-run");
        }
    }
}

#[test]
fn the_journal_of_an_interrupted_apply_undoes_it() {
    for sandbox in every_release() {
        assert_ne!(
            contents(&sandbox, "interrupted"),
            contents(&sandbox, "hinge")
        );
        sandbox.run("apply interrupted-run --dry-run").exits(0);
        assert_eq!(
            contents(&sandbox, "interrupted"),
            contents(&sandbox, "hinge")
        );
    }
}

#[test]
fn a_stored_shard_merges_with_a_new_one() {
    for sandbox in every_release() {
        sandbox.run("batch specs --shard 1/2 --out shards").exits(0);
        let summary = sandbox
            .run("batch --merge --out shards --format json")
            .exits(0)
            .json();
        let first = sandbox.json("shards/shard-0-of-2.json");
        assert!(
            includes(&summary["runs"][0], &first["runs"][0]),
            "{summary}"
        );
        sandbox.run("apply shards").exits(0);
        assert_holds_run(&sandbox, STAGE, "shards/a");
    }
}

#[test]
fn run_specs_and_recipes_keep_their_settings_and_their_parameters() {
    let drive_calibration = [
        "armature",
        "damping",
        "friction",
        "stiffness",
        "viscous_friction",
    ];
    for sandbox in every_release() {
        for (spec, selected) in [
            ("specs/a.json", &["friction", "stiffness"][..]),
            ("run/run_spec.json", &["friction", "stiffness"]),
            ("with-recipe.json", &["damping", "friction"]),
            ("default.json", &drive_calibration),
        ] {
            let copy = spec.replace(".json", "-copy.json");
            sandbox
                .run(&format!("init --run-spec {spec} --out {copy}"))
                .exits(0);
            let mut settings = sandbox.json(spec);
            settings.as_object_mut().unwrap().remove("schema_version");
            assert!(
                includes(&sandbox.json(&copy), &settings),
                "{}",
                sandbox.read(&copy)
            );

            let check = sandbox
                .run(&format!("check --run-spec {spec} --format json"))
                .json();
            let kinds = items(&check["parameters"]).iter();
            let kinds: BTreeSet<&str> = kinds
                .map(|p| {
                    p["param_type"]
                        .as_str()
                        .unwrap()
                        .trim_start_matches("joint_")
                })
                .collect();
            assert_eq!(Vec::from_iter(kinds), selected, "{spec}");
        }
        sandbox.write("train.csv", sandbox.read("train.csv") + "\n");
        let refusal = sandbox.run("check --run-spec specs/a.json").exits(2).stderr;
        assert!(refusal.contains("demands a pin"), "{refusal}");
    }
}

#[test]
fn a_mapping_converts_as_it_did() {
    for sandbox in every_release() {
        let converted = sandbox
            .run("convert degrees.csv --mapping mapping.yaml")
            .exits(0);
        assert_eq!(converted.stdout, sandbox.read("converted.csv"));
    }
}

#[test]
fn the_layers_of_an_ensemble_hold_the_values_of_its_table() {
    for sandbox in every_release() {
        let table = sandbox.read("ensemble/samples.csv");
        let rows: Vec<Vec<&str>> = table.lines().map(|row| row.split(',').collect()).collect();
        assert_eq!(rows.len(), 3);
        for row in &rows[1..] {
            let kinds = rows[0][1..]
                .iter()
                .map(|label| label.trim_end_matches(":pivot"));
            let values = row[1..].iter().map(|cell| cell.parse().unwrap());
            assert_holds(&sandbox, &format!("ensemble/{}", row[0]), kinds.zip(values));
        }
    }
}

#[test]
fn stored_documents_still_meet_the_published_schemas() {
    for sandbox in every_release() {
        for (file, name) in [
            ("run/report.json", "report"),
            ("specs/a.json", "run-spec"),
            ("ensemble/ensemble.json", "ensemble"),
            ("probe.json", "probe-recipe"),
        ] {
            let document = sandbox.json(file);
            let version = &document["schema_version"];
            let schema = format!(
                "{}/schemas/{name}.v{version}.schema.json",
                env!("CARGO_MANIFEST_DIR")
            );
            let schema = serde_json::from_str(&fs::read_to_string(schema).unwrap()).unwrap();
            jsonschema::validate(&schema, &document)
                .unwrap_or_else(|fault| panic!("{file}: {fault}"));
        }
    }
}
