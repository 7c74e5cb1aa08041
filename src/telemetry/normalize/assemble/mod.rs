//! Named series with times of their own to unbroken recordings on one clock.

mod channels;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::align::{SAME_INSTANT, Samples};
use super::joints::NamedJoint;
use crate::signal::delayed;
use crate::telemetry::mapping::Mapping;

use super::{merge, wrap};
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::{BodyChannels, Channels, Recording};
use crate::signal::median_step;
use crate::telemetry::raw::{BodyGroup, Column, RawRecording, ReadLog, Series, Signal};

/// Fewer rows than this show no usual step to judge a gap by.
const ROWS_FOR_GAPS: usize = 20;

pub struct Assembler<'a> {
    pub source: &'a Path,
    pub mapping: &'a Mapping,
    /// Moves the commands later, s.
    pub command_shift: f64,
    pub log: &'a mut ReadLog,
}

impl Assembler<'_> {
    /// Gives no recording when fewer than two samples are left.
    pub fn assemble(
        &mut self,
        mut raw: RawRecording,
        joints: &[NamedJoint],
    ) -> Result<Vec<Recording>> {
        merge::drop_ignored(&mut raw.series, self.mapping);
        let mut all = merge::join_publishers(std::mem::take(&mut raw.series), self.log)?;
        merge::drop_dead_channels(&mut all, self.log)?;
        self.require_positions(&mut all)?;
        self.check_gains(&all, joints)?;
        let count = |series: &Series| {
            series
                .column
                .values
                .iter()
                .filter(|value| !value.is_nan())
                .count()
        };
        // A prop has no joints, and its pose sets the clock.
        let has_joints = all
            .iter()
            .any(|series| series.column.signal == Signal::Position);
        let clock = if has_joints {
            Signal::Position
        } else {
            Signal::Body(0)
        };
        let positions = all.iter().filter(|series| series.column.signal == clock);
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
            if series.column.signal.is_held() && same_rows && self.command_shift != 0.0 {
                shift_later.push((series.column.subject.clone(), series.column.signal));
            }
            if same_rows && time.len() == base_clock.len() && count(&series) == time.len() {
                columns.push(series.column);
            } else if series.column.signal.is_held() {
                let column = self.hold(series, same_rows, &time, &columns)?;
                columns.push(column);
            } else {
                columns.extend(self.nearest(series, same_rows, &time)?);
            }
        }
        drop(base_clock);
        self.hold_resting_joints(&mut columns, joints);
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
            for joint in &mut recording.joints {
                let held = [
                    (Signal::Command, &mut joint.command),
                    (Signal::VelocityCommand, &mut joint.velocity_command),
                    (Signal::EffortCommand, &mut joint.effort_command),
                    (Signal::Kp, &mut joint.kp),
                    (Signal::Kd, &mut joint.kd),
                ];
                for (signal, values) in held {
                    if let Some(values) = values
                        && shift_later.contains(&(joint.name.clone(), signal))
                    {
                        *values = delayed(&recording.time, values, self.command_shift);
                    }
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
                .filter(|series| series.column.signal.is_command())
        };
        let message = format!("no positions were recorded for {}", name_list(&stray));
        if measured.is_empty() || commands().next().is_some() && commands().all(is_stray) {
            return Diagnostic::error(Code::NoPositions, message)
                .remedy("if they go by other names there, rename them under `joints` in a mapping")
                .fail();
        }
        self.log.add(Diagnostic::warning(
            Code::NoPositions,
            format!("{message}, so their other signals are left out"),
        ));
        all.retain(|series| !is_stray(series));
        Ok(())
    }

    /// Refuses negative gains, and says where their size rests on the units of other signals.
    fn check_gains(&mut self, all: &[Series], joints: &[NamedJoint]) -> Result<()> {
        let mut converted = Vec::new();
        for Series {
            column,
            time,
            origin,
        } in all
        {
            let Some(known) = joints.iter().find(|known| known.name == column.subject) else {
                continue;
            };
            let own_scale = match column.signal {
                Signal::Kp => known.settings.kp_scale,
                Signal::Kd => known.settings.kd_scale,
                _ => continue,
            };
            if let Some(row) = column.values.iter().position(|gain| *gain < 0.0) {
                let message = format!(
                    "the {} of `{}` in {origin} is negative at {} s",
                    column.signal.name(),
                    column.subject,
                    rounded(time[row], 6)
                );
                return Diagnostic::error(Code::Gains, message)
                    .remedy("gains are zero or more: check that this is the field or column that holds them")
                    .fail();
            }
            let scales = [known.settings.effort_scale, known.settings.velocity_scale];
            let has_own_units = known.has_unit || scales.iter().any(Option::is_some);
            if has_own_units
                && own_scale.is_none()
                && column.unit.is_none()
                && !converted.contains(&&known.name)
            {
                converted.push(&known.name);
            }
        }
        if !converted.is_empty() {
            let message = format!(
                "the recorded gains of {} are taken to be in the source's own units of effort, position and velocity",
                name_list(converted)
            );
            let remedy = "if they are in SI units already, give these joints `kp_scale: 1` and `kd_scale: 1` in the mapping";
            self.log
                .add(Diagnostic::note(Code::Gains, message).remedy(remedy));
        }
        Ok(())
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
            if column.signal.is_held() {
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
        raw: &RawRecording,
        time: Vec<f64>,
        columns: Vec<Column>,
        known: &[NamedJoint],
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
                    velocity_command: take(&known.name, Signal::VelocityCommand),
                    effort_command: take(&known.name, Signal::EffortCommand),
                    kp: take(&known.name, Signal::Kp),
                    kd: take(&known.name, Signal::Kd),
                };
                if wrap::unwrap(&time, &mut channels, known) {
                    unwrapped.push(&known.name);
                }
                joints.push(channels);
            }
        }
        if !unwrapped.is_empty() {
            self.log.add(Diagnostic::note(
                Code::Unwrapped,
                format!(
                    "whole turns were added to keep these continuous: {}",
                    name_list(unwrapped)
                ),
            ));
        }
        let bodies = body_names.into_iter().filter_map(|name| {
            let mut parts = |group: BodyGroup| {
                let parts = group.parts().map(|part| take(&name, Signal::Body(part)));
                parts.flatten().collect::<Vec<_>>()
            };
            // The quaternion is taken first, and the pose is left with its position.
            let orientation = parts(BodyGroup::Orientation);
            let mut pose = parts(BodyGroup::Pose);
            let orientation = if pose.len() == 3 {
                pose.extend(orientation);
                None
            } else {
                orientation.try_into().ok()
            };
            let body = BodyChannels {
                name: String::new(),
                pose: pose.try_into().ok(),
                orientation,
                force: parts(BodyGroup::Force).try_into().ok(),
                angular_velocity: parts(BodyGroup::Gyroscope).try_into().ok(),
                specific_force: parts(BodyGroup::Accelerometer).try_into().ok(),
            };
            (body != BodyChannels::default()).then_some(BodyChannels { name, ..body })
        });
        Recording {
            name: raw.name.clone(),
            source: self.source.to_owned(),
            time,
            clock_origin: raw.clock_origin,
            joints,
            bodies: bodies.collect(),
            gains: self.mapping.gains.clone(),
            torque_semantics: self.mapping.torque_semantics.or(raw.torque_semantics),
        }
    }
}
