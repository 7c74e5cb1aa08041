//! `MjcActuator` prims.

use crate::model::{Actuator, Bounds, ControlLaw, JointKind, Owner};
use crate::usd::stage::Prim;
use crate::usd::units::{Unit, Units};

pub const TYPE: &str = "MjcActuator";
pub const TARGET: &str = "mjc:target";
pub const GAIN: &str = "mjc:gainPrm";
pub const BIAS: &str = "mjc:biasPrm";
pub const BIAS_TYPE: &str = "mjc:biasType";
pub const FORCE_RANGE: &str = "mjc:forceRange";
pub const FORCE_LIMITED: &str = "mjc:forceLimited";
pub const CONTROL_RANGE: &str = "mjc:ctrlRange";
pub const CONTROL_LIMITED: &str = "mjc:ctrlLimited";
/// A joint's own cap on what its actuators apply.
pub const JOINT_RANGE: &str = "mjc:actuatorfrcrange";
pub const JOINT_LIMITED: &str = "mjc:actuatorfrclimited";

pub const SCENE_API: &str = "MjcSceneAPI";
pub const INTEGRATOR: &str = "mjc:option:integrator";
pub const SIMULATED_INTEGRATOR: &str = "implicitfast";

pub const JOINT_API: &str = "MjcJointAPI";
pub const SPRING_REST: &str = "mjc:springref";
pub const FRICTION_REFERENCE: &str = "mjc:solreffriction";
pub const FRICTION_IMPEDANCE: &str = "mjc:solimpfriction";

/// The unit of a joint's `mjc:` positions, which the scene chooses.
pub fn angle_unit(scene: Option<&Prim>) -> Unit {
    match scene.and_then(|scene| scene.text("mjc:compiler:angle")) {
        Some("radian") => Unit::Radians,
        _ => Unit::Degrees,
    }
}

/// A pair `name:min`, `name:max`, each zero by default, and its switch.
pub fn range(prim: &Prim, name: &str, switch: &str) -> Bounds {
    let [low, high] =
        ["min", "max"].map(|end| prim.number(&format!("{name}:{end}")).unwrap_or(0.0));
    if low < high && prim.text(switch) != Some("false") {
        Bounds { low, high }
    } else {
        Bounds::NONE
    }
}

/// A joint's own cap on what its actuators apply, in SI units.
pub fn joint_cap(joint: &Prim, kind: JointKind, units: Units) -> Bounds {
    range(joint, JOINT_RANGE, JOINT_LIMITED).scaled(units.si(Unit::Effort, kind))
}

/// An actuator's force range, in SI units at the joint.
pub fn effort_range(actuator: &Prim, kind: JointKind, units: Units) -> Bounds {
    let transmission = Transmission::of(Some(actuator), kind, units);
    range(actuator, FORCE_RANGE, FORCE_LIMITED).scaled(transmission.effort)
}

/// The factors from an actuator's own force and length to SI values at the joint.
#[derive(Clone, Copy)]
pub struct Transmission {
    pub gear: f64,
    pub effort: f64,
    pub position: f64,
}

impl Transmission {
    /// A tendon counts as revolute: its length has no unit, and its effort is an energy.
    pub fn of(prim: Option<&Prim>, kind: JointKind, units: Units) -> Self {
        let gear = prim.and_then(|prim| prim.numbers("mjc:gear")?.first().copied());
        let gear = gear.unwrap_or(1.0);
        Self {
            gear,
            effort: units.si(Unit::Effort, kind) * gear,
            position: units.si(Unit::Radians, kind) / gear,
        }
    }

    pub fn gain(self) -> f64 {
        self.effort / self.position
    }
}

/// `force = gain·control + bias[0] + bias[1]·length + bias[2]·speed`.
pub fn law(prim: &Prim) -> (f64, [f64; 3]) {
    let entry = |name, index: usize| prim.numbers(name)?.get(index).copied();
    let affine = prim.text(BIAS_TYPE) == Some("affine");
    let bias = [0, 1, 2].map(|index| entry(BIAS, index).filter(|_| affine).unwrap_or(0.0));
    (entry(GAIN, 0).unwrap_or(1.0), bias)
}

pub fn is_servo(prim: &Prim) -> bool {
    let (gain, bias) = law(prim);
    bias[1] < 0.0 || gain == 0.0
}

/// The error completes "cannot simulate …".
pub fn actuator(
    prim: &Prim,
    kind: JointKind,
    limits: Bounds,
    units: Units,
) -> Result<Actuator, String> {
    let plain: [(&str, &[&str]); 3] = [
        ("mjc:dynType", &["none"]),
        ("mjc:gainType", &["fixed"]),
        (BIAS_TYPE, &["none", "affine"]),
    ];
    for (name, known) in plain {
        if let Some(other) = prim.text(name).filter(|token| !known.contains(token)) {
            return Err(format!("an actuator whose `{name}` is {other}"));
        }
    }
    let (gain, bias) = law(prim);
    let transmission = Transmission::of(Some(prim), kind, units);
    if !transmission.gear.is_normal() || !(gain + bias.iter().sum::<f64>()).is_finite() {
        return Err("a zero `mjc:gear`, or a gain that is not finite".to_owned());
    }
    if bias[1] > 0.0 || bias[2] > 0.0 {
        return Err("a positive term in `mjc:biasPrm`, such as a damping ratio".to_owned());
    }

    let owner = if is_servo(prim) {
        Owner::MjcServo
    } else {
        Owner::MjcMotor
    };
    let mut actuator = Actuator::new(owner, &prim.path);
    let [stiffness, damping] = [bias[1], bias[2]].map(|term| 0.0 - term * transmission.gain());
    actuator.law = if owner == Owner::MjcMotor {
        ControlLaw::Motor {
            gain: gain * transmission.gear,
            damping,
        }
    } else {
        ControlLaw::pd(stiffness, damping)
    };
    actuator.constant_effort = bias[0] * transmission.effort + 0.0;
    actuator.effort_range = effort_range(prim, kind, units);
    let controls = range(prim, CONTROL_RANGE, CONTROL_LIMITED);
    let reach = (limits.high - limits.low) / 2.0 * prim.number("mjc:inheritRange").unwrap_or(0.0);
    actuator.command_range = if owner == Owner::MjcMotor {
        controls.scaled(units.si(Unit::Effort, kind))
    } else if reach > 0.0 && reach.is_finite() {
        let middle = limits.low.midpoint(limits.high);
        Bounds {
            low: middle - reach,
            high: middle + reach,
        }
    } else if gain != 0.0 {
        // Commands are positions of the joint, whatever scale the control has.
        controls.scaled(gain / -bias[1] * transmission.position)
    } else {
        controls.scaled(transmission.position)
    };
    Ok(actuator)
}
