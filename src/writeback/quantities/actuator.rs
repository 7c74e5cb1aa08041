//! An actuator's values.

use super::element::{Element, Kind, Value, range};
use crate::model::ParameterType::*;
use crate::model::{Actuator, Clamp, JointKind, Lag, Owner, Supply};

pub fn actuator(actuator: &Actuator, driven: &Element, kind: JointKind) -> Element {
    let unit = |revolute, prismatic| kind.pick(revolute, prismatic);
    let (mut order, mut motor, mut table) = (Vec::new(), Vec::new(), Vec::new());
    for clamp in &actuator.clamps {
        match clamp {
            Clamp::Range if actuator.effort_range.is_limited() => order.push("range"),
            Clamp::Range => {}
            Clamp::DcMotor {
                stall_effort,
                free_speed,
                max_effort,
            } => {
                order.push("dc_motor");
                motor.extend([stall_effort, free_speed, max_effort]);
            }
            Clamp::ByPosition(rows) => {
                order.push("by_position");
                table.extend(
                    rows.iter()
                        .flat_map(|&(position, effort)| [position, effort]),
                );
            }
        }
    }
    let (effort, law) = (unit("N·m", "N"), actuator.law.linearisation());
    let network = actuator.network().map(|network| {
        let hash = crate::hashes::sha256(format!("{network:?}").as_bytes());
        format!("weights {}", &hash[..12])
    });
    let mut element = Element::new(Kind::Actuator, &driven.name, &actuator.path)
        .component(JointStiffness.first(), kind, law.stiffness)
        .component(JointDamping.first(), kind, law.damping)
        .component(JointIntegralGain.first(), kind, law.integral_gain)
        .number("constant_effort", effort, actuator.constant_effort)
        .number("command_gain", effort, actuator.command_gain())
        .with("command_range", "", range(actuator.command_range))
        .with("effort_range", effort, range(actuator.effort_range))
        .standing_for(vec![ActuatorMaxEffort.first()])
        .parameter(ActuatorDcMotor, kind, Value::List(motor))
        .with("effort_by_position", "", Value::List(table))
        .number("delay_steps", "", f64::from(actuator.delay_steps))
        .standing_for(vec![ActuatorCommandDelaySeconds.first()])
        .text("network", network.as_deref().unwrap_or("none"))
        .text(
            "runtime",
            if actuator.explicit {
                "explicit"
            } else {
                "implicit"
            },
        )
        .text(
            "drive_type",
            if actuator.per_inertia {
                "acceleration"
            } else {
                "force"
            },
        );
    if actuator.integral_gain() != 0.0 {
        element = element.number(
            "integral_limit",
            unit("rad·s", "m·s"),
            actuator.integral_limit(),
        );
    }
    if order.len() > 1 {
        element = element.text("clamp_order", order.join(", "));
    }
    element = with_parts(element, actuator, kind);
    element.anchor = driven.anchor.clone();
    element.is_idle = !actuator.follows_position()
        && actuator.owner != Owner::MjcMotor
        && actuator.damping() == 0.0
        && actuator.constant_effort == 0.0;
    element
}

/// An actuator's lag, envelope and motor.
fn with_parts(mut element: Element, actuator: &Actuator, kind: JointKind) -> Element {
    let form = actuator.lag.map(|lag| {
        format!(
            "{}{}",
            <&str>::from(lag.kind),
            if lag.is_early { ", early" } else { "" }
        )
    });
    let lag = actuator.lag.unwrap_or(Lag::NONE);
    let envelope = actuator
        .envelope
        .map(|own| vec![own.max_speed, own.gradient, own.resistance]);
    element = element
        .component(ActuatorCommandLagSeconds.first(), kind, lag.time_constant)
        .text("lag_form", form.as_deref().unwrap_or("none"))
        .with("lag_range", "", range(lag.range))
        .with("gain_slopes", "", Value::List(actuator.gain_slopes.into()))
        .with("envelope", "", Value::List(envelope.unwrap_or_default()))
        .text(
            "output",
            if actuator.motor.is_some() {
                "duty"
            } else {
                "effort"
            },
        );
    let Some(motor) = &actuator.motor else {
        return element;
    };
    let in_duty = [
        kind.pick("duty/rad", "duty/m"),
        kind.pick("duty·s/rad", "duty·s/m"),
        kind.pick("duty/(rad·s)", "duty/(m·s)"),
        "duty",
    ];
    // The terms of the law come first.
    for (term, unit) in element.quantities.iter_mut().zip(in_duty) {
        term.unit = unit;
    }
    let limits = motor.limits;
    let estimates =
        [limits.torque_constant, limits.resistance, limits.voltage].map(|own| own.unwrap_or(0.0));
    element = element
        .component(ActuatorDutyMotor.first(), kind, motor.stall_effort())
        .component(ActuatorDutyMotor.component(1), kind, motor.back_emf())
        .component(ActuatorMaxCurrent.first(), kind, limits.max_current)
        .number("max_duty", "", limits.max_duty)
        .with(
            "firmware_estimates",
            "",
            Value::List([&estimates[..], &[limits.least_voltage]].concat()),
        )
        .number("supply_voltage", "V", motor.supply.voltage())
        .text(
            "supply",
            motor
                .supply
                .path()
                .and_then(|path| path.rsplit('/').next())
                .unwrap_or("fixed"),
        );
    match &motor.supply {
        Supply::Fixed(_) => element,
        Supply::Source(own) => element
            .number("supply_resistance", "Ω", own.resistance)
            .number("supply_time_constant", "s", own.time_constant),
        Supply::Battery(own) => {
            let pairs =
                |rows: &[(f64, f64)]| Value::List(rows.iter().flat_map(|&(a, b)| [a, b]).collect());
            element
                .number("supply_resistance", "Ω", own.resistance)
                .number("battery_capacity", "A·s", own.capacity)
                .number("battery_charge", "", own.charge)
                .with("battery_curve", "", pairs(&own.curve))
                .with("battery_polarization", "", pairs(&own.polarization))
                .number("battery_efficiency", "", own.efficiency)
                .with(
                    "battery_voltage_range",
                    "V",
                    Value::List(own.voltage_range.into()),
                )
                .number("battery_max_charge_current", "A", own.max_charge_current)
        }
    }
}
