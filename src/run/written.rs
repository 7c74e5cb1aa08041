//! What an apply or a rollback did to an asset's files.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use crate::hashes::sha256;
use crate::paths::shown;
use crate::writeback::{Change, unified_diff};

/// A file's SHA-256 on either side; `null` where it does not exist.
#[derive(Debug, Serialize, JsonSchema)]
pub struct FileChange {
    pub path: PathBuf,
    before: Option<String>,
    after: Option<String>,
}

/// The files that an apply or a rollback changed or, in a dry run, would change.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Written {
    /// 1.
    schema_version: u32,
    dry_run: bool,
    pub files: Vec<FileChange>,
    /// A unified diff.
    pub patch: String,
}

impl Written {
    pub fn of(changes: &[Change], dry_run: bool) -> Self {
        let file = |change: &Change| FileChange {
            path: shown(&change.path),
            before: change.before.as_deref().map(sha256),
            after: change.after.as_deref().map(sha256),
        };
        Self {
            schema_version: 1,
            dry_run,
            files: changes.iter().map(file).collect(),
            patch: unified_diff(changes),
        }
    }

    /// One line for each file.
    pub fn list(&self) -> String {
        let line = |file: &FileChange| {
            let verb = match (&file.before, &file.after) {
                (None, _) => "added",
                (_, None) => "removed",
                _ => "changed",
            };
            format!("  {verb} {}\n", file.path.display())
        };
        self.files.iter().map(line).collect()
    }
}
