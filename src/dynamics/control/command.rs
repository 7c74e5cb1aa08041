//! What a controller is told, and when it hears of it.

use crate::dynamics::coefficients::Row;
use crate::dynamics::math::Real;

/// What one actuator is told in one step.
#[derive(Clone, Copy)]
pub struct Command<R> {
    /// A position, rad or m, or a motor's control.
    pub target: R,
    /// Effort that is added to the control law's, inside the clamps.
    pub feedforward: R,
}

/// The commands of a recording as they were sent: a row per sample and a column per node.
#[derive(Clone, Copy)]
pub struct Commands<'a> {
    pub nodes: usize,
    pub targets: &'a [f64],
    /// May be empty.
    pub feedforward: &'a [f64],
    /// The sample whose command is in force in each step.
    pub in_force: &'a [u32],
}

impl Commands<'_> {
    /// Before the first step, the first command holds.
    #[inline(always)]
    fn sent(&self, step: usize, steps_ago: usize, node: usize) -> Command<f64> {
        let at = self.in_force[step.saturating_sub(steps_ago)] as usize * self.nodes + node;
        Command {
            target: self.targets[at],
            feedforward: *self.feedforward.get(at).unwrap_or(&0.0),
        }
    }

    /// What arrives at a node in a step, where all lanes have one delay of whole steps.
    #[inline(always)]
    pub(super) fn arriving<R: Real>(
        &self,
        token: R::Token,
        step: usize,
        node: usize,
        delay: usize,
    ) -> Command<R> {
        let sent = self.sent(step, delay, node);
        Command {
            target: R::splat(token, sent.target),
            feedforward: R::splat(token, sent.feedforward),
        }
    }

    /// The same for any delays. Between whole steps two commands are blended, so that a search can
    /// follow a slope.
    #[inline(always)]
    pub(super) fn blended<R: Real>(&self, step: usize, node: usize, delay: R) -> Command<R> {
        let token = delay.token();
        let whole = |lane| delay.lane(lane).floor();
        let sent = |lane, older: usize| self.sent(step, whole(lane) as usize + older, node);
        let fraction = delay - R::from_lanes(token, whole);
        Command {
            target: blend(fraction, |lane, older| sent(lane, older).target),
            feedforward: blend(fraction, |lane, older| sent(lane, older).feedforward),
        }
    }
}

/// From `value(lane, 0)` towards `value(lane, 1)`.
#[inline(always)]
fn blend<R: Real>(fraction: R, value: impl Fn(usize, usize) -> f64) -> R {
    let token = fraction.token();
    let change = R::from_lanes(token, |lane| value(lane, 1) - value(lane, 0));
    R::from_lanes(token, |lane| value(lane, 0)).plus_product(fraction, change)
}

/// A node's delay, if it is one whole number of steps in all lanes and no derivative by it is wanted.
pub(super) fn shared_delay<R: Real>(row: &Row<R>) -> Option<usize> {
    let first = row.delay_steps.lane(0).floor();
    let same = (0..R::LANES).all(|lane| row.delay_steps.lane(lane) == first);
    (same && !R::DIFFERENTIATES).then_some(first as usize)
}
