//! The last stage of a step, which is all that the engines do not share.

mod mujoco;
mod physx;

pub(super) use mujoco::MujocoStep;
use physx::PhysxStep;

use super::coefficients::Row;
use super::constraint::{ActiveSet, Reference};
use super::control::Actuation;
use super::math::Real;
use super::mechanism::Mechanism;
use super::rigid::RigidBodies;
use super::state::State;
use crate::model::Engine;
use crate::model::ParameterType::EncoderOffset;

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
                let (size, zero) = (mechanism.size(), R::splat(token, 0.0));
                let reference: Vec<R> = rows.iter().map(|row| row[EncoderOffset]).collect();
                bodies.update(mechanism, rows, &reference, &vec![zero; size]);
                let sparsity = &mechanism.sparsity;
                let inverse = sparsity.inverse(&bodies.mass_matrix);
                let reference = Reference {
                    bodies,
                    inverse_mass: &inverse,
                    free_base: None,
                };
                let step = MujocoStep::new(token, mechanism, rows, sparsity, &reference);
                let solver = step.active_set(mechanism, zero);
                Self::Mujoco(step, solver)
            }
        }
    }

    /// Advances `state` by one substep, given `bodies` that were updated at it.
    #[inline(always)]
    pub fn advance(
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
