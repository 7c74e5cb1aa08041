//! `usdtune randomize`: stages to train on.

use std::path::PathBuf;

use clap::Args;

use super::args::{RecordingArgs, StageArgs, starting_spec};
use super::console::{Answer, Format};
use super::{Console, interrupt};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::randomize::Variation;
use crate::run::{self, Draws, Source, fleet};

const MOST_LAYERS: i64 = 100_000;

const EXAMPLES: &str = "Examples:
  usdtune randomize --from run --count 100 --out ensemble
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
    draws: EnsembleArgs,
    #[command(flatten)]
    stage_options: StageArgs,
    #[command(flatten)]
    recording: RecordingArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Ensemble")]
struct EnsembleArgs {
    /// How many stages to write
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MOST_LAYERS))]
    count: u32,
    /// Draw from what this accepted run found, with its correlations, or from a batch's fleet
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Multiply the run's deviations by this [default: 1]
    #[arg(long, value_name = "FACTOR", requires = "from", value_parser = widening)]
    widen: Option<f64>,
    /// Multiply each joint's or link's value by its own factor from this range; repeatable
    #[arg(long, value_name = "TYPE[:GLOB]=LOW:HIGH", value_delimiter = ',')]
    scale: Vec<Variation>,
    /// Add an amount from this range, in SI units; repeatable
    #[arg(long, value_name = "TYPE[:GLOB]=LOW:HIGH", value_delimiter = ',')]
    add: Vec<Variation>,
    /// Add a NewtonActuator, in each layer, where a delay or an integral gain needs one
    #[arg(long)]
    promote: bool,
}

impl From<EnsembleArgs> for Draws {
    fn from(args: EnsembleArgs) -> Self {
        Self {
            count: args.count,
            from: args.from,
            widen: args.widen,
            scale: args.scale,
            add: args.add,
            promote: args.promote,
        }
    }
}

fn widening(text: &str) -> Result<f64, &'static str> {
    let factor = text.parse().ok().filter(|own| (0.0..=1e3).contains(own));
    factor.ok_or("expected a factor from 0 to 1000")
}

impl Randomize {
    pub fn run(mut self, console: &Console) -> Result<Answer> {
        let from = self.draws.from.as_deref();
        let fleet = from
            .map(|from| fleet::find(from, self.stage.as_deref()))
            .transpose()?
            .flatten();
        let mut spec = match fleet {
            Some((folder, fleet)) => {
                self.draws.from = Some(folder);
                let mut spec = starting_spec(
                    self.stage.or(Some(fleet.stage)),
                    None,
                    &self.stage_options,
                    console,
                )?;
                (spec.stage_options, spec.also) =
                    (self.stage_options.over(fleet.stage_options), fleet.also);
                spec
            }
            None => starting_spec(self.stage, from, &self.stage_options, console)?,
        };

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
            return Diagnostic::error(
                Code::Usage,
                "options for telemetry are given, but no recording",
            )
            .remedy("name it with --holdout, or leave them out")
            .fail();
        }

        let report = run::randomize(
            &spec,
            &self.draws.into(),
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
