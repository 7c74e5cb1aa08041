//! Contents to compose a stage from instead of what is on disk.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type Source = Arc<dyn Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync>;

/// Paths are absolute. The files need not exist.
#[derive(Clone, Default)]
pub struct Overrides {
    files: BTreeMap<PathBuf, Vec<u8>>,
    source: Option<Source>,
}

impl Overrides {
    pub fn new() -> Self {
        Self::default()
    }

    /// Every file comes from `source`, and none from disk.
    pub fn from_source(source: Source) -> Self {
        Self {
            files: BTreeMap::new(),
            source: Some(source),
        }
    }

    pub fn insert(&mut self, path: PathBuf, bytes: Vec<u8>) {
        self.files.insert(path, bytes);
    }

    pub(super) fn take(&mut self, path: &Path) -> Option<io::Result<Vec<u8>>> {
        let listed = self.files.remove(path).map(Ok);
        listed.or_else(|| Some(self.source.as_ref()?(path)))
    }
}

impl<T: IntoIterator<Item = (PathBuf, Vec<u8>)>> From<T> for Overrides {
    fn from(files: T) -> Self {
        Self {
            files: files.into_iter().collect(),
            source: None,
        }
    }
}
