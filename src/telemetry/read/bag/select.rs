//! Decides which topics make up the recording, or says what the bag holds.

use super::collect::Topic;
use super::group::Group;
use super::roles::{Kind, mapped_topics, same_topic};
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::model::Articulation;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::names::{Match, find_joint, suggest_mapping, yaml_list, yaml_name};
use crate::telemetry::raw::{ReadLog, Signal};

impl Topic {
    /// The groups in which a signal was seen.
    pub fn groups_with(&self, signal: Signal) -> impl Iterator<Item = &Group> {
        let parts = self
            .reader
            .iter()
            .flatten()
            .flat_map(|reader| &reader.parts);
        parts.flat_map(move |part| {
            let index = part.wants.iter().position(|want| want.signal == signal);
            part.groups
                .groups
                .iter()
                .filter(move |group| index.is_some_and(|index| !group.signals[index].is_empty()))
        })
    }

    /// It has the signal, or might have had if it could be decoded.
    fn offers(&self, signal: Signal) -> bool {
        self.count > 0 && matches!(self.reader, Some(Err(_)))
            || self.groups_with(signal).next().is_some()
    }

    /// Whether it carries the signal for a joint that `is_ours`, or for joints that it does not name.
    fn concerns(&self, signal: Signal, is_ours: impl Fn(&String) -> bool) -> bool {
        matches!(self.reader, Some(Err(_)))
            || self
                .groups_with(signal)
                .any(|group| group.names.is_empty() || group.names.iter().any(&is_ours))
    }

    fn joint_names(&self, signal: Signal) -> impl Iterator<Item = &String> {
        self.groups_with(signal).flat_map(|group| &group.names)
    }
}

/// Topics by their place in the bag's list.
pub struct Selection {
    pub positions: Vec<usize>,
    pub commands: Vec<usize>,
}

pub fn select(
    topics: &[Topic],
    mapping: &Mapping,
    robot: Option<&Articulation>,
    log: &mut ReadLog,
) -> Result<Selection> {
    let find = |test: &dyn Fn(&Topic) -> bool| {
        (0..topics.len())
            .filter(|&index| test(&topics[index]))
            .collect::<Vec<_>>()
    };
    let named =
        |names: &[String]| find(&|topic| names.iter().any(|name| same_topic(name, &topic.name)));
    let list = |indices: &[usize]| name_list(indices.iter().map(|&index| &topics[index].name));
    for (key, name) in mapped_topics(mapping) {
        if find(&|topic| same_topic(name, &topic.name) && topic.count > 0).is_empty() {
            return Diagnostic::error(
                Code::MissingTopic,
                format!(
                    "the bag has no messages on {name}, the mapping's `{key}`; {}",
                    inventory(topics)
                ),
            )
            .remedy("correct the mapping")
            .fail();
        }
    }
    let is_guessing = mapping.position_topic.is_empty();
    let mut positions = named(&mapping.position_topic);
    if is_guessing {
        for kind in [Kind::State, Kind::Controller] {
            if positions.is_empty() {
                positions = find(&|topic| topic.kind == kind && topic.offers(Signal::Position));
            }
        }
        if let Some(robot) = robot.filter(|_| mapping.joints.is_empty()) {
            let is_ours = |name: &String| !matches!(find_joint(robot, name), Match::None);
            if positions
                .iter()
                .any(|&index| topics[index].concerns(Signal::Position, is_ours))
            {
                positions.retain(|&index| topics[index].concerns(Signal::Position, is_ours));
            }
        }
        // A tracked prop has a pose and nothing else.
        if positions.is_empty() && mapping.end_effector_pose_topic.is_some() {
            return Ok(Selection {
                commands: Vec::new(),
                positions,
            });
        }
        if positions.len() != 1 {
            let (code, cause) = match positions.len() {
                0 => (
                    Code::NoJoints,
                    "no topic is known to hold joint positions".to_owned(),
                ),
                _ => (
                    Code::AmbiguousTopics,
                    format!(
                        "it is ambiguous which topic holds the joint positions: {}",
                        list(&positions)
                    ),
                ),
            };
            return refusal(code, &cause, topics, &positions).fail();
        }
    }
    let mut commands = named(&mapping.command_topic);
    if commands.is_empty() {
        commands = positions.clone();
    }
    let has_commands = commands
        .iter()
        .any(|&index| topics[index].groups_with(Signal::Command).next().is_some());
    if is_guessing && mapping.command_topic.is_empty() && !has_commands {
        let measured: Vec<&String> = topics[positions[0]].joint_names(Signal::Position).collect();
        let of_kind = |kind| {
            find(&|t| {
                t.kind == kind
                    && t.offers(Signal::Command)
                    && t.concerns(Signal::Command, |name| measured.contains(&name))
            })
        };
        // A controller's reference is what it made of the trajectories that it was sent.
        commands = Some(of_kind(Kind::Controller))
            .filter(|found| !found.is_empty())
            .unwrap_or_else(|| of_kind(Kind::Commands));
        let mut commanded: Vec<_> = commands
            .iter()
            .map(|&index| {
                topics[index]
                    .joint_names(Signal::Command)
                    .collect::<Vec<_>>()
            })
            .collect();
        while let (Some(last), [_, ..]) = (commanded.pop(), &commanded[..]) {
            if last.is_empty()
                || commanded
                    .iter()
                    .any(|other| other.is_empty() || other.iter().any(|name| last.contains(name)))
            {
                return refusal(
                    Code::AmbiguousTopics,
                    &format!(
                        "it is ambiguous which topic holds the commands: {}",
                        list(&commands)
                    ),
                    topics,
                    &positions,
                )
                .fail();
            }
        }
    }
    let is_commanded = commands
        .iter()
        .any(|&index| topics[index].offers(Signal::Command));
    let unused =
        find(&|topic| matches!(topic.kind, Kind::Commands | Kind::Controller) && topic.count > 0);
    if !is_commanded && mapping.command_topic.is_empty() && !unused.is_empty() {
        log.add(
            Diagnostic::warning(
                Code::UnusedTopics,
                format!(
                    "no commands are read, though these may hold them: {}",
                    list(&unused)
                ),
            )
            .remedy("name one as `command_topic` in a mapping"),
        );
    }
    if is_guessing {
        let source = if is_commanded {
            format!(" and commands from {}", list(&commands))
        } else {
            String::new()
        };
        log.add(Diagnostic::note(
            Code::Topics,
            format!("reading positions from {}{source}", list(&positions)),
        ));
    }
    Ok(Selection {
        positions,
        commands,
    })
}

/// The likeliest topics first.
fn inventory(topics: &[Topic]) -> String {
    const SHOWN: usize = 30;
    if topics.iter().all(|topic| topic.count == 0) {
        return "the bag is empty: it has no messages".to_owned();
    }
    let mut sorted: Vec<&Topic> = topics.iter().collect();
    sorted.sort_by_key(|topic| (topic.kind as u8, &topic.name));
    let line = |topic: &&Topic| {
        format!(
            "\n    {} ({}, {} messages)",
            topic.name, topic.type_name, topic.count
        )
    };
    let more = if sorted.len() > SHOWN {
        format!("\n    and {} more", sorted.len() - SHOWN)
    } else {
        String::new()
    };
    format!(
        "the bag holds:{}{more}",
        sorted.iter().take(SHOWN).map(line).collect::<String>()
    )
}

fn refusal(code: Code, cause: &str, topics: &[Topic], positions: &[usize]) -> Diagnostic {
    let refusal = Diagnostic::error(code, format!("{cause}; {}", inventory(topics)));
    if topics.iter().all(|topic| topic.count == 0) {
        return refusal.remedy("record again, with the joint states and commands");
    }
    let tracked = topics
        .iter()
        .find(|topic| topic.type_name.ends_with("PoseStamped"));
    if let Some(topic) = tracked.filter(|_| topics.iter().all(|topic| topic.kind == Kind::Other)) {
        let line = format!("end_effector_pose_topic: {}", yaml_name(&topic.name));
        return refusal.remedy(suggest_mapping("for a tracked prop, correct this", [line]));
    }
    let mut lines = match positions.first().map(|&index| &topics[index]) {
        Some(state) => vec![format!("position_topic: {}", yaml_name(&state.name))],
        None => vec![
            "position_topic: /your/topic".to_owned(),
            "position_fields: [path.to.positions]".to_owned(),
        ],
    };
    if let Some(commands) = topics
        .iter()
        .find(|topic| topic.kind != Kind::State && topic.offers(Signal::Command))
    {
        lines.push(format!("command_topic: {}", yaml_name(&commands.name)));
        if commands.joint_names(Signal::Command).next().is_none() {
            let measured = positions
                .iter()
                .take(1)
                .flat_map(|&index| topics[index].joint_names(Signal::Position));
            lines.push(format!(
                "command_joint_names: {}  # in the order of its array",
                yaml_list(measured)
            ));
        }
    }
    refusal.remedy(suggest_mapping("correct this", lines))
}
