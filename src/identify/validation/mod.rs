//! Free-running replays of whole recordings, and the decision to accept a fit.

mod acceptance;
mod metrics;
mod motion;
mod traces;

pub use acceptance::{Band, Change, Changes, Comparison, Margins, NOT_A_HOLDOUT, Status};
pub use metrics::{Score, disturbances_in};
pub use motion::has_sharp_motion;
pub use traces::{Trace, Traces};
