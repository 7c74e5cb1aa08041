//! Finds the drives that saturate in a replay, since the versions of Newton step those differently.

use crate::diagnostic::{Code, Diagnostic, name_list};
use crate::dynamics::Efforts;
use crate::identify::Experiment;
use crate::model::{Articulation, Engine, Joint, Owner};

/// An effort this close to its limit, as a share, counts as at it.
const AT_LIMIT: f64 = 1.0 - 1e-6;

/// The limit of a drive whose damping Newton integrates implicitly, N·m or N.
fn damped_limit(joint: &Joint) -> Option<f64> {
    let drive = joint.actuator.as_ref()?;
    let is_affected = drive.owner == Owner::Drive && !drive.explicit && drive.damping() > 0.0;
    Some(drive.effort_range.high).filter(|&limit| is_affected && limit > 0.0 && limit.is_finite())
}

/// Newton 1.9 takes a saturated drive's damping out of its implicit step, as usdtune does. Earlier
/// versions leave it in, and so move the joint more slowly.
pub fn version_doubt(robot: &Articulation, experiments: &[Experiment]) -> Option<Diagnostic> {
    let limits = robot.joints.iter();
    let mut limits: Vec<_> = limits
        .filter_map(|joint| Some((joint, damped_limit(joint)?)))
        .collect();
    if robot.stepping.engine != Engine::Newton || limits.is_empty() {
        return None;
    }
    // A replay that fails is reported elsewhere.
    let replay = |experiment: &Experiment| {
        let mut experiment = experiment.clone();
        experiment.efforts = Efforts::Actuator;
        experiment.replay(robot).ok()
    };
    let replays: Vec<_> = experiments.iter().filter_map(replay).collect();
    limits.retain(|(joint, limit)| {
        let motions = replays.iter().filter_map(|own| own.joint(&joint.name));
        let mut efforts = motions.flat_map(|own| own.effort.iter().flatten());
        efforts.any(|effort| effort.abs() >= AT_LIMIT * limit)
    });
    let (first, _) = limits.first()?;
    let message = format!(
        "the drives of {} saturate in the replay, so its figures hold for Newton 1.9: Newton 1.8, \
         and the 1.6 of Isaac Lab 3.0, move a saturated drive more slowly",
        name_list(limits.iter().map(|(joint, _)| &joint.name)),
    );
    let finding = match robot.stepping.isaac_lab {
        true => Diagnostic::warning(Code::NewtonVersion, message),
        false => Diagnostic::note(Code::NewtonVersion, message),
    };
    let remedy =
        "for those versions, fit and run explicit actuators: --actuator-runtime newton_explicit";
    Some(finding.prim(&first.path).remedy(remedy))
}
