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

const STEPS: &str = "excite --stage arm.usda --seconds 1 --max-velocity 1 --rate 50 --pattern step --joints wrist --select joint_friction:wrist";

#[test]
fn a_plan_leads_the_robot_from_where_it_stands_in_its_own_terms() {
    let sandbox = Sandbox::with("demo");
    let wrist = "J4: {name: wrist, unit: deg, sign: -1}";
    sandbox.write("own.yaml", format!("joints: {{{wrist}}}"));
    let printed = sandbox.run(&format!("{STEPS} --pose 0")).exits(0).stdout;
    let titles = printed.lines().next().unwrap().split(',');
    let positions: Vec<&str> = titles
        .filter(|title| title.ends_with(".position"))
        .collect();
    let titles = positions.join(",").replace("wrist", "J4");
    sandbox.write(
        "now.csv",
        format!("time,{titles}\n0,0,0,0,0\n0.1,0,0.1,0,-40\n"),
    );
    let line = format!("{STEPS} --pose 0 --mapping own.yaml --start-from now.csv");
    sandbox.run(&format!("{line} --out plan")).exits(0);

    let actions = sandbox.json("plan/train.actions.json");
    assert_eq!(actions["fps"], 50.0);
    let actions = actions["actions"].as_array().unwrap().iter();
    let degrees: Vec<f64> = actions.map(|own| own["J4.pos"].as_f64().unwrap()).collect();
    let report = sandbox.json("plan/excitation.json");
    assert_eq!(report["seconds"], 1.0);
    let lead_in = (50.0 * report["lead_in_seconds"].as_f64().unwrap()).round() as usize;
    for end in [degrees[0], degrees[degrees.len() - 1]] {
        assert!((end + 40.0).abs() < 1e-9, "{end}");
    }
    let steps = degrees[..=lead_in]
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).to_radians() * 50.0);
    let fastest = steps.fold(0.0, f64::max);
    assert!((0.24..=0.25).contains(&fastest), "{fastest}");
    // Between the lead-in and the way back is the design itself.
    let designed = printed
        .lines()
        .skip(1)
        .map(|row| row.rsplit(',').next().unwrap().parse::<f64>().unwrap());
    assert_eq!(degrees.len(), 2 * lead_in + 51);
    for (own, designed) in degrees[lead_in..].iter().zip(designed) {
        assert!((own + designed.to_degrees()).abs() < 1e-9);
    }
    let message = sandbox
        .run(&format!("{line} --as joint_trajectory"))
        .exits(0)
        .stdout;
    assert_eq!(message, sandbox.read("plan/train.yaml"));
    assert_snapshot!(message.lines().take(12).collect::<Vec<_>>().join("\n"));

    let check = "check --stage arm.usda --telemetry plan/session.csv --mapping own.yaml --select joint_friction:wrist";
    let start = lead_in as f64 / 50.0;
    let run = sandbox.run(check);
    let found = format!(
        "`train` from {start} s, `validation` from {} s",
        (lead_in + 100) as f64 / 50.0
    );
    assert!(run.stderr.contains(&found), "{found}: {}", run.stderr);
}

#[test]
fn a_start_that_cannot_be_led_from_is_refused() {
    let sandbox = Sandbox::with("demo");
    let refusals = [
        "--start-pose wrist=1",
        "--start-pose 0,0,0,40",
        "--pose 0 --start-pose 0,0,0,1 --max-velocity wrist=0.001",
        "--as lerobot",
    ];
    let refuse = |options| {
        format!(
            "{options}\n{}",
            sandbox.run(&format!("{STEPS} {options}")).exits(2).stderr
        )
    };
    assert_snapshot!(refusals.map(refuse).join("\n"));
}
