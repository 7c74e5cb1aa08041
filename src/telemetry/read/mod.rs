//! A reader for each format. Each gives raw series under the source's own names.

mod arrays;
pub mod bag;
mod budget;
pub mod lerobot;
mod parquet;
pub mod source;
pub mod table;
