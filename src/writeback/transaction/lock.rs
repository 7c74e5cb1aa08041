//! The sole right to change the stages in some folders, on one file descriptor however many they are.
//!
//! The first folder in order is the head, and its lock file stays locked. Each other folder is
//! claimed with a note that leads to the head. Whoever finds a claim waits for that head's lock, and
//! then clears what its holder left. Everyone locks in one order, so no two wait for each other.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use super::disk::Disk;
use super::journal::{Pending, STATE_FOLDER};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::paths::{folder_of, shown};
use crate::roots;

/// The system releases it when the process ends.
pub struct Lock {
    pub(super) head: PathBuf,
    /// In order.
    pub(super) claimed: Vec<PathBuf>,
    _held: File,
    /// One warning for each interrupted transaction that was undone on the way.
    pub recovered: Vec<Diagnostic>,
}

fn hold(folder: &Path) -> Result<File> {
    let state = folder.join(STATE_FOLDER);
    let hold = || {
        Disk::REAL.create_folder(&state)?;
        let mut options = File::options();
        options.create(true).write(true).truncate(false);
        let lock = state.join("lock");
        roots::permit(&lock)?;
        let lock = options.open(lock)?;
        lock.lock()?;
        let ignore = state.join(".gitignore");
        if !ignore.exists() {
            Disk::REAL.write(&ignore, b"*\n", None)?;
        }
        Ok(lock)
    };
    hold().map_err(|cause| Error::io("lock the asset", &shown(&state), &cause))
}

/// The earlier folder whose transaction has claimed this one.
fn claimant(folder: &Path) -> Result<Option<PathBuf>> {
    let first = Pending(folder).others()?.into_iter().min();
    Ok(first.filter(|other| other.as_path() < folder))
}

/// Takes back the claim on `folder`, if it is that of `head`, which the caller holds.
fn release(disk: &Disk, head: &Path, folder: &Path) -> Result<()> {
    let _held = hold(folder)?;
    match claimant(folder)? {
        Some(claimant) if claimant == head => Pending(folder).remove(disk),
        _ => Ok(()),
    }
}

/// Waits for the transaction that `folder` takes part in, and undoes it if it never ended.
fn settle(disk: &Disk, folder: &Path) -> Result<Option<Diagnostic>> {
    let head = claimant(folder)?.unwrap_or_else(|| folder.to_owned());
    let _held = hold(&head)?;
    let mut members: BTreeSet<PathBuf> = [folder.to_owned()].into();
    let mut was_undone = false;
    // A head that has been claimed since has nothing of its own left.
    if claimant(&head)?.is_none() {
        members.extend(Pending(&head).others()?);
        was_undone = Pending(&head).undo(disk)?;
        Pending(&head).remove(disk)?;
    }
    for member in members.iter().filter(|&member| *member != head) {
        release(disk, &head, member)?;
    }
    let message = "an apply or rollback was interrupted; its changes are now undone";
    Ok(was_undone.then(|| Diagnostic::warning(Code::Recovered, message).file(shown(&head))))
}

impl Lock {
    /// Waits for other transactions on `stages`, of which there must be one at least.
    pub fn acquire(stages: &[&Path]) -> Result<Self> {
        Self::acquire_on(&Disk::REAL, stages)
    }

    pub(super) fn acquire_on(disk: &Disk, stages: &[&Path]) -> Result<Self> {
        let folders: BTreeSet<PathBuf> = stages.iter().map(|stage| folder_of(stage)).collect();
        let folders: Vec<PathBuf> = folders.into_iter().collect();
        let mut recovered = Vec::new();
        loop {
            for folder in folders.iter().filter(|own| Pending(own).folder().exists()) {
                recovered.extend(settle(disk, folder)?);
            }
            if let Some(mut lock) = Self::take(disk, &folders)? {
                lock.recovered = recovered;
                return Ok(lock);
            }
        }
    }

    /// `None` if another transaction got to one of the folders first.
    fn take(disk: &Disk, folders: &[PathBuf]) -> Result<Option<Self>> {
        let (head, rest) = folders.split_at(1);
        let held = hold(&head[0])?;
        if Pending(&head[0]).folder().exists() {
            return Ok(None);
        }
        let mut lock = Self {
            head: head[0].clone(),
            claimed: Vec::new(),
            _held: held,
            recovered: Vec::new(),
        };
        for folder in rest {
            let _held = hold(folder)?;
            if Pending(folder).folder().exists() {
                return Ok(None);
            }
            lock.claimed.push(folder.clone());
            Pending(folder).begin(disk, head)?;
        }
        Ok(Some(lock))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // The claims lead to a journal that is still to be undone.
        if Pending(&self.head).journal().exists() {
            return;
        }
        for folder in &self.claimed {
            // What cannot be released now will be by the next command.
            let _ = release(&Disk::REAL, &self.head, folder);
        }
    }
}
