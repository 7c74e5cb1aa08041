//! The physical values that can be fitted.

use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Articulation, JointKind, Owner};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
#[allow(
    clippy::enum_variant_names,
    reason = "these are the names that users type"
)]
pub enum ParameterType {
    /// Coulomb friction.
    JointFriction,
    /// Passive damping.
    JointViscousFriction,
    JointArmature,
    JointStiffness,
    /// The drive's damping.
    JointDamping,
}

impl ParameterType {
    pub fn unit(self, kind: JointKind) -> &'static str {
        match self {
            Self::JointFriction => kind.pick("N·m", "N"),
            Self::JointViscousFriction | Self::JointDamping => kind.pick("N·m·s/rad", "N·s/m"),
            Self::JointArmature => kind.pick("kg·m²", "kg"),
            Self::JointStiffness => kind.pick("N·m/rad", "N/m"),
        }
    }

    /// Whether it belongs to the joint's actuator.
    pub fn is_gain(self) -> bool {
        matches!(self, Self::JointStiffness | Self::JointDamping)
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value = self.to_possible_value().ok_or(fmt::Error)?;
        f.write_str(value.get_name())
    }
}

/// One value of one robot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parameter {
    /// Index into the robot's joints.
    pub joint: usize,
    pub kind: ParameterType,
}

impl Parameter {
    /// The value in SI units, or `None` where the robot has no place for it.
    pub fn get(self, robot: &Articulation) -> Option<f64> {
        let joint = &robot.joints[self.joint];
        let servo = joint
            .actuator
            .as_ref()
            .filter(|a| a.owner != Owner::MjcMotor);
        match self.kind {
            ParameterType::JointFriction => Some(joint.friction),
            ParameterType::JointViscousFriction => Some(joint.viscous_friction),
            ParameterType::JointArmature => Some(joint.armature),
            ParameterType::JointStiffness => servo.map(|a| a.stiffness),
            ParameterType::JointDamping => servo.map(|a| a.damping),
        }
    }

    /// Changes the value, where [`Self::get`] finds one.
    pub fn set(self, robot: &mut Articulation, value: f64) {
        let joint = &mut robot.joints[self.joint];
        match (self.kind, &mut joint.actuator) {
            (ParameterType::JointFriction, _) => {
                // Breakaway keeps its authored ratio to sliding friction, and is never below it.
                joint.static_friction = if joint.friction > 0.0 {
                    value * (joint.static_friction / joint.friction).max(1.0)
                } else {
                    value.max(joint.static_friction)
                };
                joint.friction = value;
            }
            (ParameterType::JointViscousFriction, _) => joint.viscous_friction = value,
            (ParameterType::JointArmature, _) => joint.armature = value,
            (ParameterType::JointStiffness, Some(actuator)) => actuator.stiffness = value,
            (ParameterType::JointDamping, Some(actuator)) => actuator.damping = value,
            (_, None) => {}
        }
    }
}
