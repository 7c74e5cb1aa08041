//! What turns a command into effort.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::Bounds;
use super::control_law::{ControlLaw, Integral, Pd};
use super::engine::Engine;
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

/// A control law, and what stands before and after it. All values are at the joint, after any gear.
#[derive(Clone, Debug, PartialEq)]
pub struct Actuator {
    pub owner: Owner,
    /// The prim that holds the gains.
    pub path: String,
    pub law: ControlLaw,
    /// Added to the effort of any law but a network, before the clamps.
    pub constant_effort: f64,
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
}

impl Actuator {
    /// An actuator with zero gains and no limits.
    pub fn new(owner: Owner, path: &str) -> Self {
        Self {
            owner,
            path: path.to_owned(),
            law: ControlLaw::Pd(Pd::default()),
            constant_effort: 0.0,
            command_range: Bounds::NONE,
            effort_range: Bounds::NONE,
            clamps: vec![Clamp::Range],
            delay_steps: 0,
            delay_fraction: 0.0,
            explicit: owner == Owner::NewtonActuator,
            per_inertia: false,
        }
    }

    /// The efforts that it can exert: its range, and for a motor what its commands reach.
    pub fn effort_reach(&self) -> Bounds {
        match self.owner {
            Owner::MjcMotor => {
                (self.effort_range).intersect(self.command_range.scaled(self.command_gain()))
            }
            Owner::Drive | Owner::MjcServo | Owner::NewtonActuator => self.effort_range,
        }
    }

    /// Whether a position command makes it move the joint.
    pub fn follows_position(&self) -> bool {
        self.law.follows_position()
    }

    /// Whether a velocity command does.
    pub fn follows_velocity(&self) -> bool {
        self.law.as_pid().is_some_and(|(pd, _)| pd.damping > 0.0)
    }

    /// Whether its clamps act on a commanded effort too. Newton and PhysX apply that to a joint
    /// with a drive as a force of its own, beside the drive's.
    pub fn clamps_feedforward(&self, engine: Engine) -> bool {
        self.explicit || self.owner == Owner::MjcMotor || engine == Engine::Mujoco
    }

    /// Effort per rad or m. This and the next three are terms of [`ControlLaw::linearisation`].
    pub fn stiffness(&self) -> f64 {
        self.law.linearisation().stiffness
    }

    /// Effort·s per rad or m.
    pub fn damping(&self) -> f64 {
        self.law.linearisation().damping
    }

    /// Effort per rad·s or m·s.
    pub fn integral_gain(&self) -> f64 {
        self.law.linearisation().integral_gain
    }

    /// Effort per unit of command.
    pub fn command_gain(&self) -> f64 {
        self.law.linearisation().command_gain
    }

    /// Bound on the integrated error, rad·s or m·s.
    #[inline]
    pub fn integral_limit(&self) -> f64 {
        self.law.as_pid().map_or(Integral::NONE, |pid| pid.1).limit
    }

    pub fn network(&self) -> Option<&Network> {
        match &self.law {
            ControlLaw::Network(network) => Some(network),
            ControlLaw::Pd(_) | ControlLaw::Pid(..) | ControlLaw::Motor { .. } => None,
        }
    }

    /// Sets the stiffness and the damping of a PD or PID law.
    pub fn set_gains(&mut self, (stiffness, damping): (f64, f64)) {
        self.law.change_pid(|pd, _| *pd = Pd { stiffness, damping });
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
