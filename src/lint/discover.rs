//! Turns files, folders and globs into the assets to look at.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use walkdir::WalkDir;

use super::config::{Config, FILE_NAMES};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::paths::real;
use crate::usd::{self, Overrides, Stage, StageOptions};

pub struct Candidate {
    /// Absolute.
    pub path: PathBuf,
    /// It was given by name, not found by searching.
    pub named: bool,
}

fn is_layer(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["usd", "usda", "usdc", "usdz"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// Adds the layers in a folder, and says whether it has lint settings. Hidden files and folders are
/// passed over, as are links to folders.
fn search(folder: &Path, found: &mut Vec<PathBuf>) -> Result<bool> {
    let mut has_settings = false;
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(folder).into_iter().filter_entry(is_visible) {
        let entry = entry.map_err(|cause| {
            let at = cause.path().unwrap_or(folder).to_owned();
            Error::io("search the folder", &at, &cause.into())
        })?;
        has_settings |= FILE_NAMES.iter().any(|name| entry.file_name() == *name);
        if is_layer(entry.path()) && !entry.path().is_dir() {
            found.push(entry.into_path());
        }
    }
    Ok(has_settings)
}

/// Absolute, and without links in the folder's own path.
pub fn layers_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    search(&real(folder), &mut found)?;
    Ok(found)
}

pub fn candidates(paths: &[PathBuf], config: &Config) -> Result<Vec<Candidate>> {
    let mut all: BTreeMap<PathBuf, bool> = BTreeMap::new();
    for given in paths {
        if given.exists() && !given.is_dir() {
            all.insert(usd::absolute(given), true);
            continue;
        }
        // A repository that is set up for linting may have no asset yet.
        let (mut found, mut may_be_empty) = (Vec::new(), false);
        if given.is_dir() {
            may_be_empty = search(given, &mut found)?;
        } else {
            let matches = glob::glob(&given.to_string_lossy());
            for matched in matches.into_iter().flatten().flatten() {
                search(&matched, &mut found)?;
            }
        }
        if found.is_empty() && !may_be_empty {
            let problem = if given.is_dir() {
                "holds no USD file"
            } else {
                "names no USD file"
            };
            return Diagnostic::error(Code::NoInput, format!("this path {problem}"))
                .file(given)
                .remedy("name .usd, .usda, .usdc or .usdz files, or a folder that has some")
                .fail();
        }
        for path in found {
            all.entry(usd::absolute(&path)).or_default();
        }
    }
    all.retain(|path, _| !config.excludes(path));
    Ok(all
        .into_iter()
        .map(|(path, named)| Candidate { path, named })
        .collect())
}

impl Candidate {
    /// Also returns the options that it took.
    pub fn open(
        &self,
        options: &StageOptions,
        overrides: &Overrides,
    ) -> Result<(Arc<Stage>, StageOptions)> {
        let open = |options: StageOptions| {
            Ok((
                Arc::new(Stage::open(&self.path, &options, overrides.clone())?),
                options,
            ))
        };
        open(options.clone()).or_else(|error: Error| match error.diagnostic().code {
            // Not every stage of a folder has the variants that were asked for.
            Code::UnknownVariant if !self.named => open(StageOptions {
                variants: BTreeMap::new(),
                ..options.clone()
            }),
            _ => Err(error),
        })
    }

    /// Whether a file is one of this asset's own `parts`, which make no sense alone.
    fn covers(&self, parts: &[PathBuf], other: &Self) -> bool {
        parts.contains(&other.path) && {
            let folder = self.path.with_file_name("");
            other.path.starts_with(&folder)
                && !(other.path.with_file_name("") == folder && other.named)
        }
    }
}

/// The other files that a stage is, or can be, composed from.
pub fn parts_of(stage: &Stage) -> Vec<PathBuf> {
    let files = stage
        .files
        .iter()
        .map(|file| &file.path)
        .chain(&stage.variant_files);
    files.filter(|&path| *path != stage.root).cloned().collect()
}

/// What `look` finds in each candidate that is no part of another, by path. It also returns the
/// candidate's parts.
pub fn among_roots<T: Send + Sync>(
    candidates: Vec<Candidate>,
    look: impl Fn(&Candidate) -> (T, Vec<PathBuf>) + Sync,
) -> BTreeMap<PathBuf, T> {
    let mut by_depth: BTreeMap<usize, Vec<Candidate>> = BTreeMap::new();
    for candidate in candidates {
        by_depth
            .entry(candidate.path.components().count())
            .or_default()
            .push(candidate);
    }
    let is_covered = |candidate: &Candidate, by: &[(Candidate, (T, Vec<PathBuf>))]| {
        by.iter()
            .any(|(root, (_, parts))| root.covers(parts, candidate))
    };
    // Roots lie above their layers, so going by depth spares opening most layers at all.
    let mut roots = Vec::new();
    for mut level in by_depth.into_values() {
        level.retain(|candidate| !is_covered(candidate, &roots));
        let found: Vec<_> = level.par_iter().map(&look).collect();
        let level: Vec<_> = level.into_iter().zip(found).collect();
        let is_root: Vec<bool> = level
            .iter()
            .map(|(one, _)| !is_covered(one, &level))
            .collect();
        roots.extend(
            level
                .into_iter()
                .zip(is_root)
                .filter_map(|(one, root)| root.then_some(one)),
        );
    }
    roots
        .into_iter()
        .map(|(root, (found, _))| (root.path, found))
        .collect()
}

/// A stage with robots, or one that cannot be read.
pub struct Found {
    /// Their prims.
    pub robots: Result<Vec<String>>,
    /// Those that it takes of the options given.
    pub options: StageOptions,
    /// The other files that it is, or can be, composed from.
    pub parts: Vec<PathBuf>,
}

/// The assets among `files`, as read through `overrides`.
pub fn assets_among(
    files: Vec<PathBuf>,
    options: &StageOptions,
    overrides: &Overrides,
) -> BTreeMap<PathBuf, Found> {
    let is_hidden = |path: &Path| {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let layers = files
        .into_iter()
        .filter(|path| is_layer(path) && !is_hidden(path));
    let candidates = layers
        .map(|path| Candidate { path, named: false })
        .collect();
    let mut found = among_roots(candidates, |candidate| {
        let (robots, options, parts) = match candidate.open(options, overrides) {
            // A run's layers are the asset again, with edits that are not in it.
            Ok((stage, options)) if is_overlay(&stage) => (Ok(Vec::new()), options, Vec::new()),
            Ok((stage, options)) => (usd::survey(&stage, &options), options, parts_of(&stage)),
            Err(error) => (Err(error), options.clone(), Vec::new()),
        };
        let robots = robots.map(|all| all.into_iter().map(|own| own.robot.path).collect());
        (
            Found {
                robots,
                options,
                parts: parts.clone(),
            },
            parts,
        )
    });
    found.retain(|_, own| !own.robots.as_ref().is_ok_and(Vec::is_empty));
    found
}

fn is_overlay(stage: &Stage) -> bool {
    let record = stage.layers[0].provenance.as_ref();
    record.is_some_and(|own| own["pins"]["this_layer"].is_null())
}
