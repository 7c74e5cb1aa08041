//! One joint's commands, as a uniform cubic B-spline of offsets from the pose.
//!
//! The curve and its derivatives stay within the hull of the control points and their
//! differences, so limits that hold for those hold at every instant.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;

use rand::RngExt;
use rand::rngs::StdRng;

use crate::signal::mean;

/// s between control points.
pub const KNOT: f64 = 0.05;
/// The first control point that may differ from zero: a path starts with one knot at rest.
pub const FIRST_FREE: usize = 4;

/// What commands may do: offsets from the pose, and their rates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reach {
    pub low: f64,
    pub high: f64,
    pub speed: f64,
    pub acceleration: f64,
}

impl Reach {
    /// The highest speed from which it can still stop within `distance`, with its sign.
    pub fn approach(&self, distance: f64) -> f64 {
        let (room, half) = (distance.abs(), self.acceleration * KNOT / 2.0);
        let braking = (half * half + 1.9 * self.acceleration * room).sqrt() - half;
        braking.max(half).min(room / KNOT).copysign(distance)
    }

    /// The next velocity: as near to `wish` as the limits allow.
    fn limit(&self, wish: f64, position: f64, velocity: f64) -> f64 {
        let up = self.approach((self.high - position).max(0.0));
        let down = self.approach((position - self.low).max(0.0));
        let change = self.acceleration * KNOT;
        (wish.clamp(-down.min(self.speed), up.min(self.speed)))
            .clamp(velocity - change, velocity + change)
    }
}

/// Point `i` acts from `(i − 3)·KNOT` to `(i + 1)·KNOT`.
#[derive(Clone, Debug, PartialEq)]
pub struct Path(pub Vec<f64>);

impl Path {
    pub fn still(knots: usize) -> Self {
        Self(vec![0.0; knots + 3])
    }

    pub fn knots(&self) -> usize {
        self.0.len() - 3
    }

    /// Zero before its start and after its end.
    pub fn at(&self, time: f64) -> f64 {
        let along = time.max(0.0) / KNOT;
        let Some(&[a, b, c, d]) = self.0.get(along as usize..along as usize + 4) else {
            return 0.0;
        };
        let (u, v) = (along.fract(), 1.0 - along.fract());
        let inner = |x: f64| 4.0 + x * x * (3.0 * x - 6.0);
        (a * v * v * v + b * inner(u) + c * inner(v) + d * u * u * u) / 6.0
    }

    pub fn scale(&mut self, factor: f64) {
        self.0.iter_mut().for_each(|point| *point *= factor);
    }

    /// Both must be at rest at the pose where they meet.
    pub fn append(&mut self, next: &Self) {
        self.0.extend(&next.0[3..]);
    }

    /// The largest share of any limit that it takes.
    pub fn usage(&self, reach: &Reach) -> f64 {
        let of = |points: &[f64]| {
            let (at, step) = (points[1], points[2] - points[1]);
            let room = if at < 0.0 { -reach.low } else { reach.high };
            (at.abs() / room.max(1e-12))
                .max(step.abs() / KNOT / reach.speed)
                .max((step - (at - points[0])).abs() / (KNOT * KNOT) / reach.acceleration)
        };
        self.0.windows(3).map(of).fold(0.0, f64::max)
    }

    /// Moves some points by `shift`, and multiplies their swing about their mean by `gain`. Both
    /// fade in and out.
    pub fn bent(&self, points: Range<usize>, shift: f64, gain: f64) -> Self {
        let mut new = self.clone();
        let own = &mut new.0[points];
        let (centre, span) = (mean(own.iter().copied()), own.len() as f64 + 1.0);
        for (index, point) in own.iter_mut().enumerate() {
            let from_end = (index as f64 + 1.0).min(span - 1.0 - index as f64) / span;
            let weight = (FRAC_PI_2 * (from_end / 0.4).min(1.0)).sin().powi(2);
            *point += weight * (shift + (gain - 1.0) * (*point - centre));
        }
        new
    }

    /// Leaves this path for the points of `away`, at the velocities that `wish` gives for each
    /// index and position, and then rejoins it before the point `end`. Where that is too late,
    /// it turns back sooner. Also gives the points that changed.
    pub fn detour(
        &self,
        away: Range<usize>,
        end: usize,
        reach: &Reach,
        wish: impl Fn(usize, f64) -> f64,
    ) -> Option<(Self, Range<usize>)> {
        let mut new = self.0.clone();
        let advance = |points: &mut [f64], index: usize, wish: f64| {
            let position = points[index - 1];
            let velocity = (position - points[index - 2]) / KNOT;
            points[index] = position + KNOT * reach.limit(wish, position, velocity);
        };
        let last_turn = away.end.min(end);
        for index in away.start..last_turn {
            let wish = wish(index, new[index - 1]);
            advance(&mut new, index, wish);
        }
        let old = &self.0;
        let is_gentle =
            |a: f64, b: f64, c: f64| (c - 2.0 * b + a).abs() <= reach.acceleration * KNOT * KNOT;
        for turn in (away.start + 1..=last_turn).rev() {
            for index in turn..=end {
                let position = new[index - 1];
                if (old[index] - position).abs() <= reach.speed * KNOT
                    && is_gentle(new[index - 2], position, old[index])
                    && is_gentle(position, old[index], old[index + 1])
                {
                    new[index..].copy_from_slice(&old[index..]);
                    return Some((Self(new), away.start..index));
                }
                let along = (old[index] - old[index - 1]) / KNOT;
                advance(
                    &mut new,
                    index,
                    along + reach.approach(old[index - 1] - position),
                );
            }
        }
        None
    }
}

/// Velocities for `count` points that mostly switch between the two extremes, as the most telling
/// motion under a speed limit does. Slow stretches tell dry from viscous friction.
pub fn switching(count: usize, speed: f64, random: &mut StdRng) -> Vec<f64> {
    let mut velocities = Vec::with_capacity(count);
    let mut sign = if random.random() { 1.0 } else { -1.0 };
    let mut longest = 0.0;
    while velocities.len() < count {
        if longest == 0.0 || random.random_bool(0.2) {
            longest = 2.0 * 14f64.powf(random.random());
        }
        let dwell = 1.0 + longest * random.random::<f64>();
        let level = if random.random_bool(0.8) {
            1.0
        } else {
            random.random::<f64>().powi(2)
        };
        velocities.extend(std::iter::repeat_n(sign * level * speed, dwell as usize));
        sign = -sign;
    }
    velocities
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn detours_keep_the_limits_between_the_points_and_the_ends_at_rest() {
        let mut random = StdRng::seed_from_u64(1);
        let reach = Reach {
            low: -0.2,
            high: 0.9,
            speed: 2.0,
            acceleration: 15.0,
        };
        let (mut path, mut taken) = (Path::still(80), 0);
        for _ in 0..200 {
            let from = random.random_range(FIRST_FREE..70);
            let wishes = switching(83, reach.speed, &mut random);
            let detour = path.detour(from..from + 15, 76, &reach, |index, _| wishes[index]);
            if let Some((new, changed)) = detour.filter(|new| new.0.usage(&reach) <= 1.0 + 1e-9) {
                assert_eq!(new.0[changed.end..], path.0[changed.end..]);
                (path, taken) = (new, taken + 1);
            }
        }
        assert!(taken > 100, "{taken}");
        let samples: Vec<f64> = (0..=4000).map(|k| path.at(f64::from(k) * 1e-3)).collect();
        assert!(
            samples[..50]
                .iter()
                .chain(&samples[3800..])
                .all(|&x| x == 0.0)
        );
        let mut fastest = 0.0f64;
        for near in samples.windows(3) {
            fastest = fastest.max((near[1] - near[0]).abs() * 1e3);
            assert!((-0.2 - 1e-9..=0.9 + 1e-9).contains(&near[1]));
            assert!((near[2] - 2.0 * near[1] + near[0]).abs() * 1e6 < 15.0 + 1e-6);
        }
        assert!((1.9..2.0 + 1e-9).contains(&fastest), "{fastest}");
    }
}
