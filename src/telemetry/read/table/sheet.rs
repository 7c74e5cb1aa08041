//! Lays a binary file's arrays side by side, as the columns of a table.

use super::header::{Header, Pattern, SAMPLE_ROWS};
use super::plan::{CellUse, MAX_LABELS, Plan, Rows};
use super::spelling::{Spelling, words};
use super::title::{Meaning, Title};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::telemetry::mapping::{ColumnKey, DecimalMark, Mapping};
use crate::telemetry::names::folded;
use crate::telemetry::raw::Signal;
use crate::telemetry::read::arrays::{Array, NO_INTEGER, Values};
use crate::telemetry::read::budget::{Budget, reserve};

/// A wider array is an image or a scan.
const MAX_WIDTH: usize = 4096;

pub struct Sheet {
    pub header: Header,
    /// A number that gives the sample rate, by its name, and that rate in Hz.
    pub rate: Option<(String, f64)>,
    columns: Vec<Column>,
    rows: usize,
}

struct Column {
    array: Array,
    width: usize,
    is_list: bool,
    /// From one row to the next, and from one item to the next.
    strides: (usize, usize),
}

impl Column {
    fn new(array: Array, rows: usize) -> std::result::Result<Self, Array> {
        // Gains and names are often saved once for the whole recording.
        let is_constant = matches!(array.values, Values::Texts(_))
            || words(&array.name)
                .iter()
                .any(|word| ["kp", "kd", "kps", "kds"].contains(&word.as_str()));
        let (width, is_list, strides) = match axes(&array)[..] {
            _ if array.values == Values::Unread => return Err(array),
            [count] if count == rows => (1, array.shape.len() > 1 && !is_time(&array), (1, 0)),
            [count, width] if count == rows => (width, true, (width, 1)),
            [width, count] if count == rows => (width, true, (1, rows)),
            [] if is_constant => (1, false, (0, 0)),
            [width] if is_constant => (width, true, (0, 1)),
            _ => return Err(array),
        };
        if !(1..=MAX_WIDTH).contains(&width) {
            return Err(array);
        }
        Ok(Self {
            array,
            width,
            is_list,
            strides,
        })
    }

    fn index(&self, row: usize, item: usize) -> usize {
        row * self.strides.0 + item * self.strides.1
    }

    /// The cell as a CSV file would have it.
    fn text(&self, row: usize) -> String {
        let item = |item: usize| match (&self.array.values, self.index(row, item)) {
            (Values::Texts(texts), index) => texts[index].clone(),
            (Values::Integers(values), index) if values[index] != NO_INTEGER => {
                values[index].to_string()
            }
            (values, index) => values.number(index).unwrap_or(f64::NAN).to_string(),
        };
        if !self.is_list {
            return item(0);
        }
        let mut items: Vec<String> = (0..self.width).map(item).collect();
        if matches!(self.array.values, Values::Texts(_)) {
            items.retain(|text| !text.is_empty());
            items
                .iter_mut()
                .for_each(|text| *text = format!("'{text}'"));
        }
        format!("[{}]", items.join(", "))
    }
}

/// The shape without its axes of one value, such as a simulator's single environment.
fn axes(array: &Array) -> Vec<usize> {
    array
        .shape
        .iter()
        .copied()
        .filter(|&size| size != 1)
        .collect()
}

fn is_time(array: &Array) -> bool {
    let field = array.name.rsplit(['.', '/']).next().unwrap_or_default();
    matches!(Title::parse(field).meaning, Meaning::Time { .. })
}

fn describe(array: &Array) -> String {
    let sizes: Vec<String> = array.shape.iter().map(usize::to_string).collect();
    match sizes.is_empty() {
        true => format!("`{}`", array.name),
        false => format!("`{}` ({})", array.name, sizes.join(" × ")),
    }
}

fn rate(array: &Array) -> Option<f64> {
    let value = array.values.number(0).filter(|_| axes(array).is_empty())?;
    let rate = match folded(&array.name).as_str() {
        "dt" => 1.0 / value,
        "fps" | "ratehz" => value,
        _ => return None,
    };
    (1e-9..=1e9).contains(&rate).then_some(rate)
}

impl Sheet {
    pub fn new(
        arrays: Vec<Array>,
        mapping: &Mapping,
        time_key: Option<&ColumnKey>,
    ) -> Result<Self> {
        let is_keyed =
            |array: &Array| matches!(time_key, Some(ColumnKey::Name(name)) if *name == array.name);
        let longest = |pick: &dyn Fn(&Array) -> bool| {
            let readable = arrays
                .iter()
                .filter(|array| array.values != Values::Unread && pick(array));
            readable.flat_map(axes).max()
        };
        let rows = longest(&is_keyed)
            .or_else(|| longest(&is_time))
            .or_else(|| longest(&|_| true));
        let is_lone = matches!(&arrays[..], [array] if array.name.is_empty());
        let Some(rows @ 2..) = rows.filter(|_| !is_lone) else {
            let message = format!(
                "the file holds no named series of numbers, only [{}]",
                name_list(arrays.iter().map(describe))
            );
            return Diagnostic::error(Code::NoRecording, message)
                .remedy("save a dictionary of arrays, each of the shape (times) or (times, joints)")
                .fail();
        };
        let mut sheet = Self {
            header: Header::default(),
            rate: None,
            columns: Vec::new(),
            rows,
        };
        sheet.header.is_binary = true;
        let mut left_out = Vec::new();
        for array in arrays {
            match (rate(&array), array) {
                (Some(rate), array) if sheet.rate.is_none() => {
                    sheet.rate = Some((array.name, rate))
                }
                (_, array) => match Column::new(array, rows) {
                    Ok(column) => sheet.add(column),
                    Err(array) => left_out.push(array),
                },
            }
        }
        let is_needed = |array: &&Array| {
            let signal = Spelling::parse(&array.name).map(|spelling| spelling.signal);
            let is_series = array.shape.iter().any(|&size| size > rows / 2);
            is_series
                && matches!(signal, Some(Signal::Position | Signal::Command))
                && mapping.column_key().is_none()
        };
        if let Some(array) = left_out
            .iter()
            .find(is_needed)
            .or(left_out.first().filter(|_| sheet.columns.is_empty()))
        {
            let message = format!(
                "{} is not one row of joints for each of the {rows} times",
                describe(array)
            );
            return Diagnostic::error(Code::Shape, message)
                .remedy("save it with the shape (times, joints), and for one environment; or list the arrays to read in a mapping")
                .fail();
        }
        sheet.header.left_out = left_out.iter().map(describe).collect();
        Ok(sheet)
    }

    fn add(&mut self, column: Column) {
        let header = &mut self.header;
        header.titles.push(match column.array.time_unit {
            Some(unit) => format!("{} ({})", column.array.name, unit.name()),
            None => column.array.name.clone(),
        });
        let count = if column.is_list || column.strides.0 == 0 {
            1
        } else {
            self.rows.min(SAMPLE_ROWS)
        };
        let sample: Vec<String> = (0..count).map(|row| column.text(row)).collect();
        let sample: Vec<&str> = sample.iter().map(String::as_str).collect();
        let example = sample.iter().find(|cell| !["", "NaN"].contains(cell));
        header
            .examples
            .push(match (&column.array.values, column.is_list) {
                (Values::Floats(_) | Values::Integers(_), true) => {
                    format!("[{}]", vec!["0"; column.width].join(", "))
                }
                _ => example.copied().unwrap_or_default().to_owned(),
            });
        header
            .patterns
            .push(Pattern::of(&sample, Some(DecimalMark::Point)));
        header
            .widths
            .push(if matches!(column.array.values, Values::Texts(_)) {
                1
            } else {
                column.width
            });
        self.columns.push(column);
    }

    pub fn read(&self, plan: &Plan, budget: &Budget) -> Result<Rows> {
        budget.spend((8 * plan.outputs).saturating_mul(self.rows) as u64)?;
        let mut rows = Rows {
            columns: vec![Vec::new(); plan.outputs],
            lines: (1..=self.rows as u32).collect(),
            ..Rows::default()
        };
        for (cell, (usage, column)) in plan.uses.iter().zip(&self.columns).enumerate() {
            let title = self.header.describe(cell);
            let (count, problem) = match usage {
                CellUse::Skip => continue,
                CellUse::Time { .. } => (1, "is not one time".to_owned()),
                CellUse::Values { count, .. } => (*count, "is not a number".to_owned()),
                CellUse::Label { .. } => (
                    1,
                    format!("is one of more than {MAX_LABELS} different names"),
                ),
            };
            if let Some(row) = column.array.short_row.filter(|_| !plan.has_labels()) {
                let message = format!(
                    "{title} has fewer values in this row than the {} of others",
                    column.width
                );
                return Diagnostic::error(Code::Shape, message)
                    .line(row + 1)
                    .remedy("give every row the same joints, or add a column `name` that lists each row's")
                    .fail();
            }
            for (item, out) in rows.columns[plan.output(cell)..][..count]
                .iter_mut()
                .enumerate()
            {
                reserve(out, self.rows)?;
                for row in 0..self.rows {
                    let index = column.index(row, item);
                    let value = match (usage, &column.array.values) {
                        (CellUse::Label { .. }, _) if column.strides.0 == 0 && row > 0 => {
                            Some(out[0])
                        }
                        (CellUse::Label { .. }, _) => rows.labels.number(&column.text(row)),
                        (CellUse::Time { .. }, _) if column.width > 1 => None,
                        (CellUse::Time { .. }, Values::Texts(texts)) => {
                            plan.stamps.read(&texts[index], None)
                        }
                        (CellUse::Time { .. }, Values::Integers(stamps))
                            if stamps[index] != NO_INTEGER =>
                        {
                            Some(stamps[index].saturating_sub(plan.stamps.origin) as f64)
                        }
                        (CellUse::Time { .. }, values) => values
                            .number(index)
                            .map(|time| time - plan.stamps.origin as f64),
                        (_, values) => values.number(index),
                    };
                    let Some(value) = value else {
                        return Diagnostic::error(
                            Code::Shape,
                            format!("this row of {title} {problem}"),
                        )
                        .line(row + 1)
                        .remedy("save it as plain numbers, or list the arrays to read in a mapping")
                        .fail();
                    };
                    out.push(value);
                }
            }
        }
        Ok(rows)
    }
}
