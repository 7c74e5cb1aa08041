//! Named series with times of their own to unbroken recordings on one clock.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::align::{SAME_INSTANT, Samples, delayed};
use super::joints::Known;
use super::mapping::Mapping;
use super::provenance::Alignment;
use super::raw::{Column, Log, POSE_PARTS, Raw, Series, Signal, median, median_step, span};
use super::recording::BodyChannels;
use super::{Channels, Recording, merge, wrap};
use crate::diagnostic::{Diagnostic, Result, name_list, rounded};

/// A channel that is needed must have a value for this share of the rows.
const NEEDED_COVERAGE: f64 = 0.6;
/// Below this share, a channel that nobody asked for costs more rows than it is worth.
const OPTIONAL_COVERAGE: f64 = 0.9;
/// A joint that stays within this is at rest, rad or m.
const AT_REST: f64 = 0.01;
/// Fewer rows than this show no usual step to judge a gap by.
const ROWS_FOR_GAPS: usize = 20;

pub struct Assembler<'a> {
    pub source: &'a Path,
    pub mapping: &'a Mapping,
    /// Moves the commands later, s.
    pub command_shift: f64,
    pub log: &'a mut Log,
}

impl Assembler<'_> {
    /// Gives no recording when fewer than two samples are left.
    pub fn assemble(&mut self, mut raw: Raw, joints: &[Known]) -> Result<Vec<Recording>> {
        let mut all = merge::join_publishers(std::mem::take(&mut raw.series), self.log)?;
        merge::drop_dead_channels(&mut all, self.log)?;
        self.require_positions(&mut all)?;
        let count = |series: &Series| {
            series
                .column
                .values
                .iter()
                .filter(|value| !value.is_nan())
                .count()
        };
        let positions = all
            .iter()
            .filter(|series| series.column.signal == Signal::Position);
        let Some(base) = positions
            .rev()
            .max_by_key(|series| count(series))
            .filter(|base| count(base) >= 2)
        else {
            return Ok(Vec::new());
        };
        let base_clock = Arc::clone(&base.time);
        let mut time = Samples::of(base, 0.0).time;
        self.log.provenance.dropped.incomplete += base_clock.len() - time.len();

        // Positions first, since commands are judged against them.
        all.sort_by_key(|series| series.column.signal);
        let (mut columns, mut shift_later) = (Vec::new(), Vec::new());
        for series in all {
            let same_rows = Arc::ptr_eq(&series.time, &base_clock) || series.time == base_clock;
            if series.column.signal == Signal::Command && same_rows {
                shift_later.push(series.column.subject.clone());
            }
            if same_rows && time.len() == base_clock.len() && count(&series) == time.len() {
                columns.push(series.column);
            } else if series.column.signal == Signal::Command {
                let column = self.hold(series, same_rows, &time, &columns)?;
                columns.push(column);
            } else {
                columns.extend(self.nearest(series, same_rows, &time)?);
            }
        }
        drop(base_clock);
        self.hold_resting_joints(&mut columns);
        self.drop_incomplete_rows(&mut time, &mut columns);
        if !raw.keeps_times
            && let Some(&first) = time.first()
        {
            time.iter_mut().for_each(|t| *t -= first);
            raw.clock_origin += first;
        }

        let mut recordings = Vec::new();
        for (time, columns) in self.split_at_gaps(time, columns) {
            let mut recording = self.recording(&raw, time, columns, joints);
            for joint in recording
                .joints
                .iter_mut()
                .filter(|joint| shift_later.contains(&joint.name))
            {
                if let Some(command) = joint.command.as_mut().filter(|_| self.command_shift != 0.0)
                {
                    *command = delayed(&recording.time, command, self.command_shift);
                }
            }
            recordings.push(recording);
        }
        if recordings.len() > 1 {
            for (index, recording) in recordings.iter_mut().enumerate() {
                recording.name += &format!(", part {}", index + 1);
            }
        }
        Ok(recordings)
    }

    fn require_positions(&mut self, all: &mut Vec<Series>) -> Result<()> {
        let positions = all
            .iter()
            .filter(|series| series.column.signal == Signal::Position);
        let measured: Vec<String> = positions
            .map(|series| series.column.subject.clone())
            .collect();
        let is_stray = |Series { column, .. }: &Series| {
            column.signal.is_of_joint() && !measured.contains(&column.subject)
        };
        let mut stray: Vec<String> = all
            .iter()
            .filter(|s| is_stray(s))
            .map(|s| s.column.subject.clone())
            .collect();
        stray.sort();
        stray.dedup();
        if stray.is_empty() {
            return Ok(());
        }
        let commands = || {
            all.iter()
                .filter(|series| series.column.signal == Signal::Command)
        };
        let message = format!("no positions were recorded for {}", name_list(&stray));
        if measured.is_empty() || commands().next().is_some() && commands().all(is_stray) {
            return Diagnostic::error("no-positions", message)
                .remedy("if they go by other names there, rename them under `joints` in a mapping")
                .fail();
        }
        self.log.add(Diagnostic::warning(
            "no-positions",
            format!("{message}, so their other signals are left out"),
        ));
        all.retain(|series| !is_stray(series));
        Ok(())
    }

    fn note_alignment(&mut self, series: &Series, mut figures: Alignment) {
        let signal = match series.column.signal {
            Signal::Body(part) if part < POSE_PARTS => "pose",
            Signal::Body(_) => "force",
            signal => signal.name(),
        };
        figures.channel = format!("{signal} from {}", series.origin);
        let known = &mut self.log.provenance.alignment;
        match known
            .iter_mut()
            .find(|known| known.channel == figures.channel)
        {
            Some(known) if known.unmatched < figures.unmatched => *known = figures,
            Some(_) => {}
            None => known.push(figures),
        }
    }

    fn nearest(&mut self, series: Series, same_rows: bool, time: &[f64]) -> Result<Option<Column>> {
        let is_position = series.column.signal == Signal::Position;
        // A slow gripper must not cost the arm its rows, but a stale velocity or effort is of no use.
        let cap = if is_position { 0.1 } else { 0.02 };
        let (values, figures) =
            Samples::of(&series, 0.0).nearest(time, self.mapping.alignment_tolerance_seconds, cap);
        let coverage = figures.matched as f64 / time.len() as f64;
        let needed = is_position || series.column.requested;
        if coverage
            < if needed {
                NEEDED_COVERAGE
            } else {
                OPTIONAL_COVERAGE
            }
        {
            let message = format!(
                "the {} of `{}` in {} has a value near only {} of the {} position samples",
                series.column.signal.name(),
                series.column.subject,
                series.origin,
                figures.matched,
                time.len()
            );
            if needed {
                return Diagnostic::error("alignment", message)
                    .remedy("check that both were recorded on one clock; or leave it out, or set `alignment_tolerance_seconds`, in a mapping")
                    .fail();
            }
            self.log.add(Diagnostic::warning(
                "alignment",
                message + ", and is taken as not recorded",
            ));
            return Ok(None);
        }
        if !same_rows {
            self.note_alignment(&series, figures);
        }
        Ok(Some(Column {
            values,
            ..series.column
        }))
    }

    fn hold(
        &mut self,
        series: Series,
        same_rows: bool,
        time: &[f64],
        measured: &[Column],
    ) -> Result<Column> {
        let samples = Samples::of(&series, if same_rows { 0.0 } else { self.command_shift });
        let (values, figures) = samples.hold(time);
        let position = position_of(measured, &series.column.subject);
        let (first, last) = (samples.time[0], samples.time[samples.time.len() - 1]);
        // A joint needs a moment to reach its last command. Motion after that had commands of its own.
        let patience = (0.25 * (time[time.len() - 1] - time[0]))
            .min(2.0)
            .max(2.0 * median_step(&samples.time));
        let (start, end) = (
            figures.unmatched,
            time.partition_point(|&t| t <= last + patience),
        );
        let moves = |rows: &[f64]| span(rows) > AT_REST.max(0.1 * span(position));
        let unexplained = [&position[..start], &position[end..]]
            .into_iter()
            .filter(|rows| moves(rows))
            .map(<[f64]>::len)
            .sum::<usize>();
        let spans = format!(
            "the commands in {} run from {} to {} s and the positions from {} to {} s",
            series.origin,
            rounded(first, 5),
            rounded(last, 5),
            rounded(time[0], 5),
            rounded(time[time.len() - 1], 5)
        );
        let remedy = "check that both were recorded on one clock and in one time unit";
        if figures.matched < 2 || unexplained > time.len() / 2 {
            return Diagnostic::error("alignment", format!("cannot align the commands: {spans}"))
                .remedy(remedy)
                .fail();
        }
        if moves(&position[end..]) {
            self.log.add(
                Diagnostic::warning(
                    "commands-end-early",
                    format!("{spans}; the last command is held while the robot still moves"),
                )
                .remedy(remedy),
            );
        }
        if !same_rows {
            self.warn_of_late_stamps(&series.origin, &samples.time, time);
            self.note_alignment(&series, figures);
        }
        Ok(Column {
            values,
            ..series.column
        })
    }

    /// A loop that reads, computes and then writes stamps each command just after its row, so
    /// that holding gives it to the next one.
    fn warn_of_late_stamps(&mut self, origin: &str, commands: &[f64], time: &[f64]) {
        let step = median_step(time);
        let since_row = |t: &f64| {
            t - time[time
                .partition_point(|&row| row <= t + SAME_INSTANT)
                .saturating_sub(1)]
        };
        let lateness = median(commands.iter().map(since_row));
        if commands.len() > ROWS_FOR_GAPS && lateness > SAME_INSTANT && lateness < 0.25 * step {
            let message = format!(
                "the commands in {origin} come about {} s after a sample and take effect at the next, {} s later",
                rounded(lateness, 2),
                rounded(step - lateness, 2)
            );
            let remedy = format!(
                "if they belong to that sample, set `command_alignment_seconds` to {}",
                rounded(self.command_shift - step / 2.0, 2)
            );
            self.log
                .add(Diagnostic::note("commands-after-samples", message).remedy(remedy));
        }
    }

    /// A gripper that gets its first command late would otherwise cost the arm all rows until then.
    fn hold_resting_joints(&mut self, columns: &mut [Column]) {
        let lead_in = |column: &Column| {
            column
                .values
                .iter()
                .take_while(|value| value.is_nan())
                .count()
        };
        let (measured, rest) =
            columns.split_at_mut(columns.partition_point(|column| column.signal < Signal::Command));
        let earliest = rest
            .iter()
            .filter(|c| c.signal == Signal::Command)
            .map(lead_in)
            .min()
            .unwrap_or(0);
        let mut held = Vec::new();
        for command in rest
            .iter_mut()
            .filter(|column| column.signal == Signal::Command)
        {
            let rows = earliest..lead_in(command);
            let position = &position_of(measured, &command.subject)[rows.clone()];
            if let Some(&resting) = position
                .iter()
                .find(|value| !value.is_nan())
                .filter(|_| span(position) <= AT_REST)
            {
                command.values[rows].fill(resting);
                held.push(command.subject.clone());
            }
        }
        if !held.is_empty() {
            let message = format!(
                "until its first command, each of these is told to stay where it rests: {}",
                name_list(held)
            );
            self.log.add(Diagnostic::note("late-commands", message));
        }
    }

    fn drop_incomplete_rows(&mut self, time: &mut Vec<f64>, columns: &mut [Column]) {
        let mut keep = vec![true; time.len()];
        let mut uncommanded = 0;
        for column in columns.iter() {
            let mut missing = 0;
            for (keep, value) in keep.iter_mut().zip(&column.values) {
                *keep &= !value.is_nan();
                missing += usize::from(value.is_nan());
            }
            if column.signal == Signal::Command {
                uncommanded = uncommanded.max(missing);
            }
        }
        let lost = keep.iter().filter(|keep| !**keep).count();
        self.log.provenance.dropped.before_first_command += uncommanded;
        self.log.provenance.dropped.incomplete += lost - uncommanded;
        if lost > 0 {
            for values in columns
                .iter_mut()
                .map(|column| &mut column.values)
                .chain([time])
            {
                let mut keep = keep.iter();
                values.retain(|_| keep.next() == Some(&true));
            }
        }
    }

    fn split_at_gaps(
        &mut self,
        mut time: Vec<f64>,
        mut columns: Vec<Column>,
    ) -> Vec<(Vec<f64>, Vec<Column>)> {
        let usual = if time.len() < ROWS_FOR_GAPS {
            f64::INFINITY
        } else {
            (10.0 * median_step(&time)).max(0.05)
        };
        let longest = self.mapping.max_gap_seconds.unwrap_or(usual) + SAME_INSTANT;
        let starts: Vec<usize> = (1..time.len())
            .filter(|&row| time[row] - time[row - 1] > longest)
            .collect();
        self.log.provenance.gaps += starts.len();
        let cut = |values: &mut Vec<f64>, start| {
            let tail = values.split_off(start);
            values.shrink_to_fit();
            tail
        };
        let mut parts = Vec::new();
        for &start in starts.iter().rev() {
            let tails = columns.iter_mut().map(|column| Column {
                values: cut(&mut column.values, start),
                ..Column::new(&column.subject, column.signal, column.requested)
            });
            parts.push((cut(&mut time, start), tails.collect()));
        }
        parts.push((time, columns));
        parts.reverse();
        self.log.provenance.dropped.isolated += parts
            .extract_if(.., |(time, _)| time.len() < 2)
            .map(|(time, _)| time.len())
            .sum::<usize>();
        parts
    }

    fn recording(
        &mut self,
        raw: &Raw,
        time: Vec<f64>,
        columns: Vec<Column>,
        known: &[Known],
    ) -> Recording {
        let mut body_names: Vec<String> = Vec::new();
        let mut values = HashMap::new();
        for column in columns {
            if !column.signal.is_of_joint() && !body_names.contains(&column.subject) {
                body_names.push(column.subject.clone());
            }
            values.insert((column.subject, column.signal), column.values);
        }
        let mut take = |name: &str, signal| values.remove(&(name.to_owned(), signal));
        let (mut joints, mut unwrapped) = (Vec::new(), Vec::new());
        for known in known {
            if let [Some(position), velocity, effort, command] =
                Signal::OF_JOINTS.map(|signal| take(&known.name, signal))
            {
                let name = known.name.clone();
                let mut channels = Channels {
                    name,
                    position,
                    velocity,
                    effort,
                    command,
                };
                if wrap::unwrap(&mut channels, known) {
                    unwrapped.push(&known.name);
                }
                joints.push(channels);
            }
        }
        if !unwrapped.is_empty() {
            self.log.add(Diagnostic::note(
                "unwrapped",
                format!(
                    "whole turns were added to keep these continuous: {}",
                    name_list(unwrapped)
                ),
            ));
        }
        let bodies = body_names.into_iter().map(|name| {
            let mut parts = |range: std::ops::Range<usize>| {
                range
                    .filter_map(|part| take(&name, Signal::Body(part)))
                    .collect::<Vec<_>>()
            };
            let (pose, force) = (parts(0..POSE_PARTS), parts(POSE_PARTS..POSE_PARTS + 3));
            BodyChannels {
                pose: pose.try_into().ok(),
                force: force.try_into().ok(),
                name,
            }
        });
        Recording {
            name: raw.name.clone(),
            source: self.source.to_owned(),
            time,
            clock_origin: raw.clock_origin,
            joints,
            bodies: bodies
                .filter(|body| body.pose.is_some() || body.force.is_some())
                .collect(),
            gains: self.mapping.gains.clone(),
            torque_semantics: self.mapping.torque_semantics.or(raw.torque_semantics),
        }
    }
}

fn position_of<'a>(columns: &'a [Column], joint: &str) -> &'a [f64] {
    let found = columns
        .iter()
        .find(|column| column.signal == Signal::Position && column.subject == joint);
    &found
        .expect("signals without a position were dropped")
        .values
}
