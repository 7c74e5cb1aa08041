//! The motion of a base that was measured, and that a mechanism on it must follow.

use nalgebra::Vector3;

/// How a base moves at one instant, in its own frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct BaseInstant {
    /// rad/s.
    pub spin: Vector3<f64>,
    /// rad/s².
    pub spin_rate: Vector3<f64>,
    /// Of its origin, without gravity, m/s².
    pub acceleration: Vector3<f64>,
    /// What its turning adds to the vector against gravity, m/s², as the base is authored. It is a
    /// difference so that a candidate's tilt of the mounting stays, as an error of the sensor.
    pub leaning: Vector3<f64>,
}

impl BaseInstant {
    /// How many numbers it has.
    pub const WIDTH: usize = 12;

    pub fn numbers(self) -> impl Iterator<Item = f64> {
        let vectors = [self.spin, self.spin_rate, self.acceleration, self.leaning];
        vectors.into_iter().flat_map(<[f64; 3]>::from)
    }

    /// The reverse of [`Self::numbers`].
    pub fn of_numbers(numbers: &[f64]) -> Self {
        let vector = |at: usize| Vector3::from_column_slice(&numbers[at..at + 3]);
        Self {
            spin: vector(0),
            spin_rate: vector(3),
            acceleration: vector(6),
            leaning: vector(9),
        }
    }
}

/// At least two instants, evenly spaced from a recording's first sample to its last.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseMotion {
    /// s.
    pub interval: f64,
    pub instants: Vec<BaseInstant>,
    /// The spin was measured itself, and is not the derivative of an orientation.
    pub has_measured_spin: bool,
}

impl BaseMotion {
    /// The instants around a time, and how far it is from the first to the second.
    fn around(&self, seconds: f64) -> (&BaseInstant, &BaseInstant, f64) {
        let at = seconds / self.interval;
        let before = (at as usize).min(self.instants.len() - 2);
        let share = (at - before as f64).min(1.0);
        (&self.instants[before], &self.instants[before + 1], share)
    }

    /// For a step of `length` s that starts `seconds` after the first sample.
    #[inline(never)]
    pub(super) fn during(&self, seconds: f64, length: f64) -> BaseInstant {
        let (before, after, share) = self.around(seconds);
        // A step must take the base from one measured spin to the next, as it does a joint.
        let lead = if self.has_measured_spin { 0.5 } else { 0.0 };
        let (early, late, along) = self.around(seconds + lead * length);
        BaseInstant {
            spin: before.spin.lerp(&after.spin, share),
            spin_rate: early.spin_rate.lerp(&late.spin_rate, along),
            acceleration: before.acceleration.lerp(&after.acceleration, share),
            leaning: before.leaning.lerp(&after.leaning, share),
        }
    }
}
