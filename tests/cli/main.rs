//! The real binary, run as a user would run it.

mod support;
mod usage;
