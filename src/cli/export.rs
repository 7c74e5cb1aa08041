//! `usdtune export`: tuned values for another tool.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Console;
use super::args::StageArgs;
use super::console::Answer;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::run::{self, Target};

const EXAMPLES: &str = "Examples:
  usdtune export run --to isaac-lab > robot_cfg.py
  usdtune export run --to mjcf --into robot.xml > tuned.xml
  usdtune export run --to urdf --into robot.urdf > tuned.urdf

Do not redirect into the file that --into names: a shell empties it before it is read.";

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    /// A Python module with the robot's and the simulation's configuration
    IsaacLab,
    /// Your MJCF file, with the values spliced in
    Mjcf,
    /// Your URDF file, with the values spliced in
    Urdf,
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// The folder of an accepted run, or a stage
    #[arg(value_name = "RUN")]
    source: PathBuf,
    #[arg(long, value_name = "TOOL")]
    to: Tool,
    /// The MJCF or URDF file to print with the new values; it is not changed
    #[arg(long, value_name = "FILE")]
    into: Option<PathBuf>,
    #[command(flatten)]
    options: StageArgs,
}

impl Export {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let target = match (self.to, &self.into) {
            (Tool::IsaacLab, None) => Target::IsaacLab,
            (Tool::Mjcf, Some(file)) => Target::Mjcf(file),
            (Tool::Urdf, Some(file)) => Target::Urdf(file),
            (Tool::IsaacLab, Some(_)) => {
                return Diagnostic::error(Code::Usage, "Isaac Lab's module is written whole")
                    .remedy("leave out --into, and redirect the output to a file")
                    .fail();
            }
            (Tool::Mjcf | Tool::Urdf, None) => {
                return Diagnostic::error(
                    Code::Usage,
                    "the values are spliced into a file of your own",
                )
                .remedy("name the robot's own file with --into; usdtune does not make one from USD")
                .fail();
            }
        };
        let exported = run::export(&self.source, &self.options.options(), target)?;
        console.tell(&exported.findings);
        console.print(&exported.text)?;
        Ok(Answer::Yes)
    }
}
