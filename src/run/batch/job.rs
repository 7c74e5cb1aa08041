//! One run of a batch: reused, found in the asset already, or fitted.

use std::path::Path;

use super::discover::Job;
use super::summary::{Outcome, Status};
use super::{Attempt, Batch};
use crate::diagnostic::{Diagnostic, Progress, Result, Severity};
use crate::hashes;
use crate::identify::Status::{Regressed, Unchanged};
use crate::paths::relative;
use crate::run::inputs::check_demanded;
use crate::run::store::pins::spec_hash;
use crate::run::store::stored::StoredRun;
use crate::run::{RunSpec, fit};
use crate::usd::Asset;
use crate::writeback::{self, Drift, Pins, pins};

impl Batch<'_> {
    pub(super) fn attempt(&self, job: &Job, progress: &Progress) -> Attempt {
        self.try_to(job, progress).unwrap_or_else(|error| Attempt {
            outcome: Outcome::failed(&job.name, &error),
            is_reused: false,
            drift: Vec::new(),
        })
    }

    fn try_to(&self, job: &Job, progress: &Progress) -> Result<Attempt> {
        let mut spec = RunSpec::read(&job.spec)?;
        spec.solver.seed = self.seed.unwrap_or(spec.solver.seed);
        let folder = self.out.join(&job.name);
        let asset = writeback::load(&spec.stage, &spec.stage_options)?;
        let drift = match asset.is_tuned() {
            true => writeback::drift(&asset.stage)?,
            false => Drift::None,
        };

        let earlier = StoredRun::read(&folder).ok().filter(|_| !self.force);
        let earlier = earlier.filter(|run| is_current(run, &spec, &asset));
        let (report, is_reused) = match earlier {
            Some(run) => (Some(check_demanded(&spec).map(|()| run.report)?), true),
            None if drift.holds() && is_applied(&spec, &asset) => (None, true),
            None => (Some(fit(&spec, &folder, true, progress)?), false),
        };
        let mut outcome = Outcome::bare(&job.name, Status::AlreadyTuned);
        if let Some(report) = report {
            outcome = Outcome::of(&job.name, &report);
            let comparison = &report.validation_comparison;
            let change = comparison.overall.get(&comparison.primary);
            let gains_nothing =
                change.is_some_and(|change| matches!(change.status, Unchanged | Regressed));
            match &drift {
                Drift::Moved(moved) if !report.accepted => {
                    let objections = outcome.reason.take().unwrap_or_default();
                    outcome.reason = Some(format!(
                        "{}\nA new fit is not accepted: {objections}",
                        moved.message
                    ));
                }
                // Where a tuned asset leaves a new fit nothing to gain, all is well.
                _ if gains_nothing && asset.is_tuned() => outcome.status = Status::AlreadyTuned,
                _ => {}
            }
        }
        let at_most_a_warning = |own: Diagnostic| Diagnostic {
            severity: own.severity.min(Severity::Warning),
            ..own
        };
        let drift = drift
            .findings()
            .into_iter()
            .map(at_most_a_warning)
            .collect();
        Ok(Attempt {
            outcome,
            is_reused,
            drift,
        })
    }
}

/// Whether `pins`, whose paths start from `folder`, are of this spec and of its inputs as they are.
fn has_same_inputs(pins: &Pins, folder: &Path, spec: &RunSpec) -> bool {
    let (inputs, hash) = (pins.inputs().into_iter().flatten(), spec_hash(spec));
    let stale = match pins.this_layer {
        Some(_) => hashes::stale_contents(inputs, folder),
        None => hashes::stale(inputs, folder),
    };
    // The spec's hash has paths from the stage's folder, so it is the same for a like-named asset
    // in another folder.
    pins.root == relative(&spec.stage, folder)
        && (pins.spec == hash || pins.units.contains(&hash))
        && stale.is_ok_and(|stale| stale.is_empty())
}

fn is_current(run: &StoredRun, spec: &RunSpec, asset: &Asset) -> bool {
    let (folder, pins) = (&run.folder, &run.report.pins);
    pins.tool_version == env!("CARGO_PKG_VERSION")
        && has_same_inputs(pins, folder, spec)
        && hashes::stale(pins.stage.iter().chain(&pins.layers), folder).is_ok_and(|s| s.is_empty())
        // A layer that was missing has no hash, and may be there by now.
        && pins::unpinned(asset, &pins.stage, folder).is_empty()
}

/// Whether the asset holds the result of this very run, or of its fleet.
fn is_applied(spec: &RunSpec, asset: &Asset) -> bool {
    let record = Pins::applied_to(&asset.stage).filter(|_| asset.is_tuned());
    record.is_some_and(|(pins, folder)| has_same_inputs(&pins, &folder, spec))
}
