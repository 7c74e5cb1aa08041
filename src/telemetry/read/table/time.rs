//! The order, the unit and the origin of a table's times.

use std::path::Path;

use super::groups::Group;
use super::header::Header;
use super::layout::{Layout, TimeColumns};
use super::plan::{Plan, Rows};
use super::stamp::{Kind, Stamps, cross_midnight};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::signal::median_step;
use crate::telemetry::names::suggest_mapping;
use crate::telemetry::raw::{ReadLog, blank_garbage};
use crate::telemetry::units::{TimeUnit, parse_unit};

/// Where a table's clock stands at its time zero.
#[derive(Clone, Copy)]
pub struct Origin {
    stamps: Stamps,
    /// How much further on than the stamps' own origin, in their unit.
    first: f64,
    unit: TimeUnit,
}

impl Origin {
    /// For times that are counted from a rate.
    pub const ZERO: Self = Self {
        stamps: Stamps {
            kind: Kind::Number,
            origin: 0,
        },
        first: 0.0,
        unit: TimeUnit::S,
    };

    /// Puts the groups' stamps in order, and turns them into seconds.
    pub fn settle(
        layout: &Layout,
        columns: TimeColumns,
        stamps: Stamps,
        groups: &mut [Group],
        measured: Option<Self>,
        path: &Path,
        log: &mut ReadLog,
    ) -> Result<Self> {
        for group in groups.iter_mut() {
            if stamps.kind == Kind::TimeOfDay {
                cross_midnight(&mut group.time);
            }
            put_in_order(group, path, log)?;
        }
        let title = layout.titles[columns.cell].unit.as_deref();
        let declared = title
            .map(|unit| parse_unit(unit).ok_or(unit))
            .or(columns.unit.map(Ok));
        let unit = match (layout.mapping.time_unit, declared, measured) {
            _ if stamps.kind != Kind::Number || columns.fraction.is_some() => TimeUnit::S,
            (Some(unit), ..) | (_, Some(Ok(unit)), _) => unit,
            (_, Some(Err(unit)), _) => {
                return layout
                    .fault(Code::TimeUnit, format!("times in `{unit}` cannot be read"))
                    .remedy("use s, ms, us or ns; or give the `rate_hz` in a mapping")
                    .fail();
            }
            (.., Some(other)) => TimeUnit::of_unix_time(stamps.origin as f64).unwrap_or(other.unit),
            _ => {
                let longest = groups
                    .iter()
                    .map(|group| &group.time[..])
                    .max_by_key(|time| time.len());
                infer_unit(
                    longest.unwrap_or_default(),
                    stamps,
                    &layout.header.describe(columns.cell),
                    log,
                )?
            }
        };
        let mut origin = Self {
            stamps,
            first: 0.0,
            unit,
        };
        origin.rebase(groups, measured);
        Ok(origin)
    }

    pub fn seconds(self) -> f64 {
        (self.stamps.origin as f64 + self.first) / self.unit.per_second()
    }

    /// Plain seconds are kept as they are.
    pub fn keeps_times(self) -> bool {
        self.stamps.kind == Kind::Number && self.stamps.origin == 0 && self.unit == TimeUnit::S
    }

    /// Turns stamps into seconds since the origin of `measured`, or else since their own first.
    fn rebase(&mut self, groups: &mut [Group], measured: Option<Self>) {
        self.first = match measured {
            Some(other) if other.unit == self.unit => {
                other.stamps.origin.saturating_sub(self.stamps.origin) as f64 + other.first
            }
            Some(other) => other.seconds() * self.unit.per_second() - self.stamps.origin as f64,
            None if self.keeps_times() => 0.0,
            None => (groups.iter())
                .filter_map(|group| group.time.iter().copied().find(|time| !time.is_nan()))
                .reduce(f64::min)
                .unwrap_or(0.0),
        };
        (groups.iter_mut().flat_map(|group| &mut group.time))
            .for_each(|time| *time = (*time - self.first) / self.unit.per_second());
    }
}

/// Each row's stamp, with the fraction added where that has a column of its own.
pub fn take_stamps(
    rows: &mut Rows,
    plan: &Plan,
    columns: TimeColumns,
    header: &Header,
) -> Result<Vec<f64>> {
    let mut time = std::mem::take(&mut rows.columns[plan.output(columns.cell)]);
    let Some((cell, unit)) = columns.fraction else {
        return Ok(time);
    };
    for ((time, fraction), line) in time
        .iter_mut()
        .zip(&rows.columns[plan.output(cell)])
        .zip(&rows.lines)
    {
        if *fraction < 0.0 || *fraction >= unit.per_second() {
            let message = format!(
                "{} is not a part of a second here, to be added to {}",
                header.describe(cell),
                header.describe(columns.cell)
            );
            return Diagnostic::error(Code::TimeUnit, message)
                .line(*line as usize)
                .column(cell + 1)
                .remedy("if it holds the whole time, give it as `time_column` in a mapping, with its `time_unit`")
                .fail();
        }
        *time += fraction / unit.per_second();
    }
    Ok(time)
}

/// Makes the times rise, where it is clear how.
fn put_in_order(group: &mut Group, path: &Path, log: &mut ReadLog) -> Result<()> {
    let Group {
        time,
        lines,
        channels,
        ..
    } = group;
    if let Some(row) = blank_garbage(time, 1e19) {
        let finding = Diagnostic::warning(
            Code::NonFinite,
            "this row has no time, the first such row, and is dropped",
        );
        log.add(finding.file(path).line(lines[row] as usize));
    }
    let known = |time: &[f64]| {
        (0..time.len())
            .filter(|&row| !time[row].is_nan())
            .collect::<Vec<_>>()
    };
    if time.is_sorted() {
        return Ok(());
    }
    // A logger's buffer that was never filled ends in rows of zeros.
    let is_blank = |row: &usize| {
        (channels.iter().map(|channel| channel.column.values[*row]))
            .all(|value| value == 0.0 || value.is_nan())
    };
    let mut rows = known(time);
    while let [.., before, last] = rows[..]
        && is_blank(&last)
        && time[last] <= time[before]
    {
        time[last] = f64::NAN;
        rows.pop();
    }
    let Some(fall) = rows.windows(2).find(|pair| time[pair[1]] < time[pair[0]]) else {
        return Ok(());
    };
    if rows.len() > 2 && rows.windows(2).all(|pair| time[pair[1]] <= time[pair[0]]) {
        time.reverse();
        channels
            .iter_mut()
            .for_each(|channel| channel.column.values.reverse());
        log.add(
            Diagnostic::note(
                Code::TimeOrder,
                "the newest row comes first, so the rows were reversed",
            )
            .file(path),
        );
        return Ok(());
    }
    let message = format!(
        "time goes backwards here, by {}, from line {}",
        rounded(time[fall[0]] - time[fall[1]], 6),
        lines[fall[0]]
    );
    Diagnostic::error(Code::TimeOrder, message)
        .line(lines[fall[1]] as usize)
        .remedy("sort the rows by time; or if a second recording starts here, give it a file of its own").fail()
}

/// Seconds, unless the stamps are Unix times in another unit or too far apart to be seconds.
fn infer_unit(time: &[f64], stamps: Stamps, column: &str, log: &mut ReadLog) -> Result<TimeUnit> {
    let mut sample: Vec<f64> = time
        .iter()
        .copied()
        .filter(|time| !time.is_nan())
        .take(10_000)
        .collect();
    sample.dedup();
    let step = median_step(&sample);
    match TimeUnit::of_unix_time(stamps.origin as f64) {
        Some(unit) if unit != TimeUnit::S && (1e-5..1.0).contains(&(step / unit.per_second())) => {
            log.add(Diagnostic::note(
                Code::TimeUnit,
                format!("{column} is read as Unix time in {}", unit.name()),
            ));
            return Ok(unit);
        }
        // A few rows typed by hand may well be a second apart.
        _ if step < 1.0 || step < 5.0 && sample.len() < 20 => return Ok(TimeUnit::S),
        _ => {}
    }
    let likely = [TimeUnit::Ms, TimeUnit::Us]
        .into_iter()
        .find(|unit| step / unit.per_second() < 0.15)
        .unwrap_or(TimeUnit::Ns);
    let advice = "state its unit (s, ms, us or ns), or the `rate_hz` if it only counts samples";
    Diagnostic::error(
        Code::TimeUnit,
        format!(
            "{column} advances by {} from row to row, which is too much for seconds",
            rounded(step, 4)
        ),
    )
    .remedy(suggest_mapping(
        advice,
        [format!("time_unit: {}", likely.name())],
    ))
    .fail()
}
