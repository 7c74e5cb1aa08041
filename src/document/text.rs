//! Text files in the encodings that editors save.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::roots;

/// The encoding of text that has no byte order mark. Where it has one, `encoding_rs` follows that.
fn unmarked(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=255, 0, 1..=255, 0, ..] => UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_ok() => UTF_8,
        _ => WINDOWS_1252,
    }
}

/// Text in UTF-8, UTF-16 or Windows-1252.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    unmarked(bytes).decode(bytes).0
}

/// A stream that begins with `start`, in a form that can be cut at line ends and each line given
/// to [`decode`]: UTF-16 becomes UTF-8, and other bytes pass unchanged.
pub fn splittable<R: Read>(start: &[u8], stream: R) -> impl Read + use<R> {
    let wide = Some(unmarked(start)).filter(|encoding| !encoding.is_ascii_compatible());
    DecodeReaderBytesBuilder::new()
        .encoding(wide)
        .bom_override(true)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(stream)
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
    Ok(decode(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text_whole_or_by_lines() {
        let text = "t [µs],angle [°]\n0,1\n";
        let marked = format!("\u{feff}{text}");
        let mut files = vec![WINDOWS_1252.encode(text).0.into_owned()];
        for text in [text, &marked] {
            files.push(text.into());
            files.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
            files.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        for bytes in files {
            assert_eq!(decode(&bytes), text);
            let mut stream = Vec::new();
            let mut reader = splittable(&bytes[..4], &bytes[..]);
            reader.read_to_end(&mut stream).unwrap();
            assert_eq!(stream[0], b't');
            let lines = stream.split_inclusive(|&byte| byte == b'\n');
            assert_eq!(lines.map(decode).collect::<String>(), text);
        }
    }
}
