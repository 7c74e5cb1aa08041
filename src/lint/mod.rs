//! Rules for robot assets, for people and for CI.

mod config;
mod discover;
mod gains;
pub mod output;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

pub use self::config::{Config, Suppression};
use self::discover::Candidate;
pub use self::rules::{Level, Rule, reference};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::model::Engine;
use crate::roots;
use crate::usd::{self, LayerFormat, Overrides, Stage, StageOptions};
use crate::writeback::{stale_pins, unfinished_edit};

#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    pub passed: bool,
    strict: bool,
    stages: Vec<Checked>,
    /// By stage, then by file and line. One that several stages share appears once.
    findings: Vec<Finding>,
    suppressed: usize,
}

#[derive(Serialize)]
struct Checked {
    path: PathBuf,
    readable: bool,
    /// The engine that its robots were checked for.
    engine: Option<Engine>,
    robots: Vec<String>,
}

#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    diagnostic: Diagnostic,
    stage: PathBuf,
}

/// What one file turned out to be.
struct Outcome {
    candidate: Candidate,
    checked: Checked,
    findings: Vec<Diagnostic>,
    suppressed: usize,
    /// The other files that it is, or can be, composed from.
    parts: Vec<PathBuf>,
}

impl Outcome {
    /// Whether a file is one of this asset's own layers, which make no sense alone.
    fn covers(&self, other: &Candidate) -> bool {
        let folder = self.candidate.path.with_file_name("");
        let is_beside = other.path.with_file_name("") == folder;
        other.path.starts_with(&folder)
            && !(is_beside && other.named)
            && self.parts.contains(&other.path)
    }
}

pub fn run(paths: &[PathBuf], options: &StageOptions, config: &Config) -> Result<Report> {
    let mut by_depth: BTreeMap<usize, Vec<Candidate>> = BTreeMap::new();
    for candidate in discover::candidates(paths, config)? {
        by_depth
            .entry(candidate.path.components().count())
            .or_default()
            .push(candidate);
    }
    // Roots lie above their layers, so going by depth spares opening most layers at all.
    let mut outcomes: Vec<Outcome> = Vec::new();
    for mut level in by_depth.into_values() {
        level.retain(|candidate| !outcomes.iter().any(|outcome| outcome.covers(candidate)));
        let level: Vec<Outcome> = level
            .into_par_iter()
            .map(|candidate| check(candidate, options, config))
            .collect();
        let is_root: Vec<bool> = (level.iter())
            .map(|one| !level.iter().any(|other| other.covers(&one.candidate)))
            .collect();
        outcomes.extend(
            level
                .into_iter()
                .zip(is_root)
                .filter_map(|(one, root)| root.then_some(one)),
        );
    }
    outcomes.sort_by(|a, b| a.candidate.path.cmp(&b.candidate.path));

    let mut report = Report {
        schema_version: 1,
        passed: true,
        strict: config.strict,
        stages: Vec::new(),
        findings: Vec::new(),
        suppressed: 0,
    };
    let mut seen = std::collections::HashSet::new();
    for outcome in outcomes {
        report.suppressed += outcome.suppressed;
        if outcome.checked.robots.is_empty() && outcome.findings.is_empty() {
            continue;
        }
        for mut diagnostic in outcome.findings {
            diagnostic.file = diagnostic.file.as_deref().map(shown);
            report.passed &= !report.fails(&diagnostic);
            if seen.insert(diagnostic.to_string()) {
                let stage = outcome.checked.path.clone();
                report.findings.push(Finding { diagnostic, stage });
            }
        }
        report.stages.push(outcome.checked);
    }
    Ok(report)
}

impl Report {
    fn fails(&self, finding: &Diagnostic) -> bool {
        finding.severity
            >= if self.strict {
                Severity::Warning
            } else {
                Severity::Error
            }
    }

    /// A stage that cannot be read has not been checked, which is neither a yes nor a no.
    pub fn check_all_were_read(&self) -> Result<()> {
        let Some(stage) = self.stages.iter().find(|stage| !stage.readable) else {
            return Ok(());
        };
        let cause = self
            .findings
            .iter()
            .find(|finding| finding.stage == stage.path);
        let unread =
            || Diagnostic::error(Code::UsdDamaged, "cannot read the stage").file(&stage.path);
        cause
            .map_or_else(unread, |finding| finding.diagnostic.clone())
            .fail()
    }
}

/// A path from the working folder, if it lies below that.
fn shown(path: &Path) -> PathBuf {
    let here = usd::absolute(Path::new("."));
    path.strip_prefix(here).unwrap_or(path).to_owned()
}

fn check(candidate: Candidate, options: &StageOptions, config: &Config) -> Outcome {
    let mut outcome = Outcome {
        checked: Checked {
            path: shown(&candidate.path),
            readable: true,
            engine: None,
            robots: Vec::new(),
        },
        candidate,
        findings: Vec::new(),
        suppressed: 0,
        parts: Vec::new(),
    };
    if let Err(error) = examine(&mut outcome, options, config) {
        outcome.checked.readable = false;
        outcome.findings = vec![error.diagnostic().clone()];
    }
    outcome
}

fn open(candidate: &Candidate, options: &StageOptions) -> Result<Stage> {
    let opened = Stage::open(&candidate.path, &options.variants, Overrides::new());
    match opened {
        // Not every stage of a folder has the variants that were asked for.
        Err(error) if !candidate.named && error.diagnostic().code == Code::UnknownVariant => {
            Stage::open(&candidate.path, &BTreeMap::new(), Overrides::new())
        }
        _ => opened,
    }
}

fn examine(outcome: &mut Outcome, options: &StageOptions, config: &Config) -> Result<()> {
    let stage = Arc::new(open(&outcome.candidate, options)?);
    let composed = stage.files.iter().skip(1).map(|file| &file.path);
    outcome.parts = composed
        .chain(&stage.variant_files)
        .filter(|&path| *path != stage.root)
        .cloned()
        .collect();

    let assets = usd::survey(&stage, options)?;
    let mut findings = Vec::new();
    for asset in &assets {
        outcome.checked.engine = Some(asset.robot.stepping.engine);
        outcome.checked.robots.push(asset.robot.path.clone());
        findings.extend_from_slice(&asset.findings);
        findings.extend(gains::check(asset, &config.gain_scale));
    }
    if let Some(asset) = assets.first() {
        findings.extend(unfinished_edit(&stage.root));
        findings.extend(stale_pins(asset)?);
    } else {
        let may_hide_one =
            !stage.absences.is_empty() || stage.variants.iter().any(|v| v.selection.is_none());
        if outcome.candidate.named || may_hide_one {
            let mut finding = usd::nothing_found(&stage);
            finding.file.get_or_insert_with(|| stage.root.clone());
            findings.push(finding);
        }
    }

    for mut finding in findings {
        let Some(severity) = config.severity(&finding) else {
            continue;
        };
        finding.severity = severity;
        if config.suppresses(&finding) || stage.excuses(&finding) {
            outcome.suppressed += 1;
        } else {
            outcome.findings.push(finding);
        }
    }
    add_lines(&stage, &mut outcome.findings);
    outcome
        .findings
        .sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Ok(())
}

fn add_lines(stage: &Stage, findings: &mut [Diagnostic]) {
    let mut by_file: HashMap<&Path, HashMap<String, usize>> = HashMap::new();
    for finding in findings.iter_mut().filter(|finding| finding.line.is_none()) {
        let holds = |layer: &&usd::Layer| {
            layer.format == LayerFormat::Text && Some(&layer.file) == finding.file.as_ref()
        };
        let Some(layer) = stage
            .layers
            .iter()
            .find(holds)
            .filter(|_| finding.prim.is_some())
        else {
            continue;
        };
        // A finding is as true without its line.
        let lines = by_file.entry(&layer.file).or_insert_with(|| {
            let text = roots::read(&layer.file).unwrap_or_default();
            usd::text::line_numbers(&text).unwrap_or_default()
        });
        finding.line = stage
            .spec_paths(finding)
            .iter()
            .find_map(|path| lines.get(path).copied());
    }
}
