//! The two kinds of evidence against a value, beside the width of its range.

use crate::identify::least_squares::Problem;
use crate::model::{Articulation, Parameter};

/// Another explanation that the data does not rule out.
pub struct Rival {
    /// What it has that the result has not, as it stands in a sentence.
    pub cause: String,
    pub robot: Articulation,
    /// What would settle it.
    pub remedy: String,
}

/// Something that values rest on, and that was not recorded or is not modelled.
pub struct Caveat {
    pub parameters: Vec<Parameter>,
    pub reason: &'static str,
    pub remedy: &'static str,
    /// The share by which the values may be off for it, if that is known.
    pub allowance: Option<f64>,
}

impl Caveat {
    /// For those of the problem's parameters that `is_meant` picks.
    pub fn about(
        problem: &Problem,
        is_meant: impl Fn(Parameter) -> bool,
        reason: &'static str,
        remedy: &'static str,
    ) -> Self {
        let members = problem
            .variables
            .iter()
            .flat_map(|variable| &variable.members);
        Self {
            parameters: members.copied().filter(|&own| is_meant(own)).collect(),
            reason,
            remedy,
            allowance: None,
        }
    }
}
