//! The drives that a run gave to joints whose asset had none.

use std::collections::BTreeMap;

use crate::identify::give_gains;
use crate::model::ParameterType::{JointDamping, JointStiffness};
use crate::model::{ActuatorRuntime, Articulation, Bounds, Parameter};
use crate::run::store::edit_set::EditedValue;
use crate::run::store::stored::StoredRun;

/// Stiffness and damping by joint name, in SI units.
pub type Gains = BTreeMap<String, (f64, f64)>;

/// The gains that a run gave, or would give, to the joints of `robot`.
pub fn gains_of(run: &StoredRun, robot: &Articulation) -> Gains {
    // A report of the first release does not list them, but its spec declares them.
    let sources = run.spec.telemetry.iter().take(1);
    let declared: Vec<_> = sources
        .flat_map(|own| own.conditions.over(&run.spec.conditions).gains)
        .collect();
    let compared = &run.report.validation_comparison.joints;
    let joints = robot
        .joints
        .iter()
        .filter(|joint| compared.iter().any(|own| own.name == joint.name));
    let mut gains: Gains = joints
        .filter(|_| run.report.pins.model.is_none())
        .filter_map(|joint| {
            let own = declared.iter().rfind(|own| own.matches(joint))?;
            Some((joint.name.clone(), own.for_law_of(joint)))
        })
        .collect();
    gains.extend(run.report.given_gains.clone());
    gains
}

/// Gives each joint that lacks a working drive one with its `gains`, and returns those given.
pub fn give(robot: &mut Articulation, gains: &Gains) -> Gains {
    let mut given = Gains::new();
    for joint in &mut robot.joints {
        let Some(&(stiffness, damping)) = gains.get(&joint.name) else {
            continue;
        };
        let before = joint.actuator.clone();
        if !before.as_ref().is_some_and(|own| {
            own.follows_position() || (stiffness == 0.0 && own.follows_velocity())
        }) {
            give_gains(joint, (stiffness, damping));
        }
        if let Some(drive) = &mut joint.actuator {
            drive.explicit |= robot.stepping.runtime == ActuatorRuntime::NewtonExplicit;
            if drive.effort_range.is_empty() {
                drive.effort_range = Bounds::NONE;
            }
        }
        if joint.actuator != before {
            given.insert(joint.name.clone(), (stiffness, damping));
        }
    }
    given
}

/// Lists given gains that the run did not fit as values that it raised from zero, so that a revision
/// with gains of its own is in conflict with them.
pub fn list_as_values(gains: &Gains, robot: &Articulation, values: &mut Vec<EditedValue>) {
    for (index, joint) in robot.joints.iter().enumerate() {
        let Some(&(stiffness, damping)) = gains.get(&joint.name) else {
            continue;
        };
        for (kind, gain) in [(JointStiffness, stiffness), (JointDamping, damping)] {
            let given = EditedValue {
                initial: Some(0.0),
                edited: Some(gain),
                ..EditedValue::between(Parameter::new(index, kind), robot, robot)
            };
            values.retain(|own| own.name != given.name || own.edited != own.initial);
            if values.iter().all(|own| own.name != given.name) {
                values.push(given);
            }
        }
    }
}
