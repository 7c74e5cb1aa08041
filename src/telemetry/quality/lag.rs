//! How long motion follows its command.

use crate::telemetry::raw::median_step;

/// Finer steps and longer stretches only cost time.
const FINEST_STEP: f64 = 0.004;
const MOST_SAMPLES: usize = 15_000;
const LONGEST_LAG: f64 = 1.0;
const WEAKEST_PEAK: f64 = 0.6;

/// The shift, s, at which the command's rate best matches the velocity, if it matches at all.
pub fn of(time: &[f64], position: &[f64], command: &[f64]) -> Option<f64> {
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
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let early = (1..=reach).rev().map(|lag| dot(&motion, &orders[lag..]));
    let scores: Vec<f64> = early
        .chain((0..=reach).map(|lag| dot(&motion[lag..], &orders)))
        .collect();
    let best = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))?;
    let &[before, peak, after] = scores.get(best.checked_sub(1)?..best + 2)? else {
        return None;
    };
    let curvature = before - 2.0 * peak + after;
    let is_clear = peak > WEAKEST_PEAK * (dot(&motion, &motion) * dot(&orders, &orders)).sqrt()
        && curvature < 0.0;
    is_clear.then(|| (best as f64 - reach as f64 + 0.5 * (before - after) / curvature) * step)
}
