//! Improves a trajectory by one detour after another, each judged by simulating only its stretch.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::RngExt;
use rand::rngs::StdRng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::guard::{Guard, Limit};
use super::information::{Gauge, SEGMENT};
use super::limb::{Limb, State};
use super::path::{FIRST_FREE, KNOT, Path, Reach, switching};
use super::patterns::Canvas;
use super::wishes::Pattern;
use crate::diagnostic::{Progress, Result};
use crate::dynamics::Coefficients;

/// The share of each limit that a search may take. The rest is for the versions that it leaves out.
pub const ALLOWED: f64 = 0.975;
/// Detours that are tried side by side. It is fixed, so that threads do not change the result.
const BATCH: usize = 6;
/// s before a detour in which a replay forgets its start.
const LEAD_IN: f64 = 0.3;
/// Knots after a detour in which its effect dies away.
const FADING: usize = 4;
/// Beyond so many detours for each knot of each joint, more gain little.
const TRIES_PER_KNOT: usize = 8;
/// s that a joint takes at most to reach its speed, unless the user wants it gentler.
const SLOWEST_RISE: f64 = 0.4;
/// The share of its highest speed below which a joint is no longer slowed on its own.
const SUBDUED: f64 = 0.2;
/// Knots: the least that a trajectory rests at its end.
const SHORTEST_REST: usize = 5;
/// The share of the highest speed below which a joint counts as at rest.
pub const AT_REST: f64 = 0.02;

/// Draws paths that are about as lively as a limb can bear.
#[derive(Clone)]
pub struct Designer<'a> {
    guard: &'a Guard<'a>,
    /// By node. Limits on commands under which the simulated motion tends to keep its own.
    paces: Vec<Reach>,
    /// Knots that the limb takes to come to rest.
    rest: usize,
}

impl<'a> Designer<'a> {
    /// `assumed` is the robot that is to come to rest at the end.
    pub fn new(guard: &'a Guard<'a>, assumed: &Coefficients, random: &mut StdRng) -> Result<Self> {
        const KNOTS: usize = 80;
        let limb = guard.limb;
        let mut designer = Self {
            guard,
            paces: limb.limits.iter().map(|limits| limits.commands).collect(),
            rest: SHORTEST_REST,
        };
        for _ in 0..8 {
            let paths = designer.sketch(KNOTS, |canvas| canvas.draw(Pattern::Optimal, random));
            designer.adapt(&paths)?;
        }
        let paths = designer.draw(KNOTS, |canvas| canvas.draw(Pattern::Optimal, random))?;
        let states = limb.states(&limb.commands(&paths), limb.step_at(KNOTS + 30), assumed)?;
        let moves = |state: &State| {
            let mut nodes = limb.moving().into_iter();
            nodes.any(|node| state[node][1].abs() > AT_REST / 2.0 * limb.limits[node].velocity)
        };
        let last = states.iter().rposition(moves).unwrap_or(0) as f64 * limb.timestep();
        designer.rest += ((last / KNOT).ceil() as usize).saturating_sub(KNOTS);
        Ok(designer)
    }

    fn limb(&self) -> &'a Limb<'a> {
        self.guard.limb
    }

    /// Moves each joint's pace towards the one at which `paths` would just keep the limits.
    fn adapt(&mut self, paths: &[Path]) -> Result<()> {
        let (limb, peaks) = (self.limb(), self.guard.paths(paths)?);
        let room = |node, limit| (ALLOWED / peaks.usage(limb, node, limit)).clamp(0.4, 1.2);
        let moving = limb.moving();
        // What goes wrong elsewhere is put down to all joints alike.
        let breaches = peaks.breaches(limb, ALLOWED);
        // A joint that hardly moves itself is being thrown about by the others.
        let is_subdued: Vec<bool> = (self.paces.iter().zip(&limb.limits))
            .map(|(pace, limits)| pace.speed < SUBDUED * limits.commands.speed)
            .collect();
        let elsewhere = breaches
            .iter()
            .any(|(node, ..)| !moving.contains(node) || is_subdued[*node]);
        let common = if elsewhere { 0.85 } else { 1.0 };
        let near = if peaks.intruder.is_some() { 0.85 } else { 1.0 };
        for node in moving {
            let (pace, effort) = (&mut self.paces[node], room(node, Limit::Effort));
            let travel = room(node, Limit::Position).min(effort.powf(0.25)).min(1.0) * near;
            let limits = &limb.limits[node].commands;
            let least = if is_subdued[node] { 1.0 } else { 0.0 };
            let force = room(node, Limit::Acceleration).min(effort).max(least);
            let acceleration = pace.acceleration * force * common;
            // Each new row jolts a drive in proportion to the speed, so at last that gives way too.
            let fastest = acceleration * SLOWEST_RISE.max(limits.speed / limits.acceleration);
            let wanted = Reach {
                low: pace.low * travel,
                high: pace.high * travel,
                speed: (pace.speed * room(node, Limit::Velocity) * common).min(fastest),
                acceleration,
            };
            *pace = capped(wanted, limits);
        }
        Ok(())
    }

    /// The first control point that is zero for good.
    fn end(&self, knots: usize) -> usize {
        knots - self.rest.min(knots / 4)
    }

    fn sketch(&self, knots: usize, mut draw: impl FnMut(&Canvas) -> Path) -> Vec<Path> {
        let mut paths = vec![Path::still(knots); self.paces.len()];
        for node in self.limb().moving() {
            paths[node] = draw(&Canvas {
                knots,
                end: self.end(knots),
                reach: self.paces[node],
                joint: self.limb().joints[node],
            });
        }
        paths
    }

    /// A path for each node, made small enough to keep the limits.
    pub fn draw(&self, knots: usize, draw: impl FnMut(&Canvas) -> Path) -> Result<Vec<Path>> {
        let mut paths = self.sketch(knots, draw);
        self.guard.tame(&mut paths, ALLOWED)?;
        Ok(paths)
    }

    /// `done` is the share of the search that is over. The large shape is settled first.
    fn propose(&self, paths: &[Path], done: f64, random: &mut StdRng) -> Option<Detour> {
        if random.random_bool(0.7 - 0.5 * done) {
            self.bend(paths, random)
        } else {
            self.redraw(paths, random)
        }
    }

    /// Takes a long stretch of a few joints through other poses, or makes it more or less lively.
    fn bend(&self, paths: &[Path], random: &mut StdRng) -> Option<Detour> {
        let (limb, end) = (self.limb(), self.end(paths[0].knots()));
        let moving = limb.moving();
        let length = ((12.0 * 7f64.powf(random.random())) as usize).min(end - FIRST_FREE);
        let from = random.random_range(FIRST_FREE..=end - length);
        let mut detour = Detour {
            paths: paths.to_vec(),
            changed: from..from + length,
            paces: Vec::new(),
        };
        for _ in 0..random.random_range(1..=3) {
            let node = moving[random.random_range(0..moving.len())];
            let limits = &limb.limits[node].commands;
            let furthest =
                (0.2 * limits.speed * length as f64 * KNOT).min((limits.high - limits.low) / 3.0);
            let shift = furthest * random.random_range(-1.0..1.0);
            let gain = (0.3 * random.sample::<f64, _>(StandardNormal)).exp();
            // A path at full speed has to swing less to go anywhere else.
            let mut tries = [1.0, 0.8, 0.6]
                .into_iter()
                .map(|share| paths[node].bent(detour.changed.clone(), share * shift, share * gain));
            if let Some(path) = tries.find(|path| path.usage(limits) <= 1.0) {
                detour.paths[node] = path;
            }
        }
        (detour.paths != paths).then_some(detour)
    }

    /// Gives a short stretch of one or two joints new velocities.
    fn redraw(&self, paths: &[Path], random: &mut StdRng) -> Option<Detour> {
        let (limb, end) = (self.limb(), self.end(paths[0].knots()));
        let moving = limb.moving();
        let length = (3.0 * 10f64.powf(random.random())) as usize;
        let from = random.random_range(0..end - 1).max(FIRST_FREE);
        let mut detour = Detour {
            paths: paths.to_vec(),
            changed: from..from,
            paces: Vec::new(),
        };
        for _ in 0..1 + usize::from(random.random_bool(0.25)) {
            let node = moving[random.random_range(0..moving.len())];
            let (pace, limits) = (self.paces[node], &limb.limits[node].commands);
            let mut jitter = |size: f64| (size * random.sample::<f64, _>(StandardNormal)).exp();
            let pace = Reach {
                low: pace.low * jitter(0.3),
                high: pace.high * jitter(0.3),
                speed: pace.speed * jitter(0.12),
                acceleration: pace.acceleration * jitter(0.3),
            };
            let pace = capped(pace, limits);
            let wishes = switching(length, pace.speed, random);
            let wish = |index: usize, _| wishes[index - from];
            let (path, changed) = paths[node].detour(from..from + length, end, &pace, wish)?;
            if path.usage(limits) > 1.0 {
                return None;
            }
            detour.paths[node] = path;
            detour.changed.end = detour.changed.end.max(changed.end);
            detour.paces.push((node, pace));
        }
        Some(detour)
    }

    /// Returns the best paths that it finds from one of the `starts`, and adds what they tell to
    /// what the gauge knows. `budget` is in steps of one candidate.
    pub fn improve(
        &mut self,
        gauge: &mut Gauge,
        starts: Vec<Vec<Path>>,
        budget: f64,
        random: &mut StdRng,
        progress: &Progress,
    ) -> Result<Vec<Path>> {
        let limb = self.limb();
        let designs = starts
            .into_par_iter()
            .map(|paths| Design::new(limb, gauge, paths));
        let mut designs: Vec<Design> = designs.collect::<Result<_>>()?;
        designs.sort_by(|a, b| a.uncertainty.total_cmp(&b.uncertainty));
        let mut best = designs.swap_remove(0);
        let knots = best.paths[0].knots();
        let mut spent = 0.0;
        let rounds = TRIES_PER_KNOT * knots * limb.moving().len() / BATCH;
        for round in 0..rounds {
            let done = (spent / budget).max(round as f64 / rounds as f64);
            progress.checkpoint()?;
            let detours = (0..8 * BATCH).filter_map(|_| self.propose(&best.paths, done, random));
            let detours: Vec<Detour> = detours.take(BATCH).collect();
            let judge = |detour: &Detour| best.judge(self.guard, gauge, detour);
            let judged: Vec<_> = detours.par_iter().map(judge).collect::<Result<_>>()?;
            spent += judged.iter().map(|(work, _)| work).sum::<f64>();
            let mut gains: Vec<(Detour, Gain)> = (detours.into_iter().zip(judged))
                .filter_map(|(detour, (_, gain))| Some((detour, gain?)))
                .collect();
            gains.sort_by(|a, b| a.1.uncertainty.total_cmp(&b.1.uncertainty));

            // Detours that are far apart do not disturb each other, and can all be taken.
            let mut taken: Vec<Range<usize>> = Vec::new();
            for (mut detour, gain) in gains {
                let own = gain.first..gain.first + gain.segments.len();
                if taken
                    .iter()
                    .any(|other| other.start < own.end && own.start < other.end)
                {
                    continue;
                }
                let mut paths = best.paths.clone();
                for (path, new) in paths.iter_mut().zip(&detour.paths) {
                    let changed = detour.changed.clone();
                    path.0[changed.clone()].copy_from_slice(&new.0[changed]);
                }
                let total = best.total_with(&gain);
                let value = gauge.uncertainty(&total);
                if value >= best.uncertainty {
                    continue;
                }
                spent += (limb.step_at(knots + 40) * (self.guard.versions() + 4)) as f64;
                let (peaks, states) = rayon::join(
                    || self.guard.paths(&paths),
                    || limb.states(&limb.commands(&paths), limb.step_at(knots), gauge.assumed()),
                );
                if let (true, Ok(states)) = (peaks?.is_within(limb, ALLOWED), states) {
                    best.segments.splice(own.clone(), gain.segments);
                    (best.paths, best.states, best.total) = (paths, states, total);
                    best.uncertainty = value;
                    taken.push(own);
                    for (node, pace) in detour.paces.drain(..) {
                        self.paces[node] = blended(&self.paces[node], &pace);
                    }
                }
            }
            if spent > budget {
                break;
            }
        }
        gauge.known = best.total;
        Ok(best.paths)
    }
}

/// A hair inside the `limits`, so that rounding cannot pass them.
fn capped(pace: Reach, limits: &Reach) -> Reach {
    const INSIDE: f64 = 0.995;
    Reach {
        low: pace.low.max(INSIDE * limits.low),
        high: pace.high.min(INSIDE * limits.high),
        speed: pace.speed.min(INSIDE * limits.speed),
        acceleration: pace.acceleration.min(INSIDE * limits.acceleration),
    }
}

/// A pace that has paid becomes a little more the usual one.
fn blended(usual: &Reach, paid: &Reach) -> Reach {
    let blend = |usual: f64, paid: f64| usual + 0.3 * (paid - usual);
    Reach {
        low: blend(usual.low, paid.low),
        high: blend(usual.high, paid.high),
        speed: blend(usual.speed, paid.speed),
        acceleration: blend(usual.acceleration, paid.acceleration),
    }
}

struct Detour {
    paths: Vec<Path>,
    /// Control points.
    changed: Range<usize>,
    /// Of the nodes that changed.
    paces: Vec<(usize, Reach)>,
}

/// What a detour that pays would put in the place of some segments.
struct Gain {
    first: usize,
    segments: Vec<DMatrix<f64>>,
    uncertainty: f64,
}

/// Paths that keep the limits, and what they tell.
struct Design {
    paths: Vec<Path>,
    /// Of the assumed robot, at each step.
    states: Vec<State>,
    segments: Vec<DMatrix<f64>>,
    /// With what was known before.
    total: DMatrix<f64>,
    uncertainty: f64,
}

impl Design {
    fn new(limb: &Limb, gauge: &Gauge, paths: Vec<Path>) -> Result<Self> {
        let steps = limb.step_at(paths[0].knots());
        let states = limb.states(&limb.commands(&paths), steps, gauge.assumed())?;
        let segments = gauge.segments(&paths, 0..gauge.count(&paths), 0, &limb.rest)?;
        let total = segments
            .iter()
            .fold(gauge.known.clone(), |sum, own| sum + own);
        Ok(Self {
            uncertainty: gauge.uncertainty(&total),
            paths,
            states,
            segments,
            total,
        })
    }

    fn total_with(&self, gain: &Gain) -> DMatrix<f64> {
        let pairs = gain.segments.iter().zip(&self.segments[gain.first..]);
        pairs.fold(self.total.clone(), |total, (new, old)| total + new - old)
    }

    /// The work that judging took, and the gain of a detour that keeps the limits and pays.
    fn judge(&self, guard: &Guard, gauge: &Gauge, detour: &Detour) -> Result<(f64, Option<Gain>)> {
        let (limb, knots) = (guard.limb, self.paths[0].knots());
        let last = (detour.changed.end + FADING).min(knots);
        let segments = (detour.changed.start - 3) / SEGMENT..last.div_ceil(SEGMENT);
        let steps = limb.step_at(segments.start * SEGMENT)..limb.step_at(segments.end * SEGMENT);
        let lead_in = limb.steps(LEAD_IN);
        let start = &self.states[steps.start.saturating_sub(lead_in)];
        let length = steps.len() + lead_in;

        // Versions that start from another's state jolt, so this is only a first sieve.
        let peaks = guard.watch(&limb.commands(&detour.paths), steps, lead_in, start)?;
        if !peaks.is_within(limb, ALLOWED + 0.01) {
            return Ok(((length * guard.versions()) as f64, None));
        }
        let mut gain = Gain {
            first: segments.start,
            segments: gauge.segments(&detour.paths, segments, lead_in, start)?,
            uncertainty: 0.0,
        };
        gain.uncertainty = gauge.uncertainty(&self.total_with(&gain));
        let work = length * (guard.versions() + gauge.lanes());
        Ok((
            work as f64,
            Some(gain).filter(|gain| gain.uncertainty < self.uncertainty),
        ))
    }
}
