//! SIMD lanes as [`Real`] numbers, and the choice of instruction set at run time.

use std::sync::LazyLock;

use fearless_simd::{
    ExtractToken, Level, Select, Simd, SimdBase, SimdFloat, SimdMask, f32x8, f32x16, f64x4, f64x8,
    mask32x8, mask32x16, mask64x4, mask64x8,
};

use super::real::{Mask, Real};

macro_rules! real_lanes {
    ($number:ident, $mask:ident, $lanes:literal, $scalar:ty) => {
        impl<S: Simd> Mask for $mask<S> {
            #[inline(always)]
            fn any(self) -> bool {
                self.any_true()
            }

            #[inline(always)]
            fn lane(self, lane: usize) -> bool {
                self.test(lane)
            }
        }

        impl<S: Simd> Real for $number<S> {
            type Token = S;
            type Mask = $mask<S>;
            const LANES: usize = $lanes;
            const ROUNDING: f64 = <$scalar>::EPSILON as f64;

            #[inline(always)]
            fn scope<T>(simd: S, work: impl FnOnce() -> T) -> T {
                simd.vectorize(work)
            }

            #[inline(always)]
            fn token(self) -> S {
                ExtractToken::token(&self)
            }

            #[inline(always)]
            fn splat(simd: S, value: f64) -> Self {
                SimdBase::splat(simd, value as $scalar)
            }

            #[inline(always)]
            fn from_lanes(simd: S, mut value: impl FnMut(usize) -> f64) -> Self {
                SimdBase::from_fn(simd, |lane| value(lane) as $scalar)
            }

            #[inline(always)]
            fn lane(self, lane: usize) -> f64 {
                self[lane].into()
            }

            #[inline(always)]
            fn store(self, out: &mut [f64]) {
                let mut lanes = [0.0; $lanes];
                self.store_slice(&mut lanes);
                for (out, lane) in out[..$lanes].iter_mut().zip(lanes) {
                    *out = lane.into();
                }
            }

            #[inline(always)]
            fn plus_product(self, a: Self, b: Self) -> Self {
                a.mul_add(b, self)
            }

            #[inline(always)]
            fn minus_product(self, a: Self, b: Self) -> Self {
                (-a).mul_add(b, self)
            }

            #[inline(always)]
            fn abs(self) -> Self {
                SimdBase::abs(self)
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                SimdFloat::sqrt(self)
            }

            #[inline(always)]
            fn round(self) -> Self {
                self.round_ties_even()
            }

            #[inline(always)]
            fn min(self, other: Self) -> Self {
                SimdBase::min(self, other)
            }

            #[inline(always)]
            fn max(self, other: Self) -> Self {
                SimdBase::max(self, other)
            }

            #[inline(always)]
            fn less(self, other: Self) -> Self::Mask {
                self.simd_lt(other)
            }

            #[inline(always)]
            fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
                mask.select(yes, no)
            }
        }
    };
}

real_lanes!(f64x4, mask64x4, 4, f64);
real_lanes!(f64x8, mask64x8, 8, f64);
real_lanes!(f32x8, mask32x8, 8, f32);
real_lanes!(f32x16, mask32x16, 16, f32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// Twice as fast. A replay then errs by some millionths of its positions.
    Single,
    Double,
}

/// Work that can run on any number type.
pub trait LaneJob {
    type Output;
    fn run<R: Real + 'static>(self, token: R::Token) -> Self::Output;
}

#[derive(Clone, Copy, Debug)]
pub enum InstructionSet {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Portable,
}

impl InstructionSet {
    /// What this processor runs, best first.
    pub fn available() -> Vec<Self> {
        let level = Level::new();
        let sets = [
            #[cfg(target_arch = "x86_64")]
            level.as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            level.as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            level.as_neon().map(Self::Neon),
            Some(Self::Portable),
        ];
        sets.into_iter().flatten().collect()
    }

    /// The one that `USDTUNE_SIMD` names if it is available, else the best.
    pub fn current() -> Self {
        static CURRENT: LazyLock<InstructionSet> = LazyLock::new(|| {
            let wanted = std::env::var("USDTUNE_SIMD").unwrap_or_default();
            let sets = InstructionSet::available();
            *sets.iter().find(|s| s.name() == wanted).unwrap_or(&sets[0])
        });
        *CURRENT
    }

    pub fn name(self) -> &'static str {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
            Self::Portable => "portable",
        }
    }

    /// Whether it has lanes of single precision. Otherwise it takes double for that.
    pub fn has_single(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return self.for_single().is_some();
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// AVX-512 uses AVX2 here, so that both round alike and the kernel is compiled once.
    #[cfg(target_arch = "x86_64")]
    fn for_single(self) -> Option<fearless_simd::Avx2> {
        match self {
            Self::Avx512(_) => Level::new().as_avx2(),
            Self::Avx2(simd) => Some(simd),
            Self::Portable => None,
        }
    }

    /// Runs a job that has so many `candidates`. Single precision has lanes of two widths.
    pub fn run_in<J: LaneJob>(self, precision: Precision, candidates: usize, job: J) -> J::Output {
        match precision {
            #[cfg(target_arch = "x86_64")]
            Precision::Single
                if candidates <= 8
                    && let Some(simd) = self.for_single() =>
            {
                job.run::<f32x8<_>>(simd)
            }
            _ => self.run_wide_in(precision, job),
        }
    }

    /// The same for a job that always has many.
    pub fn run_wide_in<J: LaneJob>(self, precision: Precision, job: J) -> J::Output {
        match precision {
            #[cfg(target_arch = "x86_64")]
            Precision::Single if let Some(simd) = self.for_single() => job.run::<f32x16<_>>(simd),
            _ => self.run(job),
        }
    }

    pub fn run<J: LaneJob>(self, job: J) -> J::Output {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(simd) => job.run::<f64x8<_>>(simd),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(simd) => job.run::<f64x8<_>>(simd),
            #[cfg(target_arch = "aarch64")]
            Self::Neon(simd) => job.run::<f64x4<_>>(simd),
            Self::Portable => job.run::<f64>(()),
        }
    }
}
