//! The solver's settings, as a run spec stores them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::identify::experiment::Experiment;
use crate::identify::residual::cutoff_for;
use crate::identify::solve::Optimizer;
use crate::model::Domain;

/// Hz, for a presolve, which needs only the gist of the motion.
const PRESOLVE_CUTOFF: f64 = 10.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub optimizer: Optimizer,
    /// For each stage of the search. Optimizers with cheaper rounds take several per iteration.
    pub max_iterations: usize,
    pub seed: u64,
    /// Turn a drive into a NewtonActuator, in the layer, where a fitted value needs one.
    pub promote: bool,
    /// Hz, of the filter for comparing efforts. By default the lowest that keeps the motion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cutoff: Option<f64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            optimizer: Optimizer::Auto,
            max_iterations: 30,
            seed: 0,
            promote: false,
            cutoff: None,
        }
    }
}

impl Settings {
    /// The cut-off, Hz, for these experiments.
    pub fn cutoff_for(&self, experiments: &[Experiment]) -> f64 {
        let by_efforts = experiments
            .iter()
            .filter(|experiment| experiment.domain != Domain::Motion);
        let found = || {
            by_efforts
                .map(|experiment| cutoff_for(&experiment.recording))
                .reduce(f64::max)
        };
        self.cutoff.or_else(found).unwrap_or(PRESOLVE_CUTOFF)
    }
}
