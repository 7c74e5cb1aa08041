//! The controller gains that were in force while a recording was made.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::actuator::Actuator;
use super::joint::Joint;
use super::pattern::glob_matches;

/// Gains of a position controller, for the joints that a pattern picks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredGains {
    /// A joint's name or prim path, in which `*` and `?` are wildcards.
    #[serde(default = "every_joint")]
    pub joints: String,
    /// N·m/rad or N/m.
    #[serde(alias = "kp")]
    pub stiffness: f64,
    /// N·m·s/rad or N·s/m.
    #[serde(alias = "kd")]
    pub damping: f64,
    /// The gains give a motor's duty, as its firmware has them: per rad and per rad/s, or per m
    /// and per m/s.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub duty: bool,
}

fn every_joint() -> String {
    "*".to_owned()
}

impl DeclaredGains {
    pub fn matches(&self, joint: &Joint) -> bool {
        [&joint.name, &joint.path]
            .iter()
            .any(|name| glob_matches(&self.joints, name))
    }

    /// Stiffness and damping, as the law of the joint's actuator takes them.
    pub fn for_law_of(&self, joint: &Joint) -> (f64, f64) {
        let actuator = joint.actuator.as_ref().filter(|_| !self.duty);
        let unit = actuator.map_or(1.0, Actuator::effort_per_output);
        (self.stiffness / unit, self.damping / unit)
    }

    /// Says what is wrong with values that no controller can have.
    pub fn validate(&self) -> Result<(), String> {
        let possible = |gain: f64| gain.is_finite() && gain >= 0.0;
        if possible(self.stiffness) && possible(self.damping) {
            Ok(())
        } else {
            Err(format!(
                "the gains of `{}` must be finite and not negative",
                self.joints
            ))
        }
    }
}

/// Reads `[GLOB=]KP,KD[,duty]`.
impl FromStr for DeclaredGains {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (joints, values) = text.rsplit_once('=').unwrap_or(("*", text));
        let in_duty = values
            .rsplit_once(',')
            .filter(|(_, last)| last.trim().eq_ignore_ascii_case("duty"));
        let values = in_duty.map_or(values, |(gains, _)| gains);
        let values: Vec<_> = values.split(',').map(|v| v.trim().parse()).collect();
        let [Ok(stiffness), Ok(damping)] = values[..] else {
            return Err("expected `KP,KD` or `GLOB=KP,KD`, as in `elbow*=40,1.5`".to_owned());
        };
        let gains = Self {
            joints: joints.trim().to_owned(),
            stiffness,
            damping,
            duty: in_duty.is_some(),
        };
        gains.validate().map(|()| gains)
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::Vector3;

    use super::*;
    use crate::model::JointKind;

    #[test]
    fn a_pattern_picks_joints_by_name_or_path() {
        let knee = Joint::new("/Dog/Left/knee", JointKind::Revolute, Vector3::y_axis());
        let picks = |text: &str| text.parse::<DeclaredGains>().unwrap().matches(&knee);
        assert!(picks("20,0.5") && picks("kn*=20, 0.5") && picks("/Dog/Left/*=1,0"));
        assert!(!picks("hip*=20,0.5"));
    }

    #[test]
    fn impossible_gains_are_refused() {
        for text in ["20", "20,1,3", "a=20,x", "-1,0", "inf,1", "nan,1"] {
            assert!(text.parse::<DeclaredGains>().is_err(), "{text}");
        }
    }
}
