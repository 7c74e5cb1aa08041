//! The routes of the job API. `openapi` describes each.

use std::path::PathBuf;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::job::{Job, JobKind, JobProgress, JobState};
use super::reply::{Reply, bad_request, blocking, json_body};
use super::service::Service;

type Shared = State<Arc<Service>>;
type Id = Result<Path<String>, PathRejection>;

pub fn description() -> Router<Arc<Service>> {
    const OPENAPI: &str = include_str!("../../schemas/openapi.v1.json");
    let reply = async || ([(header::CONTENT_TYPE, "application/json")], OPENAPI);
    Router::new().route("/api/v1/openapi.json", get(reply))
}

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/api/v1/server", get(describe))
        .route("/api/v1/jobs", get(list).post(submit))
        .route("/api/v1/jobs/{id}", get(status))
        .route("/api/v1/jobs/{id}/progress", get(progress))
        .route("/api/v1/jobs/{id}/cancel", post(cancel))
        .route("/api/v1/jobs/{id}/result", get(result))
}

#[derive(Serialize, JsonSchema)]
pub struct ServerInfo {
    tool_version: &'static str,
    /// Relative paths start from the first.
    roots: Vec<PathBuf>,
    /// How many jobs may wait behind the one that runs.
    queue: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct JobList {
    /// Newest first.
    jobs: Vec<Job>,
}

impl Service {
    fn shown(&self, mut job: Job) -> Job {
        let has_report = job.kind == JobKind::Fit && job.state == JobState::Done;
        let url = || format!("/reports/{}/{}", job.id, self.token.report_key(&job.id));
        job.report_url = has_report.then(url);
        job
    }
}

async fn describe(State(service): Shared) -> Json<ServerInfo> {
    Json(ServerInfo {
        tool_version: env!("CARGO_PKG_VERSION"),
        roots: service.roots.folders().to_vec(),
        queue: service.capacity,
    })
}

async fn list(State(service): Shared) -> Json<JobList> {
    let jobs = service.queue.iter().flat_map(|queue| queue.jobs());
    let jobs = jobs.map(|job| service.shown(job)).collect();
    Json(JobList { jobs })
}

async fn submit(State(service): Shared, body: Body) -> Reply<impl IntoResponse> {
    let submission = json_body(body).await?;
    let queue = service.queue()?.clone();
    let place = queue.hold_place()?;
    let turn = service.admissions.clone().acquire_owned().await;
    let job = blocking(move || {
        let _turn = turn;
        queue.admit(submission, place)
    });
    let job = job.await?;
    let location = [(header::LOCATION, format!("/api/v1/jobs/{}", job.id))];
    Ok((StatusCode::ACCEPTED, location, Json(job)))
}

async fn status(State(service): Shared, id: Id) -> Reply<Json<Job>> {
    let job = service.queue()?.job(&id.map_err(bad_request)?)?;
    Ok(Json(service.shown(job)))
}

#[derive(Deserialize)]
struct Seen {
    #[serde(default)]
    after: usize,
}

async fn progress(
    State(service): Shared,
    id: Id,
    seen: Result<Query<Seen>, QueryRejection>,
) -> Reply<Json<JobProgress>> {
    let (id, seen) = (id.map_err(bad_request)?, seen.map_err(bad_request)?);
    let queue = service.queue()?.clone();
    blocking(move || queue.progress(&id, seen.after).map(Json)).await
}

async fn cancel(State(service): Shared, id: Id) -> Reply<Json<Job>> {
    let (queue, id) = (service.queue()?.clone(), id.map_err(bad_request)?);
    let job = blocking(move || queue.cancel(&id)).await?;
    Ok(Json(service.shown(job)))
}

async fn result(State(service): Shared, id: Id) -> Reply<Json<Value>> {
    let (queue, id) = (service.queue()?.clone(), id.map_err(bad_request)?);
    blocking(move || queue.result(&id).map(Json)).await
}
