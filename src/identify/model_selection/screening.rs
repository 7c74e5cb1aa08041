//! What each absent term promises, from one linearization by all of them.

use std::collections::BTreeMap;

use super::cross_validation::CrossValidation;
use super::explanation::{Explanation, ModelSpace, Values};
use super::term::Term;
use crate::diagnostic::Result;
use crate::identify::parameters::Variable;
use crate::model::{Actuator, Parameter, ParameterType};
use crate::signal::lowest;

/// The finite-difference step. It is long enough to step over the roughness of friction.
const DIFFERENCE: f64 = 1e-2;
/// What a scan finds is followed up if it leaves no more than this share of the squared error.
pub const SCAN_HELPS: f64 = 0.94;

pub struct Screening {
    /// The indices, in the model space, of the variables that were linearized.
    variables: Vec<usize>,
    /// Places among those.
    present: Vec<usize>,
    validation: CrossValidation,
    baseline: f64,
}

impl Screening {
    pub fn of(space: &ModelSpace, explanation: &Explanation) -> Result<Self> {
        // A limit that the asset lacks has no derivative, and is scanned for instead.
        let is_smooth = |&index: &usize| {
            explanation.values[index].is_some()
                || space.problem.variables[index].authored().is_finite()
        };
        let variables: Vec<usize> = (0..space.roles.len()).filter(is_smooth).collect();
        let problem = space.problem.with_variables(&variables);
        let at = |&index: &usize| explanation.values[index].unwrap_or(space.origin(index));
        let point: Vec<f64> = variables.iter().map(at).collect();
        let linearization = problem.linearize_in_folds(
            &explanation.descent.noise,
            &point,
            DIFFERENCE,
            CrossValidation::FOLDS,
        )?;
        let validation = CrossValidation::new(&problem.variables, &point, &linearization);
        Ok(Self::new(variables, &explanation.values, validation))
    }

    /// `validation` is over `variables`, of which those with `values` are in the model.
    pub fn new(variables: Vec<usize>, values: &[Option<f64>], validation: CrossValidation) -> Self {
        let present: Vec<usize> = (0..variables.len())
            .filter(|&place| values[variables[place]].is_some())
            .collect();
        Self {
            baseline: validation.held_out_squares(&present),
            variables,
            present,
            validation,
        }
    }

    /// The same equations, for a model that has these `values` now.
    pub fn beside(self, values: &[Option<f64>]) -> Self {
        Self::new(self.variables, values, self.validation)
    }

    /// The share of the cross-validated error that would be left with these terms too. `None` if
    /// they would add no variable.
    pub fn error_left(&self, space: &ModelSpace, terms: &[Term]) -> Option<f64> {
        let is_free = |place: &usize| {
            self.present.contains(place)
                || space
                    .term(self.variables[*place])
                    .is_some_and(|term| terms.contains(&term))
        };
        let free: Vec<usize> = (0..self.variables.len()).filter(is_free).collect();
        (free.len() > self.present.len())
            .then(|| (self.validation.held_out_squares(&free).max(0.0) / self.baseline).sqrt())
    }

    /// [`Self::error_left`] for each term by itself, but those that are `present`.
    pub fn promises(
        &self,
        space: &ModelSpace,
        present: &std::collections::BTreeSet<Term>,
    ) -> BTreeMap<Term, f64> {
        let absent = Term::ALL.into_iter().filter(|term| !present.contains(term));
        absent
            .filter_map(|term| Some((term, self.error_left(space, &[term])?)))
            .collect()
    }
}

/// Play before an encoder makes it lag, as friction does, so a fit without backlash has taken it for
/// friction. Returns the values with a part of each friction turned into play, if that errs less.
pub fn scan_backlash(space: &ModelSpace, explanation: &Explanation) -> Result<Option<Values>> {
    let (problem, plays) = (&space.problem, space.candidates(Term::Backlash));
    if plays.is_empty() {
        return Ok(None);
    }
    let robot = problem.partly_authored(&explanation.values);
    let turned = |share: f64| {
        let mut values = space.adding(Term::Backlash, &explanation.values);
        for &index in &plays {
            let (play, joint) = (
                &problem.variables[index],
                problem.variables[index].members[0].target,
            );
            let is_friction = |own: &Variable| {
                own.members == [Parameter::new(joint, ParameterType::JointFriction)]
            };
            let stiffness = robot.joints[joint]
                .actuator
                .as_ref()
                .map_or(0.0, Actuator::stiffness);
            if let Some(friction) = problem
                .variables
                .iter()
                .position(is_friction)
                .filter(|&own| values[own].is_some() && stiffness > 0.0)
            {
                let (variable, effort) =
                    (&problem.variables[friction], robot.joints[joint].friction);
                values[friction] =
                    Some(variable.within_bounds(variable.coordinate((1.0 - share) * effort)));
                values[index] =
                    Some(play.within_bounds(play.coordinate(2.0 * share * effort / stiffness)));
            }
        }
        values
    };
    best_of_scan(
        space,
        explanation,
        [0.0, 0.3, 0.5, 0.7, 0.85].map(turned).into(),
    )
}

/// While a joint creeps all the way within a pause, a little less creep changes nothing, so the
/// derivative promises nothing. Returns the values with much firmer friction, if that errs less.
pub fn scan_sticking(space: &ModelSpace, explanation: &Explanation) -> Result<Option<Values>> {
    let creeps = space.candidates(Term::Sticking);
    let firmer = |share: f64| {
        let mut values = explanation.values.clone();
        for &index in &creeps {
            values[index] = Some(space.problem.variables[index].within_bounds(share.ln()));
        }
        values
    };
    if creeps.is_empty() {
        return Ok(None);
    }
    best_of_scan(
        space,
        explanation,
        [1.0, 0.2, 0.05, 0.015].map(firmer).into(),
    )
}

/// The best of some values, if it errs clearly less than the first.
fn best_of_scan(
    space: &ModelSpace,
    explanation: &Explanation,
    mut tried: Vec<Values>,
) -> Result<Option<Values>> {
    let problem = &space.problem;
    let robots: Vec<_> = tried
        .iter()
        .map(|values| problem.partly_authored(values))
        .collect();
    let errors = problem.errors(Some(&explanation.descent.noise), &robots)?;
    let variances: Vec<f64> = errors
        .iter()
        .map(|own| problem.residual_variance(own))
        .collect();
    let best = lowest(variances.iter().copied());
    Ok((variances[best] < SCAN_HELPS * variances[0]).then(|| tried.swap_remove(best)))
}
