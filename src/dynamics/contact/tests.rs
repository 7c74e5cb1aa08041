//! The contact step against closed forms, and against the kernel in lanes.

use nalgebra::{Isometry3, Matrix3, Vector3};

use super::{Stepper, record};
use crate::dynamics::specimens::{block, multisine, tree};
use crate::dynamics::{Efforts, Firmware, Schedule, replay};
use crate::model::{BaseState, Cone, Mover, Shape};

fn last_pose(mover: &Mover, seconds: f64) -> [f64; 7] {
    let recording = record(std::slice::from_ref(mover), seconds).unwrap();
    let pose = recording.bodies[0].pose.as_ref().unwrap();
    pose.each_ref().map(|series| series[series.len() - 1])
}

#[test]
fn a_block_stops_where_coulomb_says_under_either_cone() {
    for cone in [Cone::Pyramidal, Cone::Elliptic] {
        let mut mover = block(0.3, 0.8);
        mover.robot.contact.cone = cone;
        let [x, _, z, ..] = last_pose(&mover, 1.0);
        let expected = 0.8 * 0.8 / (2.0 * 0.3 * 9.81);
        assert!(
            (x - expected).abs() < 1.5e-3,
            "{cone:?}: {x}, not {expected}"
        );
        assert!((z - 0.02).abs() < 2e-4, "{cone:?}: {z}");
    }
}

#[test]
fn a_lopsided_body_tumbles_about_its_centre_of_mass() {
    let mut mover = block(0.3, 0.0);
    mover.robot.gravity = Vector3::zeros();
    mover.robot.stepping.timestep = 1e-4;
    let inertia = &mut mover.robot.links[0].inertia;
    inertia.com = Vector3::new(0.01, -0.005, 0.008);
    inertia.tensor = Matrix3::new(3.0, 0.4, 0.0, 0.4, 2.0, -0.3, 0.0, -0.3, 1.5) * 1e-5;
    let com = inertia.com;
    mover.base.pose = Isometry3::translation(0.0, 0.0, 1.0);
    mover.base.spin = Vector3::new(3.0, 5.0, -2.0);
    mover.base.velocity = -mover.base.spin.cross(&com);
    let [x, y, z, i, j, k, w] = last_pose(&mover, 0.5);
    let turn = nalgebra::UnitQuaternion::new_normalize(nalgebra::Quaternion::new(w, i, j, k));
    assert!(turn.angle() > 1.0);
    let drift = Vector3::new(x, y, z - 1.0) + turn * com - com;
    assert!(drift.norm() < 5e-5, "{drift}");
}

#[test]
fn the_edge_of_a_table_is_refused_by_name() {
    let mut mover = block(0.1, 0.8);
    let table = &mut std::sync::Arc::make_mut(&mut mover.robot.contact.colliders)[1];
    table.shape = Shape::Box {
        half_size: Vector3::repeat(0.1),
    };
    table.pose = Isometry3::translation(0.0, 0.0, -0.1);
    assert!((last_pose(&mover, 0.08)[2] - 0.02).abs() < 1e-3);
    let refusal = record(&[mover], 1.0).unwrap_err().to_string();
    assert!(
        refusal.contains("edge or side") && refusal.contains("/floor"),
        "{refusal}"
    );
}

#[test]
fn in_the_air_a_robot_moves_as_it_does_in_the_kernel() {
    let robot = tree(3, &[None, Some(0), Some(1), Some(0), None]);
    let recording = multisine(&robot, 1.0, 0.0);
    let firmware = Firmware::plain(&robot);
    let expected = replay(&robot, &recording, firmware, Efforts::None)
        .unwrap()
        .unwrap();
    let schedule = Schedule::whole(&robot, &recording, firmware).unwrap();
    let mut stepper = Stepper::new(&robot, &schedule, 0, &BaseState::default());
    for sample in 0..recording.time.len() {
        let reading = stepper.reach(sample, |_, _| ()).unwrap();
        for (joint, position) in schedule.mechanism.joints().zip(reading.positions) {
            let error = position - expected[joint].position[sample];
            assert!(
                error.abs() < 1e-8,
                "joint {joint}, sample {sample}: {error}"
            );
        }
    }
}

#[test]
fn a_floating_robot_that_flails_changes_its_momentum_by_its_weight_alone() {
    let mut robot = tree(6, &[None, Some(0), Some(1), Some(0), Some(0)]);
    robot.joints.remove(0);
    for (index, link) in robot.links.iter_mut().enumerate() {
        link.joints = index.max(1) - 1..index;
    }
    (robot.links[0].gravity_scale, robot.links[2].gravity_scale) = (0.8, 0.3);
    let step = 2e-5;
    (robot.floating_base, robot.stepping.timestep) = (true, step);
    let recording = multisine(&robot, 0.3, 0.0);
    let schedule = Schedule::whole(&robot, &recording, Firmware::plain(&robot)).unwrap();
    let base = BaseState {
        pose: Isometry3::new(Vector3::new(0.1, 0.2, 0.3), Vector3::new(0.5, -1.0, 0.4)),
        velocity: Vector3::new(0.3, 0.0, 1.0),
        spin: Vector3::new(1.0, 2.0, -1.5),
    };
    let mut stepper = Stepper::new(&robot, &schedule, 0, &base);

    // From the links' poses alone: momentum and its moment, less all that gravity has added.
    let (mut impulse, mut balances) = ([Vector3::zeros(); 2], Vec::new());
    stepper.step();
    for _ in 0..10_000 {
        let before = stepper.reading.poses.clone();
        assert!(stepper.step());
        let mut momentum = [Vector3::zeros(); 2];
        for ((link, before), after) in robot.links.iter().zip(before).zip(&stepper.reading.poses) {
            let (body, later) = (
                link.inertia.transformed(&before),
                link.inertia.transformed(after),
            );
            let linear = (later.com - body.com) * body.mass / step;
            let spin = (after.rotation / before.rotation).scaled_axis() / step;
            momentum[0] += linear;
            momentum[1] += body.com.cross(&linear) + body.tensor * spin;
            let weight = robot.gravity * body.mass * link.gravity_scale;
            impulse[0] += weight * step;
            impulse[1] += body.com.cross(&weight) * step;
        }
        balances.push([0, 1].map(|part| momentum[part] - impulse[part]));
    }
    assert!(stepper.reading.positions.iter().any(|q| q.abs() > 0.1));
    for part in [0, 1] {
        let drift = (balances[balances.len() - 1][part] - balances[0][part]).norm();
        assert!(
            drift < 5e-4 * impulse[part].norm(),
            "{part}: {drift} of {}",
            impulse[part]
        );
    }
}
