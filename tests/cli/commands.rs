//! Whole commands, modes of control, declared gains and a moving base, on simulated recordings.

use crate::hinge::blurred;
use crate::support::Sandbox;

const JOINTS: [&str; 2] = ["shoulder", "elbow"];
const TRUTH: [(&str, f64); 3] = [
    ("joint_friction", 0.2),
    ("joint_viscous_friction", 0.1),
    ("joint_armature", 0.02),
];
const PASSIVE: &str = "float newton:friction = 0.2
    float newton:damping = 0.00174532925
    float newton:armature = 0.02";
const FIT: &str =
    "fit --stage asset.usda --telemetry log.csv --out run --recipe drive_calibration_inair";

/// A drive's attributes, from SI units.
fn drive(stiffness: f64, damping: f64) -> String {
    format!(
        "float drive:angular:physics:stiffness = {}\nfloat drive:angular:physics:damping = {}\n",
        stiffness.to_radians(),
        damping.to_radians()
    )
}

/// The two-joint arm as `asset.usda` and, with friction and armature, as `real.usda`. Each has
/// these attributes on both joints.
fn arms(asset: &str, real: &str) -> Sandbox {
    let sandbox = Sandbox::with("lint");
    for (name, attributes) in [
        ("asset", asset.to_owned()),
        ("real", format!("{real}{PASSIVE}")),
    ] {
        let overs = JOINTS.map(|joint| format!("over \"{joint}\" {{\n{attributes}\n}}\n"));
        let text = format!(
            "#usda 1.0\n(\ndefaultPrim = \"arm\"\nmetersPerUnit = 1\nupAxis = \"Z\"\n)\ndef \"arm\" (references = @robot.usda@) {{\n{}}}\n",
            overs.concat()
        );
        sandbox.write(format!("{name}.usda"), text);
    }
    sandbox
}

fn wave(joint: usize, time: f64) -> f64 {
    let rate = 1.0 + 0.3 * joint as f64;
    0.5 * (2.1 * rate * time).sin() + 0.15 * (11.0 * rate * time).sin()
}

/// A signal's name, and its value for a joint at a time.
type Signal = (&'static str, fn(usize, f64) -> f64);
const POSITION: Signal = ("command", wave);
const VELOCITY: Signal = ("velocity_command", |joint, time| {
    4.0 * wave(joint, 1.3 * time)
});
const EFFORT: Signal = ("effort_command", |joint, time| {
    2.0 * wave(joint, 1.7 * time)
});

/// Writes commands from rest to `log.csv`, and after them `bodies`: titles, and the cells of each row.
fn command(sandbox: &Sandbox, rows: u32, signals: &[Signal], bodies: (&str, &str)) {
    let mut text = "time".to_owned();
    for joint in JOINTS {
        text += &format!(",{joint}.position,{joint}.velocity");
        text.extend(
            signals
                .iter()
                .map(|signal| format!(",{joint}.{}", signal.0)),
        );
    }
    text += bodies.0;
    for time in (0..rows).map(|row| f64::from(row) / 100.0) {
        text += &format!("\n{time}");
        for joint in 0..JOINTS.len() {
            text += ",0,0";
            text.extend(
                signals
                    .iter()
                    .map(|signal| format!(",{}", signal.1(joint, time))),
            );
        }
        text += bodies.1;
    }
    sandbox.write("log.csv", text + "\n");
}

/// Makes `log.csv` what the real arm does under such commands.
fn record(sandbox: &Sandbox, signals: &[Signal]) {
    command(sandbox, 600, signals, ("", ""));
    let simulate = "simulate --stage real.usda --telemetry log.csv --noise 1e-5,1e-3";
    sandbox.write("log.csv", sandbox.run(simulate).exits(0).stdout);
}

/// The tuned layer's joints, as `inspect` reads them.
#[track_caller]
fn assert_recovered(sandbox: &Sandbox, gains: [f64; 2]) {
    let robot = sandbox
        .run("inspect run/tuned.usda --format json")
        .exits(0)
        .json();
    let passive = TRUTH.map(|(kind, value)| (kind.trim_start_matches("joint_"), value));
    let gains = [("stiffness", gains[0]), ("damping", gains[1])];
    for joint in robot["joints"].as_array().unwrap() {
        for (name, truth) in passive.into_iter().chain(gains) {
            let found = joint[name].as_f64().unwrap();
            assert!(
                (found - truth).abs() <= 0.02 * truth,
                "{name} is {found}, not {truth}"
            );
        }
    }
}

#[test]
fn velocity_targets_and_feedforward_are_replayed() {
    let sandbox = arms(&drive(20.0, 1.0), &drive(20.0, 1.0));
    record(&sandbox, &[POSITION, VELOCITY, EFFORT]);
    sandbox.run(FIT).exits(0);
    assert_recovered(&sandbox, [20.0, 1.0]);
    assert_eq!(
        sandbox.json("run/report.json")["searches"][0]["presolve"]["passed"],
        true
    );
}

#[test]
fn a_velocity_or_an_effort_alone_switches_the_gains_before_it_off() {
    for (signal, real) in [(VELOCITY, drive(0.0, 1.0)), (EFFORT, drive(0.0, 0.0))] {
        let sandbox = arms(&drive(20.0, 1.0), &real);
        // Without gravity, an arm that only gets efforts neither falls nor tumbles.
        sandbox.edit("robot.usda", "axis = \"Y\"", "axis = \"Z\"");
        record(&sandbox, &[signal]);
        let run = sandbox.run(FIT).exits(0);
        assert!(run.stderr.contains("off in replays"), "{run}");
        assert_recovered(&sandbox, [20.0, 1.0]);
    }
}

#[test]
fn a_drive_without_stiffness_follows_velocities() {
    let sandbox = arms(&drive(0.0, 5.0), &drive(0.0, 5.0));
    // As a wheel, it lifts no weight.
    sandbox.edit("robot.usda", "axis = \"Y\"", "axis = \"Z\"");
    record(&sandbox, &[("command", VELOCITY.1)]);
    sandbox.edit("log.csv", ".velocity_command", ".command");
    let run = sandbox.run(FIT).exits(0);
    assert!(run.stderr.contains("velocities"), "{run}");
    assert_recovered(&sandbox, [0.0, 5.0]);
}

#[test]
fn velocity_commands_that_copy_the_measurement_are_not_replayed() {
    let sandbox = arms(&drive(20.0, 1.0), &drive(20.0, 1.0));
    record(&sandbox, &[POSITION]);
    let log = sandbox.read("log.csv");
    let titles: Vec<&str> = log.lines().next().unwrap().split(',').collect();
    let column = |title: String| titles.iter().position(|own| *own == title).unwrap();
    let rows = log.lines().skip(1).map(|row| {
        let mut cells: Vec<&str> = row.split(',').collect();
        for joint in JOINTS {
            cells[column(format!("{joint}.command"))] = cells[column(format!("{joint}.velocity"))];
        }
        cells.join(",") + "\n"
    });
    let head = titles.join(",").replace(".command", ".velocity_command");
    sandbox.write("log.csv", format!("{head}\n{}", rows.collect::<String>()));
    let run = sandbox.run(FIT).exits(2);
    assert!(run.stderr.contains("--torque-semantics actuator"), "{run}");
    sandbox
        .run(&format!("{FIT} --torque-semantics actuator"))
        .exits(0);
}

#[test]
fn recorded_gains_are_replayed_and_written_only_where_the_asset_has_none() {
    // Stiffer in the second second, and limp for a moment in the third.
    fn share(time: f64) -> f64 {
        match time {
            1.0..2.0 => 1.5,
            2.5..2.7 => 0.0,
            _ => 1.0,
        }
    }
    let kp: Signal = ("kp", |_, time| 20.0 * share(time));
    let kd: Signal = ("kd", |_, time| share(time));
    for (authored, written) in [([0.0, 0.0], [20.0, 1.0]), ([300.0, 9.0], [300.0, 9.0])] {
        let sandbox = arms(&drive(authored[0], authored[1]), &drive(7.0, 3.0));
        record(&sandbox, &[POSITION, VELOCITY, kp, kd]);
        let run = sandbox.run(FIT).exits(0);
        assert!(run.stderr.contains("[recorded-gains]"), "{run}");
        assert_recovered(&sandbox, written);
        let report = sandbox.json("run/report.json");
        assert_eq!(
            report["conditions"][0]["recorded_gains"],
            serde_json::json!(JOINTS)
        );
        sandbox.run("verify run").exits(0);
    }
}

#[test]
fn declared_gains_act_whatever_the_cap_and_the_type_of_the_drive() {
    let limp = "float drive:angular:physics:maxForce = 0";
    for authored in [drive(0.0, 0.0), drive(20.0, 1.0)] {
        let sandbox = arms(&(authored + limp), &drive(20.0, 1.0));
        record(&sandbox, &[POSITION]);
        let run = sandbox.run(&format!("{FIT} --gains 20,1")).exits(0);
        assert!(run.stderr.contains("[zero-effort-limit]"), "{run}");
        assert_recovered(&sandbox, [20.0, 1.0]);
        let lint = sandbox.run("lint run/tuned.usda").exits(0);
        assert!(!lint.stdout.contains("zero-effort-limit"), "{lint}");
        sandbox.run("apply run").exits(0);
        sandbox.run("verify run").exits(0);
    }

    let per_inertia = "uniform token drive:angular:physics:type = \"acceleration\"";
    for authored in [drive(0.0, 0.0), drive(20.0, 1.0)] {
        let sandbox = arms(&(authored + per_inertia), &drive(20.0, 1.0));
        sandbox.edit("real.usda", PASSIVE, "");
        command(&sandbox, 100, &[POSITION], ("", ""));
        let [declared, by_force] = ["asset.usda --gains 20,1", "real.usda"].map(|stage| {
            let simulate = format!("simulate --telemetry log.csv --engine physx --stage {stage}");
            let motion = sandbox.run(&simulate).exits(0).stdout;
            let last = motion.lines().last().unwrap().split(',').nth(1);
            last.unwrap().parse::<f64>().unwrap()
        });
        assert!(
            (declared - by_force).abs() < 1e-6,
            "{declared} and {by_force}"
        );
    }
}

#[test]
fn a_joint_without_commands_gets_no_stiffness_but_the_declared_one() {
    for (options, stiffness) in [("--gains 20,1", 20.0), ("--gains shoulder=20,1", 0.0)] {
        let sandbox = arms(&drive(0.0, 0.0), &drive(20.0, 1.0));
        record(&sandbox, &[POSITION]);
        sandbox.edit("log.csv", "elbow.command", "elbow_note");
        let select = "--select joint_friction,joint_stiffness";
        sandbox.run(&format!(
            "fit --stage asset.usda --telemetry log.csv --out run {select} {options}"
        ));
        let report = sandbox.json("run/report.json");
        let mut fitted = report["parameters"].as_array().unwrap().iter();
        assert!(
            !fitted.any(|own| own["name"] == "joint_stiffness:elbow"),
            "{report:#}"
        );
        let simulate = format!("simulate --stage asset.usda --telemetry log.csv {options}");
        let replay = sandbox.run(&simulate).exits(0);
        assert_eq!(replay.stdout.contains("elbow.command"), stiffness > 0.0);
    }
}

#[test]
fn simulate_prints_the_commands_and_the_sensors_that_it_used() {
    let sandbox = arms(&drive(0.0, 0.0), "");
    let imu = (
        ",base.wx,base.wy,base.wz,base.ax,base.ay,base.az,fore.wx,fore.wy,fore.wz",
        ",0,0,1,0,1,9,0,2,0",
    );
    let gains: [Signal; 2] = [("kp", |_, _| 20.0), ("kd", |_, _| 1.0)];
    command(
        &sandbox,
        3,
        &[POSITION, VELOCITY, EFFORT, gains[0], gains[1]],
        imu,
    );
    let simulate = "simulate --stage asset.usda --telemetry log.csv --payload base=1";
    blurred().bind(|| insta::assert_snapshot!(sandbox.run(simulate)));
    let held = sandbox.run(&format!("{simulate} --fixed-base")).exits(0);
    assert!(!held.stdout.contains("base.ax") && held.stderr.contains("accelerometer of base"));
}

#[test]
fn an_accelerometer_off_the_origin_is_taken_back_to_it() {
    // On a turntable at 2 rad/s, a point 0.25 m from the axis is pulled inward at 1 m/s².
    let sandbox = arms(&drive(20.0, 1.0), "");
    let last_angle = |cells: &str, options: &str| {
        let titles = ",base.wx,base.wy,base.wz,base.ax,base.ay,base.az";
        command(&sandbox, 100, &[POSITION], (titles, cells));
        let simulate = format!("simulate --stage asset.usda --telemetry log.csv {options}");
        let motion = sandbox.run(&simulate).exits(0).stdout;
        let last = motion.lines().last().unwrap().split(',').nth(1);
        last.unwrap().parse::<f64>().unwrap()
    };
    let at_origin = last_angle(",0,0,2,0,0,9.81", "");
    assert!((last_angle(",0,0,2,-1,0,9.81", "--imu-position 0.25,0,0") - at_origin).abs() < 1e-9);
    assert!((last_angle(",0,0,2,-1,0,9.81", "") - at_origin).abs() > 1e-3);
}
