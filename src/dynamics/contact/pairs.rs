//! The constraint rows of colliders that touch surfaces.

use nalgebra::Vector3;

use super::collision::{Face, Touch};
use super::tree::Tree;
use crate::dynamics::constraint::{Constraints, EllipticCone, Law};
use crate::dynamics::softness::Spring;
use crate::model::{Articulation, Collider, Cone, Contact, Grip};

/// MuJoCo takes no friction coefficient to be smaller.
const LEAST_FRICTION: f64 = 1e-5;

/// A collider that can move, and a surface.
struct Pair<'a> {
    collider: &'a Collider,
    link: usize,
    face: Face,
    grip: Grip,
    spring: Spring<f64>,
}

pub(super) struct Pairs<'a> {
    contact: &'a Contact,
    pairs: Vec<Pair<'a>>,
    pub rows: ContactRows,
}

/// What is known of this step's contact rows beside their laws.
#[derive(Default)]
pub(super) struct ContactRows {
    pub cones: Vec<EllipticCone>,
    /// For each row: its index, its link, and the force of a unit effort, N, world frame.
    pub forces: Vec<(usize, usize, Vector3<f64>)>,
    /// Scratch.
    terms: Vec<(usize, f64)>,
}

impl<'a> Pairs<'a> {
    /// `tree` and the dense `inverse_mass` are at the reference pose.
    pub fn new(robot: &'a Articulation, tree: &Tree, inverse_mass: &[f64], timestep: f64) -> Self {
        let (contact, mut pairs) = (&robot.contact, Vec::new());
        for collider in contact.colliders.iter() {
            let moving = |link| Some((link, tree.link_mobility(link, inverse_mass)?));
            let Some((link, mobility)) = collider.link.and_then(moving) else {
                continue;
            };
            let surfaces = contact.colliders.iter().filter(|c| c.is_surface());
            pairs.extend(surfaces.map(|surface| {
                let grip = collider.grip.against(&surface.grip);
                Pair {
                    collider,
                    link,
                    face: Face::of(surface, &contact.up),
                    grip,
                    spring: Spring::new(&grip.softness, mobility, timestep),
                }
            }));
        }
        Self {
            contact,
            pairs,
            rows: ContactRows::default(),
        }
    }

    /// Adds the rows of all that touches, given each coordinate's speed.
    pub fn add_rows(&mut self, tree: &Tree, speeds: &[f64], constraints: &mut Constraints<f64>) {
        self.rows.cones.clear();
        self.rows.forces.clear();
        for pair in &self.pairs {
            let (shape, pose) = (
                pair.collider.shape,
                tree.poses[pair.link] * pair.collider.pose,
            );
            pair.face.touches(shape, &pose, pair.grip.margin, |touch| {
                (self.rows).add(self.contact, pair, touch, tree, speeds, constraints);
            });
        }
    }
}

impl ContactRows {
    fn add(
        &mut self,
        contact: &Contact,
        pair: &Pair,
        touch: Touch,
        tree: &Tree,
        speeds: &[f64],
        constraints: &mut Constraints<f64>,
    ) {
        let Some(point) = tree.link_point(pair.link, &touch.point) else {
            return;
        };
        let (grip, normal, none) = (&pair.grip, pair.face.normal, Vector3::zeros());
        let first_row = constraints.rows.len();
        let mut add =
            |force: Vector3<f64>, moment: Vector3<f64>, closes_gap: bool, stiffer: f64| {
                tree.jacobian_row(&point, force, moment, &mut self.terms);
                let speed = self.terms.iter().map(|&(at, x)| x * speeds[at]).sum();
                let (weight, target) =
                    (pair.spring).weight_and_target(touch.distance - grip.margin, speed);
                let target = if closes_gap {
                    target
                } else {
                    -pair.spring.damping * speed
                };
                self.forces.push((constraints.rows.len(), pair.link, force));
                constraints.add(&self.terms, Law::unilateral((weight * stiffer, target)));
            };
        let pose = tree.poses[pair.link] * pair.collider.pose;
        let [first, second] = pair.face.tangents(pair.collider.shape, &pose);
        let resisted = [
            (grip.friction, first, none),
            (grip.friction, second, none),
            (grip.torsional_friction, none, normal),
            (grip.rolling_friction, none, first),
            (grip.rolling_friction, none, second),
        ];
        let resisted = (resisted.into_iter().take(grip.dimensions - 1))
            .map(|(friction, force, moment)| (friction.max(LEAST_FRICTION), force, moment));
        let sliding = grip.friction.max(LEAST_FRICTION);
        let slope = sliding / contact.impedance_ratio.sqrt();
        if grip.dimensions == 1 {
            add(normal, none, true, 1.0);
        } else if contact.cone == Cone::Elliptic {
            let mut cone = EllipticCone {
                rows: first_row..first_row + grip.dimensions,
                ..EllipticCone::default()
            };
            add(normal, none, true, 1.0);
            cone.scales[0] = slope;
            for ((friction, force, moment), scale) in resisted.zip(&mut cone.scales[1..]) {
                add(force, moment, false, (friction / slope).powi(2));
                *scale = friction;
            }
            self.cones.push(cone);
        } else {
            // The edges together are as hard in friction as an elliptic cone is.
            let stiffer = 1.0 / (2.0 * slope * slope * (1.0 + sliding * sliding));
            for (friction, force, moment) in resisted {
                for lean in [friction, -friction] {
                    add(normal + force * lean, moment * lean, true, stiffer);
                }
            }
        }
    }
}
