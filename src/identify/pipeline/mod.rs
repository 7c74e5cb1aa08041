//! Takes a selection through the search and the assessment, to estimates.

mod deployment;
mod findings;
mod fit;
mod refine;
mod safeguard;
mod search;
mod settings;
mod study;
mod throughput;

pub use fit::Fit;
pub use search::Search;
pub use settings::Settings;
pub use study::{Study, Task};
pub use throughput::throughput;
