//! A base that follows its sensors, against the same robot with one more joint to move that base.

use std::array::from_fn;

use nalgebra::{Isometry3, Vector3};

use super::{Conditions, Experiment, Purpose};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::dynamics::specimens::{multisine, recorded, tree};
use crate::identify::residual::blocks_of;
use crate::model::{
    Articulation, BodyChannels, Engine, Inertia, JointKind, Link, Recording, TorqueSemantics,
};
use crate::signal::rms;

const INTERVAL: f64 = 0.004;

/// Two limbs on a link that swings about a hinge.
fn swinging(engine: Engine) -> Articulation {
    let mut robot = tree(3, &[None, Some(0), Some(1), Some(0)]);
    robot.links[0].child_frame.translation.vector = Vector3::new(0.5, -0.3, 0.2);
    robot.joints[0].armature = 2.0;
    (robot.stepping.engine, robot.stepping.timestep) = (engine, 0.001);
    robot
}

/// The same without the hinge, and with a sensor's link welded to what is then the base.
fn mounted(swinging: &Articulation) -> Articulation {
    let mut robot = swinging.clone();
    robot.joints.remove(0);
    for link in &mut robot.links {
        link.joints = link.joints.start.saturating_sub(1)..link.joints.end - 1;
    }
    robot.links.push(Link {
        name: "sensor".to_owned(),
        parent: Some(0),
        parent_frame: Isometry3::new(Vector3::new(0.2, 0.1, -0.3), Vector3::new(1.0, -2.0, 0.5)),
        child_frame: Isometry3::identity(),
        joints: 3..3,
        inertia: Inertia::default(),
        ..robot.links[0].clone()
    });
    robot
}

/// The limbs' motion, and every signal of the sensor, by differences of its poses.
fn measured(whole: &Articulation) -> (Recording, BodyChannels) {
    let mut recording = recorded(whole, &multisine(whole, 3.0, 0.0));
    let (hinge, mount) = (
        recording.joints.remove(0),
        mounted(whole).links[4].parent_frame,
    );
    let pose = |&angle: &f64| whole.link_poses(&[angle, 0.0, 0.0, 0.0])[0] * mount;
    let poses: Vec<Isometry3<f64>> = hinge.position.iter().map(pose).collect();
    let rows = || 0..poses.len();
    let around = |row: usize| {
        let row = row.clamp(1, poses.len() - 2);
        [row - 1, row, row + 1].map(|own| poses[own])
    };
    let spin = |row: usize| {
        let [before, _, after] = around(row);
        (before.rotation.inverse() * after.rotation).scaled_axis() / (2.0 * INTERVAL)
    };
    let force = |row: usize| {
        let [before, now, after] = around(row).map(|own| own.translation.vector);
        let acceleration = (before - 2.0 * now + after) / INTERVAL.powi(2);
        poses[row].rotation.inverse() * (acceleration - whole.gravity)
    };
    // Every other quaternion is negated, which is the same orientation.
    let turn = |row: usize| poses[row].rotation.coords * [1.0, -1.0][row % 2];
    let place = |row: usize, part: usize| match part {
        ..3 => poses[row].translation.vector[part],
        _ => turn(row)[part - 3],
    };
    let sensor = BodyChannels {
        name: "sensor".to_owned(),
        pose: Some(from_fn(|part| rows().map(|row| place(row, part)).collect())),
        orientation: Some(from_fn(|part| rows().map(|row| turn(row)[part]).collect())),
        angular_velocity: Some(from_fn(|axis| rows().map(|row| spin(row)[axis]).collect())),
        specific_force: Some(from_fn(|axis| rows().map(|row| force(row)[axis]).collect())),
        force: None,
    };
    (recording, sensor)
}

/// `signals` has a letter for each that is kept: pose, orientation, gyroscope, accelerometer.
fn keeping(sensor: &BodyChannels, signals: &str) -> BodyChannels {
    let own = sensor.clone();
    BodyChannels {
        pose: own.pose.filter(|_| signals.contains('p')),
        orientation: own.orientation.filter(|_| signals.contains('o')),
        angular_velocity: own.angular_velocity.filter(|_| signals.contains('g')),
        specific_force: own.specific_force.filter(|_| signals.contains('a')),
        ..own
    }
}

fn experiment(
    robot: &Articulation,
    recording: &Recording,
    bodies: Vec<BodyChannels>,
    conditions: &Conditions,
) -> Result<(Experiment, Vec<Diagnostic>)> {
    let recording = Recording {
        bodies,
        ..recording.clone()
    };
    let (purpose, mut findings) = (Purpose::Compare { finds_gains: false }, Vec::new());
    let mut own = Experiment::new(
        &mut robot.clone(),
        recording,
        conditions,
        purpose,
        &mut Vec::new(),
    )?;
    own.follow_base(robot, conditions, &mut findings)?;
    findings.extend(own.unused_body_signals(robot, conditions, purpose));
    Ok((own, findings))
}

/// Of the position of each limb's first joint.
fn error(robot: &Articulation, experiment: &Experiment) -> f64 {
    let blocks = blocks_of(robot, experiment, 20.0).unwrap();
    assert_eq!(blocks.len(), 2, "the limbs stay independent");
    rms(blocks.iter().flat_map(|block| {
        let predicted = block.predict_whole(robot).0.swap_remove(0);
        predicted
            .into_iter()
            .zip(block.series(0))
            .map(|(a, b)| a - b)
    }))
}

#[test]
fn each_complete_set_of_sensors_gives_the_motion_of_the_whole_robot() {
    for engine in [Engine::Newton, Engine::Physx] {
        let whole = swinging(engine);
        let (robot, (recording, sensor)) = (mounted(&whole), measured(&whole));
        let error_with = |signals: &str| {
            let bodies = vec![keeping(&sensor, signals)];
            let (own, _) = experiment(&robot, &recording, bodies, &Conditions::default()).unwrap();
            error(&robot, &own)
        };
        let fixed = error_with("");
        for signals in ["p", "oga", "ga", "oa", "pga"] {
            let left = error_with(signals) / fixed;
            assert!(left < 0.01, "{engine}, {signals}: {left} of {fixed}");
        }
    }
}

#[test]
fn inverse_dynamics_on_the_base_is_that_of_the_whole_robot() {
    let conditions = Conditions {
        torque_semantics: Some(TorqueSemantics::Actuator),
        ..Conditions::default()
    };
    let efforts = |robot: &Articulation, mut recording: Recording, bodies| {
        for joint in &mut recording.joints {
            (joint.command, joint.velocity) = (None, None);
        }
        let (own, _) = experiment(robot, &recording, bodies, &conditions).unwrap();
        blocks_of(robot, &own, 20.0).unwrap()[0]
            .predict_whole(robot)
            .0
    };
    let whole = swinging(Engine::Newton);
    let expected = efforts(
        &whole,
        recorded(&whole, &multisine(&whole, 3.0, 0.0)),
        Vec::new(),
    );
    let (robot, (recording, sensor)) = (mounted(&whole), measured(&whole));
    let [fixed, moving] = ["", "oga"].map(|signals| {
        let found = efforts(&robot, recording.clone(), vec![keeping(&sensor, signals)]);
        rms(found[0].iter().zip(&expected[1]).map(|(a, b)| a - b))
    });
    assert!(moving < 0.01 * fixed, "{moving} and {fixed}");
}

#[test]
fn with_an_orientation_alone_gravity_turns() {
    let robot = mounted(&swinging(Engine::Newton));
    let mut tilted = robot.clone();
    tilted.links[0].parent_frame = Isometry3::rotation(Vector3::x()) * robot.links[0].parent_frame;
    let recording = recorded(&tilted, &multisine(&robot, 1.0, 0.0));
    let turn = tilted.link_poses(&[0.0; 3])[4].rotation.coords;
    let sensor = BodyChannels {
        name: "sensor".to_owned(),
        orientation: Some(from_fn(|part| vec![turn[part]; recording.time.len()])),
        ..BodyChannels::default()
    };
    let (own, findings) =
        experiment(&robot, &recording, vec![sensor], &Conditions::default()).unwrap();
    assert!(error(&robot, &own) < 1e-9);
    assert!(error(&robot, &own.without_conditions()) > 1e-3);
    let says = |words: &str| findings.iter().any(|own| own.message.contains(words));
    assert!(
        says("acceleration is not recorded") && says("tilted by"),
        "{findings:?}"
    );
}

#[test]
fn a_tracked_link_is_compared_where_the_base_has_carried_it() {
    let whole = swinging(Engine::Newton);
    let (robot, (recording, sensor)) = (mounted(&whole), measured(&whole));
    let poses: Vec<Isometry3<f64>> = (0..recording.time.len())
        .map(|row| {
            let positions: Vec<f64> = recording
                .joints
                .iter()
                .map(|own| own.position[row])
                .collect();
            let authored = robot.link_poses(&positions);
            sensor.pose_at(row) * authored[4].inverse() * authored[3]
        })
        .collect();
    let part = |pose: &Isometry3<f64>, part: usize| match part {
        ..3 => pose.translation.vector[part],
        _ => pose.rotation.coords[part - 3],
    };
    let tip = BodyChannels {
        name: robot.links[3].name.clone(),
        pose: Some(from_fn(|own| {
            poses.iter().map(|pose| part(pose, own)).collect()
        })),
        ..BodyChannels::default()
    };
    let with = |signals| {
        let bodies = vec![keeping(&sensor, signals), tip.clone()];
        experiment(&robot, &recording, bodies, &Conditions::default()).unwrap()
    };
    let (own, _) = with("p");
    let predicted = blocks_of(&robot, &own, 20.0).unwrap()[1]
        .predict_whole(&robot)
        .0;
    assert_eq!(predicted.len(), 2 + 6);
    assert!(rms(predicted[2..].iter().flatten().copied()) < 1e-3);
    assert!(
        with("oga")
            .1
            .iter()
            .any(|own| own.code == Code::SignalsUnused)
    );
}

#[test]
fn sensors_in_other_units_or_axes_are_refused() {
    let whole = swinging(Engine::Newton);
    let (robot, (recording, sensor)) = (mounted(&whole), measured(&whole));
    fn scale(series: &mut Option<[Vec<f64>; 3]>, factor: f64) {
        series
            .iter_mut()
            .flatten()
            .flatten()
            .for_each(|own| *own *= factor);
    }
    type Fault = fn(&mut BodyChannels);
    let faults: [(&str, Fault, &str); 6] = [
        (
            "ga",
            |own| scale(&mut own.angular_velocity, 57.3),
            "degrees",
        ),
        (
            "og",
            |own| scale(&mut own.angular_velocity, -1.0),
            "they differ",
        ),
        (
            "ga",
            |own| scale(&mut own.specific_force, 1.0 / 9.81),
            "gravity is",
        ),
        (
            "oa",
            |own| scale(&mut own.specific_force, -1.0),
            "where up is",
        ),
        (
            "og",
            |own| own.orientation.as_mut().unwrap().rotate_right(1),
            "they differ",
        ),
        (
            "o",
            |own| own.orientation.as_mut().unwrap()[0][7] = 3.0,
            "of length",
        ),
    ];
    for (signals, fault, words) in faults {
        let mut sensor = keeping(&sensor, signals);
        fault(&mut sensor);
        let error =
            experiment(&robot, &recording, vec![sensor], &Conditions::default()).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn sensors_that_cannot_move_the_base_are_named() {
    let whole = swinging(Engine::Newton);
    let (robot, (recording, sensor)) = (mounted(&whole), measured(&whole));
    let on_a_limb = BodyChannels {
        name: "link2".to_owned(),
        ..keeping(&sensor, "oa")
    };
    let bodies = vec![keeping(&sensor, "g"), on_a_limb];
    let (own, findings) = experiment(&robot, &recording, bodies, &Conditions::default()).unwrap();
    assert!(own.base.is_none());
    assert_eq!(
        findings[0].message,
        "not used: the gyroscope of sensor, the orientation of link2, the accelerometer of link2"
    );
}

#[test]
fn a_push_on_the_link_that_is_held_reaches_no_replay() {
    // The waist is a hinge or a slider, and the asset knows nothing of what resists it.
    for kind in [JointKind::Revolute, JointKind::Prismatic] {
        let mut whole = swinging(Engine::Newton);
        whole.joints[1].kind = kind;
        whole.joints[1].limits.low = 0.05;
        let robot = mounted(&whole);
        whole.joints[1].limits.low = f64::NEG_INFINITY;
        (whole.joints[1].spring_stiffness, whole.joints[1].armature) = (100.0, 0.5);
        let (recording, sensor) = measured(&whole);
        let errors = [None, Some("link1".to_owned())].map(|held_by| {
            let conditions = Conditions {
                held_by,
                ..Conditions::default()
            };
            let bodies = vec![keeping(&sensor, "p")];
            let (own, _) = experiment(&robot, &recording, bodies, &conditions).unwrap();
            let replayed = own.replay(&robot).unwrap();
            let [ours, theirs] =
                [&replayed, &recording].map(|own| &own.joint("joint2").unwrap().position);
            rms(ours.iter().zip(theirs).map(|(a, b)| a - b))
        });
        assert!(errors[1] < 0.02 * errors[0], "{kind:?}: {errors:?}");
    }
}
