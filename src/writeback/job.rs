//! Drafts one run's edits and its record, and checks what they compose to.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::draft::Draft;
use super::history::read;
use super::pins::{Pins, hash_without_record, rebased, stage_hashes};
use super::state::Tuning;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::hashes::sha256;
use crate::paths::{folder_of, real, relative, shown};
use crate::usd::agreement::{Disagreement, Subject, disagreements};
use crate::usd::placement::{Destination, USE_THE_OVERLAY, below_instance, place};
use crate::usd::text::{Patch, is_text_layer, overrides};
use crate::usd::{self, Asset, Layer, LayerFormat, PROVENANCE_KEY};

/// Which layer takes the edits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Root,
    /// For each value, the layer with the strongest opinion, or else the one with the prim's physics.
    Defining,
    File(PathBuf),
}

/// Reads `root`, `defining` or a layer's file.
impl From<PathBuf> for Target {
    fn from(layer: PathBuf) -> Self {
        match layer.to_str() {
            Some("root") => Self::Root,
            Some("defining") => Self::Defining,
            _ => Self::File(layer),
        }
    }
}

/// A run on its way into its asset.
pub struct Job<'a> {
    /// Among the runs given.
    pub index: usize,
    pub tuning: &'a Tuning,
    pub asset: Asset,
    /// The run's tuned layer, composed before any file changes: what the asset must become.
    pub tuned: Asset,
    pub draft: Draft,
}

impl Job<'_> {
    fn destination(&mut self, target: &Target) -> Result<Destination> {
        let file = match target {
            Target::Root => return Ok(Destination::Layer(0)),
            Target::Defining => return Ok(Destination::Defining),
            Target::File(file) => file,
        };
        // A path from the stage's folder serves all the assets of a batch.
        let folder = folder_of(&self.tuning.stage);
        let find = |path: PathBuf| {
            self.asset
                .files
                .iter()
                .find(|file| real(&file.path) == path)
        };
        let Some(found) = find(real(file)).or_else(|| find(real(&folder.join(file)))) else {
            let names = name_list(self.asset.files.iter().map(|f| relative(&f.path, &folder)));
            return Diagnostic::error(
                Code::UnknownLayer,
                "the stage is not composed from this file",
            )
            .file(file)
            .remedy(format!("give --layer root, defining, or one of {names}"))
            .fail();
        };
        let layers = &mut Arc::make_mut(&mut self.asset.stage).layers;
        let known = layers.iter().position(|layer| layer.file == found.path);
        // The stage lists only the layers that have specs so far.
        if known.is_none() {
            let is_text = is_text_layer(&read(&found.path)?.unwrap_or_default());
            layers.push(Layer {
                file: found.path.clone(),
                format: if is_text {
                    LayerFormat::Text
                } else {
                    LayerFormat::Binary
                },
                local: false,
                provenance: None,
            });
        }
        Ok(Destination::Layer(known.unwrap_or(layers.len() - 1)))
    }

    pub fn preview(&self, draft: &Draft) -> Result<Asset> {
        let Tuning { stage, options, .. } = self.tuning;
        usd::load_with(stage, options, draft.overrides(&self.asset))
    }

    pub fn draft_edits(&mut self, target: &Target) -> Result<Vec<Diagnostic>> {
        let destination = self.destination(target)?;
        let layer = self.tuning.tuned_layer();
        let edits = overrides(&read(&layer)?.unwrap_or_default());
        let edits = edits
            .map_err(|error| Diagnostic::error(Code::UsdSyntax, error.to_string()).file(layer))?;
        let mut lifted = BTreeSet::new();
        loop {
            let placement = place(&self.asset.stage, &edits, destination, &lifted)?;
            self.draft = Draft::default();
            for (&layer, patch) in &placement.patches {
                self.draft.patch(&self.asset, layer, patch)?;
            }
            let preview = self.preview(&self.draft)?;
            let known = lifted.len();
            let found = disagreements(&self.tuned.stage, &preview.stage).into_iter();
            lifted.extend(
                found
                    .filter(|d| !matches!(d.about, Subject::Property(_)))
                    .map(|d| d.prim),
            );
            if lifted.len() == known {
                return self.compare(&preview).map(|()| placement.findings);
            }
        }
    }

    /// The root layer takes the record, unless it is binary and could otherwise stay as it is.
    fn record_layer(&self) -> usize {
        let layers = &self.asset.stage.layers;
        if layers[0].format == LayerFormat::Text {
            return 0;
        }
        let takes =
            |layer: &Layer| layer.provenance.is_some() || self.draft.touches(&real(&layer.file));
        let is_own =
            |&index: &usize| real(&layers[index].file).starts_with(folder_of(&self.tuning.stage));
        layers.iter().position(takes).filter(is_own).unwrap_or(0)
    }

    /// Puts the run's provenance into the asset, with the hashes that the asset will have.
    pub fn draft_record(&self, draft: &mut Draft) -> Result<()> {
        let Tuning {
            folder: run, pins, ..
        } = self.tuning;
        let layer = self.record_layer();
        let file = &self.asset.stage.layers[layer].file;
        let folder = folder_of(file);
        let mut patch = Patch::default();
        patch.layer_data = Some((PROVENANCE_KEY.to_owned(), Vec::new()));
        let this_layer = hash_without_record(draft.patch(&self.asset, layer, &patch)?);

        let mut stage = stage_hashes(&self.asset, &folder);
        let mut before_apply = stage.clone();
        for (path, change) in draft.of(&self.asset) {
            let hash = change.after.as_deref().map(sha256);
            stage.extend(hash.map(|hash| (relative(&path, &folder), hash)));
        }
        stage.remove(&relative(file, &folder));
        before_apply.retain(|path, hash| stage.get(path) != Some(hash));
        let pins = Pins {
            root: relative(&self.asset.stage.root, &folder),
            stage,
            telemetry: rebased(&pins.telemetry, run, &folder),
            mapping: rebased(&pins.mapping, run, &folder),
            recipe: rebased(&pins.recipe, run, &folder),
            layers: Default::default(),
            before_apply,
            this_layer,
            ..pins.clone()
        };
        let record = self
            .tuned
            .provenance
            .clone()
            .filter(|record| record.is_object());
        let mut record = record.unwrap_or_default();
        record["pins"] = serde_json::to_value(pins).expect("keys are strings");
        patch.layer_data = Some((PROVENANCE_KEY.to_owned(), usd::dictionary_lines(&record)));
        draft.patch(&self.asset, layer, &patch).map(drop)
    }

    /// Fails unless `found` composes to the values of the run's tuned layer.
    pub fn compare(&self, found: &Asset) -> Result<()> {
        let stage = &found.stage;
        let Some(Disagreement { prim, about }) =
            disagreements(&self.tuned.stage, stage).into_iter().next()
        else {
            return Ok(());
        };
        let (what, sites) = match (&about, stage.prim(&prim)) {
            (Subject::Property(name), Some(found)) => (
                name.as_str(),
                found.attributes.get(name).map(|a| &a.sites[..]),
            ),
            (Subject::Property(name) | Subject::Schema(name), _) => (name.as_str(), None),
            (Subject::Prim, _) => ("the prim", None),
        };
        let layers = sites
            .unwrap_or_default()
            .iter()
            .map(|site| &stage.layers[site.layer].file);
        let written = |file: &&PathBuf| self.draft.touches(&real(file));
        let stronger = layers.clone().next().filter(|first| !written(first));
        let finding = match (stronger, stage.instances_above(&prim).last()) {
            (Some(layer), _) if layers.clone().any(|file| written(&file)) => Diagnostic::error(
                Code::Masked,
                format!("this stronger layer would mask the new {what}"),
            )
            .file(shown(layer))
            .remedy("use --layer defining, which edits the strongest opinion"),
            (_, Some(instance)) => below_instance(instance, &prim).file(&self.tuning.stage),
            _ => Diagnostic::error(
                Code::Masked,
                format!("{what} would not compose as it does in tuned.usda"),
            )
            .file(&self.tuning.stage)
            .remedy(format!("choose another --layer, or {USE_THE_OVERLAY}")),
        };
        finding.prim(prim).fail()
    }

    /// What the user should know about the layers that this run writes.
    pub fn remarks(&self, draft: &Draft) -> Vec<Diagnostic> {
        let folder = folder_of(&self.tuning.stage);
        let mut findings = Vec::new();
        for (path, change) in draft
            .of(&self.asset)
            .filter(|(_, change)| change.before.is_some())
        {
            if !change.path.starts_with(&folder) {
                let message =
                    "this layer lies outside the asset's folder, where other assets may share it";
                let finding =
                    Diagnostic::warning(Code::SharedLayer, message).file(shown(&change.path));
                findings.push(finding.remedy("use --layer root to keep the edits to this asset"));
            }
            let mut layers = self.asset.stage.layers.iter();
            if layers.any(|layer| layer.file == path && layer.format == LayerFormat::Binary) {
                let message =
                    "a text layer takes this binary layer's name, over the unchanged original";
                let finding = Diagnostic::note(Code::BinaryLayer, message).file(shown(&path));
                findings.push(
                    finding.remedy("keep the .original.usdc file beside it under version control"),
                );
            }
        }
        findings
    }
}
