//! `usdtune init`: a run spec to edit and commit.

use std::path::{Path, PathBuf};

use clap::Args;

use super::Console;
use super::args::SpecArgs;
use super::console::Answer;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::paths::folder_of;
use crate::run::{self, Folder, Inputs};

#[derive(Args)]
#[command(after_help = "Example:
  usdtune init --stage robot.usda --telemetry train.csv --pin --out run.json")]
pub struct Init {
    /// Write the spec to this file, with paths that start from its folder [default: print it]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace that file
    #[arg(long, requires = "out")]
    force: bool,
    /// Demand the present contents of the stage and the recordings
    #[arg(long)]
    pin: bool,
    /// A run spec is always written as JSON; one in YAML is read as well
    #[arg(long, value_parser = ["json"], hide = true)]
    format: Option<String>,
    #[command(flatten)]
    spec: SpecArgs,
}

/// The spec file that the shell has sent standard output to, where the system tells.
fn redirection() -> Option<PathBuf> {
    let file = std::fs::read_link("/proc/self/fd/1").ok()?;
    let is_spec = ["json", "yaml", "yml"].contains(&file.extension()?.to_str()?);
    is_spec.then_some(file)
}

impl Init {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let mut spec = self.spec.spec(console)?;
        if self.pin {
            spec.pins.clear();
        }
        // A spec that cannot be loaded is of no use to commit.
        let inputs = Inputs::load(&spec)?;
        console.tell(&inputs.findings);
        if self.pin {
            let pins = run::pins_of(&spec, &inputs, Path::new("."))?;
            spec.pins = pins
                .inputs()
                .into_iter()
                .chain([&pins.stage])
                .flat_map(Clone::clone)
                .collect();
        }
        let Some(file) = &self.out else {
            match redirection() {
                Some(file) => console.print(&spec.text_for(&folder_of(&file))),
                None => console.print_json(&spec),
            }?;
            return Ok(Answer::Yes);
        };
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        if file.exists() && !self.force {
            return Diagnostic::error(Code::OutputExists, "the file exists")
                .file(file)
                .remedy("name a new file, or pass --force")
                .fail();
        }
        let mut folder = Folder::open(&folder_of(file), true)?;
        folder.spare(
            &[&name],
            inputs
                .asset
                .files
                .iter()
                .map(|file| &file.path)
                .chain(&inputs.telemetry_files),
        )?;
        folder.stage(&name, spec.text_for(&folder_of(file)))?;
        folder.commit(&[])?;
        Ok(Answer::Yes)
    }
}
