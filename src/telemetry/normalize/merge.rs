//! Leaves one live series for each signal of each joint.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::signal::{extremes, span};
use crate::telemetry::mapping::Mapping;
use crate::telemetry::raw::{
    BodyGroup, POSE_PARTS, ReadLog, Series, Signal, gather, into_series, sorting_order,
};

/// The bodies whose quaternion is part of a pose.
fn with_positions(all: &[Series]) -> HashSet<String> {
    (all.iter().map(|series| &series.column))
        .filter(|column| column.signal == BodyGroup::Pose.signal())
        .map(|column| column.subject.clone())
        .collect()
}

/// Drops the mapping's `ignore_signals`.
pub fn drop_ignored(all: &mut Vec<Series>, mapping: &Mapping) {
    let placed = with_positions(all);
    all.retain(|Series { column, .. }| {
        let is_of_pose =
            matches!(column.signal, Signal::Body(..POSE_PARTS)) && placed.contains(&column.subject);
        is_of_pose || !mapping.ignores(column.signal)
    });
}

/// Joins what several publishers said of the same joint, in the order of time.
pub fn join_publishers(all: Vec<Series>, log: &mut ReadLog) -> Result<Vec<Series>> {
    let mut groups: Vec<Vec<Series>> = Vec::new();
    let mut places = HashMap::new();
    for series in all {
        let key = (series.column.subject.clone(), series.column.signal);
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(series);
    }
    let mut joined = Vec::new();
    for mut group in groups {
        let mut first = group.remove(0);
        if group.is_empty() {
            joined.push(first);
            continue;
        }
        let mut time = Arc::unwrap_or_clone(first.time);
        for other in &group {
            time.extend(other.time.iter());
            first.column.values.extend(&other.column.values);
        }
        if let Some(order) = sorting_order(&time) {
            time = gather(&time, &order);
            first.column.values = gather(&first.column.values, &order);
        }
        let values = &first.column.values;
        let clash = (1..time.len()).find(|&row| {
            time[row] == time[row - 1] && (values[row] - values[row - 1]).abs() > 1e-9
        });
        if first.column.signal == Signal::Position && (clash.is_some() || flickers(values)) {
            let origins =
                std::iter::once(&first.origin).chain(group.iter().map(|series| &series.origin));
            let mut finding = conflict(&first.column.subject, origins);
            if let Some(row) = clash {
                finding.message += &format!(", first at {} s", rounded(time[row], 6));
            }
            return finding.fail();
        }
        // Two publishers that agree have lost nothing.
        let dropped = log.provenance.dropped;
        joined.extend(into_series(&first.origin, time, vec![first.column], log)?);
        log.provenance.dropped = dropped;
    }
    Ok(joined)
}

pub fn conflict<T: AsRef<str>>(joint: &str, publishers: impl IntoIterator<Item = T>) -> Diagnostic {
    let message = format!(
        "publishers disagree on the position of `{joint}`: {}",
        name_list(publishers)
    );
    Diagnostic::error(Code::ConflictingPublishers, message)
        .remedy("stop the second publisher (often a joint_state_publisher left running) and record again, or filter its messages out")
}

/// Whether the values keep leaping to one constant and back, as when a dummy publisher's
/// messages lie between the real ones.
pub fn flickers(values: &[f64]) -> bool {
    let mut leaps: HashMap<u64, usize> = HashMap::new();
    let mut start = 1;
    while start < values.len() {
        let (before, value) = (values[start - 1], values[start]);
        let end = start
            + values[start..]
                .iter()
                .take_while(|&&v| v == value)
                .count()
                .max(1);
        let leap = (value - before).abs();
        // Requiring motion keeps a gripper that is only ever open or shut out of this.
        if leap > 0.05
            && values
                .get(end)
                .is_some_and(|&after| after != before && (after - before).abs() < 0.25 * leap)
        {
            *leaps.entry(value.to_bits()).or_default() += 1;
        }
        start = end;
    }
    leaps
        .values()
        .any(|&count| count >= 10.max(values.len() / 1000))
}

/// Drops channels that never had a value, and measurements that a driver left at zero.
pub fn drop_dead_channels(all: &mut Vec<Series>, log: &mut ReadLog) -> Result<()> {
    let positions = || {
        all.iter()
            .map(|series| &series.column)
            .filter(|column| column.signal == Signal::Position)
    };
    let moving: HashSet<String> = positions()
        .filter(|c| span(&c.values) > 0.01)
        .map(|c| c.subject.clone())
        .collect();
    // One axis of an IMU may well read zero, but not all of them.
    let alive: HashSet<(String, BodyGroup)> = (all.iter().map(|series| &series.column))
        .filter_map(|column| match column.signal {
            Signal::Body(part) if column.values.iter().any(|value| value.abs() > 0.0) => {
                Some((column.subject.clone(), BodyGroup::of(part)))
            }
            _ => None,
        })
        .collect();
    let placed = with_positions(all);
    let is_silent = |body: &str, group| !alive.contains(&(body.to_owned(), group));
    let mut dead: BTreeMap<(Signal, &str, &str), Vec<String>> = BTreeMap::new();
    let mut requested = Vec::new();
    all.retain(|Series { column, origin, .. }| {
        let [low, high] = extremes(column.values.iter().copied());
        let should_vary = match column.signal {
            Signal::Velocity => moving.contains(&column.subject),
            Signal::Effort => !moving.is_empty(),
            _ => false,
        };
        let is_dead_imu = match column.signal {
            Signal::Body(part) => match BodyGroup::of(part) {
                // A pose with such a quaternion is refused later, and not halved here.
                group @ BodyGroup::Orientation => {
                    is_silent(&column.subject, group) && !placed.contains(&column.subject)
                }
                group @ BodyGroup::Accelerometer => is_silent(&column.subject, group),
                _ => false,
            },
            _ => false,
        };
        let fault = match (low, high) {
            _ if low > high => "has no finite value",
            (0.0, 0.0) if should_vary => "is zero throughout, though the robot moves",
            _ if is_dead_imu => "is zero throughout",
            _ => return true,
        };
        let (signal, name) = match column.signal {
            Signal::Body(part) if is_dead_imu => {
                (BodyGroup::of(part).signal(), BodyGroup::of(part).name())
            }
            signal => (signal, signal.name()),
        };
        let names = dead.entry((signal, name, fault)).or_default();
        if names.last() != Some(&column.subject) {
            names.push(column.subject.clone());
        }
        if column.requested && low > high {
            requested.push((column.signal, origin.clone()));
        }
        false
    });
    if let Some((signal, origin)) = requested
        .iter()
        .find(|(signal, _)| all.iter().all(|s| s.column.signal != *signal))
    {
        return Diagnostic::error(
            Code::DeadChannel,
            format!(
                "the {} channel in {origin} has no finite value",
                signal.name()
            ),
        )
        .remedy("take it out of the mapping, or name the field or columns that hold it")
        .fail();
    }
    for ((_, signal, fault), names) in dead {
        let message = format!(
            "the {signal} of {} {fault}, and is taken as not recorded",
            name_list(names)
        );
        log.add(Diagnostic::warning(Code::DeadChannel, message));
    }
    Ok(())
}
