//! What to record to settle a value.

use super::verdict::Verdict;
use crate::model::ParameterType;

/// The recording that would settle a parameter.
pub fn advice(
    verdict: Verdict,
    kind: ParameterType,
    partner: Option<ParameterType>,
) -> Option<&'static str> {
    use ParameterType::*;
    let pair = |a: fn(ParameterType) -> bool, b: fn(ParameterType) -> bool| {
        partner.is_some_and(|partner| (a(kind) && b(partner)) || (b(kind) && a(partner)))
    };
    let inertial: fn(ParameterType) -> bool = |kind| kind.is_inertial() || kind == JointArmature;
    Some(match verdict {
        Verdict::Identifiable => return None,
        Verdict::Unknown => {
            "make the asset stable first: no derivative can be taken from a replay that diverges"
        }
        Verdict::Suspect => {
            "the recordings disagree on it: look for what changed between them, such as temperature, load or gains"
        }
        _ if pair(|k| k == JointDamping, |k| k == JointViscousFriction) => {
            "to tell drive damping from viscous friction, record efforts too, or motion that saturates the drive"
        }
        _ if pair(
            |k| k == JointFriction,
            |k| matches!(k, JointViscousFriction | JointDamping),
        ) =>
        {
            "to tell dry from viscous friction, record both slow and fast motion"
        }
        _ if pair(ParameterType::is_gain, |k| {
            !k.is_gain() && k != ActuatorCommandDelaySeconds
        }) =>
        {
            "to tell gains from the load, record efforts too, or the same motion with a known payload"
        }
        _ if partner == Some(ActuatorCommandDelaySeconds) => {
            "to tell it from a delay of the commands, record the same motion at other gains"
        }
        _ if pair(inertial, inertial) => {
            "to tell these masses apart, move all joints at once through different poses, or add a known payload"
        }
        _ => kind.advice()?,
    })
}
