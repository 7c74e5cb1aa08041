//! Text files in the encodings that editors save.

use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::roots;

/// The encoding that a file starting with `start` is in, where that is a form of UTF-16.
pub fn utf16_encoding(start: &[u8]) -> Option<&'static Encoding> {
    match start {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ => None,
    }
}

/// Text in UTF-8, UTF-16 or, failing those, Windows-1252.
fn decode(bytes: &[u8]) -> String {
    let encoding = utf16_encoding(bytes).unwrap_or(match std::str::from_utf8(bytes) {
        Ok(_) => UTF_8,
        Err(_) => WINDOWS_1252,
    });
    encoding.decode(bytes).0.into_owned()
}

/// A whole text file of at most `max_bytes`.
pub fn read_text(path: &Path, kind: &str, max_bytes: u64) -> Result<String> {
    let mut bytes = Vec::new();
    roots::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .map_err(|error| Error::io(&format!("read the {kind}"), path, &error))?;
    if bytes.len() as u64 > max_bytes {
        return Diagnostic::error(
            Code::TooLarge,
            format!("a {kind} may have at most {} MiB", max_bytes >> 20),
        )
        .file(path)
        .remedy("check that this is the right file")
        .fail();
    }
    Ok(decode(&bytes))
}
