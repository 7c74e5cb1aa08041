//! Changes many files at once, or none of them, whatever fails and whenever the process dies.

mod disk;
mod journal;
mod lock;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use disk::{Disk, draft_of};
pub use journal::{Entry, decode, encode, history_in};
use journal::{Pending, is_history, may_change};
pub use lock::Lock;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes::{sha256, sha256_of};
use crate::paths::{folder_of, if_present, relative, shown};
use crate::roots;

/// One file before and after; `None` where it does not exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// Absolute and without links.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    /// The file whose owner and permissions a new file takes.
    pub like: Option<PathBuf>,
}

impl Change {
    pub fn entry(&self, folder: &Path) -> Entry {
        Entry {
            path: relative(&self.path, folder),
            before: self.before.as_deref().map(sha256),
            after: self.after.as_deref().map(sha256),
        }
    }
}

/// Finishes the undo of an interrupted apply or rollback on `stage`, or waits for a running one.
/// Where there is none, this writes nothing.
pub fn recover(stage: &Path) -> Result<Vec<Diagnostic>> {
    if !Pending(&folder_of(stage)).folder().exists() {
        return Ok(Vec::new());
    }
    Ok(Lock::acquire(&[stage])?.recovered.clone())
}

/// A warning if an apply or rollback on `stage` has begun and not ended. This writes nothing.
pub fn unfinished_edit(stage: &Path) -> Option<Diagnostic> {
    let journal = Pending(&folder_of(stage)).journal();
    let message =
        "an apply or rollback is running or was interrupted; the asset may be half edited";
    journal.exists().then(|| {
        Diagnostic::warning(Code::Interrupted, message)
            .file(stage)
            .remedy("run `usdtune pin` on the stage, which undoes an interrupted edit")
    })
}

/// Keeps out transactions on stages elsewhere that share one of these layers. It locks the
/// layers' folders themselves, so as to leave no file there. Where the system has no such locks,
/// and beyond a number that spares descriptors, the comparison of hashes before each rename remains.
fn hold_layer_folders(changes: &[Change]) -> Vec<File> {
    const MOST: usize = 32;
    let folders: BTreeSet<PathBuf> = changes.iter().map(|c| folder_of(&c.path)).collect();
    let hold = |folder: &PathBuf| roots::open(folder).ok().filter(|open| open.lock().is_ok());
    let layers = folders.iter().filter(|folder| !is_history(folder));
    layers.take(MOST).filter_map(hold).collect()
}

impl Lock {
    /// Makes the changes in order, then lets `check` look at the result. If anything fails,
    /// every file is put back.
    pub fn commit(&self, changes: &[Change], check: impl FnOnce() -> Result<()>) -> Result<()> {
        self.commit_on(&Disk::REAL, changes, check)
    }

    fn commit_on(
        &self,
        disk: &Disk,
        changes: &[Change],
        check: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        changes.iter().try_for_each(ensure_writable)?;
        let _shared = hold_layer_folders(changes);
        let pending = Pending(&self.head);
        let journal = pending.journal();
        let commit = || {
            disk.unlink(&journal)
                .map_err(|cause| Error::io("close the journal", &shown(&journal), &cause))
        };
        let outcome = self.write_journal(disk, changes);
        let outcome = outcome.and_then(|()| replace_all(disk, changes));
        let outcome = outcome.and_then(|()| check()).and_then(|()| commit());
        if let Err(cause) = &outcome {
            pending.undo(disk).map_err(|undo| {
                let mut both = undo.diagnostic().clone();
                both.message = format!("{}; then {}", cause.diagnostic().message, both.message);
                let remedy = both.remedy.take().unwrap_or_default();
                both.remedy(format!(
                    "{remedy}; the next command on this asset finishes the undo"
                ))
            })?;
        }
        // The backups must outlast the journal. What cannot be tidied now will be next time.
        if disk.sync_folder(&pending.folder()).is_ok() {
            let _ = pending.remove(disk);
        }
        outcome
    }

    fn write_journal(&self, disk: &Disk, changes: &[Change]) -> Result<()> {
        let pending = Pending(&self.head);
        pending.begin(disk, &self.claimed)?;
        for (index, change) in changes.iter().enumerate() {
            ensure_unchanged(change)?;
            if change.before.is_some() {
                disk.back_up(&change.path, &pending.backup(index))
                    .map_err(|cause| Error::io("back up the file", &shown(&change.path), &cause))?;
            }
        }
        let entries: Vec<Entry> = changes.iter().map(|c| c.entry(&self.head)).collect();
        disk.sync_folder(&pending.folder())
            .and_then(|()| disk.write(&pending.journal(), &encode(&entries), None))
            .map_err(|cause| Error::io("write the journal", &shown(&pending.journal()), &cause))
    }
}

/// A rename would replace a read-only file, which is how some version control marks one that is
/// not checked out.
fn ensure_writable(change: &Change) -> Result<()> {
    let path = &change.path;
    roots::permit_change(path)?;
    if !may_change(path) {
        return Diagnostic::error(
            Code::NotALayer,
            "only .usd, .usda, .usdc and .usdz files are edited",
        )
        .file(shown(path))
        .remedy("replace the link to this file by a copy, or use the run's tuned.usda")
        .fail();
    }
    if_present(File::options().write(true).open(path))
        .map(drop)
        .map_err(|cause| Error::io("write the layer", &shown(path), &cause))
}

fn ensure_unchanged(change: &Change) -> Result<()> {
    if sha256_of(&change.path)? == change.before.as_deref().map(sha256) {
        return Ok(());
    }
    Diagnostic::error(Code::StalePin, "another program changed this file just now")
        .file(shown(&change.path))
        .remedy("run the command again")
        .fail()
}

/// All drafts are written before the first rename, so that a full disk stops it early.
fn replace_all(disk: &Disk, changes: &[Change]) -> Result<()> {
    let failed = |change: &Change, cause| Error::io("write the file", &shown(&change.path), &cause);
    for change in changes {
        let Some(bytes) = &change.after else { continue };
        let draft = || {
            let like = if_present(fs::metadata(change.like.as_ref().unwrap_or(&change.path)))?;
            disk.create_folder(&folder_of(&change.path))?;
            disk.draft(&change.path, bytes, like.as_ref())
        };
        draft().map_err(|cause| failed(change, cause))?;
    }
    for change in changes {
        ensure_unchanged(change)?;
        match change.after {
            Some(_) => disk.rename(&draft_of(&change.path), &change.path),
            None => disk.remove(&change.path),
        }
        .map_err(|cause| failed(change, cause))?;
    }
    Ok(())
}
