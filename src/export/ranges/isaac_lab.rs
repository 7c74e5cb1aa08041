//! Isaac Lab's event terms. None may change a value that it does not mean to vary.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::file::{file, inertia_factors};
use crate::export::names::literal;
use crate::model::{Parameter, ParameterType};
use crate::randomize::{Ensemble, VariedParameter};

/// Event terms by name, for the robot that the ensemble is drawn around.
pub fn isaac_lab(ensemble: &Ensemble, ranges: &[VariedParameter]) -> String {
    use ParameterType::*;
    let robot = &ensemble.centre;
    let all: BTreeMap<Parameter, &VariedParameter> =
        ensemble.parameters.keys().copied().zip(ranges).collect();
    let (mut terms, mut left_out) = (BTreeMap::<String, Value>::new(), Vec::new());
    for (&parameter, varied) in &all {
        let (name, own) = (
            parameter.owner(robot).0,
            parameter.get(robot).unwrap_or(0.0),
        );
        let beside = |kind| Parameter::new(parameter.target, kind);
        let absolute = |key: &str| json!({format!("{key}_distribution_params"): varied.range, "operation": "abs"});
        let (function, suffix, params) = match parameter.kind {
            // Its one range goes to the viscous friction too, which only a factor on zero leaves alone.
            JointFriction
                if own > 0.0 && robot.joints[parameter.target].viscous_friction == 0.0 =>
            {
                let factors = varied.range.map(|end| end / own);
                let params = json!({"friction_distribution_params": factors, "operation": "scale"});
                ("randomize_joint_parameters", "_friction", params)
            }
            JointArmature => ("randomize_joint_parameters", "", absolute("armature")),
            JointLimits => {
                let key = ["lower_limit", "upper_limit"][parameter.component];
                ("randomize_joint_parameters", "", absolute(key))
            }
            JointStiffness => ("randomize_actuator_gains", "", absolute("stiffness")),
            JointDamping => ("randomize_actuator_gains", "", absolute("damping")),
            LinkMass => {
                let mut params = absolute("mass");
                // A tensor's own range includes what the mass does to it.
                params["recompute_inertia"] = json!(!all.contains_key(&beside(LinkInertia)));
                ("randomize_rigid_body_mass", "", params)
            }
            LinkCom => {
                let axis = ["x", "y", "z"][parameter.component];
                (
                    "randomize_rigid_body_com",
                    "",
                    json!({"com_range": {axis: varied.range.map(|end| end - own)}}),
                )
            }
            LinkInertia if all.contains_key(&beside(LinkInertia)) => {
                let factors = inertia_factors(&all, parameter.target, robot);
                let params = json!({"inertia_distribution_params": factors, "operation": "scale", "diagonal_only": false});
                ("randomize_rigid_body_inertia", "", params)
            }
            _ => {
                left_out.push(&varied.name);
                continue;
            }
        };
        let term = terms
            .entry(format!("{function}_{name}{suffix}"))
            .or_insert_with(|| {
                let names = if parameter.kind.is_inertial() {
                    "body_names"
                } else {
                    "joint_names"
                };
                let asset = json!({"name": "robot", names: [literal(name)]});
                json!({"func": function, "mode": "startup", "params": {"asset_cfg": asset}})
            });
        merge(&mut term["params"], params);
    }
    file("events", json!(terms), &left_out)
}

fn merge(known: &mut Value, more: Value) {
    match more {
        Value::Object(entries) => entries
            .into_iter()
            .for_each(|(key, own)| merge(&mut known[key], own)),
        other => *known = other,
    }
}
