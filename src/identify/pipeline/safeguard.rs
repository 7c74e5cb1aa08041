//! Makes sure that a result neither diverges on its own training data nor errs more there than the asset.

use super::refine::finish_holding;
use crate::diagnostic::Result;
use crate::identify::least_squares::Weights;
use crate::identify::model_selection::{Explanation, ModelSpace, Values};
use crate::identify::residual::Coverage;
use crate::signal::lowest;

/// The shares of the way back to the authored values from which a refit may start.
const RETREATS: [f64; 8] = [0.0, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0];

/// `limit` is the asset's RMSE in one unbroken replay of all the training data.
///
/// Windows can hide an instability or an error that builds up, so a result that errs more is fitted
/// again on that replay. Weights and outliers can trade a few large errors for many small gains, so
/// one that still does is fitted by that RMSE itself.
pub fn safeguard<'a>(
    mut space: ModelSpace<'a>,
    mut result: Explanation,
    held: &[usize],
    limit: f64,
    iterations: usize,
) -> Result<(ModelSpace<'a>, Explanation)> {
    let whole = space.with(space.problem.without(Vec::new()).over(Coverage::Whole));
    let mut plain = whole.clone();
    let signal = whole.problem.primary_signal();
    plain.problem.weights = Weights {
        by_noise: false,
        robust: false,
        ..plain.problem.weights
    };
    for channel in &mut plain.problem.channels {
        channel.emphasis = f64::from(u8::from(channel.signal == signal && channel.emphasis > 0.0));
    }
    for refit in [&whole, &plain] {
        let own = whole.problem.partly_authored(&result.values);
        let own = whole
            .problem
            .rmse(&whole.problem.errors(None, &[own])?[0], signal);
        if own.is_finite() && own <= limit {
            break;
        }
        let tried = RETREATS.map(|share| towards_authored(&whole, &result.values, held, share));
        let robots = tried
            .each_ref()
            .map(|own| whole.problem.partly_authored(own));
        let errors = whole.problem.errors(None, &robots)?;
        let rmses: Vec<f64> = errors
            .iter()
            .map(|own| whole.problem.rmse(own, signal))
            .collect();
        let best = lowest(rmses.iter().copied());
        if !rmses[best].is_finite() {
            break;
        }
        result = finish_holding(refit, &tried[best], held, None, iterations)?;
        space = refit.clone();
    }
    Ok((space, result))
}

fn towards_authored(space: &ModelSpace, values: &Values, held: &[usize], share: f64) -> Values {
    let moved = |(index, at): (usize, &Option<f64>)| {
        let variable = &space.problem.variables[index];
        let authored = variable.within_bounds(variable.authored_coordinate());
        let share = if held.contains(&index) { 0.0 } else { share };
        at.map(|at| at + share * (authored - at))
    };
    values.iter().enumerate().map(moved).collect()
}
