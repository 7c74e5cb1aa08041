//! The layers of an asset as they are going to be, in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use zip::result::ZipError;

use super::history::read;
use super::package::Package;
use super::transaction::Change;
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes::sha256;
use crate::paths::{real, shown};
use crate::usd::placement::{USE_THE_OVERLAY, preserved_original};
use crate::usd::text::{Patch, splice};
use crate::usd::{self, LayerFormat, Overrides, Stage};

/// By real path.
#[derive(Clone, Debug, Default)]
pub struct Draft(BTreeMap<PathBuf, Change>);

fn cannot_repack(package: &Path, cause: &ZipError) -> Diagnostic {
    Diagnostic::error(
        Code::UsdDamaged,
        format!("cannot pack the package anew: {cause}"),
    )
    .file(shown(package))
    .remedy(format!("export it again, or {USE_THE_OVERLAY}"))
}

impl Draft {
    /// The bytes that the patch for a layer is made to: its file's own or, for a binary `.usd`
    /// file, those of a new layer that takes its name and has the original as its sublayer.
    fn open(&mut self, stage: &Stage, layer: usize) -> Result<&mut Change> {
        let layer = &stage.layers[layer];
        let (file, path) = (&layer.file, real(&layer.file));
        if !self.0.contains_key(&path) {
            let before = read(&path)?;
            let parsed = stage.files.iter().find(|source| source.path == *file);
            if before.as_deref().map(sha256).as_ref() != parsed.map(|source| &source.sha256) {
                return Diagnostic::error(
                    Code::StalePin,
                    "another program changed this file just now",
                )
                .file(shown(file))
                .remedy("run the command again")
                .fail();
            }
            let after = match (layer.format, &layer.member) {
                (LayerFormat::Binary, None) => {
                    Some(self.preserve(file, before.clone())?.into_bytes())
                }
                _ => before.clone(),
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
            return Diagnostic::error(
                Code::BinaryLayer,
                "this layer is binary, and usdtune never re-encodes a .usdc file",
            )
            .file(shown(file))
            .remedy(format!(
                "give it the ending .usd, which text may take over; or {USE_THE_OVERLAY}"
            ))
            .fail();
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
        let name = original.file_name().unwrap_or_default().to_string_lossy();
        Ok(usd::stand_in_text(&Stage::open_heading(file)?, &name))
    }

    /// Gives a package whose root layer is binary a text layer over that one, as its new root.
    pub fn add_text_root(&mut self, stage: &Stage) -> Result<()> {
        let change = self.open(stage, 0)?;
        let repacked =
            Package::read(change.after.as_deref().unwrap_or_default()).and_then(|mut package| {
                let root = package.members.first().ok_or(ZipError::FileNotFound)?;
                let name = root.name.rsplit('/').next().unwrap_or_default();
                package.add_root(usd::stand_in_text(stage, name));
                package.write()
            });
        change.after = Some(repacked.map_err(|cause| cannot_repack(&change.path, &cause))?);
        Ok(())
    }

    /// Returns the new bytes of the layer's file.
    pub fn patch(&mut self, stage: &Stage, layer: usize, patch: &Patch) -> Result<&[u8]> {
        let member = stage.layers[layer].member.as_ref();
        if let Some(member) = member.filter(|_| !stage.layers[layer].can_be_edited()) {
            let message =
                format!("{member} is binary or lies in an inner package, so it cannot be edited");
            return Diagnostic::error(Code::BinaryLayer, message)
                .file(shown(&stage.layers[layer].file))
                .remedy(format!("use --layer root, or {USE_THE_OVERLAY}"))
                .fail();
        }
        let change = self.open(stage, layer)?;
        let (path, bytes) = (&change.path, change.after.as_deref().unwrap_or_default());
        let spliced = |text: &[u8]| {
            splice(text, patch).map_err(|error| -> Error {
                Diagnostic::error(
                    Code::UsdSyntax,
                    format!("cannot edit the layer: {}", error.message),
                )
                .file(shown(path))
                .line(error.line)
                .column(error.column)
                .remedy(format!("correct the text here, or {USE_THE_OVERLAY}"))
                .into()
            })
        };
        let after = match member {
            None => spliced(bytes)?,
            Some(name) => {
                let failed = |cause| cannot_repack(path, &cause);
                let mut package = Package::read(bytes).map_err(failed)?;
                let text = package.member(name).map_err(failed)?;
                *text = spliced(text)?;
                package.write().map_err(failed)?
            }
        };
        Ok(change.after.insert(after))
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

    /// The changes to the files of `stage`, each with the path by which the stage knows it.
    pub fn of<'a>(&'a self, stage: &'a Stage) -> impl Iterator<Item = (PathBuf, &'a Change)> {
        let files = stage.files.iter().map(|file| &file.path);
        let paths =
            files.flat_map(|file| preserved_original(file).into_iter().chain([file.clone()]));
        paths.filter_map(|path| {
            let change = self.0.get(&real(&path)).filter(|c| c.before != c.after)?;
            Some((path, change))
        })
    }

    /// What to read instead of the files of `stage`, to see it as it is going to be.
    pub fn overrides(&self, stage: &Stage) -> Overrides {
        let changes = self.of(stage);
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
