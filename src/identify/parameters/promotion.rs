//! Turns drives into NewtonActuators where a fitted value needs one.

use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::identify::experiment::{Experiment, explicit_limit};
use crate::model::{Actuator, Articulation, Clamp, Owner, Parameter, ParameterType, Support};

/// Makes the actuators that `parameters` need explicit, so that they are fitted as they would run.
/// A delay alone can be searched on a drive, so one that would be unstable stays a drive for now.
pub fn promote_for_search(
    robot: &mut Articulation,
    parameters: impl Iterator<Item = Parameter>,
    experiments: &[Experiment],
) -> Result<()> {
    let asset = robot.clone();
    for parameter in parameters.filter(|p| p.support(&asset) == Support::AfterPromotion) {
        let stable = check_promotable(&asset, parameter.target, experiments);
        if parameter.kind == ParameterType::ActuatorCommandDelaySeconds && stable.is_err() {
            continue;
        }
        stable?;
        parameter.promote(robot);
    }
    Ok(())
}

fn needs_promotion(actuator: &Actuator) -> bool {
    let has_motor = actuator
        .clamps
        .iter()
        .any(|clamp| matches!(clamp, Clamp::DcMotor { .. }));
    actuator.delay_steps > 0 || actuator.integral_gain() > 0.0 || has_motor
}

/// Gives each of the `joints` of `base` the owner that its values in `fitted` need: that of the
/// `asset`, or a NewtonActuator. Says whether any changed.
pub fn settle_owners(
    base: &mut Articulation,
    fitted: &Articulation,
    asset: &Articulation,
    joints: impl Iterator<Item = usize>,
    experiments: &[Experiment],
) -> Result<bool> {
    let mut changed = false;
    for joint in joints {
        let (Some(actuator), Some(found), Some(authored)) = (
            &mut base.joints[joint].actuator,
            &fitted.joints[joint].actuator,
            &asset.joints[joint].actuator,
        ) else {
            continue;
        };
        let mut wanted = (authored.owner, authored.explicit);
        if authored.owner != Owner::NewtonActuator && needs_promotion(found) {
            check_promotable(fitted, joint, experiments)?;
            wanted = (Owner::NewtonActuator, true);
        }
        changed |= actuator.explicit != wanted.1;
        (actuator.owner, actuator.explicit) = wanted;
    }
    Ok(changed)
}

pub fn check_promotable(
    robot: &Articulation,
    joint: usize,
    experiments: &[Experiment],
) -> Result<()> {
    let limits = experiments
        .iter()
        .filter_map(|experiment| explicit_limit(robot, &experiment.recording, joint));
    let Some(longest) = limits.reduce(f64::min) else {
        return Ok(());
    };
    let message = format!(
        "{} needs a NewtonActuator, whose gains act explicitly and would be unstable at a step of {} s",
        robot.joints[joint].name,
        rounded(robot.stepping.timestep, 3),
    );
    Diagnostic::error(Code::UnstableActuator, message)
        .prim(&robot.joints[joint].path)
        .remedy(format!(
            "tune for a --timestep below {} s, or leave this joint's delay, integral gain and motor out of --select",
            rounded(longest, 2)
        ))
        .fail()
}

/// `robot` with the actuators' owners that `settled` has.
pub fn with_owners(robot: &Articulation, settled: &Articulation) -> Articulation {
    let mut robot = robot.clone();
    for (joint, other) in robot.joints.iter_mut().zip(&settled.joints) {
        if let (Some(own), Some(other)) = (&mut joint.actuator, &other.actuator) {
            (own.owner, own.explicit) = (other.owner, other.explicit);
        }
    }
    robot
}
