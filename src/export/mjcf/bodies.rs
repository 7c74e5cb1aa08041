//! The bodies of an MJCF file: where they are, and their mass properties.

use nalgebra::{Isometry3, Matrix3, Quaternion, Rotation3, UnitQuaternion, Vector3};

use super::model::{Inherited, Model};
use crate::diagnostic::{Code, Result};
use crate::export::inertials::{Change, tensor_of, tensor_words};
use crate::export::ledger::{Ledger, is_same, written};
use crate::export::matching::{Body, FileJoint};
use crate::export::xml::Element;
use crate::model::{Inertia, JointKind};

const ORIENTATIONS: [&str; 5] = ["quat", "axisangle", "euler", "xyaxes", "zaxis"];

pub fn read<'a>(model: &Model<'a>) -> Result<Vec<Body<'a>>> {
    let worlds = model.root.all("worldbody").rev();
    let tops = worlds.flat_map(|own| own.children().rev());
    let mut waiting: Vec<_> = tops.map(|own| (own, None, Isometry3::identity())).collect();
    let mut bodies: Vec<Body> = Vec::new();
    while let Some((element, mut parent, around)) = waiting.pop() {
        match (element.tag(), parent) {
            ("body" | "frame", _) => {
                let mut pose = around * pose(model, element)?;
                if element.tag() == "body" {
                    for joint in element.all("joint") {
                        pose *= back_to_zero(model, joint)?;
                    }
                    let inertia = inertia(model, element)?;
                    bodies.push(Body {
                        element,
                        parent,
                        pose,
                        inertia,
                        joints: Vec::new(),
                    });
                    parent = Some(bodies.len() - 1);
                }
                waiting.extend(element.children().rev().map(|own| (own, parent, pose)));
            }
            ("joint", Some(body)) => {
                let joint = model.inherited(element, &["joint"])?;
                let axis = Vector3::from(joint.numbers("axis", [0.0, 0.0, 1.0])?);
                let axis = bodies[body].pose.inv_mul(&around).rotation * axis;
                bodies[body]
                    .joints
                    .extend(kind(&joint).map(|kind| FileJoint {
                        element,
                        kind,
                        axis,
                    }));
            }
            _ => {}
        }
    }
    Ok(bodies)
}

/// `None` for a ball joint or a free one.
fn kind(joint: &Inherited) -> Option<JointKind> {
    match joint.word("type") {
        None | Some("hinge") => Some(JointKind::Revolute),
        Some("slide") => Some(JointKind::Prismatic),
        Some(_) => None,
    }
}

/// A file places a body with its joint at `ref`. This is the motion from there to zero.
fn back_to_zero<'a>(model: &Model<'a>, element: Element<'a>) -> Result<Isometry3<f64>> {
    let joint = model.inherited(element, &["joint"])?;
    let axis = Vector3::from(joint.numbers("axis", [0.0, 0.0, 1.0])?).normalize();
    let along = -joint.numbers("ref", [0.0])?[0] * axis;
    Ok(match kind(&joint) {
        Some(JointKind::Revolute) => {
            let turn = UnitQuaternion::new(along * model.angle_unit());
            Isometry3::rotation_wrt_point(turn, joint.numbers("pos", [0.0; 3])?.into())
        }
        Some(JointKind::Prismatic) => along.into(),
        None => Isometry3::identity(),
    })
}

/// Of a body, a frame or an inertial, in what holds it.
fn pose(model: &Model, element: Element) -> Result<Isometry3<f64>> {
    let unit = model.angle_unit();
    let stated = ORIENTATIONS
        .into_iter()
        .find(|name| element.attribute(name).is_some());
    let [a, b, c, d, e, f] = element.numbers(stated.unwrap_or("quat"), [0.0; 6])?;
    let first = Vector3::new(a, b, c);
    let turn = match stated {
        Some("quat") => UnitQuaternion::from_quaternion(Quaternion::new(a, b, c, d)),
        Some("axisangle") => UnitQuaternion::new(first.normalize() * d * unit),
        Some("euler") => {
            let sequence = model.compiler("eulerseq").unwrap_or("xyz").chars();
            sequence
                .zip([a, b, c])
                .fold(UnitQuaternion::identity(), |turn, (axis, angle)| {
                    let along = |own: char| f64::from(u8::from(axis.eq_ignore_ascii_case(&own)));
                    let step = UnitQuaternion::new(
                        Vector3::from(['x', 'y', 'z'].map(along)) * angle * unit,
                    );
                    // Small letters turn about the moving axes, and capitals about the fixed ones.
                    if axis.is_lowercase() {
                        turn * step
                    } else {
                        step * turn
                    }
                })
        }
        Some("xyaxes") => {
            let (x, z) = (
                first.normalize(),
                first.cross(&Vector3::new(d, e, f)).normalize(),
            );
            Rotation3::from_basis_unchecked(&[x, z.cross(&x), z]).into()
        }
        Some(_) => UnitQuaternion::rotation_between(&Vector3::z(), &first)
            .unwrap_or_else(|| UnitQuaternion::new(Vector3::x() * std::f64::consts::PI)),
        None => UnitQuaternion::identity(),
    };
    Ok(Isometry3::from_parts(
        element.numbers("pos", [0.0; 3])?.into(),
        turn,
    ))
}

fn inertia(model: &Model, body: Element) -> Result<Option<Inertia>> {
    let Some(inertial) = body.child("inertial") else {
        let has_shapes = body
            .children()
            .any(|own| matches!(own.tag(), "geom" | "frame"));
        return Ok((!has_shapes).then(Inertia::default));
    };
    let [xx, yy, zz] = inertial.numbers("diaginertia", [0.0; 3])?;
    let at_origin = Inertia {
        mass: inertial.numbers("mass", [0.0])?[0],
        com: Vector3::zeros(),
        tensor: tensor_of(inertial.numbers("fullinertia", [xx, yy, zz, 0.0, 0.0, 0.0])?),
    };
    Ok(Some(at_origin.transformed(&pose(model, inertial)?)))
}

fn has_framed_inertial(element: Element) -> bool {
    (element.all("frame")).any(|own| own.child("inertial").is_some() || has_framed_inertial(own))
}

pub fn write(ledger: &mut Ledger, model: &Model, body: Element, change: &Change) -> Result<()> {
    let is_positive = |word: &str| word.trim().parse().is_ok_and(|own: f64| own > 0.0);
    let inertia = &change.inertia;
    let below = |bound: &str, value: f64| {
        model
            .compiler(bound)
            .is_some_and(|own| own.trim().parse().is_ok_and(|own: f64| value < own))
    };
    let overriding = [
        (
            "inertiafromgeom",
            model.compiler("inertiafromgeom") == Some("true"),
        ),
        (
            "settotalmass",
            model.compiler("settotalmass").is_some_and(is_positive),
        ),
        ("boundmass", below("boundmass", inertia.mass)),
        (
            "boundinertia",
            below("boundinertia", inertia.principal_moments()[0]),
        ),
    ];
    for (setting, _) in overriding.into_iter().filter(|own| own.1) {
        let message = format!("the compiler's `{setting}` overrides the new mass properties of");
        let name = body.attribute("name").unwrap_or("a body").to_owned();
        ledger.warn(Code::Masked, &message, "remove that setting", name);
    }

    if has_framed_inertial(body) {
        let message =
            "an <inertial> inside a <frame> is not changed, so mass properties are left out of";
        let name = body.attribute("name").unwrap_or("a body").to_owned();
        ledger.warn(
            Code::NotPortable,
            message,
            "move it into the body itself",
            name,
        );
        return Ok(());
    }
    let (centre, mass) = (written(inertia.com.as_slice()), written(&[inertia.mass]));
    let full = tensor_words(&inertia.tensor).join(" ");
    let Some(inertial) = body.child("inertial") else {
        let new = format!("<inertial pos=\"{centre}\" mass=\"{mass}\" fullinertia=\"{full}\"/>");
        ledger.splices.insert(body, &[new]);
        return Ok(());
    };
    let splices = &mut ledger.splices;
    for (differs, name, value) in [
        (change.centre_differs, "pos", centre),
        (change.mass_differs, "mass", mass),
    ] {
        if differs {
            splices.set(inertial, name, &value);
        }
    }
    if !change.tensor_differs {
        return Ok(());
    }
    let turned = inertia
        .transformed(&pose(model, inertial)?.inverse())
        .tensor;
    let keeps_axes = is_same(
        turned.as_slice(),
        Matrix3::from_diagonal(&turned.diagonal()).as_slice(),
    );
    if keeps_axes && inertial.attribute("diaginertia").is_some() {
        splices.set(
            inertial,
            "diaginertia",
            &tensor_words(&turned)[..3].join(" "),
        );
    } else {
        for name in ORIENTATIONS.into_iter().chain(["diaginertia"]) {
            splices.remove(inertial, name);
        }
        splices.set(inertial, "fullinertia", &full);
    }
    Ok(())
}
