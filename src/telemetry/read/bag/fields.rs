//! The values of one message at the paths that somebody asked for.

use std::ops::Range;

use serde_json::Value;

/// Everything at one dotted path. A path through an array collects from each of its items.
#[derive(Debug, Default)]
pub struct Slot {
    pub path: String,
    pub numbers: Vec<f64>,
    /// Where each item's numbers end.
    pub ends: Vec<usize>,
    /// The last number, if it is a 64-bit integer that a float could not hold.
    pub integer: Option<i64>,
    /// Strings, each followed by a zero.
    pub text: Vec<u8>,
}

/// A slot, or a part of one.
#[derive(Clone, Debug)]
pub struct Pick {
    pub slot: usize,
    range: Option<Range<usize>>,
    /// The range counts the items of an array on the way, not the numbers at the end.
    of_items: bool,
}

impl Pick {
    pub fn is_whole(&self) -> bool {
        self.range.is_none()
    }
}

#[derive(Debug, Default)]
pub struct Fields {
    pub slots: Vec<Slot>,
}

impl Fields {
    /// Asks for a path, in which one array may have an index (`points[0].positions`, `data.3`) or
    /// a range (`motor_state[0:12].q`).
    pub fn ask(&mut self, path: &str) -> Pick {
        let (mut names, mut range, mut of_items) = (Vec::new(), None, false);
        for part in path.split(['.', '[', ']']).filter(|part| !part.is_empty()) {
            let bounds = match part.split_once(':') {
                Some((start, end)) => {
                    let bound = |text: &str, open| {
                        if text.is_empty() {
                            Some(open)
                        } else {
                            text.parse().ok()
                        }
                    };
                    bound(start, 0).zip(bound(end, usize::MAX))
                }
                None => part
                    .parse()
                    .ok()
                    .map(|index: usize| (index, index.saturating_add(1))),
            };
            match bounds.filter(|_| range.is_none()) {
                Some((start, end)) => range = Some(start..end),
                None => {
                    of_items = range.is_some();
                    names.push(part);
                }
            }
        }
        let path = names.join(".");
        let slot = self.find(&path).unwrap_or_else(|| {
            self.slots.push(Slot {
                path,
                ..Slot::default()
            });
            self.slots.len() - 1
        });
        Pick {
            slot,
            range,
            of_items,
        }
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.slots.iter().position(|slot| slot.path == path)
    }

    pub fn numbers(&self, pick: &Pick) -> &[f64] {
        let slot = &self.slots[pick.slot];
        let Some(range) = &pick.range else {
            return &slot.numbers;
        };
        let bound = |index: usize| match index.checked_sub(1) {
            Some(last) if pick.of_items => {
                slot.ends.get(last).copied().unwrap_or(slot.numbers.len())
            }
            _ => index.min(slot.numbers.len()),
        };
        slot.numbers
            .get(bound(range.start)..bound(range.end))
            .unwrap_or_default()
    }

    pub fn fill_from_json(&mut self, message: &Value) {
        for slot in &mut self.slots {
            slot.clear();
            let path = std::mem::take(&mut slot.path);
            slot.collect(message, &path);
            slot.path = path;
        }
    }
}

impl Slot {
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.ends.clear();
        self.text.clear();
        self.integer = None;
    }

    fn collect(&mut self, value: &Value, path: &str) {
        match value {
            _ if path.is_empty() => {
                for item in value
                    .as_array()
                    .map_or(std::slice::from_ref(value), Vec::as_slice)
                {
                    match item {
                        Value::Number(number) => {
                            self.numbers.extend(number.as_f64());
                            self.integer = number.as_i64();
                        }
                        Value::String(text) => self.text.extend(text.bytes().chain([0])),
                        // JSON's only way to write NaN.
                        Value::Null if value.is_array() => self.numbers.push(f64::NAN),
                        _ => {}
                    }
                }
                self.ends.push(self.numbers.len());
            }
            Value::Array(items) => items.iter().for_each(|item| self.collect(item, path)),
            _ => {
                let (key, rest) = path.split_once('.').unwrap_or((path, ""));
                if let Some(inner) = value.get(key) {
                    self.collect(inner, rest);
                }
            }
        }
    }
}

/// The dotted paths of a JSON message that lead to numbers.
pub fn json_paths(value: &Value, prefix: &str, paths: &mut Vec<String>) {
    match value {
        Value::Object(members) => {
            for (key, member) in members {
                json_paths(
                    member,
                    format!("{prefix}.{key}").trim_start_matches('.'),
                    paths,
                );
            }
        }
        Value::Array(items) => items
            .iter()
            .take(1)
            .for_each(|item| json_paths(item, prefix, paths)),
        Value::Number(_) => paths.push(prefix.to_owned()),
        _ => {}
    }
}
