//! Reads a table's rows into columns, several blocks at a time.

use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::cells;
use super::head::Head;
use super::plan::{CellUse, Labels, MAX_LABELS, Plan, Rows};
use super::stamp::Kind;
use super::text::{Record, Text, count_lines, records};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::decode;
use crate::telemetry::mapping::DecimalMark;
use crate::telemetry::read::budget::{Budget, reserve};

/// So many lines of text may follow the last row.
const MAX_FOOTER_LINES: usize = 20;

pub struct Parser<'a> {
    head: &'a Head,
    plan: &'a Plan,
    labels: Mutex<Labels>,
}

/// The rows of one block, one after another, with lines counted from its start.
#[derive(Default)]
struct Block {
    values: Vec<f64>,
    lines: Vec<u32>,
    line_count: usize,
    footer: Vec<Diagnostic>,
    fault: Option<Diagnostic>,
}

enum Outcome {
    Row,
    Nothing,
    /// Harmless if no row follows.
    Footer(Diagnostic),
    Fault(Diagnostic),
}

impl<'a> Parser<'a> {
    pub fn new(head: &'a Head, plan: &'a Plan) -> Self {
        Self {
            head,
            plan,
            labels: Mutex::default(),
        }
    }

    pub fn read(self, text: &mut Text, first_block: &[u8]) -> Result<Rows> {
        let budget = Budget::kept(&text.budget.input);
        let mut rows = Rows {
            columns: vec![Vec::new(); self.plan.outputs],
            ..Rows::default()
        };
        let mut line = self.head.start.1;
        let mut batch = vec![first_block[self.head.start.0..].to_vec()];
        let mut parsed = Vec::new();
        while !(batch.is_empty() && parsed.is_empty()) {
            let bytes: usize = parsed
                .iter()
                .map(|block: &Block| 8 * block.values.len())
                .sum();
            budget.spend(bytes as u64)?;
            // One thread stores the last batch and reads the next while the others parse.
            let (next, done) = rayon::join(
                || -> Result<Vec<Vec<u8>>> {
                    parsed
                        .drain(..)
                        .try_for_each(|block| self.store(block, &mut rows, &mut line))?;
                    let blocks = (0..8).map(|_| text.next_block());
                    blocks
                        .take_while(|block| !block.as_ref().is_ok_and(Vec::is_empty))
                        .collect()
                },
                || batch.par_iter().map(|block| self.parse(block)).collect(),
            );
            (batch, parsed) = (next?, done);
        }
        rows.labels = self
            .labels
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner);
        Ok(rows)
    }

    fn label(&self, cell: &str) -> Option<f64> {
        self.labels
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .number(cell)
    }

    fn store(&self, block: Block, rows: &mut Rows, first_line: &mut usize) -> Result<()> {
        let start = std::mem::replace(first_line, *first_line + block.line_count);
        let place = |mut finding: Diagnostic| {
            finding.line = finding.line.map(|line| start + line);
            finding
        };
        if !block.lines.is_empty() && !rows.footer.is_empty() {
            return rows.footer.swap_remove(0).fail();
        }
        if let Some(fault) = block.fault {
            return place(fault).fail();
        }
        rows.footer.extend(block.footer.into_iter().map(place));
        if rows.footer.len() > MAX_FOOTER_LINES {
            return rows.footer.swap_remove(0).fail();
        }
        reserve(&mut rows.lines, block.lines.len())?;
        rows.lines.extend(
            block
                .lines
                .iter()
                .map(|line| line.saturating_add(start as u32)),
        );
        for (index, column) in rows.columns.iter_mut().enumerate() {
            reserve(column, block.lines.len())?;
            column.extend(
                block
                    .values
                    .chunks_exact(self.plan.outputs)
                    .map(|row| row[index]),
            );
        }
        Ok(())
    }

    fn parse(&self, bytes: &[u8]) -> Block {
        let mut block = Block {
            line_count: count_lines(bytes),
            ..Block::default()
        };
        let (mut row, mut scratch) = (vec![0.0; self.plan.outputs], Vec::new());
        for record in records(bytes).filter(|record| !record.bytes.is_empty()) {
            let outcome = match self.parse_plain(record.bytes, &mut row, &mut scratch) {
                Some(()) => Outcome::Row,
                None => self.parse_any(record, &mut row),
            };
            match outcome {
                Outcome::Nothing => {}
                Outcome::Row if block.footer.is_empty() => {
                    block.values.extend_from_slice(&row);
                    block.lines.push(record.line as u32 + 1);
                }
                Outcome::Footer(finding) if block.footer.len() < MAX_FOOTER_LINES => {
                    block.footer.push(finding.line(record.line + 1))
                }
                Outcome::Fault(fault) if block.footer.is_empty() => {
                    block.fault = Some(fault.line(record.line + 1))
                }
                _ => block.fault = block.footer.first().cloned(),
            }
            if block.fault.is_some() {
                break;
            }
        }
        block
    }

    /// The quick way, for a row of bare numbers.
    fn parse_plain<'b>(
        &self,
        mut rest: &'b [u8],
        row: &mut [f64],
        scratch: &'b mut Vec<u8>,
    ) -> Option<()> {
        let separator = self.head.separator as u8;
        if self.head.mark == Some(DecimalMark::Comma) {
            if separator == b',' || rest.contains(&b'.') {
                return None;
            }
            scratch.clear();
            scratch.extend(
                rest.iter()
                    .map(|&byte| if byte == b',' { b'.' } else { byte }),
            );
            rest = scratch;
        }
        for (index, usage) in self.plan.uses.iter().enumerate() {
            if index > 0 {
                rest = rest.strip_prefix(&[separator])?;
            }
            while let [b' ', after @ ..] = rest {
                rest = after;
            }
            let cell_end = || memchr::memchr(separator, rest).unwrap_or(rest.len());
            let length = match *usage {
                CellUse::Time { first }
                    if self.plan.stamps.kind != Kind::Number || self.plan.stamps.origin != 0 =>
                {
                    let cell = std::str::from_utf8(&rest[..cell_end()])
                        .ok()
                        .filter(|cell| !cell.is_empty())?;
                    row[first] = self.plan.stamps.read(cell, None)?;
                    cell.len()
                }
                CellUse::Time { first } | CellUse::Values { first, count: 1 } => {
                    let (value, length) = fast_float2::parse_partial(rest).ok()?;
                    row[first] = value;
                    length
                }
                CellUse::Skip => Some(cell_end())
                    .filter(|&end| !rest[..end].iter().any(|byte| b"\"#[(/".contains(byte)))?,
                CellUse::Label { first } => {
                    let cell = &rest[..cell_end()];
                    let is_bare = cell
                        .iter()
                        .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
                    row[first] = self.label(
                        std::str::from_utf8(cell)
                            .ok()
                            .filter(|cell| is_bare && !cell.is_empty())?,
                    )?;
                    cell.len()
                }
                CellUse::Values { .. } => return None,
            };
            rest = &rest[length..];
        }
        rest.iter()
            .all(|&byte| byte == separator || byte == b' ')
            .then_some(())
    }

    fn parse_any(&self, record: Record, row: &mut [f64]) -> Outcome {
        let line = decode(record.bytes);
        let cells = cells::split(&line, self.head.separator);
        let titles = &self.head.header.titles;
        // Logs that were joined repeat their header.
        let is_header = !titles.is_empty()
            && cells.len() >= titles.len()
            && titles.iter().zip(&cells).all(|(title, cell)| title == cell);
        if cells::comment(&line).is_some() || is_header || cells.iter().all(|cell| cell.is_empty())
        {
            return Outcome::Nothing;
        }
        let expected = self.plan.uses.len();
        if cells.len() < expected || cells[expected..].iter().any(|cell| !cell.is_empty()) {
            let is_short = cells.len() < expected;
            let fault = Diagnostic::error(
                Code::Csv,
                format!(
                    "the row has {} cells, and the table has {expected} columns",
                    cells.len()
                ),
            );
            return match is_short {
                true => Outcome::Footer(fault.remedy("complete the row or remove it; `#` starts a comment")),
                false => Outcome::Fault(fault.remedy("put quotes around cells that hold the separator, such as numbers with a decimal comma")),
            };
        }
        let mut items = Vec::new();
        for (index, (usage, cell)) in self.plan.uses.iter().zip(&cells).enumerate() {
            let mark = self.head.mark;
            let read = match *usage {
                CellUse::Skip => Some(()),
                CellUse::Label { first } => self.label(cell).map(|number| row[first] = number),
                CellUse::Time { first } => self
                    .plan
                    .stamps
                    .read(cell, mark)
                    .map(|time| row[first] = time),
                CellUse::Values { first, count } => {
                    items.clear();
                    let out = &mut row[first..first + count];
                    match cells::number(cell, mark) {
                        Some(value) if count == 1 || value.is_nan() => {
                            Some(value).map(|value| out.fill(value))
                        }
                        // A lone number in parentheses is how accountants write a negative one.
                        _ if count == 1 && !cell.contains('[') => None,
                        _ => cells::vector(cell, &mut items).and_then(|()| match items.len() {
                            0 => Some(f64::NAN).map(|missing| out.fill(missing)),
                            length
                                if length == count || length < count && self.plan.has_labels() =>
                            {
                                items.resize(count, f64::NAN);
                                out.copy_from_slice(&items);
                                Some(())
                            }
                            _ => None,
                        }),
                    }
                }
            };
            if read.is_none() {
                let fault = self.bad_cell(index, cell);
                let is_label = matches!(usage, CellUse::Time { .. })
                    && !cell.starts_with(|c: char| c.is_ascii_digit());
                return if is_label
                    || !record.is_finished && index + 1 == expected && is_cut_short(cell)
                {
                    Outcome::Footer(fault)
                } else {
                    Outcome::Fault(fault)
                };
            }
        }
        Outcome::Row
    }

    fn bad_cell(&self, index: usize, cell: &str) -> Diagnostic {
        let shown: String = cell.chars().take(40).flat_map(char::escape_debug).collect();
        let (problem, remedy) = match self.plan.uses[index] {
            CellUse::Label { .. } => (
                format!("is one of more than {MAX_LABELS} different names"),
                "if this column does not name joints, give it another title",
            ),
            CellUse::Values {
                count: count @ 2.., ..
            } => (
                format!("is not a list of {count} numbers"),
                "give every row as many as the first",
            ),
            _ if self.head.mark.is_none()
                && cells::number(cell, Some(DecimalMark::Comma)).is_some() =>
            {
                (
                    "is ambiguous: its comma may mark decimals or thousands".to_owned(),
                    "set `decimal_mark` to `comma` or `point` in a mapping",
                )
            }
            CellUse::Time { .. } => (
                "is not a time like the first row's".to_owned(),
                "write a number, or a date and time as 2025-05-09T18:01:02.125",
            ),
            _ => (
                "is not a number".to_owned(),
                "write a plain number, or leave the cell empty",
            ),
        };
        Diagnostic::error(
            Code::Csv,
            format!(
                "`{shown}` in {} {problem}",
                self.head.header.describe(index)
            ),
        )
        .column(index + 1)
        .remedy(remedy)
    }
}

/// Whether a cell looks like the start of a number or a list.
fn is_cut_short(cell: &str) -> bool {
    cell.bytes()
        .all(|byte| b"0123456789+-.,eE[\" ".contains(&byte))
}
