//! Stretches of a recording, for training or for validation.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::normalize::align::SAME_INSTANT;
use crate::diagnostic::Diagnostic;
use crate::model::Recording;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    #[serde(alias = "training")]
    Train,
    #[serde(alias = "val", alias = "holdout")]
    Validation,
}

/// A stretch of a recording. The sample at `end` belongs to the next chunk, if one starts there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Chunk {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub role: Role,
    /// A label for the kind of motion, such as `chirp` or `step`.
    #[serde(default = "custom")]
    pub excitation: String,
    /// s, as `convert` prints the times or on the source's own clock.
    pub start: f64,
    pub end: f64,
    /// Its share in the fit, beside the other chunks'.
    #[serde(default = "one")]
    pub weight: f64,
}

impl Chunk {
    pub fn new(name: &str, role: Role, start: f64, end: f64) -> Self {
        Self {
            name: name.to_owned(),
            role,
            excitation: custom(),
            start,
            end,
            weight: one(),
        }
    }
}

fn custom() -> String {
    "custom".to_owned()
}

pub(super) fn one() -> f64 {
    1.0
}

/// A chunk and its samples. A chunk with a gap in it gives several.
#[derive(Clone, Debug)]
pub struct Segment {
    /// With the times of its first and last sample.
    pub chunk: Chunk,
    pub recording: Recording,
}

impl Segment {
    pub(super) fn new(mut chunk: Chunk, recording: Recording) -> Self {
        (chunk.start, chunk.end) = (recording.time[0], recording.time[recording.time.len() - 1]);
        if chunk.name.is_empty() {
            chunk.name.clone_from(&recording.name);
        }
        Self { chunk, recording }
    }
}

#[derive(Debug, Default)]
pub struct Cut {
    /// At least one, in the order of time.
    pub segments: Vec<Segment>,
    pub findings: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

pub(super) fn rows(chunk: &Chunk, recording: &Recording) -> std::ops::Range<usize> {
    let time = &recording.time;
    time.partition_point(|&t| t < chunk.start - SAME_INSTANT)
        ..time.partition_point(|&t| t <= chunk.end + SAME_INSTANT)
}

pub(super) fn samples(chunk: &Chunk, recordings: &[Recording]) -> usize {
    recordings
        .iter()
        .map(|recording| rows(chunk, recording).len())
        .sum()
}

/// Holds out the end of `pieces` for validation: whole pieces where that comes near the share,
/// and else the end of one. Changes nothing and returns false if either part would be shorter
/// than `min_seconds`.
pub fn hold_out_end(segments: &mut Vec<Segment>, train_fraction: f64, min_seconds: f64) -> bool {
    let total: f64 = segments
        .iter()
        .map(|piece| piece.recording.duration())
        .sum();
    let target = (1.0 - train_fraction) * total;
    let is_enough = |held: f64| held.min(total - held) >= min_seconds.max(SAME_INSTANT);
    // The piece in which the holdout would start, and the time after it.
    let (mut index, mut after) = (segments.len() - 1, 0.0);
    while index > 0 && after + segments[index].recording.duration() < target {
        after += segments[index].recording.duration();
        index -= 1;
    }
    let mut whole = [
        (index + 1, after),
        (index, after + segments[index].recording.duration()),
    ];
    whole.sort_by(|a, b| (a.1 - target).abs().total_cmp(&(b.1 - target).abs()));
    let first_held = match whole
        .into_iter()
        .find(|&(_, held)| is_enough(held) && (0.5..=2.0).contains(&(held / target)))
    {
        Some((first_held, _)) => first_held,
        None => {
            let Segment { chunk, recording } = &segments[index];
            let (rows, from) = (recording.time.len(), chunk.end - (target - after));
            let row = recording.time.partition_point(|&t| t < from - SAME_INSTANT);
            if !is_enough(target) || row < 2 || row + 2 > rows {
                return false;
            }
            let part = |name: &str, rows| {
                let chunk = Chunk {
                    name: format!("{}, {name}", chunk.name),
                    ..chunk.clone()
                };
                Segment::new(
                    chunk,
                    recording.slice(format!("{}, {name}", recording.name), rows),
                )
            };
            let parts = [part("start", 0..row), part("end", row..rows)];
            segments.splice(index..=index, parts);
            index + 1
        }
    };
    segments[first_held..]
        .iter_mut()
        .for_each(|piece| piece.chunk.role = Role::Validation);
    true
}
