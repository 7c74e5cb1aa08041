//! The SHA-256 hashes that identify files, and the check that they still hold.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::paths::{if_present, shown};
use crate::roots;

pub fn sha256(bytes: &[u8]) -> String {
    hex(&Sha256::digest(bytes))
}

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

/// SHA-256 by path. Paths are relative to the file that holds the pins.
pub type Hashes = BTreeMap<String, String>;

pub fn stale_pin(path: &Path, what: &str) -> Diagnostic {
    Diagnostic::error(Code::StalePin, format!("this file {what}"))
        .file(shown(path))
        .remedy("restore the file, or fit again")
}

/// A finding for each file that is not as pinned. `folder` is where the paths start.
pub fn stale<'a>(
    hashes: impl IntoIterator<Item = (&'a String, &'a String)>,
    folder: &Path,
) -> Result<Vec<Diagnostic>> {
    let mismatches = mismatches(hashes, folder)?.into_iter();
    Ok(mismatches.map(|(path, how)| how.finding(&path)).collect())
}

/// The same, but a file that has only other line ends counts as unchanged.
pub fn stale_contents<'a>(
    hashes: impl IntoIterator<Item = (&'a String, &'a String)>,
    folder: &Path,
) -> Result<Vec<Diagnostic>> {
    let mismatches = mismatches(hashes, folder)?.into_iter();
    let changed = mismatches.filter(|(_, how)| *how != Mismatch::LineEnds);
    Ok(changed.map(|(path, how)| how.finding(&path)).collect())
}

/// How a file differs from its pin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// As git's autocrlf leaves it.
    LineEnds,
    Contents,
    Missing,
}

impl Mismatch {
    pub fn finding(self, path: &Path) -> Diagnostic {
        match self {
            Self::LineEnds => stale_pin(path, "has other line ends than when it was pinned")
                .remedy("mark it `-text` in .gitattributes, and check it out again"),
            Self::Contents => stale_pin(path, "has changed since it was pinned"),
            Self::Missing => stale_pin(path, "is pinned, but missing"),
        }
    }
}

pub fn mismatches<'a>(
    hashes: impl IntoIterator<Item = (&'a String, &'a String)>,
    folder: &Path,
) -> Result<Vec<(PathBuf, Mismatch)>> {
    let mut mismatches = Vec::new();
    for (path, pinned) in hashes {
        let path = folder.join(path);
        roots::permit(&path)?;
        // Reading a pipe or a device might never end.
        let found = if path.is_file() {
            sha256_of(&path)?
        } else {
            None
        };
        let was_pinned = |text: &String| sha256(text.as_bytes()) == *pinned;
        let how = match found {
            Some(hash) if hash.eq_ignore_ascii_case(pinned) => continue,
            Some(_)
                if with_either_line_end(roots::read(&path).unwrap_or_default())
                    .iter()
                    .any(was_pinned) =>
            {
                Mismatch::LineEnds
            }
            Some(_) => Mismatch::Contents,
            None => Mismatch::Missing,
        };
        mismatches.push((path, how));
    }
    Ok(mismatches)
}

/// A text with Unix's line ends and with Windows's; nothing for other bytes.
pub fn with_either_line_end(bytes: Vec<u8>) -> Vec<String> {
    let Ok(text) = String::from_utf8(bytes) else {
        return Vec::new();
    };
    let unix = text.replace("\r\n", "\n");
    vec![unix.replace('\n', "\r\n"), unix]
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
}
