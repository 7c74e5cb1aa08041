//! Tells a sensor's white noise from the motion that it measures.

use super::statistics::mean;

/// At most this many windows of five samples are looked at.
const LOOKED_AT: usize = 2000;
/// The smallest nine tenths of a normal variable's squares have this mean.
const TRIMMED_VARIANCE: f64 = 0.623;

/// The variance of white noise on a series that is otherwise smooth but for a few jolts.
pub fn white_noise_variance(series: &[f64]) -> f64 {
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
        assert!((super::white_noise_variance(&series).sqrt() / 1e-4 - 1.0).abs() < 0.06);
    }
}
