//! Finds the accelerations that trade the constraints against free motion, by Newton's method.
//! The cost is convex, so there is one answer, and it is the one that MuJoCo's solvers approach.
//!
//! A row's *error* is its acceleration less its target. Its effort is minus the slope of the cost by
//! that error.

use super::cone::EllipticCone;
use super::rows::Constraints;
use crate::dynamics::math::{Addend, Sparsity};

const MOST_ROUNDS: usize = 100;
const MOST_LINE_ROUNDS: usize = 60;
/// A step that changes no acceleration by more than this, relatively, is the last.
const SETTLED: f64 = 1e-10;

#[derive(Default)]
pub struct NewtonSolver {
    /// Of each coordinate. The last step's are the next one's first guess.
    acceleration: Vec<f64>,
    /// Of each row, once solved.
    pub efforts: Vec<f64>,
    errors: Vec<f64>,
    /// The applied efforts less those that the accelerations take.
    spare: Vec<f64>,
    direction: Vec<f64>,
    /// What a whole step along `direction` adds to the errors, and takes from `spare`.
    changes: Vec<f64>,
    taken: Vec<f64>,
    trial: Vec<f64>,
    hessian: Vec<f64>,
    /// Stays zero.
    addend: Addend<f64>,
}

/// `out = mass matrix · vector`
fn accelerate(sparsity: &Sparsity, mass_matrix: &[f64], vector: &[f64], out: &mut Vec<f64>) {
    out.clear();
    out.resize(vector.len(), 0.0);
    for (row, column, place) in sparsity.places() {
        out[row] += mass_matrix[place] * vector[column];
        if row != column {
            out[column] += mass_matrix[place] * vector[row];
        }
    }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(total: &mut [f64], share: f64, change: &[f64]) {
    for (total, change) in total.iter_mut().zip(change) {
        *total += share * change;
    }
}

/// The Jacobian times `vector`.
fn project(constraints: &Constraints<f64>, vector: &[f64], out: &mut Vec<f64>) {
    out.clear();
    out.extend((constraints.rows.iter()).map(|row| constraints.along(row, vector)));
}

fn apply(constraints: &Constraints<f64>, efforts: &[f64], total: &mut [f64]) {
    for (row, &effort) in constraints.rows.iter().zip(efforts) {
        constraints.apply(row, effort, total);
    }
}

/// Sets each row's effort at these errors, and tells `curved` each second derivative of the cost by
/// two rows.
fn respond(
    constraints: &Constraints<f64>,
    cones: &[EllipticCone],
    errors: &[f64],
    efforts: &mut [f64],
    mut curved: impl FnMut(usize, usize, f64),
) {
    let (mut index, mut cones) = (0, cones.iter().peekable());
    while let Some(row) = constraints.rows.get(index) {
        if let Some(cone) = cones.next_if(|cone| cone.rows.start == index) {
            let span = || cone.rows.clone();
            let shifted = |a, b, value| curved(index + a, index + b, value);
            cone.respond(
                &constraints.rows[span()],
                &errors[span()],
                &mut efforts[span()],
                shifted,
            );
            index = cone.rows.end;
            continue;
        }
        let (law, demand) = (&row.law, -row.law.weight * errors[index]);
        efforts[index] = if demand <= law.low {
            law.low
        } else if demand >= law.high {
            law.high
        } else {
            curved(index, index, law.weight);
            demand
        };
        index += 1;
    }
}

/// Adds `value` times the outer product of two rows to the lower triangle of `matrix`.
fn add_product(
    constraints: &Constraints<f64>,
    rows: [usize; 2],
    value: f64,
    sparsity: &Sparsity,
    matrix: &mut [f64],
) {
    let [a, b] = rows.map(|row| constraints.jacobian(&constraints.rows[row]));
    for &(row, x) in a {
        for &(column, y) in b.iter().filter(|term| term.0 <= row) {
            matrix[sparsity.entry(row, column)] += value * x * y;
        }
    }
}

impl NewtonSolver {
    pub fn new(sparsity: &Sparsity) -> Self {
        Self {
            acceleration: vec![0.0; sparsity.size()],
            addend: Addend::new(sparsity, 0.0, 0),
            ..Self::default()
        }
    }

    /// Adds the constraints' efforts to the `applied` ones.
    pub fn solve(
        &mut self,
        sparsity: &Sparsity,
        mass_matrix: &[f64],
        constraints: &Constraints<f64>,
        cones: &[EllipticCone],
        applied: &mut [f64],
    ) {
        self.efforts.resize(constraints.rows.len(), 0.0);
        if constraints.rows.is_empty() {
            return;
        }
        project(constraints, &self.acceleration, &mut self.errors);
        for (error, row) in self.errors.iter_mut().zip(&constraints.rows) {
            *error -= row.law.target;
        }
        accelerate(sparsity, mass_matrix, &self.acceleration, &mut self.spare);
        for (spare, applied) in self.spare.iter_mut().zip(applied.iter()) {
            *spare = applied - *spare;
        }

        for _ in 0..MOST_ROUNDS {
            mass_matrix.clone_into(&mut self.hessian);
            respond(
                constraints,
                cones,
                &self.errors,
                &mut self.efforts,
                |a, b, value| {
                    add_product(constraints, [a, b], value, sparsity, &mut self.hessian);
                },
            );
            self.direction.clone_from(&self.spare);
            apply(constraints, &self.efforts, &mut self.direction);
            let direction = &mut self.direction;
            sparsity.solve_sum(&self.hessian, &mut self.addend, direction);
            let size = dot(&self.acceleration, &self.acceleration).sqrt();
            let is_moving = dot(direction, direction).sqrt() > SETTLED * (1.0 + size);
            if !is_moving {
                break;
            }
            project(constraints, &self.direction, &mut self.changes);
            accelerate(sparsity, mass_matrix, &self.direction, &mut self.taken);
            let share = self.line_search(constraints, cones);
            add(&mut self.acceleration, share, &self.direction);
            add(&mut self.errors, share, &self.changes);
            add(&mut self.spare, -share, &self.taken);
        }
        apply(constraints, &self.efforts, applied);
    }

    /// The share of `direction` at which the cost stops falling. Leaves the efforts there.
    fn line_search(&mut self, constraints: &Constraints<f64>, cones: &[EllipticCone]) -> f64 {
        let pull = dot(&self.direction, &self.spare);
        let inertia = dot(&self.direction, &self.taken);
        let first_slope = (pull + dot(&self.efforts, &self.changes)).abs();
        let (mut share, mut low, mut high) = (1.0, 0.0, f64::INFINITY);
        for _ in 0..MOST_LINE_ROUNDS {
            self.trial.clone_from(&self.errors);
            add(&mut self.trial, share, &self.changes);
            let mut curvature = inertia;
            respond(
                constraints,
                cones,
                &self.trial,
                &mut self.efforts,
                |a, b, value| {
                    curvature += value * self.changes[a] * self.changes[b];
                },
            );
            let slope = share * inertia - pull - dot(&self.efforts, &self.changes);
            let is_sloped = slope.abs() > 1e-4 * first_slope;
            if !is_sloped {
                break;
            }
            *(if slope < 0.0 { &mut low } else { &mut high }) = share;
            let next = share - slope / curvature;
            share = if low < next && next < high {
                next
            } else {
                low.midpoint(high.min(4.0 * share))
            };
        }
        share
    }
}
