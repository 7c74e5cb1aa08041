//! The number type that the kernel is generic over.
//!
//! Kernel code is compiled for an instruction set only when it is inlined into [`Real::scope`].
//! So its functions are `#[inline(always)]`, and it does no arithmetic inside closures. A large
//! function with several callers is `#[inline(never)]` and opens a scope of its own instead, so
//! that it is compiled once per instruction set.

use std::f64::consts::TAU;
use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Neg, Not, Sub, SubAssign};

/// Stands for an infinite bound, so that differences and products stay finite.
pub const UNBOUNDED: f64 = 1e30;

/// One truth value per lane.
pub trait Mask: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    fn any(self) -> bool;
    fn lane(self, lane: usize) -> bool;

    #[inline(always)]
    fn choose(self, yes: Self, no: Self) -> Self {
        (self & yes) | (!self & no)
    }
}

/// One number per lane. Lanes never affect each other.
pub trait Real:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
{
    /// What it takes to make a number: the proof of an instruction set, or a tape.
    type Token: Copy;
    type Mask: Mask;
    const LANES: usize;
    /// The relative size of its last digit.
    const ROUNDING: f64 = f64::EPSILON;
    /// Whether it carries derivatives, so that a term must be kept even where its value is zero.
    const DIFFERENTIATES: bool = false;

    /// Runs `work` compiled for this type's instruction set.
    fn scope<T>(token: Self::Token, work: impl FnOnce() -> T) -> T;
    fn token(self) -> Self::Token;
    fn splat(token: Self::Token, value: f64) -> Self;
    fn from_lanes(token: Self::Token, value: impl FnMut(usize) -> f64) -> Self;
    fn lane(self, lane: usize) -> f64;
    /// Writes the lanes to the start of `out`.
    fn store(self, out: &mut [f64]);

    /// `self + a·b`
    fn plus_product(self, a: Self, b: Self) -> Self;
    /// `self − a·b`
    fn minus_product(self, a: Self, b: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn round(self) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    /// False where either is NaN.
    fn less(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;

    /// A constant of the same type.
    #[inline(always)]
    fn like(self, value: f64) -> Self {
        Self::splat(self.token(), value)
    }

    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * self.like(factor)
    }

    #[inline(always)]
    fn inverse(self) -> Self {
        self.like(1.0) / self
    }

    #[inline(always)]
    fn within(self, low: Self, high: Self) -> Self {
        self.max(low).min(high)
    }

    /// Whether any lane is not zero. For set-up code: it is not compiled for the instruction set.
    fn is_used(self) -> bool {
        (0..Self::LANES).any(|lane| self.lane(lane) != 0.0)
    }

    /// Zero where `mask` is false.
    #[inline(always)]
    fn only(self, mask: Self::Mask) -> Self {
        Self::select(mask, self, self.like(0.0))
    }

    /// Accurate to 1e-13: Taylor series of a quarter of the angle, doubled twice.
    #[inline(always)]
    fn sin_cos(self) -> (Self, Self) {
        let turns = self.times(1.0 / TAU).round();
        let quarter = self.minus_product(turns, self.like(TAU)).times(0.25);
        let square = quarter * quarter;
        let mut sin = quarter * polynomial(square, &const { taylor(1) });
        let mut cos = polynomial(square, &const { taylor(0) });
        for _ in 0..2 {
            let twice = sin + sin;
            (sin, cos) = (twice * cos, self.like(1.0).minus_product(twice, sin));
        }
        (sin, cos)
    }
}

/// The coefficients ±1/n! for every other n from `first`.
const fn taylor(first: usize) -> [f64; 8] {
    let mut terms = [1.0; 8];
    let mut index = 1;
    while index < terms.len() {
        let n = (2 * index + first) as f64;
        terms[index] = -terms[index - 1] / (n * (n - 1.0));
        index += 1;
    }
    terms
}

#[inline(always)]
fn polynomial<R: Real>(x: R, terms: &[f64; 8]) -> R {
    let mut sum = x.like(terms[7]);
    for index in (0..7).rev() {
        sum = x.like(terms[index]).plus_product(sum, x);
    }
    sum
}

impl Mask for bool {
    #[inline(always)]
    fn any(self) -> bool {
        self
    }

    #[inline(always)]
    fn lane(self, _: usize) -> bool {
        self
    }
}

/// The portable fallback, and the type of one-off calculations.
impl Real for f64 {
    type Token = ();
    type Mask = bool;
    const LANES: usize = 1;

    fn scope<T>((): (), work: impl FnOnce() -> T) -> T {
        work()
    }

    fn token(self) {}

    fn splat((): (), value: f64) -> Self {
        value
    }

    fn from_lanes((): (), mut value: impl FnMut(usize) -> f64) -> Self {
        value(0)
    }

    fn lane(self, _: usize) -> f64 {
        self
    }

    fn store(self, out: &mut [f64]) {
        out[0] = self;
    }

    // Not fused: without the instruction, that is a slow library call.
    fn plus_product(self, a: Self, b: Self) -> Self {
        self + a * b
    }

    fn minus_product(self, a: Self, b: Self) -> Self {
        self - a * b
    }

    fn abs(self) -> Self {
        f64::abs(self)
    }

    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }

    fn round(self) -> Self {
        self.round_ties_even()
    }

    fn min(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    fn max(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    fn less(self, other: Self) -> bool {
        self < other
    }

    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }
}

#[cfg(test)]
mod tests {
    use super::Real;

    #[test]
    fn sine_and_cosine_match_the_standard_library() {
        for step in -20_000..20_000 {
            let angle = f64::from(step) * 0.003_1;
            let (sin, cos) = Real::sin_cos(angle);
            assert!((sin - angle.sin()).abs() < 1e-13, "sin {angle}");
            assert!((cos - angle.cos()).abs() < 1e-13, "cos {angle}");
        }
    }
}
