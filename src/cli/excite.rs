//! `usdtune excite`: what to record.

use std::path::PathBuf;

use clap::Args;

use super::args::{StageArgs, starting_spec, vector};
use super::console::{Answer, Format};
use super::{Console, interrupt};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::excite::{JointValue, Pattern, Wishes};
use crate::identify::{Conditions, Selection};
use crate::model::{DeclaredGains, Feedforward, TorqueSemantics};
use crate::run::{self, Playback, Player};
use crate::telemetry::Noise;

const EXAMPLES: &str = "Examples:
  usdtune excite --stage robot.usda --seconds 20 --max-velocity 1.5 > train.csv
  usdtune excite --from run --seconds 20 --max-velocity 1.5 --floor 0 --out plan
  usdtune excite --stage so101.usda --seconds 20 --max-velocity 1 --rate 30 --mapping so101.yaml --start-from now.csv --as lerobot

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
    /// What will be fitted: a file, or a built-in recipe [default: auto]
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
    /// The form in which the trajectory is printed
    #[arg(long = "as", value_name = "FORM", value_enum, default_value_t, conflicts_with_all = ["out", "format"], requires_if("lerobot", "mapping"))]
    playback: Playback,
    /// Write it in the robot's own names, signs and units: the mapping that reads its recordings
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// As --start-pose, from the last sample of this recording
    #[arg(long, value_name = "PATH", conflicts_with = "start_pose")]
    start_from: Option<PathBuf>,
    #[command(flatten)]
    trajectory: TrajectoryArgs,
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

#[derive(Args)]
#[command(next_help_heading = "Trajectory")]
struct TrajectoryArgs {
    /// The length of the training trajectory, from 1 to 600
    #[arg(long, value_name = "N", value_parser = finite)]
    seconds: f64,
    /// Commands per second [default: one per physics step, up to 1000]
    #[arg(long, value_name = "HZ", value_parser = finite)]
    rate: Option<f64>,
    /// The kind of motion
    #[arg(long, value_enum, default_value_t)]
    pattern: Pattern,
    /// The joints to move; the others hold the pose [default: all with gains]
    #[arg(long, value_name = "GLOB,…", value_delimiter = ',')]
    joints: Vec<String>,
    /// Where it starts and ends at rest [default: the middle of each joint's range]
    #[arg(
        long,
        value_name = "[GLOB=]RAD,…",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pose: Vec<JointValue>,
    /// Where the robot stands: it is led slowly from there to the pose, and back at the end
    #[arg(
        long,
        value_name = "[GLOB=]RAD,…",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    start_pose: Vec<JointValue>,
    /// The highest speed; needed where the asset gives none
    #[arg(long, value_name = "[GLOB=]RAD/S,…", value_delimiter = ',')]
    max_velocity: Vec<JointValue>,
    /// The highest acceleration [default: commands take 0.05 s to reach the highest speed]
    #[arg(long, value_name = "[GLOB=]RAD/S²,…", value_delimiter = ',')]
    max_acceleration: Vec<JointValue>,
    /// The highest effort, where it is below the asset's
    #[arg(long, value_name = "[GLOB=]N·M,…", value_delimiter = ',')]
    max_effort: Vec<JointValue>,
    /// How far a joint may go from the pose [default: commands stay within 1.5 rad or 0.25 m]
    #[arg(long, value_name = "[GLOB=]RAD,…", value_delimiter = ',')]
    max_travel: Vec<JointValue>,
    /// The share of each of the asset's limits that stays unused
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, value_parser = finite)]
    margin: f64,
    /// Keep the moving links above this height in the stage
    #[arg(long, value_name = "METRES", value_parser = finite, allow_negative_numbers = true)]
    floor: Option<f64>,
    /// Keep them out of the box with these opposite corners, in metres in the stage; repeatable
    #[arg(long, value_name = "X,Y,Z,X,Y,Z", value_parser = corners, allow_hyphen_values = true)]
    keep_out: Vec<[f64; 6]>,
    /// The sensors' noise per sample, for the predicted intervals [default: what --from found,
    /// else 0.0001,0.005,0.1]
    #[arg(long, value_name = "POSITION[,VELOCITY[,EFFORT]]")]
    noise: Option<Noise>,
}

impl From<TrajectoryArgs> for Wishes {
    fn from(args: TrajectoryArgs) -> Self {
        Self {
            seconds: args.seconds,
            rate: args.rate,
            pattern: args.pattern,
            joints: args.joints,
            pose: args.pose,
            start_pose: args.start_pose,
            max_velocity: args.max_velocity,
            max_acceleration: args.max_acceleration,
            max_effort: args.max_effort,
            max_travel: args.max_travel,
            margin: args.margin,
            floor: args.floor,
            keep_out: args.keep_out,
            noise: args.noise,
        }
    }
}

fn finite(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    number
        .filter(|number: &f64| number.is_finite())
        .ok_or("expected a number")
}

fn corners(text: &str) -> Result<[f64; 6], &'static str> {
    let numbers: Vec<f64> = text.split(',').map(finite).collect::<Result<_, _>>()?;
    (numbers.try_into()).map_err(|_| "expected six numbers: two opposite corners")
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
        let (training, report) = run::excite(
            &spec,
            &self.trajectory.into(),
            Player {
                mapping: self.mapping.as_deref(),
                start_from: self.start_from.as_deref(),
            },
            from,
            out,
            &interrupt::prompt(),
        )?;
        console.tell(&report.findings);
        match (self.format, &self.out) {
            (Format::Json, _) => console.print_json(&report)?,
            (Format::Text, Some(out)) => {
                console.print(&format!("{}\nWrote {}\n", report.summary(), out.display()))?;
            }
            (Format::Text, None) => {
                console.write(|out| out.write_all(&self.playback.text(&training, &report)))?;
                console.tell([&Diagnostic::note(Code::Excitation, report.summary())]);
            }
        }
        console.tell([&report.caution()]);
        Ok(Answer::Yes)
    }
}
