//! Replays to first order, against differences of whole replays.

use nalgebra::DMatrix;

use crate::dynamics::specimens::{multisine, tree};
use crate::dynamics::{Block, Coefficients, Efforts, Firmware, Schedule, Window};
use crate::model::ParameterType::{
    ActuatorMaxEffort, EncoderOffset, JointArmature, JointDamping, JointFriction,
    JointFrictionCreep, JointStiffness, JointViscousFriction, LinkCom, LinkInertia, LinkMass,
};
use crate::model::{Articulation, Bounds, Feedforward, Mimic, Softness};

const NUDGE: f64 = 1e-7;

fn specimen() -> Articulation {
    let mut robot = tree(2, &[None, Some(0), Some(1), Some(0), Some(3)]);
    robot.links[3].gravity_scale = 0.5;
    for (joint, friction) in robot.joints.iter_mut().zip([0.8, 0.0, 3.0, 1.5, 0.3]) {
        (joint.friction, joint.viscous_friction, joint.armature) = (friction, 0.2, 0.03);
    }
    robot
}

/// A row for each output, and a column for each of the `nudged` robots: its change, per nudge.
fn changes(
    robot: &Articulation,
    nudged: &[Articulation],
    firmware: Firmware,
    is_near: bool,
) -> DMatrix<f64> {
    let schedule = Schedule::all(robot, &multisine(robot, 1.5, 0.0), firmware)
        .unwrap()
        .remove(0);
    let all = std::iter::once(robot).chain(nudged);
    let candidates: Vec<_> = all
        .map(|own| Coefficients::new(&schedule.mechanism, own))
        .collect();
    let window = Window {
        first_output: 30,
        ..Window::whole(&schedule, Efforts::None)
    };
    let mut changes = Vec::new();
    let mut receive = |block: Block| {
        for row in block.values.chunks(block.stride) {
            changes.extend(
                row[1..=nudged.len()]
                    .iter()
                    .map(|own| (own - row[0]) / NUDGE),
            );
        }
    };
    let finite = match is_near {
        true => window.replay_near(&candidates, &mut receive),
        false => window.replay(&candidates, &mut receive),
    };
    assert_eq!(finite, vec![true; candidates.len()]);
    DMatrix::from_row_slice(changes.len() / nudged.len(), nudged.len(), &changes)
}

fn assert_agree(robot: &Articulation, feedforward: Feedforward) {
    let kinds = [
        JointFriction,
        JointViscousFriction,
        JointArmature,
        JointStiffness,
        JointDamping,
        JointFrictionCreep,
        ActuatorMaxEffort,
        EncoderOffset,
        LinkMass,
        LinkCom,
        LinkInertia,
    ];
    let (mut nudged, mut names) = (vec![robot.clone()], vec!["gravity".to_owned()]);
    nudged[0].gravity.x += NUDGE;
    for parameter in kinds.iter().flat_map(|kind| kind.parameters(robot)) {
        if let Some(value) = parameter.get(robot) {
            parameter.set(nudged.push_mut(robot.clone()), value + NUDGE);
            names.push(parameter.label(robot));
        }
    }
    let firmware = Firmware {
        feedforward,
        model: robot,
    };
    let [ours, whole] = [true, false].map(|is_near| changes(robot, &nudged, firmware, is_near));
    for ((ours, whole), name) in ours.column_iter().zip(whole.column_iter()).zip(names) {
        let (error, size) = ((ours - whole).norm(), whole.norm());
        // An offset acts only through slopes that are held, and so misses the jolt of a bounce.
        let share = if name.starts_with("encoder_offset") {
            0.1
        } else {
            0.03
        };
        assert!(
            error < share * size + 1e-4,
            "{name}: off by {error} of {size}"
        );
    }
    assert!(whole.column_iter().filter(|own| own.norm() > 0.01).count() > 50);
}

#[test]
fn every_value_changes_the_motion_as_in_a_whole_replay() {
    assert_agree(&specimen(), Feedforward::None);
}

#[test]
fn so_it_does_through_limits_mimics_saturation_and_substeps() {
    let mut robot = specimen();
    robot.stepping.substeps = 2;
    robot.joints[1].limits = Bounds::symmetric(0.15);
    robot.joints[3].actuator.as_mut().unwrap().effort_range = Bounds::symmetric(4.0);
    robot.mimics.push(Mimic {
        follower: 4,
        leader: 0,
        offset: 0.0,
        ratio: 0.5,
        softness: Softness::default(),
    });
    assert_agree(&robot, Feedforward::Gravity);
}

#[test]
fn scaling_every_effort_and_mass_alike_changes_nothing() {
    let robot = specimen();
    let scaled = |kinds: &[_]| {
        let mut scaled = robot.clone();
        for parameter in kinds
            .iter()
            .flat_map(|kind: &crate::model::ParameterType| kind.parameters(&robot))
        {
            if let Some(value) = parameter.get(&robot) {
                parameter.set(&mut scaled, value * (1.0 + NUDGE));
            }
        }
        scaled
    };
    let nudged = [
        scaled(&[LinkMass, JointArmature]),
        scaled(&[
            JointFriction,
            JointViscousFriction,
            JointStiffness,
            JointDamping,
            ActuatorMaxEffort,
        ]),
    ];
    let changes = changes(&robot, &nudged, Firmware::plain(&robot), true);
    assert!(changes.column_sum().norm() < 1e-5 * changes.column(0).norm());
}
