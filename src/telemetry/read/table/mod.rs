//! CSV and its relatives, as loggers, people and spreadsheets save them.

mod assign;
mod cells;
mod head;
mod layout;
mod rows;
mod stamp;
mod text;
mod time;
mod title;

use std::path::Path;

use self::assign::Order;
use self::head::Head;
use self::layout::Layout;
use self::rows::{CellUse, Parser, Rows};
use self::stamp::{Kind, Stamps};
use self::text::Text;
use self::time::{infer_unit, put_in_order};

use crate::telemetry::mapping::Mapping;

use super::source::folder_of;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::telemetry::provenance::Clock;
use crate::telemetry::raw::{
    Column, LARGEST_VALUE, RawRecording, ReadLog, Series, blank_garbage, file_name, into_series,
};
use crate::telemetry::units::{TimeUnit, parse_unit};

const MAX_COLUMNS: usize = 10_000;

/// Where a table's clock stands at its time zero.
#[derive(Clone, Copy)]
struct Origin {
    stamps: Stamps,
    /// How much further on than the stamps' own origin, in their unit.
    first: f64,
    unit: TimeUnit,
}

impl Origin {
    fn seconds(self) -> f64 {
        (self.stamps.origin as f64 + self.first) / self.unit.per_second()
    }

    /// Plain seconds are kept as they are.
    fn keeps_times(self) -> bool {
        self.stamps.kind == Kind::Number && self.stamps.origin == 0 && self.unit == TimeUnit::S
    }

    /// Turns stamps into seconds since the origin of `measured`, or else since their own first.
    fn rebase(&mut self, time: &mut [f64], measured: Option<Self>) {
        self.first = match measured {
            Some(other) if other.unit == self.unit => {
                other.stamps.origin.saturating_sub(self.stamps.origin) as f64 + other.first
            }
            Some(other) => other.seconds() * self.unit.per_second() - self.stamps.origin as f64,
            None if self.keeps_times() => 0.0,
            None => time
                .iter()
                .copied()
                .find(|time| !time.is_nan())
                .unwrap_or(0.0),
        };
        time.iter_mut()
            .for_each(|time| *time = (*time - self.first) / self.unit.per_second());
    }
}

struct Table {
    series: Vec<Series>,
    order: Order,
    origin: Origin,
}

pub fn read(path: &Path, mapping: &Mapping, log: &mut ReadLog) -> Result<RawRecording> {
    let mut table = read_table(path, mapping, None, log).map_err(|error| error.in_file(path))?;
    if let Some(file) = &mapping.command_file {
        let file = mapping.locate(file, &folder_of(path));
        let commands =
            read_table(&file, mapping, Some(&table), log).map_err(|error| error.in_file(&file))?;
        table.series.extend(commands.series);
    }
    if mapping.rate_hz.is_some() {
        log.provenance.clock = Clock::Synthetic;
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
        series: table.series,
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
    let mut text = Text::open(path)?;
    log.read(path);
    let block = text.next_block()?;
    let head = Head::sniff(&block, mapping.decimal_mark)?;
    if head.widths.iter().sum::<usize>() > MAX_COLUMNS {
        return Diagnostic::error(
            Code::TooLarge,
            format!("a row may hold at most {MAX_COLUMNS} values"),
        )
        .remedy("give each sample a row of its own")
        .fail();
    }
    let own_time_key = mapping
        .command_time_column
        .as_ref()
        .filter(|_| measured.is_some());
    let mut layout = Layout::new(
        &head,
        mapping,
        own_time_key.or(mapping.time_column.as_ref()),
    )?;
    let order = match measured {
        Some(table) => layout
            .assign_commands(&table.order)
            .map(|()| Order::default())?,
        None => layout.assign_measurements(log)?,
    };
    let time_cell = layout.time.filter(|_| mapping.rate_hz.is_none());
    let parser = plan(&head, &layout, time_cell)?;
    let mut rows = parser.read(&mut text, &block)?;
    report_ending(&rows, text.is_cut_short, path, log)?;

    let mut columns = take_columns(&parser, &mut layout, &mut rows, path, log);
    let mut origin = Origin {
        stamps: parser.stamps,
        first: 0.0,
        unit: TimeUnit::S,
    };
    let time = match time_cell {
        None => (0..rows.lines.len())
            .map(|row| row as f64 / mapping.rate_hz.unwrap_or(1.0))
            .collect(),
        Some(cell) => {
            let mut time = std::mem::take(&mut rows.columns[0]);
            if parser.stamps.kind == Kind::TimeOfDay {
                stamp::cross_midnight(&mut time);
            }
            put_in_order(&mut time, &mut columns, &rows.lines, path, log)?;
            if parser.stamps.kind == Kind::Number {
                let declared = layout.titles[cell]
                    .unit
                    .as_deref()
                    .map(|unit| parse_unit(unit).ok_or(unit));
                origin.unit = match (mapping.time_unit, declared, measured) {
                    (Some(unit), ..) | (_, Some(Ok(unit)), _) => unit,
                    (_, Some(Err(unit)), _) => {
                        return Diagnostic::error(
                            Code::TimeUnit,
                            format!("times in `{unit}` cannot be read"),
                        )
                        .line(head.title_line)
                        .remedy("use s, ms, us or ns; or give the `rate_hz` in a mapping")
                        .fail();
                    }
                    (.., Some(table)) => TimeUnit::of_unix_time(parser.stamps.origin as f64)
                        .unwrap_or(table.origin.unit),
                    _ => infer_unit(&time, parser.stamps, &head.describe(cell), log)?,
                };
            }
            origin.rebase(&mut time, measured.map(|table| table.origin));
            time
        }
    };
    drop(rows);
    let series = into_series(&file_name(path), time, columns, log)?;
    Ok(Table {
        series,
        order,
        origin,
    })
}

fn plan<'a>(head: &'a Head, layout: &Layout, time_cell: Option<usize>) -> Result<Parser<'a>> {
    let mut parser = Parser {
        head,
        uses: vec![CellUse::Skip; head.widths.len()],
        outputs: 0,
        stamps: Stamps {
            kind: Kind::Number,
            origin: 0,
        },
    };
    if let Some(cell) = time_cell {
        parser.uses[cell] = CellUse::Time { first: 0 };
        parser.outputs = 1;
        // A column of text is refused at its first row, with that row's line.
        parser.stamps = Stamps::like(&head.examples[cell], head.mark).unwrap_or(parser.stamps);
    }
    for (place, column) in &layout.channels {
        if Some(place.cell) == time_cell {
            let message = format!(
                "{} is both the time and the {} of `{}`",
                head.describe(place.cell),
                column.signal.name(),
                column.subject
            );
            return Diagnostic::error(Code::Mapping, message)
                .remedy("correct the mapping; indices count from 0")
                .fail();
        }
        if parser.uses[place.cell] == CellUse::Skip {
            let count = head.widths[place.cell];
            parser.uses[place.cell] = CellUse::Values {
                first: parser.outputs,
                count,
            };
            parser.outputs += count;
        }
    }
    Ok(parser)
}

fn report_ending(rows: &Rows, is_cut_short: bool, path: &Path, log: &mut ReadLog) -> Result<()> {
    if let Some(first) = rows.footer.first() {
        if rows.lines.len() < 2 {
            return first.clone().fail();
        }
        let message = format!(
            "the table ends here, and the rest is not read: {}",
            first.message
        );
        log.add(
            Diagnostic::warning(Code::Truncated, message)
                .file(path)
                .line(first.line.unwrap_or(1)),
        );
    }
    if is_cut_short {
        let message = format!(
            "the compressed file is cut short; its first {} rows are whole",
            rows.lines.len()
        );
        log.add(Diagnostic::warning(Code::Truncated, message).file(path));
    }
    Ok(())
}

/// Moves the numbers to their channels, and names the first cell that has none.
fn take_columns(
    parser: &Parser,
    layout: &mut Layout,
    rows: &mut Rows,
    path: &Path,
    log: &mut ReadLog,
) -> Vec<Column> {
    let mut columns = Vec::new();
    let mut first_hole: Option<(usize, usize)> = None;
    while let Some((place, mut column)) = layout.channels.pop() {
        let CellUse::Values { first, .. } = parser.uses[place.cell] else {
            continue;
        };
        let values = &mut rows.columns[first + place.item];
        let is_shared = layout.channels.iter().any(|(other, _)| *other == place);
        column.values = if is_shared {
            values.clone()
        } else {
            std::mem::take(values)
        };
        // A column with no value at all is reported as a dead channel.
        if let Some(row) = blank_garbage(&mut column.values, LARGEST_VALUE)
            .filter(|_| column.values.iter().any(|v| !v.is_nan()))
        {
            first_hole = first_hole.into_iter().chain([(row, place.cell)]).min();
        }
        columns.push(column);
    }
    if let Some((row, cell)) = first_hole {
        let message = format!(
            "{} is empty, not finite or absurd here, the first such cell",
            parser.head.describe(cell)
        );
        log.add(
            Diagnostic::warning(Code::NonFinite, message).file(path).line(rows.lines[row] as usize).column(cell + 1)
                .remedy("a row that lacks a measurement is dropped, and a missing command repeats the one before"),
        );
    }
    columns.reverse();
    columns
}
