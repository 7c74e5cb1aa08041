//! What a table's titles and first rows show of its columns, whether it is text or binary.

use super::cells;
use crate::telemetry::mapping::DecimalMark;

/// So many rows are looked at.
pub const SAMPLE_ROWS: usize = 1000;

#[derive(Default)]
pub struct Header {
    /// Empty when there is no header.
    pub titles: Vec<String>,
    /// From 1, or 0 where the titles stand on no line.
    pub title_line: usize,
    /// For each column, the first cell that holds a number, or else the first that holds text.
    pub examples: Vec<String>,
    /// For each column, how many numbers a cell holds.
    pub widths: Vec<usize>,
    pub patterns: Vec<Pattern>,
    /// The columns are arrays, whose order means nothing.
    pub is_binary: bool,
    /// The arrays that have no row for each time, with their shapes.
    pub left_out: Vec<String>,
}

/// How a column's first cells go on.
#[derive(Clone, Copy, Default)]
pub struct Pattern {
    /// It has numbers, and all of them are whole.
    pub is_whole: bool,
    /// They take turns, as the joints do in a table with a row for each.
    pub takes_turns: bool,
}

impl Pattern {
    pub fn of(column: &[&str], mark: Option<DecimalMark>) -> Self {
        let mut numbers = (column.iter())
            .filter_map(|cell| cells::number(cell, mark).filter(|number| number.is_finite()))
            .peekable();
        Self {
            is_whole: numbers.peek().is_some() && numbers.all(|number| number.fract() == 0.0),
            takes_turns: matches!(column, [first, second, rest @ ..] if first != second && rest.contains(first)),
        }
    }
}

impl Header {
    /// How a message names a column.
    pub fn describe(&self, index: usize) -> String {
        match self.titles.get(index).filter(|title| !title.is_empty()) {
            Some(title) => format!("`{title}`"),
            None => format!("column {} (index {index})", index + 1),
        }
    }

    /// Whether a column's cells hold vectors, be they of one value.
    pub fn is_list(&self, index: usize) -> bool {
        self.widths[index] > 1 || self.examples[index].contains('[')
    }

    pub fn has_numbers(&self, index: usize) -> bool {
        cells::width(&self.examples[index]) > 0
    }
}
