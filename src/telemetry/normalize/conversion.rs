//! A joint's recorded numbers to SI, by its unit, sign, offset and servo calibration.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::path::Path;

use serde::Deserialize;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::Document;
use crate::telemetry::mapping::{JointMapping, ServoFamily};
use crate::telemetry::raw::{Column, LARGEST_VALUE, Signal, blank_garbage};
use crate::telemetry::units::{Unit, stated_size};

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

    /// What a column holds that the source gives as `signal`.
    pub fn meaning_of(&self, signal: Signal) -> Signal {
        match self.joint.command_kind {
            Some(kind) if signal == Signal::Command => kind.signal(),
            _ => signal,
        }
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
        let per_effort = joint.effort_scale.unwrap_or(1.0);
        let per_position = scale * self.size;
        let (gain, offset) = match (signal, joint.velocity_scale, joint.effort_scale) {
            (Signal::Velocity | Signal::VelocityCommand, Some(scale), _)
            | (Signal::Effort | Signal::EffortCommand, _, Some(scale)) => (sign * scale, 0.0),
            (Signal::Velocity | Signal::VelocityCommand, ..) => (
                sign * scale * size(self.size, is_declared, "velocity_scale")?,
                0.0,
            ),
            (Signal::Effort | Signal::EffortCommand, ..) => {
                (sign * size(1.0, false, "effort_scale")?, 0.0)
            }
            // A gain is an effort per error, and both of those turn round with the joint.
            (Signal::Kp | Signal::Kd, per_velocity, _) => {
                let (own, key, per_error) = match signal {
                    Signal::Kp => (joint.kp_scale, "kp_scale", per_position),
                    _ => (
                        joint.kd_scale,
                        "kd_scale",
                        per_velocity.unwrap_or(per_position),
                    ),
                };
                match own {
                    Some(own) => (own, 0.0),
                    None => (size((per_effort / per_error).abs(), false, key)?, 0.0),
                }
            }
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
    /// In a turn.
    #[serde(skip)]
    steps: f64,
}

impl Servo {
    pub fn is_reversed(self) -> bool {
        self.drive_mode != 0
    }

    /// rad at the two ends of `unit`'s scale. Zero is the middle of a joint's travel, as in
    /// LeRobot's degrees, and the start of a gripper's.
    pub fn range(self, unit: Unit) -> [f64; 2] {
        let travel = (self.range_max - self.range_min) * TAU / self.steps;
        match unit {
            Unit::Percent => [0.0, travel],
            _ if self.drive_mode == 0 => [-travel / 2.0, travel / 2.0],
            _ => [travel / 2.0, -travel / 2.0],
        }
    }
}

pub fn read_calibration(path: &Path, family: ServoFamily) -> Result<BTreeMap<String, Servo>> {
    let document = Document::read(path, Code::CalibrationFile)?;
    let mut servos: BTreeMap<String, Servo> = document.interpret()?;
    for (name, servo) in &mut servos {
        // LeRobot takes a turn to be one step less than the encoder has.
        servo.steps = if family == ServoFamily::Scs {
            1023.0
        } else {
            4095.0
        };
        // A Dynamixel counts the other way itself, so that LeRobot has nothing left to reverse.
        if family == ServoFamily::Dynamixel {
            servo.drive_mode = 0;
        }
        if servo.range_max - servo.range_min > servo.steps + 1.0 {
            let cause = format!(
                "`{name}` travels more than the {} steps of a turn",
                servo.steps
            );
            return document
                .fault_at(&[name], &cause)
                .remedy("set `servo_family` in the mapping; or take that motor out of the file, and give its joint a `range`")
                .fail();
        }
    }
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
