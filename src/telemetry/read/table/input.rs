//! Opens a table, whether it is text or a binary file of arrays.

use std::cell::RefCell;
use std::path::Path;

use super::head::Head;
use super::header::Header;
use super::plan::{Plan, Rows};
use super::ros2_echo;
use super::rows::Parser;
use super::sheet::Sheet;
use super::text::Text;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::telemetry::mapping::{ColumnKey, DecimalMark, Mapping};
use crate::telemetry::provenance::SourceFormat;
use crate::telemetry::raw::ReadLog;
use crate::telemetry::read::budget::{Budget, Meter};
use crate::telemetry::read::source::{self, PARQUET_MAGIC, ZIP_MAGIC};
use crate::telemetry::read::{arrays, parquet};

pub enum Input {
    /// With the block that the head was made from, and the text that follows it.
    Text(Head, Vec<u8>, RefCell<Text>),
    Arrays(SourceFormat, Sheet),
}

pub fn open(
    path: &Path,
    mapping: &Mapping,
    time_key: Option<&ColumnKey>,
    log: &mut ReadLog,
) -> Result<Input> {
    // A pipe can be read only once.
    let start = if path.is_file() {
        source::first_bytes(path, 4)?
    } else {
        Vec::new()
    };
    let (format, arrays) = match &start[..] {
        ZIP_MAGIC => arrays::read(path)?,
        PARQUET_MAGIC => (SourceFormat::Parquet, parquet::Table::open(path)?.arrays()?),
        _ => {
            let mut text = Text::open(path)?;
            let block = text.next_block()?;
            let mut head = Head::sniff(&block, mapping.decimal_mark)?;
            if head.header.titles.is_empty()
                && mapping.position_columns.is_empty()
                && let Some(titles) = ros2_echo::titles(&head.header)
            {
                head.header.titles = titles;
                let message = "the table has no header, so it is read as `ros2 topic echo --csv` prints a JointState: the stamp, the frame, names, positions, velocities and efforts";
                log.add(Diagnostic::note(Code::AssumedLayout, message).file(path));
            }
            return Ok(Input::Text(head, block, text.into()));
        }
    };
    // Only the dataset's description tells the joints' names and units.
    let has = |name: &str| arrays.iter().any(|array| array.name == name);
    if has("observation.state") && has("episode_index") && mapping.position_columns.is_empty() {
        let message = "this is a data file of a LeRobot dataset, outside that dataset";
        return Diagnostic::error(Code::UnsupportedFormat, message)
            .remedy("name the dataset's folder, which holds meta/info.json")
            .fail();
    }
    Ok(Input::Arrays(
        format,
        Sheet::new(arrays, mapping, time_key)?,
    ))
}

impl Input {
    pub fn header(&self) -> &Header {
        match self {
            Self::Text(head, ..) => &head.header,
            Self::Arrays(_, sheet) => &sheet.header,
        }
    }

    pub fn format(&self) -> SourceFormat {
        match self {
            Self::Text(..) => SourceFormat::Csv,
            Self::Arrays(format, _) => *format,
        }
    }

    pub fn mark(&self) -> Option<DecimalMark> {
        match self {
            Self::Text(head, ..) => head.mark,
            Self::Arrays(..) => Some(DecimalMark::Point),
        }
    }

    /// The sample rate that the file states, in Hz, after the name of the number that gives it.
    pub fn rate(&self) -> Option<&(String, f64)> {
        match self {
            Self::Text(..) => None,
            Self::Arrays(_, sheet) => sheet.rate.as_ref(),
        }
    }

    pub fn read(&self, plan: &Plan, path: &Path, log: &mut ReadLog) -> Result<Rows> {
        match self {
            Self::Text(head, block, text) => {
                let mut text = text.borrow_mut();
                let rows = Parser::new(head, plan).read(&mut text, block)?;
                report_ending(&rows, text.is_cut_short, path, log).map(|()| rows)
            }
            Self::Arrays(_, sheet) => {
                let input = Meter::default();
                input.add(source::size_of(path));
                sheet.read(plan, &Budget::kept(&input))
            }
        }
    }
}

fn report_ending(rows: &Rows, is_cut_short: bool, path: &Path, log: &mut ReadLog) -> Result<()> {
    if let Some(first) = rows.footer.first() {
        if rows.lines.len() < 2 {
            return first.clone().fail();
        }
        let message = format!(
            "the table ends here, and the rest is not read: {}",
            first.message
        );
        log.add(
            Diagnostic::warning(Code::Truncated, message)
                .file(path)
                .line(first.line.unwrap_or(1)),
        );
    }
    if is_cut_short {
        let message = format!(
            "the compressed file is cut short; its first {} rows are whole",
            rows.lines.len()
        );
        log.add(Diagnostic::warning(Code::Truncated, message).file(path));
    }
    Ok(())
}
