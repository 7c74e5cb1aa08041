//! A recording together with the conditions that it was made under.

use std::collections::BTreeMap;

use nalgebra::{Matrix3, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stability::divergence;
use super::statistics::rms;
use super::touching::Touching;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::{Efforts, Firmware, held_positions, replay};
use crate::model::{
    Actuator, Articulation, Channels, DeclaredGains, Domain, Feedforward, Inertia, Owner,
    Recording, TorqueSemantics,
};

/// What belongs to a recording and not to the asset. It applies to the untuned and the tuned
/// robot alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// The gains in force. They are written, as a drive, only where the asset has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gains: Vec<DeclaredGains>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedforward: Option<Feedforward>,
    /// m/s², in the frame of the robot's base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gravity: Option<[f64; 3]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub payloads: Vec<Payload>,
    /// What recorded efforts mean. They are not used without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torque_semantics: Option<TorqueSemantics>,
    /// Commands to motors are efforts, however much they look like positions.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub effort_commands: bool,
    /// Whether the robot touches the stage's surfaces. By default the recipe decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact: Option<bool>,
}

/// A point mass that a link carried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Payload {
    /// The link's name or prim path.
    pub link: String,
    /// kg.
    pub mass: f64,
    /// m, in the link's frame.
    #[serde(default)]
    pub position: [f64; 3],
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These, with what `general` says of everything that they leave open.
    pub fn over(&self, general: &Self) -> Self {
        Self {
            gains: [&general.gains[..], &self.gains].concat(),
            feedforward: self.feedforward.or(general.feedforward),
            gravity: self.gravity.or(general.gravity),
            payloads: [&general.payloads[..], &self.payloads].concat(),
            torque_semantics: self.torque_semantics.or(general.torque_semantics),
            effort_commands: self.effort_commands || general.effort_commands,
            contact: self.contact.or(general.contact),
        }
    }
}

/// What a recording is wanted for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Only its commands are replayed.
    Simulate,
    /// It is compared with a robot. `finds_gains`: stiffness is fitted, so it may start at zero.
    Compare { finds_gains: bool },
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub recording: Recording,
    /// Its share in a fit, beside others of its length.
    pub weight: f64,
    pub domain: Domain,
    /// What the recorded efforts are; `None` if they are not used.
    pub efforts: Efforts,
    pub feedforward: Feedforward,
    /// Present if it is replayed with contact.
    pub contact: Option<Touching>,
    /// m/s², world frame.
    pub gravity: Option<Vector3<f64>>,
    /// Stiffness and damping by joint, where they were not the asset's.
    pub gains: BTreeMap<usize, (f64, f64)>,
    /// By link, in its frame.
    pub payloads: Vec<(usize, Inertia)>,
    /// The joints whose measured positions stand in for their commands.
    pub stand_ins: Vec<usize>,
    /// The untuned robot, which is what firmware knows.
    nominal: Articulation,
}

impl Trial {
    /// Gives `robot` a drive wherever gains are declared for a joint that has none.
    pub fn new(
        robot: &mut Articulation,
        mut recording: Recording,
        conditions: &Conditions,
        purpose: Purpose,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let source = recording.source.clone();
        let declared = [&conditions.gains[..], &recording.gains].concat();
        let gains = adopt_gains(robot, &recording, &declared)?;
        let semantics = conditions.torque_semantics.or(recording.torque_semantics);
        let has_efforts = recording.joints.iter().any(|joint| joint.effort.is_some());
        let efforts = match semantics {
            Some(_) if !has_efforts && purpose != Purpose::Simulate => {
                return Diagnostic::error(
                    Code::NoEfforts,
                    "torque semantics are declared, but the recording has no efforts",
                )
                .file(source)
                .remedy("add `<joint>.effort` columns, or leave --torque-semantics out")
                .fail();
            }
            Some(TorqueSemantics::Actuator) => Efforts::Actuator,
            Some(TorqueSemantics::LinkSide) => Efforts::LinkSide,
            _ => Efforts::None,
        };
        let domain = choose_domain(robot, &recording, efforts, purpose, findings)
            .map_err(|error| error.in_file(&source))?;
        if has_efforts && efforts == Efforts::None && purpose != Purpose::Simulate {
            let unused = match semantics {
                None => Diagnostic::note(
                    Code::EffortsUnused,
                    "the recorded efforts are not used, because their meaning is not declared",
                )
                .remedy("pass --torque-semantics actuator or link_side"),
                _ => Diagnostic::note(
                    Code::EffortsUnused,
                    "external efforts are not used: they hold the controller's model, not the robot's",
                ),
            };
            findings.push(unused.file(&source));
        }
        let mut stand_ins = Vec::new();
        if domain == Domain::Motion {
            check_motor_commands(robot, &recording, conditions, findings)?;
            let follows =
                |name: &str| actuator_of(robot, name).is_some_and(Actuator::follows_position);
            let lacking =
                (recording.joints.iter()).filter(|c| c.command.is_none() && follows(&c.name));
            stand_ins.extend(lacking.filter_map(|channels| index_of(robot, &channels.name)));
            findings.extend(recording.let_positions_stand_in(follows));
        }
        findings.extend(held_joints(robot, &recording));
        Ok(Self {
            recording,
            weight: 1.0,
            contact: None,
            domain,
            efforts,
            feedforward: conditions.feedforward.unwrap_or_default(),
            gravity: gravity(robot, conditions)?,
            gains,
            payloads: (conditions.payloads.iter())
                .map(|payload| payload.on(robot))
                .collect::<Result<_>>()?,
            stand_ins,
            nominal: robot.clone(),
        })
    }

    /// `robot` as it was during this recording.
    pub fn situate(&self, mut robot: Articulation) -> Articulation {
        for (&joint, &gains) in &self.gains {
            if let Some(actuator) = &mut robot.joints[joint].actuator {
                (actuator.stiffness, actuator.damping) = gains;
            }
        }
        for (link, payload) in &self.payloads {
            robot.links[*link].inertia = robot.links[*link].inertia.combined(payload);
        }
        robot.gravity = self.gravity.unwrap_or(robot.gravity);
        robot.floating_base &= self.contact.as_ref().is_none_or(|c| c.base.is_some());
        robot
    }

    pub fn firmware(&self) -> Firmware<'_> {
        Firmware {
            feedforward: self.feedforward,
            model: &self.nominal,
        }
    }

    /// What `robot` does under this trial's commands, at its times.
    pub fn replay(&self, robot: &Articulation) -> Result<Recording> {
        let robot = self.situate(robot.clone());
        if self.contact.is_some() {
            return self.replay_with_contact(&robot);
        }
        let efforts = if self.efforts == Efforts::LinkSide {
            self.efforts
        } else {
            Efforts::Actuator
        };
        let Some(mut joints) = replay(&robot, &self.recording, self.firmware(), efforts)? else {
            return divergence("the asset", &robot, &self.recording).fail();
        };
        for joint in &mut joints {
            joint.command = self
                .recording
                .joint(&joint.name)
                .and_then(|own| own.command.clone());
        }
        Ok(Recording {
            joints,
            bodies: Vec::new(),
            ..self.recording.clone()
        })
    }

    /// Whether anything here changes how a robot moves.
    pub fn has_conditions(&self) -> bool {
        self.feedforward != Feedforward::None
            || self.gravity.is_some()
            || !(self.gains.is_empty() && self.payloads.is_empty())
    }

    /// The same recording, as if it had been made with the asset's own settings.
    pub fn without_conditions(&self) -> Self {
        Self {
            feedforward: Feedforward::None,
            gravity: None,
            gains: BTreeMap::new(),
            payloads: Vec::new(),
            ..self.clone()
        }
    }
}

impl Payload {
    fn on(&self, robot: &Articulation) -> Result<(usize, Inertia)> {
        let names = |link: &crate::model::Link| link.name == self.link || link.path == self.link;
        let Some(link) = robot.links.iter().position(names) else {
            let names = name_list(robot.links.iter().map(|link| &link.name));
            return Diagnostic::error(Code::Payload, format!("no link is named `{}`", self.link))
                .remedy(format!("put the payload on one of: {names}"))
                .fail();
        };
        if !(self.mass >= 0.0 && self.position.iter().sum::<f64>().is_finite()) {
            return Diagnostic::error(
                Code::Payload,
                format!("the payload on `{}` is impossible", self.link),
            )
            .remedy("give a mass of zero or more in kg, and a position in m")
            .fail();
        }
        let point = Inertia {
            mass: self.mass,
            com: self.position.into(),
            tensor: Matrix3::zeros(),
        };
        Ok((link, point))
    }
}

fn gravity(robot: &Articulation, conditions: &Conditions) -> Result<Option<Vector3<f64>>> {
    match conditions.gravity.map(Vector3::from) {
        Some(gravity) if !gravity.norm().is_finite() => {
            Diagnostic::error(Code::Gravity, "gravity is not finite")
                .remedy("give three numbers in m/s², as in --gravity 0,0,-9.81")
                .fail()
        }
        gravity => Ok(gravity.map(|gravity| robot.base_rotation() * gravity)),
    }
}

fn index_of(robot: &Articulation, name: &str) -> Option<usize> {
    robot.joints.iter().position(|joint| joint.name == name)
}

fn actuator_of<'a>(robot: &'a Articulation, name: &str) -> Option<&'a Actuator> {
    robot.joints[index_of(robot, name)?].actuator.as_ref()
}

/// Whether a mimic or a tendon's actuator moves the joint.
fn is_moved_by_another(robot: &Articulation, joint: usize) -> bool {
    let mut pulling = robot.tendons.iter().filter(|t| t.actuator.is_some());
    (robot.mimic_of(joint)).is_some() || pulling.any(|t| t.terms.iter().any(|term| term.0 == joint))
}

/// Returns the declared gains that differ from the robot's, after giving it those that it lacks.
fn adopt_gains(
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
        let Some(index) = index_of(robot, &channels.name) else {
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
                if (own.stiffness, own.damping) != gains {
                    differing.insert(index, gains);
                }
            }
            _ if moved || (any_commands && channels.command.is_none()) => {}
            Some(own) if own.owner != Owner::MjcMotor => (own.stiffness, own.damping) = gains,
            motor => {
                let mut drive = Actuator::new(Owner::Drive, &joint.path);
                (drive.stiffness, drive.damping) = gains;
                if let Some(motor) = motor {
                    let reach = motor.command_range.scaled(motor.command_gain);
                    drive.effort_range = motor.effort_range.intersect(reach);
                }
                *motor = Some(drive);
            }
        }
    }
    Ok(differing)
}

fn choose_domain(
    robot: &Articulation,
    recording: &Recording,
    efforts: Efforts,
    purpose: Purpose,
    findings: &mut Vec<Diagnostic>,
) -> Result<Domain> {
    let commanded = recording.joints.iter().filter(|c| c.command.is_some());
    let commanded: Vec<usize> = commanded.filter_map(|c| index_of(robot, &c.name)).collect();
    let obeys = |joint: usize, from_zero: bool| {
        let actuator = robot.joints[joint].actuator.as_ref();
        is_moved_by_another(robot, joint)
            || actuator.is_some_and(|a| from_zero || a.follows_position() || a.command_gain != 0.0)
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
        finding.severity = crate::diagnostic::Severity::Warning;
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
fn check_motor_commands(
    robot: &Articulation,
    recording: &Recording,
    conditions: &Conditions,
    findings: &mut Vec<Diagnostic>,
) -> Result<()> {
    let is_motor =
        |c: &&Channels| actuator_of(robot, &c.name).is_some_and(|a| a.command_gain != 0.0);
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

fn held_joints(robot: &Articulation, recording: &Recording) -> Option<Diagnostic> {
    let joints = robot.joints.iter().zip(held_positions(robot, recording));
    let names: Vec<&String> = joints
        .filter_map(|(joint, held)| held.map(|_| &joint.name))
        .collect();
    let message = format!(
        "not in the recording, and so held still at zero or the nearest limit: {}",
        name_list(&names)
    );
    (!names.is_empty())
        .then(|| Diagnostic::warning(Code::JointsHeld, message).file(&recording.source))
}
