//! The SHA-256 hashes that identify files, and the check that they still hold.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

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
    let mut findings = Vec::new();
    for (path, pinned) in hashes {
        let path = folder.join(path);
        roots::permit(&path)?;
        // Reading a pipe or a device might never end.
        let found = if path.is_file() {
            sha256_of(&path)?
        } else {
            None
        };
        findings.extend(match found {
            Some(hash) if hash.eq_ignore_ascii_case(pinned) => None,
            Some(_) if only_line_ends_differ(&path, pinned) => Some(
                stale_pin(&path, "has other line ends than when it was pinned")
                    .remedy("mark it `-text` in .gitattributes, and check it out again"),
            ),
            Some(_) => Some(stale_pin(&path, "has changed since it was pinned")),
            None => Some(stale_pin(&path, "is pinned, but missing")),
        });
    }
    Ok(findings)
}

/// Whether `path` has the pinned contents but for its line ends, as git's autocrlf leaves it.
fn only_line_ends_differ(path: &Path, pinned: &str) -> bool {
    let Ok(Ok(text)) = roots::read(path).map(String::from_utf8) else {
        return false;
    };
    let unix = text.replace("\r\n", "\n");
    [&unix, &unix.replace('\n', "\r\n")]
        .iter()
        .any(|text| sha256(text.as_bytes()) == pinned)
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
