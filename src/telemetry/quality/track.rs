//! One joint's series in all recordings.

use crate::model::{Channels, Joint, Recording};
use crate::signal::{extremes, median, median_step};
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

    /// Times, positions and position commands.
    pub fn commanded(&self) -> impl Iterator<Item = (&[f64], &[f64], &[f64])> {
        let parts = self.parts.iter().filter(|_| !is_effort_driven(self.joint));
        parts.filter_map(|(recording, channels)| {
            Some((
                &recording.time[..],
                &channels.position[..],
                channels.command.as_deref()?,
            ))
        })
    }
}

/// rad/s or m/s.
pub(super) fn typical_speed(recording: &Recording, channels: &Channels) -> f64 {
    let steps = channels
        .position
        .windows(2)
        .map(|pair| (pair[1] - pair[0]).abs());
    median(steps) / median_step(&recording.time)
}
