//! How a controller turns a command into effort, before any clamp. `dynamics::control` evaluates it.

use std::sync::Arc;

use super::network::Network;

/// All values are at the joint, after any gear.
#[derive(Clone, Debug, PartialEq)]
pub enum ControlLaw {
    /// `stiffness·error − damping·velocity`, for a position command.
    Pd(Pd),
    /// The same, plus `gain·∫error`.
    Pid(Pd, Integral),
    /// `gain·command − damping·velocity`: the command is an effort.
    Motor {
        /// Effort per unit of command.
        gain: f64,
        /// Effort·s per rad or m.
        damping: f64,
    },
    /// Infers the effort from the history of position errors and velocities.
    Network(Arc<Network>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pd {
    /// Effort per rad or m.
    pub stiffness: f64,
    /// Effort·s per rad or m.
    pub damping: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Integral {
    /// Effort per rad·s or m·s.
    pub gain: f64,
    /// Bound on the integrated error, rad·s or m·s.
    pub limit: f64,
}

impl Integral {
    pub const NONE: Self = Self {
        gain: 0.0,
        limit: f64::INFINITY,
    };
}

/// The derivatives of a law's effort. Each is zero where the law has no such term.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Linearisation {
    /// By the position error.
    pub stiffness: f64,
    /// By the velocity, negated.
    pub damping: f64,
    /// By the integrated position error.
    pub integral_gain: f64,
    /// By a command that is an effort.
    pub command_gain: f64,
}

impl ControlLaw {
    pub fn pd(stiffness: f64, damping: f64) -> Self {
        Self::Pd(Pd { stiffness, damping })
    }

    /// PD where there is no integral term, so that equal laws compare equal.
    pub fn pid(pd: Pd, integral: Integral) -> Self {
        if integral == Integral::NONE {
            Self::Pd(pd)
        } else {
            Self::Pid(pd, integral)
        }
    }

    /// The terms of a PD or PID law.
    #[inline]
    pub fn as_pid(&self) -> Option<(Pd, Integral)> {
        match *self {
            Self::Pd(pd) => Some((pd, Integral::NONE)),
            Self::Pid(pd, integral) => Some((pd, integral)),
            Self::Motor { .. } | Self::Network(_) => None,
        }
    }

    /// Changes the terms of a PD or PID law. Other laws have none, and stay as they are.
    pub fn change_pid(&mut self, change: impl FnOnce(&mut Pd, &mut Integral)) {
        if let Some((mut pd, mut integral)) = self.as_pid() {
            change(&mut pd, &mut integral);
            *self = Self::pid(pd, integral);
        }
    }

    /// A network's derivatives are not known, and are given as zero.
    #[inline]
    pub fn linearisation(&self) -> Linearisation {
        let of_pid = |pd: Pd, integral: Integral| Linearisation {
            stiffness: pd.stiffness,
            damping: pd.damping,
            integral_gain: integral.gain,
            command_gain: 0.0,
        };
        match *self {
            Self::Pd(pd) => of_pid(pd, Integral::NONE),
            Self::Pid(pd, integral) => of_pid(pd, integral),
            Self::Motor { gain, damping } => Linearisation {
                damping,
                command_gain: gain,
                ..Linearisation::default()
            },
            Self::Network(_) => Linearisation::default(),
        }
    }

    /// Whether a position command makes it move the joint.
    pub fn follows_position(&self) -> bool {
        match self {
            Self::Pd(pd) => pd.stiffness > 0.0,
            Self::Pid(pd, integral) => pd.stiffness > 0.0 || integral.gain > 0.0,
            Self::Motor { .. } => false,
            Self::Network(_) => true,
        }
    }

    /// Whether its effort depends on earlier steps, so that a replay cannot restart midway.
    pub fn has_state(&self) -> bool {
        match self {
            Self::Pd(_) | Self::Motor { .. } => false,
            Self::Pid(_, integral) => integral.gain != 0.0,
            Self::Network(_) => true,
        }
    }
}
