//! Makes fitted values ones that an engine can run: whole steps of delay, in actuators that hold them.

use crate::identify::experiment::Experiment;
use crate::identify::model_selection::{ModelSpace, Obstacle, Role, Term, given};
use crate::identify::parameters::check_promotable;
use crate::model::Support;

/// Marks a delay as unavailable where the NewtonActuator that it needs would be unstable.
pub fn rule_out_unstable_delays(
    space: &mut ModelSpace,
    values: &[Option<f64>],
    experiments: &[Experiment],
) {
    let robot = space.problem.partly_authored(values);
    for index in space.candidates(Term::Delay) {
        let delay = space.problem.variables[index].members[0];
        if space.roles[index] == Role::Optional
            && delay.support(&robot) == Support::AfterPromotion
            && check_promotable(&robot, delay.target, experiments).is_err()
        {
            space.roles[index] = Role::Unavailable(Obstacle::Unstable);
        }
    }
}

/// Rounds each fitted delay to whole steps, and returns its variable's index.
pub fn round_delays(space: &ModelSpace, values: &mut [Option<f64>]) -> Vec<usize> {
    let (variables, step) = (
        &space.problem.variables,
        space.problem.base.stepping.timestep,
    );
    let mut delays = given(values);
    delays.retain(|&index| space.term(index) == Some(Term::Delay));
    for &index in &delays {
        let variable = &variables[index];
        values[index] =
            values[index].map(|at| variable.coordinate((variable.value(at) / step).round() * step));
    }
    delays
}
