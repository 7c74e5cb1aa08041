//! A first estimate from inverse dynamics, which is linear in most parameters and so needs no start.

use nalgebra::DMatrix;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Result, rounded};
use crate::dynamics::Efforts;
use crate::identify::least_squares::{
    ASSUMED_CORRELATION, Evaluation, NoiseModel, Problem, bounded_step,
};
use crate::identify::residual::{Coverage, ResidualBlock};
use crate::model::{Feedforward, ParameterType, Property};

/// Of the regressor with unit columns.
const WORST_CONDITION: f64 = 1e4;
/// A regressor of more recordings than this gives no better seed.
const MOST_BLOCKS: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Presolve {
    /// Whether the estimate passed its gates and was offered to the search as a start.
    pub passed: bool,
    /// Which gate it failed.
    pub reason: Option<String>,
    /// The regressor's columns, without the inertial ones, which a prior holds.
    pub columns: usize,
    pub rank: usize,
    pub condition: Option<f64>,
}

/// Returns the estimate as a point of `problem`, unless a gate fails.
pub fn presolve(problem: &Problem, cutoff: f64) -> Result<(Presolve, Option<Vec<f64>>)> {
    let mut report = Presolve::default();
    let fail = |mut report: Presolve, reason: String| {
        report.reason = Some(reason);
        Ok((report, None))
    };
    let gains_suffice = |block: &ResidualBlock| {
        let mut actuators =
            (block.mechanism().joints()).filter_map(|j| problem.base.joints[j].actuator.as_ref());
        block.experiment.feedforward == Feedforward::None
            && actuators.all(|a| {
                a.law.as_pid().is_some() && !a.has_state() && a.motor.is_none() && a.lag.is_none()
            })
    };
    let usable = (problem.blocks.iter())
        .filter(|p| p.experiment.efforts != Efforts::None || gains_suffice(p));
    let inverted = usable.filter_map(|block| block.inverted(cutoff));
    let blocks: Vec<ResidualBlock> = inverted.take(MOST_BLOCKS).collect();

    // Without measured efforts, masses set the scale, and drive damping is viscous friction's twin
    // unless it has a velocity to pull towards.
    let measured = blocks
        .iter()
        .any(|block| block.experiment.efforts != Efforts::None);
    let has = |kind, target| {
        problem
            .variables
            .iter()
            .any(|v| v.kind() == kind && v.members[0].target == target)
    };
    let chosen: Vec<usize> = (0..problem.variables.len())
        .filter(|&index| {
            let first = problem.variables[index].members[0];
            let has_target = |block: &ResidualBlock| {
                let own = block.experiment.channels(first.target);
                own.is_some_and(|own| own.velocity_command.iter().flatten().any(|&v| v != 0.0))
            };
            let is_twin = first.kind == ParameterType::JointDamping
                && !blocks.iter().any(has_target)
                && has(ParameterType::JointViscousFriction, first.target);
            let linear = first.kind.has(Property::LinearInEfforts)
                && !is_twin
                && (measured || !first.kind.is_inertial());
            linear && blocks.iter().any(|block| block.shows(first))
        })
        .collect();
    if chosen.is_empty() {
        return fail(
            report,
            "the known efforts are linear in none of the selected parameters".to_owned(),
        );
    }
    let variables = chosen
        .iter()
        .map(|&index| problem.variables[index].clone())
        .collect();
    let linear = Problem::new(
        problem.base.clone(),
        variables,
        blocks.iter().collect(),
        problem.weights,
        Coverage::Long,
        problem.progress,
    );
    let start = Evaluation::one(&linear, None, linear.start())?;
    if !start.is_finite() {
        return fail(report, "the efforts are not finite".to_owned());
    }
    let noise =
        NoiseModel::estimated(&linear, &start.errors, ASSUMED_CORRELATION).without_outliers();
    let data = linear.linearize(&noise, &start.point, 1e-5)?.sum(|_| true);

    // A joint that never moves has empty columns, and keeps its values.
    let variables = &linear.variables;
    let norms = data.hessian.diagonal().map(f64::sqrt);
    let gated: Vec<usize> = (0..chosen.len())
        .filter(|&v| !variables[v].kind().is_inertial() && norms[v] > 1e-6)
        .collect();
    let unit = DMatrix::from_fn(gated.len(), gated.len(), |a, b| {
        data.hessian[(gated[a], gated[b])] / (norms[gated[a]] * norms[gated[b]])
    });
    report.columns = gated.len();
    if !gated.is_empty() {
        let singular = unit
            .symmetric_eigenvalues()
            .map(|value| value.max(0.0).sqrt());
        report.rank = singular
            .iter()
            .filter(|&&value| value > 1e-6 * singular.max())
            .count();
        if report.rank < report.columns {
            let reason = format!(
                "the regressor has rank {} for {} parameters",
                report.rank, report.columns
            );
            return fail(report, reason);
        }
        let condition = singular.max() / singular.min();
        report.condition = Some(condition);
        if condition > WORST_CONDITION {
            return fail(
                report,
                format!(
                    "the regressor's condition number is {}",
                    rounded(condition, 2)
                ),
            );
        }
    }

    // One exact step in the physical values.
    let (mut hessian, mut boxes) = (data.hessian, Vec::new());
    for (index, (variable, at)) in variables.iter().zip(&start.point).enumerate() {
        let (down, up) = (variable.low - at, variable.high - at);
        hessian[(index, index)] += if gated.contains(&index) {
            0.0
        } else {
            variable.prior_deviation.powi(-2)
        };
        boxes.push(if variable.is_logarithmic() {
            (down.exp_m1(), up.exp_m1())
        } else {
            (down, up)
        });
    }
    let step = bounded_step(&hessian, &data.gradient, &boxes);
    let mut point = problem.start();
    for (index, variable) in variables.iter().enumerate() {
        let step = if variable.is_logarithmic() {
            step[index].ln_1p()
        } else {
            step[index]
        };
        let at = variable.within_bounds(start.point[index] + step);
        // Zero is a fair friction or armature, but no fair stiffness or mass.
        let needed = matches!(
            variable.kind(),
            ParameterType::JointStiffness | ParameterType::LinkMass
        );
        if !at.is_finite() || at > variable.high - 1e-6 || (needed && at < variable.low + 1e-6) {
            return fail(
                report,
                format!(
                    "{} ends on a bound",
                    variable.members[0].label(&problem.base)
                ),
            );
        }
        point[chosen[index]] = at;
    }
    report.passed = true;
    Ok((report, Some(point)))
}
