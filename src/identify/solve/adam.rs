//! Adam on exact gradients, from one start in each lane.

use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::strategy::{Strategy, expected_distance};
use crate::diagnostic::Result;
use crate::dynamics::GRADIENT_LANES;
use crate::identify::least_squares::{
    ASSUMED_CORRELATION, Evaluation, NoiseModel, Problem, gradients,
};
use crate::identify::parameters::Variable;
use crate::signal::lowest;

/// The first step of each lane, in units of a variable's reach. Steps then shrink to nothing.
const RATES: [f64; GRADIENT_LANES] = [0.15, 0.08, 0.3, 0.02];
const MOMENTUM: f64 = 0.8;
const MEMORY: f64 = 0.95;

#[derive(Serialize, Deserialize)]
pub struct Adam {
    lanes: Vec<Lane>,
    steps: i32,
}

#[derive(Serialize, Deserialize)]
struct Lane {
    /// The last point that stayed finite.
    at: Evaluation,
    /// Running means of each variable's slope, and of its square.
    moments: Vec<(f64, f64)>,
}

impl Strategy for Adam {
    const ROUNDS_PER_ITERATION: usize = 4;

    fn new(_: &Problem, starts: &[Evaluation]) -> Result<Self> {
        let lanes = starts
            .iter()
            .cycle()
            .take(GRADIENT_LANES)
            .map(|start| Lane {
                at: start.clone(),
                moments: vec![(0.0, 0.0); start.point.len()],
            });
        Ok(Self {
            lanes: lanes.collect(),
            steps: 0,
        })
    }

    fn advance(&mut self, problem: &Problem, done: f64, _: &mut StdRng) -> Result<Vec<Evaluation>> {
        let best = lowest(
            self.lanes
                .iter()
                .map(|lane| problem.residual_variance(&lane.at.errors)),
        );
        let noise =
            NoiseModel::estimated(problem, &self.lanes[best].at.errors, ASSUMED_CORRELATION)
                .without_outliers();
        // Friction of exactly zero is no constraint at all, and so has no slope.
        let inside =
            |(variable, at): (&Variable, &f64)| variable.within_bounds(at.max(variable.low + 1e-4));
        let mut points: Vec<Vec<f64>> = self
            .lanes
            .iter()
            .map(|lane| {
                problem
                    .variables
                    .iter()
                    .zip(&lane.at.point)
                    .map(inside)
                    .collect()
            })
            .collect();
        let slopes = gradients(problem, &noise, &points)?;
        self.steps += 1;
        let cooling = 0.5 * (1.0 + (std::f64::consts::PI * done).cos());
        for ((lane, point), (slopes, rate)) in self
            .lanes
            .iter_mut()
            .zip(&mut points)
            .zip(slopes.iter().zip(RATES))
        {
            for (index, variable) in problem.variables.iter().enumerate() {
                let slope = if slopes[index].is_finite() {
                    slopes[index]
                } else {
                    0.0
                };
                let (first, second) = &mut lane.moments[index];
                *first += (1.0 - MOMENTUM) * (slope - *first);
                *second += (1.0 - MEMORY) * (slope * slope - *second);
                let size = (*second / (1.0 - MEMORY.powi(self.steps))).sqrt() + 1e-12;
                let step = rate * cooling * expected_distance(variable) * *first
                    / (1.0 - MOMENTUM.powi(self.steps))
                    / size;
                point[index] = variable.within_bounds(point[index] - step);
            }
        }
        let tried = Evaluation::all(problem, None, points)?;
        for (lane, scored) in self
            .lanes
            .iter_mut()
            .zip(&tried)
            .filter(|(_, s)| s.is_finite())
        {
            lane.at = scored.clone();
        }
        Ok(tried)
    }
}
