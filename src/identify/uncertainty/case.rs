//! The case for and against one value: from its evidence to its range, caveats, verdict and advice.

use super::advice::advice;
use super::caveat::{Caveat, Rival};
use super::estimate::Estimate;
use super::intervals::range_about;
use super::verdict::{Evidence, Verdict, is_narrow};
use crate::diagnostic::{name_list, rounded};
use crate::identify::parameters::Variable;
use crate::model::{Articulation, Parameter, ParameterType};
use crate::signal::extremes;

/// Another explanation contests a value if it moves it by this share of its size.
const CONTESTED: f64 = 0.1;
/// An error of this many times the noise is named as a reason for a wide range.
pub const FAR_ABOVE_NOISE: f64 = 3.0;
const GAINS_ARE_KNOWN: &str = "gains move only if no other term explains the data nearly as well; to fit them anyway, name them in --select";

pub struct Case<'a> {
    pub member: Parameter,
    pub variable: &'a Variable,
    /// See [`natural_size`](super::verdict::natural_size).
    pub size: Option<f64>,
    pub estimate: Estimate,
    pub evidence: Evidence,
    /// For its caveats, the weightiest first.
    pub remedies: Vec<String>,
    /// The share by which its caveats widen its range.
    pub allowance: f64,
}

impl Case<'_> {
    /// Takes in the caveats that are about it, and what single recordings say.
    pub fn hear(&mut self, caveats: &[Caveat]) {
        for caveat in caveats
            .iter()
            .filter(|own| own.parameters.contains(&self.member))
        {
            self.evidence.is_undermined |= caveat.allowance.is_none();
            self.allowance += caveat.allowance.unwrap_or(0.0);
            self.estimate.caveats.push(caveat.reason.to_owned());
            self.remedies.push(caveat.remedy.to_owned());
        }
        if let Some([low, high]) = self.disputed_range() {
            self.estimate.caveats.push(format!(
                "single recordings put it between {} and {}",
                rounded(low, 3),
                rounded(high, 3)
            ));
            self.remedies
                .extend(advice(Verdict::Suspect, self.member.kind, None).map(str::to_owned));
        }
    }

    fn disputed_range(&self) -> Option<[f64; 2]> {
        self.estimate.spread.filter(|_| self.evidence.is_contested)
    }

    /// The plausible range spans the `marginal` one, the value with its interval, and each rival's.
    /// `is_learned`: the data, and not the prior, has made the marginal range what it is.
    pub fn find_range(&mut self, marginal: [f64; 2], is_learned: bool, rivals: &[Rival]) {
        let Some(value) = self.estimate.fitted else {
            return;
        };
        let about =
            |centre: f64, reach: f64| range_about(centre, reach, self.variable, self.member);
        let reach =
            (self.estimate.interval_95).map_or(0.0, |[low, high]| (high - value).max(value - low));
        let mut ends = vec![[value; 2]];
        ends.extend(marginal.map(|end| about(end, self.allowance * end.abs())));
        ends.extend(self.estimate.interval_95);
        ends.extend(self.disputed_range());
        for rival in rivals {
            let Some(other) = self.member.get(&rival.robot).filter(|own| own.is_finite()) else {
                continue;
            };
            ends.push(about(other, reach));
            if (other - value).abs() > CONTESTED * self.size.unwrap_or(value.abs()) + reach {
                self.evidence.is_contested = true;
                self.estimate.caveats.push(format!(
                    "with {} it would be {}",
                    rival.cause,
                    rounded(other, 3)
                ));
                self.remedies.push(rival.remedy.clone());
            }
        }
        let range = extremes(ends.into_iter().flatten());
        self.estimate.plausible_range = range.iter().all(|end| end.is_finite()).then_some(range);
        // Of the values that stay as authored, only a stiffness was free to be confirmed.
        let was_free = self.evidence.is_fitted || self.member.kind == ParameterType::JointStiffness;
        self.evidence.is_pinned_down = was_free && is_learned && is_narrow(value, range, self.size);
    }

    /// `partners` can stand in for it, and `excess` is the error that is left over the noise.
    pub fn close(
        self,
        partners: &[Parameter],
        excess: Option<f64>,
        asset: &Articulation,
    ) -> Estimate {
        let Self {
            mut estimate,
            evidence,
            member,
            remedies,
            ..
        } = self;
        estimate.verdict = evidence.verdict();
        estimate.confounded_with = partners.iter().map(|own| own.label(asset)).collect();
        if estimate.verdict == Verdict::Identifiable {
            return estimate;
        }
        if !partners.is_empty() {
            estimate.caveats.push(format!(
                "the data hardly tells it from {}",
                name_list(&estimate.confounded_with)
            ));
        }
        if let Some(excess) = excess.filter(|&own| own > FAR_ABOVE_NOISE && evidence.is_fitted) {
            estimate.caveats.push(format!("the error that is left is {} times the encoders' noise, so the model lacks something, and this value may be making up for that", rounded(excess, 2)));
        }
        if estimate.caveats.is_empty() {
            estimate.caveats.push(plain_reason(evidence).to_owned());
        }
        let is_known =
            !evidence.is_fitted && evidence.is_seen && member.kind.is_gain() && partners.is_empty();
        let usual = match is_known {
            true => Some(GAINS_ARE_KNOWN),
            false => advice(
                Verdict::Weak,
                member.kind,
                partners.first().map(|own| own.kind),
            ),
        };
        estimate.advice = remedies.into_iter().next().or(usual.map(str::to_owned));
        estimate
    }
}

fn plain_reason(evidence: Evidence) -> &'static str {
    match (evidence.is_seen, evidence.is_fitted) {
        (false, _) => "it has next to no effect on the recorded motion",
        (true, false) => "the data is explained as well without changing it",
        (true, true) => {
            "its effect on the recorded motion is small compared with the remaining error and with the effect of other uncertain values"
        }
    }
}
