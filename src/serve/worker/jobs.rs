//! Submissions, carried out as the command line would.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::documents::{inline_spec, permit_all};
use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result};
use crate::paths::folder_of;
use crate::roots;
use crate::run::{self, ApplyOptions, Recipe, RunSpec, Written};
use crate::serve::job::{SpecSource, Submission};
use crate::telemetry::Mapping;
use crate::usd::{Overrides, Stage};
use crate::writeback::{self, Target};

#[derive(Serialize, Deserialize)]
pub struct Finished {
    /// As an exit status of 0 and not 1.
    pub ok: bool,
    pub result: Value,
}

impl Finished {
    pub fn new(ok: bool, result: impl Serialize) -> Self {
        let result = json!(result);
        Self { ok, result }
    }
}

impl SpecSource {
    fn read(&self) -> Result<RunSpec> {
        match self {
            Self::File(path) => RunSpec::read(path),
            Self::Inline(spec) => inline_spec(spec),
        }
    }
}

/// This is for a quick answer. What keeps a job beneath the roots is the check at each opening.
pub fn validate(submission: &Submission) -> Result<()> {
    match submission {
        Submission::Check { run_spec } => validate_spec(&run_spec.read()?),
        Submission::Fit {
            run_spec,
            out,
            force,
        } => {
            let out = out.as_deref().unwrap_or(Path::new(""));
            roots::permit(out)?;
            validate_spec(&run_spec.read()?)?;
            if !force && run::Folder::is_used(&Path::new(".").join(out)).unwrap_or(false) {
                return Diagnostic::error(Code::OutputExists, "the output folder is not empty")
                    .file(out)
                    .remedy("name a new folder, or set `force` to replace an earlier run")
                    .fail();
            }
            Ok(())
        }
        Submission::Apply { run, layer, .. } => {
            layer.iter().try_for_each(|layer| roots::permit(layer))?;
            roots::permit(run)?;
            if let Some(edits) = run::EditSet::read(run)? {
                return roots::permit(&edits.stage);
            }
            let (runs, _) = run::runs_in(run)?;
            runs.iter().try_for_each(|run| permit_all(&run.spec))
        }
        Submission::Rollback { stage, .. } => roots::permit_change(stage),
    }
}

fn validate_spec(spec: &RunSpec) -> Result<()> {
    permit_all(spec)?;
    spec.recipe.as_deref().map(Recipe::load).transpose()?;
    for source in spec.telemetry.iter().chain(&spec.holdout) {
        let path = &source.path;
        let found = path.metadata();
        let found = found.map_err(|cause| Error::io("read the recording", path, &cause))?;
        let Some(file) = source.mapping.as_ref().or(spec.mapping.as_ref()) else {
            continue;
        };
        let mapping = Mapping::read(file)?;
        let beside = match found.is_dir() {
            true => path.clone(),
            false => folder_of(path),
        };
        let mut named = mapping.paths().map(|named| mapping.locate(named, &beside));
        named.try_for_each(|named| roots::permit(&named))?;
    }
    Stage::open(&spec.stage, &spec.stage_options, Overrides::new()).map(drop)
}

pub fn run(submission: Submission, progress: &Progress) -> Result<Finished> {
    match submission {
        Submission::Check { run_spec } => {
            let report = run::check(&run_spec.read()?, progress)?;
            Ok(Finished::new(report.ok, report))
        }
        Submission::Fit {
            run_spec,
            out,
            force,
        } => {
            let out = Path::new(".").join(out.unwrap_or_default());
            let report = run::fit(&run_spec.read()?, &out, force, progress)?;
            let stored: Value = serde_json::from_str(&report.text_for(&out)).unwrap_or_default();
            Ok(Finished::new(report.accepted, stored))
        }
        Submission::Apply {
            run,
            layer,
            dry_run,
            allow_no_holdout,
        } => {
            let options = ApplyOptions {
                target: layer.map_or(Target::Defining, Target::from),
                dry_run,
                allow_no_holdout,
                tolerance: run::TOLERANCE,
            };
            let applied = run::apply(&run, &options, progress)?;
            Ok(Finished::new(true, Written::of(&applied.changes, dry_run)))
        }
        Submission::Rollback { stage, dry_run } => {
            let undone = writeback::rollback(&stage, dry_run)?;
            Ok(Finished::new(true, Written::of(&undone.changes, dry_run)))
        }
    }
}
