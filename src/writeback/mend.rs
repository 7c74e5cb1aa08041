//! Mends findings that have one right answer, and brings records up to date, in one transaction.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::apply::{Access, Applied};
use super::draft::Draft;
use super::drift::{Drift, drift, moved, tuned_root};
use super::edit::{Edit, Target};
use super::model_pin::ModelPin;
use super::pins::{Pins, records};
use super::record::draft_record;
use crate::diagnostic::{Code, Diagnostic, Mend, Result, Severity};
use crate::paths::real;
use crate::usd::text::overrides;
use crate::usd::{self, Asset, Edits, Overrides, Stage, StageOptions};

/// What to mend in one stage, as these options compose it. They name one robot.
pub struct Repair {
    pub root: PathBuf,
    pub options: StageOptions,
    pub mends: Vec<Mend>,
}

impl Repair {
    /// The stage as `draft` leaves it so far, with the mends drafted too.
    fn draft(&self, on_disk: &Stage, draft: &Draft) -> Result<Edit<'_>> {
        let asset = usd::load_with(&self.root, &self.options, draft.overrides(on_disk))?;
        let edits = Edits::of_schemas(self.mends.iter().map(|own| (&*own.prim, &*own.schema)));
        let wanted = edits.preview(&asset, &self.options, draft.overrides(on_disk))?;
        let is_new_error = |found: &&Diagnostic| {
            let is_known = |old: &Diagnostic| (old.code, &old.prim) == (found.code, &found.prim);
            found.severity == Severity::Error && !asset.findings.iter().any(is_known)
        };
        if let Some(error) = wanted.findings.iter().find(is_new_error) {
            return error.clone().fail();
        }
        let text = edits.session_text(&asset, &serde_json::json!({}));
        let edits = overrides(text.as_bytes()).expect("the text was just written");
        let mut edit = Edit {
            root: &self.root,
            options: &self.options,
            stage: asset.stage,
            wanted: wanted.stage,
            draft: draft.clone(),
        };
        edit.place(&edits, &Target::Defining)?;
        // What mends this asset may break another that uses the layer.
        if let Some(shared) = edit.remarks(&edit.draft).into_iter().find(|own| {
            own.code == Code::SharedLayer
                && !draft.touches(&real(own.file.as_deref().unwrap_or(&self.root)))
        }) {
            let layer = shared.file.as_deref().unwrap_or(&self.root).display();
            let message = format!("{layer} would change, which lies outside its folder");
            return Diagnostic::error(Code::SharedLayer, message).fail();
        }
        Ok(edit)
    }
}

/// The options with which a record without a pinned model was most likely made.
fn options_of(pins: &Pins, stage: &Stage, given: &StageOptions) -> StageOptions {
    let selected = super::pins::selections(stage);
    let others = pins
        .variants
        .iter()
        .filter(|(set, name)| selected.get(*set) != Some(name));
    StageOptions {
        robot: given.robot.clone(),
        variants: others
            .map(|(set, name)| (set.clone(), name.clone()))
            .collect(),
        ..StageOptions::default()
    }
}

/// Pins an applied asset's files anew, and its model if the record lacks that. It does nothing
/// unless the model, once `draft` is written, is known to be the one that was validated.
fn renew_record(repair: &Repair, stage: &Stage, draft: &mut Draft) -> Result<()> {
    let own = records(stage).next().filter(|(layer, pins)| {
        pins.this_layer.is_some()
            && tuned_root(stage, *layer, pins) == stage.root
            && stage.layers[*layer].format == usd::LayerFormat::Text
    });
    let Some((layer, mut pins)) = own else {
        return Ok(());
    };
    let (drift, record) = (drift(stage)?, stage.layers[layer].provenance.as_ref());
    let is_current = matches!(drift, Drift::None) && draft.of(stage).next().is_none();
    let is_packed_since = !stage.is_text_file(layer) && !pins.root.ends_with(".usdz");
    if !drift.holds() || is_packed_since || (is_current && pins.model.is_some()) {
        return Ok(());
    }
    let options = pins.model.as_ref().map_or_else(
        || options_of(&pins, stage, &repair.options),
        |own| own.options.clone(),
    );
    let stage = Arc::new(Stage::open(&stage.root, &options, Overrides::new())?);
    let asset = Asset::of(stage.clone(), &options)?;
    if !asset.is_tuned() {
        return Ok(());
    }
    let also = record.and_then(|own| serde_json::from_value(own.get("also")?.clone()).ok());
    // Such a record does not say whether contact was replayed.
    let model = pins
        .model
        .get_or_insert_with(|| ModelPin::of(&asset, &options, &also.unwrap_or(Vec::new()), true));
    let layer = records(&stage).next().map_or(layer, |(layer, _)| layer);
    match moved(model, &stage.root, draft.overrides(&stage)) {
        Some(_) => Ok(()),
        None => draft_record(draft, &stage, layer, record, pins),
    }
}

/// A repair that cannot be made is left out, with a warning.
pub fn mend(repairs: &[Repair], dry_run: bool) -> Result<Applied> {
    let mut applied = Applied::default();
    // A stage that needs nothing is not locked, and may lie where nothing can be written.
    let mut needed: Vec<&Repair> = Vec::new();
    for repair in repairs {
        let stage = Stage::open(&repair.root, &repair.options, Overrides::new())?;
        let is_outdated = match Pins::applied_to(&stage) {
            Some((pins, _)) => match drift(&stage)? {
                Drift::None => pins.model.is_none(),
                other => other.holds(),
            },
            None => false,
        };
        if is_outdated || !repair.mends.is_empty() {
            needed.push(repair);
        }
    }
    let roots: Vec<&Path> = needed.iter().map(|own| own.root.as_path()).collect();
    let access = Access::to(&roots, dry_run, &mut applied.findings)?;
    let mut left_out = |repair: &Repair, cause: &Diagnostic| {
        let message = format!(
            "this stage is left as it is, because then {}",
            cause.message
        );
        let warning = Diagnostic::warning(Code::NotFixed, message).file(&repair.root);
        applied.findings.push(Diagnostic {
            prim: cause.prim.clone(),
            ..warning
        });
    };

    let (mut draft, mut edits) = (Draft::default(), Vec::new());
    // Each root layer, with the files of all its selections.
    let mut stages: BTreeMap<PathBuf, (&Repair, Stage)> = BTreeMap::new();
    for &repair in &needed {
        let stage = Stage::open(&repair.root, &repair.options, Overrides::new())?;
        if !repair.mends.is_empty() {
            match repair.draft(&stage, &draft) {
                Ok(mut edit) => {
                    draft = std::mem::take(&mut edit.draft);
                    edits.push(edit);
                }
                Err(error) => left_out(repair, error.diagnostic()),
            }
        }
        let files = stage.files.clone();
        let (_, known) = stages.entry(stage.root.clone()).or_insert((repair, stage));
        let more: Vec<_> = files
            .into_iter()
            .filter(|own| !known.files.contains(own))
            .collect();
        known.files.extend(more);
    }
    let mut stages: Vec<_> = stages.into_values().collect();
    // A record pins the final bytes of other layers, so a stage that is part of another goes first.
    stages.sort_by_key(|(_, stage)| stage.files.len());
    for (repair, stage) in &stages {
        renew_record(repair, stage, &mut draft)?;
    }
    for edit in &mut edits {
        let remarks = edit.remarks(&draft).into_iter();
        applied
            .findings
            .extend(remarks.filter(|own| own.code != Code::SharedLayer));
        edit.wanted = Arc::new(edit.preview(&draft)?);
    }
    applied.changes = access.commit(draft, stages.iter().map(|(_, stage)| stage), || {
        let reopened = |edit: &Edit| edit.compare(&edit.preview(&Draft::default())?);
        edits.iter().try_for_each(reopened)
    })?;
    Ok(applied)
}
