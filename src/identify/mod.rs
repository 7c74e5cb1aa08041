//! Finds parameters from recordings, says what can be trusted of them, and validates the result.
//!
//! A [`Study`] splits the work into independent problems. Each is searched on a sample of short
//! windows and finished on all the training data; a [`Score`] then replays held-out data whole.

mod belief;
mod common_factor;
mod confidence;
mod contact;
mod coverage;
mod doubts;
mod encounters;
pub mod ensemble;
mod evaluation;
pub mod excitation;
mod filter;
mod gradient;
mod journal;
mod launch;
mod magnitudes;
mod noise;
mod normal;
mod optimizer;
mod part;
mod presolve;
mod problem;
mod promotion;
mod restraint;
mod roughness;
mod score;
mod selection;
mod solver;
mod space;
mod spectrum;
mod stability;
mod starts;
mod statistics;
mod study;
#[cfg(test)]
mod tests;
mod throughput;
mod touching;
mod traces;
mod trial;
mod validate;
mod watch;

pub use confidence::{Estimate, Verdict};
pub use journal::{Checkpoint, Pages};
pub use optimizer::Optimizer;
pub use part::Signal;
pub use presolve::Presolve;
pub use problem::Weights;
pub use score::Score;
pub use selection::Selection;
pub use solver::Search;
pub use stability::divergence;
pub use study::{Fit, Settings, Study, Task};
pub use throughput::throughput;
pub use traces::{Trace, Traces};
pub use trial::{Conditions, Purpose, Trial};
pub use validate::{Band, Change, Changes, Comparison, Margins, NOT_A_HOLDOUT, Status};
