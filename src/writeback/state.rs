//! Where an asset stands with a run that was fitted to it.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::drift::{REBASE, drift};
use super::pins::{Pins, unpinned};
use super::transaction::recover;
use crate::diagnostic::{Diagnostic, Result};
use crate::hashes::{Mismatch, mismatches, stale, stale_contents};
use crate::model::{Engine, ParameterType};
use crate::paths::{real, shown};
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
    /// The other engines that it was validated under.
    pub also: Vec<Engine>,
    /// It was validated with contact.
    pub contact: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// The asset is as the run found it.
    Pending,
    /// The asset's physical model is as applying the run left it.
    Applied,
    Drifted,
}

pub enum Standing {
    Pending(Asset),
    /// With a note if files have changed since, and the physics has not.
    Applied(Asset, Vec<Diagnostic>),
    /// With one reason at least.
    Drifted(Vec<Diagnostic>),
}

impl Standing {
    /// With what there is to say of it.
    pub fn into_state(self) -> (State, Vec<Diagnostic>) {
        match self {
            Self::Pending(_) => (State::Pending, Vec::new()),
            Self::Applied(_, notes) => (State::Applied, notes),
            Self::Drifted(reasons) => (State::Drifted, reasons),
        }
    }
}

impl Tuning {
    /// Compares the stage and the run's own layers with their pins.
    pub fn standing(&self) -> Result<Standing> {
        let Self { folder, pins, .. } = self;
        let finding = |(path, how): (PathBuf, Mismatch)| match how {
            Mismatch::Contents => how.finding(&path).remedy(REBASE),
            _ => how.finding(&path),
        };
        let changed: Vec<_> = mismatches(&pins.stage, folder)?
            .into_iter()
            .map(finding)
            .collect();
        let mut reasons = stale(&pins.layers, folder)?;
        let asset = match usd::load(&self.stage, &self.options) {
            Ok(asset) => asset,
            Err(error) if changed.is_empty() => return Err(error),
            Err(_) => return Ok(Standing::Drifted([reasons, changed].concat())),
        };
        if Pins::applied_to(&asset.stage).is_some_and(|(applied, _)| applied.run == pins.run) {
            let (reasons, drift) = (stale_contents(&pins.layers, folder)?, drift(&asset.stage)?);
            return Ok(match (reasons.is_empty(), drift.holds()) {
                (true, true) => Standing::Applied(asset, drift.findings()),
                _ => Standing::Drifted([reasons, drift.findings()].concat()),
            });
        }
        reasons.extend(match changed.is_empty() {
            true => unpinned(&asset, &pins.stage, folder),
            false => changed,
        });
        Ok(match reasons.is_empty() {
            true => Standing::Pending(asset),
            false => Standing::Drifted(reasons),
        })
    }

    /// The recordings, mapping and recipe that are not as pinned. Only a run that is yet to be
    /// applied needs the very line ends.
    pub fn stale_inputs(&self, is_applied: bool) -> Result<Vec<Diagnostic>> {
        let inputs = self.pins.inputs().into_iter().flatten();
        match is_applied {
            true => stale_contents(inputs, &self.folder),
            false => stale(inputs, &self.folder),
        }
    }

    /// Without links in its folder, since USD takes `..` in the layer by name.
    pub fn tuned_layer(&self) -> PathBuf {
        shown(&real(&self.folder).join(TUNED_LAYER))
    }
}
