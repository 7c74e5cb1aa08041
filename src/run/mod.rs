//! Run specs, recipes, and the pipeline from inputs to a judged layer.

mod apply;
mod audit;
pub mod batch;
mod check;
mod checkpoint;
mod engines;
mod export;
mod fit;
mod folder;
mod gate;
mod inputs;
mod isaac;
mod pinning;
mod presentation;
pub mod probe;
mod recipe;
mod spec;
mod stored;
mod threads;
mod written;

pub use apply::{ApplyOptions, apply, runs_in};
pub use audit::{Audit, TOLERANCE};
pub use check::check;
pub use export::Exports;
pub use fit::{TUNED, fit};
pub use folder::Folder;
pub use gate::{Gate, gate};
pub use inputs::Inputs;
pub use pinning::pins_of;
pub use recipe::Recipe;
pub use spec::{RunSpec, Source};
pub use stored::StoredRun;
pub use threads::on_threads;
pub use written::Written;
