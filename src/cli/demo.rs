//! `usdtune demo`: a whole fit that needs no files.

use std::path::PathBuf;

use clap::Args;

use super::Console;
use super::console::{Answer, Format};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::run::{Folder, RunSpec};

const FILES: [(&str, &str); 4] = [
    ("arm.usda", include_str!("../../usd-fixtures/demo/arm.usda")),
    (
        "train.csv",
        include_str!("../../usd-fixtures/demo/train.csv"),
    ),
    (
        "holdout.csv",
        include_str!("../../usd-fixtures/demo/holdout.csv"),
    ),
    (
        "truth.json",
        include_str!("../../usd-fixtures/demo/truth.json"),
    ),
];

#[derive(Args)]
#[command(after_help = "Example:
  usdtune demo first-try")]
pub struct Demo {
    /// Where to put the robot, its recordings and the run; it must be empty or new
    #[arg(default_value = "usdtune-demo")]
    dir: PathBuf,
    /// Replace the files of an earlier demo
    #[arg(long)]
    force: bool,
    /// `json` prints the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

impl Demo {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let mut folder = Folder::open(&self.dir, self.force)?;
        for (name, text) in FILES {
            folder.stage(name, text)?;
        }
        folder.commit(&[])?;

        let [stage, train, holdout, truth] = FILES.map(|(name, _)| self.dir.join(name));
        let out = self.dir.join("run");
        let message = format!(
            "the recordings were simulated by MuJoCo with the values in {}; this is the same as\n  \
             usdtune fit --stage {} --telemetry {} --holdout {} --out {}",
            truth.display(),
            stage.display(),
            train.display(),
            holdout.display(),
            out.display(),
        );
        console.tell([&Diagnostic::note(Code::Demo, message)]);
        let mut spec = RunSpec::new(stage);
        (spec.telemetry, spec.holdout) = (vec![train.into()], vec![holdout.into()]);
        spec.solver.seed = console.seed.unwrap_or_default();
        Ok(
            super::fit::fit(&spec, &out, self.force, self.format, console)?
                .accepted
                .into(),
        )
    }
}
