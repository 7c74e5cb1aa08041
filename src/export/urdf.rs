//! Splices a robot's values into a URDF file.

use std::collections::BTreeMap;
use std::path::Path;

use nalgebra::{Isometry3, UnitQuaternion, Vector3};

use super::inertials::{Change, changed_inertias, tensor_of, tensor_words};
use super::ledger::{Exported, Ledger, Scope, written};
use super::matching::{Body, FileJoint, MatchedJoint, match_names};
use super::xml::{Element, Tree};
use crate::diagnostic::{Code, Result, rounded};
use crate::model::{Articulation, Bounds, Inertia, JointKind, Parameter, ParameterType};

const TENSOR: [&str; 6] = ["ixx", "iyy", "izz", "ixy", "ixz", "iyz"];

pub fn urdf(robot: &Articulation, scope: &Scope, file: &Path) -> Result<Exported> {
    use ParameterType::*;
    let tree = Tree::read(file, false)?;
    let root = tree.root();
    if root.tag() != "robot" {
        let message = format!(
            "a URDF file begins with <robot>, and this one with <{}>",
            root.tag()
        );
        return root.fault(message).remedy("check --to and --into").fail();
    }
    if let Some(call) = root.children().find(|own| own.tag().starts_with("xacro:")) {
        return call
            .fault("this is a xacro template, whose values are not known until it is expanded")
            .remedy("expand it with `xacro`, and export into the result")
            .fail();
    }
    let bodies = bodies(root)?;
    let mut ledger = Ledger::new(robot, scope, &tree);
    let matches = match_names(&mut ledger, &bodies)?;
    for &joint in &matches.joints {
        write_dynamics(&mut ledger, joint)?;
        write_limits(&mut ledger, joint)?;
    }
    for change in changed_inertias(&mut ledger, &bodies, &matches) {
        write_inertial(&mut ledger, bodies[change.body].element, &change)?;
    }
    ledger.cannot_hold(
        "URDF",
        &[
            JointArmature,
            JointStiffness,
            JointDamping,
            JointIntegralGain,
            ActuatorCommandDelaySeconds,
            ActuatorCommandLagSeconds,
            ActuatorDcMotor,
            ActuatorDutyMotor,
            ActuatorMaxCurrent,
            JointSpring,
            JointFrictionCreep,
            JointStaticFriction,
            JointLoadFriction,
        ],
    );
    ledger.close()
}

/// Of the element's `<origin>`.
fn origin(element: Element) -> Result<Isometry3<f64>> {
    let Some(origin) = element.child("origin") else {
        return Ok(Isometry3::identity());
    };
    let [roll, pitch, yaw] = origin.numbers("rpy", [0.0; 3])?;
    let turn = UnitQuaternion::from_euler_angles(roll, pitch, yaw);
    Ok(Isometry3::from_parts(
        origin.numbers("xyz", [0.0; 3])?.into(),
        turn,
    ))
}

/// Of a child's attribute; zero where either is missing.
fn number(parent: Element, tag: &'static str, attribute: &str) -> Result<f64> {
    let found = parent.child(tag).map(|own| own.numbers(attribute, [0.0]));
    Ok(found.transpose()?.unwrap_or([0.0])[0])
}

fn inertia(link: Element) -> Result<Inertia> {
    let Some(inertial) = link.child("inertial") else {
        return Ok(Inertia::default());
    };
    let mut entries = [0.0; 6];
    for (entry, name) in entries.iter_mut().zip(TENSOR) {
        *entry = number(inertial, "inertia", name)?;
    }
    let at_origin = Inertia {
        mass: number(inertial, "mass", "value")?,
        com: Vector3::zeros(),
        tensor: tensor_of(entries),
    };
    Ok(at_origin.transformed(&origin(inertial)?))
}

fn bodies<'a>(root: Element<'a>) -> Result<Vec<Body<'a>>> {
    let end = |joint: Element<'a>, side| joint.child(side)?.attribute("link");
    let mut links: BTreeMap<_, _> = root
        .all("link")
        .map(|own| (own.attribute("name"), own))
        .collect();
    let mut joints_from = BTreeMap::<_, Vec<_>>::new();
    let mut roots = links.clone();
    for joint in root.all("joint") {
        joints_from
            .entry(end(joint, "parent"))
            .or_default()
            .push(joint);
        roots.remove(&end(joint, "child"));
    }
    let mut waiting: Vec<_> = roots.into_keys().map(|name| (name, None)).collect();
    let mut bodies: Vec<Body> = Vec::new();
    while let Some((name, mount)) = waiting.pop() {
        // Each link is taken once, so that a loop ends.
        let Some(element) = links.remove(&name) else {
            continue;
        };
        let mut body = Body {
            element,
            parent: None,
            pose: Isometry3::identity(),
            inertia: Some(inertia(element)?),
            joints: Vec::new(),
        };
        if let Some((parent, joint)) = mount {
            let (above, joint): (&Body, Element) = (&bodies[parent], joint);
            (body.parent, body.pose) = (Some(parent), above.pose * origin(joint)?);
            let kind = match joint.attribute("type") {
                Some("revolute" | "continuous") => Some(JointKind::Revolute),
                Some("prismatic") => Some(JointKind::Prismatic),
                _ => None,
            };
            let axis = joint
                .child("axis")
                .map(|own| own.numbers("xyz", [1.0, 0.0, 0.0]));
            let (element, axis) = (joint, axis.transpose()?.map_or(Vector3::x(), Vector3::from));
            body.joints.extend(kind.map(|kind| FileJoint {
                element,
                kind,
                axis,
            }));
        }
        let below = joints_from.get(&name).into_iter().flatten().rev();
        waiting.extend(below.map(|&joint| (end(joint, "child"), Some((bodies.len(), joint)))));
        bodies.push(body);
    }
    Ok(bodies)
}

fn write_dynamics(ledger: &mut Ledger, matched: MatchedJoint) -> Result<()> {
    let (joint, element) = (&ledger.robot.joints[matched.index], matched.element);
    let terms = [
        (
            ParameterType::JointViscousFriction,
            "damping",
            joint.viscous_friction,
        ),
        (ParameterType::JointFriction, "friction", joint.friction),
    ];
    let mut new = String::new();
    for (kind, attribute, wanted) in terms {
        let (value, found) = (
            Parameter::new(matched.index, kind),
            number(element, "dynamics", attribute)?,
        );
        if let Some(dynamics) = element.child("dynamics") {
            ledger.update(value, (dynamics, attribute), &[found], &[wanted]);
        } else if ledger.changes(value, &[found], &[wanted]) {
            new += &format!(" {attribute}=\"{}\"", written(&[wanted]));
        }
    }
    if !new.is_empty() {
        ledger
            .splices
            .insert(element, &[format!("<dynamics{new}/>")]);
    }
    Ok(())
}

fn write_limits(ledger: &mut Ledger, matched: MatchedJoint) -> Result<()> {
    use ParameterType::{ActuatorMaxEffort, JointLimits};
    let (joint, element) = (&ledger.robot.joints[matched.index], matched.element);
    let efforts = (joint.actuator.as_ref()).map_or(Bounds::NONE, |own| own.effort_reach());
    let range = joint.limits.scaled(matched.sign);
    let limits = [
        (JointLimits, "lower", range.low),
        (JointLimits, "upper", range.high),
        (ActuatorMaxEffort, "effort", efforts.high.min(-efforts.low)),
    ];
    // A limit that the asset lacks is no reason to take the file's away.
    for (kind, attribute, wanted) in limits.into_iter().filter(|own| own.2.is_finite()) {
        let (value, found) = (
            Parameter::new(matched.index, kind),
            number(element, "limit", attribute)?,
        );
        let is_continuous = kind == JointLimits && element.attribute("type") == Some("continuous");
        if let Some(limit) = element.child("limit").filter(|_| !is_continuous) {
            ledger.update(value, (limit, attribute), &[found], &[wanted]);
        } else if ledger.is_in_scope(kind, matched.index) {
            ledger.warn(
                Code::NotPortable,
                "these joints have no <limit> for their new limits",
                "give them one, and make a continuous joint revolute if it has a range",
                format!("{} ({attribute} = {})", joint.name, rounded(wanted, 4)),
            );
        }
    }
    Ok(())
}

fn write_inertial(ledger: &mut Ledger, link: Element, change: &Change) -> Result<()> {
    let (inertial, inertia) = (link.child("inertial"), &change.inertia);
    // The tensor is given in the axes of the inertial's own frame, which stay.
    let turn = inertial
        .map(origin)
        .transpose()?
        .unwrap_or_default()
        .rotation;
    let turned = inertia.transformed(&Isometry3::from_parts([0.0; 3].into(), turn.inverse()));
    let parts = [
        (
            "origin",
            change.centre_differs,
            vec![("xyz", written(inertia.com.as_slice()))],
        ),
        (
            "mass",
            change.mass_differs,
            vec![("value", written(&[inertia.mass]))],
        ),
        (
            "inertia",
            change.tensor_differs,
            TENSOR
                .into_iter()
                .zip(tensor_words(&turned.tensor))
                .collect(),
        ),
    ];
    let mut new = Vec::new();
    for (tag, _, attributes) in parts.into_iter().filter(|own| own.1 || inertial.is_none()) {
        match inertial.and_then(|own| own.child(tag)) {
            Some(element) => (attributes.iter())
                .for_each(|(name, value)| ledger.splices.set(element, name, value)),
            None => {
                let all = attributes
                    .iter()
                    .map(|(name, value)| format!(" {name}=\"{value}\""));
                new.push(format!("<{tag}{}/>", all.collect::<String>()));
            }
        }
    }
    match inertial {
        Some(_) if new.is_empty() => {}
        Some(inertial) => ledger.splices.insert(inertial, &new),
        None => ledger
            .splices
            .insert(link, &[format!("<inertial>{}</inertial>", new.concat())]),
    }
    Ok(())
}
