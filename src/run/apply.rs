//! Applies one run, or all the accepted runs of a batch.

use std::path::Path;

use super::batch;
use super::store::stored::StoredRun;
use crate::diagnostic::{Code, Diagnostic, Progress, Result, name_list};
use crate::identify::NOT_A_HOLDOUT;
use crate::roots;
use crate::usd::Asset;
use crate::writeback::{self, Applied, Target};

pub struct ApplyOptions {
    pub target: Target,
    pub dry_run: bool,
    /// Take a run that was judged on its training data.
    pub allow_no_holdout: bool,
    /// The share by which the replayed errors may differ from the reported ones.
    pub tolerance: f64,
}

/// The run in `folder` or, of a batch, those that were accepted.
pub fn runs_in(folder: &Path) -> Result<(Vec<StoredRun>, Vec<Diagnostic>)> {
    roots::permit(folder)?;
    let Some(results) = batch::results_in(folder)? else {
        return Ok((vec![StoredRun::read(folder)?], Vec::new()));
    };
    let (mut runs, mut left_out) = (Vec::new(), Vec::new());
    for (outcome, folder) in results {
        match outcome.status {
            batch::Status::Accepted => runs.push(StoredRun::read(&folder)?),
            batch::Status::AlreadyTuned => {}
            _ => left_out.push(outcome.name),
        }
    }
    if left_out.is_empty() {
        return Ok((runs, Vec::new()));
    }
    let message = format!(
        "runs that were not accepted are left out: {}",
        name_list(left_out)
    );
    if runs.is_empty() {
        return Diagnostic::error(Code::NotAccepted, message)
            .file(folder)
            .remedy("see the batch's summary")
            .fail();
    }
    Ok((
        runs,
        vec![Diagnostic::warning(Code::NotAccepted, message).file(folder)],
    ))
}

pub fn apply(folder: &Path, options: &ApplyOptions, progress: &Progress) -> Result<Applied> {
    let (runs, left_out) = runs_in(folder)?;
    for StoredRun { folder, report, .. } in &runs {
        if !report.accepted {
            return Diagnostic::error(
                Code::NotAccepted,
                format!("the run was not accepted: {}", report.objections.join("; ")),
            )
            .file(folder)
            .remedy("fit again, with other data or parameters")
            .fail();
        }
        if !report.validation_comparison.holdout && !options.allow_no_holdout {
            return Diagnostic::error(
                Code::NoHoldout,
                format!("the run was judged by a {NOT_A_HOLDOUT}"),
            )
            .file(folder)
            .remedy("fit again with --holdout, or pass --allow-no-holdout")
            .fail();
        }
    }
    let replay = |index: usize, reopened: &Asset| {
        let (_, faults) = runs[index].recompute(reopened, true, options.tolerance)?;
        progress.checkpoint()?;
        faults.into_iter().next().map_or(Ok(()), |mut fault| {
            fault.message = format!(
                "the edits were taken back, because in the edited asset {}",
                fault.message
            );
            fault.fail()
        })
    };
    let tunings: Vec<_> = runs.iter().map(StoredRun::tuning).collect();
    let mut applied = writeback::apply(&tunings, &options.target, options.dry_run, replay)?;
    applied.findings.extend(left_out);
    Ok(applied)
}
