//! Reads and changes the values that are more than one field of the model.

use super::row::Place;
use crate::model::actuator::{Actuator, Clamp, Owner};
use crate::model::articulation::Articulation;
use crate::model::bounds::Bounds;
use crate::model::control_law::{Integral, Pd};
use crate::model::engine::Engine;
use crate::model::inertia::Inertia;
use crate::model::joint::LimitSpring;
use crate::model::lag::Lag;
use crate::model::motor::DutyMotor;

/// Row and column of each component of `link_inertia`.
pub const TENSOR_ENTRIES: [(usize, usize); 6] = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)];

fn actuator(robot: &Articulation, at: Place) -> Option<&Actuator> {
    robot.joints[at.target].actuator.as_ref()
}

/// The joint's actuator, if it has gains.
pub fn servo(robot: &Articulation, at: Place) -> Option<&Actuator> {
    actuator(robot, at).filter(|own| own.law.as_pid().is_some())
}

fn change_actuator(robot: &mut Articulation, at: Place, change: impl FnOnce(&mut Actuator)) {
    robot.joints[at.target].actuator.as_mut().map(change);
}

pub fn change_pid(
    robot: &mut Articulation,
    at: Place,
    change: impl FnOnce(&mut Pd, &mut Integral),
) {
    change_actuator(robot, at, |actuator| actuator.law.change_pid(change));
}

/// Breakaway keeps its authored ratio to sliding friction, and is never below it.
pub fn set_friction(robot: &mut Articulation, at: Place, value: f64) {
    let joint = &mut robot.joints[at.target];
    joint.static_friction = if joint.friction > 0.0 {
        value * (joint.static_friction / joint.friction).max(1.0)
    } else {
        value.max(joint.static_friction)
    };
    joint.friction = value;
}

pub fn delay(robot: &Articulation, at: Place) -> Option<f64> {
    let actuator = actuator(robot, at)?;
    Some((f64::from(actuator.delay_steps) + actuator.delay_fraction) * robot.stepping.timestep)
}

pub fn set_delay(robot: &mut Articulation, at: Place, seconds: f64) {
    let steps = (seconds / robot.stepping.timestep * 1e9).round() / 1e9;
    change_actuator(robot, at, |actuator| {
        (actuator.delay_steps, actuator.delay_fraction) = (steps as u32, steps.fract());
    });
}

/// Only an `MjcActuator` has a place for one, and for MuJoCo every drive is written as that.
pub fn lag(robot: &Articulation, at: Place) -> Option<f64> {
    let servo = servo(robot, at).filter(|own| !own.explicit)?;
    let has_place = servo.owner == Owner::MjcServo || robot.stepping.engine == Engine::Mujoco;
    has_place.then(|| {
        servo
            .lag
            .map_or(0.0, |lag| lag.seconds(robot.stepping.substep()))
    })
}

pub fn set_lag(robot: &mut Articulation, at: Place, seconds: f64) {
    let step = robot.stepping.substep();
    change_actuator(robot, at, |actuator| {
        let lag = actuator
            .lag
            .unwrap_or(Lag::NONE)
            .with_seconds(seconds, step);
        actuator.lag = Some(lag).filter(|&lag| lag != Lag::NONE);
    });
}

pub fn duty_motor(robot: &Articulation, at: Place) -> Option<&DutyMotor> {
    actuator(robot, at)?.motor.as_ref()
}

pub fn change_duty_motor(robot: &mut Articulation, at: Place, change: impl FnOnce(&mut DutyMotor)) {
    change_actuator(robot, at, |actuator| {
        actuator.motor.as_mut().map(change);
    });
}

pub fn set_duty_motor(robot: &mut Articulation, at: Place, value: f64) {
    change_duty_motor(robot, at, |motor| {
        let mut ratings = [motor.stall_effort(), motor.back_emf()];
        if ratings[at.component] != value {
            ratings[at.component] = value;
            motor.rate(ratings[0], ratings[1]);
        }
    });
}

/// The output of the joint's law per unit of effort: 1, unless it is a duty.
pub fn output_per_effort(robot: &Articulation, at: Place) -> f64 {
    1.0 / actuator(robot, at).map_or(1.0, Actuator::effort_per_output)
}

/// The joint's actuator, if its effort can be clamped: a duty motor's cannot.
fn clampable(robot: &Articulation, at: Place) -> Option<&Actuator> {
    actuator(robot, at).filter(|own| own.motor.is_none())
}

pub fn max_effort(robot: &Articulation, at: Place) -> Option<f64> {
    let range = clampable(robot, at)?.effort_range;
    Some(range.high.max(-range.low))
}

pub fn set_max_effort(robot: &mut Articulation, at: Place, value: f64) {
    change_actuator(robot, at, |actuator| {
        actuator.effort_range = Bounds::symmetric(value);
        if !actuator.clamps.contains(&Clamp::Range) {
            actuator.clamps.push(Clamp::Range);
        }
    });
}

pub fn dc_motor(robot: &Articulation, at: Place) -> Option<f64> {
    let motor = |clamp: &Clamp| match *clamp {
        Clamp::DcMotor {
            stall_effort,
            free_speed,
            max_effort,
        } => Some([stall_effort, free_speed, max_effort][at.component]),
        _ => None,
    };
    let found = clampable(robot, at)?.clamps.iter().find_map(motor);
    Some(found.unwrap_or(f64::INFINITY))
}

pub fn set_dc_motor(robot: &mut Articulation, at: Place, value: f64) {
    change_actuator(robot, at, |actuator| {
        if !(actuator.clamps.iter()).any(|clamp| matches!(clamp, Clamp::DcMotor { .. })) {
            actuator.clamps.push(Clamp::DcMotor {
                stall_effort: f64::INFINITY,
                free_speed: f64::INFINITY,
                max_effort: f64::INFINITY,
            });
        }
        for clamp in &mut actuator.clamps {
            if let Clamp::DcMotor {
                stall_effort,
                free_speed,
                max_effort,
            } = clamp
            {
                *[stall_effort, free_speed, max_effort][at.component] = value;
            }
        }
    });
}

pub fn limit(robot: &Articulation, at: Place) -> Option<f64> {
    let limits = robot.joints[at.target].limits;
    Some([limits.low, limits.high][at.component])
}

pub fn set_limit(robot: &mut Articulation, at: Place, value: f64) {
    let limits = &mut robot.joints[at.target].limits;
    *[&mut limits.low, &mut limits.high][at.component] = value;
}

pub fn limit_spring(robot: &Articulation, at: Place) -> Option<f64> {
    let spring = robot.joints[at.target].limit_spring?;
    Some([spring.stiffness, spring.damping][at.component])
}

pub fn set_limit_spring(robot: &mut Articulation, at: Place, value: f64) {
    if let Some(LimitSpring { stiffness, damping }) = &mut robot.joints[at.target].limit_spring {
        *[stiffness, damping][at.component] = value;
    }
}

pub fn spring(robot: &Articulation, at: Place) -> Option<f64> {
    let joint = &robot.joints[at.target];
    Some([joint.spring_stiffness, joint.spring_rest][at.component])
}

pub fn set_spring(robot: &mut Articulation, at: Place, value: f64) {
    let joint = &mut robot.joints[at.target];
    *[&mut joint.spring_stiffness, &mut joint.spring_rest][at.component] = value;
}

/// The tensor is scaled with the mass.
pub fn set_mass(robot: &mut Articulation, at: Place, value: f64) {
    let inertia = &mut robot.links[at.target].inertia;
    inertia.tensor *= value / inertia.mass;
    inertia.mass = value;
}

pub fn set_tensor_entry(robot: &mut Articulation, at: Place, value: f64) {
    let tensor = &mut robot.links[at.target].inertia.tensor;
    let (row, column) = TENSOR_ENTRIES[at.component];
    (tensor[(row, column)], tensor[(column, row)]) = (value, value);
}

/// Until a fit finds one, a link's payload is nothing, at its centre of mass.
fn payload_of(robot: &Articulation, link: usize) -> Inertia {
    let nothing = || Inertia {
        com: robot.links[link].inertia.com,
        ..Inertia::default()
    };
    robot
        .setup
        .payloads
        .get(&link)
        .copied()
        .unwrap_or_else(nothing)
}

pub fn payload(robot: &Articulation, at: Place) -> Option<f64> {
    let Inertia { mass, com, .. } = payload_of(robot, at.target);
    Some([mass, com.x, com.y, com.z][at.component])
}

pub fn set_payload(robot: &mut Articulation, at: Place, value: f64) {
    let mut load = payload_of(robot, at.target);
    match at.component {
        0 => load.mass = value,
        axis => load.com[axis - 1] = value,
    }
    robot.setup.payloads.insert(at.target, load);
}

/// kg that the robot's joints move.
pub fn moving_mass(robot: &Articulation) -> f64 {
    let moving = (0..robot.links.len()).filter(|&link| robot.link_can_move(link));
    moving.map(|link| robot.links[link].inertia.mass).sum()
}
