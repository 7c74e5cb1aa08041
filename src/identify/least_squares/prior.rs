//! The prior's cost: each variable near its own mean, and each family's members near each other.
//!
//! A family's spread follows Student's t, so that data which tells its members apart overrules it.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};

use crate::identify::parameters::Variable;
use crate::model::Parameter;
use crate::signal::mean;

/// Of that distribution: the family's usual spread counts as much as this many members.
const DEGREES_OF_FREEDOM: f64 = 4.0;

/// One family at one point.
struct Scatter {
    /// Each member's index, its distance from the family's mean, and that distance's derivative.
    members: Vec<(usize, f64, f64)>,
    /// The usual variance between members.
    variance: f64,
}

impl Scatter {
    fn all(variables: &[Variable], point: &[f64]) -> impl Iterator<Item = Self> {
        let mut families: BTreeMap<Parameter, Self> = BTreeMap::new();
        for (index, (variable, &at)) in variables.iter().zip(point).enumerate() {
            if let Some(family) = variable.family {
                let (place, slope) = variable.in_family(&family, at);
                let empty = || Self {
                    members: Vec::new(),
                    variance: family.deviation.powi(2),
                };
                families
                    .entry(family.founder)
                    .or_insert_with(empty)
                    .members
                    .push((index, place, slope));
            }
        }
        families.into_values().map(|mut family| {
            let centre = mean(family.members.iter().map(|member| member.1));
            family
                .members
                .iter_mut()
                .for_each(|member| member.1 -= centre);
            family
        })
    }

    fn squares(&self) -> f64 {
        self.members.iter().map(|member| member.1 * member.1).sum()
    }

    fn count(&self) -> f64 {
        DEGREES_OF_FREEDOM + self.members.len() as f64 - 1.0
    }

    fn cost(&self) -> f64 {
        0.5 * self.count() * (self.squares() / (DEGREES_OF_FREEDOM * self.variance)).ln_1p()
    }

    /// The variance between members, as the usual one and these members give it together.
    fn found_variance(&self) -> f64 {
        (DEGREES_OF_FREEDOM * self.variance + self.squares()) / self.count()
    }
}

pub fn prior_cost(variables: &[Variable], point: &[f64]) -> f64 {
    let own = variables.iter().zip(point);
    let own = own.map(|(v, at)| 0.5 * ((at - v.prior_mean) / v.prior_deviation).powi(2));
    own.chain(Scatter::all(variables, point).map(|family| family.cost()))
        .sum()
}

/// The prior's part of the normal equations.
#[derive(Clone, Debug)]
pub struct PriorEquations {
    /// The inverse of its covariance.
    pub precision: DMatrix<f64>,
    pub gradient: DVector<f64>,
}

impl PriorEquations {
    /// Of [`prior_cost`].
    pub fn at(variables: &[Variable], point: &[f64]) -> Self {
        let deviations: Vec<f64> = variables.iter().map(|own| own.prior_deviation).collect();
        let mut equations = Self::independent(variables, point, &deviations);
        for family in Scatter::all(variables, point) {
            equations.add(&family, family.found_variance());
        }
        equations
    }

    /// Each variable by itself, with the given deviation about its prior's mean.
    pub fn independent(variables: &[Variable], point: &[f64], deviations: &[f64]) -> Self {
        let precisions = DVector::from_fn(point.len(), |v, _| deviations[v].powi(-2));
        Self {
            gradient: DVector::from_fn(point.len(), |v, _| {
                (point[v] - variables[v].prior_mean) * precisions[v]
            }),
            precision: DMatrix::from_diagonal(&precisions),
        }
    }

    /// Adds the families, none tighter than usual: members that only the prior drew together are
    /// no evidence that they are alike. They narrow the distribution, and do not move it.
    pub fn with_families(mut self, variables: &[Variable], point: &[f64]) -> Self {
        let gradient = self.gradient.clone();
        for family in Scatter::all(variables, point) {
            self.add(&family, family.found_variance().max(family.variance));
        }
        self.gradient = gradient;
        self
    }

    fn add(&mut self, family: &Scatter, variance: f64) {
        let share = 1.0 / family.members.len() as f64;
        for &(row, distance, slope) in &family.members {
            self.gradient[row] += distance * slope / variance;
            for &(column, _, other) in &family.members {
                let centring = f64::from(u8::from(row == column)) - share;
                self.precision[(row, column)] += centring * slope * other / variance;
            }
        }
    }

    /// Only the given variables, with the others held.
    pub fn of(&self, kept: &[usize]) -> Self {
        Self {
            precision: submatrix(&self.precision, kept),
            gradient: self.gradient.select_rows(kept),
        }
    }
}

/// The given rows and the same columns.
pub fn submatrix(matrix: &DMatrix<f64>, kept: &[usize]) -> DMatrix<f64> {
    let (values, height) = (matrix.as_slice(), matrix.nrows());
    let entries = kept
        .iter()
        .flat_map(|column| kept.iter().map(move |row| values[column * height + row]));
    DMatrix::from_iterator(kept.len(), kept.len(), entries)
}
