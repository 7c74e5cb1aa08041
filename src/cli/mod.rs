//! The command line: parses arguments, runs one command, and turns its answer into an exit status.

mod apply;
mod args;
mod batch;
mod bench;
mod check;
mod completions;
mod console;
mod convert;
mod demo;
mod diff;
mod excite;
mod export;
mod fit;
mod help;
mod init;
mod inspect;
mod interrupt;
mod lint;
mod pin;
mod probe;
mod randomize;
mod rebase;
mod serve;
mod set;
mod simulate;
#[cfg(test)]
mod tests;
mod values;
mod verify;

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::diagnostic::Result;
use console::{Answer, Console};

/// Makes a robot's OpenUSD asset move like the real machine.
#[derive(Parser)]
#[command(name = "usdtune", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

const AFTER_HELP: &str = "Examples:
  usdtune demo
  usdtune fit --stage robot.usda --telemetry train.csv --out run
  usdtune serve --root .

Exit status: 0 done, and the answer is yes; 1 done, and the answer is no; 2 could not run.";

#[derive(Args)]
#[command(next_help_heading = "Everywhere")]
struct Global {
    /// Threads to use; results do not depend on it [default: one per core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Seed for searches that draw random numbers [default: 0]
    #[arg(long, global = true, value_name = "N")]
    seed: Option<u64>,
    /// Print no progress, notes or warnings
    #[arg(long, short, global = true)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Unpack a built-in robot and its recordings, and fit them
    Demo(demo::Demo),
    /// Fit a robot's parameters to recorded motion, and write them as a layer
    Fit(fit::Fit),
    /// Say which parameters a recording can identify, and write nothing
    Check(check::Check),
    /// Design the commands to record, within the robot's limits
    Excite(Box<excite::Excite>),
    /// Write stages to train on, drawn from a run or from ranges
    Randomize(randomize::Randomize),
    /// Print tuned values for Isaac Lab, or spliced into an MJCF or URDF file
    Export(export::Export),
    /// Move the edits of an accepted run, or of a batch, into the asset
    Apply(apply::Apply),
    /// Undo the last apply
    Rollback(apply::Rollback),
    /// Carry a run's values to a new revision of its asset
    Rebase(rebase::Rebase),
    /// Write values from a datasheet as edits to apply
    Set(set::Set),
    /// Print the physical differences between two stages, two runs or two revisions
    Diff(diff::Diff),
    /// Print the SHA-256 of every file that a stage is composed from
    Pin(pin::Pin),
    /// Audit a run, or judge an asset on recordings
    Verify(verify::Verify),
    /// Print a run spec to edit and commit
    Init(init::Init),
    /// Run many run specs
    Batch(batch::Batch),
    /// Replay a recording's commands, or run a scene, and print the motion as CSV
    Simulate(simulate::Simulate),
    /// Check that props fall, rest and slide as their mass and friction say
    Probe(probe::Probe),
    /// Time the evaluation of candidates
    Bench(bench::Bench),
    /// Print a stage's robot in SI units, and what cannot be simulated
    Inspect(inspect::Inspect),
    /// Check robot assets for faults in their physics
    Lint(lint::Lint),
    /// Print any supported telemetry as the native CSV
    Convert(convert::Convert),
    /// Serve the guided page and the job API on this machine
    Serve(serve::Serve),
    /// Print a script that completes these commands in a shell
    Completions(completions::Completions),
}

impl Command {
    fn run(self, console: &Console) -> Result<Answer> {
        match self {
            Self::Demo(command) => command.run(console),
            Self::Fit(command) => command.run(console),
            Self::Check(command) => command.run(console),
            Self::Excite(command) => command.run(console),
            Self::Randomize(command) => command.run(console),
            Self::Export(command) => command.run(console),
            Self::Apply(command) => command.run(console),
            Self::Rollback(command) => command.run(console),
            Self::Rebase(command) => command.run(console),
            Self::Set(command) => command.run(console),
            Self::Diff(command) => command.run(console),
            Self::Pin(command) => command.run(console),
            Self::Verify(command) => command.run(console),
            Self::Init(command) => command.run(console),
            Self::Batch(command) => command.run(console),
            Self::Simulate(command) => command.run(console),
            Self::Probe(command) => command.run(console),
            Self::Bench(command) => command.run(console),
            Self::Inspect(command) => command.run(console),
            Self::Lint(command) => command.run(console),
            Self::Convert(command) => command.run(console),
            Self::Serve(command) => command.run(console),
            Self::Completions(command) => command.run(Cli::command(), console),
        }
    }
}

/// More threads than this only cost memory.
const MOST_THREADS: usize = 1024;

/// Runs `usdtune` with the given arguments, the first being the program's name.
///
/// It is for a program's `main`: it prints, handles Ctrl-C, and may end the process. `serve` starts
/// the program again for each job, with arguments that must reach this function.
pub fn command_line(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> ExitCode {
    let matches = help::arranged(Cli::command()).try_get_matches_from(arguments);
    let cli = match matches.and_then(|own| Cli::from_arg_matches(&own)) {
        Ok(cli) => cli,
        Err(usage) => {
            // A closed stream leaves nobody to tell.
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    let console = Console {
        quiet: cli.global.quiet,
        seed: cli.global.seed,
    };
    let threads = cli.global.threads.map_or(0, |n| n.get().min(MOST_THREADS));
    match crate::run::on_threads(threads, || cli.command.run(&console)) {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            console.fail(&error);
            ExitCode::from(2)
        }
    }
}
