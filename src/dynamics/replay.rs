//! One robot through one whole recording.

use rayon::prelude::*;

use super::coefficients::Coefficients;
use super::output::Efforts;
use super::schedule::Schedule;
use super::window::Window;
use crate::model::{Articulation, Channels};

/// Replays the schedules of a robot's limbs from their first state. Gives the motion of each joint
/// that moved, in the robot's order and at the recording's times, or `None` if the replay diverged.
pub fn replay_schedules(
    robot: &Articulation,
    schedules: &[Schedule],
    efforts: Efforts,
) -> Option<Vec<Channels>> {
    let limbs: Option<Vec<_>> = (schedules.par_iter())
        .map(|schedule| replay_limb(robot, schedule, efforts))
        .collect();
    limbs.map(|limbs| {
        let mut joints: Vec<(usize, Channels)> = limbs.into_iter().flatten().collect();
        joints.sort_by_key(|(joint, _)| *joint);
        joints.into_iter().map(|(_, channels)| channels).collect()
    })
}

fn replay_limb(
    robot: &Articulation,
    schedule: &Schedule,
    efforts: Efforts,
) -> Option<Vec<(usize, Channels)>> {
    let (window, mechanism) = (Window::whole(schedule, efforts), &schedule.mechanism);
    let mut series = vec![Vec::new(); mechanism.size() * window.signals()];
    let finite = window.replay(&[Coefficients::new(mechanism, robot)], &mut |block| {
        for sample in block.values.chunks_exact(series.len() * block.stride) {
            for (series, &value) in series.iter_mut().zip(sample.iter().step_by(block.stride)) {
                series.push(value);
            }
        }
    });
    let joints = mechanism.joints().zip(series.chunks_mut(window.signals()));
    let joints = joints.map(|(joint, signals)| {
        let mut signals = signals.iter_mut().map(std::mem::take);
        let channels = Channels {
            name: robot.joints[joint].name.clone(),
            position: signals.next().unwrap_or_default(),
            velocity: signals.next(),
            effort: signals.next(),
            ..Channels::default()
        };
        (joint, channels)
    });
    finite[0].then(|| joints.collect())
}
