//! The numbers in which candidates differ, laid out for the kernel.

use super::mechanism::{Mechanism, Node, welded};
use super::real::Real;
use super::vector::{Body, Vec3};
use crate::model::{Articulation, Clamp};

/// Places in a node's row of coefficients. Units are those of the model.
pub(super) mod slot {
    /// The start of a [`Body`](super::Body): ten numbers.
    pub const BODY: usize = 0;
    /// The mass that gravity does not act on, then its three first moments.
    pub const LIFT: usize = 10;
    /// The angle about z at position zero.
    pub const TURN: usize = 14;
    /// The distance along z at position zero.
    pub const SLIDE: usize = 15;
    /// The position that the encoder reads where the joint's is zero.
    pub const ZERO: usize = 16;
    pub const ARMATURE: usize = 17;
    pub const FRICTION: usize = 18;
    pub const STATIC_FRICTION: usize = 19;
    pub const VISCOUS: usize = 20;
    pub const LOWER: usize = 21;
    pub const UPPER: usize = 22;
    pub const STIFFNESS: usize = 23;
    pub const DAMPING: usize = 24;
    pub const INTEGRAL_GAIN: usize = 25;
    pub const EFFORT_LOW: usize = 26;
    pub const EFFORT_HIGH: usize = 27;
    /// In steps, and not always whole ones.
    pub const DELAY: usize = 28;
    pub const STALL_EFFORT: usize = 29;
    pub const FREE_SPEED: usize = 30;
    pub const MOTOR_EFFORT: usize = 31;
    pub const COUNT: usize = 32;
}

/// Stands for an infinite bound, so that differences and products of coefficients stay finite.
const UNBOUNDED: f64 = 1e30;

pub(super) type Row<R> = [R; slot::COUNT];

/// One candidate for one mechanism: a row per node.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients(pub(super) Vec<Row<f64>>);

impl Coefficients {
    /// `robot` may differ from the one that `mechanism` was built from in any parameter's value.
    pub fn new(mechanism: &Mechanism, robot: &Articulation) -> Self {
        Self(mechanism.nodes.iter().map(|n| row(n, robot)).collect())
    }

    pub fn values(&self) -> &[f64] {
        self.0.as_flattened()
    }
}

fn row(node: &Node, robot: &Articulation) -> Row<f64> {
    let mut row = [0.0; slot::COUNT];
    let body = welded(robot, &node.links, |_| 1.0);
    let (first, t) = (body.com * body.mass, body.tensor_about(&[0.0; 3].into()));
    row[slot::BODY..slot::LIFT].copy_from_slice(&[
        body.mass, first.x, first.y, first.z, t.m11, t.m22, t.m33, t.m23, t.m13, t.m12,
    ]);
    let weight = welded(robot, &node.links, |link| robot.links[link].gravity_scale);
    let lift = first - weight.com * weight.mass;
    row[slot::LIFT..slot::TURN].copy_from_slice(&[body.mass - weight.mass, lift.x, lift.y, lift.z]);

    // The kernel works in the encoder's coordinate, as the robot's own controller does.
    let joint = &robot.joints[node.index];
    let zero = joint.encoder_offset;
    row[slot::TURN] = node.turn - joint.kind.pick(zero, 0.0);
    row[slot::SLIDE] = -joint.kind.pick(0.0, zero);
    row[slot::ZERO] = zero;
    row[slot::LOWER] = joint.limits.low + zero;
    row[slot::UPPER] = joint.limits.high + zero;
    row[slot::ARMATURE] = joint.armature;
    row[slot::FRICTION] = joint.friction;
    row[slot::STATIC_FRICTION] = joint.static_friction;
    row[slot::VISCOUS] = joint.viscous_friction;
    if let Some(actuator) = &joint.actuator {
        row[slot::STIFFNESS] = actuator.stiffness();
        row[slot::DAMPING] = actuator.damping();
        row[slot::INTEGRAL_GAIN] = actuator.integral_gain();
        row[slot::EFFORT_LOW] = actuator.effort_range.low;
        row[slot::EFFORT_HIGH] = actuator.effort_range.high;
        row[slot::DELAY] = f64::from(actuator.delay_steps) + actuator.delay_fraction;
        for clamp in &actuator.clamps {
            if let Clamp::DcMotor {
                stall_effort,
                free_speed,
                max_effort,
            } = *clamp
            {
                row[slot::STALL_EFFORT..].copy_from_slice(&[stall_effort, free_speed, max_effort]);
            }
        }
    }
    row.map(|value| value.clamp(-UNBOUNDED, UNBOUNDED))
}

/// Puts one candidate in each lane. Spare lanes repeat the last.
pub(super) fn pack<R: Real>(token: R::Token, candidates: &[Coefficients]) -> Vec<Row<R>> {
    let candidate = |lane: usize| &candidates[lane.min(candidates.len() - 1)];
    (0..candidate(0).0.len())
        .map(|node| {
            std::array::from_fn(|slot| R::from_lanes(token, |lane| candidate(lane).0[node][slot]))
        })
        .collect()
}

#[inline(always)]
pub(super) fn vector<R: Real>(row: &Row<R>, start: usize) -> Vec3<R> {
    Vec3::new(row[start], row[start + 1], row[start + 2])
}

#[inline(always)]
pub(super) fn body<R: Real>(row: &Row<R>) -> Body<R> {
    Body {
        mass: row[slot::BODY],
        first: vector(row, slot::BODY + 1),
        diagonal: vector(row, slot::BODY + 4),
        product: vector(row, slot::BODY + 7),
    }
}
