//! The physical differences between two robots.

mod git;
mod render;
mod stages;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use serde::Serialize;

pub use git::Revision;
pub use render::{Diff, escaped, markdown_table, rows_between};
pub use stages::{Version, around_layer, as_stage, compare};

use super::quantities::{Element, Kind, Quantity, Value, elements};
use crate::model::{Articulation, Component, Engine};

/// Two values are the same if they differ by no more than either bound.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Tolerance {
    /// A share of the larger value.
    pub relative: f64,
    /// In the value's own SI unit.
    pub absolute: f64,
}

impl Tolerance {
    /// Allows for 32-bit values that went through a change of unit and a rotation.
    pub const DEFAULT: Self = Self {
        relative: 1e-5,
        absolute: 0.0,
    };

    pub fn allows(self, unit: &str, a: &[f64], b: &[f64]) -> bool {
        // Rounding in a chain of frames leaves this much of a length or an angle that is zero.
        let floor = if matches!(unit, "m" | "rad") {
            1e-6
        } else {
            0.0
        };
        let bound = (self.relative * norm(a).max(norm(b))).max(self.absolute.max(floor));
        a == b || (a.len() == b.len() && bound.is_finite() && distance(a, b) <= bound)
    }

    fn agree(self, unit: &str, a: &Value, b: &Value) -> bool {
        match (a, b) {
            (Value::Number(a), Value::Number(b)) => self.allows(unit, &[*a], &[*b]),
            (Value::Vector(a), Value::Vector(b)) => self.allows(unit, a, b),
            (Value::List(a), Value::List(b)) => {
                let mut pairs = a.iter().zip(b);
                a.len() == b.len() && pairs.all(|(a, b)| self.allows(unit, &[*a], &[*b]))
            }
            _ => a == b,
        }
    }
}

fn norm(values: &[f64]) -> f64 {
    values.iter().map(|x| x * x).sum::<f64>().sqrt()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    let squares = a.iter().zip(b).map(|(a, b)| (a - b).powi(2));
    squares.sum::<f64>().sqrt()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Changed,
    Added,
    Removed,
}

/// One side of a difference.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Side {
    /// `None` where the thing is absent, or is added or removed as a whole.
    pub value: Option<Value>,
    pub prim: Option<String>,
    /// The layer with the strongest opinion; `None` for a default or a derived value.
    pub layer: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub status: Status,
    pub kind: Kind,
    pub name: String,
    /// Empty for a thing that is added or removed as a whole.
    pub quantity: String,
    /// The values of the parameter table that the quantity stands for.
    #[serde(skip)]
    pub components: Vec<Component>,
    pub unit: &'static str,
    pub old: Side,
    pub new: Side,
    /// Of the old value; for a vector or a tensor, the length of the change against its length.
    pub percent: Option<f64>,
    /// Of the engines that the stages were read as, those that see it.
    pub engines: Vec<Engine>,
}

impl Difference {
    /// Whether another engine's reading of the same two stages says the same.
    fn is_same_as(&self, other: &Self, within: Tolerance) -> bool {
        let agree = |a: &Side, b: &Side| match (&a.value, &b.value) {
            (Some(a), Some(b)) => within.agree(self.unit, a, b),
            (a, b) => a == b,
        };
        (self.status, self.kind, &self.name, &self.quantity)
            == (other.status, other.kind, &other.name, &other.quantity)
            && agree(&self.old, &other.old)
            && agree(&self.new, &other.new)
    }
}

fn percent(old: &Value, new: &Value) -> Option<f64> {
    let share = match (old, new) {
        (Value::Number(old), Value::Number(new)) => (new - old) / old.abs(),
        (Value::Vector(old), Value::Vector(new)) => distance(old, new) / norm(old),
        _ => return None,
    };
    share.is_finite().then_some(100.0 * share)
}

/// For each of `old`, its counterpart in `new`: the one at the same prim, or else of the same name.
fn pair(old: &[Element], new: &[Element]) -> Vec<Option<usize>> {
    let mut partners = vec![None; old.len()];
    let mut taken = vec![false; new.len()];
    type Key = fn(&Element) -> (Kind, &str, &str);
    let keys: [Key; 3] = [
        |element| (element.kind, &element.anchor, &element.name),
        |element| (element.kind, &element.anchor, ""),
        |element| (element.kind, "", &element.name),
    ];
    for key in keys {
        let free = new.iter().enumerate().rev().filter(|(i, _)| !taken[*i]);
        let mut free: HashMap<_, usize> = free.map(|(i, element)| (key(element), i)).collect();
        for (element, partner) in old.iter().zip(&mut partners) {
            if partner.is_none() {
                *partner = free.remove(&key(element));
                partner.iter().for_each(|&index| taken[index] = true);
            }
        }
    }
    partners
}

/// In the order of `old`, then what `new` adds. The layers are left for the caller to fill in.
fn differences(old: &Articulation, new: &Articulation, within: Tolerance) -> Vec<Difference> {
    let same_engine = old.stepping.engine == new.stepping.engine;
    let (old, new) = (elements(old), elements(new));
    let partners = pair(&old, &new);
    let renamed = |kind: Kind, name: &str| {
        let index = old.iter().position(|e| e.kind == kind && e.name == name)?;
        Some(Value::Reference(kind, new[partners[index]?].name.clone()))
    };
    let agree = |a: &Quantity, b: &Quantity| match &a.value {
        Value::Reference(kind, name) => {
            *renamed(*kind, name).as_ref().unwrap_or(&a.value) == b.value
        }
        // Each engine has its own step, which says nothing about the robots.
        _ if a.name == "timestep" && !same_engine => true,
        _ => within.agree(a.unit, &a.value, &b.value),
    };

    let mut found = Vec::new();
    for (element, partner) in old.iter().zip(&partners) {
        let Some(other) = partner.map(|index| &new[index]) else {
            found.extend(whole(Status::Removed, element));
            continue;
        };
        let pairs = element.quantities.iter().filter_map(|a| {
            let b = other.quantities.iter().find(|b| b.name == a.name)?;
            (!b.is_idle).then_some((a, b))
        });
        let only_reframed = pairs.clone().all(|(a, b)| match (&a.in_base, &b.in_base) {
            (Some(here), Some(there)) => within.agree(a.unit, here, there),
            _ => true,
        });
        let differing =
            pairs.filter(|(a, b)| !(agree(a, b) || only_reframed && a.in_base.is_some()));
        found.extend(differing.map(|(a, b)| Difference {
            status: Status::Changed,
            kind: other.kind,
            name: other.name.clone(),
            quantity: a.name.clone(),
            components: a.components.clone(),
            unit: b.unit,
            old: side(element, Some(a)),
            new: side(other, Some(b)),
            percent: percent(&a.value, &b.value),
            engines: Vec::new(),
        }));
    }
    let added = (0..new.len()).filter(|index| !partners.contains(&Some(*index)));
    found.extend(added.flat_map(|index| whole(Status::Added, &new[index])));
    found
}

fn side(element: &Element, quantity: Option<&Quantity>) -> Side {
    Side {
        value: quantity.map(|quantity| quantity.value.clone()),
        prim: Some(element.prim.clone()),
        layer: None,
    }
}

/// A thing that only one robot has. An actuator's gains follow it, since they are the news.
fn whole(status: Status, element: &Element) -> Vec<Difference> {
    if element.is_idle {
        return Vec::new();
    }
    let gains = element.quantities.iter().filter(|quantity| {
        quantity.components.iter().any(|own| own.kind.is_gain())
            && quantity.value != Value::Number(0.0)
    });
    let row = |quantity: Option<&Quantity>| {
        let mut sides = [side(element, quantity), Side::default()];
        if status == Status::Added {
            sides.reverse();
        }
        let [old, new] = sides;
        Difference {
            status,
            kind: element.kind,
            name: element.name.clone(),
            quantity: quantity.map(|own| own.name.clone()).unwrap_or_default(),
            components: quantity
                .map(|own| own.components.clone())
                .unwrap_or_default(),
            unit: quantity.map_or("", |quantity| quantity.unit),
            old,
            new,
            percent: None,
            engines: Vec::new(),
        }
    };
    [None].into_iter().chain(gains.map(Some)).map(row).collect()
}
