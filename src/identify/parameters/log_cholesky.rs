//! Changes a link's tensor so that it stays that of a possible body.

use nalgebra::{Matrix3, Vector3};

use crate::model::{Inertia, TENSOR_ENTRIES};

/// kg·m². Newton warns of a smaller moment, and adds 1e-6 to it.
const LEAST_MOMENT: f64 = 1e-10;

/// Whether an engine would take the tensor as it is.
pub fn is_sound(inertia: &Inertia) -> bool {
    inertia.is_possible() && inertia.principal_moments()[0] >= LEAST_MOMENT
}

/// The tensor, moved just far enough to be clearly possible.
pub fn made_sound(inertia: &Inertia) -> Matrix3<f64> {
    reshaped(inertia, [0.0; 6])
}

/// The tensor after the mass is stretched and sheared about its centre.
///
/// With mass and centre, this is the log-Cholesky form of the 4×4 pseudo-inertia: the second
/// moments stay positive definite, so the body stays possible.
pub fn reshaped(inertia: &Inertia, shape: [f64; 6]) -> Matrix3<f64> {
    let tensor = inertia.tensor;
    let mut moments = (Matrix3::identity() * (tensor.trace() / 2.0) - tensor).symmetric_eigen();
    // A flat, point-like or impossible body is first given a little thickness.
    let thinnest = (1e-3 * inertia.mass * inertia.extent().powi(2)).max(LEAST_MOMENT);
    moments.eigenvalues = moments.eigenvalues.sup(&Vector3::repeat(thinnest));
    let Some(factor) = moments.recompose().cholesky() else {
        return tensor;
    };
    let mut change = Matrix3::zeros();
    for ((row, column), value) in TENSOR_ENTRIES.into_iter().zip(shape) {
        change[(column, row)] = if row == column { value.exp() } else { value };
    }
    let factor = factor.l() * change;
    let moments = factor * factor.transpose();
    // The margin keeps the triangle inequality through rounding to 32 bits.
    Matrix3::identity() * (moments.trace() * (1.0 + 1e-5)) - moments
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(6),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_shape_of_any_tensor_is_a_possible_body(
            moments in prop::array::uniform3(0.0..0.1),
            shape in prop::array::uniform6(-4.0..4.0),
        ) {
            let mut body = Inertia {
                mass: 2.0,
                com: Vector3::zeros(),
                tensor: Matrix3::from_diagonal(&moments.into()),
            };
            body.tensor = reshaped(&body, shape);
            let [small, middle, large] = body.principal_moments();
            prop_assert!(small > 0.0 && small + middle > large);
        }
    }
}
