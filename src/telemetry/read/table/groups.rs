//! Sorts the numbers that were read into groups of columns that have their rows in common.

use std::collections::{BTreeMap, HashMap};

use super::cells;
use super::layout::{Channel, Layout, Owner};
use super::plan::{Plan, Rows};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::signal::median;
use crate::telemetry::raw::{Column, gather};

/// As many as a message of a bag may have.
const MAX_JOINTS: usize = 4096;

pub struct Group {
    pub time: Vec<f64>,
    pub lines: Vec<u32>,
    pub channels: Vec<Channel>,
    /// The joint that the rows named, and the subject that the titles gave its first value.
    pub named: Option<(String, String)>,
}

impl Group {
    fn of_rows(time: &[f64], lines: &[u32], rows: &[usize]) -> Self {
        Self {
            time: gather(time, rows),
            lines: gather(lines, rows),
            channels: Vec::new(),
            named: None,
        }
    }

    fn add(&mut self, mut channel: Channel, rows: &[usize]) {
        channel.column.values = gather(&channel.column.values, rows);
        self.channels.push(channel);
    }
}

/// Takes the layout's channels. A table that has every joint in every row gives one group.
pub fn split(
    layout: &mut Layout,
    plan: &Plan,
    mut rows: Rows,
    time: Vec<f64>,
) -> Result<Vec<Group>> {
    let mut channels = std::mem::take(&mut layout.channels);
    let output = |channel: &Channel| plan.output(channel.place.cell) + channel.place.item;
    let mut users = vec![0; plan.outputs];
    channels
        .iter()
        .for_each(|channel| users[output(channel)] += 1);
    for channel in &mut channels {
        let index = output(channel);
        users[index] -= 1;
        channel.column.values = match users[index] {
            0 => std::mem::take(&mut rows.columns[index]),
            _ => rows.columns[index].clone(),
        };
    }
    let (mut by_names, mut others) = (BTreeMap::<usize, Vec<Channel>>::new(), Vec::new());
    for channel in channels {
        match channel.owner {
            Owner::Row { names, .. } => by_names.entry(names).or_default().push(channel),
            _ => others.push(channel),
        }
    }
    if by_names.is_empty() {
        if layout
            .header
            .titles
            .iter()
            .any(|title| title.eq_ignore_ascii_case("__time"))
        {
            return Ok(by_topic(others, &time, &rows.lines));
        }
        return Ok(vec![Group {
            time,
            lines: rows.lines,
            channels: others,
            named: None,
        }]);
    }
    let (mut groups, mut most_rows) = (Vec::new(), Vec::new());
    for (names, channels) in by_names {
        let cells = &layout.name_columns[names].cells;
        let columns: Vec<&[f64]> = cells
            .iter()
            .map(|&cell| &rows.columns[plan.output(cell)][..])
            .collect();
        let joints = find_joints(&columns, &channels, &rows, cells[0])?;
        for joint in joints {
            groups.push(joint.group(&channels, &time, &rows.lines));
            if joint.rows.len() > most_rows.len() {
                most_rows = joint.rows;
            }
        }
    }
    share_times(&mut groups);
    // What is of no joint, such as an IMU, stands in the rows of each.
    if !others.is_empty() {
        let mut group = Group::of_rows(&time, &rows.lines, &most_rows);
        others
            .into_iter()
            .for_each(|channel| group.add(channel, &most_rows));
        groups.push(group);
    }
    Ok(groups)
}

/// A loop that stamps each joint's row as it writes it still read and commanded them all at once.
fn share_times(groups: &mut [Group]) {
    let Some((first, others)) = groups.split_first_mut() else {
        return;
    };
    let slack = 0.25 * median(first.time.windows(2).map(|pair| pair[1] - pair[0]));
    for group in others {
        let mut pairs = group.time.iter().zip(&first.time);
        if group.time.len() == first.time.len()
            && pairs.all(|(own, first)| (own - first).abs() < slack)
        {
            group.time.clone_from(&first.time);
        }
    }
}

/// PlotJuggler gives each message a row, and leaves the cells of the other topics empty.
fn by_topic(channels: Vec<Channel>, time: &[f64], lines: &[u32]) -> Vec<Group> {
    let mut groups: Vec<(Vec<usize>, Group)> = Vec::new();
    for channel in channels {
        let rows: Vec<usize> = (0..time.len())
            .filter(|&row| !channel.column.values[row].is_nan())
            .collect();
        if groups.last().is_none_or(|(own, _)| *own != rows) {
            groups.push((rows.clone(), Group::of_rows(time, lines, &rows)));
        }
        let last = groups.len() - 1;
        groups[last].1.add(channel, &rows);
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// Where one joint's values stand.
struct Joint {
    name: String,
    rows: Vec<usize>,
    /// Its place among the names of each of those rows.
    slots: Vec<usize>,
}

impl Joint {
    fn group(&self, channels: &[Channel], time: &[f64], lines: &[u32]) -> Group {
        let mut group = Group::of_rows(time, lines, &self.rows);
        let mut signals: BTreeMap<_, BTreeMap<_, _>> = BTreeMap::new();
        for channel in channels {
            signals
                .entry(channel.column.signal)
                .or_default()
                .insert(channel.owner.slot(), channel);
        }
        for by_slot in signals.values() {
            let Some(first) = self.slots.iter().find_map(|slot| by_slot.get(slot)) else {
                continue;
            };
            let value = |(row, slot): (&usize, &usize)| {
                by_slot
                    .get(slot)
                    .map_or(f64::NAN, |own| own.column.values[*row])
            };
            let Column {
                subject,
                signal,
                requested,
                unit,
                ..
            } = &first.column;
            group
                .named
                .get_or_insert((self.name.clone(), subject.clone()));
            let column = Column {
                unit: unit.clone(),
                values: self.rows.iter().zip(&self.slots).map(value).collect(),
                ..Column::new(&self.name, *signal, *requested)
            };
            group.channels.push(Channel { column, ..**first });
        }
        group
    }
}

/// The joints that the rows name, in the order in which they first appear.
fn find_joints(
    columns: &[&[f64]],
    channels: &[Channel],
    rows: &Rows,
    first_cell: usize,
) -> Result<Vec<Joint>> {
    let slots = channels
        .iter()
        .map(|channel| channel.owner.slot() + 1)
        .max()
        .unwrap_or(0);
    let is_list = columns.len() == 1 && slots > 1;
    let lists: Vec<Vec<String>> = (rows.labels.texts.iter())
        .map(|text| cells::names(text, is_list))
        .collect();
    let (mut joints, mut numbers) = (Vec::<Joint>::new(), HashMap::new());
    let mut names: Vec<&str> = Vec::new();
    for (row, &line) in rows.lines.iter().enumerate() {
        let fault = |message: String| {
            Diagnostic::error(Code::Shape, message)
                .line(line as usize)
                .column(first_cell + 1)
                .remedy("give each row one name for each of its joints, in the order of its values")
                .into()
        };
        names.clear();
        for list in columns.iter().map(|column| &lists[column[row] as usize]) {
            // An empty cell keeps its place among those of its own columns.
            names.extend(
                list.iter()
                    .map(String::as_str)
                    .chain(list.is_empty().then_some("")),
            );
        }
        let is_unnamed = |channel: &Channel| {
            names
                .get(channel.owner.slot())
                .is_none_or(|name| name.is_empty())
                && !channel.column.values[row].is_nan()
        };
        if names.len() > slots || channels.iter().any(is_unnamed) {
            let count = names.iter().filter(|name| !name.is_empty()).count();
            return Err(fault(format!(
                "the row names {count} joints, and the table has values for {slots}"
            )));
        }
        for (slot, name) in names
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let number = *numbers.entry(*name).or_insert(joints.len());
            if number == MAX_JOINTS {
                return Err(fault(format!(
                    "the rows name more than {MAX_JOINTS} joints"
                )));
            } else if number == joints.len() {
                joints.push(Joint {
                    name: (*name).to_owned(),
                    rows: Vec::new(),
                    slots: Vec::new(),
                });
            } else if joints[number].rows.last() == Some(&row) {
                return Err(fault(format!("the row names `{name}` twice")));
            }
            joints[number].rows.push(row);
            joints[number].slots.push(slot);
        }
    }
    Ok(joints)
}
