//! The numbers in which candidates differ, laid out for the kernel.

use std::array::from_fn;
use std::ops::{Index, IndexMut};

use nalgebra::{Isometry3, Vector3};

use super::math::{Body, PointMass, Real, UNBOUNDED, Vec3};
use super::mechanism::{Mechanism, Node, welded};
use super::softness::Spring;
use crate::model::{Articulation, Bounds, ParameterType, Subject};

/// Where each type of parameter starts among a joint's values. Types that belong to no joint
/// share the last place, which holds zero.
const PLACES: [usize; ParameterType::ALL.len()] = places().0;
const JOINT_VALUES: usize = places().1 + 1;

const fn places() -> ([usize; ParameterType::ALL.len()], usize) {
    let (mut places, mut count) = ([usize::MAX; ParameterType::ALL.len()], 0);
    let mut index = 0;
    while index < places.len() {
        let row = ParameterType::ALL[index].row();
        if matches!(row.subject, Subject::Joint) {
            places[index] = count;
            count += row.components.len();
        }
        index += 1;
    }
    while index > 0 {
        index -= 1;
        if places[index] == usize::MAX {
            places[index] = count;
        }
    }
    (places, count)
}

/// Every value of the parameter table that a joint owns; zero where this joint has no place for it.
#[derive(Clone, Copy)]
struct JointValues<R>([R; JOINT_VALUES]);

impl<R: Default> Default for JointValues<R> {
    fn default() -> Self {
        Self(from_fn(|_| R::default()))
    }
}

/// One node's coefficients, in the model's units. `row[kind]` is a parameter of its joint, and
/// the fields are what is derived from parameters, or from the rest of the candidate.
#[derive(Clone, Copy, Default)]
pub(super) struct Row<R> {
    parameters: JointValues<R>,
    /// All links that move with the node, in its frame.
    pub body: Body<R>,
    /// The part of the body that gravity does not act on.
    pub lifted: PointMass<R>,
    /// For a node without a parent: against gravity, m/s², in the frame that it is mounted in.
    pub up: Vec3<R>,
    /// The frame's angle about z, or its distance along z, where the encoder reads zero.
    pub origin: R,
    pub effort_range: [R; 2],
    /// Not always a whole number.
    pub delay_steps: R,
    /// The share of a lag's activation that a substep leaves.
    pub lag_memory: R,
    /// The weight of MuJoCo's friction constraint, per unit of the joint's inertia.
    pub friction_weight: R,
    /// The rate at which that constraint takes speed away, 1/s.
    pub friction_damping: R,
}

impl<R: Copy> Row<R> {
    /// Visits every number, always in the same order.
    pub fn map<S>(&self, change: &mut dyn FnMut(R) -> S) -> Row<S> {
        Row {
            parameters: JointValues(self.parameters.0.map(&mut *change)),
            body: self.body.map(change),
            lifted: self.lifted.map(change),
            up: self.up.map(change),
            origin: change(self.origin),
            effort_range: self.effort_range.map(&mut *change),
            delay_steps: change(self.delay_steps),
            lag_memory: change(self.lag_memory),
            friction_weight: change(self.friction_weight),
            friction_damping: change(self.friction_damping),
        }
    }

    /// The first `N` values of a parameter that has several.
    #[inline(always)]
    pub fn components<const N: usize>(&self, kind: ParameterType) -> [R; N] {
        let place = |component: usize| (PLACES[kind as usize] + component).min(JOINT_VALUES - 1);
        from_fn(|component| self.parameters.0[place(component)])
    }
}

impl<R> Index<ParameterType> for Row<R> {
    type Output = R;

    #[inline(always)]
    fn index(&self, kind: ParameterType) -> &R {
        &self.parameters.0[PLACES[kind as usize]]
    }
}

impl<R> IndexMut<ParameterType> for Row<R> {
    fn index_mut(&mut self, kind: ParameterType) -> &mut R {
        &mut self.parameters.0[PLACES[kind as usize]]
    }
}

impl<R: Real> Row<R> {
    /// The kernel works in the encoder's coordinate, as the robot's own controller does. This is
    /// the asset's.
    #[inline(always)]
    pub fn joint_position(&self, reading: R) -> R {
        reading - self[ParameterType::EncoderOffset]
    }

    /// What the passive spring applies where the encoder has this reading.
    #[inline(always)]
    pub fn spring_effort(&self, reading: R) -> R {
        let [stiffness, rest] = self.components(ParameterType::JointSpring);
        (rest - self.joint_position(reading)) * stiffness
    }
}

/// One candidate for one mechanism: the numbers of one [`Row`] after another.
#[derive(Clone, Debug, PartialEq)]
pub struct Coefficients(Vec<f64>);

impl Coefficients {
    /// `robot` may differ from the one that `mechanism` was built from in any parameter's value,
    /// and in gravity.
    pub fn new(mechanism: &Mechanism, robot: &Articulation) -> Self {
        Self::of_rows(&rows(mechanism, robot, &robot.gravity), |value| value)
    }

    pub(super) fn of_rows<R: Copy>(rows: &[Row<R>], value: impl Fn(R) -> f64) -> Self {
        let mut values = Vec::with_capacity(rows.len() * size_of::<Row<f64>>() / size_of::<f64>());
        for row in rows {
            row.map(&mut |number| values.push(value(number)));
        }
        Self(values)
    }

    /// Each number less that of `other`.
    pub(super) fn less(&self, other: &Self) -> Self {
        Self(
            self.0
                .iter()
                .zip(&other.0)
                .map(|(own, other)| own - other)
                .collect(),
        )
    }

    pub fn values(&self) -> &[f64] {
        &self.0
    }
}

/// Puts one candidate in each lane. Spare lanes repeat the last.
pub(super) fn pack<R: Real>(token: R::Token, candidates: &[Coefficients]) -> Vec<Row<R>> {
    let Some(last) = candidates.last() else {
        return Vec::new();
    };
    let lanes: Vec<&[f64]> = (0..R::LANES)
        .map(|lane| candidates.get(lane).unwrap_or(last).values())
        .collect();
    let (template, mut at) = (Row::<()>::default(), 0);
    let mut rows = Vec::with_capacity(size_of_val(last.values()) / size_of::<Row<f64>>());
    while at < last.0.len() {
        rows.push(template.map(&mut |()| {
            at += 1;
            R::from_lanes(token, |lane| lanes[lane][at - 1])
        }));
    }
    rows
}

/// The rows of one candidate under `gravity`, m/s², world frame.
pub(super) fn rows(
    mechanism: &Mechanism,
    robot: &Articulation,
    gravity: &Vector3<f64>,
) -> Vec<Row<f64>> {
    let substep = mechanism.substep();
    let rows = mechanism.nodes.iter();
    rows.map(|node| row(node, robot, gravity, substep))
        .collect()
}

fn row(node: &Node, robot: &Articulation, gravity: &Vector3<f64>, substep: f64) -> Row<f64> {
    let finite = |value: f64| value.clamp(-UNBOUNDED, UNBOUNDED);
    let mut parameters = JointValues::default();
    let kinds = ParameterType::ALL.iter().filter(|kind| kind.is_of_joint());
    for (parameter, value) in kinds
        .flat_map(|kind| kind.on(node.index))
        .zip(&mut parameters.0)
    {
        *value = parameter.get(robot).map_or(0.0, finite);
    }

    let joint = &robot.joints[node.index];
    let actuator = joint.actuator.as_ref();
    let efforts = actuator.map_or(Bounds::NONE, |actuator| actuator.effort_range);
    let (body, lifted) = masses(robot, &node.links);
    let friction = Spring::new(&joint.friction_softness, 1.0, substep);
    Row {
        parameters,
        body,
        lifted,
        up: Vec3::splat((), &(node.from_world * -gravity)),
        origin: joint.kind.pick(node.turn, 0.0) - joint.encoder_offset,
        effort_range: [efforts.low, efforts.high].map(finite),
        delay_steps: actuator.map_or(0.0, |a| f64::from(a.delay_steps) + a.delay_fraction),
        lag_memory: actuator
            .and_then(|a| a.lag)
            .map_or(0.0, |lag| lag.memory(substep)),
        friction_weight: friction.weight_and_target(0.0, 0.0).0,
        friction_damping: friction.damping,
    }
}

/// The given links as one body, and the part of it that gravity does not act on.
pub(super) fn masses(
    robot: &Articulation,
    links: &[(usize, Isometry3<f64>)],
) -> (Body<f64>, PointMass<f64>) {
    let whole = welded(robot, links, |_| 1.0);
    let weighing = welded(robot, links, |link| robot.links[link].gravity_scale);
    let (first, tensor) = (
        whole.com * whole.mass,
        whole.tensor_about(&Vector3::zeros()),
    );
    let body = Body {
        mass: whole.mass,
        first: Vec3::splat((), &first),
        diagonal: Vec3::new(tensor.m11, tensor.m22, tensor.m33),
        product: Vec3::new(tensor.m23, tensor.m13, tensor.m12),
    };
    let lifted = PointMass {
        mass: whole.mass - weighing.mass,
        first: Vec3::splat((), &(first - weighing.com * weighing.mass)),
    };
    (body, lifted)
}
