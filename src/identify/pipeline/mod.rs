//! Takes a selection through the search and the assessment, to estimates.

mod fit;
mod forecast;
mod settings;
mod solver;
mod study;
mod throughput;

pub use fit::Fit;
pub use settings::Settings;
pub use solver::Search;
pub use study::{Study, Task};
pub use throughput::throughput;
