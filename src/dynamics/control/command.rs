//! What a controller is told, and when it hears of it.

use super::terms::Terms;
use crate::dynamics::coefficients::Row;
use crate::dynamics::math::Real;

/// What one actuator is told in one step.
#[derive(Clone, Copy)]
pub struct Command<R> {
    /// A position, rad or m, or a motor's control.
    pub target: R,
    /// rad/s or m/s.
    pub velocity: R,
    /// Effort that is added to the control law's, inside the clamps.
    pub feedforward: R,
}

/// The commands of a recording as they were sent. Tables have a row per sample and a column per node.
#[derive(Clone, Copy)]
pub struct Commands<'a> {
    pub nodes: usize,
    pub targets: &'a [f64],
    /// Firmware's own. May be empty.
    pub feedforward: &'a [f64],
    /// One for each node, or none at all.
    pub terms: &'a [Terms],
    /// The sample whose command is in force in each step.
    pub in_force: &'a [u32],
}

/// How many steps late a node's commands arrive.
#[derive(Clone, Copy)]
pub(super) enum Delay<R> {
    /// One whole number in all lanes, by which no derivative is wanted.
    Shared(usize),
    ByLane(R),
}

impl<R: Real> Delay<R> {
    pub fn of(row: &Row<R>) -> Self {
        let first = row.delay_steps.lane(0).floor();
        let same = (0..R::LANES).all(|lane| row.delay_steps.lane(lane) == first);
        if same && !R::DIFFERENTIATES {
            Self::Shared(first as usize)
        } else {
            Self::ByLane(row.delay_steps)
        }
    }
}

impl Commands<'_> {
    /// What arrives in a step of a series that was `sent` by sample. Before the first step, the
    /// first command holds. Between whole steps of delay two commands are blended, so that a search
    /// can follow a slope.
    #[inline(always)]
    pub(super) fn arriving<R: Real>(
        &self,
        token: R::Token,
        step: usize,
        delay: Delay<R>,
        sent: impl Fn(usize) -> f64,
    ) -> R {
        let ago = |steps: usize| sent(self.in_force[step.saturating_sub(steps)] as usize);
        match delay {
            Delay::Shared(steps) => R::splat(token, ago(steps)),
            Delay::ByLane(steps) => {
                let whole = |lane| steps.lane(lane).floor();
                let newer = R::from_lanes(token, |lane| ago(whole(lane) as usize));
                let older = R::from_lanes(token, |lane| ago(whole(lane) as usize + 1));
                newer.plus_product(steps - R::from_lanes(token, whole), older - newer)
            }
        }
    }
}
