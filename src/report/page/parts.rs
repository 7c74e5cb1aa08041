//! The parts of a page, and their HTML.

use std::fmt;

use serde_json::{Value, json};

use super::plot::{MOST_POINTS, grid_data};
use super::series::Packed;
use super::style::Tone;
use super::text::{Html, Text};
use super::{Bars, Cell, Plot, Replay, Table};
use crate::diagnostic::{Diagnostic, Severity};

/// What one page's plots, and its replays, may hold in all. A value takes 2.7 bytes.
const PLOT_VALUES: usize = 1_000_000;
const REPLAY_VALUES: usize = 300_000;
/// However many series there are, fewer points than this would show nothing.
const FEWEST_POINTS: usize = 200;
/// A choice with more cases, or with longer names in all, is a menu instead of tabs.
const MOST_TABS: usize = 8;
const MOST_TAB_CHARACTERS: usize = 120;

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    /// Shown as it is, in a box that scrolls.
    Code(String),
    Figures(Vec<Figure>),
    /// Names and values.
    Facts(Vec<(String, Cell)>),
    Table(Table),
    Findings(Vec<Diagnostic>),
    /// A grid. Plots with the same x are zoomed together.
    Plots(Vec<Plot>),
    Bars(Vec<Bars>),
    /// Parameters' names, and the correlations of their errors.
    Heatmap(Vec<String>, Vec<Vec<f64>>),
    Replay(Replay),
    /// Side by side, where there is room.
    Columns(Vec<Vec<Part>>),
    /// Hidden behind a line of text.
    Folded(String, Vec<Part>),
    /// What is chosen, and each case's name and parts.
    Choice(String, Vec<(String, Vec<Part>)>),
}

/// A number to be seen at a glance.
#[derive(Clone, Debug)]
pub struct Figure {
    pub label: String,
    pub value: String,
    pub remark: (Tone, String),
}

impl Part {
    /// Shows one case at a time, the first to begin with.
    pub fn choice(
        label: impl Into<String>,
        cases: impl IntoIterator<Item = (String, Vec<Self>)>,
    ) -> Self {
        Self::Choice(label.into(), cases.into_iter().collect())
    }

    /// Visits this part and all within it.
    fn visit<'a>(&'a self, visitor: &mut impl FnMut(&'a Self)) {
        visitor(self);
        let within: Vec<&Self> = match self {
            Self::Columns(columns) => columns.iter().flatten().collect(),
            Self::Folded(_, parts) => parts.iter().collect(),
            Self::Choice(_, cases) => cases.iter().flat_map(|(_, parts)| parts).collect(),
            _ => Vec::new(),
        };
        within.into_iter().for_each(|part| part.visit(visitor));
    }
}

/// The most points to a series with which `(series, points)` hold no more than `budget` values.
fn points_within(budget: usize, demands: &[(usize, usize)]) -> usize {
    let fits = |most: &usize| {
        let values = demands.iter().map(|(n, points)| n * points.min(most));
        values.sum::<usize>() <= budget
    };
    let candidates: Vec<usize> = (FEWEST_POINTS..=MOST_POINTS).step_by(2).collect();
    candidates[candidates.partition_point(fits).saturating_sub(1)]
}

/// A page's HTML so far. `write!` to it cannot fail.
pub(super) struct Writer {
    html: Html,
    /// Of each series of a plot, and of a replay.
    most_points: usize,
    most_frames: usize,
}

impl Writer {
    pub fn for_parts<'a>(parts: impl Iterator<Item = &'a Part>) -> Self {
        let (mut plots, mut replays) = (Vec::new(), Vec::new());
        // A time takes the room of four values.
        let mut visitor = |part: &Part| match part {
            Part::Plots(grid) => {
                plots.extend(grid.iter().map(|p| (p.series_count(), p.x.len())));
                plots.extend(grid.first().map(|p| (4, p.x.len())));
            }
            Part::Replay(replay) => replays.push((replay.series_count() + 4, replay.time.len())),
            _ => {}
        };
        parts.for_each(|part| part.visit(&mut visitor));
        Self {
            html: Html::default(),
            most_points: points_within(PLOT_VALUES, &plots),
            most_frames: points_within(REPLAY_VALUES, &replays),
        }
    }

    pub fn write_fmt(&mut self, text: fmt::Arguments) {
        self.html.write_fmt(text);
    }

    pub fn finish(self) -> String {
        self.html.0
    }

    pub fn parts(&mut self, parts: &[Part]) {
        for part in parts {
            self.part(part);
            writeln!(self);
        }
    }

    fn within(&mut self, class: &str, inside: impl FnOnce(&mut Self)) {
        write!(self, "<div class=\"{class}\">");
        inside(self);
        write!(self, "</div>");
    }

    /// Leaves data for the script's drawer of that `kind`. Without `<`, it cannot end its element.
    fn drawn(&mut self, kind: &str, class: &str, data: &Value) {
        let data = data.to_string().replace('<', "\\u003c");
        write!(
            self,
            "<div class=\"{kind} {class}\"><script type=\"application/json\" data-draw=\"{kind}\">{data}</script></div>"
        );
    }

    fn part(&mut self, part: &Part) {
        match part {
            Part::Text(text) => write!(self, "<p class=\"muted\">{}</p>", Text(text)),
            Part::Code(text) => write!(self, "<pre tabindex=\"0\">{}</pre>", Text(text)),
            Part::Figures(figures) => self.within("figures", |out| {
                figures.iter().for_each(|figure| out.figure(figure));
            }),
            Part::Facts(facts) => {
                write!(self, "<dl class=\"card facts\">");
                for (name, value) in facts {
                    write!(self, "<dt>{}</dt><dd>", Text(name));
                    value.write(&mut self.html);
                    write!(self, "</dd>");
                }
                write!(self, "</dl>");
            }
            Part::Table(table) => table.write(&mut self.html),
            Part::Findings(findings) if findings.is_empty() => {}
            Part::Findings(findings) => self.within("card findings", |out| {
                findings.iter().for_each(|finding| out.finding(finding));
            }),
            Part::Plots(plots) => self.plots(plots),
            Part::Bars(charts) => self.within("charts", |out| {
                charts.iter().for_each(|bars| bars.write(&mut out.html));
            }),
            Part::Heatmap(labels, matrix) => {
                let data = json!({"labels": labels, "values": Packed::new(&matrix.concat())});
                self.drawn("heatmap", "card stack", &data);
            }
            Part::Replay(replay) => {
                if let Some(data) = replay.data(self.most_frames) {
                    self.drawn("replay", "card stack", &data);
                }
            }
            Part::Columns(columns) => self.within("columns", |out| {
                for parts in columns {
                    out.within("stack", |out| out.parts(parts));
                }
            }),
            Part::Folded(summary, parts) => {
                write!(self, "<details><summary>{}</summary>", Text(summary));
                self.within("stack", |out| out.parts(parts));
                write!(self, "</details>");
            }
            Part::Choice(label, cases) => match &cases[..] {
                [] => {}
                [(_, parts)] => self.parts(parts),
                _ => self.within("choice stack", |out| out.choice(label, cases)),
            },
        }
    }

    fn figure(&mut self, figure: &Figure) {
        let (label, value) = (Text(&figure.label), Text(&figure.value));
        self.within("card", |out| {
            write!(out, "<span class=\"muted\">{label}</span><b>{value}</b>");
            Cell::Badge(figure.remark.0, figure.remark.1.clone()).write(&mut out.html);
        });
    }

    fn finding(&mut self, finding: &Diagnostic) {
        let tone = match finding.severity {
            Severity::Note => Tone::Plain,
            Severity::Warning => Tone::Warn,
            Severity::Error => Tone::Bad,
        };
        Cell::Badge(tone, finding.severity.to_string()).write(&mut self.html);
        write!(self, "<div><p>{}</p>", Text(&finding.message));
        if let Some(remedy) = &finding.remedy {
            write!(self, "<p class=\"muted\">Help: {}</p>", Text(remedy));
        }
        let file = finding.file.as_ref().map(|file| {
            let line = finding.line.map(|line| format!(":{line}"));
            format!("{}{}", file.display(), line.unwrap_or_default())
        });
        let places = [Some(finding.code.to_string()), file, finding.prim.clone()];
        let places = places.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        writeln!(
            self,
            "<p class=\"muted\"><code>{}</code></p></div>",
            Text(&places)
        );
    }

    fn plots(&mut self, plots: &[Plot]) {
        let shown = |plot: &&Plot| !plot.x.is_empty() && !plot.lines.is_empty();
        let plots: Vec<&Plot> = plots.iter().filter(shown).collect();
        if plots.is_empty() {
            return;
        }
        let most = self.most_points;
        self.drawn("plots", "stack", &grid_data(&plots, most));
        if plots.iter().any(|plot| plot.is_thinned_at(most)) {
            self.part(&Part::Text(format!(
                "Thinned to {most} points a line: the lowest and highest value of each stretch."
            )));
        }
    }

    fn choice(&mut self, label: &str, cases: &[(String, Vec<Part>)]) {
        let (label, names) = (Text(label), cases.iter().map(|(name, _)| name));
        let characters: usize = names.clone().map(|name| name.chars().count()).sum();
        if cases.len() > MOST_TABS || characters > MOST_TAB_CHARACTERS {
            write!(
                self,
                "<div class=\"controls\"><label>{label} <select autocomplete=\"off\">"
            );
            names.for_each(|name| write!(self, "<option>{}</option>", Text(name)));
            write!(self, "</select></label></div>");
        } else {
            write!(
                self,
                "<div class=\"segmented\" role=\"group\" aria-label=\"{label}\">"
            );
            for (index, name) in names.enumerate() {
                let (pressed, name) = (index == 0, Text(name));
                write!(self, "<button aria-pressed=\"{pressed}\">{name}</button>");
            }
            write!(self, "</div>");
        }
        for (index, (_, parts)) in cases.iter().enumerate() {
            let hidden = if index == 0 { "" } else { " hidden" };
            write!(self, "<div class=\"stack\"{hidden}>");
            self.parts(parts);
            write!(self, "</div>");
        }
    }
}
