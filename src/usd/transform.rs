//! Where prims are in the world.

use nalgebra::{Isometry3, Matrix3, Matrix4, Rotation3, UnitQuaternion, Vector3};

use super::stage::{Prim, Stage, Value};

/// A prim's transform, split into a rigid motion and what is left of it.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// In the world, m.
    pub pose: Isometry3<f64>,
    /// Takes a point as authored on the prim to metres in `pose`'s frame: scale and stage units.
    pub stretch: Matrix3<f64>,
}

impl Placement {
    /// The world's own frame.
    pub fn world(stage: &Stage) -> Self {
        Self {
            pose: Isometry3::identity(),
            stretch: Matrix3::identity() * stage.units().length,
        }
    }

    /// `None` when a scale is zero or a value is not finite.
    pub fn of(stage: &Stage, prim: usize) -> Option<Self> {
        let mut matrix = Matrix4::identity();
        for ancestor in stage.lineage(prim) {
            let (local, resets) = local_transform(&stage.prims[ancestor]);
            matrix = local * matrix;
            if resets {
                break;
            }
        }
        let linear: Matrix3<f64> = matrix.fixed_view::<3, 3>(0, 0).into();
        if !matrix.iter().all(|x| x.is_finite()) || !linear.determinant().is_normal() {
            return None;
        }

        // As in USD, a mirror becomes a negative scale on all three axes.
        let factors = (linear * linear.determinant().signum()).try_svd(true, true, 1e-15, 200)?;
        let rotation = Rotation3::from_matrix_unchecked(factors.u? * factors.v_t?);
        let rotation = UnitQuaternion::new_normalize(*UnitQuaternion::from(rotation));
        let metres = stage.units().length;
        let translation: Vector3<f64> = matrix.fixed_view::<3, 1>(0, 3) * metres;
        Some(Self {
            pose: Isometry3::from_parts(translation.into(), rotation),
            stretch: rotation.inverse().to_rotation_matrix() * linear * metres,
        })
    }
}

/// The product of a prim's operations, and whether it ignores its parent.
fn local_transform(prim: &Prim) -> (Matrix4<f64>, bool) {
    let (mut matrix, mut resets) = (Matrix4::identity(), false);
    let Some(Value::Texts(order)) = prim.value("xformOpOrder") else {
        return (matrix, resets);
    };
    for entry in order {
        if entry == "!resetXformStack!" {
            (matrix, resets) = (Matrix4::identity(), true);
        } else if let Some(name) = entry.strip_prefix("!invert!") {
            let inverse = operation(prim, name).map(|forward| forward.try_inverse());
            matrix *= inverse.map_or(Matrix4::identity(), Option::unwrap_or_default);
        } else {
            matrix *= operation(prim, entry).unwrap_or_else(Matrix4::identity);
        }
    }
    (matrix, resets)
}

/// `None` for an operation without a value, which USD skips.
fn operation(prim: &Prim, name: &str) -> Option<Matrix4<f64>> {
    let kind = name.split(':').nth(1)?;
    let axis_of = |letter: char| "XYZ".find(letter);
    let turn = |axis: usize, degrees: f64| {
        Rotation3::new(Vector3::ith(axis, degrees.to_radians())).to_homogeneous()
    };
    match (kind, prim.value(name)?) {
        ("orient", _) => Some(prim.rotation(name)?.to_homogeneous()),
        // USD's matrices act on row vectors.
        ("transform", Value::Numbers(rows)) if rows.len() == 16 => {
            Some(Matrix4::from_column_slice(rows))
        }
        (_, Value::Numbers(numbers)) => {
            let vector = Vector3::from(<[f64; 3]>::try_from(numbers.as_slice()).ok()?);
            match kind {
                "translate" => Some(Matrix4::new_translation(&vector)),
                "scale" => Some(Matrix4::new_nonuniform_scaling(&vector)),
                _ => (kind.strip_prefix("rotate")?.chars().rev())
                    .map(|letter| axis_of(letter).map(|axis| turn(axis, vector[axis])))
                    .product(),
            }
        }
        (_, &Value::Number(amount)) => {
            let axis = axis_of(kind.chars().last()?)?;
            match &kind[..kind.len() - 1] {
                "rotate" => Some(turn(axis, amount)),
                "translate" => Some(Matrix4::new_translation(&Vector3::ith(axis, amount))),
                "scale" => {
                    let factors = Vector3::repeat(1.0) + Vector3::ith(axis, amount - 1.0);
                    Some(Matrix4::new_nonuniform_scaling(&factors))
                }
                _ => None,
            }
        }
        _ => None,
    }
}
