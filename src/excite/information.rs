//! How much a closed-loop motion tells of the parameters: its Fisher information.

use std::ops::Range;

use nalgebra::{DMatrix, DMatrixView, DVector};

use super::knowledge::Knowledge;
use super::limb::{Limb, State};
use super::path::Path;
use crate::diagnostic::Result;
use crate::dynamics::{Coefficients, Efforts, Window};
use crate::identify::Signal;
use crate::model::Engine;

/// Information is kept apart for stretches of this many knots, so that one can be redone alone.
pub const SEGMENT: usize = 4;
/// s between the samples that are counted. The motion is too smooth for more to differ.
const SPACING: f64 = 0.01;
/// A combination of parameters is designed for if random motion tells this much of it, in units
/// of what its prior tells.
const SEEN: f64 = 1e-3;
/// The share of the prior that counts as known. With all of it, a design would give up on what
/// the data tells worst.
const PRIOR_SHARE: f64 = 1e-3;

/// What masses that are not selected count for, beside what is.
const MASSES_SHARE: f64 = 0.4;

/// Measures the information along some directions, each as long as its prior's deviation.
pub struct Gauge<'a> {
    limb: &'a Limb<'a>,
    /// The assumed robot, and then one that is nudged along each direction.
    candidates: Vec<Coefficients>,
    /// How many of the directions are of selected parameters. The rest are of masses.
    selected: usize,
    /// What a difference in each output is multiplied by.
    scales: Vec<f64>,
    /// What earlier recordings and the prior tell.
    pub known: DMatrix<f64>,
}

impl<'a> Gauge<'a> {
    /// Keeps only the combinations of parameters that the `experiments` show. Motion cannot tell
    /// many inertial values apart, and what stays unknown must not drown what can be learned.
    pub fn new(
        limb: &'a Limb<'a>,
        knowledge: &Knowledge,
        experiments: &[Vec<Path>],
    ) -> Result<Option<Self>> {
        let (selected, knowledge) = (knowledge.variables.len(), &knowledge.with_masses());
        let own = knowledge.variables_of(&limb.mechanism);
        let (own, masses) = own.split_at(own.partition_point(|&variable| variable < selected));
        // PhysX's friction switches, and only a longer nudge steps over that.
        let is_rough = limb.robot.stepping.engine == Engine::Physx;
        let nudges = if is_rough { [1e-3; 2] } else { [1e-6, 1e-4] };
        let all_axes = knowledge.axes();
        // Weakest first.
        let seen_among = |variables: &[usize]| -> Result<Vec<DVector<f64>>> {
            if variables.is_empty() {
                return Ok(Vec::new());
            }
            let axes = all_axes.select_columns(variables);
            let plain = Self::along(limb, knowledge, &axes, nudges[0]);
            let mut total = axes.tr_mul(&knowledge.earlier) * &axes;
            for paths in experiments {
                let segments = plain.segments(paths, 0..plain.count(paths), 0, &limb.rest)?;
                total = segments.iter().fold(total, |sum, segment| sum + segment);
            }
            if !total.sum().is_finite() {
                return Ok(Vec::new());
            }
            let eigen = total.symmetric_eigen();
            let (told, most) = (&eigen.eigenvalues, eigen.eigenvalues.max());
            let least = SEEN.max(most * nudges[0].powi(2)).min(most);
            let mut seen: Vec<usize> = (0..told.len()).filter(|&k| told[k] >= least).collect();
            seen.sort_by(|&a, &b| told[a].total_cmp(&told[b]));
            Ok(seen
                .into_iter()
                .map(|k| &axes * eigen.eigenvectors.column(k))
                .collect())
        };
        let (own, mut masses) = (seen_among(own)?, seen_among(masses)?);
        if own.is_empty() {
            return Ok(None);
        }
        // The better half looks after itself.
        masses.truncate(masses.len() / 2);
        let selected = own.len();
        let directions = DMatrix::from_columns(&[own, masses].concat());
        Ok(Some(Self {
            selected,
            ..Self::along(limb, knowledge, &directions, nudges[1])
        }))
    }

    /// What a design lowers, given all that is known with it.
    pub fn uncertainty(&self, information: &DMatrix<f64>) -> f64 {
        let of = |own: Range<usize>| match own.is_empty() {
            true => 0.0,
            false => uncertainty(information.view_range(own.clone(), own).into_owned()),
        };
        of(0..self.selected) + MASSES_SHARE * of(self.selected..information.nrows())
    }

    fn along(
        limb: &'a Limb<'a>,
        knowledge: &Knowledge,
        directions: &DMatrix<f64>,
        nudge: f64,
    ) -> Self {
        let mut robots = vec![knowledge.robot(&knowledge.point)];
        robots.extend(directions.column_iter().map(|direction| {
            let moves = knowledge.point.iter().zip(&direction);
            knowledge.robot(&moves.map(|(at, d)| at + nudge * d).collect::<Vec<_>>())
        }));
        let signals = 2 + usize::from(limb.experiment.efforts != Efforts::None);
        let spacing = limb.steps(SPACING).max(1) as f64 * limb.timestep();
        let scales = limb.joints.iter().flat_map(|&joint| {
            let all = [Signal::Position, Signal::Velocity, Signal::Torque].into_iter();
            all.take(signals)
                .map(move |signal| (knowledge.precision(joint, signal) * spacing).sqrt() / nudge)
        });
        let size = directions.ncols();
        Self {
            limb,
            candidates: limb.candidates(&robots),
            selected: size,
            scales: scales.collect(),
            known: directions.tr_mul(&knowledge.earlier) * directions
                + DMatrix::identity(size, size) * PRIOR_SHARE,
        }
    }

    pub fn assumed(&self) -> &Coefficients {
        &self.candidates[0]
    }

    pub fn lanes(&self) -> usize {
        self.candidates.len()
    }

    /// The number of segments in a trajectory.
    pub fn count(&self, paths: &[Path]) -> usize {
        paths[0].knots().div_ceil(SEGMENT)
    }

    /// The information in some segments, for a replay that begins at `start` `lead_in` steps before.
    pub fn segments(
        &self,
        paths: &[Path],
        segments: Range<usize>,
        lead_in: usize,
        start: &State,
    ) -> Result<Vec<DMatrix<f64>>> {
        let (limb, size) = (self.limb, self.lanes() - 1);
        let edge = |segment: usize| limb.step_at((segment * SEGMENT).min(paths[0].knots()));
        let first = edge(segments.start) as isize - lead_in as isize;
        let steps = first..edge(segments.end) as isize + 1;
        let schedule = limb.schedule(&limb.commands(paths), steps, start)?;
        let window = Window {
            first_output: lead_in,
            ..Window::whole(&schedule, limb.experiment.efforts)
        };
        let every = limb.steps(SPACING).max(1);
        let (mut found, mut slopes) = (Vec::new(), Vec::new());
        window.replay_for_derivatives(&self.candidates, &mut |block| {
            let rows = block.values.chunks(self.scales.len() * block.stride);
            for (sample, rows) in block.samples.clone().zip(rows) {
                let step = (first + sample as isize) as usize;
                if step == edge(segments.start + found.len() + 1) {
                    let count = slopes.len() / size;
                    let columns = DMatrixView::from_slice(&slopes, size, count);
                    found.push(columns * columns.transpose());
                    slopes.clear();
                }
                if step.is_multiple_of(every) {
                    let measured = rows.chunks(block.stride).zip(&self.scales);
                    for (row, scale) in measured.filter(|(_, scale)| **scale > 0.0) {
                        slopes.extend(row[1..=size].iter().map(|value| (value - row[0]) * scale));
                    }
                }
            }
        });
        Ok(found)
    }
}

/// The logarithms of the arithmetic and of the geometric mean of the
/// variances that `information` leaves. The first alone would serve only the worst parameter, and
/// the second alone would give that one up for the others.
fn uncertainty(information: DMatrix<f64>) -> f64 {
    let size = information.nrows();
    let Some(factor) = information.cholesky() else {
        return f64::INFINITY;
    };
    let mut inverse = DMatrix::identity(size, size);
    factor
        .l_dirty()
        .solve_lower_triangular_unchecked_mut(&mut inverse);
    let value = (inverse.norm_squared() / size as f64).ln() - factor.ln_determinant() / size as f64;
    if value.is_finite() {
        value
    } else {
        f64::INFINITY
    }
}
