//! The real binary, run as a user would run it.

mod apply;
mod batch;
mod convert;
mod diff;
mod fit;
mod hinge;
mod inspect;
mod lint;
mod support;
mod usage;
mod verify;
