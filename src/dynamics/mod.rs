//! Stepping, actuators and inverse dynamics, for many candidates at once.
//!
//! A [`Schedule`] is one independent part of a robot with the commands that drive it. A
//! [`Window`] of it is replayed for any number of [`Coefficients`], one to a SIMD lane.
//!
//! Each file uses only those in rows above its own:
//!
//! | Files | Job |
//! |---|---|
//! | `math/` | Number types, spatial vectors, sparse matrices |
//! | `ties`, `linkage`, `sources` | Loops as constraints and as geometry; which joints a recording moves |
//! | `mechanism`, `softness`, `state`, `base`, `output` | The robot's structure; what goes into a step and comes out |
//! | `coefficients` | The numbers in which candidates differ |
//! | `rigid/` | Newton–Euler, composite bodies and Jacobians |
//! | `constraint/`, `control/` | Constraint rows and their solvers; commands, lags, control laws, clamps, motors and tendons |
//! | `step/`, `inverse` | Each engine's step; inverse dynamics and the mass matrix |
//! | `schedule`, `stability` | A recording on the grid of steps; whether a step is stable |
//! | `simulator`, `contact/` | Stepping in lanes; stepping one candidate with contact |
//! | `window` | Replays of many candidates |
//! | `tangent/`, `adjoint`, `replay` | Replays to first order; gradients; one robot through a whole recording |

mod adjoint;
mod base;
mod coefficients;
mod constraint;
pub mod contact;
mod control;
mod inverse;
mod linkage;
mod math;
mod mechanism;
mod output;
mod replay;
mod rigid;
mod schedule;
mod simulator;
mod softness;
mod sources;
#[cfg(test)]
pub mod specimens;
pub mod stability;
mod state;
mod step;
mod tangent;
#[cfg(test)]
mod tests;
mod ties;
#[cfg(test)]
mod vectors;
mod window;

pub use adjoint::{GRADIENT_LANES, Slope};
pub use base::{BaseInstant, BaseMotion};
pub use coefficients::Coefficients;
pub use control::{GainSource, feedback_effort};
pub use inverse::{Motion, mass_matrix};
pub use linkage::{Linkage, complete_pose};
pub use math::{InstructionSet, Precision, differentiate, map_columns};
pub use mechanism::{Firmware, Mechanism, connected};
pub use output::{Block, Efforts};
pub use replay::replay_schedules;
pub use schedule::Schedule;
pub use sources::{held_positions, moving_loops};
#[cfg(test)]
pub use specimens::replay;
pub use state::DIVERGED_SPEED;
pub use tangent::FEWEST_FOLLOWERS;
pub use window::Window;
