//! Tables and what their cells can hold.

use super::series::{extent, is_shown};
use super::style::Tone;
use super::text::Html;
use super::text::{Text, href};
use crate::diagnostic::rounded;

#[derive(Clone, Debug)]
pub enum Cell {
    Text(String),
    /// Aligned right, and never broken.
    Number(String),
    Code(String),
    Badge(Tone, String),
    /// `path` starts from the page's folder.
    Link {
        text: String,
        path: String,
    },
    Gauge(Gauge),
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::Text(text.into())
    }
}

impl Cell {
    /// To four digits, or a dash.
    pub fn number(value: impl Into<Option<f64>>) -> Self {
        let value = value.into();
        Self::Number(value.map_or("–".to_owned(), |value| rounded(value, 4)))
    }

    pub(super) fn write(&self, out: &mut Html) {
        match self {
            Self::Text(text) | Self::Number(text) => write!(out, "{}", Text(text)),
            Self::Code(text) => write!(out, "<code>{}</code>", Text(text)),
            Self::Badge(tone, text) => {
                let (tone, text) = (tone.class(), Text(text));
                write!(out, "<span class=\"badge {tone}\">{text}</span>");
            }
            Self::Link { text, path } => {
                write!(out, "<a href=\"{}\">{}</a>", href(path), Text(text));
            }
            Self::Gauge(gauge) => gauge.write(out),
        }
    }
}

/// A value's move, drawn on an axis that takes in zero. A bound shows only if it is on that axis.
#[derive(Clone, Copy, Debug)]
pub struct Gauge {
    pub start: Option<f64>,
    pub result: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub bounds: Option<[f64; 2]>,
}

impl Gauge {
    fn write(&self, out: &mut Html) {
        let marks = self.start.iter().chain(&self.result);
        let marks = marks.chain(self.interval.iter().flatten()).chain(&[0.0]);
        let [low, high] = extent(marks).unwrap_or_default();
        let [low, high] = [1.15 * low, 1.15 * high];
        let percent = |value: f64| 100.0 * (value - low) / (high - low).max(f64::MIN_POSITIVE);
        write!(out, "<div class=\"gauge\" aria-hidden=\"true\">");
        let interval = self.interval.filter(|ends| ends.map(is_shown) == [true; 2]);
        if let Some([from, to]) = interval.map(|ends| ends.map(percent)) {
            let width = to - from;
            write!(
                out,
                "<i class=\"interval\" style=\"left:{from:.1}%;width:{width:.1}%\"></i>"
            );
        }
        let bounds = self.bounds.into_iter().flatten();
        let bounds = bounds.map(|bound| ("bound", Some(bound)));
        for (class, value) in bounds.chain([("start", self.start), ("result", self.result)]) {
            if let Some(at) = value.filter(|at| (low..=high).contains(at)).map(percent) {
                write!(out, "<i class=\"{class}\" style=\"left:{at:.1}%\"></i>");
            }
        }
        write!(out, "</div>");
    }
}

#[derive(Clone, Debug)]
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<Cell>>,
    is_scrolled: bool,
}

impl Table {
    pub fn new(headings: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            headings: headings.into_iter().map(Into::into).collect(),
            rows: Vec::new(),
            is_scrolled: false,
        }
    }

    /// In a box of limited height.
    pub fn scrolled(self) -> Self {
        Self {
            is_scrolled: true,
            ..self
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(super) fn write(&self, out: &mut Html) {
        let class = |is_number| if is_number { " class=\"number\"" } else { "" };
        let short = if self.is_scrolled { " short" } else { "" };
        write!(out, "<div class=\"card scroll{short}\"><table><thead><tr>");
        for (column, heading) in self.headings.iter().enumerate() {
            let mut cells = self.rows.iter().filter_map(|row| row.get(column));
            let class = class(cells.any(|cell| matches!(cell, Cell::Number(_))));
            write!(out, "<th{class}>{}</th>", Text(heading));
        }
        write!(out, "</tr></thead><tbody>");
        for row in &self.rows {
            write!(out, "\n<tr>");
            for cell in row {
                write!(out, "<td{}>", class(matches!(cell, Cell::Number(_))));
                cell.write(out);
                write!(out, "</td>");
            }
            write!(out, "</tr>");
        }
        write!(out, "</tbody></table></div>");
    }
}
