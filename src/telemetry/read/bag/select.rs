//! Decides which topics make up the recording, or says what the bag holds.

use super::collect::Topic;
use super::group::Group;
use super::roles::{Kind, mapped, mapped_command_topics, mapped_topics, same_topic};
use crate::diagnostic::{Code, Diagnostic, Result, Severity, name_list};
use crate::model::Articulation;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::names::{Match, find_joint, suggest_mapping, yaml_list, yaml_name};
use crate::telemetry::raw::{BodyGroup, ReadLog, Signal};

impl Topic {
    /// The groups in which a signal was seen, each with the signal's columns.
    fn seen(&self, signal: Signal) -> impl Iterator<Item = (&Group, &Vec<Vec<f64>>)> {
        let parts = self
            .reader
            .iter()
            .flatten()
            .flat_map(|reader| &reader.parts);
        parts.flat_map(move |part| {
            let index = part.wants.iter().position(|want| want.signal == signal);
            let groups = part.groups.groups.iter();
            let columns = groups.filter_map(move |group| Some((group, &group.signals[index?])));
            columns.filter(|(_, columns)| !columns.is_empty())
        })
    }

    fn groups_with(&self, signal: Signal) -> impl Iterator<Item = &Group> {
        self.seen(signal).map(|(group, _)| group)
    }

    fn columns(&self, signal: Signal) -> impl Iterator<Item = &Vec<f64>> {
        self.seen(signal).flat_map(|(_, columns)| columns)
    }

    /// It has the signal, or might have had if it could be decoded.
    fn offers(&self, signal: Signal) -> bool {
        self.count > 0 && matches!(self.reader, Some(Err(_))) || self.has(signal)
    }

    /// Whether it carries the signal for a joint that `is_ours`, or for joints that it does not name.
    fn concerns(&self, signal: Signal, is_ours: impl Fn(&String) -> bool) -> bool {
        matches!(self.reader, Some(Err(_)))
            || self
                .groups_with(signal)
                .any(|group| group.names.is_empty() || group.names.iter().any(&is_ours))
    }

    fn has(&self, signal: Signal) -> bool {
        self.groups_with(signal).next().is_some()
    }

    /// Which of the three commands it has.
    fn commands(&self) -> impl Iterator<Item = Signal> {
        Signal::COMMANDS
            .into_iter()
            .filter(|signal| self.has(*signal))
    }

    fn offers_commands(&self) -> bool {
        Signal::COMMANDS
            .into_iter()
            .any(|signal| self.offers(signal))
    }

    fn has_imu(&self) -> bool {
        let mut groups = BodyGroup::ALL.into_iter();
        groups.any(|group| group.is_of_imu() && self.has(group.signal()))
    }

    /// The joints that it commands; none if nothing names them.
    fn commanded<'a>(&'a self, mapping: &'a Mapping) -> Vec<&'a String> {
        let named: Vec<&String> = self
            .commands()
            .flat_map(|signal| self.joint_names(signal))
            .collect();
        match self.commands().next() {
            Some(signal) if named.is_empty() => mapping.listed_names(signal).iter().collect(),
            _ => named,
        }
    }

    fn joint_names(&self, signal: Signal) -> impl Iterator<Item = &String> {
        self.groups_with(signal).flat_map(|group| &group.names)
    }
}

/// Topics by their place in the bag's list.
pub struct Selection {
    pub positions: Vec<usize>,
    pub commands: Vec<usize>,
    pub imu: Option<usize>,
}

pub fn select(
    topics: &[Topic],
    mapping: &Mapping,
    robot: Option<&Articulation>,
    log: &mut ReadLog,
) -> Result<Selection> {
    let find = |test: &dyn Fn(&Topic) -> bool| find(topics, test);
    let named =
        |names: &[String]| find(&|topic| names.iter().any(|name| same_topic(name, &topic.name)));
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
        for kind in [Kind::State, Kind::Interfaces, Kind::Controller] {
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
                imu: None,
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
                        list(topics, &positions)
                    ),
                ),
            };
            return refusal(code, &cause, topics, &positions).fail();
        }
    }
    let mut commands = named(&mapped_command_topics(mapping));
    let is_mapped = !commands.is_empty();
    if mapping.command_topic.is_empty() {
        commands.extend(
            positions
                .iter()
                .filter(|&&index| topics[index].offers_commands()),
        );
        commands.sort_unstable();
        commands.dedup();
    }
    if is_guessing
        && !is_mapped
        && commands
            .iter()
            .all(|&index| topics[index].commands().next().is_none())
    {
        commands = guess_commands(topics, &positions, mapping)?;
    }
    let selection = Selection {
        imu: find_imu(topics, &positions, mapping)?,
        positions,
        commands,
    };
    report(topics, &selection, mapping, log);
    Ok(selection)
}

fn find(topics: &[Topic], test: impl Fn(&Topic) -> bool) -> Vec<usize> {
    (0..topics.len())
        .filter(|&index| test(&topics[index]))
        .collect()
}

fn list(topics: &[Topic], indices: &[usize]) -> String {
    name_list(indices.iter().map(|&index| &topics[index].name))
}

/// The topics that command the measured joints, if no two command the same.
fn guess_commands(topics: &[Topic], positions: &[usize], mapping: &Mapping) -> Result<Vec<usize>> {
    let measured: Vec<&String> = topics[positions[0]].joint_names(Signal::Position).collect();
    let of_kind = |kind| {
        find(topics, |topic| {
            let concerns = |signal| {
                topic.offers(signal) && topic.concerns(signal, |name| measured.contains(&name))
            };
            topic.kind == kind && Signal::COMMANDS.into_iter().any(concerns)
        })
    };
    let commanded = |index: &usize| topics[*index].commanded(mapping);
    // A controller's reference is what it made of the trajectories that it was sent.
    let mut commands = of_kind(Kind::Controller);
    let controlled: Vec<&String> = commands.iter().flat_map(commanded).collect();
    let mut others = of_kind(Kind::Commands);
    others.retain(|index| {
        let own = commanded(index);
        commands.is_empty() || !own.is_empty() && own.iter().all(|name| !controlled.contains(name))
    });
    commands.extend(others);
    let mut joints: Vec<_> = commands.iter().map(commanded).collect();
    while let (Some(last), [_, ..]) = (joints.pop(), &joints[..]) {
        let overlaps =
            |other: &Vec<&String>| other.is_empty() || other.iter().any(|name| last.contains(name));
        if last.is_empty() || joints.iter().any(overlaps) {
            let cause = format!(
                "it is ambiguous which topic holds the commands: {}",
                list(topics, &commands)
            );
            return refusal(Code::AmbiguousTopics, &cause, topics, positions).fail();
        }
    }
    Ok(commands)
}

fn find_imu(topics: &[Topic], positions: &[usize], mapping: &Mapping) -> Result<Option<usize>> {
    let Some(name) = &mapping.imu_topic else {
        let within = positions
            .iter()
            .copied()
            .find(|&index| topics[index].has_imu());
        let own = find(topics, |topic| topic.kind == Kind::Imu && topic.has_imu());
        return Ok(within.or(own.first().copied().filter(|_| own.len() == 1)));
    };
    let usable = find(topics, |topic| {
        same_topic(name, &topic.name) && (topic.has_imu() || matches!(topic.reader, Some(Err(_))))
    });
    if usable.is_empty() {
        let message = format!(
            "no message on {name}, the mapping's `imu_topic`, has an orientation, a gyroscope or an accelerometer"
        );
        return Diagnostic::error(Code::MissingField, message)
            .remedy("name them as `imu_orientation_fields`, `imu_gyroscope_fields` and `imu_accelerometer_fields`")
            .fail();
    }
    Ok(Some(usable[0]))
}

/// Says what is read where the mapping does not, and names the topics that are passed over.
fn report(topics: &[Topic], selection: &Selection, mapping: &Mapping, log: &mut ReadLog) {
    let Selection {
        positions,
        commands,
        imu,
    } = selection;
    let unused = |kinds: &[Kind]| {
        let mut unused = find(topics, |topic| {
            let is_mapped = mapped_topics(mapping).any(|(_, name)| same_topic(name, &topic.name));
            kinds.contains(&topic.kind) && topic.count > 0 && !is_mapped
        });
        unused.retain(|index| !commands.contains(index) && *imu != Some(*index));
        unused
    };
    let is_commanded = commands
        .iter()
        .any(|&index| topics[index].offers_commands());
    let others = unused(&[Kind::Commands, Kind::Controller]);
    let remedy = "name one as `command_topic`, `velocity_command_topic` or `effort_command_topic` in a mapping";
    if !others.is_empty() && !mapping.ignores(Signal::Command) {
        let others = list(topics, &others);
        let finding = match is_commanded {
            true => Diagnostic::note(
                Code::UnusedTopics,
                format!("not read, though they may hold commands too: {others}"),
            ),
            false => Diagnostic::warning(
                Code::UnusedTopics,
                format!("no commands are read, though these may hold them: {others}"),
            ),
        };
        log.add(finding.remedy(remedy));
    }
    let others = unused(&[Kind::Imu]);
    let wants_imu = !mapping.ignores(BodyGroup::Gyroscope.signal());
    if !others.is_empty() && wants_imu && mapping.imu_topic.is_none() {
        let severity = if imu.is_some() {
            Severity::Note
        } else {
            Severity::Warning
        };
        let message = format!("these IMUs are not read: {}", list(topics, &others));
        let remedy = "name the one on the robot's base as `imu_topic` in a mapping, or write `ignore_signals: imu`";
        log.add(Diagnostic::new(severity, Code::UnusedTopics, message).remedy(remedy));
    }

    let mut read = Vec::new();
    if mapping.position_topic.is_empty() {
        read.push(format!("positions from {}", list(topics, positions)));
    }
    let mut with_positions = commands.clone();
    with_positions.retain(|&index| topics[index].offers(Signal::Command));
    if mapping.position_topic.is_empty() && !with_positions.is_empty() {
        read.push(format!("commands from {}", list(topics, &with_positions)));
    }
    for &index in commands {
        let is_guessed = |signal: &Signal| {
            let (_, own_topics, fields) = mapped(mapping, *signal);
            let values = topics[index].columns(*signal).flatten();
            own_topics.is_empty() && fields.is_empty() && !mapping.ignores(*signal) && { values }
                .any(|value| value.abs() > 0.0)
        };
        let signals = Signal::REST_OF_COMMAND.into_iter().filter(is_guessed);
        let signals = name_list(signals.map(Signal::name));
        if !signals.is_empty() {
            read.push(format!("{signals} from {}", topics[index].name));
        }
    }
    if let Some(index) = imu.filter(|_| wants_imu && mapping.imu_topic.is_none()) {
        read.push(format!("an IMU from {}", topics[index].name));
    }
    if !read.is_empty() {
        log.add(Diagnostic::note(
            Code::Topics,
            format!("reading {}", read.join(" and ")),
        ));
    }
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
    let may_command =
        |topic: &&Topic| matches!(topic.kind, Kind::Controller | Kind::Commands | Kind::Other);
    if let Some(commands) = topics
        .iter()
        .filter(may_command)
        .find(|topic| topic.offers_commands())
    {
        lines.push(format!("command_topic: {}", yaml_name(&commands.name)));
        if commands
            .commands()
            .all(|signal| commands.joint_names(signal).next().is_none())
        {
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
