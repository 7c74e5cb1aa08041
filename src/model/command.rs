//! What a joint's recorded commands mean together.
//!
//! The whole command is `kp·(q* − q) + kd·(v* − v) + feedforward`. A velocity or an effort that
//! stands alone is a mode of control, in which the terms before it are off.

use super::recording::Channels;

impl Channels {
    /// Whether a position, a velocity or an effort was commanded.
    pub fn has_command(&self) -> bool {
        self.command.is_some() || self.velocity_command.is_some() || self.effort_command.is_some()
    }

    pub fn has_gains(&self) -> bool {
        self.kp.is_some() || self.kd.is_some()
    }

    /// Whether the stiffness of the joint's actuator acts: no other was recorded, and the joint is
    /// not controlled by velocity or effort alone.
    pub fn uses_own_stiffness(&self) -> bool {
        self.kp.is_none() && (self.command.is_some() || !self.has_command())
    }

    /// The same for its damping, which acts under velocity control too.
    pub fn uses_own_damping(&self) -> bool {
        self.kd.is_none() && !self.is_effort_controlled()
    }

    pub fn is_velocity_controlled(&self) -> bool {
        self.command.is_none() && self.velocity_command.is_some()
    }

    pub fn is_effort_controlled(&self) -> bool {
        self.command.is_none() && self.velocity_command.is_none() && self.effort_command.is_some()
    }

    /// These measurements, with the commands and gains of `other`.
    pub fn commanded_as(self, other: &Self) -> Self {
        Self {
            name: self.name,
            position: self.position,
            velocity: self.velocity,
            effort: self.effort,
            ..other.clone()
        }
    }
}
