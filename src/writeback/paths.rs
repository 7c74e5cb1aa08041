//! Paths that survive moving a folder, and the hashes that identify files.

use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::diagnostic::{Error, Result};
use crate::roots;
pub use crate::usd::sha256;

fn hex(digest: &[u8]) -> String {
    digest.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// `None` if there is no such file.
pub fn sha256_of(path: &Path) -> Result<Option<String>> {
    let hash = || {
        let mut file = roots::open(path)?;
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        loop {
            match file.read(&mut buffer)? {
                0 => return Ok(hex(&hasher.finalize())),
                count => hasher.update(&buffer[..count]),
            }
        }
    };
    if_present(hash()).map_err(|cause| Error::io("read the file", path, &cause))
}

/// Turns "not found" into `None`.
pub fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The absolute path without links, as far as it exists.
pub fn real(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path));
    let absolute = absolute.unwrap_or_else(|_| path.to_owned());
    if let Ok(existing) = absolute.canonicalize() {
        return existing;
    }
    let mut resolved = PathBuf::new();
    for component in absolute.components() {
        match component {
            Component::ParentDir => drop(resolved.pop()),
            other => resolved.push(other),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

/// The real folder that holds `file`, which may itself be a link to somewhere else.
pub fn folder_of(file: &Path) -> PathBuf {
    real(file.parent().unwrap_or(file))
}

/// The way from `folder` to `path`, with forward slashes. A link keeps its own name.
pub fn relative(path: &Path, folder: &Path) -> String {
    let path = match path.file_name() {
        Some(name) => folder_of(path).join(name),
        None => real(path),
    };
    let folder = real(folder);
    let pairs = path.components().zip(folder.components());
    let common = pairs.take_while(|(a, b)| a == b).count();
    if common == 0 {
        // Another drive: there is no relative way.
        return path.to_string_lossy().into_owned();
    }
    let up = folder.components().skip(common).map(|_| "..".into());
    let down = path.iter().skip(common).map(|name| name.to_string_lossy());
    let steps: Vec<_> = up.chain(down).collect();
    if steps.is_empty() {
        return ".".to_owned();
    }
    steps.join("/")
}

/// The path as a user in the current folder would write it.
pub fn shown(path: &Path) -> PathBuf {
    let near = relative(path, Path::new("."));
    if near.starts_with("../../../") {
        return real(path);
    }
    near.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_the_published_one() {
        assert_eq!(
            sha256(b"abc"),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
    }

    #[test]
    fn relative_paths_need_not_exist() {
        let root = tempfile::tempdir().unwrap();
        let from = |path, folder| relative(&root.path().join(path), &root.path().join(folder));
        assert_eq!(from("a/b.usda", "runs/1"), "../../a/b.usda");
        assert_eq!(from("a/x/../b.usda", "a"), "b.usda");
        assert_eq!(from("a", "a"), ".");
    }
}
