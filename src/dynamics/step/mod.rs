//! The last stage of a step, which is all that the engines do not share.

mod mujoco;
mod physx;

pub(super) use mujoco::MujocoStep;
use physx::PhysxStep;

use super::coefficients::Row;
use super::constraint::ActiveSet;
use super::control::Actuation;
use super::math::Real;
use super::mechanism::Mechanism;
use super::rigid::RigidBodies;
use super::state::State;
use crate::model::Engine;

/// What takes a simulator's state through a substep.
pub(super) trait Advance<R: Real> {
    /// Brings `bodies` to the state, as far as this and the actuators need them.
    #[inline(always)]
    fn prepare(
        &self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        state: &State<R>,
    ) {
        bodies.update(mechanism, rows, &state.position, &state.velocity);
    }

    /// Advances `state` by one substep, given `bodies` that were prepared at it.
    fn advance(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    );
}

/// For a base that is not free.
pub(super) enum Step<R: Real> {
    Mujoco(MujocoStep<R>, ActiveSet<R>),
    Physx(PhysxStep<R>),
}

impl<R: Real> Step<R> {
    pub fn new(
        token: R::Token,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
    ) -> Self {
        match mechanism.stepping.engine {
            Engine::Physx => Self::Physx(PhysxStep::new(token, mechanism, rows)),
            Engine::Newton | Engine::Mujoco => {
                let step = MujocoStep::on_base(mechanism, rows, bodies);
                let solver = step.active_set(mechanism, R::splat(token, 0.0));
                Self::Mujoco(step, solver)
            }
        }
    }
}

impl<R: Real> Advance<R> for Step<R> {
    #[inline(always)]
    fn advance(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        match self {
            Self::Mujoco(step, solver) => {
                let (sparsity, mass_matrix) = (&mechanism.sparsity, &bodies.mass_matrix[..]);
                step.assemble(mechanism, rows, (bodies, &bodies.efforts), actuation, state);
                step.constrain(solver, sparsity, mass_matrix);
                step.integrate(mechanism, rows, sparsity, mass_matrix, actuation, state);
            }
            Self::Physx(step) => step.advance(mechanism, rows, bodies, actuation, state),
        }
    }
}
