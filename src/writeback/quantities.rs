//! A robot as a list of things with named values, in a form that does not depend on how it was
//! authored: tensors rather than principal axes, axes as lines rather than frames.
//!
//! Applied assets store hashes of these names and values, so a change here makes their pins stale.
//! Adding a value does not.

use nalgebra::{Isometry3, Matrix3, Vector3};
use serde::Serialize;

use crate::model::ParameterType::{self, *};
use crate::model::{
    Actuator, Articulation, Bounds, Clamp, Component, Engine, JointKind, Owner, Softness,
};
use crate::usd::passive_terms;

/// Picks the units of what is no joint: a tendon has a slider's, and the others have only one.
const LINEAR: JointKind = JointKind::Prismatic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Scene,
    Link,
    Joint,
    Actuator,
    Mimic,
    Tendon,
    Collider,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    /// Compared as a whole, by the length of the difference.
    Vector(Vec<f64>),
    /// Compared number by number.
    List(Vec<f64>),
    Text(String),
    /// The name of another link or joint.
    Reference(Kind, String),
}

#[derive(Clone, Debug)]
pub struct Quantity {
    pub name: String,
    /// The values of the parameter table that it stands for, if any.
    pub components: Vec<Component>,
    pub unit: &'static str,
    pub value: Value,
    /// Where the value depends on the choice of a link's frame: the same in the base's frame,
    /// with every joint at zero. If all of these agree for a thing, only its frame differs.
    pub in_base: Option<Value>,
    /// It has no effect, so a change to it is no difference.
    pub is_idle: bool,
}

#[derive(Clone, Debug)]
pub struct Element {
    pub kind: Kind,
    /// An actuator or a mimic goes by the name of what it drives.
    pub name: String,
    /// The prim that stands for it when two robots are matched.
    pub anchor: String,
    /// The prim that holds its values.
    pub prim: String,
    /// Its absence is no difference: an actuator that exerts nothing, or a collider.
    pub is_idle: bool,
    pub quantities: Vec<Quantity>,
}

impl Element {
    fn new(kind: Kind, name: &str, prim: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            anchor: prim.to_owned(),
            prim: prim.to_owned(),
            is_idle: false,
            quantities: Vec::new(),
        }
    }

    pub fn with(mut self, name: &str, unit: &'static str, value: Value) -> Self {
        self.quantities.push(Quantity {
            name: name.to_owned(),
            components: Vec::new(),
            unit,
            value,
            in_base: None,
            is_idle: false,
        });
        self
    }

    /// All values of a parameter as one quantity. It has a unit if they share one.
    fn parameter(self, kind: ParameterType, joint: JointKind, value: Value) -> Self {
        let count = kind.row().components.len();
        let components: Vec<Component> = (0..count).map(|index| kind.component(index)).collect();
        let unit = unit_of(kind.first(), joint);
        let is_shared = components.iter().all(|&own| unit_of(own, joint) == unit);
        self.with(short_name(kind), if is_shared { unit } else { "" }, value)
            .standing_for(components)
    }

    /// One value of a parameter, as in `friction` or `spring_rest`.
    fn component(self, component: Component, joint: JointKind, value: f64) -> Self {
        self.with(
            &name_of(component),
            unit_of(component, joint),
            Value::Number(value),
        )
        .standing_for(vec![component])
    }

    /// Ties the last quantity to the parameter table.
    fn standing_for(mut self, components: Vec<Component>) -> Self {
        if let Some(last) = self.quantities.last_mut() {
            last.components = components;
        }
        self
    }

    /// Gives the last quantity its value in the base's frame.
    fn in_base(mut self, value: Value) -> Self {
        if let Some(last) = self.quantities.last_mut() {
            last.in_base = Some(value);
        }
        self
    }

    /// Says whether the last quantity has no effect.
    fn idle_if(mut self, is_idle: bool) -> Self {
        if let Some(last) = self.quantities.last_mut() {
            last.is_idle = is_idle;
        }
        self
    }

    fn number(self, name: &'static str, unit: &'static str, value: f64) -> Self {
        self.with(name, unit, Value::Number(value))
    }

    fn text(self, name: &'static str, text: impl ToString) -> Self {
        self.with(name, "", Value::Text(text.to_string()))
    }
}

/// The table's name, without the word that a difference's `kind` says already.
fn short_name(kind: ParameterType) -> &'static str {
    let name = kind.row().name;
    let mut short = ["joint_", "actuator_", "link_"]
        .iter()
        .filter_map(|owner| name.strip_prefix(owner));
    short.next().unwrap_or(name)
}

fn name_of(component: Component) -> String {
    match component.kind.row().components[component.index].0 {
        "" => short_name(component.kind).to_owned(),
        part => format!("{}_{part}", short_name(component.kind)),
    }
}

fn unit_of(component: Component, joint: JointKind) -> &'static str {
    let [revolute, prismatic] = component.kind.row().components[component.index].1;
    joint.pick(revolute, prismatic)
}

fn vector(vector: Vector3<f64>) -> Value {
    Value::Vector(vector.as_slice().to_vec())
}

/// xx, yy, zz, xy, xz, yz.
fn tensor(t: &Matrix3<f64>) -> Value {
    Value::Vector(vec![t.m11, t.m22, t.m33, t.m12, t.m13, t.m23])
}

fn range(bounds: Bounds) -> Value {
    Value::List(vec![bounds.low, bounds.high])
}

fn softness(softness: &Softness) -> Value {
    let ([a, b], i) = (softness.reference, softness.impedance);
    let power = f64::from(i.power);
    Value::List(vec![a, b, i.initial, i.full, i.width, i.midpoint, power])
}

pub fn elements(robot: &Articulation) -> Vec<Element> {
    let world = robot.link_poses(&vec![0.0; robot.joints.len()]);
    let base = world.first().map_or(Isometry3::identity(), |b| b.inverse());
    let poses: Vec<Isometry3<f64>> = world.iter().map(|pose| base * pose).collect();

    let mut all = vec![scene(robot)];
    all.extend((0..robot.links.len()).map(|index| link(robot, index, &poses)));
    for (child, link) in robot.links.iter().enumerate() {
        for index in link.joints.clone() {
            let joint = joint(robot, child, index, &poses);
            let driven = &robot.joints[index];
            let actuator = driven.actuator.as_ref();
            let actuator = actuator.map(|a| self::actuator(a, &joint, driven.kind));
            all.push(joint);
            all.extend(actuator);
        }
    }
    all.extend(robot.mimics.iter().map(|mimic| {
        let follower = &robot.joints[mimic.follower];
        let leader = robot.joints[mimic.leader].name.clone();
        Element::new(Kind::Mimic, &follower.name, &follower.path)
            .with("leader", "", Value::Reference(Kind::Joint, leader))
            .number("ratio", "", mimic.ratio)
            .number("offset", follower.kind.pick("rad", "m"), mimic.offset)
            .with("softness", "", softness(&mimic.softness))
    }));
    for tendon in &robot.tendons {
        let mut terms = tendon.terms.clone();
        terms.sort_by_key(|&(joint, _)| &robot.joints[joint].name);
        let names: Vec<&str> = terms.iter().map(|t| &*robot.joints[t.0].name).collect();
        let weights = terms.iter().map(|&(_, weight)| weight).collect();
        let element = Element::new(Kind::Tendon, &tendon.name, &tendon.path)
            .text("joints", names.join(", "))
            .with("weights", "", Value::List(weights))
            .component(JointSpring.first(), LINEAR, tendon.stiffness)
            .component(JointSpring.component(1), LINEAR, tendon.rest_length)
            .component(JointViscousFriction.first(), LINEAR, tendon.damping);
        let driver = tendon.actuator.as_ref();
        let driver = driver.map(|a| actuator(a, &element, LINEAR));
        all.push(element);
        all.extend(driver);
    }
    // Shapes are not compared, and so neither is a collider that only one side has.
    all.extend(robot.contact.colliders.iter().map(|collider| {
        Element {
            is_idle: true,
            anchor: collider.path.clone(),
            ..Element::new(
                Kind::Collider,
                &collider.name,
                collider.material.as_ref().unwrap_or(&collider.path),
            )
            .component(MaterialFriction.first(), LINEAR, collider.grip.friction)
            .number("priority", "", f64::from(collider.grip.priority))
        }
    }));
    all
}

fn scene(robot: &Articulation) -> Element {
    let gravity = robot.base_rotation().inverse() * robot.gravity;
    let physx = robot.stepping.physx;
    let iterations = [physx.position_iterations, physx.velocity_iterations];
    let scene = Element::new(Kind::Scene, "", &robot.path)
        .with("gravity", "m/s²", vector(gravity))
        .text(
            "base",
            if robot.floating_base {
                "floating"
            } else {
                "fixed"
            },
        )
        .number("timestep", "s", robot.stepping.timestep);
    if robot.stepping.engine != Engine::Physx {
        return scene;
    }
    scene
        .text("solver", if physx.temporal { "TGS" } else { "PGS" })
        .with(
            "iterations",
            "",
            Value::List(iterations.map(f64::from).into()),
        )
}

fn link(robot: &Articulation, index: usize, poses: &[Isometry3<f64>]) -> Element {
    let link = &robot.links[index];
    let (own, in_base) = (link.inertia, link.inertia.transformed(&poses[index]));
    let parent = link.parent.map(|parent| robot.links[parent].name.clone());
    let parent = Value::Reference(Kind::Link, parent.unwrap_or_default());
    let mut element = Element::new(Kind::Link, &link.name, &link.path)
        .with("parent", "", parent)
        .component(LinkMass.first(), LINEAR, own.mass)
        .number("gravity_scale", "", link.gravity_scale);
    if own.mass > 0.0 {
        element = element
            .parameter(LinkCom, LINEAR, vector(own.com))
            .in_base(vector(in_base.com))
            .parameter(LinkInertia, LINEAR, tensor(&own.tensor))
            .in_base(tensor(&in_base.tensor));
    }
    if link.parent.is_none() {
        return element;
    }
    let pose = link.parent_frame * link.child_frame.inverse();
    let rotation = pose.rotation.to_rotation_matrix().matrix().transpose();
    let rotation = Value::Vector(rotation.as_slice().to_vec());
    let position = vector(pose.translation.vector);
    element
        .with("position", "m", position)
        .in_base(vector(in_base.com))
        .with("rotation", "", rotation)
        .in_base(tensor(&in_base.tensor))
}

fn joint(robot: &Articulation, child: usize, index: usize, poses: &[Isometry3<f64>]) -> Element {
    let (link, joint) = (&robot.links[child], &robot.joints[index]);
    let line = |frame: Isometry3<f64>| {
        let axis = frame.rotation * joint.axis.into_inner();
        let origin = frame.translation.vector;
        // Only the line matters, and for a slider only its direction.
        let nearest = joint
            .kind
            .pick(origin - axis * axis.dot(&origin), Vector3::zeros());
        (vector(axis), vector(nearest))
    };
    let (own, in_base) = (
        line(link.child_frame),
        line(poses[child] * link.child_frame),
    );
    let unit = |revolute, prismatic| joint.kind.pick(revolute, prismatic);
    let mut element = Element::new(Kind::Joint, &joint.name, &joint.path)
        .text("type", unit("revolute", "prismatic"))
        .with("child", "", Value::Reference(Kind::Link, link.name.clone()))
        .with("axis", "", own.0)
        .in_base(in_base.0)
        .with("pivot", "m", own.1)
        .in_base(in_base.1)
        .parameter(JointLimits, joint.kind, range(joint.limits))
        .component(JointVelocityLimit.first(), joint.kind, joint.velocity_limit);
    // Only PhysX has a static friction of its own, which is listed last.
    let mut terms: Vec<Component> = passive_terms()
        .filter(|term| term.kind != JointStaticFriction)
        .collect();
    terms.extend((robot.stepping.engine == Engine::Physx).then_some(JointStaticFriction.first()));
    for term in terms {
        let value = term.on(index).get(robot).unwrap_or(0.0);
        element = element.component(term, joint.kind, value);
    }
    element = element
        .with("friction_softness", "", softness(&joint.friction_softness))
        .standing_for(vec![JointFrictionCreep.first()])
        .idle_if(joint.friction == 0.0)
        .component(JointSpring.component(1), joint.kind, joint.spring_rest)
        .idle_if(joint.spring_stiffness == 0.0);
    // What has no effect is left out, and so never compared.
    if joint.limits.is_limited() {
        let spring = joint.limit_spring.map(|s| vec![s.stiffness, s.damping]);
        element = element
            .number("limit_margin", unit("rad", "m"), joint.limit_margin)
            .with("limit_softness", "", softness(&joint.limit_softness))
            .parameter(
                JointLimitSpring,
                joint.kind,
                Value::List(spring.unwrap_or_default()),
            );
    }
    element
}

fn actuator(actuator: &Actuator, driven: &Element, kind: JointKind) -> Element {
    let unit = |revolute, prismatic| kind.pick(revolute, prismatic);
    let (mut order, mut motor, mut table) = (Vec::new(), Vec::new(), Vec::new());
    for clamp in &actuator.clamps {
        match clamp {
            Clamp::Range if actuator.effort_range.is_limited() => order.push("range"),
            Clamp::Range => {}
            Clamp::DcMotor {
                stall_effort,
                free_speed,
                max_effort,
            } => {
                order.push("dc_motor");
                motor.extend([stall_effort, free_speed, max_effort]);
            }
            Clamp::ByPosition(rows) => {
                order.push("by_position");
                table.extend(
                    rows.iter()
                        .flat_map(|&(position, effort)| [position, effort]),
                );
            }
        }
    }
    let effort = unit("N·m", "N");
    let network = actuator.network().map(|network| {
        let hash = crate::hashes::sha256(format!("{network:?}").as_bytes());
        format!("weights {}", &hash[..12])
    });
    let mut element = Element::new(Kind::Actuator, &driven.name, &actuator.path)
        .component(JointStiffness.first(), kind, actuator.stiffness())
        .component(JointDamping.first(), kind, actuator.damping())
        .component(JointIntegralGain.first(), kind, actuator.integral_gain())
        .number("constant_effort", effort, actuator.constant_effort)
        .number("command_gain", effort, actuator.command_gain())
        .with("command_range", "", range(actuator.command_range))
        .with("effort_range", effort, range(actuator.effort_range))
        .standing_for(vec![ActuatorMaxEffort.first()])
        .parameter(ActuatorDcMotor, kind, Value::List(motor))
        .with("effort_by_position", "", Value::List(table))
        .number("delay_steps", "", f64::from(actuator.delay_steps))
        .standing_for(vec![ActuatorCommandDelaySeconds.first()])
        .text("network", network.as_deref().unwrap_or("none"))
        .text(
            "runtime",
            if actuator.explicit {
                "explicit"
            } else {
                "implicit"
            },
        )
        .text(
            "drive_type",
            if actuator.per_inertia {
                "acceleration"
            } else {
                "force"
            },
        );
    if actuator.integral_gain() != 0.0 {
        element = element.number(
            "integral_limit",
            unit("rad·s", "m·s"),
            actuator.integral_limit(),
        );
    }
    if order.len() > 1 {
        element = element.text("clamp_order", order.join(", "));
    }
    element.anchor = driven.anchor.clone();
    element.is_idle = !actuator.follows_position()
        && actuator.owner != Owner::MjcMotor
        && actuator.damping() == 0.0
        && actuator.constant_effort == 0.0;
    element
}
