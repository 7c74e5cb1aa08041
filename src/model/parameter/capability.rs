//! What an engine must have to hold a value, and the kinds of comparison that can show one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::actuator::Owner;
use crate::model::articulation::Articulation;
use crate::model::engine::Engine;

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

/// What it takes for an asset to hold a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Ready,
    /// The joint's drive or servo must become a `NewtonActuator`.
    AfterPromotion,
    /// Why it cannot, and what to do.
    Never(&'static str, &'static str),
}

/// What a type of value needs of the asset and its engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requirement {
    None,
    /// A link with a mass to start from.
    Mass,
    /// One of these engines; for any other, why not and what to do.
    Engines(&'static [Engine], &'static str, &'static str),
    NewtonActuator,
    MjcServo,
    DutyMotor,
    /// PhysX, and a joint without the frictions that take the place of its load friction.
    NoOtherFriction,
}

impl Requirement {
    /// Why a joint has no place for the value, and what to do.
    pub fn lack(self) -> Support {
        match self {
            Self::MjcServo => Support::Never(
                "only an MjcActuator that is a position servo holds it",
                "tune for --engine mujoco, or select actuator_command_delay_seconds with --promote",
            ),
            Self::DutyMotor => Support::Never(
                "the joint has no duty motor",
                "author a NewtonActuator with NewtonDCMotorAPI, or select actuator_dc_motor",
            ),
            _ => Support::Never(
                "the joint has no controller with such a value",
                "declare the gains that it ran with: --gains KP,KD",
            ),
        }
    }

    /// Whether the joint or link with index `target` meets it.
    pub fn support(self, robot: &Articulation, target: usize) -> Support {
        let engine = robot.stepping.engine;
        match self {
            Self::Mass if robot.links[target].inertia.mass <= 0.0 => {
                Support::Never("the link has no mass to start from", "author a rough mass")
            }
            Self::Engines(engines, reason, remedy) if !engines.contains(&engine) => {
                Support::Never(reason, remedy)
            }
            Self::None | Self::Mass | Self::Engines(..) | Self::MjcServo | Self::DutyMotor => {
                Support::Ready
            }
            Self::NoOtherFriction if engine != Engine::Physx => Support::Never(
                "only PhysX has a friction that grows with load",
                "select joint_friction, or tune for --engine physx",
            ),
            Self::NoOtherFriction => {
                let joint = &robot.joints[target];
                if joint.static_friction + joint.viscous_friction > 0.0 {
                    return Support::Never(
                        "PhysX ignores it on a joint that has static or viscous friction",
                        "select joint_friction, or set those to zero in the asset",
                    );
                }
                Support::Ready
            }
            Self::NewtonActuator => {
                let actuator = robot.joints[target].actuator.as_ref();
                match actuator.map(|actuator| actuator.owner) {
                    Some(Owner::NewtonActuator) => Support::Ready,
                    _ if engine == Engine::Mujoco => Support::Never(
                        "only a NewtonActuator holds it, and MuJoCo ignores those",
                        "tune for --engine newton",
                    ),
                    _ if actuator.is_some_and(|own| own.lag.is_some()) => Support::Never(
                        "only a NewtonActuator holds it, and those have no lag, as this servo does",
                        "select actuator_command_lag_seconds, or set `mjc:dynType` to none",
                    ),
                    Some(Owner::MjcMotor) => Support::Never(
                        "only a NewtonActuator holds it, and those take positions, not efforts",
                        "record position commands and declare the gains: --gains KP,KD",
                    ),
                    _ => Support::AfterPromotion,
                }
            }
        }
    }
}
