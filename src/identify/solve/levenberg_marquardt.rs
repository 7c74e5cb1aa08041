//! Bounded Levenberg–Marquardt that tries several steps at once, one to a lane.
//!
//! The libraries want a whole Jacobian in memory and one trial step at a time; this takes
//! normal equations that were summed window by window.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::progress::report_step;
use crate::diagnostic::Result;
use crate::identify::least_squares::{
    ASSUMED_CORRELATION, Errors, Evaluation, Linearization, NoiseModel, Problem, bounded_step,
    definite_inverse,
};
use crate::identify::parameters::Variable;
use crate::signal::{extremes, lowest};

/// The steps that each iteration tries: a factor on the last good damping, whether the step is
/// linear in the physical values, and its length. With the point itself they fill eight lanes.
/// Outliers make the normal equations overrate the curvature, so that longer steps often win.
const STEPS: [(f64, bool, f64); 7] = [
    (0.01, true, 1.0),
    (0.01, false, 1.0),
    (0.1, true, 2.5),
    (0.1, false, 2.5),
    (1.0, true, 1.0),
    (1.0, false, 1.0),
    (10.0, true, 1.0),
];
/// Among the trials, which start with the point itself, the one that gives its lane to an undamped step.
const LONG_STRAIGHT: usize = 3;
/// The most that a variable moves in one step.
const LONGEST_STEP: f64 = 2.0;
/// An error within this many times the encoders' noise leaves nothing to explain.
pub const AT_NOISE: f64 = 1.2;
/// s. Residuals that stay correlated for longer are a bias, which no weighting mends.
const LONGEST_CORRELATION: f64 = 1.0;

#[derive(Clone, Copy, Debug)]
pub struct DescentOptions {
    pub iterations: usize,
    /// It stops when an iteration takes less than this share off the cost.
    pub tolerance: f64,
    /// After a step that takes more than this share off, the noise is always weighed again.
    pub largest_last_gain: f64,
    /// Of forward differences. A long one steps over the roughness of friction and saturation.
    pub difference: f64,
    /// s over which residuals are taken to be correlated at the start.
    pub correlation_time: f64,
    /// Whether to measure the residuals' correlation, which takes all the data.
    pub measures_correlation: bool,
    /// It also stops at an error within this many times the noise, from where a later descent goes on.
    pub enough: f64,
}

impl DescentOptions {
    pub const fn search(iterations: usize) -> Self {
        Self {
            iterations,
            tolerance: 1e-2,
            largest_last_gain: 1.0,
            difference: 1e-2,
            correlation_time: ASSUMED_CORRELATION,
            measures_correlation: false,
            enough: AT_NOISE,
        }
    }

    /// Far enough to tell which of two explanations predicts better.
    pub const fn compare(correlation_time: f64) -> Self {
        Self {
            tolerance: 1e-2,
            largest_last_gain: 0.1,
            difference: 1e-2,
            ..Self::finish(12, correlation_time)
        }
    }

    pub const fn finish(iterations: usize, correlation_time: f64) -> Self {
        Self {
            iterations,
            tolerance: 1e-3,
            largest_last_gain: 0.05,
            difference: 1e-3,
            correlation_time,
            measures_correlation: true,
            enough: 0.0,
        }
    }
}

#[derive(Clone)]
pub struct Descent {
    pub best: Evaluation,
    /// From the start of the last iteration.
    pub linearization: Linearization,
    pub linearized_at: Vec<f64>,
    /// What that was weighed by.
    pub noise: NoiseModel,
    /// The errors after each step that was taken.
    pub history: Vec<Errors>,
    pub converged: bool,
}

/// Descends from `start`, which must be finite.
pub fn descend(problem: &Problem, start: Evaluation, options: DescentOptions) -> Result<Descent> {
    let slot = problem.cursor.next_slot();
    let (mut best, mut history, mut damping, mut correlation_time): (
        Evaluation,
        Vec<Errors>,
        f64,
        f64,
    ) = slot
        .read()
        .filter(|(stored, ..): &(Evaluation, _, _, _)| {
            stored.point.len() == start.point.len() && stored.errors.len() == start.errors.len()
        })
        .unwrap_or((start, Vec::new(), 1e-2, options.correlation_time));
    loop {
        slot.write(&(&best, &history, damping, correlation_time));
        report_step(problem, &best.errors, options.measures_correlation);
        let mut noise = NoiseModel::estimated(problem, &best.errors, correlation_time);
        let mut linearization = problem.linearize(&noise, &best.point, options.difference)?;
        if options.measures_correlation {
            correlation_time =
                measure_correlation(problem, &best.errors, correlation_time, &mut linearization);
            noise.correlation_time = correlation_time;
        }
        let (hessian, gradient) = linearization.equations();
        let linearized_at = best.point.clone();

        // The outlier threshold has moved with the noise, so the point itself is scored again.
        let (mut gain, mut is_exact) = (0.0, false);
        let room = boxes(&problem.variables, &best.point, false);
        let full = bounded_step(&hessian, &gradient, &room);
        let promised = -full.dot(&(&gradient + 0.5 * &hessian * &full));
        // At the noise the quadratic model holds. Any damping would leave the combinations that the
        // data hardly tells where they started, for too small a cost to notice.
        let excess = problem.excess_over_noise(&best.errors);
        let is_at_noise = excess.is_some_and(|own| own <= AT_NOISE);
        for _ in 0..3 {
            let step = |(factor, straight, length): (f64, bool, f64)| {
                let mut damped = hessian.clone();
                damped.set_diagonal(&(hessian.diagonal() * (1.0 + damping * factor)));
                (
                    damping * factor,
                    stepped(
                        &problem.variables,
                        &best.point,
                        &damped,
                        &(length * &gradient),
                        straight,
                    ),
                )
            };
            let mut trials = vec![(damping, best.point.clone())];
            trials.par_extend(STEPS.into_par_iter().map(step));
            if is_at_noise {
                trials[LONG_STRAIGHT].1 = step((0.0, true, 1.0)).1;
            }
            let (dampings, points): (Vec<f64>, _) = trials.into_iter().unzip();
            let mut scored = Evaluation::all(problem, Some(&noise), points)?;
            let costs: Vec<f64> = scored
                .iter()
                .map(|s| problem.cost(&noise, &s.point, &s.errors))
                .collect();
            let winner = lowest(costs.iter().copied());
            if winner > 0 {
                gain = (costs[0] - costs[winner]) / costs[0];
                // A step that gains all that the quadratic model had to give leaves nothing for the next.
                let surprise = (costs[0] - costs[winner] - promised).abs() / costs[winner];
                is_exact = surprise < options.tolerance
                    && gain < options.largest_last_gain
                    && full.amax() < LONGEST_STEP;
                (best, damping) = (scored.swap_remove(winner), dampings[winner].max(1e-9));
                break;
            }
            damping *= 1e3;

            if promised < options.tolerance * costs[0] {
                break;
            }
        }
        history.push(best.errors.clone());
        // Deviations shrink with the noise, and say nothing of a step that its box has cut short.
        let is_last_step = gain < options.largest_last_gain && full.amax() < LONGEST_STEP;
        let converged = is_exact
            || gain < options.tolerance
            || (problem.excess_over_noise(&best.errors)).is_some_and(|own| own < options.enough)
            || (options.measures_correlation
                && is_last_step
                && is_within_deviations(hessian, &linearized_at, &best.point));
        if converged || history.len() >= options.iterations {
            return Ok(Descent {
                best,
                linearization,
                linearized_at,
                noise,
                history,
                converged,
            });
        }
    }
}

/// Whether a step has moved each value by less than its standard deviation. The next would move it by less.
fn is_within_deviations(hessian: DMatrix<f64>, from: &[f64], to: &[f64]) -> bool {
    let variances = definite_inverse(hessian).diagonal();
    (from.iter().zip(to).zip(&variances))
        .all(|((from, to), variance)| (to - from).powi(2) < *variance)
}

/// The correlation time, s, that explains how much the folds disagree. The equations, which were
/// weighed by an `assumed` one, are weighed by it instead.
fn measure_correlation(
    problem: &Problem,
    errors: &Errors,
    assumed: f64,
    linearization: &mut Linearization,
) -> f64 {
    let apart = problem
        .blocks
        .iter()
        .map(|block| block.interval.max(2.0 * block.conditioning.smoothing));
    let shortest = extremes(apart)[0];
    let before = assumed.max(shortest);
    let measured = (before * linearization.design_effect())
        .min(LONGEST_CORRELATION)
        .max(shortest)
        .max(problem.systematic_time(errors));
    linearization.scale_data(before / measured);
    measured
}

/// How far each variable may step. A `straight` step is linear in the physical value.
fn boxes(variables: &[Variable], point: &[f64], straight: bool) -> Vec<(f64, f64)> {
    let room = |(variable, &at): (&Variable, &f64)| variable.room(at, LONGEST_STEP, straight);
    variables.iter().zip(point).map(room).collect()
}

/// Errors grow in proportion to some values, such as friction, and to the logarithm or inverse
/// of others, such as stiffness. So steps are tried along both paths.
fn stepped(
    variables: &[Variable],
    point: &[f64],
    hessian: &DMatrix<f64>,
    gradient: &DVector<f64>,
    straight: bool,
) -> Vec<f64> {
    let step = bounded_step(hessian, gradient, &boxes(variables, point, straight));
    (variables.iter().zip(point).zip(&step))
        .map(|((variable, at), &step)| {
            let step = if straight && variable.is_logarithmic() {
                step.ln_1p()
            } else {
                step
            };
            variable.within_bounds(if step.is_finite() { at + step } else { *at })
        })
        .collect()
}
