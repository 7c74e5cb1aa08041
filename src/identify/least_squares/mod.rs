//! The cost of a point, its Jacobian and gradient, and the normal equations.

mod checkpoint;
mod evaluation;
mod gradient;
mod jacobian;
mod noise;
mod normal_equations;
mod problem;
mod weights;

pub use checkpoint::{Checkpoint, CheckpointCursor, SearchStates};
pub use evaluation::Evaluation;
pub use gradient::gradients;
pub use noise::{ASSUMED_CORRELATION, NoiseModel};
pub use normal_equations::{Fold, Linearization, bounded_step, definite_inverse};
pub use problem::{Errors, Problem, WeightedChannel};
pub use weights::Weights;
