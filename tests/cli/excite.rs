use insta::assert_snapshot;

use crate::support::Sandbox;

const ARM: &str = "excite --stage arm.usda --seconds 2";

#[test]
fn a_design_is_printed_with_what_was_not_checked() {
    let sandbox = Sandbox::with("demo");
    let line = format!("{ARM} --max-velocity 1 --rate 100 --joints wrist --pose 0,0.2,-0.4,0");
    let run = sandbox.run(&line).exits(0);
    let lines: Vec<&str> = run.stdout.lines().collect();
    assert_eq!(lines.len(), 202);
    let commands = |row: usize| -> Vec<&str> { lines[row].split(',').skip(3).step_by(3).collect() };
    assert_eq!(commands(0)[3], "wrist.command");
    assert_eq!(commands(1), ["0.0", "0.2", "-0.4", "0.0"]);
    assert_eq!(commands(201), commands(1));
    assert_eq!(commands(100)[..3], commands(1)[..3]);
    assert_ne!(commands(100)[3], "0.0");
    assert_snapshot!(run.stderr.split_once("warning[not-checked]").unwrap().1);

    assert_eq!(
        sandbox.run(&format!("{line} --threads 1")).stdout,
        run.stdout
    );
    assert_ne!(sandbox.run(&format!("{line} --seed 1")).stdout, run.stdout);
}

#[test]
fn a_recorded_session_is_cut_into_its_phases_by_fit() {
    let sandbox = Sandbox::with("demo");
    sandbox
        .run(&format!(
            "{ARM} --max-velocity 1 --pattern chirp --out plan"
        ))
        .exits(0);
    sandbox.write("real.usda", sandbox.read("arm.usda"));
    sandbox.edit("real.usda", "newton:friction = 0", "newton:friction = 0.2");
    let played = sandbox.run("simulate --stage real.usda --telemetry plan/session.csv");
    sandbox.write("plan/recorded.csv", played.exits(0).stdout);
    let fit =
        "fit --stage arm.usda --telemetry plan/recorded.csv --select joint_friction --out run";
    sandbox.run(fit).exits(0);
    let holdout = &sandbox.json("run/report.json")["validation_comparison"]["source"];
    assert_eq!(holdout, "recorded.csv, validation");

    let again = "excite --from run --seconds 1 --max-velocity 1 --pattern step --format json";
    let friction = &sandbox.run(again).exits(0).json()["parameters"][0];
    assert!(
        (friction["assumed"].as_f64().unwrap() - 0.2).abs() < 1e-3,
        "{friction}"
    );
}

#[test]
fn what_cannot_be_designed_is_refused() {
    let sandbox = Sandbox::with("demo");
    let refusals = [
        "",
        "--max-velocity elbow=1",
        "--max-velocity knee=1",
        "--max-velocity 0",
        "--max-velocity 1,2",
        "--max-velocity 1 --joints knee",
        "--max-velocity 1 --pose elbow=1.2",
        "--max-velocity 1 --max-effort 2",
        "--max-velocity 1 --floor 0.3",
        "--max-velocity 1 --keep-out 0.2,-1,0,0.25,1,1",
        "--max-velocity 1 --rate 1",
        "--max-velocity 1 --select joint_limits",
    ];
    let refuse = |options| {
        let run = sandbox.run(&format!("{ARM} {options} --out plan")).exits(2);
        assert!(run.stdout.is_empty() && !sandbox.path("plan").exists());
        format!("{options}\n{}", run.stderr)
    };
    assert_snapshot!(refusals.map(refuse).join("\n"));
}
