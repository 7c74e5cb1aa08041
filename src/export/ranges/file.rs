//! What the exported files have in common.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::{Articulation, Parameter, ParameterType};
use crate::randomize::VariedParameter;

const VERSION: u32 = 1;

pub(super) fn file(key: &str, entries: Value, left_out: &[&String]) -> String {
    let file = json!({"schema_version": VERSION, key: entries, "not_exported": left_out});
    format!("{file:#}\n")
}

/// The range of one factor on a link's whole tensor, from the range of its moments' sum.
pub(super) fn inertia_factors(
    varied: &BTreeMap<Parameter, &VariedParameter>,
    link: usize,
    robot: &Articulation,
) -> [f64; 2] {
    let tensor = &robot.links[link].inertia.tensor;
    let moment = |axis: usize, end: usize| {
        let own = varied.get(&ParameterType::LinkInertia.component(axis).on(link));
        own.map_or(tensor[(axis, axis)], |own| own.range[end])
    };
    [0, 1].map(|end| (0..3).map(|axis| moment(axis, end)).sum::<f64>() / tensor.trace())
}
