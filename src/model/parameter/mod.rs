//! The physical values of a robot that usdtune reads, fits, writes and compares.
//!
//! Everything that is known of a type of value stands in its row of `table.rs`.

mod accessors;
mod address;
mod capability;
mod prior;
mod row;
mod table;

pub use accessors::TENSOR_ENTRIES;
pub use address::{Component, Parameter};
pub use capability::{Domain, Support};
pub use prior::{MotionScales, SearchRange, Tolerance, Transform};
pub use row::{Property, Subject};
pub use table::ParameterType;
