//! Reads the cells of a time column without losing digits.

use chrono::{DateTime, NaiveDateTime, NaiveTime, Timelike};

use super::cells;
use crate::telemetry::mapping::DecimalMark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Number,
    /// A date with the year first, and a time.
    Instant,
    /// A time of day, perhaps after a date whose order of day and month cannot be known.
    TimeOfDay,
}

/// How a time column is written.
#[derive(Clone, Copy, Debug)]
pub struct Stamps {
    pub kind: Kind,
    /// Taken off every stamp, in its unit, so that a Unix time keeps its nanoseconds.
    pub origin: i64,
}

impl Stamps {
    /// Judges by the first stamp.
    pub fn like(cell: &str, mark: Option<DecimalMark>) -> Option<Self> {
        if let Some(value) = cells::number(cell, mark) {
            let origin = if (1e6..9e18).contains(&value.abs()) {
                value as i64
            } else {
                0
            };
            return value.is_finite().then_some(Self {
                kind: Kind::Number,
                origin,
            });
        }
        let (kind, (origin, _)) = date_time(cell)?;
        Some(Self { kind, origin })
    }

    /// The time since the origin, or NaN for an empty cell.
    pub fn read(self, cell: &str, mark: Option<DecimalMark>) -> Option<f64> {
        if cells::is_missing(cell) {
            return Some(f64::NAN);
        }
        let (whole, fraction) = match self.kind {
            Kind::Number if self.origin == 0 => return cells::number(cell, mark),
            Kind::Number => {
                let exact = |text: &str| {
                    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
                    let fraction: f64 = if fraction.len() < 2 {
                        0.0
                    } else {
                        fast_float2::parse(fraction).ok()?
                    };
                    let is_plain = !text.contains(['e', 'E', '-']);
                    Some((whole.parse::<i64>().ok().filter(|_| is_plain)?, fraction))
                };
                let quick = exact(cell).filter(|_| mark != Some(DecimalMark::Comma));
                match quick.or_else(|| exact(&cells::plain_number(cell, mark)?)) {
                    Some(parts) => parts,
                    None => {
                        let value = cells::number(cell, mark)?;
                        // A log's unwritten memory, which is no time at all.
                        return Some(if value.is_subnormal() {
                            f64::NAN
                        } else {
                            value - self.origin as f64
                        });
                    }
                }
            }
            kind => date_time(cell).filter(|(found, _)| *found == kind)?.1,
        };
        Some(whole.checked_sub(self.origin)? as f64 + fraction)
    }
}

/// Whole seconds and their fraction.
fn date_time(cell: &str) -> Option<(Kind, (i64, f64))> {
    if !cell.contains(':') {
        return None;
    }
    let mut text = cell.trim_end_matches("UTC").trim_end().replace(',', ".");
    if text.bytes().take(4).all(|byte| byte.is_ascii_digit()) && text.is_ascii() && text.len() > 11
    {
        text = format!("{} {}", text[..10].replace(['/', '.'], "-"), &text[11..]);
        let zoned = DateTime::parse_from_str(&text, "%F %T%.f%#z").map(|instant| instant.to_utc());
        if let Ok(instant) =
            zoned.or_else(|_| NaiveDateTime::parse_from_str(&text, "%F %T%.f").map(|t| t.and_utc()))
        {
            return Some((
                Kind::Instant,
                (instant.timestamp(), f64::from(instant.nanosecond()) / 1e9),
            ));
        }
    }
    let start = text[..text.find(':')?]
        .rfind([' ', 'T'])
        .map_or(0, |at| at + 1);
    let clock = &text[start..];
    // Spreadsheets show fractions of a second as `mm:ss.0`.
    let with_hours = format!("0:{clock}");
    let time = ["%T%.f", "%I:%M:%S%.f %p"]
        .iter()
        .find_map(|form| NaiveTime::parse_from_str(clock, form).ok());
    let time = time.or_else(|| {
        NaiveTime::parse_from_str(&with_hours, "%T%.f")
            .ok()
            .filter(|_| clock.contains('.'))
    })?;
    Some((
        Kind::TimeOfDay,
        (
            time.num_seconds_from_midnight().into(),
            f64::from(time.nanosecond()) / 1e9,
        ),
    ))
}

/// Lets times of day run on past midnight.
pub fn cross_midnight(time: &mut [f64]) {
    const DAY: f64 = 86_400.0;
    let (mut days, mut previous) = (0.0, f64::NEG_INFINITY);
    for now in time.iter_mut().filter(|now| !now.is_nan()) {
        if *now < previous - DAY / 2.0 {
            days += DAY;
        }
        previous = *now;
        *now += days;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_between_two_stamps_keeps_its_digits() {
        for (first, second, seconds) in [
            (
                "1746806462.000000001",
                "1746806463.250000002",
                1.250_000_001,
            ),
            ("1746806462000000001", "1746806462000000004", 3.0),
            (
                "2025-03-30T01:59:59.5+01:00",
                "2025-03-30T03:00:00.25+0200",
                0.75,
            ),
            ("2025-05-09T23:59:59Z", "2025-05-10T00:00:00.001Z", 1.001),
            ("2025/05/09 12:00:00", "2025/05/09 12:00:00,5", 0.5),
            ("09.05.2025 12:59:59,75", "09.05.2025 13:00:00", 0.25),
            ("5/9/2025 12:59:59.5 PM", "5/9/2025 1:00:00.0 PM", 0.5),
            ("00:59.9", "01:00.0", 0.1),
        ] {
            let stamps = Stamps::like(first, None).expect(first);
            let elapsed =
                stamps.read(second, None).expect(second) - stamps.read(first, None).unwrap();
            assert!((elapsed - seconds).abs() < 1e-12, "{first}: {elapsed}");
        }
    }
}
