//! SIMD lanes as [`Real`] numbers, and the choice of instruction set at run time.

use std::sync::LazyLock;

use fearless_simd::{
    ExtractToken, Level, Select, Simd, SimdBase, SimdFloat, SimdMask, f64x4, f64x8, mask64x4,
    mask64x8,
};

use super::real::{Mask, Real};

macro_rules! real_lanes {
    ($number:ident, $mask:ident, $lanes:literal) => {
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
                SimdBase::splat(simd, value)
            }

            #[inline(always)]
            fn from_lanes(simd: S, value: impl FnMut(usize) -> f64) -> Self {
                SimdBase::from_fn(simd, value)
            }

            #[inline(always)]
            fn lane(self, lane: usize) -> f64 {
                self[lane]
            }

            #[inline(always)]
            fn store(self, out: &mut [f64]) {
                self.store_slice(&mut out[..$lanes]);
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

real_lanes!(f64x4, mask64x4, 4);
real_lanes!(f64x8, mask64x8, 8);

/// Work that can run on any number type.
pub trait LaneJob {
    type Output;
    fn run<R: Real>(self, token: R::Token) -> Self::Output;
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
