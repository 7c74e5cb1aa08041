//! What turns a command into effort.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::Bounds;
use super::control_law::{ControlLaw, Integral, Pd};
use super::engine::Engine;
use super::lag::{Lag, LagKind};
use super::motor::DutyMotor;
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

/// PhysX's limits on a drive: `|effort| + resistance·|speed|` stays within the drive's effort
/// limit, and `|speed| + gradient·|effort|` within `max_speed`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Envelope {
    /// rad/s or m/s.
    pub max_speed: f64,
    /// Speed per unit of effort.
    pub gradient: f64,
    /// Effort per unit of speed.
    pub resistance: f64,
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
    /// With a motor, `law` and `constant_effort` give a duty and not an effort, and the motor's
    /// limits take the place of the clamps.
    pub motor: Option<DutyMotor>,
    pub lag: Option<Lag>,
    /// What the gain of a [`ControlLaw::Motor`] grows by per rad or m, and per rad/s or m/s.
    pub gain_slopes: [f64; 2],
    pub envelope: Option<Envelope>,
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
            motor: None,
            lag: None,
            gain_slopes: [0.0; 2],
            envelope: None,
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

    pub fn exerts_effort(&self) -> bool {
        self.follows_position()
            || self.damping() > 0.0
            || self.command_gain() != 0.0
            || self.constant_effort != 0.0
    }

    /// Whether its effort depends on all earlier steps, so that a replay cannot restart midway.
    pub fn has_state(&self) -> bool {
        self.law.has_state()
            || self.lag.is_some_and(|lag| lag.kind == LagKind::Integrator)
            || self
                .motor
                .as_ref()
                .is_some_and(|motor| motor.supply.has_state())
    }

    /// The effort that one unit of the law's output gives at standstill: 1, unless that is a duty.
    pub fn effort_per_output(&self) -> f64 {
        self.motor.as_ref().map_or(1.0, DutyMotor::stall_effort)
    }

    /// The same actuator with efforts in place of duties. That is exact for a motor on a fixed
    /// voltage whose firmware knows it, as long as it stays below its free speed.
    pub fn in_efforts(&self) -> Self {
        let Some(motor) = &self.motor else {
            return self.clone();
        };
        let stall_effort = motor.stall_effort() * motor.limits.max_duty;
        let mut plain = Self {
            constant_effort: self.constant_effort * motor.stall_effort(),
            clamps: vec![Clamp::DcMotor {
                stall_effort,
                free_speed: stall_effort / motor.back_emf(),
                max_effort: motor.torque_constant * motor.limits.max_current,
            }],
            motor: None,
            ..self.clone()
        };
        plain.law.change_pid(|pd, integral| {
            (pd.stiffness, pd.damping) = (self.stiffness(), self.damping());
            integral.gain = self.integral_gain();
        });
        plain
    }

    /// Whether a velocity command makes it move the joint.
    pub fn follows_velocity(&self) -> bool {
        self.law.as_pid().is_some_and(|(pd, _)| pd.damping > 0.0)
    }

    /// Whether its clamps act on a commanded effort too. Newton and PhysX apply that to a joint
    /// with a drive as a force of its own, beside the drive's.
    pub fn clamps_feedforward(&self, engine: Engine) -> bool {
        self.explicit || self.owner == Owner::MjcMotor || engine == Engine::Mujoco
    }

    /// Effort per rad or m. This and the next three are the terms of [`ControlLaw::linearisation`],
    /// as they act through a motor.
    pub fn stiffness(&self) -> f64 {
        self.law.linearisation().stiffness * self.effort_per_output()
    }

    /// Effort·s per rad or m.
    pub fn damping(&self) -> f64 {
        let back_emf = self.motor.as_ref().map_or(0.0, DutyMotor::back_emf);
        self.law.linearisation().damping * self.effort_per_output() + back_emf
    }

    /// Effort per rad·s or m·s.
    pub fn integral_gain(&self) -> f64 {
        self.law.linearisation().integral_gain * self.effort_per_output()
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

    /// The law's own stiffness and damping, which with a motor give duties.
    pub fn gains(&self) -> (f64, f64) {
        let slopes = self.law.linearisation();
        (slopes.stiffness, slopes.damping)
    }

    /// Sets those of a PD or PID law.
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
