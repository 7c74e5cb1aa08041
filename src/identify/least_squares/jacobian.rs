//! The Jacobian by finite differences, one variable to a lane, summed into normal equations.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::noise::NoiseModel;
use super::normal_equations::{Fold, Linearization};
use super::problem::Problem;
use super::products::{Products, Weighting};
use crate::diagnostic::Result;
use crate::dynamics::{FEWEST_FOLLOWERS, Precision};
use crate::identify::parameters::Variable;
use crate::identify::residual::{Candidates, Prepared, ShootingWindow};
use crate::model::Articulation;

/// The recordings are cut into about this many folds, whose disagreement gives the intervals.
const FOLDS: usize = 24;
/// A step that takes no candidate across a jump of its replay.
const TANGENT_STEP: f64 = 1e-6;

/// The effect of a shorter step would drown in the rounding of single precision.
const LEAST_STEP_IN_SINGLE: f64 = 1e-2;

/// What a linearization is asked for.
#[derive(Clone, Copy)]
struct Request<'a> {
    noise: &'a NoiseModel,
    point: &'a [f64],
    stencils: &'a [Stencil],
    folds: usize,
    /// From this many candidates on, they are replayed only to first order.
    fewest_followers: usize,
    /// The problem's own precision will not do.
    needs_double: bool,
}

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
    if count == 1 {
        for (b, &column) in shown.iter().enumerate() {
            let (weight, times) = (stencils[column].weights[0][0], product.column(1 + b));
            fold.gradient[column] += weight * times[0];
            let mut sums = fold.hessian.column_mut(column);
            for (&row, times) in shown.iter().zip(&times.as_slice()[1..]) {
                sums[row] += weight * stencils[row].weights[0][0] * times;
            }
        }
        return;
    }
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
        self.linearize_in_folds(noise, point, step, FOLDS)
    }

    /// The same in about so many folds, each of which takes as much memory as the whole.
    pub fn linearize_in_folds(
        &self,
        noise: &NoiseModel,
        point: &[f64],
        step: f64,
        folds: usize,
    ) -> Result<Linearization> {
        let stencil = Stencil::forward(step.max(self.least_difference()));
        let request = Request {
            noise,
            point,
            stencils: &vec![stencil; point.len()],
            folds,
            fewest_followers: FEWEST_FOLLOWERS,
            needs_double: step < LEAST_STEP_IN_SINGLE,
        };
        Ok(self.differentiate(request)?.0)
    }

    /// The normal equations, and the part of the data's Hessian that is no artefact of differences.
    ///
    /// A difference errs by the curvature, and by any jump of the replay, such as a bounce. JᵀJ takes
    /// both for information. A replay to first order has neither. Where there is none, two adjacent
    /// differences of the given `step` are taken, in the product of whose Jacobians they cancel.
    pub fn linearize_for_information(
        &self,
        noise: &NoiseModel,
        point: &[f64],
        step: f64,
        folds: usize,
    ) -> Result<(Linearization, DMatrix<f64>)> {
        let mut request = Request {
            noise,
            point,
            stencils: &vec![Stencil::forward(TANGENT_STEP); point.len()],
            folds,
            fewest_followers: 0,
            needs_double: true,
        };
        // An encoder with play jumps by itself.
        let has_play = self
            .robot(point)
            .joints
            .iter()
            .any(|own| own.backlash != 0.0);
        if !has_play && self.blocks.iter().all(|block| block.has_tangent()) {
            let linearization = self.differentiate(request)?.0;
            let information = linearization.sum(|_| true).hessian;
            return Ok((linearization, information));
        }
        let step = step.max(self.least_difference());
        let stencil = |(variable, &at): (&Variable, &f64)| {
            Stencil::adjacent(step, variable.room(at, step * 2.0, false))
        };
        let stencils: Vec<Stencil> = self.variables.iter().zip(point).map(stencil).collect();
        request.stencils = &stencils;
        let (linearization, limbs) = self.differentiate(request)?;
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

    fn differentiate(&self, request: Request) -> Result<(Linearization, CrossProducts)> {
        let Request {
            point, stencils, ..
        } = request;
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
                Ok(self.window_products(*block, window, prepared[*block].all(), request))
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

    /// The [`Products`] of one window.
    fn window_products(
        &self,
        index: usize,
        window: &ShootingWindow,
        mut candidates: Candidates,
        request: Request,
    ) -> Vec<(usize, DMatrix<f64>)> {
        let (block, width) = (self.blocks[index], candidates.robots.len());
        let weightings: Vec<Weighting> = (self.channels_of(index))
            .map(|own| Weighting {
                weight: self.weight(request.noise, own),
                threshold: request.noise.threshold(own),
            })
            .collect();
        let folds = (request.folds as f64 * self.share(block)).ceil() as usize;
        candidates.are_near = width >= request.fewest_followers && block.has_tangent();
        candidates.precision = if request.needs_double {
            Precision::Double
        } else {
            self.precision_of(index)
        };
        loop {
            let mut products = Products::new(block, &weightings, width, folds);
            let finite = block.predict_for_fit(window, candidates, &mut |own| products.add(&own));
            // In chaotic motion a difference grows without bound, but only to first order.
            if std::mem::take(&mut candidates.are_near) && finite.contains(&false) {
                continue;
            }
            // A step that diverges says nothing of the derivative.
            let mut products = products.finish();
            for (lane, _) in finite.iter().enumerate().filter(|(_, finite)| !**finite) {
                for (_, product) in &mut products {
                    product.fill_row(lane, 0.0);
                    product.fill_column(lane, 0.0);
                }
            }
            return products;
        }
    }
}
