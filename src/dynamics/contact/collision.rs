//! Where colliders touch surfaces, and whether they touch anything else.

use nalgebra::{Isometry3, Vector2, Vector3};

use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::{Articulation, Collider, Shape};

/// m. Shapes that are nearer than this touch.
const TOUCHING: f64 = 1e-6;
/// Rounds of projecting a point from one shape onto the other and back.
const PROJECTIONS: usize = 40;

/// The side of a surface that carries things: a plane, or the face of a box that looks up most.
#[derive(Clone, Copy, Debug)]
pub struct Face {
    /// Its middle, m, world frame.
    pub centre: Vector3<f64>,
    pub normal: Vector3<f64>,
    /// The directions of its edges, and how far it extends along each.
    edges: [Vector3<f64>; 2],
    half_size: Vector2<f64>,
    /// Half of the solid's depth beneath it.
    half_depth: f64,
}

/// One point at which a collider is on a face, or in it.
#[derive(Clone, Copy)]
pub struct Touch {
    /// Halfway between the two, m, world frame.
    pub point: Vector3<f64>,
    /// m; negative where they overlap.
    pub distance: f64,
}

impl Face {
    pub fn of(surface: &Collider, up: &Vector3<f64>) -> Self {
        let (turn, origin) = (surface.pose.rotation, surface.pose.translation.vector);
        let along = |axis: usize| turn * Vector3::ith(axis % 3, 1.0);
        let Shape::Box { half_size } = surface.shape else {
            return Self {
                centre: origin,
                normal: along(2),
                edges: [along(0), along(1)],
                half_size: Vector2::repeat(f64::INFINITY),
                half_depth: f64::INFINITY,
            };
        };
        let axis = (turn.inverse() * up).iamax();
        let normal = along(axis) * along(axis).dot(up).signum();
        Self {
            centre: origin + normal * half_size[axis],
            normal,
            edges: [along(axis + 1), along(axis + 2)],
            half_size: Vector2::new(half_size[(axis + 1) % 3], half_size[(axis + 2) % 3]),
            half_depth: half_size[axis],
        }
    }

    /// How far a point is above it, m.
    pub fn height(&self, point: &Vector3<f64>) -> f64 {
        self.normal.dot(&(point - self.centre))
    }

    /// How far within its edges a point is, m; negative beyond them.
    pub fn room(&self, point: &Vector3<f64>) -> f64 {
        let room = |k: usize| self.half_size[k] - self.edges[k].dot(&(point - self.centre)).abs();
        room(0).min(room(1))
    }

    /// How far a shape's lowest point is above it, m.
    pub fn clearance(&self, shape: Shape, pose: &Isometry3<f64>) -> f64 {
        self.height(&pose.translation.vector)
            - shape.reach(&(pose.rotation.inverse() * self.normal))
    }

    /// The two directions of friction, as MuJoCo chooses them. They matter to a pyramidal cone.
    pub fn tangents(&self, shape: Shape, pose: &Isometry3<f64>) -> [Vector3<f64>; 2] {
        let hint = match shape {
            Shape::Capsule { .. } if self.half_depth.is_infinite() => pose.rotation * Vector3::z(),
            _ if self.normal.y.abs() < 0.5 => Vector3::y(),
            _ => Vector3::z(),
        };
        let first = (hint - self.normal * self.normal.dot(&hint)).try_normalize(1e-12);
        let first = first.unwrap_or(self.edges[0]);
        [first, self.normal.cross(&first)]
    }

    /// Hands over each point of a shape that is within `margin` of the face. Says whether those
    /// are all that come down to its level: others are beyond an edge, or beneath.
    pub fn touches(
        &self,
        shape: Shape,
        pose: &Isometry3<f64>,
        margin: f64,
        mut receive: impl FnMut(Touch),
    ) -> bool {
        let origin = pose.translation.vector;
        if self.height(&origin) > shape.radius() + margin {
            return true;
        }
        let mut is_whole = self.height(&origin) > -self.half_depth;
        let is_above = is_whole;
        let mut ball = |offset: Vector3<f64>, radius: f64| {
            let distance = self.height(&(origin + offset)) - radius;
            if distance < margin && is_above && self.room(&(origin + offset)) >= 0.0 {
                let point = origin + offset - self.normal * (radius + distance / 2.0);
                receive(Touch { point, distance });
            } else if distance < margin {
                is_whole = false;
            }
        };
        match shape {
            Shape::Sphere { radius } => ball(Vector3::zeros(), radius),
            Shape::Capsule {
                radius,
                half_length,
            } => {
                let end = pose.rotation * Vector3::z() * half_length;
                ball(end, radius);
                ball(-end, radius);
            }
            Shape::Box { half_size } => {
                let corners = (0..8).map(|corner| {
                    let sign = |axis: usize, _| if corner >> axis & 1 == 1 { 1.0 } else { -1.0 };
                    pose.rotation * half_size.component_mul(&Vector3::from_fn(sign))
                });
                let lower = corners.filter(|corner| self.normal.dot(corner) <= 0.0);
                lower.take(4).for_each(|corner| ball(corner, 0.0));
            }
            Shape::Cylinder { .. } | Shape::Plane => {
                is_whole &= self.clearance(shape, pose) >= margin
            }
        }
        is_whole
    }
}

/// A collider, and where it is in the world.
pub(super) type Placed<'a> = (&'a Collider, Isometry3<f64>);

/// Both shapes are convex, so projecting onto each in turn closes in on their nearest points.
pub(super) fn overlap(a: &Placed, b: &Placed) -> bool {
    let onto = |(collider, pose): &Placed, point: Vector3<f64>| {
        let nearest = (collider.shape).nearest(pose.inverse_transform_point(&point.into()).coords);
        pose.transform_point(&nearest.into()).coords
    };
    let mut point = a.1.translation.vector;
    if (onto(b, point) - point).norm() > a.0.shape.radius() {
        return false;
    }
    if b.0.shape == Shape::Plane {
        return Face::of(b.0, &Vector3::z()).clearance(a.0.shape, &a.1) < TOUCHING;
    }
    (0..PROJECTIONS).any(|_| {
        let there = onto(b, point);
        point = onto(a, there);
        (point - there).norm() < TOUCHING
    })
}

/// The colliders of the links that can move, with the links at `poses`.
pub(super) fn moving_colliders<'a>(
    robot: &'a Articulation,
    poses: &'a [Isometry3<f64>],
) -> impl Iterator<Item = Placed<'a>> {
    let own = robot.contact.colliders.iter();
    let own = own.map_while(|collider| Some((collider, collider.link?)));
    own.filter(|(_, link)| robot.link_can_move(*link))
        .map(|(collider, link)| (collider, poses[link] * collider.pose))
}

pub(super) fn moving_pair(a: &Collider, b: &Collider, time: f64) -> Diagnostic {
    let message = format!(
        "cannot simulate contact between two moving bodies: at {} s this touches {}",
        rounded(time, 4),
        b.path
    );
    Diagnostic::error(Code::UnsupportedContact, message)
        .prim(&a.path)
        .remedy("move them apart, or make one of them a static collider")
}

/// The first touch that is not simulated, with the robot's links at `poses` at some `time`, s.
pub fn unsupported_touch(
    robot: &Articulation,
    poses: &[Isometry3<f64>],
    time: f64,
) -> Option<Diagnostic> {
    let around = robot.contact.colliders.iter().filter(|c| c.link.is_none());
    for placed @ (own, pose) in moving_colliders(robot, poses) {
        for other in around.clone() {
            let is_simulated = other.is_surface()
                && Face::of(other, &robot.contact.up).touches(own.shape, &pose, 0.0, |_| ());
            if is_simulated || !overlap(&placed, &(other, other.pose)) {
                continue;
            }
            if other.loose {
                return Some(moving_pair(own, other, time));
            }
            let (what, remedy) = match (own.shape, other.shape) {
                (Shape::Cylinder { .. }, _) => (
                    "a cylinder".to_owned(),
                    "make it a Capsule or a Cube, or keep it clear",
                ),
                (_, Shape::Box { .. }) => (
                    "the edge or side of a box".to_owned(),
                    "keep the body within the top face, or use a Plane",
                ),
                (_, shape) => (
                    format!("a static {}", shape.name()),
                    "make that a Plane or a Cube, or keep clear of it",
                ),
            };
            let message = format!(
                "cannot simulate contact with {what}: at {} s this touches {}",
                rounded(time, 4),
                other.path
            );
            let refusal = Diagnostic::error(Code::UnsupportedContact, message);
            return Some(refusal.prim(&own.path).remedy(remedy));
        }
    }
    None
}
