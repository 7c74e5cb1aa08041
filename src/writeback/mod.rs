//! Moves a run's edits into the asset, and proves later what was moved.

mod apply;
pub mod diff;
mod draft;
mod history;
mod job;
pub mod pins;
mod state;
mod transaction;

pub use apply::{Applied, apply};
pub use draft::unified_diff;
pub use history::rollback;
pub use job::Target;
pub use pins::{Pins, stale_pins};
pub use state::{Standing, State, TUNED_LAYER, Tuning, load};
pub use transaction::{Change, decode, encode, recover, unfinished_edit};
