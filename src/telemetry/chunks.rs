//! Cuts recordings into stretches for training and for validation.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::align::SAME_INSTANT;
use super::raw::median_step;
use super::{Telemetry, phases};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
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

fn custom() -> String {
    "custom".to_owned()
}

fn one() -> f64 {
    1.0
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

/// How to cut one source. The first that applies decides: `chunks`, the `manifest`'s chunks,
/// phase events, `window`. Without any, every recording is one chunk for training.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chunking<'a> {
    pub chunks: &'a [Chunk],
    /// A file of chunks, a collection manifest or a log of phase events. By default the last two
    /// are looked for beside the recording.
    pub manifest: Option<&'a Path>,
    /// Start and end, s. It cuts phases short too.
    pub window: Option<(f64, f64)>,
}

/// A chunk and its samples. A chunk with a gap in it gives several.
#[derive(Clone, Debug)]
pub struct Piece {
    /// With the times of its first and last sample.
    pub chunk: Chunk,
    pub recording: Recording,
}

#[derive(Debug, Default)]
pub struct Cut {
    /// At least one, in the order of time.
    pub pieces: Vec<Piece>,
    pub findings: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
}

impl Telemetry {
    /// Takes the recordings out and cuts them.
    pub fn cut(&mut self, chunking: &Chunking) -> Result<Cut> {
        let recordings = std::mem::take(&mut self.recordings);
        let source = recordings[0].source.clone();
        cut(recordings, chunking).map_err(|error| error.in_file(&source))
    }
}

fn cut(recordings: Vec<Recording>, chunking: &Chunking) -> Result<Cut> {
    let mut cut = Cut::default();
    let mut chunks = chunking.chunks.to_vec();
    if let Some(manifest) = chunking.manifest.filter(|_| chunks.is_empty()) {
        chunks = phases::listed_chunks(manifest, &mut cut)?;
    }
    if chunks.is_empty() {
        let window: Vec<Chunk> = chunking
            .window
            .iter()
            .map(|&(start, end)| Chunk::new("", Role::Train, start, end))
            .collect();
        let window = on_own_times(window, &recordings, &mut cut)?.pop();
        chunks = phases::find(&recordings, chunking.manifest, &mut cut)?;
        if let Some(window) = window {
            for chunk in &mut chunks {
                (chunk.start, chunk.end) =
                    (chunk.start.max(window.start), chunk.end.min(window.end));
            }
            chunks.retain(|chunk| samples(chunk, &recordings) >= 2);
            chunks.extend(chunks.is_empty().then_some(window));
        }
    } else {
        chunks = on_own_times(chunks, &recordings, &mut cut)?;
    }
    for recording in recordings {
        if chunks.is_empty() {
            cut.pieces
                .push(Piece::new(Chunk::new("", Role::Train, 0.0, 0.0), recording));
            continue;
        }
        for (index, chunk) in chunks.iter().enumerate() {
            let mut rows = rows(chunk, &recording);
            if let Some(next) = chunks.get(index + 1) {
                rows.end = rows.end.min(self::rows(next, &recording).start);
            }
            if rows.len() >= 2 {
                let label = if chunk.name.is_empty() {
                    times(chunk.start, chunk.end)
                } else {
                    chunk.name.clone()
                };
                cut.pieces.push(Piece::new(
                    chunk.clone(),
                    recording.slice(format!("{}, {label}", recording.name), rows),
                ));
            }
        }
    }
    if cut.pieces.is_empty() {
        return Diagnostic::error(Code::Chunks, "no chunk holds two samples of its own")
            .remedy("make the chunks longer")
            .fail();
    }
    Ok(cut)
}

fn times(start: f64, end: f64) -> String {
    format!("{} to {} s", rounded(start, 13), rounded(end, 13))
}

fn rows(chunk: &Chunk, recording: &Recording) -> std::ops::Range<usize> {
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

/// Checks chunks that a user gave, and sorts them on the recordings' own times.
fn on_own_times(
    mut chunks: Vec<Chunk>,
    recordings: &[Recording],
    cut: &mut Cut,
) -> Result<Vec<Chunk>> {
    let describe = |chunk: &Chunk| match chunk.name.as_str() {
        "" => format!("the stretch from {}", times(chunk.start, chunk.end)),
        name => format!("chunk `{name}` ({})", times(chunk.start, chunk.end)),
    };
    let fault = |message: String, remedy: &str| {
        Diagnostic::error(Code::Chunks, message)
            .remedy(remedy)
            .fail()
    };
    if let Some(chunk) = chunks
        .iter()
        .find(|chunk| !(chunk.start < chunk.end && chunk.weight > 0.0 && chunk.weight.is_finite()))
    {
        return fault(
            format!("{} is not valid", describe(chunk)),
            "give it an end after its start, and a weight above zero",
        );
    }
    chunks.sort_by(|a, b| a.start.total_cmp(&b.start));
    if let Some(pair) = chunks.windows(2).find(|pair| pair[1].start < pair[0].end) {
        return fault(
            format!("{} overlaps {}", describe(&pair[0]), describe(&pair[1])),
            "let each start where the one before ends, or later",
        );
    }
    let origin = recordings[0].clock_origin;
    let moved: Vec<Chunk> = chunks
        .iter()
        .map(|chunk| Chunk {
            start: chunk.start - origin,
            end: chunk.end - origin,
            ..chunk.clone()
        })
        .collect();
    let count = |chunks: &[Chunk]| {
        chunks
            .iter()
            .map(|chunk| samples(chunk, recordings))
            .sum::<usize>()
    };
    let (own, source) = (count(&chunks), count(&moved));
    // A sample more or less is luck, and no sign of the other clock.
    let is_source_clock = source > own + own / 100 + chunks.len();
    if origin.abs() > 0.1 && own.min(source) > 0 {
        let clock = if is_source_clock {
            "on the source's own clock"
        } else {
            "as seconds from the first sample"
        };
        cut.findings.push(
            Diagnostic::note(
                Code::Chunks,
                format!(
                    "the chunks' times are read {clock}; the source's clock starts at {} s",
                    rounded(origin, 9)
                ),
            )
            .file(&recordings[0].source),
        );
    }
    let placed = if is_source_clock {
        moved
    } else {
        chunks.clone()
    };
    let first = recordings
        .iter()
        .map(|recording| recording.time[0])
        .fold(f64::INFINITY, f64::min);
    let last = recordings
        .iter()
        .map(|recording| recording.time[recording.time.len() - 1])
        .fold(f64::NEG_INFINITY, f64::max);
    let slack = 2.0 * median_step(&recordings[0].time);
    for (chunk, given) in placed.iter().zip(&chunks) {
        let extent = format!("the recording runs from {}", times(first, last));
        if samples(chunk, recordings) < 2 {
            return fault(
                format!("{} holds fewer than two samples: {extent}", describe(given)),
                "give its times as `usdtune convert` prints them",
            );
        }
        if chunk.start < first - slack || chunk.end.is_finite() && chunk.end > last + slack {
            cut.findings.push(
                Diagnostic::warning(
                    Code::Chunks,
                    format!("{} is cut short: {extent}", describe(given)),
                )
                .file(&recordings[0].source),
            );
        }
    }
    Ok(placed)
}

impl Piece {
    fn new(mut chunk: Chunk, recording: Recording) -> Self {
        (chunk.start, chunk.end) = (recording.time[0], recording.time[recording.time.len() - 1]);
        if chunk.name.is_empty() {
            chunk.name.clone_from(&recording.name);
        }
        Self { chunk, recording }
    }
}

/// Holds out the end of `pieces` for validation: whole pieces where that comes near the share,
/// and else the end of one. Changes nothing and returns false if either part would be shorter
/// than `min_seconds`.
pub fn hold_out_end(pieces: &mut Vec<Piece>, train_fraction: f64, min_seconds: f64) -> bool {
    let total: f64 = pieces.iter().map(|piece| piece.recording.duration()).sum();
    let target = (1.0 - train_fraction) * total;
    let is_enough = |held: f64| held.min(total - held) >= min_seconds.max(SAME_INSTANT);
    // The piece in which the holdout would start, and the time after it.
    let (mut index, mut after) = (pieces.len() - 1, 0.0);
    while index > 0 && after + pieces[index].recording.duration() < target {
        after += pieces[index].recording.duration();
        index -= 1;
    }
    let mut whole = [
        (index + 1, after),
        (index, after + pieces[index].recording.duration()),
    ];
    whole.sort_by(|a, b| (a.1 - target).abs().total_cmp(&(b.1 - target).abs()));
    let first_held = match whole
        .into_iter()
        .find(|&(_, held)| is_enough(held) && (0.5..=2.0).contains(&(held / target)))
    {
        Some((first_held, _)) => first_held,
        None => {
            let Piece { chunk, recording } = &pieces[index];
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
                Piece::new(
                    chunk,
                    recording.slice(format!("{}, {name}", recording.name), rows),
                )
            };
            let parts = [part("start", 0..row), part("end", row..rows)];
            pieces.splice(index..=index, parts);
            index + 1
        }
    };
    pieces[first_held..]
        .iter_mut()
        .for_each(|piece| piece.chunk.role = Role::Validation);
    true
}
