//! The real binary, run as a user would run it.

#![allow(clippy::disallowed_methods)]

mod apply;
mod auto;
mod batch;
mod commands;
mod contact;
mod convert;
mod diff;
mod engines;
mod excite;
mod export;
mod fit;
mod folders;
mod hinge;
mod inspect;
mod limits;
mod lint;
mod load_friction;
mod randomize;
mod releases;
mod revisions;
mod serve;
mod servo;
mod springs;
mod support;
mod usage;
mod verdict;
mod verify;
