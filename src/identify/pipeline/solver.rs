//! Fits one set of variables that share data, from a cold start to estimates with verdicts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::study::Study;
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::identify::experiment::divergence;
use crate::identify::least_squares::{
    ASSUMED_CORRELATION, Errors, Evaluation, Linearization, NoiseModel, Problem,
};
use crate::identify::parameters::settle_owners;
use crate::identify::residual::{Coverage, Signal, blocks_of};
use crate::identify::solve::{
    Descent, DescentOptions, Optimizer, Presolve, descend, is_near_noise, presolve, scan_rough,
    search_from, starting_points,
};
use crate::identify::uncertainty::{
    Assessment, CHAOTIC, Correlation, Doubt, Estimate, Reason, Verdict, advice, cautious_shares,
    chatter, damping_splits, examine_roughness, friction_cone, held_gains, held_joint_doubt,
    is_tempered, mark_common_factors, needless, omitted_term, rival, stand_in_doubt,
    sunk_colliders,
};
use crate::model::{Articulation, Parameter, ParameterType};
use crate::signal::rms;

/// A position error above this share of the motion sets off a global search.
const LOST: f64 = 0.25;
/// Windows are given up when one unbroken replay takes the residual_variance below this share.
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
    /// Of the last descent on all the data.
    noise: Option<NoiseModel>,
    solution: Solution,
    doubts: Vec<Doubt>,
}

/// The finite starts of a problem, best first, or why there are none.
pub fn find_starts(study: &Study, problem: &Problem) -> Result<(Presolve, Vec<Evaluation>)> {
    let (report, presolved) = presolve(problem, study.cutoff)?;
    let settings = study.settings;
    let scan = (settings.optimizer != Optimizer::LevenbergMarquardt).then_some(settings.seed);
    let starts = starting_points(problem, presolved, scan)?;
    if starts.is_empty() {
        let experiment = problem.blocks[0].experiment;
        let robot = experiment.situate(problem.robot(&problem.start()));
        return divergence("every candidate", &robot, &experiment.recording).fail();
    }
    Ok((report, starts))
}

/// `advance` is told each share of the work as it is done.
pub fn solve(study: &Study, problem: Problem, advance: &dyn Fn(f64)) -> Result<Solution> {
    let joints = problem.joints();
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
        noise: None,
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
        if let Some(better) = scan_rough(&solver.problem, &descent.noise, &descent.best)? {
            descent = solver.finish(better)?;
        }
    }
    advance(0.4);
    let Descent {
        mut best,
        mut linearization,
        noise,
        ..
    } = solver.restrain(descent)?;

    // Delays become whole steps and owners settle; then the rest is fitted to what will run.
    let rounded_any = solver.round_delays(&mut best.point, &mut linearization);
    let (mut base, fitted) = (
        solver.problem.base.clone(),
        solver.problem.robot(&best.point),
    );
    let reowned = settle_owners(
        &mut base,
        &fitted,
        study.asset,
        joints.iter().copied(),
        study.experiments,
    )?;
    let mut blocks = Vec::new();
    if !(rounded_any || reowned) {
        advance(0.1);
        return solver.conclude(&best, &linearization, &noise);
    }
    for experiment in study.experiments {
        let all = blocks_of(&base, experiment, study.cutoff)?.into_iter();
        blocks.extend(all.filter(|block| block.mechanism().joints().any(|j| joints.contains(&j))));
    }
    let (weights, progress) = (solver.problem.weights, solver.problem.progress);
    let variables = std::mem::take(&mut solver.problem.variables);
    let mut problem = Problem::new(
        base,
        variables,
        blocks.iter().collect(),
        weights,
        solver.problem.coverage,
        progress,
    );
    problem.cursor = solver.problem.cursor.clone();
    let mut solver = Solver {
        problem,
        noise: None,
        ..solver
    };
    let start = solver.finite(best.point)?;
    let descent = solver.finish(start)?;
    advance(0.1);
    solver.conclude(&descent.best, &descent.linearization, &descent.noise)
}

impl Solver<'_> {
    fn rmses(&self, history: &[Errors]) -> Vec<f64> {
        let signal = self.problem.primary_signal();
        history
            .iter()
            .map(|errors| self.problem.rmse(errors, signal))
            .collect()
    }

    fn finite(&self, point: Vec<f64>) -> Result<Evaluation> {
        let scored = Evaluation::one(&self.problem, self.noise.as_ref(), point)?;
        if scored.is_finite() {
            return Ok(scored);
        }
        let experiment = self.problem.blocks[0].experiment;
        let robot = experiment.situate(self.problem.robot(&scored.point));
        divergence("the best candidate", &robot, &experiment.recording).fail()
    }

    fn search(&mut self) -> Result<Evaluation> {
        let optimizer = self.study.settings.optimizer;
        let (presolve, starts) = find_starts(self.study, &self.problem)?;
        self.solution.search.presolve = presolve;
        let found = self.search_with(optimizer, starts)?;
        if optimizer != Optimizer::Auto || !self.is_lost(&found) {
            return Ok(found);
        }
        let start = self.finite(found.point)?;
        let escaped = self.search_with(Optimizer::CmaEs, vec![start])?;
        self.search_with(Optimizer::Auto, vec![escaped])
    }

    /// Whether the error is so large beside the motion that the search may be in the wrong valley.
    fn is_lost(&self, found: &Evaluation) -> bool {
        let positions = self
            .problem
            .channels
            .iter()
            .filter(|term| term.signal == Signal::Position);
        let travel = rms(positions.map(|term| self.study.scales[term.subject].travel));
        travel > 1e-3 && self.problem.rmse(&found.errors, Signal::Position) > LOST * travel
    }

    fn search_with(&mut self, optimizer: Optimizer, starts: Vec<Evaluation>) -> Result<Evaluation> {
        let settings = self.study.settings;
        let (best, history) = search_from(
            optimizer,
            &self.problem,
            starts,
            settings.max_iterations,
            settings.seed,
        )?;
        let rmses = self.rmses(&history);
        self.solution.search.searching.extend(rmses);
        Ok(best)
    }

    /// Holds back or flags stiffnesses whose move other errors in the asset would explain.
    fn question_gains(&mut self, mut best: Evaluation) -> Result<Evaluation> {
        let Some(rival) = rival(&self.problem, &best, &self.study.scales)?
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
        let authored = self
            .problem
            .errors(None, std::slice::from_ref(&self.problem.base))?;
        let [before, after] =
            [&authored[0], &best.errors].map(|own| self.problem.rmse(own, Signal::Position));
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
        let is_complete = is_near_noise(&self.problem, &best);
        let residual_variance = self.problem.residual_variance(&best.errors);
        self.remove(&held, &mut best.point, None);
        let start = self.finite(best.point)?;
        let found = self.search_with(Optimizer::Auto, vec![start])?;
        if is_complete {
            let ratio = residual_variance / self.problem.residual_variance(&found.errors);
            self.doubts.extend(held_gains(&self.problem, free, ratio));
        }
        Ok(found)
    }

    /// Moves from a sample of short windows to all the data.
    fn widen(&mut self, best: Evaluation) -> Result<Evaluation> {
        let sampled = self.problem.residual_variance(&best.errors);
        self.problem = self.problem.over(Coverage::Long);
        let long = Evaluation::one(&self.problem, None, best.point)?;
        if self.problem.residual_variance(&long.errors) <= CHAOTIC * sampled {
            return Ok(long);
        }
        // The sample may merely have missed something, which short windows would show too.
        let long_misfit = self.problem.residual_variance(&long.errors);
        self.problem = self.problem.over(Coverage::Short);
        let short = self.finite(long.point.clone())?;
        if long_misfit <= CHAOTIC * self.problem.residual_variance(&short.errors) {
            self.problem = self.problem.over(Coverage::Long);
            return Ok(long);
        }
        Ok(short)
    }

    /// Moves to one unbroken replay if that errs clearly less. A window's start state is then the
    /// main error, as with slow sampling of a lightly damped joint.
    fn without_restarts(&mut self, best: &Evaluation) -> Result<Option<Evaluation>> {
        let excess = self.problem.excess_over_noise(&best.errors);
        let is_cut = self.problem.windows.len() > self.problem.blocks.len();
        if self.problem.coverage != Coverage::Long
            || !is_cut
            || excess.is_none_or(|excess| excess <= BEYOND_NOISE)
        {
            return Ok(None);
        }
        let windowed = self.problem.residual_variance(&best.errors);
        let unbroken = self.problem.over(Coverage::Whole);
        let whole = Evaluation::one(&unbroken, self.noise.as_ref(), best.point.clone())?;
        if unbroken.residual_variance(&whole.errors) < RESTARTS_HARM * windowed {
            self.problem = unbroken;
            return Ok(Some(whole));
        }
        Ok(None)
    }

    fn finish(&mut self, start: Evaluation) -> Result<Descent> {
        let correlation_time = self
            .noise
            .as_ref()
            .map_or(ASSUMED_CORRELATION, |noise| noise.correlation_time);
        let descent = descend(
            &self.problem,
            start,
            DescentOptions::finish(self.study.settings.max_iterations, correlation_time),
        )?;
        let rmses = self.rmses(&descent.history);
        self.solution.search.finishing.extend(rmses);
        self.noise = Some(descent.noise.clone());
        self.solution.search.converged = descent.converged;
        Ok(descent)
    }

    /// Returns to their authored values the variables that the data does not force.
    fn restrain(&mut self, descent: Descent) -> Result<Descent> {
        let (mut best, mut linearization) = (descent.best, descent.linearization);
        let point = best.point.clone();
        let assessment = Assessment::new(&self.problem, &point, &linearization, true);
        let needless = needless(&self.problem, &descent.noise, &mut best, |index| {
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
            return Ok(Descent {
                best,
                linearization,
                ..descent
            });
        }
        let start = self.finite(best.point)?;
        self.finish(start)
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

    fn conclude(
        mut self,
        best: &Evaluation,
        linearization: &Linearization,
        noise: &NoiseModel,
    ) -> Result<Solution> {
        let point = &best.point;

        let assessment = Assessment::new(&self.problem, point, linearization, true);
        let mut estimates = assessment.estimates(self.study.asset);
        if let Some(roughness) = examine_roughness(&self.problem, noise, point, linearization)? {
            roughness.mark(&self.problem, point, self.study.asset, &mut estimates);
        }
        mark_common_factors(&self.problem, noise, point, &mut estimates)?;
        let excess = self.problem.excess_over_noise(&best.errors);
        self.solution.search.error_over_noise = excess;
        let mut found = vec![stand_in_doubt(&self.problem), chatter(&self.problem)];
        found.extend(friction_cone(&self.problem, point)?);
        found.push(sunk_colliders(&self.problem));
        if excess.is_none_or(|excess| excess > BEYOND_NOISE) {
            found.push(held_joint_doubt(&self.problem));
            if found.iter().all(|doubt| doubt.parameters.is_empty()) {
                found.extend(omitted_term(
                    &self.problem,
                    point,
                    &self.study.scales,
                    &self.study.variables,
                )?);
            }
            found.push(damping_splits(&self.problem, point, linearization));
        }
        for doubt in self.doubts.iter().chain(&found) {
            doubt.mark(&mut estimates);
            self.solution.findings.extend(doubt.finding.clone());
        }
        self.solution.estimates.extend(estimates);
        self.solution.search.correlation = assessment.correlation();
        self.solution.search.correlation_time = noise.correlation_time;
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
            "the best values for {} make block of the training data much worse, so they move only {}% of the way",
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
