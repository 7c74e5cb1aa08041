//! Streams the messages of an MCAP file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use mcap::McapError;
use mcap::records::{Record, op};
use mcap::sans_io::linear_reader::{LinearReadEvent, LinearReader, LinearReaderOptions};

use super::storage::{self, Channel, Ending, Sink, damaged};
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::telemetry::budget::Budget;
use crate::telemetry::source::MCAP_MAGIC;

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

pub fn read(path: &Path, sink: &mut dyn Sink, budget: &Budget) -> Result<Ending> {
    let (mut file, _) = storage::open(path)?;
    let options = LinearReaderOptions::default()
        .with_validate_chunk_crcs(true)
        .with_record_length_limit(MAX_RECORD_BYTES);
    let mut reader = LinearReader::new_with_options(options);
    let mut declared = Declarations::default();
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
            Ok(LinearReadEvent::Record { opcode: 0, .. }) if !declared.topics.is_empty() => {
                return cut_short("it holds a run of zeros");
            }
            Ok(LinearReadEvent::Record { opcode: 0, .. }) => {
                return damaged("it holds zeros where records should be").fail();
            }
            Ok(LinearReadEvent::Record { opcode, data }) => {
                // Even an empty record takes time.
                budget.spend(data.len() as u64 + 64)?;
                declared.record(opcode, data, sink)?;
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
                    "unsupported-format",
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

impl Declarations {
    fn record(&mut self, opcode: u8, data: &[u8], sink: &mut dyn Sink) -> Result<()> {
        if opcode == op::MESSAGE {
            // Channel, sequence, log time and publish time. Parsing these generically would double the cost.
            let Some((&[low, high, _, _, _, _, ref times @ ..], body)) =
                data.split_first_chunk::<22>()
            else {
                return damaged("a message is shorter than its header").fail();
            };
            let Some(&Some(topic)) = self
                .topics
                .get(usize::from(u16::from_le_bytes([low, high])))
            else {
                return damaged("a message belongs to no channel").fail();
            };
            return sink.message(topic, i64::from_le_bytes(times.as_chunks().0[0]), body);
        }
        if opcode != op::SCHEMA && opcode != op::CHANNEL {
            return Ok(());
        }
        match mcap::parse_record(opcode, data)
            .map_err(|_| damaged("a schema or a channel cannot be read"))?
        {
            Record::Schema { header, data } if !self.schemas.contains_key(&header.id) => {
                self.schema_bytes += header.name.len() + data.len();
                if self.schema_bytes > MAX_SCHEMA_BYTES {
                    return damaged(format!(
                        "its schemas take more than {} MiB",
                        MAX_SCHEMA_BYTES >> 20
                    ))
                    .fail();
                }
                self.schemas
                    .insert(header.id, (header.name, data.into_owned()));
            }
            Record::Channel(channel) => {
                let (type_name, definition) = self
                    .schemas
                    .get(&channel.schema_id)
                    .map_or(("", &[][..]), |(name, text)| (name, text));
                let (topic, _) = sink.channel(&Channel {
                    topic: &channel.topic,
                    type_name,
                    encoding: &channel.message_encoding,
                    definition,
                })?;
                let id = usize::from(channel.id);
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
    let read = File::open(path).and_then(|mut file| {
        Ok(file.seek(SeekFrom::End(-8))? > 0 && file.read_exact(&mut end).is_ok())
    });
    read.is_ok_and(|read| read) && end == MCAP_MAGIC
}
