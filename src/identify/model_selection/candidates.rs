//! The variables that nobody selected: each is a candidate for the model, or a nuisance parameter.

use std::collections::BTreeSet;

use super::term::{Obstacle, Term};
use crate::identify::parameters::{Group, Selection, UserPrior, Variable, shares_attribute};
use crate::identify::residual::{ResidualBlock, is_inferred};
use crate::model::{Articulation, MotionScales, Parameter, ParameterType, Subject, Support};

/// A link with less than this share of the moving mass is a frame, such as a sensor's.
const MASSLESS: f64 = 1e-3;
/// What is tried under contact, where each variable costs a replay outside the SIMD lanes.
const TRIED_WITH_CONTACT: [ParameterType; 2] =
    [ParameterType::LinkMass, ParameterType::EncoderOffset];

/// What a variable is to a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is fitted.
    Required,
    /// It is fitted if its term earns a place.
    Optional,
    /// It is only tried, to see what the others may be standing in for.
    Unavailable(Obstacle),
}

/// A variable for each value of each term that the blocks show, and that `is_open` allows.
pub fn unselected_variables(
    robot: &Articulation,
    blocks: &[ResidualBlock],
    scales: &[MotionScales],
    promote: bool,
    is_open: impl Fn(Parameter) -> bool,
) -> Vec<Variable> {
    let has_contact = blocks.iter().any(|block| block.conditioning.has_contact);
    let moving = (0..robot.links.len()).filter(|&link| robot.link_can_move(link));
    let mass: f64 = moving.map(|link| robot.links[link].inertia.mass).sum();
    let tips: BTreeSet<usize> = blocks.iter().filter_map(|block| block.tip(robot)).collect();
    let is_tried = |&parameter: &Parameter| {
        let fits_its_owner = match parameter.kind.subject() {
            Subject::Link => robot.links[parameter.target].inertia.mass > MASSLESS * mass,
            Subject::Payload => tips.contains(&parameter.target),
            // A bare pivot has friction, and neither a rotor nor an encoder.
            Subject::Joint if is_inferred(blocks, parameter.target) => {
                matches!(
                    parameter.kind,
                    ParameterType::JointFriction | ParameterType::JointViscousFriction
                )
            }
            Subject::Joint | Subject::Collider | Subject::Robot => true,
        };
        fits_its_owner
            && (!has_contact
                || (TRIED_WITH_CONTACT.contains(&parameter.kind) && !robot.joints.is_empty()))
            // Nothing is tighter than a limit of zero.
            && parameter.get(robot).is_some_and(|value| value > 0.0 || !parameter.kind.is_threshold())
            && is_open(parameter)
            && blocks.iter().any(|block| block.shows(parameter))
    };
    // One bus and one controller delay all joints alike. They are told apart only to be written.
    let is_one_delay = |a: Parameter, b: Parameter| {
        let is_held = |own: Parameter| {
            own.support(robot) == Support::Ready
                || (promote && own.support(robot) == Support::AfterPromotion)
        };
        a.kind == ParameterType::ActuatorCommandDelaySeconds
            && !is_held(a)
            && !is_held(b)
            && a.get(robot) == b.get(robot)
    };

    let mut variables = Vec::new();
    for &kind in Term::ALL.iter().flat_map(|term| term.kinds()) {
        let mut groups: Vec<Vec<Parameter>> = Vec::new();
        for parameter in kind.parameters(robot).filter(is_tried) {
            let joins = |group: &&mut Vec<Parameter>| {
                shares_attribute(robot, group[0], parameter) || is_one_delay(group[0], parameter)
            };
            match groups.iter_mut().find(joins) {
                Some(group) => group.push(parameter),
                None => groups.push(vec![parameter]),
            }
        }
        variables.extend(groups.into_iter().map(|members| {
            let selection = selection_of(members[0], robot, scales);
            Variable::new(&Group { members, selection }, robot, scales)
        }));
    }
    variables
}

fn selection_of(parameter: Parameter, robot: &Articulation, scales: &[MotionScales]) -> Selection {
    let mut selection = Selection::from(parameter.kind);
    if parameter.kind == ParameterType::ActuatorMaxEffort {
        // Nobody asked for it, so a limit may only become tighter.
        selection.max = parameter.get(robot).filter(|limit| limit.is_finite());
    }
    let is_rest = parameter.kind == ParameterType::JointSpring && parameter.component == 1;
    if is_rest && robot.joints[parameter.target].spring_stiffness == 0.0 {
        // The authored rest position of no spring says nothing.
        let [low, high] = scales[parameter.target].reach;
        selection.prior = Some(UserPrior {
            value: Some(f64::midpoint(low, high)),
            deviation: (high - low).max(1e-3),
        });
    }
    selection
}
