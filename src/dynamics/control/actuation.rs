//! The efforts of all actuators, springs and tendons of a mechanism.

use super::clamp::{clamped, saturated};
use super::command::{Command, Commands, Delay};
use super::lag::{Activation, activations};
use super::law::{Gains, Memory, explicit_demand};
use super::motors::Motors;
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::Real;
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::{RigidBodies, Weight};
use crate::dynamics::state::State;
use crate::model::Feedforward;
use crate::model::ParameterType::{ActuatorDutyMotor, JointSpring};
use crate::model::network::NetworkState;

pub struct Actuation<R> {
    /// Each node's command as it arrives in this step.
    pub commands: Vec<Command<R>>,
    /// Each node's gains in this step.
    pub gains: Vec<Gains<R>>,
    /// What each joint's own actuator applies.
    pub effort: Vec<R>,
    /// The drive damping that the integrator takes implicitly.
    pub implicit_damping: Vec<R>,
    /// The same for each tendon, with its passive damping.
    pub tendon_damping: Vec<R>,
    /// The commanded effort on each joint that no actuator stands before. Empty without any.
    pub joint_forces: Vec<R>,
    /// For each node, whether the recording has its stiffness off in this step.
    ignores_position: Vec<bool>,
    delays: Vec<Delay<R>>,
    activations: Vec<Activation<R>>,
    motors: Option<Motors<R>>,
    /// Each motor whose gain depends on its position and its speed, with the two slopes.
    sloped: Vec<(usize, [f64; 2])>,
    /// For each node, what its network remembers in each lane. Empty without a network.
    network_states: Vec<Vec<NetworkState>>,
    /// The nodes that have a passive spring in some lane.
    springs: Vec<usize>,
    /// Scratch for the firmware's gravity compensation.
    compensation: Vec<R>,
}

impl<R: Real> Actuation<R> {
    pub fn new(token: R::Token, mechanism: &Mechanism, rows: &[Row<R>], sent: Commands) -> Self {
        let (size, zero) = (rows.len(), R::splat(token, 0.0));
        let network_states = mechanism.nodes.iter().map(|node| {
            let network = node.joint.actuator.as_ref()?.network()?;
            Some(vec![network.new_state(); R::LANES])
        });
        let has_spring = |&node: &usize| R::DIFFERENTIATES || rows[node][JointSpring].is_used();
        let gains = mechanism.nodes.iter().zip(rows).map(|(node, row)| {
            let none = Gains {
                stiffness: zero,
                damping: zero,
            };
            (node.joint.actuator.as_ref()).map_or(none, |own| Gains::of_joint(own, row))
        });
        let has_forces = sent.terms.iter().any(|terms| terms.bypasses_clamps);
        let slopes = mechanism.nodes.iter().map(|node| {
            node.joint
                .actuator
                .as_ref()
                .map_or([0.0; 2], |own| own.gain_slopes)
        });
        Self {
            activations: activations(mechanism, rows),
            motors: Motors::new(mechanism, rows),
            sloped: slopes.enumerate().filter(|own| own.1 != [0.0; 2]).collect(),
            gains: gains.collect(),
            joint_forces: vec![zero; if has_forces { size } else { 0 }],
            ignores_position: vec![false; size],
            commands: vec![
                Command {
                    target: zero,
                    velocity: zero,
                    feedforward: zero
                };
                size
            ],
            effort: vec![zero; size],
            implicit_damping: vec![zero; size],
            tendon_damping: vec![zero; mechanism.tendons.len()],
            delays: rows.iter().map(Delay::of).collect(),
            network_states: network_states.map(Option::unwrap_or_default).collect(),
            springs: (0..size).filter(has_spring).collect(),
            compensation: vec![zero; size],
        }
    }

    /// Gives `state` what lags and power supplies hold before the step at which a replay starts.
    pub fn start(&self, mechanism: &Mechanism, at: (Commands, usize), state: &mut State<R>) {
        let before = |own: &Activation<R>| own.before(mechanism, at, &self.delays, state);
        state.activation = self.activations.iter().map(before).collect();
        if let Some(motors) = &self.motors {
            state.supply = motors.initial_state(self.effort[0].token());
        }
    }

    /// What happens once a step: commands arrive, and explicit actuators set their effort.
    /// `bodies` must be at the present position.
    #[inline(always)]
    pub fn begin_step(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        (sent, step): (Commands, usize),
        bodies: &mut RigidBodies<R>,
        state: &mut State<R>,
    ) {
        for (index, (command, &delay)) in self.commands.iter_mut().zip(&self.delays).enumerate() {
            let (token, cell) = (command.target.token(), |at| at * sent.nodes + index);
            command.target = sent.arriving(token, step, delay, |at| sent.targets[cell(at)]);
            command.feedforward = if sent.feedforward.is_empty() {
                R::splat(token, 0.0)
            } else {
                sent.arriving(token, step, delay, |at| sent.feedforward[cell(at)])
            };
        }
        if !sent.terms.is_empty() {
            self.receive_terms(mechanism, rows, sent, step);
        }
        for activation in &mut self.activations {
            activation.receive(&self.commands);
        }
        if mechanism.feedforward == Feedforward::Gravity {
            bodies.add_weight(
                mechanism,
                rows,
                Weight::Nominal,
                1.0,
                &mut self.compensation,
            );
            for (command, held) in self.commands.iter_mut().zip(&mut self.compensation) {
                command.feedforward += *held;
                *held = held.like(0.0);
            }
        }
        for (index, node) in mechanism.nodes.iter().enumerate() {
            let Some(actuator) = node.joint.actuator.as_ref().filter(|a| a.explicit) else {
                continue;
            };
            let (row, mut command) = (&rows[index], self.commands[index]);
            if actuator.motor.is_some() {
                command.feedforward = command.feedforward / row[ActuatorDutyMotor];
            }
            let (position, velocity) = (state.position[index], state.velocity[index]);
            let memory = Memory {
                integral: &mut state.integral[index],
                network: &mut self.network_states[index],
            };
            let timestep = mechanism.stepping.timestep;
            let demand = if self.ignores_position[index] {
                // An integral term has no error to add up.
                *memory.integral = position.like(0.0);
                self.gains[index].demand(actuator, command, position, velocity)
            } else {
                explicit_demand(
                    actuator,
                    (row, self.gains[index]),
                    memory,
                    command,
                    (position, velocity),
                    timestep,
                )
            };
            self.effort[index] = clamped(actuator, row, position, velocity, demand);
        }
        if let Some(motors) = &mut self.motors {
            motors.drive(&mut self.effort, state, mechanism.stepping.timestep);
        }
    }

    /// Takes in velocity targets, feedforward efforts and gains. Gains are a controller's settings
    /// in every engine, so they are not delayed.
    #[inline(never)]
    fn receive_terms(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        sent: Commands,
        step: usize,
    ) {
        let (token, sample) = (self.effort[0].token(), sent.in_force[step] as usize);
        R::scope(
            token,
            #[inline(always)]
            || {
                for (index, terms) in sent.terms.iter().enumerate() {
                    let (command, delay) = (&mut self.commands[index], self.delays[index]);
                    if let Some(series) = &terms.velocity {
                        command.velocity = sent.arriving(token, step, delay, |at| series[at]);
                    }
                    if let Some(series) = &terms.effort {
                        let effort = sent.arriving(token, step, delay, |at| series[at]);
                        if terms.bypasses_clamps {
                            self.joint_forces[index] = effort;
                        } else {
                            command.feedforward += effort;
                        }
                    }
                    // What is recorded is in efforts, and the law of a duty motor is in duties.
                    let actuator = mechanism.nodes[index].joint.actuator.as_ref();
                    let (mut unit, mut per_effort) = (R::splat(token, 1.0), R::splat(token, 1.0));
                    if actuator.is_some_and(|own| own.motor.is_some()) {
                        unit = rows[index][ActuatorDutyMotor];
                        per_effort = unit.inverse();
                    }
                    if let Some(stiffness) = terms.stiffness.at(sample) {
                        self.gains[index].stiffness = per_effort.times(stiffness);
                    }
                    if let Some(damping) = terms.damping.at(sample) {
                        self.gains[index].damping = per_effort.times(damping);
                    }
                    self.ignores_position[index] = terms.stiffness.at(sample) == Some(0.0);
                    if let Some(actuator) = actuator
                        && terms.is_off(sample)
                    {
                        command.feedforward -= unit.times(actuator.constant_effort);
                    }
                }
            },
        );
    }

    /// Sets `efforts` to all that was applied to each joint on command.
    #[inline(always)]
    pub fn write_efforts(&self, efforts: &mut [R]) {
        efforts.copy_from_slice(&self.effort);
        for (effort, &force) in efforts.iter_mut().zip(&self.joint_forces) {
            *effort += force;
        }
    }

    /// Sets the effort of drives and servos for the present state, as MuJoCo does.
    #[inline(always)]
    pub fn update_servos(&mut self, mechanism: &Mechanism, rows: &[Row<R>], state: &mut State<R>) {
        for (own, activation) in self.activations.iter().zip(&mut state.activation) {
            own.advance(activation, &mut self.commands);
        }
        let size = rows.len();
        let commands = &self.commands[..size];
        let (positions, velocities) = (&state.position[..size], &state.velocity[..size]);
        let (effort, implicit_damping) =
            (&mut self.effort[..size], &mut self.implicit_damping[..size]);
        for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
            let Some(actuator) = node.joint.actuator.as_ref().filter(|a| !a.explicit) else {
                continue;
            };
            let gains = self.gains[index];
            let demand = gains.demand(
                actuator,
                commands[index],
                positions[index],
                velocities[index],
            );
            (effort[index], implicit_damping[index]) =
                saturated(demand, gains.damping, row.effort_range);
        }
        for &(node, [by_position, by_speed]) in &self.sloped {
            let Some(actuator) = &mechanism.nodes[node].joint.actuator else {
                continue;
            };
            let (row, mut gains, mut command) = (&rows[node], self.gains[node], commands[node]);
            gains.damping -= command.target.times(by_speed);
            command.feedforward +=
                command.target * row.joint_position(positions[node]).times(by_position);
            let demand = gains.demand(actuator, command, positions[node], velocities[node]);
            (effort[node], implicit_damping[node]) =
                saturated(demand, gains.damping, row.effort_range);
        }
    }

    /// Adds joint forces, and the efforts of passive springs and of tendons with their actuators.
    #[inline(always)]
    pub fn add_other_efforts(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        state: &State<R>,
        effort: &mut [R],
    ) {
        for (effort, &force) in effort.iter_mut().zip(&self.joint_forces) {
            *effort += force;
        }
        for &node in &self.springs {
            effort[node] += rows[node].spring_effort(state.position[node]);
        }
        for (entry, damping) in mechanism.tendons.iter().zip(&mut self.tendon_damping) {
            let (tendon, zero) = (&entry.tendon, damping.like(0.0));
            let held = zero.like(entry.held_length);
            let (mut length, mut target, mut speed) = (held, held, zero);
            let mut target_speed = zero;
            for &(index, weight) in &tendon.terms {
                length += state.position[index].times(weight);
                target += self.commands[index].target.times(weight);
                target_speed += self.commands[index].velocity.times(weight);
                speed += state.velocity[index].times(weight);
            }
            let mut pull = (zero.like(tendon.rest_length) - length).times(tendon.stiffness)
                - speed.times(tendon.damping);
            *damping = zero.like(tendon.damping);
            if let Some(actuator) = &tendon.actuator {
                let (targets, efforts) = (actuator.command_range, actuator.effort_range);
                let command = Command {
                    target: target.within(zero.like(targets.low), zero.like(targets.high)),
                    velocity: target_speed,
                    feedforward: zero,
                };
                let gains = Gains::authored(zero.token(), actuator);
                let demand = gains.demand(actuator, command, length, speed);
                let range = [zero.like(efforts.low), zero.like(efforts.high)];
                let (applied, implicit) = saturated(demand, gains.damping, range);
                pull += applied;
                *damping += implicit;
            }
            for &(index, weight) in &tendon.terms {
                effort[index] += pull.times(weight);
            }
        }
    }
}
