//! How well a set of variables predicts data that it was not fitted on.
//!
//! Each fold is left out in turn. The refit without it is one bounded Gauss–Newton step on the
//! normal equations, so that no further replay is needed.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use crate::identify::least_squares::{Fold, Linearization, PriorEquations, bounded_step};
use crate::identify::parameters::Variable;

pub struct CrossValidation {
    folds: Vec<Fold>,
    prior: PriorEquations,
    /// How far each variable can move, linearly in its physical value.
    room: Vec<(f64, f64)>,
}

impl CrossValidation {
    /// The data is cut into this many folds, each an unbroken stretch of time.
    pub const FOLDS: usize = 6;

    pub fn new(variables: &[Variable], point: &[f64], linearization: &Linearization) -> Self {
        let mut keys: Vec<_> = linearization
            .folds
            .iter()
            .map(|own| (own.recording, own.index))
            .collect();
        keys.sort_unstable();
        let count = Self::FOLDS.min(keys.len());
        let fold_of = |own: &Fold| {
            keys.partition_point(|key| *key < (own.recording, own.index)) * count / keys.len()
        };
        Self {
            folds: (0..count)
                .map(|fold| linearization.sum(|own| fold_of(own) == fold))
                .collect(),
            prior: linearization.prior.clone(),
            room: variables
                .iter()
                .zip(point)
                .map(|(variable, &at)| variable.room(at, f64::INFINITY, true))
                .collect(),
        }
    }

    /// The same, with no variable moving further than this.
    pub fn within(mut self, reach: f64) -> Self {
        for (down, up) in &mut self.room {
            (*down, *up) = (down.max(-reach), up.min(reach));
        }
        self
    }

    /// The weighted sum of squared residuals, with all variables fitted to all the folds.
    pub fn fitted_squares(&self) -> f64 {
        let (hessian, gradient) = total(self.prior.clone(), &self.folds);
        let step = bounded_step(&hessian, &gradient, &self.room);
        self.folds
            .iter()
            .map(|fold| fold.squares_after(&step))
            .sum::<f64>()
            .max(f64::MIN_POSITIVE)
    }

    /// The weighted sum of squared residuals, with each fold predicted by the `free` variables as
    /// fitted to the others.
    pub fn held_out_squares(&self, free: &[usize]) -> f64 {
        let folds: Vec<Fold> = self.folds.iter().map(|fold| fold.of(free)).collect();
        let (hessian, gradient) = total(self.prior.of(free), &folds);
        let room: Vec<(f64, f64)> = free.iter().map(|&variable| self.room[variable]).collect();
        let held_out = |fold: &Fold| {
            let step = bounded_step(
                &(&hessian - &fold.hessian),
                &(&gradient - &fold.gradient),
                &room,
            );
            fold.squares_after(&step)
        };
        folds
            .par_iter()
            .map(held_out)
            .collect::<Vec<_>>()
            .iter()
            .sum()
    }

    /// The same folds, after the variables have moved by `step`.
    pub fn after(&self, step: &DVector<f64>) -> Self {
        let moved = |fold: &Fold| Fold {
            gradient: &fold.gradient + &fold.hessian * step,
            squares: fold.squares_after(step),
            ..fold.clone()
        };
        Self {
            folds: self.folds.iter().map(moved).collect(),
            prior: self.prior.clone(),
            room: self.room.clone(),
        }
    }
}

/// The Hessian and the gradient of the whole cost.
fn total(prior: PriorEquations, folds: &[Fold]) -> (DMatrix<f64>, DVector<f64>) {
    let add =
        |(hessian, gradient), fold: &Fold| (hessian + &fold.hessian, gradient + &fold.gradient);
    folds.iter().fold((prior.precision, prior.gradient), add)
}
