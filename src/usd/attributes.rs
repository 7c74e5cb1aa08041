//! Where each joint parameter lives, for each engine. Reading, writing and lint all use this table.

use super::stage::Prim;
use super::units::{Unit, Units};
use crate::model::{Engine, Joint};

/// A scalar that a joint prim can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Armature,
    Friction,
    StaticFriction,
    LoadFriction,
    ViscousFriction,
    VelocityLimit,
    SpringStiffness,
    LimitStiffness,
    LimitDamping,
    LowerLimit,
    UpperLimit,
    DriveStiffness,
    DriveDamping,
    DriveMaxEffort,
}

/// One attribute that holds a quantity. In its names, `{}` stands for the joint's axis.
#[derive(Debug)]
pub struct Home {
    pub quantity: Quantity,
    attribute: &'static str,
    /// Empty where the prim's type declares the attribute.
    schema: &'static str,
    pub unit: Unit,
    pub readers: &'static [Engine],
    /// The readers for which it is written, even where the asset does not have it yet.
    pub writers: &'static [Engine],
}

const NONE: &[Engine] = &[];
const NEWTON: &[Engine] = &[Engine::Newton];
const MUJOCO: &[Engine] = &[Engine::Mujoco];
const PHYSX: &[Engine] = &[Engine::Physx];
const NEWTON_MUJOCO: &[Engine] = &[Engine::Newton, Engine::Mujoco];
const NEWTON_PHYSX: &[Engine] = &[Engine::Newton, Engine::Physx];
const ALL: &[Engine] = &[Engine::Newton, Engine::Mujoco, Engine::Physx];

const AXIS_API: &str = "PhysxJointAxisAPI:{}";
const DRIVE_API: &str = "PhysicsDriveAPI:{}";
const LIMIT_API: &str = "PhysicsLimitAPI:{}";

/// An engine takes the first row of a quantity that it reads and that is authored.
#[rustfmt::skip]
pub const HOMES: &[Home] = {
    use Quantity::*;
    use Unit::*;
    const fn home(
        quantity: Quantity, attribute: &'static str, schema: &'static str, unit: Unit,
        readers: &'static [Engine], writers: &'static [Engine],
    ) -> Home {
        Home { quantity, attribute, schema, unit, readers, writers }
    }
    &[
        home(Armature, "mjc:armature", "MjcJointAPI", Inertia, MUJOCO, NONE),
        home(Armature, "newton:armature", "NewtonJointAPI", Inertia, NEWTON_MUJOCO, NEWTON_MUJOCO),
        home(Armature, "physxJointAxis:{}:armature", AXIS_API, Inertia, PHYSX, NONE),
        home(Armature, "physxJoint:armature", "PhysxJointAPI", Inertia, PHYSX, PHYSX),
        home(Friction, "mjc:frictionloss", "MjcJointAPI", Effort, MUJOCO, NONE),
        home(Friction, "newton:friction", "NewtonJointAPI", Effort, NEWTON_MUJOCO, NEWTON_MUJOCO),
        home(Friction, "physxJointAxis:{}:dynamicFrictionEffort", AXIS_API, Effort, PHYSX, PHYSX),
        home(StaticFriction, "physxJointAxis:{}:staticFrictionEffort", AXIS_API, Effort, PHYSX, PHYSX),
        home(LoadFriction, "physxJoint:jointFriction", "PhysxJointAPI", Ratio, PHYSX, PHYSX),
        home(ViscousFriction, "mjc:damping", "MjcJointAPI", EffortPerRadian, MUJOCO, NONE),
        home(ViscousFriction, "newton:damping", "NewtonJointAPI", EffortPerDegree, NEWTON_MUJOCO, NEWTON_MUJOCO),
        home(ViscousFriction, "physxJointAxis:{}:viscousFrictionCoefficient", AXIS_API, EffortPerDegree, PHYSX, PHYSX),
        home(VelocityLimit, "newton:velocityLimit", "NewtonJointAPI", Degrees, NEWTON, NEWTON),
        home(VelocityLimit, "physxJointAxis:{}:maxJointVelocity", AXIS_API, Degrees, PHYSX, NONE),
        home(VelocityLimit, "physxJoint:maxJointVelocity", "PhysxJointAPI", Degrees, PHYSX, PHYSX),
        home(SpringStiffness, "mjc:stiffness", "MjcJointAPI", EffortPerRadian, NEWTON_MUJOCO, NEWTON_MUJOCO),
        home(LimitStiffness, "newton:limitStiffness", "NewtonJointAPI", EffortPerDegree, NEWTON, NEWTON),
        home(LimitStiffness, "newton:{}:limitStiffness", "NewtonJointAPI", EffortPerDegree, NEWTON, NONE),
        home(LimitDamping, "newton:limitDamping", "NewtonJointAPI", EffortPerDegree, NEWTON, NEWTON),
        home(LimitDamping, "newton:{}:limitDamping", "NewtonJointAPI", EffortPerDegree, NEWTON, NONE),
        home(LowerLimit, "physics:lowerLimit", "", Degrees, ALL, ALL),
        home(LowerLimit, "limit:{}:physics:low", LIMIT_API, Degrees, ALL, ALL),
        home(UpperLimit, "physics:upperLimit", "", Degrees, ALL, ALL),
        home(UpperLimit, "limit:{}:physics:high", LIMIT_API, Degrees, ALL, ALL),
        home(DriveStiffness, "drive:{}:physics:stiffness", DRIVE_API, EffortPerDegree, NEWTON_PHYSX, NEWTON_PHYSX),
        home(DriveDamping, "drive:{}:physics:damping", DRIVE_API, EffortPerDegree, NEWTON_PHYSX, NEWTON_PHYSX),
        home(DriveMaxEffort, "drive:{}:physics:maxForce", DRIVE_API, Effort, NEWTON_PHYSX, NEWTON_PHYSX),
    ]
};

impl Home {
    pub fn attribute(&self, joint: &Joint) -> String {
        self.attribute.replace("{}", joint.axis_name)
    }

    pub fn schema(&self, joint: &Joint) -> Option<String> {
        (!self.schema.is_empty()).then(|| self.schema.replace("{}", joint.axis_name))
    }

    /// MuJoCo's attributes are `uniform double`; all others are `float`.
    pub fn is_uniform_double(&self) -> bool {
        self.attribute.starts_with("mjc:")
    }

    /// PhysX's per-axis schema hides the joint-wide attributes, even where its own have no value.
    pub fn hides_later_homes(&self) -> bool {
        self.schema == AXIS_API
    }

    /// Limits have one form on revolute and prismatic joints, and another on generic ones.
    pub fn suits(&self, joint: &Joint) -> bool {
        let single_axis = matches!(joint.axis_name, "angular" | "linear");
        match self.schema {
            "" => single_axis,
            LIMIT_API => !single_axis,
            _ => true,
        }
    }

    /// Whether `engine` would see a value here: Newton alone needs no schema for its own
    /// attributes and MuJoCo's.
    pub fn is_live(&self, prim: &Prim, joint: &Joint, engine: Engine) -> bool {
        let lenient = engine == Engine::Newton && self.schema.ends_with("JointAPI");
        self.readers.contains(&engine)
            && (lenient || self.schema(joint).is_none_or(|schema| prim.has(&schema)))
    }

    /// The value here in SI units, whether or not an engine reads it.
    pub fn authored(&self, prim: &Prim, joint: &Joint, units: Units) -> Option<f64> {
        Some(prim.number(&self.attribute(joint))? * units.si(self.unit, joint.kind))
    }
}

impl Quantity {
    pub fn homes(self, joint: &Joint) -> impl Iterator<Item = &'static Home> {
        (HOMES.iter()).filter(move |home| home.quantity == self && home.suits(joint))
    }

    /// The row from which `engine` takes this quantity.
    pub fn source(self, prim: &Prim, joint: &Joint, engine: Engine) -> Option<&'static Home> {
        self.homes(joint)
            .filter(|home| home.is_live(prim, joint, engine))
            .find(|home| home.hides_later_homes() || prim.number(&home.attribute(joint)).is_some())
    }

    /// The value that `engine` takes, in SI units.
    pub fn read(self, prim: &Prim, joint: &Joint, engine: Engine, units: Units) -> Option<f64> {
        self.source(prim, joint, engine)?
            .authored(prim, joint, units)
    }
}
