//! Runs the library where it can neither overflow the stack, nor panic aloud, nor hang its caller.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Once};
use std::time::Duration;
use std::{panic, thread};

use super::limits::MAX_STALL_SECONDS;
use crate::diagnostic::{Code, Diagnostic, Error, Result};

const THREAD: &str = "usd-composition";
/// The library recurses once for each sublayer, arc and level of nesting.
const STACK_BYTES: usize = 64 << 20;

/// A sign of life from the guarded task.
#[derive(Clone, Default)]
pub struct Heartbeat(Arc<AtomicBool>);

impl Heartbeat {
    pub fn beat(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// A task that stalls cannot be stopped, and is left to end with the process.
pub fn run<T: Send + 'static>(
    task: impl FnOnce(Heartbeat) -> Result<T> + Send + 'static,
) -> Result<T> {
    silence_panics();
    let heartbeat = Heartbeat::default();
    let (theirs, (sender, receiver)) = (heartbeat.clone(), mpsc::channel());
    let builder = thread::Builder::new()
        .name(THREAD.to_owned())
        .stack_size(STACK_BYTES);
    let running = builder.spawn(move || drop(sender.send(task(theirs))));
    let running = running.map_err(|cause| {
        Diagnostic::error(Code::Threads, format!("cannot start a thread: {cause}"))
            .remedy("ask for fewer with --threads")
    })?;

    // Waits are counted, not timed, so that a suspended process does not look stalled.
    let mut quiet_seconds = 0;
    while quiet_seconds < MAX_STALL_SECONDS {
        match receiver.recv_timeout(Duration::from_secs(1)) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Timeout) if heartbeat.0.swap(false, Ordering::Relaxed) => {
                quiet_seconds = 0
            }
            Err(RecvTimeoutError::Timeout) => quiet_seconds += 1,
            Err(RecvTimeoutError::Disconnected) => {
                let panic = running.join().err().unwrap_or_else(|| Box::new(()));
                if let Some(reason) = panic.downcast_ref::<Diagnostic>() {
                    return reason.clone().fail();
                }
                let cause = (panic.downcast_ref::<String>().map(String::as_str))
                    .or(panic.downcast_ref::<&str>().copied());
                return Err(unreadable(cause.unwrap_or("unknown cause")));
            }
        }
    }
    let message = format!("one prim or layer takes more than {MAX_STALL_SECONDS} s to compose");
    Diagnostic::error(Code::UsdTooLarge, message)
        .remedy("look for references or inherits that multiply, or flatten the stage")
        .fail()
}

/// Ends the guarded task from a callback, through which the library takes no error.
pub fn abandon(reason: Diagnostic) -> ! {
    panic::resume_unwind(Box::new(reason))
}

/// The library panics on some damaged files. That becomes an error, so it must not be printed.
fn silence_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if thread::current().name() != Some(THREAD) {
                previous(info);
            }
        }));
    });
}

pub(super) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Diagnostic::error(
        Code::UsdDamaged,
        format!("cannot compose the stage: {cause:#}"),
    )
    .remedy("check its layers with usdchecker; restore or export again the one that is damaged")
    .into()
}
