//! A fit for people: `report.html`, and SVG files for documents.

mod errors;
mod inputs;
mod motion;
mod parameters;

use rayon::prelude::*;

use super::Report;
use super::page::{Cell, Page, Part, Table, Tone, bars_svg, storyboard, svg};
use super::summary::{gain_text, standing};
use crate::diagnostic::{Severity, rounded, said_once};
use crate::identify::{Comparison, Signal, Traces};
use crate::model::{Articulation, JointKind};

pub const REPORT_PAGE: &str = "report.html";
const STORYBOARD: &str = "storyboard.svg";
const RMSE_BARS: &str = "rmse.svg";
const TRACE_FILES: [(Signal, &str); 3] = [
    (Signal::Position, "position.svg"),
    (Signal::Velocity, "velocity.svg"),
    (Signal::Torque, "effort.svg"),
];
/// Every file that a view may give.
pub const VIEW_FILES: [&str; 6] = [
    REPORT_PAGE,
    STORYBOARD,
    RMSE_BARS,
    TRACE_FILES[0].1,
    TRACE_FILES[1].1,
    TRACE_FILES[2].1,
];
/// With more, a page would have room for too little of each.
const MOST_RECORDINGS: usize = 6;

pub struct View<'a> {
    /// With paths that start from the run's folder.
    pub report: &'a Report,
    /// The untuned robot.
    pub robot: &'a Articulation,
    /// Of the recordings that [`shown_recordings`] picks.
    pub traces: &'a [Traces],
    /// What the layer changes, with a row of headings first.
    pub differences: &'a [Vec<String>],
    pub layer: &'a str,
}

/// The places among `names` of the recordings to draw: all of a few, or else those with the most
/// error left, the worst first.
pub fn shown_recordings(comparison: &Comparison, names: &[&str]) -> Vec<usize> {
    let left = |name: &str| {
        let own = comparison.recordings.iter().find(|own| own.name == name);
        let change = own.and_then(|own| own.signals.get(&comparison.primary));
        change.map_or(0.0, |change| change.tuned.unwrap_or(f64::INFINITY))
    };
    let mut places: Vec<usize> = (0..names.len()).collect();
    if names.len() > MOST_RECORDINGS {
        let errors: Vec<f64> = names.iter().map(|name| left(name)).collect();
        places.sort_by(|&a, &b| errors[b].total_cmp(&errors[a]));
        places.truncate(MOST_RECORDINGS);
    }
    places
}

fn title_of(signal: Signal) -> &'static str {
    match signal {
        Signal::Position => "Position",
        Signal::Velocity => "Velocity",
        Signal::Torque => "Effort",
        Signal::EndEffectorPose => "Pose",
        Signal::ContactForce => "Contact force",
    }
}

fn unit_of(signal: Signal, kind: JointKind) -> &'static str {
    match signal {
        Signal::Position | Signal::EndEffectorPose => kind.pick("rad", "m"),
        Signal::Velocity => kind.pick("rad/s", "m/s"),
        Signal::Torque => kind.pick("N·m", "N"),
        Signal::ContactForce => "N",
    }
}

fn rmse_text(rmse: Option<f64>) -> String {
    rmse.map_or("diverged".to_owned(), |rmse| rounded(rmse, 3))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl View<'_> {
    /// Each file's name and text.
    pub fn files(&self) -> Vec<(&'static str, String)> {
        let first = self.traces.first();
        let file = |&name: &&'static str| {
            let text = match name {
                REPORT_PAGE => self.page().html(),
                RMSE_BARS => bars_svg(&self.captioned("RMSE", None), &self.joint_bars()),
                STORYBOARD => storyboard(&self.captioned("Replay", first), &self.replay(first?)),
                _ => {
                    let (signal, _) = TRACE_FILES.into_iter().find(|(_, own)| *own == name)?;
                    let is_compared = self.comparison().overall.contains_key(&signal);
                    let title = is_compared.then(|| self.captioned(title_of(signal), first))?;
                    svg(&title, &self.plots(first?, signal))
                }
            };
            Some((name, text))
        };
        VIEW_FILES.par_iter().filter_map(file).collect()
    }

    fn comparison(&self) -> &Comparison {
        &self.report.validation_comparison
    }

    /// A title that says, away from the report, what the data is and whether the fit holds.
    fn captioned(&self, what: &str, traces: Option<&Traces>) -> String {
        let comparison = self.comparison();
        let data = match (comparison.holdout, traces) {
            (false, _) => comparison.source.clone(),
            (true, Some(traces)) => format!("{}, which the fit never saw", traces.name),
            (true, None) => "the holdout".to_owned(),
        };
        let verdict = match self.report.accepted {
            true => "",
            false => "Not accepted. ",
        };
        format!("{verdict}{what} on {data}")
    }

    /// Of an error that is pooled over the joints.
    fn pooled_unit(&self, signal: Signal) -> String {
        let compared = &self.comparison().joints;
        let has = |kind: &JointKind| {
            let mut joints = self.robot.joints.iter().filter(|own| own.kind == *kind);
            let is_arc = *kind == JointKind::Revolute && self.robot.joints.is_empty();
            !(signal.is_of_a_joint() || is_arc)
                || joints.any(|joint| compared.iter().any(|own| own.name == joint.name))
        };
        let kinds = [JointKind::Revolute, JointKind::Prismatic].into_iter();
        let mut units: Vec<_> = kinds
            .filter(has)
            .map(|kind| unit_of(signal, kind))
            .collect();
        units.dedup();
        units.join(", ")
    }

    fn page(&self) -> Page {
        let stage = self.report.simulation.stage.file_name().unwrap_or_default();
        let (tone, headline, details) = self.verdict();
        Page::new(format!("Fit of {}", stage.display()))
            .verdict(tone, headline, details)
            .overview(self.next_steps())
            .overview([Part::Figures(self.figures())])
            .section("Replay", self.replays())
            .section("Traces", self.trace_grids())
            .section("Errors", self.errors())
            .section("Disturbances", self.disturbances())
            .section("Model", self.model())
            .section("Parameters", self.parameters())
            .section("Search", self.searches())
            .section("Findings", self.findings())
            .section("Data", self.data())
            .section("Layer", self.changes())
            .section("Pins", self.pins())
    }

    fn verdict(&self) -> (Tone, &'static str, Vec<String>) {
        let (report, comparison) = (self.report, self.comparison());
        let (tone, headline, consequence) = match (report.accepted, comparison.holdout) {
            (true, true) => (
                Tone::Good,
                "Accepted",
                format!(
                    "The tuned layer, reopened from disk, beats the asset on data that the fit never saw: {}.",
                    comparison.source
                ),
            ),
            (true, false) => (
                Tone::Warn,
                "Accepted, but without a holdout",
                format!(
                    "Every error here is from a {}, and says little of other motion.",
                    comparison.source
                ),
            ),
            (false, _) => (
                Tone::Bad,
                "Not accepted",
                format!("No layer was written. Judged on: {}.", comparison.source),
            ),
        };
        let reasons = report.objections.iter().map(|it| format!("Because {it}."));
        let mut details: Vec<String> = reasons.chain([consequence]).collect();
        let is_warning =
            |finding: &&crate::diagnostic::Diagnostic| finding.severity > Severity::Note;
        let warnings = match said_once(&report.findings)
            .iter()
            .filter(is_warning)
            .count()
        {
            0 => String::new(),
            count => format!(" See {} under Findings.", counted(count, "warning")),
        };
        details.push(format!("Robot {}.{warnings}", report.simulation));
        (tone, headline, details)
    }

    fn next_steps(&self) -> Option<Part> {
        let steps = self.report.next_steps.iter();
        let commented: Vec<String> = steps
            .map(|step| format!("# {}\n{}", step.why, step.command))
            .collect();
        (!commented.is_empty()).then(|| {
            let lead = Part::Text("Next, from the folder of this report:".into());
            Part::Columns(vec![vec![lead, Part::Code(commented.join("\n\n"))]])
        })
    }

    fn disturbances(&self) -> Vec<Part> {
        let mut table = Table::new(["Recording", "Time", "Joints", ""]);
        for row in self.report.disturbance_rows() {
            table.row(row.into_iter().map(Into::into));
        }
        if table.is_empty() {
            return Vec::new();
        }
        let key = "Here something outside the model acted on the robot, such as a table or a hand. The traces are shaded where they show such a stretch.";
        vec![Part::Text(key.into()), Part::Table(table.scrolled())]
    }

    fn model(&self) -> Option<Part> {
        let mut table = Table::new(["Term", "Share of the error that it removes", ""]);
        for own in &self.report.model {
            table.row([
                own.term.words().into(),
                Cell::Number(gain_text(own.gain)),
                standing(own).into(),
            ]);
        }
        (!table.is_empty()).then_some(Part::Table(table))
    }

    fn findings(&self) -> Option<Part> {
        let mut findings = said_once(&self.report.findings);
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        (!findings.is_empty()).then_some(Part::Findings(findings))
    }

    fn changes(&self) -> Vec<Part> {
        let Some((headings, rows)) = self.differences.split_first() else {
            return vec![Part::Text("The fit changes nothing in the asset.".into())];
        };
        let mut table = Table::new(headings);
        rows.iter()
            .for_each(|row| table.row(row.iter().map(Into::into)));
        let count = counted(rows.len(), "physical difference");
        let metadata_and_prims = self.layer.split_once("\n)\n");
        let prims = metadata_and_prims.map_or(self.layer, |(_, prims)| prims);
        vec![
            Part::Text(match self.report.accepted {
                true => format!(
                    "{count} from the asset to tuned.usda, in SI units. Its overrides are in the stage's own units."
                ),
                false => {
                    format!("{count} from the asset to the layer that was tried, and not written.")
                }
            }),
            Part::Columns(vec![
                vec![Part::Table(table.scrolled())],
                vec![Part::Code(prims.trim().to_owned())],
            ]),
        ]
    }
}
