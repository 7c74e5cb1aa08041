//! `usdtune verify`: audits a run, or judges an asset on recordings.

use std::path::{Path, PathBuf};

use clap::Args;
use serde_json::json;

use super::Console;
use super::args::{RecordingArgs, StageArgs, non_negative};
use super::console::{Answer, Format};
use crate::diagnostic::{Code, Diagnostic, Result, rounded, table};
use crate::identify::Signal;
use crate::probe::PROBE_REPORT;
use crate::run::{self, Audit, Gate, RunSpec};
use crate::writeback::{State, recover};

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune verify run
  usdtune verify --stage robot.usda --holdout other.csv --max-rmse position=0.01")]
pub struct Verify {
    /// The folder of a run, a batch or a probe
    #[arg(value_name = "DIR", required_unless_present = "stage")]
    #[arg(conflicts_with_all = ["stage", "holdout", "max_rmse", "StageArgs", "RecordingArgs"])]
    folder: Option<PathBuf>,
    /// The share by which a recomputed figure may differ from the reported one
    #[arg(long, value_name = "SHARE", value_parser = non_negative, default_value_t = run::TOLERANCE)]
    #[arg(conflicts_with = "stage")]
    tolerance: f64,
    /// As a gate: the asset to judge
    #[arg(long, value_name = "FILE", requires_all = ["holdout", "max_rmse"])]
    stage: Option<PathBuf>,
    /// As a gate: a recording to replay; repeatable
    #[arg(long, alias = "telemetry", value_name = "PATH")]
    holdout: Vec<PathBuf>,
    /// As a gate: the largest error that any recording may have, in SI units
    #[arg(long, value_name = "SIGNAL=X,…", value_delimiter = ',', value_parser = limit)]
    max_rmse: Vec<(Signal, f64)>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    stage_options: StageArgs,
    #[command(flatten)]
    recording: RecordingArgs,
}

fn limit(text: &str) -> Result<(Signal, f64), String> {
    let names = Signal::ALL.map(|signal| signal.to_string());
    let expected = || {
        format!(
            "expected SIGNAL=X, where the signal is one of {}",
            names.join(", ")
        )
    };
    let (name, limit) = text.split_once('=').ok_or_else(expected)?;
    let index = names
        .iter()
        .position(|known| known == name.trim())
        .ok_or_else(expected)?;
    Ok((Signal::ALL[index], non_negative(limit)?))
}

fn rmse(value: Option<f64>) -> String {
    value.map_or("diverged".to_owned(), |value| rounded(value, 4))
}

fn describe_audit(audit: &Audit) -> String {
    let headline = match (audit.state, audit.accepted) {
        (State::Pending, true) => "pending: the asset is as the run found it",
        (State::Pending, false) => {
            "pending: the asset is as the run found it; the run was not accepted"
        }
        (State::Applied, _) => "applied: the asset holds the run's edits",
        (State::Drifted, _) => "drifted: the run no longer holds",
    };
    let shown = audit
        .figures
        .iter()
        .filter(|figure| !figure.is_detail || !figure.agrees);
    let mut rows: Vec<Vec<String>> = shown
        .map(|figure| {
            let verdict = if figure.agrees { "" } else { "differs" };
            vec![
                figure.name.clone(),
                rmse(figure.reported),
                rmse(figure.recomputed),
                verdict.to_owned(),
            ]
        })
        .collect();
    if !rows.is_empty() {
        rows.insert(
            0,
            ["RMSE", "reported", "recomputed"].map(str::to_owned).into(),
        );
    }
    let findings: String = audit
        .findings
        .iter()
        .map(|finding| format!("{finding}\n"))
        .collect();
    format!("{headline}\n{}{findings}", table(rows))
}

fn describe_gate(gate: &Gate) -> String {
    let rows = gate.checks.iter().map(|check| {
        let relation = if check.passed { "within" } else { "above" };
        vec![
            check.recording.clone(),
            format!("{} RMSE {}", check.signal, rmse(check.rmse)),
            format!("{relation} {}", check.max_rmse),
        ]
    });
    let verdict = if gate.passed { "Passed" } else { "Failed" };
    format!("{verdict}: {}\n{}", gate.simulation, table(rows))
}

impl Verify {
    pub fn run(self, console: &Console) -> Result<Answer> {
        if let Some(folder) = &self.folder {
            return self.audit(folder, console);
        }
        let mut spec = RunSpec::new(self.stage.unwrap_or_default());
        spec.stage_options = self.stage_options.options();
        spec.telemetry = self.holdout.into_iter().map(Into::into).collect();
        self.recording.apply(&mut spec);
        // Of two limits on one signal, the tighter comes last and counts.
        let mut limits = self.max_rmse;
        limits.sort_by(|a, b| b.1.total_cmp(&a.1));
        let gate = run::gate(&spec, &limits.into_iter().collect())?;
        console.tell(&gate.findings);
        console.show(self.format, &gate, describe_gate)?;
        Ok(gate.passed.into())
    }

    fn audit(&self, folder: &Path, console: &Console) -> Result<Answer> {
        if folder.join(PROBE_REPORT).is_file() {
            let audit = run::audit_probe(folder, self.tolerance)?;
            console.show(self.format, &audit, |audit| audit.summary())?;
            return Ok(audit.is_intact().into());
        }
        let fleets = run::fleet::all_in(folder)?;
        let (mut runs, mut audits) = (Vec::new(), Vec::new());
        if fleets.iter().all(|(own, _)| own != folder) {
            let (accepted, left_out) = run::runs_in(folder)?;
            console.tell(&left_out);
            runs.extend(accepted.into_iter().chain(run::applied_runs_in(folder)?));
        }
        for run in &runs {
            console.tell(&recover(&run.spec.stage)?);
            audits.push((&run.folder, run.audit(self.tolerance)?));
        }
        for (folder, fleet) in &fleets {
            console.tell(&recover(&fleet.stage)?);
            audits.push((folder, fleet.audit(folder)?));
        }
        if audits.is_empty() {
            let message =
                "nothing is audited: the batch's assets were tuned by runs that are not in it";
            console.tell([&Diagnostic::warning(Code::NotChecked, message)
                .file(folder)
                .remedy("`usdtune lint` checks their pins")]);
        }
        match &audits[..] {
            [(only, audit)] if *only == folder => console.show(self.format, audit, describe_audit),
            _ => {
                let listed: Vec<_> = audits
                    .iter()
                    .map(|(run, audit)| json!({"run": run, "audit": audit}))
                    .collect();
                console.show(
                    self.format,
                    &json!({"schema_version": 1, "runs": listed}),
                    |_| {
                        let texts = audits.iter().map(|(run, audit)| {
                            format!("{}: {}", run.display(), describe_audit(audit))
                        });
                        texts.collect()
                    },
                )
            }
        }?;
        Ok(audits
            .iter()
            .all(|(_, audit)| audit.state != State::Drifted)
            .into())
    }
}
