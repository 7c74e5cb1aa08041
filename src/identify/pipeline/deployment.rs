//! Makes fitted values ones that an engine can run: whole steps of delay, in actuators that hold them.

use std::collections::BTreeMap;

use super::refine::finish_holding;
use super::safeguard::safeguard;
use super::study::Study;
use crate::diagnostic::Result;
use crate::identify::experiment::Experiment;
use crate::identify::least_squares::Errors;
use crate::identify::model_selection::{
    Explanation, ModelSpace, Obstacle, Restored, Role, Term, Values, given, restore_needless,
};
use crate::identify::parameters::{check_promotable, settle_owners, with_owners};
use crate::identify::residual::{ResidualBlock, residual_blocks};
use crate::identify::validation::Score;
use crate::model::Support;

/// The best explanation, as far as it can be written and run.
pub struct Deployed<'a> {
    /// With the actuators that will run.
    pub space: ModelSpace<'a>,
    pub result: Explanation,
    /// No term of the best explanation had to be left out.
    pub has_every_term: bool,
    /// The selected variables that stay as authored.
    pub restored: BTreeMap<usize, Restored>,
    /// The errors after each step on the space's data.
    pub history: Vec<Errors>,
}

impl<'a> Study<'a> {
    /// `stand_in` has other terms for those of `best` that cannot be written.
    /// `promoted_blocks` keeps the residual blocks of actuators that change their owner.
    pub(super) fn deploy<'s>(
        &self,
        space: &ModelSpace<'s>,
        best: &Explanation,
        stand_in: Option<Values>,
        promoted_blocks: &'s mut Vec<ResidualBlock<'a>>,
    ) -> Result<Deployed<'s>> {
        let iterations = self.settings.max_iterations;
        let available = |(at, role): (&Option<f64>, &Role)| {
            at.filter(|_| !matches!(role, Role::Unavailable(_)))
        };
        let values: Values = stand_in
            .as_ref()
            .unwrap_or(&best.values)
            .iter()
            .zip(&space.roles)
            .map(available)
            .collect();
        let has_every_term = values == best.values;
        let (finished, untuned) = rayon::join(
            || space.finish(&values, has_every_term.then_some(best), iterations),
            || Score::of(self.asset, self.experiments, self.cutoff),
        );
        let (finished, untuned) = (finished?, untuned?.rmse(space.problem.primary_signal()));
        let mut history = finished.descent.history.clone();

        let (mut values, restored) = restore_needless(space, &finished)?;
        let is_disputed = restored
            .iter()
            .any(|(_, reason)| matches!(reason, Restored::Disputed(_)));
        // Of a term that the fit chose, only what it changed is reported.
        let reason = |index: usize| {
            restored
                .iter()
                .find(|own| own.0 == index)
                .map_or(Restored::Unneeded, |own| own.1)
        };
        let unchanged = (0..self.selected).filter(|&index| values[index].is_none());
        let restored = unchanged.map(|index| (index, reason(index))).collect();

        let delays = round_delays(space, &mut values);
        let mut space = space.clone();
        let (fitted, joints) = (
            space.problem.partly_authored(&values),
            space.problem.joints(),
        );
        let is_reowned = settle_owners(
            &mut space.problem.base,
            &fitted,
            self.asset,
            joints.into_iter(),
            self.experiments,
        )?;
        if is_reowned {
            *promoted_blocks = residual_blocks(
                &with_owners(&fitted, &space.problem.base),
                self.experiments,
                self.cutoff,
            )?;
            let promoted: &'s [ResidualBlock] = promoted_blocks;
            for block in &mut space.problem.blocks {
                let is_same = |own: &&ResidualBlock| {
                    std::ptr::eq(own.experiment, block.experiment) && own.overlaps(block)
                };
                *block = promoted.iter().find(is_same).unwrap_or(block);
            }
        }

        // What was restored made no difference that counts, so one step gives the new equations.
        let steps = if is_reowned || is_disputed || !delays.is_empty() {
            iterations
        } else {
            1
        };
        // A viscous friction that has given its share to the drive is not to take it back.
        let is_zeroed = |&index: &usize| {
            values[index] == Some(space.problem.variables[index].low)
                && values[index] != finished.values[index]
        };
        let held: Vec<usize> = (0..values.len()).filter(is_zeroed).chain(delays).collect();
        let mut result = finished.clone();
        if values != finished.values || is_reowned {
            result = finish_holding(&space, &values, &held, Some(&finished), steps)?;
            history.extend(result.descent.history.iter().cloned());
            result.descent.converged |= steps == 1 && finished.descent.converged;
        }
        let (space, result) = safeguard(
            space,
            result,
            &held,
            untuned.unwrap_or(f64::INFINITY),
            iterations,
        )?;
        Ok(Deployed {
            space,
            result,
            has_every_term,
            restored,
            history,
        })
    }
}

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
fn round_delays(space: &ModelSpace, values: &mut [Option<f64>]) -> Vec<usize> {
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
