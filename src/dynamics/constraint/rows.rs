//! The rows of one step's constraints.

use std::ops::Range;

use crate::dynamics::math::{Real, UNBOUNDED};

/// With J the row's Jacobian and a the accelerations, its effort is `weight·(target − J·a)`, kept
/// between `low` and `high`.
#[derive(Clone, Copy)]
pub struct Law<R> {
    /// Effort per unit of acceleration error. Zero switches the row off in a lane.
    pub weight: R,
    /// The acceleration that it aims for.
    pub target: R,
    pub low: R,
    pub high: R,
}

impl<R: Real> Law<R> {
    /// A row that pushes and pulls.
    #[inline(always)]
    pub fn equality((weight, target): (R, R)) -> Self {
        Self {
            weight,
            target,
            low: weight.like(-UNBOUNDED),
            high: weight.like(UNBOUNDED),
        }
    }

    /// A row that only pushes.
    #[inline(always)]
    pub fn unilateral((weight, target): (R, R)) -> Self {
        Self {
            low: weight.like(0.0),
            ..Self::equality((weight, target))
        }
    }

    /// The same law, for the negated Jacobian.
    #[inline(always)]
    pub fn reversed(self) -> Self {
        Self {
            weight: self.weight,
            target: -self.target,
            low: -self.high,
            high: -self.low,
        }
    }

    /// The effort without bounds, at this acceleration along the row.
    #[inline(always)]
    pub fn demand(&self, acceleration: R) -> R {
        self.weight * (self.target - acceleration)
    }
}

pub struct Constraint<R> {
    pub law: Law<R>,
    /// The coordinate, where the Jacobian is a single 1. It spares most rows a loop over terms.
    pub(super) coordinate: Option<usize>,
    terms: Range<usize>,
}

pub struct Constraints<R> {
    pub rows: Vec<Constraint<R>>,
    /// Coordinate and coefficient of the entries of the rows' Jacobians.
    terms: Vec<(usize, R)>,
}

impl<R: Real> Constraints<R> {
    pub fn with_capacity(rows: usize, terms: usize) -> Self {
        Self {
            rows: Vec::with_capacity(rows),
            terms: Vec::with_capacity(terms),
        }
    }

    /// Keeps the first `count` rows.
    #[inline(always)]
    pub fn truncate(&mut self, count: usize) {
        if let Some(first_dropped) = self.rows.get(count) {
            self.terms.truncate(first_dropped.terms.start);
            self.rows.truncate(count);
        }
    }

    /// Adds a row. Every two of its coordinates need an entry in the mass matrix's sparsity.
    #[inline(always)]
    pub fn add(&mut self, jacobian: &[(usize, R)], law: Law<R>) -> &mut Constraint<R> {
        let first = self.terms.len();
        self.terms.extend_from_slice(jacobian);
        self.rows.push_mut(Constraint {
            law,
            coordinate: None,
            terms: first..self.terms.len(),
        })
    }

    /// Adds a row that acts on one coordinate.
    #[inline(always)]
    pub fn add_on(&mut self, coordinate: usize, law: Law<R>) {
        self.add(&[(coordinate, law.weight.like(1.0))], law)
            .coordinate = Some(coordinate);
    }

    #[inline(always)]
    pub fn jacobian(&self, row: &Constraint<R>) -> &[(usize, R)] {
        &self.terms[row.terms.clone()]
    }

    /// The row's Jacobian times `vector`.
    #[inline(always)]
    pub fn along(&self, row: &Constraint<R>, vector: &[R]) -> R {
        if let Some(coordinate) = row.coordinate {
            return vector[coordinate];
        }
        let mut sum = row.law.weight.like(0.0);
        for &(coordinate, lever) in self.jacobian(row) {
            sum = sum.plus_product(lever, vector[coordinate]);
        }
        sum
    }

    /// Adds what an `effort` along the row applies to each coordinate.
    #[inline(always)]
    pub fn apply(&self, row: &Constraint<R>, effort: R, total: &mut [R]) {
        if let Some(coordinate) = row.coordinate {
            total[coordinate] += effort;
            return;
        }
        for &(coordinate, lever) in self.jacobian(row) {
            total[coordinate] = total[coordinate].plus_product(lever, effort);
        }
    }
}
