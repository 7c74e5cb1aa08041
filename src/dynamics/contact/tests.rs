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
