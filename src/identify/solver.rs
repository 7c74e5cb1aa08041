//! Fits one set of variables that share data, from a cold start to estimates with verdicts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::confidence::{Assessment, Correlation, Estimate, Verdict, advice};
use super::coverage::Coverage;
use super::doubts::{self, Doubt};
use super::normal::Linearization;
use super::optimizer::{self, Descent, Effort, Optimizer, Scored, descend};
use super::part::{Part, Signal};
use super::presolve::{Presolve, presolve};
use super::problem::{Errors, Problem};
use super::restraint::{Reason, cautious_shares, is_tempered, needless, rival};
use super::space::AUTHORED;
use super::statistics::rms;
use super::study::Study;
use super::{common_factor, promotion, roughness, stability, starts};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::{Articulation, Domain, Parameter, ParameterType};

/// A position error above this share of the motion sets off a global search.
const LOST: f64 = 0.25;
/// Long windows are given up when they multiply the misfit by this: the motion is chaotic.
const CHAOTIC: f64 = 25.0;
/// Windows are given up when one unbroken replay takes the misfit below this share.
const RESTARTS_HARM: f64 = 0.7;
/// Misfits of a rival explanation, over the fit's, below which it is better, and as good.
const RIVAL_IS_BETTER: f64 = 0.9;
const RIVAL_IS_AS_GOOD: f64 = 1.15;
/// A fit that leaves more than this share of the error has not found all that is wrong.
const UNEXPLAINED: f64 = 0.05;

/// Position errors above this many times the encoders' noise have a cause.
const BEYOND_NOISE: f64 = 1.4;

/// How the search went for joints that were fitted together.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Search {
    pub joints: Vec<String>,
    pub presolve: Presolve,
    /// The primary signal's RMSE after each step on a sample of short windows.
    pub searching: Vec<f64>,
    /// The same on all the training data.
    pub finishing: Vec<f64>,
    pub converged: bool,
    /// The position error that is left, over the encoders' noise. Far above 1, the model lacks something.
    pub error_over_noise: Option<f64>,
    /// s over which the residuals were found to be correlated.
    pub correlation_time: f64,
    pub correlation: Correlation,
}

pub struct Solution {
    /// Only this problem's joints and links have changed.
    pub robot: Articulation,
    pub estimates: Vec<(Parameter, Estimate)>,
    pub search: Search,
    pub findings: Vec<Diagnostic>,
}

/// A problem on its way to a solution, with what has been settled so far.
struct Solver<'a> {
    study: &'a Study<'a>,
    problem: Problem<'a>,
    coverage: Coverage,
    solution: Solution,
    doubts: Vec<Doubt>,
}

/// The finite starts of a problem, best first, or why there are none.
pub fn find_starts(study: &Study, problem: &Problem) -> Result<(Presolve, Vec<Scored>)> {
    let (report, presolved) = presolve(problem, study.cutoff)?;
    let settings = study.settings;
    let scan = (settings.optimizer != Optimizer::LevenbergMarquardt).then_some(settings.seed);
    let starts = starts::find(problem, presolved, scan)?;
    if starts.is_empty() {
        let trial = problem.parts[0].trial;
        let robot = trial.situate(problem.robot(&problem.start()));
        return stability::divergence("every candidate", &robot, &trial.recording).fail();
    }
    Ok((report, starts))
}

/// `advance` is told each share of the work as it is done.
pub fn solve(study: &Study, problem: Problem, advance: &dyn Fn(f64)) -> Result<Solution> {
    let mut joints: Vec<usize> = problem
        .parts
        .iter()
        .flat_map(|p| p.mechanism().joints())
        .collect();
    joints.sort_unstable();
    joints.dedup();
    let names = joints
        .iter()
        .map(|&joint| study.asset.joints[joint].name.clone());
    let mut solver = Solver {
        study,
        solution: Solution {
            robot: problem.base.clone(),
            estimates: Vec::new(),
            search: Search {
                joints: names.collect(),
                ..Search::default()
            },
            findings: Vec::new(),
        },
        problem,
        coverage: Coverage::Sample,
        doubts: Vec::new(),
    };
    let found = solver.search()?;
    advance(0.4);
    let found = solver.question_gains(found)?;
    advance(0.1);
    let found = solver.widen(found)?;
    let mut descent = solver.finish(found)?;
    if let Some(whole) = solver.without_restarts(&descent.best)? {
        descent = solver.finish(whole)?;
    }
    for _ in 0..2 {
        if let Some(better) = starts::scan_rough(&solver.problem, &descent.best)? {
            descent = solver.finish(better)?;
        }
    }
    advance(0.4);
    let (mut best, mut linearization) = solver.restrain(descent)?;

    // Delays become whole steps and owners settle; then the rest is fitted to what will run.
    let rounded_any = solver.round_delays(&mut best.point, &mut linearization);
    let (mut base, fitted) = (
        solver.problem.base.clone(),
        solver.problem.robot(&best.point),
    );
    let reowned = promotion::settle_owners(
        &mut base,
        &fitted,
        study.asset,
        joints.iter().copied(),
        study.trials,
    )?;
    let mut parts = Vec::new();
    if !(rounded_any || reowned) {
        advance(0.1);
        return solver.conclude(&best, &linearization);
    }
    for trial in study.trials {
        let all = Part::all(&base, trial, study.cutoff)?.into_iter();
        parts.extend(all.filter(|part| part.mechanism().joints().any(|j| joints.contains(&j))));
    }
    let (weights, progress) = (solver.problem.weights, solver.problem.progress);
    let variables = std::mem::take(&mut solver.problem.variables);
    let mut problem = Problem::new(
        base,
        variables,
        parts.iter().collect(),
        weights,
        solver.coverage,
        progress,
    );
    problem.journal = solver.problem.journal.clone();
    let mut solver = Solver { problem, ..solver };
    let start = solver.finite(best.point)?;
    let descent = solver.finish(start)?;
    advance(0.1);
    solver.conclude(&descent.best, &descent.linearization)
}

impl Solver<'_> {
    fn rmses(&self, history: &[Errors]) -> Vec<f64> {
        let replayed = self
            .problem
            .parts
            .iter()
            .any(|p| p.domain() == Domain::Motion);
        let signal = if self.solution.search.joints.is_empty() {
            Signal::EndEffectorPose
        } else if replayed {
            Signal::Position
        } else {
            Signal::Torque
        };
        history
            .iter()
            .map(|errors| self.problem.rmse(errors, signal))
            .collect()
    }

    fn finite(&self, point: Vec<f64>) -> Result<Scored> {
        let scored = Scored::one(&self.problem, point)?;
        if scored.is_finite() {
            return Ok(scored);
        }
        let trial = self.problem.parts[0].trial;
        let robot = trial.situate(self.problem.robot(&scored.point));
        stability::divergence("the best candidate", &robot, &trial.recording).fail()
    }

    fn search(&mut self) -> Result<Scored> {
        let optimizer = self.study.settings.optimizer;
        let (presolve, starts) = find_starts(self.study, &self.problem)?;
        self.solution.search.presolve = presolve;
        let found = self.search_with(optimizer, starts)?;
        if optimizer != Optimizer::Auto || !self.is_lost(&found) {
            return Ok(found);
        }
        self.problem.unweigh();
        let start = self.finite(found.point)?;
        let escaped = self.search_with(Optimizer::CmaEs, vec![start])?;
        self.search_with(Optimizer::Auto, vec![escaped])
    }

    /// Whether the error is so large beside the motion that the search may be in the wrong valley.
    fn is_lost(&self, found: &Scored) -> bool {
        let positions = self
            .problem
            .terms
            .iter()
            .filter(|term| term.signal == Signal::Position);
        let travel = rms(positions.map(|term| self.study.magnitudes[term.subject].travel));
        travel > 1e-3 && self.problem.rmse(&found.errors, Signal::Position) > LOST * travel
    }

    fn search_with(&mut self, optimizer: Optimizer, starts: Vec<Scored>) -> Result<Scored> {
        let (settings, weights) = (self.study.settings, self.problem.weights);
        let (best, history) = optimizer::search(
            optimizer,
            &mut self.problem,
            starts,
            settings.max_iterations,
            settings.seed,
        )?;
        self.problem.weights = weights;
        let rmses = self.rmses(&history);
        self.solution.search.searching.extend(rmses);
        Ok(best)
    }

    /// Holds back or flags stiffnesses whose move other errors in the asset would explain.
    fn question_gains(&mut self, mut best: Scored) -> Result<Scored> {
        let Some(rival) = rival(&self.problem, &best, &self.study.magnitudes)?
            .filter(|r| r.misfit_ratio < RIVAL_IS_AS_GOOD)
        else {
            return Ok(best);
        };
        let variables = self.problem.variables.clone();
        let moved: Vec<Parameter> = rival
            .moved
            .iter()
            .flat_map(|&v| variables[v].members.clone())
            .collect();
        // Gains that explain all but the noise may well be right, and are then only flagged.
        self.problem.unweigh();
        let authored = Scored::one(&self.problem, vec![AUTHORED; best.point.len()])?;
        let [before, after] =
            [&authored, &best].map(|s| self.problem.rmse(&s.errors, Signal::Position));
        let is_doubtful = rival.misfit_ratio < RIVAL_IS_BETTER || after > UNEXPLAINED * before;
        let holds = is_doubtful && !self.study.demanded;
        let message = format!(
            "the stiffness of {} {}: with the authored gains, other link masses and encoder offsets \
             leave {} times the error, so a change may not hold at other gains",
            name_list(moved.iter().map(|member| member.owner(self.study.asset).0)),
            if holds {
                "stays as authored"
            } else {
                "may be absorbing another error"
            },
            rounded(rival.misfit_ratio.sqrt(), 2),
        );
        self.solution
            .findings
            .push(Diagnostic::warning(Code::GainsNotForced, message).remedy(GAINS_ADVICE));
        if !holds {
            self.doubts.push(Doubt {
                parameters: moved,
                advice: GAINS_ADVICE,
                alternative: None,
                finding: None,
            });
            return Ok(best);
        }
        let is_gain = |v: &usize| {
            variables[*v].kind() == ParameterType::JointStiffness
                && variables[*v].may_stay_authored()
        };
        let held: Vec<usize> = (0..variables.len()).filter(is_gain).collect();
        for &index in &held {
            self.leave_authored(index, Verdict::HeldBack, Some(GAINS_ADVICE), None);
        }
        let free = self.problem.robot(&best.point);
        let is_complete = starts::is_near_noise(&self.problem, &best);
        let misfit = self.problem.misfit(&best.errors);
        self.remove(&held, &mut best.point, None);
        self.problem.unweigh();
        let start = self.finite(best.point)?;
        let found = self.search_with(Optimizer::Auto, vec![start])?;
        if is_complete {
            let ratio = misfit / self.problem.misfit(&found.errors);
            self.doubts
                .extend(doubts::held_gains(&self.problem, free, ratio));
        }
        Ok(found)
    }

    /// Moves from a sample of short windows to all the data.
    fn widen(&mut self, best: Scored) -> Result<Scored> {
        let sampled = self.problem.misfit(&best.errors);
        self.problem.unweigh();
        self.coverage = Coverage::Long;
        self.problem.cover(self.coverage);
        let long = Scored::one(&self.problem, best.point)?;
        if self.problem.misfit(&long.errors) <= CHAOTIC * sampled {
            return Ok(long);
        }
        // The sample may merely have missed something, which short windows would show too.
        let long_misfit = self.problem.misfit(&long.errors);
        self.problem.cover(Coverage::Short);
        let short = self.finite(long.point.clone())?;
        if long_misfit <= CHAOTIC * self.problem.misfit(&short.errors) {
            self.problem.cover(Coverage::Long);
            return Ok(long);
        }
        self.coverage = Coverage::Short;
        Ok(short)
    }

    /// Moves to one unbroken replay if that errs clearly less. A window's start state is then the
    /// main error, as with slow sampling of a lightly damped joint.
    fn without_restarts(&mut self, best: &Scored) -> Result<Option<Scored>> {
        let excess = self.problem.excess_over_noise(&best.errors);
        let is_cut = self.problem.stretches.len() > self.problem.parts.len();
        if self.coverage != Coverage::Long
            || !is_cut
            || excess.is_none_or(|excess| excess <= BEYOND_NOISE)
        {
            return Ok(None);
        }
        let windowed = self.problem.misfit(&best.errors);
        self.problem.cover(Coverage::Whole);
        let whole = Scored::one(&self.problem, best.point.clone())?;
        if self.problem.misfit(&whole.errors) < RESTARTS_HARM * windowed {
            self.coverage = Coverage::Whole;
            return Ok(Some(whole));
        }
        self.problem.cover(self.coverage);
        Ok(None)
    }

    fn finish(&mut self, start: Scored) -> Result<Descent> {
        let descent = descend(
            &mut self.problem,
            start,
            Effort::finish(self.study.settings.max_iterations),
        )?;
        let rmses = self.rmses(&descent.history);
        self.solution.search.finishing.extend(rmses);
        self.solution.search.converged = descent.converged;
        Ok(descent)
    }

    /// Returns to their authored values the variables that the data does not force.
    fn restrain(&mut self, descent: Descent) -> Result<(Scored, Linearization)> {
        let (mut best, mut linearization) = (descent.best, descent.linearization);
        let point = best.point.clone();
        let assessment = Assessment::new(&self.problem, &point, &linearization, true);
        let needless = needless(&self.problem, &mut best, |index| {
            assessment.is_unseen(index)
        })?;
        let mut removed: Vec<usize> = needless.iter().map(|(index, _)| *index).collect();
        // Recordings that fall on both sides of the authored value do not say which way to move it.
        let disputed: Vec<_> = (assessment.spreads.iter().enumerate())
            .filter_map(|(index, spread)| Some((index, spread.filter(|s| s.disagree)?.range)))
            .filter(|(index, [low, high])| {
                let variable = &self.problem.variables[*index];
                !removed.contains(index) && (*low..=*high).contains(&variable.authored())
            })
            .collect();

        for (index, reason) in needless {
            let kind = self.problem.variables[index].kind();
            let (verdict, twin) = match reason {
                Reason::Unseen => (Verdict::NotIdentifiable, None),
                Reason::Unneeded => (Verdict::HeldBack, None),
                Reason::DampingIsViscous(twin) => (
                    Verdict::HeldBack,
                    Some(self.problem.variables[twin].members[0]),
                ),
            };
            self.leave_authored(
                index,
                verdict,
                advice(verdict, kind, twin.map(|twin| twin.kind)),
                twin,
            );
        }
        for &(index, range) in &disputed {
            let (kind, first) = (
                self.problem.variables[index].kind(),
                self.solution.estimates.len(),
            );
            self.leave_authored(
                index,
                Verdict::HeldBack,
                advice(Verdict::Suspect, kind, None),
                None,
            );
            for (_, estimate) in &mut self.solution.estimates[first..] {
                estimate.spread = Some(range);
            }
            removed.push(index);
        }
        // A slope is per unit of its variable, and so changes where damping has been moved.
        let rescale = (self.problem.variables.iter().zip(&point).zip(&best.point)).map(
            |((variable, from), to)| {
                if variable.is_logarithmic() {
                    (to - from).exp()
                } else {
                    1.0
                }
            },
        );
        linearization.scale_variables(&rescale.collect::<Vec<_>>());
        self.remove(&removed, &mut best.point, Some(&mut linearization));
        if disputed.is_empty() {
            return Ok((best, linearization));
        }
        let start = self.finite(best.point)?;
        let descent = self.finish(start)?;
        Ok((descent.best, descent.linearization))
    }

    /// Fixes each delay at the nearest whole step. Says whether there were any.
    fn round_delays(&mut self, point: &mut Vec<f64>, linearization: &mut Linearization) -> bool {
        let is_delay = |kind| kind == ParameterType::ActuatorCommandDelaySeconds;
        let delays: Vec<usize> = (0..point.len())
            .filter(|&v| is_delay(self.problem.variables[v].kind()))
            .collect();
        if delays.is_empty() {
            return false;
        }
        let estimates =
            Assessment::new(&self.problem, point, linearization, true).estimates(self.study.asset);
        for (parameter, mut estimate) in estimates.into_iter().filter(|(p, _)| is_delay(p.kind)) {
            let step = self.problem.base.stepping.timestep;
            let whole = (estimate.fitted.unwrap_or(0.0) / step).round() * step;
            parameter.set(&mut self.problem.base, whole);
            estimate.fitted = Some(whole);
            estimate.reach_to(whole);
            self.solution.estimates.push((parameter, estimate));
        }
        self.remove(&delays, point, Some(linearization));
        true
    }

    fn leave_authored(
        &mut self,
        index: usize,
        verdict: Verdict,
        advice: Option<&str>,
        twin: Option<Parameter>,
    ) {
        for &member in &self.problem.variables[index].members {
            let estimate = Estimate {
                advice: advice.map(str::to_owned),
                confounded_with: twin
                    .iter()
                    .map(|twin| twin.label(self.study.asset))
                    .collect(),
                ..Estimate::unchanged(member, self.study.asset, verdict)
            };
            self.solution.estimates.push((member, estimate));
        }
    }

    fn remove(
        &mut self,
        removed: &[usize],
        point: &mut Vec<f64>,
        linearization: Option<&mut Linearization>,
    ) {
        let kept: Vec<usize> = (0..point.len())
            .filter(|index| !removed.contains(index))
            .collect();
        self.problem.variables = kept
            .iter()
            .map(|&v| self.problem.variables[v].clone())
            .collect();
        *point = kept.iter().map(|&v| point[v]).collect();
        if let Some(linearization) = linearization {
            linearization.keep(&kept);
        }
    }

    fn conclude(mut self, best: &Scored, linearization: &Linearization) -> Result<Solution> {
        let point = &best.point;

        let assessment = Assessment::new(&self.problem, point, linearization, true);
        let mut estimates = assessment.estimates(self.study.asset);
        if let Some(roughness) = roughness::examine(&self.problem, point, linearization)? {
            roughness.mark(&self.problem, point, self.study.asset, &mut estimates);
        }
        common_factor::mark(&self.problem, point, &mut estimates)?;
        let excess = self.problem.excess_over_noise(&best.errors);
        self.solution.search.error_over_noise = excess;
        let mut found = vec![
            doubts::stand_ins(&self.problem),
            doubts::chatter(&self.problem),
        ];
        found.extend(doubts::friction_cone(&self.problem, point)?);
        found.push(doubts::sunk_colliders(&self.problem));
        if excess.is_none_or(|excess| excess > BEYOND_NOISE) {
            found.push(doubts::held_joints(&self.problem));
            if found.iter().all(|doubt| doubt.parameters.is_empty()) {
                found.extend(doubts::omitted_term(self.study, &self.problem, point)?);
            }
            found.push(doubts::damping_splits(&self.problem, point, linearization));
        }
        for doubt in self.doubts.iter().chain(&found) {
            doubt.mark(&mut estimates);
            self.solution.findings.extend(doubt.finding.clone());
        }
        self.solution.estimates.extend(estimates);
        self.solution.search.correlation = assessment.correlation();
        self.solution.search.correlation_time = self.problem.correlation_time;
        self.solution.robot = self.problem.robot(point);
        for (joint, share) in cautious_shares(&self.problem, point)? {
            self.temper(joint, share);
        }
        Ok(self.solution)
    }

    /// Moves a joint's values only `share` of the way from the authored ones.
    fn temper(&mut self, joint: usize, share: f64) {
        let own = self
            .solution
            .estimates
            .iter_mut()
            .filter(|(p, _)| p.target == joint && is_tempered(p.kind));
        for (parameter, estimate) in own {
            if let (Some(from), Some(to), Some([low, high])) =
                (estimate.initial, estimate.fitted, estimate.interval_95)
            {
                let value = from + share * (to - from);
                parameter.set(&mut self.solution.robot, value);
                estimate.interval_95 = Some([low.min(value), high.max(value)]);
                (estimate.verdict, estimate.advice) =
                    (Verdict::Suspect, Some(MODEL_ADVICE.to_owned()));
            }
        }
        let joint = &self.study.asset.joints[joint];
        let message = format!(
            "the best values for {} make part of the training data much worse, so they move only {}% of the way",
            joint.name,
            100.0 * share
        );
        self.solution.findings.push(
            Diagnostic::warning(Code::ModelLacksSomething, message)
                .prim(&joint.path)
                .remedy(MODEL_ADVICE),
        );
    }
}

const GAINS_ADVICE: &str = "weigh the links or fit link_mass and encoder_offset; efforts, or a recording with a known payload, would settle it";
const MODEL_ADVICE: &str = "the joint does something that the asset does not model: look for a coupling to another joint, a cable or a brake";
