//! `usdtune check`: data quality and identifiability, without fitting.

use std::path::PathBuf;

use clap::Args;

use super::Console;
use super::args::SpecArgs;
use super::console::{Answer, Format};
use crate::diagnostic::{Progress, Result, said_once};
use crate::report::CheckReport;
use crate::run;

#[derive(Args)]
#[command(after_help = "Example:
  usdtune check --stage robot.usda --telemetry train.csv --recipe manipulator")]
pub struct Check {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Accepted, so that a line for `fit` can be checked as it is; nothing is written
    #[arg(long, value_name = "DIR", hide = true)]
    out: Option<PathBuf>,
    #[command(flatten)]
    spec: SpecArgs,
}

impl Check {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let report = run::check(&self.spec.spec(console)?, &Progress::default())?;
        console.tell(&said_once(&report.findings));
        console.show(self.format, &report, CheckReport::summary)?;
        Ok(report.ok.into())
    }
}
