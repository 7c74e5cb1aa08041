//! A bounded line of jobs. One runs at a time, since a fit uses every core.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::job::{Job, JobProgress, JobState, Submission, cancelled, interrupted, timestamp};
use super::launcher::{Launcher, StopHandle};
use super::store::{JOB, PROGRESS, RESULT, Store};
use super::worker::{Finished, Task};
use crate::diagnostic::{Code, Diagnostic, Result};

/// The records of older ended jobs are removed.
const MOST_ENDED: usize = 1000;
/// How long the answer to a cancellation waits for the job to end.
const CANCEL_PATIENCE: Duration = Duration::from_secs(2);

pub struct Queue {
    pub store: Store,
    pub launcher: Launcher,
    /// How many jobs may wait.
    capacity: usize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    jobs: Vec<Job>,
    waiting: VecDeque<(String, Submission)>,
    running: Option<Running>,
    /// Places that are held for submissions that are being looked over.
    held: usize,
    is_closed: bool,
}

struct Running {
    id: String,
    handle: StopHandle,
    progress: JobProgress,
}

impl State {
    fn job(&mut self, id: &str) -> Result<&mut Job> {
        self.jobs
            .iter_mut()
            .rfind(|job| job.id == id)
            .ok_or_else(|| {
                Diagnostic::error(Code::NoJob, "there is no such job")
                    .remedy(format!(
                        "check the id; the last {MOST_ENDED} ended jobs are kept"
                    ))
                    .into()
            })
    }

    fn running(&self, id: &str) -> Option<&Running> {
        self.running.as_ref().filter(|running| running.id == id)
    }
}

/// A place in the line, given back when dropped.
pub struct Place(Option<Arc<Queue>>);

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(queue) = &self.0 {
            queue.state().held -= 1;
        }
    }
}

impl Queue {
    pub fn new(store: Store, launcher: Launcher, jobs: Vec<Job>, capacity: usize) -> Self {
        Self {
            store,
            launcher,
            capacity,
            state: Mutex::new(State {
                jobs,
                ..State::default()
            }),
            changed: Condvar::new(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn hold_place(self: &Arc<Self>) -> Result<Place> {
        let mut state = self.state();
        if state.held + state.waiting.len() + state.running.iter().len() > self.capacity {
            let message = format!("the queue is full: {} jobs may wait", self.capacity);
            return Diagnostic::error(Code::QueueFull, message)
                .remedy("submit it again later, or start the server with a longer --queue")
                .fail();
        }
        state.held += 1;
        Ok(Place(Some(self.clone())))
    }

    /// Refuses what can be seen to be wrong without reading the recordings.
    pub fn admit(&self, mut submission: Submission, mut place: Place) -> Result<Job> {
        let job = Job::new(&mut submission)?;
        let task = Task::Validate(submission.clone());
        self.launcher.run(task, &StopHandle::default(), drop)?;
        self.store.write(&job.id, JOB, &job)?;
        let mut state = self.state();
        place.0 = None;
        state.held -= 1;
        state.jobs.push(job.clone());
        state.waiting.push_back((job.id.clone(), submission));
        self.changed.notify_all();
        Ok(job)
    }

    /// Newest first.
    pub fn jobs(&self) -> Vec<Job> {
        self.state().jobs.iter().rev().cloned().collect()
    }

    pub fn job(&self, id: &str) -> Result<Job> {
        self.state().job(id).cloned()
    }

    /// Without the first `after` steps.
    pub fn progress(&self, id: &str, after: usize) -> Result<JobProgress> {
        let mut state = self.state();
        state.job(id)?;
        let live = state.running(id).map(|running| running.progress.clone());
        drop(state);
        // A job that never ran has no such file.
        let stored = || self.store.read(id, PROGRESS).unwrap_or_default();
        let mut progress: JobProgress = live.unwrap_or_else(stored);
        progress.steps.drain(..after.min(progress.steps.len()));
        Ok(progress)
    }

    pub fn result(&self, id: &str) -> Result<Value> {
        let job = self.job(id)?;
        match job.error {
            Some(error) => error.fail(),
            None if job.state.has_ended() => self.store.read(id, RESULT),
            None => Diagnostic::error(Code::Unfinished, "the job has not ended yet")
                .remedy("ask again when its state is `done`")
                .fail(),
        }
    }

    /// A job that has ended stays as it is.
    pub fn cancel(&self, id: &str) -> Result<Job> {
        let mut state = self.state();
        if let Some(place) = state.waiting.iter().position(|(other, _)| other == id) {
            state.waiting.remove(place);
            self.end(&mut state, id, cancelled().fail());
        } else if let Some(running) = state.running(id) {
            running.handle.stop();
            let runs = |state: &mut State| state.running(id).is_some();
            let waited = self
                .changed
                .wait_timeout_while(state, CANCEL_PATIENCE, runs);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        state.job(id).cloned()
    }

    /// Ends every job, and with the last of them [`Self::run`].
    pub fn close(&self) {
        let mut state = self.state();
        state.is_closed = true;
        for (id, _) in std::mem::take(&mut state.waiting) {
            self.end(&mut state, &id, interrupted().fail());
        }
        if let Some(running) = &state.running {
            running.handle.stop();
        }
        self.changed.notify_all();
    }

    pub fn run(&self) {
        while let Some((id, submission, handle)) = self.next() {
            let outcome = self.launcher.run(Task::Do(submission), &handle, |stage| {
                if let Some(running) = &mut self.state().running {
                    running.progress.record(stage);
                }
            });
            let outcome = outcome.and_then(|Finished { ok, result }| {
                self.store.write(&id, RESULT, &result).map(|()| ok)
            });
            let mut state = self.state();
            let mut progress = state.running.take().map(|r| r.progress).unwrap_or_default();
            if outcome.is_ok() {
                progress.done = 1.0;
            }
            // The job is worth more than the record of its steps.
            let _ = self.store.write(&id, PROGRESS, &progress);
            let outcome = match outcome {
                Err(error) if state.is_closed && error.diagnostic().code == Code::Cancelled => {
                    interrupted().fail()
                }
                other => other,
            };
            self.end(&mut state, &id, outcome);
        }
    }

    fn next(&self) -> Option<(String, Submission, StopHandle)> {
        let is_idle = |state: &mut State| state.waiting.is_empty() && !state.is_closed;
        let state = self.changed.wait_while(self.state(), is_idle);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let next = state.waiting.pop_front();
        let (id, submission) = next.filter(|_| !state.is_closed)?;
        if let Ok(job) = state.job(&id) {
            (job.state, job.started_at) = (JobState::Running, Some(timestamp()));
        }
        let handle = StopHandle::default();
        state.running = Some(Running {
            id: id.clone(),
            handle: handle.clone(),
            progress: JobProgress::default(),
        });
        Some((id, submission, handle))
    }

    fn end(&self, state: &mut State, id: &str, outcome: Result<bool>) {
        if let Ok(job) = state.job(id) {
            job.end(outcome);
            // Should this fail, a later server finds the job interrupted.
            let _ = self.store.write(id, JOB, job);
        }
        let ended = state.jobs.iter().filter(|job| job.state.has_ended());
        let excess = ended.count().saturating_sub(MOST_ENDED);
        let is_old = |job: &mut Job| job.state.has_ended() && job.id != id;
        for job in state.jobs.extract_if(.., is_old).take(excess) {
            self.store.forget(&job.id);
        }
        self.changed.notify_all();
    }
}
