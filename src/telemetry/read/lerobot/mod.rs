//! LeRobot datasets, versions 2.0, 2.1 and 3.0.
//!
//! Rows are split by their own `episode_index`. The metadata on episodes is not read, since
//! converters leave it pointing at the wrong files.

mod features;
mod units;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

pub use self::units::servo_family;

use super::parquet::{Matrix, Table, damaged};
use super::source::has_ending;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::document::Document;
use crate::roots;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::normalize::joints::NamedJoint;
use crate::telemetry::provenance::Clock;
use crate::telemetry::raw::{
    Column, RawRecording, ReadLog, file_name, gather, into_series, sorting_order,
};

pub struct Dataset {
    root: PathBuf,
    info: Value,
}

/// The rows of one episode, which may come from several files.
#[derive(Default)]
struct Episode {
    frames: Vec<f64>,
    /// Empty if the dataset has no `timestamp`.
    stamps: Vec<f64>,
    columns: Vec<Column>,
    unnamed: Vec<String>,
}

impl Dataset {
    pub fn open(root: &Path, log: &mut ReadLog) -> Result<Self> {
        let path = root.join("meta/info.json");
        let document = Document::read(&path, Code::DatasetDescription)?;
        log.read(&path);
        let version = document.value["codebase_version"].as_str().unwrap_or("v2");
        if !version.trim_start_matches('v').starts_with(['2', '3']) {
            return document
                .fault_at(
                    &["codebase_version"],
                    &format!("it has version {version}, and versions 2.0, 2.1 and 3.0 can be read"),
                )
                .remedy("convert the dataset with LeRobot's scripts")
                .fail();
        }
        Ok(Self {
            root: root.to_owned(),
            info: document.value,
        })
    }

    pub fn check_units(
        &self,
        raw: &RawRecording,
        joints: &[NamedJoint],
        mapping: &Mapping,
    ) -> Result<()> {
        units::check(self.robot_type(), raw, joints, mapping)
    }

    pub fn robot_type(&self) -> &str {
        self.info["robot_type"].as_str().unwrap_or_default()
    }

    /// The wanted episodes, or all, from one data file or from all.
    pub fn read(
        &self,
        only: Option<&Path>,
        wanted: &[u64],
        mapping: &Mapping,
        log: &mut ReadLog,
    ) -> Result<Vec<RawRecording>> {
        let data = self.root.join("data");
        roots::permit(&data)?;
        let walk = walkdir::WalkDir::new(data).max_depth(4).sort_by_file_name();
        let found = walk
            .into_iter()
            .flatten()
            .map(walkdir::DirEntry::into_path)
            .filter(|path| has_ending(path, &[".parquet"]) && !file_name(path).starts_with('.'));
        let files: Vec<PathBuf> =
            only.map_or_else(|| found.collect(), |file| vec![file.to_owned()]);
        let mut episodes = BTreeMap::new();
        let mut present = std::collections::BTreeSet::new();
        for file in &files {
            let mut read = || {
                let table = Table::open(file)?;
                let mut rows: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
                let numbers = table.column("episode_index")?;
                for (row, number) in numbers
                    .iter()
                    .flat_map(|numbers| &numbers.values)
                    .enumerate()
                {
                    rows.entry(*number as u64).or_default().push(row);
                }
                if numbers.is_none() {
                    // Then each file is an episode.
                    let digits: String = file_name(file)
                        .chars()
                        .filter(char::is_ascii_digit)
                        .collect();
                    rows.insert(digits.parse().unwrap_or(present.len() as u64), Vec::new());
                }
                present.extend(rows.keys().copied());
                rows.retain(|number, _| wanted.is_empty() || wanted.contains(number));
                if !rows.is_empty() {
                    log.read(file);
                    self.add_rows(&table, rows, &mut episodes, mapping, log)?;
                }
                Ok(())
            };
            read().map_err(|error: crate::diagnostic::Error| error.in_file(file))?;
        }
        if present.is_empty() {
            return Diagnostic::error(Code::NoRecording, "the dataset has no frames under data/")
                .remedy("download its Parquet files too")
                .fail();
        }
        if let Some(missing) = wanted.iter().find(|number| !present.contains(number)) {
            return Diagnostic::error(
                Code::MissingEpisode,
                format!("the dataset has no episode {missing}"),
            )
            .remedy(format!(
                "choose among {}",
                name_list(present.iter().map(u64::to_string))
            ))
            .fail();
        }
        if let Some(total) = self.info["total_episodes"]
            .as_u64()
            .filter(|&total| wanted.is_empty() && only.is_none() && total > present.len() as u64)
        {
            log.add(Diagnostic::note(
                Code::MissingEpisode,
                format!(
                    "{} of the dataset's {total} episodes are on the disk",
                    present.len()
                ),
            ));
        }
        episodes
            .into_iter()
            .map(|(number, episode)| self.finish(number, episode, mapping, log))
            .collect()
    }

    /// An episode with no rows listed has all of the table's.
    fn add_rows(
        &self,
        table: &Table,
        rows: BTreeMap<u64, Vec<usize>>,
        episodes: &mut BTreeMap<u64, Episode>,
        mapping: &Mapping,
        log: &mut ReadLog,
    ) -> Result<()> {
        let features = self.features(table, mapping, log)?;
        let (matrices, channels) = (&features.matrices, &features.channels);
        let frames = table
            .column("frame_index")?
            .map_or_else(|| table.column("index"), |frames| Ok(Some(frames)))?;
        let stamps = table.column("timestamp")?;
        let count = matrices[0].rows();
        let is_uneven = matrices.iter().any(|matrix| matrix.rows() != count)
            || frames
                .iter()
                .chain(&stamps)
                .any(|matrix| matrix.values.len() != count);
        if is_uneven || rows.values().flatten().any(|&row| row >= count) {
            return Err(damaged("its columns differ in length"));
        }
        for (number, mut rows) in rows {
            if rows.is_empty() {
                rows.extend(0..count);
            }
            let episode = episodes.entry(number).or_insert_with(|| Episode {
                columns: channels.iter().map(|(.., column)| column.clone()).collect(),
                unnamed: features.unnamed.clone(),
                ..Episode::default()
            });
            if episode.columns.len() != channels.len()
                || !episode.frames.is_empty() && episode.stamps.is_empty() != stamps.is_none()
            {
                return Err(damaged(format!(
                    "episode {number} has other columns in another file"
                )));
            }
            episode.frames.extend(rows.iter().map(|&row| {
                frames
                    .as_ref()
                    .map_or(row as f64, |frames| frames.values[row])
            }));
            episode.stamps.extend(
                stamps
                    .iter()
                    .flat_map(|stamps| gather(&stamps.values, &rows)),
            );
            for (column, (matrix, place, _)) in episode.columns.iter_mut().zip(channels) {
                let Matrix { width, values } = &matrices[*matrix];
                column
                    .values
                    .extend(rows.iter().map(|row| values[row * width + place]));
            }
        }
        Ok(())
    }

    fn finish(
        &self,
        number: u64,
        mut episode: Episode,
        mapping: &Mapping,
        log: &mut ReadLog,
    ) -> Result<RawRecording> {
        let name = format!("{}, episode {number}", file_name(&self.root));
        if episode.frames.iter().any(|frame| frame.is_nan()) {
            return Err(damaged(format!("a frame of episode {number} has no index")));
        }
        if let Some(order) = sorting_order(&episode.frames) {
            let columns = episode.columns.iter_mut().map(|column| &mut column.values);
            for values in columns
                .chain([&mut episode.frames, &mut episode.stamps])
                .filter(|values| !values.is_empty())
            {
                *values = gather(values, &order);
            }
        }
        let fps = self.info["fps"]
            .as_f64()
            .filter(|fps| (1e-3..1e9).contains(fps));
        let count_at = |rate: f64| {
            episode
                .frames
                .iter()
                .map(|frame| (frame - episode.frames[0]) / rate)
                .collect::<Vec<f64>>()
        };
        // 32-bit stamps that only repeat the frame's number are better worked out again.
        let is_counted = |fps: &f64| {
            episode
                .stamps
                .iter()
                .zip(count_at(*fps))
                .all(|(stamp, time)| {
                    (stamp - episode.stamps[0] - time).abs() <= 1e-6 + 2e-7 * stamp.abs()
                })
        };
        let time = match mapping.rate_hz.or(fps.filter(is_counted)) {
            Some(rate) => {
                log.provenance.clock = Clock::Synthetic;
                let message = format!(
                    "times are frame numbers at {rate} per second, not measurements; delay, damping and inertia depend on that rate"
                );
                log.add(match mapping.rate_hz {
                    Some(_) => Diagnostic::note(Code::SyntheticTime, message),
                    None => Diagnostic::warning(Code::SyntheticTime, message)
                        .remedy("if the true rate differs, give it as `rate_hz` in a mapping"),
                });
                count_at(rate)
            }
            None if !episode.stamps.is_empty()
                && episode.stamps.is_sorted()
                && episode.stamps.iter().all(|t| t.is_finite()) =>
            {
                let per_second = mapping.time_unit.map_or(1.0, |unit| unit.per_second());
                episode
                    .stamps
                    .iter()
                    .map(|stamp| stamp / per_second)
                    .collect()
            }
            None => {
                return Diagnostic::error(Code::TimeOrder, format!("episode {number} has no timestamps that rise with its frames, and no rate that fits them"))
                    .remedy("give the rate as `rate_hz` in a mapping")
                    .fail();
            }
        };
        let is_listed = |column: &Column| {
            !column.signal.is_of_joint()
                || mapping.joint_names.is_empty()
                || mapping.joint_names.contains(&column.subject)
        };
        episode.columns.retain(is_listed);
        Ok(RawRecording {
            series: into_series("the dataset", time, episode.columns, log)?,
            name,
            unnamed: episode.unnamed,
            torque_semantics: serde_json::from_value(self.info["torque_semantics"].clone()).ok(),
            ..RawRecording::default()
        })
    }
}
