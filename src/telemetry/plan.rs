//! Finds in a recording the commands that a plan had for one of its phases.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::model::Recording;
use crate::signal::{median_step, span};

/// Samples a second that are kept of a plan, and numbers in all: a manifest is read whole.
const RATE: f64 = 50.0;
const MOST_NUMBERS: usize = 100_000;
/// The first search tries every start on a grid this fine, s, with this many of the plan's numbers.
const GRID: f64 = 0.02;
const PROBES: usize = 400;
/// The share of a phase's motion that must lie within the recording.
const LEAST_INSIDE: f64 = 0.5;
/// The share of that motion's square that recorded commands may miss, and that positions may.
const TOLERATED: [f64; 2] = [0.03, 0.25];

/// A phase's position commands, as a collection manifest keeps them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlannedCommands {
    /// s between two samples.
    step: f64,
    /// rad or m, for the joints that move, by the asset's names.
    joints: BTreeMap<String, Vec<f64>>,
}

/// One number of a plan.
#[derive(Clone, Copy)]
struct Probe {
    joint: usize,
    /// s into the phase.
    time: f64,
    value: f64,
    /// The square of its distance from where the phase starts.
    motion: f64,
}

/// One joint's commands, or else its positions, in each unbroken part of a recording.
struct Trace<'a> {
    parts: Vec<(&'a [f64], &'a [f64])>,
}

impl Trace<'_> {
    fn at(&self, now: f64) -> Option<f64> {
        let part = self
            .parts
            .partition_point(|(time, _)| time[0] <= now + 1e-9);
        let (time, values) = self.parts[part.checked_sub(1)?];
        let row = time.partition_point(|&own| own <= now + 1e-9) - 1;
        (now <= time[time.len() - 1] + 1e-9).then(|| values[row])
    }
}

/// Over the probes that have a value: the plan's motion, and what the recording misses of it.
fn compare(probes: &[Probe], value: impl Fn(&Probe) -> Option<f64>) -> [f64; 2] {
    probes
        .iter()
        .fold([0.0; 2], |[motion, missed], probe| match value(probe) {
            Some(own) => [motion + probe.motion, missed + (own - probe.value).powi(2)],
            None => [motion, missed],
        })
}

/// The first of the starts at which most of the motion is explained.
fn best<T: Copy>(starts: impl Iterator<Item = T>, compare: impl Fn(T) -> [f64; 2]) -> Option<T> {
    let scored = starts.map(|start| (start, compare(start)));
    let lowest = scored.min_by(|(_, a), (_, b)| (a[1] - a[0]).total_cmp(&(b[1] - b[0])));
    lowest.map(|(start, _)| start)
}

impl PlannedCommands {
    /// Of these rows of a plan, whose times are evenly spaced.
    pub fn of(plan: &Recording, rows: Range<usize>) -> Self {
        let commands = plan
            .joints
            .iter()
            .filter_map(|joint| Some((&joint.name, &joint.command.as_ref()?[rows.clone()])));
        let moving: Vec<_> = commands.filter(|(_, values)| span(values) > 0.0).collect();
        let step = plan.duration() / (plan.time.len() - 1) as f64;
        let stride = ((1.0 / (RATE * step)).round() as usize)
            .max((moving.len() * rows.len()).div_ceil(MOST_NUMBERS))
            .max(1);
        let thinned = moving.into_iter().map(|(name, values)| {
            (
                name.clone(),
                values
                    .iter()
                    .step_by(stride)
                    .map(|value| (value * 1e5).round() / 1e5)
                    .collect(),
            )
        });
        Self {
            step: step * stride as f64,
            joints: thinned.collect(),
        }
    }

    /// The time at which the phase starts in `parts`, which follow one another on one clock. What
    /// is `taken`, from one time to another, belongs to other phases.
    pub(super) fn find(&self, parts: &[Recording], taken: &[[f64; 2]]) -> Option<f64> {
        let (mut traces, mut probes, mut has_commands) = (Vec::new(), Vec::new(), true);
        for (name, planned) in &self.joints {
            let own = parts.iter().filter_map(|part| {
                let joint = part.joint(name)?;
                has_commands &= joint.command.is_some();
                Some((
                    &part.time[..],
                    &joint.command.as_ref().unwrap_or(&joint.position)[..],
                ))
            });
            let trace = Trace {
                parts: own.collect(),
            };
            if !trace.parts.is_empty() {
                probes.extend(planned.iter().enumerate().map(|(row, &value)| Probe {
                    joint: traces.len(),
                    time: row as f64 * self.step,
                    value,
                    motion: (value - planned[0]).powi(2),
                }));
                traces.push(trace);
            }
        }
        let length = probes.iter().map(|probe| probe.time).fold(0.0, f64::max);
        let (first, last) = (parts[0].time[0], *parts.last()?.time.last()?);
        // Neither a plan nor a recording is a day long.
        if !(self.step > 0.0 && length + last - first < 86_400.0) {
            return None;
        }
        let value = |joint: usize, now: f64| {
            let is_free = taken
                .iter()
                .all(|[start, end]| !(start..end).contains(&&now));
            traces[joint].at(now).filter(|_| is_free)
        };

        // Every start, on a grid and with a few probes.
        let cells = ((last - first) / GRID) as isize + 1;
        let on_grid = |joint| {
            (0..cells)
                .map(|cell| value(joint, first + cell as f64 * GRID))
                .collect()
        };
        let grids: Vec<Vec<Option<f64>>> = (0..traces.len()).map(on_grid).collect();
        let few: Vec<Probe> = probes
            .iter()
            .step_by((probes.len() / PROBES) | 1)
            .copied()
            .collect();
        let rough = best(-((length / GRID) as isize)..cells, |start| {
            compare(&few, |probe| {
                let cell = usize::try_from(start + (probe.time / GRID + 0.5) as isize).ok()?;
                *grids[probe.joint].get(cell)?
            })
        })?;

        // Then the recording's own steps around the best, with all.
        let step = median_step(&parts[0].time).max(GRID / 40.0);
        let (middle, reach) = (
            (rough as f64 * GRID / step).round(),
            (1.5 * GRID / step).ceil() as isize,
        );
        let at = |start: f64| compare(&probes, |probe| value(probe.joint, start + probe.time));
        let start = best(
            (-reach..=reach).map(|row| first + (middle + row as f64) * step),
            at,
        )?;
        let ([motion, missed], whole) = (
            at(start),
            probes.iter().map(|probe| probe.motion).sum::<f64>(),
        );
        let tolerated = TOLERATED[usize::from(!has_commands)];
        (motion > LEAST_INSIDE * whole && missed <= tolerated * motion).then_some(start)
    }
}
