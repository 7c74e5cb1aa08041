//! The distribution of the robot's own values, with all that was not fitted left uncertain.
//!
//! Nuisance parameters enter the normal equations with their priors. A fitted value's block of the
//! inverse is then the inverse of a Schur complement: what the data still tells of that value when
//! the nuisance parameters may make up for it.

use nalgebra::{DMatrix, DVector};

use super::intervals::UNINFORMATIVE;
use crate::diagnostic::Result;
use crate::identify::least_squares::{
    Errors, Linearization, NoiseModel, PriorEquations, Problem, bounded_step, definite_inverse,
    submatrix,
};
use crate::identify::model_selection::CrossValidation;
use crate::identify::parameters::Variable;
use crate::model::ParameterType;
use crate::signal::rms;

/// The standard deviation of the share by which all of an asset's masses are off together, as with
/// a wrong density or missing cables. Motion alone cannot tell that from all gains being off.
const COMMON_MASS_ERROR: f64 = 0.08;
/// A value's tolerance, which is its extreme, in standard deviations.
const DEVIATIONS_IN_TOLERANCE: f64 = 3.0;
/// s, the standard deviation of a delay that is too short to earn a place as a term of the model.
const UNSEEN_DELAY: f64 = 1e-3;
/// The deviation of a prior that says nothing. A search's own is in logarithms, and linearized at
/// a value near zero it would pass for knowledge.
const FLAT: f64 = 100.0;
/// The finite-difference step is this times the square of the relative error, within a range.
const DIFFERENCE_PER_ERROR: f64 = 25.0;
const DIFFERENCES: [f64; 2] = [1e-6, 3e-2];
/// From so many variables on, these equations would take as long as the whole fit. They are then
/// taken from half of each window, if each recording has at least so many.
const MANY_VARIABLES: usize = 300;
const FEWEST_HALVED: usize = 4;

/// Whether a variable that was not fitted may be off all the same. Gains are knowledge, and a
/// spring, backlash, a bound or an integral term that the asset lacks is taken to be absent.
pub fn is_nuisance(variable: &Variable) -> bool {
    use ParameterType::{JointBacklash, JointIntegralGain, JointLimits, JointSpring};
    let first = variable.members[0];
    let is_place_of_nothing = first.kind == ParameterType::Payload && first.component > 0;
    variable.authored().is_finite()
        && !first.kind.is_gain()
        && !is_place_of_nothing
        && !matches!(
            first.kind,
            JointSpring | JointIntegralGain | JointLimits | JointBacklash
        )
}

/// The normal equations of fitted variables and nuisance parameters together.
pub struct JointEquations<'a> {
    pub problem: Problem<'a>,
    /// The fitted values; for the others, the authored ones.
    pub point: Vec<f64>,
    pub linearization: Linearization,
    /// The part of the data's Hessian that is no artefact of its finite differences.
    information: DMatrix<f64>,
    prior: PriorEquations,
    /// Each variable's standard deviation under the prior, by itself.
    pub deviations: Vec<f64>,
}

impl<'a> JointEquations<'a> {
    /// `values` has the fitted ones among the problem's variables. `errors` and `noise` are theirs.
    pub fn new(
        mut problem: Problem<'a>,
        values: &[Option<f64>],
        errors: &Errors,
        noise: &NoiseModel,
    ) -> Result<Self> {
        for (variable, value) in problem.variables.iter_mut().zip(values) {
            if value.is_none() {
                let authored = variable.authored_coordinate();
                (variable.prior_mean, variable.high) =
                    (authored, variable.high.max(authored + 1.0));
            }
            // It is what a sum leaves beside the drive's damping, and so nothing that joints share.
            if variable.kind() == ParameterType::JointViscousFriction {
                variable.family = None;
            }
        }
        let all = problem.variables.iter().zip(values);
        let point: Vec<f64> = all
            .map(|(variable, value)| value.unwrap_or(variable.prior_mean))
            .collect();
        let signal = problem.primary_signal();
        // Small steps cross no kink of a replay, and long ones step over its roughness. Which of
        // the two matters depends on how closely the data is matched.
        let relative_error = problem.rmse(errors, signal) / problem.variation(signal);
        // A signal that neither varies nor errs gives NaN, which `max` drops.
        let wanted = (DIFFERENCE_PER_ERROR * relative_error.powi(2)).max(DIFFERENCES[0]);
        let step = wanted.min(DIFFERENCES[1]);
        let is_cut = problem.windows.len() >= FEWEST_HALVED * problem.blocks.len();
        let sample = match point.len() >= MANY_VARIABLES && is_cut {
            true => problem.halved(),
            false => problem.clone(),
        };
        let (mut linearization, mut information) =
            sample.linearize_for_information(noise, &point, step, CrossValidation::FOLDS)?;
        let weight = problem.duration() / sample.duration();
        linearization.scale_data(weight);
        information *= weight;
        let deviations = prior_deviations(&problem.variables, values);
        let mut prior = PriorEquations::independent(&problem.variables, &point, &deviations);
        add_common_mass_error(&mut prior, &problem.variables, &deviations);
        let prior = prior.with_families(&problem.variables, &point);
        Ok(Self {
            problem,
            point,
            linearization,
            information,
            prior,
            deviations,
        })
    }

    /// Of all the variables, with those that are not `free` taken as known.
    pub fn covariance(&self, free: &[usize]) -> DMatrix<f64> {
        let inverse =
            definite_inverse(submatrix(&self.information, free) + self.prior.of(free).precision);
        let mut covariance = DMatrix::zeros(self.point.len(), self.point.len());
        for (b, &column) in free.iter().enumerate() {
            for (a, &row) in free.iter().enumerate() {
                covariance[(row, column)] = inverse[(a, b)];
            }
        }
        covariance
    }

    /// The step to the optimum of the `free` variables, linear in the physical values.
    pub fn shift(&self, free: &[usize]) -> DVector<f64> {
        let (prior, data) = (
            self.prior.of(free),
            self.linearization.sum(|_| true).of(free),
        );
        let room = |&v: &usize| self.problem.variables[v].room(self.point[v], f64::INFINITY, true);
        let room: Vec<(f64, f64)> = free.iter().map(room).collect();
        let step = bounded_step(
            &(data.hessian + prior.precision),
            &(data.gradient + prior.gradient),
            &room,
        );
        let mut shift = DVector::zeros(self.point.len());
        free.iter()
            .zip(&step)
            .for_each(|(&variable, &own)| shift[variable] = own);
        shift
    }
}

/// A value that was not fitted is within its tolerance of the authored one. So is a fitted mass or
/// offset, unless the fit has found its kind to be off by more. Other fitted values may be anything.
fn prior_deviations(variables: &[Variable], values: &[Option<f64>]) -> Vec<f64> {
    let change = |index: usize| Some(values[index]? - variables[index].prior_mean);
    let deviation = |(index, variable): (usize, &Variable)| {
        let ends = variable
            .prior_range
            .map(|end| (end - variable.prior_mean).abs());
        let mut tolerance = (ends[0].max(ends[1]) / DEVIATIONS_IN_TOLERANCE).max(1e-6);
        if variable.kind() == ParameterType::ActuatorCommandDelaySeconds {
            tolerance = variable.coordinate(UNSEEN_DELAY);
        }
        let alike =
            (0..variables.len()).filter(|&other| variables[other].kind() == variable.kind());
        match change(index) {
            None => tolerance,
            Some(_) if variable.prior_deviation > UNINFORMATIVE => FLAT,
            Some(own) => tolerance.max(own.abs()).max(rms(alike.filter_map(change))),
        }
    };
    variables.iter().enumerate().map(deviation).collect()
}

/// Adds a common error to the covariance of the masses, by the Sherman–Morrison formula.
fn add_common_mass_error(prior: &mut PriorEquations, variables: &[Variable], deviations: &[f64]) {
    let is_mass = |v: usize| f64::from(u8::from(variables[v].kind() == ParameterType::LinkMass));
    let precisions = DVector::from_fn(variables.len(), |v, _| is_mass(v) * deviations[v].powi(-2));
    let weight = 1.0 / (COMMON_MASS_ERROR.powi(-2) + precisions.sum());
    let pull: f64 = (0..variables.len())
        .map(|v| is_mass(v) * prior.gradient[v])
        .sum();
    prior.gradient.axpy(-weight * pull, &precisions, 1.0);
    prior.precision.ger(-weight, &precisions, &precisions, 1.0);
}
