//! A recording together with the conditions that it was made under.

use std::borrow::Cow;
use std::collections::BTreeMap;

use nalgebra::Vector3;
use rayon::prelude::*;

use super::conditions::{Conditions, declared_gravity};
use super::contact_events::ContactSetup;
use super::control::{
    Purpose, actuator_of, adopt_gains, check_motor_commands, choose_domain, joint_index,
};
use super::initial_state::initial_base_state;
use super::velocity::VelocityFault;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::{Efforts, Firmware, held_positions};
use crate::model::{
    Actuator, Articulation, BaseState, BodyChannels, Domain, Feedforward, Inertia, Recording,
    Setup, TorqueSemantics,
};

#[derive(Clone, Debug)]
pub struct Experiment {
    pub recording: Recording,
    /// Its share in a fit, beside others of its length.
    pub weight: f64,
    pub domain: Domain,
    /// What the recorded efforts are; `None` if they are not used.
    pub efforts: Efforts,
    pub feedforward: Feedforward,
    /// Present if it is replayed with contact.
    pub contact: Option<ContactSetup>,
    /// m/s², world frame.
    pub gravity: Option<Vector3<f64>>,
    /// Stiffness and damping by joint, where they were not the asset's.
    pub gains: BTreeMap<usize, (f64, f64)>,
    /// By link, in its frame.
    pub payloads: Vec<(usize, Inertia)>,
    /// The joints whose measured positions stand in for their commands.
    pub stand_ins: Vec<usize>,
    /// What is wrong with the recorded velocities, which a fit then does not compare.
    pub velocity_fault: Option<VelocityFault>,
    /// Its times were made up from a declared rate.
    pub has_synthetic_time: bool,
    /// The untuned robot, which is what firmware knows.
    nominal: Articulation,
}

impl Experiment {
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
            stand_ins.extend(lacking.filter_map(|channels| joint_index(robot, &channels.name)));
            findings.extend(recording.let_positions_stand_in(follows));
        }
        findings.extend(held_joints(robot, &recording));
        let velocity_fault = (purpose != Purpose::Simulate)
            .then(|| VelocityFault::of(&recording, robot.stepping.timestep))
            .flatten();
        findings.extend(velocity_fault.map(|fault| fault.finding().file(&source)));
        Ok(Self {
            velocity_fault,
            has_synthetic_time: false,
            recording,
            weight: 1.0,
            contact: None,
            domain,
            efforts,
            feedforward: conditions.feedforward.unwrap_or_default(),
            gravity: declared_gravity(robot, conditions)?,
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
                actuator.set_gains(gains);
            }
        }
        let setup = std::mem::take(&mut robot.setup);
        for (link, payload) in self.payloads.iter().copied().chain(setup.payloads.clone()) {
            robot.links[link].inertia = robot.links[link].inertia.combined(&payload);
        }
        robot.gravity = setup.tilted(self.gravity.unwrap_or(robot.gravity));
        robot.floating_base &= self.contact.as_ref().is_none_or(|c| c.base.is_some());
        robot
    }

    /// The same for many, without copying those that it would not change.
    pub fn situate_all<'r>(&self, robots: &'r [Articulation]) -> Cow<'r, [Articulation]> {
        let has_setup = robots.iter().any(|robot| robot.setup != Setup::default());
        if has_setup || self.has_conditions() || self.contact.is_some() {
            let situate = |robot: &Articulation| self.situate(robot.clone());
            Cow::Owned(robots.par_iter().map(situate).collect())
        } else {
            Cow::Borrowed(robots)
        }
    }

    pub fn firmware(&self) -> Firmware<'_> {
        Firmware {
            feedforward: self.feedforward,
            model: &self.nominal,
        }
    }

    pub fn base_track(&self) -> Option<&BodyChannels> {
        Some(&self.recording.bodies[self.contact.as_ref()?.base?])
    }

    /// The state of a floating base at a sample.
    pub fn base_at(&self, sample: usize, timestep: f64) -> BaseState {
        self.base_track().map_or(BaseState::default(), |body| {
            let pose = |later| body.pose_at(sample + later);
            initial_base_state(&self.recording.time[sample..], pose, timestep)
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
