//! Works out from a table's first rows how it is written, and where its numbers start.

use std::borrow::Cow;

use super::cells::{self, SEPARATORS};
use super::header::{Header, Pattern, SAMPLE_ROWS};
use super::stamp::Stamps;
use super::text::{Record, records};
use super::title::is_unit;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::document::decode;
use crate::telemetry::mapping::DecimalMark;

pub struct Head {
    pub separator: char,
    /// `None` while no number has shown it.
    pub mark: Option<DecimalMark>,
    pub header: Header,
    /// Where the rows begin in the first block: byte, and line from 0.
    pub start: (usize, usize),
}

struct Row<'a> {
    record: Record<'a>,
    cells: Vec<Cow<'a, str>>,
    /// Numbers and times, counting each item of a vector.
    numbers: usize,
    filled: usize,
}

impl<'a> Row<'a> {
    fn new(record: Record<'a>, line: &'a str, separator: char) -> Self {
        let cells = cells::split(line, separator);
        let count = |cell: &Cow<str>| match cells::width(cell) {
            0 => usize::from(Stamps::like(cell, None).is_some()),
            width => width,
        };
        Self {
            record,
            numbers: cells.iter().map(count).sum(),
            filled: cells.iter().filter(|cell| !cell.is_empty()).count(),
            cells,
        }
    }
}

fn not_a_table(cause: &str) -> Diagnostic {
    Diagnostic::error(Code::Csv, cause).remedy(
        "write a header `time,<joint>.position,…` and then one row of numbers for each sample",
    )
}

impl Head {
    pub fn sniff(block: &[u8], declared_mark: Option<DecimalMark>) -> Result<Self> {
        let is_control = |byte: &&u8| **byte < 9;
        if block.iter().take(1024).filter(is_control).count() > 4 {
            return Diagnostic::error(
                Code::UnsupportedFormat,
                "this is neither text, nor arrays, nor a ROS 2 bag, nor a LeRobot dataset",
            )
            .remedy("name a CSV file, an .npz, .parquet, .pt, .mcap or .db3 file, or the folder of a bag or dataset")
            .fail();
        }
        let (mut lines, mut comments) = (Vec::new(), Vec::new());
        for record in records(block) {
            let line = decode(record.bytes);
            if let Some(text) = cells::comment(&line) {
                comments.push((record, text.to_owned()));
            } else if !line.trim().is_empty() {
                lines.push((record, line));
            }
            if lines.len() == SAMPLE_ROWS {
                break;
            }
        }
        if lines.is_empty() {
            return not_a_table("the file is empty").fail();
        }
        let separator = choose_separator(&lines);
        let rows: Vec<Row> = lines
            .iter()
            .map(|(record, line)| Row::new(*record, line, separator))
            .collect();

        // Lines above the header may hold numbers too, but fewer than the rows do.
        let mut shapes: Vec<_> = rows
            .iter()
            .filter(|row| row.numbers > 0)
            .map(|row| (row.filled, row.cells.len()))
            .collect();
        shapes.sort_unstable();
        let Some(&(usual_filled, usual_cells)) = shapes.get(shapes.len() / 2) else {
            return not_a_table("the file has no rows of numbers")
                .line(rows[0].record.line + 1)
                .fail();
        };
        let is_sample = |row: &Row| {
            row.numbers >= 2 && row.cells.len() >= usual_cells && 2 * row.filled > usual_filled
        };
        let first = rows
            .iter()
            .position(is_sample)
            .or_else(|| rows.iter().position(|row| row.numbers > 0))
            .unwrap_or(0);
        let is_text = |row: &Row| {
            row.numbers == 0
                && row.filled >= usual_filled.min(2)
                && 2 * row.filled > usual_filled
                && !row.cells.iter().all(|c| cells::is_missing(c))
        };
        let is_units = |row: &Row| {
            row.cells
                .iter()
                .all(|cell| cell.is_empty() || is_unit(cell))
        };
        let header = rows[..first]
            .iter()
            .rposition(|row| is_text(row) && !is_units(row));

        let (mut titles, mut title_line, mut first_row) = (Vec::new(), 0, first);
        if let Some(header) = header {
            titles = rows[header]
                .cells
                .iter()
                .map(|cell| cell.to_string())
                .collect();
            (title_line, first_row) = (rows[header].record.line + 1, header + 1);
            let units = &rows[first_row];
            if units.numbers == 0 && units.filled > 0 && is_units(units) {
                for (title, unit) in titles
                    .iter_mut()
                    .zip(&units.cells)
                    .filter(|(_, unit)| !cells::is_missing(unit))
                {
                    *title += &format!(" ({})", unit.trim_matches(['(', ')', '[', ']']));
                }
                first_row += 1;
            }
        } else {
            // NumPy writes its header as a comment.
            let above = comments
                .iter()
                .rev()
                .filter(|(record, _)| record.line < rows[first].record.line);
            let mut candidates = above.map(|(record, text)| Row::new(*record, text, separator));
            if let Some(row) = candidates
                .find(|row| row.numbers == 0 && row.cells.len() == rows[first].cells.len())
            {
                titles = row.cells.iter().map(|cell| cell.to_string()).collect();
                title_line = row.record.line + 1;
            }
        }
        let rows = &rows[first_row..];
        let column = |index: usize| {
            rows.iter()
                .filter_map(move |row| row.cells.get(index).map(|cell| &cell[..]))
        };
        let mut count = if titles.is_empty() {
            rows[0].cells.len()
        } else {
            titles.len()
        };
        while count > 1
            && titles.get(count - 1).is_none_or(String::is_empty)
            && column(count - 1).all(str::is_empty)
        {
            count -= 1;
        }
        titles.truncate(count);
        let example = |index| {
            let numeric = column(index)
                .find(|cell| cells::width(cell) > 0 || Stamps::like(cell, None).is_some());
            numeric
                .or_else(|| column(index).find(|cell| !cells::is_missing(cell)))
                .unwrap_or_default()
                .to_owned()
        };
        let examples: Vec<String> = (0..count).map(example).collect();
        let votes = rows
            .iter()
            .flat_map(|row| &row.cells)
            .filter_map(|cell| cells::evident_mark(cell));
        let lead: i64 = votes
            .map(|mark| if mark == DecimalMark::Point { 1 } else { -1 })
            .sum();
        let evident = (lead != 0).then_some(if lead > 0 {
            DecimalMark::Point
        } else {
            DecimalMark::Comma
        });
        let mark = declared_mark.or(evident);
        // Rows that list their joints' names may each have another number of them.
        let has_names = (examples.iter()).any(|cell| {
            cell.starts_with('[') && cells::width(cell) == 0 && !cells::names(cell, true).is_empty()
        });
        let width = |index: usize| match has_names {
            true => column(index).map(cells::width).max().unwrap_or(0),
            false => cells::width(&examples[index]),
        };
        let header = Header {
            titles,
            title_line,
            widths: (0..count).map(|index| width(index).max(1)).collect(),
            patterns: (0..count)
                .map(|index| Pattern::of(&column(index).collect::<Vec<_>>(), mark))
                .collect(),
            examples,
            ..Header::default()
        };
        Ok(Self {
            separator,
            mark,
            header,
            start: (rows[0].record.offset, rows[0].record.line),
        })
    }
}

/// The separator that leaves the largest share of cells as numbers.
fn choose_separator(lines: &[(Record, Cow<str>)]) -> char {
    let score = |separator: char| {
        let rows = lines
            .iter()
            .rev()
            .take(50)
            .map(|(_, line)| cells::split(line, separator));
        let (mut numeric, mut filled) = (0, 0);
        for row in rows.filter(|row| row.len() > 1) {
            for cell in row.iter().filter(|cell| !cells::is_missing(cell)) {
                // A row cut at the wrong mark falls into pieces that could pass for vectors.
                let is_vector = cell.ends_with([']', ')', '}'])
                    || !cell.contains([';', '\t', '|']) && separator != ' ';
                let is_numeric = Stamps::like(cell, Some(DecimalMark::Point)).is_some();
                numeric += if is_numeric {
                    4
                } else {
                    3 * usize::from(is_vector && cells::width(cell) > 0)
                };
                filled += 4;
            }
        }
        let splits = lines
            .iter()
            .rev()
            .take(50)
            .filter(|(_, line)| line.contains(separator))
            .count();
        numeric as f64 / f64::from(filled.max(1)) * splits as f64
    };
    let scores = SEPARATORS
        .into_iter()
        .rev()
        .map(|separator| (score(separator), separator));
    scores
        .filter(|(score, _)| *score > 0.0)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or(',', |(_, separator)| separator)
}
