//! Tuned values in other tools' formats: spliced into MJCF or URDF, or as Isaac Lab's
//! configuration. `ranges` does the same for an ensemble.

mod inertials;
mod isaac_lab;
mod ledger;
mod matching;
mod mjcf;
mod names;
pub mod ranges;
mod urdf;
mod xml;

pub use isaac_lab::{Cost, Spawn, held_by_isaac_lab, isaac_lab};
pub use ledger::{Exported, Scope};
pub use mjcf::mjcf;
pub use urdf::urdf;
