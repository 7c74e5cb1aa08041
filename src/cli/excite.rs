//! `usdtune excite`: what to record.

use std::path::PathBuf;

use clap::Args;

use super::args::{StageArgs, starting_spec, vector};
use super::console::Format;
use super::{Answer, Console, interrupt};
use crate::diagnostic::{Diagnostic, Result};
use crate::identify::excitation::Wishes;
use crate::identify::{Conditions, Selection};
use crate::model::Feedforward;
use crate::run;
use crate::telemetry::{DeclaredGains, TorqueSemantics, write_csv};

const EXAMPLES: &str = "Examples:
  usdtune excite --stage robot.usda --seconds 20 --max-velocity 1.5 > train.csv
  usdtune excite --from run --seconds 20 --max-velocity 1.5 --floor 0 --out plan

Self-collision and cables are not checked.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Excite {
    /// The robot's USD file
    #[arg(long, value_name = "FILE", required_unless_present = "from")]
    stage: Option<PathBuf>,
    /// Aim at what this accepted run left weak, with its values and options
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// What will be fitted: a file, or a built-in recipe [default: drive_calibration_inair]
    #[arg(long, value_name = "NAME|FILE")]
    recipe: Option<String>,
    /// The parameters to design for, in place of the recipe's
    #[arg(long, value_name = "TYPE[:GLOB],…", value_delimiter = ',')]
    select: Vec<Selection>,
    /// Write it here instead of printing it, with a validation trajectory, ROS 2 messages, the
    /// phases, a plot and the report; the folder must be empty or new
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Replace the files of an earlier design in that folder
    #[arg(long, requires = "out")]
    force: bool,
    /// `json` prints the report instead
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    wishes: Wishes,
    #[command(flatten)]
    conditions: ConditionArgs,
    #[command(flatten)]
    stage_options: StageArgs,
}

#[derive(Args)]
#[command(next_help_heading = "The recording to come")]
struct ConditionArgs {
    /// The gains that the robot will run with, in SI units; repeatable
    #[arg(long, value_name = "[GLOB=]KP,KD")]
    gains: Vec<DeclaredGains>,
    /// What the robot's firmware adds to its controllers' efforts
    #[arg(long, value_name = "KIND")]
    feedforward: Option<Feedforward>,
    /// Gravity in the base's frame, m/s², if the robot is mounted otherwise than in the stage
    #[arg(long, value_name = "X,Y,Z", value_parser = vector, allow_hyphen_values = true)]
    gravity: Option<[f64; 3]>,
    /// Efforts of this meaning will be recorded too
    #[arg(long, value_name = "MEANING")]
    torque_semantics: Option<TorqueSemantics>,
}

impl Excite {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let from = self.from.as_deref();
        let mut spec = starting_spec(self.stage, from, &self.stage_options, console)?;
        let conditions = Conditions {
            gains: self.conditions.gains,
            feedforward: self.conditions.feedforward,
            gravity: self.conditions.gravity,
            torque_semantics: self.conditions.torque_semantics,
            ..Conditions::default()
        };
        spec.conditions = conditions.over(&spec.conditions);
        if self.recipe.is_some() {
            (spec.recipe, spec.select, spec.residuals) = (self.recipe, Vec::new(), None);
        }
        if !self.select.is_empty() {
            spec.select = self.select;
        }

        let out = self.out.as_deref().map(|out| (out, self.force));
        let (training, report) = run::excite(&spec, &self.wishes, from, out, &interrupt::prompt())?;
        console.tell(&report.findings);
        match (self.format, &self.out) {
            (Format::Json, _) => console.print_json(&report)?,
            (Format::Text, Some(out)) => {
                console.print(&format!("{}\nWrote {}\n", report.summary(), out.display()))?;
            }
            (Format::Text, None) => {
                console.write(|out| write_csv(&training, out))?;
                console.tell([&Diagnostic::note("excitation", report.summary())]);
            }
        }
        console.tell([&report.caution()]);
        Ok(Answer::Yes)
    }
}
