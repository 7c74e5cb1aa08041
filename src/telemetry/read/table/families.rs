//! Chooses, for each signal, among the arrays and the sets of indexed columns that could hold it.

use std::collections::BTreeMap;

use super::layout::Layout;
use super::spelling::{Doubt, Spelling, says_measured};
use super::title::{Meaning, Unread};
use crate::diagnostic::{Code, Result, name_list};
use crate::telemetry::names::{suggest_mapping, yaml_list};
use crate::telemetry::raw::Signal;

/// One column of vectors, or the columns whose titles differ only in their index.
struct Family {
    spelling: Spelling,
    /// By their index. Of a title that is repeated, the first.
    cells: BTreeMap<Option<usize>, usize>,
    /// Values in a row.
    count: usize,
    is_topic: bool,
}

/// The positions that have no names in their titles, which other families must fit.
#[derive(Default)]
struct Slots {
    count: usize,
    indices: Vec<usize>,
    source: String,
}

impl Layout<'_> {
    /// The spelling of each column whose plain meaning, if it has one, is a misreading.
    pub(super) fn vendor_spellings(&self) -> Vec<Option<Spelling>> {
        let spelt = |cell: usize| Spelling::parse(&self.titles[cell].name);
        let positions = || {
            self.cells()
                .filter(|&cell| self.titles[cell].signal() == Some(Signal::Position))
        };
        // In a table of one joint at a time, `target` and `actual` are no joints.
        let has_one_slot = positions().any(|cell| {
            self.titles[cell].meaning == Meaning::All(Signal::Position)
                && !self.header.is_list(cell)
        }) || !self.name_columns.is_empty()
            && positions().all(|cell| spelt(cell).is_some());
        let spelling = |cell: usize| {
            let (title, spelling) = (
                &self.titles[cell],
                spelt(cell).filter(|_| self.is_free(cell))?,
            );
            let is_vendors = match &title.meaning {
                Meaning::Unknown => {
                    spelling.index.is_some()
                        || self.header.is_list(cell)
                        || has_one_slot
                        || is_gain(spelling.signal)
                }
                Meaning::Named(subject, signal)
                    if signal.is_of_joint() && !self.is_mapped_name(subject) =>
                {
                    self.header.is_list(cell)
                        || (has_one_slot || spelling.is_record) && !title.is_native()
                }
                _ => false,
            };
            is_vendors.then_some(spelling)
        };
        self.cells().map(spelling).collect()
    }

    /// Gives the chosen columns their meanings, and sets their rivals aside.
    pub(super) fn choose_families(&mut self, mut spellings: Vec<Option<Spelling>>) -> Result<()> {
        let is_position = |spelling: &Option<Spelling>| {
            spelling
                .as_ref()
                .is_some_and(|own| own.signal == Signal::Position)
        };
        let has_plain_positions = self.cells().any(|cell| {
            let is_named_list = self.header.is_list(cell)
                && matches!(self.titles[cell].meaning, Meaning::Named(..));
            self.titles[cell].signal() == Some(Signal::Position)
                && spellings[cell].is_none()
                && !is_named_list
        });
        // A table that is written to be read here uses all its plain titles. A vendor's has rivals among them.
        let has_rivals =
            self.header.is_binary || !has_plain_positions && spellings.iter().any(is_position);
        for cell in self
            .cells()
            .filter(|&cell| has_rivals && self.is_free(cell))
        {
            spellings[cell] = spellings[cell].take().or_else(|| self.plain_spelling(cell));
        }
        let families = self.gather(spellings);

        let mut slots = Slots::default();
        let mut named = 0;
        for (title, width) in self.titles.iter().zip(&self.header.widths) {
            match title.meaning {
                Meaning::Numbered(index, Signal::Position) => {
                    slots.indices.push(index);
                    slots.count += width;
                }
                Meaning::All(Signal::Position) => slots.count += width,
                Meaning::Named(_, Signal::Position) if *width > 1 => slots.count += width,
                Meaning::Named(_, Signal::Position) => named += 1,
                _ => {}
            }
        }
        let is_wanted = |family: &Family| {
            slots.count == 0 && (named == 0 || family.count > named && !family.is_topic)
        };
        let strict = has_rivals && named == 0;
        if let Some(family) = self.best(&families, Signal::Position, is_wanted, strict)? {
            self.adopt(family, false);
            slots = Slots {
                count: family.count,
                indices: family.cells.keys().flatten().copied().collect(),
                source: family.spelling.source.clone(),
            };
        }
        let mut foreign_commands: Option<&Family> = None;
        for signal in Signal::all_of_joints().skip(1) {
            let is_taken = !self.mapping.columns(signal).is_empty()
                || self.titles.iter().any(|title| {
                    title.signal() == Some(signal)
                        && (slots.count == 0 || !matches!(title.meaning, Meaning::Named(..)))
                });
            // Another topic has an order of its own, and so has an array beside named columns.
            let is_foreign = |family: &Family| {
                let is_apart =
                    slots.count == 0 || family.is_topic && family.spelling.source != slots.source;
                is_apart && !self.holds_commands && !family.is_for_all()
            };
            let fits = |family: &Family| match family.spelling.doubt {
                _ if is_taken => false,
                Doubt::Current if !self.scales_efforts() => false,
                _ if family.is_for_all() || self.holds_commands && signal.is_held() => true,
                _ if signal.is_held() && family.count == self.mapping.command_joint_names.len() => {
                    true
                }
                _ if is_foreign(family) => {
                    signal == Signal::Command
                        || signal.is_held()
                            && foreign_commands.is_some_and(|own| {
                                (&own.spelling.source, own.count)
                                    == (&family.spelling.source, family.count)
                            })
                }
                _ => {
                    let is_part = (family.cells.keys())
                        .all(|index| index.is_some_and(|index| slots.indices.contains(&index)));
                    (signal.is_held() || family.spelling.source == slots.source)
                        && (family.count == slots.count || is_part)
                }
            };
            if let Some(family) =
                self.best(&families, signal, fits, strict && signal == Signal::Command)?
            {
                let is_foreign = is_foreign(family);
                foreign_commands = foreign_commands.or(is_foreign.then_some(family));
                self.adopt(family, is_foreign);
            }
        }
        Ok(())
    }

    fn plain_spelling(&self, cell: usize) -> Option<Spelling> {
        let title = &self.titles[cell];
        match &title.meaning {
            Meaning::All(_) | Meaning::Numbered(..) => Spelling::parse(&title.name),
            // `arm_pos`, but also `base_pos`.
            Meaning::Named(subject, signal)
                if signal.is_of_joint() && self.header.widths[cell] > 1 =>
            {
                Some(Spelling {
                    signal: *signal,
                    doubt: Doubt::Quantity,
                    index: None,
                    is_record: false,
                    words: vec![title.name.clone()],
                    source: subject.clone(),
                    is_prefixed: true,
                })
            }
            _ => None,
        }
    }

    /// Leaves all of these columns unread for now.
    fn gather(&mut self, spellings: Vec<Option<Spelling>>) -> Vec<Family> {
        let mut families: BTreeMap<_, Family> = BTreeMap::new();
        let listed = self.mapping.joint_names.len();
        for (cell, spelling) in spellings.into_iter().enumerate() {
            let Some(spelling) = spelling else { continue };
            let title = &mut self.titles[cell];
            title.meaning = Meaning::Unread(match spelling.doubt {
                Doubt::Current => Unread::Current,
                _ => Unread::Signal,
            });
            // A message has records for more motors than most robots have.
            if spelling.is_record && listed > 0 && spelling.index >= Some(listed) {
                title.meaning = Meaning::Unread(Unread::Bookkeeping);
                continue;
            }
            let index = spelling.index;
            let family = families
                .entry((spelling.words.clone(), index.is_some()))
                .or_insert(Family {
                    is_topic: title.name.starts_with('/') && !spelling.is_record,
                    spelling,
                    cells: BTreeMap::new(),
                    count: 0,
                });
            if *family.cells.entry(index).or_insert(cell) == cell {
                family.count += self.header.widths[cell];
            }
        }
        families.into_values().collect()
    }

    /// Of equally likely families none is taken, and if `is_strict` the table is refused.
    fn best<'f>(
        &self,
        families: &'f [Family],
        signal: Signal,
        fits: impl Fn(&Family) -> bool,
        is_strict: bool,
    ) -> Result<Option<&'f Family>> {
        let rank = |family: &&Family| {
            let Spelling {
                doubt,
                is_prefixed,
                words,
                source,
                ..
            } = &family.spelling;
            let has_commands = (families.iter()).any(|other| {
                other.spelling.signal == Signal::Command && other.spelling.source == *source
            });
            // libfranka's `state.q_d` is filled under every kind of motion, and `cmd.q_d` is not.
            let is_plain = says_measured(words) || words.len() == 1;
            (*doubt, *is_prefixed, !has_commands, !is_plain)
        };
        let mut found: Vec<&Family> = (families.iter())
            .filter(|family| family.spelling.signal == signal && fits(family))
            .collect();
        let first = found.iter().map(rank).min();
        found.retain(|family| Some(rank(family)) == first);
        if found.len() < 2 || !is_strict {
            return Ok(found.pop().filter(|_| found.is_empty()));
        }
        let titles = |family: &Family| {
            family
                .cells
                .values()
                .map(|&cell| self.header.titles[cell].clone())
                .collect::<Vec<_>>()
        };
        let message = format!(
            "the {}s could be in any of {}",
            signal.name(),
            name_list(
                found
                    .iter()
                    .map(|family| format!("`{}`", titles(family)[0]))
            )
        );
        let lines = (found.iter().take(8))
            .map(|family| format!("# {}_columns: {}", signal.name(), yaml_list(titles(family))));
        self.fault(Code::AmbiguousColumns, message)
            .remedy(suggest_mapping("take the `#` off the right line", lines))
            .fail()
    }

    fn adopt(&mut self, family: &Family, is_foreign: bool) {
        let Spelling { signal, doubt, .. } = family.spelling;
        for (index, &cell) in &family.cells {
            let meaning = index.map_or(Meaning::All(signal), |index| {
                Meaning::Numbered(index, signal)
            });
            self.titles[cell].adopt(meaning, doubt);
            self.titles[cell].is_foreign = is_foreign;
        }
    }
}

impl Family {
    /// One gain for every joint.
    fn is_for_all(&self) -> bool {
        is_gain(self.spelling.signal) && self.count == 1 && self.spelling.index.is_none()
    }
}

fn is_gain(signal: Signal) -> bool {
    matches!(signal, Signal::Kp | Signal::Kd)
}
