//! Takes motions from a parent's frame into a node's, and wrenches and bodies back.

use crate::dynamics::math::{Angle, Body, FrameMotion, Real, Vec3, Wrench};
use crate::dynamics::mechanism::Node;

/// A node's frame in its parent's, at the present position.
#[derive(Clone, Copy)]
pub struct Frame<R> {
    pub twist: Option<Angle<R>>,
    pub offset: Option<Vec3<R>>,
    pub tilt: Angle<R>,
    pub turn: Angle<R>,
}

impl<R: Real> Frame<R> {
    #[inline(always)]
    pub fn untwisted(&self, v: Vec3<R>) -> Vec3<R> {
        match self.twist {
            Some(twist) => v.back_about_z(twist),
            None => v,
        }
    }

    #[inline(always)]
    pub fn unturned(&self, v: Vec3<R>) -> Vec3<R> {
        v.back_about_x(self.tilt).back_about_z(self.turn)
    }

    /// How this frame would move if it were welded to its parent.
    #[inline(always)]
    pub fn carried_by(&self, parent: &FrameMotion<R>) -> FrameMotion<R> {
        let spin = self.untwisted(parent.spin);
        let spin_rate = self.untwisted(parent.spin_rate);
        let mut acceleration = self.untwisted(parent.acceleration);
        if let Some(offset) = self.offset {
            acceleration = acceleration.plus_cross(spin_rate, offset);
            acceleration = acceleration.plus_cross(spin, spin.cross(offset));
        }
        FrameMotion {
            spin: self.unturned(spin),
            spin_rate: self.unturned(spin_rate),
            acceleration: self.unturned(acceleration),
        }
    }

    /// The same for a parent that turns steadily at `speed` about its fixed z.
    #[inline(always)]
    pub fn carried_by_pivot(&self, speed: R, acceleration: Vec3<R>) -> FrameMotion<R> {
        let mut linear = self.untwisted(acceleration);
        if let Some(offset) = self.offset {
            linear.x = linear.x.minus_product(speed * speed, offset.x);
            linear.y = linear.y.minus_product(speed * speed, offset.y);
        }
        let tilted = self.tilt.sin * speed;
        FrameMotion {
            spin: Vec3::new(
                self.turn.sin * tilted,
                self.turn.cos * tilted,
                self.tilt.cos * speed,
            ),
            spin_rate: Vec3::all(speed.like(0.0)),
            acceleration: self.unturned(linear),
        }
    }

    #[inline(always)]
    pub fn wrench_in_parent(&self, wrench: Wrench<R>) -> Wrench<R> {
        let mut force = wrench.force.about_z(self.turn).about_x(self.tilt);
        let mut moment = wrench.moment.about_z(self.turn).about_x(self.tilt);
        if let Some(offset) = self.offset {
            moment = moment.plus_cross(offset, force);
        }
        if let Some(twist) = self.twist {
            (force, moment) = (force.about_z(twist), moment.about_z(twist));
        }
        Wrench { force, moment }
    }

    #[inline(always)]
    pub fn body_in_parent(&self, body: Body<R>) -> Body<R> {
        let mut body = body.about_z(self.turn).about_x(self.tilt);
        if let Some(offset) = self.offset {
            body = body.shifted(offset);
        }
        if let Some(twist) = self.twist {
            body = body.about_z(twist);
        }
        body
    }
}

/// The effort that a wrench in a node's frame puts on its joint.
#[inline(always)]
pub fn along_axis<R: Real>(node: &Node, wrench: &Wrench<R>) -> R {
    if node.slides() {
        wrench.force.z
    } else {
        wrench.moment.z
    }
}
