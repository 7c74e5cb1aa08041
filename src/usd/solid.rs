//! The volume integrals of shapes of even density.

use std::f64::consts::PI;

use nalgebra::{Matrix3, Vector3};

use crate::model::Inertia;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Solid {
    pub volume: f64,
    pub centroid: Vector3<f64>,
    /// The mean of `x·xᵀ` about the centroid, which follows a linear map in a simple way.
    spread: Matrix3<f64>,
}

impl Solid {
    /// A shape of revolution about the coordinate axis `axis`.
    fn round(volume: f64, axis: usize, across: f64, along: f64) -> Self {
        let mut spread = Matrix3::identity() * across;
        spread[(axis, axis)] = along;
        Self {
            volume,
            centroid: Vector3::zeros(),
            spread,
        }
    }

    pub fn cube(size: f64) -> Self {
        let spread = size * size / 12.0;
        Self::round(size.powi(3), 0, spread, spread)
    }

    pub fn cylinder(radius: f64, height: f64, axis: usize) -> Self {
        let squared = radius * radius;
        let along = height * height / 12.0;
        Self::round(PI * squared * height, axis, squared / 4.0, along)
    }

    /// `height` is that of the straight part; without one it is a sphere.
    pub fn capsule(radius: f64, height: f64, axis: usize) -> Self {
        let squared = radius * radius;
        let tube = PI * squared * height;
        let caps = 4.0 / 3.0 * PI * squared * radius;
        let across = tube * squared / 4.0 + caps * squared / 5.0;
        let along = tube * height * height / 12.0
            + caps * (squared / 5.0 + height * height / 4.0 + 3.0 / 8.0 * height * radius);
        let volume = tube + caps;
        Self::round(volume, axis, across / volume, along / volume)
    }

    /// Its tip is at half its height along the axis.
    pub fn cone(radius: f64, height: f64, axis: usize) -> Self {
        let squared = radius * radius;
        let along = 3.0 / 80.0 * height * height;
        let mut cone = Self::round(PI * squared * height / 3.0, axis, 0.15 * squared, along);
        cone.centroid[axis] = -height / 4.0;
        cone
    }

    /// What a surface encloses, whichever way its faces are wound. `None` if the faces do not
    /// fit the points or enclose nothing.
    pub fn mesh(points: &[f64], face_sizes: &[f64], indices: &[f64]) -> Option<Self> {
        let (points, _) = points.as_chunks::<3>();
        // Tetrahedra from the middle lose no digits on a mesh far from its origin.
        let sum: Vector3<f64> = points.iter().map(|&point| Vector3::from(point)).sum();
        let middle = sum / points.len() as f64;
        let corner = |index: f64| {
            let point = points.get(usize::try_from(index as i64).ok()?)?;
            Some(Vector3::from(*point) - middle)
        };

        let (mut volume, mut first, mut second) = (0.0, Vector3::zeros(), Matrix3::<f64>::zeros());
        let mut rest = indices;
        for &size in face_sizes {
            let (face, later) = rest.split_at_checked(size as usize)?;
            rest = later;
            for edge in face.windows(2).skip(1) {
                let (a, b, c) = (corner(face[0])?, corner(edge[0])?, corner(edge[1])?);
                let part = a.dot(&b.cross(&c)) / 6.0;
                let total = a + b + c;
                volume += part;
                first += total * (part / 4.0);
                for x in [a, b, c, total] {
                    second += (x * (part / 20.0)) * x.transpose();
                }
            }
        }

        let centroid = first / volume;
        let spread = second / volume - centroid * centroid.transpose();
        spread.trace().is_normal().then(|| Self {
            volume: volume.abs(),
            centroid: centroid + middle,
            spread,
        })
    }

    /// The shape after a linear map, such as a scale.
    pub fn mapped(&self, map: &Matrix3<f64>) -> Self {
        Self {
            volume: self.volume * map.determinant().abs(),
            centroid: map * self.centroid,
            spread: map * self.spread * map.transpose(),
        }
    }

    pub fn with_mass(&self, mass: f64) -> Inertia {
        Inertia {
            mass,
            com: self.centroid,
            tensor: (Matrix3::identity() * self.spread.trace() - self.spread) * mass,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A fine mesh of the profile's (radius, height) points, turned about Z.
    fn lathe(profile: &[(f64, f64)]) -> Solid {
        const SIDES: usize = 400;
        let ring = |&(radius, z): &(f64, f64)| {
            (0..SIDES).flat_map(move |side| {
                let (sin, cos) = (2.0 * PI * side as f64 / SIDES as f64).sin_cos();
                [radius * cos, radius * sin, z]
            })
        };
        let points: Vec<f64> = profile.iter().flat_map(ring).collect();
        let quads: Vec<f64> = (0..(profile.len() - 1) * SIDES)
            .flat_map(|at| {
                let next = at - at % SIDES + (at + 1) % SIDES;
                [at, next, next + SIDES, at + SIDES].map(|index| index as f64)
            })
            .collect();
        Solid::mesh(&points, &vec![4.0; quads.len() / 4], &quads).unwrap()
    }

    #[test]
    fn the_formulas_agree_with_meshes_of_the_same_shapes() {
        let capsule: Vec<(f64, f64)> = (0..=201)
            .map(|step| {
                let upper = step > 100;
                let angle = PI * f64::from(step - i32::from(upper)) / 200.0;
                let end = if upper { 0.5 } else { -0.5 };
                (0.3 * angle.sin(), end - 0.3 * angle.cos())
            })
            .collect();
        let cylinder = [(0.0, 0.5), (0.3, 0.5), (0.3, -0.5), (0.0, -0.5)];
        let cone = [(0.0, -0.5), (0.3, -0.5), (0.0, 0.5)];
        for (formula, mesh) in [
            (Solid::capsule(0.3, 1.0, 2), lathe(&capsule)),
            (Solid::cylinder(0.3, 1.0, 2), lathe(&cylinder)),
            (Solid::cone(0.3, 1.0, 2), lathe(&cone)),
        ] {
            assert!((formula.volume / mesh.volume - 1.0).abs() < 1e-3);
            assert!((formula.centroid - mesh.centroid).norm() < 1e-6);
            assert!((formula.spread - mesh.spread).norm() < 2e-5);
        }
    }

    #[test]
    fn a_mesh_that_is_flat_or_broken_has_no_volume() {
        let triangle = [0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0];
        assert_eq!(Solid::mesh(&triangle, &[3.0], &[0.0, 1.0, 2.0]), None);
        assert_eq!(Solid::mesh(&triangle, &[3.0], &[0.0, 1.0, 7.0]), None);
        assert_eq!(Solid::mesh(&triangle, &[4.0], &[0.0, 1.0, 2.0]), None);
        assert_eq!(Solid::mesh(&[], &[], &[]), None);
    }
}
