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

/// The lowest and the highest.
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
