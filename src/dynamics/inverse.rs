//! The efforts that a known motion takes, and the mass matrix.

use std::ops::Range;

use nalgebra::DMatrix;

use super::base::BaseInstant;
use super::coefficients::{Coefficients, Row, pack, rows};
use super::control::Gains;
use super::math::{InstructionSet, LaneJob, Real, differentiate, map_columns};
use super::mechanism::{Firmware, Mechanism};
use super::output::{Block, Efforts, in_blocks};
use super::rigid::RigidBodies;
use crate::model::Articulation;
use crate::model::ParameterType::{JointArmature, JointFriction, JointViscousFriction};

/// The joint-space mass matrix at `positions`, armature included, in the order of the joints.
pub fn mass_matrix(robot: &Articulation, positions: &[f64]) -> DMatrix<f64> {
    let size = robot.joints.len();
    let mut matrix = DMatrix::zeros(size, size);
    for limb in Mechanism::limbs(robot, &vec![None; size], Firmware::plain(robot)) {
        let joints: Vec<usize> = limb.joints().collect();
        let rows = rows(&limb, robot, &robot.gravity);
        let own: Vec<f64> = joints.iter().map(|&joint| positions[joint]).collect();
        let mut bodies = RigidBodies::new((), &limb, &rows);
        bodies.update(&limb, &rows, &own, &vec![0.0; own.len()]);
        for (row, column, place) in limb.sparsity.places() {
            matrix[(joints[row], joints[column])] = bodies.mass_matrix[place];
            matrix[(joints[column], joints[row])] = bodies.mass_matrix[place];
        }
    }
    matrix
}

/// Tables with a row per sample and a column per node.
#[derive(Clone, Debug, Default)]
pub struct Motion {
    pub position: Vec<f64>,
    pub velocity: Vec<f64>,
    pub acceleration: Vec<f64>,
    /// The share of Coulomb friction that acts, from −1 to 1. Only actuator efforts need it.
    pub direction: Vec<f64>,
    /// Usually empty. With position targets, the output is what the actuators' gains leave unexplained.
    pub command: Vec<f64>,
    /// The velocity targets that go with those.
    pub velocity_command: Vec<f64>,
    /// A [`BaseInstant`]'s numbers for each sample. Empty for a base that stands still.
    pub base: Vec<f64>,
    /// The nodes of loops that have no actuator, so that others supply what they need.
    pub passive: Vec<usize>,
    /// For each sample and each of those, how far it moves per unit of each node.
    pub transmission: Vec<f64>,
}

impl Motion {
    pub fn of_positions(time: &[f64], size: usize, position: Vec<f64>) -> Self {
        let velocity = map_columns(&position, size, |column| differentiate(time, column));
        Self {
            acceleration: map_columns(&velocity, size, |column| differentiate(time, column)),
            position,
            velocity,
            ..Self::default()
        }
    }

    /// The efforts of one candidate, as a table.
    pub fn effort_table(
        &self,
        mechanism: &Mechanism,
        kind: Efforts,
        candidate: &Coefficients,
    ) -> Vec<f64> {
        let mut table = Vec::with_capacity(self.position.len());
        let samples = 0..self.position.len() / mechanism.size();
        let candidates = std::slice::from_ref(candidate);
        self.efforts(mechanism, samples, kind, candidates, &mut |block| {
            table.extend(block.values.iter().step_by(block.stride));
        });
        table
    }

    /// Hands `receive` one output per sample and node: the effort that the motion takes.
    pub fn efforts(
        &self,
        mechanism: &Mechanism,
        samples: Range<usize>,
        efforts: Efforts,
        candidates: &[Coefficients],
        receive: &mut dyn FnMut(Block),
    ) {
        InstructionSet::current().run(InverseDynamics {
            motion: self,
            mechanism,
            samples,
            efforts,
            candidates,
            receive,
        });
    }
}

/// Computes the efforts of one sample after another for one group of lanes.
pub(super) struct Inverter<R> {
    rows: Vec<Row<R>>,
    bodies: RigidBodies<R>,
    state: [Vec<R>; 3],
}

impl<R: Real> Inverter<R> {
    pub fn new(token: R::Token, mechanism: &Mechanism, rows: Vec<Row<R>>) -> Self {
        let zeros = vec![R::splat(token, 0.0); rows.len()];
        Self {
            bodies: RigidBodies::new(token, mechanism, &rows),
            rows,
            state: [(); 3].map(|()| zeros.clone()),
        }
    }

    #[inline(always)]
    pub fn update(&mut self, mechanism: &Mechanism, motion: &Motion, sample: usize, kind: Efforts) {
        let (size, token) = (mechanism.size(), self.state[0][0].token());
        let tables = [&motion.position, &motion.velocity, &motion.acceleration];
        for (state, table) in self.state.iter_mut().zip(tables) {
            for (lanes, &value) in state.iter_mut().zip(&table[sample * size..]) {
                *lanes = R::splat(token, value);
            }
        }
        let ([position, velocity, acceleration], rows) = (&self.state, &self.rows[..]);
        if !motion.base.is_empty() {
            let base = BaseInstant::of_numbers(&motion.base[sample * BaseInstant::WIDTH..]);
            self.bodies.follow_base(rows, &base);
        }
        self.bodies.place(mechanism, rows, position);
        (self.bodies).inverse_dynamics(mechanism, rows, velocity, acceleration);
        let effort = &mut self.bodies.efforts[..size];
        if kind == Efforts::Actuator {
            for (index, row) in rows.iter().enumerate() {
                let direction = motion.direction[sample * size + index];
                effort[index] = (effort[index] + row[JointFriction].times(direction))
                    .plus_product(row[JointViscousFriction], velocity[index])
                    .plus_product(row[JointArmature], acceleration[index])
                    - row.spring_effort(position[index]);
            }
        }
        for (row, &node) in motion.passive.iter().enumerate() {
            let needed = std::mem::replace(&mut effort[node], R::splat(token, 0.0));
            let ratios = &motion.transmission[(sample * motion.passive.len() + row) * size..];
            for (effort, &ratio) in effort.iter_mut().zip(ratios) {
                *effort += needed.times(ratio);
            }
        }
        // What a follower needs comes from its leader's actuator.
        for mimic in mechanism.mimics.iter().rev() {
            effort[mimic.leader] += effort[mimic.follower].times(mimic.ratio);
            effort[mimic.follower] = R::splat(token, 0.0);
        }
        let commands = motion.command.iter().skip(sample * size);
        for (index, (node, &command)) in mechanism.nodes.iter().zip(commands).enumerate() {
            if let Some(actuator) = &node.joint.actuator {
                let gains = Gains::of_joint(actuator, &rows[index]);
                let error = R::splat(token, command) - position[index];
                let target = R::splat(token, motion.velocity_command[sample * size + index]);
                let excess = velocity[index] - target;
                effort[index] = -gains.add_feedback(-effort[index], error, excess);
            }
        }
    }

    /// Of each node, after [`Self::update`].
    #[inline(always)]
    pub fn efforts(&self) -> &[R] {
        &self.bodies.efforts
    }
}

struct InverseDynamics<'a> {
    motion: &'a Motion,
    mechanism: &'a Mechanism,
    samples: Range<usize>,
    efforts: Efforts,
    candidates: &'a [Coefficients],
    receive: &'a mut dyn FnMut(Block),
}

impl LaneJob for InverseDynamics<'_> {
    type Output = ();

    fn run<R: Real + 'static>(self, token: R::Token) {
        let mechanism = self.mechanism;
        let mut groups: Vec<Inverter<R>> = (self.candidates.chunks(R::LANES))
            .map(|group| Inverter::new(token, mechanism, pack(token, group)))
            .collect();
        let (count, stride) = (groups.len(), groups.len() * R::LANES);
        let mut fill = |group: usize, samples: Range<usize>, values: &mut [f64]| {
            let inverter = &mut groups[group];
            R::scope(
                token,
                #[inline(always)]
                || {
                    let mut at = group * R::LANES;
                    for sample in samples {
                        inverter.update(mechanism, self.motion, sample, self.efforts);
                        for effort in inverter.efforts() {
                            effort.store(&mut values[at..]);
                            at += stride;
                        }
                    }
                },
            );
        };
        in_blocks(
            self.samples,
            mechanism.size(),
            count,
            R::LANES,
            &mut fill,
            self.receive,
        );
    }
}
