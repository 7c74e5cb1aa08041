//! A `.usdz` package as a list of files, and back.

use std::io::{Cursor, Read, Write};

use zip::result::{ZipError, ZipResult};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

/// The format demands that every member's bytes start at a multiple of this, uncompressed.
const ALIGNMENT: u16 = 64;
/// Once unpacked. A package has no 64-bit sizes.
const MAX_BYTES: u128 = 2 << 30;

pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
    modified: DateTime,
}

/// The first member is the root layer.
pub struct Package {
    pub members: Vec<Member>,
}

impl Package {
    pub fn read(bytes: &[u8]) -> ZipResult<Self> {
        let mut archive = ZipArchive::new(Cursor::new(bytes))?;
        if archive
            .decompressed_size()
            .is_none_or(|size| size > MAX_BYTES)
        {
            return Err(ZipError::UnsupportedArchive("it holds more than 2 GiB"));
        }
        let count = archive.len();
        let member = |index| {
            let mut file = archive.by_index(index)?;
            let (mut bytes, size) = (Vec::new(), file.size());
            // One byte more reaches the end, where the checksum is compared.
            file.by_ref().take(size + 1).read_to_end(&mut bytes)?;
            Ok(Member {
                name: file.name().to_owned(),
                modified: file.last_modified().unwrap_or_default(),
                bytes,
            })
        };
        Ok(Self {
            members: (0..count).map(member).collect::<ZipResult<_>>()?,
        })
    }

    pub fn member(&mut self, name: &str) -> ZipResult<&mut Vec<u8>> {
        let found = self.members.iter_mut().find(|own| own.name == name);
        Ok(&mut found.ok_or(ZipError::FileNotFound)?.bytes)
    }

    /// Puts a new root layer before the present one, and beside it.
    pub fn add_root(&mut self, text: String) {
        let old = &self.members[0];
        let stem = old.name.rsplit_once('.').map_or("", |(stem, _)| stem);
        let mut names = (1..).map(|count| format!("{stem}{}.usda", ".tuned".repeat(count)));
        let name = names.find(|name| self.members.iter().all(|own| own.name != *name));
        let root = Member {
            name: name.expect("the names never end"),
            bytes: text.into_bytes(),
            modified: old.modified,
        };
        self.members.insert(0, root);
    }

    pub fn write(&self) -> ZipResult<Vec<u8>> {
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for member in &self.members {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .last_modified_time(member.modified)
                .with_alignment(ALIGNMENT);
            archive.start_file(&member.name, options)?;
            archive.write_all(&member.bytes)?;
        }
        Ok(archive.finish()?.into_inner())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn members_come_back_in_order_and_aligned(
            files in prop::collection::btree_map("[a-zé/]{1,70}\\.png", prop::collection::vec(any::<u8>(), 0..200), 1..6),
        ) {
            let member = |(name, bytes): (&String, &Vec<u8>)| Member { name: name.clone(), bytes: bytes.clone(), modified: DateTime::default() };
            let packed = Package { members: files.iter().map(member).collect() }.write().unwrap();
            let read = Package::read(&packed).unwrap().members;
            prop_assert!(read.iter().map(|own| (&own.name, &own.bytes)).eq(&files));
            let mut archive = ZipArchive::new(Cursor::new(&packed)).unwrap();
            for index in 0..files.len() {
                prop_assert_eq!(archive.by_index(index).unwrap().data_start().unwrap() % 64, 0);
            }
        }
    }
}
