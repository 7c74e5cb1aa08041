//! The kinds of signal that are compared.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identify::experiment::Experiment;
use crate::model::Domain;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Position,
    Velocity,
    Torque,
    /// A link's position in m and orientation in rad.
    EndEffectorPose,
    /// What surfaces apply to a link, N, averaged over some hundredths of a second.
    ContactForce,
}

impl Signal {
    pub const ALL: [Self; 5] = [
        Self::Position,
        Self::Velocity,
        Self::Torque,
        Self::EndEffectorPose,
        Self::ContactForce,
    ];

    /// The one that decides for these experiments.
    pub fn primary(experiments: &[Experiment]) -> Self {
        let has_joints = |experiment: &Experiment| !experiment.recording.joints.is_empty();
        if !experiments.is_empty() && !experiments.iter().any(has_joints) {
            Self::EndEffectorPose
        } else if experiments
            .iter()
            .any(|experiment| experiment.domain == Domain::Motion)
        {
            Self::Position
        } else {
            Self::Torque
        }
    }

    pub fn is_of_a_joint(self) -> bool {
        matches!(self, Self::Position | Self::Velocity | Self::Torque)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Position => "position",
            Self::Velocity => "velocity",
            Self::Torque => "torque",
            Self::EndEffectorPose => "end_effector_pose",
            Self::ContactForce => "contact_force",
        })
    }
}

/// One series of outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel {
    pub signal: Signal,
    /// The joint; for a pose or a force, the link.
    pub subject: usize,
    /// Whether there is a measurement to compare it with.
    pub measured: bool,
}
