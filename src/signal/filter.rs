//! Zero-phase low-pass filtering, for signals that are about to be differentiated.

use std::f64::consts::{PI, SQRT_2};

use super::noise::white_noise_variance;
use super::statistics::{mean, rms};

/// Cut-offs to choose from, Hz.
const CUTOFFS: [f64; 5] = [10.0, 20.0, 30.0, 50.0, 100.0];
/// The highest useful cut-off, as a share of the sample rate.
pub const HIGHEST_CUTOFF: f64 = 0.4;

/// A fourth-order Butterworth filter run forwards and backwards. `cutoff` is a share of the
/// sample rate, below one half.
pub fn low_pass(values: &[f64], cutoff: f64) -> Vec<f64> {
    // Mirroring through the end points carries the slope on, so that the ends do not ring.
    let (last, padding) = (values.len() - 1, (3.0 / cutoff) as usize);
    let padding = padding.min(last);
    let before = (1..=padding).rev().map(|k| 2.0 * values[0] - values[k]);
    let after = (1..=padding).map(|k| 2.0 * values[last] - values[last - k]);
    let mut padded: Vec<f64> = before.chain(values.iter().copied()).chain(after).collect();
    for _ in 0..2 {
        for pole in [PI / 8.0, 3.0 * PI / 8.0] {
            second_order(&mut padded, cutoff, 2.0 * pole.cos());
        }
        padded.reverse();
    }
    padded[padding..][..values.len()].to_vec()
}

/// One section, by the bilinear transform, starting at rest on the first value.
fn second_order(values: &mut [f64], cutoff: f64, damping: f64) {
    let warped = (PI * cutoff).tan();
    let (square, origin) = (warped * warped, values[0]);
    let scale = 1.0 / (1.0 + damping * warped + square);
    let feedback = [2.0 * (square - 1.0), 1.0 - damping * warped + square].map(|a| a * scale);
    let mut memory = [0.0; 2];
    for value in values {
        let input = (*value - origin) * square * scale;
        let output = input + memory[0];
        memory = [
            2.0 * input - feedback[0] * output + memory[1],
            input - feedback[1] * output,
        ];
        *value = output + origin;
    }
}

/// The lowest cut-off, Hz, that takes little but noise from positions sampled at `rate` Hz.
pub fn choose_cutoff(positions: &[Vec<f64>], rate: f64) -> f64 {
    let highest = HIGHEST_CUTOFF * rate;
    let removed = |cutoff: f64| {
        rms(positions.iter().flat_map(|series| {
            let smooth = low_pass(series, cutoff.min(highest) / rate);
            smooth.into_iter().zip(series).map(|(a, b)| a - b)
        }))
    };
    let travel = rms(positions.iter().map(|s| super::statistics::deviation(s)));
    let tolerated = (2.0 * removed(CUTOFFS[CUTOFFS.len() - 1])).max(1e-3 * travel);
    let chosen = CUTOFFS
        .into_iter()
        .find(|&cutoff| removed(cutoff) <= tolerated);
    chosen.unwrap_or(highest).min(highest)
}

/// Series of one sensor, filtered at the cut-off that leaves the least error: where their motion
/// sinks below their white noise. That is also the best one for their derivatives. `highest` is a
/// share of the sample rate; from [`HIGHEST_CUTOFF`] on, series without noise stay as they are.
pub fn denoised(series: &[Vec<f64>], highest: f64) -> Vec<Vec<f64>> {
    let noise = mean(series.iter().map(|own| white_noise_variance(own)));
    // Stein's estimate of the error, but for a constant: what a filter removes, and twice the noise
    // that it lets through.
    let mut best = (highest >= HIGHEST_CUTOFF).then(|| (2.0 * noise, series.to_vec()));
    let mut cutoff = highest.min(HIGHEST_CUTOFF);
    loop {
        let smooth: Vec<Vec<f64>> = series.iter().map(|own| low_pass(own, cutoff)).collect();
        let pairs = smooth.iter().flatten().zip(series.iter().flatten());
        let removed = mean(pairs.map(|(smooth, raw)| (smooth - raw).powi(2)));
        let risk = removed + 2.0 * noise * (2.0 * cutoff);
        let (least, kept) = match best {
            Some(earlier) if earlier.0 <= risk => earlier,
            _ => (risk, smooth),
        };
        // A lower cut-off only removes more, and needs some periods of itself to work on.
        cutoff /= SQRT_2;
        if removed >= least || cutoff * (series[0].len() as f64) < 3.0 {
            return kept;
        }
        best = Some((least, kept));
    }
}

/// Of values that are `interval` apart, by central differences of the fourth order where they fit.
pub fn derivative(values: &[f64], interval: f64) -> Vec<f64> {
    let last = values.len() - 1;
    let slope = |at: usize, reach: usize| {
        let (before, after) = (at.saturating_sub(reach), (at + reach).min(last));
        (values[after] - values[before]) / ((after - before) as f64 * interval)
    };
    let own = |at: usize| match at >= 2 && at + 2 <= last {
        true => (4.0 * slope(at, 1) - slope(at, 2)) / 3.0,
        false => slope(at, 1),
    };
    (0..=last).map(own).collect()
}

/// Values at `time`, interpolated linearly at `count` times that start at the first and are
/// `interval` apart.
pub fn resample(time: &[f64], values: &[f64], interval: f64, count: usize) -> Vec<f64> {
    let mut sample = 0;
    (0..count)
        .map(|index| {
            let at = time[0] + index as f64 * interval;
            while sample + 2 < time.len() && time[sample + 1] < at {
                sample += 1;
            }
            let along = (at - time[sample]) / (time[sample + 1] - time[sample]);
            values[sample] + along * (values[sample + 1] - values[sample])
        })
        .collect()
}

/// `values` as they were `shift` seconds earlier, with the ends held. Interpolating gives each
/// row the mean of the held signal over its interval, so a shift may be less than a step.
pub fn delayed(time: &[f64], values: &[f64], shift: f64) -> Vec<f64> {
    let mut next = 0;
    let shifted = time.iter().map(|now| {
        let then = now - shift;
        while time.get(next).is_some_and(|&t| t <= then + 1e-9) {
            next += 1;
        }
        match next {
            0 => values[0],
            _ if next == time.len() || then - time[next - 1] <= 1e-9 => values[next - 1],
            _ => {
                let share = (then - time[next - 1]) / (time[next] - time[next - 1]);
                values[next - 1] + share * (values[next] - values[next - 1])
            }
        }
    });
    shifted.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sine_keeps_its_phase_and_gets_butterworths_gain() {
        for frequency in [0.005, 0.05, 0.1] {
            let wave: Vec<f64> = (0..2000)
                .map(|k| (2.0 * PI * frequency * f64::from(k) + 0.3).sin())
                .collect();
            let ratio = (PI * frequency).tan() / (PI * 0.05).tan();
            let gain = 1.0 / (1.0 + ratio.powi(8));
            for (smooth, raw) in low_pass(&wave, 0.05).iter().zip(&wave).skip(500).take(1000) {
                assert!((smooth - gain * raw).abs() < 1e-9, "{frequency}");
            }
        }
    }

    #[test]
    fn the_cutoff_rises_with_the_motion() {
        let cutoff = |hertz: f64| {
            let wave = (0..4000).map(|k| (2.0 * PI * hertz * f64::from(k) / 1000.0).sin());
            choose_cutoff(&[wave.collect()], 1000.0)
        };
        assert_eq!([cutoff(1.0), cutoff(12.0)], [10.0, 30.0]);
    }

    #[test]
    fn a_noisy_swing_can_be_differentiated_twice() {
        use rand::RngExt;

        let mut random = crate::signal::random_stream(0, 0, 0);
        let swing = |k: usize| 0.1 * (6.0 * 0.002 * k as f64).sin();
        let noisy = (0..5000).map(|k| swing(k) + random.random_range(-5e-4..5e-4));
        let error = |series: &[f64]| {
            let found = derivative(&derivative(series, 0.002), 0.002);
            rms((250..4750).map(|k| found[k] + 36.0 * swing(k)))
        };
        let noisy: Vec<f64> = noisy.collect();
        assert!(error(&noisy) > 10.0);
        assert!(error(&denoised(&[noisy], 1.0)[0]) < 0.02);
        let exact = [(0..5000).map(swing).collect()];
        assert!(error(&denoised(&exact, 1.0)[0]) < 1e-6);
    }

    #[test]
    fn a_shift_holds_the_ends_and_splits_a_step() {
        let (time, values) = ([0.0, 1.0, 2.0, 3.0], [1.0, 2.0, 4.0, 8.0]);
        assert_eq!(delayed(&time, &values, 1.0), [1.0, 1.0, 2.0, 4.0]);
        assert_eq!(delayed(&time, &values, -0.5), [1.5, 3.0, 6.0, 8.0]);
    }
}
