//! What a reader hands to the shared path: a source's numbers under the source's names.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Provenance;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::TorqueSemantics;

/// The native CSV's suffixes for a body: its pose, the contact force on it, then the gyroscope and
/// the accelerometer of an IMU.
pub const BODY_PARTS: [&str; 16] = [
    "x", "y", "z", "qx", "qy", "qz", "qw", "fx", "fy", "fz", "wx", "wy", "wz", "ax", "ay", "az",
];
pub const POSE_PARTS: usize = 7;

/// A measurement of a body that is read only whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BodyGroup {
    Pose,
    /// A pose's quaternion, which may stand alone.
    Orientation,
    Force,
    Gyroscope,
    Accelerometer,
}

impl BodyGroup {
    pub const ALL: [Self; 5] = [
        Self::Pose,
        Self::Orientation,
        Self::Force,
        Self::Gyroscope,
        Self::Accelerometer,
    ];

    /// The smallest group that has this index into [`BODY_PARTS`].
    pub fn of(part: usize) -> Self {
        match part {
            ..3 => Self::Pose,
            3..7 => Self::Orientation,
            7..10 => Self::Force,
            10..13 => Self::Gyroscope,
            13.. => Self::Accelerometer,
        }
    }

    /// Indices into [`BODY_PARTS`].
    pub const fn parts(self) -> Range<usize> {
        match self {
            Self::Pose => 0..7,
            Self::Orientation => 3..7,
            Self::Force => 7..10,
            Self::Gyroscope => 10..13,
            Self::Accelerometer => 13..16,
        }
    }

    pub fn is_of_imu(self) -> bool {
        !matches!(self, Self::Pose | Self::Force)
    }

    /// The signal of its first part, which stands for the group where a reader asks for all of it.
    pub const fn signal(self) -> Signal {
        Signal::Body(self.parts().start)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pose => "pose",
            Self::Orientation => "orientation",
            Self::Force => "force",
            Self::Gyroscope => "gyroscope",
            Self::Accelerometer => "accelerometer",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Signal {
    Position,
    Velocity,
    Effort,
    Command,
    VelocityCommand,
    EffortCommand,
    Kp,
    Kd,
    /// An index into [`BODY_PARTS`].
    Body(usize),
}

impl Signal {
    pub const OF_JOINTS: [Self; 4] = [Self::Position, Self::Velocity, Self::Effort, Self::Command];
    pub const COMMANDS: [Self; 3] = [Self::Command, Self::VelocityCommand, Self::EffortCommand];
    /// What a command may hold beside the position target, or in its place.
    pub const REST_OF_COMMAND: [Self; 4] = [
        Self::VelocityCommand,
        Self::EffortCommand,
        Self::Kp,
        Self::Kd,
    ];

    /// In the order of the native CSV.
    pub fn all_of_joints() -> impl Iterator<Item = Self> + Clone {
        Self::OF_JOINTS.into_iter().chain(Self::REST_OF_COMMAND)
    }

    /// A position, velocity or effort that a joint is told to have.
    pub fn is_command(self) -> bool {
        Self::COMMANDS.contains(&self)
    }

    /// Commands and gains hold from their time until the next.
    pub fn is_held(self) -> bool {
        self.is_command() || matches!(self, Self::Kp | Self::Kd)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Position => "position",
            Self::Velocity => "velocity",
            Self::Effort => "effort",
            Self::Command => "command",
            Self::VelocityCommand => "velocity_command",
            Self::EffortCommand => "effort_command",
            Self::Kp => "kp",
            Self::Kd => "kd",
            Self::Body(part) => BODY_PARTS[part],
        }
    }

    pub fn is_of_joint(self) -> bool {
        !matches!(self, Self::Body(_))
    }
}

/// One signal of one joint or body.
#[derive(Clone, Debug)]
pub struct Column {
    pub subject: String,
    pub signal: Signal,
    /// A mapping asked for it, so that doing without it is an error.
    pub requested: bool,
    /// The unit that the source itself states.
    pub unit: Option<String>,
    /// NaN where there is no value.
    pub values: Vec<f64>,
}

impl Column {
    pub fn new(subject: &str, signal: Signal, requested: bool) -> Self {
        Self {
            subject: subject.to_owned(),
            signal,
            requested,
            unit: None,
            values: Vec::new(),
        }
    }

    /// The columns of the mapped group that starts at `first_part`, `count` values in all.
    pub fn of_bodies(first_part: usize, count: usize) -> impl Iterator<Item = Self> {
        let group = BodyGroup::of(first_part);
        let parts = group.parts().len();
        (0..count).map(move |index| {
            let name = match group {
                BodyGroup::Pose => "end_effector".to_owned(),
                BodyGroup::Force if count > parts => format!("contact_{}", index / parts + 1),
                BodyGroup::Force => "contact".to_owned(),
                _ => "imu".to_owned(),
            };
            Self::new(&name, Signal::Body(first_part + index % parts), true)
        })
    }
}

/// A column with its times, which strictly increase.
#[derive(Clone, Debug)]
pub struct Series {
    /// The topic or file, for messages.
    pub origin: String,
    /// s; shared by the columns of one table.
    pub time: Arc<Vec<f64>>,
    pub column: Column,
}

/// Everything that was recorded on one clock: a file, a bag or an episode.
#[derive(Clone, Debug, Default)]
pub struct RawRecording {
    pub name: String,
    pub series: Vec<Series>,
    /// The source's own clock at time zero, s.
    pub clock_origin: f64,
    /// The times are plain seconds, which the user expects to see again.
    pub keeps_times: bool,
    /// Joint names that the reader made up, in the source's order.
    pub unnamed: Vec<String>,
    pub torque_semantics: Option<TorqueSemantics>,
}

/// What reading a source has to tell its caller.
#[derive(Debug, Default)]
pub struct ReadLog {
    pub findings: Vec<Diagnostic>,
    pub files: Vec<PathBuf>,
    pub provenance: Provenance,
    /// The source's names for its joints, each with the robot's joint that it is taken for.
    pub names: Vec<(String, Option<String>)>,
}

impl ReadLog {
    /// Adds a finding once, however many episodes give it.
    pub fn add(&mut self, finding: Diagnostic) {
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn read(&mut self, file: &Path) {
        self.files.push(file.to_owned());
    }
}

/// `q1`, `q2`, …: names for joints that a source only counts.
pub fn numbered_names(count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("q{number}")).collect()
}

pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or(path.as_os_str());
    name.to_string_lossy().into_owned()
}

/// Turns what a log's unwritten memory looks like into NaN, and gives the first row without a value.
pub fn blank_garbage(values: &mut [f64], largest: f64) -> Option<usize> {
    let (mut first, mut previous) = (None, 0.0_f64);
    for (row, value) in values.iter_mut().enumerate() {
        let size = value.abs();
        // A filter that decays gets to subnormal numbers too, but gradually.
        if size <= largest && !(value.is_subnormal() && (previous > 1e-100 || previous == 0.0)) {
            previous = size;
        } else {
            *value = f64::NAN;
            first.get_or_insert(row);
        }
    }
    first
}

/// No joint or body has a value beyond this in any unit.
pub const LARGEST_VALUE: f64 = 1e15;

/// Makes series of columns whose times do not fall. Rows without a time are dropped, and rows
/// that share one become a single row with the first measurement and the last command.
pub fn into_series(
    origin: &str,
    mut time: Vec<f64>,
    mut columns: Vec<Column>,
    log: &mut ReadLog,
) -> Result<Vec<Series>> {
    for column in &mut columns {
        blank_garbage(&mut column.values, LARGEST_VALUE);
    }
    if !time.is_sorted_by(|a, b| a < b) || time.first().is_some_and(|t| t.is_nan()) {
        let rows = time.len();
        let mut conflicts = 0;
        for column in &mut columns {
            let found = collapse(&time, &mut column.values, column.signal.is_held());
            if column.signal == Signal::Position {
                conflicts = conflicts.max(found);
            }
        }
        time.retain(|t| !t.is_nan());
        time.dedup();
        if conflicts > 2.max(rows / 10) {
            let message = format!(
                "{conflicts} of the {rows} samples in {origin} repeat a time with other positions"
            );
            return Diagnostic::error(Code::RepeatedTime, message)
                .remedy(
                    "if the clock is too coarse, export the times with more digits, or set `rate_hz` \
                     (tables) or `time_field: log_time` (bags) in a mapping; if two sources are mixed, record them apart",
                )
                .fail();
        }
        log.provenance.dropped.bad_time += rows - time.len();
    }
    let time = Arc::new(time);
    let series = columns.into_iter().map(|column| Series {
        origin: origin.to_owned(),
        time: Arc::clone(&time),
        column,
    });
    Ok(series.collect())
}

/// Leaves one value for each distinct time, and counts the ones that disagreed with it.
fn collapse(time: &[f64], values: &mut Vec<f64>, last_wins: bool) -> usize {
    let (mut kept, mut conflicts, mut previous) = (0, 0, f64::NAN);
    for (row, &now) in time.iter().enumerate().filter(|(_, t)| !t.is_nan()) {
        let value = values[row];
        if now != previous {
            values[kept] = value;
            kept += 1;
        } else if !value.is_nan() {
            let held = &mut values[kept - 1];
            if held.is_nan() || last_wins {
                *held = value;
            } else if *held != value {
                conflicts += 1;
            }
        }
        previous = now;
    }
    values.truncate(kept);
    conflicts
}

/// The order of rows that sorts `keys`, unless they are sorted already. Ties keep their order.
pub fn sorting_order<T: PartialOrd>(keys: &[T]) -> Option<Vec<usize>> {
    (!keys.is_sorted()).then(|| {
        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by(|&a, &b| {
            keys[a]
                .partial_cmp(&keys[b])
                .unwrap_or(std::cmp::Ordering::Equal)
        });
        order
    })
}

pub fn gather<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
