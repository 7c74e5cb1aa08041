//! Names the settings that an engine obeys and that the model leaves out.

use super::mass::mass_needs_colliders;
use super::mjc;
use super::reader::Reader;
use crate::diagnostic::Code;
use crate::model::{Articulation, Engine};
use crate::usd::stage::{Prim, Value};

/// The prims of a robot that can hold a setting.
#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Scene,
    /// The prim with the articulation root marker.
    Root,
    Link,
    /// One that a link's mass properties are computed from.
    Collider,
    Joint,
    Tendon,
    MjcActuator,
}

/// When a setting changes the motion.
#[derive(Clone, Copy)]
enum When {
    Off,
    /// It is true, or has a number other than zero.
    Set,
    /// It is a list with an entry.
    Listed,
    Is(&'static str),
    IsNot(f64),
    /// The bound in SI units, and the power of length in the setting's unit.
    Above(f64, i32),
    /// Likewise. A negative value leaves the choice to the engine.
    Below(f64, i32),
}

struct Setting {
    holder: Holder,
    /// A `*` stands for any text.
    attribute: &'static str,
    when: When,
    obeyed_by: &'static [Engine],
    /// Completes "`attribute` …".
    effect: &'static str,
    remedy: &'static str,
    /// The first version that was seen to obey it, if Newton 1.6 does not.
    newton_since: Option<&'static str>,
    /// The robot is not simulated without it.
    is_refused: bool,
}

const fn setting(
    holder: Holder,
    attribute: &'static str,
    when: When,
    obeyed_by: &'static [Engine],
    effect: &'static str,
    remedy: &'static str,
) -> Setting {
    Setting {
        holder,
        attribute,
        when,
        obeyed_by,
        effect,
        remedy,
        newton_since: None,
        is_refused: false,
    }
}

impl Setting {
    const fn since(mut self, version: &'static str) -> Self {
        self.newton_since = Some(version);
        self
    }

    const fn refused(mut self) -> Self {
        self.is_refused = true;
        self
    }

    fn is_named(&self, name: &str) -> bool {
        match self.attribute.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == self.attribute,
        }
    }
}

const NONE: &[Engine] = &[];
const NEWTON: &[Engine] = &[Engine::Newton];
const MUJOCO: &[Engine] = &[Engine::Mujoco];
const PHYSX: &[Engine] = &[Engine::Physx];
const NEWTON_MUJOCO: &[Engine] = &[Engine::Newton, Engine::Mujoco];

const REMOVE: &str = "remove it: fitted values would absorb the difference";
const SWITCH_ON: &str = "set it to true: fitted values would not act as they were validated";
const AUTHOR_MASSES: &str = "remove it, and author the mass properties that you mean";
const MOVE_TO_JOINT: &str = "author it on the joint instead";
const STAY_BELOW: &str = "raise it, or record motion that stays below it";

#[rustfmt::skip]
const SETTINGS: &[Setting] = {
    use Holder::*;
    use When::*;
    &[
        setting(Scene, "mjc:flag:actuation", Off, NEWTON_MUJOCO, "switches drives and servos off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:clampctrl", Off, NEWTON_MUJOCO, "switches control ranges off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:constraint", Off, NEWTON_MUJOCO, "switches friction, limits, mimics and contact off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:damper", Off, NEWTON_MUJOCO, "switches viscous friction off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:equality", Off, NEWTON_MUJOCO, "switches mimics off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:frictionloss", Off, NEWTON_MUJOCO, "switches dry friction off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:limit", Off, NEWTON_MUJOCO, "switches joint limits off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:refsafe", Off, NEWTON_MUJOCO, "lets constraints be stiffer than the step allows", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:spring", Off, NEWTON_MUJOCO, "switches passive springs off", SWITCH_ON).since("1.8"),
        setting(Scene, "mjc:flag:override", Set, MUJOCO, "replaces the parameters of every contact", REMOVE),
        setting(Scene, "mjc:option:actuatorgroupdisable", Listed, MUJOCO, "switches groups of actuators off", "deactivate those actuators instead"),
        setting(Scene, "mjc:option:density", Set, NEWTON_MUJOCO, "adds fluid forces", "set it to 0"),
        setting(Scene, "mjc:option:viscosity", Set, NEWTON_MUJOCO, "adds fluid forces", "set it to 0"),
        setting(Scene, "mjc:option:noslip_iterations", Set, NEWTON_MUJOCO, "takes the creep out of friction", "set it to 0").since("1.9"),
        setting(Scene, "mjc:option:iterations", Below(10.0, 0), NEWTON_MUJOCO, "can stop the constraint solver early", "raise it to 10 or more"),
        setting(Scene, "newton:maxSolverIterations", Below(10.0, 0), MUJOCO, "can stop the constraint solver early", "raise it to 10 or more"),
        setting(Scene, "mjc:option:tolerance", Above(1e-4, 0), NEWTON_MUJOCO, "can stop the constraint solver early", "lower it to 1e-4 or less"),
        setting(Scene, "mjc:compiler:boundMass", Above(1e-4, 0), MUJOCO, "raises the masses below it", AUTHOR_MASSES),
        setting(Scene, "mjc:compiler:boundInertia", Above(1e-7, 2), MUJOCO, "raises the moments of inertia below it", AUTHOR_MASSES),
        setting(Scene, "mjc:compiler:setTotalMass", Above(0.0, 0), MUJOCO, "rescales every mass", AUTHOR_MASSES),
        setting(Scene, "mjc:compiler:inertiaFromGeom", Is("true"), MUJOCO, "replaces mass properties by the colliders'", AUTHOR_MASSES),
        setting(Scene, "newton:joint_drive_gains_scaling", IsNot(1.0), NEWTON, "scales the gains of angular drives", "remove it, and scale the gains themselves"),
        setting(Collider, "newton:massModel", Is("shell"), NEWTON_MUJOCO, "makes the collider hollow", AUTHOR_MASSES),
        setting(Collider, "mjc:shellinertia", Set, MUJOCO, "makes the collider hollow", AUTHOR_MASSES),
        setting(Joint, "mjc:springdamper", Set, NEWTON_MUJOCO, "replaces the joint's spring and viscous friction", "remove it, and author those").since("1.9"),
        setting(Joint, "mjc:actuatorgravcomp", Set, NEWTON_MUJOCO, "counts gravity compensation towards the effort limit", "record motion that stays within that limit"),
        setting(Tendon, "mjc:actuatorfrcrange:max", Set, NEWTON_MUJOCO, "caps the tendon's actuator", "author it as the actuator's mjc:forceRange"),
        setting(MjcActuator, "mjc:armature", Set, NEWTON, "adds armature", MOVE_TO_JOINT).refused().since("1.8"),
        setting(MjcActuator, "mjc:damping", Set, NEWTON, "adds viscous friction", MOVE_TO_JOINT).refused().since("1.8"),
        setting(MjcActuator, "mjc:dampingPoly", Set, NEWTON, "adds friction that grows with powers of the speed", REMOVE).since("1.8"),
        setting(MjcActuator, "mjc:delay", Set, NONE, "delays commands", "for a delay, use a NewtonActuator"),
        setting(Root, "physxArticulation:articulationEnabled", Off, PHYSX, "makes each joint a separate constraint", SWITCH_ON),
        setting(Root, "physxArticulation:sleepThreshold", Above(0.01, 2), PHYSX, "puts the robot to sleep while it moves slowly", "set it to 0"),
        setting(Link, "physxRigidBody:angularDamping", Above(0.051, 0), PHYSX, "slows the link's rotation", "set it to 0"),
        setting(Link, "physxRigidBody:linearDamping", Set, PHYSX, "slows the link", "set it to 0"),
        setting(Link, "physxRigidBody:maxAngularVelocity", Below(1000.0, 0), PHYSX, "caps the link's angular speed", STAY_BELOW),
        setting(Link, "physxRigidBody:maxLinearVelocity", Below(10.0, 1), PHYSX, "caps the link's speed", STAY_BELOW),
        setting(Joint, "physxMimicJoint:*:naturalFrequency", Set, PHYSX, "makes the mimic compliant", "set it to 0"),
    ]
};

impl When {
    /// `length` is the stage's unit, m.
    fn holds(self, value: &Value, length: f64) -> bool {
        // Exporters write the largest float for "no limit".
        let is_set = |number: &f64| *number != 0.0 && number.abs() < 1e30;
        match (self, value) {
            (Self::Off, Value::Number(number)) => *number == 0.0,
            (Self::Set, Value::Number(number)) => is_set(number),
            (Self::Set, Value::Numbers(numbers)) => numbers.iter().any(is_set),
            (Self::Listed, Value::Numbers(numbers)) => !numbers.is_empty(),
            (Self::Is(token), Value::Text(text)) => text == token,
            (Self::IsNot(usual), Value::Number(number)) => *number != usual,
            (Self::Above(bound, power), Value::Number(number)) => {
                number * length.powi(power) > bound
            }
            (Self::Below(bound, power), Value::Number(number)) => {
                (0.0..bound).contains(&(number * length.powi(power)))
            }
            _ => false,
        }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn check_settings(&mut self, robot: &Articulation) {
        for (holder, prim) in self.holders(robot) {
            for (name, attribute) in &prim.attributes {
                let applies = |setting: &&Setting| {
                    let holds = |value| setting.when.holds(value, self.units.length);
                    setting.holder == holder
                        && setting.is_named(name)
                        && attribute.value.as_ref().is_some_and(holds)
                };
                if let Some(setting) = SETTINGS.iter().find(applies) {
                    self.name_setting(prim, name, setting);
                }
            }
        }
    }

    fn holders(&self, robot: &Articulation) -> Vec<(Holder, &'a Prim)> {
        let stage = self.stage;
        let joints = || robot.joints.iter().map(|joint| &joint.path);
        let tendons = || robot.tendons.iter().map(|tendon| &tendon.path);
        let drives_ours = |prim: &&Prim| {
            let target = prim.targets(mjc::TARGET).first();
            joints().chain(tendons()).any(|path| Some(path) == target)
        };
        let bodies = self.prims.bodies.iter().copied();
        let parts = bodies.clone().flat_map(|body| {
            let below = stage.descendants(body).chain([body]);
            below.filter(move |&part| stage.body_of(part) == Some(body))
        });
        let colliders = parts.filter(|&part| mass_needs_colliders(stage, part));

        let mut all = Vec::from_iter(self.scene().map(|scene| (Holder::Scene, scene)));
        all.extend((self.prims.marker).map(|root| (Holder::Root, &stage.prims[root])));
        all.extend(bodies.map(|body| (Holder::Link, &stage.prims[body])));
        all.extend(colliders.map(|part| (Holder::Collider, &stage.prims[part])));
        all.extend(joints().map(|path| (Holder::Joint, self.prim(path))));
        all.extend(tendons().map(|path| (Holder::Tendon, self.prim(path))));
        let actuators = self.of_type(mjc::TYPE).filter(drives_ours);
        all.extend(actuators.map(|prim| (Holder::MjcActuator, prim)));
        all
    }

    fn name_setting(&mut self, prim: &Prim, name: &str, setting: &Setting) {
        let (engine, is_mjc) = (self.engine, name.starts_with("mjc:"));
        let lacks_schema = is_mjc && setting.holder == Holder::Joint && !self.reads_mjc(prim);
        if !setting.obeyed_by.contains(&engine) || lacks_schema {
            // Both of these step with MuJoCo, so a user expects them to obey its settings.
            if is_mjc && engine != Engine::Physx {
                let message = format!("{engine} ignores `{name}`");
                self.warn(prim, Code::IgnoredByEngine, message, setting.remedy);
            }
            return;
        }
        let who = match setting.newton_since.filter(|_| engine == Engine::Newton) {
            Some(version) => format!("Newton {version} and later"),
            None => engine.to_string(),
        };
        let effect = setting.effect;
        if setting.is_refused {
            let what = format!("`{name}` here, which {effect} in {who}");
            self.unsupported(prim, &what, setting.remedy);
        } else {
            let message = format!("`{name}` {effect} in {who}; that is not simulated");
            self.warn(prim, Code::NotSimulated, message, setting.remedy);
        }
    }
}
