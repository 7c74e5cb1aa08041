//! MuJoCo's activation: a state between an actuator's command and its law.

use std::f64::consts::E;

use strum::{EnumString, IntoStaticStr};

use super::bounds::Bounds;

/// Named as `mjc:dynType` has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum LagKind {
    /// A first-order lag, stepped by Euler's method.
    Filter,
    /// The same, stepped exactly.
    FilterExact,
    /// The command is the activation's rate.
    Integrator,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lag {
    pub kind: LagKind,
    /// s.
    pub time_constant: f64,
    /// The law gets the activation after a step's update, and not the one before it.
    pub is_early: bool,
    /// Of the activation, in the command's unit.
    pub range: Bounds,
}

impl Lag {
    /// The one form that changes nothing at a time constant of zero.
    pub const NONE: Self = Self {
        kind: LagKind::FilterExact,
        time_constant: 0.0,
        is_early: true,
        range: Bounds::NONE,
    };

    /// The share of the activation that is left after a `step`, s.
    pub fn memory(&self, step: f64) -> f64 {
        match self.kind {
            LagKind::Filter => 1.0 - step / self.time_constant,
            LagKind::FilterExact => (-step / self.time_constant).exp(),
            LagKind::Integrator => 1.0,
        }
    }

    /// The time constant, s. Below one `step` an exact filter's effect fades so fast that a search
    /// would find no slope at zero, so there this goes in proportion to the effect.
    pub fn seconds(&self, step: f64) -> f64 {
        if self.kind == LagKind::FilterExact && self.time_constant < step {
            self.memory(step) * E * step
        } else {
            self.time_constant
        }
    }

    /// The inverse of [`Self::seconds`]. Euler's filter overshoots below one step, and stays there.
    pub fn with_seconds(self, seconds: f64, step: f64) -> Self {
        let time_constant = match self.kind {
            LagKind::FilterExact if seconds <= 0.0 => 0.0,
            LagKind::FilterExact if seconds < step => -step / (seconds / (E * step)).ln(),
            _ => seconds.max(step.min(self.time_constant)),
        };
        Self {
            time_constant,
            ..self
        }
    }
}
