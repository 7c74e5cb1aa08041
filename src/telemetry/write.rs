//! Writes the native CSV layout.

use std::io::{self, Write};

use super::raw::{BODY_PARTS, BodyGroup, Signal};
use crate::model::Recording;
use crate::signal::median_step;

/// Each column's title and values, time aside.
fn columns(recording: &Recording) -> Vec<(String, &[f64])> {
    let mut columns = Vec::new();
    for joint in &recording.joints {
        let series = [
            Some(&joint.position),
            joint.velocity.as_ref(),
            joint.effort.as_ref(),
            joint.command.as_ref(),
            joint.velocity_command.as_ref(),
            joint.effort_command.as_ref(),
            joint.kp.as_ref(),
            joint.kd.as_ref(),
        ];
        for (signal, values) in Signal::all_of_joints().zip(series) {
            columns.extend(values.map(|values| (title(&joint.name, signal.name()), &values[..])));
        }
    }
    for body in &recording.bodies {
        let groups = [
            body.pose.as_ref().map(|own| &own[..]),
            body.orientation.as_ref().map(|own| &own[..]),
            body.force.as_ref().map(|own| &own[..]),
            body.angular_velocity.as_ref().map(|own| &own[..]),
            body.specific_force.as_ref().map(|own| &own[..]),
        ];
        for (group, series) in BodyGroup::ALL.into_iter().zip(groups) {
            let parts = series.into_iter().flatten().zip(&BODY_PARTS[group.parts()]);
            columns.extend(parts.map(|(values, part)| (title(&body.name, part), &values[..])));
        }
    }
    columns
}

fn title(name: &str, signal: &str) -> String {
    // A spreadsheet would run such a name as a formula. The reader takes the apostrophe off again.
    let guard = if name.starts_with(['=', '+', '-', '@', '\'', '\t', '\r']) {
        "'"
    } else {
        ""
    };
    let title = format!("{guard}{name}.{signal}");
    if title
        .chars()
        .all(|c| c.is_alphanumeric() || "_./:-".contains(c))
    {
        title
    } else {
        format!("\"{}\"", title.replace('"', "\"\""))
    }
}

/// Writes the native layout, with numbers that read back exactly.
pub fn write_csv(recording: &Recording, out: &mut dyn Write) -> io::Result<()> {
    write_joined_csv(std::slice::from_ref(recording), out)
}

/// Writes recordings as one table. One whose time starts again is moved to begin after a pause
/// that splits them when they are read. A channel that only some have is empty in the others.
pub fn write_joined_csv(recordings: &[Recording], out: &mut dyn Write) -> io::Result<()> {
    let mut titles = Vec::new();
    for (title, _) in recordings.iter().flat_map(columns) {
        if !titles.contains(&title) {
            titles.push(title);
        }
    }
    let mut out = io::BufWriter::with_capacity(1 << 16, out);
    writeln!(out, "time,{}", titles.join(","))?;
    let mut digits = zmij::Buffer::new();
    let (mut end, mut shift) = (f64::NEG_INFINITY, 0.0);
    for recording in recordings {
        if recording.time[0] + shift <= end {
            shift =
                (end + (20.0 * median_step(&recording.time)).max(1.0) - recording.time[0]).ceil();
        }
        let columns = columns(recording);
        let cells: Vec<_> = titles
            .iter()
            .map(|title| columns.iter().find(|(own, _)| own == title))
            .collect();
        for (row, time) in recording.time.iter().enumerate() {
            end = time + shift;
            out.write_all(digits.format(end).as_bytes())?;
            for cell in &cells {
                out.write_all(b",")?;
                if let Some((_, values)) = cell {
                    out.write_all(digits.format(values[row]).as_bytes())?;
                }
            }
            out.write_all(b"\n")?;
        }
    }
    out.flush()
}
