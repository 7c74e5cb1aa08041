//! Ctrl-C, and the signal with which a scheduler ends a job. A second one ends the process at once.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

use crate::diagnostic::Progress;
use crate::run::Folder;

/// Set by a signal.
pub fn flag() -> Arc<AtomicBool> {
    let cancelled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        // Without a handler the signal ends the process, which every command survives.
        let _ = flag::register_conditional_default(signal, cancelled.clone())
            .and_then(|_| flag::register(signal, cancelled.clone()));
    }
    cancelled
}

/// A signal cancels the work at its next checkpoint, and nowhere else.
pub fn deferred() -> Progress {
    Progress::cancelled_by(flag())
}

/// A signal also ends work that has no checkpoints, such as reading a large bag, after removing
/// its unfinished outputs.
pub fn prompt() -> Progress {
    let progress = deferred();
    Folder::abandon_all_on_cancel(progress.clone(), |cancelled| {
        let _ = writeln!(io::stderr(), "{cancelled}");
    });
    progress
}
