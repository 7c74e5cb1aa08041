//! Replays of candidates that are all close to the first, to first order in their differences.
//!
//! Most of a step goes to rigid-body dynamics and to factoring its matrices. Here one candidate
//! leads, and does that work for all. The others follow: each runs its own actuators and the laws of
//! its own constraints, and corrects the leader's accelerations by one solve with the leader's factors.
//!
//! The effort that a parameter adds is exact in every step. So parameters that can make up for each
//! other exactly still do, which plausible ranges rely on.

mod follower;
mod leader;
mod slopes;
#[cfg(test)]
mod tests;
mod trail;

use std::cell::RefCell;

use follower::Follower;
use leader::Leader;
use slopes::slope_finder;
use trail::Trail;

use super::base::BaseInstant;
use super::coefficients::{Coefficients, Row, pack};
use super::math::{InstructionSet, LaneJob, Real};
use super::output::{Block, Efforts};
use super::simulator::Simulator;
use super::window::Window;
use crate::model::Engine;
use crate::model::ParameterType::JointFriction;

/// For fewer candidates, whole replays cost no more than a leader and its followers.
pub const FEWEST_FOLLOWERS: usize = 17;
/// s over which the slopes of the rigid bodies' efforts by position and velocity are held.
const STRETCH: f64 = 0.024;
/// The same where an offset or a tilt acts only through those slopes.
const SHORT_STRETCH: f64 = 0.01;

impl Window<'_> {
    /// Whether [`Self::replay_near`] can take it.
    pub fn has_tangent(&self) -> bool {
        let mechanism = &self.schedule.mechanism;
        mechanism.stepping.engine != Engine::Physx
            && mechanism.ties.is_empty()
            && self.efforts != Efforts::LinkSide
    }

    /// [`Self::replay_near`] where that is possible and cheaper, and else [`Self::replay`].
    pub fn replay_for_derivatives(
        &self,
        candidates: &[Coefficients],
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        if self.has_tangent() && candidates.len() >= FEWEST_FOLLOWERS {
            self.replay_near(candidates, receive)
        } else {
            self.replay(candidates, receive)
        }
    }

    /// [`Self::replay`], to first order in each candidate's difference from the first.
    pub fn replay_near(
        &self,
        candidates: &[Coefficients],
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        InstructionSet::current().run_wide_in(
            self.precision,
            NearReplay {
                window: self,
                candidates,
                receive,
            },
        )
    }
}

struct NearReplay<'a> {
    window: &'a Window<'a>,
    candidates: &'a [Coefficients],
    receive: &'a mut dyn FnMut(Block),
}

impl LaneJob for NearReplay<'_> {
    type Output = Vec<bool>;

    fn run<R: Real + 'static>(self, token: R::Token) -> Vec<bool> {
        let (window, first) = (self.window, &self.candidates[0]);
        let (schedule, start) = (window.schedule, window.samples.start);
        let (mechanism, trail) = (&schedule.mechanism, RefCell::new(Trail::default()));

        let mut leading: Vec<Row<f64>> = pack((), std::slice::from_ref(first));
        let mut packed: Vec<Vec<Row<R>>> = (self.candidates.chunks(R::LANES))
            .map(|group| pack(token, group))
            .collect();
        share_friction_rows(&mut leading, &mut packed);
        let follow = |(rows, group): (Vec<Row<R>>, &[Coefficients])| {
            let changes: Vec<_> = group.iter().map(|own| own.less(first)).collect();
            Simulator::new(
                token,
                schedule,
                start,
                window.efforts,
                rows,
                |rows, bodies| {
                    Follower::new(mechanism, (rows, &pack(token, &changes)), bodies, &trail)
                },
            )
        };
        let mut groups: Vec<_> = (packed.into_iter().zip(self.candidates.chunks(R::LANES)))
            .map(follow)
            .collect();
        let changes_masses = groups.iter().any(|own| own.engine.changes_masses());
        let tilts = groups.iter().any(|own| own.engine.tilts());
        let mut leader = Simulator::new(
            (),
            schedule,
            start,
            Efforts::None,
            leading,
            |rows, bodies| Leader::new(mechanism, rows, bodies, &trail, changes_masses),
        );

        let mut finder = slope_finder(mechanism, first, tilts);
        let (timestep, substeps) = (
            mechanism.stepping.timestep,
            mechanism.stepping.substeps as usize,
        );
        let turns = tilts || groups.iter().any(|own| own.engine.has_offsets());
        let stretch = if turns { SHORT_STRETCH } else { STRETCH };
        let length = ((stretch / timestep).round() as usize).max(1);
        let end_of = |sample: usize| schedule.instants[sample] as usize + 1;
        let (origin, mut followed) = (leader.step, 0);
        let mut lead = |sample: usize| {
            trail.borrow_mut().forget_before(followed);
            followed = (end_of(sample) - origin) * substeps;
            while leader.step < end_of(sample) {
                let steps = leader.step..(leader.step + length).min(end_of(window.samples.end - 1));
                steps.clone().for_each(|_| leader.step(false));
                let middle = 0.5 * (steps.start + steps.end) as f64 * timestep;
                let base = (schedule.base.as_ref()).map_or(BaseInstant::default(), |own| {
                    own.during(middle, mechanism.substep())
                });
                let mut trail = trail.borrow_mut();
                finder(mechanism, &base, trail.latest(steps.len() * substeps));
            }
        };
        let mut finite = window.replay_groups(&mut groups, &mut lead, self.receive);
        finite.truncate(self.candidates.len());
        finite.iter_mut().for_each(|own| *own &= leader.alive);
        finite
    }
}

/// A joint has a row for its friction only where it has some. All candidates need the same rows.
fn share_friction_rows<R: Real>(leading: &mut [Row<f64>], groups: &mut [Vec<Row<R>>]) {
    for (node, row) in leading.iter_mut().enumerate() {
        if groups
            .iter()
            .any(|rows| rows[node][JointFriction].is_used())
        {
            row[JointFriction] = row[JointFriction].max(leader::NO_FRICTION);
            for rows in &mut *groups {
                let own = &mut rows[node][JointFriction];
                *own = own.max(own.like(leader::NO_FRICTION));
            }
        }
    }
}
