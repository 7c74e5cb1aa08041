//! Which of a robot's joints a recording moves, and from which of its channels.

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::model::{Articulation, Closure, Loop, Recording};

/// The recorded value of a joint that the recording lacks: `offset + ratio · source`.
#[derive(Clone, Copy)]
pub(super) struct Source {
    /// Index into the recording's joints.
    pub channel: usize,
    pub offset: f64,
    pub ratio: f64,
}

/// Where each of the robot's joints gets its motion from: its own channel, or through mimics
/// another joint's.
pub(super) fn sources(robot: &Articulation, recording: &Recording) -> Vec<Option<Source>> {
    let mut sources: Vec<Option<Source>> = (robot.joints.iter())
        .map(|joint| {
            Some(Source {
                channel: recording.joints.iter().position(|c| c.name == joint.name)?,
                offset: 0.0,
                ratio: 1.0,
            })
        })
        .collect();
    let through = |source: Source, offset: f64, ratio: f64| Source {
        offset: offset + ratio * source.offset,
        ratio: ratio * source.ratio,
        ..source
    };
    for _ in &robot.mimics {
        for mimic in &robot.mimics {
            let (offset, ratio) = (mimic.offset, mimic.ratio);
            match (sources[mimic.leader], sources[mimic.follower]) {
                (Some(leader), None) => {
                    sources[mimic.follower] = Some(through(leader, offset, ratio));
                }
                (None, Some(follower)) if ratio != 0.0 => {
                    sources[mimic.leader] = Some(through(follower, -offset / ratio, 1.0 / ratio));
                }
                _ => {}
            }
        }
    }
    sources
}

/// For each joint, the position at which it is held because the recording says nothing of it.
pub fn held_positions(robot: &Articulation, recording: &Recording) -> Vec<Option<f64>> {
    let mut moves: Vec<bool> = sources(robot, recording)
        .iter()
        .map(Option::is_some)
        .collect();
    while robot.spread_over_loops(&mut moves) {
        for mimic in robot.mimics.iter().flat_map(|_| &robot.mimics) {
            moves[mimic.follower] |= moves[mimic.leader];
            moves[mimic.leader] |= moves[mimic.follower] && mimic.ratio != 0.0;
        }
    }
    (robot.joints.iter().zip(moves))
        .map(|(joint, moves)| (!moves).then(|| joint.resting_position()))
        .collect()
}

/// The loops of which the recording moves a joint.
pub fn moving_loops<'a>(
    robot: &'a Articulation,
    recording: &Recording,
) -> impl Iterator<Item = &'a Loop> + use<'a> {
    let held = held_positions(robot, recording);
    robot
        .loops
        .iter()
        .filter(move |own| own.joints().any(|on| held[on].is_none()))
}

/// Refuses a recording that moves a loop which cannot be simulated.
pub(super) fn check_loops(robot: &Articulation, recording: &Recording) -> Result<()> {
    for own in moving_loops(robot, recording) {
        let (problem, remedy) = match own.closure {
            Closure::Held(_) | Closure::Dropped => continue,
            Closure::Unmarked => (
                "is not marked as a loop joint, which no engine takes".to_owned(),
                "set physics:excludeFromArticulation = true on one passive joint of the loop",
            ),
            Closure::NotSimulated => (
                format!(
                    "closes it in a way that is not simulated for {}",
                    robot.stepping.engine
                ),
                "use --engine newton, or leave the loop's joints out of the recording",
            ),
        };
        let joints = name_list(own.joints().map(|on| &robot.joints[on].name));
        let message = format!(
            "the recording moves the closed loop of {joints}, and {} {problem}",
            own.name
        );
        return Diagnostic::error(Code::ClosedLoop, message)
            .prim(&own.path)
            .remedy(remedy)
            .fail();
    }
    Ok(())
}
