//! A report at a glance.

use std::collections::BTreeSet;

use super::Report;
use crate::diagnostic::{name_list, rounded, table};
use crate::identify::{Changes, Estimate, Signal, Verdict};
use crate::model::ParameterType;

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

impl Report {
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
        text += &format!(
            "Robot {}\n\nRMSE on {}\n",
            self.simulation, comparison.source
        );
        text += &changes(&comparison.overall);
        if let Some(plain) = &self.without_conditions {
            text += "Without the recordings' own conditions and offsets, which are not written\n";
            text += &changes(plain);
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
        text += &self.parameter_table("Joints", ParameterType::is_of_joint);
        text += &self.parameter_table("Links", ParameterType::is_inertial);
        text += &self.parameter_table("Colliders", |kind| kind == ParameterType::MaterialFriction);
        text + &doubts(
            self.parameters
                .iter()
                .map(|p| (p.verdict, &p.name, &p.advice)),
        ) + &self.spreads()
    }

    /// A row per joint or link, and a column per type.
    fn parameter_table(&self, heading: &str, shows: fn(ParameterType) -> bool) -> String {
        let of_joints = shows(ParameterType::JointFriction);
        let shown: Vec<&Estimate> = self
            .parameters
            .iter()
            .filter(|p| shows(p.param_type))
            .collect();
        if shown.is_empty() {
            return String::new();
        }
        let kinds: BTreeSet<ParameterType> = shown.iter().map(|p| p.param_type).collect();
        let owner = |estimate: &Estimate| {
            estimate
                .name
                .split_once(':')
                .map_or("", |(_, name)| name)
                .to_owned()
        };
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
    let estimates: Vec<&Estimate> = estimates.take(3).collect();
    let values = |value: fn(&Estimate) -> Option<f64>| {
        estimates
            .iter()
            .map(|e| number(value(e), "none"))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let (before, after) = (values(|e| e.initial), values(|e| e.fitted));
    let moved = estimates
        .iter()
        .filter(|e| e.initial != e.fitted)
        .map(|e| e.verdict)
        .max();
    let verdict = moved.or(estimates.iter().map(|e| e.verdict).max());
    let marks = verdict.map_or("", mark);
    match estimates[..] {
        [] => "-".to_owned(),
        _ if before == after => format!("{before}{marks}"),
        [one] if one.at_bound && one.fitted != Some(0.0) => {
            format!("{before} → {after}{marks} (bound)")
        }
        _ => format!("{before} → {after}{marks}"),
    }
}

/// The parameters that are not identifiable, grouped by verdict and by what to do.
pub(super) fn doubts<'a>(
    parameters: impl Iterator<Item = (Verdict, &'a String, &'a Option<String>)>,
) -> String {
    let mut doubtful: Vec<_> = parameters
        .filter(|(verdict, ..)| *verdict != Verdict::Identifiable)
        .collect();
    doubtful.sort_by_key(|&(verdict, _, advice)| (verdict, advice));
    let mut text = String::new();
    for group in doubtful.chunk_by(|a, b| (a.0, a.2) == (b.0, b.2)) {
        let (verdict, _, advice) = group[0];
        text += &format!(
            "{} {verdict}: {}\n",
            mark(verdict),
            name_list(group.iter().map(|(_, name, _)| name))
        );
        text.extend(advice.iter().map(|advice| format!("     {advice}\n")));
    }
    if text.is_empty() {
        text
    } else {
        format!("\n{text}")
    }
}
