//! The choice of optimizer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::adam::Adam;
use super::bayesian::Bayesian;
use super::cma_es::Cma;
use super::levenberg_marquardt::{AT_NOISE, DescentOptions, descend};
use super::multistart::multistart;
use super::strategy::{Found, run_strategy};
use crate::diagnostic::Result;
use crate::identify::least_squares::{Evaluation, Problem};

/// What searches the sample of short windows. Whichever it is, Levenberg–Marquardt then finishes
/// on all the data, since the intervals come from its equations.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Optimizer {
    /// Levenberg–Marquardt from several starts, and CMA-ES if that leaves a large error
    #[default]
    Auto,
    /// A local search from the authored values or the presolve's
    LevenbergMarquardt,
    /// An evolution strategy, for rough costs
    CmaEs,
    /// A Gaussian process in a trust region, for a few parameters
    Bayesian,
    /// Adam on exact gradients, for very many parameters
    #[serde(alias = "adam")]
    GradientDescent,
}

/// Searches from `starts`, which are finite and best first.
pub fn search_from(
    optimizer: Optimizer,
    problem: &Problem,
    starts: Vec<Evaluation>,
    iterations: usize,
    seed: u64,
) -> Result<Found> {
    match optimizer {
        Optimizer::Auto | Optimizer::LevenbergMarquardt => {
            let start = multistart(problem, starts)?;
            if (problem.excess_over_noise(&start.errors)).is_some_and(|own| own < AT_NOISE) {
                return Ok((start.clone(), vec![start.errors]));
            }
            let descent = descend(problem, start, DescentOptions::search(iterations))?;
            Ok((descent.best, descent.history))
        }
        Optimizer::CmaEs => run_strategy::<Cma>(problem, &starts, iterations, seed),
        Optimizer::Bayesian => run_strategy::<Bayesian>(problem, &starts, iterations, seed),
        Optimizer::GradientDescent => run_strategy::<Adam>(problem, &starts, iterations, seed),
    }
}
