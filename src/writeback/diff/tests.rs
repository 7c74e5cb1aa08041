use nalgebra::{Isometry3, Matrix3, Vector3};

use super::*;
use crate::model::{Actuator, Owner};
use crate::usd;

fn arm() -> Articulation {
    let stage = concat!(env!("CARGO_MANIFEST_DIR"), "/usd-fixtures/demo/arm.usda");
    let asset = usd::load(stage.as_ref(), &usd::StageOptions::default());
    asset.unwrap().robot
}

fn found(change: impl Fn(&mut Articulation), within: Tolerance) -> Vec<String> {
    let mut changed = arm();
    change(&mut changed);
    let describe = |d: Difference| format!("{:?} {:?} {}", d.status, d.kind, d.quantity);
    let all = differences(&arm(), &changed, within).into_iter();
    all.map(describe).collect()
}

#[test]
fn other_frames_paths_and_owners_are_no_difference() {
    let turn = Isometry3::new(Vector3::new(0.1, -0.2, 0.3), Vector3::new(0.4, 0.5, -0.6));
    let reauthor = |robot: &mut Articulation| {
        // The second link gets another frame, and its joint another axis in another frame.
        robot.links[1].inertia = robot.links[1].inertia.transformed(&turn);
        robot.links[1].child_frame = turn * robot.links[1].child_frame * turn.rotation;
        robot.links[1].parent_frame *= turn.rotation;
        robot.joints[0].axis = turn.rotation.inverse() * robot.joints[0].axis;
        robot.links[2].parent_frame = turn * robot.links[2].parent_frame;
        for joint in &mut robot.joints {
            joint.path.insert_str(0, "/World");
            joint.actuator.as_mut().unwrap().owner = Owner::MjcServo;
        }
    };
    assert_eq!(found(reauthor, Tolerance::DEFAULT), [""; 0]);
}

#[test]
fn a_tensor_with_the_same_moments_on_other_axes_differs() {
    let turn = |robot: &mut Articulation| {
        let rotation: Matrix3<f64> = *nalgebra::Rotation3::new(Vector3::repeat(0.3)).matrix();
        let tensor = &mut robot.links[2].inertia.tensor;
        *tensor = rotation * *tensor * rotation.transpose();
    };
    assert_eq!(found(turn, Tolerance::DEFAULT), ["Changed Link inertia"]);
}

#[test]
fn a_moved_joint_shows_once_and_not_on_all_that_it_carries() {
    let lengthen = |robot: &mut Articulation| robot.links[1].parent_frame.translation.z += 0.01;
    assert_eq!(
        found(lengthen, Tolerance::DEFAULT),
        ["Changed Link position"]
    );
}

#[test]
fn tolerances_hide_small_changes_but_not_a_lost_limit() {
    let change = |robot: &mut Articulation| {
        robot.links[1].inertia.mass *= 1.005;
        robot.joints[0].limits.high = f64::INFINITY;
    };
    let loose = Tolerance {
        relative: 0.01,
        absolute: 0.0,
    };
    let both = ["Changed Link mass", "Changed Joint limits"];
    assert_eq!(found(change, Tolerance::DEFAULT), both);
    assert_eq!(found(change, loose), both[1..]);
}

#[test]
fn an_actuator_that_goes_is_removed_unless_it_did_nothing() {
    let remove = |robot: &mut Articulation| robot.joints[0].actuator = None;
    let rows = ["", "stiffness", "damping"].map(|gain| format!("Removed Actuator {gain}"));
    assert_eq!(found(remove, Tolerance::DEFAULT), rows);

    let (mut none, mut idle) = (arm(), arm());
    remove(&mut none);
    idle.joints[0].actuator = Some(Actuator::new(Owner::Drive, "/joint"));
    assert!(differences(&none, &idle, Tolerance::DEFAULT).is_empty());
}
