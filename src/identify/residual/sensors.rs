//! What a candidate's sensors make of its true motion and efforts.

use super::channel::{Channel, Signal};
use crate::dynamics::Block;
use crate::model::Articulation;

/// Reads one window's predictions, in the order of time.
pub struct Sensors<'a, D> {
    channels: &'a [Channel],
    robots: &'a [Articulation],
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
        Self {
            channels,
            robots,
            first,
            readings: Vec::new(),
            direction,
        }
    }

    pub fn read<'o>(&mut self, mut output: Block<'o>) -> Block<'o> {
        let (channels, robots) = (self.channels, self.robots);
        let of = |signal| {
            channels
                .iter()
                .enumerate()
                .filter(move |(_, own)| own.signal == signal)
        };
        for (lane, robot) in robots.iter().enumerate() {
            for (column, channel) in of(Signal::Position) {
                let play = robot.joints[channel.subject].backlash;
                if play != 0.0 {
                    self.add_play(&mut output, column, lane, play);
                }
            }
            let joints = of(Signal::Torque).count();
            for (node, (column, channel)) in of(Signal::Torque).enumerate() {
                let joint = &robot.joints[channel.subject];
                if joint.sensor_offset == 0.0 && joint.sensor_friction == 0.0 {
                    continue;
                }
                for (row, sample) in output.samples.clone().enumerate() {
                    let friction = joint.sensor_friction * (self.direction)(sample * joints + node);
                    output.values[(row * channels.len() + column) * output.stride + lane] +=
                        joint.sensor_offset + friction;
                }
            }
        }
        output
    }

    /// The encoder stands still until the joint has taken up the play. A position's channel is
    /// followed by its velocity's.
    fn add_play(&mut self, output: &mut Block, column: usize, lane: usize, play: f64) {
        let (width, lanes) = (self.channels.len(), self.robots.len());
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
