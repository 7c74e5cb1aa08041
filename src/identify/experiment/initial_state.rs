//! The state that a free body starts a replay in, from tracked poses that have noise.

use nalgebra::{Isometry3, Matrix3, Rotation3, UnitQuaternion, Vector3};

use crate::model::BaseState;

/// s. No parabola is fitted to more than this.
const LONGEST: f64 = 0.5;
/// The noise is measured on this many samples.
const NOISE_SAMPLES: usize = 100;
/// Estimates agree while their intervals of this many deviations overlap, and one that is
/// nearer to zero than this is noise.
const AGREEMENT: f64 = 3.0;

/// From the samples that follow the start. `timestep`, s, is the engine's.
pub fn initial_base_state(
    time: &[f64],
    pose: impl Fn(usize) -> Isometry3<f64>,
    timestep: f64,
) -> BaseState {
    let count = time.partition_point(|t| t - time[0] <= LONGEST);
    let time: Vec<f64> = (time.iter().take(count.max(3)).map(|t| t - time[0])).collect();
    let poses: Vec<Isometry3<f64>> = (0..time.len()).map(pose).collect();
    let places: Vec<_> = poses.iter().map(|p| p.translation.vector).collect();
    let first = poses[0].rotation;
    let turns: Vec<_> = (poses.iter().map(|p| (p.rotation / first).scaled_axis())).collect();
    let [place, turn] = [places, turns].map(|series| Parabola::through(&time, &series));
    // A slide can be unstable, so noise must not set a body rocking that lay flat and went straight.
    let rotation = UnitQuaternion::new(turn.terms[0]) * first;
    let square = squared_up(&rotation);
    let lean = beyond_noise((rotation / square).scaled_axis(), turn.deviations[0]);
    BaseState {
        pose: Isometry3::from_parts(place.terms[0].into(), UnitQuaternion::new(lean) * square),
        velocity: place.velocity(timestep),
        spin: turn.velocity(timestep),
    }
}

fn beyond_noise(value: Vector3<f64>, deviation: Vector3<f64>) -> Vector3<f64> {
    value.zip_map(&deviation, |value, deviation| {
        if value.abs() > AGREEMENT * deviation {
            value
        } else {
            0.0
        }
    })
}

/// The orientation near this one whose axes are the world's.
fn squared_up(rotation: &UnitQuaternion<f64>) -> UnitQuaternion<f64> {
    let matrix = rotation.to_rotation_matrix().into_inner();
    let mut left = matrix;
    let mut square = Matrix3::zeros();
    for _ in 0..3 {
        let (row, column) = left.iamax_full();
        square[(row, column)] = matrix[(row, column)].signum();
        left.fill_row(row, 0.0);
        left.fill_column(column, 0.0);
    }
    match square.determinant() > 0.0 {
        true => Rotation3::from_matrix_unchecked(square).into(),
        false => *rotation,
    }
}

/// The standard deviation of each axis, from what no parabola through four samples explains.
fn noise(time: &[f64], series: &[Vector3<f64>]) -> Vector3<f64> {
    let quads = time.windows(4).zip(series.windows(4)).take(NOISE_SAMPLES);
    let left = quads.map(|(t, values)| {
        let others = |i: usize| (0..4).filter(move |&j| j != i).map(move |j| t[i] - t[j]);
        let weights = [0, 1, 2, 3].map(|i| others(i).product::<f64>().recip());
        let sum: Vector3<f64> = values.iter().zip(weights).map(|(v, w)| v * w).sum();
        sum.abs() / weights.iter().map(|w| w * w).sum::<f64>().sqrt()
    });
    let mut left: Vec<Vector3<f64>> = left.collect();
    let own = Vector3::from_fn(|axis, _| {
        left.sort_by(|a, b| a[axis].total_cmp(&b[axis]));
        // Half of a normal variable's values are within this many deviations.
        left.get(left.len() / 2).map_or(0.0, |middle| middle[axis]) / 0.6745
    });
    // An axis that is quiet by chance must not cut the stretch short.
    own.sup(&Vector3::repeat(own.mean()))
}

/// The coefficients of 1, t and t², and their standard deviations.
#[derive(Clone, Copy, Default)]
struct Parabola {
    terms: [Vector3<f64>; 3],
    deviations: [Vector3<f64>; 3],
}

impl Parabola {
    /// Over a stretch whose first slope agrees with that of every shorter one. A slide or a flight
    /// is a parabola until it stops or lands.
    fn through(time: &[f64], series: &[Vector3<f64>]) -> Self {
        let mut line = Self::default();
        line.terms[0] = series[0];
        let Some(second) = series.get(1) else {
            return line;
        };
        line.terms[1] = (second - series[0]) / time[1];
        let (noise, mut fits) = (noise(time, series), Vec::new());
        let (mut low, mut high) = (Vector3::repeat(f64::MIN), Vector3::repeat(f64::MAX));
        let (mut normal, mut moments) = (Matrix3::<f64>::zeros(), Matrix3::<f64>::zeros());
        for (index, (t, value)) in time.iter().zip(series).enumerate() {
            // In samples, which keeps the equations well scaled.
            let at = t / time[1];
            let powers = Vector3::new(1.0, at, at * at);
            normal += powers * powers.transpose();
            moments += powers * (value - series[0]).transpose();
            let Some(covariance) = normal.try_inverse().filter(|_| index >= 2) else {
                continue;
            };
            let found = (covariance * moments).transpose();
            let unit = |power: usize| time[1].powi(power as i32);
            let mut fit = Self {
                terms: [0, 1, 2].map(|power| found.column(power) / unit(power)),
                deviations: [0, 1, 2]
                    .map(|power| noise * covariance[(power, power)].sqrt() / unit(power)),
            };
            fit.terms[0] += series[0];
            let reach = (fit.deviations[1] * AGREEMENT).add_scalar(1e-9);
            (low, high) = (
                low.sup(&(fit.terms[1] - reach)),
                high.inf(&(fit.terms[1] + reach)),
            );
            if (high - low).min() < 0.0 {
                // The stretch had been too long for a while before that showed.
                fits.truncate((2 * fits.len()).div_ceil(3));
                break;
            }
            fits.push(fit);
        }
        fits.pop().unwrap_or(line)
    }

    /// The engine's velocity is that of the step which has just been taken.
    fn velocity(&self, timestep: f64) -> Vector3<f64> {
        beyond_noise(self.terms[1] - self.terms[2] * timestep, self.deviations[1])
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_slide_that_stops_gives_its_first_speed_through_noise() {
        let mut random = StdRng::seed_from_u64(2);
        let time: Vec<f64> = (0..500).map(|k| f64::from(k) / 500.0).collect();
        let poses: Vec<Isometry3<f64>> = (time.iter())
            .map(|t| {
                let (t, noise) = (t.min(0.25), random.random_range(-5e-4..5e-4));
                Isometry3::translation(t - 2.0 * t * t + noise, 0.0, 0.02)
            })
            .collect();
        let state = initial_base_state(&time, |sample| poses[sample], 0.0);
        assert!((state.velocity.x - 1.0).abs() < 0.01, "{state:?}");
        assert!(state.pose.translation.x.abs() < 3e-4 && state.spin.norm() < 1e-9);
    }
}
