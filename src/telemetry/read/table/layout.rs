//! Finds a table's columns, by their titles or by the mapping.

use super::head::Head;
use super::title::{Meaning, Title};
use crate::diagnostic::{Diagnostic, Result, name_list};

use crate::diagnostic::Code;
use crate::telemetry::mapping::{ColumnKey, Mapping};
use crate::telemetry::names::{folded, suggest_mapping, yaml_name};
use crate::telemetry::raw::{Column, Signal};

/// One number in each row: a column, and an item of the vector in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub cell: usize,
    pub item: usize,
}

pub struct Layout<'a> {
    pub head: &'a Head,
    pub mapping: &'a Mapping,
    pub titles: Vec<Title>,
    /// `None` when the mapping gives a rate.
    pub time: Option<usize>,
    pub channels: Vec<(Place, Column)>,
}

impl<'a> Layout<'a> {
    pub fn new(head: &'a Head, mapping: &'a Mapping, time_key: Option<&ColumnKey>) -> Result<Self> {
        let title = |index| Title::parse(head.titles.get(index).map_or("", String::as_str));
        let titles = (0..head.widths.len()).map(title).collect();
        let mut layout = Self {
            head,
            mapping,
            titles,
            time: None,
            channels: Vec::new(),
        };
        layout.time = layout.find_time(time_key)?;
        Ok(layout)
    }

    pub(super) fn fault(&self, code: Code, message: String) -> Diagnostic {
        let mut fault = Diagnostic::error(code, message);
        fault.line = Some(self.head.title_line).filter(|line| *line > 0);
        fault
    }

    pub(super) fn inventory(&self) -> String {
        match self.head.titles.len() {
            0 => format!("it has {} columns and no header", self.head.widths.len()),
            _ => format!("its columns are {}", name_list(&self.head.titles)),
        }
    }

    fn find(&self, key: &ColumnKey) -> Result<usize> {
        let all = || 0..self.head.widths.len();
        let (found, wanted): (Vec<usize>, _) = match key {
            ColumnKey::Index(index) => (
                all().filter(|own| own == index).collect(),
                format!("with index {index}"),
            ),
            ColumnKey::Name(name) => {
                let tests: [&dyn Fn(usize) -> bool; 3] = [
                    &|index| self.head.titles[index] == *name,
                    &|index| folded(&self.head.titles[index]) == folded(name),
                    &|index| folded(&self.titles[index].name) == folded(name),
                ];
                let mut matches = tests.iter().map(|test| {
                    (0..self.head.titles.len())
                        .filter(|&index| test(index))
                        .collect::<Vec<_>>()
                });
                (
                    matches.find(|found| !found.is_empty()).unwrap_or_default(),
                    format!("`{name}`"),
                )
            }
        };
        match found[..] {
            [index] => Ok(index),
            [] => self
                .fault(
                    Code::MissingColumn,
                    format!("the table has no column {wanted}; {}", self.inventory()),
                )
                .remedy("give the mapping a column's name, or its index from 0")
                .fail(),
            _ => self
                .fault(Code::Csv, format!("the table has several columns {wanted}"))
                .remedy("give the mapping the index, from 0, of the one that is meant")
                .fail(),
        }
    }

    fn find_time(&self, key: Option<&ColumnKey>) -> Result<Option<usize>> {
        match key.map(|key| self.find(key)) {
            // Isaac Sim's maps spell out this default whatever the column is called.
            Some(Err(_)) if key == Some(&ColumnKey::Name("time".to_owned())) => {}
            Some(found) => return found.map(Some),
            None => {}
        }
        let ranked =
            self.titles
                .iter()
                .enumerate()
                .filter_map(|(index, title)| match title.meaning {
                    Meaning::Time { rank } => Some((rank, index)),
                    _ => None,
                });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        let first_is_spare = self.titles[0].meaning == Meaning::Unknown
            && (self.mapping.position_columns.iter())
                .all(|key| self.find(key).is_ok_and(|index| index > 0));
        let rest_are_known = self.titles[1..]
            .iter()
            .all(|title| title.signal().is_some() || title.name.is_empty());
        match ranked[..] {
            [(rank, _), (next, index), ..] if rank == next => self.fault(Code::Csv, format!("the table has two columns {}", self.head.describe(index)))
                .column(index + 1)
                .remedy("remove one, or give the index of the right one as `time_column` in a mapping")
                .fail(),
            [(_, index), ..] => Ok(Some(index)),
            [] if self.mapping.rate_hz.is_some() => Ok(None),
            [] if first_is_spare && rest_are_known => Ok(Some(0)),
            [] => self.fault(Code::MissingColumn, format!("the table has no `time` column; {}", self.inventory()))
                .remedy(suggest_mapping("complete this, with `rate_hz` in place of `time_column` if no time was recorded", self.starter()))
                .fail(),
        }
    }

    /// A mapping to start from.
    pub(super) fn starter(&self) -> Vec<String> {
        let key = |index: usize| {
            self.head
                .titles
                .get(index)
                .filter(|t| !t.is_empty())
                .map_or(index.to_string(), |title| yaml_name(title))
        };
        let time = self.time.unwrap_or(0);
        let mut positions: Vec<usize> = self
            .with_signal(Signal::Position)
            .iter()
            .map(|place| place.cell)
            .collect();
        positions.dedup();
        if positions.is_empty() {
            positions = (0..self.titles.len())
                .filter(|&index| {
                    index != time && super::cells::width(&self.head.examples[index]) > 0
                })
                .collect();
        }
        vec![
            format!("time_column: {}", key(time)),
            format!(
                "position_columns: [{}]",
                positions
                    .into_iter()
                    .map(key)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            "velocity_columns: []".to_owned(),
            "command_columns: []".to_owned(),
            "joint_names: []  # the asset's name for each position".to_owned(),
        ]
    }

    pub(super) fn places(&self, cells: impl IntoIterator<Item = usize>) -> Vec<Place> {
        let items = |cell| (0..self.head.widths[cell]).map(move |item| Place { cell, item });
        cells.into_iter().flat_map(items).collect()
    }

    pub(super) fn mapped(&self, keys: &[ColumnKey]) -> Result<Vec<Place>> {
        Ok(self.places(
            keys.iter()
                .map(|key| self.find(key))
                .collect::<Result<Vec<_>>>()?,
        ))
    }

    pub(super) fn with_signal(&self, signal: Signal) -> Vec<Place> {
        self.places(
            (0..self.titles.len()).filter(|&cell| {
                self.titles[cell].signal() == Some(signal) && Some(cell) != self.time
            }),
        )
    }
}
