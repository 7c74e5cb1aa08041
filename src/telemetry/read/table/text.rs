//! A table's bytes, unpacked and decoded, in blocks of whole records.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use memchr::{memchr, memchr2, memrchr};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::document::splittable;
use crate::roots;
use crate::telemetry::read::budget::{Budget, Meter};
use crate::telemetry::read::source::ZSTD_MAGIC;

const BLOCK_BYTES: usize = 1 << 20;
const MAX_RECORD_BYTES: usize = 4 << 20;

type Reader = Box<dyn Read + Send>;

pub struct Text {
    path: PathBuf,
    reader: Reader,
    pub budget: Budget,
    /// The start of a record that the last block could not finish.
    carry: Vec<u8>,
    /// Lines end in a carriage return alone; known from the first block on.
    bare_returns: Option<bool>,
    /// The compressed stream stopped before its end.
    pub is_cut_short: bool,
}

impl Text {
    pub fn open(path: &Path) -> Result<Self> {
        let input = Meter::default();
        let open = || -> io::Result<Reader> {
            let (start, reader) = peek(Box::new(input.on(roots::open(path)?)))?;
            let reader: Reader = if start.starts_with(b"\x1f\x8b") {
                Box::new(flate2::read::MultiGzDecoder::new(reader))
            } else if start.starts_with(ZSTD_MAGIC) {
                Box::new(zstd::Decoder::new(reader)?)
            } else {
                reader
            };
            let (start, reader) = peek(reader)?;
            Ok(Box::new(splittable(&start, reader)))
        };
        let reader = open().map_err(|error| unreadable(path, &error))?;
        Ok(Self {
            path: path.to_owned(),
            reader,
            budget: Budget::text(&input),
            carry: Vec::new(),
            bare_returns: None,
            is_cut_short: false,
        })
    }

    /// Empty at the end of the file.
    pub fn next_block(&mut self) -> Result<Vec<u8>> {
        let mut block = std::mem::take(&mut self.carry);
        while !self.is_cut_short {
            let start = block.len();
            block.reserve(BLOCK_BYTES);
            match self
                .reader
                .by_ref()
                .take(BLOCK_BYTES as u64)
                .read_to_end(&mut block)
            {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.is_cut_short = true
                }
                Err(error) => return Err(unreadable(&self.path, &error)),
                Ok(_) => {}
            }
            let fresh = &mut block[start..];
            self.budget.spend(fresh.len() as u64)?;
            if *self
                .bare_returns
                .get_or_insert_with(|| memchr(b'\n', fresh).is_none_or(|at| at + 1 == fresh.len()))
            {
                fresh
                    .iter_mut()
                    .filter(|byte| **byte == b'\r')
                    .for_each(|byte| *byte = b'\n');
            }
            if self.is_cut_short {
                // What follows the last line end may stop in the middle of a number.
                block.truncate(whole_records(&block));
            } else if fresh.len() < BLOCK_BYTES {
                break;
            } else if let end @ 1.. = whole_records(&block) {
                self.carry = block.split_off(end);
                break;
            } else if block.len() > MAX_RECORD_BYTES {
                return Diagnostic::error(
                    Code::TooLarge,
                    format!("a row is longer than {} MiB", MAX_RECORD_BYTES >> 20),
                )
                .remedy("check that this is a table, and that every quote in it is closed")
                .fail();
            }
        }
        Ok(block)
    }
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    if error.raw_os_error().is_some() {
        return Error::io("read the recording", path, error);
    }
    Diagnostic::error(
        Code::Damaged,
        format!("cannot unpack the recording: {error}"),
    )
    .file(path)
    .remedy("copy or compress the file again")
    .into()
}

/// The first bytes of a stream, and the whole stream again.
fn peek(mut reader: Reader) -> io::Result<(Vec<u8>, Reader)> {
    let mut start = Vec::new();
    reader.by_ref().take(4).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

/// The length of the part of `bytes` that holds only finished records.
fn whole_records(bytes: &[u8]) -> usize {
    if memchr(b'"', bytes).is_none() {
        return memrchr(b'\n', bytes).map_or(0, |at| at + 1);
    }
    let mut end = 0;
    while let Some((length, _)) = record_end(&bytes[end..]) {
        end += length + 1;
    }
    end
}

/// Where the first record ends, and whether it has a quoted cell, which may hold line ends.
fn record_end(bytes: &[u8]) -> Option<(usize, bool)> {
    if bytes.first() == Some(&b'#') {
        return Some((memchr(b'\n', bytes)?, false));
    }
    let (mut at, mut has_quotes) = (0, false);
    loop {
        at += memchr2(b'\n', b'"', &bytes[at..])?;
        if bytes[at] == b'\n' {
            return Some((at, has_quotes));
        }
        // An inch mark opens nothing. A doubled quote closes and opens again.
        if at == 0 || b",;\t| =\"".contains(&bytes[at - 1]) {
            at += 1 + memchr(b'"', &bytes[at + 1..])?;
            has_quotes = true;
        }
        at += 1;
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Without the line end.
    pub bytes: &'a [u8],
    /// Within the block, from 0.
    pub line: usize,
    /// Where it starts in the block.
    pub offset: usize,
    /// A line end follows it.
    pub is_finished: bool,
}

pub fn records(block: &[u8]) -> impl Iterator<Item = Record<'_>> {
    let (mut offset, mut line) = (0, 0);
    std::iter::from_fn(move || {
        let rest = block.get(offset..).filter(|rest| !rest.is_empty())?;
        // A quote that is never closed spoils only its own line.
        let end = record_end(rest).or_else(|| Some((memchr(b'\n', rest)?, false)));
        let (length, has_quotes) = end.unwrap_or((rest.len(), false));
        let bytes = &rest[..length];
        let record = Record {
            bytes: bytes.strip_suffix(b"\r").unwrap_or(bytes),
            line,
            offset,
            is_finished: end.is_some(),
        };
        offset += length + 1;
        line += 1 + if has_quotes { count_lines(bytes) } else { 0 };
        Some(record)
    })
}

pub fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}
