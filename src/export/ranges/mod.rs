//! An ensemble's ranges in the terms of training frameworks, which draw each value on its own.

mod file;
mod isaac_lab;
mod mujoco;

pub use isaac_lab::isaac_lab;
pub use mujoco::mujoco;
