//! The cost's quadratic model at one point, kept fold by fold so that its errors can be judged.

use nalgebra::{DMatrix, DVector};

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

#[derive(Clone, Debug)]
pub struct Linearization {
    pub folds: Vec<Fold>,
    /// The prior's inverse variances.
    pub precision: DVector<f64>,
    /// The prior's gradient.
    pub pull: DVector<f64>,
}

/// The inverse of a matrix that is positive definite but for rounding.
pub fn definite_inverse(mut matrix: DMatrix<f64>) -> DMatrix<f64> {
    let diagonal = matrix.diagonal();
    for jitter in [1e-14, 1e-11, 1e-8, 1e-5] {
        matrix.set_diagonal(&(&diagonal * (1.0 + jitter)));
        if let Some(factor) = matrix.clone().cholesky() {
            return factor.inverse();
        }
    }
    DMatrix::from_diagonal(&diagonal.map(|entry| 1.0 / entry))
}

impl Linearization {
    pub fn new(variables: &[Variable], point: &[f64], folds: Vec<Fold>) -> Self {
        let precision = DVector::from_fn(point.len(), |v, _| variables[v].prior_deviation.powi(-2));
        Self {
            pull: DVector::from_fn(point.len(), |v, _| {
                (point[v] - variables[v].prior_mean) * precision[v]
            }),
            precision,
            folds,
        }
    }

    /// The data's part, for the folds that `chosen` picks.
    pub fn sum(&self, chosen: impl Fn(&Fold) -> bool) -> Fold {
        let size = self.precision.len();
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
            data.hessian + DMatrix::from_diagonal(&self.precision),
            data.gradient + &self.pull,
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

    /// Multiplies the residuals' slope along each variable by its factor.
    pub fn scale_variables(&mut self, factors: &[f64]) {
        let factors = DVector::from_column_slice(factors);
        for fold in &mut self.folds {
            fold.hessian
                .component_mul_assign(&(&factors * factors.transpose()));
            fold.gradient.component_mul_assign(&factors);
        }
    }

    /// Leaves only the given variables.
    pub fn keep(&mut self, kept: &[usize]) {
        for fold in &mut self.folds {
            fold.hessian = fold.hessian.select_rows(kept).select_columns(kept);
            fold.gradient = fold.gradient.select_rows(kept);
        }
        self.precision = self.precision.select_rows(kept);
        self.pull = self.pull.select_rows(kept);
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
        let seen = self.precision.len() as f64 - inverse.diagonal().dot(&self.precision);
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
        let mut covariance = &whole * DMatrix::from_diagonal(&self.precision) * &whole;
        let share = 1.0 - 1.0 / self.folds.len() as f64;
        for (fold, score) in self.folds.iter().zip(self.scores(&whole, &gradient)) {
            let shift = definite_inverse(&hessian - &fold.hessian) * score;
            covariance.ger(share, &shift, &shift, 1.0);
        }
        covariance
    }
}

/// The step within `[low, high]` that lowers `½·sᵀHs + gᵀs` most, by an active set.
pub fn bounded_step(
    hessian: &DMatrix<f64>,
    gradient: &DVector<f64>,
    boxes: &[(f64, f64)],
) -> DVector<f64> {
    let mut step = DVector::zeros(boxes.len());
    let mut pinned: Vec<bool> = (boxes.iter().zip(gradient))
        .map(|(&(low, high), &slope)| (low >= 0.0 && slope > 0.0) || (high <= 0.0 && slope < 0.0))
        .collect();
    for _ in 0..3 * boxes.len() + 3 {
        let free: Vec<usize> = (0..boxes.len()).filter(|&v| !pinned[v]).collect();
        let slope = gradient + hessian * &step;
        let Some(factor) = hessian.select_rows(&free).select_columns(&free).cholesky() else {
            break;
        };
        // Go as far towards the free variables' optimum as the first bound lets.
        let direction = -factor.solve(&slope.select_rows(&free));
        let room = |(&v, &d): (&usize, &f64)| {
            let edge = if d < 0.0 { boxes[v].0 } else { boxes[v].1 };
            (if d == 0.0 { 1.0 } else { (edge - step[v]) / d }, v)
        };
        let first = free
            .iter()
            .zip(&direction)
            .map(room)
            .min_by(|a, b| a.0.total_cmp(&b.0));
        let blocked = first.filter(|(share, _)| *share < 1.0);
        for (&v, d) in free.iter().zip(&direction) {
            step[v] += d * blocked.map_or(1.0, |(share, _)| share.max(0.0));
        }
        if let Some((_, variable)) = blocked {
            pinned[variable] = true;
            continue;
        }
        // Release the bound that holds the most back, if any does.
        let slope = gradient + hessian * &step;
        let gain = |v: usize| {
            let inward = if step[v] - boxes[v].0 < boxes[v].1 - step[v] {
                -slope[v]
            } else {
                slope[v]
            };
            inward / hessian[(v, v)].sqrt()
        };
        let holding = (0..boxes.len()).filter(|&v| pinned[v] && gain(v) > 1e-6);
        match holding.max_by(|&a, &b| gain(a).total_cmp(&gain(b))) {
            Some(variable) => pinned[variable] = false,
            None => break,
        }
    }
    step
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bounded_step_meets_the_conditions_of_an_optimum() {
        let root = DMatrix::from_fn(9, 6, |row, column| {
            ((row * 7 + column * column * 3) as f64).sin()
        });
        let hessian = root.transpose() * &root + DMatrix::identity(6, 6) * 0.01;
        let gradient = DVector::from_fn(6, |v, _| 3.0 * (v as f64 * 2.0).cos());
        let boxes = [
            (0.0, 9.0),
            (-0.1, 0.1),
            (-9.0, 9.0),
            (-9.0, 0.0),
            (0.0, 0.3),
            (-9.0, 9.0),
        ];
        let step = bounded_step(&hessian, &gradient, &boxes);
        let slope = gradient + hessian * &step;
        for (v, (low, high)) in boxes.into_iter().enumerate() {
            let projected = (step[v] - slope[v]).clamp(low, high);
            assert!((projected - step[v]).abs() < 1e-9, "variable {v}");
        }
    }
}
