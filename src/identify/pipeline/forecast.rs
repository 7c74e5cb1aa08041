//! What a fit will be able to tell, without fitting.

use super::solver::find_starts;
use super::study::{Study, in_order};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::identify::least_squares::{ASSUMED_CORRELATION, Evaluation, NoiseModel, Problem};
use crate::identify::residual::{Coverage, Signal};
use crate::identify::solve::Presolve;
use crate::identify::uncertainty::{
    Assessment, Estimate, Verdict, advice, cone_warning, stand_in_doubt,
};
use crate::model::{Parameter, ParameterType};
use crate::signal::deviation;

/// `check` assumes that a fit will leave errors of this share of each signal's variation.
const ASSUMED_ERROR: f64 = 0.003;

impl Study<'_> {
    /// What the data could tell of each parameter, judged from the slopes at the best start.
    pub fn check(&self) -> Result<(Vec<Estimate>, Vec<Presolve>, Vec<Diagnostic>)> {
        let (mut estimates, mut presolves, mut findings) =
            (self.unseen.clone(), Vec::new(), self.findings.clone());
        for problem in self.problems(Coverage::Sample) {
            findings.extend(cone_warning(&problem));
            match find_starts(self, &problem) {
                Ok((presolve, mut starts)) => {
                    presolves.push(presolve);
                    estimates.extend(self.foresee(&problem, starts.swap_remove(0))?);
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

    fn foresee(&self, problem: &Problem, start: Evaluation) -> Result<Vec<(Parameter, Estimate)>> {
        let problem = &problem.over(Coverage::Short);
        let variations = (problem.blocks.iter()).flat_map(|block| {
            (0..block.channels.len()).map(|channel| deviation(&block.series(channel)))
        });
        let expected = variations.zip(&problem.channels).map(|(variation, term)| {
            // Efforts and velocities are measured and modelled less well than positions.
            let share = if term.signal == Signal::Position {
                1.0
            } else {
                10.0
            } * ASSUMED_ERROR;
            (share * variation).max(1e-4).powi(2) * term.count
        });
        let noise = NoiseModel::estimated(problem, &expected.collect(), ASSUMED_CORRELATION)
            .without_outliers();
        // Assets leave these at zero, and the question is whether a usual value would be found.
        let usual = problem
            .variables
            .iter()
            .zip(start.point)
            .map(|(variable, at)| {
                use ParameterType::{JointFriction, JointViscousFriction};
                match (variable.kind(), variable.typical) {
                    (JointFriction | JointViscousFriction, Some((usual, _))) => {
                        variable.within_bounds(at.max(usual))
                    }
                    _ => at,
                }
            });
        let point: Vec<f64> = usual.collect();
        let linearization = problem.linearize(&noise, &point, 1e-2)?;
        let mut estimates =
            Assessment::new(problem, &point, &linearization, false).estimates(self.asset);
        let doubt = stand_in_doubt(problem);
        for (parameter, estimate) in &mut estimates {
            if doubt.parameters.contains(parameter) {
                estimate.verdict = Verdict::NotIdentifiable;
                estimate.advice = Some(doubt.advice.to_owned());
            }
        }
        Ok(estimates)
    }
}
