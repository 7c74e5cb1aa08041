//! `usdtune completions`: a script for a shell.

use clap::{Args, Command};
use clap_complete::Shell;

use super::Console;
use super::console::Answer;
use crate::diagnostic::Result;

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune completions bash > ~/.local/share/bash-completion/completions/usdtune
  usdtune completions zsh > ~/.zfunc/_usdtune
  usdtune completions fish > ~/.config/fish/completions/usdtune.fish")]
pub struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command, console: &Console) -> Result<Answer> {
        // The generator panics if it cannot write, as into a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "usdtune", &mut script);
        console.write(|out| out.write_all(&script))?;
        Ok(Answer::Yes)
    }
}
