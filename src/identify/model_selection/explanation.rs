//! One explanation of the data: a set of terms with their fitted values, and how well it predicts.

use std::collections::BTreeSet;

use super::candidates::Role;
use super::cross_validation::CrossValidation;
use super::term::Term;
use crate::diagnostic::Result;
use crate::identify::least_squares::{CheckpointCursor, Evaluation, NoiseModel, Problem};
use crate::identify::solve::{AT_NOISE, Descent, DescentOptions, descend};

/// How far a refit without one fold may move a variable. Further out the linear model says nothing.
const NEARBY: f64 = 0.3;

/// For each variable of a [`ModelSpace`], its value; `None` leaves its parameters as authored.
pub type Values = Vec<Option<f64>>;

/// The indices of the variables that have a value.
pub fn given(values: &[Option<f64>]) -> Vec<usize> {
    (0..values.len())
        .filter(|&index| values[index].is_some())
        .collect()
}

/// Every variable that an explanation can use, and the data that all explanations are compared on.
#[derive(Clone)]
pub struct ModelSpace<'a> {
    pub problem: Problem<'a>,
    /// One for each variable.
    pub roles: Vec<Role>,
}

#[derive(Clone)]
pub struct Explanation {
    pub values: Values,
    /// Over the variables that have a value.
    pub descent: Descent,
    /// The cross-validated root mean square error. Only its ratio to another's has a meaning.
    pub error: f64,
    /// The same on the data that it was fitted to.
    pub fitted_error: f64,
}

impl Explanation {
    /// The share of the `smaller` explanation's error that it leaves. A term cannot predict other
    /// data better than it explains its own, whatever the chance of the folds says.
    pub fn error_over(&self, smaller: &Self) -> f64 {
        (self.error / smaller.error).max(self.fitted_error / smaller.fitted_error)
    }
}

impl<'a> ModelSpace<'a> {
    /// The same variables, compared on other data.
    pub fn with(&self, problem: Problem<'a>) -> Self {
        Self {
            problem,
            roles: self.roles.clone(),
        }
    }

    pub fn term(&self, index: usize) -> Option<Term> {
        Term::of(self.problem.variables[index].kind())
    }

    /// The variables of a term that are not always fitted.
    pub fn candidates(&self, term: Term) -> Vec<usize> {
        let is_its =
            |&index: &usize| self.roles[index] != Role::Required && self.term(index) == Some(term);
        (0..self.roles.len()).filter(is_its).collect()
    }

    /// Of the delay and the lag, those that the asset has already.
    pub fn authored_latencies(&self) -> Vec<Term> {
        let is_authored = |index: usize| self.problem.variables[index].authored() > 0.0;
        let mut terms = vec![Term::Delay, Term::Lag];
        terms.retain(|&term| self.candidates(term).into_iter().any(is_authored));
        terms
    }

    /// The terms that `values` has beyond what is always fitted.
    pub fn terms_in(&self, values: &[Option<f64>]) -> BTreeSet<Term> {
        let chosen = given(values)
            .into_iter()
            .filter(|&index| self.roles[index] != Role::Required);
        chosen.filter_map(|index| self.term(index)).collect()
    }

    /// Where a variable that has no value yet starts. A limit that the asset has starts as authored.
    pub fn origin(&self, index: usize) -> f64 {
        let variable = &self.problem.variables[index];
        let is_limit = variable.kind().is_threshold() && variable.authored().is_finite();
        if is_limit {
            variable.within_bounds(variable.authored_coordinate())
        } else {
            variable.start
        }
    }

    pub fn adding(&self, term: Term, values: &[Option<f64>]) -> Values {
        let mut values = values.to_vec();
        for index in self.candidates(term) {
            values[index].get_or_insert(self.origin(index));
        }
        values
    }

    pub fn removing(&self, term: Term, values: &[Option<f64>]) -> Values {
        let mut values = values.to_vec();
        self.candidates(term)
            .into_iter()
            .for_each(|index| values[index] = None);
        values
    }

    /// Fits the variables that have a value, from there. `None` if that start diverges. `near` is the
    /// noise of a like explanation, if there is one.
    pub fn refit(
        &self,
        values: &[Option<f64>],
        near: Option<&NoiseModel>,
        options: DescentOptions,
    ) -> Result<Option<Explanation>> {
        let free = given(values);
        let problem = self.problem.with_variables(&free);
        let start =
            Evaluation::settled(&problem, near, values.iter().flatten().copied().collect())?;
        if !start.is_finite() {
            return Ok(None);
        }
        let descent = descend(&problem, start, options)?;
        let mut values = values.to_vec();
        for (&index, &at) in free.iter().zip(&descent.best.point) {
            values[index] = Some(at);
        }
        // The equations are those before the last step, so they give only the price of leaving a fold out.
        let validation = CrossValidation::new(
            &problem.variables,
            &descent.linearized_at,
            &descent.linearization,
        )
        .within(NEARBY);
        let all: Vec<usize> = (0..free.len()).collect();
        let optimism = validation.held_out_squares(&all) / validation.fitted_squares();
        let fitted_error = problem.residual_variance(&descent.best.errors).sqrt();
        let error = fitted_error * optimism.max(1.0).sqrt();
        Ok(Some(Explanation {
            values,
            descent,
            error,
            fitted_error,
        }))
    }

    /// [`Self::refit`], far enough to compare explanations.
    pub fn try_out(
        &self,
        values: &[Option<f64>],
        from: &Explanation,
    ) -> Result<Option<Explanation>> {
        let noise = &from.descent.noise;
        self.without_checkpoint().refit(
            values,
            Some(noise),
            DescentOptions::compare(noise.correlation_time),
        )
    }

    /// The same, for descents that an interrupted fit just repeats.
    pub fn without_checkpoint(&self) -> Self {
        self.with(Problem {
            cursor: CheckpointCursor::default(),
            ..self.problem.clone()
        })
    }

    pub fn is_at_noise(&self, explanation: &Explanation) -> bool {
        let excess = self
            .problem
            .excess_over_noise(&explanation.descent.best.errors);
        excess.is_some_and(|excess| excess <= AT_NOISE)
    }
}
