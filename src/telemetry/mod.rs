//! Files of recorded motion to [`Recording`]s.
//!
//! `read` has a reader for each format, which gives raw series under the source's own names.
//! `normalize` then names and converts them, and puts them on one clock. `chunking` and `quality`
//! work on the result.

mod chunk;
mod chunking;
mod mapping;
mod names;
mod noise;
mod normalize;
mod outbound;
mod phases;
mod plan;
mod provenance;
mod quality;
mod raw;
mod read;
#[cfg(test)]
mod tests;
mod units;
mod write;

use std::path::{Path, PathBuf};

pub use self::chunk::{Chunk, Role, Segment, hold_out_end};
pub use self::chunking::Chunking;
pub use self::normalize::bodies::check_orientations;
pub use self::normalize::renaming::suggested_joints;
pub use mapping::Mapping;
pub use noise::Noise;
pub use outbound::Outbound;
pub use plan::PlannedCommands;
pub use provenance::{Clock, Provenance};
pub use quality::Quality;
pub use write::{write_csv, write_joined_csv};

use self::normalize::assemble::Assembler;
use self::normalize::joints::JointMatcher;
use self::normalize::{bodies, command_kind, conversion};
use self::provenance::SourceFormat;
use self::raw::{RawRecording, ReadLog};
use self::read::source::Source;
use self::read::{bag, lerobot, source, table};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Recording};

#[derive(Clone, Copy, Debug, Default)]
pub struct LoadOptions<'a> {
    /// The robot whose joints the channels are matched to.
    pub robot: Option<&'a Articulation>,
    pub mapping: Option<&'a Path>,
    /// The episodes of a dataset to read, in place of the mapping's. Other sources have none.
    pub episodes: &'a [u64],
    /// Moves the commands later, s, to correct a log that stamps them early.
    pub command_alignment_seconds: f64,
}

/// What one source holds.
#[derive(Clone, Debug, Default)]
pub struct Telemetry {
    /// At least one.
    pub recordings: Vec<Recording>,
    /// Warnings and assumptions.
    pub findings: Vec<Diagnostic>,
    /// Every file that was read.
    pub files: Vec<PathBuf>,
    pub provenance: Provenance,
}

/// Reads a table, a file of arrays, a ROS 2 bag or a LeRobot dataset. Commands that were not recorded stay absent.
pub fn load(path: &Path, options: &LoadOptions) -> Result<Telemetry> {
    load_and_name(path, options).0
}

/// Also pairs the source's names for its joints with the robot's, as far as reading got.
pub fn load_and_name(
    path: &Path,
    options: &LoadOptions,
) -> (Result<Telemetry>, Vec<(String, Option<String>)>) {
    let mut log = ReadLog::default();
    let recordings = recordings_in(path, options, &mut log).map_err(|error| error.in_file(path));
    let names = std::mem::take(&mut log.names);
    let telemetry = recordings.map(|recordings| gather(recordings, log, path, options));
    (telemetry, names)
}

fn gather(
    recordings: Vec<Recording>,
    mut log: ReadLog,
    path: &Path,
    options: &LoadOptions,
) -> Telemetry {
    log.provenance.samples = recordings
        .iter()
        .map(|recording| recording.time.len())
        .sum();
    log.provenance.command_alignment_seconds = options.command_alignment_seconds;
    let ReadLog {
        mut findings,
        files,
        provenance,
        ..
    } = log;
    findings.extend(provenance.findings());
    for finding in &mut findings {
        finding.file.get_or_insert_with(|| path.to_owned());
    }
    Telemetry {
        recordings,
        findings,
        files,
        provenance,
    }
}

fn recordings_in(path: &Path, options: &LoadOptions, log: &mut ReadLog) -> Result<Vec<Recording>> {
    let (source, mapping) = source_and_mapping(path, options, log)?;
    let mut matcher = JointMatcher {
        robot: options.robot,
        mapping: &mapping,
        servos: Default::default(),
    };
    let mut dataset = None;
    let raws: Vec<RawRecording> = match &source {
        Source::Table(file) => vec![table::read(file, &mapping, log)?],
        Source::Bag(bag) => {
            log.provenance.format = SourceFormat::Ros2Bag;
            vec![bag::read(bag, &mapping, options.robot, log)?]
        }
        Source::Lerobot(root, only) => {
            log.provenance.format = SourceFormat::Lerobot;
            let episodes = if options.episodes.is_empty() {
                &mapping.episodes
            } else {
                options.episodes
            };
            dataset.insert(lerobot::Dataset::open(root, log)?).read(
                only.as_deref(),
                episodes,
                &mapping,
                log,
            )?
        }
    };
    if let Some(file) = &mapping.calibration {
        let file = mapping.locate(file, &mapping.folder);
        let robot_type = dataset.as_ref().map_or("", lerobot::Dataset::robot_type);
        matcher.servos =
            conversion::read_calibration(&file, lerobot::servo_family(robot_type, &mapping))?;
        log.read(&file);
    }
    let (mut recordings, mut known) = (Vec::new(), Vec::new());
    for mut raw in raws {
        bodies::name_bodies(&mut raw, options.robot, &mapping, log)?;
        let joints = matcher.apply(&mut raw, log)?;
        if let Some(dataset) = &dataset {
            dataset.check_units(&raw, &joints, &mapping)?;
        }
        let declared = joints.iter().filter(|known| known.has_unit);
        log.provenance.joints_with_declared_units =
            declared.map(|known| known.name.clone()).collect();
        let command_shift = options.command_alignment_seconds;
        let mut assembler = Assembler {
            source: path,
            mapping: &mapping,
            command_shift,
            log,
        };
        recordings.extend(assembler.assemble(raw, &joints)?);
        known.extend(joints);
    }
    command_kind::settle(&mut recordings, &known, log);
    if recordings.is_empty() {
        return Diagnostic::error(
            Code::SampleCount,
            "the recording has fewer than two usable samples in a row",
        )
        .remedy("record for longer, and check that the joints have positions")
        .fail();
    }
    Ok(recordings)
}

fn source_and_mapping(
    path: &Path,
    options: &LoadOptions,
    log: &mut ReadLog,
) -> Result<(Source, Mapping)> {
    let mut mapping = options
        .mapping
        .map(Mapping::read)
        .transpose()?
        .unwrap_or_default();
    let source = source::detect(path, &mapping)?;
    let mut file = options.mapping.map(Path::to_owned);
    if let (Source::Bag(bag), None) = (&source, &file)
        && let Some(found) = source::topic_map_beside(bag)
    {
        mapping = Mapping::read(&found)?;
        log.add(
            Diagnostic::note(
                Code::Mapping,
                "using the topic map that was saved with the bag",
            )
            .file(&found),
        );
        file = Some(found);
    }
    let Some(file) = file else {
        return Ok((source, mapping));
    };
    log.read(&file);
    // A mapping that has both kinds of key serves both kinds of source.
    let (kind, misplaced) = match (&source, mapping.column_key(), mapping.topic_key()) {
        (Source::Bag(_), Some(key), None) => ("a bag", key),
        (Source::Table(_), None, Some(key)) => ("a table", key),
        (Source::Lerobot(..), None, Some(key)) => ("a LeRobot dataset", key),
        _ => return Ok((source, mapping)),
    };
    Diagnostic::error(
        Code::Mapping,
        format!(
            "the mapping sets `{misplaced}`, but {} is {kind}",
            path.display()
        ),
    )
    .file(file)
    .remedy("use `…_columns` for tables and datasets, and `…_topic` for bags")
    .fail()
}
