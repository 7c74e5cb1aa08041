//! Commands to efforts: delays, control laws, clamps, springs and tendons.

use super::coefficients::{Row, slot};
use super::mechanism::Mechanism;
use super::real::Real;
use super::rigid::{Rigid, Weight};
use super::schedule::Schedule;
use super::simulator::State;
use crate::model::network::{Network, NetworkState};
use crate::model::{Actuator, Clamp, Feedforward};

pub(super) struct Actuation<R> {
    /// Each node's command as it arrives in this step.
    pub command: Vec<R>,
    /// Effort that is added to the control law's, inside the clamps.
    pub feedforward: Vec<R>,
    /// What each joint's own actuator applies.
    pub effort: Vec<R>,
    /// The drive damping that the integrator takes implicitly: none while it saturates.
    pub implicit_damping: Vec<R>,
    /// The same for each tendon, with its passive damping.
    pub tendon_damping: Vec<R>,
    /// Each node's delay where all lanes have the same whole number of steps.
    shared_delays: Vec<Option<usize>>,
    /// For each node, what its network remembers in each lane. Empty without a network.
    network_states: Vec<Vec<NetworkState>>,
}

impl<R: Real> Actuation<R> {
    /// `varying_delays` keeps a delay's effect on commands in the arithmetic, for derivatives.
    pub fn new(mechanism: &Mechanism, rows: &[Row<R>], varying_delays: bool) -> Self {
        let zero = rows[0][0].like(0.0);
        let shared = |row: &Row<R>| {
            let first = row[slot::DELAY].lane(0).floor();
            let same = (0..R::LANES).all(|lane| row[slot::DELAY].lane(lane) == first);
            (same && !varying_delays).then_some(first as usize)
        };
        let network_states = mechanism.nodes.iter().map(|node| {
            let network = node.joint.actuator.as_ref()?.network()?;
            Some(vec![network.new_state(); R::LANES])
        });
        Self {
            network_states: network_states.map(Option::unwrap_or_default).collect(),
            command: vec![zero; rows.len()],
            feedforward: vec![zero; rows.len()],
            effort: vec![zero; rows.len()],
            implicit_damping: vec![zero; rows.len()],
            tendon_damping: vec![zero; mechanism.tendons.len()],
            shared_delays: rows.iter().map(shared).collect(),
        }
    }

    /// What happens once a step: commands arrive, and explicit actuators set their effort.
    #[inline(always)]
    pub fn begin_step(
        &mut self,
        schedule: &Schedule,
        rows: &[Row<R>],
        step: usize,
        rigid: &mut Rigid<R>,
        state: &mut State<R>,
    ) {
        let mechanism = &schedule.mechanism;
        self.receive(schedule, rows, step);
        if mechanism.feedforward == Feedforward::Gravity {
            rigid.add_weight(mechanism, rows, Weight::Nominal, 1.0, &mut self.feedforward);
        }
        for (index, node) in mechanism.nodes.iter().enumerate() {
            let Some(actuator) = node.joint.actuator.as_ref().filter(|a| a.explicit) else {
                continue;
            };
            let (row, position) = (&rows[index], state.position[index]);
            let (error, velocity) = (self.command[index] - position, state.velocity[index]);
            let limit = error.like(actuator.integral_limit());
            let integral = state.integral[index] + error.times(mechanism.stepping.timestep);
            state.integral[index] = integral.within(-limit, limit);
            let demand = match actuator.network() {
                Some(network) => {
                    inferred(network, &mut self.network_states[index], error, velocity)
                }
                None => demand(actuator, row, self.input(index), position, velocity)
                    .plus_product(row[slot::INTEGRAL_GAIN], state.integral[index]),
            };
            self.effort[index] = clamped(actuator, row, position, velocity, demand);
        }
    }

    #[inline(always)]
    fn receive(&mut self, schedule: &Schedule, rows: &[Row<R>], step: usize) {
        let token = rows[0][0].token();
        let arriving = self.command.iter_mut().zip(&mut self.feedforward);
        for (index, (&shared, (command, feedforward))) in
            self.shared_delays.iter().zip(arriving).enumerate()
        {
            if let Some(delay) = shared {
                let input = schedule.input(step.saturating_sub(delay), index);
                (*command, *feedforward) = (R::splat(token, input.0), R::splat(token, input.1));
                continue;
            }
            // Between whole steps the two commands are blended, so that a search can follow a slope.
            let delay = rows[index][slot::DELAY];
            let whole = |lane| delay.lane(lane).floor();
            let input = |lane, older: usize| {
                schedule.input(step.saturating_sub(whole(lane) as usize + older), index)
            };
            let fraction = delay - R::from_lanes(token, whole);
            *command = R::from_lanes(token, |lane| input(lane, 0).0).plus_product(
                fraction,
                R::from_lanes(token, |lane| input(lane, 1).0 - input(lane, 0).0),
            );
            *feedforward = R::from_lanes(token, |lane| input(lane, 0).1).plus_product(
                fraction,
                R::from_lanes(token, |lane| input(lane, 1).1 - input(lane, 0).1),
            );
        }
    }

    /// A node's command and feedforward effort in this step.
    #[inline(always)]
    pub fn input(&self, index: usize) -> (R, R) {
        (self.command[index], self.feedforward[index])
    }

    /// Sets the effort of drives and servos for the present state, as MuJoCo does.
    #[inline(always)]
    pub fn update_servos(&mut self, mechanism: &Mechanism, rows: &[Row<R>], state: &State<R>) {
        let size = rows.len();
        let (commands, feedforwards) = (&self.command[..size], &self.feedforward[..size]);
        let (positions, velocities) = (&state.position[..size], &state.velocity[..size]);
        let (effort, implicit_damping) =
            (&mut self.effort[..size], &mut self.implicit_damping[..size]);
        for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
            let Some(actuator) = node.joint.actuator.as_ref().filter(|a| !a.explicit) else {
                continue;
            };
            let input = (commands[index], feedforwards[index]);
            let demand = demand(actuator, row, input, positions[index], velocities[index]);
            let (low, high) = (row[slot::EFFORT_LOW], row[slot::EFFORT_HIGH]);
            effort[index] = demand.within(low, high);
            implicit_damping[index] = row[slot::DAMPING].only(low.less(demand) & demand.less(high));
        }
    }

    /// Adds the efforts of passive springs, and of tendons with their actuators.
    #[inline(always)]
    pub fn add_elastic(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        state: &State<R>,
        effort: &mut [R],
    ) {
        let zero = effort[0].like(0.0);
        for (index, node) in mechanism.nodes.iter().enumerate() {
            if node.joint.spring_stiffness != 0.0 {
                let rest = rows[index][slot::ZERO] + zero.like(node.joint.spring_rest);
                effort[index] += (rest - state.position[index]).times(node.joint.spring_stiffness);
            }
        }
        for (entry, damping) in mechanism.tendons.iter().zip(&mut self.tendon_damping) {
            let tendon = &entry.tendon;
            let held = zero.like(entry.held_length);
            let (mut length, mut target, mut speed) = (held, held, zero);
            for &(index, weight) in &tendon.terms {
                length += state.position[index].times(weight);
                target += self.command[index].times(weight);
                speed += state.velocity[index].times(weight);
            }
            let mut pull = (zero.like(tendon.rest_length) - length).times(tendon.stiffness)
                - speed.times(tendon.damping);
            *damping = zero.like(tendon.damping);
            if let Some(actuator) = &tendon.actuator {
                let (commands, efforts) = (actuator.command_range, actuator.effort_range);
                let target = target.within(zero.like(commands.low), zero.like(commands.high));
                let demand = (target - length).times(actuator.stiffness())
                    + target.times(actuator.command_gain())
                    + zero.like(actuator.constant_effort)
                    - speed.times(actuator.damping());
                let (low, high) = (zero.like(efforts.low), zero.like(efforts.high));
                pull += demand.within(low, high);
                *damping +=
                    (zero.like(actuator.damping())).only(low.less(demand) & demand.less(high));
            }
            for &(index, weight) in &tendon.terms {
                effort[index] += pull.times(weight);
            }
        }
    }
}

/// A network's effort, lane by lane. Newton adds no feedforward to it. It passes through plain
/// numbers, so it carries no derivatives.
#[inline(never)]
fn inferred<R: Real>(network: &Network, states: &mut [NetworkState], error: R, velocity: R) -> R {
    R::from_lanes(error.token(), |lane| {
        network.effort(&mut states[lane], error.lane(lane), velocity.lane(lane))
    })
}

#[inline(always)]
fn clamped<R: Real>(actuator: &Actuator, row: &Row<R>, position: R, velocity: R, demand: R) -> R {
    let mut effort = demand;
    for clamp in &actuator.clamps {
        effort = match clamp {
            Clamp::Range => effort.within(row[slot::EFFORT_LOW], row[slot::EFFORT_HIGH]),
            Clamp::DcMotor { .. } => {
                let (stall, most) = (row[slot::STALL_EFFORT], row[slot::MOTOR_EFFORT]);
                // Beyond this speed the motor can do nothing but brake with all it has.
                let corner = stall + most;
                let lost = (stall * velocity / row[slot::FREE_SPEED]).within(-corner, corner);
                effort.within((-stall - lost).max(-most), (stall - lost).min(most))
            }
            Clamp::ByPosition(table) => {
                let position = position - row[slot::ZERO];
                let mut limit = demand.like(table.first().map_or(f64::INFINITY, |row| row.1));
                for pair in table.windows(2) {
                    let ((from, before), (to, after)) = (pair[0], pair[1]);
                    let along = (position - demand.like(from)).times(1.0 / (to - from).max(1e-12));
                    limit +=
                        (along.within(demand.like(0.0), demand.like(1.0))).times(after - before);
                }
                effort.within(-limit, limit)
            }
        };
    }
    effort
}

/// The part of an actuator's effort that does not depend on the state.
#[inline(always)]
pub(super) fn open_loop<R: Real>(actuator: &Actuator, (command, feedforward): (R, R)) -> R {
    (feedforward + command.like(actuator.constant_effort))
        .plus_product(command, command.like(actuator.command_gain()))
}

#[inline(always)]
fn demand<R: Real>(
    actuator: &Actuator,
    row: &Row<R>,
    input: (R, R),
    position: R,
    velocity: R,
) -> R {
    open_loop(actuator, input)
        .plus_product(row[slot::STIFFNESS], input.0 - position)
        .minus_product(row[slot::DAMPING], velocity)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::specimens::{multisine, rotor};
    use super::super::{Coefficients, Efforts, Firmware, Schedule, Window};
    use crate::model::network::{Feature, Network, Operand, Program};
    use crate::model::{Actuator, ControlLaw, Integral, Owner, Pd};

    /// The last position of each of three candidates that share a group of lanes.
    fn final_positions(actuator: Actuator) -> Vec<f64> {
        let mut robot = rotor(0.1);
        robot.joints[0].actuator = Some(actuator);
        let recording = multisine(&robot, 1.0, 0.0);
        let schedule = &Schedule::all(&robot, &recording, Firmware::plain(&robot)).unwrap()[0];
        let candidates = [0.0, 0.5, 2.0].map(|friction| {
            robot.joints[0].friction = friction;
            Coefficients::new(&schedule.mechanism, &robot)
        });
        let mut positions = Vec::new();
        Window::whole(schedule, Efforts::None).replay(&candidates, &mut |block| {
            positions = block.values[block.values.len() - 2 * block.stride..][..3].to_vec();
        });
        positions
    }

    #[test]
    fn a_network_that_computes_pid_moves_like_pid_in_every_lane() {
        let [error, velocity, remembered] = [0, 1, 2].map(Operand::Value);
        let mut program = Program::new(3);
        let integral = program.dense(&[remembered, error], &[1.0, 0.002])[0];
        let network = Network {
            output: program.dense(&[error, velocity, integral], &[30.0, -2.0, 50.0])[0],
            program,
            features: vec![Feature::Error(0), Feature::Velocity(0)],
            memory: vec![integral],
            error_scale: 1.0,
            velocity_scale: 1.0,
            effort_scale: 1.0,
        };
        let bare = Actuator::new(Owner::NewtonActuator, "/actuator");
        let neural = final_positions(Actuator {
            law: ControlLaw::Network(Arc::new(network)),
            ..bare.clone()
        });
        let pid = final_positions(Actuator {
            law: ControlLaw::Pid(
                Pd {
                    stiffness: 30.0,
                    damping: 2.0,
                },
                Integral {
                    gain: 50.0,
                    ..Integral::NONE
                },
            ),
            ..bare
        });
        assert!((pid[0] - pid[2]).abs() > 1e-3, "{pid:?}");
        for (neural, pid) in neural.iter().zip(&pid) {
            assert!((neural - pid).abs() < 1e-10, "{neural} and {pid}");
        }
    }
}
