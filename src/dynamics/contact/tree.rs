//! A mechanism together with the six coordinates of its base, if that is free.
//!
//! As in MuJoCo, they are the velocity of the base's origin along the world's axes, then its spin
//! about its own.

use nalgebra::{Isometry3, Matrix6, Point3, UnitQuaternion, Vector3};

use crate::dynamics::coefficients::{Row, masses};
use crate::dynamics::math::{Body, FrameMotion, PointMass, Sparsity, Vec3, Wrench};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::{RigidBodies, mobility};
use crate::dynamics::state::State;
use crate::model::Articulation;

pub(super) struct Tree<'a> {
    robot: &'a Articulation,
    mechanism: &'a Mechanism,
    /// The base's coordinates, which come first: six or none.
    pub free: usize,
    pub sparsity: Sparsity,
    /// Where each entry of the mechanism's mass matrix stands in `sparsity`.
    places: Vec<usize>,
    /// What is welded to a free base, and the part of it that gravity does not act on.
    base_body: (Body<f64>, PointMass<f64>),
    /// For each link that can move: its node (`None` is the base), and its pose in that frame.
    seats: Vec<Option<(Option<usize>, Isometry3<f64>)>>,
    pub bodies: RigidBodies<f64>,
    /// Of every joint of the robot, without encoder offsets.
    positions: Vec<f64>,
    /// Of each link, in the world.
    pub poses: Vec<Isometry3<f64>>,
    /// With armature, in `sparsity`.
    pub mass_matrix: Vec<f64>,
    /// Gravity, Coriolis and centrifugal efforts.
    pub bias: Vec<f64>,
}

/// A point of a link, ready for rows of its Jacobian.
pub(super) struct LinkPoint {
    node: Option<usize>,
    /// From the world's axes to the node's.
    rotation: UnitQuaternion<f64>,
    /// m, in the node's frame.
    point: Vec3<f64>,
}

fn vector(v: Vector3<f64>) -> Vec3<f64> {
    Vec3::splat((), &v)
}

/// The efforts on a free base's coordinates of a wrench in its frame.
fn on_base(rotation: &UnitQuaternion<f64>, wrench: Wrench<f64>) -> [f64; 6] {
    let (force, moment) = (rotation * Vector3::from(wrench.force), wrench.moment);
    [force.x, force.y, force.z, moment.x, moment.y, moment.z]
}

impl<'a> Tree<'a> {
    pub fn new(robot: &'a Articulation, mechanism: &'a Mechanism, rows: &[Row<f64>]) -> Self {
        let free = if mechanism.moving_base.is_some() {
            6
        } else {
            0
        };
        let size = free + mechanism.size();
        let own =
            || (mechanism.sparsity.places()).map(|(row, column, _)| (free + row, free + column));
        let with_base = (0..free).flat_map(|a| (a..size).map(move |b| (a, b)));
        let sparsity = Sparsity::new(size, own().chain(with_base));

        let base_links = mechanism.moving_base.as_deref().unwrap_or_default();
        let mut seats = vec![None; robot.links.len()];
        let nodes = (mechanism.nodes.iter().enumerate())
            .map(|(index, node)| (Some(index), &node.links[..]));
        for (node, links) in nodes.chain([(None, base_links)]) {
            for &(link, pose) in links {
                seats[link] = Some((node, pose));
            }
        }
        Self {
            robot,
            mechanism,
            free,
            places: own()
                .map(|(row, column)| sparsity.entry(row, column))
                .collect(),
            base_body: masses(robot, base_links),
            seats,
            bodies: RigidBodies::new((), mechanism, rows),
            positions: robot.joints.iter().map(|j| j.resting_position()).collect(),
            poses: Vec::new(),
            mass_matrix: vec![0.0; sparsity.entries()],
            bias: vec![0.0; size],
            sparsity,
        }
    }

    /// Sets `poses` alone, given what the nodes' encoders read.
    pub fn place_links(&mut self, rows: &[Row<f64>], base: &Isometry3<f64>, readings: &[f64]) {
        for ((joint, row), &reading) in self.mechanism.joints().zip(rows).zip(readings) {
            self.positions[joint] = row.joint_position(reading);
        }
        let base = (self.free > 0).then_some(base);
        self.robot
            .place_links(base, &self.positions, &mut self.poses);
    }

    /// `spin` is that of a free base, rad/s, in its frame.
    pub fn update(
        &mut self,
        rows: &[Row<f64>],
        base: &Isometry3<f64>,
        spin: Vector3<f64>,
        joints: &State<f64>,
    ) {
        self.place_links(rows, base, &joints.position);
        let up = vector(base.rotation.inverse_transform_vector(&-self.robot.gravity));
        let motion = FrameMotion {
            spin: vector(spin),
            ..FrameMotion::all(0.0)
        };
        if self.free > 0 {
            self.bodies.move_base(motion, up);
        }
        (self.bodies).update(self.mechanism, rows, &joints.position, &joints.velocity);
        self.bias[self.free..].copy_from_slice(&self.bodies.efforts);
        for (&place, &entry) in self.places.iter().zip(&self.bodies.mass_matrix) {
            self.mass_matrix[place] = entry;
        }
        if self.free > 0 {
            self.update_base(
                &base.rotation,
                FrameMotion {
                    acceleration: up,
                    ..motion
                },
            );
        }
    }

    /// The base's bias, and its columns of the mass matrix. Its acceleration stands for gravity.
    fn update_base(&mut self, rotation: &UnitQuaternion<f64>, motion: FrameMotion<f64>) {
        let (mut composite, lifted) = self.base_body;
        let mut load = composite.wrench_for(motion);
        load -= lifted.wrench_for(motion.acceleration);
        self.bodies.add_base_load(self.mechanism, &mut load);
        self.bias[..6].copy_from_slice(&on_base(rotation, load));

        self.bodies
            .add_base_composite(self.mechanism, &mut composite);
        for row in 0..self.sparsity.size() {
            let mut unit = FrameMotion::all(0.0);
            let column = if row < 3 {
                unit.acceleration =
                    vector(rotation.inverse_transform_vector(&Vector3::ith(row, 1.0)));
                composite.wrench_for(unit)
            } else if row < 6 {
                unit.spin_rate = vector(Vector3::ith(row - 3, 1.0));
                composite.wrench_for(unit)
            } else {
                self.bodies.columns[row - 6]
            };
            let (start, count) = (self.sparsity.entry(row, 0), 6.min(row + 1));
            self.mass_matrix[start..][..count].copy_from_slice(&on_base(rotation, column)[..count]);
        }
    }

    /// A `point` in the world as a point of a link; `None` if the link cannot move.
    pub fn link_point(&self, link: usize, point: &Vector3<f64>) -> Option<LinkPoint> {
        let ((node, seat), pose) = (self.seats[link]?, &self.poses[link]);
        Some(LinkPoint {
            node,
            rotation: seat.rotation * pose.rotation.inverse(),
            point: vector((seat * pose.inverse_transform_point(&Point3::from(*point))).coords),
        })
    }

    /// Sets `terms` to the efforts of a `force` at a point and a `moment`, both along the world's axes.
    pub fn jacobian_row(
        &self,
        at: &LinkPoint,
        force: Vector3<f64>,
        moment: Vector3<f64>,
        terms: &mut Vec<(usize, f64)>,
    ) {
        let mut wrench = Wrench::at(at.point, vector(at.rotation * force));
        wrench.moment = wrench.moment + vector(at.rotation * moment);
        terms.clear();
        let wrench = (self.bodies).jacobian_row(self.mechanism, at.node, wrench, terms);
        if self.free > 0 {
            terms.iter_mut().for_each(|term| term.0 += self.free);
            // The force is taken as it was given, so that its zeros stay exact.
            let moment = wrench.moment;
            terms.extend(
                [force.x, force.y, force.z, moment.x, moment.y, moment.z]
                    .into_iter()
                    .enumerate(),
            );
        }
    }

    /// For a free body without joints: the mass matrix plus `step` times the slope of the bias
    /// by the speeds. MuJoCo integrates with that, so that a tumbling body gains no energy.
    pub fn gyroscopic_matrix(&self, spin: Vector3<f64>, step: f64) -> Matrix6<f64> {
        let mut matrix = Matrix6::zeros();
        for (row, column, place) in self.sparsity.places() {
            matrix[(row, column)] = self.mass_matrix[place];
            matrix[(column, row)] = self.mass_matrix[place];
        }
        let (body, spin) = (self.base_body.0, vector(spin));
        for column in 3..6 {
            let axis = vector(Vector3::ith(column - 3, 1.0));
            let slope = Wrench {
                force: (axis.cross(spin.cross(body.first)))
                    .plus_cross(spin, axis.cross(body.first)),
                moment: (axis.cross(body.tensor_times(spin)))
                    .plus_cross(spin, body.tensor_times(axis)),
            };
            for (row, slope) in on_base(&self.poses[0].rotation, slope)
                .into_iter()
                .enumerate()
            {
                matrix[(row, column)] += step * slope;
            }
        }
        matrix
    }

    /// The mean acceleration of a link's centre of mass per unit of force there, 1/kg, given the
    /// dense inverse of the mass matrix; `None` if it cannot move. MuJoCo scales its contacts by it.
    pub fn link_mobility(&self, link: usize, inverse_mass: &[f64]) -> Option<f64> {
        let centre = self.poses[link].transform_point(&self.robot.links[link].inertia.com.into());
        let (centre, mut terms) = (self.link_point(link, &centre.coords)?, Vec::new());
        let mut mean = |force: f64, moment: f64| {
            let along = (0..3).map(|axis| {
                self.jacobian_row(
                    &centre,
                    Vector3::ith(axis, force),
                    Vector3::ith(axis, moment),
                    &mut terms,
                );
                mobility(0.0, &terms, inverse_mass, self.sparsity.size())
            });
            along.sum::<f64>() / 3.0
        };
        Some(match mean(1.0, 0.0) {
            // A wheel's centre does not move at all.
            linear if linear < 1e-15 => mean(0.0, 1.0),
            linear => linear,
        })
    }
}
