//! Whether a robot's controllers and springs are stable at its step.

use nalgebra::DMatrix;

use crate::dynamics::mass_matrix;
use crate::model::{Actuator, Articulation, Engine};
use crate::signal::lowest;

/// Poses that are tried, beside the resting one.
const POSES: usize = 3;
/// The share of the inertia that is counted on, for the poses that are not tried.
const COUNTED: f64 = 0.95;

/// `2hD − h²K`, where explicit damping counts as negative and implicit stiffness as positive.
fn margin(actuator: &Actuator, robot: &Articulation) -> f64 {
    let step = robot.stepping.timestep;
    let substep = step / f64::from(robot.stepping.substeps);
    let (stiffness, damping) = (actuator.stiffness(), actuator.damping());
    match (actuator.explicit, robot.stepping.engine) {
        (true, _) => -step * (2.0 * damping + step * stiffness),
        (false, Engine::Physx) => substep * (2.0 * damping + substep * stiffness),
        (false, _) => substep * (2.0 * damping - substep * stiffness),
    }
}

fn margins(robot: &Articulation) -> DMatrix<f64> {
    let substep = robot.stepping.timestep / f64::from(robot.stepping.substeps);
    let of = |actuator: &Option<Actuator>, damping: f64, stiffness: f64| {
        let own = actuator.as_ref().map_or(0.0, |own| margin(own, robot));
        own + substep * (2.0 * damping - substep * stiffness)
    };
    let mut margins = DMatrix::zeros(robot.joints.len(), robot.joints.len());
    for (index, joint) in robot.joints.iter().enumerate() {
        margins[(index, index)] = of(
            &joint.actuator,
            joint.viscous_friction,
            joint.spring_stiffness,
        );
    }
    for tendon in &robot.tendons {
        let own = of(&tendon.actuator, tendon.damping, tendon.stiffness).min(0.0);
        for (a, b) in (tendon.terms.iter()).flat_map(|a| tendon.terms.iter().map(move |b| (a, b))) {
            margins[(a.0, b.0)] += own * a.1 * b.1;
        }
    }
    margins
}

/// A joint whose linearised step grows. The step is stable while `4M + 2hD − h²K` is positive
/// definite, and an integral term while `ki·M < kp·D`.
pub fn unsteady_joint(robot: &Articulation) -> Option<usize> {
    let (size, margins) = (robot.joints.len(), margins(robot));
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
    let free: Vec<usize> = (0..size).filter(|&j| robot.mimic_of(j).is_none()).collect();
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
        let growing = modes
            .eigenvectors
            .column(lowest(modes.eigenvalues.iter().copied()));
        Some(free[growing.iamax()])
    })
}
