//! Names the items of a bag's arrays.

use super::roles::mapped;
use super::stream::Stream;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::telemetry::mapping::Mapping;
use crate::telemetry::names::{suggest_mapping, yaml_list, yaml_name};
use crate::telemetry::raw::{RawRecording, ReadLog, Signal, numbered_names};

/// For each stream, the name of each item; `None` for one that the mapping does not list.
pub(super) fn name_joints(
    streams: &[Stream],
    mapping: &Mapping,
    raw: &mut RawRecording,
    log: &mut ReadLog,
) -> Result<Vec<Vec<Option<String>>>> {
    let states = || {
        streams
            .iter()
            .filter(|stream| !stream.columns(Signal::Position).is_empty())
    };
    let mut measured: Vec<&String> = Vec::new();
    for name in states().flat_map(|stream| &stream.group.names) {
        measured.extend((!measured.contains(&name)).then_some(name));
    }
    let missing: Vec<_> = mapping
        .joint_names
        .iter()
        .filter(|name| !measured.contains(name))
        .collect();
    if !measured.is_empty() && !missing.is_empty() {
        let message = format!(
            "the mapping's `joint_names` lists {}, and the messages name {}",
            name_list(missing),
            name_list(&measured)
        );
        return Diagnostic::error(Code::JointNames, message)
            .remedy("list the messages' names there; `joints` renames them")
            .fail();
    }
    let mut all = Vec::new();
    for stream in streams {
        let (group, topic) = (&stream.group, &stream.topic);
        let seen = stream
            .wants
            .iter()
            .zip(&group.signals)
            .filter(|(_, columns)| !columns.is_empty());
        let first = seen
            .map(|(want, _)| want.signal)
            .find(|signal| signal.is_of_joint());
        let Some(signal) = first.filter(|_| group.names.is_empty()) else {
            let is_listed = |name: &&String| {
                mapping.joint_names.is_empty() || mapping.joint_names.contains(name)
            };
            all.push(
                group
                    .names
                    .iter()
                    .map(|name| Some(name).filter(is_listed).cloned())
                    .collect(),
            );
            continue;
        };
        let names = match mapping.listed_names(signal) {
            [] if measured.len() == 1 && group.width == 1 => vec![measured[0].clone()],
            [] if measured.is_empty()
                && states().all(|state| {
                    state.group.width == group.width
                        && state.topic == states().next().map_or("", |s| &s.topic)
                }) =>
            {
                if signal != Signal::Position {
                    log.add(Diagnostic::note(
                        Code::JointOrder,
                        format!("{topic} is taken to have the order of the positions"),
                    ));
                }
                raw.unnamed = numbered_names(group.width);
                raw.unnamed.clone()
            }
            listed if listed.len() == group.width => listed.to_vec(),
            listed => {
                let key = if signal.is_held() {
                    "command_joint_names"
                } else {
                    "joint_names"
                };
                let given = if listed.is_empty() {
                    "gives no order".to_owned()
                } else {
                    format!("lists {} joints", listed.len())
                };
                let message = format!(
                    "{topic} holds {} values without names, and the mapping {given}",
                    group.width
                );
                let mut lines: Vec<String> = states()
                    .take(1)
                    .map(|state| format!("position_topic: {}", yaml_name(&state.topic)))
                    .collect();
                lines.extend(
                    signal
                        .is_command()
                        .then(|| format!("{}: {}", mapped(mapping, signal).0, yaml_name(topic))),
                );
                lines.push(format!("{key}: {}", yaml_list(&measured)));
                return Diagnostic::error(Code::JointOrder, message)
                    .remedy(suggest_mapping(
                        "put these names in the order of its array",
                        lines,
                    ))
                    .fail();
            }
        };
        all.push(names.into_iter().map(Some).collect());
    }
    Ok(all)
}
