//! `usdtune diff`: the physical differences between two stages, two runs, or a folder and its past.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::Console;
use super::args::{StageArgs, non_negative};
use super::console::Answer;
use crate::diagnostic::{Result, table};
use crate::run::{FolderDiff, RunDiff, Stored};
use crate::usd::StageOptions;
use crate::writeback::diff::{self, Revision, Tolerance, Version};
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
  usdtune diff runs/monday runs/friday
  usdtune diff robots/ --git main --format markdown")]
pub struct Diff {
    /// The old stage or run. Alone, a run or its layer, to compare with what it overrides
    #[arg(value_name = "A")]
    first: PathBuf,
    /// The new stage or run
    #[arg(value_name = "B", conflicts_with = "git")]
    second: Option<PathBuf>,
    /// Compare A, a stage or a folder of assets, with what it was at this revision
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
    fn print(
        &self,
        console: &Console,
        found: &impl Serialize,
        text: impl FnOnce() -> String,
        markdown: impl FnOnce() -> String,
    ) -> Result<()> {
        match self.format {
            Format::Json => console.print_json(found),
            Format::Markdown => console.print(&markdown()),
            Format::Text => console.print(&text()),
        }
    }

    pub fn run(self, console: &Console) -> Result<Answer> {
        let tolerance = Tolerance {
            relative: self.tolerance,
            absolute: self.absolute_tolerance,
        };
        let first = self.first.as_path();
        let stages = match (&self.second, &self.git) {
            (None, Some(revision)) if first.is_dir() => {
                let found = FolderDiff::of(first, revision, &self.options.options(), tolerance)?;
                console.tell(found.warnings());
                self.print(console, &found, || found.text(), || found.markdown())?;
                found.check_all_were_read()?;
                return Ok(found.is_empty().into());
            }
            (Some(second), _) if first.is_dir() && second.is_dir() => {
                let found = RunDiff::between([first, second], tolerance)?;
                self.print(console, &found, || found.text(), || found.markdown())?;
                return Ok(found.is_empty().into());
            }
            (None, Some(_)) => [first, first].map(Path::to_owned),
            (None, None) => diff::around_layer(first)?,
            (Some(second), _) if first.is_dir() => [first, second].map(diff::as_stage),
            (Some(second), _) => [first.to_owned(), diff::as_stage(second)],
        };
        self.compare_stages(&stages, tolerance, console)
    }

    fn compare_stages(
        &self,
        [old, new]: &[PathBuf; 2],
        tolerance: Tolerance,
        console: &Console,
    ) -> Result<Answer> {
        for stage in [old, new] {
            console.tell(&recover(stage)?);
        }
        let before = match &self.git {
            Some(name) => Version::at_revision(old, &Revision::find(old, name)?, name),
            None => Version::on_disk(old),
        };
        // A folder of edits knows which robot it is of, and how that was read.
        let stored = [self.second.as_ref(), Some(&self.first)]
            .into_iter()
            .flatten()
            .find(|own| Stored::is_at(own));
        let options = stored
            .map(|own| Stored::read(own))
            .transpose()?
            .map(|own| own.tuning().options);
        let options = self.options.over(StageOptions {
            engine: None,
            ..options.unwrap_or_default()
        });
        let (found, uncompared) =
            diff::compare([&before, &Version::on_disk(new)], &options, tolerance)?;
        console.tell(&uncompared);
        let text = || {
            let (headline, rows) = found.table();
            format!("{headline}\n{}", table(rows))
        };
        self.print(console, &found, text, || found.markdown())?;
        Ok(found.differences.is_empty().into())
    }
}
