//! The words and indices by which robots' software calls its signals.

use crate::telemetry::names;
use crate::telemetry::raw::Signal;

/// What a title leaves open. Where several titles give one signal, the first of these wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    #[default]
    None,
    /// `action`: a command, but of what is not said.
    Quantity,
    /// `qd` is the rate of `q` to some, and the desired `q` to others.
    Rate,
    /// `tau_cmd` may be a feedforward, or all that a position controller puts out.
    Feedforward,
    /// libfranka's `tau_J_d` is never a feedforward.
    WholeEffort,
    /// A motor's current, which is an effort once it is scaled.
    Current,
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Quantity(Signal),
    Current,
    Commanded,
    Feedforward,
    Measured,
    /// Says only that joints are meant.
    Filler,
}

fn word(text: &str) -> Option<Word> {
    Some(match text {
        "position" | "positions" | "pos" | "q" | "qpos" | "angle" | "angles" => {
            Word::Quantity(Signal::Position)
        }
        "velocity" | "velocities" | "vel" | "dq" | "qd" | "qdot" | "qvel" => {
            Word::Quantity(Signal::Velocity)
        }
        "effort" | "efforts" | "torque" | "torques" | "tau" => Word::Quantity(Signal::Effort),
        "kp" | "kps" => Word::Quantity(Signal::Kp),
        "kd" | "kds" => Word::Quantity(Signal::Kd),
        "current" | "currents" => Word::Current,
        "command" | "commands" | "commanded" | "cmd" | "lowcmd" | "target" | "targets"
        | "setpoint" | "desired" | "des" | "reference" | "ref" | "goal" | "action" => {
            Word::Commanded
        }
        "ff" | "feedforward" => Word::Feedforward,
        "actual" | "measured" | "meas" | "feedback" | "present" | "est" | "estimated"
        | "applied" | "state" | "states" | "lowstate" | "observation" | "observations" | "obs" => {
            Word::Measured
        }
        "joint" | "joints" | "dof" | "motor" | "motors" | "robot" | "field" | "data" => {
            Word::Filler
        }
        _ => return None,
    })
}

/// The words of a title, with run-together ones such as `qdes` taken apart.
pub fn words(title: &str) -> Vec<String> {
    let part = |text: String| {
        let mut halves = (1..text.len().min(12)).filter_map(|at| text.split_at_checked(at));
        match halves.find(|(a, b)| word(a).is_some() && word(b).is_some()) {
            Some((a, b)) if word(&text).is_none() => vec![a.to_owned(), b.to_owned()],
            _ => vec![text],
        }
    };
    names::words(title).into_iter().flat_map(part).collect()
}

fn has(words: &[String], wanted: Word) -> bool {
    words.iter().any(|text| word(text) == Some(wanted))
}

pub fn says_command(words: &[String]) -> bool {
    has(words, Word::Commanded)
}

pub fn says_joint(words: &[String]) -> bool {
    has(words, Word::Filler)
}

pub fn says_measured(words: &[String]) -> bool {
    has(words, Word::Measured)
}

/// Whether a title may be of a joint's signal, though it does not say which.
pub fn resembles_signal(title: &str) -> bool {
    let others = [
        "actions",
        "ctrl",
        "speed",
        "moment",
        "load",
        "gain",
        "gains",
        "stiffness",
        "damping",
        "pwm",
    ];
    words(title).iter().any(|text| {
        others.contains(&text.as_str())
            || matches!(
                word(text),
                Some(Word::Quantity(_) | Word::Current | Word::Commanded | Word::Feedforward)
            )
    })
}

/// The signal that these words name, if each of them has a part in that.
pub fn signal(words: &[String]) -> Option<(Signal, Doubt)> {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    if words == ["ctrl"] {
        return Some((Signal::Command, Doubt::Quantity));
    }
    let (mut quantity, mut found, mut before) = (None, Vec::new(), "");
    for &text in &words {
        match (before, text, word(text)) {
            ("q", "dot" | "vel", _) => quantity = Some(Signal::Velocity),
            ("tau", "j", _) | ("current", "as", _) => {}
            (_, "d", _) if quantity.is_some() => found.push(Word::Commanded),
            (.., Some(Word::Quantity(own))) if *quantity.get_or_insert(own) != own => return None,
            (.., other) => found.push(other?),
        }
        before = text;
    }
    let [is_commanded, is_feedforward, is_current] =
        [Word::Commanded, Word::Feedforward, Word::Current].map(|word| found.contains(&word));
    Some(match quantity {
        None if is_current => {
            return (!is_commanded && !is_feedforward).then_some((Signal::Effort, Doubt::Current));
        }
        None | Some(Signal::Effort) if is_feedforward => (Signal::EffortCommand, Doubt::None),
        None if is_commanded => (Signal::Command, Doubt::Quantity),
        Some(Signal::Position) if is_feedforward => return None,
        Some(Signal::Position) if is_commanded => (Signal::Command, Doubt::None),
        Some(Signal::Velocity) if is_commanded || is_feedforward => {
            (Signal::VelocityCommand, Doubt::None)
        }
        Some(Signal::Velocity) if words == ["qd"] => (Signal::Velocity, Doubt::Rate),
        Some(Signal::Effort) if is_commanded && words.contains(&"j") => {
            (Signal::EffortCommand, Doubt::WholeEffort)
        }
        Some(Signal::Effort) if is_commanded => (Signal::EffortCommand, Doubt::Feedforward),
        quantity => (quantity?, Doubt::None),
    })
}

/// A title without the index at its end, as in `q[3]`, `q_3`, `q.3` or `q3`, and that index.
pub fn split_index(title: &str) -> (&str, Option<usize>) {
    let digits = title.trim_end_matches([']', ')']);
    let stem = digits.trim_end_matches(|c: char| c.is_ascii_digit());
    match digits[stem.len()..].parse() {
        Ok(index) => (
            stem.trim_end_matches(['[', '(', '_', '.', '/', ' ']),
            Some(index),
        ),
        Err(_) => (title, None),
    }
}

/// A title that gives a signal, and no joint's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Spelling {
    pub signal: Signal,
    pub doubt: Doubt,
    pub index: Option<usize>,
    /// The index counts records with several signals each, as in `motor_state[3].q`.
    pub is_record: bool,
    /// The words without the index, which the columns of one array share.
    pub words: Vec<String>,
    /// The topic, or the words before those that give the signal.
    pub source: String,
    /// Some of the words have no part in giving the signal.
    pub is_prefixed: bool,
}

impl Spelling {
    pub fn parse(title: &str) -> Option<Self> {
        let (stem, mut index) = split_index(title);
        let mut segments: Vec<Vec<String>> = stem.split(['/', '.']).take(64).map(words).collect();
        let record = index
            .is_none()
            .then(|| take_record_index(&mut segments))
            .flatten();
        index = index.or(record);
        segments.retain(|words| !words.is_empty());
        let (start, (signal, doubt)) = (0..segments.len()).find_map(|start| {
            Some((
                start,
                in_context(&segments[start..].concat(), segments[..start].last())?,
            ))
        })?;
        let source = match &segments[..] {
            _ if record.is_some() => &[],
            // A controller's state has its feedback and its reference in one message.
            [topic @ .., part, _] if title.starts_with('/') && is_part_of_controller(part) => topic,
            [topic @ .., _] if title.starts_with('/') => topic,
            _ => &segments[..start],
        };
        Some(Self {
            signal,
            doubt,
            index,
            is_record: record.is_some(),
            words: segments.concat(),
            source: source.concat().concat(),
            is_prefixed: start > 0,
        })
    }
}

fn is_part_of_controller(words: &[String]) -> bool {
    matches!(words, [word] if ["actual", "feedback", "desired", "reference"].contains(&word.as_str()))
}

/// The index in Unitree's `motor_state[3]` or `motor_cmd[3]`.
fn take_record_index(segments: &mut [Vec<String>]) -> Option<usize> {
    let all = segments.concat();
    let at = 2 + all.windows(3).position(|three| {
        three[0] == "motor"
            && ["state", "cmd"].contains(&three[1].as_str())
            && three[2].parse::<usize>().is_ok()
    })?;
    let mut count = 0..;
    for words in segments {
        words.retain(|_| count.next() != Some(at));
    }
    all[at].parse().ok()
}

/// The signal of a field, given the name of what holds it.
fn in_context(field: &[String], holder: Option<&Vec<String>>) -> Option<(Signal, Doubt)> {
    let (_, doubt) = signal(field)?;
    let Some(holder) = holder else {
        return signal(field);
    };
    let others = ["error", "errors", "output", "limit", "limits", "default"];
    // A bare `position` may as well be that of a tool or a base.
    let is_of_joints =
        field.len() > 1 || says_joint(holder) || says_measured(holder) || says_command(holder);
    if !is_of_joints || holder.iter().any(|text| others.contains(&text.as_str())) {
        return None;
    }
    let telling = holder.iter().filter(|text| match word(text) {
        Some(Word::Commanded) => !says_measured(field),
        Some(Word::Quantity(_)) => doubt == Doubt::Quantity,
        _ => false,
    });
    signal(&telling.chain(field).cloned().collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vendors_titles_give_their_signal_and_index() {
        for (title, signal, index) in [
            ("state.q[6]", Signal::Position, Some(6)),
            ("state.q_d[0]", Signal::Command, Some(0)),
            ("dq_d[1]", Signal::VelocityCommand, Some(1)),
            ("tau_J[2]", Signal::Effort, Some(2)),
            ("actual_qd_5", Signal::Velocity, Some(5)),
            ("actual_current_as_torque_1", Signal::Effort, Some(1)),
            ("target_qd_0", Signal::VelocityCommand, Some(0)),
            ("field.desired.positions10", Signal::Command, Some(10)),
            ("/arm/joint_states/position.3", Signal::Position, Some(3)),
            (
                "/isaac_joint_commands/position[1]",
                Signal::Command,
                Some(1),
            ),
            (
                "/wheel_velocity_controller/commands/data[0]",
                Signal::VelocityCommand,
                Some(0),
            ),
            (
                "/lowstate/motor_state[11]/tau_est",
                Signal::Effort,
                Some(11),
            ),
            ("/lowcmd/motor_cmd.02/kd", Signal::Kd, Some(2)),
            ("des_dof_pos", Signal::Command, None),
            ("currentPosition", Signal::Position, None),
            ("tauff", Signal::EffortCommand, None),
        ] {
            let spelling = Spelling::parse(title).expect(title);
            assert_eq!(
                (spelling.signal, spelling.index),
                (signal, index),
                "{title}"
            );
        }
    }

    #[test]
    fn what_only_sounds_like_a_joints_signal_gives_none() {
        for title in [
            "target_qdd_0",
            "ddq_d[0]",
            "target_current_0",
            "actual_TCP_pose_0",
            "tau_ext_hat_filtered[0]",
            "field.error.positions0",
            "/arm/controller_state/output/effort[0]",
            "/tool/position[0]",
            "default_joint_pos",
            "base_pos",
            "actions",
        ] {
            assert_eq!(Spelling::parse(title), None, "{title}");
        }
    }
}
