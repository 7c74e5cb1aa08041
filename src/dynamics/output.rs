//! How the outputs of many candidates are handed over.

use std::ops::Range;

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

/// Writes the outputs of one group of lanes for some samples into a block's values.
type Fill<'a> = &'a mut dyn FnMut(usize, Range<usize>, &mut [f64]);

/// Has `fill` write each group of lanes into one block after another, and hands the blocks over.
pub(super) fn in_blocks(
    samples: Range<usize>,
    rows_per_sample: usize,
    groups: usize,
    lanes: usize,
    fill: Fill,
    receive: &mut dyn FnMut(Block),
) {
    let stride = groups * lanes;
    let length = (BLOCK_VALUES / (rows_per_sample * stride)).max(16);
    let mut values = vec![0.0; length.min(samples.len()) * rows_per_sample * stride];
    for start in samples.clone().step_by(length) {
        let samples = start..(start + length).min(samples.end);
        let values = &mut values[..samples.len() * rows_per_sample * stride];
        for group in 0..groups {
            fill(group, samples.clone(), values);
        }
        receive(Block {
            samples,
            stride,
            values,
        });
    }
}
