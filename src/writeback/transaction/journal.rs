//! What a transaction leaves on disk so that it can be undone by another process.
//!
//! Each stage's folder gets `.usdtune/pending/folders.json`, which leads to the others. The first
//! folder also gets the backups and `journal.json`. While the journal exists the transaction has
//! not happened; removing it is the one step that commits.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::disk::{Disk, draft_of};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::hashes::sha256_of;
use crate::paths::{folder_of, if_present, real, relative, shown};
use crate::roots;

const VERSION: u32 = 1;

/// Every file in `.usdtune` has this form.
#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    entries: T,
}

pub fn encode(entries: &impl Serialize) -> Vec<u8> {
    let versioned = Versioned {
        version: VERSION,
        entries,
    };
    let mut json = serde_json::to_vec_pretty(&versioned).expect("keys are strings");
    json.push(b'\n');
    json
}

/// `None` if there is no such file.
pub fn decode<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = if_present(roots::read(path));
    let Some(bytes) = bytes.map_err(|cause| Error::io("read the journal", path, &cause))? else {
        return Ok(None);
    };
    let damaged = |cause: serde_json::Error| {
        Diagnostic::error(Code::Journal, format!("the journal is damaged: {cause}"))
            .file(shown(path))
            .remedy("restore the asset from version control, then delete its .usdtune folder")
    };
    let file: Versioned<serde_json::Value> = serde_json::from_slice(&bytes).map_err(damaged)?;
    if file.version != VERSION {
        let version = file.version;
        let message = format!("the journal has version {version}; this usdtune reads {VERSION}");
        return Diagnostic::error(Code::Journal, message)
            .file(shown(path))
            .remedy("use the usdtune that wrote it")
            .fail();
    }
    Ok(Some(serde_json::from_value(file.entries).map_err(damaged)?))
}

/// One file's SHA-256 on either side of a change; `None` where the file does not exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Relative to the folder that holds `.usdtune`.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The pending transaction, if any, of the stages in one folder.
pub struct Pending<'a>(pub &'a Path);

impl Pending<'_> {
    pub fn folder(&self) -> PathBuf {
        self.0.join(STATE_FOLDER).join("pending")
    }

    pub fn journal(&self) -> PathBuf {
        self.folder().join("journal.json")
    }

    pub fn backup(&self, index: usize) -> PathBuf {
        self.folder().join(format!("{index}.backup"))
    }

    fn list(&self) -> PathBuf {
        self.folder().join("folders.json")
    }

    pub fn begin(&self, disk: &Disk, others: &[PathBuf]) -> Result<()> {
        let others: Vec<String> = others.iter().map(|other| relative(other, self.0)).collect();
        disk.create_folder(&self.folder())
            .and_then(|()| disk.write(&self.list(), &encode(&others), None))
            .map_err(|cause| Error::io("start the journal", &shown(&self.folder()), &cause))
    }

    pub fn remove(&self, disk: &Disk) -> Result<()> {
        disk.remove_folder(&self.folder())
            .map_err(|cause| Error::io("remove the journal", &shown(&self.folder()), &cause))
    }

    /// The other folders that take part.
    pub fn others(&self) -> Result<Vec<PathBuf>> {
        let others: Vec<String> = decode(&self.list())?.unwrap_or_default();
        let others = others.iter().map(|other| real(&self.0.join(other)));
        let check = |other: PathBuf| {
            roots::permit(&other)?;
            if other.join(STATE_FOLDER).is_dir() {
                return Ok(other);
            }
            let other = shown(&other);
            let message = format!(
                "an interrupted edit included {}, which is gone",
                other.display()
            );
            Diagnostic::error(Code::Journal, message)
                .file(shown(&self.list()))
                .remedy(
                    "put that folder back, or restore the asset from version control and delete \
                     .usdtune/pending",
                )
                .fail()
        };
        others.map(check).collect()
    }

    /// Puts back every file that the journal names, and tells whether there was a journal.
    /// It can itself be interrupted and run again.
    pub fn undo(&self, disk: &Disk) -> Result<bool> {
        let Some(entries) = decode::<Vec<Entry>>(&self.journal())? else {
            return Ok(false);
        };
        // Look at all files before touching one, so that a refusal changes nothing.
        let changed = entries.iter().enumerate();
        let changed = changed.map(|(index, entry)| self.was_changed(index, entry));
        let changed: Vec<bool> = changed.collect::<Result<_>>()?;
        for (index, entry) in entries.iter().enumerate().rev() {
            let path = self.0.join(&entry.path);
            let restore = || match (changed[index], &entry.before) {
                (false, _) => Ok(()),
                (true, Some(_)) => disk.restore(&self.backup(index), &path),
                (true, None) => disk.remove(&path),
            };
            disk.unlink(&draft_of(&path))
                .and_then(|()| restore())
                .map_err(|cause| Error::io("restore the file", &shown(&path), &cause))?;
        }
        disk.remove(&self.journal())
            .map_err(|cause| Error::io("close the journal", &shown(&self.journal()), &cause))?;
        Ok(true)
    }

    fn was_changed(&self, index: usize, entry: &Entry) -> Result<bool> {
        let path = self.0.join(&entry.path);
        let backup = self.backup(index);
        let refuse = |message: &str, remedy: &str| {
            let pending = shown(&self.folder());
            let keep = format!(
                "to keep the files as they are, delete {}",
                pending.display()
            );
            Diagnostic::error(
                Code::Journal,
                format!("cannot undo an interrupted edit: {message}"),
            )
            .file(shown(&path))
            .remedy(format!("{remedy}; {keep}"))
            .fail()
        };
        if !may_change(&path) {
            return refuse(
                "its journal names a file that is no layer",
                "check the asset",
            );
        }
        let current = sha256_of(&path)?;
        if current == entry.before {
            return Ok(false);
        }
        let backup_is_whole = entry.before.is_none() || sha256_of(&backup)? == entry.before;
        match (current == entry.after, backup_is_whole, &entry.before) {
            (true, true, _) => Ok(true),
            (true, false, _) => refuse("the backup is damaged", "restore it from version control"),
            // The backup is a link to the file, so it changed too: the file was never replaced.
            (false, false, _) if current == sha256_of(&backup)? => Ok(false),
            (false, _, None) => refuse("this file was edited since", "move it away"),
            (false, _, Some(_)) => refuse(
                "this file was edited since",
                &format!(
                    "save your edits, then copy {} over it",
                    shown(&backup).display()
                ),
            ),
        }
    }
}

/// Lies beside a stage, and holds its lock, its journal and the history of its applies.
pub const STATE_FOLDER: &str = ".usdtune";

/// A journal can arrive with a downloaded asset, so it is trusted with layers and history only.
pub(super) fn may_change(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    ["usd", "usda", "usdc", "usdz"]
        .iter()
        .any(|known| extension == *known)
        || is_history(&folder_of(path))
}

/// Where the applies to the stages in `folder` are remembered.
pub fn history_in(folder: &Path) -> PathBuf {
    folder.join(STATE_FOLDER).join("history")
}

pub(super) fn is_history(folder: &Path) -> bool {
    folder.ends_with(history_in(Path::new("")))
}
