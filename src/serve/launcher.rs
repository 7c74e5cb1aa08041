//! The server's side of a worker.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::job::cancelled;
use super::token::TOKEN_VARIABLE;
use super::worker::{Finished, Message, Task, WorkOrder};
use crate::diagnostic::{Code, Diagnostic, Error, Result, Stage};
use crate::roots::Roots;

pub struct Launcher {
    program: PathBuf,
    roots: Roots,
    scratch: PathBuf,
    threads: usize,
}

/// Holds a worker's standard input. A worker stops when that closes, and so also when the server dies.
#[derive(Clone, Default)]
pub struct StopHandle(Arc<Mutex<WorkerInput>>);

#[derive(Default)]
struct WorkerInput {
    input: Option<ChildStdin>,
    is_stopped: bool,
}

impl StopHandle {
    fn input(&self) -> MutexGuard<'_, WorkerInput> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops the worker, whether or not it has started yet.
    pub fn stop(&self) {
        *self.input() = WorkerInput {
            input: None,
            is_stopped: true,
        };
    }

    fn attach(&self, input: ChildStdin) {
        let mut worker = self.input();
        worker.input = (!worker.is_stopped).then_some(input);
    }
}

fn trouble(cause: impl std::fmt::Display) -> Error {
    Diagnostic::error(Code::Serve, format!("the worker process failed: {cause}"))
        .remedy("see the server's standard error; if memory ran out, use less data at once")
        .into()
}

impl Launcher {
    pub fn new(roots: &Roots, scratch: PathBuf, threads: usize) -> Result<Self> {
        Ok(Self {
            program: std::env::current_exe().map_err(trouble)?,
            roots: roots.clone(),
            scratch,
            threads,
        })
    }

    /// Has a worker do `task`, and waits for its end.
    pub fn run(
        &self,
        task: Task,
        handle: &StopHandle,
        mut listen: impl FnMut(Stage),
    ) -> Result<Finished> {
        let mut command = Command::new(&self.program);
        command
            .args(["serve", "--worker", "--threads", &self.threads.to_string()])
            .current_dir(&self.roots.folders()[0])
            .env_remove(TOKEN_VARIABLE)
            .envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, &self.scratch)))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        // Ctrl-C is for the server, which knows what to record of the job.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let mut child = command.spawn().map_err(trouble)?;

        let roots = self.roots.clone();
        let order = format!("{}\n", serde_json::json!(WorkOrder { roots, task }));
        let converse = || -> io::Result<_> {
            let pipes = child.stdin.take().zip(child.stdout.take());
            let (mut input, output) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            input.write_all(order.as_bytes())?;
            handle.attach(input);
            for line in BufReader::new(output).lines() {
                match serde_json::from_str(&line?)? {
                    Message::Reached(stage) => listen(stage),
                    Message::Finished(finished) => return Ok(Some(Ok(finished))),
                    Message::Failed(finding) => return Ok(Some(finding.fail())),
                }
            }
            Ok(None)
        };
        let outcome = { converse }();
        let was_stopped = handle.input().is_stopped;
        handle.stop();
        let status = child.wait().map_err(trouble)?;
        outcome
            .map_err(trouble)?
            .unwrap_or_else(|| match was_stopped {
                true => cancelled().fail(),
                false => Err(trouble(status)),
            })
    }
}
