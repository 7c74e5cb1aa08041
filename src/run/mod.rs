//! Run specs, recipes, and the pipeline from inputs to a judged layer.

mod apply;
pub mod batch;
mod check;
mod engines;
mod excite;
mod fit;
mod inputs;
mod judgement;
mod next_steps;
mod presentation;
mod probe;
mod randomize;
mod spec;
mod store;
mod threads;
mod verify;
mod written;

pub use apply::{ApplyOptions, apply, runs_in};
pub use check::check;
pub use excite::excite;
pub use fit::{TUNED, fit};
pub use inputs::Inputs;
pub use probe::probe;
pub use randomize::{Draws, randomize};
pub use spec::recipe::{DEFAULT_RECIPE, Recipe};
pub use spec::{RunSpec, Source};
pub use store::accepted::spec_of_run;
pub use store::copies::Exports;
pub use store::folder::Folder;
pub use store::pins::pins_of;
pub use store::stored::StoredRun;
pub use threads::on_threads;
pub use verify::audit::{Audit, TOLERANCE};
pub use verify::gate::{Gate, gate};
pub use verify::probe::audit_probe;
pub use written::Written;
