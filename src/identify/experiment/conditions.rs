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
            contact: self.contact.or(general.contact),
        }
    }
}

impl Payload {
    /// The link, and the load in its frame.
    pub(super) fn on(&self, robot: &Articulation) -> Result<(usize, Inertia)> {
        let names = |link: &Link| link.name == self.link || link.path == self.link;
        let Some(link) = robot.links.iter().position(names) else {
            let names = name_list(robot.links.iter().map(|link| &link.name));
            return Diagnostic::error(Code::Payload, format!("no link is named `{}`", self.link))
                .remedy(format!("put the payload on one of: {names}"))
                .fail();
        };
        if !(self.mass >= 0.0 && self.position.iter().sum::<f64>().is_finite()) {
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
