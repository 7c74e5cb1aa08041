//! Streams the messages of a bag's SQLite file, without touching its folder.

use std::collections::HashMap;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::storage::{self, Channel, Ending, Sink, damaged};
use crate::diagnostic::{Code, Diagnostic, Error, Result};
use crate::roots;
use crate::telemetry::read::budget::{Budget, Meter};
use crate::telemetry::read::source::{SQLITE_MAGIC, first_bytes, size_of};

pub fn read(path: &Path, sink: &mut dyn Sink, budget: &Budget) -> Result<Ending> {
    let (mut stream, is_packed) = storage::open(path, &Meter::default())?;
    let journal = with_suffix(path, "-wal");
    budget.input.add(size_of(path) + size_of(&journal));
    let has_journal = size_of(&journal) > 0;
    if !is_packed && !has_journal {
        return query(path, "immutable=1", sink);
    }
    // SQLite needs a plain file, and writes beside it when it replays a journal.
    let cannot_copy = |error: io::Error| {
        Error::io(
            "copy the bag to the temporary folder",
            &std::env::temp_dir(),
            &error,
        )
    };
    let folder = tempfile::tempdir().map_err(cannot_copy)?;
    let copy = folder.path().join("bag.db3");
    let mut header = Vec::new();
    stream
        .by_ref()
        .take(100)
        .read_to_end(&mut header)
        .map_err(damaged)?;
    let length =
        declared_length(&header).ok_or_else(|| damaged("it does not start as a database does"))?;
    let limit = if is_packed {
        budget.spend(length).map(|()| length.saturating_sub(100))?
    } else {
        u64::MAX
    };
    let mut out = File::create(&copy).map_err(cannot_copy)?;
    match out
        .write_all(&header)
        .and_then(|()| io::copy(&mut stream.take(limit), &mut out))
    {
        Err(error) if error.raw_os_error().is_some() => return Err(cannot_copy(error)),
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return damaged(error).fail(),
        _ => {}
    }
    if has_journal {
        let copied = roots::open(&journal).and_then(|mut from| {
            io::copy(&mut from, &mut File::create(with_suffix(&copy, "-wal"))?)
        });
        copied.map_err(cannot_copy)?;
    }
    query(
        &copy,
        if has_journal {
            "mode=ro"
        } else {
            "immutable=1"
        },
        sink,
    )
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// The page size times the number of pages, from a database's header.
fn declared_length(header: &[u8]) -> Option<u64> {
    let header = header
        .get(..32)
        .filter(|header| header.starts_with(SQLITE_MAGIC))?;
    let page = match u16::from_be_bytes([header[16], header[17]]) {
        1 => 65_536,
        size => u64::from(size),
    };
    Some(page * u64::from(u32::from_be_bytes(*header.last_chunk()?)))
}

fn uri(path: &Path, parameter: &str) -> String {
    let mut uri = "file:".to_owned();
    for &byte in path.as_os_str().as_encoded_bytes() {
        let _ = write!(uri, "%{byte:02X}");
    }
    format!("{uri}?{parameter}")
}

fn query(path: &Path, parameter: &str, sink: &mut dyn Sink) -> Result<Ending> {
    let is_cut =
        declared_length(&first_bytes(path, 100)?).is_some_and(|length| length > size_of(path));
    let open = || {
        let database = Connection::open_with_flags(
            uri(path, parameter),
            OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
        )?;
        // Despite its name, this is what lets SQLite read a file that is shorter than its header says.
        database.pragma_update(None, "writable_schema", is_cut)?;
        Ok(database)
    };
    match open().and_then(|database| scan(&database, sink)) {
        Ok(result) => result.map(|()| {
            if is_cut {
                Ending::CutShort
            } else {
                Ending::Whole
            }
        }),
        Err(error) if is_cut && error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
            Ok(Ending::CutShort)
        }
        Err(error) => damaged(error).fail(),
    }
}

/// The outer result is SQLite's, the inner one the sink's.
fn scan(database: &Connection, sink: &mut dyn Sink) -> rusqlite::Result<Result<()>> {
    // A view could run without end.
    let has_table = |name: &str| {
        database.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND rootpage > 0 AND sql LIKE 'CREATE TABLE%' AND name = ?")?.exists([name])
    };
    if !has_table("topics")? || !has_table("messages")? {
        let fault = Diagnostic::error(
            Code::UnsupportedFormat,
            "this SQLite database is not a ROS 2 bag: it lacks the tables `topics` and `messages`",
        );
        return Ok(fault.remedy("export the joint signals as CSV").fail());
    }
    let mut definitions: HashMap<String, String> = HashMap::new();
    if has_table("message_definitions")? {
        let mut statement = database
            .prepare("SELECT topic_type, encoded_message_definition FROM message_definitions")?;
        definitions = statement
            .query_map([], |row| row.try_into())?
            .collect::<rusqlite::Result<_>>()?;
    }
    let (mut topics, mut wanted) = (HashMap::new(), Vec::new());
    let mut statement =
        database.prepare("SELECT id, name, type, serialization_format FROM topics")?;
    for row in statement.query_map([], |row| row.try_into())? {
        let (id, topic, type_name, encoding): (i64, String, String, String) = row?;
        let definition = definitions
            .get(&type_name)
            .map_or(&[][..], String::as_bytes);
        let (number, is_wanted) = match sink.channel(&Channel {
            topic: &topic,
            type_name: &type_name,
            encoding: &encoding,
            definition,
        }) {
            Ok(found) => found,
            Err(error) => return Ok(Err(error)),
        };
        topics.insert(id, number);
        wanted.extend(is_wanted.then(|| id.to_string()));
    }
    // The other topics' bytes are never read from the disk.
    let mut statement = database.prepare(&format!(
        "SELECT topic_id, timestamp, CASE WHEN topic_id IN ({}) THEN data END FROM messages",
        wanted.join(",")
    ))?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        if let Some(&topic) = row.get::<_, Option<i64>>(0)?.and_then(|id| topics.get(&id))
            && let Err(error) = sink.message(
                topic,
                row.get(1)?,
                row.get_ref(2)?.as_bytes().unwrap_or_default(),
            )
        {
            return Ok(Err(error));
        }
    }
    Ok(Ok(()))
}
