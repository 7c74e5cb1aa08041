//! How the recorded joints were controlled, and so how a recording can be compared with a robot.

use super::conditions::Conditions;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, name_list};
use crate::dynamics::Efforts;
use crate::model::{Actuator, Articulation, Channels, Domain, Recording};
use crate::signal::rms;

/// What a recording is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Only its commands are replayed.
    Simulate,
    /// It is compared with a robot. `finds_gains`: stiffness is fitted, so it may start at zero.
    Compare { finds_gains: bool },
}

pub fn joint_index(robot: &Articulation, name: &str) -> Option<usize> {
    robot.joints.iter().position(|joint| joint.name == name)
}

pub fn actuator_of<'a>(robot: &'a Articulation, name: &str) -> Option<&'a Actuator> {
    robot.joints[joint_index(robot, name)?].actuator.as_ref()
}

/// Whether a mimic or a tendon's actuator moves the joint.
pub fn is_moved_by_another(robot: &Articulation, joint: usize) -> bool {
    let mut pulling = robot.tendons.iter().filter(|t| t.actuator.is_some());
    (robot.mimic_of(joint)).is_some() || pulling.any(|t| t.terms.iter().any(|term| term.0 == joint))
}

pub fn choose_domain(
    robot: &Articulation,
    recording: &Recording,
    efforts: Efforts,
    purpose: Purpose,
    findings: &mut Vec<Diagnostic>,
) -> Result<Domain> {
    let commanded: Vec<(usize, &Channels)> = (recording.joints.iter())
        .filter(|own| own.has_command() || own.has_gains())
        .filter_map(|own| Some((joint_index(robot, &own.name)?, own)))
        .collect();
    let obeys = |&(joint, own): &(usize, &Channels), from_zero: bool| {
        let has = |gains: &dyn Fn(&Actuator) -> bool| {
            let actuator = robot.joints[joint].actuator.as_ref();
            actuator.is_some_and(|a| gains(a) || (from_zero && a.law.as_pid().is_some()))
        };
        let is_heard = if own.command.is_some() {
            own.kp.is_some() || has(&|a| a.follows_position() || a.command_gain() != 0.0)
        } else {
            own.velocity_command.is_none() || own.kd.is_some() || has(&Actuator::follows_velocity)
        };
        is_heard || is_moved_by_another(robot, joint)
    };
    let all_obey = commanded.iter().all(|own| obeys(own, false));
    // Efforts alone hold no replay on course, and measured ones say more than commanded ones.
    let has_targets =
        |own: &(usize, &Channels)| own.1.command.is_some() || own.1.velocity_command.is_some();
    if purpose != Purpose::Simulate && !(all_obey && commanded.iter().any(has_targets)) {
        match efforts {
            Efforts::Actuator => return Ok(Domain::ActuatorTorque),
            Efforts::LinkSide => return Ok(Domain::LinkTorque),
            Efforts::None => {}
        }
    }

    let has_efforts = recording.joints.iter().any(|joint| joint.effort.is_some());
    let from_zero = purpose == Purpose::Compare { finds_gains: true };
    let deaf: Vec<usize> = (commanded.iter())
        .filter(|own| !obeys(own, from_zero))
        .map(|own| own.0)
        .collect();
    if let Some(&first) = deaf.first() {
        let names = name_list(deaf.iter().map(|&joint| &robot.joints[joint].name));
        let message =
            format!("the recording has commands for {names}, but the asset has no gains there");
        let mut remedy =
            "declare the gains that the robot ran with: --gains [GLOB=]KP,KD".to_owned();
        if has_efforts {
            remedy += "; or fit the recorded efforts with --torque-semantics";
        }
        let mut finding = Diagnostic::error(Code::NoGains, message)
            .prim(&robot.joints[first].path)
            .remedy(remedy);
        let is_driven =
            |(joint, _): &(usize, _)| !deaf.contains(joint) && robot.mimic_of(*joint).is_none();
        if purpose != Purpose::Simulate || !commanded.iter().any(is_driven) {
            return finding.fail();
        }
        finding.severity = Severity::Warning;
        findings.push(finding);
    }
    let follows =
        |c: &Channels| actuator_of(robot, &c.name).is_some_and(Actuator::follows_position);
    if commanded.is_empty() && !recording.joints.is_empty() && !recording.joints.iter().any(follows)
    {
        if has_efforts && purpose != Purpose::Simulate {
            return Diagnostic::error(
                Code::NoCommands,
                "the recording has efforts and no commands, so only its efforts can be fitted",
            )
            .remedy("say what they are: --torque-semantics actuator or link_side")
            .fail();
        }
        let message =
            "the recording has no commands and the asset no gains, so the robot swings freely";
        let free = Diagnostic::warning(Code::FreeSwing, message).file(&recording.source);
        findings.push(free.remedy("if it was driven, record the commands and pass --gains"));
    }
    Ok(Domain::Motion)
}

/// A motor takes efforts. Position commands sent to one would be fitted with confident nonsense.
pub fn check_motor_commands(
    robot: &Articulation,
    recording: &Recording,
    conditions: &Conditions,
    findings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let is_motor =
        |c: &&Channels| actuator_of(robot, &c.name).is_some_and(|a| a.command_gain() != 0.0);
    let motors: Vec<(&Channels, &Vec<f64>)> = (recording.joints.iter().filter(is_motor))
        .filter_map(|channels| Some((channels, channels.command.as_ref()?)))
        .collect();
    if motors.is_empty() {
        return Ok(());
    }
    let tracking = motors.iter().filter(|(channels, command)| {
        let errors = command.iter().zip(&channels.position).map(|(c, q)| c - q);
        rms(errors) < 0.5 * rms(command.iter().copied())
    });
    let names = name_list(motors.iter().map(|(channels, _)| &channels.name));
    if 2 * tracking.count() >= motors.len() && !conditions.effort_commands {
        let message = format!(
            "{names} have motors, which take efforts, but their commands look like positions"
        );
        return Diagnostic::error(Code::NoGains, message)
            .file(&recording.source)
            .remedy("declare the gains that the robot ran with: --gains [GLOB=]KP,KD; if the commands are efforts, pass --effort-commands")
            .fail();
    }
    let message = format!("{names} have motors, so their commands are taken as efforts");
    findings.push(Diagnostic::note(Code::EffortCommands, message).file(&recording.source));
    Ok(())
}
