//! Convex shapes as polygons, which is all that a replay and a storyboard draw.

use std::f64::consts::{FRAC_PI_2, TAU};

use nalgebra::{Isometry3, Matrix3, Point3, Vector3};
use serde_json::{Value, json};

use crate::model::{Articulation, Collider, Inertia, Shape};

/// Around a round shape, and over a quarter turn from its equator to a pole.
const SEGMENTS: usize = 16;
const RINGS: usize = 4;
/// A box is drawn no thinner than this share of its length.
const THINNEST: f64 = 0.06;

/// Lengths are in m.
#[derive(Clone, Debug)]
pub struct Solid {
    pub(super) vertices: Vec<Point3<f64>>,
    /// Indices into the vertices, in order around each face.
    pub(super) faces: Vec<Vec<usize>>,
}

impl Solid {
    pub fn cuboid(half_size: Vector3<f64>) -> Self {
        let corner = |bits: usize| {
            let sign = |axis: usize| if bits >> axis & 1 == 1 { 1.0 } else { -1.0 };
            Vector3::from_fn(|axis, _| sign(axis) * half_size[axis]).into()
        };
        let faces = [
            [0, 2, 6, 4],
            [1, 3, 7, 5],
            [0, 1, 5, 4],
            [2, 3, 7, 6],
            [0, 1, 3, 2],
            [4, 5, 7, 6],
        ];
        Self {
            vertices: (0..8).map(corner).collect(),
            faces: faces.map(Vec::from).into(),
        }
    }

    pub fn sphere(radius: f64) -> Self {
        Self::capsule(radius, 0.0)
    }

    /// Along z. `half_length` is that of the straight part.
    pub fn capsule(radius: f64, half_length: f64) -> Self {
        let upper = (0..RINGS).map(|ring| {
            // Just short of the pole, which a small face then covers.
            let (sin, cos) = libm::sincos(0.85 * FRAC_PI_2 * ring as f64 / (RINGS - 1) as f64);
            (radius * cos, half_length + radius * sin)
        });
        let lower = upper.clone().rev().map(|(radius, z)| (radius, -z));
        let mut profile: Vec<(f64, f64)> = lower.chain(upper).collect();
        profile.dedup();
        Self::turned(&profile)
    }

    /// Along z.
    pub fn cylinder(radius: f64, half_length: f64) -> Self {
        Self::turned(&[(radius, -half_length), (radius, half_length)])
    }

    /// Rings of the given radius and height, joined, with the first and the last filled in.
    fn turned(profile: &[(f64, f64)]) -> Self {
        let ring = |&(radius, z): &(f64, f64)| {
            (0..SEGMENTS).map(move |segment| {
                let (sin, cos) = libm::sincos(TAU * segment as f64 / SEGMENTS as f64);
                Point3::new(radius * cos, radius * sin, z)
            })
        };
        let last = SEGMENTS * (profile.len() - 1);
        let sides = (0..last).map(|at| {
            let next = at - at % SEGMENTS + (at + 1) % SEGMENTS;
            vec![at, next, next + SEGMENTS, at + SEGMENTS]
        });
        let caps = [0, last].map(|first| (first..first + SEGMENTS).collect());
        Self {
            vertices: profile.iter().flat_map(ring).collect(),
            faces: sides.chain(caps).collect(),
        }
    }

    /// In the frame that the collider's pose is in. A plane has no ends to draw.
    pub fn of_collider(collider: &Collider) -> Option<Self> {
        let solid = match collider.shape {
            Shape::Box { half_size } => Self::cuboid(half_size),
            Shape::Sphere { radius } => Self::sphere(radius),
            Shape::Capsule {
                radius,
                half_length,
            } => Self::capsule(radius, half_length),
            Shape::Cylinder {
                radius,
                half_length,
            } => Self::cylinder(radius, half_length),
            Shape::Plane => return None,
        };
        Some(solid.placed(&collider.pose))
    }

    /// A link's colliders, or else the box that has its inertia.
    pub fn of_link(robot: &Articulation, link: usize) -> Vec<Self> {
        let mut solids: Vec<Self> = robot
            .contact
            .of_link(link)
            .filter_map(Self::of_collider)
            .collect();
        if solids.is_empty() {
            solids.extend(Self::of_inertia(&robot.links[link].inertia, f64::INFINITY));
        }
        solids
    }

    /// The uniform box with the same inertia, with no half side above `longest`.
    pub fn of_inertia(inertia: &Inertia, longest: f64) -> Option<Self> {
        // The second moments of a box are a third of its half sides squared.
        let moments = Matrix3::identity() * inertia.tensor.trace() / 2.0 - inertia.tensor;
        let squares = 3.0 * moments / inertia.mass;
        let principal = (squares.sum().is_finite())
            .then(|| squares.try_symmetric_eigen(f64::EPSILON, 100))??;
        let half_size = (principal.eigenvalues).map(|square| square.max(0.0).sqrt().min(longest));
        let mut solid = Self::cuboid(half_size.map(|half| half.max(THINNEST * half_size.max())));
        for vertex in &mut solid.vertices {
            *vertex = principal.eigenvectors * *vertex + inertia.com;
        }
        (half_size.max() > 0.0).then_some(solid)
    }

    pub fn placed(mut self, pose: &Isometry3<f64>) -> Self {
        for vertex in &mut self.vertices {
            *vertex = pose * *vertex;
        }
        self
    }

    pub(super) fn centre(&self) -> Point3<f64> {
        let sum: Vector3<f64> = self.vertices.iter().map(|vertex| vertex.coords).sum();
        (sum / self.vertices.len() as f64).into()
    }

    /// Each face's, pointing outwards; zero for a face without area.
    pub(super) fn normals(&self) -> impl Iterator<Item = Vector3<f64>> {
        let centre = self.centre();
        self.faces.iter().map(move |face| {
            let [a, b, c] = [0, 1, 2].map(|corner| self.vertices[face[corner]]);
            let normal = (b - a).cross(&(c - a)).try_normalize(0.0);
            let normal = normal.unwrap_or_default();
            normal * normal.dot(&(a - centre)).signum()
        })
    }

    pub(super) fn data(&self) -> Value {
        let faces = self.faces.iter().zip(self.normals());
        let face = |(corners, normal): (_, Vector3<f64>)| json!({"corners": corners, "normal": short(normal.as_slice(), 1e2)});
        let vertex = |vertex: &Point3<f64>| short(vertex.coords.as_slice(), 1e6);
        json!({
            "vertices": self.vertices.iter().map(vertex).collect::<Vec<_>>(),
            "faces": faces.map(face).collect::<Vec<_>>(),
        })
    }
}

/// Rounds to whole parts of `1 / parts`, which print in few digits.
pub(super) fn short(values: &[f64], parts: f64) -> Vec<f64> {
    let round = |value: &f64| (value * parts).round() / parts + 0.0;
    values.iter().map(round).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_inertia_of_a_box_is_drawn_as_that_box() {
        let (mass, half) = (2.0, Vector3::new(0.1, 0.2, 0.4));
        let moment = |axis: usize, _| mass / 3.0 * (half.norm_squared() - half[axis] * half[axis]);
        let pose = Isometry3::new(Vector3::new(1.0, 2.0, 3.0), Vector3::new(0.3, -0.7, 0.2));
        let inertia = Inertia {
            mass,
            com: Vector3::zeros(),
            tensor: Matrix3::from_diagonal(&Vector3::from_fn(moment)),
        };
        let drawn = Solid::of_inertia(&inertia.transformed(&pose), 1.0).unwrap();
        for corner in Solid::cuboid(half).placed(&pose).vertices {
            assert!(drawn.vertices.iter().any(|v| (v - corner).norm() < 1e-9));
        }
        assert!(Solid::of_inertia(&Inertia::default(), 1.0).is_none());
    }

    #[test]
    fn every_vertex_lies_behind_every_face() {
        let cuboid = Solid::cuboid(Vector3::new(1.0, 2.0, 3.0));
        let round = [Solid::capsule(1.0, 2.0), Solid::cylinder(1.0, 2.0)];
        for solid in round.into_iter().chain([cuboid, Solid::sphere(1.0)]) {
            for (face, normal) in solid.faces.iter().zip(solid.normals()) {
                let height = |v: &Point3<f64>| normal.dot(&(v - solid.vertices[face[0]]));
                assert!(solid.vertices.iter().all(|v| height(v) < 1e-9));
                assert!(solid.vertices.iter().any(|v| height(v) < -1.0));
            }
        }
    }
}
