//! Stepping, actuators and inverse dynamics, for many candidates at once.
//!
//! A [`Schedule`] is one independent part of a robot with the commands that drive it. A
//! [`Window`] of it is replayed for any number of [`Coefficients`], one to a SIMD lane.

mod actuation;
mod adjoint;
mod coefficients;
pub mod contact;
mod inverse;
mod lanes;
mod mechanism;
mod mujoco_step;
mod physx_step;
mod real;
mod replay;
mod rigid;
mod rollout;
mod schedule;
mod simulator;
mod softness;
mod sparse;
#[cfg(test)]
pub mod specimens;
mod tape;
#[cfg(test)]
mod tests;
mod vector;

pub use adjoint::{GRADIENT_LANES, Slope};
pub use coefficients::Coefficients;
pub use inverse::{Motion, map_columns, mass_matrix};
pub use lanes::InstructionSet;
pub use mechanism::{Firmware, Mechanism, connected};
pub use replay::replay;
pub use rollout::{Block, Efforts, Window};
pub use schedule::{Schedule, differentiate, held_positions};
pub use simulator::DIVERGED_SPEED;
