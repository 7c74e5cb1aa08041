//! What a binary offers to other programs, one line for each thing.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::serve::client::Server;
use crate::support::Sandbox;

/// Run in this order on a release's stored files. Their exit statuses are promised, and so are the
/// fields of those that print JSON. Each fit names its parameters and has a clear answer, so that
/// a better fit changes neither.
const EXAMPLES: &[&str] = &[
    "inspect hinge/robot.usda --format json",
    "inspect missing.usda",
    "lint hinge/robot.usda --engine mujoco --format json",
    "lint hinge/robot.usda --engine mujoco --strict",
    "pin hinge/robot.usda --format json",
    "diff hinge/robot.usda real.usda --format json",
    "diff real.usda real.usda",
    "init --run-spec specs/a.json",
    "check --run-spec specs/a.json --format json",
    "fit --run-spec specs/a.json --out again --format json",
    "fit --run-spec specs/a.json --out again",
    "verify run --format json",
    "verify --stage real.usda --holdout holdout.csv --max-rmse position=0.01 --format json",
    "verify --stage hinge/robot.usda --holdout holdout.csv --max-rmse position=0.001",
    "bench --stage real.usda --telemetry train.csv --candidates 2 --format json",
    "randomize --stage real.usda --count 2 --scale joint_friction=0.5:2 --out drawn --format json",
    "probe probe.json --format json",
    "batch specs/a.json --out batch --format json",
    "apply run --format json",
    "rollback hinge/robot.usda --format json",
    "rollback hinge/robot.usda",
];

#[derive(Default)]
pub struct Surface {
    pub lines: BTreeSet<String>,
    /// Fields that were null or an empty list, and so could not show the fields within them.
    empty: Vec<String>,
}

impl Surface {
    /// `sandbox` holds a release's stored files.
    pub fn of(sandbox: &Sandbox) -> Self {
        let mut surface = Self::default();
        surface.add_flags(&sandbox.run("completions bash").exits(0).stdout);
        for example in EXAMPLES {
            let run = sandbox.run(example);
            surface
                .lines
                .insert(format!("exit {}: {example}", run.status));
            if let Ok(printed) = serde_json::from_str(&run.stdout) {
                let command = example.split(' ').next().unwrap();
                surface.add_fields(format!("{command} prints "), &printed);
            }
        }
        let server = Server::start(sandbox, "--root .");
        surface.add_routes(&server.get("/api/v1/openapi.json").is(200));
        surface
    }

    pub fn offers(&self, line: &str) -> bool {
        let is_within = |field: &String| {
            line.strip_prefix(field)
                .is_some_and(|rest| rest.starts_with(['.', '[']))
        };
        self.lines.contains(line) || self.empty.iter().any(is_within)
    }

    /// The script has a case for each command, which lists its flags and then each flag's values.
    fn add_flags(&mut self, completions: &str) {
        let (mut command, mut flag) = ("", "");
        for line in completions.lines().map(str::trim) {
            let words = line.split('"').nth(1).unwrap_or_default().split(' ');
            if let Some(case) = line.strip_suffix(')').filter(|case| !case.contains(' ')) {
                match case.strip_prefix("usdtune") {
                    Some(path) if path.contains("help") => command = "",
                    Some(path) => command = path.rsplit("__").next().unwrap(),
                    None => flag = case,
                }
            } else if line.starts_with("opts=") && !command.is_empty() {
                let flags = words.filter(|word| word.starts_with('-'));
                self.lines
                    .extend(flags.map(|flag| format!("{command} {flag}")));
            } else if line.contains("compgen -W") && !line.contains("${opts}") {
                self.lines
                    .extend(words.map(|value| format!("{command} {flag} {value}")));
            }
        }
    }

    fn add_fields(&mut self, path: String, value: &Value) {
        match value {
            Value::Object(fields) => {
                for (name, inner) in fields {
                    self.lines.insert(format!("{path}.{name}"));
                    self.add_fields(format!("{path}.{name}"), inner);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                for item in items {
                    self.add_fields(format!("{path}[]"), item);
                }
            }
            Value::Array(_) | Value::Null => self.empty.push(path),
            Value::Bool(_) | Value::Number(_) | Value::String(_) => {}
        }
    }

    /// The document also has the optional fields of run specs and reports, which no example shows.
    fn add_routes(&mut self, document: &Value) {
        let entries = |value: &Value| value.as_object().cloned().unwrap_or_default();
        for (route, item) in entries(&document["paths"]) {
            for (method, operation) in entries(&item) {
                let mut bodies = entries(&operation["responses"]);
                bodies.retain(|status, _| status.starts_with('2') || status == "422");
                bodies.insert("takes".to_owned(), operation["requestBody"].clone());
                for (name, body) in bodies {
                    let path = format!("{} {route} {name} ", method.to_uppercase());
                    self.add_schema(
                        &path,
                        &body["content"]["application/json"]["schema"],
                        document,
                    );
                }
            }
        }
    }

    /// Goes by the fields' places, since the names of the types are no part of the promise.
    fn add_schema(&mut self, path: &str, schema: &Value, document: &Value) {
        if let Some(reference) = schema["$ref"].as_str() {
            self.add_schema(path, document.pointer(&reference[1..]).unwrap(), document);
        }
        let choices = ["allOf", "anyOf", "oneOf"].map(|key| schema[key].as_array());
        for choice in choices.into_iter().flatten().flatten() {
            self.add_schema(path, choice, document);
        }
        for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
            self.lines.insert(format!("{path}.{name}"));
            self.add_schema(&format!("{path}.{name}"), inner, document);
        }
        for (key, step) in [("items", "[]"), ("additionalProperties", ".*")] {
            if schema[key].is_object() {
                self.add_schema(&format!("{path}{step}"), &schema[key], document);
            }
        }
    }
}
