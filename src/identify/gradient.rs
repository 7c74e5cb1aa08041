//! The cost's exact gradient, by an adjoint pass whose cost does not grow with the parameters.

use rayon::prelude::*;

use super::part::Signal;
use super::problem::Problem;
use crate::diagnostic::{Code, Diagnostic, Result};

/// Variables reach the kernel's coefficients by a few smooth formulas, which a central difference
/// of this size follows to rounding.
const NUDGE: f64 = 1e-5;

pub fn check_differentiable(problem: &Problem) -> Result<()> {
    let mut actuators = problem
        .base
        .joints
        .iter()
        .filter_map(|joint| joint.actuator.as_ref());
    let obstacle = if actuators.any(|actuator| actuator.network.is_some()) {
        "a neural controller"
    } else if problem
        .parts
        .iter()
        .any(|part| part.trial.contact.is_some())
    {
        "contact"
    } else if problem
        .terms
        .iter()
        .any(|t| t.signal == Signal::EndEffectorPose && t.emphasis > 0.0)
    {
        "a pose residual"
    } else {
        return Ok(());
    };
    Diagnostic::error(
        Code::Optimizer,
        format!("gradients are not taken through {obstacle}"),
    )
    .remedy("use --optimizer auto")
    .fail()
}

/// The gradient of [`Problem::cost`] at each of the points, which one pass must hold.
pub fn gradients(problem: &Problem, points: &[Vec<f64>]) -> Result<Vec<Vec<f64>>> {
    let prior = |point: &Vec<f64>| -> Vec<f64> {
        let pulls = problem.variables.iter().zip(point);
        pulls
            .map(|(v, at)| (at - v.prior_mean) / v.prior_deviation.powi(2))
            .collect()
    };
    let mut gradients: Vec<Vec<f64>> = points.iter().map(prior).collect();
    for (index, part) in problem.parts.iter().enumerate() {
        let terms = &problem.terms[problem.terms_of(index)];
        let scales: Vec<(f64, f64)> = terms
            .iter()
            .map(|t| (problem.weight(t), problem.threshold(t)))
            .collect();
        let slope = |sample: usize, row: usize, predicted: f64| {
            let (weight, threshold) = scales[row];
            weight
                * (predicted - part.measured[sample * scales.len() + row])
                    .clamp(-threshold, threshold)
        };
        let candidates = problem.situated(part, points).1;
        let passes: Vec<_> = (problem
            .stretches
            .par_iter()
            .filter(|(own, _)| *own == index))
        .map(|(_, stretch)| {
            problem.progress.checkpoint()?;
            Ok(part.gradient(stretch, &candidates, &slope))
        })
        .collect::<Result<_>>()?;

        for (lane, (point, gradient)) in points.iter().zip(&mut gradients).enumerate() {
            for (variable, total) in gradient.iter_mut().enumerate() {
                let ends = [NUDGE, -NUDGE].map(|nudge| {
                    let mut nudged = point.clone();
                    nudged[variable] =
                        problem.variables[variable].within_bounds(point[variable] + nudge);
                    nudged
                });
                let (span, moved) = (
                    ends[0][variable] - ends[1][variable],
                    problem.situated(part, &ends).1,
                );
                let changes = moved[0].values().iter().zip(moved[1].values()).enumerate();
                for (slot, (ahead, behind)) in
                    changes.filter(|(_, (ahead, behind))| ahead != behind)
                {
                    let by_slot: f64 = passes.iter().map(|pass| pass[lane].values()[slot]).sum();
                    *total += by_slot * (ahead - behind) / span;
                }
            }
        }
    }
    Ok(gradients)
}
