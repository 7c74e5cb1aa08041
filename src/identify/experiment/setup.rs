//! A recording together with the conditions that it was made under.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::Vector3;
use rayon::prelude::*;

use super::conditions::{Conditions, declared_gravity, payload_findings};
use super::contact_events::ContactSetup;
use super::control::{Purpose, actuator_of, check_motor_commands, choose_domain, joint_index};
use super::gains::adopt_gains;
use super::initial_state::initial_base_state;
use super::loops::loop_findings;
use super::modes;
use super::velocity::VelocityFault;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::dynamics::{BaseMotion, Efforts, Firmware, Schedule, held_positions};
use crate::model::{
    Actuator, Articulation, BaseState, BodyChannels, Channels, Domain, Feedforward, Inertia,
    ParameterType, Recording, Setup, TorqueSemantics,
};

/// The measured motion that a base follows.
#[derive(Clone, Debug)]
pub struct MovingBase {
    pub motion: Arc<BaseMotion>,
    /// The body and the signal of each sensor that it comes from.
    pub(super) signals: Vec<(String, &'static str)>,
    /// From the base to the link that was held.
    pub followed: Vec<FollowedJoint>,
}

/// A joint that is not replayed, and moves what is beyond it as it was measured to.
#[derive(Clone, Debug)]
pub struct FollowedJoint {
    pub joint: usize,
    /// The link that it moves.
    pub(super) link: usize,
    pub(super) channels: Channels,
    /// The base of the limbs beyond it, which know the joint as held at rest.
    pub(super) beyond: Arc<BaseMotion>,
}

impl MovingBase {
    /// Its signals in words, as in "the gyroscope of pelvis".
    pub fn sources(&self) -> Vec<String> {
        let words = |(body, signal): &(String, &str)| format!("the {signal} of {body}");
        let joints =
            (self.followed.iter()).map(|own| format!("the position of {}", own.channels.name));
        self.signals.iter().map(words).chain(joints).collect()
    }
}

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
    /// Present if the base follows a measured motion, which it never does with contact.
    pub base: Option<MovingBase>,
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
    /// Gives `robot` a drive wherever gains are declared or recorded for a joint that has none.
    pub fn new(
        robot: &mut Articulation,
        mut recording: Recording,
        conditions: &Conditions,
        purpose: Purpose,
        findings: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let source = recording.source.clone();
        let declared = [&conditions.gains[..], &recording.gains].concat();
        findings.extend(modes::read_wheel_commands(robot, &mut recording, &declared));
        let mut gains = adopt_gains(robot, &mut recording, &declared, findings)?;
        findings.extend(modes::drop_what_cannot_act(robot, &mut recording));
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
        findings.extend(modes::drop_echoed_velocities(
            &mut recording,
            efforts,
            purpose,
        )?);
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
            findings.extend(modes::mode_findings(robot, &recording));
            let lacking: Vec<String> = (recording.joints.iter())
                .filter(|own| lacks_position_command(robot, own))
                .map(|own| own.name.clone())
                .collect();
            stand_ins.extend(lacking.iter().filter_map(|name| joint_index(robot, name)));
            findings.extend(
                recording.let_positions_stand_in(|name| lacking.iter().any(|own| own == name)),
            );
            // Against such commands the best gains are infinite, so declared ones stay as declared.
            for &joint in stand_ins.iter().filter(|_| purpose != Purpose::Simulate) {
                let own = declared
                    .iter()
                    .rfind(|own| own.matches(&robot.joints[joint]));
                gains.extend(own.map(|own| (joint, own.for_law_of(&robot.joints[joint]))));
            }
        } else {
            findings.extend(modes::commands_not_replayed(&recording));
        }
        findings.extend(held_joints(robot, &recording));
        let velocity_fault = (purpose != Purpose::Simulate)
            .then(|| VelocityFault::of(&recording, robot.stepping.timestep))
            .flatten();
        findings.extend(velocity_fault.map(|fault| fault.finding().file(&source)));
        let payloads: Vec<_> = (conditions.payloads.iter())
            .map(|payload| payload.on(robot))
            .collect::<Result<_>>()?;
        findings.extend(payload_findings(robot, &payloads));
        let experiment = Self {
            velocity_fault,
            has_synthetic_time: false,
            recording,
            weight: 1.0,
            contact: None,
            base: None,
            domain,
            efforts,
            feedforward: conditions.feedforward.unwrap_or_default(),
            gravity: declared_gravity(robot, conditions)?,
            gains,
            payloads,
            stand_ins,
            nominal: robot.clone(),
        };
        let of_loops = loop_findings(
            robot,
            &experiment.recording,
            (domain, experiment.feedforward),
            purpose,
        );
        findings.extend(of_loops.map_err(|error| error.in_file(&source))?);
        if domain == Domain::Motion && purpose != Purpose::Simulate {
            findings.extend(experiment.feedforward_findings(robot)?);
        }
        Ok(experiment)
    }

    fn feedforward_findings(&self, robot: &Articulation) -> Result<Vec<Diagnostic>> {
        let efforts = self
            .recording
            .joints
            .iter()
            .flat_map(|own| &own.effort_command);
        if efforts.flatten().all(|&effort| effort == 0.0) {
            return Ok(Vec::new());
        }
        let twice = (self.feedforward != Feedforward::None).then(|| {
            let message = "--feedforward adds to the recorded effort commands";
            Diagnostic::warning(Code::ControlMode, message)
                .remedy("leave it out if those are that feedforward")
        });
        let robot = self.situate(robot.clone());
        let beyond = modes::feedforward_beyond_cap(&robot, &self.schedules(&robot)?);
        let all = twice.into_iter().chain(beyond);
        Ok(all.map(|own| own.file(&self.recording.source)).collect())
    }

    /// One for each limb of a `robot` that is situated already, for replays without contact.
    pub fn schedules(&self, robot: &Articulation) -> Result<Vec<Schedule>> {
        let base = self.base.as_ref().map(|base| &base.motion);
        let mut schedules = Schedule::all_on(robot, &self.recording, self.firmware(), base)?;
        for followed in self.followed_joints() {
            let is_beyond = |link: usize| {
                let mut lineage = std::iter::successors(Some(link), |&own| robot.links[own].parent);
                lineage.any(|own| own == followed.link)
            };
            for limb in schedules
                .iter_mut()
                .filter(|own| own.mechanism.links().all(is_beyond))
            {
                limb.base = Some(followed.beyond.clone());
            }
        }
        Ok(schedules)
    }

    pub fn followed_joints(&self) -> impl Iterator<Item = &FollowedJoint> {
        self.base.iter().flat_map(|base| &base.followed)
    }

    /// What was recorded of a joint.
    pub fn channels(&self, joint: usize) -> Option<&Channels> {
        self.recording.joint(&self.nominal.joints[joint].name)
    }

    /// Whether one of the gains that the asset has for a joint acts in a replay.
    pub fn uses_gain(&self, joint: usize, gain: ParameterType) -> bool {
        let acts = |own: &Channels| match gain {
            ParameterType::JointDamping => own.uses_own_damping(),
            // Without a target, a stiffness would only pull the replay along the measured motion.
            _ => own.uses_own_stiffness() && own.command.is_some(),
        };
        !self.gains.contains_key(&joint) && self.channels(joint).is_none_or(acts)
    }

    /// The names of the joints whose recorded gains are replayed.
    pub fn recorded_gains(&self) -> impl Iterator<Item = &String> {
        let replayed = (self.recording.joints.iter()).filter(|_| self.domain == Domain::Motion);
        replayed.filter(|own| own.has_gains()).map(|own| &own.name)
    }

    /// `robot` as it was during this recording.
    pub fn situate(&self, mut robot: Articulation) -> Articulation {
        for (&joint, &gains) in &self.gains {
            if let Some(actuator) = &mut robot.joints[joint].actuator {
                actuator.set_gains(gains);
                actuator.per_inertia = false;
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
        if has_setup || self.changes_robot() || self.contact.is_some() {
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
        self.changes_robot()
            || self.feedforward != Feedforward::None
            || self.base.is_some()
            || self.recorded_gains().next().is_some()
    }

    fn changes_robot(&self) -> bool {
        self.gravity.is_some() || !(self.gains.is_empty() && self.payloads.is_empty())
    }

    /// The same recording, as if it had been made with the asset's own settings.
    pub fn without_conditions(&self) -> Self {
        let mut plain = Self {
            feedforward: Feedforward::None,
            base: None,
            gravity: None,
            gains: BTreeMap::new(),
            payloads: Vec::new(),
            ..self.clone()
        };
        for joint in &mut plain.recording.joints {
            (joint.kp, joint.kd) = (None, None);
        }
        plain
    }
}

/// Whether a stiffness acted on the joint, towards a target that was not recorded.
fn lacks_position_command(robot: &Articulation, own: &Channels) -> bool {
    let is_stiff = match &own.kp {
        Some(gains) => gains.iter().any(|&gain| gain > 0.0),
        None => {
            !own.has_command()
                && actuator_of(robot, &own.name).is_some_and(Actuator::follows_position)
        }
    };
    own.command.is_none() && is_stiff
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
