//! Refuses datasets whose values cannot be radians, which LeRobot does not say of them.

use std::f64::consts::TAU;

use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::model::JointKind;
use crate::signal::extremes;
use crate::telemetry::mapping::{Mapping, ServoFamily};
use crate::telemetry::names::{folded, suggest_mapping, yaml_name};
use crate::telemetry::normalize::joints::NamedJoint;
use crate::telemetry::raw::{RawRecording, Signal};
use crate::telemetry::units::Unit;

/// Robots whose drivers give degrees or shares of travel.
const SERVO_ROBOTS: [&str; 8] = [
    "so100",
    "so101",
    "sofollower",
    "koch",
    "moss",
    "lekiwi",
    "hopejr",
    "omx",
];

/// Robots whose drivers give degrees.
const DEGREE_ROBOTS: [&str; 3] = ["openarmfollower", "rebotb601", "yamfollower"];

fn is_one_of(robots: &[&str], robot_type: &str) -> bool {
    robots
        .iter()
        .any(|robot| folded(robot_type).contains(robot))
}

/// A calibration file does not say what servos it is of.
pub fn servo_family(robot_type: &str, mapping: &Mapping) -> ServoFamily {
    match mapping.servo_family {
        Some(family) => family,
        None if is_one_of(&["koch", "omx"], robot_type) => ServoFamily::Dynamixel,
        None if is_one_of(&["hopejrhand"], robot_type) => ServoFamily::Scs,
        None => ServoFamily::Sts,
    }
}

fn is_gripper(known: &NamedJoint) -> bool {
    known.source_name.to_lowercase().contains("gripper")
}

pub fn check(
    robot_type: &str,
    raw: &RawRecording,
    joints: &[NamedJoint],
    mapping: &Mapping,
) -> Result<()> {
    let has_servos = is_one_of(&SERVO_ROBOTS, robot_type);
    let undeclared = || joints.iter().filter(|known| !known.has_unit);
    let cause = if (has_servos || is_one_of(&DEGREE_ROBOTS, robot_type))
        && undeclared().next().is_some()
    {
        let names = name_list(undeclared().map(|known| &known.source_name));
        let units = if has_servos {
            "degrees or shares of travel"
        } else {
            "degrees"
        };
        Some(format!(
            "a robot of type `{robot_type}` records {units}, not radians, and no unit is given for {names}"
        ))
    } else {
        undeclared().find_map(|known| out_of_range(raw, known))
    };
    if let Some(cause) = cause {
        return Diagnostic::error(Code::Units, cause)
            .remedy(starter(joints, has_servos))
            .fail();
    }
    let has_own_unit = |known: &NamedJoint| {
        known.settings.unit != mapping.unit
            || known.settings.scale.is_some()
            || mapping.joints.contains_key(&known.source_name)
    };
    match joints
        .iter()
        .find(|known| is_gripper(known) && !has_own_unit(known))
    {
        Some(gripper) if has_servos && mapping.unit != Some(Unit::Rad) => {
            let message = format!(
                "LeRobot records `{}` from 0 to 100 whatever the unit of the other joints, and the mapping gives it no unit of its own",
                gripper.source_name
            );
            Diagnostic::error(Code::Units, message)
                .remedy(suggest_mapping("add this under `joints`", [entry(gripper)]))
                .fail()
        }
        _ => Ok(()),
    }
}

fn out_of_range(raw: &RawRecording, known: &NamedJoint) -> Option<String> {
    let position = raw
        .series
        .iter()
        .map(|series| &series.column)
        .find(|column| column.signal == Signal::Position && column.subject == known.name)?;
    let [low, high] = extremes(position.values.iter().copied());
    let runs = format!(
        "`{}` runs from {} to {}",
        known.source_name,
        rounded(low, 4),
        rounded(high, 4)
    );
    match known.joint {
        Some(joint) if joint.limits.is_limited() => {
            let (limits, unit) = (joint.limits, joint.kind.pick("rad", "m"));
            let slack = (limits.high - limits.low).min(TAU);
            (low < limits.low - slack || high > limits.high + slack).then(|| {
                format!(
                    "{runs}, which cannot be {unit}: the asset's limits are {} to {}",
                    rounded(limits.low, 4),
                    rounded(limits.high, 4)
                )
            })
        }
        // A wheel may well turn far, but not by a radian and more from frame to frame.
        _ if known.joint.is_some() || known.settings.continuous == Some(true) => {
            let leaps = position
                .values
                .windows(2)
                .filter(|pair| (1.5..6.0).contains(&(pair[1] - pair[0]).abs()))
                .count();
            (leaps > position.values.len() / 10)
                .then(|| format!("{runs} in steps that cannot be radians"))
        }
        _ => (low < -1.5 * TAU || high > 1.5 * TAU)
            .then(|| format!("{runs}, which cannot be radians")),
    }
}

fn entry(known: &NamedJoint) -> String {
    let unit = if is_gripper(known) {
        "percent"
    } else {
        "normalized"
    };
    let range = match known
        .joint
        .map(|joint| joint.limits)
        .filter(|limits| (limits.high - limits.low).is_finite())
    {
        Some(limits) => format!("{}, {}", rounded(limits.low, 5), rounded(limits.high, 5)),
        None => "LOW, HIGH".to_owned(),
    };
    let rename = known
        .settings
        .name
        .as_ref()
        .map_or(String::new(), |name| format!("name: {}, ", yaml_name(name)));
    format!(
        "  {}: {{{rename}unit: {unit}, range: [{range}]}}",
        yaml_name(&known.source_name)
    )
}

fn starter(joints: &[NamedJoint], has_servos: bool) -> String {
    if has_servos {
        let advice = "if the arm's calibration file is at hand, write `unit: normalized` (or `deg`) and `calibration: FILE`; \
            if the values are radians after all, `unit: rad`; otherwise give each joint its travel in radians, as here, or `unit: deg`";
        return suggest_mapping(
            advice,
            std::iter::once("joints:".to_owned()).chain(joints.iter().take(32).map(entry)),
        );
    }
    let slides = joints.iter().all(|known| {
        known
            .joint
            .is_some_and(|joint| joint.kind == JointKind::Prismatic)
    });
    let advice = "state the unit (rad, deg, mm, normalized or percent), for all joints or under `joints` for each";
    suggest_mapping(
        advice,
        [format!("unit: {}", if slides { "mm" } else { "deg" })],
    )
}
