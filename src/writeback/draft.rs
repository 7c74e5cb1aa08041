//! The layers of an asset as they are going to be, in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use diffy::PatchFormatter;

use super::history::read;
use super::transaction::Change;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::hashes::sha256;
use crate::paths::{real, relative, shown};
use crate::usd::placement::{USE_THE_OVERLAY, preserved_original};
use crate::usd::text::{Patch, is_text_layer, splice};
use crate::usd::{self, Asset, LayerFormat, Overrides};

/// By real path.
#[derive(Clone, Debug, Default)]
pub struct Draft(BTreeMap<PathBuf, Change>);

impl Draft {
    /// The text that the patch for a layer is made to: the layer's own or, for a binary `.usd`
    /// file, that of a new layer that takes its name and has the original as its sublayer.
    fn open(&mut self, asset: &Asset, layer: usize) -> Result<&mut Change> {
        let layer = &asset.stage.layers[layer];
        let (file, path) = (&layer.file, real(&layer.file));
        if !self.0.contains_key(&path) {
            let before = read(&path)?;
            let parsed = asset.files.iter().find(|source| source.path == *file);
            if before.as_deref().map(sha256).as_ref() != parsed.map(|source| &source.sha256) {
                return Diagnostic::error(
                    Code::StalePin,
                    "another program changed this file just now",
                )
                .file(shown(file))
                .remedy("run the command again")
                .fail();
            }
            let after = match layer.format {
                LayerFormat::Text => before.clone(),
                _ => Some(self.preserve(file, before.clone())?.into_bytes()),
            };
            let change = Change {
                path: path.clone(),
                before,
                after,
                like: None,
            };
            self.0.insert(path.clone(), change);
        }
        Ok(self.0.get_mut(&path).expect("it was just inserted"))
    }

    fn preserve(&mut self, file: &Path, bytes: Option<Vec<u8>>) -> Result<String> {
        let refuse = |why: &str| {
            Diagnostic::error(
                Code::BinaryLayer,
                format!("this layer is binary, and {why}"),
            )
            .file(shown(file))
            .remedy(format!(
                "name a text layer with --layer, or {USE_THE_OVERLAY}"
            ))
            .fail()
        };
        let Some(original) = preserved_original(file) else {
            return refuse("usdtune never re-encodes a .usdc or .usdz file");
        };
        if file.is_symlink() {
            return refuse("a link cannot be set aside as an original");
        }
        if original.symlink_metadata().is_ok() {
            return refuse(&format!(
                "its original cannot be kept as {}, which exists",
                shown(&original).display()
            ));
        }
        let change = Change {
            path: real(&original),
            before: None,
            after: bytes,
            like: Some(real(file)),
        };
        self.0.insert(real(&original), change);
        usd::stand_in_text(file, &original)
    }

    /// Returns the layer's new text.
    pub fn patch(&mut self, asset: &Asset, layer: usize, patch: &Patch) -> Result<&[u8]> {
        let change = self.open(asset, layer)?;
        let text = change.after.as_deref().unwrap_or_default();
        let spliced = splice(text, patch).map_err(|error| {
            Diagnostic::error(
                Code::UsdSyntax,
                format!("cannot edit the layer: {}", error.message),
            )
            .file(shown(&change.path))
            .line(error.line)
            .column(error.column)
            .remedy(format!("correct the text here, or {USE_THE_OVERLAY}"))
        })?;
        Ok(change.after.insert(spliced))
    }

    /// Takes in another run's changes. The error is a file that the two would write differently.
    pub fn merge(&mut self, other: &Self) -> Result<(), PathBuf> {
        for (path, change) in &other.0 {
            if self.0.entry(path.clone()).or_insert_with(|| change.clone()) != change {
                return Err(path.clone());
            }
        }
        Ok(())
    }

    pub fn touches(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// The changes to the files of `asset`, each with the path by which the stage knows it.
    pub fn of<'a>(&'a self, asset: &'a Asset) -> impl Iterator<Item = (PathBuf, &'a Change)> {
        let files = asset.files.iter().map(|file| &file.path);
        let paths =
            files.flat_map(|file| preserved_original(file).into_iter().chain([file.clone()]));
        paths.filter_map(|path| {
            let change = self.0.get(&real(&path)).filter(|c| c.before != c.after)?;
            Some((path, change))
        })
    }

    /// What to read instead of the files of `asset`, to see it as it is going to be.
    pub fn overrides(&self, asset: &Asset) -> Overrides {
        let changes = self.of(asset);
        changes
            .filter_map(|(path, change)| Some((path, change.after.clone()?)))
            .into()
    }

    pub fn changes(self) -> Vec<Change> {
        let mut changes: Vec<Change> = self
            .0
            .into_values()
            .filter(|c| c.before != c.after)
            .collect();
        // A preserved original must be there before the layer that refers to it.
        changes.sort_by_key(|change| change.before.is_some());
        changes
    }
}

/// The changes as a unified diff, with paths from the current folder.
pub fn unified_diff(changes: &[Change]) -> String {
    let mut patch = String::new();
    for change in changes {
        let path = relative(&change.path, Path::new("."));
        // `patch` takes a name to end at a tab, or else at its first space.
        let end = if path.contains(' ') { "\t" } else { "" };
        let sides = [("a", &change.before), ("b", &change.after)];
        let [(from, old), (to, new)] = sides.map(|(side, bytes)| match bytes {
            Some(text) if is_text_layer(text) => {
                (format!("{side}/{path}{end}"), String::from_utf8_lossy(text))
            }
            _ => ("/dev/null".to_owned(), "".into()),
        });
        let is_binary = |bytes: &Option<Vec<u8>>| bytes.as_ref().is_some_and(|b| !is_text_layer(b));
        if is_binary(&change.before) {
            patch += &format!("The binary layer is moved, byte for byte, from {path}\n");
        }
        if is_binary(&change.after) {
            patch += &format!("The binary layer is moved, byte for byte, to {path}\n");
        }
        let difference = diffy::create_patch(&old, &new);
        if !difference.hunks().is_empty() {
            // The library's own header would put odd names in quotes, which not every `patch` reads.
            let format = PatchFormatter::new().suppress_blank_empty(false);
            let text = format.fmt_patch(&difference).to_string();
            let hunks = text.splitn(3, '\n').last().unwrap_or_default();
            patch += &format!("--- {from}\n+++ {to}\n{hunks}");
        }
    }
    patch
}
