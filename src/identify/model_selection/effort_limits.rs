//! Finds effort limits. One that the replay never reaches has no derivative, so they are scanned for.

use rayon::prelude::*;

use super::explanation::{Explanation, ModelSpace, Values};
use super::screening::SCAN_HELPS;
use crate::diagnostic::Result;
use crate::identify::least_squares::{Problem, WeightedChannel};
use crate::identify::residual::Signal;
use crate::model::Articulation;
use crate::signal::lowest;

/// Limits are tried at these shares of the largest effort that the replay applies.
const SHARES: [f64; 7] = [0.85, 0.68, 0.54, 0.42, 0.32, 0.24, 0.17];

/// The explanation with those of the `limits` lowered whose joints then err less, and refitted.
/// `None` if no joint does.
pub fn with_lower_limits(
    space: &ModelSpace,
    start: &Explanation,
    limits: &[usize],
) -> Result<Option<Explanation>> {
    let (mut found, mut open) = (None, limits.to_vec());
    // A joint that saturates shakes the others, whose own limits show only once it has been fitted.
    while !open.is_empty() {
        let current = found.as_ref().unwrap_or(start);
        let values = scan(space, &current.values, &open)?;
        if values == current.values {
            break;
        }
        open.retain(|&index| values[index] == current.values[index]);
        match space.try_out(&values, current)? {
            Some(better) if better.error < current.error => found = Some(better),
            _ => break,
        }
    }
    Ok(found)
}

/// `values` with each of the `limits` at the share at which its own joint errs least.
fn scan(space: &ModelSpace, values: &Values, limits: &[usize]) -> Result<Values> {
    let problem = &space.problem;
    let robot = problem.partly_authored(values);
    let peaks = peak_efforts(problem, &robot);
    let joint_of = |index: usize| problem.variables[index].members[0].target;
    // A fitted limit that is reached has a derivative, and is at its optimum already.
    let is_open = |&index: &usize| {
        let limit = values[index].map(|at| problem.variables[index].value(at));
        let peak = peaks[joint_of(index)];
        peak > 0.0 && limit.is_none_or(|limit| peak < limit)
    };
    let limits: Vec<usize> = limits.iter().copied().filter(is_open).collect();
    if limits.is_empty() {
        return Ok(values.clone());
    }
    let limited = |share: f64| {
        let mut values = values.clone();
        for &index in &limits {
            let (variable, limit) = (&problem.variables[index], share * peaks[joint_of(index)]);
            values[index] = Some(variable.within_bounds(variable.coordinate(limit)));
        }
        values
    };
    let tried: Vec<Values> = [values.clone()]
        .into_iter()
        .chain(SHARES.map(limited))
        .collect();
    let robots: Vec<_> = tried
        .iter()
        .map(|values| problem.partly_authored(values))
        .collect();
    let errors = problem.errors(None, &robots)?;
    let mut values = values.clone();
    for &index in &limits {
        let is_its = |own: &WeightedChannel| {
            own.subject == joint_of(index) && own.signal == Signal::Position
        };
        let own: Vec<f64> = errors
            .iter()
            .map(|errors| problem.rmse_of(errors, is_its).powi(2))
            .collect();
        let best = lowest(own.iter().copied());
        if own[best] < SCAN_HELPS * own[0] {
            values[index] = tried[best][index];
        }
    }
    Ok(values)
}

/// For each joint, the largest effort in any replay that does not diverge, N·m or N.
fn peak_efforts(problem: &Problem, robot: &Articulation) -> Vec<f64> {
    let recordings = (problem.blocks).par_chunk_by(|a, b| std::ptr::eq(a.experiment, b.experiment));
    let peaks = recordings.filter_map(|blocks| {
        let replay = blocks[0].experiment.replay(robot).ok()?;
        let peak = |name: &str| {
            let efforts = replay.joint(name)?.effort.iter().flatten();
            efforts.map(|effort| effort.abs()).reduce(f64::max)
        };
        let joints = robot.joints.iter();
        Some(joints.map(|own| peak(&own.name).unwrap_or(0.0)).collect())
    });
    peaks.reduce(
        || vec![0.0; robot.joints.len()],
        |a, b| a.iter().zip(b).map(|(a, b)| a.max(b)).collect(),
    )
}
