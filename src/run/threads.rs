//! The threads that runs take place on.

use crate::diagnostic::{Code, Diagnostic, Result};

const STACK_BYTES: usize = 16 << 20;

/// Does `work` with `count` threads of its own; zero means one for each core.
pub fn on_threads<T: Send>(count: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(count);
    match builder.stack_size(STACK_BYTES).build() {
        Ok(pool) => pool.install(work),
        Err(cause) => Diagnostic::error(Code::Threads, format!("cannot start threads: {cause}"))
            .remedy("ask for fewer with --threads")
            .fail(),
    }
}
