//! A robot as a list of things with named values, in a form that does not depend on how it was
//! authored: tensors rather than principal axes, axes as lines rather than frames.
//!
//! Applied assets store hashes of these names and values, so a change here makes their pins stale.
//! Adding a value does not.

mod actuator;
mod element;

use nalgebra::{Isometry3, Vector3};

use self::actuator::actuator;
pub use self::element::{Element, Kind, Quantity, Value};
use self::element::{range, softness, tensor, vector};
use crate::model::ParameterType::*;
use crate::model::{Articulation, Component, Engine, JointKind, Loop};
use crate::usd::passive_terms;

/// Picks the units of what is no joint: a tendon has a slider's, and the others have only one.
const LINEAR: JointKind = JointKind::Prismatic;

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
    all.extend(
        robot
            .loops
            .iter()
            .map(|own| closed_loop(robot, own, &poses)),
    );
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

fn closed_loop(robot: &Articulation, own: &Loop, poses: &[Isometry3<f64>]) -> Element {
    let mut element =
        Element::new(Kind::Loop, &own.name, &own.path).text("closure", own.closure.name());
    for (side, link) in own.links.into_iter().enumerate() {
        let name = link
            .map(|link| robot.links[link].name.clone())
            .unwrap_or_default();
        let pose = link.map_or(Isometry3::identity(), |link| poses[link]);
        let anchors = |pose: Isometry3<f64>| {
            let points = own
                .ties()
                .iter()
                .map(|tie| (pose * tie.frames[side]).translation.vector);
            Value::Vector(points.flat_map(<[f64; 3]>::from).collect())
        };
        element = element
            .with(
                &format!("body{side}"),
                "",
                Value::Reference(Kind::Link, name),
            )
            .with(
                &format!("anchors{side}"),
                "m",
                anchors(Isometry3::identity()),
            )
            .in_base(anchors(pose));
    }
    let Some(tie) = own.ties().first() else {
        return element;
    };
    let element = element.with("softness", "", softness(&tie.softness));
    let Some(scale) = tie.torque_scale else {
        return element;
    };
    let turn = (tie.frames[0].rotation * tie.frames[1].rotation.inverse()).to_rotation_matrix();
    element.number("torque_scale", "m", scale).with(
        "rotation",
        "",
        Value::Vector(turn.matrix().as_slice().to_vec()),
    )
}
