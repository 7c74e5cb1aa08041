//! `usdtune diff`: the physical differences between two stages.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Console;
use super::args::{StageArgs, non_negative};
use super::console::Answer;
use crate::diagnostic::{Result, table};
use crate::writeback::diff::{self, Tolerance, Version};
use crate::writeback::recover;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// A table for a pull request
    #[value(alias = "md")]
    Markdown,
}

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune diff robot.usda run/tuned.usda
  usdtune diff robot.usda --git main --format markdown")]
pub struct Diff {
    /// The old stage. Alone, a layer that a fit wrote, to compare with what it overrides
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The new stage
    #[arg(value_name = "B", conflicts_with = "git")]
    second: Option<PathBuf>,
    /// Compare A, and every file that it is composed from, with what they were at this revision
    #[arg(long, value_name = "REV")]
    git: Option<String>,
    /// Ignore changes up to this share of a value
    #[arg(long, value_name = "SHARE", value_parser = non_negative, default_value_t = Tolerance::DEFAULT.relative)]
    tolerance: f64,
    /// Ignore changes up to this amount, in each value's SI unit
    #[arg(long, value_name = "AMOUNT", value_parser = non_negative, default_value_t = Tolerance::DEFAULT.absolute)]
    absolute_tolerance: f64,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    options: StageArgs,
}

impl Diff {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let [old, new] = match (&self.second, &self.git) {
            (None, Some(_)) => [self.first.clone(), self.first],
            (None, None) => diff::around_layer(&self.first)?,
            (Some(second), _) => [self.first, diff::as_stage(second)],
        };
        for stage in [&old, &new] {
            console.tell(&recover(stage)?);
        }
        let before = match &self.git {
            Some(revision) => Version::at_revision(&old, revision)?,
            None => Version::on_disk(&old),
        };
        let tolerance = Tolerance {
            relative: self.tolerance,
            absolute: self.absolute_tolerance,
        };
        let (found, uncompared) = diff::compare(
            [&before, &Version::on_disk(&new)],
            &self.options.options(),
            tolerance,
        )?;
        console.tell(&uncompared);
        match self.format {
            Format::Json => console.print_json(&found),
            Format::Markdown => console.print(&found.markdown()),
            Format::Text => {
                let (headline, rows) = found.table();
                console.print(&format!("{headline}\n{}", table(rows)))
            }
        }?;
        Ok(found.differences.is_empty().into())
    }
}
