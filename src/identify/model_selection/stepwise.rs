//! Adds the terms that earn their place, one at a time, and drops those that later ones replace.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::DVector;

use super::cross_validation::CrossValidation;
use super::effort_limits::with_lower_limits;
use super::explanation::{Explanation, ModelSpace, Values, given};
use super::restore::unneeded_by_joint;
use super::screening::{Screening, scan_backlash, scan_sticking};
use super::term::{DECISIVE, Term, WORTHWHILE};
use crate::diagnostic::Result;
use crate::model::ParameterType;

/// A linear forecast within this factor of a decision is checked by a refit.
pub const CLOSE_CALL: f64 = 1.1;

/// A linear model may miss this share of an error that a refit would remove.
const LINEAR_ERROR: f64 = 0.3;

/// An explanation that no further term improves, and what each term did or would do for it.
#[derive(Clone)]
pub struct Grown {
    pub explanation: Explanation,
    /// The share of the error that was left when the term was added, or that would be.
    pub error_left: BTreeMap<Term, f64>,
    /// What each term promised at the start, when it had the error to itself.
    pub first_promises: BTreeMap<Term, f64>,
}

impl From<Explanation> for Grown {
    fn from(explanation: Explanation) -> Self {
        Self {
            explanation,
            error_left: BTreeMap::new(),
            first_promises: BTreeMap::new(),
        }
    }
}

/// Never adds gains. Gives up at once if all other terms together promise no error below `needed`.
pub fn grow(space: &ModelSpace, start: Explanation, needed: f64) -> Result<Grown> {
    let mut grown = Grown::from(start);
    free_authored_latencies(space, &mut grown)?;
    let mut settled = BTreeSet::from([Term::Gains]);
    let (mut added, mut still_valid) = (Vec::new(), None);
    while !space.is_at_noise(&grown.explanation) {
        let current = &grown.explanation;
        let screening = still_valid
            .take()
            .map_or_else(|| Screening::of(space, current), Ok)?;
        let promises = screening.promises(space, &space.terms_in(&current.values));
        let unsettled = promises
            .iter()
            .filter(|(term, _)| **term == Term::Gains || !settled.contains(term));
        grown.error_left.extend(unsettled);
        if added.is_empty() {
            grown.first_promises.clone_from(&promises);
            let others: Vec<Term> = Term::ALL
                .into_iter()
                .filter(|term| *term != Term::Gains)
                .collect();
            let left = screening.error_left(space, &others).unwrap_or(1.0);
            if left > LINEAR_ERROR.max(needed / current.error) {
                break;
            }
        }

        let surplus = |term: &Term| promises[term] / term.most_error_left();
        let mut queue: Vec<Term> = promises
            .keys()
            .copied()
            .filter(|term| !settled.contains(term) && surplus(term) < 1.0)
            .collect();
        queue.sort_by(|a, b| surplus(a).total_cmp(&surplus(b)));
        // Where derivatives promise nothing of these, a scan may still find something. Sticking
        // changes the pauses of every motion, so it comes before what could imitate that.
        let mut scanned = vec![Term::EffortLimits, Term::Backlash];
        scanned.retain(|term| !settled.contains(term) && !queue.contains(term));
        queue.extend(&scanned);
        let mut firmer = None;
        if !settled.contains(&Term::Sticking) {
            firmer = scan_sticking(space, current)?;
        }
        if firmer.is_some() {
            queue.retain(|term| *term != Term::Sticking);
            queue.insert(0, Term::Sticking);
        }
        let mut better = None;
        for term in queue {
            settled.insert(term);
            let start = match term {
                Term::Sticking if firmer.is_some() => firmer.take(),
                _ if !scanned.contains(&term) => Some(space.adding(term, &current.values)),
                Term::Backlash => scan_backlash(space, current)?,
                _ => None,
            };
            let tried = try_term(space, current, term, start)?;
            let left = tried.as_ref().map_or(1.0, |own| own.error_over(current));
            if tried.is_some() || !scanned.contains(&term) {
                grown.error_left.insert(term, left);
            }
            if left < term.most_error_left() {
                added.push(term);
                better = tried;
                break;
            }
        }
        let Some(better) = better else { break };
        // A term that removes little, as its derivatives foretold, leaves the derivatives as they were.
        let (left, promised) = (
            better.error_over(current),
            added.last().and_then(|term| promises.get(term)),
        );
        if left * CLOSE_CALL > 1.0 && promised.is_some_and(|own| (own - left).abs() < WORTHWHILE) {
            still_valid = Some(screening.beside(&better.values));
        }
        grown.explanation = better;
    }
    // The last term has just been shown to be needed beside all the others.
    added.pop();
    for term in added {
        drop_if_replaced(space, &mut grown, term)?;
    }
    Ok(grown)
}

/// One that is too long drives the friction to its bound, where derivatives promise too little.
fn free_authored_latencies(space: &ModelSpace, grown: &mut Grown) -> Result<()> {
    for term in space.authored_latencies() {
        let current = &grown.explanation;
        if space.is_at_noise(current) || space.terms_in(&current.values).contains(&term) {
            continue;
        }
        if let Some(freed) = space.try_out(&space.adding(term, &current.values), current)?
            && freed.error_over(current) < 1.0 - DECISIVE
        {
            grown.error_left.insert(term, freed.error_over(current));
            grown.explanation = freed;
        }
    }
    Ok(())
}

/// Fits `term` beside the `current` explanation, from a `start` if there is one.
fn try_term(
    space: &ModelSpace,
    current: &Explanation,
    term: Term,
    start: Option<Values>,
) -> Result<Option<Explanation>> {
    let tried = start.map(|values| space.try_out(&values, current));
    Ok(match (term, tried.transpose()?.flatten()) {
        (Term::JointSpring, Some(own)) => without_weak_springs(space, own)?,
        (Term::EffortLimits, own) => {
            let from = own.as_ref().unwrap_or(current);
            with_lower_limits(space, from, &space.candidates(term))?.or(own)
        }
        (_, own) => own,
    })
}

/// A spring is a part that the asset lacks, so each must be decisive for its own joint.
fn without_weak_springs(
    space: &ModelSpace,
    explanation: Explanation,
) -> Result<Option<Explanation>> {
    let samples = space.problem.duration() / explanation.descent.noise.correlation_time;
    let decisive = 0.5 * samples * ((1.0 - DECISIVE).powi(-2) - 1.0);
    let mut values = explanation.values.clone();
    for index in unneeded_by_joint(space, &explanation, ParameterType::JointSpring, decisive) {
        values[index] = None;
    }
    if values == explanation.values {
        Ok(Some(explanation))
    } else if space.terms_in(&values).contains(&Term::JointSpring) {
        space.try_out(&values, &explanation)
    } else {
        Ok(None)
    }
}

fn drop_if_replaced(space: &ModelSpace, grown: &mut Grown, term: Term) -> Result<()> {
    let current = &grown.explanation;
    let (fitted, point) = (given(&current.values), &current.descent.linearized_at);
    let variables = space.problem.with_variables(&fitted).variables;
    let without = space.removing(term, &current.values);
    let kept: Vec<usize> = (0..fitted.len())
        .filter(|&place| without[fitted[place]].is_some())
        .collect();
    // The normal equations spare the refit where the term is clearly still needed.
    if term != Term::EffortLimits {
        let validation = CrossValidation::new(&variables, point, &current.descent.linearization);
        let back = DVector::from_fn(fitted.len(), |place, _| match without[fitted[place]] {
            Some(_) => 0.0,
            None => variables[place].straight_step(point[place], variables[place].start),
        });
        let all: Vec<usize> = (0..fitted.len()).collect();
        let left =
            validation.held_out_squares(&all) / validation.after(&back).held_out_squares(&kept);
        if left < (term.most_error_left() / CLOSE_CALL).powi(2) {
            return Ok(());
        }
    }
    if let Some(smaller) = space.try_out(&without, current)? {
        let left = current.error_over(&smaller);
        if left >= term.most_error_left() {
            grown.error_left.insert(term, left);
            grown.explanation = smaller;
        }
    }
    Ok(())
}
