//! What a candidate's sensors make of its true motion and efforts.

use super::channel::{Channel, Signal};
use crate::dynamics::Block;
use crate::model::Articulation;

/// Reads one window's predictions, in the order of time.
pub struct Sensors<'a, D> {
    channels: &'a [Channel],
    lanes: usize,
    /// Channel, candidate and play of each encoder that has some.
    plays: Vec<(usize, usize, f64)>,
    /// Channel, node, candidate, and offset and friction of each torque sensor that errs.
    errors: Vec<(usize, usize, usize, [f64; 2])>,
    /// For each channel, what was measured at the window's first sample.
    first: &'a [f64],
    /// For each channel and candidate, where an encoder with play last stood. Empty until one has.
    readings: Vec<f64>,
    /// The share of Coulomb friction that acts, by sample and joint.
    direction: D,
}

impl<'a, D: Fn(usize) -> f64> Sensors<'a, D> {
    pub fn new(
        channels: &'a [Channel],
        robots: &'a [Articulation],
        first: &'a [f64],
        direction: D,
    ) -> Self {
        let of =
            |signal| (channels.iter().enumerate()).filter(move |(_, own)| own.signal == signal);
        let (mut plays, mut errors) = (Vec::new(), Vec::new());
        for (lane, robot) in robots.iter().enumerate() {
            let own = of(Signal::Position)
                .map(|(column, own)| (column, lane, robot.joints[own.subject].backlash));
            plays.extend(own.filter(|own| own.2 != 0.0));
            let own = of(Signal::Torque).enumerate().map(|(node, (column, own))| {
                let joint = &robot.joints[own.subject];
                (
                    column,
                    node,
                    lane,
                    [joint.sensor_offset, joint.sensor_friction],
                )
            });
            errors.extend(own.filter(|own| own.3 != [0.0; 2]));
        }
        Self {
            channels,
            lanes: robots.len(),
            plays,
            errors,
            first,
            readings: Vec::new(),
            direction,
        }
    }

    pub fn read<'o>(&mut self, mut output: Block<'o>) -> Block<'o> {
        for index in 0..self.plays.len() {
            let (column, lane, play) = self.plays[index];
            self.add_play(&mut output, column, lane, play);
        }
        let width = self.channels.len();
        let joints = self
            .channels
            .iter()
            .filter(|own| own.signal == Signal::Torque)
            .count();
        for &(column, node, lane, [offset, friction]) in &self.errors {
            for (row, sample) in output.samples.clone().enumerate() {
                output.values[(row * width + column) * output.stride + lane] +=
                    offset + friction * (self.direction)(sample * joints + node);
            }
        }
        output
    }

    /// The encoder stands still until the joint has taken up the play. A position's channel is
    /// followed by its velocity's.
    fn add_play(&mut self, output: &mut Block, column: usize, lane: usize, play: f64) {
        let (width, lanes) = (self.channels.len(), self.lanes);
        if self.readings.is_empty() {
            self.readings = (0..width * lanes)
                .map(|cell| self.first[cell / lanes])
                .collect();
        }
        let reading = &mut self.readings[column * lanes + lane];
        for row in 0..output.samples.len() {
            let at = (row * width + column) * output.stride + lane;
            let position = output.values[at];
            let pushed = reading
                .max(position - play / 2.0)
                .min(position + play / 2.0);
            if pushed == *reading {
                output.values[at + output.stride] = 0.0;
            }
            (*reading, output.values[at]) = (pushed, pushed);
        }
    }
}
