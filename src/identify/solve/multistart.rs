//! Places to start a local search from, so that a badly authored asset is no trap.

use std::collections::{BTreeMap, BTreeSet};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::levenberg_marquardt::{DescentOptions, descend};
use crate::diagnostic::Result;
use crate::identify::least_squares::{Evaluation, NoiseModel, Problem};
use crate::identify::parameters::Variable;
use crate::identify::residual::Signal;
use crate::model::{Domain, Parameter, ParameterType};
use crate::signal::lowest;

/// With the authored point and the presolve's, these fill four groups of lanes.
const DRAWS: usize = 30;
/// A start whose residual variance is this many times the best one's is not worth a descent.
const HOPELESS: f64 = 30.0;
/// A point in another valley is followed up if it leaves this share of the residual variance.
const CLEARLY_BETTER: f64 = 0.95;
const FIRST_GROUP: usize = 8;
/// A start whose error is below this many times the noise leaves a scan or a multistart nothing to find.
const NEAR_NOISE: f64 = 2.0;
const DESCENTS: usize = 2;
const TRIAL_ITERATIONS: usize = 2;

/// The finite starts, best first: the authored point, the `presolved` one, and the best of a
/// scan with the given seed.
pub fn starting_points(
    problem: &Problem,
    presolved: Option<Vec<f64>>,
    scan: Option<u64>,
) -> Result<Vec<Evaluation>> {
    let mut points = vec![problem.start()];
    points.extend(presolved);
    let given = points.len();
    // A comparison of efforts has one optimum.
    let replays = problem
        .blocks
        .iter()
        .any(|block| block.domain == Domain::Motion);
    let mut random = StdRng::seed_from_u64(scan.unwrap_or(0));
    if scan.is_some() && replays {
        points.extend((0..DRAWS).map(|_| draw(problem, &mut random)));
    }
    let rest = points.split_off(points.len().min(FIRST_GROUP));
    let mut starts = Evaluation::all(problem, None, points)?;
    if starts.len() > given
        && starts[..given]
            .iter()
            .any(|start| is_near_noise(problem, start))
    {
        starts.truncate(given);
    } else if starts.len() > given {
        starts.extend(Evaluation::all(problem, None, rest)?);
        let blend = Evaluation::one(problem, None, best_of_each_joint(problem, &starts))?;
        let mut drawn = starts.split_off(given);
        drawn.push(blend);
        starts.push(drawn.swap_remove(lowest(
            drawn.iter().map(|s| problem.residual_variance(&s.errors)),
        )));
    }
    starts.retain(Evaluation::is_finite);
    starts.sort_by(|a, b| {
        problem
            .residual_variance(&a.errors)
            .total_cmp(&problem.residual_variance(&b.errors))
    });
    Ok(starts)
}

pub fn is_near_noise(problem: &Problem, start: &Evaluation) -> bool {
    let excess = problem.excess_over_noise(&start.errors);
    excess.is_some_and(|excess| excess < NEAR_NOISE)
}

/// Assets tend to be wrong in the same way on every joint, so one draw serves a whole type.
fn draw(problem: &Problem, random: &mut StdRng) -> Vec<f64> {
    let mut levels = BTreeMap::new();
    (problem.variables.iter())
        .map(|variable| {
            let level = levels
                .entry((variable.kind(), variable.members[0].component))
                .or_insert_with(|| {
                    random
                        .random_bool(0.7)
                        .then(|| random.random_range(-1.0..1.0))
                });
            match (variable.typical, *level) {
                (Some((centre, range)), Some(level)) => {
                    variable.within_bounds(centre + range * level)
                }
                _ => variable.start,
            }
        })
        .collect()
}

/// Gives each joint its values from the point at which that joint erred least.
fn best_of_each_joint(problem: &Problem, scored: &[Evaluation]) -> Vec<f64> {
    let mut point = problem.start();
    for (index, variable) in problem.variables.iter().enumerate() {
        let residual_variance = |candidate: &Evaluation| -> f64 {
            let own = problem
                .channels
                .iter()
                .zip(&candidate.errors)
                .filter(|(channel, _)| {
                    channel.emphasis > 0.0
                        && variable.members.iter().any(|m| m.target == channel.subject)
                });
            own.map(|(channel, error)| channel.emphasis * (error + 1e-30).ln())
                .sum()
        };
        if variable.typical.is_some() {
            point[index] = scored[lowest(scored.iter().map(residual_variance))].point[index];
        }
    }
    point
}

/// Descends a little from the best `starts` that have a chance, and returns the winner.
pub fn multistart(problem: &Problem, mut starts: Vec<Evaluation>) -> Result<Evaluation> {
    let best = problem.residual_variance(&starts[0].errors);
    starts.retain(|start| problem.residual_variance(&start.errors) <= HOPELESS * best);
    starts.truncate(DESCENTS);
    if starts.len() > 1 {
        let mut points = Vec::new();
        for start in starts {
            let reached = descend(problem, start, DescentOptions::search(TRIAL_ITERATIONS))?.best;
            if is_near_noise(problem, &reached) {
                return Ok(reached);
            }
            points.push(reached.point);
        }
        starts = Evaluation::all(problem, None, points)?;
    }
    Ok(starts.swap_remove(lowest(
        starts
            .iter()
            .map(|start| problem.residual_variance(&start.errors)),
    )))
}

/// Breakaway is all or nothing and a joint bounces off a limit, so the cost has steps and ripples
/// that no slope sees past. Tries a grid of each such variable in turn, and returns a better point
/// if there is one.
pub fn scan_rough(
    problem: &Problem,
    noise: &NoiseModel,
    from: &Evaluation,
) -> Result<Option<Evaluation>> {
    let mut best = from.clone();
    for (index, variable) in problem.variables.iter().enumerate() {
        let lines = if variable.kind() == ParameterType::JointStaticFriction {
            // Sliding friction is tried too, at the same breakaway: the two trade along a ridge.
            let twin = Parameter::new(variable.members[0].target, ParameterType::JointFriction);
            let twin = problem.variables.iter().position(|v| v.members[0] == twin);
            [(Some(index), 0.3), (Some(index), 0.04), (twin, 0.015)]
        } else if variable.kind() == ParameterType::JointLimits {
            [0.3, 0.04, 0.005].map(|spacing| (Some(index), spacing))
        } else {
            continue;
        };
        for (moved, spacing) in lines
            .into_iter()
            .filter_map(|(moved, spacing)| Some((moved?, spacing)))
        {
            let points = (-12..12).map(|offset| {
                let (mut point, own) = (best.point.clone(), &problem.variables[moved]);
                point[moved] = own.within_bounds(point[moved] + spacing * f64::from(offset));
                if moved != index {
                    let excess = variable.value(point[index]) + own.value(best.point[moved])
                        - own.value(point[moved]);
                    point[index] = variable.within_bounds(variable.coordinate(excess.max(0.0)));
                }
                point
            });
            let mut grid = Evaluation::all(problem, Some(noise), points.collect())?;
            best = grid.swap_remove(lowest(
                grid.iter()
                    .map(|s| problem.cost(noise, &s.point, &s.errors)),
            ));
        }
    }
    Ok((best.point != from.point).then_some(best))
}

/// Where the model lacks something, a whole type of value can sit in a valley in which it imitates
/// that. Tries each type at a few multiples of its values, and like joints at the values of the
/// one that errs least. Returns a clearly better point.
pub fn scan_types(
    problem: &Problem,
    noise: &NoiseModel,
    from: &Evaluation,
) -> Result<Option<Evaluation>> {
    const FACTORS: [f64; 3] = [0.25, 0.5, 2.0];
    let is_scanned = |own: &Variable| {
        own.typical.is_some() && own.is_logarithmic() && !own.kind().is_threshold()
    };
    let kinds: BTreeSet<ParameterType> = problem
        .variables
        .iter()
        .filter(|own| is_scanned(own))
        .map(Variable::kind)
        .collect();
    let scaled = |kind: ParameterType, factor: f64| -> Vec<f64> {
        let moved = |(own, &at): (&Variable, &f64)| {
            if own.kind() == kind && is_scanned(own) {
                own.within_bounds(own.coordinate(factor * own.value(at)))
            } else {
                at
            }
        };
        problem
            .variables
            .iter()
            .zip(&from.point)
            .map(moved)
            .collect()
    };
    let others = kinds
        .into_iter()
        .flat_map(|kind| FACTORS.map(|factor| scaled(kind, factor)));
    let mut tried = Evaluation::all(
        problem,
        Some(noise),
        [from.point.clone()]
            .into_iter()
            .chain(others)
            .chain([like_the_best(problem, from)])
            .collect(),
    )?;
    let variances: Vec<f64> = tried
        .iter()
        .map(|own| problem.residual_variance(&own.errors))
        .collect();
    let best = lowest(variances.iter().copied());
    Ok((variances[best] < CLEARLY_BETTER * variances[0]).then(|| tried.swap_remove(best)))
}

/// The point with each joint's values taken from the one of its family that errs least.
fn like_the_best(problem: &Problem, from: &Evaluation) -> Vec<f64> {
    let variables = &problem.variables;
    let error = |index: usize| {
        let joint = variables[index].members[0].target;
        problem.rmse_of(&from.errors, |own| {
            own.signal == Signal::Position && own.subject == joint
        })
    };
    let borrowed = |(index, variable): (usize, &Variable)| {
        let Some(family) = variable.family.filter(|_| variable.is_absolute()) else {
            return from.point[index];
        };
        let alike = (0..variables.len()).filter(|&other| {
            variables[other]
                .family
                .is_some_and(|own| own.founder == family.founder)
        });
        let best = alike
            .min_by(|&a, &b| error(a).total_cmp(&error(b)))
            .unwrap_or(index);
        variable.within_bounds(variable.coordinate(variables[best].value(from.point[best])))
    };
    variables.iter().enumerate().map(borrowed).collect()
}
