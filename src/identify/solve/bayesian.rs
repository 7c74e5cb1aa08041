//! Bayesian optimisation: a Gaussian process of the cost proposes each batch, within a region
//! around the best point that grows with success and shrinks with failure.

use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use rand::RngExt;
use rand::rngs::StdRng;
use serde::{Deserialize, Serialize};

use super::strategy::{Strategy, expected_distance};
use crate::diagnostic::Result;
use crate::identify::least_squares::{ASSUMED_CORRELATION, Evaluation, Problem};
use crate::identify::parameters::Variable;
use crate::signal::{deviation, lowest, mean};

const BATCH: usize = 8;
/// Points of the region that the process is asked about for each batch.
const PROPOSALS: usize = 192;
/// The process is fitted to this many points, the nearest to the best.
const REMEMBERED: usize = 96;
/// Half-widths of the region, in units of each variable's reach.
const WIDEST: f64 = 2.0;
const NARROWEST: f64 = 4e-3;
/// Length scales to choose from, as multiples of the region's half-width.
const LENGTHS: [f64; 4] = [1.0, 2.0, 4.0, 10.0];

#[derive(Serialize, Deserialize)]
pub struct Bayesian {
    /// Each point that stayed finite, and its height.
    seen: Vec<(Vec<f64>, f64)>,
    radius: f64,
}

/// A Gaussian process with a Matérn 5/2 kernel, over standardised values.
struct Process<'a> {
    points: &'a [DVector<f64>],
    length: f64,
    factor: Cholesky<f64, Dyn>,
    weights: DVector<f64>,
    /// The variance that suits the values best.
    variance: f64,
}

fn matern(a: &DVector<f64>, b: &DVector<f64>, length: f64) -> f64 {
    let distance = 5f64.sqrt() * a.metric_distance(b) / length;
    (1.0 + distance + distance * distance / 3.0) * (-distance).exp()
}

impl<'a> Process<'a> {
    fn fit(points: &'a [DVector<f64>], values: &DVector<f64>, length: f64) -> Option<Self> {
        let count = points.len();
        let kernel = DMatrix::from_fn(count, count, |a, b| matern(&points[a], &points[b], length));
        let factor = (kernel + DMatrix::identity(count, count) * 1e-6).cholesky()?;
        let weights = factor.solve(values);
        Some(Self {
            points,
            length,
            variance: (values.dot(&weights) / count as f64).max(1e-12),
            factor,
            weights,
        })
    }

    /// Minus twice the log of the values' likelihood, up to a constant.
    fn surprise(&self) -> f64 {
        self.factor.ln_determinant() + self.points.len() as f64 * self.variance.ln()
    }

    /// Mean and standard deviation.
    fn predict(&self, at: &DVector<f64>) -> (f64, f64) {
        let near = DVector::from_fn(self.points.len(), |k, _| {
            matern(&self.points[k], at, self.length)
        });
        let unexplained = (1.0 - near.dot(&self.factor.solve(&near))).max(0.0);
        (
            near.dot(&self.weights),
            (self.variance * unexplained).sqrt(),
        )
    }
}

impl Bayesian {
    /// Picks a batch from the region around `centre`, from the most promising to the most uncertain.
    fn choose(&self, centre: &[f64], variables: &[Variable], random: &mut StdRng) -> Vec<Vec<f64>> {
        let offset = |point: &[f64]| {
            DVector::from_fn(point.len(), |v, _| {
                (point[v] - centre[v]) / expected_distance(&variables[v])
            })
        };
        let mut around = |middle: &[f64], radius: f64| -> Vec<Vec<f64>> {
            let one = |_| {
                // In many dimensions a uniform draw is never near the middle, so the radius varies too.
                let radius = radius * random.random_range(0.1..1.0);
                let moved = variables.iter().zip(middle);
                moved
                    .map(|(v, at)| {
                        v.within_bounds(
                            at + radius * expected_distance(v) * random.random_range(-1.0..1.0),
                        )
                    })
                    .collect()
            };
            (0..PROPOSALS).map(one).collect()
        };
        let mut proposals = around(centre, self.radius);
        let mut near: Vec<(DVector<f64>, f64)> = self
            .seen
            .iter()
            .map(|(point, merit)| (offset(point), *merit))
            .collect();
        near.sort_by(|a, b| a.0.norm().total_cmp(&b.0.norm()));
        let (points, merits): (Vec<_>, Vec<f64>) = near.into_iter().take(REMEMBERED).unzip();
        let (level, scale) = (mean(merits.iter().copied()), deviation(&merits).max(1e-12));
        let values = DVector::from_vec(merits).map(|merit| (merit - level) / scale);
        let processes = LENGTHS
            .iter()
            .filter_map(|length| Process::fit(&points, &values, length * self.radius));
        let Some(process) = processes
            .min_by(|a, b| a.surprise().total_cmp(&b.surprise()))
            .filter(|_| points.len() >= BATCH)
        else {
            proposals.truncate(2 * BATCH);
            return proposals;
        };
        let mut beliefs: Vec<(f64, f64)> = proposals
            .iter()
            .map(|point| process.predict(&offset(point)))
            .collect();
        // Close in on the lowest point of the process.
        for zoom in [0.3, 0.1, 0.03] {
            let finer = around(
                &proposals[lowest(beliefs.iter().map(|belief| belief.0))],
                zoom * self.radius,
            );
            let guesses: Vec<(f64, f64)> = finer
                .iter()
                .map(|point| process.predict(&offset(point)))
                .collect();
            let best = lowest(guesses.iter().map(|guess| guess.0));
            proposals.push(finer[best].clone());
            beliefs.push(guesses[best]);
        }
        (0..BATCH)
            .map(|rank| {
                let boldness = 0.3 * rank as f64;
                let pick = lowest(
                    beliefs
                        .iter()
                        .map(|(mean, deviation)| mean - boldness * deviation),
                );
                beliefs.swap_remove(pick);
                proposals.swap_remove(pick)
            })
            .collect()
    }
}

/// The merit on the scale of a variance, which near its optimum is a smooth bowl and no funnel.
fn height(problem: &Problem, scored: &Evaluation) -> f64 {
    (2.0 * problem.profile_cost(&scored.point, &scored.errors)
        / problem.effective_samples(ASSUMED_CORRELATION))
    .exp()
}

impl Strategy for Bayesian {
    const ROUNDS_PER_ITERATION: usize = 2;

    fn new(problem: &Problem, starts: &[Evaluation]) -> Result<Self> {
        Ok(Self {
            seen: starts
                .iter()
                .map(|s| (s.point.clone(), height(problem, s)))
                .collect(),
            radius: WIDEST / 2.0,
        })
    }

    fn advance(
        &mut self,
        problem: &Problem,
        _: f64,
        random: &mut StdRng,
    ) -> Result<Vec<Evaluation>> {
        if self.radius < NARROWEST {
            return Ok(Vec::new());
        }
        let variables = &problem.variables;
        let (centre, record) = self.seen[lowest(self.seen.iter().map(|seen| seen.1))].clone();
        let tried = Evaluation::all(problem, None, self.choose(&centre, variables, random))?;
        let finite = tried.iter().filter(|scored| scored.is_finite());
        self.seen
            .extend(finite.map(|s| (s.point.clone(), height(problem, s))));
        let improved = self.seen.iter().any(|seen| seen.1 < record);
        self.radius = (self.radius * if improved { 1.05 } else { 0.7 }).min(WIDEST);
        Ok(tried)
    }
}
