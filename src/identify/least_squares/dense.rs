//! Products and factors of large matrices, cut into strips so that nearly all the work is matrix
//! multiplication. nalgebra's own factors go column by column, and take ten times as long from a few
//! hundred rows on.

use nalgebra::{Cholesky, DMatrix, DMatrixView, DMatrixViewMut, Dyn};

/// The columns of a strip.
const STRIP: usize = 64;

/// Adds `factor·A·Aᵀ` to the lower triangle of `sum`, and to some of the upper. `columns` are A's,
/// each `size` long.
pub fn add_lower_product(mut sum: DMatrixViewMut<f64>, factor: f64, columns: &[f64], size: usize) {
    if columns.is_empty() {
        return;
    }
    let depth = columns.len() / size;
    let a = DMatrixView::from_slice(columns, size, depth);
    let transposed = DMatrixView::from_slice_with_strides(columns, depth, size, size, 1);
    let width = size.div_ceil((size / STRIP).max(1)).next_multiple_of(8);
    for first in (0..size).step_by(width) {
        let end = size.min(first + width);
        let mut strip = sum.view_range_mut(first.., first..end);
        strip.gemm(
            factor,
            &a.rows_range(first..),
            &transposed.columns_range(first..end),
            1.0,
        );
    }
}

/// The factor of a matrix, of which only the lower triangle is read. `None` unless it is positive definite.
pub fn cholesky(mut matrix: DMatrix<f64>) -> Option<Cholesky<f64, Dyn>> {
    let size = matrix.nrows();
    if size <= STRIP {
        return matrix.cholesky();
    }
    for first in (0..size).step_by(STRIP / 2) {
        let end = size.min(first + STRIP / 2);
        let corner = matrix
            .view_range(first..end, first..end)
            .into_owned()
            .cholesky()?
            .unpack();
        matrix
            .view_range_mut(first..end, first..end)
            .copy_from(&corner);
        let mut below = matrix.view_range(end.., first..end).into_owned();
        for column in 0..end - first {
            let (known, mut own) = below.columns_range_pair_mut(..column, column);
            own.gemv(
                -1.0,
                &known,
                &corner.view((column, 0), (1, column)).transpose().column(0),
                1.0,
            );
            own /= corner[(column, column)];
        }
        matrix.view_range_mut(end.., first..end).copy_from(&below);
        add_lower_product(
            matrix.view_range_mut(end.., end..),
            -1.0,
            below.as_slice(),
            size - end,
        );
    }
    Some(Cholesky::pack_dirty(matrix))
}

/// The inverse of the matrix that has this factor.
pub fn inverse(factor: Cholesky<f64, Dyn>) -> DMatrix<f64> {
    let upper = lower_inverse(factor.unpack().as_view()).transpose();
    let mut inverse = DMatrix::zeros(upper.nrows(), upper.nrows());
    add_lower_product(inverse.as_view_mut(), 1.0, upper.as_slice(), upper.nrows());
    inverse.fill_upper_triangle_with_lower_triangle();
    inverse
}

fn lower_inverse(lower: DMatrixView<f64>) -> DMatrix<f64> {
    let (size, half) = (lower.nrows(), lower.nrows() / 2);
    let mut inverse = DMatrix::identity(size, size);
    if size <= STRIP / 2 {
        lower.solve_lower_triangular_unchecked_mut(&mut inverse);
        return inverse;
    }
    let [first, second] =
        [0..half, half..size].map(|own| lower_inverse(lower.view_range(own.clone(), own)));
    let carried = lower.view_range(half.., ..half) * &first;
    inverse
        .view_range_mut(half.., ..half)
        .gemm(-1.0, &second, &carried, 0.0);
    inverse.view_range_mut(..half, ..half).copy_from(&first);
    inverse.view_range_mut(half.., half..).copy_from(&second);
    inverse
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_and_inverses_in_strips_are_those_of_the_library() {
        for size in [1, 7, 65, 96, 203] {
            let root = DMatrix::from_fn(size, size + 3, |a, b| {
                ((a * 7 + b * b * 3 + a * b) as f64).sin()
            });
            let matrix = &root * root.transpose() + DMatrix::identity(size, size);
            let (ours, theirs) = (
                cholesky(matrix.clone()).unwrap(),
                matrix.clone().cholesky().unwrap(),
            );
            assert!((ours.l() - theirs.l()).amax() < 1e-10, "{size}");
            assert!((inverse(ours) * &matrix).is_identity(1e-9), "{size}");
            assert!(cholesky(-matrix).is_none());
        }
    }
}
