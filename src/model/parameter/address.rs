//! One value of one robot, and what the table says of it.

use std::fmt;

use super::accessors::duty_motor;
use super::capability::{Domain, Support};
use super::prior::{MotionScales, Prior};
use super::row::{Place, Property, Subject};
use super::table::ParameterType;
use crate::model::actuator::Owner;
use crate::model::articulation::Articulation;
use crate::model::motor::DutyMotor;

impl ParameterType {
    /// The types that users can select.
    pub fn fittable() -> impl Iterator<Item = Self> {
        (Self::ALL.iter().copied()).filter(|kind| kind.row().fitting.is_some())
    }

    pub fn subject(self) -> Subject {
        self.row().subject
    }

    /// The names of its values; one empty name if it is a single value.
    pub fn components(self) -> Vec<&'static str> {
        self.row().components.iter().map(|own| own.0).collect()
    }

    pub const fn component(self, index: usize) -> Component {
        Component { kind: self, index }
    }

    /// Its first or only value.
    pub const fn first(self) -> Component {
        self.component(0)
    }

    pub fn has(self, property: Property) -> bool {
        self.row().properties.contains(&property)
    }

    pub fn is_of_joint(self) -> bool {
        self.subject() == Subject::Joint
    }

    /// Whether it belongs to a link.
    pub fn is_inertial(self) -> bool {
        self.subject() == Subject::Link
    }

    pub fn is_gain(self) -> bool {
        self.has(Property::Gain)
    }

    pub fn is_threshold(self) -> bool {
        self.has(Property::Threshold)
    }

    /// Whether an asset holds it, as opposed to the recordings.
    pub fn is_written(self) -> bool {
        !self.has(Property::OfRecording)
    }

    /// How many joints, links or colliders of the robot could have it.
    pub fn targets(self, robot: &Articulation) -> usize {
        match self.subject() {
            Subject::Joint => robot.joints.len(),
            Subject::Link | Subject::Payload => robot.links.len(),
            Subject::Robot => 1,
            Subject::Collider => robot.contact.colliders.len(),
        }
    }

    /// Its values on the joint, link or collider with this index.
    pub fn on(self, target: usize) -> impl Iterator<Item = Parameter> {
        (0..self.row().components.len()).map(move |component| Parameter {
            target,
            kind: self,
            component,
        })
    }

    /// Its values on the whole robot.
    pub fn parameters(self, robot: &Articulation) -> impl Iterator<Item = Parameter> + use<> {
        (0..self.targets(robot)).flat_map(move |target| self.on(target))
    }

    /// The recording that would pin it down.
    pub fn advice(self) -> Option<&'static str> {
        Some(self.row().fitting.as_ref()?.advice)
    }
}

impl fmt::Display for ParameterType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.row().name)
    }
}

impl Domain {
    /// Whether a type of value has any effect on the comparison.
    pub fn shows(self, kind: ParameterType) -> bool {
        (kind.row().fitting.as_ref()).is_some_and(|fitting| fitting.shown_by.contains(&self))
    }
}

/// One of the values of a type, on whichever joint, link or collider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Component {
    pub kind: ParameterType,
    /// Index into [`ParameterType::components`].
    pub index: usize,
}

impl Component {
    pub fn on(self, target: usize) -> Parameter {
        Parameter {
            target,
            kind: self.kind,
            component: self.index,
        }
    }
}

/// One value of one robot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Parameter {
    /// Index into the robot's joints, links or colliders, as the kind has it.
    pub target: usize,
    pub kind: ParameterType,
    /// Index into [`ParameterType::components`].
    pub component: usize,
}

impl Parameter {
    /// The first or only value of a kind.
    pub fn new(target: usize, kind: ParameterType) -> Self {
        Self {
            target,
            kind,
            component: 0,
        }
    }

    fn place(self) -> Place {
        Place {
            target: self.target,
            component: self.component,
        }
    }

    /// The name and prim path of its joint, link or collider.
    pub fn owner(self, robot: &Articulation) -> (&str, &str) {
        match self.kind.subject() {
            Subject::Joint => {
                let joint = &robot.joints[self.target];
                (&joint.name, &joint.path)
            }
            Subject::Robot => (
                robot.path.rsplit('/').next().unwrap_or_default(),
                &robot.path,
            ),
            Subject::Link | Subject::Payload => {
                let link = &robot.links[self.target];
                (&link.name, &link.path)
            }
            Subject::Collider => {
                let collider = &robot.contact.colliders[self.target];
                (&collider.name, &collider.path)
            }
        }
    }

    /// As in `joint_friction:elbow` or `link_com.x:forearm`.
    pub fn label(self, robot: &Articulation) -> String {
        let (kind, name) = (self.kind, self.owner(robot).0);
        match kind.row().components[self.component].0 {
            "" => format!("{kind}:{name}"),
            component => format!("{kind}.{component}:{name}"),
        }
    }

    /// Whether it may be below zero.
    pub fn is_signed(self) -> bool {
        self.kind.has(Property::Signed)
            || (self.kind.has(Property::SignedAfterFirst) && self.component > 0)
    }

    fn duty_motor_of(self, robot: &Articulation) -> Option<&DutyMotor> {
        self.kind
            .is_of_joint()
            .then(|| duty_motor(robot, self.place()))?
    }

    pub fn unit(self, robot: &Articulation) -> &'static str {
        let [revolute, prismatic] = match (self.kind, self.duty_motor_of(robot)) {
            (ParameterType::JointStiffness, Some(_)) => ["duty/rad", "duty/m"],
            (ParameterType::JointDamping, Some(_)) => ["duty·s/rad", "duty·s/m"],
            (ParameterType::JointIntegralGain, Some(_)) => ["duty/(rad·s)", "duty/(m·s)"],
            _ => self.kind.row().components[self.component].1,
        };
        if self.kind.is_of_joint() {
            robot.joints[self.target].kind.pick(revolute, prismatic)
        } else {
            revolute
        }
    }

    /// The value in SI units, or `None` where the robot has no place for it. A bound that the
    /// robot lacks is infinite.
    pub fn get(self, robot: &Articulation) -> Option<f64> {
        (self.kind.row().get)(robot, self.place())
    }

    /// Changes the value, where [`Self::get`] finds one. A link's tensor is scaled with its mass.
    pub fn set(self, robot: &mut Articulation, value: f64) {
        (self.kind.row().set)(robot, self.place(), value);
    }

    /// Makes the joint's drive a `NewtonActuator`, if only one of those holds this value.
    pub fn promote(self, robot: &mut Articulation) {
        if self.support(robot) == Support::AfterPromotion
            && let Some(actuator) = &mut robot.joints[self.target].actuator
        {
            (actuator.owner, actuator.explicit) = (Owner::NewtonActuator, true);
        }
    }

    /// Whether `robot`, with its engine and its actuators as they run, can hold a fitted value.
    pub fn support(self, robot: &Articulation) -> Support {
        match &self.kind.row().fitting {
            None => Support::Never("it is read and simulated, but not fitted", "author it"),
            Some(fitting) if self.get(robot).is_none() => match self.duty_motor_of(robot) {
                Some(_) if self.kind.is_threshold() => Support::Never(
                    "a duty motor takes no clamp on its effort",
                    "select actuator_max_current or actuator_duty_motor",
                ),
                _ => fitting.requires.lack(),
            },
            Some(fitting) => fitting.requires.support(robot, self.target),
        }
    }

    /// `scales` has an entry for each joint. `None` if the value cannot be fitted.
    pub fn prior(self, robot: &Articulation, scales: &[MotionScales]) -> Option<Prior> {
        let own = scales.get(self.target).copied().unwrap_or_default();
        Some((self.kind.row().fitting.as_ref()?.prior)(
            robot,
            self.place(),
            &own,
        ))
    }
}

impl Articulation {
    /// The same robot with the values of `fitted` that belong to the recordings and to no asset.
    pub fn as_recorded(&self, fitted: &Self) -> Self {
        let mut robot = self.clone();
        let kinds = ParameterType::ALL
            .iter()
            .filter(|kind| !kind.is_written() && kind.is_of_joint());
        for parameter in kinds.flat_map(|kind| kind.parameters(self)) {
            parameter.set(&mut robot, parameter.get(fitted).unwrap_or(0.0));
        }
        robot.setup.clone_from(&fitted.setup);
        robot
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_name_exactly_the_fittable_types_and_as_the_table_does() {
        for &kind in ParameterType::ALL {
            let read = serde_json::from_value(kind.row().name.into()).ok();
            assert_eq!(read, kind.row().fitting.as_ref().map(|_| kind), "{kind}");
        }
    }
}
