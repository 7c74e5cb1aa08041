//! `NewtonActuator` prims. Their angles are in radians.

use super::motors;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Actuator, Bounds, Clamp, ControlLaw, Integral, JointKind, Owner, Pd};
use crate::usd::stage::{Prim, Stage};
use crate::usd::units::{Unit, Units};

pub const TYPE: &str = "NewtonActuator";
pub const TARGETS: &str = "newton:targets";

pub const PD_API: &str = "NewtonPDControlAPI";
pub const PID_API: &str = "NewtonPIDControlAPI";
const NEURAL_API: &str = "NewtonNeuralControlAPI";
pub const DELAY_API: &str = "NewtonActuatorDelayAPI";
pub const MAX_EFFORT_API: &str = "NewtonMaxEffortClampingAPI";
/// The spelling that is written, then the newer one.
pub const MOTOR_APIS: [&str; 2] = ["NewtonDCMotorClampingAPI", "NewtonEffortSpeedClampingAPI"];
pub const BY_POSITION_API: &str = "NewtonPositionBasedClampingAPI";
const MARKER_APIS: [&str; 3] = [
    "NewtonActuatorMotorBaseAPI",
    "NewtonActuatorControlBaseAPI",
    "NewtonActuatorClampingBaseAPI",
];

/// A scalar attribute of the actuator.
#[derive(Clone, Copy)]
pub struct Term {
    pub name: &'static str,
    pub unit: Unit,
    pub default: f64,
    /// It counts when one of these is applied.
    pub schemas: &'static [&'static str],
}

const fn term(
    name: &'static str,
    unit: Unit,
    default: f64,
    schemas: &'static [&'static str],
) -> Term {
    Term {
        name,
        unit,
        default,
        schemas,
    }
}

const NO_LIMIT: f64 = f64::INFINITY;
pub const KP: Term = term("newton:kp", Unit::EffortPerRadian, 0.0, &[PD_API, PID_API]);
pub const KD: Term = term("newton:kd", Unit::EffortPerRadian, 0.0, &[PD_API, PID_API]);
pub const KI: Term = term("newton:ki", Unit::EffortPerRadian, 0.0, &[PID_API]);
pub const INTEGRAL_MAX: Term = term("newton:integralMax", Unit::Radians, NO_LIMIT, &[PID_API]);
pub const CONSTANT: Term = term("newton:constEffort", Unit::Effort, 0.0, &[PD_API, PID_API]);
/// The newer name of [`CONSTANT`], which wins.
pub const BIAS: Term = term("newton:bias", Unit::Effort, 0.0, &[PD_API, PID_API]);
pub const DELAY: Term = term("newton:delaySteps", Unit::Ratio, 1.0, &[DELAY_API]);
pub const MAX_EFFORT: Term = term(
    "newton:maxEffort",
    Unit::Effort,
    NO_LIMIT,
    &[MAX_EFFORT_API],
);
pub const STALL_EFFORT: Term = term(
    "newton:saturationEffort",
    Unit::Effort,
    NO_LIMIT,
    &MOTOR_APIS,
);
pub const FREE_SPEED: Term = term("newton:velocityLimit", Unit::Radians, NO_LIMIT, &MOTOR_APIS);
pub const MOTOR_EFFORT: Term = term("newton:maxMotorEffort", Unit::Effort, NO_LIMIT, &MOTOR_APIS);
pub const TERMS: [Term; 11] = [
    KP,
    KD,
    KI,
    INTEGRAL_MAX,
    CONSTANT,
    BIAS,
    DELAY,
    MAX_EFFORT,
    STALL_EFFORT,
    FREE_SPEED,
    MOTOR_EFFORT,
];

const MAX_DELAY_STEPS: f64 = 100_000.0;

impl Term {
    /// The factor from an authored value to SI. A duty takes the place of an effort, and has no unit.
    pub fn si(self, units: Units, kind: JointKind, gives_duty: bool) -> f64 {
        match self.unit {
            Unit::Effort if gives_duty => 1.0,
            Unit::EffortPerRadian if gives_duty => 1.0 / units.si(Unit::Radians, kind),
            unit => units.si(unit, kind),
        }
    }

    pub fn is_live(self, prim: &Prim) -> bool {
        self.schemas.iter().any(|schema| prim.has(schema))
    }
}

fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Diagnostic::error(Code::InvalidValue, message)
        .remedy("correct the actuator")
        .fail()
}

fn check_schemas(prim: &Prim) -> Result<()> {
    let is_known = |schema: &str| {
        TERMS.iter().any(|term| term.schemas.contains(&schema))
            || [
                NEURAL_API,
                BY_POSITION_API,
                motors::MOTOR_API,
                motors::LIMITS_API,
            ]
            .contains(&schema)
            || MARKER_APIS.contains(&schema)
    };
    let schemas = prim.schemas.iter().map(String::as_str);
    let unknown: Vec<&str> = schemas
        .filter(|s| s.starts_with("Newton") && !is_known(s))
        .collect();
    if !unknown.is_empty() {
        let message = format!("cannot simulate an actuator with {}", unknown.join(", "));
        return Diagnostic::error(Code::Unsupported, message)
            .remedy("remove that, or leave the actuator out with --actuator-runtime implicit_drive")
            .fail();
    }
    match [PD_API, PID_API, NEURAL_API]
        .iter()
        .filter(|law| prim.has(law))
        .count()
    {
        1 => Ok(()),
        laws => invalid(format!(
            "it has {laws} control schemas, and needs one of {PD_API}, {PID_API} and {NEURAL_API}"
        )),
    }
}

pub fn actuator(stage: &Stage, prim: &Prim, kind: JointKind) -> Result<Actuator> {
    check_schemas(prim)?;
    let (units, motor) = (stage.units(), motors::motor(stage, prim, kind)?);
    let read = |term: Term| {
        let value = prim.number(term.name).unwrap_or(term.default);
        let signed = [CONSTANT.name, BIAS.name].contains(&term.name);
        if !term.is_live(prim) {
            Ok(if term.default == NO_LIMIT {
                NO_LIMIT
            } else {
                0.0
            })
        } else if value < 0.0 && !signed || value.is_infinite() && value != term.default {
            invalid(format!("`{}` is {value}", term.name))
        } else {
            Ok(value * term.si(units, kind, motor.is_some()))
        }
    };
    if read(DELAY)? > MAX_DELAY_STEPS {
        return invalid(format!("`{}` is more than {MAX_DELAY_STEPS}", DELAY.name));
    }
    let pd = Pd {
        stiffness: read(KP)?,
        damping: read(KD)?,
    };
    let integral = Integral {
        gain: read(KI)?,
        limit: read(INTEGRAL_MAX)?,
    };
    let mut actuator = Actuator {
        law: ControlLaw::pid(pd, integral),
        constant_effort: read(prim.number(BIAS.name).map_or(CONSTANT, |_| BIAS))?,
        effort_range: Bounds::symmetric(read(MAX_EFFORT)?),
        delay_steps: read(DELAY)? as u32,
        ..Actuator::new(Owner::NewtonActuator, &prim.path)
    };
    if prim.has(NEURAL_API) {
        let network = prim.network.clone();
        actuator.law = ControlLaw::Network(
            network.unwrap_or_else(|| invalid("`newton:modelPath` is not set"))?,
        );
    }

    // Without its schema the range stays first, where a layer that adds it would put it.
    if prim.has(MAX_EFFORT_API) || motor.is_some() {
        actuator.clamps.clear();
    }
    for schema in prim.schemas.iter().map(String::as_str) {
        actuator.clamps.push(match schema {
            MAX_EFFORT_API => Clamp::Range,
            BY_POSITION_API => Clamp::ByPosition(effort_table(prim, kind, units)?),
            _ if MOTOR_APIS.contains(&schema) => {
                dc_motor(read(STALL_EFFORT)?, read(FREE_SPEED)?, read(MOTOR_EFFORT)?)?
            }
            _ => continue,
        });
    }
    if motor.is_some() && !actuator.clamps.is_empty() {
        return invalid(format!(
            "a motor takes no clamp on its effort, only {}",
            motors::LIMITS_API
        ));
    }
    actuator.motor = motor;
    Ok(actuator)
}

fn dc_motor(stall_effort: f64, free_speed: f64, max_effort: f64) -> Result<Clamp> {
    if free_speed == 0.0
        || stall_effort == 0.0
        || free_speed.is_finite() && stall_effort.is_infinite()
    {
        let (speed, effort) = (FREE_SPEED.name, STALL_EFFORT.name);
        return invalid(format!(
            "`{speed}` must be above zero, with a positive, finite {effort}"
        ));
    }
    Ok(Clamp::DcMotor {
        stall_effort,
        free_speed,
        max_effort,
    })
}

fn effort_table(prim: &Prim, kind: JointKind, units: Units) -> Result<Vec<(f64, f64)>> {
    let positions = prim.numbers("newton:lookupPositions").unwrap_or_default();
    let efforts = prim.numbers("newton:lookupEfforts").unwrap_or_default();
    let sound = !positions.is_empty()
        && positions.len() == efforts.len()
        && positions.is_sorted()
        && positions.iter().chain(efforts).all(|x| x.is_finite())
        && efforts.iter().all(|&effort| effort >= 0.0);
    if !sound {
        return invalid("`newton:lookupPositions` must ascend, each with an effort of 0 or more");
    }
    let (position, effort) = (units.si(Unit::Radians, kind), units.si(Unit::Effort, kind));
    Ok((positions.iter().zip(efforts))
        .map(|(q, limit)| (q * position, limit * effort))
        .collect())
}
