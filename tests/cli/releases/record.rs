//! Has a release's binary write the files that later releases are tested on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::surface::Surface;
use super::{folder_of, stored};
use crate::hinge::{DATA, STAGE, copy, record};
use crate::support::Sandbox;

const RECIPE: &str = "schema_version: 1
description: Friction and damping.
select:
  - param_type: joint_friction
  - param_type: joint_damping
";
const MAPPING: &str = "schema_version: 1
unit: deg
joints:
  J1: {name: pivot, sign: -1, offset: 0.25, effort_scale: 2}
";
const DEGREES: &str = "time,J1.position,J1.effort\n0,0,1\n0.01,9,2\n0.02,18,3\n";

/// Kills an apply once it has changed the asset, and before it has closed its journal.
fn interrupt_apply(sandbox: &Sandbox) {
    let (stage, journal) = (
        "interrupted/robot.usda",
        "interrupted/.usdtune/pending/journal.json",
    );
    let untuned = sandbox.read(stage);
    for _ in 0..1000 {
        let mut apply = sandbox.command("apply interrupted-run").spawn().unwrap();
        while sandbox.read(stage) == untuned && apply.try_wait().unwrap().is_none() {}
        apply.kill().unwrap();
        apply.wait().unwrap();
        if sandbox.path(journal).exists() {
            return;
        }
        sandbox.run(&format!("rollback {stage}")).exits(0);
    }
    panic!("the apply was never caught");
}

fn write_files(sandbox: &Sandbox) {
    record(sandbox);
    for (name, text) in [
        ("recipe.yaml", RECIPE),
        ("mapping.yaml", MAPPING),
        ("degrees.csv", DEGREES),
    ] {
        sandbox.write(name, text);
    }
    for asset in ["applied", "interrupted", "other"] {
        copy(sandbox, "hinge", asset);
    }
    let data = "--telemetry train.csv --holdout holdout.csv";
    for command in [
        format!("init --stage {STAGE} {DATA} --pin --out specs/a.json"),
        format!("init --stage other/robot.usda {DATA} --out specs/b.json"),
        format!("init --stage {STAGE} {data} --out default.json"),
        format!("init --stage {STAGE} {data} --recipe recipe.yaml --out with-recipe.json"),
        format!("fit --stage {STAGE} {DATA} --also mujoco --out run"),
        format!("fit --stage applied/robot.usda {DATA} --out applied-run"),
        format!("fit --stage interrupted/robot.usda {DATA} --out interrupted-run"),
        "apply applied-run".to_owned(),
        "batch specs --shard 0/2 --out shards".to_owned(),
        "randomize --from run --count 2 --out ensemble".to_owned(),
    ] {
        sandbox.run(&command).exits(0);
    }
    let converted = sandbox.run("convert degrees.csv --mapping mapping.yaml");
    sandbox.write("converted.csv", converted.exits(0).stdout);
    let mut probe = sandbox
        .run("probe --stage cube.usda --init")
        .exits(0)
        .json();
    probe["cases"] = serde_json::json!({
        "masses": [0.08], "frictions": [0.5], "drop_heights": [0.05], "slide_speeds": [], "controls": [],
    });
    sandbox.write("probe.json", format!("{probe:#}\n"));
    interrupt_apply(sandbox);
}

/// Pages and plots are large, and never read back. The two others would hide the folder from git, or are empty.
fn is_kept(file: &Path) -> bool {
    file.extension()
        .is_none_or(|ending| ending != "html" && ending != "svg")
        && !file.ends_with(".gitignore")
        && !file.ends_with("lock")
}

#[test]
#[ignore = "writes tests/releases; see docs/testing.md"]
fn record_a_release() {
    let release = env::var("USDTUNE_RELEASE").expect("the release's name");
    let binary = PathBuf::from(env::var_os("USDTUNE_BIN").expect("its binary"));
    let folder = folder_of(&release);
    assert!(!folder.exists(), "a release's files never change");

    let sandbox = Sandbox::with("layered").running(&binary);
    sandbox.write(
        "cube.usda",
        include_str!("../../../usd-fixtures/contact/cube.usda"),
    );
    write_files(&sandbox);
    for entry in walkdir::WalkDir::new(sandbox.path("")) {
        let file = entry.unwrap().into_path();
        if file.is_file() && is_kept(&file) {
            let kept = folder
                .join("files")
                .join(file.strip_prefix(sandbox.path("")).unwrap());
            fs::create_dir_all(kept.parent().unwrap()).unwrap();
            fs::write(kept, fs::read(file).unwrap()).unwrap();
        }
    }
    let surface = Surface::of(&stored(&release).running(&binary));
    let lines: String = surface.lines.into_iter().map(|line| line + "\n").collect();
    fs::write(folder.join("surface.txt"), lines).unwrap();
}
