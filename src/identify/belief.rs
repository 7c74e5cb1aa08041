//! What is believed of a robot's values: before any recording, and after some.

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::coverage::Coverage;
use super::magnitudes::Magnitudes;
use super::normal::Linearization;
use super::optimizer::{Effort, Scored, descend};
use super::problem::Problem;
use super::selection::Group;
use super::space::{Scale, Variable};
use super::stability::divergence;
use crate::diagnostic::Result;
use crate::model::{Articulation, ParameterType};

/// Long windows are given up when they multiply the misfit by this: the motion is chaotic.
const CHAOTIC: f64 = 25.0;

/// A variable, and where its value may lie while no data says more. All in the variable's terms.
#[derive(Clone, Debug)]
pub struct Belief {
    pub variable: Variable,
    /// The robot's own value.
    pub own: f64,
    /// The prior's range.
    pub range: [f64; 2],
}

impl Belief {
    /// `None` for a bound that the robot does not have.
    pub fn new(group: &Group, robot: &Articulation, magnitudes: &[Magnitudes]) -> Option<Self> {
        use ParameterType::*;
        let (variable, selection) = (Variable::new(group, robot, magnitudes), &group.selection);
        let value = Some(variable.authored()).filter(|value| value.is_finite())?;
        let own = match variable.scale {
            Scale::Growing { .. } | Scale::Linear { .. } => variable.coordinate(value),
            _ => 0.0,
        };
        let around = |centre: f64, reach: f64| [centre - reach, centre + reach];
        let by_factor = |factor: f64| [value / factor, value * factor];
        // The priors of these only keep a search tidy, and are far wider than any robot differs.
        let usual = match variable.kind() {
            JointFriction
            | JointStaticFriction
            | JointViscousFriction
            | JointArmature
            | ActuatorCommandDelaySeconds => Some(match variable.plausible {
                Some((plausible, _)) if value == 0.0 => [0.0, variable.value(plausible)],
                _ => by_factor(2.0),
            }),
            JointStiffness | JointDamping | JointIntegralGain => Some(by_factor(1.3)),
            ActuatorMaxEffort | ActuatorDcMotor => Some(by_factor(1.1)),
            JointLimits => Some([value; 2]),
            MaterialFriction => Some(by_factor(1.5)),
            _ => None,
        };
        let range = match (selection.prior, selection.min.and(selection.max), usual) {
            (Some(_), ..) => around(variable.prior_mean, 2.0 * variable.prior_deviation),
            (_, Some(_), _) => [variable.low, variable.high],
            (.., Some(values)) => values.map(|value| variable.coordinate(value)),
            _ => around(own, variable.prior_deviation),
        };
        let allowed = |at: f64| at.clamp(variable.low.min(own), variable.high.max(own));
        Some(Self {
            range: range.map(allowed),
            own,
            variable,
        })
    }

    /// The point `share` of the way through the range.
    pub fn at(&self, share: f64) -> f64 {
        self.range[0] + share * (self.range[1] - self.range[0])
    }
}

/// Random numbers for one of many items and one purpose, whichever thread draws them.
pub fn stream(seed: u64, item: usize, purpose: u64) -> StdRng {
    let words = [seed, item as u64, purpose, 0].map(u64::to_le_bytes);
    StdRng::from_seed(std::array::from_fn(|byte| words[byte / 8][byte % 8]))
}

/// What a problem's recordings say of its variables around a fitted `point`, weighed as a fit
/// weighs them. Leaves the problem with the noise that it found.
pub fn evidence(problem: &mut Problem, point: &[f64]) -> Result<Linearization> {
    problem.cover(Coverage::Short);
    let short = Scored::one(problem, point.to_vec())?;
    if !short.is_finite() {
        let trial = problem.parts[0].trial;
        let robot = trial.situate(problem.robot(point));
        return divergence("the tuned asset", &robot, &trial.recording).fail();
    }
    let calm = CHAOTIC * problem.misfit(&short.errors);
    problem.cover(Coverage::Long);
    let mut start = Scored::one(problem, point.to_vec())?;
    if !start.is_finite() || problem.misfit(&start.errors) > calm {
        problem.cover(Coverage::Short);
        start = short;
    }
    Ok(descend(problem, start, Effort::finish(1))?.linearization)
}
