//! Stage units and degrees.

use crate::model::JointKind;

/// What one of the stage's units is in SI.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Units {
    /// m.
    pub length: f64,
    /// kg.
    pub mass: f64,
}

/// The unit of a joint's attribute. On a prismatic joint, every angle is a length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Ratio,
    Effort,
    Inertia,
    /// Also degrees per second.
    Degrees,
    Radians,
    /// Also effort·s per degree.
    EffortPerDegree,
    EffortPerRadian,
}

impl Units {
    /// kg·m², which is also the unit of torque and of energy.
    pub fn inertia(self) -> f64 {
        self.mass * self.length * self.length
    }

    /// kg/m³.
    pub fn density(self) -> f64 {
        self.mass / self.length.powi(3)
    }

    /// The factor from an authored value to SI.
    pub fn si(self, unit: Unit, kind: JointKind) -> f64 {
        let effort = kind.pick(self.inertia(), self.mass * self.length);
        let degree = kind.pick(1f64.to_radians(), self.length);
        let radian = kind.pick(1.0, self.length);
        match unit {
            Unit::Ratio => 1.0,
            Unit::Effort => effort,
            Unit::Inertia => kind.pick(self.inertia(), self.mass),
            Unit::Degrees => degree,
            Unit::Radians => radian,
            Unit::EffortPerDegree => effort / degree,
            Unit::EffortPerRadian => effort / radian,
        }
    }
}
