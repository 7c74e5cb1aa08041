//! Keeps as authored what the data does not force to change.

use std::collections::BTreeMap;

use crate::diagnostic::Result;
use crate::identify::least_squares::{Evaluation, NoiseModel, Problem};
use crate::identify::parameters::{Group, Variable};
use crate::identify::residual::{Coverage, ShootingWindow};
use crate::identify::solve::{DescentOptions, descend};
use crate::model::{Articulation, Domain, MotionScales, Parameter, ParameterType};
use crate::signal::rms;

/// A rise in cost below this, half of χ² at 95%, is one that noise explains.
const INSIGNIFICANT: f64 = 2.0;
/// A bound or an integral term must take this share off the cost: either can fit a few noisy samples.
const WORTH_A_TERM: f64 = 0.03;
/// A stiffness that moved by less than this share needs no second opinion.
const SMALL_MOVE: f64 = 0.1;
/// No error in the masses stands in for a stiffness that is off by more than this factor.
const FORCED_MOVE: f64 = 3.0;

/// The rival's priors are this much wider than a fit's: the question is what could be.
const RIVAL_FREEDOM: f64 = 4.0;

/// Some variables, each with a new value or, with none, as authored.
type Change = Vec<(usize, Option<f64>)>;

/// For each change, whether making it alone costs nothing that matters.
fn are_free(
    problem: &Problem,
    noise: &NoiseModel,
    best: &Evaluation,
    changes: &[Change],
) -> Result<Vec<bool>> {
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let mut points =
        vec![best.point.iter().copied().map(Some).collect::<Vec<_>>(); changes.len() + 1];
    for (point, change) in points[1..].iter_mut().zip(changes) {
        for &(variable, at) in change {
            point[variable] = at;
        }
    }
    let robots: Vec<_> = points
        .iter()
        .map(|own| problem.partly_authored(own))
        .collect();
    let costs: Vec<f64> = problem
        .errors(Some(noise), &robots)?
        .iter()
        .map(|e| problem.data_cost(noise, e))
        .collect();
    let is_free = |(change, cost): (&Change, &f64)| {
        let kind = problem.variables[change[0].0].kind();
        let adds_a_term = kind == ParameterType::JointIntegralGain || kind.is_threshold();
        cost - costs[0]
            < INSIGNIFICANT
                + if adds_a_term {
                    WORTH_A_TERM * costs[0]
                } else {
                    0.0
                }
    };
    Ok(changes.iter().zip(&costs[1..]).map(is_free).collect())
}

/// Why a variable goes back to its authored value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The motion is the same without the change.
    Unseen,
    /// Drive damping, where the given variable's viscous friction does as well.
    DampingIsViscous(usize),
    /// A parameter that needs a NewtonActuator, where the joint does as well without.
    Unneeded,
}

/// Finds the variables that can go back to their authored values, and moves damping between the
/// drive and viscous friction in `best`. `is_unseen` tells those that the slope does not see.
pub fn needless(
    problem: &Problem,
    noise: &NoiseModel,
    best: &mut Evaluation,
    is_unseen: impl Fn(usize) -> bool,
) -> Result<Vec<(usize, Reason)>> {
    let variables = &problem.variables;
    let (mut changes, mut reasons) = (Vec::new(), Vec::new());
    for (index, variable) in variables
        .iter()
        .enumerate()
        .filter(|(_, v)| v.may_stay_authored())
    {
        let kind = variable.kind();
        if let Some((twin, change)) =
            viscous_instead(variables, &best.point, index).filter(|_| !is_unseen(index))
        {
            changes.push(change);
            reasons.push((index, Reason::DampingIsViscous(twin)));
        } else if is_unseen(index)
            || kind.is_threshold()
            || kind == ParameterType::JointIntegralGain
        {
            // The two ends of a motor's curve stand or fall together, and so do a tensor's six.
            let in_set = |p: Parameter| {
                p.kind == ParameterType::LinkInertia
                    || (p.kind == ParameterType::ActuatorDcMotor && p.component < 2)
            };
            let siblings = (0..variables.len()).filter(|&other| {
                let (a, b) = (variables[other].members[0], variable.members[0]);
                other == index
                    || (in_set(a) && in_set(b) && (a.kind, a.target) == (b.kind, b.target))
            });
            let siblings: Vec<usize> = siblings.collect();
            if kind == ParameterType::LinkInertia
                && !siblings.iter().all(|&sibling| is_unseen(sibling))
            {
                continue;
            }
            changes.push(
                siblings
                    .into_iter()
                    .map(|sibling| (sibling, None))
                    .collect(),
            );
            let unneeded = kind == ParameterType::JointIntegralGain && !is_unseen(index);
            reasons.push((
                index,
                if unneeded {
                    Reason::Unneeded
                } else {
                    Reason::Unseen
                },
            ));
        }
    }
    let free = are_free(problem, noise, best, &changes)?;
    let mut found = Vec::new();
    for ((change, reason), _) in changes
        .into_iter()
        .zip(reasons)
        .zip(free)
        .filter(|(_, free)| *free)
    {
        for &(variable, at) in &change {
            best.point[variable] = at.unwrap_or(best.point[variable]);
        }
        if change[0].1.is_none() {
            found.push(reason);
        }
    }
    Ok(found)
}

/// For drive damping that is fitted beside viscous friction: the twin, and the same total with
/// the drive's share as authored, or as near to that as viscous friction of zero or more allows.
pub fn viscous_instead(
    variables: &[Variable],
    point: &[f64],
    index: usize,
) -> Option<(usize, Change)> {
    let damping = Some(&variables[index]).filter(|v| v.kind() == ParameterType::JointDamping)?;
    let joints = |variable: &Variable| {
        variable
            .members
            .iter()
            .map(|m| m.target)
            .collect::<Vec<_>>()
    };
    let twin = variables.iter().position(|v| {
        v.kind() == ParameterType::JointViscousFriction && joints(v) == joints(damping)
    })?;
    let viscous = &variables[twin];
    let total = damping.value(point[index]) + viscous.value(point[twin]);
    let (authored, least) = (damping.authored(), viscous.value(viscous.low));
    let change = if total - authored >= least {
        vec![
            (index, None),
            (
                twin,
                Some(viscous.within_bounds(viscous.coordinate(total - authored))),
            ),
        ]
    } else {
        vec![
            (
                index,
                Some(damping.within_bounds(damping.coordinate(total - least))),
            ),
            (twin, Some(viscous.low)),
        ]
    };
    Some((twin, change))
}

/// How the authored gains fare when link masses and encoder offsets may change instead.
pub struct Rival {
    /// Its residual_variance over that of the fit that moved the gains.
    pub misfit_ratio: f64,
    /// The stiffnesses that moved far enough to be in question.
    pub moved: Vec<usize>,
}

pub fn masses_and_centres(robot: &Articulation) -> impl Iterator<Item = Parameter> {
    let heavy = (0..robot.links.len()).filter(|&link| robot.links[link].inertia.mass > 0.0);
    heavy.flat_map(|target| {
        let centre = (0..3).map(move |component| Parameter {
            target,
            kind: ParameterType::LinkCom,
            component,
        });
        centre.chain([Parameter::new(target, ParameterType::LinkMass)])
    })
}

/// Stiffness can absorb a wrong mass or offset, and is then wrong at any other gains.
pub fn rival(
    problem: &Problem,
    best: &Evaluation,
    scales: &[MotionScales],
) -> Result<Option<Rival>> {
    let variables = &problem.variables;
    let factor = |index: usize| {
        (variables[index].value(best.point[index]) / variables[index].authored())
            .ln()
            .abs()
    };
    let gains: Vec<usize> = (0..variables.len())
        .filter(|&v| {
            variables[v].kind() == ParameterType::JointStiffness && variables[v].may_stay_authored()
        })
        .collect();
    let moved: Vec<usize> = gains
        .iter()
        .copied()
        .filter(|&v| factor(v) > SMALL_MOVE)
        .collect();
    let forced = moved
        .iter()
        .filter(|&&v| factor(v) > FORCED_MOVE.ln())
        .count();
    let masses_are_fitted = variables
        .iter()
        .any(|v| v.kind() == ParameterType::LinkMass);
    let replayed = problem
        .blocks
        .iter()
        .all(|block| block.domain == Domain::Motion);
    if moved.is_empty() || 2 * forced > moved.len() || masses_are_fitted || !replayed {
        return Ok(None);
    }

    let kept = (0..variables.len()).filter(|v| !gains.contains(v));
    let (mut others, mut start): (Vec<Variable>, Vec<f64>) =
        kept.map(|v| (variables[v].clone(), best.point[v])).unzip();
    let robot = &problem.base;
    let offsets =
        (0..robot.joints.len()).map(|joint| Parameter::new(joint, ParameterType::EncoderOffset));
    for parameter in masses_and_centres(robot).chain(offsets) {
        let is_new = !variables.iter().any(|v| v.members.contains(&parameter));
        if is_new && problem.blocks.iter().any(|block| block.shows(parameter)) {
            let group = Group {
                members: vec![parameter],
                selection: parameter.kind.into(),
            };
            let mut variable = Variable::new(&group, robot, scales);
            variable.prior_deviation *= RIVAL_FREEDOM;
            others.push(variable);
            start.push(0.0);
        }
    }
    let progress = problem.progress.muted();
    let rival = Problem::new(
        robot.clone(),
        others,
        problem.blocks.clone(),
        problem.weights,
        Coverage::Sample,
        &progress,
    );
    let start = Evaluation::one(&rival, None, start)?;
    if !start.is_finite() {
        return Ok(None);
    }
    // A rival that stalls far behind is not followed further.
    let mut found = descend(&rival, start, DescentOptions::second_opinion(0.3))?.best;
    let target = problem.residual_variance(&best.errors);
    if (1.0..5.0).contains(&(rival.residual_variance(&found.errors) / target)) {
        found = descend(&rival, found, DescentOptions::second_opinion(0.02))?.best;
    }
    Ok(Some(Rival {
        misfit_ratio: rival.residual_variance(&found.errors) / target,
        moved,
    }))
}

/// The kinds that act on their own joint's effort alone, and so can be tempered joint by joint.
pub fn is_tempered(kind: ParameterType) -> bool {
    use ParameterType::*;
    matches!(kind, JointFriction | JointViscousFriction | JointArmature)
}

/// In a comparison of efforts: the joints whose fitted values make some stretch of the training
/// data much worse than the asset, each with the share of its change that harms no stretch.
pub fn cautious_shares(problem: &Problem, point: &[f64]) -> Result<Vec<(usize, f64)>> {
    const SHARES: [f64; 5] = [1.0, 0.75, 0.5, 0.25, 0.0];
    const STRETCHES: usize = 8;
    /// Factors on a stretch's RMSE.
    const MUCH_WORSE: f64 = 1.5;
    const HARMLESS: f64 = 1.0;
    if problem
        .blocks
        .iter()
        .any(|block| block.domain == Domain::Motion)
    {
        return Ok(Vec::new());
    }
    let tempered = |share: f64| {
        let along = problem.variables.iter().zip(point).map(|(variable, &at)| {
            let value = variable.authored() + share * (variable.value(at) - variable.authored());
            if is_tempered(variable.kind()) {
                variable.coordinate(value)
            } else {
                at
            }
        });
        along.collect()
    };
    let points = SHARES.into_iter().map(tempered);
    let mut robots: Vec<_> = points
        .map(|point: Vec<f64>| problem.robot(&point))
        .collect();
    robots.push(problem.base.clone());

    // For each joint and stretch, the RMSE at each share and last the asset's.
    let mut joints = BTreeMap::<usize, Vec<Vec<f64>>>::new();
    for (index, block) in problem.blocks.iter().enumerate() {
        let cuts = (0..STRETCHES)
            .map(|k| k * block.samples() / STRETCHES..(k + 1) * block.samples() / STRETCHES);
        for samples in cuts.filter(|samples| !samples.is_empty()) {
            let count = samples.len() as f64;
            let probe = problem.within(vec![(
                index,
                ShootingWindow {
                    first_compared: samples.start,
                    samples,
                },
            )]);
            let errors = probe.errors(None, &robots)?;
            for term in problem
                .channels_of(index)
                .filter(|&term| problem.channels[term].emphasis > 0.0)
            {
                let rmses = errors.iter().map(|errors| (errors[term] / count).sqrt());
                joints
                    .entry(problem.channels[term].subject)
                    .or_default()
                    .push(rmses.collect());
            }
        }
    }
    let pooled = rms(joints.values().flatten().map(|rmses| rmses[0]));
    let is_free = |joint: usize| {
        let mut own = problem
            .variables
            .iter()
            .filter(|v| is_tempered(v.kind()) && v.members.iter().any(|m| m.target == joint));
        own.all(|variable| variable.members.len() == 1 && variable.may_stay_authored())
    };
    let shares = joints
        .into_iter()
        .filter(|(joint, _)| is_free(*joint))
        .filter_map(|(joint, stretches)| {
            let harms = |share: usize, factor: f64| {
                stretches
                    .iter()
                    .any(|rmses| rmses[share] > (factor * rmses[SHARES.len()]).max(pooled))
            };
            let harmless = (1..SHARES.len()).find(|&share| !harms(share, HARMLESS));
            harmless
                .filter(|_| harms(0, MUCH_WORSE))
                .map(|share| (joint, SHARES[share]))
        });
    Ok(shares.collect())
}
