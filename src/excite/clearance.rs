//! Keeps moving links above a floor and out of boxes.

use nalgebra::{Isometry3, Matrix3, Vector3};

use super::wishes::Wishes;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Collider, Shape};

/// m that a link keeps from an obstacle.
pub const CLEARANCE: f64 = 0.05;
/// A link that is nearer than that at the pose keeps this share of its distance there.
const KEPT: f64 = 0.8;

/// A box around part of a link, m, in the link's frame.
#[derive(Clone, Debug)]
struct Hull {
    link: usize,
    centre: Vector3<f64>,
    /// From the centre to three faces, as columns.
    half_edges: Matrix3<f64>,
}

impl Hull {
    fn around(collider: &Collider) -> Option<Self> {
        let half = match collider.shape {
            Shape::Box { half_size } => half_size,
            Shape::Sphere { radius } => Vector3::repeat(radius),
            Shape::Capsule {
                radius,
                half_length,
            } => Vector3::new(radius, radius, half_length + radius),
            Shape::Cylinder {
                radius,
                half_length,
            } => Vector3::new(radius, radius, half_length),
            Shape::Plane => return None,
        };
        Some(Self {
            link: collider.link?,
            centre: collider.pose.translation.vector,
            half_edges: collider.pose.rotation.to_rotation_matrix() * Matrix3::from_diagonal(&half),
        })
    }

    /// What any robot has, with or without geometry: for each link the box that has its mass
    /// properties, and lines from its joint to that box and to the joints that it carries.
    fn skeleton(robot: &Articulation) -> Vec<Self> {
        let line = |link: usize, to: Vector3<f64>| {
            let from = robot.links[link].child_frame.translation.vector;
            let mut half_edges = Matrix3::zeros();
            half_edges.set_column(0, &((to - from) / 2.0));
            let centre = (from + to) / 2.0;
            Self {
                link,
                centre,
                half_edges,
            }
        };
        let mut hulls = Vec::new();
        for (link, own) in robot.links.iter().enumerate() {
            let (inertia, joint) = (own.inertia, own.parent_frame.translation.vector);
            hulls.extend(own.parent.map(|parent| line(parent, joint)));
            if inertia.mass > 0.0 {
                let moments = Matrix3::identity() * inertia.tensor.trace() / 2.0 - inertia.tensor;
                let axes = (moments * 3.0 / inertia.mass).symmetric_eigen();
                let halves = axes.eigenvalues.map(|square| square.max(0.0).sqrt());
                hulls.push(line(link, inertia.com));
                hulls.push(Self {
                    link,
                    centre: inertia.com,
                    half_edges: axes.eigenvectors * Matrix3::from_diagonal(&halves),
                });
            }
        }
        hulls
    }
}

/// m, world frame.
#[derive(Clone, Copy, Debug)]
enum Obstacle {
    Floor {
        up: Vector3<f64>,
        height: f64,
    },
    Box {
        centre: Vector3<f64>,
        half: Vector3<f64>,
    },
}

impl Obstacle {
    /// Never more than the distance to the hull, and negative if they may touch.
    fn gap(&self, hull: &Hull, pose: &Isometry3<f64>) -> f64 {
        let at = pose.transform_point(&hull.centre.into()).coords;
        let edges = pose.rotation.to_rotation_matrix() * hull.half_edges;
        let extent = |axis: &Vector3<f64>| edges.tr_mul(axis).abs().sum();
        match self {
            Self::Floor { up, height } => at.dot(up) - extent(up) - height,
            Self::Box { centre, half } => {
                let faces = [Vector3::x(), Vector3::y(), Vector3::z()];
                let own = [0, 1, 2].map(|edge| edges.column(edge).into_owned());
                let across = own
                    .iter()
                    .flat_map(|edge| faces.map(|face| face.cross(edge)));
                let axes = faces.into_iter().chain(own).chain(across);
                (axes.filter_map(|axis| axis.try_normalize(1e-9)))
                    .map(|axis| {
                        (at - centre).dot(&axis).abs() - extent(&axis) - half.dot(&axis.abs())
                    })
                    .fold(f64::NEG_INFINITY, f64::max)
            }
        }
    }
}

/// Each hull of a moving link with each obstacle, and the gap that it must keep.
#[derive(Clone, Debug, Default)]
pub struct Clearance(Vec<(Hull, Obstacle, f64)>);

impl Clearance {
    /// For the given `links`, which must be clear at the `pose`.
    pub fn new(
        robot: &Articulation,
        links: &[usize],
        pose: &[f64],
        wishes: &Wishes,
    ) -> Result<Self> {
        let up = (-robot.gravity)
            .try_normalize(1e-9)
            .unwrap_or(robot.contact.up.normalize());
        let floor = wishes.floor.map(|height| Obstacle::Floor { up, height });
        let boxes = wishes.keep_out.iter().map(|corners| {
            let [a, b] = [&corners[..3], &corners[3..]].map(Vector3::from_column_slice);
            let (centre, half) = ((a + b) / 2.0, (a - b).abs() / 2.0);
            Obstacle::Box { centre, half }
        });
        let mut hulls = Hull::skeleton(robot);
        hulls.extend(robot.contact.colliders.iter().filter_map(Hull::around));
        hulls.retain(|hull| links.contains(&hull.link));
        let (poses, mut pairs) = (robot.link_poses(pose), Vec::new());
        for obstacle in floor.into_iter().chain(boxes) {
            for hull in &hulls {
                let gap = obstacle.gap(hull, &poses[hull.link]);
                if gap > 0.0 {
                    pairs.push((hull.clone(), obstacle, CLEARANCE.min(KEPT * gap)));
                    continue;
                }
                let place = match obstacle {
                    Obstacle::Floor { .. } => "below the floor",
                    Obstacle::Box { .. } => "into a keep-out box",
                };
                let link = &robot.links[hull.link];
                return Diagnostic::error(
                    Code::Pose,
                    format!("at the pose, {} reaches {place}", link.name),
                )
                .prim(&link.path)
                .remedy("choose another --pose; obstacles are in metres, in the stage's frame")
                .fail();
            }
        }
        Ok(Self(pairs))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A link that is too near to an obstacle with the joints at `positions`.
    pub fn intruder(&self, robot: &Articulation, positions: &[f64]) -> Option<usize> {
        let poses = robot.link_poses(positions);
        let mut pairs = self.0.iter();
        let near =
            pairs.find(|(hull, obstacle, kept)| obstacle.gap(hull, &poses[hull.link]) < *kept);
        near.map(|(hull, ..)| hull.link)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thin_wall_is_found_between_the_ends_of_a_rod() {
        let rod = Hull {
            link: 0,
            centre: Vector3::zeros(),
            half_edges: Matrix3::from_diagonal(&Vector3::new(1.0, 0.0, 0.0)),
        };
        let turned = Isometry3::rotation(Vector3::z() * std::f64::consts::FRAC_PI_4);
        let post = |x: f64, y: f64| Obstacle::Box {
            centre: Vector3::new(x, y, 0.0),
            half: Vector3::new(0.01, 0.01, 1.0),
        };
        assert!(post(0.3, 0.3).gap(&rod, &turned) < 0.0);
        let beside = post(0.3, -0.3).gap(&rod, &turned);
        assert!((beside - 0.29 * 2f64.sqrt()).abs() < 1e-12, "{beside}");
    }
}
