//! Small statistics.

use rand::SeedableRng;
use rand::rngs::StdRng;

/// One column of a table that is stored row by row, with `width` numbers in each.
pub fn column(table: &[f64], width: usize, index: usize) -> Vec<f64> {
    table[index..].iter().step_by(width).copied().collect()
}

/// Zero for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = (values.into_iter()).fold((0.0, 0), |(sum, n), value| (sum + value, n + 1));
    sum / f64::from(count.max(1))
}

pub fn rms(values: impl IntoIterator<Item = f64>) -> f64 {
    mean(values.into_iter().map(|value| value * value)).sqrt()
}

pub fn deviation(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    rms(values.iter().map(|value| value - centre))
}

/// The lowest and the highest, NaN aside.
pub fn extremes(values: impl IntoIterator<Item = f64>) -> [f64; 2] {
    let none = [f64::INFINITY, f64::NEG_INFINITY];
    (values.into_iter()).fold(none, |[low, high], value| [low.min(value), high.max(value)])
}

/// The place of the lowest value; the first of equals.
pub fn lowest(values: impl IntoIterator<Item = f64>) -> usize {
    let best = values
        .into_iter()
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1));
    best.map_or(0, |(place, _)| place)
}

/// Student's t for a two-sided 95% interval, by its Cornish–Fisher series.
pub fn student_95(degrees_of_freedom: usize) -> f64 {
    let x = 1.0 / degrees_of_freedom.max(1) as f64;
    1.959_96 + x * (2.372_27 + x * (2.822_5 + x * (2.555_8 + x * 2.995_5)))
}

/// Random numbers for one of many items and one purpose, whichever thread draws them.
pub fn random_stream(seed: u64, item: usize, purpose: u64) -> StdRng {
    let words = [seed, item as u64, purpose, 0].map(u64::to_le_bytes);
    StdRng::from_seed(std::array::from_fn(|byte| words[byte / 8][byte % 8]))
}

/// The median of up to some thousands of the values, taken evenly; zero if there are none.
pub fn median(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    // An odd stride does not lock on to a source that alternates between two steps.
    let stride = (values.len() / 8192) | 1;
    let mut sample: Vec<f64> = values.step_by(stride).collect();
    match sample.len() {
        0 => 0.0,
        count => {
            *sample
                .select_nth_unstable_by((count - 1) / 2, f64::total_cmp)
                .1
        }
    }
}

pub fn median_step(time: &[f64]) -> f64 {
    median(time.windows(2).map(|pair| pair[1] - pair[0]))
}

/// From the lowest to the highest; zero for no values.
pub fn span(values: &[f64]) -> f64 {
    let [low, high] = extremes(values.iter().copied());
    (high - low).max(0.0)
}

/// The slope of a line through zero, and the share of the second values' square that it explains.
pub fn slope(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<(f64, f64)> {
    let sums = pairs.into_iter().fold([0.0; 4], |[n, xx, xy, yy], (x, y)| {
        [n + 1.0, xx + x * x, xy + x * y, yy + y * y]
    });
    let [count, xx, xy, yy] = sums;
    (count >= 5.0 && xx > 0.0 && yy > 0.0).then(|| (xy / xx, xy * xy / (xx * yy)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn students_t_matches_its_table() {
        for (degrees, t) in [(1, 12.706), (2, 4.303), (5, 2.571), (23, 2.069)] {
            assert!(
                (super::student_95(degrees) / t - 1.0).abs() < 0.02,
                "{degrees}"
            );
        }
    }
}
