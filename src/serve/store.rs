//! The records of jobs, in `.usdtune/jobs` beneath the first root.
//!
//! Each job has a folder with `job.json` and, once it has ended, `progress.json` and `result.json`.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::job::{JOB_VERSION, Job, interrupted};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::paths::if_present;
use crate::roots::{self, Roots};

pub const JOB: &str = "job.json";
pub const PROGRESS: &str = "progress.json";
pub const RESULT: &str = "result.json";
const SCRATCH: &str = "scratch";

pub struct Store {
    roots: Roots,
    folder: PathBuf,
    _lock: File,
}

/// The server's own trouble, not the client's.
fn failure(action: &str, path: &Path, cause: &io::Error) -> Error {
    let mut finding = Error::io(action, path, cause).diagnostic().clone();
    finding.code = Code::Serve;
    finding.into()
}

impl Store {
    pub fn open(roots: &Roots) -> Result<Self> {
        let folder = roots.resolve(&roots.folders()[0].join(".usdtune/jobs"))?;
        let open = || {
            fs::create_dir_all(&folder)?;
            let mut options = File::options();
            options.create(true).write(true).truncate(false);
            options.open(roots.resolve(&folder.join("lock"))?)
        };
        let unusable = |cause: io::Error| {
            let failure = failure("keep the record of jobs", &folder, &cause);
            (failure.diagnostic().clone())
                .remedy("give a folder that can be written as the first --root")
        };
        let lock = open().map_err(unusable)?;
        // Where the file system has no locks, one server to a root is left to the user.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Diagnostic::error(Code::Serve, "another server keeps its jobs in this root")
                .file(&roots.folders()[0])
                .remedy("use that server, stop it, or give another folder as the first --root")
                .fail();
        }
        let store = Self {
            roots: roots.clone(),
            folder: folder.clone(),
            _lock: lock,
        };
        store.replace(&folder, ".gitignore", b"*\n")?;
        if_present(fs::remove_dir_all(store.scratch()))
            .and_then(|_| fs::create_dir(store.scratch()))
            .map_err(unusable)?;
        Ok(store)
    }

    /// For the workers' temporary files.
    pub fn scratch(&self) -> PathBuf {
        self.folder.join(SCRATCH)
    }

    /// The jobs of earlier servers, oldest first. Those that had not ended have failed.
    pub fn recall(&self, findings: &mut Vec<Diagnostic>) -> Result<Vec<Job>> {
        let listing = roots::read_dir(&self.folder);
        let listing = listing.map_err(|cause| failure("list the jobs", &self.folder, &cause))?;
        let mut jobs = Vec::new();
        for entry in listing.flatten() {
            let id = entry.file_name().to_string_lossy().into_owned();
            if id == SCRATCH || !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                continue;
            }
            match self.read::<Job>(&id, JOB) {
                Ok(mut job) if job.schema_version == JOB_VERSION && job.id == id => {
                    if !job.state.has_ended() {
                        job.end(interrupted().fail());
                        self.write(&id, JOB, &job)?;
                    }
                    jobs.push(job);
                }
                _ => findings.push(
                    Diagnostic::warning(
                        Code::JobRecord,
                        "this job's record is damaged or of a later version",
                    )
                    .file(entry.path())
                    .remedy("delete the folder, or upgrade usdtune"),
                ),
            }
        }
        jobs.sort_by(|a, b| a.submitted_at.cmp(&b.submitted_at));
        Ok(jobs)
    }

    pub fn read<T: DeserializeOwned>(&self, id: &str, name: &str) -> Result<T> {
        let bytes = self.bytes(&self.folder.join(id).join(name))?;
        serde_json::from_slice(&bytes)
            .map_err(|cause| failure("read the job's record", name.as_ref(), &cause.into()))
    }

    /// Any regular file beneath the roots. A relative path starts from the first.
    pub fn bytes(&self, path: &Path) -> Result<Vec<u8>> {
        let real = self.roots.resolve(&self.roots.folders()[0].join(path))?;
        let read = match real.is_file() {
            true => roots::read(&real),
            false => Err(io::ErrorKind::NotFound.into()),
        };
        read.map_err(|cause| failure("read the file", path, &cause))
    }

    pub fn write(&self, id: &str, name: &str, value: &impl Serialize) -> Result<()> {
        let text = serde_json::json!(value).to_string();
        self.replace(&self.folder.join(id), name, text.as_bytes())
    }

    fn replace(&self, folder: &Path, name: &str, bytes: &[u8]) -> Result<()> {
        let folder = self.roots.resolve(folder)?;
        let write = || {
            fs::create_dir_all(&folder)?;
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(bytes)?;
            file.persist(folder.join(name))?;
            Ok(())
        };
        write().map_err(|cause| failure("record the job", &folder, &cause))
    }

    /// A fit's own folder stays.
    pub fn forget(&self, id: &str) {
        if self.roots.resolve(&self.folder).is_ok() {
            // What cannot be removed now is tried again by a later server.
            let _ = fs::remove_dir_all(self.folder.join(id));
        }
    }
}
