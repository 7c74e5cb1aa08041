//! Replays a tuned layer under the steps of other engines, since values do not always transfer.

use std::path::Path;

use super::inputs::Inputs;
use super::spec::RunSpec;
use crate::diagnostic::{Code, Diagnostic, Error, Result, rounded};
use crate::identify::{Comparison, Score, Signal};
use crate::model::{ActuatorRuntime, Articulation, Engine};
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

/// A replay under `engine` that is yet to be made, at the step that the user gave.
pub fn planned(engine: Engine, spec: &RunSpec) -> EngineReplay {
    EngineReplay {
        engine,
        timestep: spec.stage_options.timestep,
        substeps: spec.stage_options.substeps,
        rmse: Default::default(),
        failure: None,
    }
}

/// Replays what the verdict comes from on `stage`, as the engine of `plan` reads it and at the step
/// of `plan`. `recorded` holds the terms of the recordings that the replay is to have. The findings
/// name what that engine does and the replay leaves out.
pub fn replay(
    plan: &EngineReplay,
    stage: &Path,
    spec: &RunSpec,
    inputs: &Inputs,
    recorded: &Articulation,
    cutoff: f64,
) -> (EngineReplay, Vec<Diagnostic>) {
    // The controllers were chosen for the fitted engine. Only Isaac Lab runs the same in another.
    let fitted = inputs.robot.stepping;
    let isaac_lab = fitted.isaac_lab && plan.engine != Engine::Mujoco;
    let options = StageOptions {
        engine: Some(plan.engine),
        timestep: plan.timestep,
        substeps: plan.substeps,
        actuator_runtime: if isaac_lab {
            fitted.runtime
        } else {
            ActuatorRuntime::Auto
        },
        isaac_lab,
        ..spec.stage_options.clone()
    };
    let mut record = EngineReplay {
        rmse: Default::default(),
        failure: None,
        ..plan.clone()
    };
    let mut left_out = Vec::new();
    let mut score = || -> Result<Score> {
        let asset = usd::load(stage, &options)?;
        let robot = asset.simulable()?;
        let is_left_out = |finding: &&Diagnostic| {
            matches!(
                finding.code,
                Code::NotSimulated | Code::NewtonVersion | Code::ClosedLoop
            ) && !(inputs.findings.iter()).any(|known| known.message == finding.message)
        };
        left_out.extend(asset.findings.iter().filter(is_left_out).cloned());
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
    // The layer may be a temporary file, and the finding is about the asset below it.
    left_out.iter_mut().for_each(|finding| finding.file = None);
    (record, left_out)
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
            let step = rounded(replay.timestep?, 4);
            format!(
                "under {engine} at a step of {step} s the tuned {signal} error is {error}, not {tuned}"
            )
        }
    };
    let remedy = format!(
        "give --timestep if {engine} will run at another step, or else fit with --engine {engine}"
    );
    Some(Diagnostic::warning(Code::PoorTransfer, message).remedy(remedy))
}
