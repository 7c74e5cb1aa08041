//! A Python module with a robot's configuration for Isaac Lab 3.
//!
//! Isaac Lab's actuator configurations replace what an asset says, so every value is written out.

mod actuators;
mod module;

pub use actuators::held_by_isaac_lab;
pub use module::{Cost, Spawn, isaac_lab};
