//! Takes searched values to their optimum on all the data, in windows that suit the motion.

use rayon::prelude::*;

use crate::diagnostic::Result;
use crate::dynamics::Precision;
use crate::identify::least_squares::ASSUMED_CORRELATION;
use crate::identify::model_selection::{
    DECISIVE, Explanation, ModelSpace, Term, given, with_lower_limits,
};
use crate::identify::residual::{Coverage, Disturbance, Signal, find_disturbances};
use crate::identify::solve::{Descent, DescentOptions, scan_rough, scan_types};
use crate::identify::uncertainty::CHAOTIC;

/// s of each limb's data on which a fit is finished at most. The ranges are then set by what the model
/// lacks and by the nuisance parameters, which more data does not lessen.
pub const MOST_FINISHED: f64 = 300.0;
/// Windows are given up when one unbroken replay takes the residual variance below this share.
const RESTARTS_HARM: f64 = 0.7;
/// A fit that has left disturbances out looks for them again at most so often.
const DISTURBANCE_ROUNDS: usize = 3;

impl<'a> ModelSpace<'a> {
    /// [`Self::refit`] to the end, or the reason why its start diverges.
    pub(super) fn finish(
        &self,
        values: &[Option<f64>],
        near: Option<&Explanation>,
        iterations: usize,
    ) -> Result<Explanation> {
        self.descend(
            values,
            near,
            DescentOptions::finish(iterations, ASSUMED_CORRELATION),
        )
    }

    /// The same, as far as the choice of a model needs.
    fn settle(&self, values: &[Option<f64>], near: Option<&Explanation>) -> Result<Explanation> {
        self.descend(values, near, DescentOptions::compare(ASSUMED_CORRELATION))
    }

    fn descend(
        &self,
        values: &[Option<f64>],
        near: Option<&Explanation>,
        options: DescentOptions,
    ) -> Result<Explanation> {
        let found = self.refit(values, near.map(|own| &own.descent.noise), options)?;
        found.ok_or_else(|| {
            self.problem
                .divergence("the best candidate", &self.problem.partly_authored(values))
                .into()
        })
    }

    fn residual_variance(&self, values: &[Option<f64>]) -> Result<f64> {
        let errors = self
            .problem
            .errors(None, &[self.problem.partly_authored(values)])?;
        Ok(self.problem.residual_variance(&errors[0]))
    }

    fn over(&self, coverage: Coverage) -> Self {
        self.with(self.problem.over(coverage))
    }

    /// An explanation that was fitted on `whole`, with its errors on this part of the same data. The
    /// part is weighed so that it tells as much as the whole.
    pub(super) fn standing_for(
        &self,
        whole: &Self,
        explanation: &Explanation,
    ) -> Result<Explanation> {
        let mut judged = explanation.clone();
        let (robot, descent) = (
            self.problem.partly_authored(&judged.values),
            &mut judged.descent,
        );
        descent.best.errors = self
            .problem
            .errors(Some(&descent.noise), &[robot])?
            .swap_remove(0);
        descent.noise.correlation_time *= self.problem.duration() / whole.problem.duration();
        Ok(judged)
    }

    /// On so many s of each limb's data at most.
    pub(super) fn survey(&self, seconds: f64) -> Self {
        self.with(
            self.problem
                .thinned(seconds)
                .in_precision(Precision::Single),
        )
    }
}

/// Fits `values` on a survey of so many `seconds`, and returns the space with the windows to go on in.
pub fn settle_windows<'a>(
    space: &ModelSpace<'a>,
    values: &[Option<f64>],
    seconds: f64,
) -> Result<(ModelSpace<'a>, Explanation)> {
    // Chaotic motion amplifies the smallest difference over a long window.
    let [long, short] = [Coverage::Long, Coverage::Short].map(|own| space.over(own));
    let calm = CHAOTIC * short.survey(seconds).residual_variance(values)?;
    let mut space = if long.survey(seconds).residual_variance(values)? <= calm {
        long
    } else {
        short
    };
    let mut found = space.survey(seconds).settle(values, None)?;

    // With slow sampling of a lightly damped joint, a window's start state is the main error.
    let is_cut = space.problem.windows.len() > space.problem.blocks.len();
    if space.problem.coverage == Coverage::Long
        && is_cut
        && space.problem.primary_signal() == Signal::Position
        && !space.survey(seconds).is_at_noise(&found)
    {
        let whole = space.over(Coverage::Whole);
        let variance = |own: &ModelSpace| {
            own.with(own.problem.beginnings(MOST_FINISHED))
                .residual_variance(&found.values)
        };
        if variance(&whole)? < RESTARTS_HARM * variance(&space)? {
            found = whole.survey(seconds).settle(&found.values, Some(&found))?;
            space = whole;
        }
    }
    let limits = |selected_only: bool| -> Vec<usize> {
        let is_limit = |&index: &usize| {
            space.term(index) == Some(Term::EffortLimits)
                && (values[index].is_some() || !selected_only)
        };
        (0..values.len()).filter(is_limit).collect()
    };
    let (selected_limits, all_limits) = (limits(true), limits(false));
    let survey = space.survey(seconds);
    if !survey.is_at_noise(&found) {
        found = with_lower_limits(&survey, &found, &selected_limits)?.unwrap_or(found);
    }
    for _ in 0..2 {
        let (survey, fitted) = (space.survey(seconds), given(&found.values));
        let (problem, Descent { noise, best, .. }) =
            (survey.problem.with_variables(&fitted), &found.descent);
        let mut better = scan_rough(&problem, noise, best)?;
        if better.is_none()
            && problem.primary_signal() == Signal::Position
            && !survey.is_at_noise(&found)
        {
            better = scan_types(&problem, noise, best)?;
        }
        let Some(better) = better else {
            break;
        };
        for (index, at) in fitted.into_iter().zip(better.point) {
            found.values[index] = Some(at);
        }
        found = survey.settle(&found.values, Some(&found))?;
    }
    // A fit leans towards what disturbed it, so the disturbances stand out more with each round.
    for round in 0..DISTURBANCE_ROUNDS {
        let Some(calmer) = without_disturbances(&space, &found.values) else {
            break;
        };
        // A motor that saturates falls behind as if it were held. Left out, it would never be found.
        if round == 0
            && let Some(limited) = with_lower_limits(&survey, &found, &all_limits)?
            && limited.error_over(&found) < 1.0 - DECISIVE
            && without_disturbances(&space, &limited.values).is_none()
        {
            break;
        }
        space = calmer;
        found = space.survey(seconds).settle(&found.values, Some(&found))?;
    }
    Ok((space, found))
}

/// The space without the disturbances that `values` show, unless it is that already.
pub fn without_disturbances<'a>(
    space: &ModelSpace<'a>,
    values: &[Option<f64>],
) -> Option<ModelSpace<'a>> {
    let problem = &space.problem;
    if problem.coverage == Coverage::Short {
        return None;
    }
    let robot = problem.partly_authored(values);
    let found: Vec<Disturbance> = problem
        .blocks
        .par_iter()
        .flat_map_iter(|block| find_disturbances(block, &robot))
        .collect();
    (found != problem.disturbances).then(|| space.with(problem.without(found)))
}

/// [`ModelSpace::finish`] with some variables fixed at their values.
pub fn finish_holding(
    space: &ModelSpace,
    values: &[Option<f64>],
    held: &[usize],
    near: Option<&Explanation>,
    iterations: usize,
) -> Result<Explanation> {
    let mut fixed = space.clone();
    for &index in held {
        let variable = &mut fixed.problem.variables[index];
        let at = values[index].unwrap_or(variable.start);
        (variable.start, variable.low, variable.high) = (at, at, at);
    }
    fixed.finish(values, near, iterations)
}
