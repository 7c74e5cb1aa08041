//! What is compared: measurements, the three ways to predict them, and the shooting windows.

mod assemble;
mod block;
mod channel;
mod contact;
mod disturbance;
mod inverse_dynamics;
mod rollout;
mod sensors;
mod windows;

pub use assemble::{blocks_of, residual_blocks};
pub use block::is_inferred;
pub use block::{Candidates, Prepared, ResidualBlock, ShootingWindow};
pub use channel::Signal;
pub use disturbance::{Disturbance, find_disturbances};
pub use inverse_dynamics::cutoff_for;
pub use windows::{Coverage, window_without};
