//! The zip archive around NumPy's and PyTorch's arrays.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use super::array::damaged;
use crate::diagnostic::{Error, Result};
use crate::roots;
use crate::telemetry::read::budget::{Budget, Meter, reserve};

pub struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// For all entries together, since they may overlap in the file.
    unpacked: Budget,
}

impl Archive {
    pub fn new(path: &Path, input: &Meter) -> Result<Self> {
        let file =
            roots::open(path).map_err(|error| Error::io("read the recording", path, &error))?;
        Ok(Self {
            zip: ZipArchive::new(BufReader::new(file)).map_err(damaged)?,
            unpacked: Budget::kept(input),
        })
    }

    pub fn entries(&self) -> Vec<String> {
        self.zip.file_names().map(str::to_owned).collect()
    }

    /// For a look at the start of an entry.
    pub fn open(&mut self, entry: &str) -> Result<impl Read> {
        (self.zip.by_name(entry)).map_err(|error| damaged(format!("`{entry}`: {error}")))
    }

    pub fn read(&mut self, entry: &str) -> Result<Vec<u8>> {
        let fault = |error: &dyn std::fmt::Display| damaged(format!("`{entry}`: {error}"));
        let file = self.zip.by_name(entry).map_err(|error| fault(&error))?;
        let size = file.size();
        self.unpacked.spend(size)?;
        let mut bytes = Vec::new();
        reserve(&mut bytes, size as usize + 1)?;
        // The checksum is tested on reading past the end.
        (file.take(size + 1).read_to_end(&mut bytes)).map_err(|error| fault(&error))?;
        if bytes.len() as u64 != size {
            return Err(fault(&"its size is not the stated one"));
        }
        Ok(bytes)
    }
}
