//! Returns to their authored values the fitted variables that the data does not force to change.

use nalgebra::DVector;

use super::candidates::Role;
use super::explanation::{Explanation, ModelSpace, Values, given};
use super::term::WORTHWHILE;
use crate::diagnostic::Result;
use crate::identify::least_squares::{Spread, definite_inverse, spreads_between_recordings};
use crate::identify::parameters::Variable;
use crate::model::ParameterType;
use crate::signal::lowest;

/// A rise in cost below this, half of χ² at 95%, is one that the residuals explain by chance.
const INSIGNIFICANT: f64 = 2.0;

/// Why a variable stays as authored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restored {
    /// The motion is the same without the change.
    Unseen,
    /// The data sees it, and does as well without the change.
    Unneeded,
    /// Drive damping, where the viscous friction with this index does as well.
    DampingIsViscous(usize),
    /// Single recordings put it on both sides of the authored value, between these physical values.
    Disputed([f64; 2]),
}

/// For drive damping that is fitted beside viscous friction: the twin's index, and the same total
/// with the drive's share as authored, or as near to that as viscous friction of zero or more allows.
fn viscous_instead(
    variables: &[Variable],
    values: &[Option<f64>],
    index: usize,
) -> Option<(usize, Values)> {
    let damping =
        Some(&variables[index]).filter(|own| own.kind() == ParameterType::JointDamping)?;
    let is_twin = |&other: &usize| {
        let joints = variables[other].members.iter().map(|member| member.target);
        variables[other].kind() == ParameterType::JointViscousFriction
            && joints.eq(damping.members.iter().map(|member| member.target))
    };
    let twin = given(values).into_iter().find(is_twin)?;
    let viscous = &variables[twin];
    let total = damping.value(values[index]?) + viscous.value(values[twin]?);
    let (rest, least) = (total - damping.authored(), viscous.value(viscous.low));
    let mut values = values.to_vec();
    values[twin] = Some(viscous.within_bounds(viscous.coordinate(rest.max(least))));
    values[index] =
        (rest < least).then(|| damping.within_bounds(damping.coordinate(total - least)));
    Some((twin, values))
}

/// The explanation's values without what is needless, and each variable that has lost its value.
pub fn restore_needless(
    space: &ModelSpace,
    explanation: &Explanation,
) -> Result<(Values, Vec<(usize, Restored)>)> {
    let (variables, fitted) = (&space.problem.variables, given(&explanation.values));
    let linearization = &explanation.descent.linearization;
    let information = linearization.information();
    let is_unseen = |index: usize| {
        fitted
            .binary_search(&index)
            .is_ok_and(|place| !variables[index].is_seen_with(information[place]))
    };

    // Each change is tried by a replay, since these are the ones that derivatives cannot judge.
    let mut changes: Vec<(usize, Restored, Values)> = Vec::new();
    for &index in fitted
        .iter()
        .filter(|&&index| variables[index].may_stay_authored())
    {
        let kind = variables[index].kind();
        let together: Vec<usize> = fitted
            .iter()
            .copied()
            .filter(|&other| variables[index].stands_with(&variables[other]))
            .collect();
        let is_hidden = together.iter().all(|&own| is_unseen(own));
        if let Some((twin, values)) =
            viscous_instead(variables, &explanation.values, index).filter(|_| !is_hidden)
        {
            changes.push((index, Restored::DampingIsViscous(twin), values));
        } else if is_hidden || kind.is_threshold() || kind == ParameterType::JointIntegralGain {
            let mut values = explanation.values.clone();
            together.into_iter().for_each(|own| values[own] = None);
            let reason = if is_hidden || kind.is_threshold() {
                Restored::Unseen
            } else {
                Restored::Unneeded
            };
            changes.push((index, reason, values));
        }
    }
    let tried = [&explanation.values]
        .into_iter()
        .chain(changes.iter().map(|change| &change.2));
    let robots: Vec<_> = tried
        .map(|values| space.problem.partly_authored(values))
        .collect();
    let noise = &explanation.descent.noise;
    let errors = if changes.is_empty() {
        Vec::new()
    } else {
        space.problem.errors(Some(noise), &robots)?
    };
    let cost = |change: usize| space.problem.data_cost(noise, &errors[change]);

    let (mut values, mut restored) = (explanation.values.clone(), Vec::new());
    for (place, (index, reason, changed)) in changes.into_iter().enumerate() {
        // A bound or an integral term can fit a few noisy samples, so it must be worth its place too.
        let kind = variables[index].kind();
        let adds_a_term = kind.is_threshold() || kind == ParameterType::JointIntegralGain;
        let share = if adds_a_term { WORTHWHILE } else { 0.0 };
        if cost(place + 1) - cost(0) < INSIGNIFICANT + share * cost(0) {
            values[index] = changed[index];
            if let Restored::DampingIsViscous(twin) = reason {
                values[twin] = changed[twin];
            }
            restored.extend(changed[index].is_none().then_some((index, reason)));
        }
    }
    let own = space.problem.with_variables(&fitted).variables;
    let spreads =
        spreads_between_recordings(&own, &explanation.descent.linearized_at, linearization);
    for (&index, spread) in fitted.iter().zip(spreads) {
        let Some(Spread { range, .. }) = spread.filter(|own| own.disagree) else {
            continue;
        };
        if (range[0]..=range[1]).contains(&variables[index].authored())
            && values[index].take().is_some()
        {
            restored.push((index, Restored::Disputed(range)));
        }
    }
    for index in unneeded_by_joint(
        space,
        explanation,
        ParameterType::JointStiffness,
        INSIGNIFICANT,
    ) {
        restored.extend(values[index].take().map(|_| (index, Restored::Unneeded)));
    }
    Ok((values, restored))
}

/// A wrong gain or a spring is a fault of one joint, not of all. Finds the chosen variables of a
/// type that the others make up for with less than this rise in cost, the least needed first
/// (Wald's test).
pub fn unneeded_by_joint(
    space: &ModelSpace,
    explanation: &Explanation,
    kind: ParameterType,
    least_rise: f64,
) -> Vec<usize> {
    let (variables, fitted) = (&space.problem.variables, given(&explanation.values));
    let is_open = |&place: &usize| {
        let first = variables[fitted[place]].members[0];
        space.roles[fitted[place]] != Role::Required && (first.kind, first.component) == (kind, 0)
    };
    let mut open: Vec<usize> = (0..fitted.len()).filter(is_open).collect();
    if open.is_empty() {
        return open;
    }
    let mut covariance = definite_inverse(explanation.descent.linearization.equations().0);
    let mut change = DVector::from_fn(fitted.len(), |place, _| {
        let (variable, at) = (
            &variables[fitted[place]],
            explanation.descent.best.point[place],
        );
        if open.contains(&place) {
            at - variable.authored_coordinate()
        } else {
            0.0
        }
    });
    let mut unneeded = Vec::new();
    while !open.is_empty() {
        let rise = |&place: &usize| 0.5 * change[place].powi(2) / covariance[(place, place)];
        let place = open.swap_remove(lowest(open.iter().map(rise)));
        if rise(&place) >= least_rise {
            break;
        }
        let (column, variance) = (
            covariance.column(place).into_owned(),
            covariance[(place, place)],
        );
        change.axpy(-change[place] / variance, &column, 1.0);
        covariance.ger(-1.0 / variance, &column, &column, 1.0);
        unneeded.extend(
            fitted
                .iter()
                .filter(|&&other| variables[fitted[place]].stands_with(&variables[other])),
        );
    }
    unneeded
}
