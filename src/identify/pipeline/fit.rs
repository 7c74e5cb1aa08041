//! Solves a study's problems side by side, and joins their solutions.

use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::solver::{Search, solve};
use super::study::{Study, in_order};
use crate::diagnostic::{Code, Diagnostic, Result, Stage};
use crate::identify::least_squares::{Checkpoint, CheckpointCursor};
use crate::identify::parameters::made_sound;
use crate::identify::residual::Coverage;
use crate::identify::uncertainty::Estimate;
use crate::model::{Articulation, Parameter, Subject};

pub struct Fit {
    pub robot: Articulation,
    /// Joints first, in the robot's order.
    pub estimates: Vec<(Parameter, Estimate)>,
    pub searches: Vec<Search>,
    pub findings: Vec<Diagnostic>,
}

impl Study<'_> {
    pub fn fit(&self, checkpoint: Option<&Checkpoint>) -> Result<Fit> {
        let (mut problems, done) = (self.problems(Coverage::Sample), Mutex::new(0.0));
        for (index, problem) in problems.iter_mut().enumerate() {
            problem.cursor = CheckpointCursor::new(checkpoint, index);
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
                match parameter.kind.subject() {
                    Subject::Joint => {
                        fit.robot.joints[target] = solution.robot.joints[target].clone()
                    }
                    Subject::Link => {
                        fit.robot.links[target].inertia = solution.robot.links[target].inertia
                    }
                    Subject::Collider => {
                        Arc::make_mut(&mut fit.robot.contact.colliders)[target].grip =
                            solution.robot.contact.colliders[target].grip;
                    }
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
}
