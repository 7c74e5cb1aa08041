//! Which of Isaac Lab's actuator classes holds each joint, and with what values.

use std::collections::BTreeMap;

use crate::export::names::prim_name;
use crate::model::{Actuator, Articulation, Bounds, Clamp, ControlLaw, Engine, Joint};

/// Isaac Lab's own figure for an effort without a limit. Unset, a limit would be the asset's.
const UNLIMITED: f64 = 1e9;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Implicit,
    IdealPd,
    /// By so many steps.
    Delayed(u32),
    DcMotor,
}

/// Each field of a configuration, with its value for each joint.
pub type Group<'a> = Vec<(&'static str, Vec<(&'a str, f64)>)>;

fn motor(actuator: &Actuator) -> Option<[f64; 3]> {
    actuator.clamps.iter().find_map(|clamp| match *clamp {
        Clamp::DcMotor {
            stall_effort,
            free_speed,
            max_effort,
        } => Some([stall_effort, free_speed, max_effort]),
        Clamp::Range | Clamp::ByPosition(_) => None,
    })
}

/// Whether a configuration can name the joint, and stand in for its controller.
fn is_configurable(robot: &Articulation, joint: &Joint) -> bool {
    let namesakes = robot
        .joints
        .iter()
        .filter(|own| prim_name(&own.path) == prim_name(&joint.path));
    namesakes.count() == 1
        && joint
            .actuator
            .as_ref()
            .and_then(Actuator::network)
            .is_none()
}

/// The robot as Isaac Lab's own classes hold it, and by what is lost, the joints that lose it.
///
/// No class has both a delay and a motor's curve. `keeps_delays` says which of the two stays.
pub fn held_by_isaac_lab(
    robot: &Articulation,
    keeps_delays: bool,
) -> (Articulation, BTreeMap<&'static str, Vec<String>>) {
    let (mut held, mut lost) = (robot.clone(), BTreeMap::<_, Vec<_>>::new());
    for joint in &mut held.joints {
        let mut lose = |what| lost.entry(what).or_default().push(joint.name.clone());
        if !is_configurable(robot, joint) {
            lose("a network, or a name of its own");
            continue;
        }
        let Some(actuator) = &mut joint.actuator else {
            continue;
        };
        if actuator.motor.is_some() {
            lose("a duty motor, for which a motor's curve stands in");
            *actuator = actuator.in_efforts();
        }
        if actuator.lag.take().is_some() {
            lose("a command's lag, whose MjcActuator must be deactivated");
        }
        if let ControlLaw::Pid(pd, integral) = actuator.law {
            (integral.gain != 0.0).then(|| lose("an integral gain"));
            actuator.law = ControlLaw::Pd(pd);
        }
        if std::mem::take(&mut actuator.constant_effort) != 0.0 {
            lose("a constant effort");
        }
        if actuator
            .clamps
            .iter()
            .any(|own| matches!(own, Clamp::ByPosition(_)))
        {
            lose("an effort limit that depends on the position");
            actuator
                .clamps
                .retain(|own| !matches!(own, Clamp::ByPosition(_)));
        }
        let mut reach = actuator.effort_reach();
        if reach.low != -reach.high {
            lose("an uneven effort range");
        }
        match motor(actuator).filter(|_| actuator.delay_steps > 0) {
            Some([stall, _, most]) if keeps_delays => {
                lose("a motor's curve beside a delay");
                reach = reach.intersect(Bounds::symmetric(stall.min(most)));
                actuator.clamps = vec![Clamp::Range];
            }
            Some(_) => {
                lose("a delay beside a motor's curve");
                actuator.delay_steps = 0;
            }
            None => {}
        }
        actuator.effort_range = Bounds::symmetric(reach.high.min(-reach.low).max(0.0));
    }
    (held, lost)
}

/// `robot` is one that Isaac Lab holds.
pub fn groups(robot: &Articulation) -> BTreeMap<Class, Group<'_>> {
    let mut groups = BTreeMap::<Class, Group>::new();
    for joint in robot
        .joints
        .iter()
        .filter(|own| is_configurable(robot, own))
    {
        let (class, fields) = configuration(joint, robot.stepping.engine);
        let group = groups.entry(class).or_default();
        group.resize(fields.len(), Default::default());
        for (column, (field, value)) in group.iter_mut().zip(fields) {
            column.0 = field;
            column
                .1
                .push((prim_name(&joint.path), value.min(UNLIMITED)));
        }
    }
    groups
}

fn configuration(joint: &Joint, engine: Engine) -> (Class, Vec<(&'static str, f64)>) {
    let actuator = joint.actuator.as_ref();
    let limit = actuator.map_or(UNLIMITED, |own| own.effort_range.high);
    let mut fields = vec![
        ("stiffness", actuator.map_or(0.0, Actuator::stiffness)),
        ("damping", actuator.map_or(0.0, Actuator::damping)),
        ("armature", joint.armature),
        ("viscous_friction", joint.viscous_friction),
    ];
    if engine == Engine::Physx {
        fields.push(("friction", joint.static_friction.max(joint.friction)));
        fields.push(("dynamic_friction", joint.friction));
    } else {
        fields.push(("friction", joint.friction));
    }
    let Some(explicit) = actuator.filter(|own| own.explicit) else {
        fields.push(("joint_effort_limit", limit));
        return (Class::Implicit, fields);
    };
    let curve = motor(explicit);
    fields.push((
        "actuator_effort_limit",
        curve.map_or(limit, |own| limit.min(own[2])),
    ));
    let class = match (curve, explicit.delay_steps) {
        (Some([stall, free_speed, _]), _) => {
            fields.extend([
                ("saturation_effort", stall),
                ("actuator_velocity_limit", free_speed),
            ]);
            Class::DcMotor
        }
        (None, 0) => Class::IdealPd,
        (None, steps) => Class::Delayed(steps),
    };
    (class, fields)
}
