//! The variables that optimizers move, and the robot that each point stands for.
//!
//! Variables have no unit, and a change of 1 in any of them is a large one.

use std::collections::{BTreeMap, BTreeSet};

use super::log_cholesky::{is_sound, reshaped};
use super::selection::{Group, Selection};
use crate::model::{
    Articulation, MotionScales, Parameter, ParameterType, SearchRange, Tolerance, Transform,
};
use crate::signal::mean;

/// How far above its start a search may take a value without an upper bound: a factor of e¹⁵.
const UNBOUNDED_REACH: f64 = 15.0;

/// Variables of one type on like actuators or mirrored links.
#[derive(Clone, Copy, Debug)]
pub struct Family {
    /// Its first parameter, which names it.
    pub founder: Parameter,
    /// −1 where this member's axis is mirrored.
    pub sign: f64,
    /// The physical value below which members are compared by difference, and no longer by ratio.
    pub unit: f64,
    /// How far its members usually are from their mean.
    pub deviation: f64,
}

/// Parameters that move as one, with their prior. Numbers are in the variable's terms.
#[derive(Clone, Debug)]
pub struct Variable {
    pub members: Vec<Parameter>,
    pub transform: Transform,
    /// The first member's authored value, physical.
    origin: f64,
    is_bounded_by_user: bool,
    pub start: f64,
    pub low: f64,
    pub high: f64,
    pub prior_mean: f64,
    pub prior_deviation: f64,
    /// Where the real robot's value may lie while no data says more.
    pub prior_range: [f64; 2],
    /// Where a search might look instead of at `start`: a centre, and how far to either side.
    pub typical: Option<(f64, f64)>,
    pub family: Option<Family>,
}

impl Variable {
    /// `scales` has an entry for each joint.
    pub fn new(group: &Group, robot: &Articulation, scales: &[MotionScales]) -> Self {
        let (first, selection) = (group.members[0], &group.selection);
        let Some(prior) = first.prior(robot, scales) else {
            unreachable!("only types that can be fitted are ever selected");
        };
        let authored = |member: &Parameter| {
            let value = member.get(robot).unwrap_or(0.0);
            if member.kind == ParameterType::JointStaticFriction {
                (value - robot.joints[member.target].friction).max(0.0)
            } else {
                value
            }
        };
        let mut variable = Self {
            members: group.members.clone(),
            transform: prior.transform,
            origin: authored(&first),
            is_bounded_by_user: selection.min.or(selection.max).is_some(),
            start: 0.0,
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
            prior_mean: 0.0,
            prior_deviation: prior.deviation,
            prior_range: [0.0; 2],
            typical: None,
            family: None,
        };
        let at = |value: f64| variable.coordinate(value);
        let typical = prior.typical.map(|(value, reach)| (at(value), reach));
        let own = if variable.is_absolute() {
            at(mean(group.members.iter().map(authored)))
        } else {
            0.0
        };
        // A bound that the motion never reaches has no derivative, so it starts within reach.
        let start = match typical {
            Some((reached, _)) if first.kind == ParameterType::JointLimits => reached,
            Some((reached, _)) if first.kind.is_threshold() => own.min(reached),
            _ => own,
        };
        let (low, high) = match prior.range {
            SearchRange::From(low) => (low, start + UNBOUNDED_REACH),
            SearchRange::UpTo(value) => (0.0, at(value).max(own)),
            SearchRange::Between(low, high) => (at(low).min(own), at(high).max(own)),
            SearchRange::Within(reach) => (start - reach, start + reach),
        };
        let (user_low, user_high) = (selection.min.map(at), selection.max.map(at));
        let low = user_low.map_or(
            low.min(user_high.unwrap_or(low) - 1e-3).max(low.min(0.0)),
            |l| l.max(-1e3),
        );
        let high = user_high.unwrap_or(high).max(low + 1e-9);
        let expected = selection.prior.and_then(|prior| prior.value).map(at);
        let unstated = if first.kind.is_threshold() {
            start
        } else {
            own
        };
        let prior_mean = expected.unwrap_or(unstated).max(-1e3);
        let start = selection.initial.map_or(expected.unwrap_or(start), at);
        if let Some(prior) = selection.prior {
            variable.prior_deviation = prior.deviation / variable.slope(prior_mean);
        }
        let variable = Self {
            start: start.clamp(low, high),
            low,
            high,
            prior_mean,
            typical,
            ..variable
        };
        Self {
            prior_range: variable.range_of_prior(selection, prior.tolerance),
            ..variable
        }
    }

    fn range_of_prior(&self, selection: &Selection, tolerance: Tolerance) -> [f64; 2] {
        let own = self.authored_coordinate();
        let around = |centre: f64, reach: f64| [centre - reach, centre + reach];
        let range = match (tolerance, self.typical) {
            _ if selection.prior.is_some() => around(self.prior_mean, 2.0 * self.prior_deviation),
            _ if selection.min.and(selection.max).is_some() => [self.low, self.high],
            (Tolerance::FactorUnlessZero(_), Some((typical, _))) if self.origin == 0.0 => {
                [0.0, typical]
            }
            (Tolerance::Factor(factor) | Tolerance::FactorUnlessZero(factor), _) => {
                [self.origin / factor, self.origin * factor].map(|value| self.coordinate(value))
            }
            (Tolerance::Deviation, _) => around(own, self.prior_deviation),
        };
        range.map(|at| at.max(self.low.min(own)).min(self.high.max(own)))
    }

    /// The point `share` of the way through [`Self::prior_range`].
    pub fn within_prior(&self, share: f64) -> f64 {
        self.prior_range[0] + share * (self.prior_range[1] - self.prior_range[0])
    }

    /// Whether all members get one physical value, and not one change of their own values.
    pub fn is_absolute(&self) -> bool {
        matches!(
            self.transform,
            Transform::Logarithmic { .. } | Transform::Linear { .. }
        )
    }

    /// Where the first member is as authored. Infinite for a bound that the asset lacks.
    pub fn authored_coordinate(&self) -> f64 {
        if self.is_absolute() {
            self.coordinate(self.origin)
        } else {
            0.0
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
        match self.transform {
            Transform::Logarithmic { unit } => (value / unit).ln_1p(),
            Transform::Linear { unit } => value / unit,
            Transform::Ratio => (value / self.origin).ln(),
            Transform::Shift { unit } => (value - self.origin) / unit,
            Transform::LogCholesky => 0.0,
        }
    }

    /// The first member's physical value. Breakaway friction is what it adds to sliding friction.
    pub fn value(&self, at: f64) -> f64 {
        self.value_from(self.origin, at)
    }

    fn value_from(&self, authored: f64, at: f64) -> f64 {
        match self.transform {
            Transform::Logarithmic { unit } => unit * at.exp_m1(),
            Transform::Linear { unit } => unit * at,
            Transform::Ratio => authored * at.exp(),
            Transform::Shift { unit } => authored + unit * at,
            Transform::LogCholesky => authored,
        }
    }

    /// The physical change per unit of the variable.
    pub fn slope(&self, at: f64) -> f64 {
        self.value(at + 0.5) - self.value(at - 0.5)
    }

    /// Whether the authored value is one that the user's bounds and ties allow.
    pub fn may_stay_authored(&self) -> bool {
        let own = self.coordinate(self.origin);
        self.kind().is_threshold() && !self.is_bounded_by_user
            || (self.low - 1e-12..=self.high + 1e-12).contains(&own)
    }

    /// Whether data with this much information about it alone tells more than nothing: a change of
    /// its prior's deviation, or a large one, then has an effect of a third of the error.
    pub fn is_seen_with(&self, information: f64) -> bool {
        information * self.prior_deviation.min(1.0).powi(2) >= 0.1
    }

    /// Whether the two are fitted together or not at all: it and itself, a tensor's six, a spring's
    /// two, a payload's four, and the two ends of a motor's curve.
    pub fn stands_with(&self, other: &Self) -> bool {
        use ParameterType::{ActuatorDcMotor, JointSpring, LinkInertia, Payload};
        let (a, b) = (self.members[0], other.members[0]);
        let is_one_thing = matches!(a.kind, LinkInertia | JointSpring | Payload)
            || (a.kind == ActuatorDcMotor && a.component.max(b.component) < 2);
        a == b || (is_one_thing && (a.kind, a.target) == (b.kind, b.target))
    }

    /// Where `at` lies on the scale that all of the family share, and the derivative of that.
    pub fn in_family(&self, family: &Family, at: f64) -> (f64, f64) {
        if let Transform::Logarithmic { unit } = self.transform {
            let size = self.value(at) + family.unit;
            (size.ln(), unit * at.exp() / size)
        } else {
            (family.sign * at, family.sign)
        }
    }

    /// The step from one value to another that is linear in the physical value.
    pub fn straight_step(&self, from: f64, to: f64) -> f64 {
        if self.is_logarithmic() {
            (to - from).exp_m1()
        } else {
            to - from
        }
    }

    /// How far down and up it can step from `at`, by no more than `longest`. A `straight` step is
    /// linear in the physical value.
    pub fn room(&self, at: f64, longest: f64, straight: bool) -> (f64, f64) {
        let [down, up] = [self.low.max(at - longest), self.high.min(at + longest)];
        let step = |to: f64| {
            if straight {
                self.straight_step(at, to)
            } else {
                to - at
            }
        };
        (step(down).min(0.0), step(up).max(0.0))
    }

    pub fn is_logarithmic(&self) -> bool {
        matches!(
            self.transform,
            Transform::Logarithmic { .. } | Transform::Ratio
        )
    }

    pub fn within_bounds(&self, at: f64) -> f64 {
        at.clamp(self.low, self.high)
    }
}

/// `robot` with the variables at `point`.
pub fn robot_at(variables: &[Variable], point: &[f64], robot: Articulation) -> Articulation {
    robot_with(variables.iter().zip(point.iter().copied()), robot)
}

/// `robot` with each of some variables at the given value. All else stays exactly as it is.
pub fn robot_with<'a>(
    values: impl Iterator<Item = (&'a Variable, f64)>,
    mut robot: Articulation,
) -> Articulation {
    let mut shapes: BTreeMap<usize, [f64; 6]> = BTreeMap::new();
    let (mut breakaways, mut seen) = (Vec::new(), BTreeSet::new());
    for (variable, at) in values {
        for member in &variable.members {
            // A link's values are written as a set, so the set must be possible.
            if member.kind.is_inertial()
                && seen.insert(member.target)
                && !is_sound(&robot.links[member.target].inertia)
            {
                shapes.entry(member.target).or_default();
            }
            let value = variable.value_from(member.get(&robot).unwrap_or(0.0), at);
            if variable.transform == Transform::LogCholesky {
                shapes.entry(member.target).or_default()[member.component] = at;
            } else if member.kind == ParameterType::JointStaticFriction {
                breakaways.push((member.target, value));
            } else {
                member.set(&mut robot, value);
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
