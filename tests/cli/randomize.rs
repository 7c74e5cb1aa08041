use insta::assert_snapshot;

use crate::support::Sandbox;

const PADDLE: &str = "randomize --stage paddle.usda";

#[test]
fn a_range_gives_layers_a_table_and_ranges_for_training() {
    let sandbox = Sandbox::with("paddle");
    let ranges =
        "--scale link_inertia:paddle=0.5:3,joint_stiffness=0.9:1.1 --add joint_friction=0:0.01";
    let run = sandbox.run(&format!("{PADDLE} {ranges} --count 2 --out drawn"));
    let files = ["sample_0001.usda", "samples.csv", "isaac_lab.json"];
    let files = files.map(|name| sandbox.read(&format!("drawn/{name}")));
    assert_snapshot!(format!("{run}\n{}", files.join("\n")));
}

#[test]
fn a_seed_gives_the_same_bytes_on_any_threads_and_for_any_count() {
    let sandbox = Sandbox::with("demo");
    let draw = |out: &str, options: &str| {
        let line = "randomize --stage arm.usda --scale link_mass=0.5:2 --holdout holdout.csv";
        sandbox
            .run(&format!("{line} --out {out} {options}"))
            .exits(0);
    };
    draw("a", "--count 6 --seed 3");
    draw("b", "--count 6 --seed 3 --threads 1");
    let names = |folder: &str| -> Vec<String> {
        let entries = std::fs::read_dir(sandbox.path(folder)).unwrap();
        entries
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect()
    };
    assert_eq!(names("a").len(), 11);
    let read = |folder: &str, name: &str| sandbox.read(&format!("{folder}/{name}"));
    for name in names("a") {
        assert!(read("a", &name) == read("b", &name), "{name}");
    }

    // Fewer layers replace all of the earlier ones.
    draw("b", "--count 2 --seed 3 --force");
    assert_eq!(names("b").len(), 7);
    assert_eq!(read("a", "sample_0001.usda"), read("b", "sample_0001.usda"));
    draw("b", "--count 6 --seed 4 --force");
    assert_ne!(read("a", "samples.csv"), read("b", "samples.csv"));
}

#[test]
fn a_run_gives_the_same_ensemble_before_and_after_it_is_applied() {
    let sandbox = Sandbox::with("demo");
    let fit = "fit --stage arm.usda --telemetry holdout.csv --out run";
    sandbox.run(fit).exits(0);
    let draw = |options: &str| {
        let line =
            format!("randomize --from run --count 40 --format json --force --out drawn {options}");
        sandbox.run(&line)
    };
    let coverage = |options: &str| {
        draw(options).exits(0).json()["coverage"]["overall"]
            .as_f64()
            .unwrap()
    };
    let (narrow, wide) = (coverage("--widen 0.01"), coverage("--stage arm.usda"));
    assert!(narrow < 0.7 && wide > 0.9, "{narrow} {wide}");
    assert!(coverage("--holdout train.csv") != wide);
    let is_too_wide = |options| {
        draw(options).exits(0).json()["findings"]
            .to_string()
            .contains("too-wide")
    };
    assert!(is_too_wide("--widen 1000") && !is_too_wide(""));
    sandbox.write(
        "other.usda",
        sandbox.read("arm.usda").replace("mass = 2.2", "mass = 2.3"),
    );
    assert!(
        draw("--stage other.usda")
            .exits(2)
            .stderr
            .contains("other-stage")
    );

    sandbox.run("apply run").exits(0);
    assert!((coverage("") - wide).abs() < 0.01);
    sandbox.edit("holdout.csv", "Simulated", "Made");
    assert!(draw("").exits(2).stderr.contains("holdout.csv"));
}

#[test]
fn what_cannot_be_drawn_is_refused() {
    let sandbox = Sandbox::with("paddle");
    let refusals = [
        "",
        "--scale link_mass=2:1",
        "--scale link_mass=0:1",
        "--scale link_mass:wheel=1:2",
        "--scale joint_friction=0.5:2",
        "--scale joint_limits=0.5:2",
        "--scale link_inertia.zz:paddle=5:6",
        "--scale joint_stiffness=30000:40000",
        "--add joint_armature=-1:1",
        "--add actuator_command_delay_seconds=0:0.01",
        "--from .",
    ];
    let refuse = |options| {
        let run = sandbox
            .run(&format!("{PADDLE} {options} --count 3 --out drawn"))
            .exits(2);
        assert!(!sandbox.path("drawn").exists());
        format!("{options}\n{}", run.stderr)
    };
    assert_snapshot!(refusals.map(refuse).join("\n"));
}

#[test]
fn a_prop_slides_as_far_as_its_drawn_friction_lets_it() {
    let sandbox = Sandbox::with("contact");
    sandbox.edit(
        "cube.usda",
        "velocity = (0, 0, 0)",
        "velocity = (1.5, 0, 0)",
    );
    let line =
        "randomize --stage cube.usda --scale material_friction=0.5:1.5 --count 2 --out drawn";
    sandbox.run(line).exits(0);
    let last =
        |line: &str, column: usize| line.split(',').nth(column).unwrap().parse::<f64>().unwrap();
    let table = sandbox.read("drawn/samples.csv");
    let works: Vec<f64> = table
        .lines()
        .skip(1)
        .map(|row| {
            let layer = row.split(',').next().unwrap();
            let slide = sandbox
                .run(&format!("simulate --stage drawn/{layer} --seconds 2"))
                .exits(0)
                .stdout;
            let rows: Vec<&str> = slide.lines().collect();
            let x = rows[0]
                .split(',')
                .position(|title| title.ends_with(".x"))
                .unwrap();
            last(row, 1) * (last(rows[rows.len() - 1], x) - last(rows[1], x))
        })
        .collect();
    // Friction times distance is the same for one starting speed.
    assert!((works[0] / works[1] - 1.0).abs() < 0.05, "{works:?}");
}
