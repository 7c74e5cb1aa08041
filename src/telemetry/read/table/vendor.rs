//! Reads the titles that make sense only beside the others, as robots' software writes them.

use std::collections::HashSet;

use super::layout::Layout;
use super::spelling::{self, Doubt, Spelling, words};
use super::title::{Meaning, SEPARATORS, Unread};
use crate::diagnostic::Result;
use crate::telemetry::raw::{BODY_PARTS, Signal};

/// A title with more separators than this is not searched for a joint's name.
const MAX_SEPARATORS: usize = 16;

/// One way to take a title apart.
struct Reading {
    subject: String,
    signal: Signal,
    doubt: Doubt,
}

/// What a quantity is where it stands among commands.
fn commanded(signal: Signal) -> (Signal, Doubt) {
    match signal {
        Signal::Position => (Signal::Command, Doubt::None),
        Signal::Velocity => (Signal::VelocityCommand, Doubt::None),
        Signal::Effort => (Signal::EffortCommand, Doubt::Feedforward),
        other => (other, Doubt::None),
    }
}

impl Layout<'_> {
    pub(super) fn read_vendor_titles(&mut self) -> Result<()> {
        self.set_aside_bookkeeping();
        self.read_role_prefixes();
        self.read_inner_indices();
        let spellings = self.vendor_spellings();
        self.read_command_topics();
        self.read_qualified_names(&spellings);
        self.read_imu();
        self.choose_families(spellings)?;
        self.set_aside_lone_gains();
        self.set_aside_empty_lists();
        Ok(())
    }

    fn set_aside_bookkeeping(&mut self) {
        for cell in self.cells() {
            let title = &self.titles[cell];
            let words = words(&title.name);
            let is_bookkeeping = title.meaning == Meaning::Unknown
                && words.iter().any(|word| word == "header")
                || words == ["success", "rate"]
                || words == ["sent", "commands"] && !self.header.has_numbers(cell);
            if is_bookkeeping && self.is_free(cell) {
                self.titles[cell].meaning = Meaning::Unread(Unread::Bookkeeping);
            }
        }
    }

    /// The joints' signals that titles name so far.
    fn named(&self) -> impl Iterator<Item = (usize, String, Signal)> {
        self.cells()
            .filter_map(|cell| match &self.titles[cell].meaning {
                Meaning::Named(subject, signal) if signal.is_of_joint() => {
                    Some((cell, subject.clone(), *signal))
                }
                _ => None,
            })
    }

    /// PlotJuggler's `/joint_commands/elbow/position` beside `/joint_states/elbow/position`.
    fn read_command_topics(&mut self) {
        let is_commanded = |subject: &str| {
            (subject.rsplit_once('/')).is_some_and(|(topic, _)| {
                topic.starts_with('/') && spelling::says_command(&words(topic))
            })
        };
        let (commands, measured): (Vec<_>, Vec<_>) = self
            .named()
            .partition(|(_, subject, _)| is_commanded(subject));
        let mut taken: HashSet<_> = measured
            .iter()
            .map(|(_, subject, signal)| (subject, *signal))
            .collect();
        for (cell, subject, signal) in &commands {
            let (signal, doubt) = commanded(*signal);
            let mut joints = measured.iter().filter(|(_, own, signal)| {
                *signal == Signal::Position && own.rsplit('/').next() == subject.rsplit('/').next()
            });
            if let (Some((_, joint, _)), None) = (joints.next(), joints.next())
                && self.is_free(*cell)
                && !self.is_mapped_name(subject)
                && taken.insert((joint, signal))
            {
                self.titles[*cell].adopt(Meaning::Named(joint.clone(), signal), doubt);
            }
        }
    }

    /// `state.elbow.position` beside `command.elbow.position`.
    fn read_role_prefixes(&mut self) {
        let split = |(cell, subject, signal): (usize, String, Signal)| {
            let (role, joint) = subject.split_once('.')?;
            let role = Some(words(role)).filter(|own| own.len() == 1)?;
            let is_command = spelling::says_command(&role);
            let is_open =
                self.is_free(cell) && !self.is_mapped_name(&subject) && !self.header.is_list(cell);
            (is_open && (is_command || spelling::says_measured(&role)))
                .then(|| (cell, joint.to_owned(), signal, is_command))
        };
        let found: Vec<_> = self.named().filter_map(split).collect();
        let roles: HashSet<_> = found.iter().map(|own| (&own.1, own.3)).collect();
        if !roles
            .iter()
            .any(|&(joint, role)| roles.contains(&(joint, !role)))
        {
            return;
        }
        for (cell, joint, signal, is_command) in found {
            let (signal, doubt) = if is_command {
                commanded(signal)
            } else {
                (signal, Doubt::None)
            };
            self.titles[cell].adopt(Meaning::Named(joint, signal), doubt);
        }
    }

    /// `dq1_des` or `tau1_ff`, beside `q1`.
    fn read_inner_indices(&mut self) {
        for cell in self.cells() {
            let command = self.titles[cell]
                .name
                .split_once('_')
                .and_then(|(head, tail)| {
                    let (stem, index) = spelling::split_index(head);
                    Some((
                        index?,
                        spelling::signal(&[words(stem), words(tail)].concat())?,
                    ))
                });
            let has_position = |index| {
                (self.titles.iter())
                    .any(|own| own.meaning == Meaning::Numbered(index, Signal::Position))
            };
            if let Some((
                index,
                (signal @ (Signal::VelocityCommand | Signal::EffortCommand), doubt),
            )) = command
                && self.is_free(cell)
                && has_position(index)
            {
                self.titles[cell].adopt(Meaning::Named(format!("q{index}"), signal), doubt);
            }
        }
    }

    /// `elbow_target_vel`, `elbow_tau_ff` or `actual_elbow_pos`, where other titles show `elbow` to be a joint.
    fn read_qualified_names(&mut self, spellings: &[Option<Spelling>]) {
        let mut taken: HashSet<_> = (self.named().filter(|(cell, ..)| spellings[*cell].is_none()))
            .map(|(_, subject, signal)| (subject, signal))
            .collect();
        let mut joints: HashSet<String> =
            taken.iter().map(|(subject, _)| subject.clone()).collect();
        let mut signals = (self.titles.iter().map(|title| title.signal()))
            .chain(spellings.iter().map(|own| Some(own.as_ref()?.signal)));
        let has_positions = signals.any(|signal| signal == Some(Signal::Position));
        let has_efforts = self
            .titles
            .iter()
            .any(|title| title.signal() == Some(Signal::Effort));
        let mut open = Vec::new();
        for cell in self.cells().filter(|&cell| {
            self.is_free(cell) && spellings[cell].is_none() && !self.header.is_list(cell)
        }) {
            let title = &self.titles[cell];
            let own = match &title.meaning {
                Meaning::Unknown => "",
                Meaning::Named(own, signal)
                    if signal.is_of_joint() && !title.is_native() && !self.is_mapped_name(own) =>
                {
                    own
                }
                _ => continue,
            };
            let mut readings = readings(&title.name);
            readings.retain(|reading| {
                reading.subject != own && (own.is_empty() || own.contains(&reading.subject))
            });
            // Without any positions, `position_elbow` is the best sign of a joint that there is.
            let position = readings
                .iter()
                .find(|reading| reading.signal == Signal::Position);
            joints.extend(
                position
                    .filter(|_| !has_positions)
                    .map(|reading| reading.subject.clone()),
            );
            open.push((cell, readings));
        }
        for (cell, readings) in open {
            let Some(Reading {
                subject,
                signal,
                doubt,
            }) = readings
                .into_iter()
                .find(|own| joints.contains(&own.subject))
            else {
                continue;
            };
            if doubt == Doubt::Current && (has_efforts || !self.scales_efforts()) {
                self.titles[cell].meaning = Meaning::Unread(Unread::Current);
            } else if taken.insert((subject.clone(), signal)) {
                self.titles[cell].adopt(Meaning::Named(subject, signal), doubt);
            }
        }
    }

    /// Only the two messages whose units and order of parts are fixed: ROS's and Unitree's.
    fn read_imu(&mut self) {
        let part = |cell: usize| {
            let words = words(&self.titles[cell].name);
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let counted = |axes: [&'static str; 4], index: &str| {
                axes.get(index.parse::<usize>().ok()?).copied()
            };
            let (group, axis) = match words[..] {
                _ if !words.contains(&"imu")
                    || self.titles[cell].meaning != Meaning::Unknown
                    || !self.is_free(cell) =>
                {
                    return None;
                }
                [.., "orientation", axis] => ("q", axis),
                [.., "angular", "velocity", axis] => ("w", axis),
                [.., "linear", "acceleration", axis] => ("a", axis),
                [.., "state", "quaternion", index] => ("q", counted(["w", "x", "y", "z"], index)?),
                [.., "state", "gyroscope", index] => ("w", counted(["x", "y", "z", ""], index)?),
                [.., "state", "accelerometer", index] => {
                    ("a", counted(["x", "y", "z", ""], index)?)
                }
                _ => return None,
            };
            let part = BODY_PARTS
                .iter()
                .position(|part| part.strip_prefix(group) == Some(axis))?;
            Some((cell, Signal::Body(part)))
        };
        let parts: Vec<_> = self.cells().filter_map(part).collect();
        let mut taken: HashSet<Signal> = (self.titles.iter())
            .filter(|title| title.subject().as_deref() == Some("imu"))
            .filter_map(|title| title.signal())
            .collect();
        // Of two IMUs, neither is known to be on the base.
        if parts
            .iter()
            .all(|(_, signal)| taken.insert(*signal) && self.mapping.columns(*signal).is_empty())
        {
            for (cell, signal) in parts {
                self.titles[cell].meaning = Meaning::Named("imu".to_owned(), signal);
            }
        }
    }

    /// A `kp` without a `kd` is most often a servo's register, in no physical unit.
    fn set_aside_lone_gains(&mut self) {
        for (own, other) in [(Signal::Kp, Signal::Kd), (Signal::Kd, Signal::Kp)] {
            if self.mapping.columns(other).is_empty() && self.with_signal(other).is_empty() {
                let lone = self
                    .titles
                    .iter_mut()
                    .filter(|title| title.signal() == Some(own) && !title.is_native());
                lone.for_each(|title| title.meaning = Meaning::Unread(Unread::Signal));
            }
        }
    }

    /// A `JointState` may leave out all but its positions.
    fn set_aside_empty_lists(&mut self) {
        let has_several = self.with_signal(Signal::Position).len() > 1;
        for cell in self
            .cells()
            .filter(|&cell| has_several && !self.header.has_numbers(cell))
        {
            let is_empty =
                ["", "[]", "()", "array('d')"].contains(&self.header.examples[cell].as_str());
            let title = &mut self.titles[cell];
            if is_empty
                && matches!(title.meaning, Meaning::All(signal) if signal != Signal::Position)
            {
                title.meaning = Meaning::Unread(Unread::Signal);
            }
        }
    }
}

/// Every part of a title that could be a joint's name, with the signal that the rest gives. The shortest comes first.
fn readings(title: &str) -> Vec<Reading> {
    let cuts: Vec<usize> = title.match_indices(SEPARATORS).map(|(at, _)| at).collect();
    let mut found = Vec::new();
    if cuts.len() > MAX_SEPARATORS {
        return found;
    }
    for start in cuts.iter().map(|at| at + 1).chain([0]) {
        for end in cuts
            .iter()
            .copied()
            .chain([title.len()])
            .filter(|end| *end > start)
        {
            let subject = &title[start..end];
            let rest = [words(&title[..start]), words(&title[end..])].concat();
            // `hip_motor` may be a joint beside `hip`, and `x` is none.
            let is_name = !["x", "y", "z", "w"].contains(&subject) && !spelling::says_joint(&rest);
            if let Some((signal, doubt)) = spelling::signal(&rest).filter(|_| is_name) {
                found.push(Reading {
                    subject: subject.to_owned(),
                    signal,
                    doubt,
                });
            }
        }
    }
    found.sort_by_key(|reading| reading.subject.len());
    found
}
