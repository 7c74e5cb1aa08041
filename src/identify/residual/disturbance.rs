//! Finds stretches in which something outside the model acted on the robot, such as a table.
//!
//! Such a force keeps a joint on one side of its prediction, by far more than the model errs
//! elsewhere. What a model lacks in fast motion comes and goes within moments, and is left in.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::block::ResidualBlock;
use crate::model::Articulation;
use crate::signal::{deviation, mean, rms};

/// s over which a joint's error is averaged.
const BIN: f64 = 0.1;
/// A disturbance lasts for at least this many of those.
const FEWEST_BINS: usize = 3;
/// At most this share of a recording can be disturbed. The model's usual error is that which the
/// rest stays within.
const MOST_DISTURBED: f64 = 0.3;
/// Times the usual error: from which a stretch is disturbed, and down to which it reaches.
const BEGINS: f64 = 4.0;
const ENDS: f64 = 1.5;
/// An error below this share of the signals' variation harms no fit, however precise the rest is.
const HARMLESS: f64 = 0.02;

/// A stretch of a recording in which something outside the model acted on the robot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Disturbance {
    pub recording: String,
    /// s, on the recording's clock.
    pub start: f64,
    pub end: f64,
    /// Those that it pushed.
    pub joints: Vec<String>,
}

impl Disturbance {
    /// The block's samples that it covers; none if it is of another recording or limb.
    pub fn samples_in(&self, block: &ResidualBlock, robot: &Articulation) -> Range<usize> {
        let is_pushed = |joint: usize| self.joints.contains(&robot.joints[joint].name);
        if block.experiment.recording.name != self.recording
            || !block.mechanism().joints().any(is_pushed)
        {
            return 0..0;
        }
        block.sample_at(self.start)..block.sample_at(self.end)
    }
}

/// The disturbances that `robot`'s prediction of the block shows, in the order of time.
pub fn find_disturbances(block: &ResidualBlock, robot: &Articulation) -> Vec<Disturbance> {
    let is_primary = |&index: &usize| {
        let channel = block.channels[index];
        channel.measured
            && channel.signal == block.channels[0].signal
            && channel.signal.is_of_a_joint()
    };
    let channels: Vec<usize> = (0..block.channels.len()).filter(is_primary).collect();
    if channels.is_empty() || block.conditioning.has_contact {
        return Vec::new();
    }
    let (predictions, is_finite) = block.predict_whole(robot);
    if !is_finite {
        return Vec::new();
    }
    let length = ((BIN / block.interval).round() as usize).max(1);
    // For each channel and bin, the mean of the error and its root mean square.
    let bins: Vec<Vec<[f64; 2]>> = (channels.iter())
        .map(|&channel| {
            let pairs = predictions[channel].iter().zip(block.series(channel));
            let errors: Vec<f64> = pairs
                .map(|(predicted, measured)| predicted - measured)
                .collect();
            let summary = |bin: &[f64]| [mean(bin.iter().copied()), rms(bin.iter().copied())];
            errors.chunks(length).map(summary).collect()
        })
        .collect();
    let usual: Vec<f64> = (bins.iter())
        .map(|own| {
            let mut sizes: Vec<f64> = own.iter().map(|bin| bin[1]).collect();
            let rank = ((1.0 - MOST_DISTURBED) * (sizes.len() - 1) as f64) as usize;
            *sizes.select_nth_unstable_by(rank, f64::total_cmp).1
        })
        .collect();
    let harmless = HARMLESS
        * rms(channels
            .iter()
            .map(|&channel| deviation(&block.series(channel))));
    let least = rms(usual.iter().copied()).max(harmless / BEGINS);

    let mut stretches: Vec<(Range<usize>, usize)> = Vec::new();
    for ((own, usual), &channel) in bins.iter().zip(usual).zip(&channels) {
        let sizes: Vec<f64> = own.iter().map(|bin| bin[0] / usual.max(least)).collect();
        stretches.extend(
            one_sided(&sizes)
                .into_iter()
                .map(|bins| (bins, block.channels[channel].subject)),
        );
    }
    stretches.sort_by_key(|(bins, _)| bins.start);
    let mut merged: Vec<(Range<usize>, Vec<usize>)> = Vec::new();
    for (bins, joint) in stretches {
        match merged.last_mut() {
            Some((last, joints)) if bins.start <= last.end => {
                last.end = last.end.max(bins.end);
                joints.push(joint);
            }
            _ => merged.push((bins, vec![joint])),
        }
    }
    let disturbed: usize = merged.iter().map(|(bins, _)| bins.len()).sum();
    if disturbed as f64 > MOST_DISTURBED * bins[0].len() as f64 {
        return Vec::new();
    }
    let described = |(bins, mut joints): (Range<usize>, Vec<usize>)| {
        joints.sort_unstable();
        joints.dedup();
        Disturbance {
            recording: block.experiment.recording.name.clone(),
            start: block.time_of(bins.start * length),
            end: block.time_of(bins.end * length),
            joints: joints
                .iter()
                .map(|&joint| robot.joints[joint].name.clone())
                .collect(),
        }
    };
    merged.into_iter().map(described).collect()
}

/// The stretches in which errors, given in usual errors, stay large and on one side. Each has a bin
/// to spare at either end.
fn one_sided(sizes: &[f64]) -> Vec<Range<usize>> {
    let side = |size: &f64| (size.abs() > ENDS).then_some(*size > 0.0);
    let (mut found, mut start) = (Vec::new(), 0_usize);
    for run in sizes.chunk_by(|a, b| side(a) == side(b)) {
        if run.iter().filter(|size| size.abs() > BEGINS).count() >= FEWEST_BINS {
            found.push(start.saturating_sub(1)..sizes.len().min(start + run.len() + 1));
        }
        start += run.len();
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_push_is_found_and_neither_a_jolt_nor_an_oscillation() {
        let push = [0.2, -0.4, 2.0, 5.0, 9.0, 6.0, 2.0, 0.3, 0.1];
        let jolt = [0.2, 20.0, 9.0, 0.4, 0.0];
        let oscillation = [9.0, 9.0, -9.0, -9.0, 9.0, 9.0, -9.0];
        assert_eq!(
            super::one_sided(&[&push[..], &jolt, &oscillation].concat()),
            vec![1..8]
        );
    }
}
