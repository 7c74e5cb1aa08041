//! Finds the accelerations that trade the constraints against free motion, by Newton's method.
//! The cost is convex, so there is one answer, and it is the one that MuJoCo's solvers approach.

use super::constraints::Constraints;
use super::tree::Tree;

const MOST_ROUNDS: usize = 100;
const MOST_LINE_ROUNDS: usize = 60;
/// A step that changes no acceleration by more than this, relatively, is the last.
const SETTLED: f64 = 1e-10;

#[derive(Default)]
pub(super) struct Solver {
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
    zeros: Vec<f64>,
    scratch: Vec<f64>,
}

/// `out = mass matrix · vector`
fn accelerate(tree: &Tree, vector: &[f64], out: &mut Vec<f64>) {
    out.clear();
    out.resize(vector.len(), 0.0);
    for (row, column, place) in tree.sparsity.places() {
        out[row] += tree.mass_matrix[place] * vector[column];
        if row != column {
            out[column] += tree.mass_matrix[place] * vector[row];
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

impl Solver {
    /// Adds the constraints' efforts to the `applied` ones.
    pub fn solve(&mut self, tree: &Tree, constraints: &Constraints, applied: &mut [f64]) {
        self.efforts.resize(constraints.rows.len(), 0.0);
        if constraints.rows.is_empty() {
            return;
        }
        self.acceleration.resize(applied.len(), 0.0);
        self.zeros.resize(applied.len(), 0.0);
        self.scratch.resize(tree.mass_matrix.len(), 0.0);
        constraints.project(&self.acceleration, &mut self.errors);
        for (error, row) in self.errors.iter_mut().zip(&constraints.rows) {
            *error -= row.target;
        }
        accelerate(tree, &self.acceleration, &mut self.spare);
        for (spare, applied) in self.spare.iter_mut().zip(applied.iter()) {
            *spare = applied - *spare;
        }

        for _ in 0..MOST_ROUNDS {
            self.hessian.clone_from(&tree.mass_matrix);
            constraints.respond(&self.errors, &mut self.efforts, |a, b, value| {
                constraints.add_product([a, b], value, &tree.sparsity, &mut self.hessian);
            });
            self.direction.clone_from(&self.spare);
            constraints.apply(&self.efforts, &mut self.direction);
            let (scratch, direction) = (&mut self.scratch, &mut self.direction);
            (tree.sparsity).solve_sum(&self.hessian, &self.zeros, &[], scratch, direction);
            let size = dot(&self.acceleration, &self.acceleration).sqrt();
            let is_moving = dot(direction, direction).sqrt() > SETTLED * (1.0 + size);
            if !is_moving {
                break;
            }
            constraints.project(&self.direction, &mut self.changes);
            accelerate(tree, &self.direction, &mut self.taken);
            let share = self.line_search(constraints);
            add(&mut self.acceleration, share, &self.direction);
            add(&mut self.errors, share, &self.changes);
            add(&mut self.spare, -share, &self.taken);
        }
        constraints.apply(&self.efforts, applied);
    }

    /// The share of `direction` at which the cost stops falling. Leaves the efforts there.
    fn line_search(&mut self, constraints: &Constraints) -> f64 {
        let pull = dot(&self.direction, &self.spare);
        let inertia = dot(&self.direction, &self.taken);
        let first_slope = (pull + dot(&self.efforts, &self.changes)).abs();
        let (mut share, mut low, mut high) = (1.0, 0.0, f64::INFINITY);
        for _ in 0..MOST_LINE_ROUNDS {
            self.trial.clone_from(&self.errors);
            add(&mut self.trial, share, &self.changes);
            let mut curvature = inertia;
            constraints.respond(&self.trial, &mut self.efforts, |a, b, value| {
                curvature += value * self.changes[a] * self.changes[b];
            });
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
