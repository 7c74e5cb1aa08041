//! The state that requests share.

use std::sync::Arc;

use tokio::sync::Semaphore;

use super::queue::Queue;
use super::token::Token;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::roots::Roots;

/// What every request can reach.
pub(super) struct Service {
    pub token: Token,
    pub roots: Roots,
    pub capacity: usize,
    /// None without a root.
    pub queue: Option<Arc<Queue>>,
    pub questions: Arc<Semaphore>,
    pub admissions: Arc<Semaphore>,
}

impl Service {
    pub fn queue(&self) -> Result<&Arc<Queue>> {
        self.queue.as_ref().ok_or_else(|| no_roots().into())
    }
}

pub(super) fn no_roots() -> Diagnostic {
    Diagnostic::error(
        Code::NoRoots,
        "the server has no root, so it touches no file",
    )
    .remedy("start it again with --root DIR")
}
