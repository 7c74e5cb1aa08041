//! What a user chooses about how a stage is read.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{ActuatorRuntime, Engine, Stepping};

/// How to read a stage.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StageOptions {
    /// A prim of the robot, or one above it. Needed only when the stage has several robots.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub robot: Option<String>,
    /// The variant to select in each named set. `/prim/path:set` names the set of one prim.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variants: BTreeMap<String, String>,
    /// Seconds. By default that of an earlier tuning for this engine, or else the scene's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestep: Option<f64>,
    /// Physics steps within one step. By default those of an earlier tuning, or else 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub substeps: Option<u32>,
    /// By default that of an earlier tuning; else `physx` if the asset has only PhysX's
    /// schemas; else `newton`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub engine: Option<Engine>,
    pub actuator_runtime: ActuatorRuntime,
    /// Read and step the asset as Isaac Lab does.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub isaac_lab: bool,
    /// Ignore the substeps, the actuator runtime and `isaac_lab` that an earlier tuning recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub forget_conventions: bool,
}

impl StageOptions {
    /// These options with all of `stepping`, so that a stage is read so whatever it remembers.
    pub fn fixed_to(&self, stepping: &Stepping) -> Self {
        Self {
            engine: Some(stepping.engine),
            timestep: Some(stepping.timestep),
            ..self.with_conventions_of(stepping)
        }
    }

    /// These options with the conventions of `stepping`, whatever a stage remembers. Two stages
    /// that are compared have to be read alike.
    pub fn with_conventions_of(&self, stepping: &Stepping) -> Self {
        Self {
            substeps: Some(stepping.substeps),
            actuator_runtime: stepping.runtime,
            isaac_lab: stepping.isaac_lab,
            forget_conventions: true,
            ..self.clone()
        }
    }
}
