//! The files of a bag, and what their readers have in common.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::document::Document;
use crate::roots;
use crate::telemetry::raw::{ReadLog, file_name};
use crate::telemetry::read::budget::Meter;
use crate::telemetry::read::source::{ZSTD_MAGIC, entries, first_bytes, is_storage_file};

/// A topic as a storage file declares it.
pub struct Channel<'a> {
    pub topic: &'a str,
    pub type_name: &'a str,
    /// Of its messages: `cdr`, `json`, ….
    pub encoding: &'a str,
    /// Empty if the file has none.
    pub definition: &'a [u8],
}

/// Takes what a storage file holds.
pub trait Sink {
    /// Gives the number by which the topic goes, and whether its messages' bytes are wanted.
    fn channel(&mut self, channel: &Channel) -> Result<(usize, bool)>;
    /// `arrival` is the recorder's time, ns.
    fn message(&mut self, topic: usize, arrival: i64, data: &[u8]) -> Result<()>;
}

pub enum Ending {
    Whole,
    CutShort,
}

pub fn damaged(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(Code::Damaged, format!("the file is damaged: {cause}"))
        .remedy("copy it again; or save what is left with `mcap recover` or SQLite's `.recover`")
}

/// A file's bytes, unpacked if the whole of it is compressed, and whether it is.
pub fn open(path: &Path, meter: &Meter) -> Result<(Box<dyn Read>, bool)> {
    let is_packed = first_bytes(path, 4)? == ZSTD_MAGIC;
    let reader = roots::open(path).and_then(|file| -> io::Result<Box<dyn Read>> {
        let file = meter.on(file);
        Ok(if is_packed {
            Box::new(zstd::Decoder::new(file)?)
        } else {
            Box::new(file)
        })
    });
    Ok((
        reader.map_err(|error| Error::io("read the bag", path, &error))?,
        is_packed,
    ))
}

/// The storage files of a bag, in order.
pub fn files(bag: &Path, log: &mut ReadLog) -> Result<Vec<PathBuf>> {
    if !bag.is_dir() {
        return Ok(vec![bag.to_owned()]);
    }
    let mut present = entries(bag)?;
    present.retain(|path| is_storage_file(path));
    let stem = |name: &str| {
        name.trim_end_matches(".zstd")
            .trim_end_matches(".zst")
            .to_owned()
    };
    // A file that was unpacked in place must not be read twice.
    let names: Vec<String> = present.iter().map(|path| file_name(path)).collect();
    present.retain(|path| {
        let name = file_name(path);
        stem(&name) == name || !names.contains(&stem(&name))
    });
    let metadata = bag.join("metadata.yaml");
    let listed = metadata
        .is_file()
        .then(|| Document::read(&metadata, Code::BagMetadata).ok())
        .flatten();
    let listed = listed.as_ref().and_then(|document| {
        document.value["rosbag2_bagfile_information"]["relative_file_paths"].as_array()
    });
    let mut files = Vec::new();
    // Older recorders put the folder's name before each file's.
    for name in listed
        .into_iter()
        .flatten()
        .filter_map(|path| path.as_str()?.rsplit(['/', '\\']).next())
    {
        match present
            .iter()
            .find(|path| stem(&file_name(path)) == stem(name))
        {
            Some(path) if files.contains(path) => {}
            Some(path) => files.push(path.clone()),
            None => log.add(
                Diagnostic::warning(
                    Code::Truncated,
                    format!("the bag lists {name}, which is missing"),
                )
                .file(&metadata),
            ),
        }
    }
    if !files.is_empty() {
        log.read(&metadata);
        for extra in present.iter().filter(|path| !files.contains(path)) {
            log.add(
                Diagnostic::warning(
                    Code::UnlistedFile,
                    "this file is not read, since metadata.yaml does not list it",
                )
                .file(extra),
            );
        }
        return Ok(files);
    }
    // Without a list, only `name_0`, `name_1`, … are parts of one recording.
    let series = |path: &PathBuf| stem(&file_name(path)).replace(|c: char| c.is_ascii_digit(), "");
    if present.is_empty()
        || present
            .iter()
            .any(|path| series(path) != series(&present[0]))
    {
        let names = crate::diagnostic::name_list(&names);
        return Diagnostic::error(
            Code::AmbiguousSource,
            format!("the folder does not hold the files of one bag: [{names}]"),
        )
        .remedy("name one .mcap or .db3 file")
        .fail();
    }
    Ok(present)
}
