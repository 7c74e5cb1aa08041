//! A mapping used backwards, to give a plan the robot's own names, signs and units.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::mapping::Mapping;
use super::names::{Match, find_joint};
use super::normalize::conversion::read_calibration;
use super::normalize::joints::JointMatcher;
use super::raw::{Column, RawRecording, ReadLog, Series, Signal};
use super::read::lerobot::servo_family;
use super::units::Unit;
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::{Articulation, Channels, Recording};
use crate::signal::extremes;

const SIGNALS: [Signal; 3] = [Signal::Position, Signal::Velocity, Signal::Command];

/// One joint as the robot's own software knows it.
struct OwnJoint {
    name: String,
    asset_name: String,
    /// By [`SIGNALS`]: the SI value of its zero, and of one unit more.
    scales: [[f64; 2]; 3],
    /// The ends of a share of travel, beyond which a driver clamps.
    ends: Option<[f64; 2]>,
}

/// The names and units of a robot's own software, in the order of its commands.
pub struct Outbound {
    joints: Vec<OwnJoint>,
    /// The mapping, and what it names.
    pub files: Vec<PathBuf>,
}

/// The names that the mapping lists. Without a list, those that it has entries for, and the
/// asset's for the other joints.
fn own_names(mapping: &Mapping, robot: &Articulation) -> Vec<String> {
    let listed = mapping.listed_names(Signal::Command);
    if !listed.is_empty() {
        return listed.to_vec();
    }
    let mut entries: Vec<_> = mapping
        .joints
        .iter()
        .filter(|(key, _)| !key.contains(['*', '?']))
        .collect();
    // An entry that does not rename may go by the asset's name for a joint that another renames.
    entries.sort_by_key(|(_, entry)| entry.name.is_none());
    let mut names: Vec<Option<&String>> = vec![None; robot.joints.len()];
    let mut others = Vec::new();
    for (key, entry) in entries {
        match find_joint(robot, entry.name.as_ref().unwrap_or(key)) {
            Match::Exact(index) | Match::Loose(index) if names[index].is_none() => {
                names[index] = Some(key)
            }
            Match::Exact(_) | Match::Loose(_) if entry.name.is_none() => {}
            // Matching refuses these, with the reason.
            _ => others.push(key),
        }
    }
    let names = names
        .iter()
        .zip(&robot.joints)
        .map(|(own, joint)| own.unwrap_or(&joint.name));
    names.chain(others).cloned().collect()
}

impl Outbound {
    /// Finds the conversions by reading a zero and a one of every joint, so that they are the very
    /// ones with which a recording is read.
    pub fn read(path: &Path, robot: &Articulation) -> Result<Self> {
        Self::of(&Mapping::read(path)?, path, robot).map_err(|error| error.in_file(path))
    }

    fn of(mapping: &Mapping, path: &Path, robot: &Articulation) -> Result<Self> {
        let mut files = vec![path.to_owned()];
        let mut matcher = JointMatcher {
            robot: Some(robot),
            mapping,
            servos: Default::default(),
        };
        if let Some(file) = &mapping.calibration {
            let file = mapping.locate(file, &mapping.folder);
            matcher.servos = read_calibration(&file, servo_family("", mapping))?;
            if mapping.servo_family.is_none()
                && matcher.servos.values().any(|servo| servo.is_reversed())
            {
                return Diagnostic::error(Code::Mapping, "the calibration reverses a motor, and what that means depends on the kind of servo")
                    .remedy("write `servo_family: sts`, `scs` or `dynamixel` in the mapping")
                    .fail();
            }
            files.push(file);
        }
        let names = own_names(mapping, robot);
        // The states may go by other names than the commands, and have entries of their own.
        let states = mapping
            .joint_names
            .iter()
            .filter(|name| !names.contains(name));
        let columns = (names
            .iter()
            .flat_map(|name| SIGNALS.map(|signal| (name, signal))))
        .chain(states.map(|name| (name, Signal::Effort)));
        let time = Arc::new(vec![0.0, 1.0]);
        let series = columns.map(|(name, signal)| Series {
            origin: name.clone(),
            time: Arc::clone(&time),
            column: Column {
                values: vec![0.0, 1.0],
                ..Column::new(name, signal, true)
            },
        });
        let mut raw = RawRecording {
            series: series.collect(),
            ..RawRecording::default()
        };
        let mut log = ReadLog::default();
        let known = matcher.apply(&mut raw, &mut log)?;
        // A misspelt name would send its joint's commands in the wrong units.
        if let Some(unknown) = log
            .findings
            .iter()
            .find(|finding| finding.code == Code::UnknownJoint)
        {
            return Diagnostic::error(Code::UnknownJoint, unknown.message.clone())
                .remedy("correct those names, or give them `ignore: true` under `joints`")
                .fail();
        }
        let mut joints = Vec::new();
        for name in names {
            let columns = || {
                raw.series
                    .iter()
                    .filter(|series| series.origin == name)
                    .map(|series| &series.column)
            };
            let Some(first) = columns().next() else {
                continue;
            };
            let scale = |signal| {
                let values = &columns().find(|column| column.signal == signal)?.values;
                Some([values[0], values[1] - values[0]])
            };
            let [Some(position), Some(velocity), Some(command)] = SIGNALS.map(scale) else {
                let message = format!(
                    "the mapping gives `{name}` velocity or effort commands, and a plan has positions"
                );
                return Diagnostic::error(Code::Mapping, message)
                    .remedy("play it with a position controller, and take `command_kind` out of the mapping")
                    .fail();
            };
            let unit = known
                .iter()
                .find(|known| known.name == first.subject)
                .and_then(|known| known.settings.unit);
            joints.push(OwnJoint {
                asset_name: first.subject.clone(),
                scales: [position, velocity, command],
                ends: match unit {
                    Some(Unit::Normalized) => Some([-100.0, 100.0]),
                    Some(Unit::Percent) => Some([0.0, 100.0]),
                    _ => None,
                },
                name,
            });
        }
        Ok(Self { joints, files })
    }

    /// The positions, velocities and commands of a plan as the robot would record them.
    pub fn translate(&self, plan: &Recording) -> Result<Recording> {
        let refuse = |message: String, remedy: &str| {
            Diagnostic::error(Code::Mapping, message)
                .file(&self.files[0])
                .remedy(remedy)
                .fail()
        };
        let is_lost = |own: &&Channels| {
            own.command.is_some() && self.joints.iter().all(|joint| joint.asset_name != own.name)
        };
        let lost = name_list(plan.joints.iter().filter(is_lost).map(|own| &own.name));
        if !lost.is_empty() {
            return refuse(
                format!(
                    "the plan commands joints that the mapping ignores or does not list: {lost}"
                ),
                "give them their names there: the plan was checked with all of them driven",
            );
        }
        let mut joints = Vec::new();
        for joint in &self.joints {
            let Some(own) = plan.joint(&joint.asset_name) else {
                continue;
            };
            let [position, velocity, command] = joint.scales.map(|[zero, size]| {
                move |values: &Vec<f64>| {
                    values
                        .iter()
                        .map(|value| (value - zero) / size + 0.0)
                        .collect::<Vec<f64>>()
                }
            });
            let command = own.command.as_ref().map(command);
            let [low, high] = extremes(command.iter().flatten().copied());
            if let Some([least, most]) = joint
                .ends
                .filter(|[least, most]| low < least - 1e-6 || high > most + 1e-6)
            {
                return refuse(
                    format!(
                        "the commands of `{}` run from {} to {}, and its scale from {least} to {most}",
                        joint.name,
                        rounded(low, 4),
                        rounded(high, 4)
                    ),
                    "check its `offset` and its travel; or keep the plan within that travel with --pose and --max-travel",
                );
            }
            joints.push(Channels {
                name: joint.name.clone(),
                position: position(&own.position),
                velocity: own.velocity.as_ref().map(velocity),
                command,
                ..Channels::default()
            });
        }
        Ok(Recording {
            time: plan.time.clone(),
            joints,
            ..Recording::default()
        })
    }
}
