//! Scenes with contact: `simulate --seconds`, a fit of friction, and `probe`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const AT_REST: &str = "physics:velocity = (0, 0, 0)";
const FLOOR: &str =
    "def Plane \"Floor\" (\n        prepend apiSchemas = [\"PhysicsCollisionAPI\", ";

/// The cube, with some text replaced, under another name.
fn variant(sandbox: &Sandbox, name: &str, changes: &[(&str, &str)]) {
    sandbox.write(name, sandbox.read("cube.usda").replace("\r\n", "\n"));
    for (old, new) in changes {
        sandbox.edit(name, old, new);
    }
}

fn with_prim(sandbox: &Sandbox, name: &str, prim: &str) {
    let opening = "    def Cube \"Cube\"";
    variant(sandbox, name, &[(opening, &format!("{prim}\n{opening}"))]);
}

fn record_slide(sandbox: &Sandbox, name: &str, speed: f64) {
    let thrown = format!("physics:velocity = ({speed}, 0, 0)");
    variant(
        sandbox,
        "real.usda",
        &[(AT_REST, &thrown), ("Friction = 0.5", "Friction = 0.3")],
    );
    let run = sandbox.run("simulate --stage real.usda --seconds 0.5");
    sandbox.write(name, run.exits(0).stdout);
}

fn failed_checks(report: &Value) -> Vec<String> {
    let cases = report["cases"].as_array().unwrap().iter();
    let checks = cases.flat_map(|case| case["checks"].as_array().unwrap());
    let failed = checks.filter(|check| check["passed"] == false);
    let mut names: Vec<String> = failed.map(|c| c["name"].as_str().unwrap().into()).collect();
    names.sort();
    names.dedup();
    names
}

#[test]
fn friction_is_fitted_to_a_slide_and_the_floor_keeps_its_own() {
    let sandbox = Sandbox::with("contact");
    record_slide(&sandbox, "train.csv", 0.8);
    record_slide(&sandbox, "holdout.csv", 0.6);
    let header =
        "time,Cube.x,Cube.y,Cube.z,Cube.qx,Cube.qy,Cube.qz,Cube.qw,Cube.fx,Cube.fy,Cube.fz\n";
    assert!(sandbox.read("train.csv").starts_with(header));
    let data = "--stage cube.usda --telemetry train.csv --holdout holdout.csv";
    let refusal = sandbox.run(&format!("fit {data} --out run")).exits(2);
    assert!(
        refusal.stderr.contains("--recipe contact_rich"),
        "{refusal}"
    );
    let fit = format!("fit {data} --recipe contact_rich --out run --format json");
    let report = sandbox.run(&fit).exits(0).json();
    let friction = report["parameters"][0]["final"].as_f64().unwrap();
    assert!((friction / 0.3 - 1.0).abs() < 0.01, "{friction}");

    sandbox.run("apply run").exits(0);
    sandbox.run("verify run").exits(0);
    let asset = sandbox.read("cube.usda");
    assert!(asset.contains("dynamicFriction = 0.5") && asset.contains("</World/Cube/Wood_tuned>"));
    let diff = sandbox
        .run("diff real.usda cube.usda --format json")
        .exits(1)
        .json();
    let is_floor = |found: &&Value| found["name"] == "Floor";
    let floor = diff["differences"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_floor)
        .unwrap();
    assert_eq!(floor["new"]["value"], 0.5);
}

#[test]
fn friction_is_not_fitted_to_a_body_that_never_slides() {
    let sandbox = Sandbox::with("contact");
    record_slide(&sandbox, "rest.csv", 0.0);
    let fit = "fit --stage cube.usda --telemetry rest.csv --select material_friction --out run";
    insta::assert_snapshot!(sandbox.run(fit).exits(2));
}

/// Coulomb's slide at a friction of 0.2, so many degrees from x, with its centre at `height`.
fn record_coulomb(sandbox: &Sandbox, degrees: f64, rate: f64, height: f64) {
    let (sine, cosine) = degrees.to_radians().sin_cos();
    let row = |sample: u32| {
        let (time, braking) = (f64::from(sample) / rate, 0.2 * 9.81);
        let moving = time.min(0.8 / braking);
        let way = 0.8 * moving - braking * moving * moving / 2.0;
        format!("{time},{},{},{height},0,0,0,1\n", way * cosine, way * sine)
    };
    let rows: String = (0..(0.6 * rate) as u32).map(row).collect();
    let header = "time,Cube.x,Cube.y,Cube.z,Cube.qx,Cube.qy,Cube.qz,Cube.qw";
    sandbox.write("slide.csv", format!("{header}\n{rows}"));
}

const FIT_SLIDE: &str = "fit --stage cube.usda --telemetry slide.csv --select material_friction --out run --force --format json";

/// The report of a fit, accepted or not.
fn fitted(sandbox: &Sandbox, command: &str) -> Value {
    let run = sandbox.run(command);
    assert!(run.status < 2, "{run}");
    run.json()
}

fn warns(report: &Value, code: &str) -> bool {
    let mut findings = report["findings"].as_array().unwrap().iter();
    findings.any(|finding| finding["code"] == code)
}

#[track_caller]
fn assert_holds(report: &Value, truth: f64, verdict: &str) {
    let found = &report["parameters"][0];
    // The interval is that of the fitted model, and so holds only where nothing is suspect.
    let range = if verdict == "suspect" {
        "plausible_range"
    } else {
        "interval_95"
    };
    let [low, high] = [0, 1].map(|end| found[range][end].as_f64().unwrap());
    assert!(low < truth && truth < high, "{found}");
    assert_eq!(found["verdict"], verdict);
}

#[test]
fn a_slide_off_the_pyramids_axes_is_suspect_until_the_cone_is_round() {
    let sandbox = Sandbox::with("contact");
    for (degrees, verdict) in [
        (90.0, "identifiable"),
        (200.0, "suspect"),
        (45.0, "suspect"),
    ] {
        record_coulomb(&sandbox, degrees, 100.0, 0.02);
        let report = fitted(&sandbox, FIT_SLIDE);
        assert_holds(&report, 0.2, verdict);
        assert_eq!(warns(&report, "friction-cone"), verdict == "suspect");
    }
    let check =
        "check --stage cube.usda --telemetry slide.csv --select material_friction --format json";
    assert!(warns(&sandbox.run(check).json(), "friction-cone"));

    let integrator = "uniform token mjc:option:integrator";
    let round = format!("uniform token mjc:option:cone = \"elliptic\"\n{integrator}");
    sandbox.edit("cube.usda", integrator, &round);
    let report = fitted(&sandbox, FIT_SLIDE);
    assert_holds(&report, 0.2, "identifiable");
    assert!(!warns(&report, "friction-cone"));
}

#[test]
fn a_slide_at_a_cameras_rate_is_enough() {
    let sandbox = Sandbox::with("contact");
    record_coulomb(&sandbox, 0.0, 30.0, 0.02);
    assert_holds(&fitted(&sandbox, FIT_SLIDE), 0.2, "identifiable");
    record_coulomb(&sandbox, 0.0, 10.0, 0.02);
    let run = sandbox.run(FIT_SLIDE);
    assert!(run.stdout.contains("track at a higher rate"), "{run}");
}

#[test]
fn poses_above_or_inside_the_surface_are_named() {
    let sandbox = Sandbox::with("contact");
    for (height, gap) in [(0.025, "5 mm"), (20.0, "20 m")] {
        record_coulomb(&sandbox, 0.0, 100.0, height);
        let run = sandbox.run(FIT_SLIDE).exits(2);
        let message = format!("no nearer than {gap} to /World/Floor");
        assert!(run.to_string().contains(&message), "{run}");
    }
    record_coulomb(&sandbox, 0.0, 100.0, 0.0);
    let report = fitted(&sandbox, FIT_SLIDE);
    assert!(warns(&report, "inside-surface"));
    assert_eq!(report["parameters"][0]["verdict"], "suspect");
}

#[test]
fn a_force_sensor_that_is_dead_or_reversed_is_not_fitted() {
    let sandbox = Sandbox::with("contact");
    let slider = r#"def PhysicsPrismaticJoint "lift" (prepend apiSchemas = ["PhysicsDriveAPI:linear"]) {
        rel physics:body1 = </World/Cube>
        uniform token physics:axis = "Z"
        point3f physics:localPos0 = (0, 0, 0.02)
        float drive:linear:physics:stiffness = 500
        float drive:linear:physics:damping = 40
    }"#;
    with_prim(&sandbox, "press.usda", slider);
    // A spring of 800 N/m and the cube's weight, read by a sensor with this gain.
    let record = |gain: f64, position: f64| {
        let row = |sample: u32| {
            let time = f64::from(sample) / 100.0;
            let depth = 0.02 + 0.01 * (4.0 * time).sin();
            let force = gain * (800.0 * depth + 0.08 * 9.81);
            format!("{time},{position},{},0,0,{force}\n", -depth)
        };
        let rows: String = (0..100).map(row).collect();
        let header = "time,lift.position,lift.command,Cube.fx,Cube.fy,Cube.fz";
        sandbox.write("press.csv", format!("{header}\n{rows}"));
    };
    let fit = "fit --stage press.usda --telemetry press.csv --contact --select joint_stiffness --out run --force --format json";
    record(0.0, 0.0);
    let run = sandbox.run(fit);
    assert!(run.to_string().contains("stays at 0 N"), "{run}");
    assert_eq!(run.json()["parameters"][0]["final"], 500.0);
    record(-1.0, 0.0);
    let run = sandbox.run(fit).exits(2);
    assert!(run.to_string().contains("negate fx, fy and fz"), "{run}");
    record(1.0, 0.01);
    assert!(warns(&fitted(&sandbox, fit), "force-without-touch"));
}

#[test]
fn what_contact_does_not_cover_is_refused_by_name() {
    let sandbox = Sandbox::with("contact");
    let body = r#"(prepend apiSchemas = ["PhysicsRigidBodyAPI", "PhysicsCollisionAPI"])"#;
    let raised = r#"double3 xformOp:translate = (0, 0, 0.1)
        uniform token[] xformOpOrder = ["xformOp:translate"]"#;
    let prims = [
        format!("def Sphere \"Ball\" {body} {{\n double radius = 0.01\n {raised}\n}}"),
        r#"def Mesh "Rock" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {}"#.to_owned(),
        r#"def Mesh "Sponge" (prepend apiSchemas = ["PhysxDeformableBodyAPI"]) {}"#.to_owned(),
        r#"def Cube "Lift" (prepend apiSchemas = ["PhysicsCollisionAPI"]) {
            double size.timeSamples = {0: 0.001, 1: 0.002}
        }"#
        .to_owned(),
    ];
    let refusals = prims.map(|prim| {
        with_prim(&sandbox, "scene.usda", &prim);
        sandbox
            .run("simulate --stage scene.usda --seconds 1 --quiet")
            .exits(2)
            .stderr
    });
    insta::assert_snapshot!(refusals.concat());
}

#[test]
fn a_binding_that_gives_no_physics_is_named() {
    let sandbox = Sandbox::with("contact");
    let warnings = |changes: &[(&str, &str)]| {
        let cube = sandbox.read("cube.usda");
        let change = |text: String, (old, new): &(&str, &str)| text.replace(old, new);
        sandbox.write("scene.usda", changes.iter().fold(cube, change));
        let run = sandbox.run("simulate --stage scene.usda --seconds 0.01");
        run.exits(0).stderr
    };
    let (lost, bare) = (
        ("</World/Wood>", "</World/Oak>"),
        ("\"PhysicsMaterialAPI\"", ""),
    );
    let for_looks = ("binding:physics", "binding");
    assert!(warnings(&[lost]).contains("/World/Oak, which is not on the stage"));
    for changes in [&[bare][..], &[bare, for_looks]] {
        assert!(warnings(changes).contains("/World/Wood, which lacks PhysicsMaterialAPI"));
    }
    for changes in [&[][..], &[for_looks], &[lost, for_looks]] {
        assert!(!warnings(changes).contains("idle-binding"));
    }
}

#[test]
fn an_instancer_is_refused_if_it_has_physics() {
    let sandbox = Sandbox::with("contact");
    let inside = "rel prototypes = </World/Heap/Rock>";
    let solid = r#"(prepend apiSchemas = ["PhysicsCollisionAPI"])"#;
    let instancers = [
        ("rel prototypes = </World/Cube>".to_owned(), 2, true),
        (
            format!("{inside}\n def Sphere \"Rock\" {solid} {{}}"),
            2,
            true,
        ),
        (format!("{inside}\n over \"Rock\" {solid} {{}}"), 0, true),
        (format!("{inside}\n def Sphere \"Rock\" {{}}"), 0, false),
    ];
    for (content, status, is_named) in instancers {
        let instancer = format!("def PointInstancer \"Heap\" {{\n{content}\n}}");
        with_prim(&sandbox, "scene.usda", &instancer);
        let run = sandbox
            .run("simulate --stage scene.usda --seconds 0.01")
            .exits(status);
        assert_eq!(run.stderr.contains("PointInstancer"), is_named, "{run}");
    }
}

#[test]
fn a_probe_keeps_clear_of_neighbours_and_replaces_earlier_traces() {
    let sandbox = Sandbox::with("contact");
    let block = |name: &str, body: &str, at: &str| {
        format!(
            r#"def Cube "{name}" (prepend apiSchemas = [{body}"PhysicsCollisionAPI"]) {{
                double size = 0.04
                double3 xformOp:translate = ({at})
                uniform token[] xformOpOrder = ["xformOp:translate"]
            }}
            "#
        )
    };
    let free = "\"PhysicsRigidBodyAPI\", ";
    let crowd = [
        block("Above", free, "0, 0, 0.06"),
        block("Beside", free, "-0.06, 0, 0.02"),
        block("East", "", "0.06, 0, 0.02"),
        block("North", "", "0, 0.06, 0.02"),
        block("South", "", "0, -0.06, 0.02"),
    ];
    with_prim(&sandbox, "crowd.usda", &crowd.concat());
    let probe = "probe --stage crowd.usda --out checks --format json";
    let report = sandbox.run(probe).exits(0).json();
    assert_eq!(report["physics"]["successes"], 3 * 45);
    assert_eq!(report["props"][2]["forward"], json!([-1.0, 0.0, 0.0]));
    sandbox.run("verify checks").exits(0);

    sandbox.write("checks/001-notes.csv", "mine");
    sandbox
        .run("probe --stage cube.usda --out checks --force")
        .exits(0);
    let files = std::fs::read_dir(sandbox.path("checks")).unwrap().count();
    assert_eq!(files, 45 + 3 + 1);
    assert_eq!(sandbox.read("checks/001-notes.csv"), "mine");
}

#[test]
fn a_centre_of_mass_outside_a_prop_fails_its_probe() {
    let sandbox = Sandbox::with("contact");
    let probe = |centre: &str, status| {
        let moved = format!("{AT_REST}\n point3f physics:centerOfMass = ({centre})");
        variant(&sandbox, "odd.usda", &[(AT_REST, &moved)]);
        sandbox
            .run("probe --stage odd.usda --format json")
            .exits(status)
    };
    let run = probe("0, 0, 2", 1);
    assert!(
        run.stderr.contains("tips over") && !run.stderr.contains("rolls"),
        "{run}"
    );
    // Beyond a face, and beyond an edge by 3 and 4 cm.
    for (run, gap) in [(run, 1.98), (probe("0.05, 0.01, -0.06", 1), 0.05)] {
        let check = &run.json()["cases"][0]["checks"][4];
        assert_eq!(
            (&check["name"], &check["passed"]),
            (&json!("centre_of_mass"), &json!(false))
        );
        assert!(
            (check["value"].as_f64().unwrap() / gap - 1.0).abs() < 0.01,
            "{check}"
        );
    }
    probe("0, 0, -0.019", 0);
}

#[test]
fn the_built_in_matrix_passes_and_is_verified_from_its_traces() {
    let sandbox = Sandbox::new();
    insta::assert_snapshot!(sandbox.run("probe cube_matrix --out checks").exits(0));
    assert_eq!(
        sandbox
            .read("checks/junit.xml")
            .matches("<testcase")
            .count(),
        45
    );
    assert!(
        sandbox
            .read("checks/report.html")
            .contains("045-no_friction")
    );
    assert!(
        sandbox
            .run("verify checks")
            .exits(0)
            .stdout
            .starts_with("intact")
    );

    // A trace that was replaced, together with its hash, still gives itself away.
    let mut report = sandbox.json("checks/probe.json");
    sandbox.write("checks/028-slide.csv", sandbox.read("checks/029-slide.csv"));
    report["cases"][27]["trace_sha256"] = report["cases"][28]["trace_sha256"].clone();
    sandbox.write("checks/probe.json", report.to_string());
    let audit = sandbox.run("verify checks").exits(1);
    assert!(
        audit
            .stdout
            .contains("the trace of 028-slide gives other scores"),
        "{audit}"
    );
}

#[test]
fn each_fault_of_an_asset_fails_its_own_checks() {
    let sandbox = Sandbox::with("contact");
    let scene = "int newton:timeStepsPerSecond = 1000";
    let moon = format!("{scene}\n float physics:gravityMagnitude = 1.62");
    let ghost = FLOOR.replace("\"PhysicsCollisionAPI\", ", "");
    let faults = [
        ((scene, moon.as_str()), "free_fall"),
        ((FLOOR, ghost.as_str()), "rest_height"),
        (("Friction = 0.5", "Friction = 0"), "stop"),
    ];
    for (change, check) in faults {
        variant(&sandbox, "faulty.usda", &[change]);
        let report = sandbox
            .run("probe --stage faulty.usda --format json")
            .exits(1)
            .json();
        assert!(
            failed_checks(&report).contains(&check.to_owned()),
            "{check}"
        );
    }
}

#[test]
fn a_recipe_binds_its_files_and_scores_its_goal_apart() {
    let sandbox = Sandbox::with("contact");
    sandbox.write("arm.usda", include_str!("../../usd-fixtures/demo/arm.usda"));
    let draft = json!({
        "schema_version": 1,
        "stage": {"path": "cube.usda"},
        "robot": {"asset": {"path": "arm.usda"}, "position": [0, 2, 1]},
        "cases": {"masses": [0.08], "frictions": [0.5], "drop_heights": [0.1], "controls": []},
        "reset": {"count": 6, "seed": 3, "position": 0.05, "yaw": 3},
        "goal": {"centre": [0.05, 0, 0.02], "half_size": [0.05, 0.1, 0.01]},
    });
    sandbox.write("draft.json", draft.to_string());
    assert!(
        sandbox
            .run("probe draft.json")
            .exits(2)
            .stderr
            .contains("`stage.sha256`")
    );
    sandbox.write(
        "cell.json",
        sandbox.run("probe draft.json --init").exits(0).stdout,
    );

    let run = sandbox.run("probe cell.json --format json").exits(1);
    let report = run.json();
    assert_eq!(
        report["physics"],
        json!({"passed": true, "successes": 12, "cases": 12})
    );
    assert!(
        (1..6).contains(&report["goal"]["successes"].as_u64().unwrap()),
        "{run}"
    );
    assert_eq!(report["cases"][0]["checks"][4]["name"], "robot_home");
    assert_eq!(
        sandbox
            .run("probe cell.json --format json --threads 1")
            .stdout,
        run.stdout
    );
    assert_ne!(
        sandbox.run("probe cell.json --format json --seed 4").json()["cases"],
        report["cases"]
    );
    sandbox.run("probe cell.json --out checks").exits(1);
    sandbox.run("verify checks").exits(0);

    sandbox.edit(
        "cell.json",
        "\"meters_per_unit\": 1.0",
        "\"meters_per_unit\": 0.01",
    );
    assert!(
        sandbox
            .run("probe cell.json")
            .exits(2)
            .stderr
            .contains("error[units]")
    );
    sandbox.edit("cube.usda", "mass = 0.08", "mass = 0.09");
    assert!(
        sandbox
            .run("probe cell.json")
            .exits(2)
            .stderr
            .contains("error[stale-pin]")
    );
    sandbox.run("verify checks").exits(1);
}
