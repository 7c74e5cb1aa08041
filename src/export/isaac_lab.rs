//! Isaac Lab's event terms.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::file::file;
use crate::model::{Articulation, ParameterType};
use crate::randomize::{Ensemble, VariedParameter};

/// Isaac Lab matches names as regular expressions.
fn literal(name: &str) -> String {
    let escaped = |c: char| {
        ".^$*+?()[]{}|\\"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    name.chars().flat_map(escaped).collect()
}

/// Event terms by name. `robot` is the stage's, which offsets of centres are counted from.
pub fn isaac_lab(ensemble: &Ensemble, ranges: &[VariedParameter], robot: &Articulation) -> String {
    use ParameterType::*;
    let (mut terms, mut left_out) = (BTreeMap::<String, Value>::new(), Vec::new());
    for (parameter, varied) in ensemble.parameters.keys().zip(ranges) {
        let (function, key) = match parameter.kind {
            JointFriction => ("randomize_joint_parameters", "friction"),
            JointArmature => ("randomize_joint_parameters", "armature"),
            JointLimits => (
                "randomize_joint_parameters",
                ["lower_limit", "upper_limit"][parameter.component],
            ),
            JointStiffness => ("randomize_actuator_gains", "stiffness"),
            JointDamping => ("randomize_actuator_gains", "damping"),
            LinkMass => ("randomize_rigid_body_mass", "mass"),
            LinkCom => (
                "randomize_rigid_body_com",
                ["x", "y", "z"][parameter.component],
            ),
            _ => {
                left_out.push(&varied.name);
                continue;
            }
        };
        let name = parameter.owner(robot).0;
        let names = if parameter.kind.is_inertial() {
            "body_names"
        } else {
            "joint_names"
        };
        let term = terms
            .entry(format!("{function}_{name}"))
            .or_insert_with(|| {
                let asset = json!({"name": "robot", names: [literal(name)]});
                json!({"func": function, "mode": "startup", "params": {"asset_cfg": asset}})
            });
        let params = &mut term["params"];
        if parameter.kind == LinkCom {
            let authored = parameter.get(robot).unwrap_or(0.0);
            params["com_range"][key] = json!(varied.range.map(|end| end - authored));
        } else {
            params[format!("{key}_distribution_params")] = json!(varied.range);
            params["operation"] = json!("abs");
        }
    }
    file("events", json!(terms), &left_out)
}
