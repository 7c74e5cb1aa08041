//! What a layer remembers of how its robot was read and stepped.

use serde::{Deserialize, Serialize};

use super::options::StageOptions;
use super::stage::Stage;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{ActuatorRuntime, Engine, Stepping};

/// The entry `conventions` of a tuning's record. The engine and the step have entries of their own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conventions {
    pub substeps: u32,
    pub actuator_runtime: ActuatorRuntime,
    pub isaac_lab: bool,
}

impl Default for Conventions {
    fn default() -> Self {
        Self {
            substeps: 1,
            actuator_runtime: ActuatorRuntime::Auto,
            isaac_lab: false,
        }
    }
}

pub(super) fn tuned_engine(stage: &Stage) -> Option<Engine> {
    serde_json::from_value(stage.provenance()?.get("engine")?.clone()).ok()
}

/// An entry of the latest tuning's record, if that tuning was for `engine`.
pub(super) fn remembered<'a>(
    stage: &'a Stage,
    engine: Engine,
    key: &str,
) -> Option<&'a serde_json::Value> {
    let record = stage.provenance();
    record
        .filter(|_| tuned_engine(stage) == Some(engine))?
        .get(key)
}

impl Conventions {
    /// What a layer has to record of `stepping`; nothing where all is by default.
    pub fn to_record(stepping: &Stepping) -> Option<Self> {
        let own = Self {
            substeps: stepping.substeps,
            actuator_runtime: stepping.runtime,
            isaac_lab: stepping.isaac_lab,
        };
        (own != Self::default()).then_some(own)
    }

    /// The options' own, and for the rest those that the stage remembers.
    pub(super) fn resolve(stage: &Stage, engine: Engine, options: &StageOptions) -> Result<Self> {
        let record = remembered(stage, engine, "conventions");
        let earlier = match record.filter(|_| !options.forget_conventions) {
            None => Self::default(),
            Some(record) => Self::deserialize(record).map_err(|cause| {
                let message = format!("the conventions of its tuning cannot be read: {cause}");
                Diagnostic::error(Code::InvalidValue, message)
                    .remedy("use the version of usdtune that tuned it, or --forget-conventions")
            })?,
        };
        let isaac_lab = (options.isaac_lab || earlier.isaac_lab) && engine != Engine::Mujoco;
        let actuator_runtime = match options.actuator_runtime {
            ActuatorRuntime::Auto if isaac_lab && !earlier.isaac_lab => {
                ActuatorRuntime::NewtonExplicit
            }
            ActuatorRuntime::Auto => earlier.actuator_runtime,
            given => given,
        };
        Ok(Self {
            substeps: options.substeps.unwrap_or(earlier.substeps),
            actuator_runtime,
            isaac_lab,
        })
    }
}
