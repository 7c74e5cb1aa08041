//! What a fit tells of its model: the record of each term, and the warnings that follow from it.

use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::identify::model_selection::{
    Choice, Explanation, ModelSpace, ModelTerm, Obstacle, Role, Term, Values, given,
};
use crate::identify::residual::{Disturbance, ResidualBlock};
use crate::identify::uncertainty::{Estimate, Evidence, FAR_ABOVE_NOISE};
use crate::model::{Actuator, Articulation, Parameter};

/// What keeps those of a term's variables that have `values` out of the result, if anything does.
pub fn obstacle_to(space: &ModelSpace, term: Term, values: &[Option<f64>]) -> Option<Obstacle> {
    let used = space
        .candidates(term)
        .into_iter()
        .filter(|&index| values[index].is_some());
    used.into_iter().find_map(|index| match space.roles[index] {
        Role::Unavailable(obstacle) => Some(obstacle),
        Role::Required | Role::Optional => None,
    })
}

/// One record for each term that was selected or tried. `searched` has the selected values only.
pub fn model_terms(
    space: &ModelSpace,
    choice: &Choice,
    searched: &Explanation,
    result: &Explanation,
) -> Result<Vec<ModelTerm>> {
    let (problem, fitted) = (&space.problem, given(&result.values));
    // What is always fitted is not tried out, so its gain is that over its authored values.
    let without = |term: Term| -> Values {
        let kept =
            |(index, at): (usize, &Option<f64>)| at.filter(|_| space.term(index) != Some(term));
        searched.values.iter().enumerate().map(kept).collect()
    };
    let is_required = |term: &Term| {
        (0..space.roles.len())
            .any(|index| space.roles[index] == Role::Required && space.term(index) == Some(*term))
    };
    let required: Vec<Term> = Term::ALL.into_iter().filter(is_required).collect();
    let all = [searched.values.clone()]
        .into_iter()
        .chain(required.iter().map(|&term| without(term)));
    let robots: Vec<Articulation> = all.map(|values| problem.partly_authored(&values)).collect();
    let errors = problem.errors(None, &robots)?;
    let mut error_left = choice.error_left.clone();
    for (&term, own) in required.iter().zip(&errors[1..]) {
        error_left.insert(
            term,
            (problem.residual_variance(&errors[0]) / problem.residual_variance(own)).sqrt(),
        );
    }
    let record = |term: Term| {
        let tried = (!space.candidates(term).is_empty()).then_some(1.0);
        let left = error_left.get(&term).copied().or(tried)?;
        // A delay can have been rounded back to the authored one.
        let is_in = |index: usize| {
            space.roles[index] == Role::Required
                || result.values[index] != Some(problem.variables[index].authored_coordinate())
        };
        let included =
            (fitted.iter()).any(|&index| space.term(index) == Some(term) && is_in(index));
        Some(ModelTerm {
            term,
            included,
            written: included && term.is_written(),
            gain: ((1.0 - left).max(0.0) * 1e3).round() / 1e3,
            obstacle: obstacle_to(space, term, &choice.best.values),
        })
    };
    Ok(Term::ALL.into_iter().filter_map(record).collect())
}

fn percent(share: f64) -> String {
    format!("{}%", rounded((100.0 * share).min(99.0), 2))
}

/// `fitted` has the values of the recordings too.
pub fn model_findings(
    model: &[ModelTerm],
    fitted: &Articulation,
    asset: &Articulation,
) -> Vec<Diagnostic> {
    let mut findings = Vec::new();
    for record in model {
        let (term, gain) = (record.term, percent(record.gain));
        if let Some(obstacle) = record.obstacle {
            let message = format!(
                "fitting {} too would remove {gain} of the error, and the fitted values make up for it",
                term.words()
            );
            findings.push(
                Diagnostic::warning(Code::OmittedTerm, message).remedy(obstacle.remedy(term)),
            );
        } else if record.included && !record.written {
            let message = format!(
                "the fit found {} in the recordings, which explains {gain} of the error and is not written",
                term.words()
            );
            findings.push(Diagnostic::note(Code::RecordingTerm, message));
        }
    }
    findings
        .into_iter()
        .chain(changed_gains(fitted, asset))
        .collect()
}

fn changed_gains(fitted: &Articulation, asset: &Articulation) -> Option<Diagnostic> {
    let is_changed = |&joint: &usize| {
        let has_gains = asset.joints[joint]
            .actuator
            .as_ref()
            .is_some_and(Actuator::follows_position);
        let mut gains = Term::Gains
            .kinds()
            .iter()
            .map(|&kind| Parameter::new(joint, kind));
        has_gains && gains.any(|gain| gain.get(fitted) != gain.get(asset))
    };
    let joints: Vec<&str> = (0..asset.joints.len())
        .filter(is_changed)
        .map(|joint| asset.joints[joint].name.as_str())
        .collect();
    (!joints.is_empty()).then(|| {
        let message = format!("the gains of {} change, and the other values hold only together with the new ones", name_list(joints));
        Diagnostic::warning(Code::GainsChanged, message).remedy("make sure that your training code does not set the old gains again. If you know the gains that the robot ran with, declare them with --gains")
    })
}

pub fn disturbance_finding(disturbances: &[Disturbance]) -> Option<Diagnostic> {
    let stretch =
        |own: &Disturbance| format!("{:.1} to {:.1} s of {}", own.start, own.end, own.recording);
    (!disturbances.is_empty()).then(|| {
        let message = format!(
            "something outside the model acted on the robot, so the fit leaves out {}",
            name_list(disturbances.iter().map(stretch))
        );
        Diagnostic::warning(Code::Disturbance, message)
            .remedy("look for a touch, a cable or a hand at those times")
    })
}

/// Names an error that is far above the noise, and what its shape suggests.
pub fn residual_findings(space: &ModelSpace, best: &Explanation) -> Option<Diagnostic> {
    let excess = space
        .problem
        .excess_over_noise(&best.descent.best.errors)
        .filter(|&own| own > FAR_ABOVE_NOISE)?;
    let message = format!(
        "the position error that is left is {} times the encoders' noise, so the robot does something that the model lacks; the plausible ranges allow for it",
        rounded(excess, 2)
    );
    let step = space.problem.base.stepping.timestep;
    let skips_commands = |block: &&ResidualBlock| step > 2.0 * block.interval;
    let remedy = match space.problem.blocks.iter().any(skips_commands) {
        true => format!("the engine's step of {} s skips most commands, and the values make up for that: if you simulate with a shorter one, give it as --timestep", rounded(step, 3)),
        false => "look for backlash, a compliant gearbox, friction that grows with the load, or a limit in the firmware".to_owned(),
    };
    Some(Diagnostic::warning(Code::ModelLacksSomething, message).remedy(remedy))
}

/// Makes suspect the values of a joint that have moved only a `share` of the way, as in `robot`.
pub fn mark_scaled_back(
    estimates: &mut [(Parameter, Estimate)],
    robot: &Articulation,
    joint: usize,
    share: f64,
) -> Diagnostic {
    const REMEDY: &str = "the joint does something that the asset does not model: look for a coupling to another joint, a cable or a brake";
    for (parameter, estimate) in estimates {
        let is_its =
            parameter.target == joint && Term::of(parameter.kind) == Some(Term::JointTerms);
        if let Some(value) = parameter
            .get(robot)
            .filter(|&own| is_its && Some(own) != estimate.fitted)
        {
            for [low, high] in [&mut estimate.interval_95, &mut estimate.plausible_range]
                .into_iter()
                .flatten()
            {
                (*low, *high) = (low.min(value), high.max(value));
            }
            estimate.caveats.insert(
                0,
                "its best value makes part of the training data much worse, so it was scaled back"
                    .to_owned(),
            );
            estimate.verdict = Evidence {
                is_fitted: true,
                is_undermined: true,
                ..Evidence::default()
            }
            .verdict();
            estimate.advice = Some(REMEDY.to_owned());
        }
    }
    let joint = &robot.joints[joint];
    let message = format!(
        "the best values for {} make part of the training data much worse, so they move only {} of the way",
        joint.name,
        percent(share)
    );
    Diagnostic::warning(Code::ModelLacksSomething, message)
        .prim(&joint.path)
        .remedy(REMEDY)
}
