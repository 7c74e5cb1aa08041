//! Takes one limb's selected variables from a cold start to the valley of their optimum.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::settings::Settings;
use crate::diagnostic::Result;
use crate::identify::least_squares::{Evaluation, Problem};
use crate::identify::residual::Signal;
use crate::identify::solve::{Optimizer, Presolve, presolve, search_from, starting_points};
use crate::identify::uncertainty::Correlation;

/// A position error above this share of the motion sets off a global search.
const LOST: f64 = 0.25;

/// How the search went for joints that move together.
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
    /// s over which the residuals count as correlated.
    pub correlation_time: f64,
    pub correlation: Correlation,
}

/// The best point found. `cutoff`, Hz, filters the linear start.
pub fn search_limb(
    problem: &Problem,
    settings: &Settings,
    cutoff: f64,
) -> Result<(Vec<f64>, Search)> {
    let (presolve, linear) = presolve(problem, cutoff)?;
    let scan = (settings.optimizer != Optimizer::LevenbergMarquardt).then_some(settings.seed);
    let starts = starting_points(problem, linear, scan)?;
    if starts.is_empty() {
        return problem
            .divergence("every candidate", &problem.robot(&problem.start()))
            .fail();
    }
    let mut searching = Vec::new();
    let mut search_with = |optimizer, starts| -> Result<Evaluation> {
        let (best, history) = search_from(
            optimizer,
            problem,
            starts,
            settings.max_iterations,
            settings.seed,
        )?;
        searching.extend(
            history
                .iter()
                .map(|errors| problem.rmse(errors, problem.primary_signal())),
        );
        Ok(best)
    };
    let mut found = search_with(settings.optimizer, starts)?;
    if settings.optimizer == Optimizer::Auto && is_lost(problem, &found) {
        let start = Evaluation::one(problem, None, found.point)?;
        let escaped = search_with(Optimizer::CmaEs, vec![start])?;
        found = search_with(Optimizer::Auto, vec![escaped])?;
    }
    let joints = problem
        .joints()
        .into_iter()
        .map(|joint| problem.base.joints[joint].name.clone());
    Ok((
        found.point,
        Search {
            joints: joints.collect(),
            presolve,
            searching,
            ..Search::default()
        },
    ))
}

/// Whether the error is so large beside the motion that the search may be in the wrong valley.
fn is_lost(problem: &Problem, found: &Evaluation) -> bool {
    let travel = problem.variation(Signal::Position);
    travel > 1e-3 && problem.rmse(&found.errors, Signal::Position) > LOST * travel
}
