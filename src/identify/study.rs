//! A robot, its training data and a selection, split into problems that can be solved apart.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::confidence::{Assessment, Estimate, Verdict, advice};
use super::coverage::Coverage;
use super::doubts;
use super::journal::{Checkpoint, Journal};
use super::magnitudes::{Magnitudes, measure};
use super::optimizer::{Optimizer, Scored};
use super::part::{Part, cutoff_for};
use super::presolve::Presolve;
use super::problem::{Problem, Weights};
use super::promotion::promote_for_search;
use super::selection::{Selection, resolve};
use super::solver::{Search, find_starts, solve};
use super::space::{Variable, is_sound, made_sound};
use super::statistics::deviation;
use super::trial::Trial;
use crate::diagnostic::{Code, Diagnostic, Progress, Result, Stage};
use crate::dynamics::connected;
use crate::model::{Articulation, Domain, Parameter, ParameterType};

/// Hz, for a presolve, which needs only the gist of the motion.
const PRESOLVE_CUTOFF: f64 = 10.0;
/// A joint whose position varies by less than this, in rad or tenths of it in m, does not move.
const STILL: f64 = 1e-3;
/// Fewer rows than this can be matched by any values.
const FEWEST_SAMPLES: usize = 20;
/// The same for a prop, whose slide is over within a second and has few values to tell.
const FEWEST_POSES: usize = 10;
/// `check` assumes that a fit will leave errors of this share of each signal's variation.
const ASSUMED_ERROR: f64 = 0.003;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub optimizer: Optimizer,
    /// For each stage of the search. Optimizers with cheaper rounds take several per iteration.
    pub max_iterations: usize,
    pub seed: u64,
    /// Turn a drive into a NewtonActuator, in the layer, where a fitted value needs one.
    pub promote: bool,
    /// Hz, of the filter for comparing efforts. By default the lowest that keeps the motion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            optimizer: Optimizer::Auto,
            max_iterations: 30,
            seed: 0,
            promote: false,
            cutoff: None,
        }
    }
}

impl Settings {
    /// The cut-off, Hz, for these trials.
    pub fn cutoff_for(&self, trials: &[Trial]) -> f64 {
        let by_efforts = trials.iter().filter(|trial| trial.domain != Domain::Motion);
        let found = || {
            by_efforts
                .map(|trial| cutoff_for(&trial.recording))
                .reduce(f64::max)
        };
        self.cutoff.or_else(found).unwrap_or(PRESOLVE_CUTOFF)
    }
}

/// What is to be fitted, and to what.
pub struct Task<'a> {
    /// The untuned robot.
    pub asset: &'a Articulation,
    pub trials: &'a [Trial],
    pub selections: &'a [Selection],
    /// The user named these parameters; they do not come from a recipe.
    pub demanded: bool,
    pub weights: Weights,
    /// The links whose missing or impossible inertia was read as its engine repairs it.
    pub repaired: Vec<&'a str>,
    pub settings: &'a Settings,
    pub progress: &'a Progress,
}

pub struct Study<'a> {
    pub asset: &'a Articulation,
    pub trials: &'a [Trial],
    pub demanded: bool,
    pub settings: &'a Settings,
    /// Hz.
    pub cutoff: f64,
    pub magnitudes: Vec<Magnitudes>,
    pub findings: Vec<Diagnostic>,
    weights: Weights,
    progress: &'a Progress,
    /// The asset with the actuators that the search needs.
    base: Articulation,
    parts: Vec<Part<'a>>,
    variables: Vec<Variable>,
    /// The selected parameters that the data plainly cannot tell.
    unseen: Vec<(Parameter, Estimate)>,
    /// Links whose inertia is selected and was authored as one that no body has.
    unsound: Vec<usize>,
}

pub struct Fit {
    pub robot: Articulation,
    /// Joints first, in the robot's order.
    pub estimates: Vec<(Parameter, Estimate)>,
    pub searches: Vec<Search>,
    pub findings: Vec<Diagnostic>,
}

pub fn all_parts<'a>(
    robot: &Articulation,
    trials: &'a [Trial],
    cutoff: f64,
) -> Result<Vec<Part<'a>>> {
    let parts: Vec<Vec<Part>> = trials
        .par_iter()
        .map(|trial| Part::all(robot, trial, cutoff))
        .collect::<Result<_>>()?;
    Ok(parts.into_iter().flatten().collect())
}

fn in_order(estimates: &mut [(Parameter, Estimate)]) {
    estimates.sort_by_key(|(parameter, _)| {
        (
            !parameter.kind.is_of_joint(),
            !parameter.kind.is_inertial(),
            *parameter,
        )
    });
}

impl<'a> Study<'a> {
    /// Fails on a selection that cannot be honoured, before any time is spent.
    pub fn new(task: Task<'a>) -> Result<Self> {
        let (asset, trials, settings) = (task.asset, task.trials, task.settings);
        let (cutoff, mut findings) = (settings.cutoff_for(trials), Vec::new());
        let mut parts = all_parts(asset, trials, cutoff)?;
        let groups = resolve(
            task.selections,
            task.demanded,
            settings.promote,
            asset,
            &parts,
            &mut findings,
        )?;
        let mut unsound = Vec::new();
        for selection in task
            .selections
            .iter()
            .filter(|s| s.param_type == ParameterType::LinkInertia)
        {
            unsound.extend(
                selection
                    .parameters(asset)?
                    .into_iter()
                    .map(|parameter| parameter.target),
            );
        }
        unsound.sort_unstable();
        unsound.dedup();
        unsound.retain(|&link| {
            let link = &asset.links[link];
            link.inertia.mass > 0.0
                && (!is_sound(&link.inertia) || task.repaired.contains(&link.path.as_str()))
        });
        let mut base = asset.clone();
        promote_for_search(
            &mut base,
            groups
                .iter()
                .flat_map(|group| group.members.iter().copied()),
            trials,
        )?;
        let magnitudes = measure(asset, &parts);
        // Noise on a joint that stands still would be fitted as if it were motion.
        let is_still = |member: &Parameter| {
            let is_own = member.kind.is_of_joint()
                && member.kind != ParameterType::EncoderOffset
                && !parts.iter().any(|part| part.presses(*member));
            is_own
                && magnitudes[member.target].travel
                    < asset.joints[member.target].kind.pick(STILL, STILL / 10.0)
        };
        // Against a command that is the position itself, the best gains are infinite.
        let lacks_commands = |member: &Parameter| {
            let mut trials = trials.iter();
            member.kind.is_gain()
                && !task.demanded
                && trials.any(|trial| trial.stand_ins.contains(&member.target))
        };
        let samples: usize = trials.iter().map(|trial| trial.recording.time.len()).sum();
        let (mut unseen, mut seen) = (Vec::new(), Vec::new());
        for group in groups {
            let advice = if asset.joints.is_empty() && samples < FEWEST_POSES {
                "the training data has too few poses: track at a higher rate, or record several slides"
            } else if !asset.joints.is_empty() && samples < FEWEST_SAMPLES {
                "the training data has too few samples: record several seconds"
            } else if group.members.iter().all(is_still) {
                "the joint does not move in the training data: record it moving"
            } else if group.members.iter().any(lacks_commands) {
                "the joint's commands were not recorded: record them"
            } else {
                seen.push(group);
                continue;
            };
            unseen.extend(group.members.into_iter().map(|member| {
                let mut estimate = Estimate::unchanged(member, asset, Verdict::NotIdentifiable);
                estimate.advice = Some(advice.to_owned());
                (member, estimate)
            }));
        }
        let variables: Vec<Variable> = seen
            .iter()
            .map(|group| Variable::new(group, asset, &magnitudes))
            .collect();

        // A clamp that a candidate adds must be part of the mechanism.
        let start: Vec<f64> = variables.iter().map(|variable| variable.start).collect();
        let shaped = super::space::apply(&variables, &start, base.clone());
        let shape = |robot: &Articulation| -> Vec<_> {
            let of = |j: &crate::model::Joint| {
                (
                    j.limits.is_limited(),
                    j.actuator.as_ref().map(|a| (a.explicit, a.clamps.len())),
                )
            };
            robot.joints.iter().map(of).collect()
        };
        if shape(&shaped) != shape(asset) {
            parts = all_parts(&shaped, trials, cutoff)?;
        }
        Ok(Self {
            asset,
            trials,
            demanded: task.demanded,
            settings,
            cutoff,
            magnitudes,
            findings,
            weights: task.weights,
            progress: task.progress,
            base,
            parts,
            variables,
            unseen,
            unsound,
        })
    }

    pub(super) fn fits(&self, parameter: Parameter) -> bool {
        (self.variables.iter()).any(|variable| variable.members.contains(&parameter))
    }

    /// One problem for each set of variables and parts that have nothing to do with the others.
    pub(super) fn problems(&self, coverage: Coverage) -> Vec<Problem<'_>> {
        let shows =
            |part: &Part, variable: &Variable| variable.members.iter().any(|&m| part.shows(m));
        let shown = |part| {
            (0..self.variables.len())
                .filter(|&v| shows(part, &self.variables[v]))
                .collect()
        };
        let all: Vec<usize> = (0..self.variables.len()).collect();
        let groups = connected(&all, self.parts.iter().map(shown)).into_iter();
        groups
            .map(|group| {
                let variables: Vec<Variable> =
                    group.iter().map(|&v| self.variables[v].clone()).collect();
                let parts = self
                    .parts
                    .iter()
                    .filter(|part| variables.iter().any(|v| shows(part, v)))
                    .collect();
                Problem::new(
                    self.base.clone(),
                    variables,
                    parts,
                    self.weights,
                    coverage,
                    self.progress,
                )
            })
            .collect()
    }

    pub fn fit(&self, checkpoint: Option<&Checkpoint>) -> Result<Fit> {
        let (mut problems, done) = (self.problems(Coverage::Sample), Mutex::new(0.0));
        for (index, problem) in problems.iter_mut().enumerate() {
            problem.journal = Journal::new(checkpoint, index);
        }
        let count = problems.len() as f64;
        let advance = |share: f64| {
            if let Ok(mut done) = done.lock() {
                *done += share / count;
                self.progress.report(Stage::Fitting { done: *done });
            }
        };
        advance(0.0);
        let solutions: Vec<Result<_>> = problems
            .into_par_iter()
            .map(|problem| solve(self, problem, &advance))
            .collect();
        let mut fit = Fit {
            robot: self.asset.clone(),
            estimates: self.unseen.clone(),
            searches: Vec::new(),
            findings: self.findings.clone(),
        };
        for solution in solutions {
            let solution = solution?;
            for (parameter, _) in &solution.estimates {
                let target = parameter.target;
                if parameter.kind.is_inertial() {
                    fit.robot.links[target].inertia = solution.robot.links[target].inertia;
                } else if parameter.kind == ParameterType::MaterialFriction {
                    Arc::make_mut(&mut fit.robot.contact.colliders)[target].grip =
                        solution.robot.contact.colliders[target].grip;
                } else {
                    fit.robot.joints[target] = solution.robot.joints[target].clone();
                }
            }
            fit.estimates.extend(solution.estimates);
            fit.searches.push(solution.search);
            fit.findings.extend(solution.findings);
        }
        for &link in &self.unsound {
            let link = &mut fit.robot.links[link];
            link.inertia.tensor = made_sound(&link.inertia);
            let message = format!(
                "the authored inertia of {} is missing or impossible, so a possible one is written",
                link.name
            );
            fit.findings
                .push(Diagnostic::note(Code::InertiaRepaired, message).prim(&link.path));
        }
        // A link's tensor moves with its mass, and the values that were held are final too.
        for (parameter, estimate) in &mut fit.estimates {
            estimate.fitted = parameter.get(&fit.robot).filter(|value| value.is_finite());
        }
        in_order(&mut fit.estimates);
        Ok(fit)
    }

    /// What the data could tell of each parameter, judged from the slopes at the best start.
    pub fn check(&self) -> Result<(Vec<Estimate>, Vec<Presolve>, Vec<Diagnostic>)> {
        let (mut estimates, mut presolves, mut findings) =
            (self.unseen.clone(), Vec::new(), self.findings.clone());
        for mut problem in self.problems(Coverage::Sample) {
            findings.extend(doubts::cone_warning(&problem));
            match find_starts(self, &problem) {
                Ok((presolve, mut starts)) => {
                    presolves.push(presolve);
                    estimates.extend(self.foresee(&mut problem, starts.swap_remove(0))?);
                }
                Err(error) if error.diagnostic().code == Code::Diverged => {
                    findings.push(error.diagnostic().clone());
                    let members = problem
                        .variables
                        .iter()
                        .flat_map(|variable| &variable.members);
                    estimates.extend(members.map(|&member| {
                        let mut estimate =
                            Estimate::unchanged(member, self.asset, Verdict::Unknown);
                        estimate.advice =
                            advice(Verdict::Unknown, member.kind, None).map(str::to_owned);
                        (member, estimate)
                    }));
                }
                Err(error) => return Err(error),
            }
        }
        in_order(&mut estimates);
        Ok((
            estimates
                .into_iter()
                .map(|(_, estimate)| estimate)
                .collect(),
            presolves,
            findings,
        ))
    }

    fn foresee(&self, problem: &mut Problem, start: Scored) -> Result<Vec<(Parameter, Estimate)>> {
        problem.cover(Coverage::Short);
        problem.weights.robust = false;
        let variations = problem.parts.iter().flat_map(|part| {
            let width = part.channels.len();
            (0..width).map(move |c| {
                deviation(
                    &part.measured[c..]
                        .iter()
                        .step_by(width)
                        .copied()
                        .collect::<Vec<_>>(),
                )
            })
        });
        let expected = variations.zip(&problem.terms).map(|(variation, term)| {
            // Efforts and velocities are measured and modelled less well than positions.
            let share = if term.signal == super::Signal::Position {
                1.0
            } else {
                10.0
            } * ASSUMED_ERROR;
            (share * variation).max(1e-4).powi(2) * term.count
        });
        problem.reweigh(&expected.collect());
        // Assets leave these at zero, and the question is whether a usual value would be found.
        let usual = problem
            .variables
            .iter()
            .zip(start.point)
            .map(|(variable, at)| {
                use ParameterType::{JointFriction, JointViscousFriction};
                match (variable.kind(), variable.plausible) {
                    (JointFriction | JointViscousFriction, Some((usual, _))) => {
                        variable.within_bounds(at.max(usual))
                    }
                    _ => at,
                }
            });
        let point: Vec<f64> = usual.collect();
        let linearization = problem.linearize(&point, 1e-2)?;
        let mut estimates =
            Assessment::new(problem, &point, &linearization, false).estimates(self.asset);
        let doubt = doubts::stand_ins(problem);
        for (parameter, estimate) in &mut estimates {
            if doubt.parameters.contains(parameter) {
                estimate.verdict = Verdict::NotIdentifiable;
                estimate.advice = Some(doubt.advice.to_owned());
            }
        }
        Ok(estimates)
    }
}
