//! The mark of trust that a value gets. It follows from the evidence, and from nothing else.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identify::parameters::Variable;
use crate::model::{Articulation, Parameter, Transform};

/// A value is identifiable if its plausible range reaches no further than this share of it.
const IDENTIFIABLE_WITHIN: f64 = 0.25;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The data pins it down, whatever else is uncertain.
    Identifiable,
    /// The data sees it, but loosely or only together with others.
    Weak,
    /// The fit moved it, but the move may stand in for something else or differs by recording.
    Suspect,
    /// The fit could have moved it, but the data does not force that, so it stays as authored.
    HeldBack,
    /// The data does not see it, so it stays as authored.
    NotIdentifiable,
    /// It could not be assessed.
    Unknown,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Identifiable => "identifiable",
            Self::Weak => "weak",
            Self::Suspect => "suspect",
            Self::HeldBack => "held back",
            Self::NotIdentifiable => "not identifiable",
            Self::Unknown => "unknown",
        })
    }
}

/// What is known of one value.
#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    /// The fit has changed it, or would.
    pub is_fitted: bool,
    /// It has an effect on the recorded motion.
    pub is_seen: bool,
    /// Its plausible range is narrow, and the data made it so.
    pub is_pinned_down: bool,
    /// Another explanation of the data, or a part of the data, puts it clearly elsewhere.
    pub is_contested: bool,
    /// Something that it rests on was not recorded or is not modelled, by an amount that no range can state.
    pub is_undermined: bool,
}

impl Evidence {
    pub fn verdict(self) -> Verdict {
        if self.is_pinned_down && !self.is_undermined {
            Verdict::Identifiable
        } else if !self.is_fitted {
            if self.is_seen {
                Verdict::HeldBack
            } else {
                Verdict::NotIdentifiable
            }
        } else if self.is_contested || self.is_undermined {
            Verdict::Suspect
        } else {
            Verdict::Weak
        }
    }
}

/// What a difference in the parameter is large or small against, in its unit. That is the value
/// itself, unless its zero is arbitrary.
pub fn natural_size(
    parameter: Parameter,
    variable: &Variable,
    robot: &Articulation,
) -> Option<f64> {
    match variable.transform {
        Transform::LogCholesky => {
            Some(0.5 * robot.links[parameter.target].inertia.tensor.trace() / 3.0)
        }
        Transform::Shift { unit } => Some(0.5 * unit),
        Transform::Linear { unit } if parameter.is_signed() => Some(unit),
        Transform::Linear { .. } | Transform::Logarithmic { .. } | Transform::Ratio => None,
    }
}

/// Whether `value` is near enough to everything in `range`. `size` is that of [`natural_size`].
pub fn is_narrow(value: f64, range: [f64; 2], size: Option<f64>) -> bool {
    range
        .iter()
        .all(|end| (value - end).abs() < IDENTIFIABLE_WITHIN * size.unwrap_or(value.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_that_reaches_zero_is_never_narrow() {
        assert!(is_narrow(1.0, [0.76, 1.24], None));
        assert!(!is_narrow(1.0, [0.74, 1.0], None) && !is_narrow(1.0, [1.0, 1.26], None));
        assert!(!is_narrow(1e-9, [0.0, 2e-9], None) && !is_narrow(0.0, [0.0, 0.0], None));
        assert!(is_narrow(0.0, [-0.01, 0.01], Some(0.05)));
    }
}
