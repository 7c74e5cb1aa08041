//! Decides which column holds which signal of which joint.

use std::collections::HashMap;

use super::head::Head;
use super::title::{Meaning, Title};
use crate::diagnostic::{Diagnostic, Result, name_list};
use crate::document::closest;
use crate::telemetry::mapping::{ColumnKey, Mapping};
use crate::telemetry::names::{folded, suggest_mapping, yaml_list, yaml_name};
use crate::telemetry::raw::{Column, Log, POSE_PARTS, Signal, numbered_names};

/// One number in each row: a column, and an item of the vector in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub cell: usize,
    pub item: usize,
}

/// The joints of a table, in the order of its positions.
#[derive(Clone, Debug, Default)]
pub struct Order {
    pub names: Vec<String>,
    /// What the titles call them, which `joint_names` may have replaced.
    titled: Vec<Option<String>>,
    /// The names may be nothing but labels.
    pub is_unnamed: bool,
}

pub struct Layout<'a> {
    head: &'a Head,
    mapping: &'a Mapping,
    pub titles: Vec<Title>,
    /// `None` when the mapping gives a rate.
    pub time: Option<usize>,
    pub channels: Vec<(Place, Column)>,
}

impl<'a> Layout<'a> {
    pub fn new(head: &'a Head, mapping: &'a Mapping, time_key: Option<&ColumnKey>) -> Result<Self> {
        let title = |index| Title::parse(head.titles.get(index).map_or("", String::as_str));
        let titles = (0..head.widths.len()).map(title).collect();
        let mut layout = Self {
            head,
            mapping,
            titles,
            time: None,
            channels: Vec::new(),
        };
        layout.time = layout.find_time(time_key)?;
        Ok(layout)
    }

    fn fault(&self, code: &str, message: String) -> Diagnostic {
        let mut fault = Diagnostic::error(code, message);
        fault.line = Some(self.head.title_line).filter(|line| *line > 0);
        fault
    }

    fn inventory(&self) -> String {
        match self.head.titles.len() {
            0 => format!("it has {} columns and no header", self.head.widths.len()),
            _ => format!("its columns are {}", name_list(&self.head.titles)),
        }
    }

    fn find(&self, key: &ColumnKey) -> Result<usize> {
        let all = || 0..self.head.widths.len();
        let (found, wanted): (Vec<usize>, _) = match key {
            ColumnKey::Index(index) => (
                all().filter(|own| own == index).collect(),
                format!("with index {index}"),
            ),
            ColumnKey::Name(name) => {
                let tests: [&dyn Fn(usize) -> bool; 3] = [
                    &|index| self.head.titles[index] == *name,
                    &|index| folded(&self.head.titles[index]) == folded(name),
                    &|index| folded(&self.titles[index].name) == folded(name),
                ];
                let mut matches = tests.iter().map(|test| {
                    (0..self.head.titles.len())
                        .filter(|&index| test(index))
                        .collect::<Vec<_>>()
                });
                (
                    matches.find(|found| !found.is_empty()).unwrap_or_default(),
                    format!("`{name}`"),
                )
            }
        };
        match found[..] {
            [index] => Ok(index),
            [] => self
                .fault(
                    "missing-column",
                    format!("the table has no column {wanted}; {}", self.inventory()),
                )
                .remedy("give the mapping a column's name, or its index from 0")
                .fail(),
            _ => self
                .fault("csv", format!("the table has several columns {wanted}"))
                .remedy("give the mapping the index, from 0, of the one that is meant")
                .fail(),
        }
    }

    fn find_time(&self, key: Option<&ColumnKey>) -> Result<Option<usize>> {
        match key.map(|key| self.find(key)) {
            // Isaac Sim's maps spell out this default whatever the column is called.
            Some(Err(_)) if key == Some(&ColumnKey::Name("time".to_owned())) => {}
            Some(found) => return found.map(Some),
            None => {}
        }
        let ranked =
            self.titles
                .iter()
                .enumerate()
                .filter_map(|(index, title)| match title.meaning {
                    Meaning::Time { rank } => Some((rank, index)),
                    _ => None,
                });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort_unstable();
        let first_is_spare = self.titles[0].meaning == Meaning::Unknown
            && (self.mapping.position_columns.iter())
                .all(|key| self.find(key).is_ok_and(|index| index > 0));
        let rest_are_known = self.titles[1..]
            .iter()
            .all(|title| title.signal().is_some() || title.name.is_empty());
        match ranked[..] {
            [(rank, _), (next, index), ..] if rank == next => self.fault("csv", format!("the table has two columns {}", self.head.describe(index)))
                .column(index + 1)
                .remedy("remove one, or give the index of the right one as `time_column` in a mapping")
                .fail(),
            [(_, index), ..] => Ok(Some(index)),
            [] if self.mapping.rate_hz.is_some() => Ok(None),
            [] if first_is_spare && rest_are_known => Ok(Some(0)),
            [] => self.fault("missing-column", format!("the table has no `time` column; {}", self.inventory()))
                .remedy(suggest_mapping("complete this, with `rate_hz` in place of `time_column` if no time was recorded", self.starter()))
                .fail(),
        }
    }

    /// A mapping to start from.
    fn starter(&self) -> Vec<String> {
        let key = |index: usize| {
            self.head
                .titles
                .get(index)
                .filter(|t| !t.is_empty())
                .map_or(index.to_string(), |title| yaml_name(title))
        };
        let time = self.time.unwrap_or(0);
        let mut positions: Vec<usize> = self
            .with_signal(Signal::Position)
            .iter()
            .map(|place| place.cell)
            .collect();
        positions.dedup();
        if positions.is_empty() {
            positions = (0..self.titles.len())
                .filter(|&index| {
                    index != time && super::cells::width(&self.head.examples[index]) > 0
                })
                .collect();
        }
        vec![
            format!("time_column: {}", key(time)),
            format!(
                "position_columns: [{}]",
                positions
                    .into_iter()
                    .map(key)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
            "velocity_columns: []".to_owned(),
            "command_columns: []".to_owned(),
            "joint_names: []  # the asset's name for each position".to_owned(),
        ]
    }

    fn places(&self, cells: impl IntoIterator<Item = usize>) -> Vec<Place> {
        let items = |cell| (0..self.head.widths[cell]).map(move |item| Place { cell, item });
        cells.into_iter().flat_map(items).collect()
    }

    fn mapped(&self, keys: &[ColumnKey]) -> Result<Vec<Place>> {
        Ok(self.places(
            keys.iter()
                .map(|key| self.find(key))
                .collect::<Result<Vec<_>>>()?,
        ))
    }

    fn with_signal(&self, signal: Signal) -> Vec<Place> {
        self.places(
            (0..self.titles.len()).filter(|&cell| {
                self.titles[cell].signal() == Some(signal) && Some(cell) != self.time
            }),
        )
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

    /// Assigns the columns of the table that holds the measurements.
    pub fn assign_measurements(&mut self, log: &mut Log) -> Result<Order> {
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
        if self.head.titles.is_empty() && !is_mapped {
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
        if found[0].is_empty() {
            return self
                .fault(
                    "missing-column",
                    format!(
                        "no column's title says that it holds positions; {}",
                        self.inventory()
                    ),
                )
                .remedy(suggest_mapping(
                    "call them `<joint>.position`; or correct this",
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
                    "missing-column",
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
                    .fault("ambiguous-columns", message)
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
        if !listed.is_empty() && !(is_named && listed.iter().all(|name| names.contains(name))) {
            if listed.len() != names.len() {
                return self.fault("mapping", format!("the mapping's `joint_names` has {} names, and the table has {} positions", listed.len(), names.len()))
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
            return self.fault("shape", message)
                .remedy("map one column for each joint; for commands of other joints, list those as `command_joint_names`")
                .fail();
        }
        for (place, name) in places.iter().zip(&names) {
            self.add(*place, name, signal, requested);
        }
        Ok(())
    }

    fn assign_bodies(&mut self, is_mapped: bool) -> Result<()> {
        let pose = self.mapped(&self.mapping.end_effector_pose_columns)?;
        let forces = self.mapped(&self.mapping.contact_force_columns)?;
        if ![0, POSE_PARTS].contains(&pose.len()) || !forces.len().is_multiple_of(3) {
            return self
                .fault(
                    "shape",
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
                self.channels.push((*place, column));
            }
        }
        for (cell, title) in self
            .titles
            .clone()
            .iter()
            .enumerate()
            .filter(|_| !is_mapped)
        {
            if let Meaning::Named(body, Signal::Body(part)) = &title.meaning {
                let mut group = if *part < POSE_PARTS {
                    0..POSE_PARTS
                } else {
                    POSE_PARTS..POSE_PARTS + 3
                };
                if group.all(|part| {
                    self.titles.iter().any(|title| {
                        title.meaning == Meaning::Named(body.clone(), Signal::Body(part))
                    })
                }) {
                    self.add(Place { cell, item: 0 }, body, Signal::Body(*part), false);
                }
            }
        }
        Ok(())
    }

    /// Refuses a signal given twice or misspelt, and names the columns that are not read.
    fn check_columns(&self, is_mapped: bool, log: &mut Log) -> Result<()> {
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
                    .fault("duplicate-column", message)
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
                        "csv",
                        format!("{} names no signal", self.head.describe(cell)),
                    )
                    .column(cell + 1)
                    .remedy(format!(
                        "end it in `.{signal}`, or give it a name that cannot be taken for that"
                    ))
                    .fail();
            }
        }
        log.add(
            Diagnostic::warning("unused-columns", format!("not read: {}", name_list(unused.iter().map(|&cell| self.head.describe(cell)))))
                .remedy("to read a column, call it `<joint>.position`, `.velocity`, `.effort` or `.command`, or list it in a mapping"),
        );
        Ok(())
    }
}
