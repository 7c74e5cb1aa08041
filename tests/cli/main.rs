//! The real binary, run as a user would run it.

mod convert;
mod support;
mod usage;
