//! Commands to efforts: delays, control laws, clamps, springs and tendons.

mod actuation;
mod clamp;
mod command;
mod law;
mod terms;
#[cfg(test)]
mod tests;

pub(super) use actuation::Actuation;
pub(super) use command::Commands;
pub use law::feedback_effort;
pub(super) use law::{Gains, open_loop};
pub use terms::{GainSource, Terms};
