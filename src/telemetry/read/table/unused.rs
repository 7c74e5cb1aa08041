//! Refuses a signal that is given twice or misspelt, and names the columns that are not read.

use std::collections::{BTreeSet, HashMap};

use super::layout::{Layout, Owner};
use super::spelling::{resembles_signal, split_index};
use super::title::{Meaning, Unread};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::document::closest;
use crate::telemetry::raw::{ReadLog, Signal};

/// Titles for a message, with a run of them that differ only in a number given by its ends.
pub fn title_list<'a>(titles: impl IntoIterator<Item = &'a str>) -> String {
    let mut runs: Vec<Vec<&str>> = Vec::new();
    let mut places = HashMap::new();
    for title in titles {
        let stem: String = title.chars().filter(|c| !c.is_ascii_digit()).collect();
        let place = *places.entry(stem).or_insert(runs.len());
        runs.resize_with(runs.len().max(place + 1), Vec::new);
        if !runs[place].contains(&title) {
            runs[place].push(title);
        }
    }
    name_list(runs.iter().flat_map(|run| match run[..] {
        [first, _, _, .., last] => vec![format!("{first} to {last}")],
        _ => run.iter().map(|title| (*title).to_owned()).collect(),
    }))
}

impl Layout<'_> {
    pub(super) fn check_duplicates(&self) -> Result<()> {
        let mut seen = HashMap::new();
        for channel in self
            .channels
            .iter()
            .filter(|channel| channel.owner == Owner::Title)
        {
            let (cell, column) = (channel.place.cell, &channel.column);
            if let Some(first) = seen.insert((&column.subject, column.signal), cell) {
                let message = format!(
                    "columns {} and {} both hold the {} of `{}`",
                    first + 1,
                    cell + 1,
                    column.signal.name(),
                    column.subject
                );
                return self
                    .fault(Code::DuplicateColumn, message)
                    .column(cell + 1)
                    .remedy("remove or rename one of them")
                    .fail();
            }
        }
        Ok(())
    }

    fn unused(&self) -> Vec<usize> {
        let mut is_used = vec![false; self.titles.len()];
        for channel in &self.channels {
            is_used[channel.place.cell] = true;
            if let Owner::Row { names, .. } = channel.owner {
                self.name_columns[names]
                    .cells
                    .iter()
                    .for_each(|&cell| is_used[cell] = true);
            }
        }
        let is_worth_naming = |cell: usize| match self.titles[cell].meaning {
            Meaning::Unread(reason) => reason != Unread::Bookkeeping,
            _ => {
                !self.header.examples[cell].is_empty()
                    && self
                        .header
                        .titles
                        .get(cell)
                        .is_none_or(|title| title != "%time")
            }
        };
        self.cells()
            .filter(|&cell| !is_used[cell] && !self.is_time(cell) && is_worth_naming(cell))
            .collect()
    }

    fn list(&self, cells: &[usize]) -> String {
        let titles: Vec<String> = cells
            .iter()
            .map(|&cell| self.header.describe(cell))
            .collect();
        title_list(titles.iter().map(String::as_str))
    }

    fn resembles_signal(&self, cell: usize) -> bool {
        let title = &self.titles[cell];
        title.signal().is_some()
            || matches!(title.meaning, Meaning::Unread(_))
            || resembles_signal(&title.name)
    }

    /// Where a mapping lists the columns, only those that could be signals are worth a word.
    pub(super) fn report_unlisted(&self, log: &mut ReadLog) {
        let mut unused = self.unused();
        unused.retain(|&cell| self.resembles_signal(cell));
        if unused.is_empty() {
            return;
        }
        let message = format!(
            "not read, though they look like signals: {}",
            self.list(&unused)
        );
        log.add(if self.holds_commands {
            Diagnostic::warning(Code::UnusedColumns, message)
                .remedy("if they were sent to the robot, list them as `velocity_command_columns` or `effort_command_columns` in the mapping")
        } else {
            Diagnostic::note(Code::UnusedColumns, message)
                .remedy("with `position_columns`, only the columns that the mapping lists are read")
        });
    }

    pub(super) fn report_unused(&self, log: &mut ReadLog) -> Result<()> {
        let mut unused = self.unused();
        self.check_spelling(&unused)?;
        let lacking = |cell: usize| match &self.titles[cell].meaning {
            Meaning::Named(body, Signal::Body(part)) => self.lacking(body, *part),
            _ => Vec::new(),
        };
        let mut take = |pick: &dyn Fn(usize) -> bool| {
            unused
                .extract_if(.., |cell| pick(*cell))
                .collect::<Vec<_>>()
        };
        let partial = take(&|cell| !lacking(cell).is_empty());
        let has_efforts = self
            .channels
            .iter()
            .any(|channel| channel.column.signal == Signal::Effort);
        let currents = take(&|cell| {
            self.titles[cell].meaning == Meaning::Unread(Unread::Current) && !has_efforts
        });
        let signals = take(&|cell| self.resembles_signal(cell));
        let wanted: BTreeSet<String> = partial.iter().flat_map(|&cell| lacking(cell)).collect();
        let completing = format!(
            "a pose, a force or an IMU's sensor is read only whole: add {}",
            name_list(wanted)
        );
        let renaming = "to read a column, call it `<joint>.position`, `.velocity`, `.effort` or `.command`, or list it in a mapping";
        for (names, why, remedy) in [
            (
                self.list(&currents),
                ", since currents are not efforts",
                "to read them as efforts, give `effort_scale` in a mapping: N·m at the joint for each ampere",
            ),
            (
                self.list(&signals),
                ", though they look like signals",
                "to read them, list them in a mapping, under `command_columns`, `velocity_command_columns`, `effort_command_columns`, `kp_columns` or the like",
            ),
            (self.list(&unused), "", renaming),
            (self.list(&partial), "", &completing),
            (
                name_list(&self.header.left_out),
                ", since they have no row of numbers for each time",
                "to read an array, give it the shape (times) or (times, joints)",
            ),
        ] {
            if !names.is_empty() {
                log.add(
                    Diagnostic::warning(Code::UnusedColumns, format!("not read{why}: {names}"))
                        .remedy(remedy),
                );
            }
        }
        Ok(())
    }

    fn check_spelling(&self, unused: &[usize]) -> Result<()> {
        for &cell in unused
            .iter()
            .filter(|&&cell| self.titles[cell].meaning == Meaning::Unknown)
        {
            let name = &self.titles[cell].name;
            let is_field = split_index(name).1.is_some() || self.header.is_list(cell);
            let suffix = name.rsplit_once('.').map_or("", |(_, suffix)| suffix);
            if let Some(signal) =
                closest(suffix, Signal::OF_JOINTS.map(Signal::name)).filter(|_| !is_field)
            {
                return self
                    .fault(
                        Code::Csv,
                        format!("{} names no signal", self.header.describe(cell)),
                    )
                    .column(cell + 1)
                    .remedy(format!(
                        "end it in `.{signal}`, or give it a name that cannot be taken for that"
                    ))
                    .fail();
            }
        }
        Ok(())
    }
}
