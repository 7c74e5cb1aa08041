//! The attributes that hold each value of the parameter table, for each engine. Reading, writing,
//! lint and diff all use these rows.

use strum::VariantArray;

use super::stage::Prim;
use super::units::Unit::{self, Degrees, Effort, EffortPerDegree, EffortPerRadian, Inertia, Ratio};
use super::units::Units;
use crate::model::ParameterType::*;
use crate::model::{Component, Engine, Joint, Stepping};

/// One attribute that holds a value. In its names, `{}` stands for the joint's axis.
#[derive(Debug)]
pub struct Home {
    pub value: Component,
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
const ALL: &[Engine] = Engine::VARIANTS;

const AXIS_API: &str = "PhysxJointAxisAPI:{}";
const DRIVE_API: &str = "PhysicsDriveAPI:{}";
const LIMIT_API: &str = "PhysicsLimitAPI:{}";
const PHYSX_LIMIT_API: &str = "PhysxLimitAPI:{}";

/// An engine, and the way in which it imports a stage.
#[derive(Clone, Copy)]
pub struct Importer {
    pub engine: Engine,
    pub isaac_lab: bool,
}

impl From<Engine> for Importer {
    fn from(engine: Engine) -> Self {
        Self {
            engine,
            isaac_lab: false,
        }
    }
}

impl From<&Stepping> for Importer {
    fn from(stepping: &Stepping) -> Self {
        Self {
            engine: stepping.engine,
            isaac_lab: stepping.isaac_lab,
        }
    }
}

/// What Newton falls back on in Isaac Lab, which gives it PhysX's schema resolver and then MuJoCo's
/// after its own. Neither looks for a schema.
const ISAAC_LAB_FALLBACKS: [&str; 7] = [
    "physxJoint:armature",
    "physxJoint:maxJointVelocity",
    "physxLimit:{}:stiffness",
    "physxLimit:{}:damping",
    "mjc:armature",
    "mjc:frictionloss",
    "mjc:damping",
];

const fn home(
    value: Component,
    attribute: &'static str,
    schema: &'static str,
    unit: Unit,
    readers: &'static [Engine],
    writers: &'static [Engine],
) -> Home {
    Home {
        value,
        attribute,
        schema,
        unit,
        readers,
        writers,
    }
}

/// A joint's passive terms: zero by default, and never negative. A row here is all that it takes
/// for a parameter to be read, written, linted, compared and traced to its layer.
#[rustfmt::skip]
const PASSIVE: &[Home] = &[
    home(JointArmature.first(), "mjc:armature", "MjcJointAPI", Inertia, MUJOCO, NONE),
    home(JointArmature.first(), "newton:armature", "NewtonJointAPI", Inertia, NEWTON_MUJOCO, NEWTON_MUJOCO),
    home(JointArmature.first(), "physxJointAxis:{}:armature", AXIS_API, Inertia, PHYSX, NONE),
    home(JointArmature.first(), "physxJoint:armature", "PhysxJointAPI", Inertia, PHYSX, PHYSX),
    home(JointFriction.first(), "mjc:frictionloss", "MjcJointAPI", Effort, MUJOCO, NONE),
    home(JointFriction.first(), "newton:friction", "NewtonJointAPI", Effort, NEWTON_MUJOCO, NEWTON_MUJOCO),
    home(JointFriction.first(), "physxJointAxis:{}:dynamicFrictionEffort", AXIS_API, Effort, PHYSX, PHYSX),
    home(JointStaticFriction.first(), "physxJointAxis:{}:staticFrictionEffort", AXIS_API, Effort, PHYSX, PHYSX),
    home(JointLoadFriction.first(), "physxJoint:jointFriction", "PhysxJointAPI", Ratio, PHYSX, PHYSX),
    home(JointViscousFriction.first(), "mjc:damping", "MjcJointAPI", EffortPerRadian, MUJOCO, NONE),
    home(JointViscousFriction.first(), "newton:damping", "NewtonJointAPI", EffortPerDegree, NEWTON_MUJOCO, NEWTON_MUJOCO),
    home(JointViscousFriction.first(), "physxJointAxis:{}:viscousFrictionCoefficient", AXIS_API, EffortPerDegree, PHYSX, PHYSX),
    home(JointSpring.first(), "mjc:stiffness", "MjcJointAPI", EffortPerRadian, NEWTON_MUJOCO, NEWTON_MUJOCO),
];

/// Limits and drives, whose defaults and whose owner need code of their own.
#[rustfmt::skip]
const LIMITS_AND_DRIVES: &[Home] = &[
    home(JointVelocityLimit.first(), "newton:velocityLimit", "NewtonJointAPI", Degrees, NEWTON, NEWTON),
    home(JointVelocityLimit.first(), "physxJointAxis:{}:maxJointVelocity", AXIS_API, Degrees, PHYSX, NONE),
    home(JointVelocityLimit.first(), "physxJoint:maxJointVelocity", "PhysxJointAPI", Degrees, PHYSX, PHYSX),
    home(JointLimitSpring.component(0), "newton:limitStiffness", "NewtonJointAPI", EffortPerDegree, NEWTON, NEWTON),
    home(JointLimitSpring.component(0), "newton:{}:limitStiffness", "NewtonJointAPI", EffortPerDegree, NEWTON, NONE),
    home(JointLimitSpring.component(0), "physxLimit:{}:stiffness", PHYSX_LIMIT_API, EffortPerDegree, NONE, NONE),
    home(JointLimitSpring.component(1), "newton:limitDamping", "NewtonJointAPI", EffortPerDegree, NEWTON, NEWTON),
    home(JointLimitSpring.component(1), "newton:{}:limitDamping", "NewtonJointAPI", EffortPerDegree, NEWTON, NONE),
    home(JointLimitSpring.component(1), "physxLimit:{}:damping", PHYSX_LIMIT_API, EffortPerDegree, NONE, NONE),
    home(JointLimits.component(0), "physics:lowerLimit", "", Degrees, ALL, ALL),
    home(JointLimits.component(0), "limit:{}:physics:low", LIMIT_API, Degrees, ALL, ALL),
    home(JointLimits.component(1), "physics:upperLimit", "", Degrees, ALL, ALL),
    home(JointLimits.component(1), "limit:{}:physics:high", LIMIT_API, Degrees, ALL, ALL),
    home(JointStiffness.first(), "drive:{}:physics:stiffness", DRIVE_API, EffortPerDegree, NEWTON_PHYSX, NEWTON_PHYSX),
    home(JointDamping.first(), "drive:{}:physics:damping", DRIVE_API, EffortPerDegree, NEWTON_PHYSX, NEWTON_PHYSX),
    home(ActuatorMaxEffort.first(), "drive:{}:physics:maxForce", DRIVE_API, Effort, NEWTON_PHYSX, NEWTON_PHYSX),
];

/// How the names end of the attributes that hold a parameter on a link, a material or an actuator's
/// prim, or that have no twin on a joint.
#[rustfmt::skip]
pub const ENDINGS: &[(Component, &[&str])] = &[
    (JointStiffness.first(), &["newton:kp", ":gainPrm"]),
    (JointDamping.first(), &["newton:kd", ":biasPrm"]),
    (JointIntegralGain.first(), &["newton:ki"]),
    (ActuatorCommandDelaySeconds.first(), &[":delaySteps"]),
    (ActuatorCommandLagSeconds.first(), &[":dynPrm"]),
    (ActuatorDutyMotor.first(), &["newton:kt", "newton:resistance", ":supplyVoltage"]),
    (ActuatorDutyMotor.component(1), &["newton:kt", "newton:resistance"]),
    (ActuatorMaxCurrent.first(), &[":maxCurrent"]),
    (ActuatorMaxEffort.first(), &[":maxEffort", ":forceRange:min", ":forceRange:max"]),
    (ActuatorDcMotor.first(), &[":saturationEffort", ":velocityLimit", ":maxMotorEffort"]),
    (JointViscousFriction.first(), &["mjc:damping"]),
    (JointSpring.first(), &["mjc:stiffness"]),
    (JointSpring.component(1), &[":springref", ":springlength"]),
    (JointFrictionCreep.first(), &[":solreffriction", ":solimpfriction"]),
    (LinkMass.first(), &["physics:mass"]),
    (LinkCom.first(), &[":centerOfMass"]),
    (LinkInertia.first(), &["newton:inertia", ":diagonalInertia", ":principalAxes"]),
    (MaterialFriction.first(), &[":dynamicFriction"]),
];

/// Every row that suits the joint. An engine takes the first row of a value that it reads and that
/// is authored.
pub fn all_homes(joint: &Joint) -> impl Iterator<Item = &'static Home> {
    (PASSIVE.iter().chain(LIMITS_AND_DRIVES)).filter(|home| home.suits(joint))
}

/// Each passive term once.
pub fn passive_terms() -> impl Iterator<Item = Component> {
    PASSIVE
        .chunk_by(|a, b| a.value == b.value)
        .map(|rows| rows[0].value)
}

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
    fn suits(&self, joint: &Joint) -> bool {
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

pub fn homes(value: Component, joint: &Joint) -> impl Iterator<Item = &'static Home> {
    all_homes(joint).filter(move |home| home.value == value)
}

/// The row from which an importer takes a value.
pub fn source(
    value: Component,
    prim: &Prim,
    joint: &Joint,
    importer: impl Into<Importer>,
) -> Option<&'static Home> {
    let Importer { engine, isaac_lab } = importer.into();
    let is_authored = |home: &&Home| prim.number(&home.attribute(joint)).is_some();
    let own = homes(value, joint)
        .filter(|home| home.is_live(prim, joint, engine))
        .find(|home| home.hides_later_homes() || is_authored(home));
    if own.is_some() || !(isaac_lab && engine == Engine::Newton) {
        return own;
    }
    let named = |&name: &&str| homes(value, joint).find(|home| home.attribute == name);
    ISAAC_LAB_FALLBACKS
        .iter()
        .filter_map(named)
        .find(is_authored)
}

/// What an importer takes for a value, in SI units.
pub fn read(
    value: Component,
    prim: &Prim,
    joint: &Joint,
    importer: impl Into<Importer>,
    units: Units,
) -> Option<f64> {
    source(value, prim, joint, importer)?.authored(prim, joint, units)
}
