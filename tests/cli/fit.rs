use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::hinge::{self, DATA, STAGE};
use crate::support::Sandbox;

const ARM: &str = "--stage arm.usda --telemetry train.csv";

fn validate(document: &Value, schema: &str) {
    let path = format!(
        "{}/schemas/{schema}.v1.schema.json",
        env!("CARGO_MANIFEST_DIR")
    );
    let schema: Value = serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    jsonschema::validate(&schema, document).unwrap();
}

fn parameter<'a>(report: &'a Value, name: &str) -> &'a Value {
    let parameters = report["parameters"].as_array().unwrap();
    parameters
        .iter()
        .find(|parameter| parameter["name"] == name)
        .expect(name)
}

#[test]
fn the_demo_finds_the_values_that_mujoco_was_given() {
    let sandbox = Sandbox::new();
    assert_snapshot!(sandbox.run("demo --quiet"));
    let report = sandbox.json("usdtune-demo/run/report.json");
    validate(&report, "report");
    validate(&sandbox.json("usdtune-demo/run/run_spec.json"), "run-spec");
    for (joint, values) in sandbox.json("usdtune-demo/truth.json").as_object().unwrap() {
        for (kind, truth) in values.as_object().unwrap() {
            let found = parameter(&report, &format!("{kind}:{joint}"))["final"]
                .as_f64()
                .unwrap();
            assert!(
                (found / truth.as_f64().unwrap() - 1.0).abs() < 0.01,
                "{kind}:{joint}"
            );
        }
    }
    assert_snapshot!(sandbox.run("demo"));
}

#[test]
fn a_stored_run_spec_repeats_the_run_on_any_number_of_threads() {
    let sandbox = hinge::fitted();
    sandbox
        .run("fit --run-spec run/run_spec.json --out again --threads 1")
        .exits(0);
    let files = hinge::contents(&sandbox, "run");
    assert!(files == hinge::contents(&sandbox, "again"));
    let names: Vec<_> = files.keys().filter_map(|name| name.to_str()).collect();
    assert_snapshot!(names.join(" "), @"edits.usda position.svg report.html report.json rmse.svg run_spec.json storyboard.svg tuned.usda velocity.svg");
    let changed = "fit --run-spec run/run_spec.json --recipe hobby_servo --out other --format json";
    assert_eq!(sandbox.run(changed).json()["recipe"], "hobby_servo");
}

#[test]
fn a_fit_that_gains_nothing_leaves_no_layer() {
    let sandbox = hinge::fitted();
    let run = sandbox
        .run(&format!("fit --stage real.usda {DATA} --out run --force"))
        .exits(1);
    assert!(run.stdout.starts_with("Not accepted"), "{run}");
    assert!(!sandbox.path("run/tuned.usda").exists() && !sandbox.path("run/edits.usda").exists());
    assert_eq!(sandbox.json("run/report.json")["accepted"], false);
    for name in ["run/report.html", "run/position.svg", "run/storyboard.svg"] {
        assert!(sandbox.read(name).contains("Not accepted"), "{name}");
    }
}

#[test]
fn the_last_fifth_is_held_out_unless_there_is_too_little() {
    let sandbox = Sandbox::with("demo");
    let report = sandbox
        .run(&format!(
            "fit {ARM} --select joint_friction --out split --format json"
        ))
        .json();
    assert_eq!(report["validation_comparison"]["holdout"], true);

    let short: Vec<String> = sandbox
        .read("train.csv")
        .lines()
        .take(400)
        .map(|line| format!("{line}\n"))
        .collect();
    sandbox.write("train.csv", short.concat());
    for (holdout, out) in [("", "short"), ("--holdout train.csv", "same")] {
        let run = sandbox
            .run(&format!("fit {ARM} {holdout} --out {out}"))
            .exits(0);
        let files = [
            "report.json",
            "report.html",
            "rmse.svg",
            "tuned.usda",
            "edits.usda",
        ]
        .map(|name| sandbox.read(&format!("{out}/{name}")));
        for text in files.iter().chain([&run.stdout]) {
            assert!(
                text.contains("training-data replay (not a holdout)"),
                "{text}"
            );
        }
    }
}

#[test]
fn declared_gains_are_conditions_where_the_asset_has_its_own() {
    let sandbox = Sandbox::with("demo");
    let gains =
        "--gains waist=96,6 --gains shoulder=185,10 --gains elbow=128,5 --gains wrist=22,0.8";
    let report = sandbox
        .run(&format!("fit {ARM} {gains} --out run --format json"))
        .exits(0)
        .json();
    assert!(!sandbox.read("run/tuned.usda").contains("stiffness"));
    assert_eq!(
        report["conditions"][0]["gains"]["elbow"],
        json!([128.0, 5.0])
    );
    let tuned = |changes: &Value| changes["position"]["tuned"].as_f64().unwrap();
    assert!(
        tuned(&report["without_conditions"])
            > 20.0 * tuned(&report["validation_comparison"]["overall"])
    );
}

#[test]
fn what_cannot_run_is_refused_and_leaves_nothing() {
    let sandbox = Sandbox::with("demo");
    sandbox.write("future.json", r#"{"schema_version": 7, "robots": []}"#);
    sandbox.write("typo.json", "{\"schema_version\": 1, \"stage\": \"arm.usda\",\n \"telemetry\": [{\"path\": \"train.csv\"}],\n \"solvr\": {}}");
    let runs = [
        "--select joint_integral_gain",
        "--select joint_friction:knee",
        "--select link_mass:base",
        "--recipe quadrupede",
        "--gains knee=1,1",
        "--run-spec future.json",
        "--run-spec typo.json",
        "--save-stage arm.usda --force",
    ]
    .map(|options| {
        sandbox
            .run(&format!("fit {ARM} --quiet --out deep/run {options}"))
            .exits(2)
            .stderr
    });
    assert_snapshot!(runs.concat());
    assert!(!sandbox.path("deep").exists());
}

#[test]
fn a_diverging_asset_gets_its_stiffest_drive_named() {
    let sandbox = Sandbox::with("demo");
    let limitless: Vec<String> = (sandbox.read("arm.usda").lines())
        .filter(|line| !line.contains("maxForce") && !line.contains("Limit"))
        .map(|line| format!("{line}\n"))
        .collect();
    sandbox.write("arm.usda", limitless.concat());
    let options = format!("{ARM} --gains wrist=90000,0 --quiet");
    assert_snapshot!(sandbox.run(&format!("fit {options} --select joint_friction --out run")));
    sandbox.run(&format!("simulate {options}")).exits(2);
    let check = sandbox
        .run(&format!(
            "check {options} --select joint_friction --format json"
        ))
        .exits(1);
    assert_eq!(check.json()["parameters"][0]["verdict"], "unknown");
}

#[test]
fn check_names_confounded_pairs_and_parameters_without_effect() {
    let sandbox = Sandbox::with("demo");
    assert_snapshot!(sandbox.run(&format!("check {ARM} --quiet --select joint_friction,joint_viscous_friction:elbow,joint_damping:elbow")));
    assert_snapshot!(sandbox.run(&format!(
        "check {ARM} --quiet --select joint_static_friction"
    )));
    validate(
        &sandbox
            .run(&format!("check {ARM} --format json"))
            .exits(0)
            .json(),
        "check-report",
    );
}

#[test]
fn simulate_and_bench_replay_the_asset_as_authored() {
    let sandbox = Sandbox::with("demo");
    let replay = sandbox
        .run(&format!("simulate {ARM} --quiet"))
        .exits(0)
        .stdout;
    assert_snapshot!(replay.lines().take(2).collect::<Vec<_>>().join("\n"));
    sandbox.write("replay.csv", replay);
    let bench = sandbox
        .run("bench --stage arm.usda --telemetry replay.csv --candidates 5 --format json")
        .json();
    let errors: Vec<f64> = serde_json::from_value(bench["position_rmse"].clone()).unwrap();
    assert!(
        errors[0] < 1e-12 && errors.is_sorted_by(|a, b| a < b) && errors.len() == 5,
        "{errors:?}"
    );
}

#[test]
fn a_checkpoint_is_removed_at_the_end_and_another_file_is_left_alone() {
    let sandbox = hinge::recorded();
    hinge::fit(
        &sandbox,
        STAGE,
        "--out run --optimizer cma_es --checkpoint state.json",
    );
    assert!(!sandbox.path("state.json").exists());
    let before = sandbox.read("train.csv");
    sandbox
        .run(&format!(
            "fit --stage {STAGE} {DATA} --out other --checkpoint train.csv"
        ))
        .exits(2);
    assert_eq!(sandbox.read("train.csv"), before);
}

#[test]
fn isaac_sims_run_spec_and_flags_run() {
    let sandbox = Sandbox::with("demo");
    let row = |kind: &str, index: i32, [initial, min, max]: [f64; 3]| json!({"param_type": kind, "dof_index": index, "link_index": -1, "initial": initial, "min": min, "max": max});
    let spec = json!({
        "schema_version": 2,
        "stage": {"input_path": "../arm.usda"},
        "telemetry": {"source_type": "csv", "source_path": "../train.csv", "auto_split": true, "auto_split_train_fraction": 0.75},
        "simulation": {"engine": "newton", "robot_prim_path": "/World/envs/env_0", "parallel_clones": true},
        "parameters": {"selected": [
            row("joint_stiffness", 0, [1.0, 0.5, 2.0]),
            row("joint_friction", 0, [1.0, 0.0, 10.0]),
            row("joint_armature", 2, [0.01, 0.0, 0.05]),
        ]},
        "solver": {"optimizer": "levenberg_marquardt", "epsilon": 1e-4},
    });
    sandbox.write("isaac/spec.json", spec.to_string());
    let flags = "--result-json result.json --save-run-spec ours.json --save-stage scenes/arm.usd";
    let run = sandbox
        .run(&format!("fit --run-spec isaac/spec.json {flags}"))
        .exits(0);
    assert!(
        run.stderr
            .contains("no meaning here: simulation.parallel_clones, solver.epsilon"),
        "{run}"
    );

    let report = sandbox.json("result.json");
    let bounds: [f64; 2] =
        serde_json::from_value(parameter(&report, "joint_stiffness:waist")["bounds"].clone())
            .unwrap();
    assert_eq!(bounds.map(f64::round), [60.0, 240.0]);
    assert!(
        parameter(&report, "joint_friction:waist")["final"]
            .as_f64()
            .unwrap()
            > 0.5
    );
    assert!(
        parameter(&report, "joint_armature:elbow")["final"]
            .as_f64()
            .unwrap()
            < 0.050_001
    );
    assert_eq!(sandbox.json("ours.json")["holdout_fraction"], 0.25);
    sandbox
        .run("diff scenes/arm.usd scenes/arm.run/tuned.usda")
        .exits(0);
}
