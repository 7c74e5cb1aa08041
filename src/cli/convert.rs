//! `usdtune convert`: any supported telemetry as the native CSV.

use std::path::PathBuf;

use clap::Args;

use super::{Answer, Console};
use crate::diagnostic::{Diagnostic, Result};
use crate::telemetry::{self, LoadOptions};

#[derive(Args)]
pub struct Convert {
    /// A CSV file, an MCAP file, a ROS 2 bag or a LeRobot dataset
    path: PathBuf,
    /// Says where the signals are and what their numbers mean (JSON or YAML)
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// Episodes of a LeRobot dataset [default: all]
    #[arg(
        long = "episode",
        alias = "episodes",
        value_name = "N,…",
        value_delimiter = ','
    )]
    episodes: Vec<u64>,
    /// Fail if a file is cut short or a sample is dropped, or on any other warning
    #[arg(long)]
    strict: bool,
}

impl Convert {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let options = LoadOptions {
            mapping: self.mapping.as_deref(),
            episodes: &self.episodes,
            ..LoadOptions::default()
        };
        let telemetry = telemetry::load(&self.path, &options)?;
        console.tell(&telemetry.findings);
        let recordings = &telemetry.recordings;
        if recordings
            .windows(2)
            .any(|pair| pair[1].time[0] <= pair[0].time[pair[0].time.len() - 1])
        {
            let message = "the episodes follow one another, with a pause between them that splits them when read";
            console
                .tell([&Diagnostic::note("episodes", message).remedy("choose one with --episode")]);
        }
        console.write(|out| telemetry::write_joined_csv(recordings, out))?;
        let is_clean = telemetry
            .findings
            .iter()
            .all(|finding| finding.severity == crate::diagnostic::Severity::Note);
        Ok((is_clean || !self.strict).into())
    }
}
