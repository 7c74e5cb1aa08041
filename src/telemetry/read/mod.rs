//! A reader for each format. Each gives raw series under the source's own names.

pub mod bag;
mod budget;
pub mod lerobot;
pub mod source;
pub mod table;
