//! Free bodies, floating bases, and MuJoCo's soft contact with static planes and boxes.
//!
//! This step works on plain `f64`, one candidate at a time, apart from the kernel in lanes. It
//! takes that kernel's MuJoCo step, and adds a free base and the rows of contacts.

mod collision;
mod pairs;
mod scene;
mod stepper;
#[cfg(test)]
mod tests;
mod tree;

pub use collision::{Face, unsupported_touch};
pub use scene::{body_names, record, record_while};
pub use stepper::{Reading, Stepper};
