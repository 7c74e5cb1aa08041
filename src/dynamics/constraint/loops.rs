//! The rows of connects and welds, along the base's axes.

use nalgebra::{UnitQuaternion, Vector3};

use super::rows::{Constraints, Law};
use crate::dynamics::math::{Real, Vec3};
use crate::dynamics::mechanism::Mechanism;
use crate::dynamics::rigid::{Placement, RigidBodies, mobility};
use crate::dynamics::softness::Spring;
use crate::dynamics::ties::{Softening, TieEnd};

/// 1/kg or 1/(kg·m²). A link that cannot move would make its constraint infinitely hard.
const LEAST_MOBILITY: f64 = 1e-9;

/// A robot in the pose where every joint is at zero, from which MuJoCo scales all constraints.
pub struct Reference<'a, R> {
    pub bodies: &'a RigidBodies<R>,
    /// Dense, with the six coordinates of a free base first.
    pub inverse_mass: &'a [R],
    /// The orientation of a base that is free.
    pub free_base: Option<UnitQuaternion<f64>>,
}

pub struct LoopConstraints<R> {
    /// The coordinate of the first node.
    first: usize,
    /// For each tie: of its three rows of position, and of a weld's three of orientation.
    springs: Vec<[Spring<R>; 2]>,
    /// For each tie, the frame of either end in that of its node.
    frames: Vec<[Placement<R>; 2]>,
    mounts: Vec<Placement<R>>,
    placements: Vec<Placement<R>>,
    /// Scratch: how each of a tie's movers changes three of its rows, and one of those rows.
    levers: Vec<Vec3<R>>,
    row: Vec<(usize, R)>,
}

/// Three rows that share a spring.
struct Gap<R> {
    violation: Vec3<R>,
    /// How the violation accelerates while no joint does.
    drift: Vec3<R>,
}

impl<R: Real> LoopConstraints<R> {
    pub fn new(token: R::Token, mechanism: &Mechanism, reference: &Reference<R>) -> Self {
        let first = if reference.free_base.is_some() { 6 } else { 0 };
        let mounts = reference.bodies.mounts(mechanism);
        let mut own = Self {
            first,
            springs: Vec::new(),
            frames: Vec::new(),
            placements: mounts.clone(),
            mounts,
            levers: Vec::new(),
            row: Vec::new(),
        };
        let zero = R::splat(token, 0.0);
        let rest = vec![zero; mechanism.size()];
        (reference.bodies).place_on_base(mechanism, &own.mounts, &rest, &mut own.placements);
        for tie in &mechanism.ties {
            let [a, b] =
                [0, 1].map(|side| own.mobilities(zero, mechanism, &tie.ends[side], reference));
            own.springs.push([0, 1].map(|kind| {
                let mobility = (a[kind] + b[kind]).max(zero.like(LEAST_MOBILITY));
                Spring::new(&tie.tie.softness, mobility, mechanism.substep())
            }));
            own.frames
                .push([0, 1].map(|side| Placement::fixed(token, &tie.ends[side].frame)));
        }
        own
    }

    /// A link's mean response to a force and to a moment: MuJoCo's `body_invweight0`.
    fn mobilities(
        &self,
        zero: R,
        mechanism: &Mechanism,
        end: &TieEnd,
        reference: &Reference<R>,
    ) -> [R; 2] {
        let token = zero.token();
        let mut centre = match &end.softening {
            Softening::None => return [zero; 2],
            Softening::Slider(mass) => return [zero.like(1.0 / mass), zero],
            Softening::At(centre) => Vec3::splat(token, centre),
        };
        if let Some(node) = end.node {
            centre = self.placements[node].shifted(centre).origin;
        }
        let mut sums = [zero; 2];
        for axis in [Vector3::x(), Vector3::y(), Vector3::z()] {
            let (direction, none) = (Vec3::splat(token, &axis), Vec3::all(zero));
            let mut rows = [Vec::new(), Vec::new()];
            if let Some(base) = reference.free_base {
                let pushed = [Vec3::splat(token, &(base * axis)), centre.cross(direction)];
                for (row, wrench) in rows.iter_mut().zip([pushed, [none, direction]]) {
                    row.extend(wrench.iter().flat_map(|v| [v.x, v.y, v.z]).enumerate());
                }
            }
            for node in std::iter::successors(end.node, |&node| mechanism.nodes[node].parent) {
                let levers = [
                    self.travel(mechanism, node, centre),
                    self.turn(mechanism, node),
                ];
                for (row, lever) in rows.iter_mut().zip(levers) {
                    row.push((self.first + node, lever.dot(direction)));
                }
            }
            let size = self.first + mechanism.size();
            for (sum, row) in sums.iter_mut().zip(&rows) {
                *sum += mobility(zero, row, reference.inverse_mass, size).times(1.0 / 3.0);
            }
        }
        sums
    }

    /// How fast a unit speed of a node moves a point.
    #[inline(always)]
    fn travel(&self, mechanism: &Mechanism, node: usize, point: Vec3<R>) -> Vec3<R> {
        let own = &self.placements[node];
        if mechanism.nodes[node].slides() {
            own.axes[2]
        } else {
            own.axes[2].cross(point - own.origin)
        }
    }

    /// How fast it turns what it moves.
    #[inline(always)]
    fn turn(&self, mechanism: &Mechanism, node: usize) -> Vec3<R> {
        let axis = self.placements[node].axes[2];
        if mechanism.nodes[node].slides() {
            Vec3::all(axis.x.like(0.0))
        } else {
            axis
        }
    }

    /// Adds the rows of the present state, at which `bodies` were updated.
    #[inline(never)]
    pub fn add_rows(
        &mut self,
        mechanism: &Mechanism,
        bodies: &RigidBodies<R>,
        velocity: &[R],
        constraints: &mut Constraints<R>,
    ) {
        R::scope(
            velocity[0].token(),
            #[inline(always)]
            || {
                bodies.place_on_base(mechanism, &self.mounts, velocity, &mut self.placements);
                for tie in 0..mechanism.ties.len() {
                    self.add_tie(mechanism, tie, velocity, constraints);
                }
            },
        );
    }

    #[inline(always)]
    fn add_tie(
        &mut self,
        mechanism: &Mechanism,
        index: usize,
        velocity: &[R],
        constraints: &mut Constraints<R>,
    ) {
        let (tie, zero) = (&mechanism.ties[index], velocity[0].like(0.0));
        let mut ends = self.frames[index];
        for (end, own) in ends.iter_mut().zip(&tie.ends) {
            if let Some(node) = own.node {
                let (seat, frame) = (&self.placements[node], *end);
                *end = seat.shifted(frame.origin);
                for (axis, &own) in end.axes.iter_mut().zip(&frame.axes) {
                    *axis = seat.direction(own);
                }
            }
        }
        let [a, b] = ends;
        let apart = Gap {
            violation: a.origin - b.origin,
            drift: a.motion.acceleration - b.motion.acceleration,
        };
        let mut twist = None;
        if let Some(scale) = tie.tie.torque_scale {
            twist = Some(Twist::between(&a, &b, zero.like(scale)));
        }
        // The root has no slope at zero, where a loop starts.
        let mut square = apart.violation.dot(apart.violation) + zero.like(1e-30);
        if let Some(twist) = &twist {
            square += twist.gap.violation.dot(twist.gap.violation);
        }
        let distance = square.sqrt();

        for kind in 0..tie.tie.rows() / 3 {
            let twist = twist.as_ref().filter(|_| kind == 1);
            self.levers.clear();
            let mut speed = Vec3::all(zero);
            for &(node, moves) in &tie.movers {
                let mut lever = Vec3::all(zero);
                for side in 0..2 {
                    if moves[side] {
                        let own = match twist {
                            Some(twist) => twist.rate(self.turn(mechanism, node)),
                            None => self.travel(mechanism, node, ends[side].origin),
                        };
                        lever = if side == 0 { lever + own } else { lever - own };
                    }
                }
                speed = speed + lever.scaled(velocity[node]);
                self.levers.push(lever);
            }
            let gap = twist.map_or(&apart, |twist| &twist.gap);
            let spring = &self.springs[index][kind];
            let impedance = spring.impedance_at(distance);
            let weight = spring.weight(impedance);
            for axis in 0..3 {
                self.row.clear();
                for (&(node, _), lever) in tie.movers.iter().zip(&self.levers) {
                    self.row.push((self.first + node, lever.along(axis)));
                }
                let target = spring.target(impedance, gap.violation.along(axis), speed.along(axis));
                constraints.add(
                    &self.row,
                    Law::equality((weight, target - gap.drift.along(axis))),
                );
            }
        }
    }
}

/// The rotation from a weld's second frame to its first, as a quaternion times the torque scale.
/// Its vector part is the violation.
struct Twist<R> {
    scalar: R,
    gap: Gap<R>,
}

impl<R: Real> Twist<R> {
    #[inline(always)]
    fn between(a: &Placement<R>, b: &Placement<R>, scale: R) -> Self {
        let (mut trace, mut sine) = (scale.like(1.0), Vec3::all(scale.like(0.0)));
        for (&to, &from) in a.axes.iter().zip(&b.axes) {
            trace += to.dot(from);
            sine = sine.plus_cross(from, to);
        }
        let root = trace.max(scale.like(1e-12)).sqrt();
        let (scalar, violation) = (root.times(0.5) * scale, sine.scaled(scale / (root + root)));
        let mut twist = Self {
            scalar,
            gap: Gap {
                violation,
                drift: violation,
            },
        };
        let (spin, both) = (a.motion.spin - b.motion.spin, a.motion.spin + b.motion.spin);
        let spin_rate = (a.motion.spin_rate - b.motion.spin_rate)
            .plus_cross(spin, both.scaled(scale.like(0.5)));
        twist.gap.drift = twist.rate(spin_rate) - violation.scaled(spin.dot(spin).times(0.25));
        twist
    }

    /// How fast the violation changes while the first frame spins so against the second.
    #[inline(always)]
    fn rate(&self, spin: Vec3<R>) -> Vec3<R> {
        (spin
            .scaled(self.scalar)
            .plus_cross(spin, self.gap.violation))
        .scaled(self.scalar.like(0.5))
    }
}
