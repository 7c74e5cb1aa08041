//! Whether two stages compose to the same physics, attribute by attribute.

use std::collections::BTreeSet;

use super::stage::{Prim, Stage, Value};

/// The first thing that one prim says otherwise than it should.
#[derive(Debug, PartialEq)]
pub struct Disagreement {
    pub prim: String,
    pub about: Subject,
}

#[derive(Debug, PartialEq)]
pub enum Subject {
    /// It is missing, extra or of another type.
    Prim,
    Schema(String),
    Property(String),
}

/// An attribute that the asset declares as `double` holds the digits that a `float` rounds.
fn same_value(a: Option<&Value>, b: Option<&Value>) -> bool {
    let same = |a: &f64, b: &f64| {
        a.to_bits() == b.to_bits()
            || (a - b).abs() <= f64::from(f32::EPSILON) * a.abs().min(b.abs())
    };
    match (a, b) {
        (Some(Value::Number(a)), Some(Value::Number(b))) => same(a, b),
        (Some(Value::Numbers(a)), Some(Value::Numbers(b))) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        _ => a == b,
    }
}

fn compare(a: &Prim, b: &Prim) -> Option<Subject> {
    if a.type_name != b.type_name {
        return Some(Subject::Prim);
    }
    let [ours, theirs] = [a, b].map(|prim| prim.schemas.iter().collect::<BTreeSet<_>>());
    if let Some(&schema) = ours.symmetric_difference(&theirs).next() {
        return Some(Subject::Schema(schema.clone()));
    }
    let mut attributes = a.attributes.keys().chain(b.attributes.keys());
    let mut relationships = a.relationships.keys().chain(b.relationships.keys());
    let attribute = attributes.find(|name| !same_value(a.value(name), b.value(name)));
    let property =
        attribute.or_else(|| relationships.find(|name| a.targets(name) != b.targets(name)));
    property.cloned().map(Subject::Property)
}

/// One for each prim that differs, in the stages' order.
pub fn disagreements(expected: &Stage, found: &Stage) -> Vec<Disagreement> {
    let extra = found
        .prims
        .iter()
        .filter(|p| expected.prim(&p.path).is_none());
    let check = |prim: &Prim| {
        let about = match (expected.prim(&prim.path), found.prim(&prim.path)) {
            (Some(a), Some(b)) => compare(a, b)?,
            _ => Subject::Prim,
        };
        let prim = prim.path.clone();
        Some(Disagreement { prim, about })
    };
    expected
        .prims
        .iter()
        .chain(extra)
        .filter_map(check)
        .collect()
}
