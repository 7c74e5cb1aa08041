//! What is to be taken from each cell of a row, and what came of it.

use std::collections::HashMap;

use super::layout::{Layout, Owner, TimeColumns};
use super::stamp::{Kind, Stamps};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::telemetry::mapping::DecimalMark;

/// So many different cells may stand in the columns of names.
pub const MAX_LABELS: usize = 10_000;

/// What to do with a cell. Its values go to the output columns from `first` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellUse {
    Skip,
    Time {
        first: usize,
    },
    Values {
        first: usize,
        count: usize,
    },
    /// Its value is the number of its text among the [`Labels`].
    Label {
        first: usize,
    },
}

pub struct Plan {
    pub uses: Vec<CellUse>,
    pub outputs: usize,
    pub stamps: Stamps,
}

impl Plan {
    pub fn new(
        layout: &Layout,
        time: Option<TimeColumns>,
        mark: Option<DecimalMark>,
    ) -> Result<Self> {
        let header = layout.header;
        let remedy = "correct the mapping; indices count from 0";
        let mut plan = Self {
            uses: vec![CellUse::Skip; header.widths.len()],
            outputs: 0,
            stamps: Stamps {
                kind: Kind::Number,
                origin: 0,
            },
        };
        if let Some(TimeColumns { cell, fraction, .. }) = time {
            plan.add(cell, 1, |first| CellUse::Time { first });
            // A column of text is refused at its first row, with that row's line.
            plan.stamps = Stamps::like(&header.examples[cell], mark).unwrap_or(plan.stamps);
            if let Some((cell, _)) = fraction {
                plan.add(cell, 1, |first| CellUse::Values { first, count: 1 });
            }
        }
        for channel in &layout.channels {
            if let Owner::Row { names, .. } = channel.owner {
                for &cell in &layout.name_columns[names].cells {
                    if layout.is_time(cell) {
                        let message = format!(
                            "{} is both the time and the joints' names",
                            header.describe(cell)
                        );
                        return Diagnostic::error(Code::Mapping, message)
                            .remedy(remedy)
                            .fail();
                    }
                    plan.add(cell, 1, |first| CellUse::Label { first });
                }
            }
        }
        for channel in &layout.channels {
            let (cell, column) = (channel.place.cell, &channel.column);
            let count = header.widths[cell];
            plan.add(cell, count, |first| CellUse::Values { first, count });
            let other = match plan.uses[cell] {
                CellUse::Time { .. } => "the time",
                CellUse::Label { .. } => "the joints' names",
                _ => continue,
            };
            let message = format!(
                "{} is both {other} and the {} of `{}`",
                header.describe(cell),
                column.signal.name(),
                column.subject
            );
            return Diagnostic::error(Code::Mapping, message)
                .remedy(remedy)
                .fail();
        }
        Ok(plan)
    }

    fn add(&mut self, cell: usize, count: usize, usage: impl Fn(usize) -> CellUse) {
        if self.uses[cell] == CellUse::Skip {
            self.uses[cell] = usage(self.outputs);
            self.outputs += count;
        }
    }

    /// The output column of a cell's first value.
    pub fn output(&self, cell: usize) -> usize {
        match self.uses[cell] {
            CellUse::Time { first } | CellUse::Values { first, .. } | CellUse::Label { first } => {
                first
            }
            CellUse::Skip => unreachable!("every cell of the layout is planned"),
        }
    }

    /// Where rows name their joints, a row may have fewer of them than others.
    pub fn has_labels(&self) -> bool {
        self.uses
            .iter()
            .any(|usage| matches!(usage, CellUse::Label { .. }))
    }
}

#[derive(Default)]
pub struct Rows {
    pub columns: Vec<Vec<f64>>,
    /// Each row's line, or its number among an array's rows, from 1.
    pub lines: Vec<u32>,
    /// Lines after the last row that are not rows.
    pub footer: Vec<Diagnostic>,
    pub labels: Labels,
}

/// The different texts in the columns of names.
#[derive(Default)]
pub struct Labels {
    numbers: HashMap<String, usize>,
    pub texts: Vec<String>,
}

impl Labels {
    /// `None` once there are too many.
    pub fn number(&mut self, text: &str) -> Option<f64> {
        if !self.numbers.contains_key(text) && self.texts.len() < MAX_LABELS {
            self.numbers.insert(text.to_owned(), self.texts.len());
            self.texts.push(text.to_owned());
        }
        self.numbers.get(text).map(|&number| number as f64)
    }
}
