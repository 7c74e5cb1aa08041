//! Chunks from the logs that a collection script leaves beside its recording.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::chunk::{Chunk, Cut, Role, samples};
use super::plan::PlannedCommands;
use super::read::source::{folder_of, has_ending, run_folder};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::document::{Document, read_text};
use crate::model::Recording;
use crate::roots;

const MAX_EVENT_BYTES: u64 = 16 << 20;
/// Seconds from the recording's first sample.
const ELAPSED: &str = "elapsed_time";
const CLOCKS: [&str; 4] = ["ros_time_sec", "wall_time", "monotonic_time", ELAPSED];
/// The first word found in a phase's name and purpose gives its excitation.
const EXCITATIONS: [(&str, &str); 9] = [
    ("prbs", "PRBS"),
    ("chirp", "chirp"),
    ("step", "step"),
    ("static", "gravity"),
    ("hold", "gravity"),
    ("sine", "sine"),
    ("sweep", "sine"),
    ("gravity", "gravity"),
    ("contact", "contact"),
];

/// The chunks that a manifest lists, if it is one that lists chunks.
pub fn listed_chunks(manifest: &Path, cut: &mut Cut) -> Result<Vec<Chunk>> {
    #[derive(serde::Deserialize)]
    struct Listed {
        chunks: Vec<Chunk>,
    }
    if has_ending(manifest, &[".jsonl"]) {
        return Ok(Vec::new());
    }
    let document = Document::read(manifest, Code::ChunkManifest)?;
    if document.value.get("chunks").is_none() && document.value.get("phases").is_some() {
        return Ok(Vec::new());
    }
    cut.files.push(manifest.to_owned());
    Ok(document.interpret::<Listed>()?.chunks)
}

/// The phases that belong to these recordings, in order; none if there is no log or it is stale.
/// `named` is a log or a manifest that the user named, and so must fit.
pub fn find(recordings: &[Recording], named: Option<&Path>, cut: &mut Cut) -> Result<Vec<Chunk>> {
    let folder = named.map_or_else(|| run_folder(&recordings[0].source), folder_of);
    let (mut events, mut manifest) = (
        folder.join("phase_events.jsonl"),
        folder.join("collection_manifest.json"),
    );
    match named {
        Some(file) if has_ending(file, &[".jsonl"]) => events = file.to_owned(),
        Some(file) => manifest = file.to_owned(),
        None if !(roots::may_search(&folder) && events.is_file()) => return Ok(Vec::new()),
        None => {}
    }
    let text = read_text(&events, "log of phase events", MAX_EVENT_BYTES)?;
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let parsed = lines
        .clone()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let entries: Vec<Event> = parsed.filter_map(|entry| Event::new(&entry)).collect();
    let described = if manifest.is_file() {
        Document::read(&manifest, Code::CollectionManifest)?.value
    } else {
        Value::Null
    };
    let described: HashMap<&str, &Value> = described["phases"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|phase| Some((phase["name"].as_str()?, phase)))
        .collect();

    let candidates = (0..CLOCKS.len()).rev().map(|clock| {
        let origin = match CLOCKS[clock] {
            ELAPSED => -recordings[0].time[0],
            _ => recordings[0].clock_origin,
        };
        (clock, phases(&entries, clock, &described, origin))
    });
    let planned = phases(&entries, CLOCKS.len() - 1, &described, 0.0);
    let commands = planned.iter().map(|phase| {
        PlannedCommands::deserialize(described.get(&*phase.name)?.get("commands")?).ok()
    });
    let (found, message) = match commands
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
    {
        Some(commands) => (
            by_commands(&planned, &commands, recordings),
            "the recording does not have the commands of the plan in this log",
        ),
        None => (
            (candidates.filter(|(_, chunks)| fits(chunks, recordings)))
                .max_by_key(|(_, chunks)| chunks.len())
                .map(|(clock, chunks)| (chunks, format!("their `{}`", CLOCKS[clock]))),
            "the phases in this log do not fit the recording's times on any clock",
        ),
    };
    let Some((mut chunks, method)) = found else {
        if named.is_some() {
            return Diagnostic::error(Code::StalePhases, message)
                .file(&events)
                .remedy("name the log of this recording")
                .fail();
        }
        cut.findings.push(
            Diagnostic::warning(
                Code::StalePhases,
                format!("{message}, so it is taken to be another recording's"),
            )
            .file(&events),
        );
        return Ok(Vec::new());
    };
    chunks.retain(|chunk| samples(chunk, recordings) >= 2);
    chunks.sort_by(|a, b| a.start.total_cmp(&b.start));
    if let Some(pair) = chunks
        .windows(2)
        .find(|pair| pair[1].start < pair[0].end - 1e-3)
    {
        return Diagnostic::error(
            Code::Chunks,
            format!("phases `{}` and `{}` overlap", pair[0].name, pair[1].name),
        )
        .file(&events)
        .remedy("correct the log, or list the chunks in a run spec")
        .fail();
    }
    let mut message = format!(
        "the recording is cut into {} phases by {method}",
        chunks.len()
    );
    if let skipped @ 1.. = lines.count() - entries.len() {
        message += &format!("; {skipped} lines are no start or end of a phase");
    }
    cut.findings
        .push(Diagnostic::note(Code::Phases, message).file(&events));
    cut.files
        .extend([events, manifest].into_iter().filter(|file| file.is_file()));
    Ok(chunks)
}

/// Puts each of a plan's phases where the recordings have its commands, and says where that is.
fn by_commands(
    planned: &[Chunk],
    commands: &[PlannedCommands],
    recordings: &[Recording],
) -> Option<(Vec<Chunk>, String)> {
    let locate = |parts: &[Recording]| {
        let mut found: Vec<Chunk> = Vec::new();
        for (phase, commands) in planned.iter().zip(commands) {
            let taken: Vec<[f64; 2]> = found.iter().map(|chunk| [chunk.start, chunk.end]).collect();
            if let Some(start) = commands.find(parts, &taken) {
                found.push(Chunk {
                    start,
                    end: start + phase.end - phase.start,
                    ..phase.clone()
                });
            }
        }
        found
    };
    // Chunks apply to every episode of a dataset, so all must agree.
    let mut episodes = recordings
        .chunk_by(|a, b| a.time[a.time.len() - 1] < b.time[0])
        .map(locate);
    let mut chunks = episodes.next()?;
    let agrees = |others: Vec<Chunk>| {
        others.len() == chunks.len()
            && (others.iter().zip(&chunks))
                .all(|(a, b)| a.name == b.name && (a.start - b.start).abs() < 0.1)
    };
    if chunks.is_empty() || !episodes.all(agrees) {
        return None;
    }
    chunks.sort_by(|a, b| a.start.total_cmp(&b.start));
    for index in 1..chunks.len() {
        chunks[index - 1].end = chunks[index - 1].end.min(chunks[index].start);
    }
    let starts = chunks.iter().map(|chunk| {
        format!(
            "`{}` from {} s",
            chunk.name,
            rounded((chunk.start * 1e3).round() / 1e3 + 0.0, 7)
        )
    });
    let mut method = format!("the plan's commands: {}", name_list(starts));
    let missing = planned
        .iter()
        .filter(|phase| chunks.iter().all(|chunk| chunk.name != phase.name));
    let missing = name_list(missing.map(|phase| format!("`{}`", phase.name)));
    if !missing.is_empty() {
        // Otherwise most of the recording would be left out, though it may be the missing phase.
        let rows: usize = recordings
            .iter()
            .map(|recording| recording.time.len())
            .sum();
        let inside: usize = chunks.iter().map(|chunk| samples(chunk, recordings)).sum();
        let has_training = chunks.iter().any(|chunk| chunk.role == Role::Train);
        if !has_training && 2 * inside < rows {
            return None;
        }
        method += &format!(", and no {missing}");
    }
    // A recording of the validation phase alone is for whatever it was given for.
    if chunks.iter().all(|chunk| chunk.role == Role::Validation) {
        chunks.iter_mut().for_each(|chunk| chunk.role = Role::Train);
    }
    Some((chunks, method))
}

struct Event {
    phase: String,
    is_end: bool,
    split: Option<String>,
    /// By [`CLOCKS`], s.
    times: [Option<f64>; CLOCKS.len()],
}

impl Event {
    fn new(entry: &Value) -> Option<Self> {
        Some(Self {
            phase: entry["phase"].as_str()?.to_owned(),
            is_end: ["start", "end"]
                .iter()
                .position(|event| entry["event"] == *event)?
                == 1,
            split: entry["split"]
                .as_str()
                .filter(|split| !split.is_empty())
                .map(str::to_owned),
            times: CLOCKS.map(|clock| entry[clock].as_f64()),
        })
    }
}

/// Pairs each end with the start before it, on one clock.
fn phases(
    events: &[Event],
    clock: usize,
    described: &HashMap<&str, &Value>,
    origin: f64,
) -> Vec<Chunk> {
    let (mut open, mut seen, mut chunks) = (HashMap::new(), HashMap::new(), Vec::new());
    for event in events {
        let (name, Some(time)) = (event.phase.as_str(), event.times[clock]) else {
            continue;
        };
        if !event.is_end {
            open.insert(name, (time, event));
        } else if let Some((start, opening)) = open.remove(name).filter(|(start, _)| *start < time)
        {
            let told = |key: &str| described.get(name).and_then(|phase| phase[key].as_str());
            let split = event
                .split
                .as_deref()
                .or(opening.split.as_deref())
                .or(told("split"))
                .unwrap_or_default()
                .to_lowercase();
            let is_held_out = ["val", "hold", "test"]
                .iter()
                .any(|word| split.starts_with(word));
            let label = match seen
                .entry(name)
                .and_modify(|count| *count += 1)
                .or_insert(1)
            {
                1 => name.to_owned(),
                count => format!("{name}_{count}"),
            };
            let mut chunk = Chunk::new(
                &label,
                if is_held_out {
                    Role::Validation
                } else {
                    Role::Train
                },
                start - origin,
                time - origin,
            );
            let words = format!("{name} {}", told("purpose").unwrap_or_default()).to_lowercase();
            if let Some((_, excitation)) = EXCITATIONS.iter().find(|(word, _)| words.contains(word))
            {
                chunk.excitation = (*excitation).to_owned();
            }
            chunks.push(chunk);
        }
    }
    chunks
}

/// The phases cover half of the recordings, and half of their own time lies inside them.
fn fits(chunks: &[Chunk], recordings: &[Recording]) -> bool {
    let overlap = |chunk: &Chunk, recording: &Recording| {
        (chunk.end.min(recording.time[recording.time.len() - 1])
            - chunk.start.max(recording.time[0]))
        .max(0.0)
    };
    let inside: f64 = chunks
        .iter()
        .flat_map(|chunk| {
            recordings
                .iter()
                .map(move |recording| overlap(chunk, recording))
        })
        .sum();
    2.0 * inside >= recordings.iter().map(Recording::duration).sum()
        && 2.0 * inside >= chunks.iter().map(|chunk| chunk.end - chunk.start).sum()
}
