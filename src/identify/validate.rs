//! Free-running replays of held-out data, and the verdict from comparing two of them.

use std::collections::BTreeMap;
use std::fmt;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{HIGHEST_CUTOFF, low_pass};
use super::part::{Candidates, Part, Signal};
use super::problem::Weights;
use super::trial::Trial;
use crate::diagnostic::{Result, rounded};
use crate::dynamics::{Coefficients, differentiate};
use crate::model::{Articulation, Domain, Engine};

/// What counts as better, and as too much worse.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Margins {
    /// A change of RMSE within this share of the untuned one is noise.
    pub relative_noise: f64,
    /// And so is one within this many of the signal's units.
    pub absolute_noise: f64,
    /// The share by which one joint, or another signal, may get worse.
    pub tolerated_regression: f64,
    /// A joint may get worse while its error is below this share of the pooled untuned one.
    pub negligible_share: f64,
}

impl Default for Margins {
    fn default() -> Self {
        Self {
            relative_noise: 0.01,
            absolute_noise: 1e-12,
            tolerated_regression: 0.1,
            negligible_share: 0.25,
        }
    }
}

/// Hz. Errors are also told apart by frequency, in the bands that these divide.
const BAND_EDGES: [f64; 3] = [1.0, 3.0, 10.0];
type Bands = [f64; BAND_EDGES.len() + 1];

/// A sum of squared errors, infinite if the replay diverged, how many there are, and each band's sum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Squares(f64, usize, Bands);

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

/// The errors of one robot on some trials, by trial, joint or link, and signal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score(BTreeMap<(usize, String, Signal), Squares>);

impl Score {
    /// Replays each trial from its first sample to its last. `cutoff`, Hz, filters a comparison
    /// of efforts.
    pub fn of(robot: &Articulation, trials: &[Trial], cutoff: f64) -> Result<Self> {
        let of_trial = |(index, trial): (usize, &Trial)| -> Result<Vec<_>> {
            let situated = trial.situate(robot.clone());
            let parts = Part::all(robot, trial, cutoff)?;
            let squares = parts
                .par_iter()
                .flat_map_iter(|part| squares_of(part, &situated));
            Ok(squares
                .map(|(name, signal, squares)| ((index, name, signal), squares))
                .collect())
        };
        let all: Vec<Vec<_>> = trials
            .par_iter()
            .enumerate()
            .map(of_trial)
            .collect::<Result<_>>()?;
        let mut score = Self::default();
        for (key, squares) in all.into_iter().flatten() {
            let sum = score.0.entry(key).or_default();
            *sum = sum.plus(&squares);
        }
        Ok(score)
    }

    /// Pooled by sample count. `None` if nothing is picked; infinite if a replay diverged.
    fn pooled(&self, signal: Signal, picks: impl Fn(usize, &str) -> bool) -> Option<f64> {
        let picked = self
            .0
            .iter()
            .filter(|((trial, name, s), _)| *s == signal && picks(*trial, name));
        let Squares(sum, count, _) = picked.fold(Squares::default(), |a, (_, b)| a.plus(b));
        (count > 0).then(|| (sum / count as f64).sqrt())
    }

    /// Infinite if a replay diverged.
    pub fn rmse(&self, signal: Signal) -> Option<f64> {
        self.pooled(signal, |_, _| true)
    }

    fn band_rmses(&self, signal: Signal) -> Bands {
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

    /// The first trial whose replay diverged.
    pub fn diverged(&self) -> Option<usize> {
        self.0
            .iter()
            .find(|(_, squares)| !squares.0.is_finite())
            .map(|(key, _)| key.0)
    }
}

fn squares_of(part: &Part, robot: &Articulation) -> Vec<(String, Signal, Squares)> {
    let width = part.channels.len();
    let candidates = Candidates {
        robots: std::slice::from_ref(robot),
        coefficients: &[Coefficients::new(part.mechanism(), robot)],
    };
    let mut errors = vec![Vec::with_capacity(part.samples()); width];
    let finite = part.predict(&part.whole(), candidates, &mut |block| {
        let predicted = block.values.iter().step_by(block.stride);
        for (at, (predicted, measured)) in predicted
            .zip(&part.measured[block.samples.start * width..])
            .enumerate()
        {
            errors[at % width].push(predicted - measured);
        }
    })[0];
    let squares = |errors: &[f64], is_primary: bool| {
        let sum: f64 = errors.iter().map(|error| error * error).sum();
        Squares(
            if finite && !sum.is_nan() {
                sum
            } else {
                f64::INFINITY
            },
            errors.len(),
            if is_primary {
                by_band(errors, part.interval)
            } else {
                Bands::default()
            },
        )
    };
    let mut found = Vec::new();
    for (channel, errors) in part
        .channels
        .iter()
        .zip(&errors)
        .filter(|(channel, _)| channel.measured)
    {
        let name = match channel.signal {
            Signal::EndEffectorPose => &robot.links[channel.subject].name,
            _ => &robot.joints[channel.subject].name,
        };
        found.push((
            name.clone(),
            channel.signal,
            squares(errors, channel.signal == part.channels[0].signal),
        ));
        // PhysX reports a velocity at rest, so both sides' velocities come from their positions.
        if channel.signal == Signal::Position && robot.stepping.engine == Engine::Physx {
            let rates = differentiate(&part.trial.recording.time, errors);
            found.push((name.clone(), Signal::Velocity, squares(&rates, false)));
        }
    }
    found
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Improved,
    Unchanged,
    Regressed,
    /// A replay diverged.
    Unavailable,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// One signal's RMSE before and after, in SI units; `null` where the replay diverged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Change {
    pub untuned: Option<f64>,
    pub tuned: Option<f64>,
    pub percent_improvement: Option<f64>,
    pub status: Status,
}

pub type Changes = BTreeMap<Signal, Change>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NamedChanges {
    pub name: String,
    #[serde(flatten)]
    pub signals: Changes,
}

/// The untuned and the tuned robot on the same data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// False if the data is the training data.
    pub holdout: bool,
    /// What the data is, in words.
    pub source: String,
    /// The signal that must improve.
    pub primary: Signal,
    /// Pooled over joints and recordings by sample count.
    pub overall: Changes,
    pub joints: Vec<NamedChanges>,
    pub recordings: Vec<NamedChanges>,
    /// The primary signal's error by frequency.
    #[serde(default)]
    pub bands: Vec<Band>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Band {
    /// Hz.
    pub low: f64,
    /// Hz; `null` for the last band.
    pub high: Option<f64>,
    #[serde(flatten)]
    pub change: Change,
}

pub const NOT_A_HOLDOUT: &str = "training-data replay (not a holdout)";

impl Signal {
    pub const ALL: [Self; 4] = [
        Self::Position,
        Self::Velocity,
        Self::Torque,
        Self::EndEffectorPose,
    ];

    /// The one that decides for these trials.
    pub fn primary(trials: &[Trial]) -> Self {
        if trials.iter().any(|trial| trial.domain == Domain::Motion) {
            Self::Position
        } else {
            Self::Torque
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Position => "position",
            Self::Velocity => "velocity",
            Self::Torque => "torque",
            Self::EndEffectorPose => "end_effector_pose",
        })
    }
}

impl Margins {
    fn change(&self, untuned: f64, tuned: f64) -> Change {
        let (gain, band) = (
            untuned - tuned,
            self.absolute_noise.max(self.relative_noise * untuned),
        );
        let finite = |value: f64| value.is_finite().then_some(value);
        Change {
            untuned: finite(untuned),
            tuned: finite(tuned),
            percent_improvement: finite(100.0 * gain / untuned),
            status: match gain {
                _ if !gain.is_finite() => Status::Unavailable,
                _ if gain > band => Status::Improved,
                _ if gain < -band => Status::Regressed,
                _ => Status::Unchanged,
            },
        }
    }

    /// Each signal's change over what `picks` chooses by trial and name.
    fn changes(
        &self,
        [untuned, tuned]: [&Score; 2],
        picks: impl Fn(usize, &str) -> bool,
    ) -> Changes {
        let change = |signal| {
            Some((
                signal,
                self.change(
                    untuned.pooled(signal, &picks)?,
                    tuned.pooled(signal, &picks)?,
                ),
            ))
        };
        Signal::ALL.into_iter().filter_map(change).collect()
    }

    /// Compares the untuned and the tuned score. `source` is `None` for training data.
    pub fn compare(
        &self,
        robot: &Articulation,
        trials: &[Trial],
        scores: [&Score; 2],
        source: Option<String>,
    ) -> Comparison {
        let named = |name: &String, signals: Changes| {
            (!signals.is_empty()).then(|| NamedChanges {
                name: name.clone(),
                signals,
            })
        };
        let joints = robot.joints.iter().map(|joint| &joint.name);
        let recordings = trials.iter().map(|trial| &trial.recording.name).enumerate();
        let [untuned, tuned] = scores.map(|score| score.band_rmses(Signal::primary(trials)));
        let bands = (0..tuned.len()).map(|band| Band {
            low: band.checked_sub(1).map_or(0.0, |below| BAND_EDGES[below]),
            high: BAND_EDGES.get(band).copied(),
            change: self.change(untuned[band], tuned[band]),
        });
        Comparison {
            bands: bands.collect(),
            holdout: source.is_some(),
            source: source.unwrap_or_else(|| NOT_A_HOLDOUT.to_owned()),
            primary: Signal::primary(trials),
            overall: self.changes(scores, |_, _| true),
            joints: joints
                .filter_map(|joint| named(joint, self.changes(scores, |_, name| name == joint)))
                .collect(),
            recordings: recordings
                .filter_map(|(index, name)| {
                    named(name, self.changes(scores, |trial, _| trial == index))
                })
                .collect(),
        }
    }

    /// Why the tuned robot is not accepted; empty if it is.
    pub fn objections(&self, comparison: &Comparison, weights: &Weights) -> Vec<String> {
        let primary = comparison.primary;
        let Some(overall) = comparison.overall.get(&primary) else {
            return vec![format!("the data has no {primary} to compare")];
        };
        let (Some(pooled), Some(_)) = (overall.untuned, overall.tuned) else {
            let which = if overall.tuned.is_none() {
                "tuned"
            } else {
                "untuned"
            };
            return vec![format!(
                "the {which} asset's replay diverges, so no gain can be shown"
            )];
        };
        let mut objections = Vec::new();
        if overall.status != Status::Improved {
            objections.push(format!("the {primary} error is {}", overall.status));
        }
        let worse = |change: &Change, negligible: f64| {
            let (untuned, tuned) = (change.untuned?, change.tuned?);
            let tolerated =
                (untuned * (1.0 + self.tolerated_regression) + self.absolute_noise).max(negligible);
            (tuned > tolerated).then(|| {
                format!(
                    "rises from {} to {}",
                    rounded(untuned, 3),
                    rounded(tuned, 3)
                )
            })
        };
        for joint in &comparison.joints {
            let change = joint
                .signals
                .get(&primary)
                .and_then(|c| worse(c, self.negligible_share * pooled));
            objections
                .extend(change.map(|rise| format!("the {primary} error of {} {rise}", joint.name)));
        }
        for (&signal, change) in comparison
            .overall
            .iter()
            .filter(|(s, _)| **s != primary && weights.of(**s) > 0.0)
        {
            objections.extend(worse(change, 0.0).map(|rise| format!("the {signal} error {rise}")));
        }
        objections
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dynamics::specimens::tree;

    /// Objections to position errors of two joints, and one pooled velocity error, before and after.
    fn objections(untuned: [f64; 3], tuned: [f64; 3]) -> Vec<String> {
        let keys = [
            ("joint0", Signal::Position),
            ("joint1", Signal::Position),
            ("joint0", Signal::Velocity),
        ];
        let [untuned, tuned] = [untuned, tuned].map(|errors| {
            let entries = keys.iter().zip(errors);
            Score(
                entries
                    .map(|((name, signal), e)| {
                        (
                            (0, name.to_string(), *signal),
                            Squares(e * e, 1, Bands::default()),
                        )
                    })
                    .collect(),
            )
        });
        let margins = Margins::default();
        let mut comparison =
            margins.compare(&tree(0, &[None, Some(0)]), &[], [&untuned, &tuned], None);
        comparison.primary = Signal::Position;
        margins.objections(&comparison, &Weights::default())
    }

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

    #[test]
    fn acceptance_needs_a_gain_beyond_noise_and_no_loss_that_matters() {
        assert!(objections([1.0, 1.0, 1.0], [0.5, 1.09, 1.09]).is_empty());
        assert!(objections([1.0, 0.01, 1.0], [0.5, 0.05, 1.0]).is_empty());
        assert_eq!(
            objections([1.0; 3], [0.995; 3]),
            ["the position error is unchanged"]
        );
        assert_eq!(
            objections([1.0; 3], [0.1, 1.2, 1.0]),
            ["the position error of joint1 rises from 1 to 1.2"]
        );
        assert_eq!(
            objections([1.0; 3], [0.5, 0.5, 1.2]),
            ["the velocity error rises from 1 to 1.2"]
        );
        assert!(
            objections([1.0; 3], [f64::INFINITY; 3])[0].contains("tuned asset's replay diverges")
        );
    }
}
