//! Keeps users' text from being read as markup.

use std::fmt::{self, Write};

/// Shows as itself in HTML content and in a quoted attribute.
pub struct Text<'a>(pub &'a str);

impl fmt::Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            other => f.write_char(printable(other)),
        })
    }
}

/// XML has no way to hold most control characters, and those of direction reorder what follows.
pub fn printable(character: char) -> char {
    match character {
        '\n' | '\t' => character,
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}' => '\u{fffd}',
        _ if character.is_control() => '\u{fffd}',
        _ => character,
    }
}

/// A relative path as a link that cannot name a scheme, a host, a query or a fragment.
pub fn href(path: &str) -> String {
    let encoded = path.bytes().map(|byte| match byte {
        b'/' | b'-' | b'.' | b'_' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    });
    ["./".to_owned()].into_iter().chain(encoded).collect()
}

/// A page's markup so far. `write!` to it cannot fail.
#[derive(Default)]
pub struct Html(pub String);

impl Html {
    pub fn write_fmt(&mut self, text: fmt::Arguments) {
        fmt::Write::write_fmt(&mut self.0, text).expect("a string takes any text");
    }
}
