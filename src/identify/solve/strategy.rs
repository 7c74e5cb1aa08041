//! What the optimizers that work on populations have in common.

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::progress::report_step;
use crate::diagnostic::Result;
use crate::identify::least_squares::{Errors, Evaluation, Problem};
use crate::identify::parameters::Variable;

/// A search that goes round by round, and whose whole state can be stored between two.
pub trait Strategy: Serialize + DeserializeOwned {
    /// Its rounds are this many times cheaper in progress than one of Levenberg–Marquardt's.
    const ROUNDS_PER_ITERATION: usize;

    fn new(problem: &Problem, starts: &[Evaluation]) -> Result<Self>;

    /// Returns what it tried, or nothing once it has converged. `done` runs from 0 to 1.
    fn advance(
        &mut self,
        problem: &Problem,
        done: f64,
        random: &mut StdRng,
    ) -> Result<Vec<Evaluation>>;
}

/// The best point found, and the errors of the best so far after each round.
pub type Found = (Evaluation, Vec<Errors>);

pub fn run_strategy<S: Strategy>(
    problem: &Problem,
    starts: &[Evaluation],
    iterations: usize,
    seed: u64,
) -> Result<Found> {
    // These compare plain squares, by a measure that needs no noise level.
    let slot = problem.cursor.next_slot();
    let (mut strategy, (mut best, mut history)): (S, Found) = match slot.read() {
        Some(stored) => stored,
        None => (
            S::new(problem, starts)?,
            (
                Evaluation::one(problem, None, starts[0].point.clone())?,
                Vec::new(),
            ),
        ),
    };
    let rounds = iterations * S::ROUNDS_PER_ITERATION;
    for round in history.len()..rounds {
        slot.write(&(&strategy, (&best, &history)));
        // Seeded by round, so that a resumed search draws what an unbroken one would.
        let mut random =
            StdRng::seed_from_u64(seed.wrapping_mul(1_000_003).wrapping_add(round as u64));
        let tried = strategy.advance(problem, round as f64 / rounds as f64, &mut random)?;
        if tried.is_empty() {
            break;
        }
        for scored in tried {
            if problem.profile_cost(&scored.point, &scored.errors)
                < problem.profile_cost(&best.point, &best.errors)
            {
                best = scored;
            }
        }
        report_step(problem, &best.errors, false);
        history.push(best.errors.clone());
    }
    Ok((best, history))
}

/// How far from its start a variable is expected to be.
pub fn expected_distance(variable: &Variable) -> f64 {
    variable
        .prior_deviation
        .min(1.0)
        .min((variable.high - variable.low) / 3.0)
}
