//! What turns a command into effort.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::Bounds;
use super::network::Network;

/// Where an actuator's gains live.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    /// A `PhysicsDriveAPI` on the joint.
    Drive,
    /// An `MjcActuator` that is a position servo.
    MjcServo,
    /// An `MjcActuator` that is a motor: its command is an effort.
    MjcMotor,
    NewtonActuator,
}

/// One limit on an actuator's effort. They apply in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Clamp {
    /// The place of [`Actuator::effort_range`] in the order.
    Range,
    /// A motor whose effort falls with speed.
    DcMotor {
        /// Effort at standstill.
        stall_effort: f64,
        /// rad/s or m/s at which no effort is left.
        free_speed: f64,
        max_effort: f64,
    },
    /// Rows of position (rad or m, ascending) and largest effort, interpolated linearly.
    ByPosition(Vec<(f64, f64)>),
}

/// `effort = constant + gain·command + stiffness·error + integral_gain·∫error − damping·velocity`,
/// then the clamps. All values are at the joint, after any gear.
#[derive(Clone, Debug, PartialEq)]
pub struct Actuator {
    pub owner: Owner,
    /// The prim that holds the gains.
    pub path: String,
    /// Effort per rad or m.
    pub stiffness: f64,
    /// Effort·s per rad or m.
    pub damping: f64,
    /// Effort per rad·s or m·s.
    pub integral_gain: f64,
    /// Bound on the integrated error, rad·s or m·s.
    pub integral_limit: f64,
    pub constant_effort: f64,
    /// Effort per unit of command: a motor's gain, and zero for a position controller.
    pub command_gain: f64,
    /// Commands are clamped to this first.
    pub command_range: Bounds,
    pub effort_range: Bounds,
    pub clamps: Vec<Clamp>,
    /// Commands arrive this many steps late.
    pub delay_steps: u32,
    /// The part of one more step of delay that a search is trying. An asset has none.
    pub delay_fraction: f64,
    /// The effort is computed once a step and applied as it is, outside the integrator.
    pub explicit: bool,
    /// The gains are per unit of inertia: a PhysX `acceleration` drive.
    pub per_inertia: bool,
    /// Takes the place of the law, before the clamps. The gains are then zero.
    pub network: Option<Arc<Network>>,
}

impl Actuator {
    /// An actuator with zero gains and no limits.
    pub fn new(owner: Owner, path: &str) -> Self {
        Self {
            owner,
            path: path.to_owned(),
            stiffness: 0.0,
            damping: 0.0,
            integral_gain: 0.0,
            integral_limit: f64::INFINITY,
            constant_effort: 0.0,
            command_gain: 0.0,
            command_range: Bounds::NONE,
            effort_range: Bounds::NONE,
            clamps: vec![Clamp::Range],
            delay_steps: 0,
            delay_fraction: 0.0,
            explicit: owner == Owner::NewtonActuator,
            per_inertia: false,
            network: None,
        }
    }

    /// Whether a position command makes it move the joint.
    pub fn follows_position(&self) -> bool {
        self.stiffness > 0.0 || self.integral_gain > 0.0 || self.network.is_some()
    }
}

/// Effort that a robot's firmware adds to its controller's, from its own model of the robot.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Feedforward {
    #[default]
    None,
    /// What holds the links up at their present positions
    Gravity,
    /// What the commanded motion takes: gravity, Coriolis and inertial efforts
    InverseDynamics,
}
