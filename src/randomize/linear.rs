//! Means and normal distributions in the quantities that motion is linear in.

use std::collections::{BTreeMap, BTreeSet};

use nalgebra::{DMatrix, DVector, Matrix3, Vector3};
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::identify::Problem;
use crate::model::{Articulation, Inertia, Parameter, ParameterType, TENSOR_ENTRIES, Transform};

/// Plain draws that are tried before one is walked into what is possible.
const PLAIN_TRIES: usize = 8;
const SWEEPS: usize = 8;

/// `authored` with the mean of the units' `parameters`. A sum that the units agree on is kept, and
/// a mean of possible bodies is one.
pub fn mean_of_units(
    authored: &Articulation,
    units: &[Articulation],
    parameters: &BTreeSet<Parameter>,
) -> Articulation {
    let layout = Layout::of_any_values(parameters, authored);
    let mean = units
        .iter()
        .map(|unit| layout.read(unit))
        .sum::<DVector<f64>>()
        / units.len() as f64;
    let mut robot = authored.clone();
    parameters
        .iter()
        .for_each(|parameter| parameter.promote(&mut robot));
    layout.write(&mean, &mut robot);
    robot
}

/// Which quantities a vector holds: some values, and then ten numbers for each link.
struct Layout {
    /// Each with its bounds.
    values: Vec<(Parameter, [f64; 2])>,
    /// Each with its least mass, and the share by which its fitted moments are just impossible.
    links: Vec<(usize, f64, f64)>,
}

/// The second moments of a link's mass about its centre, kg·m².
fn moments(inertia: &Inertia) -> Matrix3<f64> {
    Matrix3::identity() * (inertia.tensor.trace() / 2.0) - inertia.tensor
}

/// From mass, first moments and the tensor about the link's origin.
fn inertia_of(numbers: &[f64]) -> Inertia {
    let mut body = Inertia {
        mass: numbers[0],
        com: Vector3::from_column_slice(&numbers[1..4]) / numbers[0],
        tensor: Matrix3::zeros(),
    };
    body.tensor = -body.tensor_about(&Vector3::zeros());
    for ((row, column), value) in TENSOR_ENTRIES.into_iter().zip(&numbers[4..]) {
        body.tensor[(row, column)] += value;
        body.tensor[(column, row)] = body.tensor[(row, column)];
    }
    body
}

impl Layout {
    /// Each parameter comes with its bounds.
    fn new(parameters: impl Iterator<Item = (Parameter, [f64; 2])>, robot: &Articulation) -> Self {
        let (mut values, mut links) = (BTreeMap::new(), BTreeSet::new());
        for (member, mut bounds) in parameters {
            if member.kind == ParameterType::JointStaticFriction {
                bounds = [0.0, f64::INFINITY];
            }
            let own = member.get(robot).unwrap_or(0.0);
            if member.kind.is_inertial() {
                links.insert(member.target);
            } else {
                values.insert(member, [bounds[0].min(own), bounds[1].max(own)]);
            }
        }
        let links = links.into_iter().map(|link| {
            let inertia = &robot.links[link].inertia;
            let thinnest = moments(inertia).symmetric_eigenvalues().min() / inertia.tensor.trace();
            (
                link,
                0.1 * inertia.mass,
                (-1.01 * thinnest).max(0.0) + 1e-12,
            )
        });
        Self {
            values: values.into_iter().collect(),
            links: links.collect(),
        }
    }

    fn of_any_values(parameters: &BTreeSet<Parameter>, robot: &Articulation) -> Self {
        let lowest = |own: Parameter| {
            if own.is_signed() {
                f64::NEG_INFINITY
            } else {
                0.0
            }
        };
        Self::new(
            parameters
                .iter()
                .map(|&own| (own, [lowest(own), f64::INFINITY])),
            robot,
        )
    }

    fn read(&self, robot: &Articulation) -> DVector<f64> {
        let values = self.values.iter();
        let mut numbers: Vec<f64> = values
            .map(|(own, _)| own.get(robot).unwrap_or(0.0))
            .collect();
        for &(link, ..) in &self.links {
            let inertia = &robot.links[link].inertia;
            let tensor = inertia.tensor_about(&Vector3::zeros());
            numbers.push(inertia.mass);
            numbers.extend((inertia.com * inertia.mass).iter());
            numbers.extend(TENSOR_ENTRIES.map(|entry| tensor[entry]));
        }
        numbers.into()
    }

    fn write(&self, numbers: &DVector<f64>, robot: &mut Articulation) {
        let (values, links) = numbers.as_slice().split_at(self.values.len());
        for ((parameter, _), &value) in self.values.iter().zip(values) {
            parameter.set(robot, value);
        }
        for (&(link, ..), numbers) in self.links.iter().zip(links.chunks(10)) {
            let (own, drawn) = (&mut robot.links[link].inertia, inertia_of(numbers));
            // A centre that does not vary must not be rewritten for its rounding.
            let stays = (drawn.com - own.com).norm() < 1e-9;
            let com = if stays { own.com } else { drawn.com };
            *own = Inertia { com, ..drawn };
        }
    }

    fn is_possible(&self, numbers: &DVector<f64>) -> bool {
        let (values, links) = numbers.as_slice().split_at(self.values.len());
        let is_body = |(&(_, lightest, slack), numbers): (&(usize, f64, f64), &[f64])| {
            let body = inertia_of(numbers);
            let thickened = moments(&body) + Matrix3::identity() * slack * body.tensor.trace();
            body.mass >= lightest && thickened.cholesky().is_some()
        };
        (self.values.iter().zip(values))
            .all(|((_, [low, high]), value)| (low..=high).contains(&value))
            && self.links.iter().zip(links.chunks(10)).all(is_body)
    }
}

/// A normal distribution over quantities that were fitted together, cut to what is possible.
pub struct Block {
    layout: Layout,
    centre: DVector<f64>,
    /// Takes independent standard normal numbers to deviations from the centre.
    factor: DMatrix<f64>,
}

impl Block {
    /// `covariance` is that of the problem's variables.
    pub fn new(problem: &Problem, covariance: DMatrix<f64>, widening: f64) -> Result<Self> {
        const DIFFERENCE: f64 = 1e-5;
        let point = problem.start();
        let (variables, robot) = (&problem.variables, problem.robot(&point));

        // With those nearest to a bound first, a triangular factor can move each off it alone.
        let room = |v: usize| match variables[v].transform {
            Transform::Logarithmic { .. } | Transform::Linear { .. } => {
                (point[v] - variables[v].low).min(variables[v].high - point[v])
                    / covariance[(v, v)].sqrt()
            }
            _ => f64::INFINITY,
        };
        let mut order: Vec<usize> = (0..point.len()).collect();
        order.sort_by(|&a, &b| room(a).total_cmp(&room(b)));
        let mut covariance = covariance.select_rows(&order).select_columns(&order);
        covariance.set_diagonal(&(covariance.diagonal() * (1.0 + 1e-12)));
        let Some(root) = covariance
            .cholesky()
            .filter(|root| root.l().sum().is_finite())
        else {
            return Diagnostic::error(
                Code::Randomize,
                "the run's uncertainty cannot be worked out",
            )
            .remedy("fit fewer parameters, or randomize with --scale")
            .fail();
        };

        let members = variables.iter().flat_map(|variable| {
            let bounds = [variable.low, variable.high].map(|at| variable.value(at));
            variable.members.iter().map(move |&member| (member, bounds))
        });
        let layout = Layout::new(members, &robot);
        let slope = |&v: &usize| {
            let [below, above] = [-DIFFERENCE, DIFFERENCE].map(|step| {
                let mut point = point.clone();
                // A delay cannot be read back below zero.
                point[v] = (point[v] + step).max(variables[v].low);
                (point[v], layout.read(&problem.robot(&point)))
            });
            (above.1 - below.1) / (above.0 - below.0)
        };
        let slopes: Vec<DVector<f64>> = order.iter().map(slope).collect();
        Ok(Self {
            centre: layout.read(&robot),
            factor: DMatrix::from_columns(&slopes) * root.l() * widening,
            layout,
        })
    }

    /// The distribution that one more unit comes from, given the `units` and their mean `centre`.
    pub fn of_units(
        centre: &Articulation,
        units: &[Articulation],
        parameters: &BTreeSet<Parameter>,
        widening: f64,
    ) -> Self {
        let layout = Layout::of_any_values(parameters, centre);
        let (centre, count) = (layout.read(centre), units.len() as f64);
        let deviations: Vec<_> = units
            .iter()
            .map(|unit| layout.read(unit) - &centre)
            .collect();
        // The sample's covariance, and that of its mean.
        let scale = ((1.0 + 1.0 / count) / (count - 1.0)).sqrt();
        Self {
            factor: DMatrix::from_columns(&deviations) * scale * widening,
            centre,
            layout,
        }
    }

    pub fn draw_into(&self, robot: &mut Articulation, random: &mut StdRng) {
        self.layout.write(&self.draw(random), robot);
    }

    fn draw(&self, random: &mut StdRng) -> DVector<f64> {
        let size = self.factor.ncols();
        let mut normal = || random.sample::<f64, _>(StandardNormal);
        for _ in 0..PLAIN_TRIES {
            let drawn = &self.centre + &self.factor * DVector::from_fn(size, |_, _| normal());
            if self.layout.is_possible(&drawn) {
                return drawn;
            }
        }
        // Metropolis within Gibbs: each number is drawn anew, and kept if the result is possible.
        let (mut numbers, mut drawn) = (vec![0.0; size], self.centre.clone());
        let mut tried = drawn.clone();
        for index in (0..SWEEPS).flat_map(|_| (0..size).rev()) {
            let number = normal();
            tried.copy_from(&drawn);
            tried.axpy(number - numbers[index], &self.factor.column(index), 1.0);
            if self.layout.is_possible(&tried) {
                numbers[index] = number;
                std::mem::swap(&mut drawn, &mut tried);
            }
        }
        drawn
    }
}
