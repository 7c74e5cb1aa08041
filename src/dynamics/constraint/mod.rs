//! MuJoCo's soft constraints: one type of row, what makes the rows, and what solves them.
//!
//! Rows with bounded efforts are solved exactly, in lanes, by an active set. Friction cones are not
//! such bounds, so steps with contact use Newton's method, one candidate at a time.

mod active_set;
mod cone;
mod joints;
mod loops;
mod newton;
mod rows;

pub(super) use active_set::ActiveSet;
pub(super) use cone::EllipticCone;
pub(super) use joints::{JointConstraints, Touch, mimic_violation};
pub(super) use loops::{LoopConstraints, Reference};
pub(super) use newton::NewtonSolver;
pub(super) use rows::{Constraints, Law};
