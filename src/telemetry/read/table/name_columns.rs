//! Finds the columns whose cells name the joints of their row.

use std::collections::BTreeMap;

use super::cells;
use super::layout::{Layout, NameColumns, Owner, Place};
use super::spelling::{Spelling, split_index};
use super::title::{Meaning, SEPARATORS};
use crate::diagnostic::Result;
use crate::telemetry::names::folded;
use crate::telemetry::raw::Signal;

/// In order of preference.
const NAME_TITLES: [&str; 16] = [
    "jointname",
    "jointnames",
    "dofname",
    "dofnames",
    "jointorder",
    "joint",
    "joints",
    "motorname",
    "motornames",
    "actuatorname",
    "actuatornames",
    "motor",
    "servo",
    "actuator",
    "name",
    "names",
];
/// These may hold numbers too.
const NUMBER_TITLES: [&str; 7] = [
    "jointid",
    "jointindex",
    "jointidx",
    "motorid",
    "motorindex",
    "servoid",
    "joint",
];

impl Layout<'_> {
    pub(super) fn find_name_columns(&self) -> Result<Vec<NameColumns>> {
        if let Some(key) = &self.mapping.name_column {
            match self.find(key) {
                Ok(cell) => {
                    return Ok(vec![NameColumns {
                        cells: vec![cell],
                        prefix: String::new(),
                        subject: None,
                    }]);
                }
                Err(error) if !self.holds_commands => return Err(error),
                Err(_) => {}
            }
        }
        let mut found: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for cell in self
            .cells()
            .filter(|&cell| self.is_free(cell) && self.titles[cell].meaning == Meaning::Unknown)
        {
            let (stem, index) = split_index(&self.titles[cell].name);
            let (prefix, field) = stem.split_at(stem.rfind(['.', '/']).map_or(0, |at| at + 1));
            let (field, pattern) = (folded(field), self.header.patterns[cell]);
            let is_text = !self.header.has_numbers(cell) && !self.header.examples[cell].is_empty();
            let is_id =
                NUMBER_TITLES.contains(&field.as_str()) || field == "id" && pattern.takes_turns;
            let rank = match NAME_TITLES.iter().position(|title| *title == field) {
                Some(rank) if is_text => Some(rank),
                _ => (is_id && index.is_none() && (is_text || pattern.is_whole))
                    .then_some(NAME_TITLES.len()),
            };
            // `joint_0.name` beside `joint_0.position`.
            let subject = stem
                .strip_suffix("name")
                .and_then(|rest| rest.strip_suffix(SEPARATORS))
                .filter(|subject| {
                    let position = Meaning::Named((*subject).to_owned(), Signal::Position);
                    let is_scalar = |cell: usize| {
                        self.titles[cell].meaning == position && !self.header.is_list(cell)
                    };
                    is_text && index.is_none() && self.cells().any(is_scalar)
                });
            if let Some(rank) = rank.or(subject.map(|_| 0)) {
                found
                    .entry((rank, prefix, subject, field))
                    .or_default()
                    .entry(index)
                    .or_insert(cell);
            }
        }
        let columns = found
            .into_iter()
            .map(|((_, prefix, subject, _), cells)| NameColumns {
                cells: cells.into_values().collect(),
                prefix: prefix.to_owned(),
                subject: subject.map(str::to_owned),
            });
        Ok(columns.collect())
    }

    /// The name columns that say whose values these are, as an index into `name_columns`.
    pub(super) fn names_for(&self, places: &[Place]) -> Option<usize> {
        let title = &self.titles[places.first()?.cell];
        if places.iter().any(|place| self.names_its_joint(place.cell)) {
            return None;
        }
        let is_one_list = self.header.is_list(places[0].cell)
            && places.iter().all(|place| place.cell == places[0].cell);
        let fitting = self.name_columns.iter().enumerate().filter(|(_, names)| {
            let example = &self.header.examples[names.cells[0]];
            let count = match names.cells.len() {
                1 => cells::names(example, places.len() > 1).len(),
                count => count,
            };
            names.subject.is_none()
                && (count == places.len() || is_one_list && example.contains('['))
        });
        let mut fitting: Vec<_> = fitting.collect();
        let is_own = |names: &NameColumns| {
            title.name.starts_with(&names.prefix) && !(title.is_foreign && names.prefix.is_empty())
        };
        fitting.sort_by_key(|(_, names)| {
            std::cmp::Reverse(is_own(names).then_some(names.prefix.len()))
        });
        let (index, names) = fitting.first()?;
        let is_other_topic = names.prefix.starts_with('/') && !is_own(names);
        (is_own(names) || !title.is_foreign && !is_other_topic).then_some(*index)
    }

    /// A mapping may list `actual_position`, where `actual` is no joint.
    fn names_its_joint(&self, cell: usize) -> bool {
        let title = &self.titles[cell];
        let Meaning::Named(subject, _) = &title.meaning else {
            return false;
        };
        let is_only_signal = Spelling::parse(&title.name).is_some()
            && !title.is_native()
            && !self.is_mapped_name(subject);
        !self.header.is_list(cell) && !is_only_signal
    }

    /// How the joint of each of one signal's places is known.
    pub(super) fn owners(&self, places: &[Place]) -> Vec<Owner> {
        let names = self.names_for(places);
        // PlotJuggler puts `[10]` before `[2]`.
        let mut order: Vec<usize> = (0..places.len()).collect();
        order.sort_by_key(|&at| split_index(&self.titles[places[at].cell].name).1);
        let mut owners = vec![Owner::Title; places.len()];
        for (slot, at) in order.into_iter().enumerate() {
            let title = &self.titles[places[at].cell];
            let own = title.subject().and_then(|subject| {
                (self.name_columns.iter())
                    .position(|names| names.subject.as_ref() == Some(&subject))
            });
            owners[at] = match (names, own) {
                (Some(names), _) => Owner::Row { names, slot },
                (_, Some(names)) => Owner::Row { names, slot: 0 },
                _ if title.is_foreign => Owner::Motion { slot },
                _ => Owner::Title,
            };
        }
        owners
    }
}
