//! Cuts recordings into stretches for training and for validation.

use std::path::Path;

use super::chunk::{Chunk, Cut, Role, Segment, rows, samples};
use super::{Telemetry, phases};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::model::Recording;
use crate::signal::median_step;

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
            cut.segments.push(Segment::new(
                Chunk::new("", Role::Train, 0.0, 0.0),
                recording,
            ));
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
                cut.segments.push(Segment::new(
                    chunk.clone(),
                    recording.slice(format!("{}, {label}", recording.name), rows),
                ));
            }
        }
    }
    if cut.segments.is_empty() {
        return Diagnostic::error(Code::Chunks, "no chunk holds two samples of its own")
            .remedy("make the chunks longer")
            .fail();
    }
    Ok(cut)
}

fn times(start: f64, end: f64) -> String {
    format!("{} to {} s", rounded(start, 13), rounded(end, 13))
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
