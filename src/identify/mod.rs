//! Finds parameters from recordings, says what can be trusted of them, and validates the result.
//!
//! Each folder uses only those before it: `experiment`, `residual`, `parameters`, `least_squares`,
//! `solve`, `model_selection`, `uncertainty`, `validation`, `pipeline`. A fit starts at [`Study`].

mod experiment;
mod least_squares;
mod model_selection;
mod parameters;
mod pipeline;
mod residual;
mod solve;
#[cfg(test)]
mod tests;
mod uncertainty;
mod validation;

pub use experiment::{
    Conditions, Experiment, Payload, Purpose, divergence, give_gains, joint_index,
    unlike_recorded_gains,
};
pub use least_squares::{
    Checkpoint, Fold, NoiseModel, Problem, SearchStates, WeightedChannel, Weights,
};
pub use model_selection::{ModelTerm, Obstacle, Term, unselected_variables};
pub use parameters::{
    Group, Selection, Variable, assign_families, is_sound, motion_scales, promote_for_search,
    resolve_selections, robot_at,
};
pub use pipeline::{Fit, Search, Settings, Study, Task, throughput};
pub use residual::{Coverage, Disturbance, ResidualBlock, Signal, blocks_of, residual_blocks};
pub use solve::{Optimizer, Presolve};
pub use uncertainty::{
    Estimate, Intervals, JointEquations, Verdict, advice, information_at, is_nuisance,
};
pub use validation::{
    Band, Change, Changes, Comparison, Margins, NOT_A_HOLDOUT, Score, Status, Trace, Traces,
    disturbances_in, has_sharp_motion,
};
