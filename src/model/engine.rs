//! The engines that an asset can be tuned for, and how they step.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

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
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Engine {
    /// Newton with its MuJoCo solver
    Newton,
    /// MuJoCo's own USD loader, with the implicitfast integrator
    Mujoco,
    /// PhysX articulations, as in Isaac Sim
    Physx,
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.into())
    }
}

/// Which of an asset's controllers run.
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
pub enum ActuatorRuntime {
    /// As an earlier tuning had it, or else each joint's own controller; a joint with two is refused
    #[default]
    Auto,
    /// Drives and servos, inside the integrator; NewtonActuator prims are left out
    ImplicitDrive,
    /// Every joint as an explicit actuator: its NewtonActuator, or else its drive's gains
    NewtonExplicit,
    /// A joint's NewtonActuator where it has one, and its drive elsewhere
    Mixed,
}

/// PhysX's solver settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhysxSolver {
    /// TGS, which integrates in each position iteration; otherwise PGS.
    pub temporal: bool,
    pub position_iterations: u32,
    pub velocity_iterations: u32,
    pub forces_every_iteration: bool,
}

/// How time advances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stepping {
    pub engine: Engine,
    /// s. Commands and explicit actuators update once a step.
    pub timestep: f64,
    /// Physics steps within one step.
    pub substeps: u32,
    pub physx: PhysxSolver,
    /// The actuators' own `explicit` is what the step obeys; this says how they were chosen.
    pub runtime: ActuatorRuntime,
    /// The asset was read as Isaac Lab reads it.
    pub isaac_lab: bool,
}

impl Stepping {
    /// The step of the physics, s.
    pub fn substep(&self) -> f64 {
        self.timestep / f64::from(self.substeps)
    }
}
