//! Why a robot cannot be stepped.

use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::dynamics::DIVERGED_SPEED;
use crate::dynamics::stability::{Margin, apparent_inertias};
use crate::model::{Articulation, Recording};

/// The robot's positions at one sample of a recording.
pub fn recorded_pose(robot: &Articulation, recording: &Recording, sample: usize) -> Vec<f64> {
    (robot.joints.iter())
        .map(|joint| match recording.joint(&joint.name) {
            Some(channels) => channels.position[sample],
            None => joint.resting_position(),
        })
        .collect()
}

/// The inertia that each recorded joint feels while the others are free, kg·m² or kg. Zero where
/// nothing resists it.
fn felt_inertias(robot: &Articulation, recording: &Recording, sample: usize) -> Vec<(usize, f64)> {
    let recorded: Vec<usize> = (0..robot.joints.len())
        .filter(|&joint| recording.joint(&robot.joints[joint].name).is_some())
        .collect();
    let inertias = apparent_inertias(robot, &recorded_pose(robot, recording, sample), &recorded);
    recorded.into_iter().zip(inertias).collect()
}

/// If `joint`'s actuator would be unstable as an explicit one somewhere along the recording,
/// the longest step at which it would not.
pub fn explicit_limit(robot: &Articulation, recording: &Recording, joint: usize) -> Option<f64> {
    let mut promoted = robot.clone();
    promoted.joints[joint].actuator.as_mut()?.explicit = true;
    let samples = (0..recording.time.len()).step_by(recording.time.len().div_ceil(8));
    let inertias = samples.flat_map(|sample| felt_inertias(robot, recording, sample));
    let least = inertias
        .filter(|felt| felt.0 == joint)
        .map(|felt| felt.1)
        .reduce(f64::min)?;
    let longest = Margin::at_joint(&promoted, joint).longest_step(least);
    (longest <= robot.stepping.timestep).then_some(longest)
}

/// `robot` with the most that each recorded gain reaches.
fn with_highest_gains(robot: &Articulation, recording: &Recording) -> Articulation {
    let mut robot = robot.clone();
    let highest = |gains: &Option<Vec<f64>>| gains.iter().flatten().copied().reduce(f64::max);
    for joint in &mut robot.joints {
        if let (Some(own), Some(actuator)) = (recording.joint(&joint.name), &mut joint.actuator) {
            actuator.set_gains((
                highest(&own.kp).unwrap_or(actuator.stiffness()),
                highest(&own.kd).unwrap_or(actuator.damping()),
            ));
        }
    }
    robot
}

/// The error for a robot whose replay diverges; `what` completes "… diverges".
pub fn divergence(what: &str, robot: &Articulation, recording: &Recording) -> Diagnostic {
    let robot = &with_highest_gains(robot, recording);
    let inertias = felt_inertias(robot, recording, 0);
    let lead = format!(
        "{what} diverges (beyond {DIVERGED_SPEED:e} rad/s) on {}",
        recording.name
    );
    if let Some((joint, _)) = inertias.iter().find(|(_, inertia)| *inertia < 1e-15) {
        let joint = &robot.joints[*joint];
        return Diagnostic::error(
            Code::Diverged,
            format!("{lead}: {} moves no mass", joint.name),
        )
        .prim(&joint.path)
        .remedy("give its links mass and inertia, or the joint an armature");
    }
    let drives = inertias.iter().filter_map(|&(joint, inertia)| {
        let joint = &robot.joints[joint];
        let actuator = joint.actuator.as_ref().filter(|a| a.stiffness() > 0.0)?;
        Some((
            joint,
            actuator,
            inertia,
            (actuator.stiffness() / inertia).sqrt(),
        ))
    });
    let Some((joint, actuator, inertia, rate)) = drives.max_by(|a, b| a.3.total_cmp(&b.3)) else {
        return Diagnostic::error(Code::Diverged, lead)
            .file(&recording.source)
            .remedy("check the recording's units, or try a shorter --timestep");
    };
    let step = robot.stepping.timestep / f64::from(robot.stepping.substeps);
    // Damping drops out of the integrator while a drive saturates, so it is not counted on.
    let stable =
        (2.0 / rate).min(Margin::of_actuator(actuator, &robot.stepping).longest_step(inertia));
    let message = format!(
        "{lead}. The stiffest drive is on {}: stiffness {} {} on an inertia of {} {} gives \
         h·√(k/I) = {} at a step of {} s, and it must stay below 2",
        joint.name,
        rounded(actuator.stiffness(), 4),
        joint.kind.pick("N·m/rad", "N/m"),
        rounded(inertia, 3),
        joint.kind.pick("kg·m²", "kg"),
        rounded(step * rate, 3),
        rounded(step, 3),
    );
    Diagnostic::error(Code::Diverged, message)
        .prim(&actuator.path)
        .remedy(format!(
            "a --timestep below {} s would be stable. Check the gains first: USD drives are per \
         degree, so a value meant per radian acts 57.3× too stiff",
            rounded(stable, 2)
        ))
}
