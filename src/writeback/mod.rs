//! Moves a run's edits into the asset, and proves later what was moved.

mod apply;
pub mod diff;
mod draft;
mod drift;
mod edit;
mod history;
mod mend;
mod model_pin;
mod package;
mod patch;
pub mod pins;
mod quantities;
mod record;
mod state;
mod transaction;

pub use apply::{Applied, apply};
pub use drift::{Drift, drift};
pub use edit::Target;
pub use history::rollback;
pub use mend::{Repair, mend};
pub use model_pin::ModelPin;
pub use patch::unified_diff;
pub use pins::Pins;
pub use state::{Standing, State, TUNED_LAYER, Tuning, load};
pub use transaction::{Change, decode, encode, recover, unfinished_edit};
