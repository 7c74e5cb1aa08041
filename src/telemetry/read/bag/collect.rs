//! Reads a bag once, keeping the numbers of every topic that may be used.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use super::definitions::Definitions;
use super::roles::{Kind, is_among, mapped, mapped_command_topics, same_topic, wants};
use super::storage::{self, Channel, Ending, Sink, damaged};
use super::topic::{Fault, TopicReader};
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::telemetry::mapping::Mapping;
use crate::telemetry::raw::{ReadLog, Signal};
use crate::telemetry::read::budget::{Budget, Meter};
use crate::telemetry::read::source::{MCAP_MAGIC, SQLITE_MAGIC, ZSTD_MAGIC, has_ending};

const MAX_TOPICS: usize = 10_000;
/// For the topics that are read. Joint states are a few hundred bytes.
const MAX_MESSAGE_BYTES: u64 = 16 << 20;

pub struct Topic {
    pub name: String,
    pub type_name: String,
    pub kind: Kind,
    pub count: usize,
    /// `None` if nothing is wanted of it; an error if it cannot be decoded.
    pub reader: Option<Result<TopicReader, String>>,
}

struct Collector<'a> {
    mapping: &'a Mapping,
    definitions: Definitions,
    topics: Vec<Topic>,
    numbers: HashMap<(String, String), usize>,
    streamed: &'a Budget,
    kept: Budget,
    /// The first and the latest arrival, ns.
    arrivals: Option<(i64, i64)>,
    unpacker: zstd::zstd_safe::DCtx<'static>,
    unpacked: Vec<u8>,
}

pub fn topics(bag: &Path, mapping: &Mapping, log: &mut ReadLog) -> Result<Vec<Topic>> {
    let files = storage::files(bag, log)?;
    let input = Meter::default();
    let streamed = Budget::streamed(&input);
    let mut collector = Collector {
        mapping,
        definitions: Definitions::supplied(mapping, log)?,
        topics: Vec::new(),
        numbers: HashMap::new(),
        streamed: &streamed,
        kept: Budget::kept(&input),
        arrivals: None,
        unpacker: Default::default(),
        unpacked: Vec::new(),
    };
    for file in &files {
        let ending =
            read_file(file, &mut collector, &streamed).map_err(|error| error.in_file(file))?;
        log.read(file);
        if let Ending::CutShort = ending {
            let message = match collector.arrivals {
                Some((first, last)) => format!(
                    "the file is cut short; its last whole message came {} s into the bag",
                    rounded(last.saturating_sub(first) as f64 / 1e9, 5)
                ),
                None => "the file is cut short before its first whole message".to_owned(),
            };
            log.add(
                Diagnostic::warning(Code::Truncated, message)
                    .file(file)
                    .remedy("stop the recorder cleanly, and copy the whole file"),
            );
        }
    }
    Ok(collector.topics)
}

fn read_file(file: &Path, sink: &mut dyn Sink, budget: &Budget) -> Result<Ending> {
    let mut start = Vec::new();
    match storage::open(file, &Meter::default())?
        .0
        .take(16)
        .read_to_end(&mut start)
    {
        Err(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => damaged(error).fail(),
        _ if start.starts_with(MCAP_MAGIC) => super::mcap::read(file, sink, budget),
        _ if start.starts_with(SQLITE_MAGIC) => super::sqlite::read(file, sink, budget),
        _ if MCAP_MAGIC.starts_with(&start) || SQLITE_MAGIC.starts_with(&start) => {
            Ok(Ending::CutShort)
        }
        _ if has_ending(file, &[".db3"]) => {
            damaged("it does not start as an SQLite file does").fail()
        }
        _ => damaged("it does not start as an MCAP file does").fail(),
    }
}

impl Sink for Collector<'_> {
    fn channel(&mut self, channel: &Channel) -> Result<(usize, bool)> {
        let key = (channel.topic.to_owned(), channel.type_name.to_owned());
        let number = *self.numbers.entry(key).or_insert(self.topics.len());
        if number == MAX_TOPICS || channel.topic.len() + channel.type_name.len() > 4096 {
            return damaged(format!(
                "it has more than {MAX_TOPICS} topics, or a name of more than 4096 bytes"
            ))
            .fail();
        }
        if number == self.topics.len() {
            let kind = match Kind::of(channel.topic, channel.type_name, channel.encoding) {
                Kind::State
                    if is_among(&mapped_command_topics(self.mapping), channel.topic)
                        && Signal::COMMANDS
                            .iter()
                            .all(|own| mapped(self.mapping, *own).2.is_empty()) =>
                {
                    Kind::Commands
                }
                kind => kind,
            };
            let wants = wants(channel.topic, kind, self.mapping);
            let is_clock = self
                .mapping
                .time_topic
                .as_ref()
                .is_some_and(|topic| same_topic(topic, channel.topic));
            let reader = (!wants.is_empty() || is_clock)
                .then(|| TopicReader::new(channel, wants, self.mapping, &self.definitions));
            if let Some(Ok(reader)) = &reader {
                self.kept.spend(
                    reader
                        .paths
                        .iter()
                        .map(|path| path.len() as u64 + 100)
                        .sum(),
                )?;
            }
            self.topics.push(Topic {
                name: channel.topic.to_owned(),
                type_name: channel.type_name.to_owned(),
                kind,
                count: 0,
                reader,
            });
        }
        Ok((number, matches!(self.topics[number].reader, Some(Ok(_)))))
    }

    fn message(&mut self, topic: usize, arrival: i64, data: &[u8]) -> Result<()> {
        let topic = &mut self.topics[topic];
        topic.count += 1;
        self.arrivals = Some(self.arrivals.map_or((arrival, arrival), |(first, last)| {
            (first.min(arrival), last.max(arrival))
        }));
        let Some(Ok(reader)) = &mut topic.reader else {
            return Ok(());
        };
        let (mut data, mut outcome) = (data, Ok(0));
        // Neither CDR nor JSON starts like this, so the bag's metadata need not say so.
        if data.starts_with(ZSTD_MAGIC) {
            self.unpacked.clear();
            let decoder = zstd::Decoder::with_context(data, &mut self.unpacker);
            outcome = decoder
                .take(MAX_MESSAGE_BYTES + 1)
                .read_to_end(&mut self.unpacked)
                .map_err(|error| Fault::Message(format!("it cannot be unpacked: {error}")));
            data = &self.unpacked;
            self.streamed.spend(data.len() as u64)?;
        }
        if data.len() as u64 > MAX_MESSAGE_BYTES {
            outcome = Err(Fault::Message(format!(
                "it is larger than {} MiB",
                MAX_MESSAGE_BYTES >> 20
            )));
        }
        match outcome.and_then(|_| reader.read(arrival, data)) {
            Ok(bytes) => self.kept.spend(bytes as u64)?,
            Err(Fault::Fatal(error)) => return Err(error),
            Err(Fault::Message(cause)) => {
                topic.reader = Some(Err(format!(
                    "message {} is damaged or of another type: {cause}",
                    topic.count
                )));
                self.unpacker = Default::default();
            }
        }
        Ok(())
    }
}
