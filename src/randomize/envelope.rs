//! The band that an ensemble's replays span, beside what was measured.

use rayon::prelude::*;

use super::central;
use crate::diagnostic::{Progress, Result};
use crate::identify::{Experiment, ResidualBlock, Signal, residual_blocks};
use crate::model::{Articulation, Domain};

/// One joint in one recording.
#[derive(Clone, Debug)]
pub struct Envelope {
    pub recording: String,
    pub joint: usize,
    /// Position; or torque, where the recording has no commands.
    pub signal: Signal,
    /// s.
    pub time: Vec<f64>,
    pub measured: Vec<f64>,
    /// The ends of the central 95% of the members.
    pub low: Vec<f64>,
    pub high: Vec<f64>,
    /// Whether every member's replay stayed finite.
    pub is_finite: bool,
}

impl Envelope {
    /// For each sample, the factor on the band's width at which it would just be inside.
    pub fn distances(&self) -> impl Iterator<Item = f64> {
        let ends = self.low.iter().zip(&self.high);
        self.measured
            .iter()
            .zip(ends)
            .map(|(measured, (low, high))| {
                (2.0 * measured - low - high).abs() / (high - low).max(f64::MIN_POSITIVE)
            })
    }
}

/// Replays every experiment whole on all the `members`. `cutoff`, Hz, filters a comparison of efforts.
pub fn envelopes(
    members: &[Articulation],
    experiments: &[Experiment],
    cutoff: f64,
    progress: &Progress,
) -> Result<Vec<Envelope>> {
    let blocks = residual_blocks(&members[0], experiments, cutoff)?;
    let of = |block| progress.checkpoint().map(|()| of_block(block, members));
    let all: Vec<Vec<Envelope>> = blocks.par_iter().map(of).collect::<Result<_>>()?;
    Ok(all.into_iter().flatten().collect())
}

fn of_block(block: &ResidualBlock, members: &[Articulation]) -> Vec<Envelope> {
    let (recording, width) = (&block.experiment.recording, block.channels.len());
    let (signal, time) = match block.domain {
        Domain::Motion => (Signal::Position, recording.time.clone()),
        _ => (
            Signal::Torque,
            (0..block.samples())
                .map(|k| k as f64 * block.interval)
                .collect(),
        ),
    };
    let channels = block.channels.iter().enumerate();
    let mut envelopes: Vec<(usize, Envelope)> = channels
        .filter(|(_, channel)| channel.signal == signal && channel.measured)
        .map(|(index, channel)| {
            let envelope = Envelope {
                recording: recording.name.clone(),
                joint: channel.subject,
                signal,
                time: time.clone(),
                measured: block.series(index),
                low: Vec::new(),
                high: Vec::new(),
                is_finite: true,
            };
            (index, envelope)
        })
        .collect();

    let prepared = block.prepare(members);
    let finite = block.predict(&block.whole(), prepared.all(), &mut |output| {
        for rows in output.values.chunks_mut(width * output.stride) {
            for (index, envelope) in &mut envelopes {
                let [low, high] = central(&mut rows[*index * output.stride..][..members.len()]);
                envelope.low.push(low);
                envelope.high.push(high);
            }
        }
    });
    let is_finite = !finite.contains(&false);
    let finished = |(_, envelope)| Envelope {
        is_finite,
        ..envelope
    };
    envelopes.into_iter().map(finished).collect()
}
