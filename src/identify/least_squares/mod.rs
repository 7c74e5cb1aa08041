//! The cost of a point, its Jacobian and gradient, and the normal equations.

mod checkpoint;
mod dense;
mod evaluation;
mod gradient;
mod jacobian;
mod linear_solve;
mod noise;
mod normal_equations;
mod prior;
mod problem;
mod products;
mod spread;
mod weights;

pub use checkpoint::{Checkpoint, CheckpointCursor, SearchStates};
pub use evaluation::Evaluation;
pub use gradient::gradients;
pub use linear_solve::{bounded_step, definite_inverse};
pub use noise::{ASSUMED_CORRELATION, NoiseModel};
pub use normal_equations::{Fold, Linearization};
pub use prior::{PriorEquations, submatrix};
pub use problem::{Errors, Problem, WeightedChannel};
pub use spread::{Spread, spreads_between_recordings};
pub use weights::Weights;
