//! The Jacobian by finite differences, one variable to a lane, summed into normal equations.

use nalgebra::{DMatrix, DMatrixView, DVector};
use rayon::prelude::*;

use super::noise::NoiseModel;
use super::normal_equations::{Fold, Linearization};
use super::problem::Problem;
use crate::diagnostic::Result;
use crate::dynamics::Block;
use crate::identify::residual::{Candidates, Prepared, ShootingWindow};
use crate::model::Articulation;

/// The recordings are cut into about this many folds, whose disagreement gives the intervals.
const FOLDS: f64 = 24.0;

impl Problem<'_> {
    /// The normal equations at `point`, from forward differences of the given `step`.
    pub fn linearize(&self, noise: &NoiseModel, point: &[f64], step: f64) -> Result<Linearization> {
        let step = (self
            .blocks
            .iter()
            .map(|block| block.conditioning.least_difference))
        .fold(step, f64::max);
        // Each block is differentiated only by the variables that it shows.
        let stepped: Vec<(Vec<usize>, Vec<Articulation>)> = (self.blocks.par_iter())
            .map(|block| {
                let shown: Vec<usize> = (0..point.len())
                    .filter(|&v| {
                        self.variables[v]
                            .members
                            .iter()
                            .any(|&member| block.shows(member))
                    })
                    .collect();
                let mut points = vec![point.to_vec(); shown.len() + 1];
                for (moved, &variable) in points[1..].iter_mut().zip(&shown) {
                    moved[variable] += step;
                }
                (
                    shown,
                    points.iter().map(|point| self.robot(point)).collect(),
                )
            })
            .collect();
        let prepared: Vec<Prepared> = (self.blocks.par_iter().zip(&stepped))
            .map(|(block, (_, robots))| block.prepare(robots))
            .collect();
        let products: Vec<_> = (self.windows.par_iter())
            .map(|(block, window)| {
                self.progress.checkpoint()?;
                Ok(self.window_products(*block, window, prepared[*block].all(), noise))
            })
            .collect::<Result<_>>()?;

        let size = point.len();
        let mut folds: Vec<Fold> = Vec::new();
        for ((block, _), products) in self.windows.iter().zip(products) {
            let (shown, experiment) = (&stepped[*block].0, self.blocks[*block].experiment);
            let recording = self
                .blocks
                .iter()
                .position(|p| std::ptr::eq(p.experiment, experiment));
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

    /// For each fold that the window touches, AᵀA, where A's first column is the first
    /// candidate's weighted residuals and the others are the other candidates' changes in them.
    fn window_products(
        &self,
        index: usize,
        window: &ShootingWindow,
        candidates: Candidates,
        noise: &NoiseModel,
    ) -> Vec<(usize, DMatrix<f64>)> {
        let (block, channels) = (self.blocks[index], &self.channels[self.channels_of(index)]);
        let scales: Vec<(f64, f64)> = self
            .channels_of(index)
            .map(|own| (self.weight(noise, own).sqrt(), noise.threshold(own)))
            .collect();
        let folds = (FOLDS * self.share(block)).ceil() as usize;
        let (width, mut products) = (candidates.robots.len(), Vec::<(usize, DMatrix<f64>)>::new());
        let finite = block.predict_for_fit(window, candidates, &mut |output| {
            let Block {
                samples,
                stride,
                values,
            } = output;
            let (mut first, mut kept) = (0, 0);
            for sample in samples.clone() {
                for (channel, &(scale, threshold)) in
                    scales.iter().enumerate().filter(|(_, s)| s.0 > 0.0)
                {
                    // Rows that are not compared are squeezed out on the way.
                    let from = ((sample - samples.start) * channels.len() + channel) * stride;
                    if from != kept * stride {
                        values.copy_within(from..from + stride, kept * stride);
                    }
                    let row = &mut values[kept * stride..][..width];
                    let (predicted, residual) = (
                        row[0],
                        row[0] - block.measured[sample * channels.len() + channel],
                    );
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
                let fold_of = |sample: usize| sample * folds / block.samples();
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
        // A step that diverges says nothing of the derivative.
        for (lane, _) in finite.iter().enumerate().filter(|(_, finite)| !**finite) {
            for (_, product) in &mut products {
                product.fill_row(lane, 0.0);
                product.fill_column(lane, 0.0);
            }
        }
        products
    }
}
