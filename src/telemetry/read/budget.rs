//! Bounds on what a small file may unpack to.

use std::cell::Cell;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::diagnostic::{Code, Diagnostic, Result};

const MIB: u64 = 1 << 20;

/// Counts the bytes that have been read from the disk.
#[derive(Clone, Debug, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn add(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }

    pub fn on<R: Read>(&self, reader: R) -> impl Read + use<R> {
        Metered(reader, self.clone())
    }
}

struct Metered<R>(R, Meter);

impl<R: Read> Read for Metered<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .inspect(|&count| self.1.add(count as u64))
    }
}

/// An allowance of bytes that grows with the input read so far, so that a long bomb is refused
/// as soon as a short one.
#[derive(Debug)]
pub struct Budget {
    pub input: Meter,
    floor: u64,
    ratio: u64,
    spent: Cell<u64>,
    of: &'static str,
}

impl Budget {
    fn new(floor: u64, ratio: u64, input: &Meter, of: &'static str) -> Self {
        Self {
            input: input.clone(),
            floor,
            ratio,
            spent: Cell::new(0),
            of,
        }
    }

    /// For bytes that are looked at and let go. Blank camera frames compress very well.
    pub fn streamed(input: &Meter) -> Self {
        Self::new(4096 * MIB, 1000, input, "data")
    }

    /// For the text of a table. Even a robot at rest compresses less than this.
    pub fn text(input: &Meter) -> Self {
        Self::new(16 * MIB, 300, input, "text")
    }

    /// For numbers that stay in memory.
    pub fn kept(input: &Meter) -> Self {
        Self::new(64 * MIB, 200, input, "numbers")
    }

    pub fn spend(&self, bytes: u64) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        let limit = self.floor.max(
            self.input
                .0
                .load(Ordering::Relaxed)
                .saturating_mul(self.ratio),
        );
        if self.spent.get() <= limit {
            return Ok(());
        }
        let message = format!(
            "the file unpacks to more than {} MiB of {}, and to more than {} times its size",
            limit / MIB,
            self.of,
            self.ratio
        );
        Diagnostic::error(Code::TooLarge, message)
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
                Code::TooLarge,
                "the recording does not fit in the memory available",
            )
            .remedy("use a shorter recording, or allow the process more memory")
            .fail()
        })
}
