//! The native CSV layout.

use std::io::{self, Write};
use std::path::Path;

use super::{Channels, Recording};
use crate::diagnostic::{Diagnostic, Error, Result};

const SIGNALS: [&str; 4] = ["position", "velocity", "effort", "command"];

fn bad(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("csv", message)
        .remedy("write a header `time,<joint>.position,…` and one row of numbers per sample")
}

pub fn read(path: &Path) -> Result<Recording> {
    let bytes = std::fs::read(path).map_err(|e| Error::io("read the recording", path, &e))?;
    let mut reader = csv::ReaderBuilder::new()
        .comment(Some(b'#'))
        .trim(csv::Trim::All)
        .from_reader(&bytes[..]);
    let header = reader.headers().map_err(|e| bad(e.to_string()))?.clone();
    let mut columns = vec![Vec::new(); header.len()];
    for row in reader.records() {
        let row = row.map_err(|e| bad(e.to_string()))?;
        let line = row.position().map_or(0, |at| at.line() as usize);
        for (index, cell) in row.iter().enumerate() {
            match cell.parse::<f64>() {
                Ok(value) if value.is_finite() => columns[index].push(value),
                _ => {
                    let finding = bad(format!("`{cell}` is not a finite number"));
                    return finding.line(line).column(index + 1).fail();
                }
            }
        }
    }
    let column = |name: &str| Some(columns[header.iter().position(|h| h == name)?].clone());
    let time = column("time").ok_or_else(|| bad("there is no `time` column"))?;
    if time.len() < 2 || time.windows(2).any(|pair| pair[1] <= pair[0]) {
        return bad("a recording needs two or more samples at rising times").fail();
    }
    let mut joints: Vec<Channels> = Vec::new();
    for title in header.iter().filter(|title| *title != "time") {
        let Some((name, _)) = title.rsplit_once('.').filter(|(_, s)| SIGNALS.contains(s)) else {
            return bad(format!("column `{title}` names no signal")).fail();
        };
        if joints.iter().all(|joint| joint.name != name) {
            let [position, velocity, effort, command] =
                SIGNALS.map(|signal| column(&format!("{name}.{signal}")));
            joints.push(Channels {
                name: name.to_owned(),
                position: position.ok_or_else(|| bad(format!("`{name}` has no position")))?,
                velocity,
                effort,
                command,
            });
        }
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Recording {
        name: name.into_owned(),
        source: path.to_owned(),
        time,
        joints,
        ..Recording::default()
    })
}

/// Writes the native layout, with numbers that read back exactly.
pub fn write_csv(recording: &Recording, out: &mut dyn Write) -> io::Result<()> {
    let mut titles = vec!["time".to_owned()];
    let mut columns = vec![&recording.time];
    for joint in &recording.joints {
        let series = [
            Some(&joint.position),
            joint.velocity.as_ref(),
            joint.effort.as_ref(),
            joint.command.as_ref(),
        ];
        for (signal, series) in SIGNALS.iter().zip(series) {
            if let Some(series) = series {
                titles.push(format!("{}.{signal}", joint.name));
                columns.push(series);
            }
        }
    }
    let mut out = io::BufWriter::new(out);
    writeln!(out, "{}", titles.join(","))?;
    for row in 0..recording.time.len() {
        for (index, column) in columns.iter().enumerate() {
            let separator = if index == 0 { "" } else { "," };
            write!(out, "{separator}{:?}", column[row])?;
        }
        writeln!(out)?;
    }
    out.flush()
}
