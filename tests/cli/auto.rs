//! The default recipe, and the options that go with it.

use serde_json::json;

use crate::hinge::{self, STAGE};

const DATA: &str = "--telemetry train.csv --holdout holdout.csv";

#[test]
fn auto_is_stored_by_name_and_a_spec_without_a_recipe_keeps_its_meaning() {
    let sandbox = hinge::recorded();
    let mut spec = sandbox
        .run(&format!("init --stage {STAGE} {DATA}"))
        .exits(0)
        .json();
    assert_eq!(spec["recipe"], "auto");
    spec.as_object_mut().unwrap().remove("recipe");
    sandbox.write("spec.json", spec.to_string());
    let report = sandbox
        .run("fit --run-spec spec.json --out run --format json")
        .json();
    assert_eq!(report["recipe"], "drive_calibration_inair");
}

#[test]
fn a_tie_alone_warns_and_one_within_the_recipe_keeps_the_rest() {
    let sandbox = hinge::recorded();
    let check = |option: &str| {
        let run = sandbox.run(&format!(
            "check --stage {STAGE} {DATA} {option} joint_friction --format json"
        ));
        (
            run.json()["parameters"].as_array().unwrap().len(),
            run.stderr.contains("[only-tied]"),
        )
    };
    assert_eq!(check("--tie"), (1, true));
    assert!(matches!(check("--tie-in-recipe"), (5.., false)));
}

#[test]
fn a_payload_is_a_condition_of_the_recording() {
    let sandbox = hinge::recorded();
    let init =
        |payload: &str| sandbox.run(&format!("init --stage {STAGE} {DATA} --payload {payload}"));
    assert_eq!(
        init("arm=0.5,0.1,0,-0.2").exits(0).json()["conditions"]["payloads"],
        json!([{"link": "arm", "mass": 0.5, "position": [0.1, 0.0, -0.2]}])
    );
    for wrong in ["arm", "arm=-1", "arm=1,2", "hand=1"] {
        init(wrong).exits(2);
    }
}
