//! Many run specs at once: in parallel, in shards, and without repeating what is done.
//!
//! A batch's folder holds a folder for each run, and its summary. Each run's folder is whole or
//! without a report, and names its inputs by their hashes, so no other state is needed to resume.

mod claim;
mod discover;
mod index;
mod job;
mod merge;
mod shard;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use claim::claim;

pub use merge::{merge, results_in};
pub use shard::Shard;
pub use summary::{Outcome, Status, Summary};

use crate::diagnostic::{Diagnostic, Progress, Result};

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

/// What became of one run.
struct Attempt {
    outcome: Outcome,
    /// An earlier result was taken, and nothing was fitted.
    is_reused: bool,
    /// What has changed in its asset since that was tuned.
    drift: Vec<Diagnostic>,
}

/// How far a batch has come.
pub struct Step<'a> {
    pub done: usize,
    pub total: usize,
    pub outcome: &'a Outcome,
    /// An earlier result was taken, and nothing was fitted.
    pub is_reused: bool,
    /// What has changed in its asset since that was tuned.
    pub drift: &'a [Diagnostic],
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
                let Attempt {
                    outcome,
                    is_reused,
                    drift,
                } = self.attempt(&jobs[position], progress);
                if progress.checkpoint().is_err() {
                    break;
                }
                on_step(Step {
                    done: done.fetch_add(1, Ordering::Relaxed) + 1,
                    total: ours.len(),
                    outcome: &outcome,
                    is_reused,
                    drift: &drift,
                });
                outcomes.push((position, outcome));
            }
            outcomes
        });
        progress.checkpoint()?;
        let mut outcomes: Vec<(usize, Outcome)> = outcomes.into_iter().flatten().collect();
        outcomes.sort_by_key(|(position, _)| *position);
        let mut summary = Summary::of(outcomes.into_iter().map(|(_, outcome)| outcome).collect());
        summary.part = self.shard.map(|shard| summary::Part {
            shard,
            all_runs: jobs.into_iter().map(|job| job.name).collect(),
        });
        summary.write(self.out, &summary::Locations::new())?;
        Ok(summary)
    }
}
