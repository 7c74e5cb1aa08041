//! Checks a binary layer's counts, because the library allocates whatever they say.

use std::io::Cursor;

use openusd::usdc::CrateFile;

/// LZ4 and USD's integer coding together pack far less than this into one byte.
const MAX_ITEMS_PER_BYTE: u64 = 1024;
/// In any one table: paths, specs, fields or tokens.
const MAX_ITEMS: u64 = 16 << 20;

/// In one compressed array.
const MAX_ARRAY: u64 = 128 << 20;

struct Table<'a>(&'a [u8]);

impl<'a> Table<'a> {
    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(length).ok()?)
    }

    fn integer(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(self.take(8)?.try_into().ok()?))
    }

    fn count(&mut self, most: u64) -> Option<u64> {
        let room = self.0.len() as u64 * MAX_ITEMS_PER_BYTE;
        self.integer().filter(|&count| count <= most.min(room))
    }

    /// Some counts of items, then some blocks that each start with their length.
    fn check(&mut self, counts: &[u64], blocks: usize) -> Option<()> {
        for &most in counts {
            self.count(most)?;
        }
        for _ in 0..blocks {
            let length = self.integer()?;
            self.take(length)?;
        }
        Some(())
    }
}

pub fn check(bytes: &[u8]) -> Result<(), &'static str> {
    check_tables(bytes)?;
    // The library reports the other faults of the tables when it opens the layer itself.
    let fields = CrateFile::open(Cursor::new(bytes)).map_or(Vec::new(), |file| file.fields);
    let sound = fields
        .iter()
        .all(|field| check_value(bytes, field.value_rep.0).is_some());
    sound
        .then_some(())
        .ok_or("a value claims more than the file holds")
}

/// `reference` packs three flags, a type and an offset. Values within dictionaries are trusted.
fn check_value(bytes: &[u8], reference: u64) -> Option<()> {
    let [is_array, is_inline, is_compressed] = [63, 62, 61].map(|bit| reference >> bit & 1 == 1);
    let (kind, offset) = (reference >> 48 & 0xFF, reference & ((1 << 48) - 1));
    if is_inline || offset == 0 {
        return Some(());
    }
    let mut value = Table(bytes.get(usize::try_from(offset).ok()?..)?);
    let room = value.0.len() as u64;
    match kind {
        // Arrays have had 64-bit lengths since version 0.7.0.
        _ if is_array && bytes[8..10] < [0, 7][..] => {}
        _ if is_array && is_compressed => _ = value.count(MAX_ARRAY)?,
        // Arrays; dictionaries and maps; vectors of paths, tokens, numbers and offsets.
        _ if is_array || matches!(kind, 31 | 40 | 41 | 45 | 48..=50 | 58) => {
            _ = value.count(room)?
        }
        // List operations: a list for each flag but the first.
        32..=39 | 55 => {
            for _ in 0..(value.take(1)?[0] >> 1).count_ones() {
                let count = value.count(room)?;
                // Only tokens, strings and paths are of one size, that of an index.
                if kind > 34 {
                    break;
                }
                value.take(4 * count)?;
            }
        }
        _ => {}
    }
    Some(())
}

fn check_tables(bytes: &[u8]) -> Result<(), &'static str> {
    const CUT_SHORT: &str = "it is cut short";
    let from = |start: u64| Some(Table(bytes.get(usize::try_from(start).ok()?..)?));
    let mut contents =
        (from(16).and_then(|mut header| from(header.integer()?))).ok_or(CUT_SHORT)?;
    // Tables are compressed from version 0.4.0 on.
    let compressed = bytes[8..10] >= [0, 4][..];

    for _ in 0..contents.integer().ok_or(CUT_SHORT)? {
        let mut entry = Table(contents.take(32).ok_or(CUT_SHORT)?);
        let name = entry
            .take(16)
            .and_then(|name| name.split(|&b| b == 0).next());
        let section = (entry.integer().and_then(from))
            .and_then(|mut rest| rest.take(entry.integer()?))
            .ok_or(CUT_SHORT)?;
        let (counts, blocks): (&[u64], usize) = match name.unwrap_or_default() {
            b"TOKENS" if compressed => (&[MAX_ITEMS, 16 * MAX_ITEMS], 1),
            b"FIELDS" if compressed => (&[MAX_ITEMS], 2),
            b"FIELDSETS" if compressed => (&[MAX_ITEMS], 1),
            b"PATHS" if compressed => (&[MAX_ITEMS, MAX_ITEMS], 3),
            b"SPECS" if compressed => (&[MAX_ITEMS], 3),
            b"TOKENS" | b"STRINGS" | b"FIELDS" | b"FIELDSETS" | b"PATHS" | b"SPECS" => {
                (&[MAX_ITEMS], 0)
            }
            _ => continue,
        };
        (Table(section).check(counts, blocks)).ok_or("a table claims more than it can hold")?;
    }
    Ok(())
}
