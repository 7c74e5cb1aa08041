//! Free-running replays of whole recordings, and the decision to accept a fit.

mod acceptance;
mod metrics;
mod traces;

pub use acceptance::{Band, Change, Changes, Comparison, Margins, NOT_A_HOLDOUT, Status};
pub use metrics::Score;
pub use traces::{Trace, Traces};
