//! Draws the fitted values from the distribution behind their plausible ranges.
//!
//! Data pins down sums, such as of two dampings or of two links' first moments. So a draw is
//! normal in the quantities that motion is linear in, not in the variables that a search moves:
//! a step along a curved direction would leave what the data allows.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand::rngs::StdRng;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::linear::Block;
use crate::diagnostic::{Progress, Result};
use crate::identify::{
    Coverage, Disturbance, Estimate, Experiment, JointEquations, Problem, ResidualBlock, Selection,
    Variable, Verdict, Weights, assign_families, information_at, is_nuisance, motion_scales,
    residual_blocks, resolve_selections, robot_at, unselected_variables,
};
use crate::model::{Articulation, Parameter};
use crate::signal::extremes;

/// The least deviation that the prior gives a value that the data sees, in its variable.
const NARROWEST_PRIOR: f64 = 0.35;

/// A finished fit.
pub struct Fitted<'a> {
    pub robot: &'a Articulation,
    /// The untuned robot, which tells what joints and links are alike.
    pub authored: &'a Articulation,
    pub experiments: &'a [Experiment],
    /// The stretches of them that the fit left out.
    pub disturbances: &'a [Disturbance],
    pub selections: &'a [Selection],
    pub estimates: &'a [Estimate],
    pub weights: Weights,
    /// Hz.
    pub cutoff: f64,
}

/// What decides how a parameter varies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The run's data, together with the parameters that it was fitted with.
    Fit,
    /// The prior's range, or the spread between the run's recordings.
    Prior,
    /// The spread between the units of a fleet.
    Fleet,
    /// A range that the user gave, on top of any of those.
    Range,
}

pub struct Posterior {
    block: Option<Block>,
    /// What the data does not see, or what recordings disagree on: drawn evenly from a range.
    loose: Vec<Variable>,
    /// Each parameter that varies.
    pub parameters: BTreeMap<Parameter, Origin>,
}

impl Posterior {
    /// `widening` multiplies every deviation that comes from the data.
    pub fn new(fitted: &Fitted, widening: f64, progress: &Progress) -> Result<Self> {
        let robot = fitted.robot;
        let parts = residual_blocks(robot, fitted.experiments, fitted.cutoff)?;
        let scales = motion_scales(robot, &parts);
        let groups = resolve_selections(
            fitted.selections,
            false,
            false,
            robot,
            &parts,
            &mut Vec::new(),
        )?;
        let taken: BTreeSet<Parameter> =
            groups.iter().flat_map(|own| own.members.clone()).collect();
        let selected = groups.iter().map(|own| Variable::new(own, robot, &scales));
        let others =
            unselected_variables(robot, &parts, &scales, true, |own| !taken.contains(&own));
        let estimates: BTreeMap<&str, &Estimate> = fitted
            .estimates
            .iter()
            .map(|own| (&own.name[..], own))
            .collect();

        let (mut seen, mut loose, mut nuisance) = (Vec::new(), Vec::new(), Vec::new());
        let mut least_deviations = Vec::new();
        for mut variable in selected
            .chain(others)
            .filter(|own| own.authored().is_finite())
        {
            let estimate = estimates.get(&variable.members[0].label(robot)[..]);
            match estimate.map(|own| (treatment(own), own)) {
                Some((Treatment::Together, estimate)) => {
                    least_deviations.push(reaching_deviation(&variable, estimate));
                    seen.push(centred(&variable));
                }
                Some((Treatment::Evenly(spread), _)) => {
                    if let Some(spread) = spread {
                        let [low, high] = spread.map(|value| variable.coordinate(value));
                        variable.prior_range =
                            extremes([low, high, variable.authored_coordinate()]);
                    }
                    loose.push(variable);
                }
                Some((Treatment::Fixed, _)) | None => {
                    nuisance.extend(is_nuisance(&variable).then_some(variable))
                }
            }
        }
        loose.retain(|prior| prior.prior_range[0] < prior.prior_range[1]);

        let is_used = |part: &&ResidualBlock| {
            let mut members = seen.iter().flat_map(|own| &own.members);
            members.any(|&member| part.shows(member))
        };
        let used: Vec<&ResidualBlock> = parts.iter().filter(is_used).collect();
        let mut block = None;
        if !used.is_empty() {
            let mut all = [seen.clone(), nuisance].concat();
            assign_families(&mut all, fitted.authored, &scales);
            let problem = Problem::new(
                robot.clone(),
                seen.clone(),
                used,
                fitted.weights,
                Coverage::Long,
                progress,
            );
            let problem = problem.without(fitted.disturbances.to_vec());
            let covariance = marginal_covariance(&problem, all)?;
            block = Some(Block::new(
                &problem,
                stretched(covariance, &least_deviations),
                widening,
            )?);
        }
        let members = |priors: &[Variable], origin| -> Vec<_> {
            let members = priors.iter().flat_map(|prior| &prior.members);
            members.map(|&member| (member, origin)).collect()
        };
        Ok(Self {
            block,
            parameters: members(&seen, Origin::Fit)
                .into_iter()
                .chain(members(&loose, Origin::Prior))
                .collect(),
            loose,
        })
    }

    /// Draws robots that differ as the `units` of a fleet do, about their mean `centre`.
    pub fn of_fleet(
        centre: &Articulation,
        units: &[Articulation],
        parameters: &BTreeSet<Parameter>,
        widening: f64,
    ) -> Self {
        Self {
            block: Some(Block::of_units(centre, units, parameters, widening)),
            loose: Vec::new(),
            parameters: parameters.iter().map(|&own| (own, Origin::Fleet)).collect(),
        }
    }

    /// `robot` must be the fitted one.
    pub fn draw(&self, mut robot: Articulation, random: &mut StdRng) -> Articulation {
        if let Some(block) = &self.block {
            block.draw_into(&mut robot, random);
        }
        let (variables, point): (Vec<Variable>, Vec<f64>) = (self.loose.iter())
            .map(|prior| (prior.clone(), prior.within_prior(random.random())))
            .unzip();
        robot_at(&variables, &point, robot)
    }
}

/// How a value of a run varies.
enum Treatment {
    /// With the others, as the data allows.
    Together,
    /// By itself, over the spread between recordings or else over its prior's range.
    Evenly(Option<[f64; 2]>),
    Fixed,
}

fn treatment(estimate: &Estimate) -> Treatment {
    let has_range = estimate.plausible_range.or(estimate.interval_95).is_some();
    match estimate.verdict {
        _ if !estimate.param_type.is_written() => Treatment::Fixed,
        Verdict::Suspect | Verdict::Weak if !has_range && !estimate.param_type.is_inertial() => {
            Treatment::Evenly(None)
        }
        Verdict::Identifiable | Verdict::Weak | Verdict::Suspect => Treatment::Together,
        Verdict::HeldBack if estimate.spread.is_some() => Treatment::Evenly(estimate.spread),
        Verdict::HeldBack => Treatment::Fixed,
        Verdict::NotIdentifiable | Verdict::Unknown => Treatment::Evenly(None),
    }
}

/// The deviation with which a variable reaches all that its estimate allows.
fn reaching_deviation(prior: &Variable, estimate: &Estimate) -> f64 {
    const DIFFERENCE: f64 = 1e-6;
    let (variable, fitted) = (prior, estimate.fitted.unwrap_or(0.0));
    let slope = (variable.value(prior.authored_coordinate() + DIFFERENCE)
        - variable.value(prior.authored_coordinate()))
        / DIFFERENCE;
    let disputed = estimate
        .spread
        .filter(|_| estimate.verdict == Verdict::Suspect);
    let ends = [disputed, estimate.plausible_range.or(estimate.interval_95)]
        .into_iter()
        .flatten()
        .flatten();
    let reach = ends.map(|end| (end - fitted).abs()).fold(0.0, f64::max);
    // A tensor's entry has no variable of its own.
    if slope > 0.0 {
        reach / 1.96 / slope
    } else {
        0.0
    }
}

/// The variable, with a prior about its fitted value that is as wide as the prior's range.
fn centred(prior: &Variable) -> Variable {
    let mut variable = prior.clone();
    (variable.start, variable.prior_mean) =
        (prior.authored_coordinate(), prior.authored_coordinate());
    (variable.low, variable.high) = (
        variable.low.min(prior.authored_coordinate()),
        variable.high.max(prior.authored_coordinate()),
    );
    if variable.prior_deviation > 1.0 {
        variable.prior_deviation =
            ((prior.prior_range[1] - prior.prior_range[0]) / 2.0).max(NARROWEST_PRIOR);
    }
    variable
}

/// The covariance of the problem's variables. `all` begins with them, and goes on with what is not
/// drawn but may be off all the same.
fn marginal_covariance(problem: &Problem, all: Vec<Variable>) -> Result<DMatrix<f64>> {
    let point = problem.start();
    let (mut wider, descent) = information_at(problem, &point)?;
    let values: Vec<Option<f64>> = (0..all.len()).map(|v| point.get(v).copied()).collect();
    wider.variables = all;
    let equations = JointEquations::new(wider, &values, &descent.best.errors, &descent.noise)?;
    let joint = equations.covariance(&(0..values.len()).collect::<Vec<_>>());
    Ok(joint.view((0, 0), (point.len(), point.len())).into_owned())
}

/// The same correlations, with at least these deviations.
fn stretched(covariance: DMatrix<f64>, least: &[f64]) -> DMatrix<f64> {
    let stretches = DVector::from_fn(least.len(), |v, _| {
        (least[v] / covariance[(v, v)].sqrt()).max(1.0)
    });
    covariance.component_mul(&(&stretches * stretches.transpose()))
}
