//! Rigid-body dynamics of a tree whose base may float, along the world's axes.
//!
//! Moments and linear velocities are about the first link's origin, so that a body far from the
//! world's origin loses no digits. As in MuJoCo, a free base has six coordinates: velocity along
//! the world's axes, then spin about its own.

use std::ops::{Add, Mul};

use nalgebra::{Isometry3, Matrix3, Matrix6, Vector3};

use crate::dynamics::sparse::Sparsity;
use crate::model::{Articulation, JointKind};

/// A motion (spin and velocity) or a load (moment and force).
#[derive(Clone, Copy, Default)]
pub(super) struct Spatial {
    pub angular: Vector3<f64>,
    pub linear: Vector3<f64>,
}

impl Spatial {
    fn new(angular: Vector3<f64>, linear: Vector3<f64>) -> Self {
        Self { angular, linear }
    }

    /// The power of a load on a motion.
    fn dot(&self, other: &Self) -> f64 {
        self.angular.dot(&other.angular) + self.linear.dot(&other.linear)
    }

    /// The velocity of the point at `lever`.
    pub fn at(&self, lever: &Vector3<f64>) -> Vector3<f64> {
        self.linear + self.angular.cross(lever)
    }

    /// How fast a motion changes that is carried along by this one.
    fn turns_motion(&self, motion: &Self) -> Self {
        Self::new(
            self.angular.cross(&motion.angular),
            self.angular.cross(&motion.linear) + self.linear.cross(&motion.angular),
        )
    }

    fn turns_load(&self, load: &Self) -> Self {
        Self::new(
            self.angular.cross(&load.angular) + self.linear.cross(&load.linear),
            self.angular.cross(&load.linear),
        )
    }
}

impl Add for Spatial {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.angular + other.angular, self.linear + other.linear)
    }
}

impl Mul<f64> for Spatial {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self::new(self.angular * factor, self.linear * factor)
    }
}

/// Mass, first moment and tensor.
#[derive(Clone, Copy, Default)]
struct Mass(f64, Vector3<f64>, Matrix3<f64>);

impl Mass {
    fn momentum(&self, motion: &Spatial) -> Spatial {
        Spatial::new(
            self.2 * motion.angular + self.1.cross(&motion.linear),
            motion.linear * self.0 + motion.angular.cross(&self.1),
        )
    }
}

/// What one link does in this step. Once the tree is updated, `mass` and `load` take in all
/// the links beyond it.
#[derive(Clone, Copy, Default)]
struct Carried {
    motion: Spatial,
    acceleration: Spatial,
    mass: Mass,
    load: Spatial,
}

pub(super) struct Tree {
    /// The base's coordinates, which come first: six or none.
    pub free: usize,
    /// Each joint's coordinate; `None` for one that is held.
    coordinates: Vec<Option<usize>>,
    /// For each link, the coordinates that move it, ascending, and how many are its parent's.
    pub chains: Vec<(Vec<usize>, usize)>,
    pub sparsity: Sparsity,
    /// Of each link, in the world.
    pub poses: Vec<Isometry3<f64>>,
    /// The motion that a unit speed of each coordinate makes.
    pub axes: Vec<Spatial>,
    links: Vec<Carried>,
    /// With armature, in `sparsity`.
    pub mass_matrix: Vec<f64>,
    /// Gravity, Coriolis and centrifugal efforts.
    pub bias: Vec<f64>,
}

impl Tree {
    /// `moving` lists the joints that are not held, parents first. `couplings` are pairs of
    /// places in that list.
    pub fn new(
        robot: &Articulation,
        moving: impl Iterator<Item = usize>,
        couplings: impl Iterator<Item = (usize, usize)>,
    ) -> Self {
        let free = if robot.floating_base { 6 } else { 0 };
        let (mut coordinates, mut size) = (vec![None; robot.joints.len()], free);
        for joint in moving {
            coordinates[joint] = Some(size);
            size += 1;
        }
        let mut chains: Vec<(Vec<usize>, usize)> = Vec::new();
        for link in &robot.links {
            let (mut chain, inherited) = match link.parent {
                Some(parent) => (chains[parent].0.clone(), chains[parent].0.len()),
                None => ((0..free).collect(), 0),
            };
            chain.extend(link.joints.clone().filter_map(|joint| coordinates[joint]));
            chains.push((chain, inherited));
        }
        let ancestry = chains.iter().flat_map(|(chain, _)| {
            (chain.iter()).flat_map(move |&a| chain.iter().map(move |&b| (a, b)))
        });
        let couplings = couplings.map(|(a, b)| (free + a, free + b));
        let sparsity = Sparsity::new(size, ancestry.chain(couplings));
        Self {
            free,
            coordinates,
            chains,
            poses: vec![Isometry3::identity(); robot.links.len()],
            axes: vec![Spatial::default(); size],
            links: vec![Carried::default(); robot.links.len()],
            mass_matrix: vec![0.0; sparsity.entries()],
            bias: vec![0.0; size],
            sparsity,
        }
    }

    /// From the point that everything is taken about to a point in the world.
    pub fn lever(&self, point: &Vector3<f64>) -> Vector3<f64> {
        point - self.poses[0].translation.vector
    }

    /// `positions` has an entry per joint, and `speeds` one per coordinate.
    pub fn update(
        &mut self,
        robot: &Articulation,
        base: &Isometry3<f64>,
        positions: &[f64],
        speeds: &[f64],
    ) {
        self.place(robot, base, positions);
        for (index, link) in robot.links.iter().enumerate() {
            let mut own = link.parent.map_or(Carried::default(), |p| self.links[p]);
            let (chain, inherited) = &self.chains[index];
            let mut carrier = own.motion;
            for &coordinate in &chain[*inherited..] {
                // A free base's three turns happen at once, so none carries another's axis.
                if !(4..self.free).contains(&coordinate) {
                    carrier = own.motion;
                }
                let motion = self.axes[coordinate] * speeds[coordinate];
                own.acceleration = own.acceleration + carrier.turns_motion(&motion);
                own.motion = own.motion + motion;
            }
            let mut pose = self.poses[index];
            pose.translation.vector = self.lever(&pose.translation.vector);
            let inertia = link.inertia.transformed(&pose);
            let tensor = inertia.tensor_about(&Vector3::zeros());
            own.mass = Mass(inertia.mass, inertia.com * inertia.mass, tensor);
            let lift = Spatial::new(Vector3::zeros(), robot.gravity * -link.gravity_scale);
            own.load = own.mass.momentum(&(own.acceleration + lift))
                + own.motion.turns_load(&own.mass.momentum(&own.motion));
            self.links[index] = own;
        }

        for (index, link) in robot.links.iter().enumerate().rev() {
            let (own, (chain, inherited)) = (self.links[index], &self.chains[index]);
            for (depth, &row) in chain.iter().enumerate().skip(*inherited) {
                self.bias[row] = self.axes[row].dot(&own.load);
                let load = own.mass.momentum(&self.axes[row]);
                for &column in &chain[..=depth] {
                    self.mass_matrix[self.sparsity.entry(row, column)] =
                        self.axes[column].dot(&load);
                }
            }
            if let Some(parent) = link.parent.map(|parent| &mut self.links[parent]) {
                let (a, b) = (parent.mass, own.mass);
                parent.mass = Mass(a.0 + b.0, a.1 + b.1, a.2 + b.2);
                parent.load = parent.load + own.load;
            }
        }
        for (joint, coordinate) in robot.joints.iter().zip(&self.coordinates) {
            if let Some(coordinate) = *coordinate {
                self.mass_matrix[self.sparsity.diagonal(coordinate)] += joint.armature;
            }
        }
    }

    fn place(&mut self, robot: &Articulation, base: &Isometry3<f64>, positions: &[f64]) {
        for (index, link) in robot.links.iter().enumerate() {
            if link.parent.is_none() && self.free > 0 {
                self.poses[index] = *base;
                continue;
            }
            let parent = link.parent.map_or(Isometry3::identity(), |p| self.poses[p]);
            let mut pose = parent * link.parent_frame;
            for joint in link.joints.clone() {
                // The point on the axis is kept here until the first link has been placed.
                if let Some(coordinate) = self.coordinates[joint] {
                    let axis = pose.rotation * *robot.joints[joint].axis;
                    self.axes[coordinate] = Spatial::new(axis, pose.translation.vector);
                }
                pose *= robot.joints[joint].motion(positions[joint]);
            }
            self.poses[index] = pose * link.child_frame.inverse();
        }
        let none = Vector3::zeros();
        for (joint, coordinate) in robot.joints.iter().zip(&self.coordinates) {
            let Some(coordinate) = *coordinate else {
                continue;
            };
            let (axis, point) = (self.axes[coordinate].angular, self.axes[coordinate].linear);
            self.axes[coordinate] = match joint.kind {
                JointKind::Revolute => Spatial::new(axis, self.lever(&point).cross(&axis)),
                JointKind::Prismatic => Spatial::new(none, axis),
            };
        }
        for axis in 0..self.free / 2 {
            let unit = Vector3::ith(axis, 1.0);
            self.axes[axis] = Spatial::new(none, unit);
            self.axes[3 + axis] = Spatial::new(base.rotation * unit, none);
        }
    }

    /// For a free body without joints: the mass matrix plus `step` times the slope of the bias
    /// by the speeds. MuJoCo integrates with that, so that a tumbling body gains no energy.
    pub fn gyroscopic_matrix(&self, step: f64) -> Matrix6<f64> {
        let mut matrix = Matrix6::zeros();
        for (row, column, place) in self.sparsity.places() {
            matrix[(row, column)] = self.mass_matrix[place];
            matrix[(column, row)] = self.mass_matrix[place];
        }
        let (Mass(_, first, tensor), spin) = (self.links[0].mass, self.links[0].motion.angular);
        for column in 3..6 {
            let nudge = self.axes[column].angular;
            let slope = Spatial::new(
                nudge.cross(&(tensor * spin)) + spin.cross(&(tensor * nudge)),
                nudge.cross(&spin.cross(&first)) + spin.cross(&nudge.cross(&first)),
            );
            for row in 0..6 {
                matrix[(row, column)] += step * self.axes[row].dot(&slope);
            }
        }
        matrix
    }

    /// The mean acceleration of a link's centre of mass per unit of force there, 1/kg, given the
    /// dense inverse of the mass matrix. MuJoCo scales the link's contacts by it.
    pub fn mobility(&self, robot: &Articulation, link: usize, inverse: &[f64]) -> f64 {
        let centre = self.poses[link].transform_point(&robot.links[link].inertia.com.into());
        let (lever, chain) = (self.lever(&centre.coords), &self.chains[link].0);
        let mean = |response: &dyn Fn(usize) -> Vector3<f64>| {
            let pairs = (chain.iter()).flat_map(|&a| chain.iter().map(move |&b| (a, b)));
            let terms = pairs
                .map(|(a, b)| response(a).dot(&response(b)) * inverse[a * self.axes.len() + b]);
            terms.sum::<f64>() / 3.0
        };
        match mean(&|coordinate| self.axes[coordinate].at(&lever)) {
            // A wheel's centre does not move at all.
            linear if linear < 1e-15 => mean(&|coordinate| self.axes[coordinate].angular),
            linear => linear,
        }
    }
}
