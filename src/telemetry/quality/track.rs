//! One joint's series in all recordings.

use std::ops::Range;

use crate::model::{Channels, Joint, Recording};
use crate::signal::{extremes, median, median_step, span};
use crate::telemetry::normalize::joints::is_effort_driven;

/// Less motion than this shows nothing of a joint, rad or m.
pub(super) const STILL: f64 = 1e-4;

/// One joint's channels in each recording that has it.
pub(super) struct Track<'a> {
    pub joint: &'a Joint,
    pub parts: Vec<(&'a Recording, &'a Channels)>,
}

impl Track<'_> {
    pub fn range(&self) -> (f64, f64) {
        let positions = self
            .parts
            .iter()
            .flat_map(|(_, channels)| &channels.position);
        extremes(positions.copied()).into()
    }

    /// A position counts only if three samples in a row reach it.
    pub fn range_without_spikes(&self) -> (f64, f64) {
        let threes = (self.parts.iter()).flat_map(|(_, channels)| channels.position.windows(3));
        let (low, high) = threes
            .map(|three| extremes(three.iter().copied()))
            .fold((f64::INFINITY, f64::NEG_INFINITY), |range, three| {
                (range.0.min(three[1]), range.1.max(three[0]))
            });
        if low <= high {
            (low, high)
        } else {
            self.range()
        }
    }

    /// Times, positions and position commands, in stretches during which the commands had a gain.
    pub fn commanded(&self) -> impl Iterator<Item = (&[f64], &[f64], &[f64])> {
        let parts = self.parts.iter().filter(|_| !is_effort_driven(self.joint));
        let parts = parts
            .filter_map(|(recording, own)| Some((&recording.time, *own, own.command.as_ref()?)));
        parts.flat_map(|(time, channels, command)| {
            stiff_stretches(channels).into_iter().map(|rows| {
                (
                    &time[rows.clone()],
                    &channels.position[rows.clone()],
                    &command[rows],
                )
            })
        })
    }

    /// Whether it is told to move: by a position that changes, or by a velocity or an effort.
    pub fn is_driven(&self) -> bool {
        let is_pushed = |(_, channels): &(&Recording, &Channels)| {
            let velocities = channels.velocity_command.iter().flatten();
            let has_damping = channels
                .kd
                .as_ref()
                .is_none_or(|kd| kd.iter().any(|kd| *kd > 0.0));
            has_damping && { velocities }.any(|velocity| velocity.abs() > 0.05)
                || channels.command.is_none()
                    && channels
                        .effort_command
                        .as_deref()
                        .is_some_and(|efforts| span(efforts) > 0.05)
        };
        self.commanded().any(|(_, _, command)| span(command) > 0.05)
            || self.parts.iter().any(is_pushed)
    }
}

/// The runs of two or more rows in which a recorded `kp` is above zero; all rows if there is none.
fn stiff_stretches(channels: &Channels) -> Vec<Range<usize>> {
    let Some(kp) = &channels.kp else {
        return std::iter::once(0..channels.position.len()).collect();
    };
    let mut end = 0;
    let runs = kp.chunk_by(|a, b| (*a > 0.0) == (*b > 0.0));
    runs.filter_map(|run| {
        end += run.len();
        (run[0] > 0.0 && run.len() > 1).then(|| end - run.len()..end)
    })
    .collect()
}

/// rad/s or m/s.
pub(super) fn typical_speed(recording: &Recording, channels: &Channels) -> f64 {
    let steps = channels
        .position
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).abs());
    median(steps) / median_step(&recording.time)
}
