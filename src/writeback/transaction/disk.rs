//! The file operations of a transaction, each made durable, and each a place where tests can
//! make it fail.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::paths::if_present;
use crate::roots;

/// Every operation asks `before_step` first, and fails if it does.
pub struct Disk<'a> {
    pub before_step: &'a dyn Fn() -> io::Result<()>,
}

impl Disk<'static> {
    pub const REAL: Self = Self {
        before_step: &|| Ok(()),
    };
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Where new contents wait. It lies beside the file, since a rename cannot cross file systems.
pub fn draft_of(path: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.push(path.file_name().unwrap_or_default());
    name.push(".usdtune-draft");
    path.with_file_name(name)
}

impl Disk<'_> {
    /// Makes the folder's list of names survive a power cut.
    pub fn sync_folder(&self, folder: &Path) -> io::Result<()> {
        (self.before_step)()?;
        if !cfg!(unix) {
            return Ok(());
        }
        match roots::open(folder)?.sync_all() {
            // Some network file systems have no such operation.
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => Ok(()),
            other => other,
        }
    }

    pub fn create_folder(&self, folder: &Path) -> io::Result<()> {
        (self.before_step)()?;
        roots::permit(folder)?;
        fs::create_dir_all(folder)?;
        // What holds a root is out of bounds, and has not changed.
        match roots::may_search(parent(folder)) {
            true => self.sync_folder(parent(folder)),
            false => Ok(()),
        }
    }

    /// Writes the draft of `path`, with the owner and permissions of `like`.
    pub fn draft(&self, path: &Path, bytes: &[u8], like: Option<&Metadata>) -> io::Result<()> {
        let draft = draft_of(path);
        self.unlink(&draft)?;
        let mut file = File::create_new(&draft)?;
        if let Some(like) = like {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only a privileged user can give a file away; others keep what they may.
                let _ = fchown(&file, Some(like.uid()), Some(like.gid()))
                    .or_else(|_| fchown(&file, None, Some(like.gid())));
            }
            file.set_permissions(like.permissions())?;
        }
        let (head, tail) = bytes.split_at(bytes.len() / 2);
        for part in [head, tail] {
            (self.before_step)()?;
            file.write_all(part)?;
        }
        (self.before_step)()?;
        file.sync_all()
    }

    pub fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        (self.before_step)()?;
        [from, to].into_iter().try_for_each(roots::permit_change)?;
        fs::rename(from, to)?;
        self.sync_folder(parent(to))
    }

    /// Afterwards `path` holds all of `bytes`; until then, what it held before.
    pub fn write(&self, path: &Path, bytes: &[u8], like: Option<&Metadata>) -> io::Result<()> {
        self.draft(path, bytes, like)?;
        self.rename(&draft_of(path), path)
    }

    /// Keeps `original` under a second name. A hard link needs no space, now or to put it back.
    pub fn back_up(&self, original: &Path, backup: &Path) -> io::Result<()> {
        (self.before_step)()?;
        roots::permit(original)?;
        roots::permit_change(backup)?;
        fs::hard_link(original, backup).or_else(|_| self.copy(original, backup))
    }

    pub fn restore(&self, backup: &Path, original: &Path) -> io::Result<()> {
        match self.rename(backup, original) {
            Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
                self.copy(backup, original)
            }
            other => other,
        }
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.write(to, &roots::read(from)?, Some(&fs::metadata(from)?))
    }

    /// Removes the file if it is there. Syncing its folder is left to the caller.
    pub fn unlink(&self, path: &Path) -> io::Result<()> {
        (self.before_step)()?;
        roots::permit_change(path)?;
        if_present(fs::remove_file(path)).map(drop)
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        self.unlink(path)?;
        self.sync_folder(parent(path))
    }

    pub fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        (self.before_step)()?;
        roots::permit_change(folder)?;
        if_present(fs::remove_dir_all(folder)).map(drop)
    }
}
