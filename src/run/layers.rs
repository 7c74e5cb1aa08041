//! The layers that put edits over an asset, and the record in them.

use std::path::{Component, Path};

use serde_json::{Value, json};

use super::store::folder::Folder;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::hashes::{Hashes, sha256};
use crate::model::Stepping;
use crate::paths::{folder_of, real, relative};
use crate::usd::{self, Asset, Conventions, Edits, StageOptions};
use crate::writeback;

pub const TUNED: &str = writeback::TUNED_LAYER;
pub const EDITS: &str = "edits.usda";

/// How a layer in the folder `out` names `stage`. Fails if USD could not follow that.
pub fn sublayer_path(stage: &Path, out: &Path) -> Result<String> {
    let mut sublayer = relative(stage, out);
    let found = folder_of(stage).join(stage.file_name().unwrap_or_default());
    // USD takes `..` by name. From behind a link, no relative path serves both ways to the folder.
    if real(&usd::absolute(&out.join(&sublayer))) != real(&found) {
        sublayer = found
            .to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/");
    } else if !["./", "../", "/"]
        .iter()
        .any(|start| sublayer.starts_with(start))
    {
        sublayer.insert_str(0, "./");
    }
    let is_unusable = |part: Component| {
        let name = part.as_os_str().to_str();
        matches!(part, Component::Normal(_))
            && name.is_none_or(|name| {
                name.contains(['\\', char::REPLACEMENT_CHARACTER])
                    || name.contains("@@@")
                    || name.contains(char::is_control)
            })
    };
    for (path, named) in [(Path::new(&sublayer), stage), (out, out)] {
        if path.components().any(is_unusable) {
            let message = "USD cannot follow a path with a control character, a backslash, `@@@` or invalid Unicode";
            return Diagnostic::error(Code::UnusablePath, message)
                .file(named)
                .remedy("rename the file or folder")
                .fail();
        }
    }
    Ok(sublayer)
}

/// The record of a layer: how its robot is read and stepped, and then the entries of `more`.
pub fn record(stepping: &Stepping, more: Value) -> Value {
    let mut record = json!({
        "version": 1,
        "engine": stepping.engine,
        "timestep": stepping.timestep,
        "conventions": Conventions::to_record(stepping),
    });
    for (key, value) in more.as_object().into_iter().flatten() {
        record[key] = value.clone();
    }
    record
}

/// `tuned.usda` and `edits.usda`, waiting in a folder.
pub struct StagedLayers {
    /// Where `tuned.usda` is for now.
    pub path: std::path::PathBuf,
    /// That layer, as read back from disk.
    pub reopened: Asset,
    pub hashes: Hashes,
}

impl StagedLayers {
    pub fn new(
        folder: &mut Folder,
        edits: &Edits,
        (asset, options): (&Asset, &StageOptions),
        sublayer: &str,
        record: &Value,
    ) -> Result<Self> {
        let texts = [
            (TUNED, edits.overlay_text(asset, sublayer, record)),
            (EDITS, edits.session_text(asset, record)),
        ];
        let path = folder.stage(TUNED, &texts[0].1)?;
        folder.stage(EDITS, &texts[1].1)?;
        Ok(Self {
            reopened: usd::load(&path, options)?,
            path,
            hashes: texts
                .map(|(name, text)| (name.to_owned(), sha256(text.as_bytes())))
                .into(),
        })
    }
}
