//! The errors before and after: in all, by joint, by recording and by frequency.

use super::motion::MODELS;
use super::{View, counted, rmse_text, title_of};
use crate::diagnostic::rounded;
use crate::identify::{Change, Changes, Signal, Status, Traces, Verdict};
use crate::report::page::{Bars, Cell, Figure, Part, Plot, Table, Tone};
use crate::report::summary::HIGHEST_GAIN;

fn outcome(change: &Change) -> (Tone, String) {
    match (change.status, change.percent_improvement) {
        (Status::Improved, Some(gain)) => {
            (Tone::Good, format!("{:.1}% lower", gain.min(HIGHEST_GAIN)))
        }
        (Status::Regressed, Some(gain)) => (Tone::Bad, format!("{}% higher", rounded(-gain, 3))),
        (Status::Unchanged, _) => (Tone::Plain, change.status.to_string()),
        (other, _) => (Tone::Bad, other.to_string()),
    }
}

fn bars<'a>(title: String, groups: impl Iterator<Item = (String, &'a Change)>) -> Bars {
    let group = |(name, change): (String, &Change)| (name, vec![change.untuned, change.tuned]);
    Bars {
        title,
        series: MODELS.map(|(name, role)| (name.to_owned(), role)).into(),
        groups: groups.map(group).collect(),
    }
}

impl View<'_> {
    fn rmse_title(&self, signal: Signal) -> String {
        format!("{} RMSE ({})", title_of(signal), self.pooled_unit(signal))
    }

    pub(super) fn figures(&self) -> Vec<Figure> {
        let figure = |(&signal, change): (&Signal, &Change)| Figure {
            label: self.rmse_title(signal),
            value: format!(
                "{} → {}",
                rmse_text(change.untuned),
                rmse_text(change.tuned)
            ),
            remark: outcome(change),
        };
        let mut figures: Vec<Figure> = self.comparison().overall.iter().map(figure).collect();
        let all = &self.report.parameters;
        let changed = all.iter().filter(|own| own.initial != own.fitted);
        let doubtful = (changed.clone()).filter(|own| own.verdict != Verdict::Identifiable);
        figures.push(Figure {
            label: "Parameters changed".to_owned(),
            value: format!("{} of {}", changed.clone().count(), all.len()),
            remark: match (changed.count(), doubtful.count()) {
                (0, _) => (Tone::Plain, "all as authored".to_owned()),
                (_, 0) => (Tone::Good, "each one identifiable".to_owned()),
                (_, count) => (Tone::Warn, format!("{count} of them in doubt")),
            },
        });
        figures
    }

    pub(super) fn joint_bars(&self) -> Vec<Bars> {
        let comparison = self.comparison();
        let chart = |&signal: &Signal| {
            let joints = (comparison.joints.iter())
                .filter_map(|joint| Some((joint.name.clone(), joint.signals.get(&signal)?)));
            bars(self.rmse_title(signal), joints)
        };
        let charts = comparison.overall.keys().map(chart);
        charts.filter(|chart| !chart.groups.is_empty()).collect()
    }

    pub(super) fn errors(&self) -> Vec<Part> {
        let comparison = self.comparison();
        let bands = comparison.bands.iter().map(|band| {
            let name = match band.high {
                None => format!("above {} Hz", band.low),
                Some(high) => format!("{} to {high} Hz", band.low),
            };
            (name, &band.change)
        });
        let title = format!("{}, by band", self.rmse_title(comparison.primary));
        let advice = "Error that remains in one band points to something that the model lacks: an offset or a mass at low frequencies, compliance or backlash at higher ones.";
        let by_band = vec![
            Part::Bars(vec![bars(title, bands)]),
            Part::Text(advice.into()),
        ];
        let spectra = self.by_recording(|traces| self.spectrum(traces).into_iter().collect());
        let columns = match self.traces.iter().any(|own| self.spectrum(own).is_some()) {
            true => vec![vec![spectra], by_band],
            false => vec![by_band],
        };
        let mut parts = vec![Part::Bars(self.joint_bars()), Part::Columns(columns)];
        if comparison.recordings.len() > 1 {
            let rows = comparison.recordings.iter();
            let table = self.table("Recording", rows.map(|own| (&own.name[..], &own.signals)));
            parts.push(Part::Table(table.scrolled()));
        }
        if self.report.other_comparisons().next().is_some() {
            let rows = [("For the verdict", &comparison.overall)].into_iter();
            let rows = rows.chain(self.report.other_comparisons());
            parts.push(Part::Table(self.table("Comparison", rows)));
        }
        parts.extend(self.other_engines());
        parts
    }

    fn spectrum(&self, traces: &Traces) -> Option<Part> {
        let signal = self.comparison().primary;
        let spectra = traces.error_spectra(signal);
        let mut plot = Plot::new(
            format!("{} error by frequency", title_of(signal)),
            "frequency (Hz)",
            format!("{} per √Hz", self.pooled_unit(signal)),
            &spectra.iter().flatten().next()?.frequencies,
        );
        for ((name, role), spectrum) in MODELS.into_iter().zip(&spectra) {
            if let Some(spectrum) = spectrum {
                plot = plot.line(name, role, &spectrum.density);
            }
        }
        Some(Part::Plots(vec![plot.logarithmic(true, true)]))
    }

    fn table<'a>(
        &self,
        heading: &str,
        rows: impl Iterator<Item = (&'a str, &'a Changes)>,
    ) -> Table {
        let mut table = Table::new([heading, "Error", "Untuned", "Tuned", "Change"]);
        for (name, changes) in rows {
            for (&signal, change) in changes {
                let (tone, text) = outcome(change);
                table.row([
                    name.into(),
                    self.rmse_title(signal).into(),
                    Cell::Number(rmse_text(change.untuned)),
                    Cell::Number(rmse_text(change.tuned)),
                    Cell::Badge(tone, text),
                ]);
            }
        }
        table
    }

    fn other_engines(&self) -> Option<Part> {
        let heading = format!(
            "The layer under {}",
            counted(self.report.also.len(), "other engine")
        );
        let mut table = Table::new([&heading, "Step (s)", "Error", "Tuned"]);
        for replay in &self.report.also {
            let start = || {
                [
                    replay.engine.to_string().into(),
                    Cell::number(replay.timestep),
                ]
            };
            if let Some(failure) = &replay.failure {
                table.row(
                    start()
                        .into_iter()
                        .chain([failure.into(), Cell::number(None)]),
                );
            }
            for (&signal, &rmse) in &replay.rmse {
                let error = [
                    self.rmse_title(signal).into(),
                    Cell::Number(rmse_text(Some(rmse))),
                ];
                table.row(start().into_iter().chain(error));
            }
        }
        (!table.is_empty()).then_some(Part::Table(table))
    }
}
