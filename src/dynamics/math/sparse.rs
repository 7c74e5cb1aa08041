//! Symmetric matrices whose rows hold only a coordinate's ancestors, and their LDLᵀ factors.

use std::collections::BTreeSet;
use std::ops::Range;

use super::real::Real;

/// Row `i` holds one entry per ancestor of `i`, root first, then the diagonal. An ancestor's row
/// lines up with the start of it, so elimination needs no indices and creates no new entries.
#[derive(Clone, Debug)]
pub struct Sparsity {
    /// Where each row starts, and where the last one ends.
    starts: Vec<usize>,
    /// Each entry's column.
    columns: Vec<usize>,
}

/// What is added to a matrix before it is solved, and room for the factors of the sum.
#[derive(Default)]
pub struct Addend<R> {
    pub diagonal: Vec<R>,
    /// Place and value of what is added to any entry.
    pub entries: Vec<(usize, R)>,
    factors: Vec<R>,
}

impl<R: Real> Addend<R> {
    /// With room for `entries` of them.
    pub fn new(sparsity: &Sparsity, zero: R, entries: usize) -> Self {
        Self {
            diagonal: vec![zero; sparsity.size()],
            entries: Vec::with_capacity(entries),
            factors: vec![zero; sparsity.entries()],
        }
    }
}

impl Sparsity {
    /// The smallest such pattern that holds the given pairs.
    pub fn new(size: usize, pairs: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut lower = vec![BTreeSet::new(); size];
        for (a, b) in pairs.into_iter().filter(|(a, b)| a != b) {
            lower[a.max(b)].insert(a.min(b));
        }
        // Eliminating a row couples its nearest column with its other ones.
        let mut parents = vec![None; size];
        for row in (0..size).rev() {
            let mut coupled = std::mem::take(&mut lower[row]);
            parents[row] = coupled.pop_last();
            if let Some(parent) = parents[row] {
                lower[parent].append(&mut coupled);
            }
        }
        let (mut starts, mut columns) = (vec![0], Vec::new());
        for (row, parent) in parents.into_iter().enumerate() {
            if let Some(parent) = parent {
                columns.extend_from_within(starts[parent]..starts[parent + 1]);
            }
            columns.push(row);
            starts.push(columns.len());
        }
        Self { starts, columns }
    }

    /// The number of rows.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn entries(&self) -> usize {
        self.columns.len()
    }

    #[inline(always)]
    pub fn diagonal(&self, row: usize) -> usize {
        self.starts[row + 1] - 1
    }

    /// The place of the entry of `row` and its ancestor `column`.
    #[inline(always)]
    pub fn entry(&self, row: usize, column: usize) -> usize {
        self.starts[row] + self.depth(column)
    }

    /// Row, column and place of every entry.
    pub fn places(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let rows = self.starts.windows(2).enumerate();
        rows.flat_map(|(row, ends)| (ends[0]..ends[1]).map(move |at| (row, at)))
            .map(|(row, at)| (row, self.columns[at], at))
    }

    /// Where the given rows start. A column's entries lie at its depth from there.
    #[inline(always)]
    pub fn row_starts(&self, rows: Range<usize>) -> &[usize] {
        &self.starts[rows]
    }

    #[inline(always)]
    pub fn depth(&self, column: usize) -> usize {
        self.diagonal(column) - self.starts[column]
    }

    /// Replaces `x` by the solution for the sum of `matrix` and `addend`.
    #[inline(always)]
    pub fn solve_sum<R: Real>(&self, matrix: &[R], addend: &mut Addend<R>, x: &mut [R]) {
        // Numbers on a tape gain nothing from unrolled loops, so none are compiled for them.
        if R::DIFFERENTIATES {
            return self.solve_tree(matrix, addend, x);
        }
        // Most limbs are short chains, for which loops of known length run three times as fast.
        let is_chain = addend.entries.is_empty() && 2 * self.entries() == x.len() * (x.len() + 1);
        let (diagonal, factors) = (&addend.diagonal[..], &mut addend.factors[..]);
        match if is_chain { x.len() } else { 0 } {
            2 => solve_chain::<R, 2>(matrix, diagonal, factors, x),
            3 => solve_chain::<R, 3>(matrix, diagonal, factors, x),
            4 => solve_chain::<R, 4>(matrix, diagonal, factors, x),
            5 => solve_chain::<R, 5>(matrix, diagonal, factors, x),
            6 => solve_chain::<R, 6>(matrix, diagonal, factors, x),
            7 => solve_chain::<R, 7>(matrix, diagonal, factors, x),
            _ => self.solve_tree(matrix, addend, x),
        }
    }

    #[inline(never)]
    fn solve_tree<R: Real>(&self, matrix: &[R], addend: &mut Addend<R>, x: &mut [R]) {
        let Some(first) = x.first() else { return };
        R::scope(
            first.token(),
            #[inline(always)]
            || {
                let sum = &mut addend.factors[..];
                sum.copy_from_slice(matrix);
                self.add(&addend.diagonal, &addend.entries, sum);
                self.solve(sum, x);
            },
        );
    }

    /// Adds the two parts of an [`Addend`] to `sum`.
    #[inline(always)]
    pub fn add<R: Real>(&self, diagonal: &[R], entries: &[(usize, R)], sum: &mut [R]) {
        for (&end, &added) in self.starts[1..].iter().zip(diagonal) {
            sum[end - 1] += added;
        }
        for &(place, added) in entries {
            sum[place] += added;
        }
    }

    /// Where a row's entries are but for its diagonal, and their columns.
    #[inline(always)]
    pub fn ancestors(&self, row: usize) -> (Range<usize>, &[usize]) {
        let span = self.starts[row]..self.diagonal(row);
        (span.clone(), &self.columns[span])
    }

    /// Replaces `matrix` by what [`Self::solve_factored`] takes. `scratch` has a number per row.
    pub fn factor(&self, matrix: &mut [f64], scratch: &mut [f64]) {
        scratch.fill(0.0);
        self.solve(matrix, scratch);
    }

    /// Replaces `x` by the solution for one matrix in all lanes.
    #[inline(always)]
    pub fn solve_factored<R: Real>(&self, factors: &[f64], x: &mut [R]) {
        for row in (0..x.len()).rev() {
            let ((span, columns), known) = (self.ancestors(row), x[row]);
            x[row] = known.times(factors[span.end]);
            for (&factor, &column) in factors[span].iter().zip(columns) {
                x[column] = x[column].minus_product(known.like(factor), known);
            }
        }
        for row in 1..x.len() {
            let ((span, columns), mut value) = (self.ancestors(row), x[row]);
            for (&factor, &column) in factors[span].iter().zip(columns) {
                value = value.minus_product(value.like(factor), x[column]);
            }
            x[row] = value;
        }
    }

    /// Replaces `x` by `matrix⁻¹·x`, and `matrix` by L and the inverse of D.
    #[inline(always)]
    fn solve<R: Real>(&self, matrix: &mut [R], x: &mut [R]) {
        // Eliminate from the leaves to the root.
        for row in (0..x.len()).rev() {
            let (start, diagonal) = (self.starts[row], self.diagonal(row));
            let (above, own) = matrix[..=diagonal].split_at_mut(start);
            let columns = &self.columns[start..diagonal];
            let inverse = own[columns.len()].inverse();
            let known = x[row];
            for (depth, &column) in columns.iter().enumerate().rev() {
                let factor = own[depth] * inverse;
                let target = &mut above[self.starts[column]..][..=depth];
                for (entry, &value) in target.iter_mut().zip(own.iter()) {
                    *entry = entry.minus_product(factor, value);
                }
                own[depth] = factor;
                x[column] = x[column].minus_product(factor, known);
            }
            (own[columns.len()], x[row]) = (inverse, known * inverse);
        }
        self.substitute(matrix, x);
    }

    /// The second half of a solve, from the root to the leaves.
    #[inline(always)]
    fn substitute<R: Real>(&self, factors: &[R], x: &mut [R]) {
        for row in 1..x.len() {
            let span = self.starts[row]..self.diagonal(row);
            let mut value = x[row];
            for (&factor, &column) in factors[span.clone()].iter().zip(&self.columns[span]) {
                value = value.minus_product(factor, x[column]);
            }
            x[row] = value;
        }
    }

    /// The inverse of `matrix`, dense and symmetric.
    pub fn inverse<R: Real>(&self, matrix: &[R]) -> Vec<R> {
        let mut inverse = matrix
            .first()
            .map_or(Vec::new(), |&any| vec![any; self.size().pow(2)]);
        self.invert(matrix, &mut matrix.to_vec(), &mut inverse);
        inverse
    }

    /// The same without allocating, given `factors` of the size of `matrix`.
    #[inline(never)]
    pub fn invert<R: Real>(&self, matrix: &[R], factors: &mut [R], inverse: &mut [R]) {
        let Some(&first) = matrix.first() else { return };
        R::scope(
            first.token(),
            #[inline(always)]
            || {
                factors.copy_from_slice(matrix);
                inverse.fill(first.like(0.0));
                for (index, x) in inverse.chunks_exact_mut(self.size()).enumerate() {
                    x[index] = first.like(1.0);
                    if index == 0 {
                        self.solve(factors, x);
                        continue;
                    }
                    // Later columns reuse the factors. Rows after `index` are zero until substituted.
                    for row in (0..=index).rev() {
                        let (span, known) = (self.starts[row]..self.diagonal(row), x[row]);
                        for (&factor, &column) in
                            factors[span.clone()].iter().zip(&self.columns[span])
                        {
                            x[column] = x[column].minus_product(factor, known);
                        }
                        x[row] = known * factors[self.diagonal(row)];
                    }
                    self.substitute(factors, x);
                }
            },
        );
    }
}

/// A dense LDLᵀ solve, row by row, with the factor in `scratch`.
#[inline(never)]
fn solve_chain<R: Real, const N: usize>(
    matrix: &[R],
    diagonal: &[R],
    scratch: &mut [R],
    x: &mut [R],
) {
    let at = |row: usize, column: usize| row * (row + 1) / 2 + column;
    R::scope(
        x[0].token(),
        #[inline(always)]
        || {
            let (matrix, factor) = (&matrix[..at(N, 0)], &mut scratch[..at(N, 0)]);
            let (diagonal, x) = (&diagonal[..N], &mut x[..N]);
            // Every loop has N turns, so that the compiler unrolls them all.
            let (mut inverses, mut unscaled) = ([x[0]; N], [x[0]; N]);
            for row in 0..N {
                let (mut pivot, mut known) = (matrix[at(row, row)] + diagonal[row], x[row]);
                for column in 0..N {
                    if column < row {
                        let mut value = matrix[at(row, column)];
                        for inner in 0..N {
                            if inner < column {
                                value =
                                    value.minus_product(unscaled[inner], factor[at(column, inner)]);
                            }
                        }
                        let scaled = value * inverses[column];
                        (unscaled[column], factor[at(row, column)]) = (value, scaled);
                        pivot = pivot.minus_product(value, scaled);
                        known = known.minus_product(scaled, x[column]);
                    }
                }
                (inverses[row], x[row]) = (pivot.inverse(), known);
            }
            for row in (0..N).rev() {
                let mut value = x[row] * inverses[row];
                for below in 0..N {
                    if below > row {
                        value = value.minus_product(factor[at(below, row)], x[below]);
                    }
                }
                x[row] = value;
            }
        },
    );
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    #[test]
    fn a_coupling_between_branches_is_solved_like_a_dense_matrix() {
        let pairs = [(1, 0), (2, 1), (3, 0), (4, 3), (4, 2), (6, 5)];
        let mut dense = DMatrix::<f64>::identity(7, 7) * 4.0;
        for (count, (a, b)) in pairs.into_iter().enumerate() {
            dense[(a, b)] = 0.3 + 0.1 * count as f64;
            dense[(b, a)] = dense[(a, b)];
        }
        let sparsity = Sparsity::new(7, pairs);
        let mut matrix: Vec<f64> = sparsity.places().map(|(r, c, _)| dense[(r, c)]).collect();
        let inverse = DMatrix::from_vec(7, 7, sparsity.inverse(&matrix));
        assert!((&dense * inverse).is_identity(1e-12));
        let known = DVector::from_fn(7, |i, _| 1.0 + i as f64);
        let mut x = known.clone();
        sparsity.solve(&mut matrix, x.as_mut_slice());
        assert!((dense * x - known).norm() < 1e-12);
    }
}
