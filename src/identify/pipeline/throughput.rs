//! Times the evaluation that every optimizer is built on.

use std::time::Instant;

use rayon::prelude::*;
use serde::Serialize;

use crate::diagnostic::{Progress, Result};
use crate::dynamics::{InstructionSet, Precision};
use crate::identify::experiment::Experiment;
use crate::identify::least_squares::{Problem, Weights};
use crate::identify::parameters::{Group, Variable, motion_scales};
use crate::identify::residual::{Coverage, Signal, residual_blocks};
use crate::model::{Articulation, Parameter, ParameterType};

/// s. Batches are repeated for about this long, and at least `FEWEST_REPEATS` times.
const TIMING: f64 = 0.3;
const FEWEST_REPEATS: usize = 3;
/// rad or m, some ten times the rounding of a replay in single precision.
const EXACT: f64 = 1e-5;

#[derive(Clone, Debug, Serialize)]
pub struct Throughput {
    pub candidates: usize,
    pub steps: usize,
    pub joints: usize,
    pub threads: usize,
    pub instruction_set: &'static str,
    pub precision: &'static str,
    /// The best of several.
    pub seconds_per_batch: f64,
    pub nanoseconds_per_candidate_step: f64,
    /// One per candidate; `null` if it diverged.
    pub position_rmse: Vec<Option<f64>>,
}

/// Replays the experiments whole for the asset as authored and for `count − 1` others, each with more
/// friction, viscous friction and armature on every joint than the one before.
pub fn throughput(
    robot: &Articulation,
    experiments: &[Experiment],
    count: usize,
    precision: Precision,
) -> Result<Throughput> {
    use ParameterType::{JointArmature, JointFriction, JointViscousFriction};
    let (blocks, progress) = (
        residual_blocks(robot, experiments, f64::INFINITY)?,
        Progress::default(),
    );
    let scales = motion_scales(robot, &blocks);
    let joints: std::collections::BTreeSet<usize> = blocks
        .iter()
        .flat_map(|block| block.mechanism().joints())
        .collect();
    let variables: Vec<Variable> = (joints.iter())
        .flat_map(|&joint| {
            [JointFriction, JointViscousFriction, JointArmature].map(|kind| Group {
                members: vec![Parameter::new(joint, kind)],
                selection: kind.into(),
            })
        })
        .map(|group| Variable::new(&group, robot, &scales))
        .collect();

    let problem = Problem::new(
        robot.clone(),
        variables,
        blocks.iter().collect(),
        Weights::default(),
        Coverage::Whole,
        &progress,
    );
    // The errors of an asset that reproduces the data would show nothing but rounding.
    let own = problem.errors(None, std::slice::from_ref(robot))?;
    let is_exact = problem.rmse(&own[0], Signal::Position) < EXACT;
    let problem = problem.in_precision(if is_exact {
        Precision::Double
    } else {
        precision
    });
    let is_single = InstructionSet::current().has_single()
        && (0..blocks.len()).all(|block| problem.precision_of(block) == Precision::Single);

    let candidate = |index: usize| {
        let shift = 0.5 * index as f64 / count as f64;
        let shifted = |variable: &Variable| (index > 0).then_some(variable.start + shift);
        problem.partly_authored(&problem.variables.iter().map(shifted).collect::<Vec<_>>())
    };
    let (begun, mut times, mut errors) = (Instant::now(), Vec::new(), Vec::new());
    while times.len() < FEWEST_REPEATS || begun.elapsed().as_secs_f64() < TIMING {
        let start = Instant::now();
        let robots: Vec<Articulation> = (0..count).into_par_iter().map(candidate).collect();
        errors = problem.errors(None, &robots)?;
        times.push(start.elapsed().as_secs_f64());
    }
    let seconds = times.into_iter().fold(f64::INFINITY, f64::min);
    let duration: f64 = experiments
        .iter()
        .map(|experiment| experiment.recording.duration())
        .sum();
    let steps = (duration / robot.stepping.timestep).round() as usize;
    let rmse =
        |errors| Some(problem.rmse(errors, Signal::Position)).filter(|rmse| rmse.is_finite());
    Ok(Throughput {
        candidates: count,
        steps,
        joints: joints.len(),
        threads: rayon::current_num_threads(),
        instruction_set: InstructionSet::current().name(),
        precision: if is_single { "f32" } else { "f64" },
        seconds_per_batch: seconds,
        nanoseconds_per_candidate_step: 1e9 * seconds / (count * steps.max(1)) as f64,
        position_rmse: errors.iter().map(rmse).collect(),
    })
}
