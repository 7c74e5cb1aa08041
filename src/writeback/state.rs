//! Where an asset stands with a run that was fitted to it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::pins::{Pins, stale_pins, unpinned};
use super::transaction::recover;
use crate::diagnostic::{Diagnostic, Result};
use crate::hashes::stale;
use crate::model::ParameterType;
use crate::usd::{self, Asset, StageOptions};

pub const TUNED_LAYER: &str = "tuned.usda";

/// Loads a stage once any interrupted edit of it, or of an asset that it uses, is undone.
pub fn load(stage: &Path, options: &StageOptions) -> Result<Asset> {
    let mut recovered = recover(stage)?;
    let mut asset = usd::load(stage, options)?;
    let known = recovered.len();
    for file in &asset.files {
        recovered.extend(recover(&file.path)?);
    }
    if recovered.len() > known {
        asset = usd::load(stage, options)?;
    }
    asset.findings.extend(recovered);
    Ok(asset)
}

/// What this module needs to know of a run.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// The run's folder, where the paths in its pins start.
    pub folder: PathBuf,
    pub stage: PathBuf,
    pub options: StageOptions,
    pub pins: Pins,
    /// The prim and type of each value that it fitted.
    pub fitted: Vec<(String, ParameterType)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The asset is as the run found it.
    Pending,
    /// The asset is as applying the run left it.
    Applied,
    Drifted,
}

pub enum Standing {
    Pending(Asset),
    Applied(Asset),
    /// With one reason at least.
    Drifted(Vec<Diagnostic>),
}

impl Tuning {
    /// Compares the stage and the run's own layers with their pins.
    pub fn standing(&self) -> Result<Standing> {
        let Self { folder, pins, .. } = self;
        let mut drift = stale(&pins.layers, folder)?;
        let changed = stale(&pins.stage, folder)?;
        let asset = match usd::load(&self.stage, &self.options) {
            Ok(asset) => asset,
            Err(error) if changed.is_empty() => return Err(error),
            Err(_) => return Ok(Standing::Drifted([drift, changed].concat())),
        };
        let is_applied =
            Pins::applied_to(&asset).is_some_and(|(applied, _)| applied.run == pins.run);
        if is_applied {
            drift.extend(stale_pins(&asset)?);
        } else if changed.is_empty() {
            drift.extend(unpinned(&asset, &pins.stage, folder));
        } else {
            drift.extend(changed);
        }
        Ok(match (drift.is_empty(), is_applied) {
            (false, _) => Standing::Drifted(drift),
            (true, true) => Standing::Applied(asset),
            (true, false) => Standing::Pending(asset),
        })
    }

    /// The recordings, mapping and recipe that are not as pinned.
    pub fn stale_inputs(&self) -> Result<Vec<Diagnostic>> {
        stale(self.pins.inputs().into_iter().flatten(), &self.folder)
    }

    pub fn tuned_layer(&self) -> PathBuf {
        self.folder.join(TUNED_LAYER)
    }
}
