//! Solves normal equations, with and without bounds.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use super::dense::{cholesky, inverse};
use super::prior::submatrix;

/// In so many rounds every wrong guess of an active set changes at once. That mostly ends in a few,
/// but can cycle, so later rounds change one.
const BOLD_ROUNDS: usize = 10;
/// A bound that holds back less than this many standard deviations stays.
const NO_GAIN: f64 = 1e-6;

/// The factor of a matrix that is positive definite but for rounding.
fn factor(matrix: &DMatrix<f64>) -> Option<Cholesky<f64, Dyn>> {
    [1e-14, 1e-11, 1e-8, 1e-5].into_iter().find_map(|jitter| {
        let mut raised = matrix.clone();
        raised.set_diagonal(&(matrix.diagonal() * (1.0 + jitter)));
        cholesky(raised)
    })
}

/// The inverse of such a matrix; at worst, that of its diagonal.
pub fn definite_inverse(matrix: DMatrix<f64>) -> DMatrix<f64> {
    let of_diagonal = || DMatrix::from_diagonal(&matrix.diagonal().map(f64::recip));
    factor(&matrix).map_or_else(of_diagonal, inverse)
}

/// That inverse times a vector.
pub fn definite_solve(matrix: DMatrix<f64>, vector: DVector<f64>) -> DVector<f64> {
    factor(&matrix).map_or_else(
        || vector.component_div(&matrix.diagonal()),
        |own| own.solve(&vector),
    )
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
    // How much of the slope at a bound points inwards.
    let gain = |step: &DVector<f64>, slope: &DVector<f64>, v: usize| {
        let (low, high) = boxes[v];
        let inward = if step[v] - low < high - step[v] {
            -slope[v]
        } else {
            slope[v]
        };
        if low < high {
            inward / hessian[(v, v)].sqrt()
        } else {
            0.0
        }
    };
    for round in 0..3 * boxes.len() + 3 + BOLD_ROUNDS {
        let free: Vec<usize> = (0..boxes.len()).filter(|&v| !pinned[v]).collect();
        let slope = gradient + hessian * &step;
        let Some(factor) = cholesky(submatrix(hessian, &free)) else {
            break;
        };
        let direction = -factor.solve(&slope.select_rows(&free));
        if round < BOLD_ROUNDS {
            free.iter().zip(&direction).for_each(|(&v, d)| step[v] += d);
            let (slope, mut is_settled) = (gradient + hessian * &step, true);
            for (v, &(low, high)) in boxes.iter().enumerate() {
                let is_wrong = match pinned[v] {
                    true => gain(&step, &slope, v) > NO_GAIN,
                    false => step[v] < low || step[v] > high,
                };
                (pinned[v], step[v]) = (pinned[v] != is_wrong, step[v].max(low).min(high));
                is_settled &= !is_wrong;
            }
            if is_settled {
                break;
            }
            continue;
        }
        // Go as far towards the free variables' optimum as the first bound lets.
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
        let gain = |v: usize| gain(&step, &slope, v);
        let holding = (0..boxes.len()).filter(|&v| pinned[v] && gain(v) > NO_GAIN);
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
