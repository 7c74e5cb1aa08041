//! The soft constraints of one step, and the cost that they put on an acceleration.
//!
//! A row's *error* is its acceleration less the one that it aims for. Its effort is minus the
//! slope of the cost by that error.

use std::ops::Range;

use crate::dynamics::sparse::Sparsity;

#[derive(Clone, Copy)]
pub(super) enum Law {
    /// A mimic, which pushes and pulls.
    Holds,
    /// A limit, or an edge of a pyramidal cone.
    Pushes,
    /// Dry friction in a joint, up to this effort.
    Rubs(f64),
    /// The normal of an elliptic cone, which has this many rows.
    Cone(usize),
    /// A later row of that cone.
    InCone,
}

pub(super) struct Row {
    pub law: Law,
    /// Effort per unit of error.
    pub weight: f64,
    pub target: f64,
    /// In a cone: what the error is multiplied by to make the cone round.
    pub scale: f64,
    /// Into [`Constraints::terms`].
    terms: Range<usize>,
}

#[derive(Default)]
pub(super) struct Constraints {
    pub rows: Vec<Row>,
    /// Coordinate and coefficient of the rows' Jacobians. A cone's rows list the same coordinates.
    terms: Vec<(usize, f64)>,
}

/// The most rows that a cone has.
const WIDEST: usize = 6;

impl Constraints {
    pub fn clear(&mut self) {
        self.rows.clear();
        self.terms.clear();
    }

    /// `aim` gives the weight and the target for the row's present speed.
    pub fn add(
        &mut self,
        law: Law,
        terms: impl IntoIterator<Item = (usize, f64)>,
        speeds: &[f64],
        aim: impl FnOnce(f64) -> (f64, f64),
    ) -> &mut Row {
        let first = self.terms.len();
        self.terms.extend(terms);
        let speed = self.terms[first..].iter().map(|&(at, x)| x * speeds[at]);
        let (weight, target) = aim(speed.sum());
        self.rows.push_mut(Row {
            law,
            weight,
            target,
            scale: 1.0,
            terms: first..self.terms.len(),
        })
    }

    fn terms_of(&self, row: usize) -> &[(usize, f64)] {
        &self.terms[self.rows[row].terms.clone()]
    }

    /// The Jacobian times `vector`.
    pub fn project(&self, vector: &[f64], out: &mut Vec<f64>) {
        let along = |row| -> f64 {
            self.terms_of(row)
                .iter()
                .map(|&(at, x)| x * vector[at])
                .sum()
        };
        out.clear();
        out.extend((0..self.rows.len()).map(along));
    }

    /// Adds what the rows' `efforts` apply to each coordinate.
    pub fn apply(&self, efforts: &[f64], total: &mut [f64]) {
        for (row, &effort) in efforts.iter().enumerate() {
            for &(at, x) in self.terms_of(row) {
                total[at] += x * effort;
            }
        }
    }

    /// Sets each row's effort at these errors, and tells `curved` each second derivative of the
    /// cost by two rows.
    pub fn respond(
        &self,
        errors: &[f64],
        efforts: &mut [f64],
        mut curved: impl FnMut(usize, usize, f64),
    ) {
        for (index, row) in self.rows.iter().enumerate() {
            let demand = -row.weight * errors[index];
            efforts[index] = match row.law {
                Law::Pushes if demand <= 0.0 => 0.0,
                Law::Rubs(most) if demand.abs() >= most => most.copysign(demand),
                Law::Holds | Law::Pushes | Law::Rubs(_) => {
                    curved(index, index, row.weight);
                    demand
                }
                Law::Cone(size) => {
                    let span = index..index + size;
                    cone(
                        &self.rows[span.clone()],
                        &errors[span.clone()],
                        &mut efforts[span],
                        |a, b, value| curved(index + a, index + b, value),
                    );
                    continue;
                }
                Law::InCone => continue,
            };
        }
    }

    /// Adds `value` times the outer product of two rows to the lower triangle of `matrix`.
    pub fn add_product(
        &self,
        [a, b]: [usize; 2],
        value: f64,
        sparsity: &Sparsity,
        matrix: &mut [f64],
    ) {
        for &(row, x) in self.terms_of(a) {
            for &(column, y) in self.terms_of(b).iter().filter(|term| term.0 <= row) {
                matrix[sparsity.entry(row, column)] += value * x * y;
            }
        }
    }
}

/// An elliptic cone separates, sticks or slides. Sliding costs the squared distance to the cone.
fn cone(
    rows: &[Row],
    errors: &[f64],
    efforts: &mut [f64],
    mut curved: impl FnMut(usize, usize, f64),
) {
    let mut round = [0.0; WIDEST];
    for (round, (row, error)) in round.iter_mut().zip(rows.iter().zip(errors)) {
        *round = row.scale * error;
    }
    let (slope, normal) = (rows[0].scale, round[0]);
    let tangent = round[1..].iter().map(|x| x * x).sum::<f64>().sqrt();
    if normal >= slope * tangent {
        efforts.fill(0.0);
    } else if slope * normal + tangent <= 0.0 {
        for (index, row) in rows.iter().enumerate() {
            efforts[index] = -row.weight * errors[index];
            curved(index, index, row.weight);
        }
    } else {
        let weight = rows[0].weight / (slope * slope * (1.0 + slope * slope));
        let depth = normal - slope * tangent;
        let gradient = |k: usize| {
            if k == 0 {
                1.0
            } else {
                -slope * round[k] / tangent
            }
        };
        for a in 0..rows.len() {
            efforts[a] = -weight * depth * gradient(a) * rows[a].scale;
            for b in 0..rows.len() {
                let mut second = gradient(a) * gradient(b);
                if a > 0 && b > 0 {
                    let across = f64::from(a == b) - round[a] * round[b] / (tangent * tangent);
                    second -= depth * slope * across / tangent;
                }
                curved(a, b, weight * second * rows[a].scale * rows[b].scale);
            }
        }
    }
}
