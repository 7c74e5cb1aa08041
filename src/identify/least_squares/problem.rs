//! A least-squares problem: variables, residual blocks, and the windows in which they are compared.
//!
//! A problem never changes. Other windows make another problem, and the noise is an argument.

use std::collections::BTreeSet;
use std::ops::Range;

use super::checkpoint::CheckpointCursor;
use super::weights::Weights;
use crate::diagnostic::{Diagnostic, Progress};
use crate::dynamics::Precision;
use crate::identify::experiment::divergence;
use crate::identify::parameters::{Variable, robot_at, robot_with};
use crate::identify::residual::{
    Coverage, Disturbance, ResidualBlock, ShootingWindow, Signal, window_without,
};
use crate::model::{Articulation, Domain, ParameterType};
use crate::signal::{deviation, mean, median, rms, white_noise_variance};

/// As a share of a signal's variation: an error below this is no sign of anything.
const NEGLIGIBLE: f64 = 2e-4;

/// Single precision will do for positions whose noise is at least this share of their size.
const NOISE_FOR_SINGLE: f64 = 50.0 * f32::EPSILON as f64;

/// One channel of one block, as the cost counts it.
#[derive(Clone, Debug)]
pub struct WeightedChannel {
    pub block: usize,
    pub signal: Signal,
    pub subject: usize,
    /// Zero if the channel is not compared.
    pub emphasis: f64,
    /// The samples that the windows compare.
    pub count: f64,
    /// The variance of the sensor's own noise, which is all that a perfect fit would leave.
    pub sensor_variance: f64,
    /// The standard deviation of what was measured.
    pub variation: f64,
    /// A variance that is as good as zero.
    pub floor: f64,
    /// Its noise hides the rounding of single precision.
    pub bears_single_precision: bool,
}

/// A candidate's sum of squared residuals for each channel; infinite if it diverged.
pub type Errors = Vec<f64>;

#[derive(Clone)]
pub struct Problem<'a> {
    /// The robot that points are applied to.
    pub base: Articulation,
    pub variables: Vec<Variable>,
    pub blocks: Vec<&'a ResidualBlock<'a>>,
    pub channels: Vec<WeightedChannel>,
    pub weights: Weights,
    pub coverage: Coverage,
    /// Of the replays of blocks that bear it.
    pub precision: Precision,
    /// Each with the index of its block.
    pub windows: Vec<(usize, ShootingWindow)>,
    /// What no window compares.
    pub disturbances: Vec<Disturbance>,
    pub progress: &'a Progress,
    pub cursor: CheckpointCursor<'a>,
}

impl<'a> Problem<'a> {
    pub fn new(
        base: Articulation,
        variables: Vec<Variable>,
        blocks: Vec<&'a ResidualBlock<'a>>,
        weights: Weights,
        coverage: Coverage,
        progress: &'a Progress,
    ) -> Self {
        let mut channels = Vec::new();
        for (index, block) in blocks.iter().enumerate() {
            let floor = (1e-7 * rms(block.measured.iter().copied()))
                .max(1e-9)
                .powi(2);
            let only_torque = block.channels.iter().all(|c| c.signal == Signal::Torque);
            channels.extend(block.channels.iter().enumerate().map(|(column, channel)| {
                let weight = if only_torque {
                    1.0
                } else {
                    weights.of(channel.signal)
                };
                let is_faulty =
                    channel.signal == Signal::Velocity && block.experiment.velocity_fault.is_some();
                let series = block.series(column);
                let variation = deviation(&series);
                let negligible = (NEGLIGIBLE * variation).powi(2);
                let noise = white_noise_variance(&series);
                WeightedChannel {
                    bears_single_precision: !channel.measured
                        || channel.signal != Signal::Position
                        || noise.sqrt() >= NOISE_FOR_SINGLE * rms(series.iter().copied()),
                    block: index,
                    signal: channel.signal,
                    subject: channel.subject,
                    emphasis: if channel.measured && !is_faulty {
                        weight * block.experiment.weight
                    } else {
                        0.0
                    },
                    count: 0.0,
                    sensor_variance: noise.max(negligible),
                    variation,
                    floor,
                }
            }));
        }
        let without_windows = Self {
            base,
            variables,
            blocks,
            channels,
            weights,
            coverage,
            precision: Precision::Double,
            windows: Vec::new(),
            disturbances: Vec::new(),
            progress,
            cursor: CheckpointCursor::default(),
        };
        without_windows.over(coverage)
    }

    /// Single precision suits a search or a comparison of models, and not the last digits of a fit.
    pub fn in_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    pub fn precision_of(&self, block: usize) -> Precision {
        let bears_single = self.blocks[block].mechanism().bears_single_precision()
            && self.channels[self.channels_of(block)]
                .iter()
                .all(|own| own.bears_single_precision);
        if bears_single {
            self.precision
        } else {
            Precision::Double
        }
    }

    /// The same problem, compared in other windows.
    pub fn over(&self, coverage: Coverage) -> Self {
        let integrates = |v: &Variable| v.kind() == ParameterType::JointIntegralGain;
        let mut windows = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            let joints = block.mechanism().joints();
            let mut actuators =
                joints.filter_map(|joint| self.base.joints[joint].actuator.as_ref());
            let remembers = self.variables.iter().any(integrates)
                || actuators.any(|a| a.has_state())
                || block.schedule.is_loose;
            let mut own = coverage.windows(block, remembers, self.share(block));
            let gaps = self
                .disturbances
                .iter()
                .map(|own| own.samples_in(block, &self.base));
            let gaps: Vec<Range<usize>> = gaps.filter(|gap| !gap.is_empty()).collect();
            if !gaps.is_empty() {
                own = own
                    .iter()
                    .flat_map(|window| window_without(window, &gaps, remembers))
                    .collect();
            }
            windows.extend(own.into_iter().map(|window| (index, window)));
        }
        Self {
            coverage,
            ..self.within(windows)
        }
    }

    /// The same problem on all of its coverage but these stretches.
    pub fn without(&self, disturbances: Vec<Disturbance>) -> Self {
        Self {
            disturbances,
            ..self.clone()
        }
        .over(self.coverage)
    }

    /// The same problem on evenly spread windows, which hold about so many s of each limb at most.
    pub fn thinned(&self, seconds: f64) -> Self {
        let share = seconds / self.duration();
        if share >= 1.0 {
            return self.clone();
        }
        let of_block = |own: &[(usize, ShootingWindow)]| -> Vec<_> {
            let count = (share * own.len() as f64).round().max(1.0) as usize;
            (0..count)
                .map(|k| own[(2 * k + 1) * own.len() / (2 * count)].clone())
                .collect()
        };
        self.within(
            self.windows
                .chunk_by(|a, b| a.0 == b.0)
                .flat_map(of_block)
                .collect(),
        )
    }

    /// The same problem on the beginning of each recording, so many s of each limb in all.
    pub fn beginnings(&self, seconds: f64) -> Self {
        let share = (seconds / self.duration()).min(1.0);
        let clipped = |(block, window): &(usize, ShootingWindow)| {
            let end = (share * self.blocks[*block].samples() as f64).ceil() as usize;
            let samples = window.samples.start..window.samples.end.min(end);
            (window.first_compared < samples.end)
                .then_some((*block, ShootingWindow { samples, ..*window }))
        };
        let begun = self.within(self.windows.iter().filter_map(clipped).collect());
        let covers_all = begun.channels.iter().all(|own| own.count > 0.0);
        if covers_all { begun } else { self.clone() }
    }

    /// The same problem on the first half of each window, which covers every part of the motion still.
    pub fn halved(&self) -> Self {
        let half = |(block, window): &(usize, ShootingWindow)| {
            let end =
                window.first_compared + (window.samples.end - window.first_compared).div_ceil(2);
            let samples = window.samples.start..end;
            (*block, ShootingWindow { samples, ..*window })
        };
        self.within(self.windows.iter().map(half).collect())
    }

    /// The same data, with only the variables at these indices. The others stay as in `base`.
    pub fn with_variables(&self, kept: &[usize]) -> Self {
        Self {
            base: self.base.clone(),
            variables: kept
                .iter()
                .map(|&index| self.variables[index].clone())
                .collect(),
            blocks: self.blocks.clone(),
            channels: self.channels.clone(),
            windows: self.windows.clone(),
            disturbances: self.disturbances.clone(),
            cursor: self.cursor.clone(),
            ..*self
        }
    }

    /// s that the windows compare, of the limb that has most.
    pub fn duration(&self) -> f64 {
        let seconds = |block: usize| {
            self.channels[self.channels_of(block).start].count * self.blocks[block].interval
        };
        let of_limb = |block: &&ResidualBlock| {
            (0..self.blocks.len())
                .filter(|&other| block.overlaps(self.blocks[other]))
                .map(seconds)
                .sum()
        };
        self.blocks.iter().map(of_limb).fold(0.0, f64::max)
    }

    /// The same problem, compared in exactly these windows.
    pub fn within(&self, windows: Vec<(usize, ShootingWindow)>) -> Self {
        let mut counts = vec![0; self.blocks.len()];
        for (block, window) in &windows {
            counts[*block] += window.samples.end - window.first_compared;
        }
        let mut problem = Self {
            windows,
            ..self.clone()
        };
        for channel in &mut problem.channels {
            channel.count = counts[channel.block] as f64;
        }
        problem
    }

    /// The block's share of the time in all the blocks of its limb.
    pub fn share(&self, block: &ResidualBlock) -> f64 {
        let same_limb = self.blocks.iter().filter(|other| block.overlaps(other));
        let total: f64 = same_limb
            .map(|other| other.experiment.recording.duration())
            .sum();
        block.experiment.recording.duration() / total
    }

    /// The joints that move in its blocks, ascending.
    pub fn joints(&self) -> Vec<usize> {
        let joints = self
            .blocks
            .iter()
            .flat_map(|block| block.mechanism().joints());
        joints.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The root mean square, over the measured channels of a signal, of their standard deviations.
    pub fn variation(&self, signal: Signal) -> f64 {
        let own = self
            .channels
            .iter()
            .filter(|own| own.signal == signal && own.emphasis > 0.0);
        rms(own.map(|channel| channel.variation))
    }

    /// The error for a `robot` whose replay diverges; `what` completes "… diverges".
    pub fn divergence(&self, what: &str, robot: &Articulation) -> Diagnostic {
        let experiment = self.blocks[0].experiment;
        divergence(
            what,
            &experiment.situate(robot.clone()),
            &experiment.recording,
        )
    }

    /// The signal whose error says most of a fit.
    pub fn primary_signal(&self) -> Signal {
        if self
            .blocks
            .iter()
            .all(|block| block.domain != Domain::Motion)
        {
            Signal::Torque
        } else if self.joints().is_empty() {
            Signal::EndEffectorPose
        } else {
            Signal::Position
        }
    }

    pub fn start(&self) -> Vec<f64> {
        self.variables
            .iter()
            .map(|variable| variable.start)
            .collect()
    }

    pub fn robot(&self, point: &[f64]) -> Articulation {
        robot_at(&self.variables, point, self.base.clone())
    }

    /// The robot at `values`, where a variable without one leaves its parameters as authored.
    pub fn partly_authored(&self, values: &[Option<f64>]) -> Articulation {
        let given = self.variables.iter().zip(values);
        robot_with(
            given.filter_map(|(variable, at)| Some((variable, (*at)?))),
            self.base.clone(),
        )
    }

    pub fn channels_of(&self, block: usize) -> Range<usize> {
        self.channels.partition_point(|c| c.block < block)
            ..self.channels.partition_point(|c| c.block <= block)
    }

    /// Each channel's variance for these errors. Half is the median over the block's joints, or one
    /// that hardly errs would decide the values that it shares with them.
    pub fn variances(&self, errors: &Errors) -> Vec<f64> {
        let own = |index: usize| errors[index] / self.channels[index].count;
        let compared = |index: &usize| self.channels[*index].emphasis > 0.0;
        let weighted = |index: usize| own(index) * self.channels[index].emphasis;
        let common = mean((0..errors.len()).filter(compared).map(weighted));
        let variance = |(index, channel): (usize, &WeightedChannel)| {
            let alike = (self.channels_of(channel.block).filter(compared))
                .filter(|&other| self.channels[other].signal == channel.signal);
            let alike: Vec<f64> = alike.map(own).collect();
            // Of an even number, the median from either end and the mean of those two.
            let middles = [1.0, -1.0].map(|sign| sign * median(alike.iter().map(|own| sign * own)));
            // The axes of a pose or a force are one measurement, and a still axis is no more precise.
            let usual = if channel.signal.is_of_a_joint() {
                mean(middles)
            } else {
                mean(alike.iter().copied())
            };
            let seen = 0.5 * (own(index) + usual);
            channel.floor + if self.weights.by_noise { seen } else { common }
        };
        self.channels.iter().enumerate().map(variance).collect()
    }

    /// The geometric mean of the variances: ranks candidates without needing any noise level.
    pub fn residual_variance(&self, errors: &Errors) -> f64 {
        let (mut sum, mut total) = (0.0, 0.0);
        for (channel, variance) in self.channels.iter().zip(self.variances(errors)) {
            if channel.emphasis > 0.0 {
                let share = channel.emphasis * channel.count * self.blocks[channel.block].interval;
                (sum, total) = (sum + share * variance.ln(), total + share);
            }
        }
        (sum / total.max(f64::MIN_POSITIVE)).exp()
    }

    /// The pooled root mean square of one signal's errors.
    pub fn rmse(&self, errors: &Errors, signal: Signal) -> f64 {
        self.rmse_of(errors, |channel| channel.signal == signal)
    }

    /// The same over the compared channels that `picks` chooses.
    pub fn rmse_of(&self, errors: &Errors, picks: impl Fn(&WeightedChannel) -> bool) -> f64 {
        let (mut sum, mut count) = (0.0, 0.0);
        for (channel, error) in self.channels.iter().zip(errors) {
            if picks(channel) && channel.emphasis > 0.0 {
                (sum, count) = (sum + error, count + channel.count);
            }
        }
        (sum / f64::max(count, 1.0)).sqrt()
    }

    /// How many times larger the position errors are than the encoders' noise. `None` in a
    /// comparison of efforts.
    pub fn excess_over_noise(&self, errors: &Errors) -> Option<f64> {
        self.excess_of(errors, |_| true)
    }

    /// The same over the channels that `picks` chooses.
    pub fn excess_of(
        &self,
        errors: &Errors,
        picks: impl Fn(&WeightedChannel) -> bool,
    ) -> Option<f64> {
        let (mut left, mut noise) = (0.0, 0.0);
        for (channel, error) in self.channels.iter().zip(errors) {
            if channel.signal == Signal::Position && channel.emphasis > 0.0 && picks(channel) {
                noise += channel.count * channel.sensor_variance;
                left += error;
            }
        }
        (noise > 0.0).then(|| (left / noise).sqrt())
    }
}
