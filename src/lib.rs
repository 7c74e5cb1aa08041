//! Makes a robot's OpenUSD asset move like the real machine.
//!
//! A [`RunSpec`] names a stage and recordings of the robot. Fitting it identifies friction,
//! armature, gains and inertias, judges them on data that the fit never saw, and writes them as a
//! USD layer, which [`apply`] can move into the asset.
//!
//! ```no_run
//! let report = usdtune::RunSpec::new("robot.usda")
//!     .telemetry("train.csv")
//!     .holdout("other.csv")
//!     .fit("run")?;
//! println!("{report}");
//! if report.is_accepted() {
//!     usdtune::apply("run")?;
//! }
//! # Ok::<(), usdtune::Error>(())
//! ```
//!
//! [`command_line`] runs any of the commands.

#![warn(missing_docs)]
#![cfg_attr(test, allow(clippy::disallowed_methods))]

mod api;
mod cli;
mod diagnostic;
mod document;
mod dynamics;
mod excite;
mod export;
mod hashes;
mod identify;
mod lint;
mod model;
mod onnx;
mod paths;
mod probe;
mod randomize;
mod report;
mod roots;
mod run;
#[cfg(test)]
mod schemas;
mod serve;
mod signal;
mod telemetry;
mod usd;
mod writeback;

pub use api::{CheckReport, Error, Parameter, Report, RunSpec, apply, rollback};
pub use cli::command_line;
