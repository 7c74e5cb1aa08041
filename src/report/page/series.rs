//! Makes series short and small enough for a page.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

/// A value beyond this is a gap: it comes from a replay that diverged, and no axis could hold it.
const LARGEST: f64 = 1e30;
/// The code of a gap; the others run evenly from a series' lowest value to its highest.
const GAP: u16 = u16::MAX;

pub fn is_shown(value: f64) -> bool {
    value.abs() < LARGEST
}

/// The lowest and the highest value, if any is shown.
pub fn extent<'a>(values: impl IntoIterator<Item = &'a f64>) -> Option<[f64; 2]> {
    let (mut low, mut high) = (f64::INFINITY, f64::NEG_INFINITY);
    for &value in values.into_iter().filter(|value| is_shown(**value)) {
        low = if value < low { value } else { low };
        high = if value > high { value } else { high };
    }
    (low <= high).then_some([low, high])
}

/// Brings series of one length down to at most some number of points, without losing a peak.
///
/// Each stretch of samples becomes two points, at its first and last time: its lowest and highest
/// value, in the order in which they came. All series of a plot thus still share their times.
#[derive(Clone, Copy, Debug)]
pub struct Thinning {
    samples: usize,
    stretches: Option<usize>,
}

impl Thinning {
    pub fn new(samples: usize, most_points: usize) -> Self {
        let stretches = (most_points / 2).max(1);
        Self {
            samples,
            stretches: (samples > 2 * stretches).then_some(stretches),
        }
    }

    /// A series that ends early has a gap from there on.
    fn map(self, series: &[f64], pair: impl Fn(&[f64]) -> [f64; 2]) -> Vec<f64> {
        let Some(count) = self.stretches else {
            let mut whole = series.to_vec();
            whole.resize(self.samples, f64::NAN);
            return whole;
        };
        let edge = |stretch: usize| (stretch * self.samples / count).min(series.len());
        (0..count)
            .flat_map(|stretch| pair(&series[edge(stretch)..edge(stretch + 1)]))
            .collect()
    }

    /// Of all the samples.
    pub fn times(self, times: &[f64]) -> Vec<f64> {
        self.map(times, |own| [own[0], own[own.len() - 1]])
    }

    pub fn values(self, values: &[f64]) -> Vec<f64> {
        self.map(values, |own| match extent(own) {
            None => [f64::NAN; 2],
            Some([low, high]) => match own.iter().find(|&&value| value == low || value == high) {
                Some(&first) if first == low => [low, high],
                _ => [high, low],
            },
        })
    }
}

/// A series in 16 bits a value. Its extremes are exact.
#[derive(Serialize)]
pub struct Packed {
    low: f64,
    high: f64,
    /// Little-endian, as base64.
    data: String,
}

impl Packed {
    pub fn new(values: &[f64]) -> Self {
        let [low, high] = extent(values).unwrap_or_default();
        let scale = f64::from(GAP - 1) / (high - low).max(1e-300);
        let code = |&value: &f64| match is_shown(value) {
            true => (((value - low) * scale + 0.5) as u16).to_le_bytes(),
            false => GAP.to_le_bytes(),
        };
        let codes: Vec<[u8; 2]> = values.iter().map(code).collect();
        Self {
            low,
            high,
            data: BASE64_STANDARD.encode(codes.as_flattened()),
        }
    }
}

/// All 64 bits of each value, little-endian, as base64.
pub fn exact(values: &[f64]) -> String {
    let bytes: Vec<[u8; 8]> = values.iter().map(|value| value.to_le_bytes()).collect();
    BASE64_STANDARD.encode(bytes.as_flattened())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(64) })]

        #[test]
        fn a_spike_of_one_sample_survives_near_its_time(
            samples in 2..5000usize, most in 2..400usize, place in 0.0..1.0f64, sign in prop::sample::select(&[-1.0, 1.0][..]),
        ) {
            let time: Vec<f64> = (0..samples).map(|sample| sample as f64).collect();
            let mut values: Vec<f64> = time.iter().map(|t| t.sin()).collect();
            let at = (place * samples as f64) as usize;
            values[at] = 9.0 * sign;
            let thinning = Thinning::new(samples, most);
            let (times, thin) = (thinning.times(&time), thinning.values(&values));
            prop_assert!(thin.len() <= most && thin.len() == times.len());
            prop_assert!(times.is_sorted_by(|a, b| a < b));
            prop_assert_eq!(extent(&thin), extent(&values));
            let found = thin.iter().position(|&value| value == values[at]).unwrap();
            prop_assert!((times[found] - time[at]).abs() <= (samples / (most / 2)) as f64);
        }

        #[test]
        fn packing_errs_by_half_a_step_at_most(values in prop::collection::vec(-1e3..1e3f64, 1..50)) {
            let Packed { low, high, data } = Packed::new(&values);
            let step = (high - low) / 65534.0;
            for (bytes, value) in BASE64_STANDARD.decode(data).unwrap().chunks(2).zip(values) {
                let read = low + step * f64::from(u16::from_le_bytes([bytes[0], bytes[1]]));
                prop_assert!((read - value).abs() <= 0.501 * step);
            }
        }
    }

    #[test]
    fn a_falling_series_still_falls_and_a_short_one_ends_in_a_gap() {
        let thin = Thinning::new(12, 6).values(&[8.0, 7.0, 6.0, 5.0, 4.0, f64::INFINITY, 2.0]);
        assert_eq!(thin[..4], [8.0, 5.0, 4.0, 2.0]);
        assert!(thin[4].is_nan() && thin[5].is_nan());
    }
}
