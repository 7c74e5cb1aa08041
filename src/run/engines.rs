//! Replays a tuned layer under the steps of other engines, since values do not always transfer.

use std::path::Path;

use super::inputs::Inputs;
use super::spec::RunSpec;
use crate::diagnostic::{Code, Diagnostic, Error, Result, rounded};
use crate::identify::{Comparison, Score, Signal};
use crate::model::{Articulation, Engine};
use crate::report::EngineReplay;
use crate::usd::{self, StageOptions};

/// The engines of `also` other than the one that is fitted, each once.
pub fn others(spec: &RunSpec, fitted: Engine) -> Vec<Engine> {
    let mut engines = spec.also.clone();
    engines.retain(|&engine| engine != fitted);
    engines.sort();
    engines.dedup();
    engines
}

/// Replays what the verdict comes from on `stage`, as `engine` reads and steps it.
/// `recorded` holds the terms of the recordings that the replay is to have.
pub fn replay(
    engine: Engine,
    stage: &Path,
    spec: &RunSpec,
    inputs: &Inputs,
    recorded: &Articulation,
    cutoff: f64,
) -> EngineReplay {
    // The step and the controllers were chosen for the fitted engine; this one has its own.
    let options = StageOptions {
        robot: spec.stage_options.robot.clone(),
        variants: spec.stage_options.variants.clone(),
        engine: Some(engine),
        ..StageOptions::default()
    };
    let mut record = EngineReplay {
        engine,
        timestep: None,
        rmse: Default::default(),
        failure: None,
    };
    let mut score = || -> Result<Score> {
        let asset = usd::load(stage, &options)?;
        let robot = asset.simulable()?;
        record.timestep = Some(robot.stepping.timestep);
        let names = |robot: &Articulation| -> Vec<String> {
            robot
                .joints
                .iter()
                .map(|joint| joint.name.clone())
                .collect()
        };
        if names(robot) != names(recorded) {
            return Diagnostic::error(Code::Also, "it finds other joints in the asset").fail();
        }
        Score::of(&robot.as_recorded(recorded), inputs.judged(), cutoff)
    };
    match score().map_err(|error: Error| error.diagnostic().message.clone()) {
        Err(cause) => record.failure = Some(cause),
        Ok(score) if score.diverged().is_some() => {
            record.failure = Some("the replay diverges".to_owned())
        }
        Ok(score) => {
            let errors = Signal::ALL
                .into_iter()
                .filter_map(|s| Some((s, score.rmse(s)?)));
            record.rmse = errors.collect();
        }
    }
    record
}

/// Warns if less than half of the gain is left under the other engine.
pub fn poor_transfer(replay: &EngineReplay, comparison: &Comparison) -> Option<Diagnostic> {
    let (engine, signal) = (replay.engine, comparison.primary);
    let message = match &replay.failure {
        Some(cause) => format!("the tuned layer cannot be judged under {engine}: {cause}"),
        None => {
            let change = comparison.overall.get(&signal)?;
            let (error, tuned) = (*replay.rmse.get(&signal)?, change.tuned?);
            if error <= tuned.max(f64::midpoint(change.untuned?, tuned)) {
                return None;
            }
            let [error, tuned] = [error, tuned].map(|rmse| rounded(rmse, 3));
            format!("under {engine} the tuned {signal} error is {error}, not {tuned}")
        }
    };
    let remedy = format!("fit with --engine {engine} for values that suit its step");
    Some(Diagnostic::warning(Code::PoorTransfer, message).remedy(remedy))
}
