//! Solves rows with bounded efforts exactly: guess which are at a bound, solve for the
//! accelerations, and revise the guesses that those contradict.

use super::rows::{Constraints, Law};
use crate::dynamics::math::{Addend, Mask, Real, Sparsity};

/// After this many rounds only one row per lane changes at a time, which cannot cycle.
const BOLD_ROUNDS: usize = 4;
const MOST_ROUNDS: usize = 200;
/// A guess stands while its effort is this close to the law's, relatively or in N·m, so that
/// rounding cannot flip it back and forth.
const HYSTERESIS: f64 = 1e-10;

#[derive(Clone, Copy)]
struct Guess<R: Real> {
    /// Its effort is between its bounds.
    is_free: R::Mask,
    /// Otherwise, which bound it is at.
    is_high: R::Mask,
    /// What the row's law gives at the last accelerations.
    effort: R,
}

impl<R: Real> Guess<R> {
    /// The effort that it assumes, given that of a free row.
    #[inline(always)]
    fn assumed(&self, law: &Law<R>, free: R) -> R {
        R::select(
            self.is_free,
            free,
            R::select(self.is_high, law.high, law.low),
        )
    }
}

pub struct ActiveSet<R: Real> {
    /// The first rows start from their guesses of the step before, and the others as free.
    lasting: usize,
    guesses: Vec<Guess<R>>,
    acceleration: Vec<R>,
}

impl<R: Real> ActiveSet<R> {
    pub fn new(zero: R, coordinates: usize, lasting_rows: usize, most_rows: usize) -> Self {
        let never = zero.less(zero);
        let sliding = Guess {
            is_free: never,
            is_high: !never,
            effort: zero,
        };
        Self {
            lasting: lasting_rows,
            guesses: vec![sliding; most_rows],
            acceleration: vec![zero; coordinates],
        }
    }

    /// Of each coordinate, as the last solve with any rows found it.
    pub fn accelerations(&self) -> &[R] {
        &self.acceleration
    }

    /// Adds the constraints' efforts to the `applied` ones. `addend` is scratch.
    #[inline(always)]
    pub fn solve(
        &mut self,
        sparsity: &Sparsity,
        mass_matrix: &[R],
        constraints: &Constraints<R>,
        addend: &mut Addend<R>,
        applied: &mut [R],
    ) {
        if constraints.rows.is_empty() {
            return;
        }
        let zero = applied[0].like(0.0);
        for guess in &mut self.guesses[self.lasting..constraints.rows.len()] {
            guess.is_free = !zero.less(zero);
        }
        for round in 0..MOST_ROUNDS {
            self.assume_guesses(sparsity, constraints, addend, applied);
            sparsity.solve_sum(mass_matrix, addend, &mut self.acceleration);
            if !self.revise_guesses(constraints, round >= BOLD_ROUNDS) {
                break;
            }
        }
        for (row, guess) in constraints.rows.iter().zip(&self.guesses) {
            constraints.apply(row, guess.effort, applied);
        }
    }

    /// A free row adds `weight·JᵀJ` to the mass matrix, and every row a known effort to the right
    /// side, which is left in `acceleration`.
    #[inline(always)]
    fn assume_guesses(
        &mut self,
        sparsity: &Sparsity,
        constraints: &Constraints<R>,
        addend: &mut Addend<R>,
        applied: &[R],
    ) {
        let size = applied.len();
        let (diagonal, known) = (&mut addend.diagonal[..size], &mut self.acceleration[..size]);
        for index in 0..size {
            (diagonal[index], known[index]) = (applied[index].like(0.0), applied[index]);
        }
        addend.entries.clear();
        for (row, guess) in constraints.rows.iter().zip(&self.guesses) {
            let law = &row.law;
            let weight = law.weight.only(guess.is_free);
            constraints.apply(row, guess.assumed(law, law.weight * law.target), known);
            if let Some(coordinate) = row.coordinate {
                diagonal[coordinate] += weight;
                continue;
            }
            let jacobian = constraints.jacobian(row);
            for (index, &(a, lever_a)) in jacobian.iter().enumerate() {
                let weighted = weight * lever_a;
                diagonal[a] = diagonal[a].plus_product(weighted, lever_a);
                for &(b, lever_b) in &jacobian[..index] {
                    addend
                        .entries
                        .push((sparsity.entry(a.max(b), a.min(b)), weighted * lever_b));
                }
            }
        }
    }

    /// Changes the guesses that the accelerations contradict, and says whether there were any.
    /// A lane that is not finite changes nothing.
    #[inline(always)]
    fn revise_guesses(&mut self, constraints: &Constraints<R>, one_at_a_time: bool) -> bool {
        let hysteresis = self.acceleration[0].like(HYSTERESIS.max(1e3 * R::ROUNDING));
        let mut changed = hysteresis.less(hysteresis);
        for (row, guess) in constraints.rows.iter().zip(&mut self.guesses) {
            let law = &row.law;
            let demand = law.demand(constraints.along(row, &self.acceleration));
            let effort = demand.within(law.low, law.high);
            let tolerance = hysteresis.plus_product(hysteresis, effort.abs());
            let mut wrong = tolerance.less((effort - guess.assumed(law, demand)).abs());
            guess.effort = effort;
            if !wrong.any() {
                continue;
            }
            // `within` turns NaN into a bound.
            wrong = wrong & demand.abs().less(demand.like(f64::INFINITY));
            if one_at_a_time {
                wrong = wrong & !changed;
            }
            // A row goes from one bound to the other by way of being free, or it could swing for ever.
            guess.is_high = wrong.choose(effort.less(demand), guess.is_high);
            guess.is_free = wrong.choose(!guess.is_free, guess.is_free);
            changed = changed | wrong;
        }
        changed.any()
    }
}
