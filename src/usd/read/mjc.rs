//! `MjcActuator` prims.

use crate::model::{Actuator, Bounds, ControlLaw, JointKind, Lag, LagKind, Owner};
use crate::usd::stage::Prim;
use crate::usd::units::{Unit, Units};

pub const TYPE: &str = "MjcActuator";
pub const TARGET: &str = "mjc:target";
pub const GAIN: &str = "mjc:gainPrm";
pub const BIAS: &str = "mjc:biasPrm";
pub const BIAS_TYPE: &str = "mjc:biasType";
pub const LAG_KIND: &str = "mjc:dynType";
pub const LAG_TIME: &str = "mjc:dynPrm";
pub const LAG_IS_EARLY: &str = "mjc:actEarly";
pub const FORCE_RANGE: &str = "mjc:forceRange";
pub const FORCE_LIMITED: &str = "mjc:forceLimited";
pub const CONTROL_RANGE: &str = "mjc:ctrlRange";
pub const CONTROL_LIMITED: &str = "mjc:ctrlLimited";
/// A joint's own cap on what its actuators apply.
pub const JOINT_RANGE: &str = "mjc:actuatorfrcrange";
pub const JOINT_LIMITED: &str = "mjc:actuatorfrclimited";

/// What a program must do for a servo with a lag.
pub const RESET_LAG: &str = "at each reset set MuJoCo's `act` to the first command; in Newton send its commands to `control.mujoco.ctrl`, not to the joint's target";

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
        (LAG_KIND, &["none", "filter", "filterexact", "integrator"]),
        ("mjc:gainType", &["fixed", "affine"]),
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
    if bias[1] > 0.0 || bias[2] > 0.0 && damping_ratio(prim).is_none() {
        return Err(
            "a positive term in `mjc:biasPrm`, other than a servo's damping ratio".to_owned(),
        );
    }

    let owner = if is_servo(prim) {
        Owner::MjcServo
    } else {
        Owner::MjcMotor
    };
    let mut actuator = Actuator::new(owner, &prim.path);
    let [stiffness, damping] =
        [bias[1], bias[2].min(0.0)].map(|term| 0.0 - term * transmission.gain());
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
    // A servo's commands are positions of the joint, whatever scale the control has.
    let command_unit = match owner {
        Owner::MjcMotor => units.si(Unit::Effort, kind),
        _ if gain != 0.0 => gain / -bias[1] * transmission.position,
        _ => transmission.position,
    };
    actuator.command_range = if owner == Owner::MjcServo && reach > 0.0 && reach.is_finite() {
        let middle = limits.low.midpoint(limits.high);
        Bounds {
            low: middle - reach,
            high: middle + reach,
        }
    } else {
        controls.scaled(command_unit)
    };
    actuator.lag = lag(prim, command_unit)?;
    if prim.text("mjc:gainType") == Some("affine") {
        let slope = |index| {
            prim.numbers(GAIN)
                .and_then(|own| own.get(index).copied())
                .unwrap_or(0.0)
        };
        actuator.gain_slopes =
            [1, 2].map(|index| slope(index) * transmission.gear / transmission.position);
    }
    if !actuator.gain_slopes.iter().all(|slope| slope.is_finite()) {
        return Err("a gain that is not finite".to_owned());
    }
    let integrates = actuator
        .lag
        .is_some_and(|lag| lag.kind == LagKind::Integrator);
    if owner == Owner::MjcServo && (integrates || actuator.gain_slopes != [0.0; 2]) {
        return Err(
            "a servo with an integrator or an affine gain, whose command is no position".to_owned(),
        );
    }
    Ok(actuator)
}

/// What a position servo has in the place of its damping, if that is a ratio.
pub fn damping_ratio(prim: &Prim) -> Option<f64> {
    let (gain, bias) = law(prim);
    (bias[2] > 0.0 && gain > 0.0 && gain == -bias[1]).then_some(bias[2])
}

/// `command_unit` is what a control of 1 commands, in SI units.
fn lag(prim: &Prim, command_unit: f64) -> Result<Option<Lag>, String> {
    let Some(kind) = prim.text(LAG_KIND).and_then(|token| token.parse().ok()) else {
        return Ok(None);
    };
    let time_constant = prim
        .numbers(LAG_TIME)
        .and_then(|own| own.first().copied())
        .unwrap_or(1.0);
    let is_sound = match kind {
        LagKind::Filter => time_constant > 0.0,
        LagKind::FilterExact => time_constant >= 0.0,
        LagKind::Integrator => true,
    };
    if !is_sound || time_constant.is_infinite() {
        return Err(format!("a lag whose `{LAG_TIME}` is {time_constant}"));
    }
    let lag = Lag {
        kind,
        time_constant,
        is_early: prim.flag(LAG_IS_EARLY) == Some(true),
        range: range(prim, "mjc:actRange", "mjc:actLimited").scaled(command_unit),
    };
    Ok(Some(lag).filter(|&lag| lag != Lag::NONE))
}
