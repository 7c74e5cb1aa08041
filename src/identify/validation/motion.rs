//! What the recorded motion is like, and why a replay may be nothing like it.

use crate::diagnostic::name_list;
use crate::dynamics::differentiate;
use crate::identify::experiment::Experiment;
use crate::identify::residual::Signal;
use crate::model::{Actuator, Articulation, Channels, Joint, Owner, Recording};
use crate::signal::{Spectrum, deviation, mean, rms};

/// rad, or tenths of it in m. A robot that hardly moves is judged as if it moved by this much,
/// since its sag and its encoders' steps do not shrink with its motion.
const LEAST_MOTION: f64 = 0.05;
/// An actuator saturates if its gains ask for more than its limit in this share of the samples.
const SATURATED: f64 = 0.2;
/// Commands are sharp if their rate's power spans this ratio of frequencies, up to at least this many Hz.
const SHARP_SPAN: f64 = 2.0;
const SHARP_FREQUENCY: f64 = 1.0;

/// The error of a model that knows nothing: of holding each joint or body at its mean position, or
/// of exerting no effort. It is pooled as an RMSE is.
pub(super) fn variation(
    robot: &Articulation,
    experiments: &[Experiment],
    signal: Signal,
) -> Option<f64> {
    let mut sizes: Vec<(f64, usize)> = Vec::new();
    for Experiment { recording, .. } in experiments {
        let of_joint = |joint: &Joint| {
            let own = recording.joint(&joint.name)?;
            match signal {
                Signal::Position => Some(travel(joint, own)),
                Signal::Torque => Some(rms(own.effort.as_ref()?.iter().copied())),
                Signal::Velocity | Signal::EndEffectorPose | Signal::ContactForce => None,
            }
        };
        let poses = recording
            .bodies
            .iter()
            .filter_map(|body| body.pose.as_ref());
        let of_bodies = poses
            .filter(|_| signal == Signal::EndEffectorPose)
            .map(|pose| {
                let squares: f64 = pose[..3].iter().map(|axis| deviation(axis).powi(2)).sum();
                squares.sqrt().max(LEAST_MOTION / 10.0)
            });
        let all = robot.joints.iter().filter_map(of_joint).chain(of_bodies);
        sizes.extend(all.map(|size| (size, recording.time.len())));
    }
    let squares: f64 = sizes
        .iter()
        .map(|&(size, count)| size * size * count as f64)
        .sum();
    let count: usize = sizes.iter().map(|(_, count)| count).sum();
    (squares > 0.0).then(|| (squares / count as f64).sqrt())
}

/// rad or m.
fn travel(joint: &Joint, recorded: &Channels) -> f64 {
    deviation(&recorded.position).max(joint.kind.pick(LEAST_MOTION, LEAST_MOTION / 10.0))
}

/// What keeps a joint from its recorded motion, the plainest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Cause {
    ZeroLimit,
    NoGains,
    CommandsNotFollowed,
    Saturation,
    OpenLoop,
}

fn cause_at(joint: &Joint, recorded: &Channels, time: &[f64]) -> Option<Cause> {
    if recorded.is_effort_controlled() {
        return Some(Cause::OpenLoop);
    }
    let is_driven = |own: &&Actuator| {
        own.follows_position()
            || own.owner == Owner::MjcMotor
            || recorded.has_gains()
            || (recorded.is_velocity_controlled() && own.follows_velocity())
    };
    let Some(actuator) = joint.actuator.as_ref().filter(is_driven) else {
        return Some(Cause::NoGains);
    };
    let limit = actuator.effort_range;
    if limit.is_empty() {
        return Some(Cause::ZeroLimit);
    }
    let commands = recorded
        .command
        .as_ref()
        .filter(|_| actuator.follows_position())?;
    // The rest judges a plain position servo.
    if recorded.has_gains()
        || recorded.velocity_command.is_some()
        || recorded.effort_command.is_some()
    {
        return None;
    }
    let lags = commands
        .iter()
        .zip(&recorded.position)
        .map(|(to, at)| to - at);
    if rms(lags.clone()) > travel(joint, recorded) {
        return Some(Cause::CommandsNotFollowed);
    }
    let efforts = lags
        .zip(differentiate(time, &recorded.position))
        .map(|(lag, speed)| actuator.stiffness() * lag - actuator.damping() * speed);
    let saturated = mean(efforts.map(|effort| f64::from(u8::from(limit.clamp(effort) != effort))));
    (saturated > SATURATED).then_some(Cause::Saturation)
}

/// Why `robot`'s prediction of the signal is far off on the named joints, and what to do.
pub(super) fn likely_cause(
    robot: &Articulation,
    experiments: &[Experiment],
    signal: Signal,
    joints: &[&str],
) -> String {
    let mut found = Vec::new();
    for experiment in experiments.iter().filter(|_| signal == Signal::Position) {
        let (robot, recording) = (experiment.situate(robot.clone()), &experiment.recording);
        for (index, joint) in robot.joints.iter().enumerate() {
            let is_suspect =
                joints.contains(&joint.name.as_str()) && robot.mimic_of(index).is_none();
            let recorded = recording.joint(&joint.name).filter(|_| is_suspect);
            found.extend(
                recorded.and_then(|own| Some((cause_at(joint, own, &recording.time)?, index))),
            );
        }
    }
    found.sort_unstable();
    found.dedup();
    let cause = found.first().map(|own| own.0);
    let alike = found.iter().filter(|own| Some(own.0) == cause);
    let names = name_list(alike.map(|own| &robot.joints[own.1].name));
    match (cause, signal) {
        (Some(Cause::ZeroLimit), _) => format!("the effort limit of {names} is zero, which leaves the robot limp: author the motors' limits, or remove them"),
        (Some(Cause::NoGains), _) => format!("nothing drives {names}: if a controller did, declare it with --gains KP,KD"),
        (Some(Cause::CommandsNotFollowed), _) => format!("the recorded motion of {names} does not follow its commands: check their units, signs, order and timing"),
        (Some(Cause::Saturation), _) => format!("the effort limit of {names} saturates: check it, or select actuator_max_effort"),
        (Some(Cause::OpenLoop), _) => format!("{names} got only efforts, so a replay drifts without feedback: record the targets and gains that those came from, or give them as `effort` with --torque-semantics actuator"),
        (None, Signal::Torque) => "check the efforts' units, signs and gear ratios, and --torque-semantics".to_owned(),
        (None, Signal::EndEffectorPose) => "check the frame of the poses, and that the stage has the surfaces where they were".to_owned(),
        (None, _) => "check the gains, the joints' signs and zeros, and whether the robot touched or carried something".to_owned(),
    }
}

/// Whether the commands, or without any the positions, are like a chirp or steps.
pub fn has_sharp_motion(recording: &Recording) -> bool {
    let rate = |own: &Channels| {
        differentiate(
            &recording.time,
            own.command.as_ref().unwrap_or(&own.position),
        )
    };
    let rates: Vec<Vec<f64>> = recording.joints.iter().map(rate).collect();
    let Some(spectrum) = Spectrum::pooled(&recording.time, &rates) else {
        return false;
    };
    let mut total = 0.0;
    let up_to = |density: &f64| {
        total += density * density;
        total
    };
    let powers: Vec<f64> = spectrum.density.iter().map(up_to).collect();
    let [low, high] = [0.05, 0.95].map(|share| {
        let bin = powers.partition_point(|&power| power < share * total);
        spectrum.frequencies[bin.min(powers.len() - 1)]
    });
    high >= SHARP_FREQUENCY.max(SHARP_SPAN * low)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;

    #[test]
    fn chirps_and_steps_are_sharp_and_a_slow_sine_is_not() {
        let is_sharp = |command: fn(f64) -> f64| {
            let time: Vec<f64> = (0..3000).map(|sample| f64::from(sample) / 100.0).collect();
            let joint = Channels {
                command: Some(time.iter().copied().map(command).collect()),
                ..Channels::default()
            };
            has_sharp_motion(&Recording {
                time,
                joints: vec![joint],
                ..Recording::default()
            })
        };
        assert!(is_sharp(|t| (TAU * 0.05 * t * t).sin()));
        assert!(is_sharp(|t| t.floor() % 2.0));
        assert!(!is_sharp(|t| (TAU * 0.3 * t).sin()));
    }
}
