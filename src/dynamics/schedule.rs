//! A recording laid over a mechanism's grid of steps.

use std::sync::Arc;

use super::base::BaseMotion;
use super::coefficients::{Coefficients, rows};
use super::control::{Commands, Terms};
use super::inverse::Motion;
use super::linkage::Linkage;
use super::math::{Real, differentiate};
use super::mechanism::{Firmware, Mechanism};
use super::output::Efforts;
use super::sources::{Source, check_loops, held_positions, sources};
use super::state::State;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::model::{Actuator, Articulation, Feedforward, Recording};

/// Steps in one replay: over a day at 1 kHz.
const MOST_STEPS: f64 = 1e8;
/// A time this close to a step, as a share of one, is on it: clocks are rounded when saved.
const SNAP: f64 = 1e-3;

fn check_length(robot: &Articulation, recording: &Recording) -> Result<()> {
    let timestep = robot.stepping.timestep;
    if recording.duration() / timestep > MOST_STEPS {
        let message = format!(
            "{} s at a step of {} s is more than the limit of {MOST_STEPS:e} steps",
            rounded(recording.duration(), 4),
            rounded(timestep, 4),
        );
        return Diagnostic::error(Code::TooManySteps, message)
            .file(&recording.source)
            .remedy("check that time is in seconds (a mapping can give its unit), and --timestep")
            .fail();
    }
    Ok(())
}

/// Fills the columns of the `passive` nodes, and says whether the others leave some of them free.
fn close_loops(
    robot: &Articulation,
    mechanism: &Mechanism,
    passive: &[usize],
    [position, velocity]: [&mut [f64]; 2],
) -> bool {
    if passive.is_empty() {
        return false;
    }
    let joints: Vec<usize> = mechanism.joints().collect();
    let mut linkage = Linkage::new(
        robot,
        &joints,
        passive.iter().map(|&node| joints[node]).collect(),
    );
    // A linkage is often authored at a dead point, where it is loose for an instant.
    let mut is_loose = true;
    for (position, velocity) in position
        .chunks_mut(joints.len())
        .zip(velocity.chunks_mut(joints.len()))
    {
        linkage.move_to(joints.iter().copied().zip(position.iter().copied()));
        is_loose = is_loose && !linkage.loose_joints().is_empty();
        let transmission = linkage.transmission();
        for (row, &node) in passive.iter().enumerate() {
            position[node] = linkage.positions[joints[node]];
            let speeds = joints.iter().zip(&*velocity);
            velocity[node] = speeds
                .map(|(&joint, speed)| transmission[(row, joint)] * speed)
                .sum();
        }
    }
    is_loose
}

/// One mechanism and what drives it. Tables have a row per sample and a column per node.
#[derive(Clone, Debug)]
pub struct Schedule {
    pub mechanism: Mechanism,
    /// For each node, the index of its own channel in the recording.
    pub channels: Vec<Option<usize>>,
    /// The nodes that were not recorded, and that are where closing their loops puts them.
    pub passive: Vec<usize>,
    /// Closing the loops leaves some of those free, so that the start is only a guess.
    pub is_loose: bool,
    pub position: Vec<f64>,
    /// As recorded, or else differenced from positions.
    pub velocity: Vec<f64>,
    pub command: Vec<f64>,
    /// What each node was sent beside its `command`. Empty if none was sent anything.
    pub terms: Vec<Terms>,
    /// The measured motion that the base follows.
    pub base: Option<Arc<BaseMotion>>,
    /// Empty unless firmware adds the effort that the commanded motion takes.
    feedforward: Vec<f64>,
    /// Each sample's time, in steps from the first.
    pub(super) instants: Vec<f64>,
    /// The sample whose command is in force in each step.
    in_force: Vec<u32>,
}

impl Schedule {
    /// One schedule for each independent part of the robot that the recording moves.
    pub fn all(
        robot: &Articulation,
        recording: &Recording,
        firmware: Firmware,
    ) -> Result<Vec<Self>> {
        Self::all_on(robot, recording, firmware, None)
    }

    /// The same on a base that may follow a measured motion.
    pub fn all_on(
        robot: &Articulation,
        recording: &Recording,
        firmware: Firmware,
        base: Option<&Arc<BaseMotion>>,
    ) -> Result<Vec<Self>> {
        check_length(robot, recording)?;
        check_loops(robot, recording)?;
        let sources = sources(robot, recording);
        let held = held_positions(robot, recording);
        let limbs = Mechanism::limbs_on(robot, &held, firmware, base.is_some());
        let schedule = |mechanism| Self {
            base: base.cloned(),
            ..Self::new(mechanism, [robot, firmware.model], recording, &sources)
        };
        Ok(limbs.into_iter().map(schedule).collect())
    }

    /// One schedule for all that the recording moves, for a replay with contact.
    pub fn whole(robot: &Articulation, recording: &Recording, firmware: Firmware) -> Result<Self> {
        check_length(robot, recording)?;
        check_loops(robot, recording)?;
        let mechanism = Mechanism::whole(robot, &held_positions(robot, recording), firmware);
        Ok(Self::new(
            mechanism,
            [robot, firmware.model],
            recording,
            &sources(robot, recording),
        ))
    }

    /// The nodes that loops move and no actuator does, and the loops that they are on.
    fn undriven<'a>(&self, robot: &'a Articulation) -> (Vec<usize>, Linkage<'a>) {
        let joints: Vec<usize> = self.mechanism.joints().collect();
        let is_undriven = |&node: &usize| {
            self.passive.contains(&node)
                || (robot.is_in_loop(joints[node]) && robot.follows_loop(joints[node]))
        };
        let nodes: Vec<usize> = (0..joints.len()).filter(is_undriven).collect();
        let linkage = Linkage::new(
            robot,
            &joints,
            nodes.iter().map(|&node| joints[node]).collect(),
        );
        (nodes, linkage)
    }

    /// Whether the motion alone decides the efforts, as it does unless two motors can work against
    /// each other through a loop.
    pub fn has_one_set_of_efforts(&self, robot: &Articulation) -> bool {
        if self.mechanism.ties.is_empty() {
            return true;
        }
        let (mut linkage, size) = (self.undriven(robot).1, self.mechanism.size());
        // At a dead point no linkage leaves its motors free.
        self.position
            .chunks(size)
            .step_by(self.samples().div_ceil(16))
            .any(|row| {
                linkage.move_to(self.mechanism.joints().zip(row.iter().copied()));
                linkage.leaves_others_free()
            })
    }

    /// [`Motion::passive`] and [`Motion::transmission`], along a table of `positions`.
    pub fn transmission(&self, robot: &Articulation, positions: &[f64]) -> (Vec<usize>, Vec<f64>) {
        if self.mechanism.ties.is_empty() {
            return Default::default();
        }
        let ((nodes, mut linkage), mut table) = (self.undriven(robot), Vec::new());
        for row in positions.chunks(self.mechanism.size()) {
            linkage.move_to(self.mechanism.joints().zip(row.iter().copied()));
            for ratios in linkage.transmission().row_iter() {
                table.extend(self.mechanism.joints().map(|joint| ratios[joint]));
            }
        }
        (nodes, table)
    }

    fn new(
        mut mechanism: Mechanism,
        [robot, nominal]: [&Articulation; 2],
        recording: &Recording,
        sources: &[Option<Source>],
    ) -> Self {
        let (size, time) = (mechanism.size(), &recording.time);
        let mut tables = [(); 3].map(|()| vec![0.0; size * time.len()]);
        let (mut channels, mut terms, mut passive) = (Vec::new(), Vec::new(), Vec::new());
        for (index, node) in mechanism.nodes.iter_mut().enumerate() {
            let Some(source) = sources[node.index] else {
                // Nobody commands it, and an engine's targets start at zero.
                let rest = node
                    .joint
                    .actuator
                    .as_ref()
                    .map_or(0.0, |own| own.command_range.clamp(0.0));
                tables[2]
                    .iter_mut()
                    .skip(index)
                    .step_by(size)
                    .for_each(|cell| *cell = rest);
                channels.push(None);
                terms.push(Terms::default());
                passive.push(index);
                continue;
            };
            let channel = &recording.joints[source.channel];
            let own = channel.name == node.joint.name;
            channels.push(own.then_some(source.channel));
            let velocity = (channel.velocity.clone())
                .unwrap_or_else(|| differentiate(time, &channel.position));
            if let Some(actuator) = &mut node.joint.actuator {
                // Recorded gains are efforts, whatever the type of the drive.
                actuator.per_inertia &= !(own && channel.has_gains());
            }
            let actuator = node.joint.actuator.as_ref();
            terms.push(if own {
                Terms::recorded(channel, actuator, mechanism.stepping.engine)
            } else {
                Terms::mimicked(channel, actuator, source.ratio)
            });
            let motor_gain = actuator.map_or(0.0, Actuator::command_gain);
            let takes_efforts = motor_gain != 0.0;
            let motor_efforts = (channel.effort_command.as_ref()).filter(|_| own && takes_efforts);
            for sample in 0..time.len() {
                let position = source.offset + source.ratio * channel.position[sample];
                let command = match &channel.command {
                    Some(command) if own || !takes_efforts => {
                        source.offset + source.ratio * command[sample]
                    }
                    _ if takes_efforts => 0.0,
                    _ => position,
                };
                let command =
                    motor_efforts.map_or(command, |own| command + own[sample] / motor_gain);
                let command = actuator.map_or(command, |a| a.command_range.clamp(command));
                let values = [position, source.ratio * velocity[sample], command];
                for (table, value) in tables.iter_mut().zip(values) {
                    table[sample * size + index] = value;
                }
            }
        }

        if terms.iter().all(|own| *own == Terms::default()) {
            terms.clear();
        }

        let instants: Vec<f64> = (time.iter())
            .map(|t| (t - time[0]) / mechanism.stepping.timestep)
            .map(|at| {
                Some(at.round())
                    .filter(|on| (at - on).abs() < SNAP)
                    .unwrap_or(at)
            })
            .collect();
        let mut in_force = Vec::new();
        for (sample, pair) in instants.windows(2).enumerate() {
            in_force.resize(pair[1].ceil() as usize, sample as u32);
        }
        in_force.push(time.len() as u32 - 1);

        let [mut position, mut velocity, command] = tables;
        let is_loose = close_loops(robot, &mechanism, &passive, [&mut position, &mut velocity]);
        let mut feedforward = Vec::new();
        if mechanism.feedforward == Feedforward::InverseDynamics && size > 0 {
            let motion = Motion::of_positions(time, size, command.clone());
            let nominal = rows(&mechanism, nominal, &mechanism.gravity);
            let nominal = Coefficients::of_rows(&nominal, |value| value);
            feedforward = motion.effort_table(&mechanism, Efforts::LinkSide, &nominal);
        }
        Self {
            mechanism,
            channels,
            passive,
            is_loose,
            position,
            velocity,
            command,
            terms,
            base: None,
            feedforward,
            instants,
            in_force,
        }
    }

    pub fn samples(&self) -> usize {
        self.instants.len()
    }

    /// What a node's controller asks for at the recorded state of a sample, before any delay or
    /// clamp, N·m or N. `own` has the stiffness and the damping of its actuator.
    pub fn demand(&self, sample: usize, node: usize, own: (f64, f64)) -> f64 {
        let (cell, plain) = (sample * self.mechanism.size() + node, Terms::default());
        let terms = self.terms.get(node).unwrap_or(&plain);
        let at = |series: &Option<Vec<f64>>| series.as_ref().map_or(0.0, |own| own[sample]);
        let actuator = self.mechanism.nodes[node].joint.actuator.as_ref();
        terms.stiffness.at(sample).unwrap_or(own.0) * (self.command[cell] - self.position[cell])
            + terms.damping.at(sample).unwrap_or(own.1)
                * (at(&terms.velocity) - self.velocity[cell])
            + actuator.map_or(0.0, Actuator::command_gain) * self.command[cell]
            + at(&terms.effort)
    }

    #[inline(always)]
    pub(super) fn commands(&self) -> Commands<'_> {
        Commands {
            nodes: self.mechanism.size(),
            targets: &self.command,
            feedforward: &self.feedforward,
            terms: &self.terms,
            in_force: &self.in_force,
        }
    }

    /// The step in which a sample falls, and how long after that step's start, s.
    pub(super) fn step_of(&self, sample: usize) -> (usize, f64) {
        let instant = self.instants[sample];
        (
            instant as usize,
            instant.fract() * self.mechanism.stepping.timestep,
        )
    }

    /// The recorded state at a sample, taken back to the start of its step.
    pub(super) fn state_at<R: Real>(&self, token: R::Token, sample: usize) -> State<R> {
        let (size, (_, late)) = (self.mechanism.size(), self.step_of(sample));
        let position = &self.position[sample * size..][..size];
        let velocity = &self.velocity[sample * size..][..size];
        let position = (position.iter().zip(velocity)).map(|(q, v)| R::splat(token, q - late * v));
        let velocity: Vec<R> = velocity.iter().map(|&v| R::splat(token, v)).collect();
        State {
            position: position.collect(),
            observed_velocity: velocity.clone(),
            velocity,
            integral: vec![R::splat(token, 0.0); size],
            activation: Vec::new(),
            supply: Vec::new(),
        }
    }
}
