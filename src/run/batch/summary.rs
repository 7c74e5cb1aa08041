//! What became of each run of a batch, as JSON, JUnit and a table.
//!
//! A summary holds no times and does not say what was reused, so that the same inputs give the
//! same bytes however the work was divided.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::diagnostic::{Code, Diagnostic, Error, Result, rounded, table};
use crate::identify::Signal;
use crate::paths::{if_present, real};
use crate::report::Report;
use crate::roots;
use crate::run::Folder;

pub(super) const INDEX: &str = "index.html";

/// The folders of the runs that are not in the batch's own, by name.
pub(super) type Locations = BTreeMap<String, String>;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Accepted,
    AlreadyTuned,
    Rejected,
    /// It could not run.
    Failed,
    /// Its shard was not among those merged.
    Missing,
}

impl Status {
    pub fn passes(self) -> bool {
        matches!(self, Self::Accepted | Self::AlreadyTuned)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Accepted => "accepted",
            Self::AlreadyTuned => "already tuned",
            Self::Rejected => "rejected",
            Self::Failed => "failed",
            Self::Missing => "missing",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// Also that of the run's folder.
    pub name: String,
    pub status: Status,
    /// The primary signal, and its RMSE on the holdout.
    pub signal: Option<Signal>,
    pub untuned: Option<f64>,
    pub tuned: Option<f64>,
    /// Why it was not accepted, or could not run.
    pub reason: Option<String>,
}

impl Outcome {
    pub fn bare(name: &str, status: Status) -> Self {
        Self {
            name: name.to_owned(),
            status,
            signal: None,
            untuned: None,
            tuned: None,
            reason: None,
        }
    }

    pub fn failed(name: &str, error: &Error) -> Self {
        // Without the current folder, a reason reads the same on every runner.
        let here = real(Path::new(".")).join("");
        let reason = error
            .to_string()
            .replace(&format!(" {}", here.display()), " ");
        Self {
            reason: Some(if here.parent().is_some() {
                reason
            } else {
                error.to_string()
            }),
            ..Self::bare(name, Status::Failed)
        }
    }

    pub fn of(name: &str, report: &Report) -> Self {
        let comparison = &report.validation_comparison;
        let change = comparison.overall.get(&comparison.primary);
        Self {
            name: name.to_owned(),
            status: if report.accepted {
                Status::Accepted
            } else {
                Status::Rejected
            },
            signal: Some(comparison.primary),
            untuned: change.and_then(|change| change.untuned),
            tuned: change.and_then(|change| change.tuned),
            reason: (!report.accepted).then(|| report.objections.join("; ")),
        }
    }

    fn errors(&self) -> String {
        let [untuned, tuned] = [self.untuned, self.tuned]
            .map(|rmse| rmse.map_or("diverged".to_owned(), |rmse| rounded(rmse, 3)));
        self.signal.map_or(String::new(), |signal| {
            format!("{signal} {untuned} → {tuned}")
        })
    }

    fn headline(&self) -> &str {
        self.reason
            .iter()
            .flat_map(|reason| reason.lines())
            .next()
            .unwrap_or_default()
    }
}

/// What a shard's summary says of the whole batch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    #[serde(flatten)]
    pub shard: Shard,
    pub all_runs: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub schema_version: u32,
    pub passed: bool,
    pub counts: BTreeMap<Status, usize>,
    pub runs: Vec<Outcome>,
    #[serde(rename = "shard", default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
}

/// Of the JSON and of the JUnit file.
pub fn file_names(shard: Option<Shard>) -> [String; 2] {
    match shard {
        Some(Shard { index, count }) => {
            ["json", "xml"].map(|end| format!("shard-{index}-of-{count}.{end}"))
        }
        None => ["summary.json", "junit.xml"].map(str::to_owned),
    }
}

impl Summary {
    pub fn of(runs: Vec<Outcome>) -> Self {
        let mut counts = BTreeMap::new();
        for run in &runs {
            *counts.entry(run.status).or_default() += 1;
        }
        Self {
            schema_version: VERSION,
            passed: runs.iter().all(|run| run.status.passes()),
            counts,
            runs,
            part: None,
        }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let bytes =
            roots::read(path).map_err(|cause| Error::io("read the summary", path, &cause))?;
        let problem = match serde_json::from_slice::<Self>(&bytes) {
            Ok(summary) if summary.schema_version == VERSION => return Ok(summary),
            Ok(summary) => format!("it has version {}, not {VERSION}", summary.schema_version),
            Err(cause) => cause.to_string(),
        };
        Diagnostic::error(
            Code::BatchSummary,
            format!("the summary cannot be read: {problem}"),
        )
        .file(path)
        .remedy("run the batch again; unchanged runs are skipped")
        .fail()
    }

    /// A batch that is cut short must not leave an earlier summary to be taken for its own.
    pub fn remove(out: &Path, shard: Option<Shard>) -> Result<()> {
        let names = [file_names(None), file_names(shard)].concat();
        for name in names.iter().map(String::as_str).chain([INDEX]) {
            let path = out.join(name);
            if_present(fs::remove_file(&path))
                .map_err(|cause| Error::io("replace the summary", &path, &cause))?;
        }
        Ok(())
    }

    pub(super) fn write(&self, out: &Path, locations: &Locations) -> Result<()> {
        let [json, xml] = file_names(self.part.as_ref().map(|part| part.shard));
        let mut folder = Folder::open(out, true)?;
        if self.part.is_none() {
            folder.stage(INDEX, self.index(locations))?;
        }
        folder.stage(&xml, self.junit())?;
        folder.stage(&json, format!("{:#}\n", serde_json::json!(self)))?;
        folder.commit(&[])
    }

    pub fn junit(&self) -> String {
        let case = |run: &Outcome| {
            let mut status = match run.status {
                Status::Accepted | Status::AlreadyTuned => TestCaseStatus::success(),
                Status::Rejected => TestCaseStatus::non_success(NonSuccessKind::Failure),
                Status::Failed | Status::Missing => {
                    TestCaseStatus::non_success(NonSuccessKind::Error)
                }
            };
            status.set_message(run.headline());
            status.set_description(run.reason.as_deref().unwrap_or_default());
            let mut case = TestCase::new(&run.name, status);
            case.set_classname("usdtune.batch");
            case.set_system_out(format!("{} {}", run.status.label(), run.errors()).trim_end());
            case
        };
        let mut suite = TestSuite::new("usdtune batch");
        suite.add_test_cases(self.runs.iter().map(case));
        let mut report = quick_junit::Report::new("usdtune batch");
        report.add_test_suite(suite);
        report.to_string().expect("a string takes any text")
    }

    pub fn table(&self) -> String {
        let row = |run: &Outcome| {
            vec![
                run.name.clone(),
                run.status.label().to_owned(),
                run.errors(),
                run.headline().to_owned(),
            ]
        };
        let headings = ["run", "status", "RMSE", "reason"]
            .map(str::to_owned)
            .to_vec();
        let shard = self
            .part
            .as_ref()
            .map_or(String::new(), |part| format!("Shard {}: ", part.shard));
        format!(
            "{}{shard}{}\n",
            table([headings].into_iter().chain(self.runs.iter().map(row))),
            self.tally()
        )
    }

    pub(super) fn tally(&self) -> String {
        let counts = self
            .counts
            .iter()
            .map(|(status, count)| format!(", {count} {}", status.label()));
        format!("{} in all{}", self.runs.len(), counts.collect::<String>())
    }
}
