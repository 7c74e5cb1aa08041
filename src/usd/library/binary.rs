//! Checks a binary layer's tables, because the library allocates whatever their counts say.

/// LZ4 and USD's integer coding together pack far less than this into one byte.
const MAX_ITEMS_PER_BYTE: u64 = 1024;
/// In any one table: paths, specs, fields or tokens.
const MAX_ITEMS: u64 = 16 << 20;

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
