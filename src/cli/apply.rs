//! `usdtune apply` and `usdtune rollback`: into the asset, and out again.

use std::path::PathBuf;

use clap::Args;

use super::args::non_negative;
use super::console::{Answer, Format};
use super::{Console, interrupt};
use crate::diagnostic::Result;
use crate::run::{self, ApplyOptions, Written};
use crate::writeback::{self, Change};

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune apply run --dry-run
  usdtune apply run --layer root")]
pub struct Apply {
    /// The folder of an accepted run, of a batch, or of edits from `set`, `rebase` or a fleet
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Where the edits go: the root layer, the layer that holds each value, or a layer's file
    #[arg(long, value_name = "root|defining|FILE", default_value = "defining")]
    layer: PathBuf,
    /// Print the patch, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Take a run that was judged on its training data
    #[arg(long)]
    allow_no_holdout: bool,
    /// The share by which the holdout's errors may differ from the reported ones
    #[arg(long, value_name = "SHARE", value_parser = non_negative, default_value_t = run::TOLERANCE)]
    tolerance: f64,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Args)]
#[command(after_help = "Example:
  usdtune rollback robot.usda")]
pub struct Rollback {
    /// The stage that a run was applied to, or the folder that was applied last
    stage: PathBuf,
    /// Print the patch, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

/// `headline` introduces the list of files, which a dry run replaces by the patch.
fn show(
    console: &Console,
    format: Format,
    changes: &[Change],
    dry_run: bool,
    headline: &str,
) -> Result<Answer> {
    let written = Written::of(changes, dry_run);
    console.show(format, &written, |written| match dry_run {
        true => written.patch.clone(),
        false => format!("{headline}\n{}", written.list()),
    })?;
    Ok(Answer::Yes)
}

impl Apply {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let options = ApplyOptions {
            target: self.layer.into(),
            dry_run: self.dry_run,
            allow_no_holdout: self.allow_no_holdout,
            tolerance: self.tolerance,
        };
        let applied = run::apply(&self.folder, &options, &interrupt::deferred())?;
        console.tell(&applied.findings);
        let folder = self.folder.display();
        let headline = match applied.changes.is_empty() {
            true => format!("{folder} is applied already; nothing was changed"),
            false if run::is_replayed(&self.folder) => {
                format!("Applied {folder}; the holdout replays as reported")
            }
            false => format!("Applied {folder}"),
        };
        show(
            console,
            self.format,
            &applied.changes,
            self.dry_run,
            &headline,
        )
    }
}

impl Rollback {
    pub fn run(self, console: &Console) -> Result<Answer> {
        interrupt::deferred();
        let undone = writeback::rollback(&run::stage_to_roll_back(&self.stage)?, self.dry_run)?;
        console.tell(&undone.findings);
        let headline = match undone.remaining {
            0 => "Rolled back the last apply".to_owned(),
            more => format!("Rolled back the last apply; {more} more on record"),
        };
        show(
            console,
            self.format,
            &undone.changes,
            self.dry_run,
            &headline,
        )
    }
}
