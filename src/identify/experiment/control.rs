//! How the recorded joints were controlled, and so how a recording can be compared with a robot.

use std::collections::BTreeMap;

use super::conditions::Conditions;
use crate::diagnostic::{Code, Diagnostic, Result, Severity, name_list};
use crate::dynamics::Efforts;
use crate::model::{Actuator, Articulation, Channels, DeclaredGains, Domain, Owner, Recording};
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
fn is_moved_by_another(robot: &Articulation, joint: usize) -> bool {
    let mut pulling = robot.tendons.iter().filter(|t| t.actuator.is_some());
    (robot.mimic_of(joint)).is_some() || pulling.any(|t| t.terms.iter().any(|term| term.0 == joint))
}

/// Returns the declared gains that differ from the robot's, after giving it those that it lacks.
pub fn adopt_gains(
    robot: &mut Articulation,
    recording: &Recording,
    declared: &[DeclaredGains],
) -> Result<BTreeMap<usize, (f64, f64)>> {
    for gains in declared {
        let problem = match gains.validate() {
            Err(problem) => problem,
            Ok(()) if robot.joints.iter().any(|joint| gains.matches(joint)) => continue,
            Ok(()) => format!("the gains for `{}` match no joint", gains.joints),
        };
        let names = name_list(robot.joints.iter().map(|joint| &joint.name));
        return Diagnostic::error(Code::Gains, problem)
            .remedy(format!(
                "give [GLOB=]KP,KD in SI units; the joints are {names}"
            ))
            .fail();
    }
    let any_commands = recording.joints.iter().any(|joint| joint.command.is_some());
    let mut differing = BTreeMap::new();
    for channels in &recording.joints {
        let Some(index) = joint_index(robot, &channels.name) else {
            continue;
        };
        let Some(gains) = declared.iter().rfind(|g| g.matches(&robot.joints[index])) else {
            continue;
        };
        let (gains, moved) = (
            (gains.stiffness, gains.damping),
            is_moved_by_another(robot, index),
        );
        let joint = &mut robot.joints[index];
        match &mut joint.actuator {
            Some(own) if own.follows_position() => {
                if (own.stiffness(), own.damping()) != gains {
                    differing.insert(index, gains);
                }
            }
            _ if moved || (any_commands && channels.command.is_none()) => {}
            Some(own) if own.owner != Owner::MjcMotor => own.set_gains(gains),
            motor => {
                let mut drive = Actuator::new(Owner::Drive, &joint.path);
                drive.set_gains(gains);
                if let Some(motor) = motor {
                    let reach = motor.command_range.scaled(motor.command_gain());
                    drive.effort_range = motor.effort_range.intersect(reach);
                }
                *motor = Some(drive);
            }
        }
    }
    Ok(differing)
}

pub fn choose_domain(
    robot: &Articulation,
    recording: &Recording,
    efforts: Efforts,
    purpose: Purpose,
    findings: &mut Vec<Diagnostic>,
) -> Result<Domain> {
    let commanded = recording.joints.iter().filter(|c| c.command.is_some());
    let commanded: Vec<usize> = commanded
        .filter_map(|c| joint_index(robot, &c.name))
        .collect();
    let obeys = |joint: usize, from_zero: bool| {
        let actuator = robot.joints[joint].actuator.as_ref();
        is_moved_by_another(robot, joint)
            || actuator
                .is_some_and(|a| from_zero || a.follows_position() || a.command_gain() != 0.0)
    };
    let all_obey = commanded.iter().all(|&joint| obeys(joint, false));
    if purpose != Purpose::Simulate && (commanded.is_empty() || !all_obey) {
        match efforts {
            Efforts::Actuator => return Ok(Domain::ActuatorTorque),
            Efforts::LinkSide => return Ok(Domain::LinkTorque),
            Efforts::None => {}
        }
    }

    let has_efforts = recording.joints.iter().any(|joint| joint.effort.is_some());
    let from_zero = purpose == Purpose::Compare { finds_gains: true };
    let deaf: Vec<usize> = (commanded.iter().copied())
        .filter(|&joint| !obeys(joint, from_zero))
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
        let is_driven = |joint: &usize| !deaf.contains(joint) && robot.mimic_of(*joint).is_none();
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
