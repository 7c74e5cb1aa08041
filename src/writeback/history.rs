//! The applies made to a stage, kept so that they can be undone in turn.
//!
//! Apply number `n` to `arm.usda` is `.usdtune/history/arm.usda.n.json`, with the files' earlier
//! contents beside it. These are written and removed by the same transaction as the layers.

use std::fs;
use std::path::{Path, PathBuf};

use super::transaction::{Change, Entry, Lock, decode, encode, history_in};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes::sha256;
use crate::paths::{folder_of, if_present, real, shown};
use crate::roots;

fn history_file(stage: &Path, number: usize, suffix: &str) -> PathBuf {
    let mut name = stage.file_name().unwrap_or_default().to_owned();
    name.push(format!(".{number}.{suffix}"));
    history_in(&folder_of(stage)).join(name)
}

fn record_file(stage: &Path, number: usize) -> PathBuf {
    history_file(stage, number, "json")
}

fn original_file(stage: &Path, number: usize, index: usize) -> PathBuf {
    history_file(stage, number, &format!("{index}.before"))
}

fn applies(stage: &Path) -> usize {
    (1..)
        .take_while(|&n| record_file(stage, n).exists())
        .count()
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_present(roots::read(path)).map_err(|cause| Error::io("read the file", &shown(path), &cause))
}

/// The files that remember `changes` as the next apply to `stage`.
pub fn remember(stage: &Path, changes: &[Change]) -> Result<Vec<Change>> {
    let number = applies(stage) + 1;
    let write = |path: PathBuf, bytes: Vec<u8>, like: Option<PathBuf>| {
        Ok(Change {
            before: read(&path)?,
            after: Some(bytes),
            path,
            like,
        })
    };
    let originals = changes.iter().enumerate().filter_map(|(index, change)| {
        let path = original_file(stage, number, index);
        Some(write(
            path,
            change.before.clone()?,
            Some(change.path.clone()),
        ))
    });
    let entries: Vec<Entry> = changes.iter().map(|c| c.entry(&folder_of(stage))).collect();
    let record = write(record_file(stage, number), encode(&entries), None);
    originals.chain([record]).collect()
}

/// What a rollback did.
pub struct RolledBack {
    /// The layers that were restored or removed.
    pub changes: Vec<Change>,
    /// How many earlier applies can still be undone.
    pub remaining: usize,
    pub findings: Vec<Diagnostic>,
}

/// Undoes the last apply to `stage`, unless that would discard an edit made since.
pub fn rollback(stage: &Path, dry_run: bool) -> Result<RolledBack> {
    let nothing = || {
        Diagnostic::error(
            Code::NothingToRollBack,
            "no apply is on record for this stage",
        )
        .file(stage)
        .remedy(
            "name the stage that the run was fitted to; the record stays in the working copy \
                 where apply ran, so elsewhere use version control",
        )
    };
    roots::permit_change(stage)?;
    if !history_in(&folder_of(stage)).exists() {
        fs::metadata(stage).map_err(|cause| Error::io("read the stage", stage, &cause))?;
        return nothing().fail();
    }
    let lock = Lock::acquire(&[stage])?;
    let number = applies(stage);
    let record = record_file(stage, number);
    let entries: Vec<Entry> = decode(&record)?.ok_or_else(nothing)?;

    let mut changes = Vec::new();
    let mut forgotten = vec![record];
    for (index, entry) in entries.iter().enumerate().rev() {
        let original = original_file(stage, number, index);
        changes.extend(reversal(stage, entry, &original)?);
        forgotten.extend(entry.before.as_ref().map(|_| original));
    }
    if !dry_run {
        let mut all = changes.clone();
        for path in forgotten {
            all.extend(read(&path)?.map(|bytes| Change {
                path,
                before: Some(bytes),
                after: None,
                like: None,
            }));
        }
        lock.commit(&all, || Ok(()))?;
    }
    Ok(RolledBack {
        changes,
        remaining: number - 1,
        findings: lock.recovered.clone(),
    })
}

/// `None` if the file is back already, by version control or by the rollback of a stage that
/// shares it.
fn reversal(stage: &Path, entry: &Entry, original: &Path) -> Result<Option<Change>> {
    let path = real(&folder_of(stage).join(&entry.path));
    let current = read(&path)?;
    let hash = current.as_deref().map(sha256);
    if hash == entry.before {
        return Ok(None);
    }
    if hash != entry.after {
        let message = "this file has changed since the apply, and a rollback would discard that";
        let remedy = match entry.before {
            Some(_) => format!(
                "undo the later edit first; the file as it was before the apply is {}",
                shown(original).display()
            ),
            None => "undo the later edit first".to_owned(),
        };
        return Diagnostic::error(Code::EditedSinceApply, message)
            .file(shown(&path))
            .remedy(remedy)
            .fail();
    }
    let restored = read(original)?.filter(|_| entry.before.is_some());
    if restored.as_deref().map(sha256) != entry.before {
        return Diagnostic::error(Code::Journal, "the copy kept for the rollback is damaged")
            .file(shown(original))
            .remedy("restore the asset from version control")
            .fail();
    }
    Ok(Some(Change {
        path,
        before: current,
        after: restored,
        like: None,
    }))
}
