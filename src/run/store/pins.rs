//! The pins of a run.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::diagnostic::Result;
use crate::hashes::sha256;
use crate::paths::{folder_of, real, relative};
use crate::run::inputs::Inputs;
use crate::run::spec::RunSpec;
use crate::run::spec::recipe::Recipe;
use crate::writeback::pins::{self, Pins};

/// Identifies what a spec asks for, wherever it is stored and whatever it pins. The names in a
/// recording's folder count, since a file added there has no pin that could go stale.
pub fn spec_hash(spec: &RunSpec) -> String {
    let mut unpinned = spec.clone();
    unpinned.pins.clear();
    let mut text = unpinned.text_for(&folder_of(&spec.stage));
    let sources = spec.telemetry.iter().chain(&spec.holdout);
    for folder in sources
        .map(|source| &source.path)
        .filter(|path| path.is_dir())
    {
        let is_visible = |entry: &DirEntry| {
            entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(is_visible).skip(1).flatten();
        text.extend(entries.map(|entry| relative(entry.path(), folder) + "\n"));
    }
    sha256(text.as_bytes())
}

/// The pins of everything that was loaded, for a file in `folder`.
pub fn pins_of(spec: &RunSpec, inputs: &Inputs, folder: &Path) -> Result<Pins> {
    let sources = spec.telemetry.iter().chain(&spec.holdout);
    let mappings = sources.filter_map(|source| source.mapping.as_ref().or(spec.mapping.as_ref()));
    let mappings: Vec<&PathBuf> = mappings.collect();
    let is_mapping = |file: &PathBuf| mappings.iter().any(|mapping| real(mapping) == real(file));
    let recordings = inputs
        .telemetry_files
        .iter()
        .filter(|file| !is_mapping(file));
    Ok(Pins {
        spec: spec_hash(spec),
        telemetry: pins::hashes(recordings, folder)?,
        mapping: pins::hashes(mappings.iter().copied(), folder)?,
        recipe: pins::hashes(&spec.recipe.as_deref().and_then(Recipe::file), folder)?,
        ..Pins::of(&inputs.asset, folder)
    })
}
