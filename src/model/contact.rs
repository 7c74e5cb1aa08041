//! What a robot can touch, and with what.

use std::sync::Arc;

use nalgebra::{Isometry3, Vector3};

use super::Softness;
use crate::diagnostic::{Diagnostic, Result, Severity};

/// In the collider's frame, m.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Box {
        half_size: Vector3<f64>,
    },
    Sphere {
        radius: f64,
    },
    /// Along z. `half_length` is that of the straight part.
    Capsule {
        radius: f64,
        half_length: f64,
    },
    /// Along z. It exerts no force: a run in which one touches anything is refused.
    Cylinder {
        radius: f64,
        half_length: f64,
    },
    /// Without ends. Everything below z = 0 is solid.
    Plane,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Self::Box { .. } => "box",
            Self::Sphere { .. } => "sphere",
            Self::Capsule { .. } => "capsule",
            Self::Cylinder { .. } => "cylinder",
            Self::Plane => "plane",
        }
    }

    /// The radius of a ball about the origin that holds it.
    pub fn radius(self) -> f64 {
        match self {
            Self::Box { half_size } => half_size.norm(),
            Self::Sphere { radius } => radius,
            Self::Capsule {
                radius,
                half_length,
            } => radius + half_length,
            Self::Cylinder {
                radius,
                half_length,
            } => radius.hypot(half_length),
            Self::Plane => f64::INFINITY,
        }
    }

    /// How far it reaches from its origin along a unit vector.
    pub fn reach(self, direction: &Vector3<f64>) -> f64 {
        match self {
            Self::Box { half_size } => half_size.dot(&direction.abs()),
            Self::Capsule {
                radius,
                half_length,
            } => radius + half_length * direction.z.abs(),
            Self::Cylinder {
                radius,
                half_length,
            } => radius * direction.xy().norm() + half_length * direction.z.abs(),
            Self::Sphere { .. } | Self::Plane => self.radius(),
        }
    }

    /// The point of the solid that is nearest to `point`.
    pub fn nearest(self, point: Vector3<f64>) -> Vector3<f64> {
        let on_axis = |half: f64| Vector3::z() * point.z.clamp(-half, half);
        match self {
            Self::Box { half_size } => point.inf(&half_size).sup(&-half_size),
            Self::Sphere { radius } => point.cap_magnitude(radius),
            Self::Capsule {
                radius,
                half_length,
            } => on_axis(half_length) + (point - on_axis(half_length)).cap_magnitude(radius),
            Self::Cylinder {
                radius,
                half_length,
            } => on_axis(half_length) + point.xy().cap_magnitude(radius).push(0.0),
            Self::Plane => point.xy().push(point.z.min(0.0)),
        }
    }
}

/// How one side of a contact resists and grips: MuJoCo's settings of a geom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grip {
    /// Coulomb's coefficient.
    pub friction: f64,
    /// Torque per unit of normal force, m, against spinning and against rolling.
    pub torsional_friction: f64,
    pub rolling_friction: f64,
    /// 1 is frictionless and 3 resists sliding; 4 adds spinning, and 6 rolling.
    pub dimensions: usize,
    pub softness: Softness,
    /// The weight of this side's softness in a pair.
    pub mix: f64,
    /// The side with the higher one decides alone.
    pub priority: i32,
    /// The distance at which a contact starts to push, m.
    pub margin: f64,
}

impl Default for Grip {
    fn default() -> Self {
        Self {
            friction: 1.0,
            torsional_friction: 0.005,
            rolling_friction: 0.0001,
            dimensions: 3,
            softness: Softness::default(),
            mix: 1.0,
            priority: 0,
            margin: 0.0,
        }
    }
}

impl Grip {
    /// The settings of a contact between two sides.
    pub fn against(&self, other: &Self) -> Self {
        let margin = self.margin + other.margin;
        if self.priority != other.priority {
            let decisive = std::cmp::max_by_key(self, other, |side| side.priority);
            return Self {
                margin,
                ..*decisive
            };
        }
        let total = self.mix + other.mix;
        let share = if total > 0.0 { self.mix / total } else { 0.5 };
        let mixed = |own: f64, others: f64| share * own + (1.0 - share) * others;
        let (mut softness, theirs) = (self.softness, other.softness);
        let are_times = softness.reference[0] > 0.0 && theirs.reference[0] > 0.0;
        for (own, others) in softness.reference.iter_mut().zip(theirs.reference) {
            *own = if are_times {
                mixed(*own, others)
            } else {
                own.min(others)
            };
        }
        let (law, theirs) = (&mut softness.impedance, theirs.impedance);
        law.initial = mixed(law.initial, theirs.initial);
        law.full = mixed(law.full, theirs.full);
        law.width = mixed(law.width, theirs.width);
        law.midpoint = mixed(law.midpoint, theirs.midpoint);
        law.power = mixed(law.power.into(), theirs.power.into()).round() as u32;
        Self {
            friction: self.friction.max(other.friction),
            torsional_friction: self.torsional_friction.max(other.torsional_friction),
            rolling_friction: self.rolling_friction.max(other.rolling_friction),
            dimensions: self.dimensions.max(other.dimensions),
            softness,
            margin,
            ..*self
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Collider {
    /// The prim's name, or as much of its path as it takes to be unique.
    pub name: String,
    pub path: String,
    /// Index into the robot's links; `None` for a part of its surroundings.
    pub link: Option<usize>,
    /// It belongs to some other body that can move, and `pose` is only where that starts.
    pub loose: bool,
    /// m, in the link's frame, or else in the world.
    pub pose: Isometry3<f64>,
    pub shape: Shape,
    /// The path of its physics material.
    pub material: Option<String>,
    pub grip: Grip,
}

impl Collider {
    /// Whether one friction holds for both: they have one material, or none and one link.
    pub fn shares_material(&self, other: &Self) -> bool {
        let is_beside = self.path == other.path || (self.link.is_some() && self.link == other.link);
        self.material == other.material && (self.material.is_some() || is_beside)
    }
    /// Whether it is a static plane or box, on which things can rest.
    pub fn is_surface(&self) -> bool {
        self.link.is_none() && !self.loose && matches!(self.shape, Shape::Plane | Shape::Box { .. })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cone {
    #[default]
    Pyramidal,
    Elliptic,
}

/// Shared between the copies of a robot, so that a fit without contact pays nothing for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Contact {
    /// Some recording of the run is replayed with contact.
    pub enabled: bool,
    /// And in one of those, a floating base is free.
    pub frees_base: bool,
    /// The robot's own, then those around it. Meshes and cones are left out.
    pub colliders: Arc<Vec<Collider>>,
    /// The unit vector against gravity, or the stage's up axis where there is none.
    pub up: Vector3<f64>,
    pub cone: Cone,
    /// How much harder friction is than the normal force: MuJoCo's `impratio`.
    pub impedance_ratio: f64,
    /// What matters only once contact is asked for.
    pub findings: Arc<Vec<Diagnostic>>,
}

impl Default for Contact {
    fn default() -> Self {
        Self {
            enabled: false,
            frees_base: false,
            colliders: Arc::default(),
            up: Vector3::z(),
            cone: Cone::default(),
            impedance_ratio: 1.0,
            findings: Arc::default(),
        }
    }
}

impl Contact {
    pub fn of_link(&self, link: usize) -> impl Iterator<Item = &Collider> {
        (self.colliders.iter()).filter(move |collider| collider.link == Some(link))
    }

    /// A collider of the other moving body that has this name.
    pub fn of_loose(&self, body: &str) -> Option<&Collider> {
        let within = format!("/{}/", body.trim_matches('/'));
        (self.colliders.iter()).find(|c| c.loose && format!("{}/", c.path).contains(&within))
    }

    /// The warnings and notes, unless something cannot be simulated.
    pub fn check(&self) -> Result<&[Diagnostic]> {
        let is_error = |finding: &&Diagnostic| finding.severity == Severity::Error;
        match self.findings.iter().find(is_error) {
            Some(error) => error.clone().fail(),
            None => Ok(&self.findings),
        }
    }
}

/// How a floating base moves. All of it is in the world frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BaseState {
    /// Of the first link, m.
    pub pose: Isometry3<f64>,
    /// Of that link's origin, m/s.
    pub velocity: Vector3<f64>,
    /// rad/s.
    pub spin: Vector3<f64>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_takes_the_larger_friction_unless_one_side_has_priority() {
        let ice = Grip {
            friction: 0.1,
            margin: 0.001,
            ..Grip::default()
        };
        assert_eq!(ice.against(&Grip::default()).friction, 1.0);
        let pair = Grip::default().against(&Grip { priority: 1, ..ice });
        assert_eq!((pair.friction, pair.margin), (0.1, 0.001));
    }
}
