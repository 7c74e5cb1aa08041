//! Arithmetic that knows no robots: number types, spatial vectors and sparse matrices.

mod lanes;
mod real;
mod series;
mod sparse;
mod spatial;
pub mod tape;

pub use lanes::{InstructionSet, LaneJob, Precision};
pub use real::{Mask, Real, UNBOUNDED};
pub use series::{differentiate, map_columns};
pub use sparse::{Addend, Sparsity};
pub use spatial::{Angle, Body, FrameMotion, PointMass, Vec3, Wrench};
