//! Finds a table's columns, by their titles or by the mapping.

use std::ops::Range;

use super::header::Header;
use super::spelling::{Doubt, resembles_signal, split_index};
use super::title::Title;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::telemetry::mapping::{ColumnKey, Mapping};
use crate::telemetry::names::{folded, yaml_name};
use crate::telemetry::raw::{BodyGroup, Column, Signal};
use crate::telemetry::units::TimeUnit;

/// One number in each row: a column, and an item of the vector in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub cell: usize,
    pub item: usize,
}

#[derive(Clone, Copy)]
pub struct TimeColumns {
    pub cell: usize,
    /// The column of what is left over from whole seconds, and its unit.
    pub fraction: Option<(usize, TimeUnit)>,
    /// The unit that goes with such a table, though its title states none.
    pub unit: Option<TimeUnit>,
}

/// The columns that together name the joints of a row.
pub struct NameColumns {
    pub cells: Vec<usize>,
    /// What their titles share with those of their signals, such as a topic.
    pub prefix: String,
    /// What the other titles call the one joint that they name.
    pub subject: Option<String>,
}

/// What tells whose value a place holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    Title,
    /// In each row, the name at `slot` in the [`NameColumns`] with the index `names`.
    Row {
        names: usize,
        slot: usize,
    },
    /// The joint that follows the position command at `slot`.
    Motion {
        slot: usize,
    },
}

impl Owner {
    pub fn slot(self) -> usize {
        match self {
            Self::Title => 0,
            Self::Row { slot, .. } | Self::Motion { slot } => slot,
        }
    }
}

pub struct Channel {
    pub place: Place,
    pub column: Column,
    pub owner: Owner,
    pub doubt: Doubt,
}

pub struct Layout<'a> {
    pub header: &'a Header,
    pub mapping: &'a Mapping,
    /// This is the second table, whose positions are the commanded ones.
    pub holds_commands: bool,
    pub titles: Vec<Title>,
    /// `None` when a rate is given in their place.
    pub time: Option<TimeColumns>,
    pub name_columns: Vec<NameColumns>,
    pub channels: Vec<Channel>,
    /// The columns that the mapping lists.
    listed: Vec<usize>,
}

impl<'a> Layout<'a> {
    /// Knows each title's plain meaning, and nothing else yet.
    pub fn new(header: &'a Header, mapping: &'a Mapping, holds_commands: bool) -> Self {
        let title = |index| Title::parse(header.titles.get(index).map_or("", String::as_str));
        let mut layout = Self {
            header,
            mapping,
            holds_commands,
            titles: (0..header.widths.len()).map(title).collect(),
            time: None,
            name_columns: Vec::new(),
            channels: Vec::new(),
            listed: Vec::new(),
        };
        let signals = Signal::all_of_joints().chain(BodyGroup::ALL.map(BodyGroup::signal));
        let keys = signals.flat_map(|signal| layout.keys(signal));
        layout.listed = keys.filter_map(|key| layout.find(key).ok()).collect();
        layout
    }

    /// The columns that the mapping lists for a signal, if that is to come from this table.
    pub(super) fn keys(&self, signal: Signal) -> &'a [ColumnKey] {
        let is_in_second = self.mapping.command_file.is_some() && signal.is_held();
        match is_in_second == self.holds_commands {
            true => self.mapping.columns(signal),
            false => &[],
        }
    }

    pub(super) fn cells(&self) -> Range<usize> {
        0..self.titles.len()
    }

    pub(super) fn is_time(&self, cell: usize) -> bool {
        self.time.is_some_and(|time| {
            time.cell == cell || time.fraction.is_some_and(|(own, _)| own == cell)
        })
    }

    /// Whether only its title can give a column a use.
    pub(super) fn is_free(&self, cell: usize) -> bool {
        !self.is_time(cell) && !self.listed.contains(&cell)
    }

    /// Whether the mapping takes this for the name of a joint.
    pub(super) fn is_mapped_name(&self, name: &str) -> bool {
        self.mapping.joints.contains_key(name)
            || self.mapping.joint_names.iter().any(|own| own == name)
    }

    pub(super) fn scales_efforts(&self) -> bool {
        let of_joints = self.mapping.joints.values().map(|joint| joint.effort_scale);
        of_joints
            .chain([self.mapping.effort_scale])
            .any(|scale| scale.is_some())
    }

    pub(super) fn add(
        &mut self,
        place: Place,
        subject: &str,
        signal: Signal,
        requested: bool,
        owner: Owner,
    ) {
        let title = &self.titles[place.cell];
        let column = Column {
            unit: title.unit.clone(),
            ..Column::new(subject, signal, requested)
        };
        self.channels.push(Channel {
            place,
            column,
            owner,
            doubt: title.doubt,
        });
    }

    pub(super) fn fault(&self, code: Code, message: String) -> Diagnostic {
        let mut fault = Diagnostic::error(code, message);
        fault.line = Some(self.header.title_line).filter(|line| *line > 0);
        fault
    }

    pub(super) fn inventory(&self) -> String {
        match self.header.titles.len() {
            0 => format!("it has {} columns and no header", self.header.widths.len()),
            _ if self.header.left_out.is_empty() => {
                format!("its columns are {}", name_list(&self.header.titles))
            }
            _ => format!(
                "its columns are {}, and these have no row for each time: {}",
                name_list(&self.header.titles),
                name_list(&self.header.left_out)
            ),
        }
    }

    pub(super) fn find(&self, key: &ColumnKey) -> Result<usize> {
        let all = || 0..self.header.widths.len();
        let (found, wanted): (Vec<usize>, _) = match key {
            ColumnKey::Index(index) => (
                all().filter(|own| own == index).collect(),
                format!("with index {index}"),
            ),
            ColumnKey::Name(name) => {
                let tests: [&dyn Fn(usize) -> bool; 3] = [
                    &|index| self.header.titles[index] == *name,
                    &|index| folded(&self.header.titles[index]) == folded(name),
                    &|index| folded(&self.titles[index].name) == folded(name),
                ];
                let mut matches = tests.iter().map(|test| {
                    (0..self.header.titles.len())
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

    /// A mapping to start from.
    pub(super) fn starter(&self) -> Vec<String> {
        let key = |index: usize| {
            self.header
                .titles
                .get(index)
                .filter(|t| !t.is_empty())
                .map_or(index.to_string(), |title| yaml_name(title))
        };
        let time = self.time.map_or(0, |time| time.cell);
        // Only the first column of a text is worth offering as the time, and only if it is nothing else.
        let is_timeless =
            self.time.is_none() && (self.header.is_binary || self.titles[0].signal().is_some());
        let time_line = match is_timeless {
            true => "rate_hz:  # samples in a second".to_owned(),
            false => format!("time_column: {}", key(time)),
        };
        // Listing the positions would switch off the titles of everything else.
        if !self.with_signal(Signal::Position).is_empty() {
            return vec![time_line];
        }
        let is_candidate =
            |&index: &usize| (index != time || is_timeless) && self.header.has_numbers(index);
        let mut positions: Vec<usize> = self.cells().filter(is_candidate).collect();
        // Columns that seem to hold several kinds of thing cannot all be positions.
        let kind = |index: usize| {
            let (stem, number) = split_index(&self.titles[index].name);
            (self.header.is_list(index) || number.is_some()).then_some(stem)
        };
        let is_alike = |&index: &usize| {
            kind(index) == kind(positions[0]) && !resembles_signal(&self.titles[index].name)
        };
        let remark = if positions.iter().all(is_alike) {
            "every column of numbers; keep only the positions"
        } else {
            positions.clear();
            "no rule picks them out"
        };
        let positions: Vec<String> = positions.into_iter().map(key).collect();
        vec![
            time_line,
            format!("position_columns: [{}]  # {remark}", positions.join(", ")),
            "velocity_columns: []".to_owned(),
            "command_columns: []".to_owned(),
            "joint_names: []  # the asset's name for each position".to_owned(),
        ]
    }

    pub(super) fn places(&self, cells: impl IntoIterator<Item = usize>) -> Vec<Place> {
        let items = |cell| (0..self.header.widths[cell]).map(move |item| Place { cell, item });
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
        // A column that the mapping calls a position command is not a velocity command too.
        let is_open = |cell| match Signal::OF_JOINTS.contains(&signal) {
            true => !self.is_time(cell),
            false => self.is_free(cell),
        };
        self.places(
            (self.cells())
                .filter(|&cell| self.titles[cell].signal() == Some(signal) && is_open(cell)),
        )
    }
}
