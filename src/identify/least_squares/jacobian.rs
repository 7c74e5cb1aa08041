//! The Jacobian by finite differences, one variable to a lane, summed into normal equations.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DMatrixView, DVector};
use rayon::prelude::*;

use super::noise::NoiseModel;
use super::normal_equations::{Fold, Linearization};
use super::problem::Problem;
use crate::diagnostic::Result;
use crate::dynamics::Block;
use crate::identify::parameters::Variable;
use crate::identify::residual::{Candidates, Prepared, ShootingWindow};
use crate::model::Articulation;

/// The recordings are cut into about this many folds, whose disagreement gives the intervals.
const FOLDS: f64 = 24.0;

/// For each set of variables that some blocks show, the product of their two Jacobians.
type CrossProducts = BTreeMap<Vec<usize>, DMatrix<f64>>;

/// How a variable is stepped, and how the changes that follow make two derivatives.
#[derive(Clone, Copy)]
struct Stencil {
    count: usize,
    offsets: [f64; 2],
    /// For each derivative, what each change is multiplied by.
    weights: [[f64; 2]; 2],
}

impl Stencil {
    fn forward(step: f64) -> Self {
        Self {
            count: 1,
            offsets: [step, 0.0],
            weights: [[1.0 / step, 0.0]; 2],
        }
    }

    /// One step to either side, or two to the side that has more `room`.
    fn adjacent(step: f64, (down, up): (f64, f64)) -> Self {
        if step <= up.min(-down) {
            return Self {
                count: 2,
                offsets: [step, -step],
                weights: [[1.0 / step, 0.0], [0.0, -1.0 / step]],
            };
        }
        let step = step.copysign(up + down);
        Self {
            count: 2,
            offsets: [step, 2.0 * step],
            weights: [[1.0 / step, 0.0], [-1.0 / step, 1.0 / step]],
        }
    }

    fn offsets(&self) -> &[f64] {
        &self.offsets[..self.count]
    }
}

/// Adds one result of [`Problem::window_products`] to a fold, and to the product of the two Jacobians.
fn add_products(
    fold: &mut Fold,
    cross: &mut DMatrix<f64>,
    product: &DMatrix<f64>,
    shown: &[usize],
    stencils: &[Stencil],
) {
    let count = stencils.first().map_or(1, |own| own.count);
    fold.squares += product[(0, 0)];
    for (b, &column) in shown.iter().enumerate() {
        // Each of this variable's two derivatives, times the residuals and times every change.
        let times = stencils[column].weights.map(|weights| {
            product.columns(1 + b * count, count) * DVector::from_column_slice(&weights[..count])
        });
        fold.gradient[column] += 0.5 * (times[0][0] + times[1][0]);
        for (a, &row) in shown.iter().enumerate() {
            let of = |own: usize, other: usize| -> f64 {
                let changes = &times[other].as_slice()[1 + a * count..][..count];
                stencils[row].weights[own]
                    .iter()
                    .zip(changes)
                    .map(|(weight, change)| weight * change)
                    .sum()
            };
            let crossed = of(0, 1) + of(1, 0);
            fold.hessian[(row, column)] += 0.25 * (of(0, 0) + of(1, 1) + crossed);
            cross[(a, b)] += 0.5 * crossed;
        }
    }
}

impl Problem<'_> {
    /// The normal equations at `point`, from forward differences of the given `step`.
    pub fn linearize(&self, noise: &NoiseModel, point: &[f64], step: f64) -> Result<Linearization> {
        let stencil = Stencil::forward(step.max(self.least_difference()));
        Ok(self
            .differentiate(noise, point, &vec![stencil; point.len()])?
            .0)
    }

    /// The normal equations from central differences, and the part of the data's Hessian that two
    /// adjacent differences agree on.
    ///
    /// A difference errs by the curvature, and by any jump of the replay, such as a bounce. JᵀJ takes
    /// both for information. In the product of two differences' Jacobians they cancel instead.
    pub fn linearize_twice(
        &self,
        noise: &NoiseModel,
        point: &[f64],
        step: f64,
    ) -> Result<(Linearization, DMatrix<f64>)> {
        let step = step.max(self.least_difference());
        let stencil = |(variable, &at): (&Variable, &f64)| {
            Stencil::adjacent(step, variable.room(at, step * 2.0, false))
        };
        let stencils: Vec<Stencil> = self.variables.iter().zip(point).map(stencil).collect();
        let (linearization, limbs) = self.differentiate(noise, point, &stencils)?;
        let information = linearization.information();
        let clipped = |(shown, product): (Vec<usize>, DMatrix<f64>)| {
            // A variable whose effect is of second order has no information, and a large product.
            let size = |place: usize, _| {
                information[shown[place]]
                    .max(product[(place, place)].abs())
                    .max(1e-12)
                    .sqrt()
            };
            let sizes = DVector::from_fn(shown.len(), size);
            let scale = &sizes * sizes.transpose();
            let mut parts = product.component_div(&scale).symmetric_eigen();
            parts.eigenvalues.apply(|value| *value = value.max(0.0));
            let product = parts.recompose().component_mul(&scale);
            (shown, product)
        };
        let mut agreed = DMatrix::zeros(point.len(), point.len());
        for (shown, product) in limbs
            .into_par_iter()
            .filter(|(shown, _)| !shown.is_empty())
            .map(clipped)
            .collect::<Vec<_>>()
        {
            for (b, &column) in shown.iter().enumerate() {
                for (a, &row) in shown.iter().enumerate() {
                    agreed[(row, column)] += product[(a, b)];
                }
            }
        }
        Ok((linearization, agreed))
    }

    fn least_difference(&self) -> f64 {
        self.blocks
            .iter()
            .map(|block| block.conditioning.least_difference)
            .fold(0.0, f64::max)
    }

    fn differentiate(
        &self,
        noise: &NoiseModel,
        point: &[f64],
        stencils: &[Stencil],
    ) -> Result<(Linearization, CrossProducts)> {
        // Each block is differentiated only by the variables that it shows.
        let shown: Vec<Vec<usize>> = (self.blocks.iter())
            .map(|block| {
                (0..point.len())
                    .filter(|&v| {
                        self.variables[v]
                            .members
                            .iter()
                            .any(|&member| block.shows(member))
                    })
                    .collect()
            })
            .collect();
        let stepped = |variable: usize, offset: f64| {
            let mut moved = point.to_vec();
            moved[variable] += offset;
            self.robot(&moved)
        };
        let mut robots: BTreeMap<&[usize], Vec<Articulation>> = BTreeMap::new();
        for own in &shown {
            robots.entry(own).or_insert_with(|| {
                let moved = own.par_iter().flat_map_iter(|&v| {
                    stencils[v]
                        .offsets()
                        .iter()
                        .map(move |&offset| stepped(v, offset))
                });
                rayon::iter::once(self.robot(point)).chain(moved).collect()
            });
        }
        let prepared: Vec<Prepared> = (self.blocks.par_iter().zip(&shown))
            .map(|(block, own)| block.prepare(&robots[&own[..]]))
            .collect();
        let products: Vec<_> = (self.windows.par_iter())
            .map(|(block, window)| {
                self.progress.checkpoint()?;
                Ok(self.window_products(*block, window, prepared[*block].all(), noise))
            })
            .collect::<Result<_>>()?;

        let size = point.len();
        let mut folds: BTreeMap<(usize, usize), Fold> = BTreeMap::new();
        let mut crossed = CrossProducts::new();
        for ((block, _), products) in self.windows.iter().zip(products) {
            let (shown, experiment) = (&shown[*block], self.blocks[*block].experiment);
            let recording = self
                .blocks
                .iter()
                .position(|own| std::ptr::eq(own.experiment, experiment))
                .unwrap_or(0);
            let cross = crossed
                .entry(shown.clone())
                .or_insert_with(|| DMatrix::zeros(shown.len(), shown.len()));
            for (index, product) in products {
                let fold = folds.entry((recording, index)).or_insert_with(|| Fold {
                    recording,
                    index,
                    hessian: DMatrix::zeros(size, size),
                    gradient: DVector::zeros(size),
                    squares: 0.0,
                });
                add_products(fold, cross, &product, shown, stencils);
            }
        }
        Ok((
            Linearization::new(&self.variables, point, folds.into_values().collect()),
            crossed,
        ))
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
