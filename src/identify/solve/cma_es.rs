//! The covariance matrix adaptation evolution strategy, with Hansen's default constants.
//!
//! The libraries that have bounds evaluate one candidate at a time, which would waste the lanes.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::strategy::{Strategy, expected_distance};
use crate::diagnostic::Result;
use crate::identify::least_squares::{Evaluation, Problem};

const FIRST_STEP: f64 = 0.6;
/// It has converged when no direction is searched further than this.
const LAST_STEP: f64 = 3e-3;

#[derive(Serialize, Deserialize)]
pub struct Cma {
    mean: Vec<f64>,
    step: f64,
    /// Column by column.
    covariance: Vec<f64>,
    step_path: Vec<f64>,
    covariance_path: Vec<f64>,
}

impl Strategy for Cma {
    const ROUNDS_PER_ITERATION: usize = 15;

    fn new(problem: &Problem, starts: &[Evaluation]) -> Result<Self> {
        let variances: Vec<f64> = problem
            .variables
            .iter()
            .map(|v| expected_distance(v).powi(2))
            .collect();
        Ok(Self {
            mean: starts[0].point.clone(),
            step: FIRST_STEP,
            step_path: vec![0.0; variances.len()],
            covariance_path: vec![0.0; variances.len()],
            covariance: DMatrix::from_diagonal(&variances.into())
                .as_slice()
                .to_vec(),
        })
    }

    fn advance(
        &mut self,
        problem: &Problem,
        _: f64,
        random: &mut StdRng,
    ) -> Result<Vec<Evaluation>> {
        let size = self.mean.len();
        let (mean, mut covariance) = (
            DVector::from_column_slice(&self.mean),
            DMatrix::from_column_slice(size, size, &self.covariance),
        );
        let eigen = covariance.clone().symmetric_eigen();
        let lengths = eigen.eigenvalues.map(|value| value.max(1e-20).sqrt());
        if self.step * lengths.max() < LAST_STEP {
            return Ok(Vec::new());
        }

        // Draw a population. One beyond a bound is tried on it, and ranked lower for the distance.
        let population = (size + 8).next_multiple_of(8).min(64);
        let draws: Vec<DVector<f64>> = (0..population)
            .map(|_| DVector::from_fn(size, |_, _| random.sample(StandardNormal)))
            .collect();
        let moves: Vec<DVector<f64>> = draws
            .iter()
            .map(|draw| &eigen.eigenvectors * draw.component_mul(&lengths))
            .collect();
        let wanted: Vec<DVector<f64>> = moves
            .iter()
            .map(|shift| &mean + shift * self.step)
            .collect();
        let bounded = |point: &DVector<f64>| {
            problem
                .variables
                .iter()
                .zip(point)
                .map(|(v, &at)| v.within_bounds(at))
                .collect()
        };
        let tried = Evaluation::all(problem, None, wanted.iter().map(bounded).collect())?;
        let merits: Vec<f64> = (tried.iter().zip(&wanted))
            .map(|(scored, wanted)| {
                let beyond = (wanted - DVector::from_column_slice(&scored.point)).norm_squared();
                problem.profile_cost(&scored.point, &scored.errors) + 10.0 * beyond
            })
            .collect();
        let mut order: Vec<usize> = (0..population).collect();
        order.sort_by(|&a, &b| merits[a].total_cmp(&merits[b]));

        // The better half, weighted by rank, moves the mean.
        let weights = DVector::from_fn(population / 2, |rank, _| {
            ((population as f64 + 1.0) / 2.0 / (rank as f64 + 1.0)).ln()
        });
        let weights = &weights / weights.sum();
        let blend = |all: &[DVector<f64>]| {
            (order.iter().zip(&weights)).fold(&mean * 0.0, |sum, (&k, &w)| sum + &all[k] * w)
        };
        let (shift, whitened) = (blend(&moves), &eigen.eigenvectors * blend(&draws));
        self.mean = (&mean + &shift * self.step).as_slice().to_vec();

        // The paths remember where it has been going, and adapt the step and the shape.
        let (n, parents) = (size as f64, 1.0 / weights.norm_squared());
        let step_rate = (parents + 2.0) / (n + parents + 5.0);
        let path_rate = (4.0 + parents / n) / (n + 4.0 + 2.0 * parents / n);
        let follow = |path: &[f64], rate: f64, latest: &DVector<f64>| {
            DVector::from_column_slice(path) * (1.0 - rate)
                + latest * (rate * (2.0 - rate) * parents).sqrt()
        };
        let step_path = follow(&self.step_path, step_rate, &whitened);
        let haste = step_path.norm() / (n.sqrt() * (1.0 - 0.25 / n + 1.0 / (21.0 * n * n)));
        let steady = f64::from(u8::from(haste < 1.4 + 2.0 / (n + 1.0)));
        let path = follow(&self.covariance_path, path_rate, &(shift * steady));
        let rank_one = 2.0 / ((n + 1.3).powi(2) + parents);
        let rank_many = (2.0 * (parents - 2.0 + 1.0 / parents) / ((n + 2.0).powi(2) + parents))
            .min(1.0 - rank_one);
        covariance.ger(rank_one, &path, &path, 1.0 - rank_one - rank_many);
        for (&member, &weight) in order.iter().zip(&weights) {
            covariance.ger(rank_many * weight, &moves[member], &moves[member], 1.0);
        }
        let damping = 1.0 + step_rate + 2.0 * (((parents - 1.0) / (n + 1.0)).sqrt() - 1.0).max(0.0);
        self.step = (self.step * (step_rate / damping * (haste - 1.0)).exp()).min(1e3);
        self.covariance = covariance.as_slice().to_vec();
        (self.step_path, self.covariance_path) =
            (step_path.as_slice().to_vec(), path.as_slice().to_vec());
        Ok(tried)
    }
}
