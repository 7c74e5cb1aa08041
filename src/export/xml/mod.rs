//! An XML file and those that it includes, with edits that leave all other text alone.

mod splice;
mod tree;

pub use splice::Splices;
pub use tree::{Element, Tree};
