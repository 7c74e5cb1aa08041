//! The guided page: its files, the questions that it asks, and the reports that it frames.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::Value;

use super::launcher::StopHandle;
use super::reply::{Refusal, Reply, blocking, json_body};
use super::service::Service;
use super::token::is_same_secret;
use super::worker::Task;
use crate::diagnostic::{Code, Diagnostic};
use crate::report::web::{THEME_CSS, UPLOT_CSS, UPLOT_JS};

const PAGE_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; \
    connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
/// Anyone who can write beneath a root can write a report, so it gets an origin of its own.
const REPORT_POLICY: &str = "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; \
    style-src 'unsafe-inline'; img-src data: blob:; form-action 'none'; frame-ancestors 'self'";

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("web/", $name)))),*] };
}

/// They hold nothing of the user's, and need no token.
pub fn files() -> Router<Arc<Service>> {
    let own = embedded![
        "page.css",
        "api.js",
        "check.js",
        "chunks.js",
        "conditions.js",
        "controls.js",
        "data.js",
        "dom.js",
        "edits.js",
        "export.js",
        "files.js",
        "findings.js",
        "main.js",
        "mapping.js",
        "parameters.js",
        "plots.js",
        "results.js",
        "robot.js",
        "solve.js",
        "state.js",
        "verdict.js"
    ];
    let shared = [
        ("theme.css", THEME_CSS),
        ("uplot.css", UPLOT_CSS),
        ("uplot.js", UPLOT_JS),
    ];
    let policy = [(header::CONTENT_SECURITY_POLICY, PAGE_POLICY)];
    let index = (policy, Html(include_str!("web/index.html")));
    let mut router = Router::new()
        .route("/", get(index))
        .route("/reports/{id}/{key}", get(report));
    for (name, text) in own.into_iter().chain(shared) {
        let kind = match name.ends_with(".css") {
            true => "text/css; charset=utf-8",
            false => "text/javascript; charset=utf-8",
        };
        let file = ([(header::CONTENT_TYPE, kind)], text);
        router = router.route(&format!("/page/{name}"), get(file));
    }
    router
}

/// Only for the page that comes with this version; no part of the API.
pub fn questions() -> Router<Arc<Service>> {
    Router::new().route("/page/ask", post(ask))
}

/// Stops the worker of a request that its client has given up.
struct StopOnDrop(StopHandle);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

async fn ask(State(service): State<Arc<Service>>, body: Body) -> Reply<Json<Value>> {
    let task = Task::Answer(json_body(body).await?);
    let (queue, handle) = (service.queue()?.clone(), StopHandle::default());
    let _guard = StopOnDrop(handle.clone());
    let _turn = service.questions.acquire().await;
    let finished = blocking(move || queue.launcher.run(task, &handle, drop));
    Ok(Json(finished.await?.result))
}

async fn report(
    State(service): State<Arc<Service>>,
    Path((id, key)): Path<(String, String)>,
) -> Reply<impl IntoResponse> {
    if !is_same_secret(&key, &service.token.report_key(&id)) {
        let finding = Diagnostic::error(Code::Token, "this address of a report does not hold")
            .remedy("take the job's `report_url` from this server");
        return Err(Refusal::new(StatusCode::FORBIDDEN, finding));
    }
    let queue = service.queue()?.clone();
    let file = queue.job(&id)?.out.unwrap_or_default().join("report.html");
    let read = blocking(move || Ok(queue.store.bytes(&file))).await?;
    let html = read.map_err(|error| match error.diagnostic() {
        unread if unread.code == Code::Serve => Refusal::new(StatusCode::NOT_FOUND, unread.clone()),
        _ => error.into(),
    })?;
    Ok((
        [(header::CONTENT_SECURITY_POLICY, REPORT_POLICY)],
        Html(html),
    ))
}
