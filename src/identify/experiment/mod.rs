//! A recording with its conditions, its contact set-up and its initial state.

mod conditions;
mod contact_events;
mod contact_setup;
mod control;
mod divergence;
mod initial_state;
mod replay;
mod setup;
mod velocity;

pub use conditions::{Conditions, Payload};
pub use contact_events::{ContactEvents, ContactSetup, MISPLACED, spoken_length};
pub use control::{Purpose, joint_index};
pub use divergence::{divergence, explicit_limit};
pub use setup::Experiment;
pub use velocity::VelocityFault;
