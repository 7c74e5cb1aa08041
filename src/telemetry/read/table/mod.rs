//! Tables: CSV and its relatives as loggers, people and spreadsheets save them, and binary arrays.
//!
//! `input` gives the titles and a look at the first rows. A `Layout` is built from those, by
//! `clock`, `name_columns`, `vendor` and `assign`. The cells that it needs are read by a `Plan`,
//! and `groups`, `time` and `evidence` make series of them.

mod assign;
mod bodies;
mod cells;
mod clock;
mod evidence;
mod families;
mod groups;
mod head;
mod header;
mod input;
mod layout;
mod name_columns;
mod order;
mod plan;
mod ros2_echo;
mod rows;
mod sheet;
mod spelling;
mod stamp;
mod text;
mod time;
mod title;
mod unused;
mod vendor;

use std::path::Path;

use self::evidence::Reading;
use self::groups::Group;
use self::header::Header;
use self::input::Input;
use self::layout::Layout;
use self::order::Order;
use self::plan::Plan;
use self::time::Origin;
use super::source::folder_of;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::telemetry::mapping::{ColumnKey, Mapping};
use crate::telemetry::provenance::Clock;
use crate::telemetry::raw::{
    LARGEST_VALUE, RawRecording, ReadLog, Signal, blank_garbage, file_name, into_series,
};

const MAX_COLUMNS: usize = 10_000;

struct Table {
    readings: Vec<Reading>,
    order: Order,
    origin: Origin,
}

pub fn read(path: &Path, mapping: &Mapping, log: &mut ReadLog) -> Result<RawRecording> {
    let mut table = read_table(path, mapping, None, log).map_err(|error| error.in_file(path))?;
    if let Some(file) = &mapping.command_file {
        let file = mapping.locate(file, &folder_of(path));
        let commands =
            read_table(&file, mapping, Some(&table), log).map_err(|error| error.in_file(&file))?;
        table.readings.extend(commands.readings);
    }
    let mut unnamed = if table.order.is_unnamed {
        table.order.names
    } else {
        Vec::new()
    };
    if unnamed.iter().all(|name| {
        name.strip_prefix('q')
            .is_some_and(|number| number.parse::<usize>().is_ok())
    }) {
        unnamed.sort_by_key(|name| (name.len(), name.clone()));
    }

    Ok(RawRecording {
        name: file_name(path),
        series: evidence::settle(table.readings, &unnamed, log),
        clock_origin: table.origin.seconds(),
        keeps_times: table.origin.keeps_times(),
        unnamed,
        torque_semantics: None,
    })
}

/// Reads the measurements or, given those, the commands that go with them.
fn read_table(
    path: &Path,
    mapping: &Mapping,
    measured: Option<&Table>,
    log: &mut ReadLog,
) -> Result<Table> {
    let own_time_key = (mapping.command_time_column.as_ref()).filter(|_| measured.is_some());
    let time_key = own_time_key.or(mapping.time_column.as_ref());
    let input = input::open(path, mapping, time_key, log)?;
    log.read(path);
    let mut layout = lay_out(&input, mapping, time_key, measured.is_some())?;
    let mut order = match measured {
        Some(table) => layout
            .assign_commands(&table.order, log)
            .map(|()| Order::default())?,
        None => layout.assign_measurements(log)?,
    };
    let time_columns = layout.time.filter(|_| mapping.rate_hz.is_none());
    let plan = Plan::new(&layout, time_columns, input.mark())?;
    let mut rows = input.read(&plan, path, log)?;
    let stamps = match time_columns {
        Some(columns) => time::take_stamps(&mut rows, &plan, columns, input.header())?,
        None => vec![0.0; rows.lines.len()],
    };
    let mut groups = groups::split(&mut layout, &plan, rows, stamps)?;
    if measured.is_none() {
        log.provenance.format = input.format();
        order.take_from_rows(&groups, mapping)?;
    }
    measured
        .map_or(&order, |table| &table.order)
        .rename(&mut groups);
    report_first_hole(&mut groups, input.header(), path, log);
    let origin = match time_columns {
        Some(columns) => {
            let measured = measured.map(|table| table.origin);
            Origin::settle(
                &layout,
                columns,
                plan.stamps,
                &mut groups,
                measured,
                path,
                log,
            )?
        }
        None => {
            count_times(&mut groups, &input, mapping, log);
            Origin::ZERO
        }
    };
    let readings = readings(groups, input.header(), path, log)?;
    Ok(Table {
        readings,
        order,
        origin,
    })
}

/// Finds the time and the joints' names, and gives each title its meaning.
fn lay_out<'a>(
    input: &'a Input,
    mapping: &'a Mapping,
    time_key: Option<&ColumnKey>,
    holds_commands: bool,
) -> Result<Layout<'a>> {
    if input.header().widths.iter().sum::<usize>() > MAX_COLUMNS {
        let message = format!("a row may hold at most {MAX_COLUMNS} values");
        return Diagnostic::error(Code::TooLarge, message)
            .remedy("give each sample a row of its own")
            .fail();
    }
    let mut layout = Layout::new(input.header(), mapping, holds_commands);
    layout.time = layout.find_time(time_key)?;
    layout.name_columns = layout.find_name_columns()?;
    let main_signal = if holds_commands {
        Signal::Command
    } else {
        Signal::Position
    };
    if layout.keys(main_signal).is_empty() {
        layout.read_vendor_titles()?;
    }
    if layout.time.is_none() && mapping.rate_hz.is_none() && input.rate().is_none() {
        layout.time = Some(layout.assume_time()?);
    }
    Ok(layout)
}

/// Gives each group's rows their times by the rate that the mapping, or else the file, states.
fn count_times(groups: &mut [Group], input: &Input, mapping: &Mapping, log: &mut ReadLog) {
    let stated = input.rate().filter(|_| mapping.rate_hz.is_none());
    if let Some((name, rate)) = stated {
        let message = format!(
            "no times were saved, so by `{name}` the rows are taken to come at {} Hz",
            rounded(*rate, 6)
        );
        log.add(
            Diagnostic::note(Code::TimeUnit, message)
                .remedy("if they came at another rate, give `rate_hz` in a mapping"),
        );
    }
    let rate = mapping
        .rate_hz
        .or(stated.map(|(_, rate)| *rate))
        .unwrap_or(1.0);
    log.provenance.clock = Clock::Synthetic;
    for group in groups {
        group.time = (0..group.time.len()).map(|row| row as f64 / rate).collect();
    }
}

/// Blanks what cannot be a measurement, and names the first cell that has no number.
fn report_first_hole(groups: &mut [Group], header: &Header, path: &Path, log: &mut ReadLog) {
    let mut holes = Vec::new();
    for Group {
        lines, channels, ..
    } in groups
    {
        for channel in channels {
            let values = &mut channel.column.values;
            // A column with no value at all is reported as a dead channel.
            let row =
                blank_garbage(values, LARGEST_VALUE).filter(|_| values.iter().any(|v| !v.is_nan()));
            holes.extend(row.map(|row| (lines[row], channel.place.cell)));
        }
    }
    if let Some((line, cell)) = holes.into_iter().min() {
        let message = format!(
            "{} is empty, not finite or absurd here, the first such cell",
            header.describe(cell)
        );
        log.add(
            Diagnostic::warning(Code::NonFinite, message).file(path).line(line as usize).column(cell + 1)
                .remedy("a row that lacks a measurement is dropped, and a missing command repeats the one before"),
        );
    }
}

fn readings(
    groups: Vec<Group>,
    header: &Header,
    path: &Path,
    log: &mut ReadLog,
) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    // A sample that several groups lose is lost once.
    let before = log.provenance.dropped.bad_time;
    let mut most = before;
    for group in groups {
        let (columns, rest): (Vec<_>, Vec<_>) = (group.channels.into_iter())
            .map(|channel| {
                (
                    channel.column,
                    (channel.place.cell, channel.owner, channel.doubt),
                )
            })
            .unzip();
        log.provenance.dropped.bad_time = before;
        let series = into_series(&file_name(path), group.time, columns, log)?;
        most = most.max(log.provenance.dropped.bad_time);
        readings.extend(
            series
                .into_iter()
                .zip(rest)
                .map(|(series, (cell, owner, doubt))| Reading {
                    series,
                    title: header.describe(cell),
                    owner,
                    doubt,
                }),
        );
    }
    log.provenance.dropped.bad_time = most;
    Ok(readings)
}
