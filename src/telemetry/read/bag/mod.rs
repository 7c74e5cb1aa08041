//! ROS 2 bags and MCAP files, read without ROS.

mod cdr;
mod clock;
mod collect;
mod commands;
mod conventions;
mod definitions;
mod fields;
mod group;
mod idl;
mod interfaces;
mod mcap;
mod order;
mod paths;
mod roles;
mod select;
mod sqlite;
mod storage;
mod stream;
mod topic;

use std::path::Path;

use self::clock::Timebase;
use self::collect::Topic;
use self::roles::same_topic;
use self::select::Selection;
use self::topic::LOG_TIME;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::normalize::merge::{conflict, flickers};

use self::stream::Stream;
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::Articulation;
use crate::signal::{median, median_step};
use crate::telemetry::provenance::Clock;
use crate::telemetry::raw::{
    BodyGroup, Column, RawRecording, ReadLog, Signal, file_name, into_series,
};

pub fn read(
    bag: &Path,
    mapping: &Mapping,
    robot: Option<&Articulation>,
    log: &mut ReadLog,
) -> Result<RawRecording> {
    let topics = collect::topics(bag, mapping, log)?;
    let selection = select::select(&topics, mapping, robot, log).map_err(|error| {
        // What is missing may be missing because the file ends early.
        let mut fault = error.diagnostic().clone();
        if let Some(cut) = log
            .findings
            .iter()
            .find(|finding| finding.code == Code::Truncated)
        {
            fault.message = format!("{}; {}", cut.message, fault.message);
        }
        fault
    })?;
    let mut streams = Vec::new();
    for (index, topic) in topics
        .into_iter()
        .enumerate()
        .filter(|(_, topic)| topic.count > 0)
    {
        streams.extend(used_streams(index, topic, &selection, mapping, log)?);
    }
    streams
        .iter_mut()
        .for_each(|stream| stream.group.sort_by_arrival());
    streams.iter().try_for_each(refuse_rivals)?;
    let timebase = timebase(&streams, mapping, log)?;
    let mut raw = RawRecording {
        name: file_name(bag),
        clock_origin: timebase.origin as f64 / 1e9,
        ..RawRecording::default()
    };
    let names = order::name_joints(&streams, mapping, &mut raw, log)?;
    for (mut stream, names) in streams.into_iter().zip(names) {
        let is_trajectory = stream.group.ahead.iter().any(|&ahead| ahead != 0);
        let time = timebase.times(&mut stream.group, &stream.topic, log)?;
        if is_trajectory && median_step(&time) > 0.05 {
            let message = format!(
                "the waypoints of {} are {} s apart and each is held, though a controller moves smoothly between them",
                stream.topic,
                rounded(median_step(&time), 2)
            );
            log.add(Diagnostic::warning(Code::SparseCommands, message).remedy(
                "record the controller's state topic, whose reference is what the joints were told",
            ));
        }
        let mut columns = Vec::new();
        for (want, values) in stream.wants.iter().zip(stream.group.signals) {
            let empty: Vec<Option<Column>> = match want.signal {
                Signal::Body(first) => {
                    // An IMU goes by its frame, unless the mapping has placed the nameless one.
                    let frame = (stream.frame.as_ref()).filter(|_| {
                        BodyGroup::of(first).is_of_imu() && !mapping.bodies.contains_key("imu")
                    });
                    let named = Column::of_bodies(first, values.len()).map(|column| {
                        Column::new(
                            frame.unwrap_or(&column.subject),
                            column.signal,
                            want.requested,
                        )
                    });
                    named.map(Some).collect()
                }
                signal => names
                    .iter()
                    .map(|name| Some(Column::new(name.as_ref()?, signal, want.requested)))
                    .collect(),
            };
            columns.extend(
                empty
                    .into_iter()
                    .zip(values)
                    .filter_map(|(column, values)| Some(Column { values, ..column? })),
            );
        }
        commands::complete(&mut columns, &stream.topic, log);
        let dropped = log.provenance.dropped;
        let is_imu = |column: &Column| matches!(column.signal, Signal::Body(part) if BodyGroup::of(part).is_of_imu());
        let only_imu = columns.iter().all(is_imu);
        if !columns.is_empty() {
            raw.series
                .extend(into_series(&stream.topic, time, columns, log)?);
        }
        // An IMU's three readings share their messages, often with the joints.
        if only_imu {
            log.provenance.dropped = dropped;
        }
    }
    Ok(raw)
}

/// Drops what was read of a topic only in case, and refuses it if it lacks what was asked of it.
fn used_streams(
    index: usize,
    topic: Topic,
    selection: &Selection,
    mapping: &Mapping,
    log: &mut ReadLog,
) -> Result<Vec<Stream>> {
    let (is_state, is_command) = (
        selection.positions.contains(&index),
        selection.commands.contains(&index),
    );
    let is_mapped = roles::mapped_topics(mapping).any(|(_, name)| same_topic(name, &topic.name));
    let is_imu = selection.imu == Some(index);
    let name = &topic.name;
    let reader = match topic
        .reader
        .filter(|_| is_state || is_command || is_imu || is_mapped)
    {
        None => return Ok(Vec::new()),
        Some(Ok(reader)) => reader,
        Some(Err(cause)) => {
            let remedy = match cause.contains("definition") {
                true => {
                    "list the type's .msg files, or their folder, as `message_definitions` in a mapping"
                }
                false => {
                    "check the topic with `ros2 bag info` or `mcap doctor`, or name another in a mapping"
                }
            };
            return Diagnostic::error(
                Code::Decode,
                format!("cannot decode {name} ({}): {cause}", topic.type_name),
            )
            .remedy(remedy)
            .fail();
        }
    };
    let mut streams = Vec::new();
    for mut part in reader.parts {
        let groups = &part.groups.groups;
        let seen: Vec<bool> = (0..part.wants.len())
            .map(|place| groups.iter().any(|group| !group.signals[place].is_empty()))
            .collect();
        let has_other_command = (part.wants.iter().zip(&seen)).any(|(want, seen)| {
            *seen && want.signal.is_command() && want.signal != Signal::Command
        });
        for (place, want) in part.wants.iter_mut().enumerate() {
            let (signal, is_seen) = (want.signal, seen[place]);
            // A `command_topic` may hold any of the three.
            if signal == Signal::Command && has_other_command && !want.has_own_fields {
                want.requested = false;
            }
            let is_used = want.requested && (is_mapped || is_command)
                || match signal {
                    Signal::Body(_) => is_imu,
                    _ if signal.is_held() => is_command,
                    _ => is_state,
                };
            let what = match signal {
                Signal::Body(part) => BodyGroup::of(part).name(),
                signal => signal.name(),
            };
            let misfits = format!(
                "{} of the {} messages on {name} do not have one {what} for each joint",
                part.misfits[place], topic.count
            );
            if let Some(reason) = part.conventions.withheld[place].filter(|_| is_used) {
                let remedy = format!(
                    "if the joints did get it, name its field as `{what}_fields` in a mapping"
                );
                let message = format!("the {what} on {name} is not used: {reason}");
                log.add(Diagnostic::note(Code::UnusedSignals, message).remedy(remedy));
            }
            if !is_used || mapping.ignores(signal) {
                part.groups
                    .groups
                    .iter_mut()
                    .for_each(|group| group.signals[place].clear());
            } else if part.misfits[place] > 0
                && signal.is_of_joint()
                && (signal == Signal::Command || want.requested && !is_seen)
            {
                return Diagnostic::error(Code::Shape, misfits)
                    .remedy(
                        "pick the right values in the mapping, with a field such as `data[0:6]`",
                    )
                    .fail();
            } else if !is_seen && (want.requested || signal == Signal::Position) {
                let tried = name_list(want.choices.iter().map(|paths| &paths[0]).take(6));
                let message = format!(
                    "no message on {name} ({}) has a {what} in {tried}; its numbers are in: {}",
                    topic.type_name,
                    name_list(&reader.paths)
                );
                return Diagnostic::error(Code::MissingField, message).remedy("name the right one under `…_fields` in the mapping, or leave the topic out").fail();
            } else if part.misfits[place] > 0 {
                log.add(Diagnostic::warning(
                    Code::Shape,
                    misfits + "; those values are not read",
                ));
            }
        }
        let groups =
            part.groups.groups.into_iter().filter(|group| {
                is_mapped || group.signals.iter().any(|columns| !columns.is_empty())
            });
        streams.extend(groups.map(|group| Stream {
            topic: name.clone(),
            stamp_source: reader.stamp_source.clone(),
            frame: reader.frame.clone(),
            wants: part.wants.clone(),
            group,
        }));
    }
    Ok(streams)
}

/// Two publishers of the same joints on one topic.
fn refuse_rivals(stream: &Stream) -> Result<()> {
    let (positions, group) = (stream.columns(Signal::Position), &stream.group);
    let clash = group
        .clash
        .filter(|_| !positions.is_empty() && group.has_stamps());
    match clash.or_else(|| positions.iter().position(|values| flickers(values))) {
        Some(joint) => {
            let lists = group
                .orders
                .iter()
                .map(|names| format!("{} with {names}", stream.topic));
            conflict(
                group.names.get(joint).unwrap_or(&format!("q{}", joint + 1)),
                lists,
            )
            .fail()
        }
        None => Ok(()),
    }
}

fn timebase(streams: &[Stream], mapping: &Mapping, log: &mut ReadLog) -> Result<Timebase> {
    let longest = |test: &dyn Fn(&Stream) -> bool| {
        streams
            .iter()
            .rev()
            .filter(|stream| test(stream))
            .max_by_key(|stream| stream.group.arrivals.len())
    };
    let state = longest(&|stream| !stream.columns(Signal::Position).is_empty())
        .or_else(|| longest(&|stream| !stream.columns(Signal::Body(0)).is_empty()))
        .expect("a topic without positions or a pose was refused");
    let clock = mapping
        .time_topic
        .as_ref()
        .and_then(|name| longest(&|stream| same_topic(name, &stream.topic)))
        .unwrap_or(state);
    let topic = &clock.topic;
    // Isaac Sim's maps spell out `timestamp` whether the messages have one or not.
    let asked = mapping
        .time_field
        .as_deref()
        .filter(|field| !["timestamp", LOG_TIME].contains(field));
    if let Some(field) = asked.filter(|field| {
        clock
            .stamp_source
            .as_ref()
            .is_none_or(|(found, _)| found != field)
    }) {
        log.add(Diagnostic::warning(
            Code::Clock,
            format!("{topic} has no time in `{field}`, the mapping's `time_field`"),
        ));
    }
    let Some((field, is_number)) = clock
        .stamp_source
        .as_ref()
        .filter(|_| clock.group.has_stamps())
    else {
        log.provenance.clock = Clock::Arrival;
        log.add(match mapping.time_field.as_deref() {
            Some(LOG_TIME) => Diagnostic::note(Code::Clock, "times are the recorder's log times"),
            _ => Diagnostic::warning(Code::Clock, format!("{topic} has no stamps that advance, so times are the recorder's log times, with their jitter")),
        });
        return Ok(Timebase::of_arrivals(&state.group));
    };
    let step = median(
        clock
            .group
            .stamps
            .windows(2)
            .map(|pair| pair[1].saturating_sub(pair[0]) as f64 / 1e9),
    );
    if *is_number
        && mapping.time_unit.is_none()
        && (step >= 1.0 || clock.group.stamps.contains(&i64::MAX))
    {
        return Diagnostic::error(
            Code::TimeUnit,
            format!("`{field}` of {topic} advances too fast to be in seconds"),
        )
        .remedy("set `time_unit` to ms, us or ns in a mapping, or `time_field` to log_time")
        .fail();
    }
    log.provenance.clock = if field == "header.stamp" {
        Clock::Header
    } else {
        Clock::Field
    };
    log.add(Diagnostic::note(
        Code::Clock,
        format!("times are from `{field}` of {topic}"),
    ));
    Ok(Timebase::of_stamps(
        &clock.group,
        clock.topic == state.topic,
    ))
}
