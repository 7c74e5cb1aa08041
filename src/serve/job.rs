//! What clients ask for, and what they are told of it.

use std::path::PathBuf;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::token::random_hex;
use crate::diagnostic::{Code, Diagnostic, Result, Stage, Step};
use crate::run::RunSpec;

pub const JOB_VERSION: u32 = 1;
/// Steps beyond these are not kept.
const MOST_STEPS: usize = 20_000;

/// A job to do, as the command of the same name does it. Relative paths start from the first root.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Submission {
    Check {
        run_spec: SpecSource,
    },
    Fit {
        run_spec: SpecSource,
        /// The run's folder, which must be empty or new. By default `usdtune-runs/ID`.
        #[serde(default)]
        out: Option<PathBuf>,
        /// Replace the files of an earlier run there.
        #[serde(default)]
        force: bool,
    },
    Apply {
        /// The folder of an accepted run, or of a batch.
        run: PathBuf,
        /// `root`, a layer's file, or by default `defining`.
        #[serde(default)]
        layer: Option<PathBuf>,
        #[serde(default)]
        dry_run: bool,
        /// Take a run that was judged on its training data.
        #[serde(default)]
        allow_no_holdout: bool,
    },
    Rollback {
        stage: PathBuf,
        #[serde(default)]
        dry_run: bool,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a run spec, or the path of one")]
pub enum SpecSource {
    /// A run spec's file.
    File(PathBuf),
    Inline(#[schemars(with = "RunSpec")] Map<String, Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Check,
    Fit,
    Apply,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Queued,
    Running,
    /// It ran to its end, and has a result.
    Done,
    /// It could not run, or the server stopped first.
    Failed,
    Cancelled,
}

impl JobState {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

/// Where a job stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Job {
    /// 1. Fields may be added within a version.
    pub schema_version: u32,
    pub id: String,
    pub kind: JobKind,
    pub state: JobState,
    /// RFC 3339, as are the other times.
    pub submitted_at: String,
    pub started_at: Option<String>,
    pub ended_at: Option<String>,
    /// Of a job that is done: false where its command would exit with 1, as for a fit that is not
    /// accepted.
    pub ok: Option<bool>,
    /// Why it failed, or that it was cancelled.
    pub error: Option<Diagnostic>,
    /// A fit's folder.
    pub out: Option<PathBuf>,
    /// Where a finished fit's `report.html` can be opened without the token, for as long as the
    /// server keeps that token. It is not stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report_url: Option<String>,
}

fn now() -> DateTime<Utc> {
    let since = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    DateTime::UNIX_EPOCH + since
}

pub fn timestamp() -> String {
    now().to_rfc3339_opts(SecondsFormat::Micros, true)
}

impl Job {
    /// Also gives a fit its folder, if it has none.
    pub fn new(submission: &mut Submission) -> Result<Self> {
        let id = format!("{}-{}", now().format("%Y%m%d-%H%M%S"), random_hex(4)?);
        let (kind, out) = match submission {
            Submission::Check { .. } => (JobKind::Check, None),
            Submission::Fit { out, .. } => {
                let out = out.get_or_insert_with(|| format!("usdtune-runs/{id}").into());
                (JobKind::Fit, Some(out.clone()))
            }
            Submission::Apply { .. } => (JobKind::Apply, None),
            Submission::Rollback { .. } => (JobKind::Rollback, None),
        };
        Ok(Self {
            schema_version: JOB_VERSION,
            id,
            kind,
            state: JobState::Queued,
            submitted_at: timestamp(),
            started_at: None,
            ended_at: None,
            ok: None,
            error: None,
            out,
            report_url: None,
        })
    }

    pub fn end(&mut self, outcome: Result<bool>) {
        self.ended_at = Some(timestamp());
        self.ok = outcome.as_ref().ok().copied();
        self.error = outcome.err().map(|error| error.diagnostic().clone());
        self.state = match &self.error {
            None => JobState::Done,
            Some(error) if error.code == Code::Cancelled => JobState::Cancelled,
            Some(_) => JobState::Failed,
        };
    }
}

pub fn cancelled() -> Diagnostic {
    Diagnostic::error(Code::Cancelled, "cancelled; nothing was written")
}

pub fn interrupted() -> Diagnostic {
    Diagnostic::error(Code::Interrupted, "the server stopped before the job ended")
        .remedy("submit it again")
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Loading,
    Fitting,
    Validating,
}

/// How far a job has come. Only a fit has phases and steps.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct JobProgress {
    /// The last one that was reached.
    pub phase: Option<Phase>,
    /// A rough share of the work, from 0 to 1.
    pub done: f64,
    pub steps: Vec<Step>,
}

impl JobProgress {
    pub fn record(&mut self, stage: Stage) {
        (self.phase, self.done) = match stage {
            Stage::Loading => (Some(Phase::Loading), 0.0),
            Stage::Fitting { done } => (Some(Phase::Fitting), 0.05 + 0.9 * done.min(1.0)),
            Stage::Validating => (Some(Phase::Validating), 0.95),
            Stage::Stepped(step) => {
                let has_room = self.steps.len() < MOST_STEPS;
                return self.steps.extend(has_room.then_some(step));
            }
        };
    }
}
