//! Commands to efforts: delays, control laws, clamps, springs and tendons.

mod actuation;
mod clamp;
mod command;
mod lag;
mod law;
mod motors;
mod terms;
#[cfg(test)]
mod tests;

pub(super) use actuation::Actuation;
pub(super) use clamp::enveloped;
pub(super) use command::Commands;
pub use law::feedback_effort;
pub(super) use law::{Gains, open_loop};
pub use terms::{GainSource, Terms};
