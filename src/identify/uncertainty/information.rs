//! What recordings say of values that were fitted to them earlier.

use crate::diagnostic::Result;
use crate::identify::least_squares::{ASSUMED_CORRELATION, Evaluation, Problem};
use crate::identify::residual::Coverage;
use crate::identify::solve::{Descent, DescentOptions, descend};

/// Long windows are given up when they multiply the residual variance by this: the motion is chaotic.
pub const CHAOTIC: f64 = 25.0;

/// The normal equations around a fitted `point`, weighed as a fit weighs them, and the problem
/// with the windows that they were taken in.
pub fn information_at<'a>(problem: &Problem<'a>, point: &[f64]) -> Result<(Problem<'a>, Descent)> {
    let short = problem.over(Coverage::Short);
    let in_short = Evaluation::one(&short, None, point.to_vec())?;
    if !in_short.is_finite() {
        return problem
            .divergence("the tuned asset", &problem.robot(point))
            .fail();
    }
    let long = problem.over(Coverage::Long);
    let in_long = Evaluation::one(&long, None, point.to_vec())?;
    let calm = CHAOTIC * short.residual_variance(&in_short.errors);
    let is_calm = in_long.is_finite() && long.residual_variance(&in_long.errors) <= calm;
    let (problem, start) = if is_calm {
        (long, in_long)
    } else {
        (short, in_short)
    };
    let descent = descend(
        &problem,
        start,
        DescentOptions::finish(1, ASSUMED_CORRELATION),
    )?;
    Ok((problem, descent))
}
