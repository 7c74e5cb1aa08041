//! How long motion follows its command.

use nalgebra::DVectorView;
use rayon::prelude::*;

use super::statistics::median_step;

/// Finer steps and longer stretches only cost time.
const FINEST_STEP: f64 = 0.004;
const MOST_SAMPLES: usize = 15_000;
const LONGEST_LAG: f64 = 1.0;
const WEAKEST_PEAK: f64 = 0.6;

/// The shift, s, at which the command's rate best matches the velocity, if it matches at all.
pub fn lag(time: &[f64], position: &[f64], command: &[f64]) -> Option<f64> {
    let stride = (FINEST_STEP / median_step(time)).ceil().max(1.0) as usize;
    let start = command.iter().position(|value| *value != command[0])? - 1;
    let rates = |values: &[f64]| {
        let samples: Vec<f64> = values[start..]
            .iter()
            .step_by(stride)
            .take(MOST_SAMPLES)
            .copied()
            .collect();
        samples
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .collect::<Vec<f64>>()
    };
    let (motion, orders) = (rates(position), rates(command));
    let step = (time[start + motion.len() * stride] - time[start]) / motion.len() as f64;
    let reach = ((LONGEST_LAG / step) as usize).min(motion.len() / 4);
    let dot = |a: &[f64], b: &[f64]| {
        DVectorView::from_slice(a, a.len()).dot(&DVectorView::from_slice(b, b.len()))
    };
    // One stretch of motion against every shift, so that the recording's ends favour none.
    let middle = &motion[reach..motion.len() - reach];
    let size = dot(middle, middle);
    let score = |orders: &[f64]| dot(middle, orders) / (size * dot(orders, orders)).sqrt();
    if middle.is_empty() {
        return None;
    }
    let scores: Vec<f64> = orders.par_windows(middle.len()).rev().map(score).collect();
    let best = scores.iter().copied().fold(0.0, f64::max);
    // A periodic motion matches again after every period.
    let peaks = scores
        .windows(3)
        .zip(1_usize..)
        .filter(|(s, _)| s[1] > s[0].max(s[2]) && s[1] > WEAKEST_PEAK.max(0.98 * best));
    let (peak, index) = peaks.min_by_key(|(_, index)| index.abs_diff(reach))?;
    let between = 0.5 * (peak[0] - peak[2]) / (peak[0] - 2.0 * peak[1] + peak[2]);
    Some((index as f64 - reach as f64 + between) * step)
}
