//! Which windows of a recording are compared at each stage of a fit.

use super::block::{ResidualBlock, ShootingWindow};
use crate::model::Domain;
use crate::signal::lowest;

/// s. Errors cannot build up over a short window, which keeps the search well behaved.
const SHORT: f64 = 0.5;
/// s.
const LONG: f64 = 2.5;
/// s before a long window in which the noise of its start state dies away.
const LEAD_IN: f64 = 0.4;
/// s from the start that a search uses of a recording that cannot be cut.
const UNCUT_SAMPLE: f64 = 10.0;
const FEWEST_SAMPLES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// A few short windows, for searching.
    Sample,
    /// Everything, in short windows: for motion that amplifies small differences.
    Short,
    /// Everything, in long windows.
    Long,
    /// Everything, in one replay.
    Whole,
}

impl Coverage {
    /// `remembers`: a controller has state that was not recorded, so a replay cannot restart.
    /// `share`: the block's share of the time in all recordings.
    pub fn windows(
        self,
        block: &ResidualBlock,
        remembers: bool,
        share: f64,
    ) -> Vec<ShootingWindow> {
        let samples = block.samples();
        let count = |seconds: f64| (seconds / block.interval).round() as usize;
        let replays = block.domain == Domain::Motion;
        let is_partial = self == Self::Sample;
        if self == Self::Whole || (remembers && replays) {
            let mut whole = block.whole();
            if is_partial {
                whole.samples.end = samples.min(count(UNCUT_SAMPLE * share).max(FEWEST_SAMPLES));
            }
            return vec![whole];
        }
        let long = self == Self::Long || !replays;
        let length = count(if long { LONG } else { SHORT }).max(FEWEST_SAMPLES);
        // An even number keeps two threads equally busy.
        let pieces = match samples.div_ceil(length) {
            many @ 2.. => many + many % 2,
            _ => 1,
        };
        // A free body never forgets its start, and may have stopped by the end of a lead-in.
        let lead_in = if long && replays && !block.conditioning.remembers_start {
            count(LEAD_IN)
        } else {
            0
        };
        let windows = (0..pieces).map(|index| {
            let (start, end) = (index * samples / pieces, (index + 1) * samples / pieces);
            ShootingWindow {
                samples: start.saturating_sub(lead_in)..end,
                first_compared: start.max(lead_in.min(end / 4)),
            }
        });
        let windows: Vec<ShootingWindow> = windows.collect();
        if is_partial && replays {
            let wanted = (pieces as f64 / share / 8.0).clamp(8.0, 24.0) * share;
            return liveliest(block, windows, wanted.ceil() as usize);
        }
        windows
    }
}

/// What is left of a window without some samples. After each gap a replay starts anew from the
/// measured state, unless its controller `remembers`.
pub fn window_without(
    window: &ShootingWindow,
    gaps: &[std::ops::Range<usize>],
    remembers: bool,
) -> Vec<ShootingWindow> {
    let compared: Vec<usize> = (window.first_compared..window.samples.end)
        .filter(|sample| !gaps.iter().any(|gap| gap.contains(sample)))
        .collect();
    let pieces = compared.chunk_by(|a, b| a + 1 == *b).map(|piece| {
        let gap_ends = gaps
            .iter()
            .map(|gap| gap.end)
            .filter(|&end| end <= piece[0] && !remembers);
        ShootingWindow {
            samples: gap_ends.fold(window.samples.start, usize::max)..piece[0] + piece.len(),
            first_compared: piece[0],
        }
    });
    pieces.collect()
}

/// From each of `wanted` equal shares of the windows, the one that adds most to the motion of
/// the joints that have had least.
fn liveliest(
    block: &ResidualBlock,
    windows: Vec<ShootingWindow>,
    wanted: usize,
) -> Vec<ShootingWindow> {
    if windows.len() <= wanted {
        return windows;
    }
    let (size, velocity) = (block.mechanism().size(), &block.schedule.velocity);
    let travel = |window: &ShootingWindow, node: usize| -> f64 {
        (window.samples.clone())
            .map(|sample| velocity[sample * size + node].abs())
            .sum()
    };
    let usual: Vec<f64> = (0..size)
        .map(|node| travel(&block.whole(), node) / windows.len() as f64 + 1e-12)
        .collect();
    let mut covered = vec![1.0; size];
    (0..wanted)
        .map(|index| {
            let choices =
                &windows[index * windows.len() / wanted..(index + 1) * windows.len() / wanted];
            let gain = |window, node: usize| (travel(window, node) / usual[node]).min(1.5);
            let worth = |window| (0..size).map(|n| gain(window, n) / covered[n]).sum::<f64>();
            let chosen = &choices[lowest(choices.iter().map(|window| -worth(window)))];
            for (node, covered) in covered.iter_mut().enumerate() {
                *covered += gain(chosen, node);
            }
            chosen.clone()
        })
        .collect()
}
