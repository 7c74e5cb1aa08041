//! Applies one run, all the accepted runs of a batch, or a folder of edits.

use std::path::{Path, PathBuf};

use super::batch;
use super::fit::EDIT_SET;
use super::store::edit_set::{EditSet, Stored};
use super::store::stored::StoredRun;
use crate::diagnostic::{Code, Diagnostic, Progress, Result, name_list};
use crate::hashes::sha256;
use crate::identify::NOT_A_HOLDOUT;
use crate::roots;
use crate::usd::{Asset, Stage};
use crate::writeback::{self, Applied, Pins, Target};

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

/// Of the runs of a batch that found their assets tuned already, those that are that tuning.
pub fn applied_runs_in(folder: &Path) -> Result<Vec<StoredRun>> {
    let results = batch::results_in(folder)?.unwrap_or_default().into_iter();
    let tuned = results.filter(|(outcome, _)| outcome.status == batch::Status::AlreadyTuned);
    let is_applied = |run: &StoredRun| {
        let stage = Stage::open(&run.spec.stage, &run.spec.stage_options, Default::default());
        stage.is_ok_and(|own| {
            Pins::applied_to(&own).is_some_and(|(pins, _)| pins.run == run.report.pins.run)
        })
    };
    Ok(tuned
        .filter_map(|(_, folder)| StoredRun::read(&folder).ok())
        .filter(is_applied)
        .collect())
}

/// Whether applying `folder` replays a holdout.
pub fn is_replayed(folder: &Path) -> bool {
    !folder.join(EDIT_SET).is_file()
}

/// The stage to roll back: `path` itself, or that of the run or edits in the folder `path`, which
/// must be the last that the stage took.
pub fn stage_to_roll_back(path: &Path) -> Result<PathBuf> {
    if !Stored::is_at(path) {
        return Ok(path.to_owned());
    }
    let tuning = Stored::read(path)?.tuning();
    writeback::recover(&tuning.stage)?;
    let stage = Stage::open(&tuning.stage, &tuning.options, Default::default())?;
    let holds_them = Pins::applied_to(&stage).is_some_and(|(pins, _)| pins.run == tuning.pins.run);
    // `lint --fix` may have renewed their record since, in a transaction of its own.
    let was_pinned = |bytes: &Vec<u8>| {
        tuning
            .pins
            .stage
            .values()
            .any(|pinned| *pinned == sha256(bytes))
    };
    if holds_them
        && writeback::rollback(&tuning.stage, true)?
            .changes
            .iter()
            .flat_map(|own| &own.after)
            .all(was_pinned)
    {
        return Ok(tuning.stage);
    }
    Diagnostic::error(
        Code::NothingToRollBack,
        "these edits are not the last that their stage took",
    )
    .file(path)
    .remedy(format!(
        "`usdtune rollback {}` undoes the last",
        tuning.stage.display()
    ))
    .fail()
}

fn apply_edits(
    folder: &Path,
    set: &EditSet,
    options: &ApplyOptions,
    progress: &Progress,
) -> Result<Applied> {
    let tunings = [set.tuning(folder)];
    let mut applied = writeback::apply(&tunings, &options.target, options.dry_run, |_, _| {
        progress.checkpoint()
    })?;
    if !set.validated && applied.already == 0 {
        let warning = Diagnostic::warning(
            Code::NotValidated,
            "these values are not validated on any recording",
        );
        applied.findings.push(
            warning
                .file(folder)
                .remedy("`usdtune verify --stage` judges the asset on one"),
        );
    }
    Ok(applied)
}

pub fn apply(folder: &Path, options: &ApplyOptions, progress: &Progress) -> Result<Applied> {
    roots::permit(folder)?;
    if let Some(set) = EditSet::read(folder)? {
        return apply_edits(folder, &set, options, progress);
    }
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
