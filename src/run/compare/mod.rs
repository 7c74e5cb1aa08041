//! Comparisons of more than two stages: of two runs, and of a folder with its past.

mod folder;
mod runs;

pub use folder::FolderDiff;
pub use runs::RunDiff;
