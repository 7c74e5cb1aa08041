//! The noise that residuals are weighed by, and the cost of a point under it.

use super::prior::prior_cost;
use super::problem::{Errors, Problem, WeightedChannel};
use crate::identify::residual::Signal;

/// Residuals beyond this many deviations of the sensor's noise count linearly (Huber's loss).
const OUTLIER: f64 = 3.0;
/// Where the error is far above that noise, they do so from this many of their own deviations on.
/// A model errs most in a few moments, such as the end of a chirp, and those must not set the values.
const SYSTEMATIC_OUTLIER: f64 = 0.6;
/// An error of the model does not average out as noise does. However long a recording is, its
/// systematic error counts as this many independent samples of each channel.
const SYSTEMATIC_SAMPLES: f64 = 48.0;
/// The encoders' noise is known to within this factor.
const NOISE_MARGIN: f64 = 1.2;
/// s over which residuals are taken to be correlated until that has been measured.
pub const ASSUMED_CORRELATION: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct NoiseModel {
    /// Of each channel's residuals.
    pub variances: Vec<f64>,
    /// s over which residuals are correlated. It sets how far data outweighs the prior.
    pub correlation_time: f64,
    /// For each channel, the size beyond which residuals count linearly. Empty if none do.
    pub thresholds: Vec<f64>,
}

impl NoiseModel {
    /// The noise that these errors, which must be finite, are a sample of.
    pub fn estimated(problem: &Problem, errors: &Errors, correlation_time: f64) -> Self {
        let variances = problem.variances(errors);
        let threshold = |(channel, variance): (&WeightedChannel, &f64)| {
            // Filtered efforts err evenly, and have no noise left to measure an outlier by.
            let least = if channel.signal == Signal::Torque {
                OUTLIER
            } else {
                SYSTEMATIC_OUTLIER
            };
            (OUTLIER * channel.sensor_variance.sqrt())
                .clamp(least * variance.sqrt(), OUTLIER * variance.sqrt())
        };
        Self {
            thresholds: problem
                .channels
                .iter()
                .zip(&variances)
                .filter(|_| problem.weights.robust)
                .map(threshold)
                .collect(),
            variances,
            correlation_time,
        }
    }

    /// The same, for plain least squares.
    pub fn without_outliers(self) -> Self {
        Self {
            thresholds: Vec::new(),
            ..self
        }
    }

    /// The size beyond which a channel's residuals are outliers.
    pub fn threshold(&self, channel: usize) -> f64 {
        self.thresholds
            .get(channel)
            .copied()
            .unwrap_or(f64::INFINITY)
    }
}

impl Problem<'_> {
    /// What a channel's squared residuals are multiplied by in twice the cost.
    pub fn weight(&self, noise: &NoiseModel, channel: usize) -> f64 {
        let own = &self.channels[channel];
        own.emphasis / (noise.variances[channel] * self.correlated(own, noise.correlation_time))
    }

    /// How many of a channel's samples count as one.
    fn correlated(&self, channel: &WeightedChannel, correlation_time: f64) -> f64 {
        (correlation_time / self.blocks[channel.block].interval).max(1.0)
    }

    /// Half of χ², with an effective sample count. Infinite for a diverged candidate.
    pub fn data_cost(&self, noise: &NoiseModel, errors: &Errors) -> f64 {
        let compared = (0..errors.len()).filter(|&channel| self.channels[channel].emphasis > 0.0);
        compared
            .map(|channel| 0.5 * self.weight(noise, channel) * errors[channel])
            .sum()
    }

    /// The data's cost and the prior's.
    pub fn cost(&self, noise: &NoiseModel, point: &[f64], errors: &Errors) -> f64 {
        self.data_cost(noise, errors) + prior_cost(&self.variables, point)
    }

    /// The cost with the noise taken from the errors themselves, so that far-apart points compare.
    pub fn profile_cost(&self, point: &[f64], errors: &Errors) -> f64 {
        let samples = self.effective_samples(ASSUMED_CORRELATION);
        0.5 * samples * self.residual_variance(errors).ln() + prior_cost(&self.variables, point)
    }

    /// The correlation time, s, at which the part of these errors that is no noise has no more
    /// independent samples than it can have.
    pub fn systematic_time(&self, errors: &Errors) -> f64 {
        let share = match self.excess_over_noise(errors) {
            Some(excess) => (1.0 - (NOISE_MARGIN / excess).powi(2)).max(0.0),
            // Filtered efforts have little noise left. A prop's poses have little else.
            None => f64::from(u8::from(self.primary_signal() == Signal::Torque)),
        };
        share * self.duration() / SYSTEMATIC_SAMPLES
    }

    /// How many independent samples the windows hold, if residuals are correlated for so many s.
    pub fn effective_samples(&self, correlation_time: f64) -> f64 {
        let of = |own: &WeightedChannel| {
            own.emphasis * own.count / self.correlated(own, correlation_time)
        };
        self.channels.iter().map(of).sum()
    }
}
