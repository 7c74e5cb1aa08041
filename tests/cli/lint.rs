use insta::assert_snapshot;
use serde_json::Value;

use crate::support::Sandbox;

fn codes(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| finding["code"].as_str().unwrap())
        .collect()
}

#[test]
fn each_rule_has_a_fixture_that_trips_it_and_one_that_does_not() {
    let sandbox = Sandbox::with("lint");
    let reference = sandbox.run("lint --rules").exits(0).stdout;
    let rules: Vec<&str> = reference
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    assert!(rules.len() > 30);
    for code in rules {
        let lint = |file| {
            sandbox.run(&format!(
                "lint {file} --format json --severity {code}=error"
            ))
        };
        let mut found = lint(format!("{code}.usda")).exits(1).json();
        found["findings"]
            .as_array_mut()
            .unwrap()
            .dedup_by(|a, b| a["code"] == b["code"]);
        assert_eq!(codes(&found), [code], "{found:#}");
        let clean = lint(format!("{code}.ok.usda")).exits(0).json();
        assert_eq!(codes(&clean), [""; 0], "{clean:#}");
    }
}

#[test]
fn the_rule_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/lint-rules.md");
    let reference = Sandbox::new().run("lint --rules").stdout;
    if std::env::var_os("USDTUNE_UPDATE").is_some() {
        std::fs::write(path, &reference).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(
        stored == reference,
        "it is stale: run `USDTUNE_UPDATE=1 cargo test`"
    );
}

#[test]
fn every_message() {
    let sandbox = Sandbox::with("lint");
    assert_snapshot!(sandbox.run("lint *.usda").exits(1));
}

#[test]
fn formats_for_machines_keep_odd_names_as_text() {
    let sandbox = Sandbox::with("lint");
    sandbox.write("<a&b>,%.usda", sandbox.read("gain-scale.usda"));
    let lint = |format| {
        sandbox
            .run(&format!(
                "lint <a&b>,%.usda two-owners.usda two-owners.ok.usda --format {format}"
            ))
            .exits(1)
    };
    assert_snapshot!("github", lint("github"));
    assert_snapshot!("junit", lint("junit"));
    assert_snapshot!("json", lint("json"));
    let run = &lint("sarif").json()["runs"][0];
    assert_snapshot!("sarif_results", format!("{:#}", run["results"]));
    let rules = run["tool"]["driver"]["rules"].as_array().unwrap();
    assert!(rules.iter().any(|rule| rule["id"] == "two-owners"));
}

#[test]
fn warnings_fail_only_when_strict() {
    let sandbox = Sandbox::with("lint");
    sandbox.run("lint legacy-friction.usda").exits(0);
    sandbox.run("lint legacy-friction.usda --strict").exits(1);
    sandbox.run("lint zero-gains.usda --strict").exits(0);
}

#[test]
fn an_unfinished_edit_is_reported_and_left_alone() {
    let sandbox = Sandbox::with("lint");
    let journal = r#"{"version": 1, "entries": []}"#;
    sandbox.write(".usdtune/pending/journal.json", journal);
    let run = sandbox.run("lint zero-gains.usda --strict --format json");
    assert!(codes(&run.exits(1).json()).contains(&"interrupted"));
    assert_eq!(sandbox.read(".usdtune/pending/journal.json"), journal);
    assert!(!sandbox.path(".usdtune/lock").exists());
}

#[test]
fn a_finding_can_be_suppressed_in_three_places() {
    let sandbox = Sandbox::with("lint");
    let lint = |options| sandbox.run(&format!("lint closed-loop.usda --strict {options}"));
    lint("--ignore closed-loop:/arm/anchor").exits(1);
    assert!(
        lint("--ignore closed-loop:br*")
            .exits(0)
            .stdout
            .contains("1 suppressed")
    );

    let settings = |text: &str| sandbox.write("usdtune-lint.yaml", text);
    settings("suppress:\n- {rule: closed-loop, file: other.usda}\n");
    lint("").exits(1);
    settings("suppress:\n- {rule: closed-loop, file: closed-*, prim: /arm, reason: a linkage}\n");
    lint("").exits(0);
    settings("rules:\n  closed-loop: off\n");
    lint("").exits(0);
    settings("strict: true\n");
    sandbox.run("lint closed-loop.usda").exits(1);

    let excuse = "custom token[] usdtune:lintIgnore = [\"closed-loop\"]\ndef PhysicsRev";
    sandbox.edit("closed-loop.usda", "def PhysicsRev", excuse);
    lint("").exits(0);
}

#[test]
fn settings_move_thresholds_and_choose_the_engine() {
    let sandbox = Sandbox::with("lint");
    sandbox.write(
        "own.json",
        r#"{"gain_scale": {"max_frequency": 100}, "engine": "physx"}"#,
    );
    let report = sandbox
        .run("lint gain-scale.usda --config own.json --format json")
        .json();
    assert_eq!(codes(&report), [""; 0]);
    assert_eq!(report["stages"][0]["engine"], "physx");

    sandbox.write("own.yaml", "version: 1\nrules:\n  gain-scales: off\n");
    assert_snapshot!(sandbox.run("lint robot.usda --config own.yaml").exits(2));
}

#[test]
fn a_folder_is_checked_by_its_root_layers() {
    let sandbox = Sandbox::with("lint");
    let robot = sandbox.read("robot.usda");
    // Alone, the inner layer would lack its units.
    sandbox.write(
        "fleet/a/physics/arm.usda",
        robot.replace("metersPerUnit = 1", ""),
    );
    let root = sandbox.read("missing-schema.ok.usda");
    sandbox.write(
        "fleet/a/arm.usda",
        root.replace("@robot.usda@", "@physics/arm.usda@"),
    );
    sandbox.write("fleet/b b/arm.USD", &robot);
    sandbox.write("fleet/b b/shell.usda", sandbox.read("parts/shell.usda"));
    sandbox.write("fleet/.trash/broken.usda", "#usda 1.0\ndef");
    sandbox.write("fleet/old/broken.usda", "#usda 1.0\ndef");
    let run = sandbox.run("lint fleet").exits(2);
    assert!(
        run.stdout.contains("Checked 3 stages") && run.stderr.contains("broken.usda"),
        "{run}"
    );

    sandbox.write("usdtune-lint.yaml", "exclude: [fleet/old]\n");
    let run = sandbox.run("lint fleet --strict").exits(0);
    assert_eq!(run.stdout, "Checked 2 stages for newton: no findings.\n");
    sandbox.run("lint fleet/*.usdz").exits(2);
}

#[test]
fn a_rule_explains_itself() {
    assert_snapshot!(Sandbox::new().run("lint --explain gain-scale").exits(0));
    let run = Sandbox::new().run("lint --explain gain").exits(2);
    assert!(run.stderr.contains("no rule is named `gain`"), "{run}");
}
