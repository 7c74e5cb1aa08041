//! A command that can be pasted into a shell, and why to run it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::paths;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct NextStep {
    pub why: String,
    /// Quoted for a POSIX shell. Its paths start from the report's folder.
    pub command: String,
    /// What the command is made of. A stored report no longer knows.
    #[serde(skip)]
    arguments: Vec<Argument>,
}

#[derive(Clone, Debug)]
enum Argument {
    Word(String),
    Path(PathBuf),
}

impl NextStep {
    pub fn new(why: impl Into<String>, subcommand: &str) -> Self {
        let step = Self {
            why: why.into(),
            command: String::new(),
            arguments: Vec::new(),
        };
        step.word("usdtune").word(subcommand)
    }

    pub fn word(self, word: &str) -> Self {
        self.with(Argument::Word(word.to_owned()))
    }

    pub fn path(self, path: &Path) -> Self {
        self.with(Argument::Path(path.to_owned()))
    }

    fn with(mut self, argument: Argument) -> Self {
        self.arguments.push(argument);
        self.spell(|path| path.to_string_lossy().into_owned());
        self
    }

    /// Makes its paths start from `folder`.
    pub(super) fn start_from(&mut self, folder: &Path) {
        if !self.arguments.is_empty() {
            self.spell(|path| match paths::real(path) == paths::real(folder) {
                true => ".".to_owned(),
                false => paths::relative(path, folder),
            });
        }
    }

    fn spell(&mut self, spelling: impl Fn(&Path) -> String) {
        let text = |argument: &Argument| match argument {
            Argument::Word(word) => word.clone(),
            Argument::Path(path) => match spelling(path) {
                like_an_option if like_an_option.starts_with('-') => format!("./{like_an_option}"),
                plain => plain,
            },
        };
        let words: Vec<String> = self.arguments.iter().map(text).collect();
        let quoter = shlex::Quoter::new().allow_nul(true);
        self.command = quoter
            .join(words.iter().map(String::as_str))
            .unwrap_or_default();
    }
}
