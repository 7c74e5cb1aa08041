//! The DC motor of a `NewtonActuator` whose output is a duty, and the prims that power it.

use std::sync::Arc;

use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Battery, DcSource, DutyLimits, DutyMotor, JointKind, Supply};
use crate::usd::stage::{Prim, Stage};
use crate::usd::units::Unit;

pub const MOTOR_API: &str = "NewtonDCMotorAPI";
pub const LIMITS_API: &str = "NewtonCurrentDutyClampingAPI";
pub const TORQUE_CONSTANT: &str = "newton:kt";
pub const RESISTANCE: &str = "newton:resistance";
pub const MAX_CURRENT: &str = "newton:maxCurrent";
const SUPPLY: &str = "newton:powerSupply";

/// What a number must be.
#[derive(Clone, Copy)]
enum Rule {
    Positive,
    NotNegative,
    /// Zero or more, or infinite.
    Bound,
    Share,
}

fn invalid<T>(prim: &Prim, message: impl Into<String>) -> Result<T> {
    Diagnostic::error(Code::InvalidValue, message)
        .prim(&prim.path)
        .remedy("correct the value, without which Newton refuses the asset too")
        .fail()
}

fn optional(prim: &Prim, name: &str, rule: Rule) -> Result<Option<f64>> {
    let Some(value) = prim.number(name) else {
        return Ok(None);
    };
    let (holds, words) = match rule {
        Rule::Positive => (value > 0.0 && value.is_finite(), "finite and above zero"),
        Rule::NotNegative => (value >= 0.0 && value.is_finite(), "finite and not negative"),
        Rule::Bound => (value >= 0.0, "zero or more"),
        Rule::Share => ((0.0..=1.0).contains(&value), "from 0 to 1"),
    };
    if !holds {
        return invalid(prim, format!("`{name}` is {value}, and must be {words}"));
    }
    Ok(Some(value))
}

fn required(prim: &Prim, name: &str) -> Result<f64> {
    optional(prim, name, Rule::Positive)?
        .map_or_else(|| invalid(prim, format!("`{name}` is not set")), Ok)
}

/// `None` for an actuator whose output is an effort.
///
/// Currents are in A. Volts and ohms scale as the stage's unit of energy does, so that the motor's
/// equations hold in any units.
pub fn motor(stage: &Stage, prim: &Prim, kind: JointKind) -> Result<Option<DutyMotor>> {
    match (
        prim.text("newton:outputSpace").unwrap_or("effort"),
        prim.has(MOTOR_API),
    ) {
        ("effort", false) if !prim.has(LIMITS_API) => return Ok(None),
        ("duty", true) => {}
        ("effort", _) => {
            return invalid(
                prim,
                "a motor or a duty clamp needs `newton:outputSpace` to be duty",
            );
        }
        ("duty", false) => {
            return invalid(
                prim,
                format!("`newton:outputSpace` is duty, which needs {MOTOR_API}"),
            );
        }
        (other, _) => {
            return invalid(
                prim,
                format!("`newton:outputSpace` is {other}, not effort or duty"),
            );
        }
    }
    let (effort, volt) = (
        stage.units().si(Unit::Effort, kind),
        stage.units().inertia(),
    );
    let supply = match prim.targets(SUPPLY) {
        [] => Supply::Fixed(required(prim, "newton:supplyVoltage")? * volt),
        [path] => match stage.prim(path) {
            Some(own) if own.type_name == "NewtonDCSource" => {
                Supply::Source(Arc::new(source(own, volt)?))
            }
            Some(own) if own.type_name == "NewtonBattery" => {
                Supply::Battery(Arc::new(battery(own, volt)?))
            }
            _ => {
                return invalid(
                    prim,
                    format!("`{SUPPLY}` names {path}, not a NewtonDCSource or NewtonBattery"),
                );
            }
        },
        _ => return invalid(prim, format!("`{SUPPLY}` names several prims")),
    };
    Ok(Some(DutyMotor {
        torque_constant: required(prim, TORQUE_CONSTANT)? * effort,
        resistance: required(prim, RESISTANCE)? * volt,
        supply,
        limits: if prim.has(LIMITS_API) {
            limits(prim, effort, volt)?
        } else {
            DutyLimits::NONE
        },
    }))
}

fn limits(prim: &Prim, effort: f64, volt: f64) -> Result<DutyLimits> {
    let estimate = |name, unit: f64| {
        optional(prim, name, Rule::Positive).map(|own| own.map(|value| value * unit))
    };
    let voltage = estimate("newton:voltageEstimate", volt)?;
    match (
        prim.text("newton:voltageSource").unwrap_or("input"),
        voltage,
    ) {
        ("input", None) | ("nominal", Some(_)) => {}
        _ => {
            let message = "`newton:voltageSource` must be nominal with `newton:voltageEstimate`, and input without it";
            return invalid(prim, message);
        }
    }
    let none = DutyLimits::NONE;
    Ok(DutyLimits {
        max_current: optional(prim, MAX_CURRENT, Rule::Bound)?
            .filter(|&own| own > 0.0)
            .unwrap_or(none.max_current),
        max_duty: optional(prim, "newton:maxDuty", Rule::Share)?.unwrap_or(none.max_duty),
        torque_constant: estimate("newton:ktEstimate", effort)?,
        resistance: estimate("newton:resistanceEstimate", volt)?,
        voltage,
        least_voltage: estimate("newton:minVoltageEstimate", volt)?.unwrap_or(none.least_voltage),
    })
}

fn source(prim: &Prim, volt: f64) -> Result<DcSource> {
    Ok(DcSource {
        path: prim.path.clone(),
        voltage: required(prim, "newton:nominalVoltage")? * volt,
        resistance: optional(prim, RESISTANCE, Rule::NotNegative)?.unwrap_or(0.0) * volt,
        time_constant: optional(prim, "newton:busTimeConstant", Rule::NotNegative)?.unwrap_or(0.0),
    })
}

fn battery(prim: &Prim, volt: f64) -> Result<Battery> {
    let number =
        |name, rule, default: f64| optional(prim, name, rule).map(|own| own.unwrap_or(default));
    let list = |name| prim.numbers(name).unwrap_or_default();
    let (resistances, times) = (
        list("newton:polarizationResistance"),
        list("newton:polarizationTimeConstant"),
    );
    let polarization: Vec<(f64, f64)> = resistances
        .iter()
        .zip(times)
        .map(|(own, &time)| (own * volt, time))
        .collect();
    let is_sound = |&(resistance, time): &(f64, f64)| {
        resistance >= 0.0 && time > 0.0 && (resistance + time).is_finite()
    };
    if resistances.len() != times.len() || !polarization.iter().all(is_sound) {
        return invalid(
            prim,
            "`newton:polarizationResistance` needs values of 0 or more, each with a time constant above 0",
        );
    }
    Ok(Battery {
        path: prim.path.clone(),
        capacity: required(prim, "newton:capacity")?,
        curve: voltage_curve(prim, volt)?,
        resistance: number(RESISTANCE, Rule::NotNegative, 0.0)? * volt,
        polarization,
        efficiency: number("newton:coulombicEfficiency", Rule::Share, 1.0)?,
        voltage_range: [
            number("newton:minVoltage", Rule::NotNegative, 0.0)? * volt,
            number("newton:maxVoltage", Rule::Bound, f64::INFINITY)? * volt,
        ],
        max_charge_current: number("newton:maxChargeCurrent", Rule::Bound, f64::INFINITY)?,
        charge: number("newton:initialStateOfCharge", Rule::Share, 1.0)?,
    })
}

fn voltage_curve(prim: &Prim, volt: f64) -> Result<Vec<(f64, f64)>> {
    let voltages = prim
        .numbers("newton:openCircuitVoltage")
        .unwrap_or_default();
    if voltages.len() < 2
        || !voltages.is_sorted()
        || !voltages.iter().all(|own| own.is_normal() && *own > 0.0)
    {
        return invalid(
            prim,
            "`newton:openCircuitVoltage` needs two or more voltages above zero that do not fall",
        );
    }
    let charges = match prim.numbers("newton:stateOfChargeBreakpoints") {
        Some(given) if !given.is_empty() => given.to_vec(),
        _ => (0..voltages.len())
            .map(|row| row as f64 / (voltages.len() - 1) as f64)
            .collect(),
    };
    if charges.len() != voltages.len()
        || !matches!(charges[..], [0.0, .., 1.0])
        || !charges.is_sorted_by(|a, b| a < b)
    {
        return invalid(
            prim,
            "`newton:stateOfChargeBreakpoints` must rise from 0 to 1, with one for each voltage",
        );
    }
    Ok(charges
        .into_iter()
        .zip(voltages.iter().map(|own| own * volt))
        .collect())
}
