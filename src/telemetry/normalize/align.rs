//! Brings a channel with times of its own onto the recording's times.

use crate::signal::median_step;
use crate::telemetry::provenance::{Alignment, AlignmentMethod};
use crate::telemetry::raw::Series;

/// Times this close are one instant, s: a Unix time in a 64-bit float is no finer.
pub const SAME_INSTANT: f64 = 5e-7;

/// The samples of a series that have a value.
pub struct Samples {
    pub time: Vec<f64>,
    pub values: Vec<f64>,
}

impl Samples {
    /// `shift` moves them later, s.
    pub fn of(series: &Series, shift: f64) -> Self {
        let pairs = series.time.iter().zip(&series.column.values);
        let (time, values) = pairs
            .filter(|(_, value)| !value.is_nan())
            .map(|(t, value)| (t + shift, *value))
            .unzip();
        Self { time, values }
    }

    /// For each row, the closest sample or NaN. A sample may be `tolerance` away or, by default,
    /// three quarters of the slower clock's step; beyond `cap` it counts only while it does not change.
    pub fn nearest(&self, rows: &[f64], tolerance: Option<f64>, cap: f64) -> (Vec<f64>, Alignment) {
        let near = 0.75 * median_step(rows);
        let reach = tolerance.unwrap_or(near.max(0.75 * median_step(&self.time)));
        let cap = tolerance.unwrap_or(cap.max(near));
        self.resample(rows, AlignmentMethod::Nearest, |now, next| {
            let (before, after) = (next.saturating_sub(1), next.min(self.time.len() - 1));
            let best = if now - self.time[before] <= self.time[after] - now {
                before
            } else {
                after
            };
            let distance = (now - self.time[best]).abs();
            let steady = before != after && self.values[before] == self.values[after];
            (distance <= reach && (distance <= cap || steady)).then_some(best)
        })
    }

    /// Replaces each row's value, unless it is NaN, by the line between the samples around it.
    pub fn interpolate(&self, rows: &[f64], values: &mut [f64]) {
        for (now, value) in rows.iter().zip(values).filter(|(_, value)| !value.is_nan()) {
            let next = self.time.partition_point(|time| time <= now);
            if (1..self.time.len()).contains(&next) {
                let share = (now - self.time[next - 1]) / (self.time[next] - self.time[next - 1]);
                *value =
                    self.values[next - 1] + share * (self.values[next] - self.values[next - 1]);
            }
        }
    }

    /// For each row, the latest sample so far or NaN. Rows less than a step before the first
    /// sample take that one.
    pub fn hold(&self, rows: &[f64]) -> (Vec<f64>, Alignment) {
        let step = median_step(rows);
        self.resample(rows, AlignmentMethod::Hold, |now, next| {
            next.checked_sub(1)
                .or((self.time[0] - now < step - SAME_INSTANT).then_some(0))
        })
    }

    /// `pick` gets a row's time and the first sample after it.
    fn resample(
        &self,
        rows: &[f64],
        method: AlignmentMethod,
        pick: impl Fn(f64, usize) -> Option<usize>,
    ) -> (Vec<f64>, Alignment) {
        let (mut next, mut matched, mut sum, mut max) = (0, 0, 0.0, 0.0_f64);
        let values = rows.iter().map(|&now| {
            while self
                .time
                .get(next)
                .is_some_and(|&t| t <= now + SAME_INSTANT)
            {
                next += 1;
            }
            pick(now, next).map_or(f64::NAN, |sample| {
                let distance = (now - self.time[sample]).abs();
                (matched, sum, max) = (matched + 1, sum + distance, max.max(distance));
                self.values[sample]
            })
        });
        let values = values.collect();
        let figures = Alignment {
            channel: String::new(),
            method,
            matched,
            unmatched: rows.len() - matched,
            mean_offset_seconds: sum / matched.max(1) as f64,
            max_offset_seconds: max,
        };
        (values, figures)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::telemetry::tests::seeded(64))]

        #[test]
        fn both_methods_agree_with_a_search_of_every_sample(
            ticks in proptest::collection::btree_set(0..2000_u32, 1..60),
        ) {
            let time: Vec<f64> = ticks.iter().map(|&tick| f64::from(tick) * 1e-3 + 3e-4).collect();
            let samples = Samples { values: time.clone(), time };
            let rows: Vec<f64> = (0..200).map(|row| f64::from(row) * 0.01).collect();
            let (near, held) = (samples.nearest(&rows, Some(0.02), 0.0).0, samples.hold(&rows).0);
            for (row, now) in rows.iter().enumerate() {
                let closest = samples.time.iter().min_by(|a, b| (*a - now).abs().total_cmp(&(*b - now).abs()));
                prop_assert_eq!(Some(&near[row]).filter(|v| !v.is_nan()), closest.filter(|t| (*t - now).abs() <= 0.02));
                if let Some(latest) = samples.time.iter().rfind(|t| *t <= now) {
                    prop_assert_eq!(held[row], *latest);
                }
            }
        }
    }
}
