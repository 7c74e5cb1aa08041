//! What a run keeps on disk, and how it is read back.

pub mod accepted;
pub mod checkpoint;
pub mod copies;
pub mod edit_set;
pub mod folder;
pub mod pins;
pub mod stored;
