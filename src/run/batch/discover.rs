//! Finds run specs in files, folders and globs, and gives each run a name.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::document::decode;
use crate::hashes::sha256;
use crate::paths::{folder_of, real, relative};
use crate::roots;
use crate::run::fit::{REPORT, RUN_SPEC};

/// A larger file is some other tool's data.
const MAX_SPEC_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// Unique in the batch, and fit to be a folder's name.
    pub name: String,
    pub spec: PathBuf,
}

/// Tells a run spec from the mappings and recipes beside it. It goes by the text, so that a spec
/// with a mistake in it fails instead of being passed over.
fn looks_like_spec(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !["json", "yaml", "yml"].iter().any(|e| extension == *e)
        || !fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= MAX_SPEC_BYTES)
        || is_run_output(path)
    {
        return false;
    }
    let Ok(bytes) = roots::read(path) else {
        return true;
    };
    let text = decode(&bytes);
    let has_key = |key: &str| {
        text.match_indices(key).any(|(at, _)| {
            let starts_word =
                !text[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
            let rest = text[at + key.len()..].trim_start_matches(['"', '\'', ' ', '\t']);
            starts_word && rest.starts_with(':')
        })
    };
    // A CI configuration has stages too.
    has_key("stage") && (has_key("telemetry") || text.contains(".usd"))
}

/// What a fit wrote.
fn is_run_output(path: &Path) -> bool {
    let beside = |name: &str| path.with_file_name(name).exists();
    beside(REPORT) && beside(RUN_SPEC)
}

fn specs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_visible = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut specs = Vec::new();
    for entry in WalkDir::new(folder).into_iter().filter_entry(is_visible) {
        let entry = entry.map_err(|cause| {
            let path = cause.path().unwrap_or(folder).to_owned();
            Error::io("search the folder", &path, &cause.into())
        })?;
        specs.extend(Some(entry.into_path()).filter(|path| looks_like_spec(path)));
    }
    Ok(specs)
}

/// The path itself if it exists, and otherwise what it matches as a glob.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    if pattern.exists() {
        return vec![pattern.to_owned()];
    }
    let as_a_shell = glob::MatchOptions {
        require_literal_leading_dot: true,
        ..glob::MatchOptions::new()
    };
    let matches = glob::glob_with(&pattern.to_string_lossy(), as_a_shell);
    let matches = matches.into_iter().flatten();
    matches.flatten().collect()
}

/// Sorted by name, so that every shard sees the same list.
pub fn jobs(patterns: &[PathBuf]) -> Result<Vec<Job>> {
    let mut specs = BTreeSet::new();
    for pattern in patterns {
        let mut found = Vec::new();
        for path in expand(pattern) {
            if path.is_dir() {
                found.extend(specs_in(&path)?);
            } else if path == *pattern || looks_like_spec(&path) {
                found.push(path);
            }
        }
        if found.is_empty() {
            return Diagnostic::error(Code::NoRunSpecs, "there is no run spec here")
                .file(pattern)
                .remedy("check the path; `usdtune init` writes a run spec")
                .fail();
        }
        let absolute = |path: PathBuf| Some(folder_of(&path).join(path.file_name()?));
        specs.extend(found.into_iter().filter_map(absolute));
    }
    Ok(named(specs))
}

/// A run is named by its spec's path below the folder that all specs share.
fn named(specs: BTreeSet<PathBuf>) -> Vec<Job> {
    let shared = specs.first().and_then(|first| {
        let mut folders = first.ancestors().skip(1);
        folders.find(|folder| specs.iter().all(|spec| spec.starts_with(folder)))
    });
    let shared = real(shared.unwrap_or(Path::new("")));
    let mut by_name: BTreeMap<String, Vec<(String, PathBuf)>> = BTreeMap::new();
    for spec in specs {
        let name = relative(&spec.with_extension(""), &shared).replace(['/', '\\', ':'], "--");
        // Some file systems do not tell cases apart.
        by_name
            .entry(name.to_lowercase())
            .or_default()
            .push((name, spec));
    }
    let mut jobs = Vec::new();
    for alike in by_name.into_values() {
        let is_ambiguous = alike.len() > 1;
        for (mut name, spec) in alike {
            if is_ambiguous || name.len() > 200 {
                name.truncate(name.floor_char_boundary(200));
                name += &format!("-{}", &sha256(relative(&spec, &shared).as_bytes())[..8]);
            }
            jobs.push(Job { name, spec });
        }
    }
    jobs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_yields_its_specs_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let spec = "stage: arm.usda\ntelemetry: [a.csv]\n";
        for (path, text) in [
            ("arm/fit.yaml", spec),
            ("leg/fit.json", "{\"stage\" : \"leg.usda\", broken"),
            ("leg/fit.yml", spec),
            ("leg/mapping.yaml", "joints: {}"),
            ("leg/ci.yml", "job:\n  stage: test"),
            (".hidden/fit.yaml", spec),
            ("old/run_spec.json", spec),
            ("old/report.json", spec),
        ] {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let twice = [folder.path().to_owned(), folder.path().join("*/fit.yaml")];
        let names: Vec<String> = jobs(&twice[..1])
            .unwrap()
            .into_iter()
            .map(|j| j.name)
            .collect();
        assert_eq!(names[0], "arm--fit");
        assert!(names[1].starts_with("leg--fit-") && names[1] != names[2]);
        assert_eq!(names.len(), 3);
        assert_eq!(jobs(&twice).unwrap().len(), 3);
    }
}
