//! The user's say in how much each kind of signal counts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identify::residual::Signal;

/// How residuals are weighed against each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    pub position: f64,
    pub velocity: f64,
    /// Counts only where the meaning of recorded efforts is declared.
    pub torque: f64,
    pub end_effector_pose: f64,
    /// Counts only in a replay with contact.
    pub contact_force: f64,
    /// Divide each joint's residuals by their own noise first. Otherwise they count in SI units.
    pub by_noise: bool,
    /// Let outliers count linearly rather than squared.
    pub robust: bool,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            position: 1.0,
            velocity: 0.25,
            torque: 1.0,
            end_effector_pose: 1.0,
            contact_force: 1.0,
            by_noise: true,
            robust: true,
        }
    }
}

impl Weights {
    pub fn of(&self, signal: Signal) -> f64 {
        match signal {
            Signal::Position => self.position,
            Signal::Velocity => self.velocity,
            Signal::Torque => self.torque,
            Signal::EndEffectorPose => self.end_effector_pose,
            Signal::ContactForce => self.contact_force,
        }
    }
}
