//! What the page shows of finished runs, beside their reports.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::diagnostic::{Code, Result};
use crate::run::{self, StoredRun, Target};
use crate::usd::StageOptions;
use crate::writeback;

/// The robot and the errors of each run; `null` for one that is no longer there.
pub fn summaries(folders: &[PathBuf]) -> Value {
    let summary = |folder: &PathBuf| {
        let StoredRun { spec, report, .. } = StoredRun::read(folder).ok()?;
        let comparison = &report.validation_comparison;
        Some(json!({
            "stage": spec.stage,
            "primary": comparison.primary,
            "change": comparison.overall.get(&comparison.primary),
        }))
    };
    json!(folders.iter().map(summary).collect::<Vec<_>>())
}

/// Whether the run is in its asset, what has changed since, and what keeps it from being rolled back.
pub fn standing(folder: &Path) -> Result<Value> {
    let run = StoredRun::read(folder)?;
    let (state, findings) = run.tuning().standing()?.into_state();
    let rollback = (!findings.is_empty()).then(|| writeback::rollback(&run.spec.stage, true));
    let refusal = rollback
        .and_then(Result::err)
        .map(|own| own.diagnostic().clone());
    Ok(json!({
        "state": state,
        "stage": run.spec.stage,
        "findings": findings,
        "later_edit": refusal.filter(|own| own.code == Code::EditedSinceApply),
    }))
}

/// For Isaac Lab, or else for the file's own format.
pub fn export(folder: &Path, mjcf: Option<&Path>, urdf: Option<&Path>) -> Result<Value> {
    let target = mjcf.map(Target::Mjcf).or(urdf.map(Target::Urdf));
    let exported = run::export(
        folder,
        &StageOptions::default(),
        target.unwrap_or(Target::IsaacLab),
    )?;
    Ok(json!({"text": exported.text, "findings": exported.findings}))
}
