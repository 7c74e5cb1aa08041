//! The tokens of usda text. Whitespace and comments separate them and are never returned.

use std::fmt;
use std::ops::Range;

pub type Span = Range<usize>;

/// Text that cannot be scanned, or a change that it cannot take.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextError {
    pub message: String,
    /// Counted from 1.
    pub line: usize,
    /// In bytes, counted from 1.
    pub column: usize,
}

impl TextError {
    pub fn at(text: &[u8], offset: usize, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            line: 1 + text[..offset].iter().filter(|&&b| b == b'\n').count(),
            column: 1 + offset - line_start(text, offset),
        }
    }
}

impl fmt::Display for TextError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.line, self.column, self.message)
    }
}

pub fn line_start(text: &[u8], offset: usize) -> usize {
    let newline = text[..offset].iter().rposition(|&b| b == b'\n');
    newline.map_or(0, |at| at + 1)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, a name or a number.
    Word,
    String,
    /// `@file@`
    Asset,
    /// `</prim>`
    Path,
    /// A bracket, `=`, `,` or `;`.
    Mark(u8),
    End,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    pub text: &'a [u8],
    /// Where the last token ended.
    pub offset: usize,
}

const MARKS: &[u8] = b"()[]{}=,;";

pub fn in_word(byte: u8) -> bool {
    byte > b' ' && !MARKS.contains(&byte) && !b"\"'@<>#/".contains(&byte)
}

/// Where the comment at `offset` ends, before its line end. `None` if there is no whole comment.
pub fn comment_end(text: &[u8], offset: usize) -> Option<usize> {
    let rest = &text[offset..];
    let length = match rest {
        [b'#', ..] | [b'/', b'/', ..] => {
            let line_end = rest.iter().position(|b| matches!(b, b'\r' | b'\n'));
            line_end.unwrap_or(rest.len())
        }
        [b'/', b'*', inside @ ..] => inside.windows(2).position(|pair| pair == b"*/")? + 4,
        _ => return None,
    };
    Some(offset + length)
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], offset: usize) -> Self {
        Self { text, offset }
    }

    pub fn fail<T>(&self, offset: usize, message: impl Into<String>) -> Result<T, TextError> {
        Err(TextError::at(self.text, offset, message))
    }

    pub fn bytes(&self, token: &Token) -> &'a [u8] {
        &self.text[token.span.clone()]
    }

    pub fn peek(&self) -> Result<Token, TextError> {
        self.clone().take()
    }

    pub fn take(&mut self) -> Result<Token, TextError> {
        let start = self.skip_blanks();
        let rest = &self.text[start..];
        let (kind, length) = match rest {
            [] => (Kind::End, 0),
            [b'"', b'"', b'"', ..] | [b'\'', b'\'', b'\'', ..] => {
                (Kind::String, self.enclosed(start, &rest[..3], "string")?)
            }
            [b'"' | b'\'', ..] => (Kind::String, self.enclosed(start, &rest[..1], "string")?),
            [b'@', b'@', b'@', ..] => (Kind::Asset, self.enclosed(start, b"@@@", "asset path")?),
            [b'@', ..] => (Kind::Asset, self.enclosed(start, b"@", "asset path")?),
            [b'<', ..] => (Kind::Path, self.enclosed(start, b">", "path")?),
            [b'/', b'*', ..] => return self.fail(start, "this comment never ends"),
            [mark, ..] if MARKS.contains(mark) => (Kind::Mark(*mark), 1),
            [first, ..] if in_word(*first) => {
                (Kind::Word, rest.iter().take_while(|&&b| in_word(b)).count())
            }
            [other, ..] => {
                return self.fail(start, format!("unexpected `{}`", other.escape_ascii()));
            }
        };
        self.offset = start + length;
        Ok(Token {
            kind,
            span: start..self.offset,
        })
    }

    /// Takes the next token if it is of this kind.
    pub fn take_if(&mut self, kind: Kind) -> Result<Option<Token>, TextError> {
        let token = self.peek()?;
        if token.kind != kind {
            return Ok(None);
        }
        self.offset = token.span.end;
        Ok(Some(token))
    }

    pub fn expect(&mut self, kind: Kind, what: &str) -> Result<Token, TextError> {
        let token = self.take()?;
        if token.kind != kind {
            return self.fail(token.span.start, format!("expected {what}"));
        }
        Ok(token)
    }

    fn skip_blanks(&self) -> usize {
        let mut at = self.offset;
        loop {
            if self.text.get(at).is_some_and(u8::is_ascii_whitespace) {
                at += 1;
            } else if let Some(end) = comment_end(self.text, at) {
                at = end;
            } else {
                return at;
            }
        }
    }

    /// The length of the token at `start`, whose opening is as long as its `closing`.
    fn enclosed(&self, start: usize, closing: &[u8], what: &str) -> Result<usize, TextError> {
        let is_string = matches!(closing[0], b'"' | b'\'');
        let mut at = start + closing.len();
        loop {
            let rest = &self.text[at..];
            at += match rest {
                _ if rest.starts_with(closing) => {
                    // An asset path may itself end in one or two `@`.
                    let more = rest[closing.len()..].iter().take_while(|&&b| b == b'@');
                    let extra = if closing == b"@@@" { more.count() } else { 0 };
                    return Ok(at + closing.len() + extra.min(2) - start);
                }
                [b'\\', _, ..] if is_string => 2,
                [b'\\', b'@', b'@', b'@', ..] if closing == b"@@@" => 4,
                [b'\n', ..] if !is_string || closing.len() == 1 => break,
                [_, ..] => 1,
                [] => break,
            };
        }
        self.fail(start, format!("this {what} never ends"))
    }
}

/// The tokens in a span that was scanned before.
pub fn tokens(text: &[u8], span: Span) -> impl Iterator<Item = Token> {
    let mut lexer = Lexer::new(&text[..span.end], span.start);
    std::iter::from_fn(move || lexer.take().ok().filter(|token| token.kind != Kind::End))
}

/// What a word or a string says. Escapes stay as written: no name that we look for needs one.
pub fn content(text: &[u8], token: &Token) -> String {
    let bytes = &text[token.span.clone()];
    let quotes = match (token.kind, bytes) {
        (Kind::String, [a, b, c, _, _, _, ..]) if a == b && b == c => 3,
        (Kind::String, _) => 1,
        _ => 0,
    };
    String::from_utf8_lossy(&bytes[quotes..bytes.len() - quotes]).into_owned()
}
