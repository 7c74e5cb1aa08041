//! Finds like actuators and mirrored links, whose values then share a prior.

use super::variable::{Family, Variable};
use crate::model::{Articulation, Inertia, MotionScales, Parameter, ParameterType, Subject};
use crate::signal::mean;

/// The share within which two authored numbers are the same one, exported twice.
const SAME: f64 = 1e-3;

fn is_same(a: f64, b: f64, size: f64) -> bool {
    a == b || (a - b).abs() <= SAME * size
}

/// Whether the asset authors the two joints' actuators identically. Joints of which it says
/// nothing are not alike for that.
fn are_like_actuators(robot: &Articulation, a: usize, b: usize) -> bool {
    let is_rated = |joint: usize| {
        let actuator = robot.joints[joint].actuator.as_ref();
        actuator.is_some_and(|own| own.follows_position() || own.effort_range.is_limited())
    };
    // Where a joint may go says nothing of what moves it.
    let kinds = ParameterType::ALL.iter().filter(|kind| {
        kind.is_of_joint() && kind.is_written() && **kind != ParameterType::JointLimits
    });
    let mut pairs = kinds.flat_map(|kind| kind.on(a).zip(kind.on(b)));
    is_rated(a)
        && robot.joints[a].kind == robot.joints[b].kind
        && pairs.all(|(one, other)| match (one.get(robot), other.get(robot)) {
            (Some(one), Some(other)) => is_same(one, other, one.abs().min(other.abs())),
            (one, other) => one == other,
        })
}

fn are_mirrored(a: &Inertia, b: &Inertia) -> bool {
    let mut moments = a.principal_moments().into_iter().zip(b.principal_moments());
    is_same(a.mass, b.mass, a.mass)
        && moments.all(|(one, other)| is_same(one, other, a.tensor.trace()))
        && is_same((a.com.abs() - b.com.abs()).amax(), 0.0, a.extent())
}

/// If the two values should be alike, the sign with which a change of one is a change of the other.
fn relation(robot: &Articulation, first: Parameter, other: Parameter) -> Option<f64> {
    if (first.kind, first.component) != (other.kind, other.component) {
        return None;
    }
    match first.kind.subject() {
        Subject::Joint => are_like_actuators(robot, first.target, other.target).then_some(1.0),
        Subject::Link => {
            let [a, b] = [first, other].map(|own| &robot.links[own.target].inertia);
            // A coordinate that is zero on both sides does not show whether its axis is mirrored.
            let product = first.get(robot)? * other.get(robot)?;
            (are_mirrored(a, b) && product != 0.0).then(|| product.signum())
        }
        Subject::Collider | Subject::Payload | Subject::Robot => None,
    }
}

/// Gives each variable that has others like it in `robot` its family.
pub fn assign_families(variables: &mut [Variable], robot: &Articulation, scales: &[MotionScales]) {
    for first in 0..variables.len() {
        let founder = variables[first].members[0];
        let deviation = founder
            .prior(robot, scales)
            .and_then(|prior| prior.likeness);
        let is_open = |own: &Variable| own.family.is_none() && own.members.len() == 1;
        let Some(deviation) = deviation.filter(|_| is_open(&variables[first])) else {
            continue;
        };
        let open = (first..variables.len()).filter(|&index| is_open(&variables[index]));
        let alike: Vec<(usize, f64)> = open
            .filter_map(|index| {
                Some((
                    index,
                    relation(robot, founder, variables[index].members[0])?,
                ))
            })
            .collect();
        if alike.len() < 2 {
            continue;
        }
        let unit = mean(
            alike
                .iter()
                .map(|&(index, _)| variables[index].slope(0.0).ln()),
        )
        .exp();
        for (index, sign) in alike {
            variables[index].family = Some(Family {
                founder,
                sign,
                unit,
                deviation,
            });
        }
    }
}
