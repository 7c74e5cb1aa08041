//! The effort that each [`ControlLaw`] demands, before any clamp.
//!
//! The mechanism fixes the kind of law. A candidate may give a PD law an integral gain, so the two
//! are one kind here.

use super::command::Command;
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::Real;
use crate::model::ParameterType::{JointDamping, JointIntegralGain, JointStiffness};
use crate::model::network::{Network, NetworkState};
use crate::model::{Actuator, ControlLaw};

/// The part of a law's linearisation that acts on the present state.
#[derive(Clone, Copy)]
pub struct Gains<R> {
    pub stiffness: R,
    pub damping: R,
}

impl<R: Real> Gains<R> {
    /// Of a joint's actuator, in each candidate.
    #[inline(always)]
    pub fn of_joint(actuator: &Actuator, row: &Row<R>) -> Self {
        match actuator.law {
            ControlLaw::Pd(_) | ControlLaw::Pid(..) => Self {
                stiffness: row[JointStiffness],
                damping: row[JointDamping],
            },
            ControlLaw::Motor { .. } | ControlLaw::Network(_) => {
                Self::authored(row.origin.token(), actuator)
            }
        }
    }

    /// Of an actuator in which candidates do not differ.
    #[inline(always)]
    pub fn authored(token: R::Token, actuator: &Actuator) -> Self {
        let slopes = actuator.law.linearisation();
        Self {
            stiffness: R::splat(token, slopes.stiffness),
            damping: R::splat(token, slopes.damping),
        }
    }

    /// The PD law, added to `effort`. `velocity` is what the joint has beyond its target.
    #[inline(always)]
    pub fn add_feedback(self, effort: R, error: R, velocity: R) -> R {
        effort
            .plus_product(self.stiffness, error)
            .minus_product(self.damping, velocity)
    }

    /// What a law without state demands.
    #[inline(always)]
    pub(super) fn demand(
        self,
        actuator: &Actuator,
        command: Command<R>,
        position: R,
        velocity: R,
    ) -> R {
        self.add_feedback(
            open_loop(actuator, command),
            command.target - position,
            velocity - command.velocity,
        )
    }
}

/// What an actuator's stiffness and damping demand at a position error and a velocity.
pub fn feedback_effort(actuator: &Actuator, error: f64, velocity: f64) -> f64 {
    actuator.stiffness() * error - actuator.damping() * velocity
}

/// The part of an actuator's effort that does not depend on the state.
#[inline(always)]
pub fn open_loop<R: Real>(actuator: &Actuator, command: Command<R>) -> R {
    let effort = command.feedforward + command.target.like(actuator.constant_effort);
    match actuator.law {
        ControlLaw::Motor { gain, .. } => effort.plus_product(command.target, effort.like(gain)),
        ControlLaw::Pd(_) | ControlLaw::Pid(..) | ControlLaw::Network(_) => effort,
    }
}

/// What an explicit controller keeps from step to step.
pub(super) struct Memory<'a, R> {
    pub integral: &'a mut R,
    /// One per lane.
    pub network: &'a mut [NetworkState],
}

/// Advances an explicit controller by `timestep`, s, and gives its demand for that step.
#[inline(always)]
pub(super) fn explicit_demand<R: Real>(
    actuator: &Actuator,
    (row, gains): (&Row<R>, Gains<R>),
    memory: Memory<R>,
    command: Command<R>,
    (position, velocity): (R, R),
    timestep: f64,
) -> R {
    let error = command.target - position;
    let linear = gains.demand(actuator, command, position, velocity);
    match &actuator.law {
        ControlLaw::Pd(_) | ControlLaw::Pid(..) => {
            let limit = error.like(actuator.integral_limit());
            *memory.integral = (*memory.integral + error.times(timestep)).within(-limit, limit);
            linear.plus_product(row[JointIntegralGain], *memory.integral)
        }
        ControlLaw::Motor { .. } => linear,
        ControlLaw::Network(network) => inferred(network, memory.network, error, velocity),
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
