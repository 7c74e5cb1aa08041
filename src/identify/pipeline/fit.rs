//! The path of one fit: search each limb, choose the model, finish it on all the data, assess it.

use rayon::prelude::*;

use super::deployment::{Deployed, rule_out_unstable_delays};
use super::findings::{
    disturbance_finding, mark_scaled_back, model_findings, model_terms, obstacle_to,
    residual_findings,
};
use super::refine::{MOST_FINISHED, settle_windows, without_disturbances};
use super::search::{Search, search_limb};
use super::study::{Study, in_order};
use crate::diagnostic::{Code, Diagnostic, Result, Stage};
use crate::dynamics::Precision;
use crate::identify::least_squares::{
    Checkpoint, CheckpointCursor, Errors, Problem, WeightedChannel,
};
use crate::identify::model_selection::{
    Choice, Explanation, ModelSpace, ModelTerm, Term, Values, WORTHWHILE, choose_model, given,
    harmless_shares, lag_for_delay, scaled_back,
};
use crate::identify::parameters::made_sound;
use crate::identify::residual::{Coverage, Disturbance, ResidualBlock};
use crate::identify::uncertainty::{
    Assessed, Assessment, Estimate, Intervals, Rival, Verdict, advice, round_cone_rival,
};
use crate::model::{Articulation, Parameter, ParameterType};

/// s of data on which explanations are compared: of all limbs together, and at least of each.
const SURVEY: [f64; 2] = [50.0, 12.0];
/// An error of so many times the noise hides the rounding of single precision, even from the finish.
const ROUGH_FIT: f64 = 5.0;

pub struct Fit {
    /// With what belongs to the recordings, which is not written.
    pub robot: Articulation,
    /// Joints first, in the robot's order.
    pub estimates: Vec<(Parameter, Estimate)>,
    pub model: Vec<ModelTerm>,
    /// The stretches of the training data that were left out.
    pub disturbances: Vec<Disturbance>,
    pub searches: Vec<Search>,
    pub findings: Vec<Diagnostic>,
}

impl Study<'_> {
    pub fn fit(&self, checkpoint: Option<&Checkpoint>) -> Result<Fit> {
        self.run(checkpoint, true)
    }

    /// What a fit will say of each parameter: the same path, on a part of the data.
    pub fn check(&self) -> Result<Fit> {
        match self.run(None, false) {
            Err(error) if error.diagnostic().code == Code::Diverged => {
                let mut fit = self.unchanged(
                    Verdict::Unknown,
                    advice(Verdict::Unknown, ParameterType::JointFriction, None),
                );
                fit.findings.push(error.diagnostic().clone());
                Ok(fit)
            }
            other => other,
        }
    }

    /// The asset itself, with this verdict on all that was selected.
    fn unchanged(&self, verdict: Verdict, advice: Option<&str>) -> Fit {
        let members = self.variables[..self.selected]
            .iter()
            .flat_map(|variable| &variable.members);
        let estimate = |&member: &Parameter| {
            (
                member,
                Estimate {
                    advice: advice.map(str::to_owned),
                    ..Estimate::unchanged(member, self.asset, verdict)
                },
            )
        };
        let mut estimates: Vec<_> = members.map(estimate).chain(self.unseen.clone()).collect();
        in_order(&mut estimates);
        Fit {
            robot: self.asset.clone(),
            estimates,
            model: Vec::new(),
            disturbances: Vec::new(),
            searches: Vec::new(),
            findings: self.findings.clone(),
        }
    }

    /// The selected variables as the limbs' searches leave them.
    fn search(&self, checkpoint: Option<&Checkpoint>) -> Result<(Values, Vec<Search>)> {
        let mut problems = self.problems(Coverage::Sample);
        for (index, problem) in problems.iter_mut().enumerate() {
            problem.cursor = CheckpointCursor::new(checkpoint, index + 1);
            problem.precision = Precision::Single;
        }
        let found: Vec<Result<_>> = problems
            .par_iter()
            .map(|problem| search_limb(problem, self.settings, self.cutoff))
            .collect();
        let (mut values, mut searches) = (vec![None; self.variables.len()], Vec::new());
        for (problem, found) in problems.iter().zip(found) {
            let (point, search) = found?;
            for (variable, at) in problem.variables.iter().zip(point) {
                let place = self
                    .variables
                    .iter()
                    .position(|own| own.members == variable.members);
                place.into_iter().for_each(|index| values[index] = Some(at));
            }
            searches.push(search);
        }
        Ok((values, searches))
    }

    /// The model is chosen on a survey of the data, and with `uses_all` finished on all of it.
    fn run(&self, checkpoint: Option<&Checkpoint>, uses_all: bool) -> Result<Fit> {
        let advance = |done: f64| self.progress.report(Stage::Fitting { done });
        let mut space = self.model_space();
        if space.problem.blocks.is_empty() {
            return Ok(self.unchanged(Verdict::NotIdentifiable, None));
        }
        space.problem.cursor = CheckpointCursor::new(checkpoint, 0);
        let experiments = space
            .problem
            .blocks
            .chunk_by(|a, b| std::ptr::eq(a.experiment, b.experiment));
        let limbs = experiments.map(<[_]>::len).fold(1, usize::max);
        let seconds = (SURVEY[0] / limbs as f64).max(SURVEY[1]);

        advance(0.0);
        let (values, searches) = self.search(checkpoint)?;
        advance(0.1);
        let (mut space, searched) = settle_windows(&space, &values, seconds)?;
        rule_out_unstable_delays(&mut space, &searched.values, self.experiments);
        advance(0.25);
        let survey = space.survey(seconds);
        let mut choice = choose_model(&survey, searched.clone())?;
        let stand_in = lag_for_delay(&survey, &mut choice)?;
        advance(0.6);
        let space = match choice.best.values == searched.values {
            true => space,
            false => without_disturbances(&space, &choice.best.values).unwrap_or(space),
        };
        let excess = survey
            .problem
            .excess_over_noise(&choice.best.descent.best.errors);
        let precision = match excess.is_some_and(|own| own > ROUGH_FIT) {
            true => Precision::Single,
            false => Precision::Double,
        };
        let finished_on = if uses_all { MOST_FINISHED } else { seconds };
        let space = space.with(space.problem.thinned(finished_on).in_precision(precision));
        let mut promoted_blocks = Vec::new();
        let deployed = self.deploy(&space, &choice.best, stand_in, &mut promoted_blocks)?;
        advance(0.85);
        let survey = if deployed.has_every_term {
            deployed.space.survey(seconds)
        } else {
            survey
        };
        let fit = self.conclude(&deployed, &survey, choice, &searched, searches);
        advance(1.0);
        fit
    }

    /// Assesses the result, and says what became of each term and each search.
    fn conclude(
        &self,
        deployed: &Deployed,
        survey: &ModelSpace,
        mut choice: Choice,
        searched: &Explanation,
        mut searches: Vec<Search>,
    ) -> Result<Fit> {
        let Deployed { space, result, .. } = deployed;
        let mut findings = self.findings.clone();
        let mut rivals = self.rivals(space, &choice, result, deployed.has_every_term);
        if let Some((rival, warning)) = round_cone_rival(space, result)? {
            rivals.push(rival);
            findings.push(warning);
        }
        if deployed.has_every_term {
            choice.best = survey.standing_for(space, result)?;
        }
        let problem = space.problem.with_variables(&given(&result.values));
        let (descent, point) = (&result.descent, &result.descent.best.point);
        let at_optimum =
            (descent.linearization).moved(&problem.variables, &descent.linearized_at, point);
        let intervals = Intervals::measured(&problem, point, &at_optimum);
        let promising = choice
            .error_left
            .iter()
            .filter(|(_, left)| **left < 1.0 - WORTHWHILE);
        let assessment = Assessment {
            space,
            result,
            survey,
            best: &choice.best,
            promising: promising.map(|(term, _)| *term).collect(),
            rivals: &rivals,
            restored: &deployed.restored,
            asset: self.asset,
        };
        let Assessed {
            mut estimates,
            promises,
            backlash,
        } = assessment.run(&intervals)?;
        choice.error_left.extend(
            promises
                .into_iter()
                .filter(|(term, _)| *term != Term::Gains),
        );
        for search in &mut searches {
            describe_finish(search, &problem, result, &deployed.history, &intervals);
        }

        let model = model_terms(survey, &choice, searched, result)?;
        let shares = harmless_shares(space, &result.values)?;
        let share = |joint: usize| {
            shares
                .iter()
                .find(|own| own.0 == joint)
                .map_or(1.0, |own| own.1)
        };
        let mut robot = space
            .problem
            .partly_authored(&scaled_back(space, &result.values, share));
        for &(joint, share) in &shares {
            findings.push(mark_scaled_back(&mut estimates, &robot, joint, share));
        }
        findings.extend(model_findings(&model, &robot, self.asset));
        findings.extend(backlash.or_else(|| residual_findings(survey, &choice.best)));
        findings.extend(disturbance_finding(&space.problem.disturbances));
        findings.extend(self.repair_inertias(&mut robot));
        estimates.extend(self.unseen.clone());
        // A link's tensor moves with its mass, and the values that were held are final too.
        for (parameter, estimate) in &mut estimates {
            estimate.fitted = parameter.get(&robot).filter(|value| value.is_finite());
        }
        in_order(&mut estimates);
        Ok(Fit {
            robot,
            estimates,
            model,
            disturbances: space.problem.disturbances.clone(),
            searches,
            findings,
        })
    }

    /// `has_all`: the result has every term of the best explanation.
    fn rivals(
        &self,
        space: &ModelSpace,
        choice: &Choice,
        result: &Explanation,
        has_all: bool,
    ) -> Vec<Rival> {
        let own = space.terms_in(&result.values);
        let rival = |other: &Explanation| {
            let terms = space.terms_in(&other.values);
            let is_extra = |term: &&Term| {
                !own.contains(term) || obstacle_to(space, **term, &other.values).is_some()
            };
            let extra: Vec<Term> = terms.iter().filter(is_extra).copied().collect();
            let remedy = extra
                .iter()
                .find_map(|&term| Some(obstacle_to(space, term, &other.values)?.remedy(term)));
            Rival {
                cause: if extra.is_empty() { "fewer terms".to_owned() } else { extra.iter().map(|term| term.words()).collect::<Vec<_>>().join(" and ") },
                robot: space.problem.partly_authored(&other.values),
                remedy: remedy.unwrap_or_else(|| "weigh the links, or record efforts too, or the same motion with a known payload".to_owned()),
            }
        };
        Some(&choice.best)
            .filter(|_| !has_all)
            .into_iter()
            .chain(&choice.rivals)
            .map(rival)
            .collect()
    }

    fn repair_inertias(&self, robot: &mut Articulation) -> Vec<Diagnostic> {
        let repair = |&link: &usize| {
            let link = &mut robot.links[link];
            link.inertia.tensor = made_sound(&link.inertia);
            let message = format!(
                "the authored inertia of {} is missing or impossible, so a possible one is written",
                link.name
            );
            Diagnostic::note(Code::InertiaRepaired, message).prim(&link.path)
        };
        self.unsound.iter().map(repair).collect()
    }
}

/// Adds to a limb's search what the finish on all the data found of that limb.
fn describe_finish(
    search: &mut Search,
    problem: &Problem,
    result: &Explanation,
    history: &[Errors],
    intervals: &Intervals,
) {
    let is_its = |block: &ResidualBlock| {
        let mut joints = block
            .mechanism()
            .joints()
            .map(|joint| &problem.base.joints[joint].name);
        search.joints.is_empty() || joints.any(|name| search.joints.contains(name))
    };
    let picks = |own: &WeightedChannel| {
        own.signal == problem.primary_signal() && is_its(problem.blocks[own.block])
    };
    let is_shown = |&index: &usize| {
        let members = &problem.variables[index].members;
        problem
            .blocks
            .iter()
            .any(|block| is_its(block) && members.iter().any(|&member| block.shows(member)))
    };
    let shown: Vec<usize> = (0..problem.variables.len()).filter(is_shown).collect();
    let finishing = history
        .iter()
        .map(|errors| problem.rmse_of(errors, picks))
        .collect();
    search.error_over_noise = problem.excess_of(&result.descent.best.errors, picks);
    search.finishing = finishing;
    search.converged = result.descent.converged;
    search.correlation_time = result.descent.noise.correlation_time;
    search.correlation = intervals.correlation(&shown);
}
