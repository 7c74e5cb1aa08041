//! The named arrays in a file of `numpy.savez` or `torch.save`. Both are zip archives.

mod archive;
mod array;
mod dtype;
mod npy;
mod objects;
mod pickle;
mod storage;

use std::path::Path;

pub use self::array::{Array, NO_INTEGER, Values};

use self::archive::Archive;
use self::storage::Storages;
use super::budget::{Budget, Meter};
use super::source::size_of;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::telemetry::provenance::SourceFormat;

const MAX_ARRAYS: usize = 10_000;

pub fn read(path: &Path) -> Result<(SourceFormat, Vec<Array>)> {
    let input = Meter::default();
    input.add(size_of(path));
    let budget = Budget::kept(&input);
    let mut archive = Archive::new(path, &input)?;
    let mut entries = archive.entries();
    if let Some(entry) = entries.iter().find(|entry| entry.ends_with("/data.pkl")) {
        let pickle = pickle::parse(&archive.read(entry)?, &budget)?;
        let storages = Storages::new(archive, entry.trim_end_matches("data.pkl"))?;
        let arrays = objects::arrays(&pickle, "", Some(storages), &budget)?;
        return check_count(arrays.len()).map(|()| (SourceFormat::Torch, arrays));
    }
    entries.retain(|entry| entry.ends_with(".npy"));
    if entries.is_empty() {
        let message = "this is a workbook or a zip archive, which cannot be read as it is";
        return Diagnostic::error(Code::UnsupportedFormat, message)
            .remedy("save the sheet as CSV, or unpack the archive")
            .fail();
    }
    let mut arrays = Vec::new();
    for entry in &entries {
        arrays.extend(npy::read(&mut archive, entry, &budget)?);
        check_count(arrays.len())?;
    }
    Ok((SourceFormat::Npz, arrays))
}

fn check_count(arrays: usize) -> Result<()> {
    if arrays <= MAX_ARRAYS {
        return Ok(());
    }
    Diagnostic::error(
        Code::TooLarge,
        format!("the file holds more than {MAX_ARRAYS} arrays"),
    )
    .remedy("save one array for each signal, with a row for each time")
    .fail()
}
