//! Where the nodes are and how they move, all in the base's frame, which loops need.

use nalgebra::Isometry3;

use super::bodies::RigidBodies;
use crate::dynamics::math::{Angle, FrameMotion, Real, Vec3};
use crate::dynamics::mechanism::Mechanism;

/// A frame, seen from the base.
#[derive(Clone, Copy)]
pub struct Placement<R> {
    pub axes: [Vec3<R>; 3],
    /// m.
    pub origin: Vec3<R>,
    /// While no joint accelerates, and without gravity.
    pub motion: FrameMotion<R>,
}

impl<R: Real> Placement<R> {
    #[inline(always)]
    pub fn fixed(token: R::Token, pose: &Isometry3<f64>) -> Self {
        let turn = pose.rotation.to_rotation_matrix().into_inner();
        Self {
            axes: [
                Vec3::splat(token, &turn.column(0).into_owned()),
                Vec3::splat(token, &turn.column(1).into_owned()),
                Vec3::splat(token, &turn.column(2).into_owned()),
            ],
            origin: Vec3::splat(token, &pose.translation.vector),
            motion: FrameMotion::all(R::splat(token, 0.0)),
        }
    }

    /// A vector of this frame, in the base's.
    #[inline(always)]
    pub fn direction(&self, own: Vec3<R>) -> Vec3<R> {
        self.axes[0].scaled(own.x) + self.axes[1].scaled(own.y) + self.axes[2].scaled(own.z)
    }

    /// The point at `offset` in this frame, with the same axes.
    #[inline(always)]
    pub fn shifted(mut self, offset: Vec3<R>) -> Self {
        let (arm, motion) = (self.direction(offset), &mut self.motion);
        self.origin = self.origin + arm;
        motion.acceleration = (motion.acceleration.plus_cross(motion.spin_rate, arm))
            .plus_cross(motion.spin, motion.spin.cross(arm));
        self
    }

    /// Turns axis `from` towards axis `to`.
    #[inline(always)]
    fn turn(&mut self, (from, to): (usize, usize), angle: Angle<R>) {
        let (a, b) = (self.axes[from], self.axes[to]);
        self.axes[from] = a.scaled(angle.cos) + b.scaled(angle.sin);
        self.axes[to] = b.scaled(angle.cos) - a.scaled(angle.sin);
    }
}

impl<R: Real> RigidBodies<R> {
    /// What each node without a parent is mounted on: the start of [`Self::place_on_base`].
    pub fn mounts(&self, mechanism: &Mechanism) -> Vec<Placement<R>> {
        let nodes = mechanism.nodes.iter();
        nodes
            .map(|node| Placement::fixed(self.token(), &node.mount))
            .collect()
    }

    /// Sets a placement for each node, at the present position and these velocities.
    #[inline(always)]
    pub fn place_on_base(
        &self,
        mechanism: &Mechanism,
        mounts: &[Placement<R>],
        velocity: &[R],
        placements: &mut [Placement<R>],
    ) {
        for (index, (node, frame)) in mechanism.nodes.iter().zip(&self.frames).enumerate() {
            let mut own = match node.parent {
                Some(parent) => placements[parent],
                None => mounts[index],
            };
            if let Some(twist) = frame.twist {
                own.turn((0, 1), twist);
            }
            if let Some(offset) = frame.offset {
                own = own.shifted(offset);
            }
            own.turn((1, 2), frame.tilt);
            own.turn((0, 1), frame.turn);
            let (driven, motion) = (own.axes[2].scaled(velocity[index]), &mut own.motion);
            if node.slides() {
                motion.acceleration = motion.acceleration.plus_cross(motion.spin, driven + driven);
            } else {
                motion.spin_rate = motion.spin_rate.plus_cross(motion.spin, driven);
                motion.spin = motion.spin + driven;
            }
            placements[index] = own;
        }
    }
}
