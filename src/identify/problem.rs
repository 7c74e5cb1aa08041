//! The cost of a point: robust, noise-weighted residuals and a weak prior.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::coverage::Coverage;
use super::journal::Journal;
use super::part::{Part, Signal, Stretch};
use super::space::{Variable, apply};
use super::statistics::{mean, rms};
use crate::diagnostic::Progress;
use crate::dynamics::Coefficients;
use crate::model::{Articulation, ParameterType};

/// Residuals beyond this many deviations count linearly (Huber's loss).
const OUTLIER: f64 = 3.0;
/// s over which residuals are taken to be correlated until that has been measured.
const ASSUMED_CORRELATION: f64 = 0.25;
/// How residuals are weighed against each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    pub position: f64,
    pub velocity: f64,
    /// Counts only where the meaning of recorded efforts is declared.
    pub torque: f64,
    pub end_effector_pose: f64,
    /// Counts only in a replay with contact.
    pub contact_force: f64,
    /// Divide each joint's residuals by their own noise first. Otherwise they count in SI units.
    pub by_noise: bool,
    /// Let outliers count linearly rather than squared.
    pub robust: bool,
}

impl Default for Weights {
    fn default() -> Self {
        Self {
            position: 1.0,
            velocity: 0.25,
            torque: 1.0,
            end_effector_pose: 1.0,
            contact_force: 1.0,
            by_noise: true,
            robust: true,
        }
    }
}

impl Weights {
    pub fn of(&self, signal: Signal) -> f64 {
        match signal {
            Signal::Position => self.position,
            Signal::Velocity => self.velocity,
            Signal::Torque => self.torque,
            Signal::EndEffectorPose => self.end_effector_pose,
            Signal::ContactForce => self.contact_force,
        }
    }
}

/// One channel of one part, as the cost counts it.
#[derive(Clone, Debug)]
pub struct Term {
    pub part: usize,
    pub signal: Signal,
    pub subject: usize,
    /// Zero if the channel is not compared.
    pub emphasis: f64,
    /// Compared samples under the present coverage.
    pub count: f64,
    /// The variance of its residuals; infinite until some have been seen.
    pub variance: f64,
    /// A variance that is as good as zero.
    floor: f64,
}

/// A candidate's sum of squared residuals for each term; infinite if it diverged.
pub type Errors = Vec<f64>;

#[derive(Clone)]
pub struct Problem<'a> {
    /// The robot that points are applied to.
    pub base: Articulation,
    pub variables: Vec<Variable>,
    pub parts: Vec<&'a Part<'a>>,
    pub terms: Vec<Term>,
    pub weights: Weights,
    /// s over which residuals are correlated. It sets how far data outweighs the prior.
    pub correlation_time: f64,
    pub progress: &'a Progress,
    pub journal: Journal<'a>,
    /// Each with the index of its part.
    pub stretches: Vec<(usize, Stretch)>,
}

impl<'a> Problem<'a> {
    pub fn new(
        base: Articulation,
        variables: Vec<Variable>,
        parts: Vec<&'a Part<'a>>,
        weights: Weights,
        coverage: Coverage,
        progress: &'a Progress,
    ) -> Self {
        let mut terms = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let floor = (1e-7 * rms(part.measured.iter().copied()))
                .max(1e-9)
                .powi(2);
            let only_torque = part.channels.iter().all(|c| c.signal == Signal::Torque);
            terms.extend(part.channels.iter().map(|channel| {
                let weight = if only_torque {
                    1.0
                } else {
                    weights.of(channel.signal)
                };
                Term {
                    part: index,
                    signal: channel.signal,
                    subject: channel.subject,
                    emphasis: if channel.measured {
                        weight * part.trial.weight
                    } else {
                        0.0
                    },
                    count: 0.0,
                    variance: f64::INFINITY,
                    floor,
                }
            }));
        }
        let mut problem = Self {
            base,
            variables,
            parts,
            terms,
            weights,
            correlation_time: ASSUMED_CORRELATION,
            progress,
            journal: Journal::default(),
            stretches: Vec::new(),
        };
        problem.cover(coverage);
        problem
    }

    /// The part's share of the time in all the parts of its limb.
    pub fn share(&self, part: &Part) -> f64 {
        let same_limb = self.parts.iter().filter(|other| {
            (other.floats() && part.floats())
                || (other.mechanism().joints())
                    .any(|joint| part.mechanism().joints().any(|j| j == joint))
        });
        let total: f64 = same_limb
            .map(|other| other.trial.recording.duration())
            .sum();
        part.trial.recording.duration() / total
    }

    pub fn cover(&mut self, coverage: Coverage) {
        let integrates = |v: &Variable| v.kind() == ParameterType::JointIntegralGain;
        let mut stretches = Vec::new();
        for (index, part) in self.parts.iter().enumerate() {
            let joints = part.mechanism().joints();
            let mut actuators =
                joints.filter_map(|joint| self.base.joints[joint].actuator.as_ref());
            let remembers = self.variables.iter().any(integrates)
                || actuators.any(|a| a.integral_gain != 0.0 || a.network.is_some());
            let own = coverage.stretches(part, remembers, self.share(part));
            let count: usize = own.iter().map(|s| s.samples.end - s.first_compared).sum();
            for term in self.terms.iter_mut().filter(|term| term.part == index) {
                term.count = count as f64;
            }
            stretches.extend(own.into_iter().map(|stretch| (index, stretch)));
        }
        self.stretches = stretches;
    }

    pub fn start(&self) -> Vec<f64> {
        self.variables
            .iter()
            .map(|variable| variable.start)
            .collect()
    }

    pub fn robot(&self, point: &[f64]) -> Articulation {
        apply(&self.variables, point, self.base.clone())
    }

    pub fn terms_of(&self, part: usize) -> Range<usize> {
        self.terms.partition_point(|t| t.part < part)
            ..self.terms.partition_point(|t| t.part <= part)
    }

    /// The points' robots as they were during the part's trial.
    pub fn situated(
        &self,
        part: &Part,
        points: &[Vec<f64>],
    ) -> (Vec<Articulation>, Vec<Coefficients>) {
        let robots: Vec<_> = points
            .iter()
            .map(|point| part.trial.situate(self.robot(point)))
            .collect();
        let coefficients = robots
            .iter()
            .map(|robot| Coefficients::new(part.mechanism(), robot))
            .collect();
        (robots, coefficients)
    }

    /// The size beyond which a term's residuals are outliers.
    pub fn threshold(&self, term: &Term) -> f64 {
        if self.weights.robust {
            OUTLIER * term.variance.sqrt()
        } else {
            f64::INFINITY
        }
    }

    /// What a term's squared residuals are multiplied by in twice the cost.
    pub fn weight(&self, term: &Term) -> f64 {
        term.emphasis / (term.variance * self.correlated(term))
    }

    /// How many of a term's samples count as one.
    fn correlated(&self, term: &Term) -> f64 {
        (self.correlation_time / self.parts[term.part].interval).max(1.0)
    }

    /// Each term's variance for these errors. Half is the mean over the part's joints, or one
    /// that hardly errs would decide the values that it shares with them.
    fn variances(&self, errors: &Errors) -> Vec<f64> {
        let own = |index: usize| errors[index] / self.terms[index].count;
        let compared = |index: &usize| self.terms[*index].emphasis > 0.0;
        let weighted = |index: usize| own(index) * self.terms[index].emphasis;
        let common = mean((0..errors.len()).filter(compared).map(weighted));
        let variance = |(index, term): (usize, &Term)| {
            let alike = (self.terms_of(term.part).filter(compared))
                .filter(|&other| self.terms[other].signal == term.signal);
            let seen = 0.5 * (own(index) + mean(alike.map(own)));
            term.floor + if self.weights.by_noise { seen } else { common }
        };
        self.terms.iter().enumerate().map(variance).collect()
    }

    /// Takes these errors, which must be finite, as the noise from now on.
    pub fn reweigh(&mut self, errors: &Errors) {
        for (index, variance) in self.variances(errors).into_iter().enumerate() {
            self.terms[index].variance = variance;
        }
    }

    /// Forgets the noise, so that errors are plain sums of squares.
    pub fn unweigh(&mut self) {
        for term in &mut self.terms {
            term.variance = f64::INFINITY;
        }
    }

    /// The geometric mean of the variances: ranks candidates without needing any noise level.
    pub fn misfit(&self, errors: &Errors) -> f64 {
        let (mut sum, mut total) = (0.0, 0.0);
        for (term, variance) in self.terms.iter().zip(self.variances(errors)) {
            if term.emphasis > 0.0 {
                let share = term.emphasis * term.count * self.parts[term.part].interval;
                (sum, total) = (sum + share * variance.ln(), total + share);
            }
        }
        (sum / total.max(f64::MIN_POSITIVE)).exp()
    }

    /// The pooled root mean square of one signal's errors.
    pub fn rmse(&self, errors: &Errors, signal: Signal) -> f64 {
        let (mut sum, mut count) = (0.0, 0.0);
        for (term, error) in self.terms.iter().zip(errors) {
            if term.signal == signal && term.emphasis > 0.0 {
                (sum, count) = (sum + error, count + term.count);
            }
        }
        (sum / f64::max(count, 1.0)).sqrt()
    }

    /// Half of χ², counting correlated samples as fewer. Infinite for a diverged candidate.
    pub fn data_cost(&self, errors: &Errors) -> f64 {
        let compared = self
            .terms
            .iter()
            .zip(errors)
            .filter(|(term, _)| term.emphasis > 0.0);
        compared
            .map(|(term, error)| 0.5 * self.weight(term) * error)
            .sum()
    }

    fn prior_cost(&self, point: &[f64]) -> f64 {
        let pulls = self.variables.iter().zip(point);
        pulls
            .map(|(v, at)| 0.5 * ((at - v.prior_mean) / v.prior_deviation).powi(2))
            .sum()
    }

    /// The data's cost and the prior's. [`Self::reweigh`] must have been called.
    pub fn cost(&self, point: &[f64], errors: &Errors) -> f64 {
        self.data_cost(errors) + self.prior_cost(point)
    }

    /// The cost with the noise taken from the errors themselves, so that far-apart points compare.
    pub fn merit(&self, point: &[f64], errors: &Errors) -> f64 {
        0.5 * self.independent_samples() * self.misfit(errors).ln() + self.prior_cost(point)
    }

    pub fn independent_samples(&self) -> f64 {
        self.terms
            .iter()
            .map(|term| term.emphasis * term.count / self.correlated(term))
            .sum()
    }
}
