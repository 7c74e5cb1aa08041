//! Collects replacements and new lines, and lays them out in the file's own style.

use std::collections::BTreeMap;

use super::lexer::{Span, comment_end, in_word, line_start};
use super::scan::Block;

/// The indentation of the lines handed to [`Layout`], for each level.
const LEVEL: &str = "    ";

/// Lines that go in at one place.
struct Insertion {
    /// Of the lines' outermost level.
    indent: Vec<u8>,
    lines: Vec<String>,
}

pub struct Layout<'a> {
    pub text: &'a [u8],
    /// One level of this file's indentation.
    unit: &'a [u8],
    replacements: Vec<(Span, Vec<u8>)>,
    insertions: BTreeMap<usize, Insertion>,
}

/// `opening`, then the lines one level in, then `closing`.
pub fn enclose(opening: &str, lines: &[String], closing: &str) -> Vec<String> {
    let inside = lines.iter().map(|line| format!("{LEVEL}{line}"));
    let lines = std::iter::once(opening.to_owned()).chain(inside);
    lines.chain([closing.to_owned()]).collect()
}

fn leading_blanks(line: &[u8]) -> &[u8] {
    let count = line.iter().take_while(|b| b" \t".contains(b)).count();
    &line[..count]
}

impl<'a> Layout<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        // Lines of a comment or of a long string may be aligned in any way; statements are not.
        let is_statement = |line: &&[u8]| {
            let line = line.trim_ascii();
            line.first().is_some_and(u8::is_ascii_lowercase)
                && (line.contains(&b'=') || line.starts_with(b"def ") || line.starts_with(b"over "))
        };
        let statements = text.split(|&b| b == b'\n').filter(is_statement);
        let unit = statements.map(leading_blanks).find(|b| !b.is_empty());
        Self {
            text,
            unit: unit.unwrap_or(LEVEL.as_bytes()),
            replacements: Vec::new(),
            insertions: BTreeMap::new(),
        }
    }

    /// The indentation of the line that holds `offset`.
    pub fn indent_at(&self, offset: usize) -> Vec<u8> {
        leading_blanks(&self.text[line_start(self.text, offset)..]).to_vec()
    }

    /// The indentation inside the bracket before `opening`: that of its first statement if that
    /// has a line of its own, and otherwise one level more than the bracket's line.
    pub fn indent_inside(&self, opening: usize, first: Option<usize>) -> Vec<u8> {
        match first {
            Some(first) if self.text[opening..first].contains(&b'\n') => self.indent_at(first),
            _ => [&self.indent_at(opening), self.unit].concat(),
        }
    }

    pub fn replace(&mut self, span: Span, new: impl Into<Vec<u8>>) {
        let mut new = new.into();
        // `int[]x` needs no blank, but `float x` does.
        let neighbours = [new.last(), self.text.get(span.end)];
        if neighbours.iter().all(|b| b.is_some_and(|&b| in_word(b))) {
            new.push(b' ');
        }
        self.replacements.push((span, new));
    }

    /// Replaces `span` by lines, the first of which goes on where the span starts.
    pub fn replace_by_lines(&mut self, span: Span, indent: &[u8], lines: &[String]) {
        let rendered = self.render(span.start, indent, lines);
        let first_indent = lines.first().map_or(0, |_| indent.len());
        self.replace(span, rendered[first_indent..].trim_ascii_end());
    }

    /// Adds lines below the statement or opening bracket that ends at `end`.
    pub fn add_lines(&mut self, end: usize, indent: Vec<u8>, lines: Vec<String>) {
        let place = self.insertions.entry(self.end_of_remarks(end));
        let insertion = place.or_insert(Insertion {
            indent,
            lines: Vec::new(),
        });
        insertion.lines.extend(lines);
    }

    pub fn append_to(&mut self, block: &Block, lines: Vec<String>) {
        let first = block.statements.first().map(|first| first.span.start);
        let indent = self.indent_inside(block.start, first);
        self.add_lines(block.last_end(), indent, lines);
    }

    /// Skips the semicolons and comments that stay with what ends at `offset`.
    fn end_of_remarks(&self, mut offset: usize) -> usize {
        loop {
            let next = offset + leading_blanks(&self.text[offset..]).len();
            offset = match (self.text.get(next), comment_end(self.text, next)) {
                (_, Some(end)) => end,
                (Some(b';'), _) => next + 1,
                (None | Some(b'\r' | b'\n'), _) => return next,
                _ => return offset,
            };
        }
    }

    /// The line end in use at `offset`; some files mix them.
    fn line_end(&self, offset: usize) -> &'static [u8] {
        let is_newline = |&byte: &u8| byte == b'\n';
        let next = self.text[offset..].iter().position(is_newline);
        let newline = next.map(|at| offset + at);
        match newline.or_else(|| self.text.iter().rposition(is_newline)) {
            Some(at) if self.text[..at].ends_with(b"\r") => b"\r\n",
            _ => b"\n",
        }
    }

    /// Whole lines, each with its line end.
    fn render(&self, offset: usize, indent: &[u8], lines: &[String]) -> Vec<u8> {
        let line_end = self.line_end(offset);
        let mut rendered = Vec::new();
        for line in lines {
            let words = line.trim_start_matches(LEVEL);
            if !words.is_empty() {
                rendered.extend(indent);
                rendered.extend(self.unit.repeat((line.len() - words.len()) / LEVEL.len()));
                rendered.extend(words.as_bytes());
            }
            rendered.extend(line_end);
        }
        rendered
    }

    fn place(&self, offset: usize, insertion: &Insertion) -> (Span, Vec<u8>) {
        let lines = self.render(offset, &insertion.indent, &insertion.lines);
        let line_end = self.line_end(offset);
        let (offset, new) = match &self.text[offset..] {
            [b'\n', ..] => (offset + 1, lines),
            [b'\r', b'\n', ..] => (offset + 2, lines),
            // The line goes on, or the file ends without a line end: break the line here.
            [] => (offset, [line_end, &lines].concat()),
            _ => (offset, [line_end, &lines, &self.indent_at(offset)].concat()),
        };
        (offset..offset, new)
    }

    pub fn finish(mut self) -> Vec<u8> {
        let mut changes = std::mem::take(&mut self.replacements);
        let insertions = self.insertions.iter();
        changes.extend(insertions.map(|(&offset, insertion)| self.place(offset, insertion)));
        changes.sort_by_key(|(span, _)| (span.start, span.end));
        let mut output = Vec::with_capacity(self.text.len());
        let mut copied = 0;
        for (span, new) in changes {
            output.extend(&self.text[copied..span.start]);
            output.extend(new);
            copied = span.end;
        }
        output.extend(&self.text[copied..]);
        output
    }
}
