//! The cost's exact gradient, by an adjoint pass whose cost does not grow with the parameters.

use rayon::prelude::*;

use super::noise::NoiseModel;
use super::prior::PriorEquations;
use super::problem::{Problem, WeightedChannel};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::dynamics::Coefficients;
use crate::identify::residual::{ResidualBlock, Signal};
use crate::model::Articulation;

/// Variables reach the kernel's coefficients by a few smooth formulas, which a central difference
/// of this size follows to rounding.
const DIFFERENCE: f64 = 1e-5;

fn refusal(obstacle: &str) -> Error {
    let message = format!("gradients are not taken through {obstacle}");
    Diagnostic::error(Code::Optimizer, message)
        .remedy("use --optimizer auto")
        .into()
}

fn check_differentiable(problem: &Problem) -> Result<()> {
    let mut actuators = problem.base.joints.iter().flat_map(|joint| &joint.actuator);
    let is_pose =
        |own: &WeightedChannel| own.signal == Signal::EndEffectorPose && own.emphasis > 0.0;
    if actuators.any(|actuator| actuator.network().is_some()) {
        Err(refusal("a neural controller"))
    } else if problem.channels.iter().any(is_pose) {
        Err(refusal("a pose residual"))
    } else {
        Ok(())
    }
}

/// The points' coefficients in a block.
fn coefficients(
    problem: &Problem,
    block: &ResidualBlock,
    points: &[Vec<f64>],
) -> Vec<Coefficients> {
    let robots: Vec<Articulation> = points.iter().map(|point| problem.robot(point)).collect();
    block.prepare(&robots).coefficients
}

/// The gradient of [`Problem::cost`] at each of the points, which one pass must hold.
pub fn gradients(
    problem: &Problem,
    noise: &NoiseModel,
    points: &[Vec<f64>],
) -> Result<Vec<Vec<f64>>> {
    check_differentiable(problem)?;
    let prior = |point: &Vec<f64>| {
        PriorEquations::at(&problem.variables, point)
            .gradient
            .as_slice()
            .to_vec()
    };
    let mut gradients: Vec<Vec<f64>> = points.iter().map(prior).collect();
    for (index, block) in problem.blocks.iter().enumerate() {
        let scales: Vec<(f64, f64)> = problem
            .channels_of(index)
            .map(|own| (problem.weight(noise, own), noise.threshold(own)))
            .collect();
        let slope = |sample: usize, row: usize, predicted: f64| {
            let (weight, threshold) = scales[row];
            weight
                * (predicted - block.measured[sample * scales.len() + row])
                    .clamp(-threshold, threshold)
        };
        let candidates = coefficients(problem, block, points);
        let passes: Vec<_> = (problem.windows.par_iter().filter(|(own, _)| *own == index))
            .map(|(_, window)| {
                problem.progress.checkpoint()?;
                block.gradient(window, &candidates, &slope).map_err(refusal)
            })
            .collect::<Result<_>>()?;

        for (lane, (point, gradient)) in points.iter().zip(&mut gradients).enumerate() {
            for (variable, total) in gradient.iter_mut().enumerate() {
                let ends = [DIFFERENCE, -DIFFERENCE].map(|step| {
                    let mut moved = point.clone();
                    moved[variable] =
                        problem.variables[variable].within_bounds(point[variable] + step);
                    moved
                });
                let (span, moved) = (
                    ends[0][variable] - ends[1][variable],
                    coefficients(problem, block, &ends),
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
