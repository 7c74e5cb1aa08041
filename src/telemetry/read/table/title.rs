//! What a column's title says that it holds.

use super::spelling::Doubt;
use crate::telemetry::names::folded;
use crate::telemetry::raw::{BODY_PARTS, Signal};
use crate::telemetry::units::{TimeUnit, parse_unit, stated_size};

/// In order of preference.
const TIME_TITLES: [&str; 12] = [
    "time",
    "timestamp",
    "t",
    "stamp",
    "times",
    "elapsed",
    "elapsedtime",
    "timeelapsed",
    "simtime",
    "seconds",
    "sec",
    "datetime",
];
pub const SEPARATORS: [char; 5] = ['.', '/', '_', ' ', ':'];

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    /// The lower the rank, the likelier it is the time that was meant.
    Time {
        rank: usize,
    },
    /// `elbow.position`.
    Named(String, Signal),
    /// `dq3`.
    Numbered(usize, Signal),
    /// `positions`, for a cell that holds every joint's.
    All(Signal),
    /// Known, and left out.
    Unread(Unread),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unread {
    /// A joint's signal that has a better rival, or does not fit the positions.
    Signal,
    /// A motor's current, without the scale that makes it an effort.
    Current,
    /// Such as a message's sequence number, which nobody will miss.
    Bookkeeping,
}

#[derive(Clone, Debug)]
pub struct Title {
    /// Without the unit.
    pub name: String,
    pub unit: Option<String>,
    pub meaning: Meaning,
    pub doubt: Doubt,
    /// Its number need not count the joints as the positions do.
    pub is_foreign: bool,
}

fn signal(word: &str) -> Option<Signal> {
    let word = folded(word);
    let word = word.strip_prefix("joint").unwrap_or(&word);
    let is_position = |word: &str| {
        [
            "position",
            "positions",
            "pos",
            "q",
            "qpos",
            "angle",
            "angles",
        ]
        .contains(&word)
    };
    let commands = [
        "commands",
        "command",
        "commanded",
        "cmd",
        "targets",
        "target",
        "setpoint",
        "desired",
        "des",
        "reference",
        "ref",
        "goal",
        "action",
    ];
    let is_command = |c: &&str| {
        word == *c
            || word
                .strip_prefix(c)
                .or(word.strip_suffix(c))
                .is_some_and(is_position)
    };
    match word {
        _ if is_position(word) => Some(Signal::Position),
        "velocity" | "velocities" | "vel" | "dq" | "qdot" | "qvel" => Some(Signal::Velocity),
        "effort" | "efforts" | "torque" | "torques" | "tau" => Some(Signal::Effort),
        _ => commands.iter().any(is_command).then_some(Signal::Command),
    }
}

fn is_known_unit(text: &str) -> bool {
    parse_unit::<TimeUnit>(text).is_some()
        || Signal::OF_JOINTS
            .iter()
            .any(|&signal| stated_size(signal, text).is_some())
}

/// Whether a cell looks like one of a row of units under the header.
pub fn is_unit(cell: &str) -> bool {
    let is_bracketed = cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    is_bracketed
        || is_known_unit(cell)
        || ["-", "A", "mA", "V", "%", "°C", "ticks", "counts"].contains(&cell)
}

impl Title {
    pub fn parse(text: &str) -> Self {
        let text = text.replace(['（', '［'], "(").replace(['）', '］'], ")");
        let text = text.strip_prefix('\'').unwrap_or(&text).trim();
        let bracketed = text
            .strip_suffix([')', ']'])
            .and_then(|rest| rest.rsplit_once(['(', '[']));
        let is_known =
            |(name, unit): &(&str, &str)| is_known_unit(unit) && meaning(name) != Meaning::Unknown;
        let suffixed = || {
            text.rmatch_indices(['_', ' ', '/'])
                .take(2)
                .map(|(at, _)| (&text[..at], &text[at + 1..]))
                .find(is_known)
        };
        let (name, unit) = match bracketed
            .filter(|(_, unit)| unit.parse::<usize>().is_err())
            .or_else(suffixed)
        {
            Some((name, unit)) => (
                name.trim_end(),
                Some(unit.trim().to_owned()).filter(|unit| !["", "-"].contains(&unit.as_str())),
            ),
            None => (text, None),
        };
        // `time_ms (ms)` says it twice.
        let repeated = unit
            .as_ref()
            .and_then(|unit| name.strip_suffix(unit.as_str())?.strip_suffix('_'));
        let name = repeated
            .filter(|_| meaning(name) == Meaning::Unknown)
            .unwrap_or(name);
        Self {
            name: name.to_owned(),
            unit,
            meaning: meaning(name),
            doubt: Doubt::None,
            is_foreign: false,
        }
    }

    /// Takes the meaning that the table's other titles show it to have.
    pub fn adopt(&mut self, meaning: Meaning, doubt: Doubt) {
        (self.meaning, self.doubt) = (meaning, doubt);
        if doubt == Doubt::Current {
            self.unit.get_or_insert_with(|| "A".to_owned());
        }
    }

    /// `<joint>.position` and the like, with a name that a prim could have.
    pub fn is_native(&self) -> bool {
        self.name.split_once('.').is_some_and(|(subject, suffix)| {
            !subject.contains('[')
                && Signal::all_of_joints()
                    .any(|signal| suffix.trim().eq_ignore_ascii_case(signal.name()))
        })
    }

    /// The joint or body that it names.
    pub fn subject(&self) -> Option<String> {
        match &self.meaning {
            Meaning::Named(subject, _) => Some(subject.clone()),
            Meaning::Numbered(number, _) => Some(format!("q{number}")),
            _ => None,
        }
    }

    pub fn signal(&self) -> Option<Signal> {
        match self.meaning {
            Meaning::Named(_, signal) | Meaning::Numbered(_, signal) | Meaning::All(signal) => {
                Some(signal)
            }
            _ => None,
        }
    }
}

fn meaning(name: &str) -> Meaning {
    let word = folded(name);
    if let Some(rank) = TIME_TITLES.iter().position(|title| *title == word) {
        return Meaning::Time { rank };
    }
    // The native layout comes first, whatever the joint is called.
    if let Some((subject, suffix)) = name
        .rsplit_once('.')
        .filter(|(subject, _)| !subject.is_empty())
    {
        let mut native = Signal::all_of_joints().chain((0..BODY_PARTS.len()).map(Signal::Body));
        if let Some(signal) =
            native.find(|signal| suffix.trim().eq_ignore_ascii_case(signal.name()))
        {
            return Meaning::Named(subject.trim_end().to_owned(), signal);
        }
    }
    if let Some(signal) = signal(name) {
        return Meaning::All(signal);
    }
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    if let (Some(signal), Ok(number)) = (signal(stem), word[stem.len()..].parse()) {
        return Meaning::Numbered(number, signal);
    }
    // From the left, so that `elbow_target_position` is a command.
    let splits = name
        .match_indices(SEPARATORS)
        .filter(|(at, _)| *at > 0)
        .map(|(at, _)| (&name[..at], &name[at + 1..]));
    let mut named = splits.filter(|(_, word)| !folded(word).starts_with("joint"));
    let found = named.find_map(|(subject, word)| {
        Some(Meaning::Named(
            subject.trim_end_matches(SEPARATORS).to_owned(),
            signal(word)?,
        ))
    });
    found.unwrap_or(Meaning::Unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn titles_give_their_joint_signal_and_unit() {
        let named = |name: &str, signal| Meaning::Named(name.to_owned(), signal);
        for (text, meaning, unit) in [
            ("Time (ms)", Meaning::Time { rank: 0 }, Some("ms")),
            ("timestamp_ns", Meaning::Time { rank: 1 }, Some("ns")),
            (
                "Left/elbow.POSITION [deg]",
                named("Left/elbow", Signal::Position),
                Some("deg"),
            ),
            ("target.position", named("target", Signal::Position), None),
            (
                "knee_joint_vel_rad_s",
                named("knee_joint", Signal::Velocity),
                Some("rad_s"),
            ),
            (
                "elbow_target_position",
                named("elbow", Signal::Command),
                None,
            ),
            ("hand.qw", named("hand", Signal::Body(6)), None),
            ("DQ 12", Meaning::Numbered(12, Signal::Velocity), None),
            ("position[0]", Meaning::Numbered(0, Signal::Position), None),
            ("torques", Meaning::All(Signal::Effort), None),
            ("elbow.temperature", Meaning::Unknown, None),
        ] {
            let title = Title::parse(text);
            assert_eq!(
                (title.meaning, title.unit.as_deref()),
                (meaning, unit),
                "{text}"
            );
        }
    }
}
