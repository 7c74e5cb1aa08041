//! A recording with its conditions, its contact set-up and its initial state.

mod base_sensors;
mod conditions;
mod contact_events;
mod contact_setup;
mod control;
mod divergence;
mod gains;
mod held_link;
mod initial_state;
mod loops;
mod modes;
mod moving_base;
mod replay;
mod setup;
#[cfg(test)]
mod tests;
mod velocity;

pub use conditions::{Conditions, Payload};
pub use contact_events::{ContactEvents, ContactSetup, MISPLACED, spoken_length};
pub use control::{Purpose, joint_index};
pub use divergence::{divergence, explicit_limit};
pub use gains::{give_gains, unlike_recorded_gains};
pub use setup::Experiment;
pub use velocity::VelocityFault;
