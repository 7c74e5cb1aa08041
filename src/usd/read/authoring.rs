//! Finds what an asset says about its joints and links that its engine does not hear.

use super::reader::Reader;
use super::{mjc, newton};
use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::ParameterType::{
    ActuatorMaxEffort, JointLimitSpring, JointLoadFriction, JointStaticFriction, JointVelocityLimit,
};
use crate::model::{Articulation, Engine, Joint, ParameterType};
use crate::usd::attributes::{Home, all_homes, homes, source};
use crate::usd::stage::{Prim, Value};

/// PhysX's features that change how a joint moves and that have no place in the model.
const UNSUPPORTED_PHYSX: [&str; 2] = ["PhysxTendon", "PhysxForceAPI"];

/// Settings of one engine that mean nothing to the others.
const OF_ONE_ENGINE: [ParameterType; 5] = [
    JointVelocityLimit,
    JointLimitSpring,
    JointStaticFriction,
    JointLoadFriction,
    ActuatorMaxEffort,
];

/// Attributes outside the joint table, and how many numbers each holds.
const MASS_SHAPES: [(&str, usize); 5] = [
    ("physics:mass", 1),
    ("physics:density", 1),
    ("physics:centerOfMass", 3),
    ("physics:diagonalInertia", 3),
    ("physics:principalAxes", 4),
];
const FRAME_SHAPES: [(&str, usize); 4] = [
    ("physics:localPos0", 3),
    ("physics:localPos1", 3),
    ("physics:localRot0", 4),
    ("physics:localRot1", 4),
];

/// Whether a value does something: not zero, and not one of the ways to say "no limit".
fn has_effect(value: f64) -> bool {
    value != 0.0 && value.abs() < 1e30
}

/// Points out the usual cause when one value is 180/π times another.
pub fn degree_hint(a: f64, b: f64) -> &'static str {
    let ratio = (a / b).max(b / a);
    if (ratio.to_radians() - 1.0).abs() < 0.02 {
        "; they are 57.3× apart, as degrees and radians are"
    } else {
        ""
    }
}

impl Reader<'_> {
    pub(super) fn check_authoring(&mut self, robot: &Articulation) {
        for joint in &robot.joints {
            let prim = self.prim(&joint.path);
            for home in all_homes(joint) {
                self.check_shape(prim, &home.attribute(joint), 1);
                self.check_home(prim, joint, home);
            }
            self.check_drive_axes(prim, robot);
            self.check_joint_cap(prim, joint);
        }
        for index in self.prims.members() {
            let prim = &self.stage.prims[index];
            self.check_values(prim);
            self.check_physx_features(prim);
        }
        for prim in self.of_type(newton::TYPE) {
            let is_ours = |target: &String| robot.joints.iter().any(|joint| joint.path == *target);
            if !prim.targets(newton::TARGETS).first().is_some_and(is_ours) {
                continue;
            }
            // Newer schemas may use the same names.
            let is_refused = |found: &Diagnostic| {
                found.code == Code::Unsupported && found.prim.as_ref() == Some(&prim.path)
            };
            if self.findings.iter().any(is_refused) {
                continue;
            }
            for term in newton::TERMS {
                self.check_shape(prim, term.name, 1);
                if prim.number(term.name).is_some_and(has_effect) && !term.is_live(prim) {
                    self.lacks_schema(prim, term.name, term.schemas[0]);
                }
            }
        }
    }

    fn lacks_schema(&mut self, prim: &Prim, name: &str, schema: &str) {
        if prim.deleted_schemas.iter().any(|deleted| deleted == schema) {
            return;
        }
        let message = format!("`{name}` is authored without {schema}");
        let remedy = format!("add {schema} to apiSchemas: engines may ignore the value without it");
        self.warn(prim, Code::MissingSchema, message, &remedy);
        // Which law controls an actuator is its author's choice.
        if !schema.ends_with("ControlAPI") {
            self.mended_by(&prim.path, schema);
        }
    }

    /// A `count` of 1 means a scalar.
    fn check_shape(&mut self, prim: &Prim, name: &str, count: usize) {
        match prim.value(name) {
            None => {}
            Some(Value::Number(number)) if count == 1 && !number.is_nan() => {}
            Some(Value::Numbers(all))
                if count > 1 && all.len() == count && !all.iter().any(|x| x.is_nan()) => {}
            Some(_) if count == 1 => self.invalid(prim, format!("`{name}` is not a number")),
            Some(_) => self.invalid(prim, format!("`{name}` is not {count} numbers")),
        }
    }

    fn check_home(&mut self, prim: &Prim, joint: &Joint, home: &Home) {
        let Some(value) = home.authored(prim, joint, self.units) else {
            return;
        };
        let (name, engine, component) = (home.attribute(joint), self.engine, home.value);
        if let Some(schema) = home.schema(joint).filter(|schema| !prim.has(schema)) {
            if has_effect(value) {
                self.lacks_schema(prim, &name, &schema);
            }
            return;
        }
        if component.kind == JointLoadFriction && value > 0.0 {
            let message =
                format!("`{name}` is a ratio to the load, not an effort, and only physx reads it");
            let remedy = "set it to 0, and use PhysxJointAxisAPI's efforts or newton:friction";
            return self.warn(prim, Code::LegacyFriction, message, remedy);
        }
        // An engine's own actuator takes the place of a drive.
        let is_replaced = component.kind.is_gain() && joint.actuator.is_some();
        if is_replaced || OF_ONE_ENGINE.contains(&component.kind) {
            return;
        }

        let source = source(component, prim, joint, self.importer());
        match source.and_then(|source| Some((source, source.authored(prim, joint, self.units)?))) {
            Some((source, taken)) if !agree(value, taken) => {
                let (other, hint) = (source.attribute(joint), degree_hint(value, taken));
                let [value, taken] = [value, taken].map(|number| rounded(number, 4));
                let message = format!(
                    "`{name}` comes to {value} in SI units, but {engine} takes {taken} from \
                     {other}{hint}"
                );
                self.warn(
                    prim,
                    Code::FormsDisagree,
                    message,
                    "make them agree, or remove one",
                );
            }
            None if has_effect(value) => {
                let written =
                    || homes(component, joint).find(|other| other.writers.contains(&engine));
                let remedy = match source.or_else(written).map(|own| own.attribute(joint)) {
                    Some(own) => format!("author {own} as well, or choose another --engine"),
                    None => "choose the --engine that the asset was made for".to_owned(),
                };
                self.warn(
                    prim,
                    Code::IgnoredByEngine,
                    format!("{engine} ignores `{name}`"),
                    &remedy,
                );
            }
            _ => {}
        }
    }

    /// A drive named `X` instead of `angular` drives nothing.
    fn check_drive_axes(&mut self, prim: &Prim, robot: &Articulation) {
        let of_prim = robot.joints.iter().filter(|joint| joint.path == prim.path);
        let axes: Vec<&str> = of_prim.map(|joint| joint.axis_name).collect();
        for instance in prim
            .instances("PhysicsDriveAPI")
            .filter(|name| !axes.contains(name))
        {
            let is_locked = prim.has(&format!("PhysicsLimitAPI:{instance}"))
                && prim.type_name == "PhysicsJoint";
            if !is_locked {
                let axes = axes.join(" or ");
                let message = format!("PhysicsDriveAPI:{instance} drives nothing on this joint");
                let remedy = format!("name it {axes}, in the schema and in its attributes");
                self.warn(prim, Code::BadDriveAxis, message, &remedy);
            }
        }
    }

    fn check_joint_cap(&mut self, prim: &Prim, joint: &Joint) {
        let Some(actuator) = joint
            .actuator
            .as_ref()
            .filter(|_| self.engine != Engine::Mujoco)
        else {
            return;
        };
        let mut reach = actuator.effort_range;
        if actuator.command_gain() != 0.0 {
            reach = reach.intersect(actuator.command_range.scaled(actuator.command_gain()));
        }
        let capped = reach.intersect(mjc::joint_cap(prim, joint.kind, self.units));
        if !(agree(capped.low, reach.low) && agree(capped.high, reach.high)) {
            let cap = format!("the effort cap `{}:max`", mjc::JOINT_RANGE);
            let remedy = "author it as the actuator's mjc:forceRange or the drive's maxForce";
            if self.isaac_lab && self.engine == Engine::Newton && !actuator.explicit {
                let message = format!(
                    "{cap} is left out, as by Newton 1.6; with Isaac Lab's resolvers 1.9 obeys it"
                );
                self.warn(prim, Code::NewtonVersion, message, remedy);
            } else {
                let message = format!("{} ignores {cap}", self.engine);
                self.warn(prim, Code::IgnoredByEngine, message, remedy);
            }
        }
    }

    /// Checks a body or a joint.
    fn check_values(&mut self, prim: &Prim) {
        for (name, count) in MASS_SHAPES.into_iter().chain(FRAME_SHAPES) {
            self.check_shape(prim, name, count);
        }
        for name in ["physics:mass", "physics:density"] {
            if prim
                .number(name)
                .is_some_and(|value| !(0.0..f64::INFINITY).contains(&value))
            {
                self.invalid(prim, format!("`{name}` is negative or infinite"));
            }
        }
        let is_set = |name: &&str| match prim.value(name) {
            Some(Value::Number(value)) => has_effect(*value),
            Some(Value::Numbers(values)) => values.iter().any(|&value| has_effect(value)),
            _ => !prim.targets(name).is_empty(),
        };
        if is_set(&"newton:inertia") {
            self.check_shape(prim, "newton:inertia", 6);
        }
        let needs = [
            (
                MASS_SHAPES.map(|(name, _)| name).into_iter().find(is_set),
                "PhysicsMassAPI",
            ),
            (Some("newton:inertia").filter(is_set), "NewtonMassAPI"),
            (Some("newton:mimicJoint").filter(is_set), "NewtonMimicAPI"),
        ];
        for (name, schema) in needs {
            if let Some(name) = name.filter(|_| !prim.has(schema)) {
                self.lacks_schema(prim, name, schema);
            }
        }
        for (name, attribute) in &prim.attributes {
            // Poses, targets and velocities are motion, which a stage may well record.
            let is_motion = ["xformOp", ":target", ":velocity", ":angularVelocity"]
                .iter()
                .any(|part| name.contains(part));
            if attribute.animated && !is_motion {
                let message = format!("`{name}` has time samples; only its default is simulated");
                self.warn(
                    prim,
                    Code::NotSimulated,
                    message,
                    "author the value as a default",
                );
            }
        }
    }

    fn check_physx_features(&mut self, prim: &Prim) {
        let engine = self.engine;
        let is_unsupported =
            |schema: &&String| UNSUPPORTED_PHYSX.iter().any(|p| schema.starts_with(p));
        let unsupported = prim.schemas.iter().find(is_unsupported);
        if engine != Engine::Physx {
            if let Some(schema) = unsupported {
                let remedy = "express its effect in a form that this engine reads";
                self.warn(
                    prim,
                    Code::IgnoredByEngine,
                    format!("{engine} ignores {schema}"),
                    remedy,
                );
            }
            if prim.flag("physxRigidBody:disableGravity") == Some(true)
                && prim.number("mjc:gravcomp") != Some(1.0)
            {
                let message = format!("{engine} ignores `physxRigidBody:disableGravity`");
                self.warn(
                    prim,
                    Code::IgnoredByEngine,
                    message,
                    "author mjc:gravcomp = 1 as well",
                );
            }
            return;
        }
        if let Some(schema) = unsupported {
            self.unsupported(prim, schema, "remove the schema in a layer of your own");
        }
        if prim.number("mjc:gravcomp").is_some_and(has_effect)
            && prim.flag("physxRigidBody:disableGravity") != Some(true)
        {
            let remedy = "author physxRigidBody:disableGravity as well";
            self.warn(
                prim,
                Code::IgnoredByEngine,
                "physx ignores `mjc:gravcomp`",
                remedy,
            );
        }
        let drags = |name, default| prim.number(name).unwrap_or(default) > 0.0;
        if prim.is_body()
            && (drags("physxRigidBody:angularDamping", 0.05)
                || drags("physxRigidBody:linearDamping", 0.0))
        {
            self.assume(
                prim,
                "PhysX's damping of links (angular: 0.05 by default) is left out",
            );
        }
    }
}

/// Whether two values are the same but for rounding, as when one is written per degree.
pub fn agree(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 1e-3 * a.abs().min(b.abs())
}
