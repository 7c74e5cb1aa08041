//! Units, signs and offsets: a joint's recorded numbers to SI.

use std::collections::BTreeMap;
use std::f64::consts::{PI, TAU};
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::mapping::JointMapping;
use super::raw::{Column, LARGEST_VALUE, Signal, blank_garbage};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::Document;
use crate::model::JointKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    #[serde(alias = "sec", alias = "second", alias = "seconds")]
    S,
    #[serde(alias = "msec", alias = "millis", alias = "milliseconds")]
    Ms,
    #[serde(
        alias = "µs",
        alias = "μs",
        alias = "usec",
        alias = "micros",
        alias = "microseconds"
    )]
    Us,
    #[serde(alias = "nsec", alias = "nanos", alias = "nanoseconds")]
    Ns,
}

impl TimeUnit {
    pub fn name(self) -> &'static str {
        match self {
            Self::S => "s",
            Self::Ms => "ms",
            Self::Us => "us",
            Self::Ns => "ns",
        }
    }

    pub fn per_second(self) -> f64 {
        match self {
            Self::S => 1.0,
            Self::Ms => 1e3,
            Self::Us => 1e6,
            Self::Ns => 1e9,
        }
    }

    /// The one unit in which `stamp` is a Unix time between 2001 and 2100.
    pub fn of_unix_time(stamp: f64) -> Option<Self> {
        [Self::S, Self::Ms, Self::Us, Self::Ns]
            .into_iter()
            .find(|unit| (1e9..4.1e9).contains(&(stamp / unit.per_second())))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    #[serde(alias = "radian", alias = "radians")]
    Rad,
    #[serde(alias = "degree", alias = "degrees", alias = "°")]
    Deg,
    /// Whole turns.
    #[serde(alias = "turn", alias = "turns", alias = "revolutions")]
    Rev,
    #[serde(alias = "metre", alias = "metres", alias = "meter", alias = "meters")]
    M,
    Cm,
    Mm,
    /// -100 to 100 over the joint's travel.
    #[serde(alias = "normalised")]
    Normalized,
    /// 0 to 100 over the joint's travel.
    Percent,
}

impl Unit {
    /// The kind of joint that it measures and its size in rad or m, unless it is a share of travel.
    pub fn measure(self) -> Option<(JointKind, f64)> {
        match self {
            Self::Rad => Some((JointKind::Revolute, 1.0)),
            Self::Deg => Some((JointKind::Revolute, PI / 180.0)),
            Self::Rev => Some((JointKind::Revolute, TAU)),
            Self::M => Some((JointKind::Prismatic, 1.0)),
            Self::Cm => Some((JointKind::Prismatic, 0.01)),
            Self::Mm => Some((JointKind::Prismatic, 0.001)),
            Self::Normalized | Self::Percent => None,
        }
    }

    pub fn suits(self, kind: JointKind) -> bool {
        self.measure().is_none_or(|(measured, _)| measured == kind)
    }
}

/// A unit from its name in a column's title.
pub fn parse_unit<T: serde::de::DeserializeOwned>(name: &str) -> Option<T> {
    serde_json::from_value(name.trim().to_lowercase().into()).ok()
}

/// One servo in a LeRobot calibration file.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(
    expecting = "a motor with `range_min` and `range_max`; files from before LeRobot 0.2 have none, and their datasets are in degrees"
)]
pub struct Servo {
    #[serde(default)]
    drive_mode: u8,
    range_min: f64,
    range_max: f64,
}

impl Servo {
    /// rad at the two ends of `unit`'s scale. Zero is the middle of a joint's travel, as in
    /// LeRobot's degrees, and the start of a gripper's.
    pub fn range(self, unit: Unit) -> [f64; 2] {
        // LeRobot takes a turn of these 12-bit servos to be 4095 steps.
        let travel = (self.range_max - self.range_min) * TAU / 4095.0;
        match unit {
            Unit::Percent => [0.0, travel],
            _ if self.drive_mode == 0 => [-travel / 2.0, travel / 2.0],
            _ => [travel / 2.0, -travel / 2.0],
        }
    }
}

pub fn read_calibration(path: &Path) -> Result<BTreeMap<String, Servo>> {
    let document = Document::read(path, Code::CalibrationFile)?;
    let servos: BTreeMap<String, Servo> = document.interpret()?;
    match servos
        .iter()
        .find(|(_, servo)| servo.range_max <= servo.range_min)
    {
        Some((name, _)) => document
            .fault_at(&[name], &format!("`{name}` has no travel"))
            .remedy("use the calibration of the follower arm that made the recording")
            .fail(),
        None => Ok(servos),
    }
}

/// The size in SI of a unit that a column's title states.
pub fn stated_size(signal: Signal, name: &str) -> Option<f64> {
    let name = name.trim().to_lowercase();
    let length = |name: &str| Some(parse_unit::<Unit>(name)?.measure()?.1);
    match signal {
        Signal::Velocity if name == "rpm" => Some(TAU / 60.0),
        Signal::Velocity => length(
            ["/s", "/sec", "_s", " per second"]
                .iter()
                .find_map(|end| name.strip_suffix(end))?,
        ),
        Signal::Effort => match super::names::folded(&name).as_str() {
            "nm" | "n" => Some(1.0),
            "mnm" | "nmm" => Some(1e-3),
            "ncm" => Some(1e-2),
            _ => None,
        },
        _ => length(&name),
    }
}

/// Turns one joint's recorded numbers into SI.
#[derive(Clone, Debug)]
pub struct Conversion {
    joint: JointMapping,
    /// rad or m per unit, and at zero.
    size: f64,
    zero: f64,
}

impl Conversion {
    pub fn new(name: &str, joint: &JointMapping) -> Result<Self> {
        let unit = joint.unit.unwrap_or(Unit::Rad);
        let (size, zero) = match (unit.measure(), joint.range) {
            (Some((_, size)), None) => (size, 0.0),
            (None, Some([low, high])) if unit == Unit::Percent => ((high - low) / 100.0, low),
            (None, Some([low, high])) => ((high - low) / 200.0, (low + high) / 2.0),
            (Some(_), Some(_)) => {
                return Diagnostic::error(
                    Code::Mapping,
                    format!("`{name}` has a `range`, but its unit is not a share of travel"),
                )
                .remedy("set its `unit` to `normalized` or `percent`, or remove the range")
                .fail();
            }
            (None, None) => {
                return Diagnostic::error(Code::Mapping, format!("`{name}` is recorded as a share of its travel, and its travel is not known"))
                    .remedy("name the arm's `calibration` file in the mapping, or give the joint a `range: [LOW, HIGH]` in radians")
                    .fail();
            }
        };
        Ok(Self {
            joint: joint.clone(),
            size,
            zero,
        })
    }

    /// Converts a column that holds `signal`. A unit in its title outranks the mapping's `unit`.
    pub fn apply(&self, signal: Signal, column: &mut Column) -> Result<()> {
        let joint = &self.joint;
        let (sign, scale) = (joint.sign.unwrap_or(1.0), joint.scale.unwrap_or(1.0));
        let stated = column
            .unit
            .as_ref()
            .map(|unit| stated_size(signal, unit).ok_or(unit));
        let size = |fallback: f64, is_declared: bool, key: &str| match stated {
            Some(Ok(size)) => Ok(size),
            Some(Err(unit)) if !is_declared => Diagnostic::error(
                Code::Unit,
                format!(
                    "the {} of `{}` is in `{unit}`, whose size is not known",
                    signal.name(),
                    column.subject
                ),
            )
            .remedy(format!(
                "give the joint's `{key}` under `joints` in a mapping"
            ))
            .fail(),
            _ => Ok(fallback),
        };
        let is_declared = joint.unit.is_some() || joint.scale.is_some();
        let (gain, offset) = match (signal, joint.velocity_scale, joint.effort_scale) {
            (Signal::Velocity, Some(scale), _) | (Signal::Effort, _, Some(scale)) => {
                (sign * scale, 0.0)
            }
            (Signal::Velocity, ..) => (
                sign * scale * size(self.size, is_declared, "velocity_scale")?,
                0.0,
            ),
            (Signal::Effort, ..) => (sign * size(1.0, false, "effort_scale")?, 0.0),
            _ => (
                sign * scale * size(self.size, is_declared, "scale")?,
                sign * scale * self.zero + joint.offset.unwrap_or(0.0),
            ),
        };
        if (gain, offset) != (1.0, 0.0) {
            column
                .values
                .iter_mut()
                .for_each(|value| *value = gain * *value + offset);
            blank_garbage(&mut column.values, LARGEST_VALUE);
        }
        Ok(())
    }
}
