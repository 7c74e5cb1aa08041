//! The sensors' own noise, which is all that a perfect fit would leave.

use super::part::Signal;
use super::problem::{Errors, Problem};
use super::statistics::{deviation, mean};

/// At most this many stretches of five samples are looked at.
const LOOKED_AT: usize = 2000;
/// The smallest nine tenths of a normal variable's squares have this mean.
const TRIMMED_VARIANCE: f64 = 0.623;
/// As a share of a signal's variation: an error below this is no sign of anything.
const NEGLIGIBLE: f64 = 2e-4;

/// The variance of white noise on a series that is otherwise smooth but for a few jolts.
fn variance(series: &[f64]) -> f64 {
    let every = series.len().div_ceil(LOOKED_AT).max(1);
    let fourth_difference = |w: &[f64]| w[0] + w[4] - 4.0 * (w[1] + w[3]) + 6.0 * w[2];
    // Its weights' squares add up to 70.
    let mut squares: Vec<f64> = (series.windows(5).step_by(every))
        .map(|window| fourth_difference(window).powi(2) / 70.0)
        .collect();
    squares.sort_by(f64::total_cmp);
    squares.truncate((squares.len() * 9).div_ceil(10));
    mean(squares) / TRIMMED_VARIANCE
}

impl Problem<'_> {
    /// How many times larger the position errors are than the encoders' noise. `None` in a
    /// comparison of efforts.
    pub fn excess_over_noise(&self, errors: &Errors) -> Option<f64> {
        let (mut left, mut noise) = (0.0, 0.0);
        for (index, part) in self.parts.iter().enumerate() {
            for (column, term) in self.terms_of(index).enumerate() {
                let own = &self.terms[term];
                if own.signal == Signal::Position && own.emphasis > 0.0 {
                    let series = part.measured[column..].iter().step_by(part.channels.len());
                    let series: Vec<f64> = series.copied().collect();
                    let least = (NEGLIGIBLE * deviation(&series)).powi(2);
                    noise += own.count * variance(&series).max(least);
                    left += errors[term];
                }
            }
        }
        (noise > 0.0).then(|| (left / noise).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    #[test]
    fn noise_is_told_from_motion_and_from_jolts() {
        let mut random = StdRng::seed_from_u64(1);
        let series: Vec<f64> = (0..3000)
            .map(|k| {
                let noise: f64 = random.sample(rand_distr::StandardNormal);
                (0.02 * f64::from(k)).sin() + f64::from(k / 1000) + 1e-4 * noise
            })
            .collect();
        assert!((super::variance(&series).sqrt() / 1e-4 - 1.0).abs() < 0.06);
    }
}
