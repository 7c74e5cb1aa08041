//! Finds out what kind of source a path is.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::diagnostic::{Code, Diagnostic, Error, Result, name_list};
use crate::roots;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::names::{suggest_mapping, yaml_name};
use crate::telemetry::raw::file_name;

pub const MCAP_MAGIC: &[u8] = b"\x89MCAP0\r\n";
pub const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";
pub const PARQUET_MAGIC: &[u8] = b"PAR1";
pub const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
pub const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

pub enum Source {
    /// Text, or a binary file of named arrays.
    Table(PathBuf),
    /// A bag's folder, or one storage file.
    Bag(PathBuf),
    /// A dataset's folder and, if only one is wanted, a data file in it.
    Lerobot(PathBuf, Option<PathBuf>),
}

pub fn detect(path: &Path, mapping: &Mapping) -> Result<Source> {
    roots::permit(path)?;
    let metadata =
        fs::metadata(path).map_err(|error| Error::io("read the recording", path, &error))?;
    if metadata.is_dir() {
        return detect_folder(path, mapping);
    }
    // A pipe can be read only once.
    if !metadata.is_file() {
        return Ok(Source::Table(path.to_owned()));
    }
    if file_name(path) == "metadata.yaml" {
        return Ok(Source::Bag(folder_of(path)));
    }
    let start = first_bytes(path, 16)?;
    if start.starts_with(PARQUET_MAGIC) || file_name(path) == "info.json" {
        let whole = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        if let Some(root) = whole.ancestors().take(5).find(|folder| is_dataset(folder)) {
            return Ok(Source::Lerobot(
                root.to_owned(),
                start.starts_with(PARQUET_MAGIC).then(|| path.to_owned()),
            ));
        }
    }
    let name = file_name(path);
    let ros1 = format!(
        "convert it with `rosbags-convert --src {name} --dst converted` (pip install rosbags)"
    );
    let arrays =
        "save a dictionary of arrays with numpy.savez, or with torch.save of PyTorch 1.6 or later";
    let foreign: [(&[u8], &str, &str); 9] = [
        (b"#ROSBAG", "a ROS 1 bag", &ros1),
        (b"\xd0\xcf\x11\xe0", "a workbook", "save the sheet as CSV"),
        (b"\x80\x02", "a bare Python pickle", arrays),
        (b"\x80\x03", "a bare Python pickle", arrays),
        (b"\x80\x04", "a bare Python pickle", arrays),
        (b"\x80\x05", "a bare Python pickle", arrays),
        (
            b"\x89HDF",
            "an HDF5 file",
            "export the joint signals as CSV",
        ),
        (
            b"\x93NUMPY",
            "a NumPy array without a name",
            "save the signals by name with numpy.savez, or as CSV with numpy.savetxt",
        ),
        (b"\xff\xfe\0\0", "text in UTF-32", "save it as UTF-8"),
    ];
    if let Some((_, kind, remedy)) = foreign.iter().find(|(magic, ..)| start.starts_with(magic)) {
        return Diagnostic::error(
            Code::UnsupportedFormat,
            format!("this is {kind}, which cannot be read as it is"),
        )
        .remedy(*remedy)
        .fail();
    }
    if is_storage_file(path) || start.starts_with(MCAP_MAGIC) || start.starts_with(SQLITE_MAGIC) {
        return Ok(Source::Bag(path.to_owned()));
    }
    Ok(Source::Table(path.to_owned()))
}

fn detect_folder(folder: &Path, mapping: &Mapping) -> Result<Source> {
    if let Some(file) = &mapping.file {
        return Ok(Source::Table(mapping.locate(file, folder)));
    }
    if is_dataset(folder) {
        return Ok(Source::Lerobot(folder.to_owned(), None));
    }
    if is_bag(folder) {
        return Ok(Source::Bag(folder.to_owned()));
    }
    let mut all = entries(folder)?;
    let command_file = mapping.command_file.as_deref().map(file_name);
    all.retain(|path| Some(file_name(path)) != command_file);
    let (mut found, mut others): (Vec<_>, Vec<_>) = all.into_iter().partition(|path| {
        has_ending(path, &[".csv", ".tsv", ".csv.gz", ".bag"]) || is_bag(path) || is_dataset(path)
    });
    // Beside another source, these are more often results or weights.
    if found.is_empty() {
        others.retain(|path| has_ending(path, &[".npz", ".parquet", ".pt"]));
        found = others;
    }
    let names: Vec<String> = found.iter().map(|path| file_name(path)).collect();
    match &found[..] {
        [only] => detect(only, mapping),
        [] => Diagnostic::error(
            Code::NoRecording,
            "the folder holds no table, file of arrays, ROS 2 bag or LeRobot dataset",
        )
        .remedy("name the recording itself")
        .fail(),
        _ => {
            let mut remedy = "name one of them".to_owned();
            let named = |words: &[&str]| {
                names
                    .iter()
                    .find(|name| words.iter().any(|word| name.to_lowercase().contains(word)))
            };
            if let (Some(state), Some(command)) = (
                named(&["state", "meas"]),
                named(&["control", "command", "cmd"]),
            ) {
                let lines = [
                    format!("file: {}", yaml_name(state)),
                    format!("command_file: {}", yaml_name(command)),
                ];
                remedy = suggest_mapping(
                    "name one of them; or if two make up one recording, start from this",
                    lines,
                );
            }
            Diagnostic::error(
                Code::AmbiguousSource,
                format!("the folder holds several sources: {}", name_list(&names)),
            )
            .remedy(remedy)
            .fail()
        }
    }
}

fn is_dataset(folder: &Path) -> bool {
    roots::may_search(folder) && folder.join("meta/info.json").is_file()
}

fn is_bag(folder: &Path) -> bool {
    roots::may_search(folder)
        && entries(folder).is_ok_and(|paths| paths.iter().any(|path| is_storage_file(path)))
}

pub fn is_storage_file(path: &Path) -> bool {
    has_ending(
        path,
        &[
            ".mcap",
            ".db3",
            ".mcap.zstd",
            ".db3.zstd",
            ".mcap.zst",
            ".db3.zst",
        ],
    )
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    let name = file_name(path).to_lowercase();
    endings.iter().any(|ending| name.ends_with(ending))
}

/// What a folder holds, hidden files aside, with `bag_2` before `bag_10`.
pub fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listing = roots::read_dir(folder)
        .and_then(|listing| listing.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> =
        listing.map_err(|error| Error::io("list the folder", folder, &error))?;
    paths.retain(|path| !file_name(path).starts_with('.'));
    paths.sort_by_cached_key(|path| (file_name(path).len(), path.clone()));
    Ok(paths)
}

pub fn folder_of(file: &Path) -> PathBuf {
    match file.parent() {
        Some(folder) if folder != "" => folder.to_owned(),
        _ => PathBuf::from("."),
    }
}

/// The folder that holds the logs of a recording session: the recording's own, or the one
/// around it if that is called `bag`.
pub fn run_folder(source: &Path) -> PathBuf {
    let folder = if source.is_dir() {
        source.to_owned()
    } else {
        folder_of(source)
    };
    if file_name(&folder) == "bag" {
        folder_of(&folder)
    } else {
        folder
    }
}

/// A topic map that was saved with a bag.
pub fn topic_map_beside(bag: &Path) -> Option<PathBuf> {
    let folder = Some(run_folder(bag)).filter(|folder| roots::may_search(folder))?;
    let mut found = entries(&folder).ok()?;
    found.retain(|path| {
        let name = file_name(path).to_lowercase();
        has_ending(path, &[".yaml", ".yml", ".json"])
            && name
                .split_once("topic")
                .is_some_and(|(_, rest)| rest.contains("map"))
    });
    let usual = found
        .iter()
        .position(|path| file_name(path).starts_with("topic_map."));
    usual
        .or((found.len() == 1).then_some(0))
        .map(|place| found.swap_remove(place))
}

pub fn first_bytes(path: &Path, count: u64) -> Result<Vec<u8>> {
    let mut start = Vec::new();
    roots::open(path)
        .and_then(|file| file.take(count).read_to_end(&mut start))
        .map_err(|error| Error::io("read the recording", path, &error))?;
    Ok(start)
}

pub fn size_of(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}
