//! Bodies, their shapes, and how they hang together.

use nalgebra::{Isometry3, Point3, UnitQuaternion, Vector3};
use serde_json::{Value, json};

use super::Solid;
use super::solid::short;
use crate::model::{Articulation, Joint, JointKind};

/// An inertia box's half side is cut to this share of the robot's bones laid end to end, since a
/// placeholder inertia would hide everything else.
const LONGEST_BOX: f64 = 0.3;

#[derive(Clone, Debug)]
pub struct Rig {
    /// Absent where the bodies move freely.
    robot: Option<Box<Articulation>>,
    pub(super) bodies: Vec<Body>,
    /// Fixed, in the world.
    pub(super) scenery: Vec<Solid>,
    /// From the world to the frame that is drawn, whose z is up.
    pub(super) upright: Isometry3<f64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Body {
    parent: Option<usize>,
    /// From the parent to the joint, and from the joint to this body.
    before: Isometry3<f64>,
    after: Isometry3<f64>,
    /// With each one's index in the robot.
    joints: Vec<(usize, Joint)>,
    /// In this body's frame.
    pub solids: Vec<Solid>,
    /// Lines from its own joint to its children's, which show how the solids hang together.
    pub bones: Vec<[Point3<f64>; 2]>,
}

fn upright(up: Vector3<f64>) -> Isometry3<f64> {
    let rotation = UnitQuaternion::rotation_between(&up, &Vector3::z());
    let half_turn = Vector3::x() * std::f64::consts::PI;
    Isometry3::rotation(rotation.map_or(half_turn, |rotation| rotation.scaled_axis()))
}

pub(super) fn numbers(pose: &Isometry3<f64>) -> [f64; 7] {
    let (at, turn) = (pose.translation, pose.rotation);
    [at.x, at.y, at.z, turn.i, turn.j, turn.k, turn.w]
}

impl Rig {
    /// Links are drawn as their colliders, or else as the boxes that have their inertias.
    pub fn of_robot(robot: &Articulation) -> Self {
        let mut bodies: Vec<Body> = Vec::new();
        let hubs: Vec<Point3<f64>> = (robot.links.iter())
            .map(|link| match link.parent {
                None if link.joints.is_empty() => link.inertia.com.into(),
                _ => link.child_frame * Point3::origin(),
            })
            .collect();
        for link in &robot.links {
            if let Some(parent) = link.parent {
                let bone = [hubs[parent], link.parent_frame * Point3::origin()];
                bodies[parent].bones.push(bone);
            }
            let joints = link.joints.clone();
            bodies.push(Body {
                parent: link.parent,
                before: link.parent_frame,
                after: link.child_frame.inverse(),
                joints: joints.map(|j| (j, robot.joints[j].clone())).collect(),
                ..Body::default()
            });
        }
        for ((body, link), hub) in bodies.iter_mut().zip(&robot.links).zip(hubs) {
            if body.bones.is_empty() && !body.joints.is_empty() {
                body.bones.push([hub, link.inertia.com.into()]);
            }
        }
        let bones = bodies.iter().flat_map(|body| &body.bones);
        let size: f64 = bones.map(|[from, to]| (to - from).norm()).sum();
        let longest = if size > 0.0 {
            LONGEST_BOX * size
        } else {
            f64::INFINITY
        };
        for (index, (body, link)) in bodies.iter_mut().zip(&robot.links).enumerate() {
            body.solids
                .extend(robot.contact.of_link(index).filter_map(Solid::of_collider));
            if body.solids.is_empty() {
                body.solids
                    .extend(Solid::of_inertia(&link.inertia, longest));
            }
        }
        Self {
            robot: Some(Box::new(robot.clone())),
            bodies,
            scenery: Vec::new(),
            upright: upright(-robot.gravity),
        }
    }

    /// Free bodies, each with its solids in its own frame.
    pub fn of_bodies(
        up: Vector3<f64>,
        bodies: impl IntoIterator<Item = (String, Vec<Solid>)>,
    ) -> Self {
        let body = |(_, solids)| Body {
            solids,
            ..Body::default()
        };
        Self {
            robot: None,
            bodies: bodies.into_iter().map(body).collect(),
            scenery: Vec::new(),
            upright: upright(up),
        }
    }

    /// Each joint's position when nothing moves it, in the robot's order.
    pub(super) fn resting_positions(&self) -> impl Iterator<Item = f64> {
        let joints = self.bodies.iter().flat_map(|body| &body.joints);
        joints.map(|(_, joint)| joint.resting_position())
    }

    /// Each body's pose in the frame that is drawn.
    pub(super) fn poses(&self, position: impl Fn(usize) -> f64) -> Vec<Isometry3<f64>> {
        let Some(robot) = &self.robot else {
            return vec![self.upright; self.bodies.len()];
        };
        let positions: Vec<f64> = (0..robot.joints.len()).map(position).collect();
        let poses = robot.link_poses(&positions).into_iter();
        poses.map(|pose| self.upright * pose).collect()
    }

    pub(super) fn bodies_data(&self) -> Value {
        let body = |body: &Body| {
            let before = match body.parent {
                None => self.upright * body.before,
                Some(_) => body.before,
            };
            let joint = |(index, joint): &(usize, Joint)| {
                let slides = joint.kind == JointKind::Prismatic;
                json!({"index": index, "slides": slides, "axis": short(joint.axis.as_slice(), 1e9)})
            };
            let bone = |ends: &[Point3<f64>; 2]| ends.map(|end| short(end.coords.as_slice(), 1e6));
            json!({
                "parent": body.parent,
                "before": short(&numbers(&before), 1e9),
                "after": short(&numbers(&body.after), 1e9),
                "joints": body.joints.iter().map(joint).collect::<Vec<_>>(),
                "solids": body.solids.iter().map(Solid::data).collect::<Vec<_>>(),
                "bones": body.bones.iter().map(bone).collect::<Vec<_>>(),
            })
        };
        self.bodies.iter().map(body).collect()
    }
}
