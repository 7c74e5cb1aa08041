//! The activations that stand between commands and MuJoCo's actuators.

use super::command::{Command, Commands, Delay};
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::Real;
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::state::State;
use crate::model::{Lag, LagKind, Owner};

/// A replay that starts midway filters earlier commands until only this share of its guess is left.
const FORGOTTEN: f64 = 1e-6;

pub(super) struct Activation<R> {
    node: usize,
    lag: Lag,
    /// What a substep keeps of the activation, and takes of the command.
    memory: R,
    uptake: R,
    /// The command of this step.
    control: R,
}

/// One for each node that lags in some lane.
pub(super) fn activations<R: Real>(mechanism: &Mechanism, rows: &[Row<R>]) -> Vec<Activation<R>> {
    let nodes = mechanism.nodes.iter().zip(rows).enumerate();
    let lagging = nodes.filter_map(|(index, (node, row))| {
        let actuator = node.joint.actuator.as_ref().filter(|own| !own.explicit)?;
        let (lag, memory) = (actuator.lag.unwrap_or(Lag::NONE), row.lag_memory);
        let may_gain_one = R::DIFFERENTIATES && actuator.owner != Owner::MjcMotor;
        (actuator.lag.is_some() || memory.is_used() || may_gain_one).then(|| Activation {
            node: index,
            lag,
            memory,
            uptake: match lag.kind {
                LagKind::Integrator => memory.like(mechanism.substep()),
                LagKind::Filter | LagKind::FilterExact => memory.like(1.0) - memory,
            },
            control: memory.like(0.0),
        })
    });
    lagging.collect()
}

impl<R: Real> Activation<R> {
    /// The activation before a `step`. A servo's starts at its joint's position, as users must
    /// reset it, and a motor's at zero.
    pub fn before(
        &self,
        mechanism: &Mechanism,
        (sent, step): (Commands, usize),
        delays: &[Delay<R>],
        state: &State<R>,
    ) -> R {
        let (position, substeps) = (state.position[self.node], mechanism.stepping.substeps);
        let actuator = mechanism.nodes[self.node].joint.actuator.as_ref();
        let is_motor = actuator.is_some_and(|own| own.owner == Owner::MjcMotor);
        let longest = (0..R::LANES)
            .map(|lane| self.memory.lane(lane).abs())
            .fold(0.0, f64::max);
        let needed = if longest < 1.0 {
            FORGOTTEN.ln() / longest.ln() / f64::from(substeps)
        } else {
            f64::INFINITY
        };
        let mut activation = if is_motor {
            position.like(0.0)
        } else {
            position
        };
        for earlier in step.saturating_sub((needed as usize).saturating_add(1))..step {
            let target = |at: usize| sent.targets[at * sent.nodes + self.node];
            let control = sent.arriving(position.token(), earlier, delays[self.node], target);
            for _ in 0..substeps {
                activation = self.after(activation, control);
            }
        }
        activation
    }

    #[inline(always)]
    fn after(&self, activation: R, control: R) -> R {
        let next = (activation * self.memory).plus_product(self.uptake, control);
        if self.lag.range.is_limited() {
            return next.within(
                next.like(self.lag.range.low),
                next.like(self.lag.range.high),
            );
        }
        next
    }

    #[inline(always)]
    pub fn receive(&mut self, commands: &[Command<R>]) {
        self.control = commands[self.node].target;
    }

    /// Advances `activation` by a substep, and puts it in the command's place.
    #[inline(always)]
    pub fn advance(&self, activation: &mut R, commands: &mut [Command<R>]) {
        let next = self.after(*activation, self.control);
        commands[self.node].target = if self.lag.is_early { next } else { *activation };
        *activation = next;
    }
}
