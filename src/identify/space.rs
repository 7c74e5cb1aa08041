//! The variables that optimizers move, and the robot that each point stands for.
//!
//! Variables have no unit, and a change of 1 in any of them is a large one.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{Matrix3, Vector3};

use super::magnitudes::Magnitudes;
use super::selection::Group;
use super::statistics::mean;
use crate::model::{Articulation, Inertia, Parameter, ParameterType, TENSOR_ENTRIES};

/// In a point, leaves a variable's parameters exactly as authored.
pub const AUTHORED: f64 = f64::NAN;
/// s.
const LONGEST_DELAY: f64 = 0.25;
/// Of a material. Soft rubber has about 2.
const MOST_FRICTION: f64 = 5.0;

/// How a variable `u` gives a physical value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scale {
    /// `unit·(eᵘ − 1)`: linear from zero, and logarithmic from about `unit` on.
    Growing { unit: f64 },
    /// `unit·u`
    Linear { unit: f64 },
    /// Each member's authored value times `eᵘ`.
    Ratio,
    /// Each member's authored value plus `unit·u`.
    Shift { unit: f64 },
    /// An entry of the log-Cholesky factor by which a link's mass is reshaped.
    Shape,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub members: Vec<Parameter>,
    pub scale: Scale,
    /// The first member's authored value, physical.
    origin: f64,
    is_bounded_by_user: bool,
    pub start: f64,
    pub low: f64,
    pub high: f64,
    pub prior_mean: f64,
    pub prior_deviation: f64,
    /// Where a search might look instead of at `start`: a centre, and how far to either side.
    pub plausible: Option<(f64, f64)>,
}

impl Variable {
    pub fn new(group: &Group, robot: &Articulation, magnitudes: &[Magnitudes]) -> Self {
        use ParameterType::*;
        let (first, selection) = (group.members[0], &group.selection);
        let authored = |member: &Parameter| {
            let value = member.get(robot).unwrap_or(0.0);
            match member.kind {
                JointStaticFriction => (value - robot.joints[member.target].friction).max(0.0),
                _ => value,
            }
        };
        let size = magnitudes.get(first.target).copied().unwrap_or_default();
        let growing = |unit| Scale::Growing { unit };
        let linear = |unit| Scale::Linear { unit };
        let joint_unit = |rad: f64, m: f64| robot.joints[first.target].kind.pick(rad, m);
        let (effort, drag) = (size.effort, size.effort / size.speed);
        // The scale, the prior's deviation, and a plausible value with its range.
        let (scale, deviation, plausible) = match first.kind {
            JointFriction => (growing(0.05 * effort), 3.0, Some((0.15 * effort, 1.4))),
            JointStaticFriction => (growing(0.05 * effort), 3.0, Some((0.1 * effort, 1.0))),
            JointViscousFriction => (growing(0.05 * drag), 3.0, Some((0.15 * drag, 1.4))),
            JointArmature => (growing(0.1 * size.inertia), 3.0, Some((size.inertia, 2.5))),
            JointStiffness => (
                growing(0.02 * effort / size.lag),
                3.0,
                Some((effort / size.lag, 2.0)),
            ),
            JointDamping => (growing(0.05 * drag), 2.0, Some((0.3 * drag, 2.0))),
            JointIntegralGain => (
                growing(0.1 * effort / size.lag),
                3.0,
                Some((effort / size.lag, 2.0)),
            ),
            ActuatorCommandDelaySeconds => (linear(0.01), 5.0, Some((0.02, 2.0))),
            ActuatorDcMotor if first.component == 1 => (
                growing(0.01 * size.top_speed),
                5.0,
                Some((1.3 * size.top_speed, 0.4)),
            ),
            ActuatorDcMotor if first.component == 0 => (
                growing(0.01 * effort),
                5.0,
                Some((0.8 * size.top_effort, 0.9)),
            ),
            ActuatorMaxEffort | ActuatorDcMotor => (
                growing(0.01 * effort),
                5.0,
                Some((0.6 * size.top_effort, 0.9)),
            ),
            JointLimits => (
                linear(joint_unit(0.05, 0.005)),
                100.0,
                Some((size.reach[first.component], 0.1)),
            ),
            EncoderOffset => (linear(joint_unit(0.05, 0.005)), 1.0, None),
            MaterialFriction => (growing(0.02), 3.0, Some((0.3, 1.5))),
            LinkMass => (Scale::Ratio, 0.3, None),
            LinkCom => {
                let unit = extent(&robot.links[first.target].inertia);
                (Scale::Shift { unit }, 0.3, None)
            }
            LinkInertia => (Scale::Shape, 0.3, None),
        };
        let mut variable = Self {
            members: group.members.clone(),
            scale,
            origin: authored(&first),
            is_bounded_by_user: selection.min.or(selection.max).is_some(),
            start: 0.0,
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
            prior_mean: 0.0,
            prior_deviation: deviation,
            plausible: None,
        };
        let at = |value: f64| variable.coordinate(value);
        let plausible = plausible.map(|(value, range)| (at(value), range));
        let own = match scale {
            Scale::Growing { .. } | Scale::Linear { .. } => {
                at(mean(group.members.iter().map(authored)))
            }
            _ => 0.0,
        };
        // A bound that the motion never reaches has no slope to follow, so it starts within reach.
        let start = match plausible {
            Some((reached, _)) if first.kind == JointLimits => reached,
            Some((reached, _)) if first.kind.is_threshold() => own.min(reached),
            _ => own,
        };
        let (low, high) = match (first.kind, scale) {
            (ActuatorCommandDelaySeconds, _) => (0.0, at(LONGEST_DELAY).max(own)),
            (MaterialFriction, _) => (0.0, at(MOST_FRICTION).max(own)),
            (kind, Scale::Growing { .. }) => {
                (if kind.is_threshold() { 0.5 } else { 0.0 }, start + 15.0)
            }
            (JointLimits, _) => (start - 100.0, start + 100.0),
            (EncoderOffset, _) => (-10.0, 10.0),
            (LinkMass, _) => (-3.0, 3.0),
            _ => (-4.0, 4.0),
        };
        let (user_low, user_high) = (selection.min.map(at), selection.max.map(at));
        let low = user_low.map_or(
            low.min(user_high.unwrap_or(low) - 1e-3).max(low.min(0.0)),
            |l| l.max(-1e3),
        );
        let high = user_high.unwrap_or(high).max(low + 1e-9);
        let believed = selection.prior.and_then(|prior| prior.value).map(at);
        let prior_mean = believed
            .unwrap_or(if first.kind.is_threshold() {
                start
            } else {
                own
            })
            .max(-1e3);
        let start = selection.initial.map_or(believed.unwrap_or(start), at);
        if let Some(prior) = selection.prior {
            variable.prior_deviation = prior.deviation / variable.slope(prior_mean);
        }
        Self {
            start: start.clamp(low, high),
            low,
            high,
            prior_mean,
            plausible,
            ..variable
        }
    }

    pub fn kind(&self) -> ParameterType {
        self.members[0].kind
    }

    /// The first member's physical value in the asset.
    pub fn authored(&self) -> f64 {
        self.origin
    }

    /// The variable's value at which the first member has this physical value.
    pub fn coordinate(&self, value: f64) -> f64 {
        match self.scale {
            Scale::Growing { unit } => (value / unit).ln_1p(),
            Scale::Linear { unit } => value / unit,
            Scale::Ratio => (value / self.origin).ln(),
            Scale::Shift { unit } => (value - self.origin) / unit,
            Scale::Shape => 0.0,
        }
    }

    /// The first member's physical value. Breakaway friction is what it adds to sliding friction.
    pub fn value(&self, at: f64) -> f64 {
        self.value_from(self.origin, at)
    }

    fn value_from(&self, authored: f64, at: f64) -> f64 {
        match self.scale {
            Scale::Growing { unit } => unit * at.exp_m1(),
            Scale::Linear { unit } => unit * at,
            Scale::Ratio => authored * at.exp(),
            Scale::Shift { unit } => authored + unit * at,
            Scale::Shape => authored,
        }
    }

    /// The physical change per unit of the variable.
    fn slope(&self, at: f64) -> f64 {
        self.value(at + 0.5) - self.value(at - 0.5)
    }

    /// Whether the authored value is one that the user's bounds and ties allow.
    pub fn may_stay_authored(&self) -> bool {
        let own = self.coordinate(self.origin);
        self.kind().is_threshold() && !self.is_bounded_by_user
            || (self.low - 1e-12..=self.high + 1e-12).contains(&own)
    }

    pub fn is_logarithmic(&self) -> bool {
        matches!(self.scale, Scale::Growing { .. } | Scale::Ratio)
    }

    pub fn within_bounds(&self, at: f64) -> f64 {
        at.clamp(self.low, self.high)
    }
}

/// A length on the scale of a link, m.
pub fn extent(inertia: &Inertia) -> f64 {
    let gyration = (inertia.tensor.trace() / (2.0 * inertia.mass))
        .max(0.0)
        .sqrt();
    gyration.max(0.5 * inertia.com.norm()).max(0.01)
}

/// `robot` with the variables at `point`.
pub fn apply(variables: &[Variable], point: &[f64], mut robot: Articulation) -> Articulation {
    let mut shapes: BTreeMap<usize, [f64; 6]> = BTreeMap::new();
    let (mut breakaways, mut seen) = (Vec::new(), BTreeSet::new());
    for (variable, &at) in variables.iter().zip(point).filter(|(_, at)| !at.is_nan()) {
        for member in &variable.members {
            // A link's values are written as a set, so the set must be possible.
            if member.kind.is_inertial()
                && seen.insert(member.target)
                && !is_sound(&robot.links[member.target].inertia)
            {
                shapes.entry(member.target).or_default();
            }
            let value = variable.value_from(member.get(&robot).unwrap_or(0.0), at);
            match member.kind {
                ParameterType::LinkInertia => {
                    shapes.entry(member.target).or_default()[member.component] = at
                }
                ParameterType::JointStaticFriction => breakaways.push((member.target, value)),
                _ => member.set(&mut robot, value),
            }
        }
    }
    for (joint, excess) in breakaways {
        robot.joints[joint].static_friction = robot.joints[joint].friction + excess;
    }
    for (link, shape) in shapes {
        let inertia = &mut robot.links[link].inertia;
        inertia.tensor = reshaped(inertia, shape);
    }
    robot
}

/// kg·m². Newton warns of a smaller moment, and adds 1e-6 to it.
const LEAST_MOMENT: f64 = 1e-10;

/// Whether an engine would take the tensor as it is.
pub fn is_sound(inertia: &Inertia) -> bool {
    inertia.is_possible() && inertia.principal_moments()[0] >= LEAST_MOMENT
}

/// The tensor, moved just far enough to be clearly possible.
pub fn made_sound(inertia: &Inertia) -> Matrix3<f64> {
    reshaped(inertia, [0.0; 6])
}

/// The tensor after the mass is stretched and sheared about its centre.
///
/// With mass and centre, this is the log-Cholesky form of the 4×4 pseudo-inertia: the second
/// moments stay positive definite, so the body stays possible.
fn reshaped(inertia: &Inertia, shape: [f64; 6]) -> Matrix3<f64> {
    let tensor = inertia.tensor;
    let mut moments = (Matrix3::identity() * (tensor.trace() / 2.0) - tensor).symmetric_eigen();
    // A flat, point-like or impossible body is first given a little thickness.
    let thinnest = (1e-3 * inertia.mass * extent(inertia).powi(2)).max(LEAST_MOMENT);
    moments.eigenvalues = moments.eigenvalues.sup(&Vector3::repeat(thinnest));
    let Some(factor) = moments.recompose().cholesky() else {
        return tensor;
    };
    let mut change = Matrix3::zeros();
    for ((row, column), value) in TENSOR_ENTRIES.into_iter().zip(shape) {
        change[(column, row)] = if row == column { value.exp() } else { value };
    }
    let factor = factor.l() * change;
    let moments = factor * factor.transpose();
    // The margin keeps the triangle inequality through rounding to 32 bits.
    Matrix3::identity() * (moments.trace() * (1.0 + 1e-5)) - moments
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_shape_of_any_tensor_is_a_possible_body(
            moments in prop::array::uniform3(0.0..0.1),
            shape in prop::array::uniform6(-4.0..4.0),
        ) {
            let mut body = Inertia {
                mass: 2.0,
                com: Vector3::zeros(),
                tensor: Matrix3::from_diagonal(&moments.into()),
            };
            body.tensor = reshaped(&body, shape);
            let [small, middle, large] = body.principal_moments();
            prop_assert!(small > 0.0 && small + middle > large);
        }
    }
}
