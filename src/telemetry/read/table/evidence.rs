//! Settles by the recorded numbers what the titles leave open.

use std::collections::BTreeSet;

use super::layout::Owner;
use super::spelling::Doubt;
use super::unused::title_list;
use crate::diagnostic::{Code, Diagnostic, name_list};
use crate::signal::span;
use crate::telemetry::names::{suggest_mapping, yaml_list};
use crate::telemetry::raw::{ReadLog, Series, Signal};

/// So many samples of a series are compared.
const SAMPLES: usize = 2000;
/// A rate is taken over so many rows to either side, to keep the encoder's noise out of it.
const RATE_ROWS: usize = 2;
/// Commands are nearer to their own joint than this share of their distance from any other.
const NEARER: f64 = 0.5;
/// A joint follows its commands to within this share of their range, and this much besides, rad or m.
const FOLLOWING: (f64, f64) = (0.25, 0.05);
/// An effort command is the whole effort if it is nearer to the measured one than this share of its size.
const SAME_EFFORT: f64 = 0.2;

/// A series that is not yet sure to be what it is taken for.
pub struct Reading {
    pub series: Series,
    pub title: String,
    pub owner: Owner,
    pub doubt: Doubt,
}

impl Reading {
    fn is(&self, signal: Signal) -> bool {
        self.series.column.signal == signal
    }

    fn is_nonzero(&self) -> bool {
        self.series
            .column
            .values
            .iter()
            .any(|value| value.abs() > 0.0)
    }
}

/// `numbered` has the joints in order, if the table does not name them.
pub fn settle(mut all: Vec<Reading>, numbered: &[String], log: &mut ReadLog) -> Vec<Series> {
    match_commands(&mut all, numbered, log);
    check_rates(&mut all, log);
    check_effort_commands(&mut all, log);
    all.into_iter().map(|reading| reading.series).collect()
}

fn titles(all: &[Reading], pick: impl Fn(&Reading) -> bool) -> String {
    title_list(
        all.iter()
            .filter(|reading| pick(reading))
            .map(|reading| reading.title.as_str()),
    )
}

fn sibling<'a>(all: &'a [Reading], of: &Reading, signal: Signal) -> Option<&'a Series> {
    let found = all
        .iter()
        .find(|own| own.is(signal) && own.series.column.subject == of.series.column.subject);
    found.map(|reading| &reading.series)
}

/// The mean distance of `series` from `other`, which gets a row of `base`. NaN if they never meet.
fn distance(series: &Series, base: &Series, other: impl Fn(usize) -> f64) -> f64 {
    let rows = (0..base.time.len()).step_by(1 + base.time.len() / SAMPLES);
    let gaps = rows.filter_map(|row| {
        let held = series
            .time
            .partition_point(|time| *time <= base.time[row])
            .checked_sub(1)?;
        Some((series.column.values[held] - other(row)).abs()).filter(|gap| gap.is_finite())
    });
    let (sum, count) = gaps.fold((0.0, 0.0), |(sum, count), gap| (sum + gap, count + 1.0));
    sum / count
}

/// Gives numbered commands from another topic to the joints that follow them.
fn match_commands(all: &mut Vec<Reading>, numbered: &[String], log: &mut ReadLog) {
    let is_open = |reading: &Reading| matches!(reading.owner, Owner::Motion { .. });
    let mut commands: Vec<&Reading> = all
        .iter()
        .filter(|own| is_open(own) && own.is(Signal::Command))
        .collect();
    commands.sort_by_key(|command| command.owner.slot());
    if !all.iter().any(is_open) {
        return;
    }
    let positions = || {
        all.iter()
            .filter(|own| own.is(Signal::Position))
            .map(|own| &own.series)
    };
    let follower = |command: &&Reading| {
        let gap = |joint: &Series| distance(&command.series, joint, |row| joint.column.values[row]);
        let mut gaps: Vec<_> = positions()
            .map(|joint| (gap(joint), &joint.column.subject))
            .collect();
        gaps.retain(|(gap, _)| !gap.is_nan());
        gaps.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (gap, joint) = gaps.first()?;
        let is_close = *gap < FOLLOWING.0 * span(&command.series.column.values) + FOLLOWING.1;
        (is_close && gaps.get(1).is_none_or(|(next, _)| *gap < NEARER * next))
            .then(|| (*joint).clone())
    };
    let followers: Option<Vec<String>> = commands.iter().map(follower).collect();
    let followers = followers
        .filter(|joints| !joints.is_empty() && BTreeSet::from_iter(joints).len() == joints.len());
    let names = titles(all, is_open);
    let remedy = "state their order as `command_joint_names` in a mapping";
    let (joints, finding) = match followers {
        Some(joints) => {
            let message = format!(
                "{names} name no joints, and are given to those that follow them: {}",
                name_list(&joints)
            );
            (joints, Diagnostic::note(Code::JointOrder, message))
        }
        None if numbered.len() == commands.len() => {
            let message =
                format!("{names} name no joints, and are taken in the order of the positions");
            (
                numbered.to_vec(),
                Diagnostic::warning(Code::JointOrder, message).remedy(remedy),
            )
        }
        None => {
            let message = format!(
                "not read, since neither titles nor motion show which joints they command: {names}"
            );
            let line = format!(
                "# command_joint_names: {}",
                yaml_list(positions().map(|joint| &joint.column.subject))
            );
            let remedy = suggest_mapping(
                "put these in the order of the commands, take the `#` off",
                [line],
            );
            (
                Vec::new(),
                Diagnostic::warning(Code::UnusedColumns, message).remedy(remedy),
            )
        }
    };
    log.add(finding);
    all.retain(|reading| !is_open(reading) || reading.owner.slot() < joints.len());
    for reading in all.iter_mut().filter(|reading| is_open(reading)) {
        reading
            .series
            .column
            .subject
            .clone_from(&joints[reading.owner.slot()]);
    }
}

fn check_rates(all: &mut Vec<Reading>, log: &mut ReadLog) {
    let is_open = |reading: &Reading| reading.doubt == Doubt::Rate;
    let (mut from_rate, mut from_position) = (0.0, 0.0);
    for reading in all.iter().filter(|reading| is_open(reading)) {
        let Some(joint) = sibling(all, reading, Signal::Position) else {
            continue;
        };
        let values = &joint.column.values;
        let rate = |row: usize| {
            let (before, after) = (
                row.saturating_sub(RATE_ROWS),
                (row + RATE_ROWS).min(values.len() - 1),
            );
            (values[after] - values[before]) / (joint.time[after] - joint.time[before])
        };
        from_rate += distance(&reading.series, joint, rate).max(0.0);
        from_position += distance(&reading.series, joint, |row| values[row]).max(0.0);
    }
    if from_position < from_rate {
        let message = format!(
            "not read as velocities, since they are nearer to the positions than to their rate: {}",
            titles(all, is_open)
        );
        log.add(
            Diagnostic::warning(Code::UnusedColumns, message)
                .remedy("list them as `command_columns` or `velocity_columns` in a mapping"),
        );
        all.retain(|reading| !is_open(reading));
    }
}

/// An effort that already holds the position controller's share would count twice as a feedforward.
fn check_effort_commands(all: &mut Vec<Reading>, log: &mut ReadLog) {
    let is_whole = |reading: &Reading| reading.doubt == Doubt::WholeEffort;
    let is_open = |reading: &Reading| is_whole(reading) || reading.doubt == Doubt::Feedforward;
    let is_target =
        |reading: &Reading| reading.is(Signal::Command) || reading.is(Signal::VelocityCommand);
    if !all
        .iter()
        .any(|reading| is_open(reading) && reading.is_nonzero())
    {
        return all.retain(|reading| !is_whole(reading));
    }
    let names = titles(all, is_open);
    let has_moving_targets = all
        .iter()
        .any(|reading| is_target(reading) && span(&reading.series.column.values) > 0.0);
    if all.iter().any(is_whole) && !has_moving_targets {
        let message = format!("the targets stand still, so {names} are read as the only commands");
        log.add(Diagnostic::note(Code::CommandColumns, message).remedy("a Franka adds the effort for gravity to these; declare that with --feedforward gravity"));
        return all.retain(|reading| !is_target(reading));
    }
    let has_targets =
        |reading: &&Reading| is_open(reading) && sibling(all, reading, Signal::Command).is_some();
    // A message that carries the gains carries the feedforward.
    if !all.iter().any(|reading| has_targets(&reading))
        || all.iter().any(|reading| reading.is(Signal::Kp))
    {
        return;
    }
    let (mut gap, mut size) = (0.0, 0.0);
    for reading in all.iter().filter(has_targets) {
        if let Some(measured) = sibling(all, reading, Signal::Effort) {
            gap += distance(&reading.series, measured, |row| measured.column.values[row]);
            size += distance(&reading.series, measured, |_| 0.0);
        }
    }
    if all.iter().any(is_whole) || gap < SAME_EFFORT * size {
        let message = format!(
            "not read, since they are all that the controller puts out and not a feedforward: {names}"
        );
        log.add(Diagnostic::warning(Code::UnusedColumns, message).remedy("if they are added to a position controller's effort, list them as `effort_command_columns` in a mapping"));
        all.retain(|reading| !is_open(reading));
    } else {
        let message = format!(
            "{names} are read as a feedforward, which is added to the position controller's effort"
        );
        log.add(Diagnostic::warning(Code::CommandColumns, message).remedy("list them as `effort_command_columns` in a mapping to say that this is right, or as `torque_columns` if they are the whole effort"));
    }
}
