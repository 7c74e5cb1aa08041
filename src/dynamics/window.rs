//! Replays a stretch of a recording for many candidates at once.

use std::ops::Range;

use super::coefficients::{Coefficients, Row, pack};
use super::math::{InstructionSet, LaneJob, Mask, Real};
use super::output::{Block, Efforts, in_blocks};
use super::schedule::Schedule;
use super::simulator::Simulator;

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

    pub(super) fn simulator<R: Real>(
        &self,
        token: R::Token,
        rows: Vec<Row<R>>,
    ) -> Simulator<'a, R> {
        Simulator::new(token, self.schedule, self.samples.start, self.efforts, rows)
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
            .map(|group| window.simulator(token, pack(token, group)))
            .collect();
        let (size, signals) = (window.schedule.mechanism.size(), window.signals());
        let (count, stride) = (groups.len(), groups.len() * R::LANES);
        let samples = window.first_output..window.samples.end;
        let mut fill = |group: usize, samples: Range<usize>, values: &mut [f64]| {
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
        in_blocks(
            samples,
            size * signals,
            count,
            R::LANES,
            &mut fill,
            self.receive,
        );
        (0..self.candidates.len())
            .map(|index| groups[index / R::LANES].alive.lane(index % R::LANES))
            .collect()
    }
}
