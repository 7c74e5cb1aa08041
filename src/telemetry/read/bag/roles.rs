//! What to take from a topic, by the mapping or else by its type and name.

use super::idl::type_key;
use super::paths::{body_choices, joint_choices, sibling_fields, usual_fields};
use crate::telemetry::mapping::Mapping;
use crate::telemetry::raw::{BodyGroup, Signal};

/// What a topic seems to be when no mapping says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    State,
    /// Every state interface of ros2_control, by name.
    Interfaces,
    /// A controller's feedback together with its reference.
    Controller,
    Commands,
    Imu,
    Other,
}

impl Kind {
    pub fn of(topic: &str, type_name: &str, encoding: &str) -> Self {
        let topic = topic.to_lowercase();
        let key = type_key(type_name);
        let is_joint_state = key.ends_with("JointState") && !key.ends_with("MultiDOFJointState");
        match key.rsplit(['/', '.']).next().unwrap_or_default() {
            "DynamicJointState" if !says_command(&topic) => Self::Interfaces,
            "Imu" => Self::Imu,
            _ if is_joint_state || encoding == "json" && topic.contains("joint") => {
                if says_command(&topic) {
                    Self::Commands
                } else {
                    Self::State
                }
            }
            "LowState" => Self::State,
            "JointTrajectoryControllerState" => Self::Controller,
            "JointTrajectory" | "LowCmd" => Self::Commands,
            "Float64MultiArray" | "Float32MultiArray" if says_command(&topic) => Self::Commands,
            _ => Self::Other,
        }
    }
}

fn says_command(topic: &str) -> bool {
    let words = [
        "command",
        "cmd",
        "target",
        "desired",
        "setpoint",
        "reference",
        "goal",
    ];
    words.iter().any(|word| topic.contains(word))
}

/// A topic of measurements, such as a leader arm's. Its positions may serve as commands, but its
/// velocities and efforts were sent to nobody.
pub fn is_named_as_state(topic: &str) -> bool {
    let topic = topic.to_lowercase();
    topic.ends_with("states") && !says_command(&topic)
}

/// One signal to look for in a topic's messages.
#[derive(Clone, Debug)]
pub struct SignalQuery {
    /// For a body, the first of its parts.
    pub signal: Signal,
    pub requested: bool,
    /// The mapping names its fields, so that the messages' own conventions do not apply.
    pub has_own_fields: bool,
    /// Alternatives, each the paths whose values make up the signal.
    pub choices: Vec<Vec<String>>,
}

pub fn same_topic(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

pub fn is_among(topics: &[String], topic: &str) -> bool {
    topics.iter().any(|name| same_topic(name, topic))
}

/// The mapping's key for a joint signal's topics, those topics, and the signal's fields.
pub fn mapped(mapping: &Mapping, signal: Signal) -> (&'static str, &[String], &[String]) {
    let m = mapping;
    match signal {
        Signal::Position => ("position_topic", &m.position_topic, &m.position_fields),
        Signal::Velocity => ("velocity_topic", &m.velocity_topic, &m.velocity_fields),
        Signal::Effort => ("torque_topic", &m.torque_topic, &m.torque_fields),
        Signal::Command => ("command_topic", &m.command_topic, &m.command_fields),
        Signal::VelocityCommand => (
            "velocity_command_topic",
            &m.velocity_command_topic,
            &m.velocity_command_fields,
        ),
        Signal::EffortCommand => (
            "effort_command_topic",
            &m.effort_command_topic,
            &m.effort_command_fields,
        ),
        Signal::Kp => ("kp_topic", &m.kp_topic, &m.kp_fields),
        Signal::Kd => ("kd_topic", &m.kd_topic, &m.kd_fields),
        Signal::Body(part) => {
            let imu = |fields| ("imu_topic", m.imu_topic.as_slice(), fields);
            match BodyGroup::of(part) {
                BodyGroup::Pose => (
                    "end_effector_pose_topic",
                    m.end_effector_pose_topic.as_slice(),
                    &m.end_effector_pose_fields,
                ),
                BodyGroup::Force => (
                    "contact_force_topic",
                    m.contact_force_topic.as_slice(),
                    &m.contact_force_fields,
                ),
                BodyGroup::Orientation => imu(&m.imu_orientation_fields[..]),
                BodyGroup::Gyroscope => imu(&m.imu_gyroscope_fields[..]),
                BodyGroup::Accelerometer => imu(&m.imu_accelerometer_fields[..]),
            }
        }
    }
}

/// Every topic that the mapping names, with its key.
pub fn mapped_topics(mapping: &Mapping) -> impl Iterator<Item = (&'static str, &String)> {
    let signals = Signal::all_of_joints().chain(BodyGroup::ALL.map(BodyGroup::signal));
    let lists = signals.map(|signal| {
        let (key, topics, _) = mapped(mapping, signal);
        (key, topics)
    });
    lists
        .chain([("time_topic", mapping.time_topic.as_slice())])
        .flat_map(|(key, topics)| topics.iter().map(move |topic| (key, topic)))
}

/// The topics that the mapping names for any of the three commands.
pub fn mapped_command_topics(mapping: &Mapping) -> Vec<String> {
    Signal::COMMANDS
        .map(|signal| mapped(mapping, signal).1)
        .concat()
}

/// What a bare array commands, by the name of its topic: ros2_control's forward controllers are
/// called after the interface that they write.
fn signal_of_array(topic: &str, mapping: &Mapping) -> Signal {
    let topic_words = topic.to_lowercase();
    let says = |words: &[&str]| {
        let mut own = topic_words.split(|c: char| !c.is_alphabetic());
        own.any(|word| words.contains(&word))
    };
    let mut own_keys = Signal::REST_OF_COMMAND.into_iter();
    let is_declared = mapping.command_kind.is_some()
        || mapping
            .joints
            .values()
            .any(|joint| joint.command_kind.is_some());
    match own_keys.find(|signal| is_among(mapped(mapping, *signal).1, topic)) {
        Some(signal) => signal,
        None if is_declared || says(&["position", "positions", "pos"]) => Signal::Command,
        None if says(&["velocity", "velocities", "vel"]) => Signal::VelocityCommand,
        None if says(&["effort", "efforts", "torque", "torques"]) => Signal::EffortCommand,
        None => Signal::Command,
    }
}

pub fn wants(topic: &str, kind: Kind, mapping: &Mapping) -> Vec<SignalQuery> {
    let named = |topics: &[String]| is_among(topics, topic);
    let is_guessing = mapping.position_topic.is_empty();
    let is_state = named(&mapping.position_topic)
        || is_guessing && matches!(kind, Kind::State | Kind::Interfaces | Kind::Controller);
    let holds_commands = named(&mapping.command_topic)
        || mapping.command_topic.is_empty()
            && (is_state
                || is_guessing
                    && kind == Kind::Commands
                    && !named(&mapped_command_topics(mapping)));
    // Isaac Sim's maps spell out their defaults whatever the type of the message.
    let own_fields = |signal: Signal| {
        let fields = mapped(mapping, signal).2;
        let defaults = ["position", "velocity", "effort", "torque"];
        let is_default = match signal {
            Signal::Command => {
                fields == ["position"] || is_state && fields == mapping.position_fields
            }
            _ if signal.is_held() => false,
            _ => fields.iter().all(|field| {
                defaults.contains(&field.as_str())
                    && usual_fields(signal, is_state).contains(&field.as_str())
            }),
        };
        if is_default { &[][..] } else { fields }
    };
    let bare = signal_of_array(topic, mapping);
    let mut wants = Vec::new();
    for signal in Signal::all_of_joints() {
        let (topics, fields) = (mapped(mapping, signal).1, own_fields(signal));
        // A signal without a topic of its own comes with the positions or with the commands.
        let (leader, is_here) = match signal.is_held() {
            true => (Signal::Command, holds_commands),
            false => (Signal::Position, is_state),
        };
        if !(named(topics) || topics.is_empty() && is_here) {
            continue;
        }
        let leading = own_fields(leader);
        let choices = if !fields.is_empty() {
            joint_choices(fields)
        } else if signal.is_held() && !leading.is_empty() && !named(topics) {
            joint_choices(&sibling_fields(leading, signal))
        } else {
            let count = mapping.listed_names(signal).len();
            let motors = if count == 0 {
                String::new()
            } else {
                format!("[0:{count}]")
            };
            let usual = usual_fields(signal, is_state).into_iter();
            let mut paths: Vec<String> = usual.map(|field| field.replace("[]", &motors)).collect();
            let takes_array = match signal.is_held() {
                true => !is_state && signal == bare,
                false => !is_state || signal == Signal::Position,
            };
            paths.extend(takes_array.then(|| "data".to_owned()));
            let siblings = sibling_fields(leading, signal);
            if is_here && !siblings.is_empty() {
                // Other motors of the same array would be other joints.
                paths.retain(|path| !path.starts_with("motor_"));
            }
            let siblings = joint_choices(&siblings).into_iter();
            siblings
                .chain(paths.into_iter().map(|path| vec![path]))
                .collect()
        };
        let is_echo = signal == Signal::Command && is_state && fields.is_empty();
        wants.push(SignalQuery {
            signal,
            requested: named(topics) && !is_echo || signal.is_held() && !fields.is_empty(),
            has_own_fields: !fields.is_empty(),
            choices,
        });
    }
    // The first signal says whose names an array without any has.
    if !is_state && own_fields(Signal::Command).is_empty() {
        wants.sort_by_key(|want| want.signal.is_held() && want.signal != bare);
    }
    for group in BodyGroup::ALL {
        let (_, topics, fields) = mapped(mapping, group.signal());
        let may_hold_imu = topics.is_empty() && (is_state || is_guessing && kind == Kind::Imu);
        if named(topics) || group.is_of_imu() && may_hold_imu {
            wants.push(SignalQuery {
                signal: group.signal(),
                requested: !group.is_of_imu() || !fields.is_empty() && (is_state || named(topics)),
                has_own_fields: !fields.is_empty(),
                choices: body_choices(group, fields, !is_state),
            });
        }
    }
    wants
}
