//! Tells whoever watches a fit how the error falls.

use crate::diagnostic::{Stage, Step};
use crate::identify::least_squares::{Errors, Problem};
use crate::identify::residual::Signal;

/// `errors` are those of the point that a search has reached.
pub fn report_step(problem: &Problem, errors: &Errors, finishing: bool) {
    let signal = problem.primary_signal();
    let name = |joint: usize| problem.base.joints[joint].name.clone();
    problem.progress.report(Stage::Stepped(Step {
        joints: problem.joints().into_iter().map(name).collect(),
        finishing,
        of_efforts: signal == Signal::Torque,
        rmse: problem.rmse(errors, signal),
    }));
}
