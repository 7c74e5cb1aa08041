//! What is compared: measurements, the three ways to predict them, and the shooting windows.

mod assemble;
mod block;
mod channel;
mod contact;
mod inverse_dynamics;
mod rollout;
mod windows;

pub use assemble::{blocks_of, residual_blocks};
pub use block::{Candidates, Prepared, ResidualBlock, ShootingWindow};
pub use channel::Signal;
pub use inverse_dynamics::cutoff_for;
pub use windows::Coverage;
