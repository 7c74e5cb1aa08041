//! Signals of a sensor that is slower than its log, which repeats each reading until the next.

use super::filter::{denoised, low_pass, resample};
use super::statistics::median;

/// As a share of the sensor's rate: what stays of its readings once they are joined by lines.
const JOINED_CUTOFF: f64 = 0.4;

/// The rows at which the sensor was read. At rest it repeats itself, and is taken to keep its pace.
fn fresh_rows(series: &[Vec<f64>]) -> Vec<usize> {
    let changes = |&row: &usize| series.iter().any(|own| own[row] != own[row - 1]);
    let changed: Vec<usize> = (1..series[0].len()).filter(changes).collect();
    let gaps = changed.windows(2).map(|pair| (pair[1] - pair[0]) as f64);
    let pace = median(gaps).max(1.0) as usize;
    if pace == 1 && changed.len() < series[0].len() / 2 {
        return (0..series[0].len()).collect();
    }
    let mut rows = vec![0];
    for row in 1..series[0].len() {
        if changes(&row) || row - rows[rows.len() - 1] > 2 * pace {
            rows.push(row);
        }
    }
    rows
}

/// [`denoised`] at the sensor's own rate, and then on a grid of as many samples as `time` has, at
/// this `interval`. The steps between repeated readings would pass for motion, and for no noise.
pub fn denoised_readings(
    time: &[f64],
    series: &[Vec<f64>],
    interval: f64,
    highest: f64,
) -> Vec<Vec<f64>> {
    let rows = fresh_rows(series);
    let count = rows.len();
    if count == time.len() || count < 3 {
        let even = |own: &Vec<f64>| resample(time, own, interval, time.len());
        return denoised(&series.iter().map(even).collect::<Vec<_>>(), highest);
    }
    let read = |own: &[f64]| rows.iter().map(|&row| own[row]).collect::<Vec<_>>();
    let own_interval = (time[rows[count - 1]] - time[0]) / (count - 1) as f64;
    let even = |own: &Vec<f64>| resample(&read(time), &read(own), own_interval, count);
    let stride = own_interval / interval;
    let smooth = denoised(
        &series.iter().map(even).collect::<Vec<_>>(),
        highest * stride,
    );
    let on_grid = |own: &Vec<f64>| {
        // Beyond the last reading the motion goes on as it was.
        let at = |row: usize| {
            let place = row as f64 / stride;
            let before = (place as usize).min(count - 2);
            own[before] + (place - before as f64) * (own[before + 1] - own[before])
        };
        let joined: Vec<f64> = (0..time.len()).map(at).collect();
        low_pass(&joined, JOINED_CUTOFF / stride.max(1.0))
    };
    smooth.iter().map(on_grid).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::signal::{derivative, rms};

    #[test]
    fn a_slow_trackers_steps_are_no_accelerations() {
        let time: Vec<f64> = (0..2000).map(|row| f64::from(row) / 500.0).collect();
        let held = (0..2000)
            .map(|row| (5.0 * time[row / 10 * 10]).sin())
            .collect();
        let smooth = denoised_readings(&time, &[held], 0.002, 0.45);
        let acceleration = derivative(&derivative(&smooth[0], 0.002), 0.002);
        let error = rms((100..1900).map(|row| acceleration[row] + 25.0 * (5.0 * time[row]).sin()));
        assert!(error < 0.5, "{error}");
    }
}
