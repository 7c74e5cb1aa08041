//! Paths that follow a rule instead of being optimised.

use std::f64::consts::{PI, TAU};

use rand::RngExt;
use rand::rngs::StdRng;

use super::path::{FIRST_FREE, KNOT, Path, Reach, switching};
use super::wishes::Pattern;

/// Hz.
const CHIRP: [f64; 2] = [0.2, 4.0];
/// Knots that one bit of a PRBS lasts.
const BIT: usize = 5;
/// Knots from one step to the next.
const STEP: usize = 16;

/// Where one joint's path may go.
#[derive(Clone, Copy)]
pub struct Canvas {
    pub knots: usize,
    /// The first control point that is zero again for good.
    pub end: usize,
    pub reach: Reach,
    /// Tells the joints apart, so that no two move alike.
    pub joint: usize,
}

impl Canvas {
    pub fn draw(&self, pattern: Pattern, random: &mut StdRng) -> Path {
        match pattern {
            Pattern::Optimal => self.wander(random),
            Pattern::Chirp => self.chirp(),
            Pattern::Prbs => self.prbs(random),
            Pattern::Step => self.steps(),
            Pattern::GravityHold => self.visits(0.4, 1.0, 1.0, random),
        }
    }

    /// Point-to-point moves, as in everyday work and unlike any training trajectory.
    pub fn validation(&self, random: &mut StdRng) -> Path {
        self.visits(0.8, 0.6, 0.15, random)
    }

    fn steer(&self, reach: &Reach, wish: impl Fn(usize, f64) -> f64) -> Path {
        let still = Path::still(self.knots);
        let detour = still.detour(FIRST_FREE..self.end, self.end, reach, wish);
        self.limited(detour.map_or(still, |(path, _)| path))
    }

    fn limited(&self, mut path: Path) -> Path {
        path.scale(1.0 / path.usage(&self.reach).max(1.0));
        path
    }

    /// Goes to each point's target as fast as `reach` allows.
    fn follow(&self, reach: &Reach, target: impl Fn(usize) -> f64) -> Path {
        self.steer(reach, |index, position| {
            reach.approach(target(index - FIRST_FREE).clamp(reach.low, reach.high) - position)
        })
    }

    /// A random start for the search.
    fn wander(&self, random: &mut StdRng) -> Path {
        let wishes = switching(self.end, self.reach.speed, random);
        self.steer(&self.reach, |index, _| wishes[index])
    }

    /// How far it can go and stop again in `seconds`.
    fn distance(reach: &Reach, seconds: f64) -> f64 {
        let top = reach.speed.min(reach.acceleration * seconds / 2.0);
        top * (seconds - top / reach.acceleration)
    }

    fn chirp(&self) -> Path {
        let (mut path, reach) = (Path::still(self.knots), self.reach);
        let count = (self.end - FIRST_FREE + 1) as f64;
        let half_range = (reach.high - reach.low) / 2.0;
        let mut phase = 2.4 * self.joint as f64;
        for index in FIRST_FREE..self.end {
            let done = (index + 1 - FIRST_FREE) as f64;
            let rate = TAU * CHIRP[0] * (CHIRP[1] / CHIRP[0]).powf(done / count);
            phase += rate * KNOT;
            let size = (reach.speed / rate).min(reach.acceleration / (rate * rate));
            let size = size.min(half_range);
            let centre = 0.0f64.max(reach.low + size).min(reach.high - size);
            // It fades in and out over about half a period.
            let fade = (done.min(count - done) * KNOT * rate / PI).min(1.0);
            path.0[index] = (fade * PI / 2.0).sin().powi(2) * (centre + size * phase.sin());
        }
        self.limited(path)
    }

    fn prbs(&self, random: &mut StdRng) -> Path {
        // A shift register of nine bits with these taps repeats only after 511 of them.
        let mut register: u16 = random.random_range(1..512);
        let bits: Vec<bool> = (0..self.end / BIT + 1)
            .map(|_| {
                register = (register << 1 | (register >> 8 ^ register >> 4) & 1) & 511;
                register & 1 == 1
            })
            .collect();
        let size = Self::distance(&self.reach, BIT as f64 * KNOT) / 2.0;
        self.follow(
            &self.reach,
            |knot| if bits[knot / BIT] { size } else { -size },
        )
    }

    fn steps(&self) -> Path {
        let largest = Self::distance(&self.reach, 0.4 * STEP as f64 * KNOT);
        self.follow(&self.reach, |knot| {
            let stage = knot / STEP;
            let side = [1.0, 0.0, -1.0, 0.0][(stage + 2 * self.joint) % 4];
            side * largest * (stage / 2 % 3 + 1) as f64 / 3.0
        })
    }

    /// Visits random poses at a share of the usual `pace`. `moving` and `pause` are in s.
    fn visits(&self, pace: f64, moving: f64, pause: f64, random: &mut StdRng) -> Path {
        let reach = Reach {
            speed: pace * self.reach.speed,
            acceleration: pace * pace * self.reach.acceleration,
            ..self.reach
        };
        let stage = ((moving + pause) / KNOT) as usize;
        let furthest = Self::distance(&reach, moving).min(reach.high - reach.low);
        let mut at = 0.0;
        let targets: Vec<f64> = (0..self.end / stage + 1)
            .map(|_| {
                let step = furthest * random.random_range(0.4..1.0);
                let lower_part = (at - reach.low) / (reach.high - reach.low);
                at += if random.random::<f64>() < lower_part {
                    -step
                } else {
                    step
                };
                at = at.clamp(reach.low, reach.high);
                at
            })
            .collect();
        self.follow(&reach, |knot| targets[knot / stage])
    }
}
