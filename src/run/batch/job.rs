//! One run of a batch: reused, found in the asset already, or fitted.

use std::fs;
use std::path::Path;

use super::Batch;
use super::discover::Job;
use super::summary::{Outcome, Status};
use crate::diagnostic::{Code, Progress, Result};
use crate::hashes;
use crate::identify::Status::{Regressed, Unchanged};
use crate::paths::relative;
use crate::roots;
use crate::run::inputs::check_demanded;
use crate::run::store::pins::spec_hash;
use crate::run::store::stored::StoredRun;
use crate::run::{RunSpec, fit};
use crate::writeback::{self, Pins, pins};

impl Batch<'_> {
    /// Also tells whether an earlier result was reused.
    pub(super) fn outcome_of(&self, job: &Job, progress: &Progress) -> (Outcome, bool) {
        self.attempt(job, progress)
            .unwrap_or_else(|error| (Outcome::failed(&job.name, &error), false))
    }

    fn attempt(&self, job: &Job, progress: &Progress) -> Result<(Outcome, bool)> {
        let mut spec = RunSpec::read(&job.spec)?;
        spec.solver.seed = self.seed.unwrap_or(spec.solver.seed);
        let folder = self.out.join(&job.name);
        writeback::recover(&spec.stage)?;

        let earlier = StoredRun::read(&folder).ok().filter(|_| !self.force);
        let earlier = earlier.filter(|run| is_current(run, &spec));
        let (report, is_reused) = match earlier {
            Some(run) => (check_demanded(&spec).map(|()| run.report)?, true),
            None if is_applied(&spec)? => {
                return Ok((Outcome::bare(&job.name, Status::AlreadyTuned), true));
            }
            None => {
                remove_drafts(&folder);
                (fit(&spec, &folder, true, progress)?, false)
            }
        };
        let mut outcome = Outcome::of(&job.name, &report);
        // Where a tuned asset leaves a new fit nothing to gain, all is well.
        let comparison = &report.validation_comparison;
        let change = comparison.overall.get(&comparison.primary);
        if change.is_some_and(|change| matches!(change.status, Unchanged | Regressed))
            && writeback::load(&spec.stage, &spec.stage_options)?
                .provenance
                .is_some()
        {
            outcome.status = Status::AlreadyTuned;
        }
        Ok((outcome, is_reused))
    }
}

/// What a killed fit may have left under hidden names.
fn remove_drafts(folder: &Path) {
    for entry in roots::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') && fit::outputs().iter().any(|output| name.ends_with(output)) {
            // One that stays is only litter.
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Whether `pins`, whose paths start from `folder`, are of this spec and of its inputs as they are.
fn has_same_inputs(pins: &Pins, folder: &Path, spec: &RunSpec) -> bool {
    let stale = hashes::stale(pins.inputs().into_iter().flatten(), folder);
    // The spec's hash has paths from the stage's folder, so it is the same for a like-named asset
    // in another folder.
    pins.root == relative(&spec.stage, folder)
        && pins.spec == spec_hash(spec)
        && stale.is_ok_and(|stale| stale.is_empty())
}

fn is_current(run: &StoredRun, spec: &RunSpec) -> bool {
    let (folder, pins) = (&run.folder, &run.report.pins);
    // A layer that was missing has no hash, and may be there by now.
    let is_whole = !run
        .report
        .findings
        .iter()
        .any(|f| f.code == Code::MissingLayer);
    let has_no_more_layers = || {
        let asset = writeback::load(&spec.stage, &spec.stage_options);
        asset.is_ok_and(|asset| pins::unpinned(&asset, &pins.stage, folder).is_empty())
    };
    pins.tool_version == env!("CARGO_PKG_VERSION")
        && has_same_inputs(pins, folder, spec)
        && hashes::stale(pins.stage.iter().chain(&pins.layers), folder).is_ok_and(|s| s.is_empty())
        && (is_whole || has_no_more_layers())
}

/// Whether the asset holds the result of this very run, and has not changed since.
fn is_applied(spec: &RunSpec) -> Result<bool> {
    let asset = writeback::load(&spec.stage, &spec.stage_options)?;
    let record = Pins::applied_to(&asset);
    let is_of_this_run = record.is_some_and(|(pins, folder)| has_same_inputs(&pins, &folder, spec));
    Ok(is_of_this_run && writeback::stale_pins(&asset)?.is_empty())
}
