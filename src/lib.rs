//! Makes a robot's OpenUSD asset move like the real machine.

mod cli;
mod diagnostic;
mod document;
mod dynamics;
mod identify;
mod lint;
mod model;
mod report;
mod run;
#[cfg(test)]
mod schemas;
mod telemetry;
mod usd;
mod writeback;

pub use cli::command_line;
