//! What has become of a stage since its latest tuning was written or applied.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::history::read;
use super::model_pin::ModelPin;
use super::pins::{Pins, hash_without_record, records};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::hashes::{Mismatch, mismatches, stale_pin, with_either_line_end};
use crate::paths::{folder_of, real, shown};
use crate::usd::{Overrides, Stage};

pub(super) const REBASE: &str = "undo that, fit again, or carry the run over with `usdtune rebase`";

pub enum Drift {
    /// Every file is as pinned, or none is pinned.
    None,
    /// A note: files have changed, and the physical model has not.
    Harmless(Diagnostic),
    /// An error that names the values.
    Moved(Diagnostic),
    /// An error for each file that has changed, where no model is pinned to tell more.
    Unknown(Vec<Diagnostic>),
}

impl Drift {
    pub fn holds(&self) -> bool {
        matches!(self, Self::None | Self::Harmless(_))
    }

    pub fn findings(self) -> Vec<Diagnostic> {
        match self {
            Self::None => Vec::new(),
            Self::Harmless(finding) | Self::Moved(finding) => vec![finding],
            Self::Unknown(findings) => findings,
        }
    }
}

/// How the file that holds a record differs from what the apply left.
fn own_mismatch(stage: &Stage, layer: usize, pins: &Pins) -> Result<Option<Mismatch>> {
    let Some(pinned) = &pins.this_layer else {
        return Ok(None);
    };
    // Once a text layer is packaged or converted to binary, only its model is there to compare.
    let was_package = pins.root.to_ascii_lowercase().ends_with(".usdz");
    if !stage.is_text_file(layer) && !was_package {
        return Ok(pins.model.as_ref().map(|_| Mismatch::Contents));
    }
    let bytes = read(&stage.layers[layer].file)?.unwrap_or_default();
    let was_pinned = |text: &[u8]| hash_without_record(text).as_ref() == Some(pinned);
    Ok(if was_pinned(&bytes) {
        None
    } else if with_either_line_end(bytes)
        .iter()
        .any(|text| was_pinned(text.as_bytes()))
    {
        Some(Mismatch::LineEnds)
    } else {
        Some(Mismatch::Contents)
    })
}

/// The root layer of the asset that a record is of. `stage` may be a scene that uses that asset.
pub(super) fn tuned_root(stage: &Stage, layer: usize, pins: &Pins) -> PathBuf {
    let file = &stage.layers[layer].file;
    if !pins.stage.contains_key(&pins.root) {
        return file.clone();
    }
    let pinned = real(&folder_of(file).join(&pins.root));
    let mut files = stage.files.iter().map(|own| &own.path);
    files
        .find(|own| real(own) == pinned)
        .unwrap_or(&stage.root)
        .clone()
}

/// An error that names what has moved in the stage at `root`, if anything has.
pub(super) fn moved(model: &ModelPin, root: &Path, overrides: Overrides) -> Option<Diagnostic> {
    let stage = Stage::open(root, &model.options, overrides);
    let (message, prim) = match stage.and_then(|stage| model.moved_in(Arc::new(stage))) {
        Ok(moved) => (
            format!(
                "these values have moved since the tuning was validated: {}",
                name_list(moved.iter().map(ToString::to_string))
            ),
            moved.first()?.prim.clone(),
        ),
        Err(error) => (
            format!(
                "the robot that was validated cannot be read now: {}",
                error.diagnostic().message
            ),
            error.diagnostic().prim.clone(),
        ),
    };
    Some(Diagnostic {
        prim,
        ..Diagnostic::error(Code::StalePin, message).remedy(REBASE)
    })
}

pub fn drift(stage: &Stage) -> Result<Drift> {
    let mut records = records(stage);
    let Some(latest) = records.next() else {
        return Ok(Drift::None);
    };
    // A layer of edits over an asset that has since taken those edits is as fresh as that asset.
    let applied = records.find(|(_, pins)| pins.this_layer.is_some() && pins.run == latest.1.run);
    let (layer, pins) = applied.unwrap_or(latest);
    let file = &stage.layers[layer].file;

    // A layer that was only moved or renamed still has its hash.
    let is_in_use = |hash: &String| stage.files.iter().any(|file| file.sha256 == *hash);
    let others = pins.stage.iter().filter(|(_, hash)| !is_in_use(hash));
    let mut changed = mismatches(others, &folder_of(file))?;
    changed.extend(own_mismatch(stage, layer, &pins)?.map(|how| (file.clone(), how)));
    let Some((first, _)) = changed
        .iter()
        .min_by_key(|(_, how)| *how != Mismatch::Contents)
    else {
        return Ok(Drift::None);
    };

    let is_applied = pins.this_layer.is_some();
    let harmless = || {
        let files = name_list(
            changed
                .iter()
                .map(|(path, _)| shown(path).display().to_string()),
        );
        let message = format!(
            "the physical model is still the one that was validated, though these files have changed: {files}"
        );
        let note = Diagnostic::note(Code::ModelUnchanged, message).file(shown(file));
        Drift::Harmless(note.remedy("`usdtune lint --fix` pins them as they are now"))
    };
    if is_applied && changed.iter().all(|(_, how)| *how == Mismatch::LineEnds) {
        return Ok(harmless());
    }
    if let Some(model) = &pins.model {
        return Ok(
            match moved(model, &tuned_root(stage, layer, &pins), Overrides::new()) {
                Some(finding) => Drift::Moved(finding.file(shown(first))),
                None => harmless(),
            },
        );
    }
    let finding = |(path, how): &(PathBuf, Mismatch)| match how {
        Mismatch::Contents if path == file => {
            stale_pin(path, "has changed since the run was applied").remedy(REBASE)
        }
        Mismatch::Contents => how.finding(path).remedy(REBASE),
        _ => how.finding(path),
    };
    Ok(Drift::Unknown(changed.iter().map(finding).collect()))
}
