use insta::assert_snapshot;

use crate::hinge::{DATA, PHYSICS, blurred, contents, copy, recorded};
use crate::support::Sandbox;

/// Copies of the hinge in `assets`, each with its spec.
fn library(names: &[&str]) -> Sandbox {
    let sandbox = recorded();
    for name in names {
        copy(&sandbox, "hinge", &format!("assets/{name}"));
        let (stage, spec) = (
            format!("assets/{name}/robot.usda"),
            format!("assets/{name}/fit.json"),
        );
        sandbox
            .run(&format!("init --stage {stage} {DATA} --out {spec}"))
            .exits(0);
    }
    sandbox
}

fn statuses(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    let summary = sandbox.run(&format!("{arguments} --format json")).json();
    let runs = summary["runs"].as_array().unwrap().iter();
    runs.map(|run| run["status"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_failure_does_not_stop_the_rest() {
    let sandbox = library(&["a", "b<&>", "c"]);
    sandbox.edit("assets/b<&>/fit.json", "robot.usda", "gone.usda");
    sandbox.edit(
        "assets/c/fit.json",
        "\"relative_noise\": 0.01",
        "\"relative_noise\": 2",
    );
    let _blurred = blurred().bind_to_scope();
    assert_snapshot!(sandbox.run("batch assets --out runs"));
    assert_snapshot!(sandbox.read("runs/junit.xml"));
    assert_snapshot!(sandbox.run("apply runs"));
    assert_snapshot!(sandbox.run("batch assets --out hinge"));
    assert_snapshot!(sandbox.run("batch nothing/*.json --out runs"));
}

#[test]
fn only_what_changed_or_is_unfinished_runs_again() {
    let sandbox = library(&["a", "b", "c", "d"]);
    sandbox.run("batch assets/*/fit.json --out runs").exits(0);
    let first = contents(&sandbox, "runs");
    let skipped = || sandbox.run("batch assets --out runs").exits(0).stderr;
    std::fs::remove_file(sandbox.path("runs/a--fit/report.json")).unwrap();
    assert!(skipped().contains("3 of 4 runs are unchanged"));
    assert_eq!(contents(&sandbox, "runs"), first);
    sandbox.edit("assets/b/physics.usda", "data sheet", "label");
    sandbox.edit("assets/c/fit.json", "\"seed\": 0", "\"seed\": 1");
    assert!(skipped().contains("2 of 4 runs are unchanged"));
    sandbox.write("holdout.csv", sandbox.read("holdout.csv") + "\n");
    assert_eq!(skipped(), "");
}

/// Specs that differed only in their asset's folder had one hash, so the second took the first's
/// result, and `apply` edited the wrong asset.
#[test]
fn a_like_named_asset_in_another_folder_is_fitted_itself() {
    let sandbox = library(&["left", "right"]);
    let both = |command: &str| {
        sandbox
            .run("batch assets/left/fit.json --out runs")
            .exits(0);
        let left = contents(&sandbox, "assets/left");
        assert_eq!(sandbox.run(command).exits(0).stderr, "");
        sandbox.run("apply runs").exits(0);
        assert_eq!(contents(&sandbox, "assets/left"), left);
        sandbox.run("rollback assets/right/robot.usda").exits(0);
    };
    both("batch assets/right/fit.json --out runs");
    let moved = sandbox.read("assets/left/fit.json");
    sandbox.write(
        "assets/other/fit.json",
        moved.replace("robot.usda", "../right/robot.usda"),
    );
    both("batch assets/other/fit.json --out runs");

    // A stage over a tuned one has that one's record, and is not tuned by it.
    sandbox
        .run("batch assets/left/fit.json --out runs")
        .exits(0);
    sandbox.run("apply runs").exits(0);
    let heavier = r#"#usda 1.0
        (subLayers = [@../left/robot.usda@]; metersPerUnit = 1; upAxis = "Z")
        over "robot" { over "pivot" { float newton:friction = 2 } }"#;
    sandbox.write("assets/right/robot.usda", heavier);
    assert_eq!(
        statuses(&sandbox, "batch assets/right/fit.json --out runs"),
        ["accepted"]
    );
}

#[test]
fn shards_merge_to_the_summary_of_one_process() {
    let sandbox = library(&["a", "b", "c", "d"]);
    sandbox.run("batch assets --out whole").exits(0);
    for index in [0, 2] {
        sandbox
            .run(&format!(
                "batch assets --out parts/{index} --shard {index}/3"
            ))
            .exits(0);
    }
    blurred().bind(|| assert_snapshot!(sandbox.run("batch parts --merge --out merged")));
    sandbox.run("apply merged").exits(2);

    let mut indexed = sandbox.command("batch assets --out parts/1 --shard auto/3");
    indexed
        .env_remove("SLURM_ARRAY_TASK_ID")
        .env("JOB_COMPLETION_INDEX", "1");
    assert!(indexed.output().unwrap().status.success());
    sandbox.run("batch parts/* --merge --out merged").exits(0);
    for index in 0..2 {
        sandbox
            .run(&format!("batch assets --out shared --shard {index}/2"))
            .exits(0);
    }
    sandbox.run("batch assets --out shared --merge").exits(0);
    for folder in ["merged", "shared"] {
        for file in ["summary.json", "junit.xml"] {
            assert_eq!(
                sandbox.read(&format!("{folder}/{file}")),
                sandbox.read(&format!("whole/{file}"))
            );
        }
    }
    assert_eq!(
        sandbox.read("shared/index.html"),
        sandbox.read("whole/index.html")
    );
    assert!(
        sandbox
            .read("merged/index.html")
            .contains("\"./../parts/1/b--fit/report.html\"")
    );
    assert_snapshot!(sandbox.run("batch parts shared --merge --out mixed"));
    sandbox.run("apply merged").exits(0);
}

#[test]
fn an_applied_batch_passes_as_already_tuned() {
    let sandbox = library(&["a", "b"]);
    sandbox.run("batch assets --out runs").exits(0);
    sandbox.run("apply runs").exits(0);
    sandbox.run("verify runs").exits(0);
    for out in ["runs", "fresh"] {
        assert_eq!(
            statuses(&sandbox, &format!("batch assets --out {out}")),
            ["already_tuned"; 2]
        );
    }
    // After an edit that moves nothing, a new fit finds nothing to gain.
    sandbox.edit("assets/a/physics.usda", "data sheet", "label");
    sandbox.run("rollback assets/b/robot.usda").exits(0);
    assert_eq!(
        statuses(&sandbox, "batch assets --out runs"),
        ["already_tuned", "accepted"]
    );
}

#[test]
fn runs_that_share_a_layer_must_agree_on_it() {
    let sandbox = library(&["a", "b"]);
    for name in ["a", "b"] {
        sandbox.edit(
            &format!("assets/{name}/robot.usda"),
            "./physics",
            "../../hinge/physics",
        );
    }
    sandbox.edit("assets/b/fit.json", "joint_friction", "joint_armature");
    sandbox.run("batch assets --out runs").exits(0);
    let before = contents(&sandbox, "");
    assert_snapshot!(sandbox.run("apply runs"));
    assert_eq!(contents(&sandbox, ""), before);

    sandbox.edit("assets/b/fit.json", "joint_armature", "joint_friction");
    sandbox.run("batch assets --out runs").exits(0);
    let before = contents(&sandbox, "");
    sandbox.run("apply runs").exits(0);
    assert!(sandbox.read(PHYSICS).contains("newton:friction"));
    sandbox.run("verify runs").exits(0);
    for name in ["a", "b"] {
        sandbox
            .run(&format!("rollback assets/{name}/robot.usda"))
            .exits(0);
    }
    assert_eq!(contents(&sandbox, ""), before);
}

/// The fit waits for an apply that never ends, so it is sure to be under way.
#[cfg(unix)]
#[test]
fn ctrl_c_ends_a_fit_and_leaves_nothing() {
    use std::process::{Command, Stdio};
    let sandbox = Sandbox::with("layered");
    let succeeds = |command: &mut Command| assert!(command.status().unwrap().success());
    sandbox.write(
        "hinge/.usdtune/pending/folders.json",
        "{\"version\": 1, \"entries\": []}",
    );
    let lock = std::fs::File::create(sandbox.path("hinge/.usdtune/lock")).unwrap();
    lock.lock().unwrap();
    let mut fit = sandbox.command(&format!(
        "fit --stage hinge/robot.usda {DATA} --out new/run"
    ));
    let mut fit = fit.stderr(Stdio::piped()).spawn().unwrap();
    while !sandbox.path("new/run").exists() {
        assert!(fit.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    succeeds(Command::new("sh").args(["-c", &format!("kill -INT {}", fit.id())]));
    let output = fit.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cancelled"));
    assert!(!sandbox.path("new").exists());
}
