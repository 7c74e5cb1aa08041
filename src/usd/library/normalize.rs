//! Rewrites a text layer into the part of the language that the library parses correctly.
//! Every line keeps its number.

use std::fmt::Write;

use super::limits::{Extent, MAX_NESTING, beyond_limit};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::usd::stage::bears_on_physics;

/// The library keeps only the last of a relationship's list operations in a layer, so each
/// gets a name of its own: the relationship's, this, and the operation.
pub const OPERATION_MARK: &str = ":usdtune_";

/// Drops comments, completes numbers such as `.5`, and renames relationships that have list
/// operations. An array that physics does not read becomes a string that holds its byte range,
/// so that meshes cost one scan.
pub fn normalize(source: &[u8], extent: Extent) -> Result<String> {
    let mut rewriter = Rewriter {
        source,
        at: 0,
        out: String::new(),
        open: Vec::new(),
        prims: 0,
    };
    rewriter.header()?;
    while let Some(byte) = rewriter.peek(0) {
        rewriter.token(byte)?;
        extent.check(rewriter.out.len(), rewriter.prims)?;
    }
    match rewriter.open.pop() {
        Some(start) => rewriter.unclosed(start).fail(),
        None => Ok(rewriter.out),
    }
}

/// The numbers of an array that [`normalize`] replaced by `range`.
pub fn elided_numbers(source: &[u8], range: &str) -> Option<Vec<f64>> {
    let (start, end) = range.split_once(':')?;
    let text = source.get(start.parse().ok()?..end.parse().ok()?)?;
    String::from_utf8_lossy(text)
        .lines()
        .filter_map(|line| line.split(['#', '/']).next())
        .flat_map(|line| line.split([',', '(', ')', '[', ']', ' ', '\t']))
        .filter(|number| !number.is_empty())
        .map(|number| number.parse().ok())
        .collect()
}

struct Rewriter<'a> {
    source: &'a [u8],
    at: usize,
    out: String,
    /// Where each bracket that is still open stands.
    open: Vec<usize>,
    prims: usize,
}

impl<'a> Rewriter<'a> {
    fn peek(&self, ahead: usize) -> Option<u8> {
        self.source.get(self.at + ahead).copied()
    }

    fn rest(&self) -> &'a [u8] {
        &self.source[self.at..]
    }

    fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> &'a [u8] {
        let rest = self.rest();
        let length = rest.iter().take_while(|&&byte| wanted(byte)).count();
        self.at += length;
        &rest[..length]
    }

    /// The next word on this line, which may be empty.
    fn word(&mut self) -> &'a str {
        self.take_while(|byte| byte == b' ' || byte == b'\t');
        let word = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte));
        str::from_utf8(word).unwrap_or_default()
    }

    fn eat(&mut self, expected: &str) -> bool {
        self.take_while(|byte| byte.is_ascii_whitespace());
        let found = self.rest().starts_with(expected.as_bytes());
        if found {
            self.at += expected.len();
        }
        found
    }

    fn copy_from(&mut self, start: usize) {
        self.out += &String::from_utf8_lossy(&self.source[start..self.at]);
    }

    fn keep_lines_from(&mut self, start: usize) {
        let skipped = &self.source[start..self.at];
        let lines = skipped.iter().filter(|&&byte| byte == b'\n').count();
        self.out.extend(std::iter::repeat_n('\n', lines));
    }

    fn placed(&self, finding: Diagnostic, at: usize) -> Diagnostic {
        let before = &self.source[..at];
        let column = before.iter().rev().take_while(|&&b| b != b'\n').count();
        let line = before.iter().filter(|&&byte| byte == b'\n').count();
        finding.line(line + 1).column(column + 1)
    }

    fn unclosed(&self, start: usize) -> Diagnostic {
        let opener = char::from(self.source[start]);
        let message = format!("the layer ends before this `{opener}` is closed");
        let remedy = "close it or, if the file was cut short, restore it";
        self.placed(Diagnostic::error(Code::UsdSyntax, message), start)
            .remedy(remedy)
    }

    fn header(&mut self) -> Result<()> {
        if self.source.starts_with(b"\xEF\xBB\xBF") {
            self.at = 3;
        }
        if !self.eat("#usda") {
            let (message, remedy) = match self.source {
                [] => ("the file is empty", "restore it, or export it again"),
                [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [b'#', 0, ..] | [0, b'#', ..] => {
                    ("the layer is in UTF-16", "save it as UTF-8")
                }
                _ => (
                    "this is not a USD layer",
                    "a text layer starts with `#usda 1.0`; convert URDF and MJCF to USD first",
                ),
            };
            return Diagnostic::error(Code::UsdSyntax, message)
                .remedy(remedy)
                .fail();
        }
        self.take_while(|byte| byte != b'\n' && byte != b'\r');
        self.out += "#usda 1.0";
        self.keep_lines_from(0);
        Ok(())
    }

    /// Skips a comment, string, asset path or prim path that starts here, if one does.
    fn skip_enclosed(&mut self) -> Result<bool> {
        let start = self.at;
        let (opener, closer): (usize, &[u8]) = match self.rest() {
            [b'#', ..] | [b'/', b'/', ..] => {
                self.take_while(|byte| byte != b'\n' && byte != b'\r');
                return Ok(true);
            }
            [b'/', b'*', ..] => (2, b"*/"),
            [b'<', ..] => (1, b">"),
            rest @ [quote @ (b'"' | b'\'' | b'@'), ..] => {
                let length = if rest.starts_with(&[*quote; 3]) { 3 } else { 1 };
                (length, &rest[..length])
            }
            _ => return Ok(false),
        };
        let escapes = matches!(closer[0], b'"' | b'\'');
        self.at += opener;
        while !self.rest().starts_with(closer) {
            match (self.peek(0), self.peek(1)) {
                (None, _) => return self.unclosed(start).fail(),
                (Some(b'\\'), Some(_)) if escapes => self.at += 2,
                _ => self.at += 1,
            }
        }
        self.at += closer.len();
        Ok(true)
    }

    fn token(&mut self, byte: u8) -> Result<()> {
        let start = self.at;
        if self.skip_enclosed()? {
            if matches!(byte, b'#' | b'/') {
                self.out.push(' ');
                self.keep_lines_from(start);
            } else {
                self.copy_from(start);
            }
            return Ok(());
        }
        match byte {
            b'0'..=b'9' => self.number(),
            b'.' if self.peek(1).is_some_and(|next| next.is_ascii_digit()) => self.number(),
            b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.statement()?,
            0x80.. => {
                // The library knows only ASCII names. None of the others bears on physics.
                for byte in self.take_while(|byte| !byte.is_ascii()) {
                    let _ = write!(self.out, "_{byte:02x}");
                }
            }
            _ => {
                match byte {
                    b'(' | b'[' | b'{' => self.open.push(start),
                    b')' | b']' | b'}' => drop(self.open.pop()),
                    _ => {}
                }
                if self.open.len() > MAX_NESTING {
                    let finding = beyond_limit(&format!("{MAX_NESTING} levels of nesting"));
                    return self.placed(finding, start).fail();
                }
                self.at += 1;
                self.out.push(char::from(byte));
            }
        }
        Ok(())
    }

    fn number(&mut self) {
        let start = self.at;
        if self.take_while(|byte| byte.is_ascii_digit()).is_empty() {
            self.out.push('0');
        }
        let mut bare_point = false;
        if self.peek(0) == Some(b'.') {
            self.at += 1;
            bare_point = self.take_while(|byte| byte.is_ascii_digit()).is_empty();
        }
        self.copy_from(start);
        if bare_point {
            self.out.push('0');
        }
    }

    /// Handles a word, and with it the start of a property where that needs rewriting.
    fn statement(&mut self) -> Result<()> {
        let first = self.word();
        let after = self.at;
        self.prims += usize::from(matches!(first, "def" | "over" | "class"));
        let in_metadata = self.open.iter().any(|&at| self.source[at] == b'(');
        if !in_metadata && (self.relationship(first) || self.elide_array()?) {
            return Ok(());
        }
        self.at = after;
        self.out += if first == "uint" { "int64" } else { first };
        Ok(())
    }

    fn relationship(&mut self, first: &str) -> bool {
        let start = self.at;
        let is_operation = matches!(first, "delete" | "add" | "prepend" | "append" | "reorder");
        let mut word = if is_operation { self.word() } else { first };
        while matches!(word, "custom" | "uniform" | "varying") {
            word = self.word();
        }
        if word != "rel" {
            self.at = start;
            return false;
        }
        let name = self.word();
        let _ = if is_operation {
            write!(self.out, "{first} rel {name}{OPERATION_MARK}{first}")
        } else {
            write!(self.out, "rel {name}")
        };
        true
    }

    fn elide_array(&mut self) -> Result<bool> {
        let start = self.at;
        if !(self.eat("[") && self.eat("]")) {
            return Ok(false);
        }
        let name = self.word();
        let animated = self.eat(".timeSamples");
        if bears_on_physics(name) || !self.eat("=") || !self.eat(if animated { "{" } else { "[" }) {
            return Ok(false);
        }

        let first = self.at;
        let closer = if animated { b'}' } else { b']' };
        loop {
            self.take_while(|b| !matches!(b, b']' | b'}' | b'#' | b'/' | b'"' | b'\'' | b'@'));
            match self.peek(0) {
                None => return self.unclosed(first - 1).fail(),
                Some(byte) if byte == closer => break,
                _ => self.at += usize::from(!self.skip_enclosed()?),
            }
        }
        let _ = if animated {
            write!(self.out, "string {name}")
        } else {
            write!(self.out, "string {name} = \"{first}:{}\"", self.at)
        };
        self.at += 1;
        self.keep_lines_from(start);
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn body(text: &str) -> String {
        let normal = normalize(format!("#usda 1.1\n{text}").as_bytes(), Extent::ASSET).unwrap();
        normal.strip_prefix("#usda 1.0\n").unwrap().to_owned()
    }

    #[test]
    fn short_numbers_are_completed_and_text_is_left_alone() {
        assert_eq!(body("(.5, 5., -.5, 5.e-3)"), "(0.5, 5.0, -0.5, 5.0e-3)");
        let quoted = r#""// .5 \" 5." @http://a/.5@ </a.b> '''5.'''"#;
        assert_eq!(body(quoted), quoted);
    }

    #[test]
    fn a_mesh_is_set_aside_and_can_be_read_later() {
        let source = b"#usda 1.0\npoint3f[] points = [(1, 2, .5), # ]\n(4, 5, 6)]\n";
        let normal = normalize(source, Extent::ASSET).unwrap();
        let range = normal.split('"').nth(1).unwrap();
        let numbers = elided_numbers(source, range).unwrap();
        assert_eq!(numbers, [1.0, 2.0, 0.5, 4.0, 5.0, 6.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            cases: 2000,
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn any_text_keeps_its_lines_or_is_refused(
            pieces in prop::collection::vec(prop::sample::select(vec![
                "\n", "\r\n", " ", "//", "/*", "*/", "#", "\"", "\"\"\"", "'", "@", "@@@", "<", ">",
                "(", ")", "[", "]", "{", "}", "\\", ".", "5", "é", "delete", "rel", "custom",
                "int[] a = [", "int[] a.timeSamples = {",
            ]), 0..12),
        ) {
            let source = format!("#usda 1.0\n{}", pieces.concat());
            if let Ok(normal) = normalize(source.as_bytes(), Extent::ASSET) {
                prop_assert_eq!(normal.matches('\n').count(), source.matches('\n').count());
            }
        }
    }
}
