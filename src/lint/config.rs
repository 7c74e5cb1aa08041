//! The settings file, `usdtune-lint.yaml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::Deserialize;

use super::Rule;
use super::rules::{Level, RULES};
use crate::diagnostic::{Code, Diagnostic, Result, Severity};
use crate::document::Document;
use crate::model::Engine;
use crate::usd;

pub(super) const FILE_NAMES: [&str; 3] =
    ["usdtune-lint.yaml", "usdtune-lint.yml", "usdtune-lint.json"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Of this format; 1.
    version: Option<u32>,
    pub strict: bool,
    pub engine: Option<Engine>,
    /// Files and folders not to check.
    exclude: Vec<Glob>,
    pub rules: BTreeMap<&'static Rule, Level>,
    pub suppress: Vec<Suppression>,
    pub gain_scale: GainScale,
    /// What the globs of files start from.
    #[serde(skip)]
    folder: PathBuf,
}

/// Passes over one rule's findings on the prims and in the files that match.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suppression {
    pub rule: &'static Rule,
    pub prim: Option<Glob>,
    pub file: Option<Glob>,
    /// For whoever reads the file.
    #[serde(rename = "reason")]
    pub _reason: Option<String>,
}

/// The natural frequencies, Hz, between which a position controller looks plausible.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GainScale {
    pub min_frequency: f64,
    pub max_frequency: f64,
}

impl Default for GainScale {
    fn default() -> Self {
        Self {
            min_frequency: 0.4,
            max_frequency: 20.0,
        }
    }
}

/// Matches a path, or anything below it. `*` also matches `/`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Glob(glob::Pattern);

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.trim().replace('\\', "/");
        let pattern = glob::Pattern::new(plain.trim_start_matches("./").trim_end_matches('/'));
        pattern
            .map(Self)
            .map_err(|cause| format!("`{text}` is not a glob: {}", cause.msg))
    }
}

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Glob {
    fn matches(&self, path: &Path) -> bool {
        path.ancestors().any(|part| self.0.matches_path(part))
    }

    /// A prim's name alone will do.
    fn matches_prim(&self, path: &str) -> bool {
        self.matches(Path::new(path))
            || path
                .rsplit('/')
                .next()
                .is_some_and(|name| self.0.matches(name))
    }
}

impl Config {
    /// Reads the named file, or else the nearest one up to the top of the repository.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let here = usd::absolute(Path::new("."));
        let top = here
            .ancestors()
            .position(|folder| folder.join(".git").exists());
        let folders = here
            .ancestors()
            .take(top.map_or(usize::MAX, |levels| levels + 1));
        let mut nearby = folders.flat_map(|folder| FILE_NAMES.map(|name| folder.join(name)));
        let Some(path) = named
            .map(Path::to_owned)
            .or_else(|| nearby.find(|path| path.is_file()))
        else {
            return Ok(Self::default());
        };

        let document = Document::read(&path, Code::LintSettings)?;
        let mut config: Self = document.interpret()?;
        config.folder = usd::absolute(&path).with_file_name("");
        let GainScale {
            min_frequency,
            max_frequency,
        } = config.gain_scale;
        let (problem, remedy) = if config.version.is_some_and(|version| version != 1) {
            ("these settings are not of version 1", "upgrade usdtune")
        } else if !(0.0..max_frequency).contains(&min_frequency) {
            (
                "gain_scale is not a range",
                "keep min_frequency between 0 and max_frequency",
            )
        } else {
            return Ok(config);
        };
        Diagnostic::error(Code::InvalidValue, problem)
            .file(path)
            .remedy(remedy)
            .fail()
    }

    fn matches_file(&self, glob: &Glob, file: &Path) -> bool {
        glob.matches(file.strip_prefix(&self.folder).unwrap_or(file))
    }

    pub(super) fn excludes(&self, file: &Path) -> bool {
        self.exclude
            .iter()
            .any(|glob| self.matches_file(glob, file))
    }

    /// `None` when the finding's rule is off.
    pub(super) fn severity(&self, finding: &Diagnostic) -> Option<Severity> {
        let Some(rule) = RULES.iter().find(|rule| rule.code == finding.code) else {
            return Some(finding.severity);
        };
        match self.rules.get(rule) {
            Some(level) => level.severity(),
            None => Some(rule.level.severity()?.max(finding.severity)),
        }
    }

    pub(super) fn suppresses(&self, finding: &Diagnostic) -> bool {
        let (prim, file) = (finding.prim.as_deref(), finding.file.as_deref());
        self.suppress.iter().any(|entry| {
            entry.rule.code == finding.code
                && (entry.prim.as_ref())
                    .is_none_or(|glob| prim.is_some_and(|p| glob.matches_prim(p)))
                && (entry.file.as_ref())
                    .is_none_or(|glob| file.is_some_and(|f| self.matches_file(glob, f)))
        })
    }
}
