//! Searches for the lowest cost. Each optimizer takes whole populations through the lanes.

mod adam;
mod bayesian;
mod cma_es;
mod levenberg_marquardt;
mod linear_start;
mod multistart;
mod optimizer;
mod progress;
mod strategy;

pub use levenberg_marquardt::{AT_NOISE, Descent, DescentOptions, descend};
pub use linear_start::{Presolve, presolve};
pub use multistart::{scan_rough, scan_types, starting_points};
pub use optimizer::{Optimizer, search_from};
