//! Grouped bars.

use super::series::extent;
use super::style::Role;
use super::text::Html;
use super::text::Text;
use crate::diagnostic::rounded;

#[derive(Clone, Debug)]
pub struct Bars {
    pub title: String,
    /// Each group has a bar for each of these.
    pub series: Vec<(String, Role)>,
    /// Values from zero up; `None` where a replay diverged.
    pub groups: Vec<(String, Vec<Option<f64>>)>,
}

impl Bars {
    /// What a bar of full length stands for.
    pub(super) fn longest(&self) -> f64 {
        let values = self.groups.iter().flat_map(|(_, values)| values).flatten();
        extent(values).map_or(1.0, |[_, high]| high.max(f64::MIN_POSITIVE))
    }

    /// A bar's share of the full length, and its label.
    pub(super) fn bar(value: Option<f64>, longest: f64) -> (f64, String) {
        value.map_or((0.0, "diverged".to_owned()), |value| {
            ((value / longest).clamp(0.0, 1.0), rounded(value, 3))
        })
    }

    pub(super) fn write(&self, out: &mut Html) {
        write!(
            out,
            "<div class=\"card\"><div class=\"controls\"><h3>{}</h3><span class=\"end\"></span>",
            Text(&self.title)
        );
        for (name, role) in &self.series {
            let (name, colour) = (Text(name), role.variable());
            write!(
                out,
                "<small class=\"key\" style=\"--colour:var(--{colour})\"><i></i>{name}</small>"
            );
        }
        write!(out, "</div><div class=\"bars\">");
        let longest = self.longest();
        for (label, values) in &self.groups {
            write!(out, "\n<div>{}</div><div>", Text(label));
            for (&value, (name, role)) in values.iter().zip(&self.series) {
                let ((share, label), colour) = (Self::bar(value, longest), role.variable());
                write!(
                    out,
                    "<div class=\"bar\" title=\"{}\" style=\"--colour:var(--{colour});--share:{share:.4}\"><i></i>{label}</div>",
                    Text(name)
                );
            }
            write!(out, "</div>");
        }
        write!(out, "</div></div>");
    }
}
