//! Many run specs at once: in parallel, in shards, and without repeating what is done.
//!
//! A batch's folder holds a folder for each run, and its summary. Each run's folder is whole or
//! without a report, and names its inputs by their hashes, so no other state is needed to resume.

mod discover;
mod index;
mod job;
mod merge;
mod shard;
mod summary;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

pub use merge::{merge, results_in};
pub use shard::Shard;
pub use summary::{Outcome, Status, Summary};

use crate::diagnostic::{Code, Diagnostic, Error, Progress, Result};
use crate::paths::if_present;
use crate::roots;

/// Marks a folder as a batch's, which a later batch may then use again.
const MARKER: &str = "usdtune-batch.txt";

pub struct Batch<'a> {
    /// Files, folders and globs.
    pub specs: &'a [PathBuf],
    pub out: &'a Path,
    pub shard: Option<Shard>,
    /// Use a folder that holds other things, and fit again what is unchanged.
    pub force: bool,
    /// In place of each spec's.
    pub seed: Option<u64>,
}

/// How far a batch has come.
pub struct Step<'a> {
    pub done: usize,
    pub total: usize,
    pub outcome: &'a Outcome,
    /// An earlier result was taken, and nothing was fitted.
    pub is_reused: bool,
}

fn claim(out: &Path, force: bool) -> Result<()> {
    let unusable = |cause| Error::io("use the output folder", out, &cause);
    let entries = if_present(roots::read_dir(out)).map_err(unusable)?;
    // In this order, since another shard may be claiming the folder just now.
    if entries.is_some_and(|mut entries| entries.next().is_some())
        && !out.join(MARKER).exists()
        && !force
    {
        return Diagnostic::error(
            Code::OutputExists,
            "the output folder is neither empty nor a batch's",
        )
        .file(out)
        .remedy("name a new folder, or pass --force")
        .fail();
    }
    fs::create_dir_all(out).map_err(unusable)?;
    fs::write(out.join(MARKER), "usdtune batch, version 1\n").map_err(unusable)
}

impl Batch<'_> {
    /// Runs this shard's specs and writes their summary. A run that fails is only recorded.
    pub fn run(&self, progress: &Progress, on_step: impl Fn(Step) + Sync) -> Result<Summary> {
        let jobs = discover::jobs(self.specs)?;
        claim(self.out, self.force)?;
        Summary::remove(self.out, self.shard)?;
        merge::forget_locations(self.out)?;
        let is_ours = |&position: &usize| self.shard.is_none_or(|shard| shard.takes(position));
        let ours: Vec<usize> = (0..jobs.len()).filter(is_ours).collect();

        // One run at a time for each thread bounds the memory. Idle threads help the last runs.
        let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let outcomes = rayon::broadcast(|_| {
            let mut outcomes = Vec::new();
            while let Some(&position) = ours.get(next.fetch_add(1, Ordering::Relaxed)) {
                let (outcome, is_reused) = self.outcome_of(&jobs[position], progress);
                if progress.checkpoint().is_err() {
                    break;
                }
                on_step(Step {
                    done: done.fetch_add(1, Ordering::Relaxed) + 1,
                    total: ours.len(),
                    outcome: &outcome,
                    is_reused,
                });
                outcomes.push((position, outcome));
            }
            outcomes
        });
        progress.checkpoint()?;
        let mut outcomes: Vec<(usize, Outcome)> = outcomes.into_iter().flatten().collect();
        outcomes.sort_by_key(|(position, _)| *position);
        let mut summary = Summary::of(outcomes.into_iter().map(|(_, outcome)| outcome).collect());
        summary.part = self.shard.map(|shard| summary::ResidualBlock {
            shard,
            all_runs: jobs.into_iter().map(|job| job.name).collect(),
        });
        summary.write(self.out, &index::Locations::new())?;
        Ok(summary)
    }
}
