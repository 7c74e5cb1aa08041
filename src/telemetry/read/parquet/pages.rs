//! Checks what a Parquet column's pages claim to hold, since the library allocates on their word.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use parquet::file::metadata::ColumnChunkMetaData;

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::telemetry::read::budget::Budget;

const MAX_PAGE_BYTES: u64 = 256 << 20;

pub fn check_sizes(file: &File, column: &ColumnChunkMetaData, budget: &Budget) -> Result<()> {
    let wrong = || damaged("a page's header is wrong");
    let start = u64::try_from(
        column
            .dictionary_page_offset()
            .unwrap_or(column.data_page_offset()),
    )
    .map_err(|_| wrong())?;
    let end = start + u64::try_from(column.compressed_size()).map_err(|_| wrong())?;
    let mut thrift = Thrift(BufReader::new(file));
    let mut at = start;
    while at < end {
        let mut page = Page::default();
        thrift
            .0
            .seek(SeekFrom::Start(at))
            .ok()
            .and_then(|_| thrift.members(&mut page, 0))
            .ok_or_else(wrong)?;
        if page.unpacked.max(page.packed) > MAX_PAGE_BYTES {
            return Err(damaged(format!(
                "a page claims {} bytes, and the limit is {} MiB",
                page.unpacked.max(page.packed),
                MAX_PAGE_BYTES >> 20
            )));
        }
        budget.spend(page.unpacked.max(page.values.saturating_mul(8)))?;
        at = thrift.0.stream_position().map_err(damaged)? + page.packed;
    }
    Ok(())
}

#[derive(Default)]
struct Page {
    unpacked: u64,
    packed: u64,
    values: u64,
}

/// As much of Thrift's compact protocol as a page header uses.
struct Thrift<'a>(BufReader<&'a File>);

impl Thrift<'_> {
    fn byte(&mut self) -> Option<u8> {
        let mut byte = [0];
        self.0.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    fn unsigned(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn members(&mut self, page: &mut Page, depth: usize) -> Option<()> {
        let mut field = 0_u64;
        loop {
            let header = self.byte()?;
            if header == 0 {
                return Some(());
            }
            field = match header >> 4 {
                0 => self.unsigned()? / 2,
                step => field + u64::from(step),
            };
            match header & 0xf {
                1 | 2 => {}
                4..=6 => {
                    let zigzag = self.unsigned()?;
                    let size = if zigzag & 1 == 0 {
                        zigzag / 2
                    } else {
                        u64::MAX
                    };
                    match (depth, field) {
                        (0, 2) => page.unpacked = size,
                        (0, 3) => page.packed = size,
                        (1, 1) => page.values = size,
                        _ => {}
                    }
                }
                8 => {
                    let length = self.unsigned()?;
                    self.0
                        .seek_relative(u32::try_from(length).ok()?.into())
                        .ok()?;
                }
                12 if depth < 4 => self.members(page, depth + 1)?,
                _ => return None,
            }
        }
    }
}

pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Diagnostic::error(
        Code::Damaged,
        format!("cannot read the Parquet file: {cause}"),
    )
    .remedy("copy or download it again; if it came by git, run `git lfs pull`")
    .into()
}
