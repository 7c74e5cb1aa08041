//! One coordinate of a robot. "Effort" is N·m on a revolute joint and N on a prismatic one.

use nalgebra::{Isometry3, Unit, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Actuator;
use super::bounds::Bounds;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JointKind {
    Revolute,
    Prismatic,
}

impl JointKind {
    /// Chooses between the rotational and the linear form of something.
    pub fn pick<T>(self, revolute: T, prismatic: T) -> T {
        match self {
            Self::Revolute => revolute,
            Self::Prismatic => prismatic,
        }
    }
}

/// How firmly a soft constraint holds as its violation grows: MuJoCo's `solimp`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Impedance {
    /// At zero violation, between 0 and 1.
    pub initial: f64,
    /// From `width` on, between 0 and 1.
    pub full: f64,
    /// rad or m.
    pub width: f64,
    /// Where the curve turns, as a share of `width`.
    pub midpoint: f64,
    pub power: u32,
}

/// A soft constraint's parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Softness {
    /// MuJoCo's `solref`: a time constant in s and a damping ratio or, when negative, a
    /// stiffness in 1/s² and a damping in 1/s.
    pub reference: [f64; 2],
    pub impedance: Impedance,
}

impl Default for Softness {
    fn default() -> Self {
        Self {
            reference: [0.02, 1.0],
            impedance: Impedance {
                initial: 0.9,
                full: 0.95,
                width: 0.001,
                midpoint: 0.5,
                power: 2,
            },
        }
    }
}

impl Softness {
    /// For friction, s: a joint that should stick moves at this times the acceleration that its
    /// load would give it.
    pub fn creep(&self) -> f64 {
        let [initial, full] =
            [self.impedance.initial, self.impedance.full].map(|d| d.clamp(1e-4, 0.9999));
        let damping = if self.reference[0] > 0.0 {
            2.0 / self.reference[0]
        } else {
            -self.reference[1]
        };
        (1.0 - initial) / initial * full / damping
    }

    /// Changes the time constant and the impedance by like shares, until the creep is as given.
    /// MuJoCo takes no time constant below two of its steps, which are `timestep` s.
    pub fn set_creep(&mut self, creep: f64, timestep: f64) {
        let factor = creep / self.creep();
        if self.reference[0] > 0.0 {
            let shortest = (2.0 * timestep).min(self.reference[0]);
            self.reference[0] = (self.reference[0] * factor.sqrt()).max(shortest);
        }
        // The creep is nearly proportional to 1 − impedance, so this converges within a few rounds.
        for _ in 0..12 {
            let (factor, law) = (creep / self.creep(), self.impedance);
            let odds = factor * (1.0 - law.initial) / law.initial;
            let initial = (1.0 / (1.0 + odds)).clamp(0.5, 0.9999);
            let full = 1.0 - (1.0 - law.full) * (1.0 - initial) / (1.0 - law.initial).max(1e-4);
            (self.impedance.initial, self.impedance.full) = (initial, full.clamp(0.5, 0.9999));
        }
    }
}

/// Newton's way to state a limit's softness; it replaces [`Softness::reference`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LimitSpring {
    /// Effort per rad or m.
    pub stiffness: f64,
    /// Effort·s per rad or m.
    pub damping: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Joint {
    /// Unique in the robot: the prim's name, or as much of its path as it takes. A joint with
    /// several free axes has one entry for each, named `prim:axis`.
    pub name: String,
    pub path: String,
    /// Which of the prim's axes this is, as its schemas name it: `angular`, `linear`, `rotX`, ….
    pub axis_name: &'static str,
    pub kind: JointKind,
    /// In the joint frame, pointing the way that the coordinate grows.
    pub axis: Unit<Vector3<f64>>,
    /// rad or m.
    pub limits: Bounds,
    /// The distance from a limit at which it starts to act, rad or m.
    pub limit_margin: f64,
    pub limit_softness: Softness,
    pub limit_spring: Option<LimitSpring>,
    /// rad/s or m/s; infinite when the asset gives none. Only PhysX enforces it.
    pub velocity_limit: f64,
    /// kg·m² or kg.
    pub armature: f64,
    /// Coulomb friction while sliding, effort.
    pub friction: f64,
    /// Breakaway effort. Only PhysX holds one apart from `friction`.
    pub static_friction: f64,
    /// PhysX's legacy friction, a ratio to the load that the joint carries.
    pub load_friction: f64,
    pub friction_softness: Softness,
    /// Passive damping, effort·s per rad or m.
    pub viscous_friction: f64,
    /// Passive spring, effort per rad or m.
    pub spring_stiffness: f64,
    /// Where the passive spring is slack, rad or m.
    pub spring_rest: f64,
    /// What a recording's encoder reads where the position is zero, rad or m. Never in an asset.
    pub encoder_offset: f64,
    /// The play between the joint and a recording's encoder, rad or m. Never in an asset.
    pub backlash: f64,
    /// What a recording's effort sensor reads at zero effort. Never in an asset.
    pub sensor_offset: f64,
    /// Coulomb friction between that sensor and the link, effort. Never in an asset.
    pub sensor_friction: f64,
    /// The joint's one control owner.
    pub actuator: Option<Actuator>,
}

impl Joint {
    /// A free joint without limits, friction or control.
    pub fn new(path: &str, kind: JointKind, axis: Unit<Vector3<f64>>) -> Self {
        Self {
            name: path.rsplit('/').next().unwrap_or(path).to_owned(),
            path: path.to_owned(),
            axis_name: kind.pick("angular", "linear"),
            kind,
            axis,
            limits: Bounds::NONE,
            limit_margin: 0.0,
            limit_softness: Softness::default(),
            limit_spring: None,
            velocity_limit: f64::INFINITY,
            armature: 0.0,
            friction: 0.0,
            static_friction: 0.0,
            load_friction: 0.0,
            friction_softness: Softness::default(),
            viscous_friction: 0.0,
            spring_stiffness: 0.0,
            spring_rest: 0.0,
            encoder_offset: 0.0,
            backlash: 0.0,
            sensor_offset: 0.0,
            sensor_friction: 0.0,
            actuator: None,
        }
    }

    /// The displacement that this coordinate makes at `position`, in the joint frame.
    pub fn motion(&self, position: f64) -> Isometry3<f64> {
        let along = self.axis.into_inner() * position;
        match self.kind {
            JointKind::Revolute => Isometry3::rotation(along),
            JointKind::Prismatic => along.into(),
        }
    }

    /// Where the joint is held when no recording says: zero, or the nearest limit.
    pub fn resting_position(&self) -> f64 {
        self.limits.clamp(0.0)
    }
}
