//! What each recording says by itself of values that were fitted to several.

use nalgebra::DVector;

use super::linear_solve::definite_inverse;
use super::normal_equations::Linearization;
use crate::identify::parameters::Variable;
use crate::signal::extremes;

/// A recording has a say on a variable if it knows it to within this deviation.
const SURE: f64 = 0.125;
/// Recordings disagree when their own estimates differ by this share of the value.
const DISAGREEMENT: f64 = 0.15;

/// What single recordings say of one variable.
#[derive(Clone, Copy, Debug)]
pub struct Spread {
    /// Lowest and highest, as physical values.
    pub range: [f64; 2],
    /// They differ by more than their own noise explains, and by enough to matter.
    pub disagree: bool,
}

/// Each recording's own optimum, one Gauss–Newton step from the common one.
pub fn spreads_between_recordings(
    variables: &[Variable],
    point: &[f64],
    linearization: &Linearization,
) -> Vec<Option<Spread>> {
    let mut recordings: Vec<usize> = linearization
        .folds
        .iter()
        .map(|fold| fold.recording)
        .collect();
    recordings.sort_unstable();
    recordings.dedup();
    if recordings.len() < 2 {
        return vec![None; point.len()];
    }
    let own: Vec<(DVector<f64>, DVector<f64>)> = (recordings.iter())
        .map(|&recording| {
            let data = linearization.sum(|fold| fold.recording == recording);
            let covariance = definite_inverse(data.hessian + &linearization.prior.precision);
            let step = -&covariance * &data.gradient;
            // What the step explains is no noise; what only the prior decides stays uncertain.
            let left = (1.0 + step.dot(&data.gradient) / data.squares).clamp(0.0, 1.0);
            let prior_only =
                (&covariance * &linearization.prior.precision * &covariance).diagonal();
            (
                step,
                (covariance.diagonal() * left + prior_only).map(f64::sqrt),
            )
        })
        .collect();
    (variables.iter().enumerate())
        .map(|(index, variable)| {
            let sure = own
                .iter()
                .filter(|(_, deviations)| deviations[index] < SURE);
            let mut seen: Vec<(f64, f64)> = sure
                .map(|(step, deviations)| (step[index], deviations[index]))
                .collect();
            seen.sort_by(|a, b| a.0.total_cmp(&b.0));
            let ([low, _, ..], [.., high]) = (&seen[..], &seen[..]) else {
                return None;
            };
            let (at, gap) = (point[index], high.0 - low.0);
            let slope = (variable.value(at + 1e-6) - variable.value(at)) / 1e-6;
            let value = |step: f64| {
                (variable.value(at) + slope * step)
                    .clamp(variable.value(variable.low), variable.value(variable.high))
            };
            Some(Spread {
                range: extremes([value(low.0), value(high.0)]),
                disagree: gap > DISAGREEMENT && gap > 3.0 * low.1.hypot(high.1),
            })
        })
        .collect()
}
