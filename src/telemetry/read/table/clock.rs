//! Finds the column, or the two, that hold a table's times.

use super::layout::{Layout, TimeColumns};
use super::spelling::words;
use super::title::{Meaning, Title};
use crate::diagnostic::{Code, Result};
use crate::telemetry::mapping::ColumnKey;
use crate::telemetry::names::suggest_mapping;
use crate::telemetry::units::{TimeUnit, parse_unit};

impl Layout<'_> {
    /// By the mapping, or else by the titles.
    pub(super) fn find_time(&self, key: Option<&ColumnKey>) -> Result<Option<TimeColumns>> {
        let whole = |cell| TimeColumns {
            cell,
            fraction: self.fraction_of(cell),
            unit: self.known_unit(cell),
        };
        match key.map(|key| self.find(key)) {
            // Isaac Sim's maps spell out this default whatever the column is called.
            Some(Err(_)) if key == Some(&ColumnKey::Name("time".to_owned())) => {}
            Some(found) => return found.map(|cell| Some(whole(cell))),
            None => {}
        }
        // As in a bag, the publisher's stamp is better than the time of arrival.
        let stamp = self.titled(&["field", "header", "stamp"]).filter(|&cell| {
            let is_set = !self.header.examples[cell]
                .trim_matches(['0', '.', ','])
                .is_empty();
            is_set && self.mapping.position_columns.is_empty()
        });
        if let Some(cell) = stamp {
            return Ok(Some(whole(cell)));
        }
        let split: Vec<_> = self
            .cells()
            .filter_map(|cell| Some((cell, self.fraction_of(cell)?.0)))
            .collect();
        let is_split = |cell: usize| split.iter().any(|pair| pair.0 == cell || pair.1 == cell);
        let ranked = self
            .cells()
            .filter_map(|cell| match self.titles[cell].meaning {
                Meaning::Time { rank } if !is_split(cell) => Some((rank, cell)),
                _ => None,
            });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        let others: Vec<usize> = match &split[..] {
            [] => self
                .cells()
                .filter(|&cell| self.may_be_time(cell))
                .collect(),
            _ => split.iter().map(|pair| pair.0).collect(),
        };
        match (&ranked[..], &others[..]) {
            ([(rank, _), (next, index), ..], _) if rank == next => self
                .fault(
                    Code::Csv,
                    format!("the table has two columns {}", self.header.describe(*index)),
                )
                .column(index + 1)
                .remedy(
                    "remove one, or give the index of the right one as `time_column` in a mapping",
                )
                .fail(),
            ([(_, cell), ..], _) | ([], [cell]) => Ok(Some(whole(*cell))),
            _ => Ok(None),
        }
    }

    /// The first column, where every other has its meaning.
    pub(super) fn assume_time(&self) -> Result<TimeColumns> {
        let first_is_spare = !self.header.is_binary
            && self.titles[0].meaning == Meaning::Unknown
            && (self.mapping.position_columns.iter())
                .all(|key| self.find(key).is_ok_and(|index| index > 0));
        let is_known = |title: &Title| {
            !matches!(title.meaning, Meaning::Unknown | Meaning::Time { .. })
                || title.name.is_empty()
        };
        if first_is_spare && self.titles[1..].iter().all(is_known) {
            return Ok(TimeColumns {
                cell: 0,
                fraction: None,
                unit: None,
            });
        }
        self.fault(
            Code::MissingColumn,
            format!("the table has no `time` column; {}", self.inventory()),
        )
        .remedy(suggest_mapping(
            "give `time_column`, or `rate_hz` if no time was recorded: complete this",
            self.starter(),
        ))
        .fail()
    }

    fn titled(&self, wanted: &[&str]) -> Option<usize> {
        self.header
            .titles
            .iter()
            .position(|title| words(title) == wanted)
    }

    /// libfranka's own log, which has this column in every version.
    fn is_libfranka(&self) -> bool {
        let position = self
            .titled(&["q", "0"])
            .or(self.titled(&["state", "q", "0"]));
        position.and(self.titled(&["success", "rate"])).is_some()
    }

    /// `header.stamp`, an array of dates, or what libfranka once called `duration`.
    fn may_be_time(&self, cell: usize) -> bool {
        let title = &self.titles[cell];
        let field = Title::parse(title.name.rsplit(['.', '/']).next().unwrap_or_default());
        let has_time_unit = title
            .unit
            .as_deref()
            .and_then(parse_unit::<TimeUnit>)
            .is_some();
        matches!(field.meaning, Meaning::Time { .. })
            || self.header.is_binary && has_time_unit
            || words(&title.name) == ["duration"] && self.is_libfranka()
    }

    /// The unit that the program which writes such titles uses.
    fn known_unit(&self, cell: usize) -> Option<TimeUnit> {
        let titles = &self.header.titles;
        let is_rostopic = titles
            .iter()
            .any(|title| title.eq_ignore_ascii_case("%time"))
            && titles
                .iter()
                .any(|title| title.to_lowercase().starts_with("field"));
        match words(&self.titles[cell].name).last()?.as_str() {
            _ if !self.header.patterns[cell].is_whole => None,
            "time" | "duration" if self.is_libfranka() => Some(TimeUnit::Ms),
            "time" | "stamp" if is_rostopic => Some(TimeUnit::Ns),
            _ => None,
        }
    }

    /// The `nanosec` that goes with a column of whole `sec`.
    fn fraction_of(&self, cell: usize) -> Option<(usize, TimeUnit)> {
        let unit = |cell: usize| {
            let mut words = words(
                self.header
                    .titles
                    .get(cell)
                    .filter(|_| self.header.patterns[cell].is_whole)?,
            );
            let last = words.pop()?;
            let unit = match last.as_str() {
                "secs" => TimeUnit::S,
                "nanosec" | "nanosecs" | "nsecs" | "nanosecond" => TimeUnit::Ns,
                "microsec" | "usecs" => TimeUnit::Us,
                other => parse_unit(other)?,
            };
            // A trajectory's `time_from_start` is no clock.
            let is_clock =
                |word: &String| ["time", "stamp", "timestamp", "t", "tv"].contains(&word.as_str());
            words.last().is_none_or(is_clock).then_some((words, unit))
        };
        let (stem, _) = unit(cell).filter(|(_, unit)| *unit == TimeUnit::S)?;
        self.cells().find_map(|other| {
            let (_, unit) =
                unit(other).filter(|(own, unit)| *own == stem && *unit != TimeUnit::S)?;
            Some((other, unit))
        })
    }
}
