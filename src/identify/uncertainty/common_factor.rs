//! Finds joints whose values are known only up to a common factor.
//!
//! Scaling a joint's gains, frictions and armature together changes its motion only through the
//! links' load. On a light wrist that is less than the error of a slope, so it is tried outright.

use super::confidence::{Estimate, Verdict};
use crate::diagnostic::Result;
use crate::identify::least_squares::{Errors, Evaluation, NoiseModel, Problem};
use crate::model::{Domain, Parameter, ParameterType};

const FACTOR: f64 = 1.3;
/// A rise in cost that noise explains, and the share of the cost within which a search stops.
const INSIGNIFICANT: f64 = 2.0;
const UNSEARCHED: f64 = 2e-3;
/// An interval is stretched to at most this many times the factor's step.
const FURTHEST: f64 = 5.0;

const ADVICE: &str = "the joint carries so little that only the ratios of its values show: record efforts too, or the same motion with a known payload";

/// The variables of the joint with this stiffness, each at its scaled value.
fn scaled(problem: &Problem, point: &[f64], stiffness: Parameter) -> Vec<(usize, f64)> {
    use ParameterType::*;
    let joint = stiffness.target;
    let place =
        |kind| (problem.variables.iter()).position(|v| v.members == [Parameter::new(joint, kind)]);
    let authored_damping = Parameter::new(joint, JointDamping).get(&problem.base);
    let kinds = [
        JointStiffness,
        JointDamping,
        JointFriction,
        JointViscousFriction,
        JointArmature,
    ];
    let scale = |kind| {
        let index = place(kind)?;
        let variable = &problem.variables[index];
        // Viscous friction takes the share of a drive damping that stays.
        let stands_in = kind == JointViscousFriction && place(JointDamping).is_none();
        let extra = authored_damping.filter(|_| stands_in).unwrap_or(0.0);
        let value = FACTOR * variable.value(point[index]) + (FACTOR - 1.0) * extra;
        Some((index, variable.coordinate(value)))
    };
    kinds.into_iter().filter_map(scale).collect()
}

/// Makes the values of such joints weak, and stretches their intervals.
pub fn mark_common_factors(
    problem: &Problem,
    noise: &NoiseModel,
    point: &[f64],
    estimates: &mut [(Parameter, Estimate)],
) -> Result<()> {
    let changes: Vec<_> = (estimates.iter())
        .filter(|(parameter, estimate)| {
            parameter.kind == ParameterType::JointStiffness
                && estimate.verdict == Verdict::Identifiable
        })
        .map(|(stiffness, _)| scaled(problem, point, *stiffness))
        .filter(|change| change.len() > 1)
        .collect();
    if changes.is_empty()
        || problem
            .blocks
            .iter()
            .any(|block| block.domain != Domain::Motion)
    {
        return Ok(());
    }
    let mut points = vec![point.to_vec(); changes.len() + 1];
    for (other, change) in points[1..].iter_mut().zip(&changes) {
        for &(variable, at) in change {
            other[variable] = at;
        }
    }
    let errors: Vec<Errors> = Evaluation::all(problem, Some(noise), points)?
        .into_iter()
        .map(|own| own.errors)
        .collect();
    let cost = problem.data_cost(noise, &errors[0]);
    let allowed = INSIGNIFICANT + UNSEARCHED * cost;
    for (change, errors) in changes.iter().zip(&errors[1..]) {
        let rise = problem.data_cost(noise, errors) - cost;
        if rise >= allowed {
            continue;
        }
        let factor = FACTOR.powf((allowed / rise.max(0.0)).sqrt().min(FURTHEST));
        let is_scaled = |parameter: &Parameter| {
            change
                .iter()
                .any(|&(v, _)| problem.variables[v].members == [*parameter])
        };
        for (_, estimate) in estimates
            .iter_mut()
            .filter(|(parameter, _)| is_scaled(parameter))
        {
            if estimate.verdict == Verdict::Identifiable {
                (estimate.verdict, estimate.advice) = (Verdict::Weak, Some(ADVICE.to_owned()));
            }
            let value = estimate.fitted.unwrap_or(0.0);
            let [low, high] = estimate.bounds.unwrap_or([0.0, f64::INFINITY]);
            estimate.reach_to((value / factor).max(low));
            estimate.reach_to((value * factor).min(high));
        }
    }
    Ok(())
}
