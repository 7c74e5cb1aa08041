//! Finds parameters from recordings, says what can be trusted of them, and validates the result.
//!
//! Each folder uses only those before it: `experiment`, `residual`, `parameters`, `least_squares`,
//! `solve`, `uncertainty`, `validation`, `pipeline`. A fit starts at [`Study`].

mod experiment;
mod least_squares;
mod parameters;
mod pipeline;
mod residual;
mod solve;
#[cfg(test)]
mod tests;
mod uncertainty;
mod validation;

pub use experiment::{Conditions, Experiment, Purpose, divergence};
pub use least_squares::{
    Checkpoint, Fold, Linearization, NoiseModel, Problem, SearchStates, WeightedChannel, Weights,
    definite_inverse,
};
pub use parameters::{
    Group, Selection, Variable, is_sound, motion_scales, promote_for_search, resolve_selections,
    robot_at,
};
pub use pipeline::{Fit, Search, Settings, Study, Task, throughput};
pub use residual::{Coverage, ResidualBlock, Signal, blocks_of, residual_blocks};
pub use solve::{Optimizer, Presolve};
pub use uncertainty::{Assessment, Estimate, Verdict, advice, information_at};
pub use validation::{
    Band, Change, Changes, Comparison, Margins, NOT_A_HOLDOUT, Score, Status, Trace, Traces,
};
