//! Decides which column holds which signal of which joint.

use std::collections::{BTreeSet, HashMap};

use super::layout::{Layout, Place};
use super::title::Meaning;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::document::closest;
use crate::telemetry::names::{suggest_mapping, yaml_list};
use crate::telemetry::raw::{
    BODY_PARTS, BodyGroup, Column, POSE_PARTS, ReadLog, Signal, numbered_names,
};

/// The joints of a table, in the order of its positions.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub names: Vec<String>,
    /// What the titles call them, which `joint_names` may have replaced.
    titled: Vec<Option<String>>,
    /// The names may be nothing but labels.
    pub is_unnamed: bool,
}

impl Layout<'_> {
    /// Assigns the columns of the table that holds the measurements.
    pub fn assign_measurements(&mut self, log: &mut ReadLog) -> Result<Order> {
        let mapping = self.mapping;
        let is_mapped = !mapping.position_columns.is_empty();
        let keys = [
            &mapping.position_columns,
            &mapping.velocity_columns,
            &mapping.torque_columns,
            &mapping.command_columns,
        ];
        let mut found: [Vec<Place>; 4] = Signal::OF_JOINTS.map(|signal| {
            if is_mapped {
                Vec::new()
            } else {
                self.with_signal(signal)
            }
        });
        if self.head.titles.is_empty() && !is_mapped && !self.has_pose() {
            found = self.headerless()?;
        }
        let signals = if mapping.command_file.is_some() { 3 } else { 4 };
        for (found, keys) in found
            .iter_mut()
            .zip(keys)
            .take(signals)
            .filter(|(_, keys)| !keys.is_empty())
        {
            *found = self.mapped(keys)?;
        }
        if found[0].is_empty() && self.has_pose() {
            self.assign_bodies(false)?;
            self.check_columns(!mapping.end_effector_pose_columns.is_empty(), log)?;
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
        for (place, name) in found[0].iter().zip(&order.names) {
            self.add(*place, name, Signal::Position, true);
        }
        for index in 1..signals {
            self.assign(
                &found[index],
                Signal::OF_JOINTS[index],
                &order,
                !keys[index].is_empty(),
            )?;
        }
        for signal in Signal::REST_OF_COMMAND.into_iter().filter(|_| !is_mapped) {
            self.assign(&self.with_signal(signal), signal, &order, false)?;
        }
        self.assign_bodies(is_mapped)?;
        self.check_columns(is_mapped, log)?;
        Ok(order)
    }

    /// Assigns the columns of a second table, whose positions are the commanded ones.
    pub fn assign_commands(&mut self, order: &Order) -> Result<()> {
        let choices = [
            self.mapped(&self.mapping.command_columns)?,
            self.with_signal(Signal::Command),
            self.with_signal(Signal::Position),
        ];
        let Some(places) = choices.into_iter().find(|places| !places.is_empty()) else {
            return self
                .fault(
                    Code::MissingColumn,
                    format!(
                        "no column's title says that it holds commands; {}",
                        self.inventory()
                    ),
                )
                .remedy("list them as `command_columns` in the mapping")
                .fail();
        };
        self.assign(&places, Signal::Command, order, true)
    }

    /// Isaac Sim's compact layout: positions, then perhaps velocities, then perhaps commands.
    fn headerless(&self) -> Result<[Vec<Place>; 4]> {
        let places = self.places((0..self.titles.len()).filter(|&cell| Some(cell) != self.time));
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
        let listed = &self.mapping.joint_names;
        let labels = positions
            .iter()
            .zip(&titled)
            .zip(numbered_names(positions.len()))
            .map(|((place, subject), number)| {
                let title = &self.titles[place.cell];
                let is_label = title.meaning == Meaning::Unknown
                    && !title.name.is_empty()
                    && self.head.widths[place.cell] == 1;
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
                None => listed.clone(),
            };
        } else {
            titled = names.iter().cloned().map(Some).collect();
        }
        Ok(Order {
            is_unnamed: listed.is_empty() && !is_named,
            names,
            titled,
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
        let listed = Some(&self.mapping.command_joint_names)
            .filter(|names| signal == Signal::Command && !names.is_empty());
        let known: HashMap<String, &String> = order
            .titled
            .iter()
            .zip(&order.names)
            .filter_map(|(title, name)| Some((title.as_ref()?.to_lowercase(), name)))
            .collect();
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
                .cloned();
            // A title that nobody mapped speaks for itself, even if its joint has no position.
            found
                .or((is_named && (!requested || order.names.contains(&subject))).then_some(subject))
        });
        let names = match (listed, by_title.collect::<Option<Vec<_>>>()) {
            (None, Some(names)) => names,
            (listed, _) => listed.unwrap_or(&order.names).clone(),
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
        for (place, name) in places.iter().zip(&names) {
            self.add(*place, name, signal, requested);
        }
        Ok(())
    }

    /// The columns that a body's pose, or its force, still lacks, given one `part` of it.
    fn lacking(&self, body: &str, part: usize) -> Vec<String> {
        let lacking = BodyGroup::of(part).parts().filter(|&part| {
            let wanted = Meaning::Named(body.to_owned(), Signal::Body(part));
            self.titles.iter().all(|title| title.meaning != wanted)
        });
        lacking
            .map(|part| format!("`{body}.{}`", BODY_PARTS[part]))
            .collect()
    }

    fn is_whole(&self, body: &str, part: usize) -> bool {
        self.lacking(body, part).is_empty()
    }

    fn has_pose(&self) -> bool {
        !self.mapping.end_effector_pose_columns.is_empty()
            || self.titles.iter().any(|title| matches!(&title.meaning, Meaning::Named(body, Signal::Body(0)) if self.is_whole(body, 0)))
    }

    fn assign_bodies(&mut self, is_mapped: bool) -> Result<()> {
        let pose = self.mapped(&self.mapping.end_effector_pose_columns)?;
        let forces = self.mapped(&self.mapping.contact_force_columns)?;
        if ![0, POSE_PARTS].contains(&pose.len()) || !forces.len().is_multiple_of(3) {
            return self
                .fault(
                    Code::Shape,
                    format!(
                        "the mapping gives {} values for the pose and {} for contact forces",
                        pose.len(),
                        forces.len()
                    ),
                )
                .remedy("a pose is x, y, z, qx, qy, qz, qw, and each force x, y, z")
                .fail();
        }
        for (places, first) in [(pose, 0), (forces, POSE_PARTS)] {
            for (place, column) in places.iter().zip(Column::of_bodies(first, places.len())) {
                let body = match &self.titles[place.cell].meaning {
                    Meaning::Named(body, signal) if *signal == column.signal => body.clone(),
                    _ => column.subject,
                };
                self.add(*place, &body, column.signal, true);
            }
        }
        for (cell, title) in self.titles.clone().iter().enumerate() {
            if let Meaning::Named(body, Signal::Body(part)) = &title.meaning
                && !is_mapped
                && self.is_whole(body, *part)
                && self.channels.iter().all(|(place, _)| place.cell != cell)
            {
                self.add(Place { cell, item: 0 }, body, Signal::Body(*part), false);
            }
        }
        Ok(())
    }

    /// Refuses a signal given twice or misspelt, and names the columns that are not read.
    fn check_columns(&self, is_mapped: bool, log: &mut ReadLog) -> Result<()> {
        let mut seen = HashMap::new();
        for (place, column) in &self.channels {
            if let Some(first) = seen.insert((&column.subject, column.signal), place.cell) {
                let message = format!(
                    "columns {} and {} both hold the {} of `{}`",
                    first + 1,
                    place.cell + 1,
                    column.signal.name(),
                    column.subject
                );
                return self
                    .fault(Code::DuplicateColumn, message)
                    .column(place.cell + 1)
                    .remedy("remove or rename one of them")
                    .fail();
            }
        }
        let mut is_used = vec![false; self.titles.len()];
        self.channels
            .iter()
            .map(|(place, _)| place.cell)
            .chain(self.time)
            .for_each(|cell| is_used[cell] = true);
        let unused: Vec<usize> = (0..is_used.len())
            .filter(|&cell| !is_used[cell] && !self.head.examples[cell].is_empty())
            .collect();
        if is_mapped || unused.is_empty() {
            return Ok(());
        }
        for &cell in unused
            .iter()
            .filter(|&&cell| self.titles[cell].meaning == Meaning::Unknown)
        {
            let suffix = self.titles[cell]
                .name
                .rsplit_once('.')
                .map_or("", |(_, suffix)| suffix);
            if let Some(signal) = closest(suffix, Signal::OF_JOINTS.map(Signal::name)) {
                return self
                    .fault(
                        Code::Csv,
                        format!("{} names no signal", self.head.describe(cell)),
                    )
                    .column(cell + 1)
                    .remedy(format!(
                        "end it in `.{signal}`, or give it a name that cannot be taken for that"
                    ))
                    .fail();
            }
        }
        let lacking = |cell: usize| match &self.titles[cell].meaning {
            Meaning::Named(body, Signal::Body(part)) => self.lacking(body, *part),
            _ => Vec::new(),
        };
        let (others, partial): (Vec<usize>, Vec<usize>) =
            unused.iter().partition(|&&cell| lacking(cell).is_empty());
        let wanted: BTreeSet<String> = partial.iter().flat_map(|&cell| lacking(cell)).collect();
        let completing = format!(
            "a pose or a force is read only whole: add {}",
            name_list(wanted)
        );
        let renaming = "to read a column, call it `<joint>.position`, `.velocity`, `.effort` or `.command`, or list it in a mapping";
        for (cells, remedy) in [(others, renaming), (partial, &completing)] {
            if !cells.is_empty() {
                let names = name_list(cells.iter().map(|&cell| self.head.describe(cell)));
                let unused = Diagnostic::warning(Code::UnusedColumns, format!("not read: {names}"));
                log.add(unused.remedy(remedy));
            }
        }
        Ok(())
    }

    fn subject(&self, place: Place) -> Option<String> {
        self.titles[place.cell]
            .subject()
            .filter(|_| self.head.widths[place.cell] == 1)
    }

    fn add(&mut self, place: Place, subject: &str, signal: Signal, requested: bool) {
        let unit = self.titles[place.cell].unit.clone();
        self.channels.push((
            place,
            Column {
                unit,
                ..Column::new(subject, signal, requested)
            },
        ));
    }
}
