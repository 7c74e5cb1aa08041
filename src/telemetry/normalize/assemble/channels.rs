//! Decides whether a channel can be put on the recording's times, and what that costs.

use super::{Assembler, ROWS_FOR_GAPS};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::signal::{median, median_step, span};
use crate::telemetry::normalize::align::{SAME_INSTANT, Samples};
use crate::telemetry::normalize::joints::NamedJoint;
use crate::telemetry::provenance::Alignment;
use crate::telemetry::raw::{BodyGroup, Column, Series, Signal};

/// A channel that is needed must have a value for this share of the rows.
const NEEDED_COVERAGE: f64 = 0.6;
/// Below this share, a channel that nobody asked for costs more rows than it is worth.
const OPTIONAL_COVERAGE: f64 = 0.9;
/// A joint that stays within this is at rest, rad or m.
const AT_REST: f64 = 0.01;

impl Assembler<'_> {
    pub(super) fn nearest(
        &mut self,
        series: Series,
        same_rows: bool,
        time: &[f64],
    ) -> Result<Option<Column>> {
        let is_position = series.column.signal == Signal::Position;
        // A slow gripper must not cost the arm its rows, but a stale velocity or effort is of no use.
        let cap = if is_position { 0.1 } else { 0.02 };
        let samples = Samples::of(&series, 0.0);
        let (mut values, figures) =
            samples.nearest(time, self.mapping.alignment_tolerance_seconds, cap);
        // A gyroscope is differentiated, which would turn the steps between its samples into spikes.
        if matches!(series.column.signal, Signal::Body(part) if part >= BodyGroup::Gyroscope.parts().start)
        {
            samples.interpolate(time, &mut values);
        }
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
                return Diagnostic::error(Code::Alignment, message)
                    .remedy("check that both were recorded on one clock; or leave it out, or set `alignment_tolerance_seconds`, in a mapping")
                    .fail();
            }
            self.log.add(Diagnostic::warning(
                Code::Alignment,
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

    pub(super) fn hold(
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
        // A joint keeps moving under its last velocity or effort, and gains may be sent only once.
        let signal = series.column.signal;
        let is_alone = || !has(measured, &series.column.subject, Signal::Command);
        let comes_to_rest = signal == Signal::Command
            || signal == Signal::VelocityCommand
                && samples.values.last() == Some(&0.0)
                && is_alone();
        let was_streamed = signal.is_command() && samples.time.len() > ROWS_FOR_GAPS && is_alone();
        let half = time.len() / 2;
        let is_unexplained = start > half && moves(&position[..start])
            || comes_to_rest && end < half && moves(&position[half..]);
        let spans = format!(
            "the commands in {} run from {} to {} s and the positions from {} to {} s",
            series.origin,
            rounded(first, 5),
            rounded(last, 5),
            rounded(time[0], 5),
            rounded(time[time.len() - 1], 5)
        );
        let remedy = "check that both were recorded on one clock and in one time unit";
        if figures.matched < 2 || is_unexplained {
            return Diagnostic::error(
                Code::Alignment,
                format!("cannot align the commands: {spans}"),
            )
            .remedy(remedy)
            .fail();
        }
        if (comes_to_rest || was_streamed) && moves(&position[end..]) {
            self.log.add(
                Diagnostic::warning(
                    Code::CommandsEndEarly,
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
                .add(Diagnostic::note(Code::CommandsAfterSamples, message).remedy(remedy));
        }
    }

    /// A gripper that gets its first command late would otherwise cost the arm all rows until then.
    pub(super) fn hold_resting_joints(&mut self, columns: &mut [Column], joints: &[NamedJoint]) {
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
            .filter(|c| c.signal.is_command())
            .map(lead_in)
            .min()
            .unwrap_or(0);
        let mut held = Vec::new();
        for command in rest.iter_mut().filter(|column| column.signal.is_held()) {
            let first = lead_in(command);
            let rows = earliest.min(first)..first;
            let position = &position_of(measured, &command.subject)[rows.clone()];
            if let Some(&resting) = position
                .iter()
                .find(|value| !value.is_nan())
                .filter(|_| span(position) <= AT_REST)
            {
                let takes_efforts =
                    |known: &NamedJoint| known.name == command.subject && known.is_effort_driven();
                let before = match command.signal {
                    Signal::Command if !joints.iter().any(takes_efforts) => resting,
                    Signal::Kp | Signal::Kd => command.values[first],
                    _ => 0.0,
                };
                command.values[rows].fill(before);
                if !held.contains(&command.subject) {
                    held.push(command.subject.clone());
                }
            }
        }
        if !held.is_empty() {
            let message = format!(
                "until its first command, each of these is told to stay where it rests: {}",
                name_list(held)
            );
            self.log.add(Diagnostic::note(Code::LateCommands, message));
        }
    }

    fn note_alignment(&mut self, series: &Series, mut figures: Alignment) {
        let signal = match series.column.signal {
            Signal::Body(part) => match BodyGroup::of(part) {
                BodyGroup::Orientation => BodyGroup::Pose.name(),
                group => group.name(),
            },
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
}

fn has(columns: &[Column], joint: &str, signal: Signal) -> bool {
    (columns.iter()).any(|column| column.signal == signal && column.subject == joint)
}

fn position_of<'a>(columns: &'a [Column], joint: &str) -> &'a [f64] {
    let found = columns
        .iter()
        .find(|column| column.signal == Signal::Position && column.subject == joint);
    &found
        .expect("signals without a position were dropped")
        .values
}
