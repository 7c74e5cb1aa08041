//! `usdtune set`: values from a datasheet, as a folder of edits.

use std::path::{Path, PathBuf};

use clap::Args;

use super::args::StageArgs;
use super::console::{Answer, Format};
use super::{Console, interrupt};
use crate::diagnostic::Result;
use crate::model::Engine;
use crate::run::{self, Assignment, EditSet};

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune set --stage robot.usda link_mass:hand=0.73 'joint_armature:wrist*=0.004' --out edits
  usdtune set --stage robot.usda link_com:hand=0,0,0.03 --out edits")]
pub struct Set {
    /// A parameter type, the joints or links that it is for, and the value in SI units
    #[arg(value_name = "TYPE[:GLOB]=VALUE", required = true)]
    assignments: Vec<Assignment>,
    /// The robot's USD file
    #[arg(long, value_name = "FILE")]
    stage: PathBuf,
    /// The folder for the edits, which `diff` and `apply` take; it must be empty or new
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Replace earlier edits in that folder
    #[arg(long)]
    force: bool,
    /// Print the values, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write the values for these engines too
    #[arg(long, value_name = "ENGINE,…", value_delimiter = ',')]
    also: Vec<Engine>,
    /// Add a NewtonActuator where a delay, an integral gain or a motor needs one
    #[arg(long)]
    promote: bool,
    /// `json` prints edits.json
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    options: StageArgs,
}

/// `out` is `None` after a dry run.
pub fn show(
    set: &EditSet,
    out: Option<&Path>,
    format: Format,
    console: &Console,
) -> Result<Answer> {
    console.tell(&set.findings);
    console.print(&match (format, out) {
        (Format::Json, _) => set.text_for(out.unwrap_or(Path::new("."))),
        (Format::Text, None) => set.summary(),
        (Format::Text, Some(out)) => format!(
            "{}Wrote {1}; `usdtune apply {1}` puts it into the asset\n",
            set.summary(),
            out.display()
        ),
    })?;
    Ok(Answer::Yes)
}

impl Set {
    pub fn run(self, console: &Console) -> Result<Answer> {
        interrupt::prompt();
        let set = run::Set {
            stage: &self.stage,
            options: &self.options.options(),
            assignments: &self.assignments,
            also: &self.also,
            promote: self.promote,
        };
        let out = self.out.as_deref().filter(|_| !self.dry_run);
        let written = match out {
            Some(out) => set.write(out, self.force)?,
            None => set.preview()?,
        };
        show(&written, out, self.format, console)
    }
}
