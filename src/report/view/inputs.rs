//! What a run was made from: its data, the conditions of that, and the pins.

use serde::Serialize;

use super::{View, counted};
use crate::diagnostic::{name_list, rounded};
use crate::model::Feedforward;
use crate::report::page::{Cell, Part, Table};
use crate::report::{ConditionsRecord, SourceRecord};

/// An enum's name in the JSON report, in words.
fn word(value: impl Serialize) -> String {
    let value = serde_json::json!(value);
    value.as_str().unwrap_or_default().replace('_', " ")
}

fn percent(share: Option<f64>) -> Cell {
    let text = share.map(|share| format!("{:.1}%", 100.0 * share));
    Cell::Number(text.unwrap_or("–".to_owned()))
}

fn file_name(source: &SourceRecord) -> String {
    let name = source.path.file_name().unwrap_or(source.path.as_os_str());
    name.display().to_string()
}

fn joints(source: &SourceRecord) -> (String, Vec<Part>) {
    let mut table = Table::new([
        "Joint",
        "Lowest (rad or m)",
        "Highest",
        "Share of its range",
        "Lag behind commands (ms)",
    ]);
    for joint in &source.quality.joints {
        table.row([
            (&joint.name).into(),
            Cell::number(joint.range[0]),
            Cell::number(joint.range[1]),
            percent(joint.coverage),
            Cell::number(
                joint
                    .command_lag_seconds
                    .map(|lag| (1e4 * lag).round() / 10.0),
            ),
        ]);
    }
    (file_name(source), vec![Part::Table(table.scrolled())])
}

fn conditions(record: &ConditionsRecord) -> String {
    let mut parts = Vec::new();
    if record.feedforward != Feedforward::None {
        parts.push(format!("{} feedforward", word(record.feedforward)));
    }
    parts.extend(record.gravity.map(|gravity| {
        format!(
            "gravity ({}) m/s²",
            name_list(gravity.map(|part| rounded(part, 4)))
        )
    }));
    parts.extend(record.gains.iter().map(|(joint, &(kp, kd))| {
        format!("{joint} at kp {} and kd {}", rounded(kp, 4), rounded(kd, 4))
    }));
    let payload = |(link, mass): &(String, f64)| format!("{} kg on {link}", rounded(*mass, 4));
    parts.extend(record.payloads.iter().map(payload));
    if !record.recorded_gains.is_empty() {
        parts.push(format!(
            "{} at the recorded gains",
            name_list(&record.recorded_gains)
        ));
    }
    if !record.base_motion.is_empty() {
        parts.push(format!(
            "a base that follows {}",
            name_list(&record.base_motion)
        ));
    }
    parts.join("; ")
}

impl View<'_> {
    pub(super) fn data(&self) -> Vec<Part> {
        let sources = &self.report.telemetry;
        let mut table = Table::new([
            "Source",
            "Format",
            "Clock",
            "Length (s)",
            "Rate (Hz)",
            "Jitter",
            "Samples",
            "Dropped",
            "Gaps",
        ]);
        for source in sources {
            let (read, quality) = (&source.provenance, &source.quality);
            let lost = read.dropped;
            let lost = lost.bad_time + lost.incomplete + lost.before_first_command + lost.isolated;
            let cells = [
                file_name(source).into(),
                word(read.format).into(),
                word(read.clock).into(),
                Cell::number(quality.duration_seconds),
                Cell::number(quality.rate_hz),
                percent(Some(quality.jitter)),
            ];
            let counts = [read.samples, lost, read.gaps].map(|it| Cell::Number(it.to_string()));
            table.row(cells.into_iter().chain(counts));
        }
        let mut parts = vec![
            Part::Table(table.scrolled()),
            Part::Folded(
                "What each joint did".into(),
                vec![Part::choice("Source", sources.iter().map(joints))],
            ),
        ];
        let mut table = Table::new([
            "Recording",
            "Conditions of both replays, which are not written",
        ]);
        for record in &self.report.conditions {
            table.row([(&record.recording).into(), conditions(record).into()]);
        }
        parts.extend((!table.is_empty()).then(|| Part::Table(table.scrolled())));
        parts
    }

    pub(super) fn pins(&self) -> [Part; 2] {
        let (report, pins) = (self.report, &self.report.pins);
        let recipe = report
            .recipe
            .as_deref()
            .unwrap_or("none: selected directly");
        let facts = [
            ("Run", Cell::Code(pins.run.clone())),
            ("Configuration", Cell::Code(pins.spec.clone())),
            ("Recipe", recipe.into()),
            ("usdtune", (&report.tool_version).into()),
        ];
        let facts = facts.map(|(name, value)| (name.to_owned(), value));
        let variants = (pins.variants.iter()).map(|(set, chosen)| (set.clone(), chosen.into()));
        let groups = [
            ("stage", &pins.stage),
            ("telemetry", &pins.telemetry),
            ("mapping", &pins.mapping),
            ("recipe", &pins.recipe),
            ("written", &pins.layers),
        ];
        let mut table = Table::new(["Kind", "File, from this folder", "SHA-256"]);
        for (kind, hashes) in groups {
            for (path, hash) in hashes {
                table.row([
                    kind.into(),
                    Cell::Code(path.clone()),
                    Cell::Code(hash.clone()),
                ]);
            }
        }
        let count = groups.iter().map(|(_, hashes)| hashes.len()).sum();
        [
            Part::Facts(facts.into_iter().chain(variants).collect()),
            Part::Folded(
                format!(
                    "The hashes of {}, which usdtune verify checks",
                    counted(count, "file")
                ),
                vec![Part::Table(table)],
            ),
        ]
    }
}
