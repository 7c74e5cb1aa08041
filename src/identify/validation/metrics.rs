//! One robot's errors in free-running replays.

use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::diagnostic::Result;
use crate::dynamics::differentiate;
use crate::identify::experiment::Experiment;
use crate::identify::residual::{
    Disturbance, ResidualBlock, Signal, blocks_of, find_disturbances, residual_blocks,
};
use crate::model::{Articulation, Engine};
use crate::signal::{HIGHEST_CUTOFF, low_pass};

/// Hz. Errors are also told apart by frequency, in the bands that these divide.
pub const BAND_EDGES: [f64; 3] = [1.0, 3.0, 10.0];
pub type Bands = [f64; BAND_EDGES.len() + 1];

/// A sum of squared errors, infinite if the replay diverged, how many there are, and each band's sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Squares(pub f64, pub usize, pub Bands);

impl Squares {
    fn plus(self, other: &Self) -> Self {
        Self(
            self.0 + other.0,
            self.1 + other.1,
            std::array::from_fn(|band| self.2[band] + other.2[band]),
        )
    }
}

/// Each band's sum of squares of a series sampled every `interval` s.
fn by_band(errors: &[f64], interval: f64) -> Bands {
    let (mut bands, mut slower) = (Bands::default(), vec![0.0; errors.len()]);
    for (band, edge) in bands
        .iter_mut()
        .zip(BAND_EDGES.into_iter().chain([f64::INFINITY]))
    {
        let within = if edge * interval < HIGHEST_CUTOFF {
            low_pass(errors, edge * interval)
        } else {
            errors.to_vec()
        };
        *band = within
            .iter()
            .zip(&slower)
            .map(|(a, b)| (a - b).powi(2))
            .sum();
        slower = within;
    }
    bands
}

/// The errors of one robot on some experiments, by experiment, joint or link, and signal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score(pub(super) BTreeMap<(usize, String, Signal), Squares>);

impl Score {
    /// Replays each experiment from its first sample to its last. `cutoff`, Hz, filters a comparison
    /// of efforts.
    pub fn of(robot: &Articulation, experiments: &[Experiment], cutoff: f64) -> Result<Self> {
        Self::outside(&[], robot, experiments, cutoff)
    }

    /// The same replays, without the samples that `disturbances` cover.
    pub fn outside(
        disturbances: &[Disturbance],
        robot: &Articulation,
        experiments: &[Experiment],
        cutoff: f64,
    ) -> Result<Self> {
        let of_experiment = |(index, experiment): (usize, &Experiment)| -> Result<Vec<_>> {
            let blocks = blocks_of(robot, experiment, cutoff)?;
            let squares = blocks
                .par_iter()
                .flat_map_iter(|block| squares_of(block, robot, disturbances));
            Ok(squares
                .map(|(name, signal, squares)| ((index, name, signal), squares))
                .collect())
        };
        let all: Vec<Vec<_>> = experiments
            .par_iter()
            .enumerate()
            .map(of_experiment)
            .collect::<Result<_>>()?;
        let mut score = Self::default();
        for (key, squares) in all.into_iter().flatten() {
            let sum = score.0.entry(key).or_default();
            *sum = sum.plus(&squares);
        }
        Ok(score)
    }

    /// Pooled by sample count. `None` if nothing is picked; infinite if a replay diverged.
    pub(super) fn pooled(
        &self,
        signal: Signal,
        picks: impl Fn(usize, &str) -> bool,
    ) -> Option<f64> {
        let picked = self
            .0
            .iter()
            .filter(|((experiment, name, s), _)| *s == signal && picks(*experiment, name));
        let Squares(sum, count, _) = picked.fold(Squares::default(), |a, (_, b)| a.plus(b));
        (count > 0).then(|| (sum / count as f64).sqrt())
    }

    /// Infinite if a replay diverged.
    pub fn rmse(&self, signal: Signal) -> Option<f64> {
        self.pooled(signal, |_, _| true)
    }

    pub(super) fn band_rmses(&self, signal: Signal) -> Bands {
        let own = self.0.iter().filter(|(key, _)| key.2 == signal);
        let Squares(sum, count, bands) = own.fold(Squares::default(), |a, (_, b)| a.plus(b));
        bands.map(|band| {
            if sum.is_finite() {
                (band / count as f64).sqrt()
            } else {
                sum
            }
        })
    }

    /// The first experiment whose replay diverged.
    pub fn diverged(&self) -> Option<usize> {
        self.0
            .iter()
            .find(|(_, squares)| !squares.0.is_finite())
            .map(|(key, _)| key.0)
    }
}

/// Where something outside the model acted on the robot, judged by `robot`'s replays.
pub fn disturbances_in(
    robot: &Articulation,
    experiments: &[Experiment],
    cutoff: f64,
) -> Result<Vec<Disturbance>> {
    let blocks = residual_blocks(robot, experiments, cutoff)?;
    Ok(blocks
        .par_iter()
        .flat_map_iter(|block| find_disturbances(block, robot))
        .collect())
}

fn squares_of(
    block: &ResidualBlock,
    robot: &Articulation,
    disturbances: &[Disturbance],
) -> Vec<(String, Signal, Squares)> {
    let (mut errors, finite) = block.predict_whole(robot);
    for (channel, errors) in errors.iter_mut().enumerate() {
        for (error, measured) in errors.iter_mut().zip(block.series(channel)) {
            *error -= measured;
        }
    }
    let disturbed: Vec<_> = disturbances
        .iter()
        .map(|own| own.samples_in(block, robot))
        .collect();
    let squares = |errors: &[f64], is_primary: bool| {
        let kept =
            (0..errors.len()).filter(|sample| !disturbed.iter().any(|own| own.contains(sample)));
        let errors: &[f64] = &kept.map(|sample| errors[sample]).collect::<Vec<_>>();
        let sum: f64 = errors.iter().map(|error| error * error).sum();
        Squares(
            if finite && !sum.is_nan() {
                sum
            } else {
                f64::INFINITY
            },
            errors.len(),
            if is_primary {
                by_band(errors, block.interval)
            } else {
                Bands::default()
            },
        )
    };
    let mut found = Vec::new();
    for (channel, errors) in block
        .channels
        .iter()
        .zip(&errors)
        .filter(|(channel, _)| channel.measured)
    {
        let name = match channel.signal {
            Signal::EndEffectorPose | Signal::ContactForce => &robot.links[channel.subject].name,
            _ => &robot.joints[channel.subject].name,
        };
        found.push((
            name.clone(),
            channel.signal,
            squares(errors, channel.signal == block.channels[0].signal),
        ));
        // PhysX reports a velocity at rest, so both sides' velocities come from their positions.
        if channel.signal == Signal::Position && robot.stepping.engine == Engine::Physx {
            let rates = differentiate(&block.experiment.recording.time, errors);
            found.push((name.clone(), Signal::Velocity, squares(&rates, false)));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resonance_shows_in_its_own_band() {
        let wave: Vec<f64> = (0..2000)
            .map(|k| (std::f64::consts::TAU * 5.5 * f64::from(k) / 200.0).sin())
            .collect();
        let bands = by_band(&wave, 0.005);
        assert!(
            bands[2] > 950.0 && bands[0] + bands[1] + bands[3] < 10.0,
            "{bands:?}"
        );
    }
}
