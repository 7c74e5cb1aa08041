//! What contact adds to the uncertainty of a fit.

use super::caveat::{Caveat, Rival};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::identify::experiment::{ContactEvents, MISPLACED};
use crate::identify::least_squares::Problem;
use crate::identify::model_selection::{Explanation, ModelSpace};
use crate::identify::parameters::shares_attribute;
use crate::model::{Cone, Parameter, ParameterType, Subject};

const ELLIPTIC_CONE: &str =
    "set `mjc:option:cone = \"elliptic\"` on the PhysicsScene, and fit again";

fn events<'a>(problem: &'a Problem) -> impl Iterator<Item = &'a ContactEvents> {
    let setups = problem
        .blocks
        .iter()
        .flat_map(|block| &block.experiment.contact);
    setups.map(|setup| &setup.events)
}

fn has_slip(problem: &Problem) -> bool {
    events(problem).any(|own| !own.slipping().is_empty())
}

/// What is added to each side of a value's interval. Slides that start almost alike end apart, and
/// the more so the harder the body is tipped; no residual shows that.
pub fn chatter_allowance(problem: &Problem, parameter: Parameter, value: f64) -> f64 {
    if parameter.kind.subject() == Subject::Collider {
        value * (0.01 + 0.25 * (value - 0.5).clamp(0.0, 1.0))
    } else if parameter.kind.is_of_joint() && has_slip(problem) {
        0.03 * value.abs()
    } else {
        0.0
    }
}

/// Each collider and surface whose slip is off the axes of a pyramidal cone, with the degrees.
fn oblique_slides(problem: &Problem) -> Vec<([usize; 2], f64)> {
    events(problem)
        .flat_map(|own| own.oblique(&problem.base))
        .collect()
}

pub fn contact_caveats(problem: &Problem) -> Vec<Caveat> {
    use ParameterType::{JointArmature, JointDamping, JointFriction, JointViscousFriction};
    let (slips, slides) = (has_slip(problem), oblique_slides(problem));
    let is_sunk = events(problem).any(|own| !own.sunk(&problem.base).is_empty());
    let chatters = |own: Parameter| {
        slips
            && matches!(
                own.kind,
                JointFriction | JointViscousFriction | JointDamping | JointArmature
            )
    };
    let is_oblique = |own: Parameter| {
        let is_it = |&collider: &usize| {
            shares_attribute(&problem.base, own, Parameter::new(collider, own.kind))
        };
        own.kind.subject() == Subject::Collider
            && slides.iter().any(|(pair, _)| pair.iter().any(is_it))
    };
    vec![
        Caveat::about(
            problem,
            |_| is_sunk,
            "it was fitted to motion inside a surface",
            MISPLACED,
        ),
        Caveat::about(
            problem,
            is_oblique,
            "it makes up for the pyramidal cone, which brakes less between its axes",
            ELLIPTIC_CONE,
        ),
        Caveat::about(
            problem,
            chatters,
            "it may stand in for the chatter of a contact that slides",
            "fit it to motion in the air",
        ),
    ]
}

/// For a slide off the axes of a pyramidal cone: the same values fitted under a round one, and a
/// warning about the slide that is furthest off.
pub fn round_cone_rival(
    space: &ModelSpace,
    result: &Explanation,
) -> Result<Option<(Rival, Diagnostic)>> {
    let slides = oblique_slides(&space.problem).into_iter();
    let Some(([own, _], degrees)) = slides.max_by(|a, b| a.1.total_cmp(&b.1)) else {
        return Ok(None);
    };
    let mut round = space.clone();
    round.problem.base.contact.cone = Cone::Elliptic;
    let refitted = round.try_out(&result.values, result)?;
    let robot = round
        .problem
        .partly_authored(&refitted.as_ref().unwrap_or(result).values);
    let collider = &robot.contact.colliders[own];
    let message = format!(
        "{} slides {degrees:.0}° off the axes of the pyramidal friction cone, so a fitted friction holds for that heading only; the elliptic cone gives {}",
        collider.name,
        rounded(collider.grip.friction, 3),
    );
    let warning = Diagnostic::warning(Code::FrictionCone, message)
        .prim(&collider.path)
        .remedy(ELLIPTIC_CONE);
    let rival = Rival {
        cause: "an elliptic friction cone".to_owned(),
        robot,
        remedy: ELLIPTIC_CONE.to_owned(),
    };
    Ok(Some((rival, warning)))
}
