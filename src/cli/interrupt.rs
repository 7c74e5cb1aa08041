//! Ctrl-C, and the signal with which a scheduler ends a job. A second one ends the process at once.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::diagnostic::Progress;
use crate::run::Folder;

const POLL: Duration = Duration::from_millis(25);
/// How long work may take to reach a checkpoint of its own.
const GRACE: Duration = Duration::from_millis(250);

/// A signal cancels the work at its next checkpoint, and nowhere else.
pub fn deferred() -> Progress {
    let cancelled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // Without a handler the signal ends the process, which every command survives.
        let _ = flag::register_conditional_default(signal, cancelled.clone())
            .and_then(|_| flag::register(signal, cancelled.clone()));
    }
    Progress::cancelled_by(cancelled)
}

/// A signal also ends work that has no checkpoints, such as reading a large bag, after removing
/// its unfinished outputs.
pub fn prompt() -> Progress {
    let progress = deferred();
    let watched = progress.clone();
    let watch = move || {
        let cancelled = loop {
            match watched.checkpoint() {
                Ok(()) => thread::sleep(POLL),
                Err(cancelled) => break cancelled,
            }
        };
        thread::sleep(GRACE);
        Folder::abandon_all(|| {
            let _ = writeln!(io::stderr(), "{cancelled}");
            std::process::exit(2)
        });
    };
    // Without this thread the checkpoints still work.
    let _ = thread::Builder::new().spawn(watch);
    progress
}
