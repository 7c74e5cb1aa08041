//! `usdtune batch`: many run specs at once.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use clap::Args;

use super::console::{Answer, SuiteFormat};
use super::{Console, interrupt};
use crate::diagnostic::{Code, Diagnostic, Progress, Result, said_once};
use crate::run::batch::{self, Shard, Status, Step, Summary};
use crate::run::fleet;

#[derive(Args)]
#[command(after_help = "Examples:
  usdtune batch specs/ --out runs
  usdtune batch 'robots/**/run.yaml' --out runs --shard 0/4
  usdtune batch --merge --out runs")]
pub struct Batch {
    /// Run specs: files, folders or globs. With --merge, also the folders that shards wrote
    #[arg(value_name = "SPEC", required_unless_present = "merge")]
    specs: Vec<PathBuf>,
    /// The folder for the runs and their summary; an earlier batch in it is resumed
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Take every Nth run from the Ith, I from 0. `auto` reads a Slurm array's task, and `auto/N`
    /// a Kubernetes indexed job's
    #[arg(long, value_name = "I/N", num_args = 0..=1, default_missing_value = "auto")]
    shard: Option<String>,
    /// Join the shards' summaries, and fit nothing
    #[arg(long, conflicts_with = "shard")]
    merge: bool,
    /// Fit unchanged runs again, and use a folder that holds other files
    #[arg(long)]
    force: bool,
    /// What to print; summary.json, junit.xml and index.html are always written
    #[arg(long, value_enum, default_value_t)]
    format: SuiteFormat,
}

impl Batch {
    pub fn run(self, console: &Console) -> Result<Answer> {
        let progress = interrupt::prompt();
        let summary = if self.merge {
            let (summary, missing) = batch::merge(&self.specs, &self.out, self.force)?;
            missing
                .into_iter()
                .for_each(|finding| console.fail(&finding.into()));
            summary
        } else {
            self.fit_all(&progress, console)?
        };
        let is_whole = summary.part.is_none() && !summary.counts.contains_key(&Status::Missing);
        let fleets = if is_whole {
            self.fleets(&progress, console)?
        } else {
            String::new()
        };
        match self.format {
            SuiteFormat::Text => console.print(&(summary.table() + &fleets)),
            SuiteFormat::Json => console.print_json(&summary),
            SuiteFormat::Junit => console.print(&summary.junit()),
        }?;
        Ok(summary.passed.into())
    }

    /// Writes the batch's fleets, and returns what to print of them.
    fn fleets(&self, progress: &Progress, console: &Console) -> Result<String> {
        let mut text = String::new();
        for (folder, fleet) in fleet::write_all(&self.out, progress)? {
            match fleet {
                Ok(fleet) => {
                    console.tell(&fleet.findings);
                    let (units, stage) = (fleet.units.len(), fleet.stage.display());
                    text += &format!(
                        "\nThe fleet of {units} units of {stage}, in {}\n{}",
                        folder.display(),
                        fleet.summary()
                    );
                }
                Err(warning) => console.tell([&warning]),
            }
        }
        Ok(text)
    }

    fn fit_all(&self, progress: &Progress, console: &Console) -> Result<Summary> {
        let shard = self
            .shard
            .as_ref()
            .map(|text| Shard::parse(text, |name| std::env::var(name).ok()));
        let batch = batch::Batch {
            specs: &self.specs,
            out: &self.out,
            shard: shard.transpose()?,
            force: self.force,
            seed: console.seed,
        };
        let reused = AtomicUsize::new(0);
        let drift = Mutex::new(BTreeMap::new());
        let shows_progress = !console.quiet && io::stderr().is_terminal();
        let summary = batch.run(progress, |step: Step| {
            reused.fetch_add(step.is_reused.into(), Ordering::Relaxed);
            let mut drift = drift.lock().unwrap_or_else(PoisonError::into_inner);
            drift.insert(step.outcome.name.clone(), step.drift.to_vec());
            if shows_progress && !step.is_reused {
                let Step {
                    done,
                    total,
                    outcome,
                    ..
                } = step;
                let _ = writeln!(
                    io::stderr(),
                    "[{done}/{total}] {}: {}",
                    outcome.name,
                    outcome.status.label()
                );
            }
        })?;
        let drift = drift.into_inner().unwrap_or_else(PoisonError::into_inner);
        console.tell(&said_once(
            &drift.into_values().flatten().collect::<Vec<_>>(),
        ));
        // The table has room for the first line of a failure only.
        for run in summary
            .runs
            .iter()
            .filter(|run| run.status == Status::Failed && !console.quiet)
        {
            let _ = writeln!(
                io::stderr(),
                "{}: {}",
                run.name,
                run.reason.as_deref().unwrap_or_default()
            );
        }
        let reused = reused.into_inner();
        if reused > 0 {
            let message = format!(
                "{reused} of {} runs are unchanged, and were skipped",
                summary.runs.len()
            );
            console.tell([&Diagnostic::note(Code::Unchanged, message)]);
        }
        Ok(summary)
    }
}
