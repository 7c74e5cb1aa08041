//! A report at a glance.

use std::collections::BTreeSet;

use super::Report;
use super::grouping::{Owners, owner_in};
use crate::diagnostic::{name_list, rounded, table};
use crate::identify::{Changes, Estimate, ModelTerm, Signal, Verdict};
use crate::model::{ParameterType, Subject};

/// %. An error that remains must never read as 100% lower.
pub(super) const HIGHEST_GAIN: f64 = 99.9;

fn number(value: Option<f64>, none: &str) -> String {
    value.map_or(none.to_owned(), |value| rounded(value, 3))
}

fn mark(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Identifiable => "",
        Verdict::Weak | Verdict::Unknown => " ?",
        Verdict::Suspect => " !",
        Verdict::HeldBack | Verdict::NotIdentifiable => " =",
    }
}

/// A term's share of the error.
pub fn gain_text(gain: f64) -> String {
    format!("{}%", rounded((100.0 * gain).min(99.0), 2))
}

/// What became of a term.
pub(super) fn standing(term: &ModelTerm) -> String {
    match term.obstacle {
        Some(obstacle) if term.written => {
            format!("written in part: {}", obstacle.remedy(term.term))
        }
        Some(obstacle) => format!("kept out: {}", obstacle.remedy(term.term)),
        None if term.written => "written".to_owned(),
        None if term.included => "of the recordings, not written".to_owned(),
        None => "not needed".to_owned(),
    }
}

/// The terms that earned a place, with their gains.
pub(super) fn model_table(model: &[ModelTerm]) -> String {
    let earned = model
        .iter()
        .filter(|own| own.included || own.obstacle.is_some());
    let rows = table(earned.map(|own| {
        vec![
            own.term.words().to_owned(),
            gain_text(own.gain),
            standing(own),
        ]
    }));
    if rows.is_empty() {
        rows
    } else {
        format!("\nModel, with the share of the remaining error that each term removes\n{rows}")
    }
}

impl Report {
    /// The same data, compared otherwise than for the verdict.
    pub(super) fn other_comparisons(&self) -> impl Iterator<Item = (&str, &Changes)> {
        let all = [
            ("Without the disturbances", &self.without_disturbances),
            (
                "With the offsets, tilt and payload that were fitted and are not written",
                &self.with_recording_terms,
            ),
            (
                "Without the recordings' own conditions, which are not written",
                &self.without_conditions,
            ),
        ];
        all.into_iter()
            .filter_map(|(heading, changes)| Some((heading, changes.as_ref()?)))
    }

    pub(super) fn owners(&self) -> Owners<'_> {
        let mut owners = Owners::default();
        for joint in &self.validation_comparison.joints {
            owners.add(Subject::Joint, &joint.name);
        }
        for own in &self.parameters {
            owners.add(own.param_type.subject(), owner_in(&own.name));
        }
        owners
    }

    /// For each: its recording, times and joints, and what was done about it.
    pub(super) fn disturbance_rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.disturbances.iter().map(|own| {
            let stretch = &own.stretch;
            let part = if own.holdout {
                "in the holdout"
            } else {
                "left out of the fit"
            };
            vec![
                stretch.recording.clone(),
                format!("{:.1} to {:.1} s", stretch.start, stretch.end),
                name_list(&stretch.joints),
                part.to_owned(),
            ]
        })
    }

    pub fn summary(&self) -> String {
        let comparison = &self.validation_comparison;
        let mut text = String::from(if self.accepted {
            "Accepted"
        } else {
            "Not accepted"
        });
        if let Some(change) = comparison.overall.get(&comparison.primary) {
            let (untuned, tuned) = (
                number(change.untuned, "diverged"),
                number(change.tuned, "diverged"),
            );
            let data = if comparison.holdout {
                "the holdout"
            } else {
                &comparison.source
            };
            text += &format!(
                ": {} RMSE {untuned} → {tuned} on {data}",
                comparison.primary
            );
        }
        text.push('\n');
        for objection in &self.objections {
            text += &format!("  because {objection}\n");
        }
        if !self.next_steps.is_empty() {
            text += "\nNext\n";
            for step in &self.next_steps {
                text += &format!("  {}:\n    {}\n", step.why, step.command);
            }
            text.push('\n');
        }
        text += &format!(
            "Robot {}\n\nRMSE on {}\n",
            self.simulation, comparison.source
        );
        text += &changes(&comparison.overall);
        for (heading, other) in self.other_comparisons() {
            text += &format!("{heading}\n{}", changes(other));
        }
        for replay in &self.also {
            let step = number(replay.timestep, "unknown");
            let errors = replay
                .rmse
                .iter()
                .map(|(signal, &rmse)| format!("{signal} {}", rounded(rmse, 3)));
            let result = replay.failure.clone().unwrap_or_else(|| name_list(errors));
            text += &format!(
                "Tuned, under {} at a step of {step} s: {result}\n",
                replay.engine
            );
        }
        if !self.disturbances.is_empty() {
            text += &format!("\nDisturbances\n{}", table(self.disturbance_rows()));
        }
        text += &model_table(&self.model);
        for (heading, subject) in [
            ("Joints", Subject::Joint),
            ("Links", Subject::Link),
            ("Colliders", Subject::Collider),
            ("Payloads of the recordings", Subject::Payload),
            ("Mounting of the recordings", Subject::Robot),
        ] {
            text += &self.parameter_table(heading, subject);
        }
        let parameters = self.parameters.iter();
        let parameters = parameters.map(|p| (p.verdict, &p.advice, p.param_type, &p.name[..]));
        text + &doubts(parameters, &self.owners()) + &self.spreads()
    }

    /// A row per joint or link, and a column per type.
    fn parameter_table(&self, heading: &str, subject: Subject) -> String {
        let of_joints = subject == Subject::Joint;
        let shown: Vec<&Estimate> = self
            .parameters
            .iter()
            .filter(|p| p.param_type.subject() == subject)
            .collect();
        if shown.is_empty() {
            return String::new();
        }
        let kinds: BTreeSet<ParameterType> = shown.iter().map(|p| p.param_type).collect();
        let owner = |estimate: &Estimate| owner_in(&estimate.name).to_owned();
        let title = |kind: &ParameterType| {
            kind.to_string()
                .replace("joint_", "")
                .replace("link_", "")
                .replace("actuator_", "")
        };
        let mut header: Vec<String> = [String::new()]
            .into_iter()
            .chain(kinds.iter().map(title))
            .collect();
        let comparison = &self.validation_comparison;
        header.extend(of_joints.then(|| format!("{} RMSE", comparison.primary)));
        let rows = shown.chunk_by(|a, b| owner(a) == owner(b)).map(|own| {
            let name = owner(own[0]);
            let cells = kinds
                .iter()
                .map(|&kind| cell(own.iter().copied().filter(|p| p.param_type == kind)));
            let errors = comparison
                .joints
                .iter()
                .find(|joint| joint.name == name && of_joints);
            let error = errors.and_then(|joint| joint.signals.get(&comparison.primary));
            let error = error.map(|c| {
                format!(
                    "{} → {}",
                    number(c.untuned, "diverged"),
                    number(c.tuned, "diverged")
                )
            });
            [name.clone()]
                .into_iter()
                .chain(cells)
                .chain(error)
                .collect()
        });

        format!(
            "\n{heading}, authored → fitted, SI units\n{}",
            table([header].into_iter().chain(rows))
        )
    }

    fn spreads(&self) -> String {
        let disputed = self
            .parameters
            .iter()
            .filter(|p| matches!(p.verdict, Verdict::Suspect | Verdict::HeldBack));
        let rows: Vec<Vec<String>> = disputed
            .filter_map(|p| {
                p.spread.map(|[low, high]| {
                    vec![
                        p.name.clone(),
                        format!("{} to {} {}", rounded(low, 3), rounded(high, 3), p.unit),
                    ]
                })
            })
            .collect();
        if rows.is_empty() {
            return String::new();
        }
        format!("\nSpread between recordings\n{}", table(rows))
    }
}

fn changes(changes: &Changes) -> String {
    let unit = |signal| match signal {
        Signal::Position | Signal::EndEffectorPose => "rad, m",
        Signal::Velocity => "rad/s, m/s",
        Signal::Torque => "N·m, N",
        Signal::ContactForce => "N",
    };
    table(changes.iter().map(|(&signal, change)| {
        vec![
            format!("{signal} ({})", unit(signal)),
            format!(
                "{} → {}",
                number(change.untuned, "diverged"),
                number(change.tuned, "diverged")
            ),
            change.percent_improvement.map_or(String::new(), |gain| {
                format!("{:+.1}%", -gain.min(HIGHEST_GAIN) + 0.0)
            }),
            change.status.to_string(),
        ]
    }))
}

/// One type's values on one joint or link. Of a tensor, only the diagonal.
fn cell<'a>(estimates: impl Iterator<Item = &'a Estimate>) -> String {
    let estimates: Vec<&Estimate> = estimates
        .enumerate()
        .filter(|(at, own)| *at < 3 || own.param_type != ParameterType::LinkInertia)
        .map(|(_, own)| own)
        .collect();
    let values = |value: fn(&Estimate) -> Option<f64>| {
        estimates
            .iter()
            .map(|e| number(value(e), "none"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (before, after) = (values(|e| e.initial), values(|e| e.fitted));
    // Part of a centre of mass says which part, as in `link_com.y:hip`.
    let axes = estimates
        .iter()
        .filter(|own| own.param_type == ParameterType::LinkCom);
    let axes: Vec<&str> = axes
        .filter_map(|own| own.name.split(['.', ':']).nth(1))
        .collect();
    let label = match axes.len() {
        1 | 2 => format!("{}: ", axes.join(" ")),
        _ => String::new(),
    };
    let moved = estimates
        .iter()
        .filter(|e| e.initial != e.fitted)
        .map(|e| e.verdict)
        .max();
    let verdict = moved.or(estimates.iter().map(|e| e.verdict).max());
    let marks = verdict.map_or("", mark);
    match estimates[..] {
        [] => "-".to_owned(),
        _ if before == after => format!("{label}{before}{marks}"),
        [one] if one.at_bound && one.fitted != Some(0.0) => {
            format!("{label}{before} → {after}{marks} (bound)")
        }
        _ => format!("{label}{before} → {after}{marks}"),
    }
}

/// The parameters that are not identifiable, grouped by verdict and by what to do.
pub(super) fn doubts<'a>(
    parameters: impl Iterator<Item = (Verdict, &'a Option<String>, ParameterType, &'a str)>,
    owners: &Owners,
) -> String {
    let mut doubtful: Vec<_> = parameters
        .filter(|(verdict, ..)| *verdict != Verdict::Identifiable)
        .collect();
    doubtful.sort_by_key(|&(verdict, advice, ..)| (verdict, advice));
    let mut text = String::new();
    for group in doubtful.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
        let (verdict, advice, ..) = group[0];
        text += &format!(
            "{} {verdict}: {}\n",
            mark(verdict),
            owners.parameters(group.iter().map(|&(.., kind, name)| (kind, name)))
        );
        text.extend(advice.iter().map(|advice| format!("     {advice}\n")));
    }
    if text.is_empty() {
        text
    } else {
        format!("\n{text}")
    }
}
