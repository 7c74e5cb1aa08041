//! How large each joint's motion and efforts are, which sets the scale of its parameters.

use crate::dynamics::{Coefficients, Efforts, Motion, mass_matrix};
use crate::identify::residual::ResidualBlock;
use crate::model::{Articulation, MotionScales};
use crate::signal::{deviation, extremes, rms};

/// At most this many samples of a recording are looked at.
const LOOKED_AT: usize = 400;

/// For each of the robot's joints, from the recording in which it moves most.
pub fn motion_scales<'a>(
    robot: &Articulation,
    blocks: impl IntoIterator<Item = &'a ResidualBlock<'a>>,
) -> Vec<MotionScales> {
    let mut all = vec![MotionScales::default(); robot.joints.len()];
    let mut reaches = vec![Vec::new(); robot.joints.len()];
    for block in blocks
        .into_iter()
        .filter(|block| block.mechanism().size() > 0)
    {
        for (joint, found) in block.mechanism().joints().zip(of_block(robot, block)) {
            reaches[joint].extend(found.reach);
            if found.travel >= all[joint].travel {
                all[joint] = found;
            }
            all[joint].reach = extremes(reaches[joint].iter().copied());
        }
    }
    all
}

fn of_block(robot: &Articulation, block: &ResidualBlock) -> Vec<MotionScales> {
    let (schedule, mechanism) = (&block.schedule, block.mechanism());
    let (size, every) = (mechanism.size(), schedule.samples().div_ceil(LOOKED_AT));
    let thin = |table: &[f64]| -> Vec<f64> {
        table
            .chunks(size)
            .step_by(every)
            .flatten()
            .copied()
            .collect()
    };
    let column = |table: &[f64], node: usize| -> Vec<f64> {
        table[node..].iter().step_by(size).copied().collect()
    };
    let (position, command) = (thin(&schedule.position), thin(&schedule.command));
    let unaccelerated = Motion {
        velocity: thin(&schedule.velocity),
        acceleration: vec![0.0; position.len()],
        position,
        ..Motion::default()
    };
    let candidate = Coefficients::new(mechanism, robot);
    let bias = unaccelerated.effort_table(mechanism, Efforts::LinkSide, &candidate);
    let mut pose: Vec<f64> = robot.joints.iter().map(|j| j.resting_position()).collect();
    for (joint, &position) in mechanism.joints().zip(&schedule.position) {
        pose[joint] = position;
    }
    let matrix = mass_matrix(robot, &pose);

    let joints = mechanism.joints().enumerate();
    joints
        .map(|(node, joint)| {
            let (position, velocity) = (
                column(&unaccelerated.position, node),
                column(&unaccelerated.velocity, node),
            );
            let errors: Vec<f64> = (column(&command, node).iter().zip(&position))
                .map(|(command, position)| command - position)
                .collect();
            let least = robot.joints[joint].kind.pick(1e-3, 1e-4);
            let (travel, speed) = (
                deviation(&position),
                rms(velocity.iter().copied()).max(10.0 * least),
            );
            let inertia = matrix[(joint, joint)].max(1e-9);
            let rate = (speed / travel.max(least)).clamp(2.0, 100.0);

            let own = schedule.channels[node].map(|c| &block.experiment.recording.joints[c]);
            let measured = own
                .and_then(|c| c.effort.as_ref())
                .filter(|_| block.experiment.efforts != Efforts::None);
            let actuator = robot.joints[joint].actuator.as_ref();
            let gains = actuator.map_or((0.0, 0.0), |a| (a.stiffness(), a.damping()));
            let effort = |sample: usize| match measured {
                Some(measured) => measured[sample],
                None => {
                    let demand = schedule.demand(sample, node, gains);
                    let motor = actuator.and_then(|a| a.motor.as_ref());
                    let reach = motor.map_or(f64::INFINITY, |own| own.stall_effort());
                    actuator
                        .map_or(demand, |a| a.effort_range.clamp(demand))
                        .clamp(-reach, reach)
                }
            };
            let efforts: Vec<f64> = (0..schedule.samples()).step_by(every).map(effort).collect();
            let needed = rms(column(&bias, node)).max(inertia * rate * speed);
            let top = |values: &[f64]| extremes(values.iter().map(|value| value.abs()))[1];
            MotionScales {
                reach: extremes(column(&schedule.position, node)),
                travel,
                speed,
                top_speed: top(&velocity).max(speed),
                tracking_error: rms(errors.iter().copied()).max(least),
                inertia,
                // Gains can be wrong by orders of magnitude, and the links' masses rarely are.
                effort: rms(efforts.iter().copied()).clamp(needed, 100.0 * needed),
                top_effort: top(&efforts).max(needed),
            }
        })
        .collect()
}
