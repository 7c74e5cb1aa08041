//! A thing with named values.

use nalgebra::{Matrix3, Vector3};
use serde::Serialize;

use crate::model::{Bounds, Component, JointKind, ParameterType, Softness};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    Scene,
    Link,
    Joint,
    Actuator,
    Mimic,
    Loop,
    Tendon,
    Collider,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    /// Compared as a whole, by the length of the difference.
    Vector(Vec<f64>),
    /// Compared number by number.
    List(Vec<f64>),
    Text(String),
    /// The name of another link or joint.
    Reference(Kind, String),
}

#[derive(Clone, Debug)]
pub struct Quantity {
    pub name: String,
    /// The values of the parameter table that it stands for, if any.
    pub components: Vec<Component>,
    pub unit: &'static str,
    pub value: Value,
    /// Where the value depends on the choice of a link's frame: the same in the base's frame,
    /// with every joint at zero. If all of these agree for a thing, only its frame differs.
    pub in_base: Option<Value>,
    /// It has no effect, so a change to it is no difference.
    pub is_idle: bool,
}

#[derive(Clone, Debug)]
pub struct Element {
    pub kind: Kind,
    /// An actuator or a mimic goes by the name of what it drives.
    pub name: String,
    /// The prim that stands for it when two robots are matched.
    pub anchor: String,
    /// The prim that holds its values.
    pub prim: String,
    /// Its absence is no difference: an actuator that exerts nothing, or a collider.
    pub is_idle: bool,
    pub quantities: Vec<Quantity>,
}

impl Element {
    pub(super) fn new(kind: Kind, name: &str, prim: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            anchor: prim.to_owned(),
            prim: prim.to_owned(),
            is_idle: false,
            quantities: Vec::new(),
        }
    }

    pub fn with(mut self, name: &str, unit: &'static str, value: Value) -> Self {
        self.quantities.push(Quantity {
            name: name.to_owned(),
            components: Vec::new(),
            unit,
            value,
            in_base: None,
            is_idle: false,
        });
        self
    }

    /// All values of a parameter as one quantity. It has a unit if they share one.
    pub(super) fn parameter(self, kind: ParameterType, joint: JointKind, value: Value) -> Self {
        let count = kind.row().components.len();
        let components: Vec<Component> = (0..count).map(|index| kind.component(index)).collect();
        let unit = unit_of(kind.first(), joint);
        let is_shared = components.iter().all(|&own| unit_of(own, joint) == unit);
        self.with(short_name(kind), if is_shared { unit } else { "" }, value)
            .standing_for(components)
    }

    /// One value of a parameter, as in `friction` or `spring_rest`.
    pub(super) fn component(self, component: Component, joint: JointKind, value: f64) -> Self {
        self.with(
            &name_of(component),
            unit_of(component, joint),
            Value::Number(value),
        )
        .standing_for(vec![component])
    }

    /// Ties the last quantity to the parameter table.
    pub(super) fn standing_for(mut self, components: Vec<Component>) -> Self {
        if let Some(last) = self.quantities.last_mut() {
            last.components = components;
        }
        self
    }

    /// Gives the last quantity its value in the base's frame.
    pub(super) fn in_base(mut self, value: Value) -> Self {
        if let Some(last) = self.quantities.last_mut() {
            last.in_base = Some(value);
        }
        self
    }

    /// Says whether the last quantity has no effect.
    pub(super) fn idle_if(mut self, is_idle: bool) -> Self {
        if let Some(last) = self.quantities.last_mut() {
            last.is_idle = is_idle;
        }
        self
    }

    pub(super) fn number(self, name: &'static str, unit: &'static str, value: f64) -> Self {
        self.with(name, unit, Value::Number(value))
    }

    pub(super) fn text(self, name: &'static str, text: impl ToString) -> Self {
        self.with(name, "", Value::Text(text.to_string()))
    }
}

/// The table's name, without the word that a difference's `kind` says already.
fn short_name(kind: ParameterType) -> &'static str {
    let name = kind.row().name;
    let mut short = ["joint_", "actuator_", "link_"]
        .iter()
        .filter_map(|owner| name.strip_prefix(owner));
    short.next().unwrap_or(name)
}

fn name_of(component: Component) -> String {
    match component.kind.row().components[component.index].0 {
        "" => short_name(component.kind).to_owned(),
        part => format!("{}_{part}", short_name(component.kind)),
    }
}

fn unit_of(component: Component, joint: JointKind) -> &'static str {
    let [revolute, prismatic] = component.kind.row().components[component.index].1;
    joint.pick(revolute, prismatic)
}

pub(super) fn vector(vector: Vector3<f64>) -> Value {
    Value::Vector(vector.as_slice().to_vec())
}

/// xx, yy, zz, xy, xz, yz.
pub(super) fn tensor(t: &Matrix3<f64>) -> Value {
    Value::Vector(vec![t.m11, t.m22, t.m33, t.m12, t.m13, t.m23])
}

pub(super) fn range(bounds: Bounds) -> Value {
    Value::List(vec![bounds.low, bounds.high])
}

pub(super) fn softness(softness: &Softness) -> Value {
    let ([a, b], i) = (softness.reference, softness.impedance);
    let power = f64::from(i.power);
    Value::List(vec![a, b, i.initial, i.full, i.width, i.midpoint, power])
}
