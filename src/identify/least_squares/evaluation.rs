//! Takes candidates through the lanes, for their sums of squared residuals.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::noise::{ASSUMED_CORRELATION, NoiseModel};
use super::problem::{Errors, Problem};
use crate::diagnostic::Result;
use crate::dynamics::Precision;
use crate::identify::residual::{Candidates, Prepared, ShootingWindow};
use crate::model::Articulation;

/// The noise has settled when estimating it again leaves this share of its variance.
const SETTLED: f64 = 0.9;
/// Candidates per task when only costs are wanted. Single precision takes twice as many.
const BATCH: usize = 8;

/// A point and what it scored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    pub point: Vec<f64>,
    pub errors: Errors,
}

impl Evaluation {
    /// With a `noise`, its outliers count linearly. Without one, errors are plain sums of squares.
    pub fn all(
        problem: &Problem,
        noise: Option<&NoiseModel>,
        points: Vec<Vec<f64>>,
    ) -> Result<Vec<Self>> {
        let robots: Vec<Articulation> = points
            .par_iter()
            .map(|point| problem.robot(point))
            .collect();
        let scored = points.into_iter().zip(problem.errors(noise, &robots)?);
        Ok(scored
            .map(|(point, errors)| Self { point, errors })
            .collect())
    }

    pub fn one(problem: &Problem, noise: Option<&NoiseModel>, point: Vec<f64>) -> Result<Self> {
        Ok(Self::all(problem, noise, vec![point])?.swap_remove(0))
    }

    /// With outliers counted by the noise of these very errors, which is sought from a `near` one.
    pub fn settled(problem: &Problem, near: Option<&NoiseModel>, point: Vec<f64>) -> Result<Self> {
        let mut found = Self::one(problem, near, point)?;
        while found.is_finite() && near.is_none() && problem.weights.robust {
            let noise = NoiseModel::estimated(problem, &found.errors, ASSUMED_CORRELATION);
            let before = problem.residual_variance(&found.errors);
            found = Self::one(problem, Some(&noise), found.point)?;
            if problem.residual_variance(&found.errors) >= SETTLED * before {
                break;
            }
        }
        Ok(found)
    }

    pub fn is_finite(&self) -> bool {
        self.errors.iter().all(|error| error.is_finite())
    }
}

impl Problem<'_> {
    /// Evaluates all the robots together, through the lanes.
    pub fn errors(
        &self,
        noise: Option<&NoiseModel>,
        robots: &[Articulation],
    ) -> Result<Vec<Errors>> {
        let prepared: Vec<Prepared> = self
            .blocks
            .par_iter()
            .map(|block| block.prepare(robots))
            .collect();
        let width = match self.precision {
            Precision::Single => 2 * BATCH,
            Precision::Double => BATCH,
        };
        let firsts = (0..robots.len()).step_by(width);
        let tasks: Vec<_> = firsts
            .flat_map(|first| self.windows.iter().map(move |s| (first, s)))
            .collect();
        let sums: Vec<Vec<Errors>> = (tasks.par_iter())
            .map(|&(first, (block, window))| {
                self.progress.checkpoint()?;
                let batch = first..robots.len().min(first + width);
                let candidates = Candidates {
                    precision: self.precision_of(*block),
                    ..prepared[*block].batch(batch)
                };
                Ok(self.window_errors(*block, window, candidates, noise))
            })
            .collect::<Result<_>>()?;

        // Summed in a fixed order, so that the result does not depend on the threads.
        let mut all = vec![vec![0.0; self.channels.len()]; robots.len()];
        for (&(first, (block, _)), sums) in tasks.iter().zip(sums) {
            for (errors, sums) in all[first..].iter_mut().zip(sums) {
                for (total, sum) in errors[self.channels_of(*block)].iter_mut().zip(sums) {
                    *total += sum;
                }
            }
        }
        Ok(all)
    }

    fn window_errors(
        &self,
        index: usize,
        window: &ShootingWindow,
        candidates: Candidates,
        noise: Option<&NoiseModel>,
    ) -> Vec<Errors> {
        let (block, channels) = (self.blocks[index], &self.channels[self.channels_of(index)]);
        let thresholds: Vec<f64> = self
            .channels_of(index)
            .map(|channel| noise.map_or(f64::INFINITY, |own| own.threshold(channel)))
            .collect();
        let mut sums = vec![[0.0; 2 * BATCH]; channels.len()];
        let finite = block.predict_for_fit(window, candidates, &mut |output| {
            let measured =
                block.measured[output.samples.start * channels.len()..].chunks(channels.len());
            for (rows, measured) in output
                .values
                .chunks(channels.len() * output.stride)
                .zip(measured)
            {
                let rows = rows
                    .chunks_exact(output.stride)
                    .zip(measured.iter().zip(&thresholds));
                for (sums, (row, (&measured, &threshold))) in sums.iter_mut().zip(rows) {
                    // A known length lets the usual case be vectorised.
                    let (full, rest) = row.as_chunks::<BATCH>();
                    let (sums, others) = sums.split_at_mut(full.len() * BATCH);
                    for (sums, full) in sums.as_chunks_mut::<BATCH>().0.iter_mut().zip(full) {
                        add_losses(sums, full, measured, threshold);
                    }
                    add_losses(others, rest, measured, threshold);
                }
            }
        });
        let of_lane = |(lane, finite): (usize, bool)| {
            let valid = finite && sums.iter().all(|sum| sum[lane].is_finite());
            sums.iter()
                .map(|sum| if valid { sum[lane] } else { f64::INFINITY })
                .collect()
        };
        finite.into_iter().enumerate().map(of_lane).collect()
    }
}

/// Adds twice Huber's loss of each lane's residual.
#[inline(always)]
fn add_losses(sums: &mut [f64], predicted: &[f64], measured: f64, threshold: f64) {
    for (sum, predicted) in sums.iter_mut().zip(predicted) {
        let size = (predicted - measured).abs();
        let inlier = if size < threshold { size } else { threshold };
        *sum += inlier * (2.0 * size - inlier);
    }
}
