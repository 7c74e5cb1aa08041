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

pub use levenberg_marquardt::{Descent, DescentOptions, descend};
pub use linear_start::{Presolve, presolve};
pub use multistart::{is_near_noise, scan_rough, starting_points};
pub use optimizer::{Optimizer, search_from};
