//! The one path from any reader's series to recordings: names, units and one clock.

pub mod align;
pub mod assemble;
pub mod bodies;
pub mod command_kind;
pub mod conversion;
pub mod joints;
pub mod merge;
pub mod renaming;
mod wrap;
