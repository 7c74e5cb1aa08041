//! The units that sources and mappings state.

use std::f64::consts::{PI, TAU};

use schemars::JsonSchema;
use serde::Deserialize;

use super::raw::Signal;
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

/// The size in SI of a unit that a column's title states.
pub fn stated_size(signal: Signal, name: &str) -> Option<f64> {
    let name = name.trim().to_lowercase();
    let length = |name: &str| Some(parse_unit::<Unit>(name)?.measure()?.1);
    let per = |rate: Signal| {
        let (effort, motion) = name.split_once('/')?;
        let motion = motion.trim_matches(['(', ')', ' ']);
        // N·m·s/rad is N·m/(rad/s).
        let (effort, motion) = match effort.strip_suffix('s') {
            Some(effort) => (effort, format!("{motion}/s")),
            None => (effort, motion.to_owned()),
        };
        Some(stated_size(Signal::Effort, effort)? / stated_size(rate, &motion)?)
    };
    match signal {
        Signal::VelocityCommand => stated_size(Signal::Velocity, &name),
        Signal::EffortCommand => stated_size(Signal::Effort, &name),
        Signal::Kp => per(Signal::Position),
        Signal::Kd => per(Signal::Velocity),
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
