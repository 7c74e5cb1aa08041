//! A joint prim's coordinates, with their limits and passive terms.

use nalgebra::{Unit as Direction, Vector3};

use super::mjc;
use super::reader::Reader;
use crate::diagnostic::Code;
use crate::model::ParameterType::{
    JointFriction, JointLimitSpring, JointLimits, JointVelocityLimit,
};
use crate::model::{
    Articulation, Bounds, Component, Engine, Impedance, Joint, JointKind, LimitSpring, Softness,
};
use crate::usd::attributes::{self, homes, source};
use crate::usd::stage::Prim;
use crate::usd::units::Unit;

const GENERIC_AXES: [&str; 6] = ["transX", "transY", "transZ", "rotX", "rotY", "rotZ"];

/// MuJoCo's `solref` and `solimp`, from two attributes that may be short or missing.
pub fn softness(prim: &Prim, solref: &str, solimp: &str) -> Softness {
    let default = Softness::default();
    let entry = |name: &str, index: usize, default: f64| {
        let given = prim.numbers(name).and_then(|list| list.get(index));
        given.copied().filter(|x| x.is_finite()).unwrap_or(default)
    };
    // MuJoCo keeps these strictly between 0 and 1.
    let share = |index, default| entry(solimp, index, default).clamp(0.0001, 0.9999);
    Softness {
        reference: [0, 1].map(|index| entry(solref, index, default.reference[index])),
        impedance: Impedance {
            initial: share(0, default.impedance.initial),
            full: share(1, default.impedance.full),
            width: entry(solimp, 2, default.impedance.width).max(0.0),
            midpoint: share(3, default.impedance.midpoint),
            power: entry(solimp, 4, default.impedance.power.into())
                .round()
                .clamp(1.0, 16.0) as u32,
        },
    }
}

fn generic_axis(prim: &Prim, index: usize) -> Joint {
    let kind = [JointKind::Prismatic, JointKind::Revolute][index / 3];
    Joint {
        axis_name: GENERIC_AXES[index],
        ..Joint::new(&prim.path, kind, Vector3::ith_axis(index % 3))
    }
}

impl Reader<'_> {
    /// The free axes from body0 to body1, in the order in which they apply.
    pub(super) fn coordinates(&mut self, prim: &Prim, on_world: bool) -> Vec<Joint> {
        let mut single = |kind| vec![Joint::new(&prim.path, kind, self.axis(prim))];
        let mut joints = match prim.type_name.as_str() {
            "PhysicsRevoluteJoint" => single(JointKind::Revolute),
            "PhysicsPrismaticJoint" => single(JointKind::Prismatic),
            "PhysicsSphericalJoint" => self.spherical_axes(prim),
            "PhysicsJoint" => self.generic_axes(prim, on_world),
            _ => Vec::new(),
        };
        for joint in &mut joints {
            self.read_limits(prim, joint);
            self.read_mujoco_terms(prim, joint);
        }
        joints
    }

    fn axis(&mut self, prim: &Prim) -> Direction<Vector3<f64>> {
        let name = prim.text("physics:axis").unwrap_or("X");
        let index = ["X", "Y", "Z"].iter().position(|&axis| axis == name);
        if index.is_none() {
            self.invalid(prim, format!("`physics:axis` is {name:?}, not X, Y or Z"));
        }
        Vector3::ith_axis(index.unwrap_or(0))
    }

    fn spherical_axes(&mut self, prim: &Prim) -> Vec<Joint> {
        let message = "a spherical joint is taken as turns about X, Y and Z; keep Y well below 90°";
        self.assume(prim, message);
        for name in ["physics:coneAngle0Limit", "physics:coneAngle1Limit"] {
            if prim.number(name).is_some_and(|limit| limit >= 0.0) {
                let message = format!("`{name}` is not simulated: the joint turns freely");
                self.warn(
                    prim,
                    Code::NotSimulated,
                    message,
                    "record motion within the cone",
                );
            }
        }
        (3..6).map(|index| generic_axis(prim, index)).collect()
    }

    /// By the schema an axis without a limit is free; Newton locks it. An articulation whose
    /// joint to the world has no limits at all is fixed there.
    fn generic_axes(&mut self, prim: &Prim, on_world: bool) -> Vec<Joint> {
        let limited: Vec<&str> = prim.instances("PhysicsLimitAPI").collect();
        if limited.contains(&"distance") {
            self.unsupported(prim, "a distance limit", "limit each axis instead");
        }
        if on_world && limited.is_empty() {
            self.assume(
                prim,
                "this generic joint to the world has no limits, and counts as fixed",
            );
            return Vec::new();
        }
        let is_newton = self.engine == Engine::Newton;
        if is_newton && !GENERIC_AXES.iter().all(|axis| limited.contains(axis)) {
            let message = "newton locks this joint's axes that have no limit, and physx frees them";
            let remedy = "apply PhysicsLimitAPI to all six axes, with low above high to lock one";
            self.warn(prim, Code::IgnoredByEngine, message, remedy);
        }
        let is_free = |joint: &Joint| {
            let limits = self.limits(prim, joint);
            limits.low < limits.high && (!is_newton || limited.contains(&joint.axis_name))
        };
        (0..6)
            .map(|index| generic_axis(prim, index))
            .filter(is_free)
            .collect()
    }

    pub(super) fn value(&self, prim: &Prim, joint: &Joint, component: Component) -> Option<f64> {
        attributes::read(component, prim, joint, self.importer(), self.units)
    }

    /// Whether the engine reads the joint's `mjc:` attributes that have no twin.
    pub(super) fn reads_mjc(&self, prim: &Prim) -> bool {
        self.engine == Engine::Newton || self.engine == Engine::Mujoco && prim.has("MjcJointAPI")
    }

    /// An `mjc:` position, whose angles are in the scene's unit; rad or m.
    pub(super) fn mujoco_position(&self, joint: &Joint, name: &str) -> f64 {
        let prim = self.prim(&joint.path);
        let Some(value) = prim
            .number(name)
            .filter(|x| x.is_finite() && self.reads_mjc(prim))
        else {
            return 0.0;
        };
        value * self.units.si(mjc::angle_unit(self.scene()), joint.kind)
    }

    fn limits(&self, prim: &Prim, joint: &Joint) -> Bounds {
        // Exporters write the largest float for "no limit".
        let end = |component| {
            self.value(prim, joint, component)
                .filter(|x| x.abs() < 1e30)
        };
        Bounds {
            low: end(JointLimits.component(0)).unwrap_or(f64::NEG_INFINITY),
            high: end(JointLimits.component(1)).unwrap_or(f64::INFINITY),
        }
    }

    fn read_limits(&mut self, prim: &Prim, joint: &mut Joint) {
        let limits = self.limits(prim, joint);
        if limits.low > limits.high {
            self.invalid(prim, "`physics:lowerLimit` is above the upper limit");
        } else {
            joint.limits = limits;
        }
        let velocity_limit = self.value(prim, joint, JointVelocityLimit.first());
        joint.velocity_limit = velocity_limit.filter(|&x| x > 0.0).unwrap_or(f64::INFINITY);
        if self.reads_mjc(prim) {
            joint.limit_softness = softness(prim, "mjc:solreflimit", "mjc:solimplimit");
            let margin = prim.number("mjc:margin").filter(|x| x.is_finite());
            joint.limit_margin = margin.unwrap_or(0.0) * self.units.si(Unit::Radians, joint.kind);
        }
        // MuJoCo's resolver gives a joint with MuJoCo's schema and no gains MuJoCo's own limit.
        let has_gains = (0..2)
            .any(|gain| (self.value(prim, joint, JointLimitSpring.component(gain))).is_some());
        let is_mujocos = prim.numbers("mjc:solreflimit").is_some()
            || self.isaac_lab && prim.has(mjc::JOINT_API) && !has_gains;
        if self.engine == Engine::Newton && !is_mujocos {
            let gain = |component, default: f64| {
                let given = self.value(prim, joint, component);
                let gain = given.filter(|&x| x != f64::NEG_INFINITY).unwrap_or(default);
                (gain > 0.0 && gain.is_finite()).then_some(gain)
            };
            let gains = gain(JointLimitSpring.component(0), 1e4)
                .zip(gain(JointLimitSpring.component(1), 10.0));
            joint.limit_spring =
                gains.map(|(stiffness, damping)| LimitSpring { stiffness, damping });
        }
    }

    /// A value that is zero by default and can be neither negative nor infinite.
    pub(super) fn amount(&mut self, prim: &Prim, joint: &Joint, component: Component) -> f64 {
        let value = self.value(prim, joint, component).unwrap_or(0.0);
        match source(component, prim, joint, self.importer()) {
            Some(home) if !(0.0..f64::INFINITY).contains(&value) => {
                self.invalid(
                    prim,
                    format!("`{}` is negative or infinite", home.attribute(joint)),
                );
                0.0
            }
            _ => value,
        }
    }

    fn read_mujoco_terms(&mut self, prim: &Prim, joint: &mut Joint) {
        joint.spring_rest = self.mujoco_position(joint, mjc::SPRING_REST);
        if self.reads_mjc(prim) {
            joint.friction_softness =
                softness(prim, mjc::FRICTION_REFERENCE, mjc::FRICTION_IMPEDANCE);
        }
    }

    pub(super) fn passive_terms(&mut self, robot: &mut Articulation) {
        for index in 0..robot.joints.len() {
            let prim = self.prim(&robot.joints[index].path);
            for term in attributes::passive_terms() {
                let joint = &robot.joints[index];
                // For the engines without one, the static friction has followed the sliding one.
                if homes(term, joint).any(|home| home.readers.contains(&self.engine)) {
                    let amount = self.amount(prim, joint, term);
                    term.on(index).set(robot, amount);
                }
            }
            let joint = &mut robot.joints[index];
            let source = source(JointFriction.first(), prim, joint, self.importer());
            if let Some(home) = source.filter(|_| joint.friction > joint.static_friction) {
                let name = home.attribute(joint);
                let message = format!("`{name}` has no effect beyond the static friction");
                let remedy = "make staticFrictionEffort at least as large";
                self.warn(prim, Code::IgnoredByEngine, message, remedy);
                joint.friction = joint.static_friction;
            }
        }
    }
}
