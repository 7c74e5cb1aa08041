//! Replays a stretch of a recording for many candidates at once.

use std::ops::Range;

use super::coefficients::{Coefficients, pack};
use super::lanes::{InstructionSet, LaneJob};
use super::real::{Mask, Real};
use super::schedule::Schedule;
use super::simulator::Simulator;

/// Outputs are handed over in blocks of about this many numbers, which stay in the cache.
const BLOCK_VALUES: usize = 16_384;

/// Which effort is output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Efforts {
    None,
    /// What the joint's actuator applies.
    Actuator,
    /// What reaches the link, after friction and armature.
    LinkSide,
}

/// Outputs for some samples: a row per sample, node and signal, in that order of nesting, and a
/// column per candidate.
pub struct Block<'a> {
    pub samples: Range<usize>,
    /// The length of a row, which may exceed the number of candidates.
    pub stride: usize,
    pub values: &'a mut [f64],
}

/// A replay that starts from the recorded state at its first sample.
#[derive(Clone)]
pub struct Window<'a> {
    pub schedule: &'a Schedule,
    pub samples: Range<usize>,
    /// Samples before this one are stepped through and not output.
    pub first_output: usize,
    pub efforts: Efforts,
}

impl<'a> Window<'a> {
    pub fn whole(schedule: &'a Schedule, efforts: Efforts) -> Self {
        Self {
            schedule,
            samples: 0..schedule.samples(),
            first_output: 0,
            efforts,
        }
    }

    /// Outputs per node: position, velocity, and effort if any is asked for.
    pub fn signals(&self) -> usize {
        if self.efforts == Efforts::None { 2 } else { 3 }
    }

    /// Hands every output to `receive`, and says of each candidate whether it stayed finite.
    pub fn replay(&self, candidates: &[Coefficients], receive: &mut dyn FnMut(Block)) -> Vec<bool> {
        self.replay_on(InstructionSet::current(), candidates, receive)
    }

    pub(super) fn replay_on(
        &self,
        instructions: InstructionSet,
        candidates: &[Coefficients],
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        instructions.run(Replay {
            window: self,
            candidates,
            receive,
        })
    }
}

struct Replay<'a> {
    window: &'a Window<'a>,
    candidates: &'a [Coefficients],
    receive: &'a mut dyn FnMut(Block),
}

impl LaneJob for Replay<'_> {
    type Output = Vec<bool>;

    fn run<R: Real>(self, token: R::Token) -> Vec<bool> {
        let window = self.window;
        let mut groups: Vec<Simulator<R>> = (self.candidates.chunks(R::LANES))
            .map(|group| Simulator::new(window, pack(token, group), false))
            .collect();
        let (size, signals) = (window.schedule.mechanism.size(), window.signals());
        let stride = groups.len() * R::LANES;
        let samples = window.first_output..window.samples.end;
        let fill = |group: usize, samples: Range<usize>, values: &mut [f64]| {
            let simulator = &mut groups[group];
            R::scope(
                token,
                #[inline(always)]
                || {
                    let mut at = group * R::LANES;
                    for sample in samples {
                        let fraction = simulator.reach(sample);
                        for node in 0..size {
                            for value in &simulator.output(node, fraction)[..signals] {
                                value.store(&mut values[at..]);
                                at += stride;
                            }
                        }
                    }
                },
            );
        };
        in_blocks::<R>(samples, size * signals, stride, fill, self.receive);
        (0..self.candidates.len())
            .map(|index| groups[index / R::LANES].alive.lane(index % R::LANES))
            .collect()
    }
}

/// Has `fill` write each group of lanes into one block after another, and hands the blocks over.
pub(super) fn in_blocks<R: Real>(
    samples: Range<usize>,
    rows_per_sample: usize,
    stride: usize,
    mut fill: impl FnMut(usize, Range<usize>, &mut [f64]),
    receive: &mut dyn FnMut(Block),
) {
    let length = (BLOCK_VALUES / (rows_per_sample * stride)).max(16);
    let mut values = vec![0.0; length.min(samples.len()) * rows_per_sample * stride];
    for start in samples.clone().step_by(length) {
        let samples = start..(start + length).min(samples.end);
        let values = &mut values[..samples.len() * rows_per_sample * stride];
        for group in 0..stride / R::LANES {
            fill(group, samples.clone(), values);
        }
        receive(Block {
            samples,
            stride,
            values,
        });
    }
}
