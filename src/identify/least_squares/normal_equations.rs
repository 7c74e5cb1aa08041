//! The cost's quadratic model at one point, kept fold by fold so that its errors can be judged.

use nalgebra::{DMatrix, DVector};

use super::linear_solve::{definite_inverse, definite_solve};
use super::prior::{PriorEquations, submatrix};
use crate::identify::parameters::Variable;

/// What one window of time in one recording adds to the normal equations.
#[derive(Clone, Debug)]
pub struct Fold {
    /// Equal for the folds of one recording.
    pub recording: usize,
    pub index: usize,
    /// JᵀJ.
    pub hessian: DMatrix<f64>,
    /// Jᵀr.
    pub gradient: DVector<f64>,
    /// rᵀr.
    pub squares: f64,
}

impl Fold {
    /// Only the given variables, with the others held.
    pub fn of(&self, kept: &[usize]) -> Self {
        Self {
            hessian: submatrix(&self.hessian, kept),
            gradient: self.gradient.select_rows(kept),
            ..*self
        }
    }

    /// What the linear model leaves of `squares` after a step.
    pub fn squares_after(&self, step: &DVector<f64>) -> f64 {
        self.squares + step.dot(&(2.0 * &self.gradient + &self.hessian * step))
    }
}

#[derive(Clone, Debug)]
pub struct Linearization {
    pub folds: Vec<Fold>,
    pub prior: PriorEquations,
}

impl Linearization {
    pub fn new(variables: &[Variable], point: &[f64], folds: Vec<Fold>) -> Self {
        Self {
            prior: PriorEquations::at(variables, point),
            folds,
        }
    }

    /// The same equations about a point nearby, with residuals that are linear in the physical values.
    /// In logarithms, a value that has doubled has twice the derivative.
    pub fn moved(&self, variables: &[Variable], from: &[f64], to: &[f64]) -> Self {
        let each = |of: &dyn Fn(usize) -> f64| DVector::from_fn(from.len(), |v, _| of(v));
        let step = each(&|v| variables[v].straight_step(from[v], to[v]));
        let scale = each(&|v| match variables[v].is_logarithmic() {
            true => (to[v] - from[v]).exp(),
            false => 1.0,
        });
        let scales = &scale * scale.transpose();
        let moved = |fold: &Fold| Fold {
            hessian: fold.hessian.component_mul(&scales),
            gradient: (&fold.gradient + &fold.hessian * &step).component_mul(&scale),
            squares: fold.squares_after(&step).max(0.0),
            ..*fold
        };
        Self::new(variables, to, self.folds.iter().map(moved).collect())
    }

    /// The data's part, for the folds that `chosen` picks.
    pub fn sum(&self, chosen: impl Fn(&Fold) -> bool) -> Fold {
        let size = self.prior.gradient.len();
        let mut sum = Fold {
            recording: 0,
            index: 0,
            hessian: DMatrix::zeros(size, size),
            gradient: DVector::zeros(size),
            squares: 0.0,
        };
        for fold in self.folds.iter().filter(|fold| chosen(fold)) {
            sum.hessian += &fold.hessian;
            sum.gradient += &fold.gradient;
            sum.squares += fold.squares;
        }
        sum
    }

    /// The Hessian and gradient of the whole cost.
    pub fn equations(&self) -> (DMatrix<f64>, DVector<f64>) {
        let data = self.sum(|_| true);
        (
            data.hessian + &self.prior.precision,
            data.gradient + &self.prior.gradient,
        )
    }

    /// Makes the data count `factor` times as much against the prior.
    pub fn scale_data(&mut self, factor: f64) {
        for fold in &mut self.folds {
            fold.hessian *= factor;
            fold.gradient *= factor;
            fold.squares *= factor;
        }
    }

    /// The diagonal of the data's Hessian: what it tells of each variable if all others are known.
    pub fn information(&self) -> DVector<f64> {
        let none = DVector::zeros(self.prior.gradient.len());
        self.folds
            .iter()
            .fold(none, |sum, fold| sum + fold.hessian.diagonal())
    }

    /// Each fold's gradient about the optimum of all, where they add up to nothing.
    fn scores(&self, inverse_hessian: &DMatrix<f64>, gradient: &DVector<f64>) -> Vec<DVector<f64>> {
        let step = inverse_hessian * gradient;
        let scores: Vec<_> = self
            .folds
            .iter()
            .map(|f| &f.gradient - &f.hessian * &step)
            .collect();
        let mean =
            scores.iter().fold(gradient * 0.0, |sum, score| sum + score) / scores.len() as f64;
        scores.into_iter().map(|score| score - &mean).collect()
    }

    /// How many times more the folds disagree than the assumed noise and correlation explain.
    pub fn design_effect(&self) -> f64 {
        let (hessian, gradient) = self.equations();
        let inverse = definite_inverse(hessian);
        let scatter: f64 = self
            .scores(&inverse, &gradient)
            .iter()
            .map(|s| s.dot(&(&inverse * s)))
            .sum();
        let seen = gradient.len() as f64 - inverse.dot(&self.prior.precision);
        if seen > 0.1 && self.folds.len() > 2 {
            scatter / seen
        } else {
            1.0
        }
    }

    /// The variables' covariance: how the optimum moves when one fold after another is left out
    /// (a jackknife, which holds for correlated residuals), and what only the prior decides.
    pub fn covariance(&self) -> DMatrix<f64> {
        let (hessian, gradient) = self.equations();
        let whole = definite_inverse(hessian.clone());
        if self.folds.len() < 3 {
            return whole;
        }
        let mut covariance = &whole * &self.prior.precision * &whole;
        let share = 1.0 - 1.0 / self.folds.len() as f64;
        for (fold, score) in self.folds.iter().zip(self.scores(&whole, &gradient)) {
            let shift = definite_solve(&hessian - &fold.hessian, score);
            covariance.ger(share, &shift, &shift, 1.0);
        }
        covariance
    }
}
