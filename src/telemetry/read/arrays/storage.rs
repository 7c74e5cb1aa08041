//! The blocks of values that PyTorch's tensors are views of.

use std::collections::HashMap;

use super::archive::Archive;
use super::array::{Element, Kind};
use crate::diagnostic::Result;

pub struct Storages {
    archive: Archive,
    /// The archive's one folder, with its slash.
    folder: String,
    is_big_endian: bool,
    /// Tensors that were cut from one share its storage.
    unpacked: HashMap<String, Vec<u8>>,
}

impl Storages {
    pub fn new(mut archive: Archive, folder: &str) -> Result<Self> {
        let order = format!("{folder}byteorder");
        Ok(Self {
            is_big_endian: archive.entries().contains(&order) && archive.read(&order)? == b"big",
            archive,
            folder: folder.to_owned(),
            unpacked: HashMap::new(),
        })
    }

    /// How a class such as `torch.FloatStorage` keeps its values.
    pub fn element(&self, class: &str) -> Option<Element> {
        let (kind, bytes) = match class.rsplit_once('.')?.1.strip_suffix("Storage")? {
            "Double" => (Kind::Float, 8),
            "Float" => (Kind::Float, 4),
            "Half" => (Kind::Float, 2),
            "BFloat16" => (Kind::BrainFloat, 2),
            "Long" => (Kind::Signed, 8),
            "Int" => (Kind::Signed, 4),
            "Short" => (Kind::Signed, 2),
            "Char" => (Kind::Signed, 1),
            "Byte" | "Bool" => (Kind::Unsigned, 1),
            _ => return None,
        };
        Some(Element {
            kind,
            bytes,
            is_big_endian: self.is_big_endian,
        })
    }

    pub fn bytes(&mut self, key: &str) -> Result<&[u8]> {
        if !self.unpacked.contains_key(key) {
            let bytes = self.archive.read(&format!("{}data/{key}", self.folder))?;
            self.unpacked.insert(key.to_owned(), bytes);
        }
        Ok(&self.unpacked[key])
    }
}
