//! Standard output for results, standard error for everything else.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use clap::ValueEnum;
use serde::Serialize;

use crate::diagnostic::{Diagnostic, Error, Result};

/// What a command that ran to its end has found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

/// For commands whose result is a list of cases that pass or fail.
#[derive(Clone, Copy, Default, ValueEnum)]
pub enum SuiteFormat {
    #[default]
    Text,
    Json,
    Junit,
}

pub struct Console {
    pub quiet: bool,
    pub seed: Option<u64>,
}

impl Console {
    /// Writes a result. A reader that has left, such as `head`, is no error.
    pub fn write(&self, result: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        match result(&mut out).and_then(|()| out.flush()) {
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
                Err(Error::io("print", Path::new("standard output"), &cause))
            }
            _ => Ok(()),
        }
    }

    pub fn print(&self, text: &str) -> Result<()> {
        self.write(|out| out.write_all(text.as_bytes()))
    }

    pub fn print_json(&self, value: &impl Serialize) -> Result<()> {
        self.write(|out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }

    /// Prints `value` as JSON, or the text that `describe` makes of it.
    pub fn show<T: Serialize>(
        &self,
        format: Format,
        value: &T,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<()> {
        match format {
            Format::Text => self.print(&describe(value)),
            Format::Json => self.print_json(value),
        }
    }

    /// Tells of notes and warnings, unless asked to be quiet.
    pub fn tell<'a>(&self, findings: impl IntoIterator<Item = &'a Diagnostic>) {
        for finding in findings.into_iter().filter(|_| !self.quiet) {
            let _ = writeln!(io::stderr(), "{finding}");
        }
    }

    pub fn fail(&self, error: &Error) {
        let _ = writeln!(io::stderr(), "{error}");
    }
}
