//! The job API, on servers that the tests start.

pub mod client;
mod roots;

use std::fs::File;

use serde_json::{Value, json};

use self::client::{JOBS, Server, address, wait_for};
use crate::hinge::{self, STAGE, contents};
use crate::support::Sandbox;

fn spec() -> Value {
    json!({
        "schema_version": 1,
        "stage": STAGE,
        "telemetry": [{"path": "train.csv"}],
        "holdout": [{"path": "holdout.csv"}],
        "select": [{"param_type": "joint_friction"}, {"param_type": "joint_stiffness"}],
    })
}

fn fit(out: &str) -> Value {
    json!({"kind": "fit", "run_spec": spec(), "out": out})
}

/// Until it is dropped, fits wait for an apply that never ends, where they have no checkpoint.
fn block_fits(sandbox: &Sandbox) -> File {
    let list = r#"{"version": 1, "entries": []}"#;
    sandbox.write("hinge/.usdtune/pending/folders.json", list);
    let lock = File::create(sandbox.path("hinge/.usdtune/lock")).unwrap();
    lock.lock().unwrap();
    lock
}

fn wait_until_there(sandbox: &Sandbox, path: &str) {
    wait_for(|| sandbox.path(path).exists().then_some(()));
}

#[test]
fn a_job_gives_what_its_command_does_and_what_the_document_says() {
    let sandbox = hinge::fitted();
    let server = Server::start(&sandbox, "--root .");
    let document = server.get("/api/v1/openapi.json").is(200);
    let conforms = |schema: &Value, value: &Value| {
        let whole = json!({"allOf": [schema], "components": document["components"]});
        jsonschema::validate(&whole, value).unwrap_or_else(|fault| panic!("{fault}"));
    };
    let json_of = |body: &Value| body["content"]["application/json"]["schema"].clone();
    let submit = &document["paths"][JOBS]["post"];
    conforms(&json_of(&submit["requestBody"]), &fit("served"));
    let job = server.post(JOBS, &fit("served")).is(202);
    conforms(&json_of(&submit["responses"]["202"]), &job);
    let ended = server.ended(&address(&job));
    assert_eq!(
        (&ended["state"], &ended["ok"]),
        (&json!("done"), &json!(true))
    );
    for (path, item) in document["paths"].as_object().unwrap() {
        for (id, status) in [(job["id"].as_str().unwrap(), 200), ("none", 404)] {
            let status = if path.contains("{id}") { status } else { 200 };
            let method = if item["get"].is_null() { "post" } else { "get" };
            let line = format!("{} {}", method.to_uppercase(), path.replace("{id}", id));
            let answer = server.send(&line, &server.headers(), "").is(status);
            conforms(
                &json_of(&item[method]["responses"][status.to_string()]),
                &answer,
            );
            let stranger = server.send(&line, &server.headers()[..1], "");
            stranger.refuses(401, "token");
        }
    }

    let job = address(&job);
    let report = server.get(&format!("{job}/result")).is(200);
    assert_eq!(report, sandbox.json("served/report.json"));
    assert_eq!(
        report["parameters"],
        sandbox.json("run/report.json")["parameters"]
    );
    let progress = server.get(&format!("{job}/progress")).is(200);
    let steps = progress["steps"].as_array().unwrap();
    assert_eq!(
        (&progress["done"], &steps[0]["joints"]),
        (&json!(1.0), &json!(["pivot"]))
    );
    assert!(steps.last().unwrap()["rmse"].as_f64() < steps[0]["rmse"].as_f64());
    let later = server.get(&format!("{job}/progress?after=1")).is(200);
    assert_eq!(later["steps"].as_array().unwrap()[..], steps[1..]);

    let url = ended["report_url"].as_str().unwrap();
    let page = server.send(&format!("GET {url}"), &server.headers()[..1], "");
    assert_eq!(page.text, sandbox.read("served/report.html"));
    assert!(page.head.contains("sandbox allow-scripts;"));
    server.get(&format!("{url}0")).refuses(403, "token");

    let checked = server.outcome(&json!({"kind": "check", "run_spec": "run/run_spec.json"}));
    assert_eq!(
        checked.is(200)["parameters"][0]["name"],
        "joint_friction:pivot"
    );
    let before = contents(&sandbox, "hinge");
    let dry = server.outcome(&json!({"kind": "apply", "run": "served", "dry_run": true}));
    let printed = sandbox.run("apply served --dry-run --format json").json();
    assert_eq!(dry.is(200), printed);
    assert_eq!(contents(&sandbox, "hinge"), before);
    server
        .outcome(&json!({"kind": "apply", "run": "served"}))
        .is(200);
    assert_ne!(contents(&sandbox, "hinge"), before);
    let rollback = json!({"kind": "rollback", "stage": STAGE});
    server.outcome(&rollback).is(200);
    assert_eq!(contents(&sandbox, "hinge"), before);
    server
        .outcome(&rollback)
        .refuses(422, "nothing-to-roll-back");
}

#[test]
fn strangers_and_bad_requests_are_refused() {
    let sandbox = hinge::recorded();
    let server = Server::start(&sandbox, "--root .");
    let [host, token] = server.headers();
    let with = |headers: &[&str]| {
        let headers: Vec<String> = headers.iter().map(ToString::to_string).collect();
        server.send(&format!("GET {JOBS}"), &headers, "")
    };
    with(&[&host, &token, &format!("Origin: http://{}", server.host)]).is(200);
    with(&["Host: localhost:9", &token]).is(200);
    with(&[&host]).refuses(401, "token");
    with(&[&host, &token[..token.len() - 1]]).refuses(401, "token");
    with(&[&host, "Authorization: Bearer "]).refuses(401, "token");
    for origin in ["http://site.invalid", "null", "http://127.0.0.1:9", ""] {
        with(&[&host, &token, &format!("Origin: {origin}")]).refuses(403, "foreign-origin");
    }
    for name in [
        "site.invalid",
        "127.0.0.1.site.invalid",
        "localhost:1@site.invalid",
    ] {
        with(&[&format!("Host: {name}"), &token]).refuses(403, "foreign-host");
    }
    with(&[&token]).refuses(403, "foreign-host");
    let page = server.send("GET /", &["Host: site.invalid".to_owned()], "");
    page.refuses(403, "foreign-host");
    (server.send("POST /page/ask", std::slice::from_ref(&host), "")).refuses(401, "token");

    let post = |body: &str| server.send(&format!("POST {JOBS}"), &server.headers(), body);
    post(&" ".repeat((1 << 20) + 1)).refuses(413, "too-large");
    post(&" ".repeat(20 << 20)).refuses(413, "too-large");
    for body in [
        "",
        "{",
        "[]",
        r#"{"kind": "lint"}"#,
        r#"{"kind": "rollback", "stage": "a", "b": 1}"#,
    ] {
        post(body).refuses(400, "request");
    }
    for depth in [125, 5000] {
        let nested = "[".repeat(depth) + &"]".repeat(depth);
        let body = format!(r#"{{"kind": "check", "run_spec": {{"stage": {nested}}}}}"#);
        post(&body).refuses(400, "request");
    }
    let mut misspelt = fit("run");
    misspelt["run_spec"]["recipie"] = "manipulator".into();
    server.post(JOBS, &misspelt).refuses(422, "run-spec");
    server
        .post(JOBS, &fit("hinge"))
        .refuses(409, "output-exists");
    server.get("/api/v1/none").refuses(404, "no-route");
    (server.send(&format!("PUT {JOBS}"), &server.headers(), "")).refuses(405, "no-route");
    assert_eq!(server.get(JOBS).is(200)["jobs"], json!([]));
}

#[test]
fn without_a_root_no_file_is_touched() {
    let sandbox = hinge::recorded();
    let server = Server::start(&sandbox, "");
    server.post(JOBS, &fit("run")).refuses(403, "no-roots");
    let listing = server.post("/page/ask", &json!({"ask": "folder", "path": "."}));
    listing.refuses(403, "no-roots");
    server.get("/").is(200);
    assert!(!sandbox.path(".usdtune").exists() && !sandbox.path("run").exists());
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, "--root .");
    let port = server.host.split(':').next_back().unwrap();
    for (options, why) in [
        ("--port 0 --root .".to_owned(), "another server"),
        ("--port 0 --root none".to_owned(), "cannot use the root"),
        (format!("--port {port}"), "cannot listen"),
    ] {
        let run = sandbox.run(&format!("serve {options}")).exits(2);
        assert!(run.stderr.contains(why), "{run}");
    }
    let mut weak = sandbox.command("serve --port 0");
    let weak = weak.env("USDTUNE_TOKEN", "short").output().unwrap();
    assert_eq!(weak.status.code(), Some(2));
}

#[test]
fn a_full_queue_refuses_and_cancelling_leaves_nothing() {
    let sandbox = hinge::recorded();
    let lock = block_fits(&sandbox);
    let server = Server::start(&sandbox, "--root . --queue 1");
    let running = server.submit(&fit("new/first"));
    wait_until_there(&sandbox, "new/first");
    let waiting = server.submit(&fit("second"));
    let refused = server.post(JOBS, &fit("third"));
    refused.refuses(429, "queue-full");
    assert!(refused.head.contains("retry-after"));
    assert_eq!(server.get(&running).is(200)["state"], "running");
    (server.get(&format!("{waiting}/result"))).refuses(409, "unfinished");

    assert_eq!(server.cancel(&waiting)["state"], "cancelled");
    server.cancel(&running);
    assert_eq!(server.ended(&running)["state"], "cancelled");
    (server.get(&format!("{running}/result"))).refuses(409, "cancelled");
    assert!(!sandbox.path("new").exists() && !sandbox.path("second").exists());
    drop(lock);
    assert_eq!(server.outcome(&fit("third")).is(200)["accepted"], true);
}

#[test]
fn two_hundred_jobs_at_once_all_end_or_are_refused() {
    let sandbox = hinge::recorded();
    let lock = block_fits(&sandbox);
    let server = Server::start(&sandbox, "--root . --queue 8");
    let start = std::sync::Barrier::new(200);
    let submit = || {
        start.wait();
        server.post(JOBS, &json!({"kind": "fit", "run_spec": spec()}))
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..200).map(|_| scope.spawn(submit)).collect();
        threads.into_iter().map(|t| t.join().unwrap()).collect()
    });
    drop(lock);
    let (taken, refused): (Vec<_>, Vec<_>) = answers.iter().partition(|a| a.status == 202);
    assert_eq!(taken.len(), 9);
    refused.iter().for_each(|a| a.refuses(429, "queue-full"));
    for answer in taken {
        let job = server.ended(&address(&answer.is(202)));
        assert_eq!(job["state"], "done");
        let out = sandbox.path(job["out"].as_str().unwrap());
        assert!(out.join("tuned.usda").is_file());
    }
}

#[test]
fn ended_jobs_survive_a_crash_and_the_others_fail() {
    let sandbox = hinge::recorded();
    let server = Server::start(&sandbox, "--root .");
    let done = server.submit(&fit("done"));
    server.ended(&done);
    let parts = ["result", "progress"].map(|part| format!("{done}/{part}"));
    let before = parts.each_ref().map(|part| server.get(part).is(200));
    let _lock = block_fits(&sandbox);
    let unfinished = ["running", "waiting"].map(|out| server.submit(&fit(out)));
    wait_until_there(&sandbox, "running");
    drop(server);
    // The worker outlives its server only to tidy up.
    wait_for(|| (!sandbox.path("running").exists()).then_some(()));

    sandbox.write(".usdtune/jobs/damaged/job.json", "{");
    let server = Server::start(&sandbox, "--root .");
    assert_eq!(parts.map(|part| server.get(&part).is(200)), before);
    let jobs = server.get(JOBS).is(200);
    let listed: Vec<_> = jobs["jobs"]
        .as_array()
        .unwrap()
        .iter()
        .map(address)
        .collect();
    assert_eq!(
        listed,
        [&unfinished[1], &unfinished[0], &done].map(String::clone)
    );
    for job in unfinished {
        let job = server.get(&job).is(200);
        assert_eq!(
            [&job["state"], &job["error"]["code"]],
            ["failed", "interrupted"]
        );
    }
}
