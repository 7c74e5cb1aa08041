//! Decides which column holds which signal of which joint.

use std::collections::HashMap;

use super::layout::{Layout, Owner, Place};
use super::order::Order;
use super::title::Meaning;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::telemetry::names::{suggest_mapping, yaml_list};
use crate::telemetry::raw::{ReadLog, Signal, numbered_names};

impl Layout<'_> {
    /// Assigns the columns of the table that holds the measurements.
    pub fn assign_measurements(&mut self, log: &mut ReadLog) -> Result<Order> {
        let is_mapped = !self.mapping.position_columns.is_empty();
        let signals: Vec<Signal> = Signal::all_of_joints().collect();
        let titled = |&signal: &Signal| {
            if is_mapped {
                Vec::new()
            } else {
                self.with_signal(signal)
            }
        };
        let mut found: Vec<Vec<Place>> = signals.iter().map(titled).collect();
        if self.header.titles.is_empty() && !is_mapped && !self.has_pose() {
            found.splice(..4, self.headerless(log)?);
        }
        for (found, &signal) in found.iter_mut().zip(&signals) {
            if signal == Signal::Command && self.mapping.command_file.is_some() {
                found.clear();
            } else if !self.keys(signal).is_empty() {
                *found = self.mapped(self.keys(signal))?;
            }
        }
        if found[0].is_empty() && self.has_pose() {
            self.assign_bodies(false)?;
            self.check_columns(!self.mapping.end_effector_pose_columns.is_empty(), log)?;
            return Ok(Order::default());
        }
        if found[0].is_empty() {
            return self
                .fault(
                    Code::MissingColumn,
                    format!(
                        "no column's title says that it holds positions; {}",
                        self.inventory()
                    ),
                )
                .remedy(suggest_mapping(
                    "call them `<joint>.position`, or give a body `<body>.x`, `.y`, `.z`, `.qx`, `.qy`, `.qz` and `.qw`; or correct this",
                    self.starter(),
                ))
                .fail();
        }
        let order = self.order(&found[0], is_mapped)?;
        for ((place, name), owner) in found[0]
            .iter()
            .zip(&order.names)
            .zip(self.owners(&found[0]))
        {
            self.add(*place, name, Signal::Position, true, owner);
        }
        for (places, &signal) in found.iter().zip(&signals).skip(1) {
            self.assign(places, signal, &order, !self.keys(signal).is_empty())?;
        }
        log.findings.extend(self.shared_gain());
        self.assign_bodies(is_mapped)?;
        self.check_columns(is_mapped, log)?;
        Ok(order)
    }

    /// Assigns the columns of a second table, whose positions are the commanded ones.
    pub fn assign_commands(&mut self, order: &Order, log: &mut ReadLog) -> Result<()> {
        for signal in Signal::all_of_joints().filter(|signal| signal.is_held()) {
            let mut choices = vec![self.mapped(self.keys(signal))?, self.with_signal(signal)];
            if signal == Signal::Command {
                choices.push(self.with_signal(Signal::Position));
            }
            let places = choices.into_iter().find(|places| !places.is_empty());
            self.assign(&places.unwrap_or_default(), signal, order, true)?;
        }
        if !self
            .channels
            .iter()
            .any(|channel| channel.column.signal.is_command())
        {
            let message = format!(
                "no column's title says that it holds commands; {}",
                self.inventory()
            );
            return self
                .fault(Code::MissingColumn, message)
                .remedy("list them as `command_columns` in the mapping")
                .fail();
        }
        self.report_unlisted(log);
        Ok(())
    }

    fn check_columns(&self, is_mapped: bool, log: &mut ReadLog) -> Result<()> {
        self.check_duplicates()?;
        if is_mapped {
            self.report_unlisted(log);
            return Ok(());
        }
        self.report_unused(log)
    }

    /// Isaac Sim's compact layout: positions, then perhaps velocities, then perhaps commands.
    fn headerless(&self, log: &mut ReadLog) -> Result<[Vec<Place>; 4]> {
        let places = self.places(self.cells().filter(|&cell| !self.is_time(cell)));
        let count = places.len();
        let joints = match self.mapping.joint_names.len() {
            0 if !count.is_multiple_of(2) && !count.is_multiple_of(3) => count,
            joints if joints > 0 && [joints, 2 * joints, 3 * joints].contains(&count) => joints,
            _ => {
                let message = format!(
                    "the table has no header, so it is ambiguous what its {count} columns after the time hold"
                );
                return self
                    .fault(Code::AmbiguousColumns, message)
                    .remedy(suggest_mapping(
                        "add a header `time,<joint>.position,…`; or correct this",
                        self.starter(),
                    ))
                    .fail();
            }
        };
        let kinds = ["positions", "velocities", "position commands"];
        let kinds: Vec<String> = kinds[..count / joints.max(1)]
            .iter()
            .map(|kind| format!("{joints} {kind}"))
            .collect();
        let time = if self.time.is_some() {
            "the time, then "
        } else {
            ""
        };
        let message = format!(
            "the table has no header, so its columns are read as {time}{}",
            kinds.join(", then ")
        );
        log.add(Diagnostic::note(Code::AssumedLayout, message).remedy(
            "if they hold something else, add a header, or list them by index in a mapping",
        ));
        let group = |index| {
            places
                .chunks(joints)
                .nth(index)
                .unwrap_or_default()
                .to_vec()
        };
        Ok([group(0), group(1), Vec::new(), group(2)])
    }

    fn order(&self, positions: &[Place], is_mapped: bool) -> Result<Order> {
        let mut titled: Vec<_> = positions.iter().map(|place| self.subject(*place)).collect();
        let is_named = !is_mapped
            && positions
                .iter()
                .any(|place| matches!(self.titles[place.cell].meaning, Meaning::Named(..)));
        // Where the rows name the joints, a row need not have them all.
        let has_names = self.names_for(positions).is_some();
        let listed = match &self.mapping.joint_names[..] {
            listed if has_names && listed.len() != positions.len() => &[],
            listed => listed,
        };
        let labels = positions
            .iter()
            .zip(&titled)
            .zip(numbered_names(positions.len()))
            .map(|((place, subject), number)| {
                let title = &self.titles[place.cell];
                let is_label = title.meaning == Meaning::Unknown
                    && !title.name.is_empty()
                    && self.header.widths[place.cell] == 1;
                subject
                    .clone()
                    .unwrap_or(if is_label { title.name.clone() } else { number })
            });
        let mut names: Vec<String> = labels.collect();
        // Titles that name the listed joints need no order.
        if !(listed.is_empty() || is_named && listed.iter().all(|name| names.contains(name))) {
            if listed.len() != names.len() {
                return self.fault(Code::Mapping, format!("the mapping's `joint_names` has {} names, and the table has {} positions", listed.len(), names.len()))
                    .remedy("give one name for each position, in the table's order")
                    .fail();
            }
            // `q1` stands for the first listed joint wherever its column is.
            let numbers: Option<Vec<usize>> = positions
                .iter()
                .map(|place| match self.titles[place.cell].meaning {
                    Meaning::Numbered(number, _) if !is_mapped => Some(number),
                    _ => None,
                })
                .collect();
            names = match numbers {
                Some(numbers) => numbers
                    .iter()
                    .map(|number| {
                        listed[numbers.iter().filter(|other| *other < number).count()].clone()
                    })
                    .collect(),
                None => listed.to_vec(),
            };
        } else {
            titled = names.iter().cloned().map(Some).collect();
        }
        Ok(Order {
            is_unnamed: listed.is_empty() && !is_named,
            names,
            titled,
            ..Order::default()
        })
    }

    /// Gives `places` their joints: by their titles where those name joints, and else by order.
    fn assign(
        &mut self,
        places: &[Place],
        signal: Signal,
        order: &Order,
        requested: bool,
    ) -> Result<()> {
        let Some(first) = places.first() else {
            return Ok(());
        };
        let is_named = matches!(self.titles[first.cell].meaning, Meaning::Named(..))
            && self.subject(*first).is_some();
        let listed = Some(&self.mapping.command_joint_names).filter(|names| {
            !names.is_empty() && (signal == Signal::Command || signal.is_held() && !is_named)
        });
        let mut owners = self.owners(places);
        if let ([place], Signal::Kp | Signal::Kd, false, Owner::Title) =
            (places, signal, is_named, owners[0])
            && !matches!(self.titles[first.cell].meaning, Meaning::Numbered(..))
        {
            self.assign_to_all(*place, signal, order, requested);
            return Ok(());
        }
        if listed.is_some() {
            owners.fill(Owner::Title);
        }
        let known: HashMap<String, &String> = order
            .titled
            .iter()
            .zip(&order.names)
            .filter_map(|(title, name)| Some((title.as_ref()?.to_lowercase(), name)))
            .collect();
        // The positions may stand under a topic, as `/joint_states/elbow` does.
        let namesake = |name: &str| {
            let mut found = (order.names.iter())
                .filter(|own| own.rsplit('/').next() == name.rsplit('/').next());
            let only = found.next().filter(|_| found.next().is_none());
            only.filter(|own| own.starts_with('/')).cloned()
        };
        let by_title = places.iter().map(|place| {
            let subject = self.subject(*place)?;
            let is_named = matches!(self.titles[place.cell].meaning, Meaning::Named(..));
            let exact = order
                .titled
                .iter()
                .position(|title| title.as_ref() == Some(&subject))
                .map(|at| &order.names[at]);
            let found = exact
                .or(known.get(&subject.to_lowercase()).copied())
                .cloned()
                .or_else(|| namesake(&subject).filter(|_| self.holds_commands));
            // A title that nobody mapped speaks for itself, even if its joint has no position.
            found
                .or((is_named && (!requested || order.names.contains(&subject))).then_some(subject))
        });
        let names = match (listed, by_title.collect::<Option<Vec<_>>>()) {
            (None, Some(names)) => names,
            // The rows or the motion will tell.
            (None, None) if owners[0] != Owner::Title => numbered_names(places.len()),
            (None, None) if order.is_from_rows => {
                let message = format!(
                    "{} names no joint, and the order of the positions need not be its own",
                    self.header.describe(first.cell)
                );
                let line = format!("# command_joint_names: {}", yaml_list(&order.names));
                return self
                    .fault(Code::JointOrder, message)
                    .remedy(suggest_mapping(
                        "put these in the order of the commands, take the `#` off",
                        [line],
                    ))
                    .fail();
            }
            (Some(listed), _) => (listed.iter())
                .map(|name| namesake(name).unwrap_or_else(|| name.clone()))
                .collect(),
            (None, None) => order.names.clone(),
        };
        if names.len() != places.len() {
            let message = format!(
                "the table has {} {} values in a row, for {} joints: {}",
                places.len(),
                signal.name(),
                names.len(),
                yaml_list(&names)
            );
            return self.fault(Code::Shape, message)
                .remedy("map one column for each joint; for commands of other joints, list those as `command_joint_names`")
                .fail();
        }
        for ((place, name), owner) in places.iter().zip(&names).zip(owners) {
            self.add(*place, name, signal, requested, owner);
        }
        Ok(())
    }

    /// A title as bare as `kp` may as well be a servo's register, in the firmware's units.
    fn shared_gain(&self) -> Option<Diagnostic> {
        let mut gains = self
            .channels
            .iter()
            .filter(|own| own.column.signal == Signal::Kp);
        let (first, second) = (gains.next()?, gains.next()?);
        (first.place == second.place && !first.column.requested).then(|| {
            let title = self.header.describe(first.place.cell);
            Diagnostic::warning(Code::Gains, format!("{title} is read as the gain of every joint, in N·m/rad"))
                .remedy("if it is in other units, give `kp_scale` and `kd_scale`, or `ignore_signals: gains`, in a mapping")
        })
    }

    /// One gain in a row is that of all the row's joints.
    fn assign_to_all(&mut self, place: Place, signal: Signal, order: &Order, requested: bool) {
        let positions = self
            .channels
            .iter()
            .filter(|channel| channel.column.signal == Signal::Position);
        let mut joints: Vec<_> = positions
            .map(|channel| (channel.column.subject.clone(), channel.owner))
            .collect();
        if self.holds_commands {
            joints = order
                .names
                .iter()
                .map(|name| (name.clone(), Owner::Title))
                .collect();
        }
        for (name, owner) in joints {
            self.add(place, &name, signal, requested, owner);
        }
    }

    fn subject(&self, place: Place) -> Option<String> {
        self.titles[place.cell]
            .subject()
            .filter(|_| self.header.widths[place.cell] == 1)
    }
}
