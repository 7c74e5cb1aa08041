//! The law of rows that share an elliptic friction cone, in place of bounds.

use std::ops::Range;

use super::rows::Constraint;

/// The most rows that a cone has.
const WIDEST: usize = 6;

/// The normal's row comes first. All rows list the same coordinates.
#[derive(Default)]
pub struct EllipticCone {
    pub rows: Range<usize>,
    /// What each row's error is multiplied by to make the cone round.
    pub scales: [f64; WIDEST],
}

impl EllipticCone {
    /// It separates, sticks or slides; sliding costs the squared distance to the cone. Arguments and
    /// indices are those of its own rows.
    pub(super) fn respond(
        &self,
        rows: &[Constraint<f64>],
        errors: &[f64],
        efforts: &mut [f64],
        mut curved: impl FnMut(usize, usize, f64),
    ) {
        let scales = &self.scales;
        let mut round = [0.0; WIDEST];
        for (round, (scale, error)) in round.iter_mut().zip(scales.iter().zip(errors)) {
            *round = scale * error;
        }
        let (slope, normal) = (scales[0], round[0]);
        let tangent = round[1..].iter().map(|x| x * x).sum::<f64>().sqrt();
        if normal >= slope * tangent {
            efforts.fill(0.0);
        } else if slope * normal + tangent <= 0.0 {
            for (index, row) in rows.iter().enumerate() {
                efforts[index] = -row.law.weight * errors[index];
                curved(index, index, row.law.weight);
            }
        } else {
            let weight = rows[0].law.weight / (slope * slope * (1.0 + slope * slope));
            let depth = normal - slope * tangent;
            let gradient = |k: usize| {
                if k == 0 {
                    1.0
                } else {
                    -slope * round[k] / tangent
                }
            };
            for a in 0..rows.len() {
                efforts[a] = -weight * depth * gradient(a) * scales[a];
                for b in 0..rows.len() {
                    let mut second = gradient(a) * gradient(b);
                    if a > 0 && b > 0 {
                        let across = f64::from(a == b) - round[a] * round[b] / (tangent * tangent);
                        second -= depth * slope * across / tangent;
                    }
                    curved(a, b, weight * second * scales[a] * scales[b]);
                }
            }
        }
    }
}
