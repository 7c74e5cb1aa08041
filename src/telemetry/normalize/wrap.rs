//! Puts the angles of a joint that turns without end on one branch.

use std::f64::consts::{PI, TAU};

use super::command_kind::follows_velocity;
use super::joints::NamedJoint;
use crate::model::{Channels, JointKind};
use crate::signal::{extremes, median};

/// Returns whether anything changed.
pub fn unwrap(time: &[f64], channels: &mut Channels, known: &NamedJoint) -> bool {
    let turns_freely = known.joint.is_some_and(|joint| {
        joint.kind == JointKind::Revolute && joint.limits.high - joint.limits.low > TAU - 0.01
    });
    if !known.settings.continuous.unwrap_or(turns_freely) {
        return false;
    }
    let position = &mut channels.position;
    let mut changed = false;
    // Angles that span more than a turn were never wrapped, or are not radians.
    if within_one_turn(position) {
        let (mut turns, mut previous) = (0.0, position[0]);
        for angle in position.iter_mut() {
            turns -= ((*angle - previous) / TAU).round();
            previous = *angle;
            if turns != 0.0 {
                *angle += turns * TAU;
                changed = true;
            }
        }
    }
    if let Some(command) = channels
        .command
        .as_mut()
        .filter(|command| !known.is_effort_driven() && !follows_velocity(time, position, command))
    {
        changed |= follow_branch(command, position);
    }
    changed
}

fn within_one_turn(angles: &[f64]) -> bool {
    let [low, high] = extremes(angles.iter().copied());
    high - low <= TAU + 0.01
}

/// A command may really step by more than half a turn, so the joint decides: each stretch
/// between such steps moves by whole turns only if the joint then tracks it.
fn follow_branch(command: &mut [f64], position: &[f64]) -> bool {
    let (mut start, mut changed) = (0, false);
    for stretch in command.chunk_by_mut(|a, b| (b - a).abs() <= PI) {
        let measured = &position[start..];
        let error = median(
            measured
                .iter()
                .zip(stretch.iter())
                .map(|(position, command)| position - command),
        );
        let shift = (error / TAU).round() * TAU;
        // The first samples after a real step of a full turn look the same, but the error then shrinks.
        let last_error = measured[stretch.len() - 1] - stretch[stretch.len() - 1];
        if shift != 0.0 && (error - shift).abs() < 1.0 && (last_error - shift).abs() < PI {
            stretch.iter_mut().for_each(|angle| *angle += shift);
            changed = true;
        }
        start += stretch.len();
    }
    changed
}
