//! Findings as data, the error that carries one, and progress and cancellation.

mod code;
mod progress;
mod table;

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use code::Code;
pub use progress::{Progress, Stage, Step};
pub use table::table;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// How much a finding matters.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// An assumption that was safe to make.
    Note,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// Something found in an asset, a recording or a run: what, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Diagnostic {
    /// A stable name for this kind of finding, in kebab-case.
    #[schemars(with = "String")]
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    /// Counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// Counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prim: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// What `lint --fix` does about it, where there is one right answer.
    #[serde(skip)]
    pub mend: Option<Box<Mend>>,
}

/// An API schema to apply to a prim.
#[derive(Clone, Debug, PartialEq)]
pub struct Mend {
    pub prim: String,
    pub schema: String,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            message: message.into(),
            file: None,
            line: None,
            column: None,
            prim: None,
            remedy: None,
            mend: None,
        }
    }

    pub fn error(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn note(code: Code, message: impl Into<String>) -> Self {
        Self::new(Severity::Note, code, message)
    }

    pub fn file(mut self, file: impl AsRef<Path>) -> Self {
        self.file = Some(file.as_ref().to_owned());
        self
    }

    pub fn line(mut self, line: usize) -> Self {
        self.line = Some(line);
        self
    }

    pub fn column(mut self, column: usize) -> Self {
        self.column = Some(column);
        self
    }

    pub fn prim(mut self, prim: impl Into<String>) -> Self {
        self.prim = Some(prim.into());
        self
    }

    pub fn remedy(mut self, remedy: impl Into<String>) -> Self {
        self.remedy = Some(remedy.into());
        self
    }

    /// Ends the caller with this finding as its error.
    pub fn fail<T>(self) -> Result<T> {
        Err(self.into())
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]: {}", self.severity, self.code, self.message)?;
        if let Some(file) = &self.file {
            write!(f, "\n  file: {}", file.display())?;
            for place in [self.line, self.column].into_iter().flatten() {
                write!(f, ":{place}")?;
            }
        }
        if let Some(prim) = &self.prim {
            write!(f, "\n  prim: {prim}")?;
        }
        if let Some(remedy) = &self.remedy {
            write!(f, "\n  help: {remedy}")?;
        }
        Ok(())
    }
}

/// The reason that a command could not run.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Diagnostic>);

impl Error {
    /// A failed file operation; `action` completes "cannot …", as in "read the recording".
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        if let Some(own) = cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            return Self::clone(own);
        }
        let remedy = match cause.kind() {
            io::ErrorKind::NotFound => "check the path",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space",
            io::ErrorKind::IsADirectory => "name a file, not a folder",
            _ => "check the path and its permissions",
        };
        Diagnostic::error(Code::Io, format!("cannot {action}: {cause}"))
            .file(path)
            .remedy(remedy)
            .into()
    }

    /// Names `file` unless a more exact one is named already.
    pub fn in_file(mut self, file: &Path) -> Self {
        self.0.file.get_or_insert_with(|| file.to_owned());
        self
    }

    pub fn diagnostic(&self) -> &Diagnostic {
        &self.0
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(Box::new(diagnostic))
    }
}

/// [`Error::io`] takes it out again.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

/// For people to read: findings that differ only in their file, and in the figures that go with it,
/// become one. Errors stay as they are.
pub fn said_once(findings: &[Diagnostic]) -> Vec<Diagnostic> {
    let wording = |finding: &Diagnostic| -> Vec<String> {
        let words = finding.message.split_whitespace();
        let is_figure = |word: &&str| {
            word.trim_start_matches(['(', '-'])
                .starts_with(|c: char| c.is_ascii_digit())
        };
        words
            .filter(|word| !is_figure(word))
            .map(str::to_owned)
            .collect()
    };
    let mut said: Vec<(Diagnostic, Vec<&Path>)> = Vec::new();
    for finding in findings {
        let repeats = |(known, _): &&mut (Diagnostic, Vec<&Path>)| {
            known == finding
                || finding.severity != Severity::Error
                    && (known.code, known.severity, &known.prim)
                        == (finding.code, finding.severity, &finding.prim)
                    && known.file != finding.file
                    && wording(known) == wording(finding)
        };
        match said.iter_mut().find(repeats) {
            Some((known, others)) => {
                let is_new = |file: &&Path| known.file != finding.file && !others.contains(file);
                let file = finding.file.as_deref().filter(is_new);
                others.extend(file);
            }
            None => said.push((finding.clone(), Vec::new())),
        }
    }
    let counted = |(mut finding, others): (Diagnostic, Vec<&Path>)| {
        if !others.is_empty() {
            let files = name_list(others.iter().map(|file| file.to_string_lossy()));
            finding.message += &format!(" (likewise in {files})");
        }
        finding
    };
    said.into_iter().map(counted).collect()
}

/// Joins names for a message, cutting a long list short.
pub fn name_list<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 16;
    let names: Vec<T> = names.into_iter().collect();
    let shown: Vec<&str> = names.iter().take(SHOWN).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Rounds to `digits` significant digits for people to read.
pub fn rounded(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    match scientific.parse::<f64>() {
        _ if value.is_nan() => "undefined".to_owned(),
        Ok(0.0) => "0".to_owned(),
        Ok(short) if (1e-4..1e7).contains(&short.abs()) => short.to_string(),
        Ok(short) => format!("{short:e}"),
        Err(_) => scientific,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_leading_digits_at_any_size() {
        let shown = [0.014_149, 22_918.3, -0.0, 3.2e-9, f64::INFINITY].map(|x| rounded(x, 3));
        assert_eq!(shown, ["0.0141", "22900", "0", "3.2e-9", "inf"]);
    }

    #[test]
    fn a_long_list_says_how_much_is_left_out() {
        let names = name_list((0..20).map(|i| format!("j{i}")));
        assert!(names.ends_with("j15 and 4 more"), "{names}");
    }
}
