//! Which parameters an engine can hold, and which of them a kind of recording can show.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Articulation, Engine, Owner, Parameter, ParameterType};

/// How a recording is compared with a robot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Domain {
    /// Its commands are replayed, and the motion is compared.
    Motion,
    /// The actuator efforts that its motion takes are compared with the measured ones.
    ActuatorTorque,
    /// The same for efforts measured on the links' side of the gears.
    LinkTorque,
}

impl Domain {
    /// Whether a parameter has any effect on the comparison.
    pub fn shows(self, kind: ParameterType) -> bool {
        use ParameterType::*;
        match kind {
            LinkMass | LinkCom | LinkInertia | EncoderOffset => true,
            JointFriction | JointViscousFriction | JointArmature => self != Self::LinkTorque,
            _ => self == Self::Motion,
        }
    }
}

/// What it takes for an asset to hold a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Ready,
    /// The joint's drive or servo must become a `NewtonActuator`.
    AfterPromotion,
    /// Why it cannot, and what to do.
    Never(&'static str, &'static str),
}

impl Parameter {
    /// Whether `robot`, with its engine and its actuators as they run, can hold this value.
    pub fn support(self, robot: &Articulation) -> Support {
        use ParameterType::*;
        let engine = robot.stepping.engine;
        if self.kind.is_inertial() {
            return if robot.links[self.target].inertia.mass > 0.0 {
                Support::Ready
            } else {
                Support::Never("the link has no mass to start from", "author a rough mass")
            };
        }
        if self.kind == MaterialFriction {
            return Support::Ready;
        }
        if self.get(robot).is_none() {
            return Support::Never(
                "the joint has no controller with such a value",
                "declare the gains that it ran with: --gains KP,KD",
            );
        }
        let actuator = robot.joints[self.target].actuator.as_ref();
        let owner = actuator.map(|actuator| actuator.owner);
        match self.kind {
            JointStaticFriction if engine != Engine::Physx => Support::Never(
                "this engine has one value for breakaway and sliding friction",
                "select joint_friction, or tune for --engine physx",
            ),
            JointIntegralGain | ActuatorCommandDelaySeconds | ActuatorDcMotor => match owner {
                Some(Owner::NewtonActuator) => Support::Ready,
                _ if engine == Engine::Mujoco => Support::Never(
                    "only a NewtonActuator holds it, and MuJoCo ignores those",
                    "tune for --engine newton",
                ),
                Some(Owner::MjcMotor) => Support::Never(
                    "only a NewtonActuator holds it, and those take positions, not efforts",
                    "record position commands and declare the gains: --gains KP,KD",
                ),
                _ => Support::AfterPromotion,
            },
            _ => Support::Ready,
        }
    }
}
