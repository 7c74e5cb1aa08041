//! Scores a stored probe again, from its traces.

use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes;
use crate::model::Recording;
use crate::probe::outcome::{Outcome, PROBE_REPORT, ProbeReport, Totals, VERSION};
use crate::probe::score::Check;
use crate::roots;
use crate::telemetry::{self, LoadOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The scene is as it was probed, and the traces give the reported scores.
    Intact,
    Drifted,
}

#[derive(Debug, Serialize)]
pub struct ProbeAudit {
    pub schema_version: u32,
    pub state: State,
    /// As recomputed.
    #[serde(flatten)]
    pub totals: Totals,
    /// What has drifted.
    pub findings: Vec<Diagnostic>,
    #[serde(skip)]
    headline: String,
}

impl ProbeAudit {
    pub fn is_intact(&self) -> bool {
        self.state == State::Intact
    }

    pub fn summary(&self) -> String {
        let state = match self.state {
            State::Intact => "intact: the traces give the reported scores",
            State::Drifted => "drifted: the probe no longer holds",
        };
        let findings: String = self
            .findings
            .iter()
            .map(|found| format!("{found}\n"))
            .collect();
        format!("{state}\n{}\n{findings}", self.headline)
    }
}

fn read(path: &Path) -> Result<ProbeReport> {
    let bytes = roots::read(path).map_err(|cause| Error::io("read the report", path, &cause))?;
    let problem = match serde_json::from_slice::<ProbeReport>(&bytes) {
        Ok(report) if report.schema_version == VERSION => return Ok(report),
        Ok(report) => format!("it has version {}, not {VERSION}", report.schema_version),
        Err(cause) => cause.to_string(),
    };
    Diagnostic::error(
        Code::Report,
        format!("the report cannot be read: {problem}"),
    )
    .file(path)
    .remedy("restore it, or probe again")
    .fail()
}

fn agree(then: &Outcome, now: &Outcome, share: f64) -> bool {
    let near = |a: f64, b: f64| (a - b).abs() <= share * a.abs().max(b.abs()) + 1e-9;
    let same = |(a, b): (&Check, &Check)| {
        (&a.name, a.passed, a.expected.is_some()) == (&b.name, b.passed, b.expected.is_some())
            && near(a.value, b.value)
            && near(a.tolerance, b.tolerance)
            && near(a.expected.unwrap_or(0.0), b.expected.unwrap_or(0.0))
    };
    (then.passed, then.reached_goal, then.checks.len())
        == (now.passed, now.reached_goal, now.checks.len())
        && then.checks.iter().zip(&now.checks).all(same)
}

/// Checks the pins and scores every trace. A figure may differ by `share`. It writes nothing.
pub fn audit_probe(folder: &Path, share: f64) -> Result<ProbeAudit> {
    let path = folder.join(PROBE_REPORT);
    let mut report = read(&path)?;
    let drift = |message: String| Diagnostic::error(Code::ReportDrift, message).file(&path);
    let rescore = |then: &Outcome| -> Result<(Outcome, Vec<Diagnostic>)> {
        let (name, hash) = (then.trace.clone(), then.trace_sha256.clone());
        let (name, hash) = (name.unwrap_or_default(), hash.unwrap_or_default());
        let mut findings = hashes::stale([(&name, &hash)], folder)?;
        let file = folder.join(&name);
        let loaded = file
            .is_file()
            .then(|| telemetry::load(&file, &LoadOptions::default()));
        let trace = loaded.and_then(|loaded| loaded.ok()?.recordings.pop());
        let trace: Recording = trace.unwrap_or_default();
        let now = Outcome::of(then.case.clone(), &trace, then.error.clone(), &report);
        if !agree(then, &now, share) {
            let message = format!(
                "the trace of {} gives other scores than reported",
                then.case.name
            );
            findings.push(drift(message));
        }
        Ok((now, findings))
    };
    let rescored: Vec<_> = report
        .cases
        .par_iter()
        .map(rescore)
        .collect::<Result<_>>()?;
    let mut findings = hashes::stale(&report.pins, folder)?;
    let drifts: Vec<Vec<Diagnostic>>;
    (report.cases, drifts) = rescored.into_iter().unzip();
    findings.extend(drifts.into_iter().flatten());
    let totals = report.count();
    if std::mem::replace(&mut report.totals, totals.clone()) != totals {
        findings.push(drift(
            "the cases do not add up to the reported totals".to_owned(),
        ));
    }
    for finding in &mut findings {
        finding.remedy = Some("restore the file, or probe again".to_owned());
    }
    let [headline, _] = report.headline();
    Ok(ProbeAudit {
        schema_version: VERSION,
        state: if findings.is_empty() {
            State::Intact
        } else {
            State::Drifted
        },
        totals,
        findings,
        headline,
    })
}
