//! Run specs, recipes, and the pipeline from inputs to a judged layer.

mod check;
mod fit;
mod folder;
mod inputs;
mod recipe;
mod spec;

pub use check::check;
pub use fit::{TUNED, fit};
pub use folder::Folder;
pub use inputs::Inputs;
pub use recipe::Recipe;
pub use spec::{RunSpec, Source};
