//! Lets a lag, which a servo can hold, take the place of a delay that cannot be written.

use super::candidates::Role;
use super::choice::Choice;
use super::explanation::{ModelSpace, Values};
use super::term::{Term, WORTHWHILE};
use crate::diagnostic::Result;
use crate::signal::mean;

/// To first order the two are the same, so the delay, which asks less of a term, is chosen first.
/// Makes the lag the best explanation if it predicts as well. If it is only the best that can be
/// written, returns its values.
pub fn lag_for_delay(space: &ModelSpace, choice: &mut Choice) -> Result<Option<Values>> {
    let (best, variables) = (&choice.best, &space.problem.variables);
    let is_unavailable = |&index: &usize| matches!(space.roles[index], Role::Unavailable(_));
    let delays = space
        .candidates(Term::Delay)
        .into_iter()
        .filter(is_unavailable);
    let delays: Vec<f64> = delays
        .filter_map(|index| Some(variables[index].value(best.values[index]?)))
        .collect();
    let lags = space.candidates(Term::Lag);
    if delays.is_empty() || lags.is_empty() || space.terms_in(&best.values).contains(&Term::Lag) {
        return Ok(None);
    }
    let without = space.removing(Term::Delay, &best.values);
    let (mut with_lag, delay) = (without.clone(), mean(delays.iter().copied()));
    for index in lags {
        let lag = &variables[index];
        with_lag[index] = Some(lag.within_bounds(lag.coordinate(lag.authored() + delay)));
    }
    let (Some(neither), Some(lagged)) = (
        space.try_out(&without, best)?,
        space.try_out(&with_lag, best)?,
    ) else {
        return Ok(None);
    };
    let left = lagged.error_over(&neither);
    choice.error_left.insert(Term::Lag, left);
    if left >= Term::Lag.most_error_left() {
        return Ok(None);
    }
    let left_by_delay = best.error_over(&lagged);
    choice.error_left.insert(Term::Delay, left_by_delay);
    if left_by_delay < 1.0 - WORTHWHILE {
        return Ok(Some(lagged.values));
    }
    choice.best = lagged;
    choice.drop_beaten_rivals();
    Ok(None)
}
