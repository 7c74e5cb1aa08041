//! `usdtune randomize`: stages to train on.

use std::path::PathBuf;

use clap::Args;

use super::args::{RecordingArgs, StageArgs, starting_spec};
use super::console::Format;
use super::{Answer, Console, interrupt};
use crate::diagnostic::{Diagnostic, Result};
use crate::run::{self, Draws, Source};

const EXAMPLES: &str = "Examples:
  usdtune randomize --from run --widen 3 --count 100 --out ensemble
  usdtune randomize --stage robot.usda --scale link_mass=0.8:1.2 --add joint_friction=0:0.5 --count 100 --out ensemble";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Randomize {
    /// The robot's USD file, which each layer sublayers
    #[arg(long, value_name = "FILE", required_unless_present = "from")]
    stage: Option<PathBuf>,
    /// The folder for the layers, their table and the report; it must be empty or new
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Replace the files of an earlier ensemble in that folder
    #[arg(long)]
    force: bool,
    /// Motion that the ensemble's band should contain; repeatable [default: the run's holdout]
    #[arg(long, value_name = "PATH")]
    holdout: Vec<PathBuf>,
    /// `json` prints the report
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    draws: Draws,
    #[command(flatten)]
    stage_options: StageArgs,
    #[command(flatten)]
    recording: RecordingArgs,
}

impl Randomize {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let from = self.draws.from.as_deref();
        let mut spec = starting_spec(self.stage, from, &self.stage_options, console)?;

        // The options describe the holdout alone: a run's training data is read as it was then.
        let mut given = run::RunSpec::new(spec.stage.clone());
        given.telemetry = self.holdout.into_iter().map(Source::from).collect();
        self.recording.apply(&mut given);
        if !given.telemetry.is_empty() {
            let own = |source| Source {
                mapping: given.mapping.clone(),
                conditions: given.conditions.clone(),
                ..source
            };
            spec.holdout = given.telemetry.iter().cloned().map(own).collect();
        } else if given.mapping.is_some() || !given.conditions.is_empty() {
            return Diagnostic::error("usage", "options for telemetry are given, but no recording")
                .remedy("name it with --holdout, or leave them out")
                .fail();
        }

        let report = run::randomize(
            &spec,
            &self.draws,
            &self.out,
            self.force,
            &interrupt::prompt(),
        )?;
        console.tell(&report.findings);
        console.print(&match self.format {
            Format::Json => report.text_for(&self.out),
            Format::Text => format!("{}\nWrote {}\n", report.summary(), self.out.display()),
        })?;
        Ok(Answer::Yes)
    }
}
