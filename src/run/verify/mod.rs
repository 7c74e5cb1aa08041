//! Audits stored results against the files as they are now, and judges assets on recordings.

pub mod audit;
pub mod gate;
pub mod probe;
