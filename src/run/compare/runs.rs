//! Two runs side by side: their errors, and their values with the ranges. It reads only their
//! reports, so it holds whatever has become of the assets since.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::diagnostic::{Result, rounded, table};
use crate::identify::{Changes, Verdict};
use crate::run::store::edit_set::{EditedValue, Stored};
use crate::writeback::diff::{Tolerance, escaped, markdown_table};

#[derive(Serialize)]
struct Subject {
    run: PathBuf,
    /// `null` for edits that were not fitted.
    accepted: Option<bool>,
    /// Of each signal on its holdout, untuned and tuned.
    errors: Option<Changes>,
}

/// One run's word on a value, in the value's unit.
#[derive(Serialize)]
struct Side {
    /// As authored, if the run left it alone. `null` for a bound that is not there.
    value: Option<f64>,
    /// The plausible range, or else the interval, or a fleet's spread.
    range: Option<[f64; 2]>,
    verdict: Option<Verdict>,
}

#[derive(Serialize)]
struct Difference {
    name: String,
    unit: String,
    old: Side,
    new: Side,
    percent: Option<f64>,
    /// `null` unless both have a range.
    ranges_overlap: Option<bool>,
}

#[derive(Serialize)]
pub struct RunDiff {
    schema_version: u32,
    old: Subject,
    new: Subject,
    /// Errors of different recordings cannot be compared.
    same_recordings: bool,
    tolerance: Tolerance,
    differences: Vec<Difference>,
}

fn subject(folder: &Path, stored: &Stored) -> Subject {
    let report = match stored {
        Stored::Run(run) => Some(&run.report),
        Stored::Edits(..) => None,
    };
    Subject {
        run: folder.to_owned(),
        accepted: report.map(|own| own.accepted),
        errors: report.map(|own| own.validation_comparison.overall.clone()),
    }
}

/// `value` is either run's, and stands in where this one has none of that name.
fn side(stored: &Stored, own: &[EditedValue], value: &EditedValue) -> Side {
    let estimate = match stored {
        Stored::Run(run) => run
            .report
            .parameters
            .iter()
            .find(|own| own.name == value.name),
        Stored::Edits(..) => None,
    };
    let own = own.iter().find(|own| own.name == value.name);
    Side {
        value: own.map_or(value.initial, |own| own.edited),
        range: estimate
            .and_then(|own| own.plausible_range.or(own.interval_95))
            .or(own.and_then(|own| own.spread)),
        verdict: estimate.map(|own| own.verdict),
    }
}

fn number(value: Option<f64>, otherwise: &str) -> String {
    value.map_or(otherwise.to_owned(), |value| rounded(value, 4))
}

impl RunDiff {
    pub fn between(folders: [&Path; 2], tolerance: Tolerance) -> Result<Self> {
        let stored = [Stored::read(folders[0])?, Stored::read(folders[1])?];
        let values = stored.each_ref().map(Stored::values);
        let (mut seen, mut differences) = (BTreeSet::new(), Vec::new());
        for value in values.iter().flatten().filter(|own| seen.insert(&own.name)) {
            let [old, new] = [0, 1].map(|run| side(&stored[run], &values[run], value));
            let both = old.value.zip(new.value);
            if both.map_or(old.value == new.value, |(a, b)| {
                tolerance.allows(&value.unit, &[a], &[b])
            }) {
                continue;
            }
            differences.push(Difference {
                name: value.name.clone(),
                unit: value.unit.clone(),
                percent: both
                    .map(|(a, b)| 100.0 * (b - a) / a.abs())
                    .filter(|own| own.is_finite()),
                ranges_overlap: old
                    .range
                    .zip(new.range)
                    .map(|(a, b)| a[0] <= b[1] && b[0] <= a[1]),
                old,
                new,
            });
        }
        let [a, b] = stored.each_ref().map(|own| {
            own.tuning()
                .pins
                .telemetry
                .into_values()
                .collect::<BTreeSet<_>>()
        });
        Ok(Self {
            schema_version: 1,
            old: subject(folders[0], &stored[0]),
            new: subject(folders[1], &stored[1]),
            same_recordings: a == b,
            tolerance,
            differences,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.differences.is_empty()
    }

    fn headline(&self) -> String {
        let count = match self.differences.len() {
            0 => "No values differ".to_owned(),
            1 => "1 value differs".to_owned(),
            many => format!("{many} values differ"),
        };
        let [old, new] = [&self.old, &self.new].map(|own| own.run.display());
        let caveat =
            match self.same_recordings || self.old.errors.is_none() || self.new.errors.is_none() {
                true => "",
                false => "; their errors are of different recordings",
            };
        format!("{count} from {old} to {new}{caveat}")
    }

    /// Of errors and of values, each with its headings first.
    fn tables(&self) -> [Vec<Vec<String>>; 2] {
        let mut errors = Vec::new();
        for Subject {
            run,
            accepted,
            errors: own,
        } in [&self.old, &self.new]
        {
            let verdict = if *accepted == Some(true) {
                "accepted"
            } else {
                "not accepted"
            };
            for (signal, change) in own.iter().flatten() {
                let [untuned, tuned] =
                    [change.untuned, change.tuned].map(|own| number(own, "diverged"));
                errors.push(vec![
                    run.display().to_string(),
                    verdict.to_owned(),
                    signal.to_string(),
                    untuned,
                    tuned,
                ]);
            }
        }
        let range = |side: &Side| {
            side.range.map_or(String::new(), |[low, high]| {
                format!("{} to {}", rounded(low, 3), rounded(high, 3))
            })
        };
        let row = |own: &Difference| {
            vec![
                own.name.clone(),
                number(own.old.value, "none"),
                range(&own.old),
                number(own.new.value, "none"),
                range(&own.new),
                own.unit.clone(),
                own.percent.map_or(String::new(), |share| {
                    format!(
                        "{}{}%",
                        if share > 0.0 { "+" } else { "" },
                        rounded(share, 3)
                    )
                }),
                own.ranges_overlap
                    .map_or("", |overlap| if overlap { "overlap" } else { "apart" })
                    .to_owned(),
            ]
        };
        let headed = |headings: &[&str], rows: Vec<Vec<String>>| {
            let headings = rows
                .first()
                .map(|_| headings.iter().map(|&own| own.to_owned()).collect());
            headings.into_iter().chain(rows).collect()
        };
        [
            headed(&["run", "verdict", "RMSE of", "untuned", "tuned"], errors),
            headed(
                &[
                    "parameter",
                    "old",
                    "range",
                    "new",
                    "range",
                    "unit",
                    "change",
                    "ranges",
                ],
                self.differences.iter().map(row).collect(),
            ),
        ]
    }

    pub fn text(&self) -> String {
        let tables = self.tables().into_iter().filter(|rows| !rows.is_empty());
        tables.fold(self.headline() + "\n", |text, rows| {
            text + "\n" + &table(rows)
        })
    }

    pub fn markdown(&self) -> String {
        format!(
            "**{}**\n{}",
            escaped(&self.headline()),
            self.tables().map(|rows| markdown_table(&rows)).concat()
        )
    }
}
