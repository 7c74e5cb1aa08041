//! Searches for the lowest cost. Each takes whole populations through the lanes.

mod adam;
mod bayesian;
mod cma;
mod levenberg;

use rand::SeedableRng;
use rand::rngs::StdRng;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

pub use levenberg::{Descent, Effort, descend};

use super::problem::{Errors, Problem};
use super::space::Variable;
use crate::diagnostic::Result;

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

/// A point and what it scored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scored {
    pub point: Vec<f64>,
    pub errors: Errors,
}

impl Scored {
    pub fn all(problem: &Problem, points: Vec<Vec<f64>>) -> Result<Vec<Self>> {
        let errors = problem.errors(&points)?;
        let scored = points.into_iter().zip(errors);
        Ok(scored
            .map(|(point, errors)| Self { point, errors })
            .collect())
    }

    pub fn one(problem: &Problem, point: Vec<f64>) -> Result<Self> {
        Ok(Self::all(problem, vec![point])?.swap_remove(0))
    }

    pub fn is_finite(&self) -> bool {
        self.errors.iter().all(|error| error.is_finite())
    }
}

/// A search that goes round by round, and whose whole state can be stored between two.
trait Strategy: Serialize + DeserializeOwned {
    /// Its rounds are this many times cheaper in progress than one of Levenberg–Marquardt's.
    const ROUNDS_PER_ITERATION: usize;

    fn new(problem: &Problem, starts: &[Scored]) -> Result<Self>;

    /// Returns what it tried, or nothing once it has converged. `done` runs from 0 to 1.
    fn advance(
        &mut self,
        problem: &mut Problem,
        done: f64,
        random: &mut StdRng,
    ) -> Result<Vec<Scored>>;
}

/// The best point found, and the errors of the best so far after each round.
pub type Found = (Scored, Vec<Errors>);

/// Searches from `starts`, which are finite and best first.
pub fn search(
    optimizer: Optimizer,
    problem: &mut Problem,
    starts: Vec<Scored>,
    iterations: usize,
    seed: u64,
) -> Result<Found> {
    match optimizer {
        Optimizer::Auto | Optimizer::LevenbergMarquardt => {
            let start = super::starts::race(problem, starts)?;
            let descent = descend(problem, start, Effort::search(iterations))?;
            Ok((descent.best, descent.history))
        }
        Optimizer::CmaEs => run::<cma::Cma>(problem, &starts, iterations, seed),
        Optimizer::Bayesian => run::<bayesian::Bayesian>(problem, &starts, iterations, seed),
        Optimizer::GradientDescent => run::<adam::Adam>(problem, &starts, iterations, seed),
    }
}

fn run<S: Strategy>(
    problem: &mut Problem,
    starts: &[Scored],
    iterations: usize,
    seed: u64,
) -> Result<Found> {
    // These compare plain squares, by a measure that needs no noise level.
    problem.weights.robust = false;
    let page = problem.journal.next_page();
    let (mut strategy, (mut best, mut history)): (S, Found) = match page.read() {
        Some(stored) => stored,
        None => (
            S::new(problem, starts)?,
            (Scored::one(problem, starts[0].point.clone())?, Vec::new()),
        ),
    };
    let rounds = iterations * S::ROUNDS_PER_ITERATION;
    for round in history.len()..rounds {
        page.write(&(&strategy, (&best, &history)));
        // Seeded by round, so that a resumed search draws what an unbroken one would.
        let mut random =
            StdRng::seed_from_u64(seed.wrapping_mul(1_000_003).wrapping_add(round as u64));
        let tried = strategy.advance(problem, round as f64 / rounds as f64, &mut random)?;
        if tried.is_empty() {
            break;
        }
        for scored in tried {
            if problem.merit(&scored.point, &scored.errors)
                < problem.merit(&best.point, &best.errors)
            {
                best = scored;
            }
        }
        problem.tell(&best.errors, false);
        history.push(best.errors.clone());
    }
    Ok((best, history))
}

/// How far from its start a variable is expected to be.
fn reach(variable: &Variable) -> f64 {
    variable
        .prior_deviation
        .min(1.0)
        .min((variable.high - variable.low) / 3.0)
}
