//! A least-squares problem: variables, residual blocks, and the windows in which they are compared.
//!
//! A problem never changes. Other windows make another problem, and the noise is an argument.

use std::collections::BTreeSet;
use std::ops::Range;

use super::checkpoint::CheckpointCursor;
use super::weights::Weights;
use crate::diagnostic::Progress;
use crate::identify::parameters::{Variable, robot_at, robot_with};
use crate::identify::residual::{Coverage, ResidualBlock, ShootingWindow, Signal};
use crate::model::{Articulation, Domain, ParameterType};
use crate::signal::{deviation, mean, rms, white_noise_variance};

/// As a share of a signal's variation: an error below this is no sign of anything.
const NEGLIGIBLE: f64 = 2e-4;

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
    /// A variance that is as good as zero.
    pub floor: f64,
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
    /// Each with the index of its block.
    pub windows: Vec<(usize, ShootingWindow)>,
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
                let series = block.series(column);
                let negligible = (NEGLIGIBLE * deviation(&series)).powi(2);
                WeightedChannel {
                    block: index,
                    signal: channel.signal,
                    subject: channel.subject,
                    emphasis: if channel.measured {
                        weight * block.experiment.weight
                    } else {
                        0.0
                    },
                    count: 0.0,
                    sensor_variance: white_noise_variance(&series).max(negligible),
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
            windows: Vec::new(),
            progress,
            cursor: CheckpointCursor::default(),
        };
        without_windows.over(coverage)
    }

    /// The same problem, compared in other windows.
    pub fn over(&self, coverage: Coverage) -> Self {
        let integrates = |v: &Variable| v.kind() == ParameterType::JointIntegralGain;
        let mut windows = Vec::new();
        for (index, block) in self.blocks.iter().enumerate() {
            let joints = block.mechanism().joints();
            let mut actuators =
                joints.filter_map(|joint| self.base.joints[joint].actuator.as_ref());
            let remembers =
                self.variables.iter().any(integrates) || actuators.any(|a| a.law.has_state());
            let own = coverage.windows(block, remembers, self.share(block));
            windows.extend(own.into_iter().map(|window| (index, window)));
        }
        Self {
            coverage,
            ..self.within(windows)
        }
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

    /// Each channel's variance for these errors. Half is the mean over the block's joints, or one
    /// that hardly errs would decide the values that it shares with them.
    pub fn variances(&self, errors: &Errors) -> Vec<f64> {
        let own = |index: usize| errors[index] / self.channels[index].count;
        let compared = |index: &usize| self.channels[*index].emphasis > 0.0;
        let weighted = |index: usize| own(index) * self.channels[index].emphasis;
        let common = mean((0..errors.len()).filter(compared).map(weighted));
        let variance = |(index, channel): (usize, &WeightedChannel)| {
            let alike = (self.channels_of(channel.block).filter(compared))
                .filter(|&other| self.channels[other].signal == channel.signal);
            let seen = 0.5 * (own(index) + mean(alike.map(own)));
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
        let (mut sum, mut count) = (0.0, 0.0);
        for (channel, error) in self.channels.iter().zip(errors) {
            if channel.signal == signal && channel.emphasis > 0.0 {
                (sum, count) = (sum + error, count + channel.count);
            }
        }
        (sum / f64::max(count, 1.0)).sqrt()
    }

    pub fn prior_cost(&self, point: &[f64]) -> f64 {
        let pulls = self.variables.iter().zip(point);
        pulls
            .map(|(v, at)| 0.5 * ((at - v.prior_mean) / v.prior_deviation).powi(2))
            .sum()
    }

    /// How many times larger the position errors are than the encoders' noise. `None` in a
    /// comparison of efforts.
    pub fn excess_over_noise(&self, errors: &Errors) -> Option<f64> {
        let (mut left, mut noise) = (0.0, 0.0);
        for (channel, error) in self.channels.iter().zip(errors) {
            if channel.signal == Signal::Position && channel.emphasis > 0.0 {
                noise += channel.count * channel.sensor_variance;
                left += error;
            }
        }
        (noise > 0.0).then(|| (left / noise).sqrt())
    }
}
