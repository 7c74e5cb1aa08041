//! An accepted run, as the start of a design or of an ensemble.

use std::path::Path;

use super::stored::StoredRun;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::Articulation;
use crate::run::inputs::Inputs;
use crate::run::spec::RunSpec;
use crate::run::verify::audit::{estimates, with_reported_values};
use crate::usd::{self, Asset};
use crate::writeback::{self, Standing, Tuning};

/// The configuration of the run in `folder`.
pub fn spec_of_run(folder: &Path) -> Result<RunSpec> {
    Ok(StoredRun::read(folder)?.spec)
}

/// A run's stage, and that stage with the run's values.
pub struct Tuned {
    pub own: Asset,
    pub tuned: Asset,
    pub is_applied: bool,
    /// Of files that have changed without changing the physics.
    pub notes: Vec<Diagnostic>,
}

impl Tuned {
    /// Fails if the asset has drifted from the run.
    pub fn of(tuning: &Tuning) -> Result<Self> {
        let (own, tuned, is_applied, notes) = match tuning.standing()? {
            Standing::Drifted(mut reasons) => return reasons.remove(0).fail(),
            Standing::Pending(own) => (
                own,
                usd::load(&tuning.tuned_layer(), &tuning.options)?,
                false,
                Vec::new(),
            ),
            Standing::Applied(own, notes) => (own.clone(), own, true, notes),
        };
        Ok(Self {
            own,
            tuned,
            is_applied,
            notes,
        })
    }
}

/// Fails unless `asset`, read from `stage`, has the robot of one of the run's `own`.
pub fn refuse_other_robot(asset: &Asset, own: [&Asset; 2], stage: &Path) -> Result<()> {
    if own.iter().any(|own| own.robot == asset.robot) {
        return Ok(());
    }
    let message = "this is not the robot that the run fitted, or it is read with other options";
    Diagnostic::error(Code::OtherStage, message)
        .file(stage)
        .remedy("leave out --stage and the stage's options: the run has them")
        .fail()
}

pub struct AcceptedRun {
    pub run: StoredRun,
    /// Its recordings, as the fit saw them.
    pub inputs: Inputs,
    /// With the terms that it found of the recordings.
    pub tuned: Articulation,
    /// The stage that is asked for now: the run's, before or after tuning.
    pub asset: Asset,
    /// Hz.
    pub cutoff: f64,
    pub notes: Vec<Diagnostic>,
}

impl AcceptedRun {
    /// `now` names the stage, and the holdout to read beside the run's training data.
    pub fn load(folder: &Path, now: &RunSpec) -> Result<Self> {
        let mut run = StoredRun::read(folder)?;
        run.demand_accepted("name an accepted run, or leave --from out")?;
        let tuning = run.tuning();
        let Tuned {
            own,
            tuned,
            is_applied,
            notes,
        } = Tuned::of(&tuning)?;
        if let Some(stale) = tuning.stale_inputs(is_applied)?.into_iter().next() {
            return stale.fail();
        }
        let asset = writeback::load(&now.stage, &now.stage_options)?;
        refuse_other_robot(&asset, [&own, &tuned], &now.stage)?;
        let tuned = tuned.robot;
        let mut inputs = run.inputs(&own, is_applied)?;
        if now.holdout != run.spec.holdout {
            // The training data stays cut as it was.
            run.spec.holdout.clone_from(&now.holdout);
            inputs.holdout = run.inputs(&own, is_applied)?.holdout;
            if is_applied {
                declare_gains(&mut inputs, now);
            }
        }
        let reported = with_reported_values(&tuned, &estimates(&run, &tuned));
        let cutoff =
            (run.report.cutoff).unwrap_or_else(|| run.spec.solver.cutoff_for(&inputs.training));
        Ok(Self {
            tuned: tuned.as_recorded(&reported),
            run,
            inputs,
            asset,
            cutoff,
            notes,
        })
    }
}

/// An applied run keeps declared gains only for the recordings that its report lists. A new
/// holdout has those of the training data, and its own.
fn declare_gains(inputs: &mut Inputs, now: &RunSpec) {
    let mut gains = inputs.training[0].gains.clone();
    for declared in now
        .holdout
        .iter()
        .flat_map(|source| &source.conditions.gains)
    {
        let joints = inputs.robot.joints.iter().enumerate();
        let picked = joints.filter(|(_, joint)| declared.matches(joint));
        gains.extend(picked.map(|(index, joint)| (index, declared.for_law_of(joint))));
    }
    for experiment in &mut inputs.holdout {
        experiment.gains.clone_from(&gains);
    }
}
