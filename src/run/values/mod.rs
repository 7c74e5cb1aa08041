//! Puts values into a robot without fitting them.

mod carry;
mod drives;
pub mod fleet;
mod rebase;
mod set;

pub use carry::Keep;
pub use rebase::{Rebase, Rebased};
pub use set::{Assignment, Set};
