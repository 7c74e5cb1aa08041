//! What a fit finds of the set-up that recordings were made in. No asset holds any of it.

use std::collections::BTreeMap;

use nalgebra::{UnitQuaternion, Vector3};

use super::inertia::Inertia;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setup {
    /// rad by which the mounting was turned about two horizontal axes: the world's x and y, if z
    /// is up.
    pub tilt: [f64; 2],
    /// Point masses by the link that carried them, in its frame.
    pub payloads: BTreeMap<usize, Inertia>,
}

impl Setup {
    /// `gravity`, world frame, as the tilted robot felt it.
    pub fn tilted(&self, gravity: Vector3<f64>) -> Vector3<f64> {
        let Some(up) = (-gravity)
            .try_normalize(1e-9)
            .filter(|_| self.tilt != [0.0; 2])
        else {
            return gravity;
        };
        let level = if up.x.abs() < 0.9 {
            Vector3::x()
        } else {
            Vector3::y()
        };
        let first = (level - up * up.dot(&level)).normalize();
        let turn = first * self.tilt[0] + up.cross(&first) * self.tilt[1];
        UnitQuaternion::new(-turn) * gravity
    }
}
