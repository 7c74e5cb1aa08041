//! MuJoCo's `implicitfast` step: applied efforts, then soft constraints, then integration with
//! implicit damping. The kernel in lanes and the stepper with contact both take it.

use crate::dynamics::coefficients::Row;
use crate::dynamics::constraint::{
    ActiveSet, Constraints, JointConstraints, LoopConstraints, Reference, Touch,
};
use crate::dynamics::control::Actuation;
use crate::dynamics::math::{Addend, Real, Sparsity};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::RigidBodies;
use crate::dynamics::state::State;
use crate::model::ParameterType::{EncoderOffset, JointViscousFriction};

pub struct MujocoStep<R> {
    /// s.
    timestep: f64,
    /// The coordinate of the first node: those of a free base come before it.
    first: usize,
    joints: JointConstraints<R>,
    loops: Option<LoopConstraints<R>>,
    /// The joints' rows after [`Self::assemble`]. It drops any rows that were added to them.
    pub constraints: Constraints<R>,
    /// The effort on each coordinate. [`Self::integrate`] leaves its acceleration instead.
    pub applied: Vec<R>,
    addend: Addend<R>,
}

impl<R: Real> MujocoStep<R> {
    pub fn new(
        token: R::Token,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        sparsity: &Sparsity,
        reference: &Reference<R>,
    ) -> Self {
        let (zero, first) = (R::splat(token, 0.0), sparsity.size() - mechanism.size());
        let (joints, constraints) =
            JointConstraints::new(mechanism, rows, first, reference.inverse_mass);
        let damped: usize = (mechanism.tendons.iter())
            .map(|tendon| tendon.damping_entries.len())
            .sum();
        Self {
            timestep: mechanism.substep(),
            first,
            addend: Addend::new(sparsity, zero, damped.max(joints.most_couplings())),
            joints,
            loops: (!mechanism.ties.is_empty())
                .then(|| LoopConstraints::new(token, mechanism, reference)),
            constraints,
            applied: vec![zero; sparsity.size()],
        }
    }

    /// For a base that is not free. It leaves `bodies` in the reference pose.
    pub fn on_base(mechanism: &Mechanism, rows: &[Row<R>], bodies: &mut RigidBodies<R>) -> Self {
        let reference: Vec<R> = rows.iter().map(|row| row[EncoderOffset]).collect();
        let (token, sparsity) = (bodies.token(), &mechanism.sparsity);
        let rest = vec![R::splat(token, 0.0); rows.len()];
        bodies.update(mechanism, rows, &reference, &rest);
        let reference = Reference {
            inverse_mass: &sparsity.inverse(&bodies.mass_matrix),
            bodies,
            free_base: None,
        };
        Self::new(token, mechanism, rows, sparsity, &reference)
    }

    /// The limits that the last [`Self::assemble`] found touched, in a mechanism without loops.
    pub fn touches(&self) -> impl Iterator<Item = Touch> {
        self.joints.touches(&self.constraints)
    }

    /// Adds to a mass matrix the damping that the last [`Self::integrate`] took implicitly.
    pub fn add_damping(&self, sparsity: &Sparsity, matrix: &mut [R]) {
        sparsity.add(&self.addend.diagonal, &self.addend.entries, matrix);
    }

    /// A solver for the joints' own rows.
    pub fn active_set(&self, mechanism: &Mechanism, zero: R) -> ActiveSet<R> {
        let tied: usize = mechanism.ties.iter().map(|own| own.tie.rows()).sum();
        let joints = &self.joints;
        ActiveSet::new(
            zero,
            self.applied.len(),
            joints.lasting_rows(),
            joints.most_rows() + tied,
        )
    }

    /// Sets the joints' rows, and every effort but those of constraints, given each coordinate's `bias`.
    #[inline(always)]
    pub fn assemble(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        (bodies, bias): (&RigidBodies<R>, &[R]),
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        self.assemble_joints(mechanism, rows, (bias, None), actuation, state);
        if let Some(loops) = &mut self.loops {
            loops.add_rows(mechanism, bodies, &state.velocity, &mut self.constraints);
        }
    }

    /// The same without loops. `touches` may say which limits have a row.
    #[inline(always)]
    pub fn assemble_joints(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        (bias, touches): (&[R], Option<&[Touch]>),
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        let (on_base, on_joints) = self.applied.split_at_mut(self.first);
        for (applied, &bias) in on_base.iter_mut().zip(bias) {
            *applied = -bias;
        }
        actuation.update_servos(mechanism, rows, state);
        let size = rows.len();
        let (on_joints, bias) = (&mut on_joints[..size], &bias[self.first..][..size]);
        let (effort, velocity) = (&actuation.effort[..size], &state.velocity[..size]);
        for (index, row) in rows.iter().enumerate() {
            on_joints[index] = (effort[index] - bias[index])
                .minus_product(row[JointViscousFriction], velocity[index]);
        }
        actuation.add_other_efforts(mechanism, rows, state, on_joints);
        (self.joints).update(mechanism, rows, state, touches, &mut self.constraints);
    }

    /// Adds the efforts of the constraints.
    #[inline(always)]
    pub fn constrain(&mut self, solver: &mut ActiveSet<R>, sparsity: &Sparsity, mass_matrix: &[R]) {
        solver.solve(
            sparsity,
            mass_matrix,
            &self.constraints,
            &mut self.addend,
            &mut self.applied,
        );
    }

    /// Advances the joints' `state`, with damping taken at the end of the step.
    #[inline(always)]
    pub fn integrate(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        sparsity: &Sparsity,
        mass_matrix: &[R],
        actuation: &Actuation<R>,
        state: &mut State<R>,
    ) {
        let (first, addend) = (self.first, &mut self.addend);
        let dampings = rows.iter().zip(&actuation.implicit_damping);
        for (added, (row, &drive)) in addend.diagonal[first..].iter_mut().zip(dampings) {
            *added = (row[JointViscousFriction] + drive).times(self.timestep);
        }
        addend.entries.clear();
        for (tendon, &damping) in mechanism.tendons.iter().zip(&actuation.tendon_damping) {
            for &(row, column, weight) in &tendon.damping_entries {
                let place = sparsity.entry(first + row, first + column);
                (addend.entries).push((place, damping.times(weight * self.timestep)));
            }
        }
        sparsity.solve_sum(mass_matrix, addend, &mut self.applied);

        let motion = state.position.iter_mut().zip(&mut state.velocity);
        for ((position, velocity), &acceleration) in motion.zip(&self.applied[first..]) {
            let step = acceleration.like(self.timestep);
            *velocity = velocity.plus_product(step, acceleration);
            *position = position.plus_product(step, *velocity);
        }
    }
}
