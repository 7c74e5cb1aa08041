//! The hashes of everything that a run depends on, and the check that they still hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::model_pin::ModelPin;
use super::package::Package;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::hashes::{Hashes, sha256, sha256_of, stale_pin};
use crate::paths::{folder_of, real, relative};
use crate::usd::text::{Patch, is_text_layer, splice};
use crate::usd::{Asset, PROVENANCE_KEY, Stage};

/// What a run was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pins {
    /// Of this record's format.
    pub version: u32,
    pub tool_version: String,
    /// Identifies the run by its inputs and its edits, wherever they lie.
    pub run: String,
    /// Identifies the run's configuration.
    pub spec: String,
    /// The stage's root layer.
    pub root: String,
    /// Every file that the stage is composed from. In an applied asset, as the apply left them.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub stage: Hashes,
    /// The recordings, the holdout among them.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub telemetry: Hashes,
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub mapping: Hashes,
    /// Empty for a built-in recipe, which the tool's version pins.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub recipe: Hashes,
    /// The selection in force in each variant set, by `/prim:set`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variants: BTreeMap<String, String>,
    /// Only in a report: the layers that the run wrote.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub layers: Hashes,
    /// Only in an applied asset: the files that the apply changed, as they were before.
    #[serde(skip_serializing_if = "Hashes::is_empty")]
    pub before_apply: Hashes,
    /// Only in an applied asset: the layer that holds this record, with the record left empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub this_layer: Option<String>,
    /// The tuned robot as it was validated. A run's own layers and the first release lack it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<ModelPin>,
    /// Only for a fleet: what `spec` is in the run of each unit.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<String>,
}

pub fn hashes<'a>(files: impl IntoIterator<Item = &'a PathBuf>, folder: &Path) -> Result<Hashes> {
    let pin = |file: &PathBuf| {
        let missing = || Error::io("read the file", file, &std::io::ErrorKind::NotFound.into());
        Ok((
            relative(file, folder),
            sha256_of(file)?.ok_or_else(missing)?,
        ))
    };
    files.into_iter().map(pin).collect()
}

/// The hashes of the very bytes that were parsed.
pub fn stage_hashes(stage: &Stage, folder: &Path) -> Hashes {
    let files = stage.files.iter();
    files
        .map(|file| (relative(&file.path, folder), file.sha256.clone()))
        .collect()
}

pub fn selections(stage: &Stage) -> BTreeMap<String, String> {
    let selections = stage.variants.iter().filter_map(|variant| {
        Some((
            format!("{}:{}", variant.prim, variant.set),
            variant.selection.clone()?,
        ))
    });
    selections.collect()
}

pub fn rebased(hashes: &Hashes, from: &Path, to: &Path) -> Hashes {
    let moved = |(path, hash): (&String, &String)| (relative(&from.join(path), to), hash.clone());
    hashes.iter().map(moved).collect()
}

impl Pins {
    const VERSION: u32 = 1;

    /// The pins of a stage, for a file in `folder`. The caller adds the other inputs.
    pub fn of(asset: &Asset, folder: &Path) -> Self {
        Self {
            version: Self::VERSION,
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            root: relative(&asset.stage.root, folder),
            stage: stage_hashes(&asset.stage, folder),
            variants: selections(&asset.stage),
            ..Self::default()
        }
    }

    /// Sets [`Self::run`], given the text of the run's edits.
    pub fn identify(&mut self, edits: &str) {
        let inputs = [&self.stage].into_iter().chain(self.inputs());
        let mut parts: Vec<&str> = inputs
            .flat_map(|all| all.values().map(String::as_str))
            .collect();
        parts.sort_unstable();
        parts.push(edits);
        self.run = sha256(parts.join("\n").as_bytes())[..32].to_owned();
    }

    /// The run's inputs other than the stage.
    pub fn inputs(&self) -> [&Hashes; 3] {
        [&self.telemetry, &self.mapping, &self.recipe]
    }

    /// The pins in a layer's provenance; none if a later version of usdtune wrote them.
    pub fn in_provenance(provenance: Option<&serde_json::Value>) -> Option<Self> {
        let pins = Self::deserialize(provenance?.get("pins")?).ok()?;
        (pins.version == Self::VERSION).then_some(pins)
    }

    /// The record of the last apply to a stage, and the folder where its paths start.
    pub fn applied_to(stage: &Stage) -> Option<(Self, PathBuf)> {
        let (layer, pins) = records(stage).next()?;
        pins.this_layer
            .is_some()
            .then(|| (pins, folder_of(&stage.layers[layer].file)))
    }
}

/// Each layer that has pins, the latest tuning first, with its index.
pub(super) fn records(stage: &Stage) -> impl Iterator<Item = (usize, Pins)> {
    let layers = stage.layers.iter().enumerate();
    layers
        .filter_map(|(index, layer)| Some((index, Pins::in_provenance(layer.provenance.as_ref())?)))
}

/// What [`Pins::this_layer`] holds. A file cannot hold its own hash, so the record is left out.
/// A package has its record in its first member.
pub fn hash_without_record(file: &[u8]) -> Option<String> {
    let mut patch = Patch::default();
    patch.layer_data = Some((PROVENANCE_KEY.to_owned(), Vec::new()));
    if is_text_layer(file) {
        return Some(sha256(&splice(file, &patch).ok()?));
    }
    let mut package = Package::read(file).ok()?;
    let root = package.members.first_mut()?;
    root.bytes = splice(&root.bytes, &patch).ok()?;
    let members = package
        .members
        .iter()
        .map(|own| format!("{} {}\n", sha256(&own.bytes), own.name));
    Some(sha256(members.collect::<String>().as_bytes()))
}

/// A finding for each file of the stage that has no pin: a layer that was missing before, say.
pub fn unpinned(asset: &Asset, hashes: &Hashes, folder: &Path) -> Vec<Diagnostic> {
    let pinned: Vec<PathBuf> = hashes.keys().map(|path| real(&folder.join(path))).collect();
    let files = asset.files.iter().map(|file| &file.path);
    let extra = files.filter(|path| !pinned.contains(&real(path)));
    extra
        .map(|path| stale_pin(path, "is now part of the stage, but was not pinned"))
        .collect()
}
