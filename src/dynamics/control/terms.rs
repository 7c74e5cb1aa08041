//! The terms of a whole command beside the position target, and the way that each takes to a joint.

use crate::model::{Actuator, Channels, Engine};

/// Where one of a controller's gains comes from.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum GainSource {
    /// Each candidate's actuator.
    #[default]
    Actuator,
    /// The mode of control has no such term.
    Off,
    /// A value per sample.
    Recorded(Vec<f64>),
}

impl GainSource {
    /// The gain at a sample, unless it is the actuator's.
    #[inline(always)]
    pub fn at(&self, sample: usize) -> Option<f64> {
        match self {
            Self::Actuator => None,
            Self::Off => Some(0.0),
            Self::Recorded(gains) => Some(gains[sample]),
        }
    }
}

/// What one node was sent beside its position target. A series has a value per sample.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    /// rad/s or m/s.
    pub velocity: Option<Vec<f64>>,
    /// N·m or N.
    pub effort: Option<Vec<f64>>,
    /// The effort is a force on the joint, which the actuator's clamps do not see.
    pub bypasses_clamps: bool,
    pub stiffness: GainSource,
    pub damping: GainSource,
}

impl Terms {
    /// For the joint that `channels` were recorded of.
    pub fn recorded(channels: &Channels, actuator: Option<&Actuator>, engine: Engine) -> Self {
        let Some(actuator) = actuator else {
            return Self {
                effort: channels.effort_command.clone(),
                bypasses_clamps: channels.effort_command.is_some(),
                ..Self::default()
            };
        };
        // A motor's effort is part of its control, and a network takes only a position.
        if actuator.law.as_pid().is_none() {
            return Self::default();
        }
        let source = |recorded: &Option<Vec<f64>>, uses_own: bool| match recorded {
            Some(gains) => GainSource::Recorded(gains.clone()),
            None if uses_own => GainSource::Actuator,
            None => GainSource::Off,
        };
        Self {
            velocity: channels.velocity_command.clone(),
            effort: channels.effort_command.clone(),
            bypasses_clamps: channels.effort_command.is_some()
                && !actuator.clamps_feedforward(engine),
            stiffness: source(&channels.kp, channels.uses_own_stiffness()),
            damping: source(&channels.kd, channels.uses_own_damping()),
        }
    }

    /// For a joint that a mimic ties to the recorded one, and that moves `ratio` times as far. Its
    /// own actuator is told to go along.
    pub fn mimicked(channels: &Channels, actuator: Option<&Actuator>, ratio: f64) -> Self {
        if actuator.is_none_or(|own| own.law.as_pid().is_none()) {
            return Self::default();
        }
        let source = |is_off: bool| match is_off {
            true => GainSource::Off,
            false => GainSource::Actuator,
        };
        let scaled = |targets: &Vec<f64>| targets.iter().map(|own| ratio * own).collect();
        Self {
            velocity: channels.velocity_command.as_ref().map(scaled),
            stiffness: source(channels.command.is_none() && channels.has_command()),
            damping: source(channels.is_effort_controlled()),
            ..Self::default()
        }
    }

    /// Whether there is no feedback at a sample: only a commanded effort acts.
    #[inline(always)]
    pub fn is_off(&self, sample: usize) -> bool {
        self.stiffness.at(sample) == Some(0.0) && self.damping.at(sample) == Some(0.0)
    }
}
