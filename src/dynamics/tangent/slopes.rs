//! How the efforts that rigid bodies need change with the state, by finite differences in lanes.
//!
//! They are weak beside those of actuators and constraints, and change slowly. So one set serves a
//! stretch of several steps.

use std::rc::Rc;

use super::trail::{Footprint, Slopes};
use crate::dynamics::base::BaseInstant;
use crate::dynamics::coefficients::{Coefficients, Row, pack};
use crate::dynamics::math::{InstructionSet, LaneJob, Real, Vec3};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::RigidBodies;

/// rad, rad/s or m/s².
const NUDGE: f64 = 1e-7;

/// Gives all the footprints of a stretch their slopes.
type GiveSlopes = Box<dyn FnMut(&Mechanism, &BaseInstant, &mut [Footprint])>;

/// In double precision, whatever the followers have. With `tilts` it finds the slopes by gravity too.
pub fn slope_finder(mechanism: &Mechanism, leader: &Coefficients, tilts: bool) -> GiveSlopes {
    struct Make<'a>(&'a Mechanism, &'a Coefficients, bool);

    impl LaneJob for Make<'_> {
        type Output = GiveSlopes;

        fn run<R: Real + 'static>(self, token: R::Token) -> GiveSlopes {
            let mut finder = SlopeFinder::<R>::new(token, self.0, self.1, self.2);
            Box::new(move |mechanism, base, stretch| finder.give_slopes(mechanism, base, stretch))
        }
    }
    InstructionSet::current().run(Make(mechanism, leader, tilts))
}

/// The rigid bodies of one group of lanes, each of which nudges one number.
struct Nudged<R> {
    rows: Vec<Row<R>>,
    /// For each node, what is added to its position and to its velocity.
    nudges: Vec<[R; 2]>,
}

/// Its lanes nudge nothing, then each position, each velocity and perhaps the vector against gravity.
struct SlopeFinder<R> {
    groups: Vec<Nudged<R>>,
    tilts: bool,
    bodies: RigidBodies<R>,
    /// Positions, velocities and accelerations.
    motion: [Vec<R>; 3],
    /// A row for each node, and a column for each lane.
    efforts: Vec<f64>,
}

impl<R: Real> SlopeFinder<R> {
    fn new(token: R::Token, mechanism: &Mechanism, leader: &Coefficients, tilts: bool) -> Self {
        let (size, rows) = (
            mechanism.size(),
            pack::<R>(token, std::slice::from_ref(leader)),
        );
        let lanes = 1 + 2 * size + if tilts { 3 } else { 0 };
        let group = |first: usize| {
            let nudge = |number: usize| {
                R::from_lanes(token, |lane| {
                    if first + lane == 1 + number {
                        NUDGE
                    } else {
                        0.0
                    }
                })
            };
            let [x, y, z] = [0, 1, 2].map(|axis| nudge(2 * size + axis));
            let tilted = |row: &Row<R>| {
                let mut row = *row;
                row.up = row.up + Vec3::new(x, y, z);
                row
            };
            Nudged {
                rows: rows.iter().map(tilted).collect(),
                nudges: (0..size)
                    .map(|node| [nudge(node), nudge(size + node)])
                    .collect(),
            }
        };
        Self {
            groups: (0..lanes).step_by(R::LANES).map(group).collect(),
            tilts,
            bodies: RigidBodies::new(token, mechanism, &rows),
            motion: [(); 3].map(|()| vec![R::splat(token, 0.0); size]),
            efforts: vec![0.0; size * lanes.next_multiple_of(R::LANES)],
        }
    }

    /// Gives all of a `stretch` the slopes at its middle, and at its mean acceleration.
    fn give_slopes(
        &mut self,
        mechanism: &Mechanism,
        base: &BaseInstant,
        stretch: &mut [Footprint],
    ) {
        self.find_efforts(mechanism, base, stretch);
        let (size, stride) = (mechanism.size(), self.groups.len() * R::LANES);
        let slope = |node: usize, number: usize| {
            let efforts = &self.efforts[node * stride..];
            (efforts[1 + number] - efforts[0]) * (1.0 / NUDGE)
        };
        let pair = |(row, column, _)| {
            [
                slope(row, column),
                slope(row, size + column),
                slope(column, row),
                slope(column, size + row),
            ]
        };
        let tilted = 0..if self.tilts { size } else { 0 };
        let mut by_state = Vec::with_capacity(mechanism.sparsity.entries());
        mechanism
            .sparsity
            .places()
            .for_each(|place| by_state.push(pair(place)));
        let slopes = Rc::new(Slopes {
            by_state,
            by_up: tilted
                .map(|node| [0, 1, 2].map(|axis| slope(node, 2 * size + axis)))
                .collect(),
        });
        for print in stretch {
            print.slopes = Rc::clone(&slopes);
        }
    }

    fn find_efforts(&mut self, mechanism: &Mechanism, base: &BaseInstant, stretch: &[Footprint]) {
        let (token, stride) = (self.bodies.token(), self.groups.len() * R::LANES);
        let ([position, velocity, acceleration], bodies) = (&mut self.motion, &mut self.bodies);
        let middle = &stretch[stretch.len() / 2].joints;
        R::scope(
            token,
            #[inline(always)]
            || {
                for (node, own) in acceleration.iter_mut().enumerate() {
                    let sum: f64 = stretch
                        .iter()
                        .map(|own| own.joints[node].acceleration)
                        .sum();
                    *own = R::splat(token, sum / stretch.len() as f64);
                }
                for (index, group) in self.groups.iter().enumerate() {
                    for (node, (joint, nudge)) in middle.iter().zip(&group.nudges).enumerate() {
                        position[node] = R::splat(token, joint.position) + nudge[0];
                        velocity[node] = R::splat(token, joint.velocity) + nudge[1];
                    }
                    bodies.follow_base(&group.rows, base);
                    bodies.place(mechanism, &group.rows, position);
                    bodies.inverse_dynamics(mechanism, &group.rows, velocity, acceleration);
                    for (node, effort) in bodies.efforts.iter().enumerate() {
                        effort.store(&mut self.efforts[node * stride + index * R::LANES..]);
                    }
                }
            },
        );
    }
}
