//! Checks recorded velocities against the positions that they should be the derivative of.

use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::Recording;
use crate::signal::{low_pass, resample};

/// Hz. Both are filtered alike, so that their noise does not bias the comparison.
const CUTOFF: f64 = 10.0;
/// Velocities within this share of their positions' derivative are on the same clock.
const SAME_RATE: f64 = 0.03;
/// A comparison that leaves more than this share of the velocities' variance says nothing.
const UNEXPLAINED: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VelocityFault {
    /// They are filtered, and this many s late.
    Late(f64),
    /// They are this many times the derivative: the clock, or their unit, is off by as much.
    Rate(f64),
}

impl VelocityFault {
    /// `timestep`, s, is the engine's, whose own velocities are half of it late.
    pub fn of(recording: &Recording, timestep: f64) -> Option<Self> {
        let count = recording.time.len();
        let interval = recording.duration() / (count - 1) as f64;
        let cutoff = (CUTOFF * interval).min(0.15);
        let smooth =
            |series: &[f64]| low_pass(&resample(&recording.time, series, interval, count), cutoff);
        // The sums of a regression of the velocity on the positions' first and second derivative.
        let mut sums = nalgebra::Matrix3::<f64>::zeros();
        for joint in &recording.joints {
            let Some(velocity) = &joint.velocity else {
                continue;
            };
            let (position, velocity) = (smooth(&joint.position), smooth(velocity));
            let rows = position.windows(3).zip(velocity.windows(3));
            for (q, v) in rows.take(count - count / 20).skip(count / 20) {
                // Simpson's rule averages the velocity over the span that the difference does.
                let row = nalgebra::Vector3::new(
                    (q[2] - q[0]) / (2.0 * interval),
                    (q[0] - 2.0 * q[1] + q[2]) / (interval * interval),
                    (v[0] + 4.0 * v[1] + v[2]) / 6.0,
                );
                sums += row * row.transpose();
            }
        }
        let with_velocity = sums.fixed_view::<2, 1>(0, 2);
        let found = sums.fixed_view::<2, 2>(0, 0).into_owned().try_inverse()? * with_velocity;
        let (rate, lag) = (found[0], -found[1] / found[0]);
        if found.dot(&with_velocity) <= (1.0 - UNEXPLAINED) * sums[(2, 2)] {
            None
        } else if lag > timestep.max(0.5 * interval) + 0.5 * timestep {
            Some(Self::Late(lag))
        } else {
            ((rate - 1.0).abs() > SAME_RATE).then_some(Self::Rate(rate))
        }
    }

    pub fn finding(self) -> Diagnostic {
        match self {
            Self::Late(lag) => {
                let message = format!(
                    "the recorded velocities are filtered: they lag the positions by {} ms, so no value is fitted to them",
                    rounded(1e3 * lag, 2)
                );
                Diagnostic::note(Code::VelocityLags, message)
            }
            Self::Rate(rate) => {
                let message = format!(
                    "the recorded velocities are {} times the rate at which the positions change, so the clock runs at a wrong rate or the velocities have a wrong scale",
                    rounded(rate, 3)
                );
                Diagnostic::warning(Code::ClockRate, message).remedy("check the recording's sample rate, and give the true rate or the velocities' unit in a mapping")
            }
        }
    }
}
