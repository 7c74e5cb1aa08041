//! Bounds on what a small file may unpack to.

use std::cell::Cell;

use crate::diagnostic::{Diagnostic, Result};

const MIB: u64 = 1 << 20;

/// An allowance of bytes that grows with the size of the input.
#[derive(Debug)]
pub struct Budget {
    limit: u64,
    spent: Cell<u64>,
    of: &'static str,
}

impl Budget {
    fn new(floor: u64, ratio: u64, input_bytes: u64, of: &'static str) -> Self {
        Self {
            limit: floor.max(input_bytes.saturating_mul(ratio)),
            spent: Cell::new(0),
            of,
        }
    }

    /// For bytes that are looked at and let go. Blank camera frames compress very well.
    pub fn streamed(input_bytes: u64) -> Self {
        Self::new(4096 * MIB, 1000, input_bytes, "data")
    }

    /// For the text of a table. Even a robot at rest compresses less than this.
    pub fn text(input_bytes: u64) -> Self {
        Self::new(64 * MIB, 300, input_bytes, "text")
    }

    /// For numbers that stay in memory.
    pub fn kept(input_bytes: u64) -> Self {
        Self::new(256 * MIB, 200, input_bytes, "numbers")
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.spent.get() <= self.limit {
            return Ok(());
        }
        let message = format!(
            "the file unpacks to more than {} MiB of {}, the limit for its size",
            self.limit / MIB,
            self.of
        );
        Diagnostic::error("too-large", message)
            .remedy("if it is a real recording, decompress it first")
            .fail()
    }
}

/// Makes room in `values`, or says that the recording does not fit in memory.
#[inline]
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() >= more {
        return Ok(());
    }
    // Growing by a quarter keeps the address space near what is used.
    values
        .try_reserve_exact(more.max(values.len() / 4 + 16))
        .or_else(|_| {
            Diagnostic::error(
                "too-large",
                "the recording does not fit in the memory available",
            )
            .remedy("use a shorter recording, or allow the process more memory")
            .fail()
        })
}
