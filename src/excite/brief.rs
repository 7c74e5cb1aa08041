//! What a trajectory is designed from.

use super::wishes::Wishes;
use crate::diagnostic::Progress;
use crate::identify::{Conditions, Experiment, Selection, Weights};
use crate::model::Articulation;

/// What is to be designed, and for which robot.
pub struct Brief<'a> {
    pub robot: &'a Articulation,
    /// The asset as other engines read it, for the limits that only they hold.
    pub readings: &'a [Articulation],
    /// By joint: effort limits that the asset notes and no engine holds.
    pub rated_efforts: &'a [Option<f64>],
    pub wishes: &'a Wishes,
    /// Of the recording to come.
    pub conditions: &'a Conditions,
    pub selections: &'a [Selection],
    /// The user named these parameters; they do not come from a recipe.
    pub demanded: bool,
    pub weights: Weights,
    /// What `robot` was fitted to, if anything.
    pub earlier: &'a [Experiment],
    /// Hz, of the filter through which those compare efforts.
    pub cutoff: f64,
    pub seed: u64,
    pub progress: &'a Progress,
}
