//! Turns files, folders and globs into the layers to look at.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Config;
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::usd;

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

/// The layers in a folder. Hidden files and folders are passed over, as are links to folders.
fn search(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    for entry in WalkDir::new(folder).into_iter().filter_entry(is_visible) {
        let entry = entry.map_err(|cause| {
            let at = cause.path().unwrap_or(folder).to_owned();
            Error::io("search the folder", &at, &cause.into())
        })?;
        if is_layer(entry.path()) && !entry.path().is_dir() {
            found.push(entry.into_path());
        }
    }
    Ok(())
}

pub fn candidates(paths: &[PathBuf], config: &Config) -> Result<Vec<Candidate>> {
    let mut all: BTreeMap<PathBuf, bool> = BTreeMap::new();
    for given in paths {
        if given.exists() && !given.is_dir() {
            all.insert(usd::absolute(given), true);
            continue;
        }
        let mut found = Vec::new();
        if given.is_dir() {
            search(given, &mut found)?;
        } else {
            let matches = glob::glob(&given.to_string_lossy());
            for matched in matches.into_iter().flatten().flatten() {
                search(&matched, &mut found)?;
            }
        }
        if found.is_empty() {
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
