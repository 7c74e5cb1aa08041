//! MuJoCo's step for one candidate, which leaves a footprint of each substep.

use std::cell::RefCell;

use super::trail::{Footprint, JointPrint, Regime, Trail};
use crate::dynamics::coefficients::Row;
use crate::dynamics::constraint::ActiveSet;
use crate::dynamics::control::Actuation;
use crate::dynamics::math::Sparsity;
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::RigidBodies;
use crate::dynamics::state::State;
use crate::dynamics::step::{Advance, MujocoStep};
use crate::model::ParameterType::JointViscousFriction;

/// A friction that gives its joint a row, and holds nothing.
pub const NO_FRICTION: f64 = 1e-30;

pub struct Leader<'t> {
    step: MujocoStep<f64>,
    solver: ActiveSet<f64>,
    trail: &'t RefCell<Trail>,
    /// Some follower has other masses.
    leaves_movements: bool,
    /// Before the substep.
    velocity: Vec<f64>,
    scratch: Vec<f64>,
}

impl<'t> Leader<'t> {
    pub fn new(
        mechanism: &Mechanism,
        rows: &[Row<f64>],
        bodies: &mut RigidBodies<f64>,
        trail: &'t RefCell<Trail>,
        leaves_movements: bool,
    ) -> Self {
        let step = MujocoStep::on_base(mechanism, rows, bodies);
        Self {
            solver: step.active_set(mechanism, 0.0),
            step,
            trail,
            leaves_movements,
            velocity: vec![0.0; rows.len()],
            scratch: vec![0.0; rows.len()],
        }
    }

    fn record_constraints(
        &mut self,
        sparsity: &Sparsity,
        mass_matrix: &[f64],
        print: &mut Footprint,
    ) {
        let (constraints, factors) = (&self.step.constraints, &mut print.trial_factors);
        print.touches.clear();
        print.touches.extend(self.step.touches());
        print.regimes.clear();
        factors.clear();
        for row in &constraints.rows {
            let (law, acceleration) = (
                &row.law,
                constraints.along(row, self.solver.accelerations()),
            );
            let (demand, weight) = (law.demand(acceleration), law.weight);
            if demand <= law.low || demand >= law.high || law.high == NO_FRICTION {
                print.regimes.push(if demand <= law.low {
                    Regime::Low
                } else {
                    Regime::High
                });
                continue;
            }
            print.regimes.push(Regime::Free {
                weight,
                acceleration,
            });
            if factors.is_empty() {
                factors.extend_from_slice(mass_matrix);
            }
            let jacobian = constraints.jacobian(row);
            for (index, &(a, lever_a)) in jacobian.iter().enumerate() {
                for &(b, lever_b) in &jacobian[..=index] {
                    factors[sparsity.entry(a.max(b), a.min(b))] += weight * lever_a * lever_b;
                }
            }
        }
        if !factors.is_empty() {
            sparsity.factor(factors, &mut self.scratch);
        }
    }
}

impl Advance<f64> for Leader<'_> {
    fn advance(
        &mut self,
        mechanism: &Mechanism,
        rows: &[Row<f64>],
        bodies: &mut RigidBodies<f64>,
        actuation: &mut Actuation<f64>,
        state: &mut State<f64>,
    ) {
        let (mut trail, sparsity) = (self.trail.borrow_mut(), &mechanism.sparsity);
        let print = trail.add();
        self.velocity.copy_from_slice(&state.velocity);
        self.step
            .assemble(mechanism, rows, (bodies, &bodies.efforts), actuation, state);
        self.step
            .constrain(&mut self.solver, sparsity, &bodies.mass_matrix);
        self.record_constraints(sparsity, &bodies.mass_matrix, print);

        print.joints.clear();
        print
            .joints
            .extend(mechanism.nodes.iter().enumerate().map(|(index, node)| {
                let (implicit, whole) = (
                    actuation.implicit_damping[index],
                    actuation.gains[index].damping,
                );
                let is_drive = node
                    .joint
                    .actuator
                    .as_ref()
                    .is_some_and(|own| !own.explicit);
                let drive_share = f64::from(is_drive && (implicit != 0.0 || whole == 0.0));
                JointPrint {
                    position: state.position[index],
                    velocity: state.velocity[index],
                    trial_acceleration: self.solver.accelerations()[index],
                    acceleration: 0.0,
                    effort: self.step.applied[index] + bodies.efforts[index],
                    damping: rows[index][JointViscousFriction] + drive_share * whole,
                    drive_share,
                }
            }));
        self.step.integrate(
            mechanism,
            rows,
            sparsity,
            &bodies.mass_matrix,
            actuation,
            state,
        );
        for (joint, &acceleration) in print.joints.iter_mut().zip(&self.step.applied) {
            joint.acceleration = acceleration;
        }
        print.factors.clone_from(&bodies.mass_matrix);
        self.step.add_damping(sparsity, &mut print.factors);
        sparsity.factor(&mut print.factors, &mut self.scratch);

        if self.leaves_movements {
            bodies.inverse_dynamics(mechanism, rows, &self.velocity, &self.step.applied);
            print.movement.copy_from(mechanism, bodies);
            if !print.trial_factors.is_empty() {
                bodies.inverse_dynamics(
                    mechanism,
                    rows,
                    &self.velocity,
                    self.solver.accelerations(),
                );
                print.trial_movement.copy_from(mechanism, bodies);
            }
        }
    }
}
