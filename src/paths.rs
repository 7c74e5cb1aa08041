//! Paths that survive moving a folder.

use std::io;
use std::path::{Component, Path, PathBuf};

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
    fn relative_paths_need_not_exist() {
        let root = tempfile::tempdir().unwrap();
        let from = |path, folder| relative(&root.path().join(path), &root.path().join(folder));
        assert_eq!(from("a/b.usda", "runs/1"), "../../a/b.usda");
        assert_eq!(from("a/x/../b.usda", "a"), "b.usda");
        assert_eq!(from("a", "a"), ".");
    }
}
