//! `usdtune pin`: the hashes of the files that a stage is composed from.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::Console;
use super::args::StageArgs;
use super::console::{Answer, Format};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::usd::{Overrides, Stage};
use crate::{paths, writeback};

#[derive(Args)]
#[command(after_help = "Example:
  usdtune pin robot.usda > robot.sha256")]
pub struct Pin {
    /// The root layer
    stage: PathBuf,
    /// `text` is what `sha256sum --check` reads; `json` adds the variant selections
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    options: StageArgs,
}

/// A leading backslash tells `sha256sum` that the name has escapes.
fn checksum_line(hash: &str, path: &str) -> String {
    let escaped = path
        .replace('\\', "\\\\")
        .replace('\n', "\\n")
        .replace('\r', "\\r");
    format!(
        "{}{hash}  {escaped}\n",
        if escaped == path { "" } else { "\\" }
    )
}

impl Pin {
    pub fn run(self, console: &Console) -> Result<Answer> {
        console.tell(&writeback::recover(&self.stage)?);
        // Any stage has files, whether or not it has a robot.
        let stage = Stage::open(&self.stage, &self.options.options(), Overrides::new())?;
        for absence in &stage.absences {
            console.tell([&Diagnostic {
                severity: Severity::Warning,
                message: format!("not pinned: {}", absence.finding.message),
                ..absence.finding.clone()
            }]);
        }
        let files = stage
            .files
            .iter()
            .map(|file| (paths::relative(&file.path, ".".as_ref()), &file.sha256));
        let files: Vec<_> = files.collect();
        let listed: Vec<_> = files
            .iter()
            .map(|(path, hash)| json!({"path": path, "sha256": hash}))
            .collect();
        let pins = json!({
            "schema_version": 1,
            "tool_version": env!("CARGO_PKG_VERSION"),
            "files": listed,
            "variants": writeback::pins::selections(&stage),
        });
        console.show(self.format, &pins, |_| {
            files
                .iter()
                .map(|(path, hash)| checksum_line(hash, path))
                .collect()
        })?;
        Ok(Answer::Yes)
    }
}
