//! Times the evaluation that every optimizer is built on.

use std::time::Instant;

use serde::Serialize;

use super::coverage::Coverage;
use super::magnitudes::measure;
use super::part::Signal;
use super::problem::{Problem, Weights};
use super::selection::Group;
use super::space::{AUTHORED, Variable};
use super::study::all_parts;
use super::trial::Trial;
use crate::diagnostic::{Progress, Result};
use crate::dynamics::InstructionSet;
use crate::model::{Articulation, Parameter, ParameterType};

/// s. Batches are repeated for about this long, and at least `FEWEST_REPEATS` times.
const TIMING: f64 = 0.3;
const FEWEST_REPEATS: usize = 3;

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

/// Replays the trials whole for the asset as authored and for `count − 1` others, each with more
/// friction, viscous friction and armature on every joint than the one before.
pub fn throughput(robot: &Articulation, trials: &[Trial], count: usize) -> Result<Throughput> {
    use ParameterType::{JointArmature, JointFriction, JointViscousFriction};
    let (parts, progress) = (
        all_parts(robot, trials, f64::INFINITY)?,
        Progress::default(),
    );
    let magnitudes = measure(robot, &parts);
    let joints: std::collections::BTreeSet<usize> = parts
        .iter()
        .flat_map(|part| part.mechanism().joints())
        .collect();
    let variables: Vec<Variable> = (joints.iter())
        .flat_map(|&joint| {
            [JointFriction, JointViscousFriction, JointArmature].map(|kind| Group {
                members: vec![Parameter::new(joint, kind)],
                selection: kind.into(),
            })
        })
        .map(|group| Variable::new(&group, robot, &magnitudes))
        .collect();
    let mut points = vec![vec![AUTHORED; variables.len()]];
    points.extend((1..count).map(|index| {
        variables
            .iter()
            .map(|v| v.start + 0.5 * index as f64 / count as f64)
            .collect()
    }));
    let problem = Problem::new(
        robot.clone(),
        variables,
        parts.iter().collect(),
        Weights::default(),
        Coverage::Whole,
        &progress,
    );

    let (begun, mut times, mut errors) = (Instant::now(), Vec::new(), Vec::new());
    while times.len() < FEWEST_REPEATS || begun.elapsed().as_secs_f64() < TIMING {
        let start = Instant::now();
        errors = problem.errors(&points)?;
        times.push(start.elapsed().as_secs_f64());
    }
    let seconds = times.into_iter().fold(f64::INFINITY, f64::min);
    let duration: f64 = trials.iter().map(|trial| trial.recording.duration()).sum();
    let steps = (duration / robot.stepping.timestep).round() as usize;
    let rmse =
        |errors| Some(problem.rmse(errors, Signal::Position)).filter(|rmse| rmse.is_finite());
    Ok(Throughput {
        candidates: count,
        steps,
        joints: joints.len(),
        threads: rayon::current_num_threads(),
        instruction_set: InstructionSet::current().name(),
        precision: "f64",
        seconds_per_batch: seconds,
        nanoseconds_per_candidate_step: 1e9 * seconds / (count * steps.max(1)) as f64,
        position_rmse: errors.iter().map(rmse).collect(),
    })
}
