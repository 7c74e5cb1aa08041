//! An output folder that gets all of its files, or none.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fs, thread};

use tempfile::TempPath;

use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result};
use crate::paths;
use crate::roots;

const POLL: Duration = Duration::from_millis(25);
/// How long cancelled work may take to reach a checkpoint of its own.
const GRACE: Duration = Duration::from_millis(250);

/// Starts the name of a file that waits for [`Folder::commit`].
const DRAFT_PREFIX: &str = ".usdtune-draft-";

/// The hidden files and new folders of every open [`Folder`], outermost first. It is locked while
/// any of them is made or renamed.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn unfinished() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Files wait here under hidden names until [`Folder::commit`]. Dropping it removes them, and
/// the folders that were made for them.
pub struct Folder {
    path: PathBuf,
    staged: Vec<(String, TempPath)>,
    /// Innermost first.
    made: Vec<PathBuf>,
    /// Keeps other runs out, where the system can lock a folder.
    lock: Option<fs::File>,
}

fn is_draft(entry: &fs::DirEntry) -> bool {
    let name = entry.file_name();
    name.as_encoded_bytes().starts_with(DRAFT_PREFIX.as_bytes())
}

/// Makes the folder, and waits until no other run uses it.
fn hold(path: &Path) -> io::Result<Option<fs::File>> {
    loop {
        fs::create_dir_all(path)?;
        let held = roots::open(path).ok().filter(|open| open.lock().is_ok());
        // A run that fails takes its new folder with it.
        if path.exists() {
            return Ok(held);
        }
    }
}

impl Folder {
    /// Whether it exists and holds more than the drafts of a run that was killed.
    pub fn is_used(path: &Path) -> Result<bool> {
        let entries = paths::if_present(roots::read_dir(path));
        let entries = entries.map_err(|cause| Error::io("use the output folder", path, &cause))?;
        Ok(entries
            .into_iter()
            .flatten()
            .flatten()
            .any(|entry| !is_draft(&entry)))
    }

    /// The folder must be empty or new, unless `force`. It waits for another run that is using it.
    pub fn open(path: &Path, force: bool) -> Result<Self> {
        let unusable = |cause: io::Error| Error::io("use the output folder", path, &cause);
        let refuse_if_used = || match Self::is_used(path)? && !force {
            true => Diagnostic::error(Code::OutputExists, "the output folder is not empty")
                .file(path)
                .remedy("name a new folder, or pass --force to replace the files of an earlier run")
                .fail(),
            false => Ok(()),
        };
        refuse_if_used()?;
        let missing = path
            .ancestors()
            .take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
        let mut folder = Self {
            path: path.to_owned(),
            staged: Vec::new(),
            made: missing.map(Path::to_owned).collect(),
            lock: None,
        };
        unfinished().extend(folder.made.iter().rev().cloned());
        folder.lock = hold(path).map_err(unusable)?;
        refuse_if_used()?;
        if folder.lock.is_some() {
            let entries = roots::read_dir(path).map_err(unusable)?;
            for draft in entries.flatten().filter(is_draft) {
                // One that stays is only litter.
                let _ = fs::remove_file(draft.path());
            }
        }
        Ok(folder)
    }

    /// Ends the process soon after a cancellation, even in work that has no checkpoints. What no
    /// folder has committed is removed first, and then `last_words` are said.
    pub fn abandon_all_on_cancel(progress: Progress, last_words: fn(Error)) {
        let watch = move || {
            let cancelled = loop {
                match progress.checkpoint() {
                    Ok(()) => thread::sleep(POLL),
                    Err(cancelled) => break cancelled,
                }
            };
            thread::sleep(GRACE);
            let unfinished = unfinished();
            for path in unfinished.iter().rev() {
                // A folder with finished files in it stays.
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
            }
            last_words(cancelled);
            std::process::exit(2)
        };
        // Without this thread the checkpoints still work.
        let _ = thread::Builder::new().spawn(watch);
    }

    /// Refuses if writing one of the `names` would replace one of the `inputs`.
    pub fn spare<'a>(
        &self,
        names: &[&str],
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let outputs: Vec<PathBuf> = names
            .iter()
            .map(|name| paths::real(&self.path.join(name)))
            .collect();
        match inputs
            .into_iter()
            .find(|input| outputs.contains(&paths::real(input)))
        {
            Some(input) => Diagnostic::error(
                Code::OutputIsInput,
                "the run would replace one of its own inputs",
            )
            .file(paths::shown(input))
            .remedy("name another output folder")
            .fail(),
            None => Ok(()),
        }
    }

    /// Writes a file under a hidden name with the same ending, and returns where it is for now.
    pub fn stage(&mut self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let mut unfinished = unfinished();
        let write = || {
            // Created like any other file, so that it gets the usual permissions.
            let mut builder = tempfile::Builder::new();
            let mut file = builder
                .prefix(DRAFT_PREFIX)
                .suffix(name)
                .make_in(&self.path, |path| fs::File::create_new(path))?;
            file.write_all(contents.as_ref())?;
            file.flush()?;
            Ok(file.into_temp_path())
        };
        let file = write()
            .map_err(|cause: io::Error| Error::io("write", &self.path.join(name), &cause))?;
        let path = file.to_path_buf();
        unfinished.push(path.clone());
        self.staged.push((name.to_owned(), file));
        Ok(path)
    }

    pub fn unstage(&mut self, name: &str) {
        self.staged.retain(|(staged, _)| staged != name);
    }

    /// Gives the files their names, in order, after removing what an earlier run left of `owned`.
    pub fn commit(mut self, owned: &[&str]) -> Result<()> {
        let _unfinished = unfinished();
        for name in owned {
            let path = self.path.join(name);
            paths::if_present(fs::remove_file(&path))
                .map_err(|cause| Error::io("replace", &path, &cause))?;
        }
        for (name, file) in std::mem::take(&mut self.staged) {
            let path = self.path.join(name);
            file.persist(&path)
                .map_err(|cause| Error::io("write", &path, &cause.error))?;
        }
        self.made.clear();
        Ok(())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.staged.clear();
        for folder in &self.made {
            // Fails, rightly, if something else has been put there meanwhile.
            let _ = fs::remove_dir(folder);
        }
        let is_own =
            |path: &PathBuf| self.path.starts_with(path) || path.parent() == Some(&self.path);
        unfinished().retain(|path| !is_own(path));
    }
}
