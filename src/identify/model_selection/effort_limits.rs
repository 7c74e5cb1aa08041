//! Finds effort limits. One that the replay never reaches has no derivative, so they are scanned for.

use rayon::prelude::*;

use super::explanation::{Explanation, ModelSpace, Values};
use super::screening::SCAN_HELPS;
use crate::diagnostic::Result;
use crate::dynamics::{Efforts, Window};
use crate::identify::least_squares::{Problem, WeightedChannel};
use crate::identify::residual::{ShootingWindow, Signal};
use crate::model::{Articulation, Domain};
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

/// For each joint, the largest effort in any window's replay that does not diverge, N·m or N.
fn peak_efforts(problem: &Problem, robot: &Articulation) -> Vec<f64> {
    let robots = std::slice::from_ref(robot);
    let of_window = |(block, window): &(usize, ShootingWindow)| {
        let (block, mut peaks) = (problem.blocks[*block], vec![0.0; robot.joints.len()]);
        let replay = Window {
            samples: window.samples.clone(),
            first_output: window.first_compared,
            ..Window::whole(&block.schedule, Efforts::Actuator)
        };
        let finite = replay.replay(&block.prepare(robots).coefficients, &mut |output| {
            let efforts = output
                .values
                .iter()
                .skip(2 * output.stride)
                .step_by(3 * output.stride);
            let joints: Vec<usize> = block.mechanism().joints().collect();
            for (effort, &joint) in efforts.zip(joints.iter().cycle()) {
                peaks[joint] = effort.abs().max(peaks[joint]);
            }
        });
        finite[0].then_some(peaks)
    };
    let windows = problem.windows.par_iter();
    let replayed = windows.filter(|own| {
        let block = problem.blocks[own.0];
        block.domain == Domain::Motion && !block.conditioning.has_contact
    });
    replayed.filter_map(of_window).reduce(
        || vec![0.0; robot.joints.len()],
        |a, b| a.iter().zip(b).map(|(a, b)| a.max(b)).collect(),
    )
}
