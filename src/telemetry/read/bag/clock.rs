//! Puts every topic's messages on one clock.

use super::group::Group;
use crate::diagnostic::{Code, Diagnostic, Result, rounded};
use crate::signal::median;
use crate::telemetry::raw::{ReadLog, gather, sorting_order};

/// Arrival times are compared with stamps over stretches of this many messages.
const WINDOW: usize = 51;

fn seconds(from: i64, to: i64) -> f64 {
    to.saturating_sub(from) as f64 / 1e9
}

impl Group {
    /// Most messages have a stamp, and it advances.
    pub fn has_stamps(&self) -> bool {
        let mut stamped = self.stamps.iter().filter(|&&stamp| stamp != 0);
        let first = stamped.clone().next();
        2 * stamped.clone().count() >= self.stamps.len()
            && (self.stamps.len() <= 2 || stamped.any(|stamp| Some(stamp) != first))
    }

    /// Files may hold their messages in any order.
    pub fn sort_by_arrival(&mut self) {
        if !self.ahead.is_empty() {
            self.ahead.resize(self.arrivals.len(), 0);
        }
        if let Some(order) = sorting_order(&self.arrivals) {
            self.keep_rows(&order);
        }
    }

    fn keep_rows(&mut self, rows: &[usize]) {
        for times in [&mut self.arrivals, &mut self.stamps, &mut self.ahead]
            .into_iter()
            .filter(|times| !times.is_empty())
        {
            *times = gather(times, rows);
        }
        self.signals
            .iter_mut()
            .flatten()
            .for_each(|column| *column = gather(column, rows));
    }

    /// Zero means no stamp, except in the first message of a simulation.
    fn stamp(&self, row: usize) -> Option<i64> {
        let starts_at_zero = row == 0
            && self
                .stamps
                .get(1)
                .is_some_and(|next| (1..500_000_000).contains(next));
        Some(self.stamps[row]).filter(|&stamp| stamp != 0 || starts_at_zero)
    }
}

/// The recording's clock, and how the recorder's relates to it.
pub struct Timebase {
    /// The recording's clock at time zero, ns.
    pub origin: i64,
    /// Whether messages go by their own stamps where they have them.
    uses_stamps: bool,
    /// The arrivals and stamps of the topic that sets the clock; empty if the recorder does.
    pairs: Vec<(i64, i64)>,
    /// Arrival, and how far it is ahead of the stamp, for each stretch. A simulation's clock drifts.
    leads: Vec<(i64, i64)>,
}

impl Timebase {
    pub fn of_arrivals(main: &Group) -> Self {
        Self {
            origin: main.arrivals[0],
            uses_stamps: false,
            pairs: Vec::new(),
            leads: Vec::new(),
        }
    }

    /// The clock of `main`'s stamps. Unless `uses_stamps`, every message goes by its arrival on that clock.
    pub fn of_stamps(main: &Group, uses_stamps: bool) -> Self {
        let pairs: Vec<(i64, i64)> = (0..main.stamps.len())
            .filter_map(|row| Some((main.arrivals[row], main.stamp(row)?)))
            .collect();
        let leads = pairs.chunks(WINDOW).map(|window| {
            let mut leads: Vec<i64> = window
                .iter()
                .map(|(arrival, stamp)| arrival.saturating_sub(*stamp))
                .collect();
            let middle = window.len() / 2;
            (window[middle].0, *leads.select_nth_unstable(middle).1)
        });
        Self {
            origin: pairs[0].1,
            uses_stamps,
            leads: leads.collect(),
            pairs,
        }
    }

    /// What the recording's clock read when a message arrived.
    fn at_arrival(&self, arrival: i64) -> i64 {
        let place = self.pairs.partition_point(|(known, _)| *known < arrival);
        let is_at = |place: usize| {
            self.pairs
                .get(place)
                .is_some_and(|(known, _)| *known == arrival)
        };
        if is_at(place) && !is_at(place + 1) {
            return self.pairs[place].1;
        }
        let next = self.leads.partition_point(|(known, _)| *known < arrival);
        let lead = match self.leads[next
            .saturating_sub(1)
            .min(self.leads.len().saturating_sub(2))..]
        {
            [] => 0,
            [(start, first), (end, second), ..] if start < end => {
                let share = seconds(start, arrival) / seconds(start, end);
                first.saturating_add((share * second.saturating_sub(first) as f64).round() as i64)
            }
            [(_, lead), ..] => lead,
        };
        arrival.saturating_sub(lead)
    }

    /// Whether a topic's stamps are on the recording's clock.
    fn trusts(&self, group: &Group, topic: &str, log: &mut ReadLog) -> bool {
        if !self.uses_stamps || !group.has_stamps() {
            return false;
        }
        let (first, last) = (self.pairs[0].1, self.pairs[self.pairs.len() - 1].1);
        let is_within = |time: i64| {
            (first.saturating_sub(1_000_000_000)..=last.saturating_add(1_000_000_000))
                .contains(&time)
        };
        let offset = median(
            (0..group.stamps.len())
                .map(|row| seconds(self.at_arrival(group.arrivals[row]), group.stamps[row])),
        );
        if offset.abs() < 0.1
            || !group
                .arrivals
                .iter()
                .any(|&arrival| is_within(self.at_arrival(arrival)))
        {
            return true;
        }
        let overlaps = group.stamps.iter().any(|&stamp| is_within(stamp));
        // A trajectory is often stamped to start a little later.
        if !overlaps || group.ahead.is_empty() {
            let outcome = if overlaps {
                "its stamps are used all the same"
            } else {
                "its arrival times are used"
            };
            let message = format!(
                "judged by arrival, the stamps of {topic} are {} s off the positions' clock; {outcome}",
                rounded(offset, 3)
            );
            log.add(Diagnostic::warning(Code::Clock, message).remedy(
                "synchronise the publishers' clocks, or set `time_field: log_time` in a mapping",
            ));
        }
        overlaps
    }

    /// Sorts a group's rows by time and gives those times, s. Rows without a time come last, as NaN.
    pub fn times(&self, group: &mut Group, topic: &str, log: &mut ReadLog) -> Result<Vec<f64>> {
        let is_stamped = self.trusts(group, topic, log);
        let time = (0..group.arrivals.len()).map(|row| {
            let ahead = group.ahead.get(row).copied();
            let start = match group.stamp(row).filter(|_| is_stamped) {
                Some(stamp) => stamp,
                None if is_stamped && ahead.is_none() => return f64::INFINITY,
                None => self.at_arrival(group.arrivals[row]),
            };
            seconds(self.origin, start.saturating_add(ahead.unwrap_or(0)))
        });
        let mut time: Vec<f64> = time.collect();
        let order = if group.ahead.is_empty() {
            refuse_restart(&time, topic)?;
            sorting_order(&time)
        } else {
            // A new trajectory replaces what was left of the one before.
            let mut kept: Vec<usize> = Vec::new();
            for row in 0..time.len() {
                while kept.pop_if(|last| time[*last] >= time[row]).is_some() {}
                kept.push(row);
            }
            Some(kept)
        };
        (group.arrivals, group.stamps) = Default::default();
        if let Some(order) = order {
            time = gather(&time, &order);
            group.keep_rows(&order);
        }
        time.iter_mut()
            .rev()
            .take_while(|time| time.is_infinite())
            .for_each(|time| *time = f64::NAN);
        Ok(time)
    }
}

/// Sorting would shuffle two runs of a simulation into one.
fn refuse_restart(time: &[f64], topic: &str) -> Result<()> {
    let mut known = time.iter().filter(|time| time.is_finite()).peekable();
    while let (Some(before), Some(&after)) = (known.next(), known.peek()) {
        if before - after > 1.0 {
            let message = format!(
                "the stamps of {topic} jump back by {} s, {} s into the recording",
                rounded(before - after, 3),
                rounded(*before, 5)
            );
            return Diagnostic::error(Code::TimeOrder, message)
                .remedy("if the clock was reset, record each run apart, or set `time_field: log_time` in a mapping")
                .fail();
        }
    }
    Ok(())
}
