//! Output folders and paths as they really are: linked, shared, left by a kill, oddly named, many.
#![cfg(unix)]

use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use insta::assert_snapshot;

use crate::hinge::{DATA, STAGE, contents, copy, fit, recorded};
use crate::support::Sandbox;

#[test]
fn a_run_behind_a_link_opens_by_either_path() {
    let sandbox = recorded();
    sandbox.write("far/down/there/keep", "");
    symlink("far/down/there", sandbox.path("runs")).unwrap();
    fit(&sandbox, STAGE, "--out runs/r1");
    fit(&sandbox, STAGE, "--out far/down/there/r2");
    for run in ["runs/r1", "far/down/there/r1"] {
        sandbox.run(&format!("inspect {run}/tuned.usda")).exits(0);
    }
    for command in [
        "verify runs/r2",
        "diff runs/r2 runs/r1",
        "randomize --from runs/r1 --count 1 --out runs/drawn",
        "apply runs/r1",
    ] {
        sandbox.run(command).exits(0);
    }
}

#[test]
fn drafts_that_a_kill_left_neither_count_nor_stay() {
    let sandbox = recorded();
    for (out, more) in [("empty", ""), ("forced", "--force")] {
        let draft = format!("{out}/.usdtune-draft-a1B2c3tuned.usda");
        sandbox.write(&draft, "#usda");
        fit(&sandbox, STAGE, &format!("--out {out} {more}"));
        assert!(!sandbox.path(draft).exists());
    }
}

#[test]
fn a_path_that_usd_cannot_follow_is_refused_at_once() {
    let sandbox = recorded();
    let refusal = |folder: &str| {
        copy(&sandbox, "hinge", folder);
        let run = sandbox.run(&format!("fit --stage {folder}/robot.usda {DATA} --out run"));
        run.exits(2).stderr.replace(folder, "[FOLDER]")
    };
    let refusals = ["a\\b", "a@@@b", "a\u{1}b"].map(refusal);
    assert!(refusals.iter().all(|own| *own == refusals[0]) && !sandbox.path("run").exists());
    assert_snapshot!(refusals[0]);
    copy(&sandbox, "hinge", "a@b");
    fit(&sandbox, "a@b/robot.usda", "--out run");
}

fn with_assets(count: usize) -> Sandbox {
    let sandbox = recorded();
    for index in 0..count {
        copy(&sandbox, "hinge", &format!("assets/{index}"));
        let spec = "{schema_version: 1, stage: robot.usda, telemetry: ../../train.csv, holdout: ../../holdout.csv, select: joint_stiffness}";
        sandbox.write(format!("assets/{index}/fit.yaml"), spec);
    }
    sandbox
}

#[test]
fn two_batches_in_one_folder_both_finish() {
    let sandbox = with_assets(12);
    let start = |_| {
        sandbox
            .command("batch assets --out runs --force -q")
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    };
    for mut batch in [0, 1].map(start) {
        assert!(batch.wait().unwrap().success());
    }
    sandbox.run("verify runs").exits(0);
}

#[test]
fn more_assets_than_open_files_are_applied() {
    let sandbox = with_assets(60);
    sandbox.run("batch assets --out runs").exits(0);
    let before = contents(&sandbox, "assets");
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        r#"ulimit -n 48 && "$0" apply runs"#,
        env!("CARGO_BIN_EXE_usdtune"),
    ]);
    let output = limited.current_dir(sandbox.path("")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let after = contents(&sandbox, "assets");
    assert_eq!(
        before
            .iter()
            .filter(|(path, bytes)| after[*path] != **bytes)
            .count(),
        120
    );
}
