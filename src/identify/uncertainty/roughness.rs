//! Finds slopes that are really jumps, which would pass for great certainty.
//!
//! A bounce, a chattering joint or one more saturated step changes the replay by as much for a
//! tiny nudge as for a large one. A true slope is the same for both.

use super::confidence::{Assessment, Estimate, Verdict};
use crate::diagnostic::Result;
use crate::identify::least_squares::{Linearization, NoiseModel, Problem};
use crate::identify::residual::Coverage;
use crate::model::{Articulation, Domain, Parameter};

/// Twenty times the nudge of a fit's finish, so a pure jump shows 400 times less information.
const LONG_NUDGE: f64 = 0.02;
/// Ratios of the two nudges' information from which a slope is partly a jump, and nothing else.
const ROUGH: f64 = 10.0;
const ONLY_JUMPS: f64 = 100.0;

const ADVICE: &str = "the replay jumps when it changes a little: record motion in which no joint bounces off a limit, chatters or only just saturates";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Smoothness {
    Smooth,
    Rough,
    OnlyJumps,
}

pub struct Roughness {
    /// For each variable.
    pub slopes: Vec<Smoothness>,
    /// The equations from the long nudge.
    long: Linearization,
}

/// `None` if every slope in `linearization` holds up.
pub fn examine_roughness(
    problem: &Problem,
    noise: &NoiseModel,
    point: &[f64],
    linearization: &Linearization,
) -> Result<Option<Roughness>> {
    if point.is_empty()
        || problem
            .blocks
            .iter()
            .all(|block| block.domain != Domain::Motion)
    {
        return Ok(None);
    }
    let density = |problem: &Problem, linearization: &Linearization| {
        linearization.sum(|_| true).hessian.diagonal()
            / problem.effective_samples(noise.correlation_time)
    };
    let short = density(problem, linearization);
    let roughness_of = |problem: &Problem| -> Result<_> {
        let long = problem.linearize(noise, point, LONG_NUDGE)?;
        let slope = |(short, long): (&f64, &f64)| {
            if *short > ONLY_JUMPS * long {
                Smoothness::OnlyJumps
            } else if *short > ROUGH * long {
                Smoothness::Rough
            } else {
                Smoothness::Smooth
            }
        };
        let slopes: Vec<Smoothness> = short
            .iter()
            .zip(&density(problem, &long))
            .map(slope)
            .collect();
        let is_rough = slopes.iter().any(|&slope| slope != Smoothness::Smooth);
        Ok(is_rough.then_some(Roughness { slopes, long }))
    };
    // A glimpse of the data clears most fits at a small share of the cost.
    let glimpse = problem.over(Coverage::Glimpse);
    match roughness_of(&glimpse)? {
        Some(_) => roughness_of(problem),
        None => Ok(None),
    }
}

impl Roughness {
    /// Takes from the estimates the certainty that came from jumps.
    pub fn mark(
        &self,
        problem: &Problem,
        point: &[f64],
        authored: &Articulation,
        estimates: &mut [(Parameter, Estimate)],
    ) {
        // A jump in one slope also hides how far that value can stand in for the others.
        let seconds = Assessment::new(problem, point, &self.long, true).estimates(authored);
        let slopes = (problem.variables.iter().zip(&self.slopes))
            .flat_map(|(variable, &slope)| variable.members.iter().map(move |_| slope));
        let rough = self
            .slopes
            .iter()
            .filter(|&&slope| slope != Smoothness::Smooth);
        let is_mostly_rough = 2 * rough.count() > self.slopes.len();
        for (((_, estimate), (_, second)), slope) in estimates.iter_mut().zip(seconds).zip(slopes) {
            let holds = slope == Smoothness::Smooth && second.verdict == Verdict::Identifiable;
            if estimate.verdict == Verdict::Identifiable && (is_mostly_rough || !holds) {
                (estimate.verdict, estimate.advice) = (Verdict::Weak, Some(ADVICE.to_owned()));
            }
            if slope == Smoothness::OnlyJumps {
                (estimate.interval_95, estimate.ten_percent_offset) = (None, None);
            }
            for value in second.interval_95.into_iter().flatten() {
                estimate.reach_to(value);
            }
        }
    }
}
