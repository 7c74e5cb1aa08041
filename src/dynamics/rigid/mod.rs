//! Rigid-body dynamics in each node's own frame, on a base that is fixed or moves.

mod bodies;
mod composite;
mod frame;
mod jacobian;
mod mass_change;
mod newton_euler;
mod placement;

pub(super) use bodies::RigidBodies;
pub(super) use jacobian::mobility;
pub(super) use mass_change::{MassChange, Movement};
pub(super) use newton_euler::Weight;
pub(super) use placement::Placement;

use super::coefficients::Row;
use super::math::Real;
use super::mechanism::Mechanism;

impl<R: Real> RigidBodies<R> {
    /// What every step starts with: the frames, the bias efforts and the mass matrix at a state.
    #[inline(never)]
    pub fn update(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        position: &[R],
        velocity: &[R],
    ) {
        R::scope(
            self.token(),
            #[inline(always)]
            || {
                self.place(mechanism, rows, position);
                self.newton_euler(mechanism, rows, velocity, None);
                self.composite_bodies(mechanism, rows);
            },
        );
    }
}
