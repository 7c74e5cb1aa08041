//! Streams the messages of an MCAP file.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::mpsc::sync_channel;

use mcap::McapError;
use mcap::records::op;
use mcap::sans_io::linear_reader::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::storage::{self, Channel, Ending, Sink, damaged};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::roots;
use crate::telemetry::read::budget::{Budget, Meter};
use crate::telemetry::read::source::MCAP_MAGIC;

const MAX_RECORD_BYTES: usize = 256 << 20;
const MAX_SCHEMA_BYTES: usize = 64 << 20;
const READ_BYTES: usize = 256 << 10;

#[derive(Default)]
struct Declarations {
    schemas: HashMap<u16, (String, Vec<u8>)>,
    schema_bytes: usize,
    /// By channel id.
    topics: Vec<Option<usize>>,
}

/// Records on their way from the thread that unpacks them.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    /// Each record's opcode and length.
    records: Vec<(u8, usize)>,
}

/// One thread reads and unpacks while this one decodes.
pub fn read(path: &Path, sink: &mut dyn Sink, budget: &Budget) -> Result<Ending> {
    let input = &budget.input;
    std::thread::scope(|scope| {
        let (sender, batches) = sync_channel(1);
        let unpack = move || {
            let mut batch = Batch::default();
            let ending = records(path, input, |opcode, data| {
                batch.bytes.extend_from_slice(data);
                batch.records.push((opcode, data.len()));
                let is_full = batch.bytes.len() >= READ_BYTES || batch.records.len() >= 4096;
                !is_full || sender.send(std::mem::take(&mut batch)).is_ok()
            });
            // Nobody is left to receive it only if decoding has failed.
            let _ = sender.send(batch);
            ending
        };
        let unpacker = std::thread::Builder::new()
            .spawn_scoped(scope, unpack)
            .map_err(|error| Error::io("start a thread to read the bag", path, &error))?;
        let mut declared = Declarations::default();
        for batch in batches {
            let mut start = 0;
            for (opcode, length) in batch.records {
                // Even an empty record takes time.
                budget.spend(length as u64 + 256)?;
                declared.record(opcode, &batch.bytes[start..start + length], sink)?;
                start += length;
            }
        }
        unpacker
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Gives `take` each record of the data section, for as long as it returns true.
fn records(path: &Path, input: &Meter, mut take: impl FnMut(u8, &[u8]) -> bool) -> Result<Ending> {
    let (mut file, _) = storage::open(path, input)?;
    let options = LinearReaderOptions::default()
        .with_validate_chunk_crcs(true)
        .with_record_length_limit(MAX_RECORD_BYTES);
    let mut reader = LinearReader::new_with_options(options);
    let mut has_messages = false;
    // A file that still has its end marker was not cut: a length in it is wrong.
    let cut_short = |cause: &str| {
        if has_end_marker(path) {
            damaged(cause).fail()
        } else {
            Ok(Ending::CutShort)
        }
    };
    while let Some(event) = reader.next_event() {
        match event {
            Ok(LinearReadEvent::ReadRequest(_)) => match file.read(reader.insert(READ_BYTES)) {
                Ok(count) => reader.notify_read(count),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                    return Ok(Ending::CutShort);
                }
                Err(error) if error.raw_os_error().is_some() => {
                    return Err(Error::io("read the bag", path, &error));
                }
                Err(error) => return damaged(error).fail(),
            },
            Ok(LinearReadEvent::Record {
                opcode: op::DATA_END | op::FOOTER,
                ..
            }) => break,
            // What a crash leaves of space that was set aside and never written.
            Ok(LinearReadEvent::Record { opcode: 0, .. }) if has_messages => {
                return cut_short("it holds a run of zeros");
            }
            Ok(LinearReadEvent::Record { opcode: 0, .. }) => {
                return damaged("it holds zeros where records should be").fail();
            }
            Ok(LinearReadEvent::Record { opcode, data }) => {
                has_messages |= opcode == op::MESSAGE;
                if !take(opcode, data) {
                    break;
                }
            }
            Err(McapError::UnexpectedEof) => {
                return cut_short("a length in it reaches past its end");
            }
            Err(McapError::RecordTooLarge { len, .. } | McapError::ChunkTooLarge(len)) => {
                return damaged(format!(
                    "a record claims {len} bytes, and the limit is {} MiB",
                    MAX_RECORD_BYTES >> 20
                ))
                .fail();
            }
            Err(McapError::UnsupportedCompression(name)) => {
                return Diagnostic::error(
                    Code::UnsupportedFormat,
                    format!("chunks compressed with `{name}` cannot be read"),
                )
                .remedy("compress the file with zstd or lz4")
                .fail();
            }
            Err(error) => return damaged(error).fail(),
        }
    }
    Ok(Ending::Whole)
}

/// The fields of a record. The library's own parser allocates whatever a string's length claims.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or_else(too_short)?;
        self.0 = rest;
        Ok(*bytes)
    }

    fn id(&mut self) -> Result<u16> {
        self.take().map(u16::from_le_bytes)
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = u32::from_le_bytes(self.take()?);
        Ok(self.0.split_off(..length as usize).ok_or_else(too_short)?)
    }

    fn text(&mut self) -> Result<&'a str> {
        Ok(std::str::from_utf8(self.bytes()?).map_err(damaged)?)
    }
}

fn too_short() -> Diagnostic {
    damaged("a length reaches past the end of its record")
}

impl Declarations {
    fn record(&mut self, opcode: u8, data: &[u8], sink: &mut dyn Sink) -> Result<()> {
        let mut fields = Fields(data);
        match opcode {
            op::MESSAGE => {
                let (id, _sequence) = (fields.id()?, fields.take::<4>()?);
                let (log_time, _publish_time) = (fields.take()?, fields.take::<8>()?);
                let Some(&Some(topic)) = self.topics.get(usize::from(id)) else {
                    return damaged("a message belongs to no channel").fail();
                };
                sink.message(topic, i64::from_le_bytes(log_time), fields.0)?;
            }
            op::SCHEMA => {
                let (id, name, _encoding, text) = (
                    fields.id()?,
                    fields.text()?,
                    fields.text()?,
                    fields.bytes()?,
                );
                if let Entry::Vacant(entry) = self.schemas.entry(id) {
                    self.schema_bytes += data.len();
                    if self.schema_bytes > MAX_SCHEMA_BYTES {
                        return damaged(format!(
                            "its schemas take more than {} MiB",
                            MAX_SCHEMA_BYTES >> 20
                        ))
                        .fail();
                    }
                    entry.insert((name.to_owned(), text.to_vec()));
                }
            }
            op::CHANNEL => {
                let (id, schema) = (usize::from(fields.id()?), fields.id()?);
                let (topic, encoding) = (fields.text()?, fields.text()?);
                let (type_name, definition) = self
                    .schemas
                    .get(&schema)
                    .map_or(("", &[][..]), |(name, text)| (name, text));
                let (topic, _) = sink.channel(&Channel {
                    topic,
                    type_name,
                    encoding,
                    definition,
                })?;
                self.topics.resize(self.topics.len().max(id + 1), None);
                self.topics[id] = Some(topic);
            }
            _ => {}
        }
        Ok(())
    }
}

fn has_end_marker(path: &Path) -> bool {
    let mut end = [0; 8];
    let read = roots::open(path).and_then(|mut file| {
        Ok(file.seek(SeekFrom::End(-8))? > 0 && file.read_exact(&mut end).is_ok())
    });
    read.is_ok_and(|read| read) && end == MCAP_MAGIC
}
