//! Ranges for the fields of a MuJoCo model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::file::{file, inertia_factors};
use crate::model::{Articulation, Parameter, ParameterType};
use crate::randomize::{Ensemble, VariedParameter};

/// Ranges of `MjModel`'s fields. `robot` is the stage's, whose inertias the factors apply to.
pub fn mujoco(ensemble: &Ensemble, ranges: &[VariedParameter], robot: &Articulation) -> String {
    use ParameterType::*;
    let (mut entries, mut left_out) = (Vec::new(), Vec::new());
    let all: BTreeMap<Parameter, &VariedParameter> =
        ensemble.parameters.keys().copied().zip(ranges).collect();
    for (parameter, varied) in &all {
        let part = Some(parameter.component);
        let (mut range, mut operation) = (varied.range, "abs");
        let (object, fields) = match parameter.kind {
            JointFriction => ("joint", vec![("dof_frictionloss", None, 1)]),
            JointViscousFriction => ("joint", vec![("dof_damping", None, 1)]),
            JointArmature => ("joint", vec![("dof_armature", None, 1)]),
            JointLimits => ("joint", vec![("jnt_range", part, 1)]),
            JointStiffness => (
                "actuator",
                vec![
                    ("actuator_gainprm", Some(0), 1),
                    ("actuator_biasprm", Some(1), -1),
                ],
            ),
            JointDamping => ("actuator", vec![("actuator_biasprm", Some(2), -1)]),
            ActuatorMaxEffort => (
                "actuator",
                vec![
                    ("actuator_forcerange", Some(0), -1),
                    ("actuator_forcerange", Some(1), 1),
                ],
            ),
            MaterialFriction => ("geom", vec![("geom_friction", Some(0), 1)]),
            LinkMass => ("body", vec![("body_mass", None, 1)]),
            LinkCom => ("body", vec![("body_ipos", part, 1)]),
            LinkInertia if parameter.component == 0 => {
                range = inertia_factors(&all, parameter.target, robot);
                operation = "scale";
                ("body", vec![("body_inertia", None, 1)])
            }
            LinkInertia if all.contains_key(&Parameter::new(parameter.target, LinkInertia)) => {
                continue;
            }
            _ => {
                left_out.push(&varied.name);
                continue;
            }
        };
        let fields: Vec<Value> = (fields.into_iter())
            .map(|(field, column, sign): (_, Option<usize>, i32)| json!({"field": field, "column": column, "sign": sign}))
            .collect();
        entries.push(json!({
            "object": object,
            "name": parameter.owner(robot).0,
            "operation": operation,
            "range": range,
            "fields": fields,
        }));
    }
    file("ranges", json!(entries), &left_out)
}
