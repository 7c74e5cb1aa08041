//! Whether controllers and springs are stable at a robot's step, by its linearisation.
//!
//! With M the mass matrix, D damping, K stiffness and h the step, the motion stays bounded while
//! `4M + 2hD − h²K` is positive definite. Damping that is explicit counts as negative in that, and
//! stiffness that is implicit as positive. The *margin* is all of it but `4M`.

use std::ops::Add;

use nalgebra::{DMatrix, DVector};

use super::inverse::mass_matrix;
use crate::model::{Actuator, Articulation, Engine, Joint, Stepping, Tendon};

/// Poses that are tried, beside the resting one.
const POSES: usize = 3;
/// The share of the inertia that is counted on, for the poses that are not tried.
const COUNTED: f64 = 0.95;

/// `linear·h + quadratic·h²` for a whole step h, whatever its substeps.
#[derive(Clone, Copy, Default)]
pub struct Margin {
    linear: f64,
    quadratic: f64,
}

impl Margin {
    /// Of a spring that is explicit and a damper that is implicit, in every substep.
    fn of_spring(stiffness: f64, damping: f64, stepping: &Stepping) -> Self {
        let substeps = f64::from(stepping.substeps);
        Self {
            linear: 2.0 * damping / substeps,
            quadratic: -stiffness / (substeps * substeps),
        }
    }

    pub fn of_actuator(actuator: &Actuator, stepping: &Stepping) -> Self {
        let (stiffness, damping) = (actuator.stiffness(), actuator.damping());
        if actuator.explicit {
            return Self {
                linear: -2.0 * damping,
                quadratic: -stiffness,
            };
        }
        match stepping.engine {
            Engine::Physx => Self::of_spring(-stiffness, damping, stepping),
            Engine::Newton | Engine::Mujoco => Self::of_spring(stiffness, damping, stepping),
        }
    }

    /// Of a joint's actuator, spring and viscous friction.
    fn of_joint(joint: &Joint, stepping: &Stepping) -> Self {
        let passive = Self::of_spring(joint.spring_stiffness, joint.viscous_friction, stepping);
        passive.with(joint.actuator.as_ref(), stepping)
    }

    fn of_tendon(tendon: &Tendon, stepping: &Stepping) -> Self {
        let passive = Self::of_spring(tendon.stiffness, tendon.damping, stepping);
        passive.with(tendon.actuator.as_ref(), stepping)
    }

    /// Of all that acts on one joint while the others stand still.
    pub fn at_joint(robot: &Articulation, joint: usize) -> Self {
        let stepping = &robot.stepping;
        let mut sum = Self::of_joint(&robot.joints[joint], stepping);
        for tendon in &robot.tendons {
            let own = Self::of_tendon(tendon, stepping);
            let terms = tendon.terms.iter().filter(|term| term.0 == joint);
            let weight: f64 = terms.map(|term| term.1).sum();
            if own.at(stepping.timestep) < 0.0 {
                sum.linear += own.linear * weight * weight;
                sum.quadratic += own.quadratic * weight * weight;
            }
        }
        sum
    }

    fn with(self, actuator: Option<&Actuator>, stepping: &Stepping) -> Self {
        actuator.map_or(self, |actuator| {
            self + Self::of_actuator(actuator, stepping)
        })
    }

    fn at(self, step: f64) -> f64 {
        step * (self.linear + step * self.quadratic)
    }

    /// The longest step, s, that is stable on one inertia, kg·m² or kg. It may be infinite.
    pub fn longest_step(self, inertia: f64) -> f64 {
        let root = (self.linear.powi(2) - 16.0 * self.quadratic * inertia).sqrt();
        if root > self.linear {
            8.0 * inertia / (root - self.linear)
        } else {
            f64::INFINITY
        }
    }
}

impl Add for Margin {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            linear: self.linear + other.linear,
            quadratic: self.quadratic + other.quadratic,
        }
    }
}

/// The margin of the whole robot at a `step`, s. A tendon's damping does not reach across branches,
/// so a tendon only counts against it.
fn margins(robot: &Articulation, step: f64) -> DMatrix<f64> {
    let joints = robot.joints.iter();
    let own = joints.map(|joint| Margin::of_joint(joint, &robot.stepping).at(step));
    let mut margins = DMatrix::from_diagonal(&DVector::from_iterator(robot.joints.len(), own));
    for tendon in &robot.tendons {
        let own = Margin::of_tendon(tendon, &robot.stepping).at(step).min(0.0);
        for (a, b) in (tendon.terms.iter()).flat_map(|a| tendon.terms.iter().map(move |b| (a, b))) {
            margins[(a.0, b.0)] += own * a.1 * b.1;
        }
    }
    margins
}

/// The inertia that each of the `free` joints feels at `positions` while the others of them give
/// way, kg·m² or kg. Zero where nothing resists it.
pub fn apparent_inertias(robot: &Articulation, positions: &[f64], free: &[usize]) -> Vec<f64> {
    let matrix = mass_matrix(robot, positions);
    let matrix = matrix.select_rows(free).select_columns(free);
    let inertias = match matrix.clone().cholesky() {
        Some(factor) => factor.inverse().diagonal().map(|mobility| 1.0 / mobility),
        None => matrix.diagonal(),
    };
    inertias.data.into()
}

/// Whether one joint's actuator makes a `step`, s, unstable even if nothing at the other joints
/// does. `masses` is the mass matrix.
pub fn is_actuator_unstable(
    robot: &Articulation,
    masses: &DMatrix<f64>,
    joint: usize,
    step: f64,
) -> bool {
    let (own, stepping) = (&robot.joints[joint], &robot.stepping);
    let margin = Margin::of_joint(own, stepping).at(step);
    let is_to_blame = |actuator| Margin::of_actuator(actuator, stepping).at(step) < 0.0;
    if margin >= 0.0 || !own.actuator.as_ref().is_some_and(is_to_blame) {
        return false;
    }
    // Mimics and loops only add inertia, so holding them still cannot raise a false alarm.
    let free: Vec<usize> = (0..robot.joints.len())
        .filter(|&j| !robot.is_in_mimic(j) && !robot.is_in_loop(j))
        .collect();
    let Some(row) = free.iter().position(|&j| j == joint) else {
        return false;
    };
    let helpful = margins(robot, step)
        .diagonal()
        .map(|margin| margin.max(0.0));
    let stable_part = masses * 4.0 + DMatrix::from_diagonal(&helpful);
    let factor = (stable_part.select_rows(&free).select_columns(&free)).cholesky();
    let unit = DVector::from_fn(free.len(), |at, _| f64::from(at == row));
    factor.is_some_and(|factor| -margin * factor.solve(&unit)[row] >= 1.0)
}

/// A joint whose motion grows at the robot's step, in some pose. An integral term is stable while
/// `ki·M < kp·D`.
pub fn unstable_joint(robot: &Articulation) -> Option<usize> {
    let (size, margins) = (robot.joints.len(), margins(robot, robot.stepping.timestep));
    let actuators = || robot.joints.iter().map(|joint| joint.actuator.as_ref());
    let integrates = actuators().flatten().any(|own| own.integral_gain() > 0.0);
    if !integrates && margins.iter().all(|&margin| margin >= 0.0) && robot.tendons.is_empty() {
        return None;
    }
    // Followers move with their leaders.
    let mut coupling = DMatrix::<f64>::identity(size, size);
    for mimic in robot.mimics.iter().flat_map(|_| &robot.mimics) {
        let row = coupling.row(mimic.leader) * mimic.ratio;
        coupling.set_row(mimic.follower, &row);
    }
    let is_free = |&joint: &usize| robot.mimic_of(joint).is_none() && !robot.is_in_loop(joint);
    let free: Vec<usize> = (0..size).filter(is_free).collect();
    let coupling = coupling.select_columns(&free);
    (0..=POSES).find_map(|pose| {
        let positions: Vec<f64> = (robot.joints.iter().enumerate())
            .map(|(index, joint)| {
                let scatter = (2.4 * (pose * (index + 1)) as f64).sin();
                joint.limits.clamp(joint.kind.pick(1.6, 0.1) * scatter)
            })
            .collect();
        let masses = mass_matrix(robot, &positions);
        let winds_up = actuators().enumerate().position(|(index, actuator)| {
            actuator.is_some_and(|own| {
                let damping = own.damping() + robot.joints[index].viscous_friction;
                own.integral_gain() * masses[(index, index)] > own.stiffness() * damping
            })
        });
        let sum = coupling.tr_mul(&(masses * (4.0 * COUNTED) + &margins)) * &coupling;
        if sum.clone().cholesky().is_some() {
            return winds_up;
        }
        let modes = sum.symmetric_eigen();
        let growing = modes.eigenvectors.column(modes.eigenvalues.imin());
        Some(free[growing.iamax()])
    })
}
