//! Simulates commands on many versions of a limb, and finds the limits that any of them breaks.

use std::ops::Range;

use rayon::prelude::*;

use super::limb::{Commands, Limb, State};
use super::limits::{Role, available_effort};
use super::path::Path;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::dynamics::{Block, Coefficients, Efforts, Precision, Schedule, Window, feedback_effort};
use crate::model::{Actuator, Bounds, Clamp};

/// s in which each version sags to its own rest before the trajectory starts.
const BEFORE: f64 = 1.5;
/// s after its end that are watched too, since an overshoot may come late.
const AFTER: f64 = 0.5;
/// Versions that one thread takes: enough to fill the widest lanes.
const GROUP: usize = 8;

/// The extremes of one joint's simulated motion.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub position: Bounds,
    pub velocity: f64,
    pub acceleration: f64,
    pub effort: f64,
    /// The largest share of the effort that was allowed at the time.
    effort_usage: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Position,
    Velocity,
    Acceleration,
    Effort,
}

#[derive(Clone, Debug)]
pub struct Peaks {
    /// By node.
    pub joints: Vec<Peak>,
    /// A link that came too near to an obstacle.
    pub intruder: Option<usize>,
    pub diverged: bool,
}

/// The share of the way from `centre` to a bound that `value` is at.
fn share(value: f64, centre: f64, bounds: Bounds) -> f64 {
    if value >= centre {
        (value - centre) / (bounds.high - centre).max(1e-12)
    } else {
        (centre - value) / (centre - bounds.low).max(1e-12)
    }
}

impl Peaks {
    fn none(nodes: usize) -> Self {
        let peak = Peak {
            position: Bounds::symmetric(f64::NEG_INFINITY),
            velocity: 0.0,
            acceleration: 0.0,
            effort: 0.0,
            effort_usage: 0.0,
        };
        Self {
            joints: vec![peak; nodes],
            intruder: None,
            diverged: false,
        }
    }

    pub fn merged(mut self, other: Self) -> Self {
        for (own, other) in self.joints.iter_mut().zip(other.joints) {
            own.position.low = own.position.low.min(other.position.low);
            own.position.high = own.position.high.max(other.position.high);
            own.velocity = own.velocity.max(other.velocity);
            own.acceleration = own.acceleration.max(other.acceleration);
            own.effort = own.effort.max(other.effort);
            own.effort_usage = own.effort_usage.max(other.effort_usage);
        }
        self.intruder = self.intruder.or(other.intruder);
        self.diverged |= other.diverged;
        self
    }

    /// The share of a limit that a node takes.
    pub fn usage(&self, limb: &Limb, node: usize, limit: Limit) -> f64 {
        let (peak, limits) = (&self.joints[node], &limb.limits[node]);
        match limit {
            Limit::Position => {
                // From the middle, so that a pose on a bound takes all of it and no more.
                let Bounds { low, high } = limits.position;
                let centre = Some((low + high) / 2.0).filter(|middle| middle.is_finite());
                let centre = centre.unwrap_or(limits.pose.max(low + 1.0).min(high - 1.0));
                let of = |position| share(position, centre, limits.position);
                of(peak.position.low).max(of(peak.position.high))
            }
            Limit::Velocity => peak.velocity / limits.velocity,
            Limit::Acceleration => peak.acceleration / limits.acceleration,
            Limit::Effort => peak.effort_usage,
        }
    }

    /// Each node and limit of which more than the share `allowed` is taken, with that share.
    pub fn breaches(&self, limb: &Limb, allowed: f64) -> Vec<(usize, Limit, f64)> {
        use Limit::*;
        let nodes = 0..self.joints.len();
        (nodes.flat_map(|node| [Position, Velocity, Acceleration, Effort].map(|l| (node, l))))
            .map(|(node, limit)| (node, limit, self.usage(limb, node, limit)))
            .filter(|(.., usage)| *usage > allowed || usage.is_nan())
            .collect()
    }

    pub fn is_within(&self, limb: &Limb, allowed: f64) -> bool {
        !self.diverged && self.intruder.is_none() && self.breaches(limb, allowed).is_empty()
    }

    /// Fails if a limit is broken. `when` opens the message.
    pub fn demand(&self, limb: &Limb, allowed: f64, when: &str) -> Result<()> {
        let fail = |problem: String, prim: &str, remedy: &str| {
            let message = format!("{when}, {problem} for some values within the prior's range");
            let finding = Diagnostic::error(Code::UnsafeTrajectory, message);
            finding.prim(prim).remedy(remedy).fail()
        };
        if self.diverged {
            let remedy = "check the gains with `usdtune lint`, or give a shorter --timestep";
            return fail(
                "the simulation diverges".to_owned(),
                &limb.robot.path,
                remedy,
            );
        }
        if let Some(link) = self.intruder.map(|link| &limb.robot.links[link]) {
            let problem = format!("{} comes too near to the floor or a box", link.name);
            return fail(problem, &link.path, "choose a --pose that is further away");
        }
        let Some(&(node, limit, _)) = self.breaches(limb, allowed).first() else {
            return Ok(());
        };
        let (peak, limits) = (&self.joints[node], &limb.limits[node]);
        let joint = &limb.robot.joints[limb.joints[node]];
        let (unit, number) = (joint.kind.pick("rad", "m"), |value| rounded(value, 3));
        let span = |b: Bounds| format!("{} to {}", number(b.low), number(b.high));
        let rings = "check its gains with `usdtune lint`, or give a shorter --timestep";
        let (what, remedy) = match limit {
            Limit::Position => (
                format!(
                    "goes from {} {unit}, where {} is allowed,",
                    span(peak.position),
                    span(limits.position)
                ),
                match limits.role {
                    Role::Swings => "nothing drives it: declare its --gains",
                    _ => "choose a --pose further from its limits, or stiffer --gains",
                },
            ),
            Limit::Velocity => (
                format!(
                    "reaches {} of {} {unit}/s",
                    number(peak.velocity),
                    number(limits.velocity)
                ),
                rings,
            ),
            Limit::Acceleration => (
                format!(
                    "reaches {} of {} {unit}/s²",
                    number(peak.acceleration),
                    number(limits.acceleration)
                ),
                rings,
            ),
            Limit::Effort => (
                format!(
                    "takes {}% of the effort that it may",
                    number(100.0 * peak.effort_usage)
                ),
                "choose a --pose that loads it less; if its drive is unstable, a shorter --timestep",
            ),
        };
        fail(format!("{} {what}", joint.name), &joint.path, remedy)
    }
}

pub struct Guard<'a> {
    pub limb: &'a Limb<'a>,
    versions: Vec<Coefficients>,
    /// Steps between two looks at the obstacles.
    glance: usize,
    precision: Precision,
}

impl<'a> Guard<'a> {
    /// `glance`: s between two looks at the obstacles. Everything else is watched at every step.
    pub fn new(limb: &'a Limb<'a>, versions: Vec<Coefficients>, glance: f64) -> Self {
        let glance = limb.steps(glance).max(1);
        Self {
            limb,
            versions,
            glance,
            precision: Precision::Double,
        }
    }

    /// For a search, which leaves a margin to each limit that is far above any rounding.
    pub fn for_search(self) -> Self {
        Self {
            precision: self.limb.search_precision(),
            ..self
        }
    }

    pub fn versions(&self) -> usize {
        self.versions.len()
    }

    /// Through a whole trajectory of so many steps.
    pub fn whole(&self, commands: Commands, steps: usize) -> Result<Peaks> {
        let limb = self.limb;
        let watched = 0..steps + limb.steps(AFTER);
        self.watch(commands, watched, limb.steps(BEFORE), &limb.rest)
    }

    pub fn paths(&self, paths: &[Path]) -> Result<Peaks> {
        self.whole(
            &self.limb.commands(paths),
            self.limb.step_at(paths[0].knots()),
        )
    }

    /// Through some steps, having begun at `start` `lead_in` steps before them.
    pub fn watch(
        &self,
        commands: Commands,
        steps: Range<usize>,
        lead_in: usize,
        start: &State,
    ) -> Result<Peaks> {
        let all = steps.start as isize - lead_in as isize..steps.end as isize + 1;
        let schedule = self.limb.schedule(commands, all, start)?;
        let window = Window {
            first_output: lead_in,
            precision: self.precision,
            ..Window::whole(&schedule, Efforts::Actuator)
        };
        let of_group = |versions: &[Coefficients]| {
            let mut peaks = Peaks::none(self.limb.joints.len());
            let mut last = vec![f64::NAN; peaks.joints.len() * versions.len()];
            let finite = window.replay(versions, &mut |block| {
                self.watch_joints(&block, &mut last, &mut peaks);
                self.watch_tendons(&block, &schedule, versions.len(), &mut peaks);
                peaks.intruder = peaks
                    .intruder
                    .or_else(|| self.intruder(&block, versions.len()));
            });
            peaks.diverged = finite.contains(&false);
            peaks
        };
        let groups: Vec<Peaks> = self.versions.par_chunks(GROUP).map(of_group).collect();
        Ok((groups.into_iter()).fold(Peaks::none(self.limb.joints.len()), Peaks::merged))
    }

    /// `last` holds each node's velocity in each version at the step before.
    fn watch_joints(&self, block: &Block, last: &mut [f64], peaks: &mut Peaks) {
        let (limb, stride, size) = (self.limb, block.stride, self.limb.joints.len());
        let rate = 1.0 / limb.timestep();
        // One instruction each, where `f64::max` takes several. They ignore a new value that is NaN.
        let most = |peak: f64, new: f64| if new > peak { new } else { peak };
        let least = |peak: f64, new: f64| if new < peak { new } else { peak };
        let lasts = last.chunks_mut(last.len() / size);
        for (node, (peak, last)) in peaks.joints.iter_mut().zip(lasts).enumerate() {
            let actuator = limb.robot.joints[limb.joints[node]].actuator.as_ref();
            let is_curved = |own: &&Actuator| {
                own.motor.is_some()
                    || own.envelope.is_some()
                    || own.clamps.iter().any(|clamp| *clamp != Clamp::Range)
            };
            let curved = actuator.filter(is_curved).map(Actuator::in_efforts);
            let (limit, mut efforts) = (limb.limits[node].effort, [0.0_f64; 2]);
            for row in block.values.chunks(3 * stride).skip(node).step_by(size) {
                let [positions, velocities, applied] =
                    [0, 1, 2].map(|k| &row[k * stride..][..last.len()]);
                for (lane, last) in last.iter_mut().enumerate() {
                    let (position, velocity, effort) =
                        (positions[lane], velocities[lane], applied[lane]);
                    if let Some(actuator) = &curved {
                        let left = available_effort(actuator, position, velocity).scaled(limb.used);
                        peak.effort_usage =
                            peak.effort_usage
                                .max(share(effort, 0.0, limit.intersect(left)));
                    }
                    peak.position.low = least(peak.position.low, position);
                    peak.position.high = most(peak.position.high, position);
                    peak.velocity = most(peak.velocity, velocity.abs());
                    peak.acceleration = most(peak.acceleration, (velocity - *last).abs() * rate);
                    efforts = [least(efforts[0], effort), most(efforts[1], effort)];
                    *last = velocity;
                }
            }
            for effort in efforts {
                peak.effort = peak.effort.max(effort.abs());
                peak.effort_usage = peak.effort_usage.max(share(effort, 0.0, limit));
            }
        }
    }

    /// The kernel does not output a tendon's effort, so it is worked out here and held against
    /// the limits of the tendon and of its joints.
    fn watch_tendons(&self, block: &Block, schedule: &Schedule, lanes: usize, peaks: &mut Peaks) {
        let (limb, stride, size) = (self.limb, block.stride, self.limb.joints.len());
        for tendon in &limb.robot.tendons {
            let node_of = |joint: usize| limb.joints.iter().position(|&own| own == joint);
            let terms = tendon.terms.iter();
            let terms: Vec<_> = terms.filter_map(|&(j, w)| Some((node_of(j)?, w))).collect();
            let Some(actuator) = tendon.actuator.as_ref().filter(|_| !terms.is_empty()) else {
                continue;
            };
            let allowed = actuator.effort_range.scaled(limb.used);
            for (sample, row) in block
                .samples
                .clone()
                .zip(block.values.chunks(3 * stride * size))
            {
                for lane in 0..lanes {
                    let of = |&(node, weight): &(usize, f64)| {
                        let at = 3 * stride * node + lane;
                        let error = schedule.command[sample * size + node] - row[at];
                        weight * feedback_effort(actuator, error, row[at + stride])
                    };
                    let pull = actuator.constant_effort + terms.iter().map(of).sum::<f64>();
                    for &(node, weight) in &terms {
                        let peak = &mut peaks.joints[node];
                        peak.effort = peak.effort.max((weight * pull).abs());
                        peak.effort_usage = (peak.effort_usage.max(share(pull, 0.0, allowed)))
                            .max(share(weight * pull, 0.0, limb.limits[node].effort));
                    }
                }
            }
        }
    }

    fn intruder(&self, block: &Block, lanes: usize) -> Option<usize> {
        let (limb, stride) = (self.limb, block.stride);
        if limb.clearance.is_empty() {
            return None;
        }
        let mut positions = limb.pose.clone();
        let rows = block.values.chunks(3 * stride * limb.joints.len());
        rows.step_by(self.glance).find_map(|row| {
            (0..lanes).find_map(|lane| {
                for (&joint, node) in limb.joints.iter().zip(row.chunks(3 * stride)) {
                    positions[joint] = node[lane];
                }
                limb.clearance.intruder(limb.robot, &positions)
            })
        })
    }

    /// Makes the paths smaller until they take no more than the share `allowed` of any limit:
    /// first those of the joints at fault, and then all.
    pub fn tame(&self, paths: &mut [Path], allowed: f64) -> Result<()> {
        const ROUNDS: usize = 40;
        for round in 0..ROUNDS {
            let peaks = self.paths(paths)?;
            if peaks.is_within(self.limb, allowed) {
                return Ok(());
            }
            // The longer it takes, the bolder each cut.
            let cut = 1.0 - 0.01 * (round + 1) as f64;
            let mut own = vec![1.0f64; paths.len()];
            let mut all = if peaks.diverged || peaks.intruder.is_some() {
                cut.powi(4)
            } else {
                1.0
            };
            for (node, _, usage) in peaks.breaches(self.limb, allowed) {
                let needed = (allowed / usage).min(cut).max(0.6);
                own[node] = own[node].min(needed);
                if round >= 2 || self.limb.limits[node].role != Role::Moves {
                    all = all.min(needed.sqrt());
                }
            }
            for (path, own) in paths.iter_mut().zip(own) {
                path.scale(own.min(all));
            }
        }
        (self.paths(paths)?).demand(self.limb, allowed, "however small the motion")
    }
}
