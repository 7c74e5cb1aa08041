//! An interval that a value must stay within.

/// A closed interval whose ends may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const NONE: Self = Self::symmetric(f64::INFINITY);

    pub const fn symmetric(limit: f64) -> Self {
        Self {
            low: -limit,
            high: limit,
        }
    }

    /// At least one end is finite.
    pub fn is_limited(self) -> bool {
        self.low.is_finite() || self.high.is_finite()
    }

    /// It leaves no room, as an effort limit of zero does.
    pub fn is_empty(self) -> bool {
        self.low >= self.high
    }

    pub fn clamp(self, value: f64) -> f64 {
        value.max(self.low).min(self.high)
    }

    pub fn intersect(self, other: Self) -> Self {
        Self {
            low: self.low.max(other.low),
            high: self.high.min(other.high),
        }
    }

    /// Multiplies both ends by a factor other than zero.
    pub fn scaled(self, factor: f64) -> Self {
        let (a, b) = (self.low * factor, self.high * factor);
        Self {
            low: a.min(b),
            high: a.max(b),
        }
    }
}
