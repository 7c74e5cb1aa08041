//! A reader of bytes that stay in the cache.

use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::sync::Arc;

use openusd::ar;

pub type Bytes = Arc<Vec<u8>>;

struct SharedBytes(Bytes);

impl AsRef<[u8]> for SharedBytes {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub struct Shared(Cursor<SharedBytes>);

impl Shared {
    pub fn new(bytes: Bytes) -> Self {
        Self(Cursor::new(SharedBytes(bytes)))
    }
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for Shared {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

impl ar::Asset for Shared {
    fn size(&self) -> io::Result<u64> {
        Ok(self.0.get_ref().0.len() as u64)
    }

    fn read_all(&mut self) -> io::Result<Vec<u8>> {
        let bytes = self.0.get_ref().as_ref();
        let mut copy = Vec::new();
        copy.try_reserve_exact(bytes.len())?;
        copy.extend_from_slice(bytes);
        Ok(copy)
    }
}
