//! A line plot.

use rayon::prelude::*;
use serde_json::{Value, json};

use super::series::{Packed, Thinning, exact};
use super::style::Role;

/// Of one series, however much room a page has.
pub(super) const MOST_POINTS: usize = 8192;

#[derive(Clone, Debug)]
pub struct Plot {
    pub(super) title: String,
    pub(super) x_label: String,
    pub(super) y_label: String,
    pub(super) x: Vec<f64>,
    pub(super) lines: Vec<Line>,
    /// Stretches of x that stand out from the rest.
    shades: Vec<[f64; 2]>,
    log_x: bool,
    log_y: bool,
    thinning: Thinning,
    /// Before any thinning.
    samples: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub name: String,
    pub role: Role,
    /// It goes in a panel of its own, below the others.
    pub is_error: bool,
    /// One for a line; the low and the high edge for a band.
    pub series: Vec<Vec<f64>>,
}

impl Plot {
    /// `x` increases.
    pub fn new(
        title: impl Into<String>,
        x_label: impl Into<String>,
        y_label: impl Into<String>,
        x: &[f64],
    ) -> Self {
        let thinning = Thinning::new(x.len(), MOST_POINTS);
        Self {
            title: title.into(),
            x_label: x_label.into(),
            y_label: y_label.into(),
            x: thinning.times(x),
            lines: Vec::new(),
            shades: Vec::new(),
            log_x: false,
            log_y: false,
            thinning,
            samples: x.len(),
        }
    }

    /// Only on a page; an SVG's axes are linear.
    pub fn logarithmic(self, log_x: bool, log_y: bool) -> Self {
        Self {
            log_x,
            log_y,
            ..self
        }
    }

    /// Marks a stretch of x. Only on a page.
    pub fn shaded(mut self, stretch: [f64; 2]) -> Self {
        self.shades.push(stretch);
        self
    }

    fn with(mut self, name: String, role: Role, is_error: bool, series: &[&[f64]]) -> Self {
        self.lines.push(Line {
            name,
            role,
            is_error,
            series: series.iter().map(|s| self.thinning.values(s)).collect(),
        });
        self
    }

    /// Values that are not finite are gaps. Later lines lie on top.
    pub fn line(self, name: impl Into<String>, role: Role, values: &[f64]) -> Self {
        self.with(name.into(), role, false, &[values])
    }

    pub fn band(self, name: impl Into<String>, role: Role, low: &[f64], high: &[f64]) -> Self {
        self.with(name.into(), role, false, &[low, high])
    }

    /// A line in a smaller panel below, with its own scale.
    pub fn error(self, name: impl Into<String>, role: Role, values: &[f64]) -> Self {
        self.with(name.into(), role, true, &[values])
    }

    pub(super) fn series_count(&self) -> usize {
        self.lines.iter().map(|line| line.series.len()).sum()
    }

    pub(super) fn is_thinned_at(&self, most_points: usize) -> bool {
        self.samples > most_points
    }

    fn data(&self, axis: usize, most_points: usize) -> Value {
        let thinning = Thinning::new(self.x.len(), most_points);
        let pack = |series: &Vec<f64>| {
            let mut values = thinning.values(series);
            if self.log_y {
                values
                    .iter_mut()
                    .for_each(|value| *value = libm::log(*value));
            }
            Packed::new(&values)
        };
        let line = |line: &Line| {
            json!({
                "name": line.name,
                "role": line.role.variable(),
                "is_error": line.is_error,
                "series": line.series.iter().map(pack).collect::<Vec<_>>(),
            })
        };
        let mut data = json!({
            "title": self.title,
            "x_label": self.x_label,
            "y_label": self.y_label,
            "axis": axis,
            "shades": self.shades,
            "log_x": self.log_x,
            "log_y": self.log_y,
        });
        data["lines"] = self.lines.iter().map(line).collect();
        data
    }
}

/// What plots.js draws. Plots with the same x share it, and are zoomed together.
pub(super) fn grid_data(plots: &[&Plot], most_points: usize) -> Value {
    let mut axes: Vec<&[f64]> = Vec::new();
    let mut axis_of = Vec::new();
    for plot in plots {
        let known = axes.iter().position(|x| *x == plot.x);
        axis_of.push(known.unwrap_or(axes.len()));
        axes.extend(known.is_none().then_some(&plot.x[..]));
    }
    let axis = |x: &&[f64]| exact(&Thinning::new(x.len(), most_points).times(x));
    let plots = plots.par_iter().zip(axis_of);
    let mut data = json!({"axes": axes.iter().map(axis).collect::<Vec<_>>()});
    data["plots"] = Value::Array(plots.map(|(p, axis)| p.data(axis, most_points)).collect());
    data
}
