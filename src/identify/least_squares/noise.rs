//! The noise that residuals are weighed by, and the cost of a point under it.

use super::problem::{Errors, Problem, WeightedChannel};

/// Residuals beyond this many deviations count linearly (Huber's loss).
const OUTLIER: f64 = 3.0;
/// s over which residuals are taken to be correlated until that has been measured.
pub const ASSUMED_CORRELATION: f64 = 0.25;

#[derive(Clone, Debug)]
pub struct NoiseModel {
    /// Of each channel's residuals.
    pub variances: Vec<f64>,
    /// s over which residuals are correlated. It sets how far data outweighs the prior.
    pub correlation_time: f64,
    /// Outliers count linearly rather than squared.
    pub robust: bool,
}

impl NoiseModel {
    /// The noise that these errors, which must be finite, are a sample of.
    pub fn estimated(problem: &Problem, errors: &Errors, correlation_time: f64) -> Self {
        Self {
            variances: problem.variances(errors),
            correlation_time,
            robust: problem.weights.robust,
        }
    }

    /// The same, for plain least squares.
    pub fn without_outliers(self) -> Self {
        Self {
            robust: false,
            ..self
        }
    }

    /// The size beyond which a channel's residuals are outliers.
    pub fn threshold(&self, channel: usize) -> f64 {
        if self.robust {
            OUTLIER * self.variances[channel].sqrt()
        } else {
            f64::INFINITY
        }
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
        self.data_cost(noise, errors) + self.prior_cost(point)
    }

    /// The cost with the noise taken from the errors themselves, so that far-apart points compare.
    pub fn profile_cost(&self, point: &[f64], errors: &Errors) -> f64 {
        let samples = self.effective_samples(ASSUMED_CORRELATION);
        0.5 * samples * self.residual_variance(errors).ln() + self.prior_cost(point)
    }

    /// How many independent samples the windows hold, if residuals are correlated for so many s.
    pub fn effective_samples(&self, correlation_time: f64) -> f64 {
        let of = |own: &WeightedChannel| {
            own.emphasis * own.count / self.correlated(own, correlation_time)
        };
        self.channels.iter().map(of).sum()
    }
}
