//! Moves a run's edits into the asset, and proves later what was moved.

mod history;
pub mod paths;
mod transaction;

pub use history::rollback;
pub use transaction::{Change, recover};
