//! The verdict from comparing the untuned and the tuned robot's scores.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metrics::{BAND_EDGES, Score};
use super::motion::{likely_cause, variation};
use crate::diagnostic::rounded;
use crate::identify::experiment::Experiment;
use crate::identify::least_squares::Weights;
use crate::identify::residual::Signal;
use crate::model::Articulation;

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
    /// The most that the tuned error may be, as a share of the recorded signal's own variation.
    #[serde(skip_serializing_if = "is_usual_unexplained_share")]
    pub unexplained_share: f64,
}

/// With more left than this, a model explains less than half of the variance.
const UNEXPLAINED_SHARE: f64 = 0.7;

/// The default is not stored, so that specs without it keep their hashes.
fn is_usual_unexplained_share(share: &f64) -> bool {
    *share == UNEXPLAINED_SHARE
}

impl Default for Margins {
    fn default() -> Self {
        Self {
            relative_noise: 0.01,
            absolute_noise: 1e-12,
            tolerated_regression: 0.1,
            negligible_share: 0.25,
            unexplained_share: UNEXPLAINED_SHARE,
        }
    }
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

    /// Each signal's change over what `picks` chooses by experiment and name.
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
        experiments: &[Experiment],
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
        let recordings = experiments
            .iter()
            .map(|experiment| &experiment.recording.name)
            .enumerate();
        let [untuned, tuned] = scores.map(|score| score.band_rmses(Signal::primary(experiments)));
        let bands = (0..tuned.len()).map(|band| Band {
            low: band.checked_sub(1).map_or(0.0, |below| BAND_EDGES[below]),
            high: BAND_EDGES.get(band).copied(),
            change: self.change(untuned[band], tuned[band]),
        });
        Comparison {
            bands: bands.collect(),
            holdout: source.is_some(),
            source: source.unwrap_or_else(|| NOT_A_HOLDOUT.to_owned()),
            primary: Signal::primary(experiments),
            overall: self.changes(scores, |_, _| true),
            joints: joints
                .filter_map(|joint| named(joint, self.changes(scores, |_, name| name == joint)))
                .collect(),
            recordings: recordings
                .filter_map(|(index, name)| {
                    named(
                        name,
                        self.changes(scores, |experiment, _| experiment == index),
                    )
                })
                .collect(),
        }
    }

    /// The objection to a `tuned` robot that may beat the asset, but explains little of the data.
    pub fn explains_little(
        &self,
        comparison: &Comparison,
        tuned: &Articulation,
        experiments: &[Experiment],
    ) -> Option<String> {
        let primary = comparison.primary;
        let error = comparison.overall.get(&primary)?.tuned?;
        let variation = variation(tuned, experiments, primary)?;
        let most = self.unexplained_share * variation;
        (error > most).then(|| {
            let is_far_off = |joint: &&NamedChanges| {
                joint
                    .signals
                    .get(&primary)
                    .is_some_and(|own| own.tuned > Some(most))
            };
            let joints = comparison.joints.iter().filter(is_far_off);
            let joints: Vec<&str> = joints.map(|joint| joint.name.as_str()).collect();
            format!(
                "the {primary} error of {} is still {:.0}% of the recording's own variation; {}",
                rounded(error, 3),
                100.0 * error / variation,
                likely_cause(tuned, experiments, primary, &joints),
            )
        })
    }

    /// The objection to a tuned robot that fails on its own training data, given the untuned and
    /// the tuned score there.
    pub fn fails_training(&self, scores: [&Score; 2], primary: Signal) -> Option<String> {
        if scores[1].diverged().is_some() {
            return Some("the tuned asset's replay of the training data diverges".to_owned());
        }
        let [untuned, tuned] = [scores[0].rmse(primary)?, scores[1].rmse(primary)?];
        (self.change(untuned, tuned).status == Status::Regressed).then(|| {
            let [untuned, tuned] = [untuned, tuned].map(|rmse| rounded(rmse, 3));
            format!("on its own training data the {primary} error rises from {untuned} to {tuned}")
        })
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
            objections.push(match overall.status {
                Status::Regressed => format!("the {primary} error gets worse"),
                other => format!("the {primary} error is {other}"),
            });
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
    use crate::identify::validation::metrics::{Bands, Squares};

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
