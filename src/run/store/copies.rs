//! Copies of a run's results under names of the user's choosing, as Isaac Sim's flags ask for.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::paths;
use crate::report::Report;
use crate::run::layers::{TUNED, record, sublayer_path};
use crate::run::{Folder, RunSpec};
use crate::usd::{self, Edits};

#[derive(Clone, Debug, Default)]
pub struct Exports {
    pub save_run_spec: Option<PathBuf>,
    /// The report.
    pub result_json: Option<PathBuf>,
    /// A layer that opens as the tuned stage, if the fit is accepted.
    pub save_stage: Option<PathBuf>,
}

impl Exports {
    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.save_stage, &self.result_json, &self.save_run_spec]
            .into_iter()
            .flatten()
    }

    /// Where the run goes when no folder is named: beside the first of the files.
    pub fn default_folder(&self) -> Option<PathBuf> {
        self.files().next().map(|file| file.with_extension("run"))
    }

    /// Refuses, before any time is spent, what could not be written.
    pub fn check(&self, spec: &RunSpec, force: bool) -> Result<()> {
        if let Some(file) = &self.save_stage {
            sublayer_path(&spec.stage, file.parent().unwrap_or(file))?;
        }
        let is_text_layer =
            |file: &PathBuf| file.extension().is_some_and(|e| e == "usda" || e == "usd");
        let sources = spec
            .telemetry
            .iter()
            .chain(&spec.holdout)
            .map(|source| &source.path);
        let mut inputs: Vec<PathBuf> = sources
            .chain(&spec.mapping)
            .map(|path| paths::real(path))
            .collect();
        if self.files().any(|file| file.exists()) {
            inputs.extend(
                usd::load(&spec.stage, &spec.stage_options)?
                    .files
                    .into_iter()
                    .map(|file| file.path),
            );
        }
        for file in self.files() {
            let (problem, remedy) = if inputs.contains(&paths::real(file)) {
                (
                    "the run would replace one of its own inputs",
                    "name another file; `usdtune apply` edits an asset in place",
                )
            } else if file.exists() && !force {
                ("the file exists", "name a new one, or pass --force")
            } else if self.save_stage.as_ref() == Some(file) && !is_text_layer(file) {
                ("a stage is saved as text", "end its name in .usda or .usd")
            } else {
                continue;
            };
            return Diagnostic::error(Code::OutputExists, problem)
                .file(file)
                .remedy(remedy)
                .fail();
        }
        Ok(())
    }

    pub fn write(&self, spec: &RunSpec, report: &Report, out: &Path) -> Result<()> {
        if let Some(file) = &self.save_run_spec {
            write(file, spec.text_for(&paths::folder_of(file)))?;
        }
        if let Some(file) = &self.result_json {
            write(file, report.text_for(&paths::folder_of(file)))?;
        }
        if let Some(file) = self.save_stage.as_ref().filter(|_| report.accepted) {
            let tuned = usd::load(&out.join(TUNED), &spec.stage_options)?;
            let sublayer = sublayer_path(&out.join(TUNED), file.parent().unwrap_or(file))?;
            let provenance = record(&tuned.robot.stepping, json!({}));
            write(
                file,
                Edits::default().overlay_text(&tuned, &sublayer, &provenance),
            )?;
        }
        Ok(())
    }
}

fn write(file: &Path, text: String) -> Result<()> {
    let mut folder = Folder::open(&paths::folder_of(file), true)?;
    folder.stage(
        &file.file_name().unwrap_or_default().to_string_lossy(),
        text,
    )?;
    folder.commit(&[])
}
