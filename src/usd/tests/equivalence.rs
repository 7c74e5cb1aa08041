//! One robot, however it is authored, moves the same and takes a tuning the same.

use nalgebra::{Isometry3, Vector3};
use rand::SeedableRng;
use rand::rngs::StdRng;

use super::author::{Author, Part, design};
use super::{StageOptions, assert_close, for_engine, joint};
use crate::dynamics::{Efforts, Firmware, replay};
use crate::model::{Articulation, Channels, Engine, Joint, Recording};

const ENGINES: [Engine; 3] = [Engine::Newton, Engine::Mujoco, Engine::Physx];

/// The positions of all joints, by name, under commands that saturate them at first.
fn motion(robot: &Articulation) -> Vec<f64> {
    let mut robot = robot.clone();
    robot.stepping.timestep = 0.002;
    let time: Vec<f64> = (0..150).map(|step| f64::from(step) * 0.002).collect();
    let channels = |index: usize| Channels {
        name: format!("joint{index}"),
        position: vec![0.0; time.len()],
        command: Some(
            time.iter()
                .map(|t| 0.6 * (9.0 * t + index as f64).cos())
                .collect(),
        ),
        ..Channels::default()
    };
    let recording = Recording {
        joints: (0..robot.joints.len()).map(channels).collect(),
        time,
        ..Recording::default()
    };
    let replayed = replay(&robot, &recording, Firmware::plain(&robot), Efforts::None);
    let mut joints = replayed.unwrap().unwrap();
    joints.sort_by(|a, b| a.name.cmp(&b.name));
    joints
        .into_iter()
        .flat_map(|joint| joint.position)
        .collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter()
        .zip(b)
        .map(|(a, b)| (a - b).abs())
        .fold(0.0, f64::max)
}

fn values(joint: &Joint) -> [f64; 8] {
    let actuator = joint.actuator.as_ref().unwrap();
    [
        joint.friction,
        joint.viscous_friction,
        joint.armature,
        actuator.stiffness(),
        actuator.damping(),
        actuator.effort_range.high,
        joint.limits.low,
        joint.limits.high,
    ]
}

fn check_values(robot: &Articulation, parts: &[Part], factor: f64) {
    for (index, part) in parts.iter().enumerate() {
        let ([kp, kd], [low, high]) = (part.gains, part.limits);
        let expected = [
            part.friction,
            part.viscous,
            part.armature,
            kp,
            kd,
            part.max_effort,
            low,
            high,
        ];
        for (found, expected) in values(joint(robot, &format!("joint{index}")))
            .into_iter()
            .zip(expected)
        {
            assert_close(found, expected * factor);
        }
    }
}

/// Changes everything that a fit can, the joints' values by `factor`.
fn tune(robot: &Articulation, factor: f64) -> Articulation {
    let mut tuned = robot.clone();
    for joint in &mut tuned.joints {
        joint.friction *= factor;
        joint.static_friction *= factor;
        joint.viscous_friction *= factor;
        joint.armature *= factor;
        joint.limits = joint.limits.scaled(factor);
        let actuator = joint.actuator.as_mut().unwrap();
        actuator.set_gains((actuator.stiffness() * factor, actuator.damping() * factor));
        actuator.effort_range = actuator.effort_range.scaled(factor);
    }
    let nudge = Isometry3::new(
        Vector3::new(0.02, -0.01, 0.03),
        Vector3::new(0.3, 0.5, -0.2),
    );
    for link in tuned
        .links
        .iter_mut()
        .filter(|link| link.inertia.mass > 0.0)
    {
        link.inertia = link.inertia.combined(&link.inertia.transformed(&nudge));
    }
    tuned
}

#[test]
fn every_way_of_authoring_a_robot_gives_one_motion_before_and_after_tuning() {
    for seed in 0..12 {
        let mut random = StdRng::seed_from_u64(seed);
        let parts = design(&mut random);
        let engine = ENGINES[seed as usize % 3];
        let mut first: Option<[Vec<f64>; 2]> = None;
        for way in 0..10 {
            println!("seed {seed}, way {way}");
            let files = Author::write(&parts, engine, &mut random);
            let asset = files.load(&for_engine(engine)).unwrap();
            let robot = asset.simulable().unwrap();
            assert!(!robot.floating_base);
            check_values(robot, &parts, 1.0);

            let tuned = tune(robot, 1.3);
            let [before, after] = first.get_or_insert_with(|| [motion(robot), motion(&tuned)]);
            assert!(distance(before, after) > 1e-3);
            assert!(distance(before, &motion(robot)) < 1e-5);
            // The overlay names its engine.
            let reopened = files
                .tuned(&asset, &tuned, &[])
                .load(&StageOptions::default())
                .unwrap();
            check_values(reopened.simulable().unwrap(), &parts, 1.3);
            assert!(distance(after, &motion(&reopened.robot)) < 1e-5);
        }
    }
}

#[test]
fn a_portable_layer_gives_every_engine_the_tuned_values() {
    for seed in 0..30 {
        println!("seed {seed}");
        let mut random = StdRng::seed_from_u64(100 + seed);
        let parts = design(&mut random);
        let engine = ENGINES[seed as usize % 3];
        let files = Author::write(&parts, engine, &mut random);
        let asset = files.load(&for_engine(engine)).unwrap();
        // With no change, the other engines must still get what this one has.
        let factor = if seed % 2 == 0 { 1.3 } else { 1.0 };
        let tuned = if seed % 2 == 0 {
            tune(&asset.robot, factor)
        } else {
            asset.robot.clone()
        };
        let portable = files.tuned(&asset, &tuned, &ENGINES);
        for other in ENGINES {
            let robot = portable.robot(other);
            check_values(&robot, &parts, factor);
            for (found, expected) in robot.links.iter().zip(&tuned.links) {
                let (found, expected) = (found.inertia, expected.inertia);
                assert_close(found.mass, expected.mass);
                assert!((found.com - expected.com).norm() < 1e-6);
                assert!((found.tensor - expected.tensor).norm() <= 1e-5 * expected.tensor.norm());
            }
        }
    }
}
