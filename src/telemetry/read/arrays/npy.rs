//! One array of an `.npz` file.

use std::io::Read;

use serde::Deserialize;

use super::archive::Archive;
use super::array::{Array, View, damaged};
use super::{dtype, objects, pickle};
use crate::diagnostic::Result;
use crate::telemetry::read::budget::Budget;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a header of more than 10,000 bytes.
const MAX_HEADER_BYTES: usize = 1 << 16;

#[derive(Deserialize)]
struct Header {
    /// The name of a type, or a list for a record.
    descr: serde_json::Value,
    fortran_order: bool,
    shape: Vec<usize>,
}

/// Gives several arrays for a dictionary that was saved as one.
pub fn read(archive: &mut Archive, entry: &str, budget: &Budget) -> Result<Vec<Array>> {
    let name = entry.strip_suffix(".npy").unwrap_or(entry);
    let (header, start) = header(archive.open(entry)?)
        .ok_or_else(|| damaged(format!("`{entry}` does not start as a NumPy array does")))?;
    let view = View::dense(header.shape, header.fortran_order);
    let type_name = header.descr.as_str().unwrap_or_default();
    let mut body = || {
        archive
            .read(entry)
            .map(|mut bytes| bytes.split_off(start.min(bytes.len())))
    };
    let array = match dtype::element(type_name) {
        _ if !view.is_tabular() => view.unread(),
        Some(element) => view.decode(&body()?, element, budget)?,
        None if type_name == "|O" => {
            let pickle = pickle::parse(&body()?, budget)?;
            return objects::arrays(&pickle, name, None, budget);
        }
        None => view.unread(),
    };
    Ok(vec![Array {
        name: name.to_owned(),
        ..array
    }])
}

/// The header, and where the values start.
fn header(mut entry: impl Read) -> Option<(Header, usize)> {
    let mut start = [0; 8];
    entry.read_exact(&mut start).ok()?;
    let length_bytes = if start.strip_prefix(MAGIC)?[0] == 1 {
        2
    } else {
        4
    };
    let mut length = [0; 4];
    entry.read_exact(&mut length[..length_bytes]).ok()?;
    let length = Some(u32::from_le_bytes(length) as usize).filter(|&n| n <= MAX_HEADER_BYTES)?;
    let mut text = vec![0; length];
    entry.read_exact(&mut text).ok()?;
    // It is a Python literal that differs from JSON only in spelling.
    let spellings = [
        (" ", ""),
        ("'", "\""),
        ("(", "["),
        (")", "]"),
        (",]", "]"),
        (",}", "}"),
        ("True", "true"),
        ("False", "false"),
    ];
    let literal = String::from_utf8_lossy(&text).into_owned();
    let json = (spellings.iter()).fold(literal, |text, (python, json)| text.replace(python, json));
    Some((
        serde_json::from_str(&json).ok()?,
        start.len() + length_bytes + length,
    ))
}
