//! The efforts that a known motion takes, and the mass matrix.

use std::ops::Range;

use nalgebra::DMatrix;
use rayon::prelude::*;

use super::coefficients::{Coefficients, Row, pack, slot};
use super::lanes::{InstructionSet, LaneJob};
use super::mechanism::{Firmware, Mechanism};
use super::real::Real;
use super::rigid::Rigid;
use super::rollout::{Block, Efforts, in_blocks};
use super::schedule::differentiate;
use crate::model::Articulation;

/// The joint-space mass matrix at `positions`, armature included, in the order of the joints.
pub fn mass_matrix(robot: &Articulation, positions: &[f64]) -> DMatrix<f64> {
    let size = robot.joints.len();
    let mut matrix = DMatrix::zeros(size, size);
    for limb in Mechanism::limbs(robot, &vec![None; size], Firmware::plain(robot)) {
        let joints: Vec<usize> = limb.joints().collect();
        let rows = Coefficients::new(&limb, robot).0;
        let own: Vec<f64> = joints.iter().map(|&joint| positions[joint]).collect();
        let mut rigid = Rigid::<f64>::new((), &limb);
        rigid.place(&limb, &rows, &own);
        rigid.update_mass_matrix(&limb, &rows);
        for (row, column, place) in limb.sparsity.places() {
            matrix[(joints[row], joints[column])] = rigid.mass_matrix[place];
            matrix[(joints[column], joints[row])] = rigid.mass_matrix[place];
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
    /// Usually empty. With position commands, the output is what the gains leave unexplained.
    pub command: Vec<f64>,
}

/// Applies `change` to each column of a table that has `size` of them.
pub fn map_columns(
    table: &[f64],
    size: usize,
    change: impl Fn(&[f64]) -> Vec<f64> + Sync,
) -> Vec<f64> {
    let columns: Vec<Vec<f64>> = (0..size)
        .into_par_iter()
        .map(|node| {
            change(
                &table[node..]
                    .iter()
                    .step_by(size)
                    .copied()
                    .collect::<Vec<_>>(),
            )
        })
        .collect();
    (0..columns[0].len())
        .flat_map(|sample| columns.iter().map(move |column| column[sample]))
        .collect()
}

impl Motion {
    pub fn of_positions(time: &[f64], size: usize, position: Vec<f64>) -> Self {
        let velocity = map_columns(&position, size, |column| differentiate(time, column));
        Self {
            acceleration: map_columns(&velocity, size, |column| differentiate(time, column)),
            position,
            velocity,
            direction: Vec::new(),
            command: Vec::new(),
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
    rigid: Rigid<R>,
    state: [Vec<R>; 3],
    pub effort: Vec<R>,
}

impl<R: Real> Inverter<R> {
    pub fn new(mechanism: &Mechanism, rows: Vec<Row<R>>) -> Self {
        let zeros = vec![rows[0][0].like(0.0); rows.len()];
        Self {
            rigid: Rigid::new(zeros[0].token(), mechanism),
            rows,
            state: [(); 3].map(|()| zeros.clone()),
            effort: zeros,
        }
    }

    #[inline(always)]
    pub fn update(&mut self, mechanism: &Mechanism, motion: &Motion, sample: usize, kind: Efforts) {
        let (size, token) = (mechanism.size(), self.effort[0].token());
        let tables = [&motion.position, &motion.velocity, &motion.acceleration];
        for (state, table) in self.state.iter_mut().zip(tables) {
            for (lanes, &value) in state.iter_mut().zip(&table[sample * size..]) {
                *lanes = R::splat(token, value);
            }
        }
        let ([position, velocity, acceleration], rows) = (&self.state, &self.rows[..]);
        let effort = &mut self.effort[..];
        self.rigid.place(mechanism, rows, position);
        (self.rigid).inverse_dynamics(mechanism, rows, velocity, Some(acceleration), effort);
        if kind == Efforts::Actuator {
            for (index, (node, row)) in mechanism.nodes.iter().zip(rows).enumerate() {
                let direction = motion.direction[sample * size + index];
                let rest = row[slot::ZERO] + R::splat(token, node.joint.spring_rest);
                effort[index] = (effort[index] + row[slot::FRICTION].times(direction))
                    .plus_product(row[slot::VISCOUS], velocity[index])
                    .plus_product(row[slot::ARMATURE], acceleration[index])
                    + (position[index] - rest).times(node.joint.spring_stiffness);
            }
        }
        // What a follower needs comes from its leader's actuator.
        for mimic in mechanism.mimics.iter().rev() {
            effort[mimic.leader] += effort[mimic.follower].times(mimic.ratio);
            effort[mimic.follower] = R::splat(token, 0.0);
        }
        for (index, &command) in motion
            .command
            .iter()
            .skip(sample * size)
            .take(size)
            .enumerate()
        {
            let (row, error) = (&rows[index], R::splat(token, command) - position[index]);
            effort[index] = (effort[index].minus_product(row[slot::STIFFNESS], error))
                .plus_product(row[slot::DAMPING], velocity[index]);
        }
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

    fn run<R: Real>(self, token: R::Token) {
        let mechanism = self.mechanism;
        let mut groups: Vec<Inverter<R>> = (self.candidates.chunks(R::LANES))
            .map(|group| Inverter::new(mechanism, pack(token, group)))
            .collect();
        let stride = groups.len() * R::LANES;
        let fill = |group: usize, samples: Range<usize>, values: &mut [f64]| {
            let inverter = &mut groups[group];
            R::scope(
                token,
                #[inline(always)]
                || {
                    let mut at = group * R::LANES;
                    for sample in samples {
                        inverter.update(mechanism, self.motion, sample, self.efforts);
                        for effort in &inverter.effort {
                            effort.store(&mut values[at..]);
                            at += stride;
                        }
                    }
                },
            );
        };
        in_blocks::<R>(self.samples, mechanism.size(), stride, fill, self.receive);
    }
}
