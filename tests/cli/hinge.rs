//! A one-joint asset in two layers, with simulated recordings, for the tests of writeback.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::support::Sandbox;

pub const STAGE: &str = "hinge/robot.usda";
pub const PHYSICS: &str = "hinge/physics.usda";
/// Everything that a fit needs but its stage.
pub const DATA: &str =
    "--telemetry train.csv --holdout holdout.csv --select joint_friction,joint_stiffness --quiet";

/// Keeps four decimals, as an encoder might.
fn as_measured(csv: &str) -> String {
    let cell = |cell: &str| {
        cell.parse::<f64>()
            .map_or(cell.to_owned(), |x| format!("{x:.4}"))
    };
    let row = |row: &str| row.split(',').map(cell).collect::<Vec<_>>().join(",") + "\n";
    csv.lines().map(row).collect()
}

pub fn recorded() -> Sandbox {
    let sandbox = Sandbox::with("layered");
    record(&sandbox);
    sandbox
}

/// Simulates `train.csv` and `holdout.csv`.
pub fn record(sandbox: &Sandbox) {
    for (name, rate) in [("train.csv", 7.0), ("holdout.csv", 5.0)] {
        let row = |k| {
            let time = f64::from(k) / 100.0;
            format!("{time},0,0,{}\n", 0.5 * (rate * time).sin())
        };
        let rows: String = (0..150).map(row).collect();
        sandbox.write(
            name,
            format!("time,pivot.position,pivot.velocity,pivot.command\n{rows}"),
        );
        let simulate = format!("simulate --stage real.usda --telemetry {name}");
        sandbox.write(name, as_measured(&sandbox.run(&simulate).exits(0).stdout));
    }
}

pub fn fit(sandbox: &Sandbox, stage: &str, more: &str) {
    sandbox
        .run(&format!("fit --stage {stage} {DATA} {more}"))
        .exits(0);
}

/// With an accepted run in `run`.
pub fn fitted() -> Sandbox {
    let sandbox = recorded();
    fit(&sandbox, STAGE, "--out run");
    sandbox
}

/// Every file in a folder, but for `.usdtune`.
pub fn contents(sandbox: &Sandbox, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
    let entries = walkdir::WalkDir::new(sandbox.path(folder)).into_iter();
    let entries = entries.filter_entry(|entry| entry.file_name() != ".usdtune");
    let paths = entries.map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| {
        let bytes = fs::read(&path).ok()?;
        Some((
            path.strip_prefix(sandbox.path(folder)).ok()?.to_owned(),
            bytes,
        ))
    };
    paths.filter_map(read).collect()
}

pub fn copy(sandbox: &Sandbox, from: &str, to: &str) {
    for (name, bytes) in contents(sandbox, from) {
        sandbox.write(PathBuf::from(to).join(name), bytes);
    }
}

/// Hides what follows from the last digits of a fit: hashes, measured numbers and column widths.
pub fn blurred() -> insta::Settings {
    let mut settings = insta::Settings::clone_current();
    let version = env!("CARGO_PKG_VERSION").replace('.', r"\.");
    settings.add_filter(&version, "[VERSION]");
    settings.add_filter(r"\b[0-9a-f]{18,}\b", "[HASH]");
    settings.add_filter(r"\b\d+(\.\d+)?e-\d+\b|\b\d+\.\d+\b", "[NUMBER]");
    settings.add_filter(r"([^\s+-]) {2,}", "$1  ");
    settings
}
