//! Chooses among whole explanations: with the gains as authored or not, with other masses or with
//! a smaller cause. The losers that the data does not rule out are kept as rivals.

use std::collections::BTreeMap;

use super::candidates::Role;
use super::explanation::{Explanation, ModelSpace};
use super::stepwise::{CLOSE_CALL, Grown, grow};
use super::term::{Term, WORTHWHILE};
use crate::diagnostic::Result;
use crate::identify::solve::DescentOptions;
use crate::model::ParameterType;
use crate::signal::{deviation, median};

/// No error in the masses stands in for gains that are off by more than this factor.
const GAINS_REFUTED: f64 = 3.0;
/// Masses that are all off by more than this factor are less likely than gains that are.
const MASSES_IMPLAUSIBLE: f64 = 1.5;
/// A small term is tried in place of the links' values if it first promised this share of their gain.
const COMPARABLE: f64 = 0.5;
/// Gains whose changes agree to within this share have changed by one factor.
const ONE_FACTOR: f64 = 0.1;

pub struct Choice {
    /// What predicts best, with any term at all.
    pub best: Explanation,
    /// Other explanations that predict as well.
    pub rivals: Vec<Explanation>,
    /// For each term, the share of the error that it left or would leave.
    pub error_left: BTreeMap<Term, f64>,
}

impl Choice {
    pub(super) fn drop_beaten_rivals(&mut self) {
        let best = self.best.error;
        self.rivals
            .retain(|rival| (1.0 - WORTHWHILE) * rival.error <= best);
    }
}

/// The logarithm of each factor by which the chosen values of a type differ from the authored ones.
fn changes(space: &ModelSpace, values: &[Option<f64>], kind: ParameterType) -> Vec<f64> {
    let all = space.problem.variables.iter().zip(values).zip(&space.roles);
    let own =
        all.filter(|((variable, _), role)| variable.kind() == kind && **role != Role::Required);
    own.filter_map(|((variable, at), _)| Some((variable.value((*at)?) / variable.authored()).ln()))
        .collect()
}

fn has_plausible_masses(space: &ModelSpace, explanation: &Explanation) -> bool {
    let masses = changes(space, &explanation.values, ParameterType::LinkMass);
    median(masses.into_iter()).abs() < MASSES_IMPLAUSIBLE.ln()
}

/// `searched` has every selected variable, the optional gains included.
pub fn choose_model(space: &ModelSpace, searched: Explanation) -> Result<Choice> {
    let (mut grown, mut rivals) = with_or_without_gains(space, searched)?;
    for term in [
        Term::Motor,
        Term::Payload,
        Term::EncoderOffset,
        Term::MountingTilt,
        Term::JointSpring,
    ] {
        rivals.extend(replace_links(space, &mut grown, term)?);
    }
    // Gains that are each off in their own way can imitate much, and are known not to be. One factor
    // on all, as from a wrong torque constant, is as likely as the masses that it looks like.
    let gains_move = space
        .terms_in(&grown.explanation.values)
        .contains(&Term::Gains);
    rivals.retain(|rival| {
        gains_move
            || deviation(&changes(
                space,
                &rival.values,
                ParameterType::JointStiffness,
            )) < ONE_FACTOR
    });
    let mut choice = Choice {
        best: grown.explanation,
        rivals,
        error_left: grown.error_left,
    };
    choice.drop_beaten_rivals();
    Ok(choice)
}

/// Gains are knowledge: they move only if no other term explains the data nearly as well.
fn with_or_without_gains(
    space: &ModelSpace,
    searched: Explanation,
) -> Result<(Grown, Vec<Explanation>)> {
    let decisive = Term::Gains.most_error_left();
    let moves = changes(space, &searched.values, ParameterType::JointStiffness);
    // Gains that are stiffer by any factor can be making up for a delay or a lag that is too long.
    let is_refuted = median(moves.iter().map(|own| own.abs())) > GAINS_REFUTED.ln()
        && space.authored_latencies().is_empty();
    let without = space.removing(Term::Gains, &searched.values);
    let (authored, mut freed) = if without == searched.values {
        (Some(searched), None)
    } else {
        // Refuted gains are fitted around only far enough to say what the new ones gain.
        let mut options = DescentOptions::compare(searched.descent.noise.correlation_time);
        options.iterations = if is_refuted { 2 } else { options.iterations };
        (
            space.without_checkpoint().refit(&without, None, options)?,
            Some(searched),
        )
    };
    let needed = freed
        .as_ref()
        .map_or(f64::INFINITY, |own| own.error / decisive);
    let mut known = match authored {
        Some(explanation) if is_refuted && explanation.error > needed => {
            Some(Grown::from(explanation))
        }
        Some(explanation) => Some(grow(space, explanation, CLOSE_CALL * needed)?),
        None => None,
    };

    let mut is_plausible = true;
    if let Some(known) = &known {
        let own = &known.explanation;
        is_plausible = has_plausible_masses(space, own);
        let is_promising = known
            .error_left
            .get(&Term::Gains)
            .is_some_and(|&left| left < decisive);
        if own.error <= needed && is_plausible && !is_promising {
            let mut known = known.clone();
            known.error_left.entry(Term::Gains).or_insert(1.0);
            // Gains are a rival only to terms that could be imitating them.
            let imitates = !space.terms_in(&own.values).is_empty();
            return Ok((known, freed.filter(|_| imitates).into_iter().collect()));
        }
        if freed.is_none() {
            freed = space.try_out(&space.adding(Term::Gains, &own.values), own)?;
        }
    }
    let moved = freed
        .map(|start| grow(space, start, f64::INFINITY))
        .transpose()?;
    // Free gains can lead to a term that the authored ones hid, and with which those are right.
    if let (Some(known), Some(moved)) = (&mut known, &moved) {
        let values = space.removing(Term::Gains, &moved.explanation.values);
        let is_new = !space
            .terms_in(&values)
            .is_subset(&space.terms_in(&known.explanation.values));
        if is_new
            && !is_refuted
            && let Some(explanation) = space.try_out(&values, &moved.explanation)?
            && explanation.error < known.explanation.error
        {
            is_plausible = has_plausible_masses(space, &explanation);
            *known = Grown {
                explanation,
                ..moved.clone()
            };
        }
    }
    Ok(match (known, moved) {
        (Some(mut known), Some(mut moved)) => {
            let left = moved.explanation.error / known.explanation.error;
            known.error_left.insert(Term::Gains, left);
            moved.error_left.insert(Term::Gains, left);
            if left < decisive || (!is_plausible && left < CLOSE_CALL) {
                (moved, Vec::new())
            } else {
                (known, vec![moved.explanation])
            }
        }
        (Some(known), None) => (known, Vec::new()),
        (None, Some(mut moved)) => {
            // With its authored gains the robot diverges.
            moved.error_left.insert(Term::Gains, 0.0);
            (moved, Vec::new())
        }
        (None, None) => unreachable!("the search's own explanation is one of the two"),
    })
}

/// Puts `term` in the place of the links' many values, if it predicts as well. Returns the loser.
fn replace_links(space: &ModelSpace, grown: &mut Grown, term: Term) -> Result<Option<Explanation>> {
    let current = &grown.explanation;
    let present = space.terms_in(&current.values);
    let gain = |term: &Term| {
        grown
            .first_promises
            .get(term)
            .map_or(0.0, |left| 1.0 - left * left)
    };
    let links: Vec<Term> = present
        .iter()
        .copied()
        .filter(|own| own.is_inertial())
        .collect();
    let theirs = links.iter().map(gain).fold(0.0, f64::max);
    // Weaker motors and heavier links give the same motion, so a model with both has not chosen yet.
    let is_settled = present.contains(&term) && term != Term::Motor;
    if links.is_empty() || is_settled || gain(&term) <= COMPARABLE * theirs {
        return Ok(None);
    }
    let values = links.iter().fold(current.values.clone(), |values, &own| {
        space.removing(own, &values)
    });
    let Some(smaller) = space.try_out(&space.adding(term, &values), current)? else {
        return Ok(None);
    };
    let left = current.error / smaller.error;
    if left < Term::LinkMassAndCom.most_error_left() {
        return Ok(Some(smaller));
    }
    let inherited = links
        .iter()
        .filter_map(|own| grown.error_left.insert(*own, left))
        .product::<f64>();
    grown.error_left.insert(term, inherited / left);
    Ok(Some(std::mem::replace(&mut grown.explanation, smaller)))
}
