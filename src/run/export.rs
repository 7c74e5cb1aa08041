//! Exports the robot of an accepted run, or of a stage, for another tool.

use std::path::{Path, PathBuf};

use super::store::accepted::{AcceptedRun, Tuned};
use super::store::stored::StoredRun;
use super::verify::audit::estimates;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::export::{self, Cost, Exported, Scope, Spawn, held_by_isaac_lab};
use crate::identify::Score;
use crate::model::Articulation;
use crate::paths;
use crate::usd::{Asset, StageOptions};
use crate::writeback;

/// What to export to. The paths are of the user's own files.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    IsaacLab,
    Mjcf(&'a Path),
    Urdf(&'a Path),
}

/// The robot to export, and where it comes from.
struct Origin {
    asset: Asset,
    /// The stage that holds it.
    stage: PathBuf,
    options: StageOptions,
    run: Option<StoredRun>,
}

impl Origin {
    fn of_run(folder: &Path, options: &StageOptions) -> Result<Self> {
        let run = StoredRun::read(folder)?;
        if *options != StageOptions::default() {
            return Diagnostic::error(
                Code::Usage,
                "a run's values hold only with its own stage options",
            )
            .remedy("leave the options out, or export the run's tuned.usda as a stage")
            .fail();
        }
        run.demand_accepted("name an accepted run, or a stage")?;
        let tuning = run.tuning();
        let Tuned {
            tuned: asset,
            is_applied,
            ..
        } = Tuned::of(&tuning)?;
        let stage = if is_applied {
            tuning.stage
        } else {
            tuning.tuned_layer()
        };
        Ok(Self {
            asset,
            stage,
            options: tuning.options,
            run: Some(run),
        })
    }

    fn of_stage(stage: &Path, options: &StageOptions) -> Result<Self> {
        Ok(Self {
            asset: writeback::load(stage, options)?,
            stage: stage.to_owned(),
            options: options.clone(),
            run: None,
        })
    }

    fn scope(&self) -> Scope {
        let fitted = |run| {
            estimates(run, &self.asset.robot)
                .into_iter()
                .map(|own| own.0)
                .collect()
        };
        self.run
            .as_ref()
            .map(fitted)
            .map_or(Scope::Everything, Scope::Fitted)
    }

    /// For each robot, the error that the run would have reported. `None` without its recordings.
    fn errors<const N: usize>(&self, robots: [&Articulation; N]) -> Option<[f64; N]> {
        let run = self.run.as_ref()?;
        let AcceptedRun { inputs, cutoff, .. } = AcceptedRun::load(&run.folder, &run.spec).ok()?;
        let error = |robot| {
            let score = Score::of(robot, inputs.judged(), cutoff).ok();
            score.and_then(|own| own.rmse(run.report.validation_comparison.primary))
        };
        Some(robots.map(|robot| error(robot).unwrap_or(f64::INFINITY)))
    }

    fn isaac_lab(&self) -> Exported {
        let [delayed, undelayed] =
            [true, false].map(|keeps_delays| held_by_isaac_lab(&self.asset.robot, keeps_delays));
        let loses = !delayed.1.is_empty();
        let errors = loses
            .then(|| self.errors([&self.asset.robot, &delayed.0, &undelayed.0]))
            .flatten();
        let ((held, lost), cost): (_, Option<Cost>) = match errors {
            Some([tuned, with, without]) if without < with => (undelayed, Some([tuned, without])),
            other => (delayed, other.map(|[tuned, with, _]| [tuned, with])),
        };
        let spawn = Spawn {
            path: &paths::real(&self.stage),
            variants: &self.options.variants,
            geared_joints: self.asset.geared_joints(),
        };
        export::isaac_lab(&held, &lost, cost, &spawn)
    }
}

/// `source` is a run's folder, or a stage that is read with `options`.
pub fn export(source: &Path, options: &StageOptions, target: Target) -> Result<Exported> {
    let origin = if source.is_dir() {
        Origin::of_run(source, options)?
    } else {
        Origin::of_stage(source, options)?
    };
    let robot = origin.asset.simulable()?;
    match target {
        Target::IsaacLab => Ok(origin.isaac_lab()),
        Target::Mjcf(file) => {
            export::mjcf(robot, &origin.scope(), file).map_err(|own| own.in_file(file))
        }
        Target::Urdf(file) => {
            export::urdf(robot, &origin.scope(), file).map_err(|own| own.in_file(file))
        }
    }
}
