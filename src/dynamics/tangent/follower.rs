//! MuJoCo's step to first order, for candidates that are close to the leader.
//!
//! Each of its two solves starts from the leader's accelerations. The efforts that a candidate has
//! left over at those are solved with the leader's factors, and give its difference.

use std::cell::RefCell;

use super::trail::{Footprint, Regime, Trail};
use crate::dynamics::coefficients::Row;
use crate::dynamics::control::Actuation;
use crate::dynamics::math::{Real, Vec3};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::{MassChange, RigidBodies};
use crate::dynamics::state::State;
use crate::dynamics::step::{Advance, MujocoStep};
use crate::model::Feedforward;
use crate::model::ParameterType::{JointArmature, JointViscousFriction};

/// What one joint has beyond the leader's.
#[derive(Clone, Copy)]
struct JointChange<R> {
    armature: R,
    origin: R,
    /// Of the link's own position, in the present substep.
    position: R,
    velocity: R,
}

pub struct Follower<'t, R> {
    /// Its `applied` holds the efforts that are left over.
    step: MujocoStep<R>,
    trail: &'t RefCell<Trail>,
    substep: usize,
    joints: Vec<JointChange<R>>,
    masses: MassChange<R>,
    /// For each node, the change of the vector against gravity where its chain is mounted. Empty if none.
    up: Vec<Vec3<R>>,
    /// Zeros: the leader's efforts allow for its bias.
    bias: Vec<R>,
    trial: Vec<R>,
}

impl<'t, R: Real> Follower<'t, R> {
    /// `changes` are the `rows` less the leader's.
    pub fn new(
        mechanism: &Mechanism,
        (rows, changes): (&[Row<R>], &[Row<R>]),
        bodies: &mut RigidBodies<R>,
        trail: &'t RefCell<Trail>,
    ) -> Self {
        let zero = R::splat(bodies.token(), 0.0);
        let joints = changes.iter().map(|row| JointChange {
            armature: row[JointArmature],
            origin: row.origin,
            position: zero,
            velocity: zero,
        });
        let mut up: Vec<Vec3<R>> = Vec::new();
        for (node, row) in mechanism.nodes.iter().zip(changes) {
            up.push(node.parent.map_or(row.up, |parent| up[parent]));
        }
        if !up
            .iter()
            .any(|own| [own.x, own.y, own.z].into_iter().any(R::is_used))
        {
            up.clear();
        }
        Self {
            step: MujocoStep::on_base(mechanism, rows, bodies),
            trail,
            substep: 0,
            joints: joints.collect(),
            masses: MassChange::new(zero.token(), mechanism, changes),
            up,
            bias: vec![zero; rows.len()],
            trial: vec![zero; rows.len()],
        }
    }

    pub fn changes_masses(&self) -> bool {
        !self.masses.is_empty()
    }

    pub fn has_offsets(&self) -> bool {
        self.joints.iter().any(|own| own.origin.is_used())
    }

    pub fn tilts(&self) -> bool {
        !self.up.is_empty()
    }

    /// Takes away the leader's efforts, and what the rigid bodies need more in another state.
    #[inline(always)]
    fn take_rigid_efforts(&mut self, mechanism: &Mechanism, print: &Footprint, state: &State<R>) {
        let size = print.joints.len();
        let (left, joints) = (&mut self.step.applied[..size], &mut self.joints[..size]);
        let (position, velocity) = (&state.position[..size], &state.velocity[..size]);
        let (one, slopes) = (left[0].like(1.0), &print.slopes.by_state[..]);
        for (row, led) in print.joints.iter().enumerate() {
            let moved = position[row] - one.like(led.position) + joints[row].origin;
            let faster = velocity[row] - one.like(led.velocity);
            (joints[row].position, joints[row].velocity) = (moved, faster);
            let (span, columns) = mechanism.sparsity.ancestors(row);
            let own = &slopes[span.end];
            let mut by_position =
                (left[row] - one.like(led.effort)).minus_product(one.like(own[0]), moved);
            let mut by_velocity = faster.times(own[1]);
            for (slopes, &column) in slopes[span].iter().zip(columns) {
                by_position =
                    by_position.minus_product(one.like(slopes[0]), joints[column].position);
                by_velocity =
                    by_velocity.plus_product(one.like(slopes[1]), joints[column].velocity);
                left[column] -= moved
                    .times(slopes[2])
                    .plus_product(one.like(slopes[3]), faster);
            }
            left[row] = by_position - by_velocity;
        }
        for ((left, up), &[x, y, z]) in left.iter_mut().zip(&self.up).zip(&print.slopes.by_up) {
            *left -= up.dot(Vec3::new(one.like(x), one.like(y), one.like(z)));
        }
    }

    /// Adds the efforts of the constraints, each in the leader's regime.
    #[inline(always)]
    fn constrain(&mut self, mechanism: &Mechanism, print: &Footprint) {
        let (constraints, left) = (&self.step.constraints, &mut self.step.applied[..]);
        for (row, regime) in constraints.rows.iter().zip(&print.regimes) {
            let effort = match *regime {
                Regime::Low => row.law.low,
                Regime::High => row.law.high,
                Regime::Free { acceleration, .. } => row.law.demand(row.law.low.like(acceleration)),
            };
            constraints.apply(row, effort, left);
        }
        if print.trial_factors.is_empty() {
            return;
        }
        let joints = self.joints.iter().zip(&print.joints);
        for ((trial, left), (own, led)) in self.trial.iter_mut().zip(&*left).zip(joints) {
            *trial = left.minus_product(own.armature, left.like(led.trial_acceleration));
        }
        if !self.masses.is_empty() {
            self.masses
                .take_efforts(mechanism, &print.trial_movement, &mut self.trial);
        }
        mechanism
            .sparsity
            .solve_factored(&print.trial_factors, &mut self.trial);
        for (row, regime) in constraints.rows.iter().zip(&print.regimes) {
            if let Regime::Free { weight, .. } = *regime {
                constraints.apply(
                    row,
                    constraints.along(row, &self.trial).times(-weight),
                    left,
                );
            }
        }
    }
}

impl<R: Real> Advance<R> for Follower<'_, R> {
    #[inline(always)]
    fn prepare(
        &self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        bodies: &mut RigidBodies<R>,
        state: &State<R>,
    ) {
        if mechanism.feedforward == Feedforward::Gravity {
            bodies.place(mechanism, rows, &state.position);
        }
    }

    #[inline(always)]
    fn advance(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<R>],
        _: &mut RigidBodies<R>,
        actuation: &mut Actuation<R>,
        state: &mut State<R>,
    ) {
        let trail = self.trail.borrow();
        let print = trail.at(self.substep);
        self.substep += 1;
        let given = (&self.bias[..], Some(&print.touches[..]));
        self.step
            .assemble_joints(mechanism, rows, given, actuation, state);
        self.take_rigid_efforts(mechanism, print, state);
        self.constrain(mechanism, print);

        let size = rows.len();
        let (left, step) = (
            &mut self.step.applied[..size],
            self.bias[0].like(mechanism.substep()),
        );
        let (joints, gains, led) = (
            &self.joints[..size],
            &actuation.gains[..size],
            &print.joints[..size],
        );
        for (index, row) in rows.iter().enumerate() {
            let damping = (row[JointViscousFriction] - step.like(led[index].damping))
                .plus_product(step.like(led[index].drive_share), gains[index].damping);
            let inertia = joints[index].armature.plus_product(step, damping);
            left[index] = left[index].minus_product(inertia, step.like(led[index].acceleration));
        }
        if !self.masses.is_empty() {
            self.masses.take_efforts(mechanism, &print.movement, left);
        }
        mechanism.sparsity.solve_factored(&print.factors, left);
        let motion = state.position.iter_mut().zip(&mut state.velocity);
        for ((position, velocity), (&change, led)) in motion.zip(left.iter().zip(led)) {
            *velocity = velocity.plus_product(step, change + step.like(led.acceleration));
            *position = position.plus_product(step, *velocity);
        }
    }
}
