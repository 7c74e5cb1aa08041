//! The slow way from where the robot stands to the pose of a trajectory, and back.

use super::limits::JointLimits;
use super::rig::Rows;
use super::wishes::{JointValue, by_joint};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::dynamics::complete_pose;
use crate::model::{Articulation, Bounds};

/// The share of a joint's highest speed and acceleration that the lead-in takes.
const CAUTION: f64 = 0.25;
/// s that it takes at least, and at most.
const DURATION: [f64; 2] = [2.0, 600.0];
/// s of rest at either end of it.
const REST: f64 = 0.5;
/// The peak speed and acceleration of a minimum-jerk move of unit length in unit time.
const PEAKS: [f64; 2] = [1.875, 5.774];

/// The joints' limits around the pose where the robot stands, or `None` if that is not given. A
/// robot often rests on its stops, so the margins and the travel do not count there.
pub fn limits_at_start(
    robot: &Articulation,
    limits: &[JointLimits],
    start: &[JointValue],
) -> Result<Option<Vec<JointLimits>>> {
    if start.is_empty() {
        return Ok(None);
    }
    let commanded: Vec<usize> = (0..limits.len())
        .filter(|&joint| limits[joint].is_commanded())
        .collect();
    let given = by_joint("--start-pose", start, robot, &commanded)?;
    let missing = commanded.iter().filter(|&&joint| given[joint].is_none());
    let missing = name_list(missing.map(|&joint| &robot.joints[joint].name));
    if !missing.is_empty() {
        return Diagnostic::error(Code::Pose, format!("nothing says where these joints start: {missing}"))
            .remedy("give every joint that takes commands its position, or the first command would be a jump")
            .fail();
    }
    let mut pose: Vec<f64> = limits.iter().map(|own| own.pose).collect();
    for &index in &commanded {
        let (joint, own) = (&robot.joints[index], given[index].unwrap_or(pose[index]));
        // An encoder may read a little beyond a stop.
        if (joint.limits.clamp(own) - own).abs() > joint.kind.pick(0.05, 0.002) {
            let [own, low, high] =
                [own, joint.limits.low, joint.limits.high].map(|value| rounded(value, 4));
            let message = format!(
                "{} starts at {own}, outside its limits of {low} to {high}",
                joint.name
            );
            return Diagnostic::error(Code::Pose, message)
                .prim(&joint.path)
                .remedy("give the start in rad or m, with the asset's signs and zeros")
                .fail();
        }
        pose[index] = own;
    }
    complete_pose(robot, &mut pose);
    let moved = limits
        .iter()
        .zip(pose)
        .zip(&robot.joints)
        .map(|((own, pose), joint)| {
            let (mut moved, way) = (own.clone(), own.pose - pose);
            (moved.pose, moved.position) = (pose, Bounds::NONE);
            (moved.commands.low, moved.commands.high) = (way.min(0.0), way.max(0.0));
            moved.commands.speed = (CAUTION * own.commands.speed).min(joint.kind.pick(0.5, 0.1));
            moved.commands.acceleration = CAUTION * own.commands.acceleration;
            moved
        });
    Ok(Some(moved.collect()))
}

/// The rows from the poses of `start` to those of `end`, without a last one at `end`.
pub fn rows(start: &[JointLimits], end: &[JointLimits], rate: f64) -> Result<Rows> {
    let needs = start
        .iter()
        .zip(end)
        .filter(|(from, _)| from.is_commanded())
        .map(|(from, to)| {
            let way = (to.pose - from.pose).abs();
            (PEAKS[0] * way / from.commands.speed)
                .max((PEAKS[1] * way / from.commands.acceleration).sqrt())
        });
    let seconds = needs.fold(DURATION[0], f64::max);
    if seconds > DURATION[1] {
        let message = format!(
            "the way from the start to the pose would take {} s",
            rounded(seconds, 3)
        );
        return Diagnostic::error(Code::Pose, message)
            .remedy("give a --pose nearer to the start, or a higher --max-velocity")
            .fail();
    }
    let count = ((seconds + 2.0 * REST) * rate).ceil() as usize;
    let way = |(from, to): (&JointLimits, &JointLimits)| {
        let at = |row: usize| match (row as f64 / rate - REST) / seconds {
            ..=0.0 => from.pose,
            1.0.. => to.pose,
            x => from.pose + (to.pose - from.pose) * x.powi(3) * (10.0 - 15.0 * x + 6.0 * x * x),
        };
        (0..count).map(at).collect()
    };
    Ok(start.iter().zip(end).map(way).collect())
}

/// A trajectory after the lead-in and before its reverse, so that any may follow any other.
pub fn around(lead_in: &Rows, trajectory: &Rows) -> Rows {
    let join = |(lead_in, own): (&Vec<f64>, &Vec<f64>)| {
        lead_in
            .iter()
            .chain(own)
            .chain(lead_in.iter().rev())
            .copied()
            .collect()
    };
    lead_in.iter().zip(trajectory).map(join).collect()
}
