//! Finds a dataset's signals, and the joint of each of their values.

use serde_json::Value;

use super::Dataset;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::telemetry::mapping::{ColumnKey, Mapping};
use crate::telemetry::names::folded;
use crate::telemetry::normalize::bodies::named_part;
use crate::telemetry::raw::{BodyGroup, Column, POSE_PARTS, ReadLog, Signal, numbered_names};
use crate::telemetry::read::parquet::{Matrix, Table};

const POSES: &[&str] = &["observation.ee_pose", "observation.end_effector_pose"];
const FEATURES: [(Signal, &[&str]); 13] = [
    (
        Signal::Position,
        &[
            "observation.state",
            "observation.qpos",
            "observation/position",
        ],
    ),
    (
        Signal::Velocity,
        &[
            "observation.velocity",
            "observation.dq",
            "observation.qvel",
            "observation/velocity",
        ],
    ),
    (
        Signal::Effort,
        &[
            "observation.torque",
            "observation.effort",
            "observation/torque",
        ],
    ),
    (
        Signal::Command,
        &["action", "action.position", "action/position"],
    ),
    (
        Signal::VelocityCommand,
        &["action.velocity", "action.dq", "action/velocity"],
    ),
    (
        Signal::EffortCommand,
        &[
            "action.torque",
            "action.effort",
            "action.tau",
            "action/torque",
        ],
    ),
    (Signal::Kp, &["action.kp"]),
    (Signal::Kd, &["action.kd"]),
    (BodyGroup::Orientation.signal(), &[]),
    (BodyGroup::Gyroscope.signal(), &[]),
    (BodyGroup::Accelerometer.signal(), &[]),
    (BodyGroup::Pose.signal(), POSES),
    (
        Signal::Body(POSE_PARTS),
        &["observation.contact_force", "observation.contact_forces"],
    ),
];

/// The recognised features of one file.
#[derive(Default)]
pub struct Features {
    pub matrices: Vec<Matrix>,
    /// For each column: its matrix, and its place in that one's rows.
    pub channels: Vec<(usize, usize, Column)>,
    /// Joint names that were made up.
    pub unnamed: Vec<String>,
    /// The joints of the positions: as the dataset names them, if it does, and as they are to be called.
    own_names: Vec<String>,
    joints: Vec<String>,
}

impl Features {
    /// The joint of each of a signal's `count` values, given the dataset's `names` for them.
    fn joints_of(
        &mut self,
        signal: Signal,
        names: Vec<String>,
        count: usize,
        mapping: &Mapping,
    ) -> Vec<String> {
        let (listed, is_named) = (&mapping.joint_names, names.len() == count);
        match signal {
            Signal::Position => {
                self.joints = if !listed.iter().all(|name| names.contains(name)) {
                    listed.clone()
                } else if is_named {
                    names.clone()
                } else {
                    self.unnamed = numbered_names(count);
                    self.unnamed.clone()
                };
                self.own_names = names;
                self.joints.clone()
            }
            _ if signal.is_held() && !mapping.command_joint_names.is_empty() => {
                mapping.command_joint_names.clone()
            }
            _ if is_named && self.own_names.len() == self.joints.len() => {
                let renamed = |name: String| {
                    self.own_names
                        .iter()
                        .position(|own| *own == name)
                        .map_or(name, |at| self.joints[at].clone())
                };
                names.into_iter().map(renamed).collect()
            }
            _ if is_named => names,
            _ => self.joints.clone(),
        }
    }
}

impl Dataset {
    pub(super) fn features(
        &self,
        table: &Table,
        mapping: &Mapping,
        log: &mut ReadLog,
    ) -> Result<Features> {
        let mut features = Features::default();
        let mut read = Vec::new();
        for (signal, usual) in FEATURES {
            let keys = mapping.columns(signal);
            let requested = !keys.is_empty();
            let found = self.find(table, usual, keys)?;
            if found.is_empty()
                && signal == Signal::Position
                && self
                    .find(table, POSES, &mapping.end_effector_pose_columns)?
                    .is_empty()
            {
                return self.missing_feature(usual[0]).fail();
            }
            let source = name_list(found.iter().map(|(feature, _)| feature));
            let (mut places, mut names) = (Vec::new(), Vec::new());
            for (feature, matrix) in found {
                places.extend((0..matrix.width).map(|place| (features.matrices.len(), place)));
                let own = self.names(&feature, matrix.width);
                names.extend(own.iter().map(|name| native_name(name, mapping)));
                features.matrices.push(matrix);
                read.push(feature);
            }
            let count = places.len();
            let columns: Vec<Column> = match signal {
                _ if count == 0 => continue,
                Signal::Body(_)
                    if names.len() == count
                        && names.iter().all(|name| named_part(name, &names).is_some()) =>
                {
                    let parts = names.iter().filter_map(|name| named_part(name, &names));
                    parts
                        .map(|(body, part)| Column::new(body, part, true))
                        .collect()
                }
                Signal::Body(first) => match BodyGroup::of(first) {
                    BodyGroup::Force => {
                        Column::of_bodies(first, count.next_multiple_of(3)).collect()
                    }
                    group => Column::of_bodies(first, group.parts().len()).collect(),
                },
                _ => features
                    .joints_of(signal, names, count, mapping)
                    .iter()
                    .map(|name| column(name, signal, requested))
                    .collect(),
            };
            if columns.len() == count {
                features.channels.extend(
                    places
                        .into_iter()
                        .zip(columns)
                        .map(|((matrix, place), column)| (matrix, place, column)),
                );
                continue;
            }
            let message = format!(
                "`{source}` has {count} values where {} are expected",
                columns.len()
            );
            if requested || matches!(signal, Signal::Position | Signal::Command) {
                return Diagnostic::error(Code::Shape, message)
                    .remedy(
                        "name its values as `joint_names` or `command_joint_names` in a mapping",
                    )
                    .fail();
            }
            log.add(Diagnostic::warning(
                Code::Shape,
                message + ", and is not read",
            ));
        }
        self.report(&features, &read, mapping, log);
        Ok(features)
    }

    /// Names the features that are not `read`, and those that a robot's driver is known to ignore.
    fn report(&self, features: &Features, read: &[String], mapping: &Mapping, log: &mut ReadLog) {
        let all = self.info["features"].as_object().into_iter().flatten();
        let unused = all.filter(|(name, feature)| {
            (name.starts_with("observation") || name.starts_with("action"))
                && feature["dtype"]
                    .as_str()
                    .is_some_and(|kind| kind.starts_with("float"))
                && !read.contains(name)
        });
        let unused = name_list(unused.map(|(name, _)| name));
        if !unused.is_empty() {
            let remedy = "to read one, name it under a `…_columns` key in a mapping";
            log.add(
                Diagnostic::note(
                    Code::UnusedSignals,
                    format!("these features are not read: {unused}"),
                )
                .remedy(remedy),
            );
        }
        let is_beyond_positions = |(.., column): &(usize, usize, Column)| {
            column.signal.is_command()
                && column.signal != Signal::Command
                && !mapping.ignores(column.signal)
        };
        if folded(self.robot_type()).contains("openarm")
            && features.channels.iter().any(is_beyond_positions)
        {
            let message = "the actions' velocities and torques are read as commands, but LeRobot's own OpenArm driver sends only their positions";
            let remedy = "if that driver was used, write `ignore_signals: [velocity_command, effort_command]` in a mapping";
            log.add(Diagnostic::warning(Code::CommandKind, message).remedy(remedy));
        }
    }

    /// All of the mapping's features, or else the first of the usual ones that the file has.
    fn find(
        &self,
        table: &Table,
        usual: &[&str],
        keys: &[ColumnKey],
    ) -> Result<Vec<(String, Matrix)>> {
        for &feature in usual.iter().filter(|_| keys.is_empty()) {
            if let Some(matrix) = table.column(feature)? {
                return Ok(vec![(feature.to_owned(), matrix)]);
            }
        }
        let mapped = keys.iter().map(|key| {
            let feature = match key {
                ColumnKey::Name(name) => name.clone(),
                ColumnKey::Index(index) => index.to_string(),
            };
            let matrix = table
                .column(&feature)?
                .ok_or_else(|| self.missing_feature(&feature))?;
            Ok((feature, matrix))
        });
        mapped.collect()
    }

    /// The names of a feature's values, which may be nested in a list or under a key such as `motors`.
    fn names(&self, feature: &str, width: usize) -> Vec<String> {
        fn flatten(value: &Value, names: &mut Vec<String>) {
            match value {
                Value::String(name) => names.push(name.clone()),
                Value::Array(items) => items.iter().for_each(|item| flatten(item, names)),
                Value::Object(groups) => groups.values().for_each(|group| flatten(group, names)),
                _ => {}
            }
        }
        let mut names = Vec::new();
        flatten(&self.info["features"][feature]["names"], &mut names);
        if names.len() == width {
            names
        } else {
            Vec::new()
        }
    }

    fn missing_feature(&self, feature: &str) -> Diagnostic {
        let features = self.info["features"]
            .as_object()
            .into_iter()
            .flat_map(|features| features.keys());
        Diagnostic::error(
            Code::MissingColumn,
            format!(
                "the dataset has no `{feature}`; its features are {}",
                name_list(features)
            ),
        )
        .remedy("name the features as `position_columns` and `command_columns` in a mapping")
    }
}

/// A joint's name for its position, and the native CSV's for a part of Unitree's IMU.
fn native_name(name: &str, mapping: &Mapping) -> String {
    // A mapping may know a joint by its whole name.
    let mut known = (mapping.joints.keys()).chain(&mapping.joint_names);
    if name.ends_with(".q") && known.any(|own| own == name) {
        return name.to_owned();
    }
    let imu = [("imu.quat.", 'q'), ("imu.gyro.", 'w'), ("imu.accel.", 'a')];
    let part = imu
        .iter()
        .find_map(|(start, kind)| Some(format!("imu.{kind}{}", name.strip_prefix(start)?)));
    part.unwrap_or_else(|| {
        (name.strip_suffix(".pos").or(name.strip_suffix(".q")))
            .unwrap_or(name)
            .to_owned()
    })
}

/// Some robots put `elbow.vel` and `elbow.torque` beside `elbow.pos` in one feature.
fn column(name: &str, signal: Signal, requested: bool) -> Column {
    let other = name.rsplit_once('.').and_then(|(joint, end)| {
        let signal = match (end, signal.is_held()) {
            ("vel" | "dq", false) => Signal::Velocity,
            ("vel" | "dq", true) => Signal::VelocityCommand,
            ("torque" | "effort" | "tau", false) => Signal::Effort,
            ("torque" | "effort" | "tau", true) => Signal::EffortCommand,
            ("kp", _) => Signal::Kp,
            ("kd", _) => Signal::Kd,
            _ => return None,
        };
        Some((joint, signal))
    });
    let (name, signal) = other.unwrap_or((name, signal));
    Column::new(name, signal, requested)
}
