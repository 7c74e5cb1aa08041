//! Replays a stretch of a recording for many candidates at once.

use std::ops::Range;

use super::coefficients::{Coefficients, Row, pack};
use super::math::{InstructionSet, LaneJob, Mask, Precision, Real};
use super::output::{Block, Efforts, in_blocks};
use super::schedule::Schedule;
use super::simulator::Simulator;
use super::step::{Advance, Step};

/// A replay that starts from the recorded state at its first sample.
#[derive(Clone)]
pub struct Window<'a> {
    pub schedule: &'a Schedule,
    pub samples: Range<usize>,
    /// Samples before this one are stepped through and not output.
    pub first_output: usize,
    pub efforts: Efforts,
    /// Single needs a mechanism that bears it.
    pub precision: Precision,
}

impl<'a> Window<'a> {
    pub fn whole(schedule: &'a Schedule, efforts: Efforts) -> Self {
        Self {
            schedule,
            samples: 0..schedule.samples(),
            first_output: 0,
            precision: Precision::Double,
            efforts,
        }
    }

    /// Outputs per node: position, velocity, and effort if any is asked for.
    pub fn signals(&self) -> usize {
        if self.efforts == Efforts::None { 2 } else { 3 }
    }

    /// Hands every output to `receive`, and says of each candidate whether it stayed finite.
    pub fn replay(&self, candidates: &[Coefficients], receive: &mut dyn FnMut(Block)) -> Vec<bool> {
        // Plain numbers are quicker than lanes of which all but one are idle.
        let is_alone = candidates.len() == 1 && self.precision == Precision::Double;
        let instructions = if is_alone {
            InstructionSet::Portable
        } else {
            InstructionSet::current()
        };
        self.replay_on(instructions, candidates, receive)
    }

    pub(super) fn simulator<R: Real>(
        &self,
        token: R::Token,
        rows: Vec<Row<R>>,
    ) -> Simulator<'a, R> {
        let (schedule, start) = (self.schedule, self.samples.start);
        Simulator::new(
            token,
            schedule,
            start,
            self.efforts,
            rows,
            |rows, bodies| Step::new(token, &schedule.mechanism, rows, bodies),
        )
    }

    /// Steps `groups` of lanes side by side. `prepare` is told of each block's last sample first.
    /// Says of each lane whether it stayed finite.
    pub(super) fn replay_groups<R: Real, E: Advance<R>>(
        &self,
        groups: &mut [Simulator<R, E>],
        prepare: &mut dyn FnMut(usize),
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let (signals, count) = (self.signals(), groups.len());
        let mut fill = |group: usize, samples: Range<usize>, values: &mut [f64]| {
            if group == 0 {
                prepare(samples.end - 1);
            }
            let values = &mut values[group * R::LANES..];
            groups[group].write_outputs(samples, signals, values, count * R::LANES);
        };
        let samples = self.first_output..self.samples.end;
        let rows = self.schedule.mechanism.size() * signals;
        in_blocks(samples, rows, count, R::LANES, &mut fill, receive);
        (0..count * R::LANES)
            .map(|index| groups[index / R::LANES].alive.lane(index % R::LANES))
            .collect()
    }

    pub(super) fn replay_on(
        &self,
        instructions: InstructionSet,
        candidates: &[Coefficients],
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        instructions.run_in(
            self.precision,
            candidates.len(),
            Replay {
                window: self,
                candidates,
                receive,
            },
        )
    }
}

struct Replay<'a> {
    window: &'a Window<'a>,
    candidates: &'a [Coefficients],
    receive: &'a mut dyn FnMut(Block),
}

impl LaneJob for Replay<'_> {
    type Output = Vec<bool>;

    fn run<R: Real + 'static>(self, token: R::Token) -> Vec<bool> {
        let window = self.window;
        let mut groups: Vec<Simulator<R>> = (self.candidates.chunks(R::LANES))
            .map(|group| window.simulator(token, pack(token, group)))
            .collect();
        let mut finite = window.replay_groups(&mut groups, &mut |_| (), self.receive);
        finite.truncate(self.candidates.len());
        finite
    }
}
