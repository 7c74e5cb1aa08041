//! Edits the text of a usda layer in place.
//!
//! The scanner finds where specs, metadata and properties lie without interpreting values, and
//! the splicer changes those spans only. Both work on bytes, so that a comment in any encoding
//! survives. This folder uses nothing else in the crate: the fuzz targets compile it alone.

mod layout;
mod lexer;
mod lines;
mod metadata;
mod outline;
mod patch;
mod read;
mod scan;
mod splice;
#[cfg(test)]
mod tests;

pub use lines::line_numbers;
pub use outline::{Entry, Outline, outline};
pub use patch::{Patch, Property, SpecPatch};
pub use read::overrides;
pub use scan::is_text_layer;
pub use splice::splice;
