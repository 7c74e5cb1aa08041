//! Joints that are not plain position servos: which of their commands count, and what to say of that.

use super::control::{Purpose, actuator_of, is_moved_by_another, joint_index};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::{Efforts, Schedule, differentiate};
use crate::model::{Actuator, Articulation, Channels, DeclaredGains, Recording};
use crate::signal::{mean, rms};

/// No controller tracks a velocity to this share of it. Such a command is a copy of the measurement.
const ECHO: f64 = 1e-3;
/// The share of samples from which it matters where an effort is capped.
const OFTEN: f64 = 0.01;

fn distance(a: &[f64], b: &[f64]) -> f64 {
    rms(a.iter().zip(b).map(|(a, b)| a - b))
}

fn is_zero(series: &Option<Vec<f64>>) -> bool {
    series.iter().flatten().all(|&value| value == 0.0)
}

fn names_where(recording: &Recording, picks: impl Fn(&Channels) -> bool) -> Option<String> {
    let picked = recording.joints.iter().filter(|own| picks(own));
    let names: Vec<&String> = picked.map(|own| &own.name).collect();
    (!names.is_empty()).then(|| name_list(names))
}

/// A drive without stiffness follows velocities. So its one command is a velocity, unless it is
/// nearer to the position: then the stiffness is only missing from the asset.
pub fn read_wheel_commands(
    robot: &Articulation,
    recording: &mut Recording,
    declared: &[DeclaredGains],
) -> Option<Diagnostic> {
    let mut names = Vec::new();
    for channels in &mut recording.joints {
        let Some(index) = joint_index(robot, &channels.name) else {
            continue;
        };
        let joint = &robot.joints[index];
        let is_damper = match declared.iter().rfind(|own| own.matches(joint)) {
            Some(gains) => gains.stiffness == 0.0 && gains.damping > 0.0,
            None => (joint.actuator.as_ref())
                .is_some_and(|own| own.follows_velocity() && !own.follows_position()),
        };
        let is_alone = channels.velocity_command.is_none() && channels.kp.is_none();
        if !is_damper || !is_alone || is_moved_by_another(robot, index) {
            continue;
        }
        let velocity = (channels.velocity.clone())
            .unwrap_or_else(|| differentiate(&recording.time, &channels.position));
        channels.velocity_command = channels.command.take_if(|command| {
            distance(command, &velocity) <= distance(command, &channels.position)
        });
        names.extend(channels.velocity_command.as_ref().map(|_| &channels.name));
    }
    (!names.is_empty()).then(|| {
        let message = format!(
            "the commands of {} are taken as velocities: a drive without stiffness follows those",
            name_list(names)
        );
        Diagnostic::note(Code::ControlMode, message)
            .file(&recording.source)
            .remedy("if they are positions, declare the gains: --gains [GLOB=]KP,KD")
    })
}

/// Against a velocity command that is the velocity itself, the best friction is zero. Such commands
/// are dropped if there are `efforts` to fit instead, and refused otherwise.
pub fn drop_echoed_velocities(
    recording: &mut Recording,
    efforts: Efforts,
    purpose: Purpose,
) -> Result<Option<Diagnostic>> {
    let is_echo = |own: &Channels| match (&own.velocity_command, &own.velocity) {
        (Some(command), Some(velocity)) if own.command.is_none() => {
            distance(command, velocity) < ECHO * rms(command.iter().copied())
        }
        _ => false,
    };
    let Some(names) = names_where(recording, is_echo).filter(|_| purpose != Purpose::Simulate)
    else {
        return Ok(None);
    };
    let message = format!(
        "the velocity commands of {names} equal the measured velocities, so they do not tell what the motors applied"
    );
    if efforts == Efforts::None {
        return Diagnostic::error(Code::NoCommands, message)
            .file(&recording.source)
            .remedy("fit the motors' efforts with --torque-semantics actuator, or record the targets that the controller was sent")
            .fail();
    }
    for own in recording.joints.iter_mut().filter(|own| is_echo(own)) {
        own.velocity_command = None;
    }
    let unused = Diagnostic::note(Code::SignalsUnused, message + ", and are not used");
    Ok(Some(unused.file(&recording.source)))
}

/// Drops the signals that a joint's actuator has no place for, and names those that are not zero.
pub fn drop_what_cannot_act(robot: &Articulation, recording: &mut Recording) -> Option<Diagnostic> {
    let mut names = Vec::new();
    for own in &mut recording.joints {
        let Some(index) = joint_index(robot, &own.name) else {
            continue;
        };
        let actuator = robot.joints[index].actuator.as_ref();
        let is_network = actuator.is_some_and(|a| a.network().is_some());
        let has_gains = actuator.is_some_and(|a| a.follows_position() || a.follows_velocity());
        let is_led = is_moved_by_another(robot, index) && !has_gains;
        if actuator.is_some_and(|a| a.command_gain() != 0.0) && own.kp.is_some() && !is_led {
            // Gains other than zero would have made a drive of the motor. It must not take the
            // idle position target for an effort.
            own.command = None;
        }
        // A tendon's actuator takes a velocity only beside a position.
        let loses_velocity =
            is_led && own.command.is_none() && !actuator.is_some_and(Actuator::follows_velocity);
        let signals = [
            (
                "velocity_command",
                &mut own.velocity_command,
                is_network || loses_velocity,
            ),
            ("effort_command", &mut own.effort_command, is_network),
            ("kp", &mut own.kp, is_network || is_led),
            ("kd", &mut own.kd, is_network || is_led),
        ];
        for (signal, series, is_lost) in signals {
            if is_lost && !is_zero(&series.take()) {
                names.push(format!("{}.{signal}", own.name));
            }
        }
    }
    (!names.is_empty()).then(|| {
        let message = format!(
            "not used, because a network, a mimic or a tendon moves the joint: {}",
            name_list(names)
        );
        Diagnostic::warning(Code::SignalsUnused, message).file(&recording.source)
    })
}

/// Says which of the asset's gains the modes of control switch off.
pub fn mode_findings(robot: &Articulation, recording: &Recording) -> Vec<Diagnostic> {
    let has = |own: &Channels, gain: fn(&Actuator) -> bool| {
        !own.has_gains() && actuator_of(robot, &own.name).is_some_and(gain)
    };
    let by_velocity = names_where(recording, |own| {
        own.is_velocity_controlled() && has(own, Actuator::follows_position)
    });
    let by_effort = names_where(recording, |own| {
        own.is_effort_controlled() && has(own, |a| a.follows_position() || a.follows_velocity())
    });
    let messages = [
        by_velocity.map(|names| {
            format!("{names} got velocities and no positions, so the asset's stiffness is off in replays")
        }),
        by_effort
            .map(|names| format!("{names} got only efforts, so the asset's gains are off in replays")),
    ];
    let notes = messages.into_iter().flatten();
    notes
        .map(|message| Diagnostic::note(Code::ControlMode, message).file(&recording.source))
        .collect()
}

/// A comparison of efforts replays nothing.
pub fn commands_not_replayed(recording: &Recording) -> Option<Diagnostic> {
    let names = names_where(recording, |own| own.has_command() || own.has_gains())?;
    let message = format!("the commands of {names} are not used: the measured efforts are fitted");
    Some(Diagnostic::note(Code::SignalsUnused, message).file(&recording.source))
}

/// A real motor caps the whole command, and some engines only a drive's part of it.
pub fn feedforward_beyond_cap(robot: &Articulation, schedules: &[Schedule]) -> Option<Diagnostic> {
    let mut names = Vec::new();
    for schedule in schedules {
        for (node, (joint, terms)) in schedule.mechanism.joints().zip(&schedule.terms).enumerate() {
            let joint = &robot.joints[joint];
            let is_beside = terms.bypasses_clamps && !is_zero(&terms.effort);
            let Some(drive) = joint.actuator.as_ref().filter(|_| is_beside) else {
                continue;
            };
            let is_beyond = (0..schedule.samples()).map(|sample| {
                let demand = schedule.demand(sample, node, (drive.stiffness(), drive.damping()));
                f64::from(u8::from(drive.effort_range.clamp(demand) != demand))
            });
            if mean(is_beyond) > OFTEN && !drive.effort_range.is_empty() {
                names.push(&joint.name);
            }
        }
    }
    (!names.is_empty()).then(|| {
        let message = format!(
            "the commands of {} ask for more than the effort limit, which in {} caps a drive and not the effort that is commanded beside it",
            name_list(names),
            robot.stepping.engine,
        );
        Diagnostic::warning(Code::ControlMode, message).remedy(
            "if the motors capped the sum, record gentler motion, or pass --actuator-runtime newton_explicit",
        )
    })
}
