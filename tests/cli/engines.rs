//! That a printed figure is the one that an engine delivers, and Isaac Lab's conventions.

use insta::assert_snapshot;
use serde_json::Value;

use crate::hinge::{self, DATA, PHYSICS, STAGE, blurred, fit};
use crate::support::Sandbox;

const SCENE: &str = "def PhysicsScene \"scene\"\n{\n}";
const STIFFNESS: &str = "float drive:angular:physics:stiffness = 0.5";

fn messages(report: &Value, code: &str) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    let found = findings.filter(|finding| finding["code"] == code);
    found
        .map(|finding| finding["message"].to_string())
        .collect()
}

/// The hinge, with few of PhysX's iterations so that a fit for it is quick.
fn recorded() -> Sandbox {
    let sandbox = hinge::recorded();
    let inertia = "float3 physics:diagonalInertia";
    // An attribute of Newton's keeps that the default engine.
    let iterations = "int physxArticulation:solverPositionIterationCount = 2\n\
                      bool newton:selfCollisionEnabled = 0";
    sandbox.edit(PHYSICS, inertia, &format!("{iterations}\n{inertia}"));
    sandbox
}

fn add_to_joint(sandbox: &Sandbox, attributes: &str) {
    sandbox.edit(PHYSICS, STIFFNESS, &format!("{attributes}\n{STIFFNESS}"));
}

fn add_to_scene(sandbox: &Sandbox, attributes: &str) {
    let scene = format!("def PhysicsScene \"scene\"\n{{\n{attributes}\n}}");
    sandbox.edit(STAGE, SCENE, &scene);
}

fn gate(sandbox: &Sandbox, stage: &str, options: &str) -> Value {
    let limits = "--holdout holdout.csv --max-rmse position=10 --format json";
    let command = format!("verify --stage {stage} {limits} {options}");
    sandbox.run(&command).exits(0).json()
}

#[test]
fn a_layer_remembers_the_conventions_of_its_figure() {
    for options in [
        "--actuator-runtime newton_explicit",
        "--substeps 4",
        "--isaac-lab",
        "--isaac-lab --engine physx --actuator-runtime mixed",
    ] {
        let sandbox = recorded();
        add_to_joint(&sandbox, "float physxJoint:armature = 0.002");
        fit(
            &sandbox,
            STAGE,
            &format!("--timestep 0.005 {options} --out run"),
        );
        let report = sandbox.json("run/report.json");
        let reported = &report["validation_comparison"]["overall"]["position"]["tuned"];
        let agrees = |stage, more| {
            let gate = gate(&sandbox, stage, more);
            let ratio = gate["checks"][0]["rmse"].as_f64().unwrap() / reported.as_f64().unwrap();
            (ratio - 1.0).abs() < 1e-9 && gate["actuator_runtime"] == report["actuator_runtime"]
        };
        assert!(agrees("run/tuned.usda", ""), "{options}");
        assert!(
            !agrees("run/tuned.usda", "--forget-conventions"),
            "{options}"
        );

        // Both sides of a comparison are read alike.
        let diff = sandbox
            .run(&format!("diff {STAGE} run/tuned.usda"))
            .exits(1);
        assert!(!diff.stdout.contains("armature"), "{diff}");
        sandbox.run("apply run").exits(0);
        sandbox.run("verify run").exits(0);
        assert!(agrees(STAGE, ""), "{options}");
    }
}

#[test]
fn isaac_lab_is_named_with_what_it_has_to_be_told() {
    let sandbox = recorded();
    let options = "--isaac-lab --timestep 0.005";
    let _blurred = blurred().bind_to_scope();
    let check = |engine| {
        let limits = "--holdout holdout.csv --max-rmse position=10";
        sandbox.run(&format!(
            "verify --stage {STAGE} {limits} {options} --engine {engine}"
        ))
    };
    let runs = ["newton", "physx", "mujoco"].map(|engine| check(engine).to_string());
    assert_snapshot!(runs.join("\n"));
    let spec = sandbox.run(&format!("init --stage {STAGE} {DATA} {options}"));
    assert_eq!(spec.exits(0).json()["stage_options"]["isaac_lab"], true);
}

#[test]
fn physx_in_isaac_lab_has_external_forces_in_every_iteration() {
    let sandbox = recorded();
    let simulate = |options| {
        let inputs = format!("--stage {STAGE} --telemetry train.csv --engine physx");
        let command = format!("simulate {inputs} --actuator-runtime mixed {options}");
        sandbox.run(&command).exits(0).stdout
    };
    let (plain, in_isaac_lab) = (simulate(""), simulate("--isaac-lab"));
    assert!(plain != in_isaac_lab);
    add_to_scene(
        &sandbox,
        "bool physxScene:enableExternalForcesEveryIteration = 1",
    );
    assert!(simulate("") == in_isaac_lab);
}

#[test]
fn conventions_that_cannot_be_read_or_kept_are_refused() {
    let sandbox = recorded();
    fit(
        &sandbox,
        STAGE,
        "--actuator-runtime implicit_drive --out run",
    );
    let promote = sandbox.run(&format!(
        "fit --stage run/tuned.usda {DATA} --promote --out next"
    ));
    sandbox.edit("run/tuned.usda", "implicit_drive", "hydraulic");
    let unknown = sandbox.run("inspect run/tuned.usda");
    assert_snapshot!(format!("{}\n{}", promote.exits(2), unknown.exits(2)));
    sandbox
        .run("inspect run/tuned.usda --forget-conventions")
        .exits(0);
}

#[test]
fn promotion_warns_of_isaac_lab() {
    let sandbox = recorded();
    let draws = "--count 1 --add actuator_command_delay_seconds=0.002:0.004 --promote";
    let run = sandbox.run(&format!("randomize --stage {STAGE} {draws} --out drawn"));
    assert!(run.exits(0).stderr.contains("warning[promoted]"));
    let lint = |options| sandbox.run(&format!("lint drawn/*.usda --strict {options}"));
    lint("").exits(0);
    assert!(
        lint("--isaac-lab")
            .exits(1)
            .stdout
            .contains("ImplicitActuatorCfg")
    );
}

#[test]
fn other_engines_replay_at_the_step_that_was_given() {
    let sandbox = recorded();
    add_to_scene(&sandbox, "uint physxScene:timeStepsPerSecond = 4");
    let options = "--engine newton --timestep 0.004 --substeps 2 --also physx,mujoco";
    fit(&sandbox, STAGE, &format!("{options} --out run"));
    let report = sandbox.json("run/report.json");
    for replay in report["also"].as_array().unwrap() {
        assert_eq!(
            (&replay["timestep"], &replay["substeps"]),
            (&0.004.into(), &2.into())
        );
    }
    assert_eq!(messages(&report, "poor-transfer"), [""; 0]);
    sandbox.run("verify run").exits(0);
}

#[test]
fn a_layer_for_mujoco_has_its_integrator_and_names_what_mujoco_adds() {
    let euler = "def PhysicsScene \"scene\"\n{\nuniform token mjc:option:integrator = \"euler\"\n\
                 uniform double mjc:compiler:setTotalMass = 5\n}";
    for scene in [SCENE, euler, ""] {
        let sandbox = recorded();
        sandbox.edit(STAGE, SCENE, scene);
        fit(
            &sandbox,
            STAGE,
            "--engine physx --timestep 0.005 --also mujoco --out run",
        );
        let named = messages(&sandbox.json("run/report.json"), "not-simulated").concat();
        assert_eq!(named.contains("setTotalMass"), scene == euler, "{named}");
        let is_euler = |stage| {
            let found = sandbox.run(&format!("inspect {stage} --engine mujoco --format json"));
            (messages(&found.json(), "not-simulated").concat()).contains("integrator")
        };
        assert!(is_euler(STAGE));
        assert!(!is_euler("run/tuned.usda"));
        sandbox.run("apply run").exits(0);
        assert!(!is_euler(STAGE));
    }
}

#[test]
fn a_massless_link_gets_the_mass_that_was_validated_for_physx() {
    let sandbox = recorded();
    let tool = "def Xform \"tool\" (prepend apiSchemas = [\"PhysicsRigidBodyAPI\"])\n{\n}\n\
                def PhysicsFixedJoint \"flange\"\n{\nrel physics:body0 = </hinge/arm>\n\
                rel physics:body1 = </hinge/tool>\n}\nvariantSet \"motor\"";
    sandbox.edit(PHYSICS, "variantSet \"motor\"", tool);
    for (options, mass) in [("", 0.0), ("--engine physx", 1e-6), ("--also physx", 1e-6)] {
        fit(
            &sandbox,
            STAGE,
            &format!("--timestep 0.005 {options} --force --out run"),
        );
        let tuned = sandbox
            .run("inspect run/tuned.usda --engine physx --format json")
            .json();
        assert_eq!(tuned["links"][1]["name"], "tool");
        assert!((tuned["links"][1]["mass"].as_f64().unwrap() - mass).abs() < 1e-12);
        assert_eq!(messages(&tuned, "missing-mass").is_empty(), mass > 0.0);
    }
}

#[test]
fn a_fit_says_when_a_saturated_drive_ties_it_to_a_version_of_newton() {
    for (limit, options, is_named) in [
        (2.5, "", true),
        (500.0, "", false),
        (2.5, "--actuator-runtime newton_explicit", false),
    ] {
        let sandbox = recorded();
        add_to_joint(
            &sandbox,
            &format!("float drive:angular:physics:maxForce = {limit}"),
        );
        hinge::record(&sandbox);
        fit(&sandbox, STAGE, &format!("{options} --out run"));
        let named = messages(&sandbox.json("run/report.json"), "newton-version");
        assert_eq!(!named.is_empty(), is_named, "{limit} {options}");
    }
}

/// PhysX cannot be run, so its settings have no case in the second suite.
#[test]
fn settings_of_physx_are_named() {
    let sandbox = recorded();
    let lint = |engine| sandbox.run(&format!("lint {STAGE} --strict --engine {engine}"));
    let set = |values: [&str; 6]| {
        let names = [
            "bool physxArticulation:articulationEnabled",
            "float physxArticulation:sleepThreshold",
            "float physxRigidBody:angularDamping",
            "float physxRigidBody:linearDamping",
            "float physxRigidBody:maxAngularVelocity",
            "float physxRigidBody:maxLinearVelocity",
        ];
        let lines = names.iter().zip(values);
        String::from_iter(lines.map(|(name, value)| format!("{name} = {value}\n")))
    };
    let usual = set(["1", "0.005", "0.05", "0", "5729.58", "inf"]);
    sandbox.edit(
        PHYSICS,
        "float physics:mass",
        &format!("{usual}float physics:mass"),
    );
    lint("physx").exits(0);
    sandbox.edit(PHYSICS, &usual, &set(["0", "1", "2", "1", "90", "0.5"]));
    add_to_joint(
        &sandbox,
        "float physxDrivePerformanceEnvelope:angular:maxActuatorVelocity = 90",
    );
    lint("newton").exits(0);
    assert_snapshot!(lint("physx").exits(1));
}

/// A wrist of three light, undamped joints that carries a heavy hand.
fn ringing_wrist() -> String {
    let mut prims = String::new();
    for (index, axis) in ["Y", "Z", "Y", "Z", "X"].into_iter().enumerate() {
        let (mass, moment) = if index == 4 {
            (150.0, 0.02)
        } else {
            (10.0, 2e-5)
        };
        let parent = match index {
            0 => String::new(),
            _ => format!("rel physics:body0 = </wrist/link{}>\n", index - 1),
        };
        prims += &format!(
            "def Xform \"link{index}\" (apiSchemas = [\"PhysicsRigidBodyAPI\", \"PhysicsMassAPI\"])\n\
             {{\nfloat physics:mass = {mass}\npoint3f physics:centerOfMass = (0.002, 0, -0.015)\n\
             float3 physics:diagonalInertia = ({moment}, {moment}, {moment})\n}}\n\
             def PhysicsRevoluteJoint \"j{index}\" (apiSchemas = [\"PhysicsDriveAPI:angular\"])\n\
             {{\n{parent}rel physics:body1 = </wrist/link{index}>\n\
             point3f physics:localPos0 = (0, 0, -0.04)\nuniform token physics:axis = \"{axis}\"\n\
             float drive:angular:physics:stiffness = 0.7\n}}\n"
        );
    }
    format!(
        "#usda 1.0\n(\nmetersPerUnit = 1\nupAxis = \"Z\"\n)\n\
         def Xform \"wrist\" (apiSchemas = [\"PhysicsArticulationRootAPI\"])\n{{\n{prims}}}\n"
    )
}

#[test]
fn a_divergence_is_blamed_on_what_the_engine_does() {
    let sandbox = Sandbox::new();
    sandbox.write("wrist.usda", ringing_wrist());
    let columns = (0..5).map(|joint| format!(",j{joint}.position,j{joint}.command"));
    let mut table = format!("time{}\n", String::from_iter(columns));
    for time in (0..300).map(|row| f64::from(row) / 60.0) {
        let commands = (1..6).map(|rate| format!(",0,{}", 0.4 * (f64::from(rate) * time).sin()));
        table += &format!("{time}{}\n", String::from_iter(commands));
    }
    sandbox.write("log.csv", table);
    let simulate = |options| {
        sandbox.run(&format!(
            "simulate -q --stage wrist.usda --telemetry log.csv --engine physx {options}"
        ))
    };
    let [implicit, explicit] = ["", "--isaac-lab"].map(|options| simulate(options).exits(2).stderr);
    assert_snapshot!(format!("{implicit}{explicit}"));

    // The remedy works.
    let advice = implicit.split_once("--timestep below ").unwrap().1;
    let step = format!("--timestep {}", advice.split_once(' ').unwrap().0);
    simulate(&step).exits(0);
}
