//! The order and the unit of a table's times.

use std::path::Path;

use super::stamp::Stamps;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::signal::median_step;
use crate::telemetry::names::suggest_mapping;
use crate::telemetry::raw::{Column, ReadLog, blank_garbage};
use crate::telemetry::units::TimeUnit;

/// Makes the times rise, where it is clear how.
pub fn put_in_order(
    time: &mut [f64],
    columns: &mut [Column],
    lines: &[u32],
    path: &Path,
    log: &mut ReadLog,
) -> Result<()> {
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
        columns
            .iter()
            .all(|column| column.values[*row] == 0.0 || column.values[*row].is_nan())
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
        columns
            .iter_mut()
            .for_each(|column| column.values.reverse());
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
pub fn infer_unit(
    time: &[f64],
    stamps: Stamps,
    column: &str,
    log: &mut ReadLog,
) -> Result<TimeUnit> {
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
