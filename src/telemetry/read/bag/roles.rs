//! What to take from a topic, by the mapping or else by its type and name.

use super::idl::type_key;
use crate::telemetry::mapping::Mapping;
use crate::telemetry::raw::{POSE_PARTS, Signal};

/// What a topic seems to be when no mapping says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    State,
    /// A controller's feedback together with its reference.
    Controller,
    Commands,
    Other,
}

impl Kind {
    pub fn of(topic: &str, type_name: &str, encoding: &str) -> Self {
        let topic = topic.to_lowercase();
        let words = [
            "command",
            "cmd",
            "target",
            "desired",
            "setpoint",
            "reference",
            "goal",
        ];
        let says_command = words.iter().any(|word| topic.contains(word));
        let key = type_key(type_name);
        let is_joint_state = key.ends_with("JointState")
            && !key.ends_with("DynamicJointState")
            && !key.ends_with("MultiDOFJointState");
        match key.rsplit(['/', '.']).next().unwrap_or_default() {
            _ if is_joint_state || encoding == "json" && topic.contains("joint") => {
                if says_command {
                    Self::Commands
                } else {
                    Self::State
                }
            }
            "JointTrajectoryControllerState" => Self::Controller,
            "JointTrajectory" => Self::Commands,
            "Float64MultiArray" | "Float32MultiArray" if says_command => Self::Commands,
            _ => Self::Other,
        }
    }
}

/// One signal to look for in a topic's messages.
#[derive(Clone, Debug)]
pub struct SignalQuery {
    /// For a body, the first of its parts.
    pub signal: Signal,
    pub requested: bool,
    /// Alternatives, each the paths whose values make up the signal.
    pub choices: Vec<Vec<String>>,
}

pub fn same_topic(a: &str, b: &str) -> bool {
    a.trim_start_matches('/') == b.trim_start_matches('/')
}

/// Every topic that the mapping names, with its key.
pub fn mapped_topics(mapping: &Mapping) -> impl Iterator<Item = (&'static str, &String)> {
    let lists = [
        ("position_topic", &mapping.position_topic[..]),
        ("velocity_topic", &mapping.velocity_topic),
        ("torque_topic", &mapping.torque_topic),
        ("command_topic", &mapping.command_topic),
        (
            "end_effector_pose_topic",
            mapping.end_effector_pose_topic.as_slice(),
        ),
        (
            "contact_force_topic",
            mapping.contact_force_topic.as_slice(),
        ),
        ("time_topic", mapping.time_topic.as_slice()),
    ];
    lists
        .into_iter()
        .flat_map(|(key, topics)| topics.iter().map(move |topic| (key, topic)))
}

pub fn wants(topic: &str, kind: Kind, mapping: &Mapping) -> Vec<SignalQuery> {
    let named = |topics: &[String]| topics.iter().any(|name| same_topic(name, topic));
    let is_guessing = mapping.position_topic.is_empty();
    let is_state = named(&mapping.position_topic)
        || is_guessing && matches!(kind, Kind::State | Kind::Controller);
    let sources = [
        (&mapping.position_topic, &mapping.position_fields),
        (&mapping.velocity_topic, &mapping.velocity_fields),
        (&mapping.torque_topic, &mapping.torque_fields),
        (&mapping.command_topic, &mapping.command_fields),
    ];
    let mut wants = Vec::new();
    for (signal, (topics, fields)) in Signal::OF_JOINTS.into_iter().zip(sources) {
        // Isaac Sim's maps spell out their defaults whatever the type of the message.
        let defaults = ["position", "velocity", "effort", "torque"];
        let is_default = match signal {
            Signal::Command => {
                fields == &["position"] || is_state && fields == &mapping.position_fields
            }
            _ => fields.iter().all(|field| {
                defaults.contains(&field.as_str())
                    && usual_fields(signal, is_state).contains(&field.as_str())
            }),
        };
        let fields = if is_default { &[][..] } else { fields };
        let is_guessed = topics.is_empty()
            && (is_state || is_guessing && signal == Signal::Command && kind == Kind::Commands);
        if named(topics) || is_guessed {
            let is_echo = signal == Signal::Command && is_state && fields.is_empty();
            let requested =
                named(topics) && !is_echo || signal == Signal::Command && !fields.is_empty();
            wants.push(SignalQuery {
                signal,
                requested,
                choices: joint_choices(signal, fields, is_state),
            });
        }
    }
    if named(mapping.end_effector_pose_topic.as_slice()) {
        let shapes: [&[&str]; 3] = [
            &["position", "orientation"],
            &["pose.position", "pose.orientation"],
            &["translation", "rotation"],
        ];
        wants.push(body_want(
            0,
            &mapping.end_effector_pose_fields,
            &["pose", "transform", ""],
            &shapes,
        ));
    }
    if named(mapping.contact_force_topic.as_slice()) {
        wants.push(body_want(
            POSE_PARTS,
            &mapping.contact_force_fields,
            &["wrench", "contact_force", "vector", ""],
            &[&["force"], &[""]],
        ));
    }
    wants
}

fn usual_fields(signal: Signal, is_state: bool) -> Vec<&'static str> {
    let mut fields = match signal {
        Signal::Position => vec![
            "position",
            "positions",
            "q",
            "feedback.positions",
            "actual.positions",
            "data",
        ],
        Signal::Velocity => vec![
            "velocity",
            "velocities",
            "dq",
            "feedback.velocities",
            "actual.velocities",
        ],
        Signal::Effort => vec![
            "effort",
            "efforts",
            "torque",
            "torques",
            "tau",
            "feedback.effort",
            "actual.effort",
        ],
        _ => vec![
            "reference.positions",
            "desired.positions",
            "command",
            "commands",
        ],
    };
    // In the topic of the positions, these are the positions.
    if !is_state {
        fields.extend(
            ["points.positions", "position", "positions", "q"]
                .iter()
                .filter(|_| signal == Signal::Command),
        );
        fields.push("data");
    }
    fields
}

fn joint_choices(signal: Signal, fields: &[String], is_state: bool) -> Vec<Vec<String>> {
    if fields.is_empty() {
        return usual_fields(signal, is_state)
            .into_iter()
            .map(|field| vec![field.to_owned()])
            .collect();
    }
    let mut choices: Vec<Vec<String>> = fields.iter().map(|field| vec![field.clone()]).collect();
    if fields.len() > 1 {
        choices.push(fields.to_vec());
    }
    let synonyms = [
        ("desired.", "reference."),
        ("actual.", "feedback."),
        ("position", "positions"),
        ("velocity", "velocities"),
        ("positions", "points.positions"),
    ];
    for field in fields {
        for (from, to) in synonyms.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            if let Some(rest) = field
                .strip_prefix(from)
                .filter(|rest| rest.is_empty() || from.ends_with('.'))
            {
                choices.push(vec![format!("{to}{rest}")]);
            }
        }
    }
    choices
}

/// Each shape lists the vectors, below a field, that make up the signal; the second is a quaternion.
fn body_want(
    first_part: usize,
    fields: &[String],
    usual: &[&str],
    shapes: &[&[&str]],
) -> SignalQuery {
    let mut choices = Vec::new();
    for root in fields
        .iter()
        .map(String::as_str)
        .chain(usual.iter().copied())
    {
        for shape in shapes {
            let axes = shape.iter().zip(["xyz", "xyzw"]);
            choices.push(
                axes.flat_map(|(vector, axes)| {
                    axes.chars()
                        .map(move |axis| format!("{root}.{vector}.{axis}"))
                })
                .collect(),
            );
        }
        choices.extend((!root.is_empty()).then(|| vec![root.to_owned()]));
    }
    choices.extend((!fields.is_empty()).then(|| fields.to_vec()));
    SignalQuery {
        signal: Signal::Body(first_part),
        requested: true,
        choices,
    }
}
