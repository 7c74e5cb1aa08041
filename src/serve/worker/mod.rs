//! A process that does one task for the server, confined to its roots.
//!
//! It reads a [`WorkOrder`] as one line of JSON, and prints a [`Message`] on each line. When its
//! standard input closes, it stops. Its current folder is the first root.

mod documents;
mod jobs;
mod preview;
mod questions;
mod runs;

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde::{Deserialize, Serialize};
use serde_json::json;

pub use self::jobs::Finished;
use self::questions::Question;
use super::job::Submission;
use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result, Stage};
use crate::roots::{self, Roots};
use crate::run::Folder;

#[derive(Serialize, Deserialize)]
pub struct WorkOrder {
    pub roots: Roots,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Look a submission over, so that it can be refused at once.
    Validate(Submission),
    Do(Submission),
    Answer(Question),
}

#[derive(Serialize, Deserialize)]
pub enum Message {
    Reached(Stage),
    Finished(Finished),
    Failed(Diagnostic),
}

fn say(message: &Message) {
    // A server that has gone cannot be told.
    let _ = writeln!(io::stdout().lock(), "{}", json!(message));
}

/// A refused path outranks whatever followed from it.
fn say_failed(error: Error) {
    let error = roots::first_refusal().unwrap_or(error);
    say(&Message::Failed(error.diagnostic().clone()));
}

/// Tells whether the task was done.
pub fn work(cancelled: Arc<AtomicBool>) -> bool {
    let finished = obey(cancelled).and_then(|finished| match roots::first_refusal() {
        Some(refusal) => Err(refusal),
        None => Ok(finished),
    });
    let said = finished.map(|finished| say(&Message::Finished(finished)));
    said.map_err(say_failed).is_ok()
}

fn obey(cancelled: Arc<AtomicBool>) -> Result<Finished> {
    let trouble =
        |cause: io::Error| Diagnostic::error(Code::Serve, format!("no order came: {cause}"));
    let mut line = String::new();
    io::stdin().read_line(&mut line).map_err(trouble)?;
    // An order is nested a little deeper than its request, which may take it past the limit.
    let unreadable =
        |cause| Diagnostic::error(Code::Request, format!("cannot read the request: {cause}"));
    let WorkOrder { roots, task } = serde_json::from_str(&line).map_err(unreadable)?;
    roots::confine(roots, cancelled.clone());
    let progress = Progress::cancelled_by(cancelled.clone());
    let await_the_end = move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        cancelled.store(true, Ordering::Relaxed);
    };
    thread::Builder::new()
        .spawn(await_the_end)
        .map_err(trouble)?;
    // An edit of an asset is left to finish or to undo itself.
    if !matches!(
        task,
        Task::Do(Submission::Apply { .. } | Submission::Rollback { .. })
    ) {
        Folder::abandon_all_on_cancel(progress.clone(), say_failed);
    }
    match task {
        Task::Validate(submission) => jobs::validate(&submission).map(|()| Finished::new(true, ())),
        Task::Do(submission) => {
            let listener = |stage| match stage {
                Stage::Stepped(step) if !step.rmse.is_finite() => {}
                stage => say(&Message::Reached(stage)),
            };
            jobs::run(submission, &progress.with_listener(listener))
        }
        Task::Answer(question) => question.answer().map(|answer| Finished::new(true, answer)),
    }
}
