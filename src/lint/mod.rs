//! Rules for robot assets, for people and for CI.

mod config;
mod discover;
mod examine;
mod gains;
pub mod output;
mod rules;
mod variants;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use self::config::{Config, Suppression};
pub use self::discover::{Found, assets_among, layers_in};
use self::examine::{Examination, Examiner};
pub use self::rules::{Level, Rule, reference};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::model::Engine;
use crate::usd::{self, StageOptions};
use crate::writeback::Repair;

#[derive(Serialize)]
pub struct Report {
    schema_version: u32,
    pub passed: bool,
    strict: bool,
    stages: Vec<Checked>,
    /// By stage, then by file and line. One that several stages share appears once.
    findings: Vec<Finding>,
    suppressed: usize,
    /// What `--fix` can do, for each stage with a robot.
    #[serde(skip)]
    pub repairs: Vec<Repair>,
}

#[derive(Serialize)]
struct Checked {
    path: PathBuf,
    readable: bool,
    /// The engine that its robots were checked for.
    engine: Option<Engine>,
    robots: Vec<String>,
    /// With `--all-variants`: the other selections that were checked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    selections: Vec<BTreeMap<String, String>>,
}

#[derive(Serialize)]
struct Finding {
    #[serde(flatten)]
    diagnostic: Diagnostic,
    stage: PathBuf,
    /// With `--all-variants`: the first selection that has it, unless the stage's own has.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    variants: BTreeMap<String, String>,
}

/// With `all_variants`, each stage is checked under every selection that the options leave open.
pub fn run(
    paths: &[PathBuf],
    options: &StageOptions,
    config: &Config,
    all_variants: bool,
) -> Result<Report> {
    let examiner = Examiner {
        options,
        config,
        all_variants,
    };
    let examined = discover::among_roots(discover::candidates(paths, config)?, |candidate| {
        examiner.examine(candidate)
    });
    let mut report = Report {
        schema_version: 1,
        passed: true,
        strict: config.strict,
        stages: Vec::new(),
        findings: Vec::new(),
        suppressed: 0,
        repairs: Vec::new(),
    };
    let mut seen = HashSet::new();
    for (path, examination) in examined {
        let Examination {
            readable,
            engine,
            robots,
            selections,
            findings,
            suppressed,
            repairs,
        } = examination;
        report.suppressed += suppressed;
        report.repairs.extend(repairs);
        if robots.is_empty() && findings.is_empty() {
            continue;
        }
        let path = shown(&path);
        for (mut diagnostic, variants) in findings {
            diagnostic.file = diagnostic.file.as_deref().map(shown);
            report.passed &= !report.fails(&diagnostic);
            if !seen.insert(diagnostic.to_string()) {
                continue;
            }
            if !variants.is_empty() {
                let flags: Vec<String> = variants
                    .iter()
                    .map(|(set, name)| format!("--variant {set}={name}"))
                    .collect();
                diagnostic.message += &format!(" (with {})", flags.join(" "));
            }
            report.findings.push(Finding {
                diagnostic,
                stage: path.clone(),
                variants,
            });
        }
        report.stages.push(Checked {
            path,
            readable,
            engine,
            robots,
            selections,
        });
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

    /// Leaves only the findings that make it fail.
    pub fn quieten(&mut self) {
        let findings = std::mem::take(&mut self.findings).into_iter();
        self.findings = findings.filter(|own| self.fails(&own.diagnostic)).collect();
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
