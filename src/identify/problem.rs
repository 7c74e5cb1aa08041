//! The cost of a point: robust, noise-weighted residuals and a weak prior.

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView, DVector};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::journal::Journal;
use super::normal::{Fold, Linearization};
use super::part::{Candidates, Part, Signal, Stretch};
use super::space::{Variable, apply};
use super::statistics::{mean, rms};
use crate::diagnostic::{Progress, Result};
use crate::dynamics::{Block, Coefficients};
use crate::model::{Articulation, ParameterType};

/// Residuals beyond this many deviations count linearly (Huber's loss).
const OUTLIER: f64 = 3.0;
/// The recordings are cut into about this many folds, whose disagreement gives the intervals.
const FOLDS: f64 = 24.0;
/// s over which residuals are taken to be correlated until that has been measured.
const ASSUMED_CORRELATION: f64 = 0.25;
/// Candidates per task when only costs are wanted.
const BATCH: usize = 8;

/// How residuals are weighed against each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    pub position: f64,
    pub velocity: f64,
    /// Counts only where the meaning of recorded efforts is declared.
    pub torque: f64,
    pub end_effector_pose: f64,
    /// Divide each joint's residuals by their own noise first. Otherwise they count in SI units.
    pub by_noise: bool,
    /// Let outliers count linearly rather than squared.
    pub robust: bool,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            position: 1.0,
            velocity: 0.25,
            torque: 1.0,
            end_effector_pose: 1.0,
            by_noise: true,
            robust: true,
        }
    }
}

impl Weights {
    pub fn of(&self, signal: Signal) -> f64 {
        match signal {
            Signal::Position => self.position,
            Signal::Velocity => self.velocity,
            Signal::Torque => self.torque,
            Signal::EndEffectorPose => self.end_effector_pose,
        }
    }
}

/// One channel of one part, as the cost counts it.
#[derive(Clone, Debug)]
pub struct Term {
    pub part: usize,
    pub signal: Signal,
    pub subject: usize,
    /// Zero if the channel is not compared.
    pub emphasis: f64,
    /// Compared samples under the present coverage.
    pub count: f64,
    /// The variance of its residuals; infinite until some have been seen.
    pub variance: f64,
    /// A variance that is as good as zero.
    floor: f64,
}

/// A candidate's sum of squared residuals for each term; infinite if it diverged.
pub type Errors = Vec<f64>;

#[derive(Clone)]
pub struct Problem<'a> {
    /// The robot that points are applied to.
    pub base: Articulation,
    pub variables: Vec<Variable>,
    pub parts: Vec<&'a Part<'a>>,
    pub terms: Vec<Term>,
    pub weights: Weights,
    /// s over which residuals are correlated. It sets how far data outweighs the prior.
    pub correlation_time: f64,
    pub progress: &'a Progress,
    pub journal: Journal<'a>,
    /// Each with the index of its part.
    pub stretches: Vec<(usize, Stretch)>,
}

impl<'a> Problem<'a> {
    pub fn new(
        base: Articulation,
        variables: Vec<Variable>,
        parts: Vec<&'a Part<'a>>,
        weights: Weights,
        coverage: Coverage,
        progress: &'a Progress,
    ) -> Self {
        let mut terms = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let floor = (1e-7 * rms(part.measured.iter().copied()))
                .max(1e-9)
                .powi(2);
            let only_torque = part.channels.iter().all(|c| c.signal == Signal::Torque);
            terms.extend(part.channels.iter().map(|channel| {
                let weight = if only_torque {
                    1.0
                } else {
                    weights.of(channel.signal)
                };
                Term {
                    part: index,
                    signal: channel.signal,
                    subject: channel.subject,
                    emphasis: if channel.measured {
                        weight * part.trial.weight
                    } else {
                        0.0
                    },
                    count: 0.0,
                    variance: f64::INFINITY,
                    floor,
                }
            }));
        }
        let mut problem = Self {
            base,
            variables,
            parts,
            terms,
            weights,
            correlation_time: ASSUMED_CORRELATION,
            progress,
            journal: Journal::default(),
            stretches: Vec::new(),
        };
        problem.cover(coverage);
        problem
    }

    /// The part's share of the time in all the parts of its limb.
    fn share(&self, part: &Part) -> f64 {
        let same_limb = self.parts.iter().filter(|other| {
            (other.mechanism().joints()).any(|joint| part.mechanism().joints().any(|j| j == joint))
        });
        let total: f64 = same_limb
            .map(|other| other.trial.recording.duration())
            .sum();
        part.trial.recording.duration() / total
    }

    pub fn cover(&mut self, coverage: Coverage) {
        let integrates = |v: &Variable| v.kind() == ParameterType::JointIntegralGain;
        let mut stretches = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            let joints = part.mechanism().joints();
            let mut actuators =
                joints.filter_map(|joint| self.base.joints[joint].actuator.as_ref());
            let remembers = self.variables.iter().any(integrates)
                || actuators.any(|a| a.integral_gain != 0.0 || a.network.is_some());
            let own = coverage.stretches(part, remembers, self.share(part));
            let count: usize = own.iter().map(|s| s.samples.end - s.first_compared).sum();
            for term in self.terms.iter_mut().filter(|term| term.part == index) {
                term.count = count as f64;
            }
            stretches.extend(own.into_iter().map(|stretch| (index, stretch)));
        }
        self.stretches = stretches;
    }

    pub fn start(&self) -> Vec<f64> {
        self.variables
            .iter()
            .map(|variable| variable.start)
            .collect()
    }

    pub fn robot(&self, point: &[f64]) -> Articulation {
        apply(&self.variables, point, self.base.clone())
    }

    pub fn terms_of(&self, part: usize) -> Range<usize> {
        self.terms.partition_point(|t| t.part < part)
            ..self.terms.partition_point(|t| t.part <= part)
    }

    /// The points' robots as they were during the part's trial.
    pub fn situated(
        &self,
        part: &Part,
        points: &[Vec<f64>],
    ) -> (Vec<Articulation>, Vec<Coefficients>) {
        let robots: Vec<_> = points
            .iter()
            .map(|point| part.trial.situate(self.robot(point)))
            .collect();
        let coefficients = robots
            .iter()
            .map(|robot| Coefficients::new(part.mechanism(), robot))
            .collect();
        (robots, coefficients)
    }

    /// The size beyond which a term's residuals are outliers.
    pub fn threshold(&self, term: &Term) -> f64 {
        if self.weights.robust {
            OUTLIER * term.variance.sqrt()
        } else {
            f64::INFINITY
        }
    }

    /// What a term's squared residuals are multiplied by in twice the cost.
    pub fn weight(&self, term: &Term) -> f64 {
        term.emphasis / (term.variance * self.correlated(term))
    }

    /// How many of a term's samples count as one.
    fn correlated(&self, term: &Term) -> f64 {
        (self.correlation_time / self.parts[term.part].interval).max(1.0)
    }

    /// Evaluates all the points together, through the lanes.
    pub fn errors(&self, points: &[Vec<f64>]) -> Result<Vec<Errors>> {
        // Offsets are all that a part reads from a robot itself, and no trial changes those.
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
                let candidates = Candidates {
                    robots: &robots[batch.clone()],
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
        let finite = part.predict(stretch, candidates, &mut |block| {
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

    /// Each term's variance for these errors. Half is the mean over the part's joints, or one
    /// that hardly errs would decide the values that it shares with them.
    fn variances(&self, errors: &Errors) -> Vec<f64> {
        let own = |index: usize| errors[index] / self.terms[index].count;
        let compared = |index: &usize| self.terms[*index].emphasis > 0.0;
        let weighted = |index: usize| own(index) * self.terms[index].emphasis;
        let common = mean((0..errors.len()).filter(compared).map(weighted));
        let variance = |(index, term): (usize, &Term)| {
            let alike = (self.terms_of(term.part).filter(compared))
                .filter(|&other| self.terms[other].signal == term.signal);
            let seen = 0.5 * (own(index) + mean(alike.map(own)));
            term.floor + if self.weights.by_noise { seen } else { common }
        };
        self.terms.iter().enumerate().map(variance).collect()
    }

    /// Takes these errors, which must be finite, as the noise from now on.
    pub fn reweigh(&mut self, errors: &Errors) {
        for (index, variance) in self.variances(errors).into_iter().enumerate() {
            self.terms[index].variance = variance;
        }
    }

    /// Forgets the noise, so that errors are plain sums of squares.
    pub fn unweigh(&mut self) {
        for term in &mut self.terms {
            term.variance = f64::INFINITY;
        }
    }

    /// The geometric mean of the variances: ranks candidates without needing any noise level.
    pub fn misfit(&self, errors: &Errors) -> f64 {
        let (mut sum, mut total) = (0.0, 0.0);
        for (term, variance) in self.terms.iter().zip(self.variances(errors)) {
            if term.emphasis > 0.0 {
                let share = term.emphasis * term.count * self.parts[term.part].interval;
                (sum, total) = (sum + share * variance.ln(), total + share);
            }
        }
        (sum / total.max(f64::MIN_POSITIVE)).exp()
    }

    /// The pooled root mean square of one signal's errors.
    pub fn rmse(&self, errors: &Errors, signal: Signal) -> f64 {
        let (mut sum, mut count) = (0.0, 0.0);
        for (term, error) in self.terms.iter().zip(errors) {
            if term.signal == signal && term.emphasis > 0.0 {
                (sum, count) = (sum + error, count + term.count);
            }
        }
        (sum / f64::max(count, 1.0)).sqrt()
    }

    /// Half of χ², counting correlated samples as fewer. Infinite for a diverged candidate.
    pub fn data_cost(&self, errors: &Errors) -> f64 {
        let compared = self
            .terms
            .iter()
            .zip(errors)
            .filter(|(term, _)| term.emphasis > 0.0);
        compared
            .map(|(term, error)| 0.5 * self.weight(term) * error)
            .sum()
    }

    fn prior_cost(&self, point: &[f64]) -> f64 {
        let pulls = self.variables.iter().zip(point);
        pulls
            .map(|(v, at)| 0.5 * ((at - v.prior_mean) / v.prior_deviation).powi(2))
            .sum()
    }

    /// The data's cost and the prior's. [`Self::reweigh`] must have been called.
    pub fn cost(&self, point: &[f64], errors: &Errors) -> f64 {
        self.data_cost(errors) + self.prior_cost(point)
    }

    /// The cost with the noise taken from the errors themselves, so that far-apart points compare.
    pub fn merit(&self, point: &[f64], errors: &Errors) -> f64 {
        0.5 * self.independent_samples() * self.misfit(errors).ln() + self.prior_cost(point)
    }

    pub fn independent_samples(&self) -> f64 {
        self.terms
            .iter()
            .map(|term| term.emphasis * term.count / self.correlated(term))
            .sum()
    }

    /// The normal equations at `point`, from forward differences of the given `step`.
    pub fn linearize(&self, point: &[f64], step: f64) -> Result<Linearization> {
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
        let finite = part.predict(stretch, candidates, &mut |block| {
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
