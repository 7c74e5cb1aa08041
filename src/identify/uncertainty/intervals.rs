//! Statistical intervals within the fitted model, and the correlations of its values.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::advice::advice;
use super::contact_caveats::chatter_allowance;
use super::estimate::{Correlation, Estimate};
use super::verdict::{Evidence, Verdict, is_narrow, natural_size};
use crate::identify::least_squares::{
    Linearization, PriorEquations, Problem, definite_inverse, submatrix,
};
use crate::identify::parameters::Variable;
use crate::model::{Articulation, Parameter, ParameterType, Transform};
use crate::signal::student_95;

/// The step by which a parameter's derivative by a variable is taken.
const DIFFERENCE: f64 = 1e-6;
/// A prior this wide only keeps a search tidy, and must not pass for knowledge.
pub const UNINFORMATIVE: f64 = 1.0;
/// Two values stand in for each other from this correlation on.
const CONFOUNDED: f64 = 0.5;

/// Carries uncertainty from variables to the physical values that they give.
pub struct Propagation {
    /// At the point.
    pub robot: Articulation,
    /// One for each variable, a step along it.
    stepped: Vec<Articulation>,
}

impl Propagation {
    pub fn new(problem: &Problem, point: &[f64]) -> Self {
        let stepped = |index: usize| {
            let mut point = point.to_vec();
            point[index] += DIFFERENCE;
            problem.robot(&point)
        };
        Self {
            robot: problem.robot(point),
            stepped: (0..point.len()).into_par_iter().map(stepped).collect(),
        }
    }

    pub fn value(&self, parameter: Parameter) -> f64 {
        parameter.get(&self.robot).unwrap_or(0.0)
    }

    /// By each variable.
    pub fn derivatives(&self, parameter: Parameter) -> DVector<f64> {
        let value = self.value(parameter);
        DVector::from_fn(self.stepped.len(), |v, _| {
            (parameter.get(&self.stepped[v]).unwrap_or(0.0) - value) / DIFFERENCE
        })
    }
}

/// The standard deviation of a value with these derivatives.
pub fn deviation_along(derivatives: &DVector<f64>, covariance: &DMatrix<f64>) -> f64 {
    let used: Vec<usize> = (0..derivatives.len())
        .filter(|&v| derivatives[v] != 0.0)
        .collect();
    let own = derivatives.select_rows(&used);
    own.dot(&(submatrix(covariance, &used) * &own)).abs().sqrt()
}

/// The physical values that a variable's bounds give one of its members, if it has such bounds.
pub fn physical_bounds(variable: &Variable, member: Parameter) -> Option<[f64; 2]> {
    let has_own_scale = variable.transform != Transform::LogCholesky
        && member.kind != ParameterType::JointStaticFriction
        && (member == variable.members[0] || variable.is_absolute());
    has_own_scale.then(|| [variable.low, variable.high].map(|at| variable.value(at)))
}

/// `centre` less and plus `reach`, within what the parameter can be.
pub fn range_about(centre: f64, reach: f64, variable: &Variable, member: Parameter) -> [f64; 2] {
    let least = if member.is_signed() {
        f64::NEG_INFINITY
    } else {
        0.0
    };
    let [low, high] = physical_bounds(variable, member).unwrap_or([least, f64::INFINITY]);
    [centre - reach, centre + reach].map(|end| end.max(low).min(high))
}

/// The variables that can stand in for the one with this index, most alike first.
pub fn confounded_with(covariance: &DMatrix<f64>, index: usize) -> Vec<usize> {
    let likeness = |other: usize| {
        covariance[(index, other)].abs()
            / (covariance[(index, index)] * covariance[(other, other)]).sqrt()
    };
    let mut partners: Vec<usize> = (0..covariance.nrows())
        .filter(|&other| other != index && likeness(other) > CONFOUNDED)
        .collect();
    partners.sort_by(|&a, &b| likeness(b).total_cmp(&likeness(a)));
    partners.truncate(4);
    partners
}

/// What the data says of a problem's variables at one point, if the model is right.
pub struct Intervals<'a> {
    problem: &'a Problem<'a>,
    point: &'a [f64],
    /// Student's t for the folds.
    coverage_factor: f64,
    /// The diagonal of the data's Hessian.
    information: DVector<f64>,
    squares: f64,
    covariance: DMatrix<f64>,
    /// The inverse of the Hessian, which shows confounding without the jackknife's noise.
    pub model_covariance: DMatrix<f64>,
}

impl<'a> Intervals<'a> {
    /// For data that is yet to be recorded.
    pub fn expected(
        problem: &'a Problem<'a>,
        point: &'a [f64],
        linearization: &Linearization,
    ) -> Self {
        let loose = Self::loosened(problem, point, linearization);
        let model_covariance = definite_inverse(loose.equations().0);
        Self {
            problem,
            point,
            coverage_factor: student_95(loose.folds.len().max(3) - 1),
            information: loose.information(),
            squares: loose.folds.iter().map(|fold| fold.squares).sum(),
            covariance: model_covariance.clone(),
            model_covariance,
        }
    }

    /// At an optimum, whose residuals say how large the errors are.
    pub fn measured(
        problem: &'a Problem<'a>,
        point: &'a [f64],
        linearization: &Linearization,
    ) -> Self {
        let mut intervals = Self::expected(problem, point, linearization);
        intervals.covariance = Self::loosened(problem, point, linearization).covariance();
        if problem
            .blocks
            .iter()
            .any(|block| block.conditioning.remembers_start)
        {
            // A slide is over within a few folds, too few for a jackknife alone.
            intervals.covariance += &intervals.model_covariance;
        }
        intervals
    }

    fn loosened(problem: &Problem, point: &[f64], linearization: &Linearization) -> Linearization {
        let deviations = problem.variables.iter().map(|own| own.prior_deviation);
        let deviations: Vec<f64> = deviations
            .map(|own| if own > UNINFORMATIVE { 10.0 * own } else { own })
            .collect();
        Linearization {
            folds: linearization.folds.clone(),
            prior: PriorEquations::independent(&problem.variables, point, &deviations)
                .with_families(&problem.variables, point),
        }
    }

    pub fn is_seen(&self, index: usize) -> bool {
        self.problem.variables[index].is_seen_with(self.information[index])
    }

    /// For each member of each variable: the variable's index, and an estimate without a verdict.
    /// `authored` gives the initial values.
    pub fn estimates(&self, authored: &Articulation) -> Vec<(usize, Parameter, Estimate)> {
        let propagation = Propagation::new(self.problem, self.point);
        let mut estimates = Vec::new();
        for (index, (variable, at)) in self.problem.variables.iter().zip(self.point).enumerate() {
            for &member in &variable.members {
                let (value, derivatives) =
                    (propagation.value(member), propagation.derivatives(member));
                let reach = self.coverage_factor * deviation_along(&derivatives, &self.covariance)
                    + chatter_allowance(self.problem, member, value);
                let offset = (0.1 * self.squares / self.information[index]).sqrt()
                    * derivatives[index].abs();
                let estimate = Estimate {
                    fitted: Some(value),
                    interval_95: reach
                        .is_finite()
                        .then(|| range_about(value, reach, variable, member)),
                    ten_percent_offset: offset.is_finite().then_some(offset),
                    bounds: physical_bounds(variable, member),
                    at_bound: (at - variable.low).min(variable.high - at) < 1e-6,
                    ..Estimate::unchanged(member, authored, Verdict::Unknown)
                };
                estimates.push((index, member, estimate));
            }
        }
        estimates
    }

    /// The same, with the verdicts that the intervals alone give.
    pub fn forecast(&self, authored: &Articulation) -> Vec<(Parameter, Estimate)> {
        let (variables, robot) = (&self.problem.variables, self.problem.robot(self.point));
        let judged = |(index, member, mut estimate): (usize, Parameter, Estimate)| {
            let size = natural_size(member, &variables[index], &robot);
            let is_seen = (0..variables.len()).any(|other| {
                variables[index].stands_with(&variables[other]) && self.is_seen(other)
            });
            let pinned = estimate
                .fitted
                .zip(estimate.interval_95)
                .is_some_and(|(value, range)| is_narrow(value, range, size));
            estimate.verdict = Evidence {
                is_fitted: is_seen,
                is_seen,
                is_pinned_down: is_seen && pinned,
                ..Evidence::default()
            }
            .verdict();
            let mut partners = confounded_with(&self.model_covariance, index);
            partners.retain(|_| estimate.verdict == Verdict::Weak);
            estimate.confounded_with = partners
                .iter()
                .map(|&other| variables[other].members[0].label(authored))
                .collect();
            estimate.advice = advice(
                estimate.verdict,
                member.kind,
                partners.first().map(|&other| variables[other].kind()),
            )
            .map(str::to_owned);
            (member, estimate)
        };
        self.estimates(authored).into_iter().map(judged).collect()
    }

    /// Of the variables with these indices.
    pub fn correlation(&self, shown: &[usize]) -> Correlation {
        let covariance = &self.model_covariance;
        let entry = |a: usize, b: usize| {
            let correlation = covariance[(a, b)] / (covariance[(a, a)] * covariance[(b, b)]).sqrt();
            (correlation * 1e3).round() / 1e3 + 0.0
        };
        Correlation {
            parameters: shown
                .iter()
                .map(|&own| self.problem.variables[own].members[0].label(&self.problem.base))
                .collect(),
            matrix: shown
                .iter()
                .map(|&a| shown.iter().map(|&b| entry(a, b)).collect())
                .collect(),
        }
    }
}
