//! What a user declares of how a recording was made.

use nalgebra::{Matrix3, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::model::{Articulation, DeclaredGains, Feedforward, Inertia, Link, TorqueSemantics};

/// What belongs to a recording and not to the asset. It applies to the untuned and the tuned
/// robot alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Conditions {
    /// The gains in force. They are written, as a drive, only where the asset has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gains: Vec<DeclaredGains>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub feedforward: Option<Feedforward>,
    /// m/s², in the frame of the robot's base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gravity: Option<[f64; 3]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub payloads: Vec<Payload>,
    /// What recorded efforts mean. They are not used without it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub torque_semantics: Option<TorqueSemantics>,
    /// Commands to motors are efforts, however much they look like positions.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub effort_commands: bool,
    /// The base stood still, whatever an IMU or a tracker says of it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fixed_base: bool,
    /// Where the accelerometer is, m, in the frame of the link that it is recorded for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imu_position: Option<[f64; 3]>,
    /// The name or prim path of the link that ropes or a clamp held, if that was not the base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_by: Option<String>,
    /// Whether the robot touches the stage's surfaces. By default the recipe decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contact: Option<bool>,
}

/// A point mass that a link carried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Payload {
    /// The link's name or prim path.
    pub link: String,
    /// kg.
    pub mass: f64,
    /// m, in the link's frame.
    #[serde(default)]
    pub position: [f64; 3],
}

impl Conditions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These, with what `general` says of everything that they leave open.
    pub fn over(&self, general: &Self) -> Self {
        Self {
            gains: [&general.gains[..], &self.gains].concat(),
            feedforward: self.feedforward.or(general.feedforward),
            gravity: self.gravity.or(general.gravity),
            payloads: [&general.payloads[..], &self.payloads].concat(),
            torque_semantics: self.torque_semantics.or(general.torque_semantics),
            effort_commands: self.effort_commands || general.effort_commands,
            fixed_base: self.fixed_base || general.fixed_base,
            imu_position: self.imu_position.or(general.imu_position),
            held_by: self.held_by.clone().or(general.held_by.clone()),
            contact: self.contact.or(general.contact),
        }
    }
}

/// By its name or its prim path.
pub fn link_named(robot: &Articulation, name: &str) -> Option<usize> {
    let is_it = |link: &Link| link.name == name || link.path == name;
    robot.links.iter().position(is_it)
}

impl Payload {
    /// The link, and the load in its frame.
    pub(super) fn on(&self, robot: &Articulation) -> Result<(usize, Inertia)> {
        let Some(link) = link_named(robot, &self.link) else {
            let names = name_list(robot.links.iter().map(|link| &link.name));
            return Diagnostic::error(Code::Payload, format!("no link is named `{}`", self.link))
                .remedy(format!("put the payload on one of: {names}"))
                .fail();
        };
        if !(self.mass >= 0.0 && (self.mass + self.position.iter().sum::<f64>()).is_finite()) {
            return Diagnostic::error(
                Code::Payload,
                format!("the payload on `{}` is impossible", self.link),
            )
            .remedy("give a mass of zero or more in kg, and a position in m")
            .fail();
        }
        let point = Inertia {
            mass: self.mass,
            com: self.position.into(),
            tensor: Matrix3::zeros(),
        };
        Ok((link, point))
    }
}

/// Says of each declared load what the robot cannot feel of it.
pub fn payload_findings(robot: &Articulation, payloads: &[(usize, Inertia)]) -> Vec<Diagnostic> {
    let finding = |&(index, _): &(usize, Inertia)| {
        let link = &robot.links[index];
        let (problem, remedy) = if !robot.link_can_move(index) {
            (
                "has no effect: no joint moves that link",
                "name the link that carried it",
            )
        } else if link.gravity_scale != 1.0 {
            (
                "adds inertia, but the asset takes gravity off that link, and so off the load",
                "turn gravity on for the link, and pass --feedforward gravity if firmware holds it up",
            )
        } else {
            return None;
        };
        let message = format!("the payload on {} {problem}", link.name);
        Some(
            Diagnostic::warning(Code::Payload, message)
                .prim(&link.path)
                .remedy(remedy),
        )
    };
    payloads.iter().filter_map(finding).collect()
}

/// m/s², world frame.
pub fn declared_gravity(
    robot: &Articulation,
    conditions: &Conditions,
) -> Result<Option<Vector3<f64>>> {
    match conditions.gravity.map(Vector3::from) {
        Some(gravity) if !gravity.norm().is_finite() => {
            Diagnostic::error(Code::Gravity, "gravity is not finite")
                .remedy("give three numbers in m/s², as in --gravity 0,0,-9.81")
                .fail()
        }
        gravity => Ok(gravity.map(|gravity| robot.base_rotation() * gravity)),
    }
}
