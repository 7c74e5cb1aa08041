//! What a fit is judged on, and what it says to do next.

use serde_json::Value;

use crate::hinge::{self, DATA, PHYSICS, STAGE};
use crate::support::Sandbox;

fn tuned(changes: &Value) -> f64 {
    changes["position"]["tuned"].as_f64().unwrap()
}

/// Adds to each recorded position what `amount` gives for its time.
fn shift_positions(sandbox: &Sandbox, name: &str, amount: impl Fn(f64) -> f64) {
    let text = sandbox.read(name);
    let (header, rows) = text.split_once('\n').unwrap();
    let column = header
        .split(',')
        .position(|own| own == "pivot.position")
        .unwrap();
    let shifted = |row: &str| {
        let mut cells: Vec<f64> = row.split(',').map(|cell| cell.parse().unwrap()).collect();
        cells[column] += amount(cells[0]);
        cells
            .iter()
            .map(f64::to_string)
            .collect::<Vec<_>>()
            .join(",")
            + "\n"
    };
    sandbox.write(
        name,
        format!(
            "{header}\n{}",
            rows.lines().map(shifted).collect::<String>()
        ),
    );
}

#[test]
fn a_limp_robot_is_not_accepted_for_beating_the_asset() {
    let sandbox = hinge::recorded();
    let stiffness = "stiffness = 0.5 // from the data sheet";
    sandbox.edit(
        PHYSICS,
        stiffness,
        "stiffness = 0.5\nfloat drive:angular:physics:maxForce = 0",
    );
    let run = sandbox
        .run(&format!("fit --stage {STAGE} {DATA} --out run"))
        .exits(1);
    assert!(
        run.stdout.contains("the effort limit of pivot is zero"),
        "{run}"
    );
}

#[test]
fn the_headline_is_what_the_layer_achieves() {
    let sandbox = hinge::recorded();
    // The same commands, on a joint whose zero is elsewhere: gravity pulls otherwise.
    sandbox.edit(PHYSICS, "(0.2, 0, 0)", "(0.199, 0, 0.02)");
    hinge::fit(&sandbox, STAGE, "--select encoder_offset --out run");
    let report = sandbox.json("run/report.json");
    let headline = tuned(&report["validation_comparison"]["overall"]);
    assert!(
        tuned(&report["with_recording_terms"]) < 0.5 * headline,
        "{report:#}"
    );
    let gate = |limit: f64| {
        sandbox.run(&format!(
            "verify --stage run/tuned.usda --holdout holdout.csv --max-rmse position={limit}"
        ))
    };
    gate(1.01 * headline).exits(0);
    gate(0.99 * headline).exits(1);
    sandbox.run("verify run").exits(0);
}

#[test]
fn a_push_in_the_holdout_is_listed_and_stays_in_the_verdict() {
    let sandbox = hinge::recorded();
    sandbox.write("holdout.csv", {
        let row = |k| {
            format!(
                "{},0,0,{}\n",
                f64::from(k) / 100.0,
                0.5 * (0.05 * f64::from(k)).sin()
            )
        };
        format!(
            "time,pivot.position,pivot.velocity,pivot.command\n{}",
            (0..600).map(row).collect::<String>()
        )
    });
    let simulated = sandbox.run("simulate --stage real.usda --telemetry holdout.csv");
    sandbox.write("holdout.csv", simulated.stdout);
    shift_positions(&sandbox, "holdout.csv", |time| {
        if (3.0..3.6).contains(&time) {
            0.05
        } else {
            0.0
        }
    });
    hinge::fit(&sandbox, STAGE, "--out run");
    let report = sandbox.json("run/report.json");
    let found = &report["disturbances"][0];
    let [start, end] = ["start", "end"].map(|key| found[key].as_f64().unwrap());
    assert!(
        found["holdout"] == true && (2.7..=3.0).contains(&start) && (3.6..3.9).contains(&end),
        "{found}"
    );
    assert!(
        tuned(&report["validation_comparison"]["overall"])
            > 10.0 * tuned(&report["without_disturbances"])
    );
    assert!(
        sandbox
            .read("run/report.html")
            .contains(&format!("\"shades\":[[{start:?},{end:?}]]"))
    );
}

#[test]
fn next_steps_start_from_where_they_are_read() {
    let sandbox = hinge::recorded();
    let fit = sandbox
        .command(&format!("fit --stage {STAGE} {DATA}"))
        .args(["--out", "my run"])
        .output();
    let summary = String::from_utf8(fit.unwrap().stdout).unwrap();
    assert!(summary.contains("usdtune apply 'my run'\n"), "{summary}");

    let report = sandbox.json("my run/report.json");
    let steps = report["next_steps"].as_array().unwrap();
    assert!((1..=3).contains(&steps.len()));
    for step in steps {
        let arguments = step["command"]
            .as_str()
            .unwrap()
            .strip_prefix("usdtune ")
            .unwrap();
        let done = sandbox
            .command(arguments)
            .current_dir(sandbox.path("my run"))
            .output()
            .unwrap();
        assert_ne!(done.status.code(), Some(2), "{arguments}: {done:?}");
    }
}
