//! `usdtune convert`: any supported telemetry as the native CSV.

use std::path::PathBuf;

use clap::Args;

use super::Console;
use super::args::StageArgs;
use super::console::Answer;
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::telemetry::{self, LoadOptions};
use crate::usd;

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune convert rosbag2_folder --stage robot.usda > train.csv
  usdtune convert dataset --episode 0,1 --mapping servos.yaml > train.csv")]
pub struct Convert {
    /// A CSV, .npz, .pt, Parquet or MCAP file, a ROS 2 bag or a LeRobot dataset
    path: PathBuf,
    /// Says where the signals are and what their numbers mean (JSON or YAML)
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// A robot's USD file, to match the joints to and to check the values against
    #[arg(long, value_name = "FILE")]
    stage: Option<PathBuf>,
    /// Move the commands later, to correct a log that stamps them early
    #[arg(long, value_name = "SECONDS", value_parser = super::args::seconds, allow_negative_numbers = true)]
    command_alignment: Option<f64>,
    /// Episodes of a LeRobot dataset [default: all]
    #[arg(
        long = "episode",
        alias = "episodes",
        value_name = "N,…",
        value_delimiter = ','
    )]
    episodes: Vec<u64>,
    /// Exit with 1 on any warning, such as a file that is cut short
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    stage_options: StageArgs,
}

impl Convert {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let options = self.stage_options.options();
        let asset = self
            .stage
            .map(|stage| usd::load(&stage, &options))
            .transpose()?;
        let robot = asset.as_ref().map(|asset| &asset.robot);
        let options = LoadOptions {
            robot,
            mapping: self.mapping.as_deref(),
            episodes: &self.episodes,
            command_alignment_seconds: self.command_alignment.unwrap_or(0.0),
        };
        let mut telemetry = telemetry::load(&self.path, &options)?;
        if let Some(robot) = robot {
            let (_, doubts) = telemetry.check_quality(robot);
            telemetry.findings.extend(doubts);
        }
        // The numbers are printed all the same, since looking at them is how such faults get mended.
        for finding in &mut telemetry.findings {
            finding.severity = finding.severity.min(Severity::Warning);
        }
        console.tell(&telemetry.findings);
        let recordings = &telemetry.recordings;
        if recordings
            .windows(2)
            .any(|pair| pair[1].time[0] <= pair[0].time[pair[0].time.len() - 1])
        {
            let message = "the episodes follow one another, with a pause between them that splits them when read";
            console.tell([
                &Diagnostic::note(Code::Episodes, message).remedy("choose one with --episode")
            ]);
        }
        console.write(|out| match &recordings[..] {
            [recording] => telemetry::write_csv(recording, out),
            several => telemetry::write_joined_csv(several, out),
        })?;
        let is_clean = telemetry
            .findings
            .iter()
            .all(|finding| finding.severity == Severity::Note);
        Ok((is_clean || !self.strict).into())
    }
}
