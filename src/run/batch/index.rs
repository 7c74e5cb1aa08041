//! A batch's summary as a page, with a link to each run's report.

use super::summary::{Locations, Outcome, Status, Summary};
use crate::diagnostic::rounded;
use crate::report::REPORT_PAGE;
use crate::report::page::{Cell, Page, Part, Table, Tone};

fn row(run: &Outcome, locations: &Locations) -> [Cell; 6] {
    let folder = locations.get(&run.name).unwrap_or(&run.name);
    // Only a run that was judged has a report.
    let name = run.signal.map_or((&run.name).into(), |_| Cell::Link {
        text: run.name.clone(),
        path: format!("{folder}/{REPORT_PAGE}"),
    });
    let tone = match run.status {
        Status::Accepted | Status::AlreadyTuned => Tone::Good,
        Status::Rejected => Tone::Warn,
        Status::Failed | Status::Missing => Tone::Bad,
    };
    let rmse = |rmse: Option<f64>| {
        let text = |_| rmse.map_or("diverged".to_owned(), |rmse| rounded(rmse, 3));
        Cell::Number(run.signal.map(text).unwrap_or_default())
    };
    let signal = run.signal.map(|signal| signal.to_string());
    [
        name,
        Cell::Badge(tone, run.status.label().to_owned()),
        signal.unwrap_or_default().into(),
        rmse(run.untuned),
        rmse(run.tuned),
        run.reason.as_deref().unwrap_or_default().into(),
    ]
}

impl Summary {
    pub(super) fn index(&self, locations: &Locations) -> String {
        let mut runs: Vec<&Outcome> = self.runs.iter().collect();
        runs.sort_by_key(|run| run.status.passes());
        let mut table = Table::new([
            "Run",
            "Status",
            "Signal",
            "Untuned RMSE",
            "Tuned RMSE",
            "Reason",
        ]);
        runs.iter().for_each(|run| table.row(row(run, locations)));
        let (tone, headline) = match self.passed {
            true => (Tone::Good, "Passed"),
            false => (Tone::Bad, "Not passed"),
        };
        Page::new("Batch of fits")
            .verdict(tone, headline, [self.tally()])
            .overview([Part::Table(table)])
            .html()
    }
}
