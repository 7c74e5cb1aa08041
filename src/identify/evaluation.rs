//! Takes a problem's points through the lanes, for their errors or their normal equations.

use nalgebra::{DMatrix, DMatrixView, DVector};
use rayon::prelude::*;

use super::normal::{Fold, Linearization};
use super::part::{Candidates, Stretch};
use super::problem::{Errors, Problem};
use crate::diagnostic::Result;
use crate::dynamics::{Block, Coefficients};
use crate::model::Articulation;

/// The recordings are cut into about this many folds, whose disagreement gives the intervals.
const FOLDS: f64 = 24.0;
/// Candidates per task when only costs are wanted.
const BATCH: usize = 8;

impl Problem<'_> {
    /// Evaluates all the points together, through the lanes.
    pub fn errors(&self, points: &[Vec<f64>]) -> Result<Vec<Errors>> {
        // Without contact a part reads only offsets from a robot itself, and no trial changes those.
        let robots: Vec<Articulation> = points.par_iter().map(|point| self.robot(point)).collect();
        let coefficients: Vec<Vec<Coefficients>> = (self.parts.par_iter())
            .map(|part| {
                let of = |robot: &Articulation| Coefficients::new(part.mechanism(), robot);
                let own = |robot: &Articulation| {
                    if part.trial.has_conditions() {
                        of(&part.trial.situate(robot.clone()))
                    } else {
                        of(robot)
                    }
                };
                robots.par_iter().map(own).collect()
            })
            .collect();
        let firsts = (0..points.len()).step_by(BATCH);
        let tasks: Vec<_> = firsts
            .flat_map(|first| self.stretches.iter().map(move |s| (first, s)))
            .collect();
        let sums: Vec<Vec<Errors>> = (tasks.par_iter())
            .map(|&(first, (part, stretch))| {
                self.progress.checkpoint()?;
                let batch = first..points.len().min(first + BATCH);
                let (trial, own) = (self.parts[*part].trial, &robots[batch.clone()]);
                let situate = |robot: &Articulation| trial.situate(robot.clone());
                let situated: Option<Vec<_>> =
                    (trial.contact.is_some()).then(|| own.iter().map(situate).collect());
                let candidates = Candidates {
                    robots: situated.as_deref().unwrap_or(own),
                    coefficients: &coefficients[*part][batch],
                };
                Ok(self.stretch_errors(*part, stretch, candidates))
            })
            .collect::<Result<_>>()?;

        // Summed in a fixed order, so that the result does not depend on the threads.
        let mut all = vec![vec![0.0; self.terms.len()]; points.len()];
        for (&(first, (part, _)), sums) in tasks.iter().zip(sums) {
            for (errors, sums) in all[first..].iter_mut().zip(sums) {
                for (total, sum) in errors[self.terms_of(*part)].iter_mut().zip(sums) {
                    *total += sum;
                }
            }
        }
        Ok(all)
    }

    fn stretch_errors(
        &self,
        index: usize,
        stretch: &Stretch,
        candidates: Candidates,
    ) -> Vec<Errors> {
        let (part, terms) = (self.parts[index], &self.terms[self.terms_of(index)]);
        let thresholds: Vec<f64> = terms.iter().map(|term| self.threshold(term)).collect();
        let mut sums = vec![[0.0; BATCH]; terms.len()];
        let finite = part.predict_for_fit(stretch, candidates, &mut |block| {
            let measured = part.measured[block.samples.start * terms.len()..].chunks(terms.len());
            for (rows, measured) in block
                .values
                .chunks(terms.len() * block.stride)
                .zip(measured)
            {
                let rows = rows
                    .chunks_exact(block.stride)
                    .zip(measured.iter().zip(&thresholds));
                for (sums, (row, (&measured, &threshold))) in sums.iter_mut().zip(rows) {
                    // A known length lets the usual case be vectorised.
                    match row.first_chunk::<BATCH>() {
                        Some(full) => add_losses(sums, full, measured, threshold),
                        None => add_losses(sums, row, measured, threshold),
                    }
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

    /// The normal equations at `point`, from forward differences of the given `step`.
    pub fn linearize(&self, point: &[f64], step: f64) -> Result<Linearization> {
        let step = (self.parts.iter().map(|part| part.least_difference())).fold(step, f64::max);
        // Each part is differentiated only by the variables that it shows.
        let nudged: Vec<_> = (self.parts.par_iter())
            .map(|part| {
                let shown: Vec<usize> = (0..point.len())
                    .filter(|&v| {
                        self.variables[v]
                            .members
                            .iter()
                            .any(|&member| part.shows(member))
                    })
                    .collect();
                let mut points = vec![point.to_vec(); shown.len() + 1];
                for (nudged, &variable) in points[1..].iter_mut().zip(&shown) {
                    nudged[variable] += step;
                }
                (shown, self.situated(part, &points))
            })
            .collect();
        let products: Vec<_> = (self.stretches.par_iter())
            .map(|(part, stretch)| {
                self.progress.checkpoint()?;
                let (robots, coefficients) = &nudged[*part].1;
                Ok(self.stretch_products(
                    *part,
                    stretch,
                    Candidates {
                        robots,
                        coefficients,
                    },
                ))
            })
            .collect::<Result<_>>()?;

        let size = point.len();
        let mut folds: Vec<Fold> = Vec::new();
        for ((part, _), products) in self.stretches.iter().zip(products) {
            let (shown, trial) = (&nudged[*part].0, self.parts[*part].trial);
            let recording = self.parts.iter().position(|p| std::ptr::eq(p.trial, trial));
            for (index, product) in products {
                let key = (recording.unwrap_or(0), index);
                let known = folds
                    .iter()
                    .rposition(|fold| (fold.recording, fold.index) == key);
                let place = known.unwrap_or_else(|| {
                    folds.push(Fold {
                        recording: key.0,
                        index,
                        hessian: DMatrix::zeros(size, size),
                        gradient: DVector::zeros(size),
                        squares: 0.0,
                    });
                    folds.len() - 1
                });
                let fold = &mut folds[place];
                fold.squares += product[(0, 0)];
                for (a, &row) in shown.iter().enumerate() {
                    fold.gradient[row] += product[(a + 1, 0)] / step;
                    for (b, &column) in shown.iter().enumerate() {
                        fold.hessian[(row, column)] += product[(a + 1, b + 1)] / (step * step);
                    }
                }
            }
        }
        Ok(Linearization::new(&self.variables, point, folds))
    }

    /// For each fold that the stretch touches, AᵀA, where A's first column is the first
    /// candidate's weighted residuals and the others are the other candidates' changes in them.
    fn stretch_products(
        &self,
        index: usize,
        stretch: &Stretch,
        candidates: Candidates,
    ) -> Vec<(usize, DMatrix<f64>)> {
        let (part, terms) = (self.parts[index], &self.terms[self.terms_of(index)]);
        let scales: Vec<(f64, f64)> = terms
            .iter()
            .map(|t| (self.weight(t).sqrt(), self.threshold(t)))
            .collect();
        let folds = (FOLDS * self.share(part)).ceil() as usize;
        let (width, mut products) = (candidates.robots.len(), Vec::<(usize, DMatrix<f64>)>::new());
        let finite = part.predict_for_fit(stretch, candidates, &mut |block| {
            let Block {
                samples,
                stride,
                values,
            } = block;
            let (mut first, mut kept) = (0, 0);
            for sample in samples.clone() {
                for (term, &(scale, threshold)) in
                    scales.iter().enumerate().filter(|(_, s)| s.0 > 0.0)
                {
                    // Rows that are not compared are squeezed out on the way.
                    let from = ((sample - samples.start) * terms.len() + term) * stride;
                    if from != kept * stride {
                        values.copy_within(from..from + stride, kept * stride);
                    }
                    let row = &mut values[kept * stride..][..width];
                    let (predicted, residual) =
                        (row[0], row[0] - part.measured[sample * terms.len() + term]);
                    let scale = if residual.abs() > threshold {
                        scale * (threshold / residual.abs()).sqrt()
                    } else {
                        scale
                    };
                    for value in row.iter_mut() {
                        *value = (*value - predicted) * scale;
                    }
                    row[0] = residual * scale;
                    kept += 1;
                }
                let fold_of = |sample: usize| sample * folds / part.samples();
                if kept > first
                    && (sample + 1 == samples.end || fold_of(sample + 1) != fold_of(sample))
                {
                    if products.last().is_none_or(|last| last.0 != fold_of(sample)) {
                        products.push((fold_of(sample), DMatrix::zeros(width, width)));
                    }
                    let (rows, last) = (&values[first * stride..], products.len() - 1);
                    let matrix =
                        DMatrixView::from_slice_with_strides(rows, kept - first, width, stride, 1);
                    let transposed =
                        DMatrixView::from_slice_with_strides(rows, width, kept - first, 1, stride);
                    products[last].1.gemm(1.0, &transposed, &matrix, 1.0);
                    first = kept;
                }
            }
        });
        // A nudge that diverges says nothing of the slope.
        for (lane, _) in finite.iter().enumerate().filter(|(_, finite)| !**finite) {
            for (_, product) in &mut products {
                product.fill_row(lane, 0.0);
                product.fill_column(lane, 0.0);
            }
        }
        products
    }
}

/// Adds twice Huber's loss of each lane's residual.
#[inline(always)]
fn add_losses(sums: &mut [f64; BATCH], predicted: &[f64], measured: f64, threshold: f64) {
    for (sum, predicted) in sums.iter_mut().zip(predicted) {
        let size = (predicted - measured).abs();
        let inlier = if size < threshold { size } else { threshold };
        *sum += inlier * (2.0 * size - inlier);
    }
}
