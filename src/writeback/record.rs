//! The record that an applied asset keeps of its tuning.

use serde_json::Value;

use super::draft::Draft;
use super::pins::{Pins, hash_without_record, stage_hashes};
use crate::diagnostic::Result;
use crate::hashes::sha256;
use crate::paths::{folder_of, relative};
use crate::usd::text::Patch;
use crate::usd::{self, PROVENANCE_KEY, Stage};

/// Puts `record` into a layer, with `pins` and the hashes that the stage will have after `draft`.
/// The paths in `pins` start from that layer's folder.
pub fn draft_record(
    draft: &mut Draft,
    stage: &Stage,
    layer: usize,
    record: Option<&Value>,
    mut pins: Pins,
) -> Result<()> {
    let file = &stage.layers[layer].file;
    let folder = folder_of(file);
    let mut patch = Patch::default();
    patch.layer_data = Some((PROVENANCE_KEY.to_owned(), Vec::new()));
    let is_first_apply = pins.this_layer.is_none();
    pins.this_layer = hash_without_record(draft.patch(stage, layer, &patch)?);

    let mut before = stage_hashes(stage, &folder);
    pins.root = relative(&stage.root, &folder);
    pins.stage = before.clone();
    for (path, change) in draft.of(stage) {
        let hash = change.after.as_deref().map(sha256);
        pins.stage
            .extend(hash.map(|hash| (relative(&path, &folder), hash)));
    }
    pins.stage.remove(&relative(file, &folder));
    if is_first_apply {
        before.retain(|path, hash| pins.stage.get(path) != Some(hash));
        pins.before_apply = before;
    }
    let mut record = record
        .filter(|own| own.is_object())
        .cloned()
        .unwrap_or_default();
    record["pins"] = serde_json::to_value(pins).expect("keys are strings");
    patch.layer_data = Some((PROVENANCE_KEY.to_owned(), usd::dictionary_lines(&record)));
    draft.patch(stage, layer, &patch).map(drop)
}
