//! How one link hangs from its parent.

use nalgebra::{Isometry3, Unit, Vector3};

use super::reader::Reader;
use super::robots::{Connection, End};
use crate::diagnostic::Code;
use crate::model::{Engine, Inertia, Joint, JointKind, Link};
use crate::usd::stage::Prim;
use crate::usd::transform::Placement;

/// An index into the stage's prims; `None` is the world.
pub type Body = Option<usize>;

/// One joint prim, seen from the parent.
struct Oriented<'a> {
    prim: &'a Prim,
    parent_frame: Isometry3<f64>,
    child_frame: Isometry3<f64>,
    coordinates: Vec<Joint>,
}

pub fn is_kinematic(body: &Prim) -> bool {
    body.flag("physics:kinematicEnabled") == Some(true)
}

impl<'a> Reader<'a> {
    pub(super) fn placement(&mut self, prim: Option<usize>) -> Placement {
        let world = Placement::world(self.stage);
        let Some(prim) = prim else { return world };
        Placement::of(self.stage, prim).unwrap_or_else(|| {
            let message = "its transform has a zero scale or a value that is not finite";
            self.invalid(&self.stage.prims[prim], message);
            world
        })
    }

    /// A joint frame, in the frame of the body that it is on.
    pub(super) fn frame(&mut self, joint: &Prim, side: usize, end: End) -> Isometry3<f64> {
        let target = self.placement(end.target);
        let position = joint.vector(&format!("physics:localPos{side}"));
        let rotation = joint.rotation(&format!("physics:localRot{side}"));
        let position = target.stretch * position.unwrap_or_default();
        let local = Isometry3::from_parts(position.into(), rotation.unwrap_or_default());
        if end.target == end.body {
            return local;
        }
        self.placement(end.body)
            .pose
            .inv_mul(&(target.pose * local))
    }

    fn orient(&mut self, connection: &Connection, parent: Body) -> Oriented<'a> {
        let prim = &self.stage.prims[connection.joint];
        let mut frames = [0, 1].map(|side| self.frame(prim, side, connection.ends[side]));
        let mut coordinates = self.coordinates(prim, parent.is_none());
        if connection.ends[0].body != parent {
            // The inverse motion, in which each coordinate keeps its authored sign.
            frames.reverse();
            coordinates.reverse();
            for coordinate in &mut coordinates {
                coordinate.axis = -coordinate.axis;
            }
            if parent.is_some() {
                let message = "`physics:body0` is the child, which only PhysX accepts";
                let remedy = "swap the bodies and their frames, and reverse the frames' axis";
                self.warn(prim, Code::ReversedJoint, message, remedy);
            }
        }
        Oriented {
            prim,
            parent_frame: frames[0],
            child_frame: frames[1],
            coordinates,
        }
    }

    /// Appends the link's coordinates to `joints`.
    pub(super) fn link(
        &mut self,
        parent: Body,
        child: usize,
        together: &[Connection],
        joints: &mut Vec<Joint>,
    ) -> Link {
        let body = &self.stage.prims[child];
        let pose = self.placement(Some(child)).pose;
        let mut link = Link {
            name: String::new(),
            path: body.path.clone(),
            parent: None,
            parent_frame: pose,
            child_frame: Isometry3::identity(),
            joints: joints.len()..joints.len(),
            inertia: Inertia::default(),
            gravity_scale: 1.0,
        };
        let oriented = together.iter().map(|c| self.orient(c, parent)).collect();
        // A base that is welded to the world stays where it is authored, whatever the frames say.
        let joint = self.merged(oriented);
        let Some(mut joint) = joint.filter(|j| parent.is_some() || !j.coordinates.is_empty())
        else {
            return link;
        };
        if is_kinematic(body) && !joint.coordinates.is_empty() {
            self.unsupported(
                body,
                "a link with `physics:kinematicEnabled`",
                "set it to false",
            );
        }

        let as_posed = self
            .placement(parent)
            .pose
            .inv_mul(&(pose * joint.child_frame));
        let offset = joint.parent_frame.inv_mul(&as_posed);
        self.check_pose(&joint, &offset);
        // MuJoCo builds its tree from the bodies' transforms.
        if self.engine == Engine::Mujoco
            && offset.translation.vector.norm() + offset.rotation.angle() > 1e-5
        {
            joint.parent_frame = as_posed;
        }
        for coordinate in &joint.coordinates {
            let reference = self.mujoco_position(coordinate, "mjc:ref");
            if reference != 0.0 && joint.coordinates.len() > 1 {
                self.unsupported(
                    joint.prim,
                    "`mjc:ref` on a link with several axes",
                    "remove it",
                );
            }
            joint.parent_frame *= coordinate.motion(-reference);
        }
        joints.extend(joint.coordinates);
        link.joints.end = joints.len();
        link.parent_frame = joint.parent_frame;
        link.child_frame = joint.child_frame;
        link
    }

    /// Newton and MuJoCo take several joints between two bodies as the axes of one.
    fn merged(&mut self, mut joints: Vec<Oriented<'a>>) -> Option<Oriented<'a>> {
        let turns = |joint: &Oriented| {
            joint
                .coordinates
                .iter()
                .any(|c| c.kind == JointKind::Revolute)
        };
        if self.engine == Engine::Newton {
            joints.sort_by_key(turns);
        }
        // A slide is the same wherever its frame is, so the frame is that of a hinge.
        let lead = joints.get(joints.iter().position(turns).unwrap_or(0))?;
        let mut merged = Oriented {
            coordinates: Vec::new(),
            ..*lead
        };
        let alone = joints.len() == 1;
        let all_fixed = joints.iter().all(|joint| joint.coordinates.is_empty());
        for mut joint in joints {
            let offset = merged.child_frame.inv_mul(&joint.child_frame);
            let apart = turns(&joint) && offset.translation.vector.norm() > 1e-6;
            for coordinate in joint.coordinates.iter_mut().filter(|_| !alone) {
                coordinate.axis = Unit::new_normalize(offset.rotation * *coordinate.axis);
            }
            let repeats = |new: &Joint| {
                let parallel = |old: &Joint| old.axis.cross(&new.axis).norm() < 1e-6;
                (merged.coordinates.iter()).any(|old| old.kind == new.kind && parallel(old))
            };
            let mergeable = self.engine != Engine::Physx
                && matches!(joint.coordinates.as_slice(), [only] if !repeats(only))
                && !apart;
            if alone || all_fixed || mergeable {
                merged.coordinates.extend(joint.coordinates);
            } else {
                let message = "another joint connects the same two bodies, and the two cannot be the axes of one";
                let remedy = "deactivate one, or set physics:excludeFromArticulation = true on it";
                self.refuse(joint.prim, Code::ClosedLoop, message, remedy);
            }
        }
        Some(merged)
    }

    /// `offset` is where the bodies' transforms put the child's joint frame, in the parent's.
    fn check_pose(&mut self, joint: &Oriented, offset: &Isometry3<f64>) {
        let axes = |kind| -> Vec<Vector3<f64>> {
            let of_kind = joint.coordinates.iter().filter(|c| c.kind == kind);
            of_kind.map(|coordinate| *coordinate.axis).collect()
        };
        let gap = (axes(JointKind::Prismatic).iter())
            .fold(offset.translation.vector, |gap, axis| {
                gap - axis * axis.dot(&gap)
            })
            .norm();
        let angle = match axes(JointKind::Revolute).as_slice() {
            [] => offset.rotation.angle(),
            [axis] => axis.angle(&(offset.rotation * axis)),
            _ => 0.0,
        };
        if gap > 1e-3 || angle > 1e-2 {
            let (engine, millimetres, degrees) = (self.engine, gap * 1e3, angle.to_degrees());
            let used = if engine == Engine::Mujoco {
                "poses"
            } else {
                "frames"
            };
            let message = format!(
                "its two frames are {millimetres:.1} mm and {degrees:.1}° apart with the bodies \
                 posed as authored; {engine} goes by the {used}"
            );
            let remedy = "correct the frames or move the child, so that engines build one robot";
            self.warn(joint.prim, Code::FramesDisagree, message, remedy);
        }
    }
}
