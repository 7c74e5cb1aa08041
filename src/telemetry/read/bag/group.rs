//! Sorts a topic's messages by the joints that they name, and keeps their numbers.

use std::collections::HashMap;

use crate::diagnostic::Result;
use crate::telemetry::read::budget::reserve;

const MAX_GROUPS: usize = 1024;
pub const MAX_JOINTS: usize = 4096;

/// When a message came and what it was stamped with, ns.
#[derive(Clone, Copy, Debug)]
pub struct Times {
    pub arrival: i64,
    /// Zero if it has none.
    pub stamp: i64,
    /// For a point of a trajectory, its time from the start.
    pub ahead: Option<i64>,
}

/// The messages that cover one set of joints: in practice, one publisher's.
#[derive(Default)]
pub struct Group {
    /// Empty for arrays without names.
    pub names: Vec<String>,
    pub width: usize,
    pub arrivals: Vec<i64>,
    pub stamps: Vec<i64>,
    /// Empty unless the rows are points of trajectories.
    pub ahead: Vec<i64>,
    /// For each wanted signal, a column for each joint once that signal has been seen.
    pub signals: Vec<Vec<Vec<f64>>>,
    /// The first two orders in which the names came.
    pub orders: Vec<String>,
    /// A joint to which two orders gave different values under one stamp.
    pub clash: Option<usize>,
    last_listing: usize,
}

/// One list of names as messages spell it.
struct Listing {
    group: usize,
    /// For each name, its place in the group.
    places: Vec<usize>,
}

#[derive(Default)]
pub struct Groups {
    pub groups: Vec<Group>,
    listings: Vec<Listing>,
    by_text: HashMap<(Vec<u8>, usize), usize>,
    last: Option<(Vec<u8>, usize)>,
}

impl Groups {
    /// The listing for `width` joints with these zero-terminated names, which may be none.
    pub fn listing(&mut self, names: &[u8], width: usize) -> Result<usize, String> {
        if let Some((text, listing)) = &self.last
            && text == names
            && self.listings[*listing].places.len() == width
        {
            return Ok(*listing);
        }
        let key = (names.to_vec(), width);
        let listing = match self.by_text.get(&key) {
            Some(&listing) => listing,
            None => {
                // A publisher that shuffles its names must not fill the memory with them.
                if self.listings.len() > 8 * MAX_GROUPS {
                    (self.listings, self.by_text) = Default::default();
                }
                let listing = self.new_listing(names, width)?;
                self.listings.push(listing);
                self.by_text.insert(key.clone(), self.listings.len() - 1);
                self.listings.len() - 1
            }
        };
        self.last = Some((key.0, listing));
        Ok(listing)
    }

    fn new_listing(&mut self, text: &[u8], width: usize) -> Result<Listing, String> {
        if width > MAX_JOINTS || text.len() > 256 * MAX_JOINTS {
            return Err(format!("it has more than {MAX_JOINTS} joints"));
        }
        let names = text
            .split_inclusive(|&byte| byte == 0)
            .map(|name| String::from_utf8_lossy(&name[..name.len() - 1]).into_owned());
        let names: Vec<String> = names.collect();
        let places: HashMap<&String, usize> = names.iter().zip(0..).collect();
        if let Some((name, _)) = names
            .iter()
            .zip(0..)
            .find(|(name, place)| places[name] != *place)
        {
            return Err(format!("it names `{name}` twice"));
        }
        let is_same = |group: &Group| {
            group.width == width
                && group.names.len() == names.len()
                && group.names.iter().all(|name| places.contains_key(name))
        };
        let index = self
            .groups
            .iter()
            .position(is_same)
            .unwrap_or(self.groups.len());
        if index == MAX_GROUPS {
            return Err(format!(
                "the topic has more than {MAX_GROUPS} different sets of joints"
            ));
        }
        if index == self.groups.len() {
            self.groups.push(Group {
                names: names.clone(),
                width,
                ..Group::default()
            });
        }
        let group = &mut self.groups[index];
        if group.orders.len() < 2 {
            group
                .orders
                .push(format!("[{}]", crate::diagnostic::name_list(&names)));
        }
        let mut own: Vec<usize> = (0..width).collect();
        group
            .names
            .iter()
            .enumerate()
            .for_each(|(place, name)| own[places[name]] = place);
        Ok(Listing {
            group: index,
            places: own,
        })
    }

    /// Adds a row, and gives the bytes that it takes. A signal's values are empty where the message lacks it.
    pub fn push(&mut self, listing: usize, times: Times, signals: &[Vec<f64>]) -> Result<usize> {
        let Listing { group, places } = &self.listings[listing];
        let group = &mut self.groups[*group];
        let rows = group.arrivals.len();
        let is_rival = listing != group.last_listing
            && times.stamp != 0
            && group.stamps.last() == Some(&times.stamp);
        group.last_listing = listing;
        for (series, value) in [
            (&mut group.arrivals, times.arrival),
            (&mut group.stamps, times.stamp),
        ] {
            reserve(series, 1)?;
            series.push(value);
        }
        if let Some(ahead) = times.ahead {
            group.ahead.resize(rows, 0);
            group.ahead.push(ahead);
        }
        group.signals.resize_with(signals.len(), Vec::new);
        let mut bytes = 16;
        for (columns, values) in group.signals.iter_mut().zip(signals) {
            if columns.is_empty() && !values.is_empty() {
                for _ in 0..group.width {
                    let mut column = Vec::new();
                    reserve(&mut column, rows)?;
                    column.resize(rows, f64::NAN);
                    columns.push(column);
                }
            }
            for (index, &place) in places.iter().enumerate().take(columns.len()) {
                reserve(&mut columns[place], 1)?;
                columns[place].push(values.get(index).copied().unwrap_or(f64::NAN));
            }
            bytes += 8 * columns.len();
        }
        if is_rival && group.clash.is_none() {
            group.clash = group.signals[0]
                .iter()
                .position(|column| (column[rows] - column[rows - 1]).abs() > 1e-9);
        }
        Ok(bytes)
    }
}
