//! Free bodies, floating bases, and MuJoCo's soft contact with static planes and boxes.
//!
//! This step works on plain `f64`, one candidate at a time, apart from the kernel in lanes. It
//! shares that kernel's actuators, its law of soft constraints and its sparse solver.

mod collision;
mod constraints;
mod scene;
mod solver;
mod stepper;
#[cfg(test)]
mod tests;
mod tree;

pub use collision::{Face, unsupported_touch};
pub use scene::{body_names, record, record_while};
pub use stepper::{Reading, Stepper};
