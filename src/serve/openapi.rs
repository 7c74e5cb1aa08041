//! Makes `schemas/openapi.v1.json` from the types. The server embeds that file, because the code
//! that derives the schemas is slow to compile.

use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::api::{JobList, ServerInfo};
use super::job::{Job, JobProgress, Submission};
use super::reply::{MOST_BODY_BYTES, Refusal};
use crate::report::{CheckReport, Report};
use crate::run::Written;

fn body(description: &str, schema: &Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.definitions_path = "/components/schemas".into();
    });
    let mut types = settings.into_generator();
    let refusal = json!(types.subschema_for::<Refusal>());
    let job = json!(types.subschema_for::<Job>());
    let results = json!({"anyOf": [
        types.subschema_for::<Report>(),
        types.subschema_for::<CheckReport>(),
        types.subschema_for::<Written>(),
    ]});

    let too_large = format!("The body has more than {} MiB.", MOST_BODY_BYTES >> 20);
    let everywhere = [
        (400, "The request cannot be read."),
        (401, "The token is missing or wrong."),
        (
            403,
            "The Host or Origin is foreign, the server has no root, or a path leads out of the roots.",
        ),
        (
            500,
            "The server cannot keep its records, or a worker process failed.",
        ),
    ];
    let no_job = (404, "There is no such job.");
    let operation = |name: &str, summary: &str, answer: (u16, Value), refusals: &[(u16, &str)]| {
        let refusals = everywhere.iter().chain(refusals);
        let refusals = refusals.map(|(status, why)| (*status, body(why, &refusal)));
        let responses = [answer].into_iter().chain(refusals);
        let responses: Value = responses
            .map(|(status, body)| (status.to_string(), body))
            .collect();
        json!({"operationId": name, "summary": summary, "responses": responses})
    };
    let id = json!([{"name": "id", "in": "path", "required": true, "schema": {"type": "string"}}]);

    let mut submit = operation(
        "submitJob",
        "Queue a check, a fit, an apply or a rollback",
        (
            202,
            body("The job is queued, and `Location` has its address.", &job),
        ),
        &[
            (409, "The output folder is not empty."),
            (413, &too_large),
            (
                422,
                "The run spec is not valid, or the stage or a file that it names cannot be read.",
            ),
            (429, "The queue is full."),
        ],
    );
    submit["requestBody"] = body("The job.", &json!(types.subschema_for::<Submission>()));
    submit["requestBody"]["required"] = true.into();
    let mut progress = operation(
        "getProgress",
        "How far a job has come, and how its error has fallen",
        (
            200,
            body(
                "The progress.",
                &json!(types.subschema_for::<JobProgress>()),
            ),
        ),
        &[no_job],
    );
    progress["parameters"] = json!([{
        "name": "after",
        "in": "query",
        "description": "Leaves out this many steps, which the client has already.",
        "schema": {"type": "integer", "minimum": 0, "default": 0},
    }]);
    let paths = json!({
        "/api/v1/server": {"get": operation(
            "getServer",
            "The version, the roots and the queue's length",
            (200, body("The server.", &json!(types.subschema_for::<ServerInfo>()))),
            &[],
        )},
        "/api/v1/jobs": {
            "get": operation(
                "listJobs",
                "Every job on record",
                (200, body("The jobs.", &json!(types.subschema_for::<JobList>()))),
                &[],
            ),
            "post": submit,
        },
        "/api/v1/jobs/{id}": {"parameters": id, "get": operation(
            "getJob",
            "Where a job stands",
            (200, body("The job.", &job)),
            &[no_job],
        )},
        "/api/v1/jobs/{id}/progress": {"parameters": id, "get": progress},
        "/api/v1/jobs/{id}/cancel": {"parameters": id, "post": operation(
            "cancelJob",
            "Stop a job, and wait up to 2 s for it to end",
            (200, body("The job. One that had ended already stays as it is.", &job)),
            &[no_job],
        )},
        "/api/v1/jobs/{id}/result": {"parameters": id, "get": operation(
            "getResult",
            "What the job's command prints with --format json",
            (200, body("A fit's report, a check's, or what an apply or rollback wrote.", &results)),
            &[
                no_job,
                (409, "The job has not ended, was cancelled or interrupted, or its folder was not empty."),
                (422, "The job failed."),
            ],
        )},
    });
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "usdtune job API",
            "description": "Runs usdtune's jobs one at a time, on files beneath the server's roots.",
            "version": env!("CARGO_PKG_VERSION"),
            "license": {"name": "Apache-2.0", "identifier": "Apache-2.0"},
        },
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": types.take_definitions(true),
        },
    })
}
