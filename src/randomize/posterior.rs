//! Draws the fitted values from the distribution behind their plausible ranges.
//!
//! Data pins down sums, such as of two dampings or of two links' first moments. So a draw is
//! normal in the quantities that motion is linear in, not in the variables that a search moves:
//! a step along a curved direction would leave what the data allows.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{DMatrix, DVector, Matrix3, Vector3};
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;

use crate::diagnostic::{Code, Diagnostic, Progress, Result};
use crate::identify::{
    Coverage, Disturbance, Estimate, Experiment, JointEquations, Problem, ResidualBlock, Selection,
    Variable, Verdict, Weights, assign_families, information_at, is_nuisance, motion_scales,
    residual_blocks, resolve_selections, robot_at, unselected_variables,
};
use crate::model::{Articulation, Inertia, Parameter, ParameterType, TENSOR_ENTRIES, Transform};
use crate::signal::extremes;

/// Plain draws that are tried before one is walked into what is possible.
const PLAIN_TRIES: usize = 8;
const SWEEPS: usize = 8;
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

pub struct Posterior {
    block: Option<Block>,
    /// What the data does not see, or what recordings disagree on: drawn evenly from a range.
    loose: Vec<Variable>,
    /// Each parameter that varies, and whether the data decides how.
    pub parameters: BTreeMap<Parameter, bool>,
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
        let members = |priors: &[Variable], is_seen| -> Vec<_> {
            let members = priors.iter().flat_map(|prior| &prior.members);
            members.map(|&member| (member, is_seen)).collect()
        };
        Ok(Self {
            block,
            parameters: members(&seen, true)
                .into_iter()
                .chain(members(&loose, false))
                .collect(),
            loose,
        })
    }

    /// `robot` must be the fitted one.
    pub fn draw(&self, mut robot: Articulation, random: &mut StdRng) -> Articulation {
        if let Some(block) = &self.block {
            block.layout.write(&block.draw(random), &mut robot);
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

/// Which quantities a vector holds: some values, and then ten numbers for each link.
struct Layout {
    /// Each with its bounds.
    values: Vec<(Parameter, [f64; 2])>,
    /// Each with its least mass, and the share by which its fitted moments are just impossible.
    links: Vec<(usize, f64, f64)>,
}

/// The second moments of a link's mass about its centre, kg·m².
fn moments(inertia: &Inertia) -> Matrix3<f64> {
    Matrix3::identity() * (inertia.tensor.trace() / 2.0) - inertia.tensor
}

/// From mass, first moments and the tensor about the link's origin.
fn inertia_of(numbers: &[f64]) -> Inertia {
    let mut body = Inertia {
        mass: numbers[0],
        com: Vector3::from_column_slice(&numbers[1..4]) / numbers[0],
        tensor: Matrix3::zeros(),
    };
    body.tensor = -body.tensor_about(&Vector3::zeros());
    for ((row, column), value) in TENSOR_ENTRIES.into_iter().zip(&numbers[4..]) {
        body.tensor[(row, column)] += value;
        body.tensor[(column, row)] = body.tensor[(row, column)];
    }
    body
}

impl Layout {
    fn new(variables: &[Variable], robot: &Articulation) -> Self {
        let (mut values, mut links) = (BTreeMap::new(), BTreeSet::new());
        for variable in variables {
            for &member in &variable.members {
                let mut bounds = [variable.low, variable.high].map(|at| variable.value(at));
                if member.kind == ParameterType::JointStaticFriction {
                    bounds = [0.0, f64::INFINITY];
                }
                let own = member.get(robot).unwrap_or(0.0);
                if member.kind.is_inertial() {
                    links.insert(member.target);
                } else {
                    values.insert(member, [bounds[0].min(own), bounds[1].max(own)]);
                }
            }
        }
        let links = links.into_iter().map(|link| {
            let inertia = &robot.links[link].inertia;
            let thinnest = moments(inertia).symmetric_eigenvalues().min() / inertia.tensor.trace();
            (
                link,
                0.1 * inertia.mass,
                (-1.01 * thinnest).max(0.0) + 1e-12,
            )
        });
        Self {
            values: values.into_iter().collect(),
            links: links.collect(),
        }
    }

    fn read(&self, robot: &Articulation) -> DVector<f64> {
        let values = self.values.iter();
        let mut numbers: Vec<f64> = values
            .map(|(own, _)| own.get(robot).unwrap_or(0.0))
            .collect();
        for &(link, ..) in &self.links {
            let inertia = &robot.links[link].inertia;
            let tensor = inertia.tensor_about(&Vector3::zeros());
            numbers.push(inertia.mass);
            numbers.extend((inertia.com * inertia.mass).iter());
            numbers.extend(TENSOR_ENTRIES.map(|entry| tensor[entry]));
        }
        numbers.into()
    }

    fn write(&self, numbers: &DVector<f64>, robot: &mut Articulation) {
        let (values, links) = numbers.as_slice().split_at(self.values.len());
        for ((parameter, _), &value) in self.values.iter().zip(values) {
            parameter.set(robot, value);
        }
        for (&(link, ..), numbers) in self.links.iter().zip(links.chunks(10)) {
            let (own, drawn) = (&mut robot.links[link].inertia, inertia_of(numbers));
            // A centre that does not vary must not be rewritten for its rounding.
            let stays = (drawn.com - own.com).norm() < 1e-9;
            let com = if stays { own.com } else { drawn.com };
            *own = Inertia { com, ..drawn };
        }
    }

    fn is_possible(&self, numbers: &DVector<f64>) -> bool {
        let (values, links) = numbers.as_slice().split_at(self.values.len());
        let is_body = |(&(_, lightest, slack), numbers): (&(usize, f64, f64), &[f64])| {
            let body = inertia_of(numbers);
            let thickened = moments(&body) + Matrix3::identity() * slack * body.tensor.trace();
            body.mass >= lightest && thickened.cholesky().is_some()
        };
        (self.values.iter().zip(values))
            .all(|((_, [low, high]), value)| (low..=high).contains(&value))
            && self.links.iter().zip(links.chunks(10)).all(is_body)
    }
}

/// A normal distribution over quantities that were fitted together, cut to what is possible.
struct Block {
    layout: Layout,
    centre: DVector<f64>,
    /// Takes independent standard normal numbers to deviations from the centre.
    factor: DMatrix<f64>,
}

impl Block {
    /// `covariance` is that of the problem's variables.
    fn new(problem: &Problem, covariance: DMatrix<f64>, widening: f64) -> Result<Self> {
        const DIFFERENCE: f64 = 1e-5;
        let point = problem.start();
        let (variables, robot) = (&problem.variables, problem.robot(&point));

        // With those nearest to a bound first, a triangular factor can move each off it alone.
        let room = |v: usize| match variables[v].transform {
            Transform::Logarithmic { .. } | Transform::Linear { .. } => {
                (point[v] - variables[v].low).min(variables[v].high - point[v])
                    / covariance[(v, v)].sqrt()
            }
            _ => f64::INFINITY,
        };
        let mut order: Vec<usize> = (0..point.len()).collect();
        order.sort_by(|&a, &b| room(a).total_cmp(&room(b)));
        let mut covariance = covariance.select_rows(&order).select_columns(&order);
        covariance.set_diagonal(&(covariance.diagonal() * (1.0 + 1e-12)));
        let Some(root) = covariance
            .cholesky()
            .filter(|root| root.l().sum().is_finite())
        else {
            return Diagnostic::error(
                Code::Randomize,
                "the run's uncertainty cannot be worked out",
            )
            .remedy("fit fewer parameters, or randomize with --scale")
            .fail();
        };

        let layout = Layout::new(variables, &robot);
        let slope = |&v: &usize| {
            let [below, above] = [-DIFFERENCE, DIFFERENCE].map(|step| {
                let mut point = point.clone();
                // A delay cannot be read back below zero.
                point[v] = (point[v] + step).max(variables[v].low);
                (point[v], layout.read(&problem.robot(&point)))
            });
            (above.1 - below.1) / (above.0 - below.0)
        };
        let slopes: Vec<DVector<f64>> = order.iter().map(slope).collect();
        Ok(Self {
            centre: layout.read(&robot),
            factor: DMatrix::from_columns(&slopes) * root.l() * widening,
            layout,
        })
    }

    fn draw(&self, random: &mut StdRng) -> DVector<f64> {
        let size = self.factor.ncols();
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        for _ in 0..PLAIN_TRIES {
            let drawn = &self.centre + &self.factor * DVector::from_fn(size, |_, _| normal());
            if self.layout.is_possible(&drawn) {
                return drawn;
            }
        }
        // Metropolis within Gibbs: each number is drawn anew, and kept if the result is possible.
        let (mut numbers, mut drawn) = (vec![0.0; size], self.centre.clone());
        let mut tried = drawn.clone();
        for index in (0..SWEEPS).flat_map(|_| (0..size).rev()) {
            let number = normal();
            tried.copy_from(&drawn);
            tried.axpy(number - numbers[index], &self.factor.column(index), 1.0);
            if self.layout.is_possible(&tried) {
                numbers[index] = number;
                std::mem::swap(&mut drawn, &mut tried);
            }
        }
        drawn
    }
}
