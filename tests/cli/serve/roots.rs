//! Every way of naming a file must stay beneath the roots.
//!
//! Each test has `root` and, beside it, `out` with the same good files. What a server on `root`
//! refuses must get past that on one that has both, which shows that the refusal was for the path.

use std::fs;

use serde_json::{Value, json};

use super::client::{JOBS, Server};
use super::spec;
use crate::hinge::{self, contents};
use crate::support::Sandbox;

const OUTSIDE: &str = "outside-roots";

fn two_folders() -> Sandbox {
    let (source, sandbox) = (hinge::fitted(), Sandbox::new());
    source.write("mapping.yaml", "schema_version: 1");
    source.write(
        "recipe.yaml",
        "{schema_version: 1, select: [{param_type: joint_friction}]}",
    );
    source.write("chunks.json", r#"{"chunks": [{"start": 0, "end": 1.4}]}"#);
    for (name, bytes) in contents(&source, "") {
        for folder in ["root", "out"] {
            sandbox.write(sandbox.path(folder).join(&name), &bytes);
        }
    }
    sandbox
}

/// A check, with some fields of its run spec replaced.
fn check(fields: Value) -> Value {
    let mut spec = spec();
    for (key, value) in fields.as_object().unwrap() {
        spec[key] = value.clone();
    }
    json!({"kind": "check", "run_spec": spec})
}

fn over(sublayer: &str) -> String {
    format!(
        "#usda 1.0\n(\n    metersPerUnit = 1\n    upAxis = \"Z\"\n    subLayers = [@{sublayer}@]\n)\n"
    )
}

/// `at_once` are refused when they are submitted, and `later` at the latest when they run.
fn only_the_roots_refuse(sandbox: &Sandbox, at_once: &[Value], later: &[Value]) {
    let listing = || {
        let entries = walkdir::WalkDir::new(sandbox.path("out")).sort_by_file_name();
        let paths: Vec<_> = entries
            .into_iter()
            .map(|e| e.unwrap().into_path())
            .collect();
        (paths, contents(sandbox, "out"))
    };
    let before = listing();
    let server = Server::start(sandbox, "--root root");
    let answers = at_once.iter().map(|s| (s, server.post(JOBS, s)));
    for (submission, answer) in answers.chain(later.iter().map(|s| (s, server.outcome(s)))) {
        let is_refused = answer.status == 403 && answer.text.contains(OUTSIDE);
        assert!(is_refused, "{submission}\n{answer:?}");
    }
    assert!(listing() == before, "something outside has changed");
    drop(server);
    let server = Server::start(sandbox, "--root root --root out");
    for submission in at_once.iter().chain(later) {
        let answer = server.outcome(submission);
        assert!(
            [200, 422].contains(&answer.status),
            "{submission}\n{answer:?}"
        );
    }
}

#[test]
fn a_request_and_its_run_spec_cannot_leave() {
    let sandbox = two_folders();
    let source =
        |key: &str, path: &str| check(json!({"telemetry": [{"path": "train.csv", key: path}]}));
    let mut escapes = vec![
        check(json!({"stage": "../out/hinge/robot.usda"})),
        check(json!({"stage": sandbox.path("out/hinge/robot.usda")})),
        check(json!({"stage": "../out/none.usda"})),
        check(json!({"telemetry": "hinge/../../out/train.csv"})),
        check(json!({"holdout": "../out/holdout.csv"})),
        check(json!({"mapping": "../out/mapping.yaml"})),
        check(json!({"recipe": "../out/recipe.yaml"})),
        check(json!({"recipe": "../out/none"})),
        check(json!({"pins": {"../out/train.csv": "0"}})),
        check(json!({"checkpoint": "../out/checkpoint.json"})),
        source("mapping", "../out/mapping.yaml"),
        source("chunk_manifest", "../out/chunks.json"),
        json!({"kind": "check", "run_spec": "../out/run/run_spec.json"}),
        json!({"kind": "fit", "run_spec": spec(), "out": "new/../../out/new"}),
        json!({"kind": "apply", "run": "run", "layer": "../out/hinge/physics.usda"}),
        json!({"kind": "apply", "run": "../out/run"}),
        json!({"kind": "rollback", "stage": "../out/hinge/robot.usda"}),
    ];
    let stored = check(json!({"stage": "../out/hinge/robot.usda"}));
    sandbox.write("root/spec.json", stored["run_spec"].to_string());
    let isaacs = json!({
        "stage": {"input_path": "../out/hinge/robot.usda"},
        "telemetry": {"source_path": "train.csv"},
    });
    sandbox.write("root/isaac.json", isaacs.to_string());
    escapes.extend(["spec.json", "isaac.json"].map(|f| json!({"kind": "check", "run_spec": f})));
    only_the_roots_refuse(&sandbox, &escapes, &[]);
}

#[test]
fn what_files_name_cannot_leave() {
    let sandbox = two_folders();
    let mut escapes = Vec::new();
    for key in ["file", "command_file", "calibration", "message_definitions"] {
        let mapping = format!("{key}.yaml");
        sandbox.write(
            format!("root/{mapping}"),
            format!("{key}: ../out/train.csv"),
        );
        escapes.push(check(json!({"mapping": mapping})));
    }
    let prim = |text: &str| format!("{}\n{text}\n", over("hinge/robot.usda"));
    let network = "def NewtonActuator \"motor\" (apiSchemas = [\"NewtonNeuralControlAPI\"])\n{\n\
        rel newton:targets = </robot/pivot>\nasset newton:modelPath = @../out/net.onnx@\n}";
    for (name, text) in [
        ("sublayer", over("../out/hinge/robot.usda")),
        ("nested", over("sublayer.usda")),
        ("package", over("../out/robot.usdz[robot.usda]")),
        (
            "reference",
            prim("def \"prop\" (references = @../out/hinge/robot.usda@)\n{\n}"),
        ),
        (
            "payload",
            prim("def \"prop\" (payload = @../out/none.usda@)\n{\n}"),
        ),
        ("network", prim(network)),
    ] {
        sandbox.write(format!("root/{name}.usda"), text);
        escapes.push(check(json!({"stage": format!("{name}.usda")})));
    }

    // A run's pins, and the journal of an interrupted apply.
    hinge::copy(&sandbox, "root/run", "root/pinned");
    sandbox.edit(
        "root/pinned/report.json",
        "\"../holdout.csv\":",
        "\"../../out/holdout.csv\":",
    );
    hinge::copy(&sandbox, "root/hinge", "root/journalled");
    let entry = json!({"path": "../../out/real.usda", "before": null, "after": "0"});
    let journal = json!({"version": 1, "entries": [entry]}).to_string();
    sandbox.write("root/journalled/.usdtune/pending/journal.json", &journal);
    hinge::copy(&sandbox, "root/hinge", "root/applied");
    sandbox.write("root/applied/.usdtune/history/robot.usda.1.json", &journal);
    let later = [
        json!({"kind": "apply", "run": "pinned"}),
        check(json!({"stage": "journalled/robot.usda"})),
        json!({"kind": "rollback", "stage": "applied/robot.usda"}),
    ];
    only_the_roots_refuse(&sandbox, &escapes, &later);
}

#[test]
fn a_file_url_is_not_followed() {
    let sandbox = two_folders();
    let url = format!("file://{}", sandbox.path("out/hinge/robot.usda").display());
    sandbox.write("root/url.usda", over(&url));
    let server = Server::start(&sandbox, "--root root");
    for fields in [
        json!({"stage": url}),
        json!({"telemetry": url}),
        json!({"stage": "url.usda"}),
    ] {
        server.post(JOBS, &check(fields)).refuses(403, OUTSIDE);
    }
}

#[cfg(unix)]
#[test]
fn links_cannot_leave() {
    let sandbox = two_folders();
    let link = |name: &str, target: &str| {
        let name = sandbox.path("root").join(name);
        fs::create_dir_all(name.parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(sandbox.path("out").join(target), name).unwrap();
    };
    link("door", "");
    link("linked.csv", "train.csv");
    link("nowhere", "checkpoint.json");
    sandbox.write("root/linked.usda", over("door/hinge/robot.usda"));
    let at_once = [
        check(json!({"telemetry": "linked.csv"})),
        check(json!({"telemetry": "door/train.csv"})),
        check(json!({"stage": "linked.usda"})),
        json!({"kind": "fit", "run_spec": spec(), "out": "door/new"}),
        check(json!({"checkpoint": "nowhere"})),
    ];

    // Nobody names these: readers come upon them.
    link("folder/only.csv", "train.csv");
    link("bag/bag_0.mcap", "train.csv");
    sandbox.write("root/listed/bag_0.mcap", "");
    link("listed/metadata.yaml", "mapping.yaml");
    sandbox.write("root/mapped/bag_0.mcap", "");
    link("mapped/topic_map.yaml", "mapping.yaml");
    sandbox.write(
        "root/journal/bag_0.db3",
        [&b"SQLite format 3\0"[..], &[0; 84]].concat(),
    );
    link("journal/bag_0.db3-wal", "train.csv");
    link("dataset/meta/info.json", "chunks.json");
    sandbox.write("root/phases/train.csv", sandbox.read("root/train.csv"));
    link("phases/phase_events.jsonl", "chunks.json");
    let found = [
        "folder",
        "bag",
        "listed",
        "mapped",
        "journal",
        "dataset",
        "phases/train.csv",
    ];
    let mut later = found.map(|path| check(json!({"telemetry": path}))).to_vec();
    link("hinge/.usdtune", "hinge");
    later.push(json!({"kind": "apply", "run": "run"}));
    only_the_roots_refuse(&sandbox, &at_once, &later);
}

#[test]
fn the_pages_questions_cannot_leave() {
    let sandbox = two_folders();
    let server = Server::start(&sandbox, "--root root");
    for question in [
        json!({"ask": "folder", "path": ".."}),
        json!({"ask": "stage", "stage": "../out/hinge/robot.usda", "options": {}}),
        json!({"ask": "telemetry", "stage": "hinge/robot.usda", "options": {}, "source": {"path": "../out/train.csv"}}),
        json!({"ask": "recipe", "name": "../out/recipe.yaml"}),
        json!({"ask": "standing", "run": "../out/run"}),
        json!({"ask": "open_spec", "path": "../out/run/run_spec.json"}),
        json!({"ask": "open_mapping", "path": "../out/mapping.yaml"}),
        json!({"ask": "save_spec", "path": "../out/new.json", "spec": spec(), "replace": true}),
        json!({"ask": "save_mapping", "path": "../out/new.json", "text": "{}", "replace": true}),
    ] {
        server.post("/page/ask", &question).refuses(403, OUTSIDE);
    }
    assert!(!fs::exists(sandbox.path("out/new.json")).unwrap());
}

#[test]
fn a_stage_that_lies_in_the_root_itself_can_be_edited() {
    let sandbox = hinge::recorded();
    for name in ["train.csv", "holdout.csv"] {
        sandbox.write(format!("hinge/{name}"), sandbox.read(name));
    }
    let server = Server::start(&sandbox, "--root hinge");
    let spec = &check(json!({"stage": "robot.usda"}))["run_spec"];
    server
        .outcome(&json!({"kind": "fit", "run_spec": spec, "out": "run"}))
        .is(200);
    let before = contents(&sandbox, "hinge");
    server
        .outcome(&json!({"kind": "apply", "run": "run"}))
        .is(200);
    assert_ne!(contents(&sandbox, "hinge"), before);
    server
        .outcome(&json!({"kind": "rollback", "stage": "robot.usda"}))
        .is(200);
    assert_eq!(contents(&sandbox, "hinge"), before);
}
