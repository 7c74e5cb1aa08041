//! How a signal's size is spread over frequency, by Welch's method.

use std::f64::consts::PI;

use rustfft::algorithm::Radix4;
use rustfft::num_complex::Complex;
use rustfft::{Fft, FftDirection};

use super::filter::resample;

/// Samples in a segment.
const SHORTEST: usize = 16;
const LONGEST: usize = 2048;

#[derive(Clone, Debug)]
pub struct Spectrum {
    /// Hz, without zero.
    pub frequencies: Vec<f64>,
    /// The signal's unit per √Hz: its square integrates to the signal's variance.
    pub density: Vec<f64>,
}

impl Spectrum {
    /// The mean over the series that are not empty. `None` if they are too short.
    pub fn pooled(time: &[f64], series: &[Vec<f64>]) -> Option<Self> {
        let count = time.len();
        let length = (1 << (count / 3).checked_ilog2()?).min(LONGEST);
        if length < SHORTEST {
            return None;
        }
        let interval = (time[count - 1] - time[0]) / (count - 1) as f64;
        let hann = |at| libm::sin(PI * at as f64 / length as f64).powi(2);
        let window: Vec<f64> = (0..length).map(hann).collect();
        // A planner would compile every algorithm for every length and instruction set.
        let transform = Radix4::new(length, FftDirection::Forward);
        let mut bins = vec![Complex::ZERO; length];
        let mut scratch = vec![Complex::ZERO; transform.get_inplace_scratch_len()];
        let (mut powers, mut segments) = (vec![0.0; length / 2], 0);
        for values in series.iter().filter(|values| !values.is_empty()) {
            let even = resample(time, values, interval, count);
            for segment in even.windows(length).step_by(length / 2) {
                let mean = segment.iter().sum::<f64>() / length as f64;
                for (bin, (value, weight)) in bins.iter_mut().zip(segment.iter().zip(&window)) {
                    *bin = Complex::from((value - mean) * weight);
                }
                transform.process_with_scratch(&mut bins, &mut scratch);
                for (power, bin) in powers.iter_mut().zip(&bins[1..]) {
                    *power += bin.norm_sqr();
                }
                segments += 1;
            }
        }
        let weight: f64 = window.iter().map(|weight| weight * weight).sum();
        let scale = 2.0 * interval / (weight * f64::from(segments));
        let frequency = |bin| bin as f64 / (length as f64 * interval);
        (segments > 0).then(|| Self {
            frequencies: (1..=length / 2).map(frequency).collect(),
            density: powers.iter().map(|power| (power * scale).sqrt()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sine_peaks_at_its_frequency_and_keeps_its_variance() {
        let time: Vec<f64> = (0..4000).map(|k| 3.0 + f64::from(k) / 200.0).collect();
        let wave = |t: &f64| 7.0 + 0.4 * (2.0 * PI * 5.5 * t).sin();
        let series = [time.iter().map(wave).collect(), Vec::new()];
        let found = Spectrum::pooled(&time, &series).unwrap();
        let (step, density) = (found.frequencies[0], found.density);
        let peak = crate::signal::lowest(density.iter().map(|at| -at));
        assert!((found.frequencies[peak] - 5.5).abs() <= step / 2.0);
        let variance: f64 = density.iter().map(|at| at * at * step).sum();
        assert!((variance / 0.08 - 1.0).abs() < 1e-3, "{variance}");
        assert!(Spectrum::pooled(&time[..2], &[vec![0.0; 2]]).is_none());
    }
}
