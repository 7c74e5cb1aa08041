//! Whole commands and IMUs, on simulated logs.

use proptest::prelude::*;

use super::*;
use crate::model::{BodyChannels, Channels};

const WHOLE: &str =
    "hip.position,hip.command,hip.velocity_command,hip.effort_command,hip.kp,hip.kd";

/// The first row's position, velocity and effort commands, and its gains.
fn first_command(joint: &Channels) -> [f64; 5] {
    [
        &joint.command,
        &joint.velocity_command,
        &joint.effort_command,
        &joint.kp,
        &joint.kd,
    ]
    .map(|series| series.as_ref().unwrap()[0])
}

#[test]
fn a_mapping_leaves_the_effort_that_a_command_asks_for_unchanged() {
    let log = table(WHOLE, 3, |_| [10.0, 30.0, 5.0, 0.5, 0.25, 0.125]);
    let case =
        Case::new(&log).mapping("joints: {hip: {unit: deg, sign: -1, offset: 1, effort_scale: 4}}");
    let joint = &case.recording().joints[0];
    let [target, velocity, feedforward, kp, kd] = first_command(joint);
    let effort = kp * (target - joint.position[0]) + kd * velocity + feedforward;
    assert_close(&[effort], &[-4.0 * (0.25 * 20.0 + 0.125 * 5.0 + 0.5)]);
    assert_eq!(codes(&case.load().findings), [Code::Gains]);

    let case = Case::new(&log).mapping("joints: {hip: {unit: deg, kp_scale: 1, kd_scale: 2}}");
    assert_close(
        &first_command(&case.recording().joints[0])[3..],
        &[0.25, 0.25],
    );
    assert_eq!(codes(&case.load().findings), []);
}

#[test]
fn titles_state_the_units_of_gains_and_of_an_imu() {
    let titles = "hip.position,hip.kp (Nm/deg),hip.kd [N·m·s/rad],b.wx (deg/s),b.wy,b.wz,b.ax (g),b.ay (m/s²),b.az";
    let log = table(titles, 3, |_| {
        [0.0, 1.0, 2.0, 90.0, 0.0, 0.0, 1.0, 2.0, 0.0]
    });
    let Recording { joints, bodies, .. } = Case::new(log).recording();
    let (gyroscope, accelerometer) = (&bodies[0].angular_velocity, &bodies[0].specific_force);
    let read = [
        joints[0].kp.as_ref().unwrap()[0],
        joints[0].kd.as_ref().unwrap()[0],
        gyroscope.as_ref().unwrap()[0][0],
        accelerometer.as_ref().unwrap()[0][0],
        accelerometer.as_ref().unwrap()[1][0],
    ];
    assert_close(
        &read,
        &[1_f64.to_degrees(), 2.0, 90_f64.to_radians(), 9.80665, 2.0],
    );
}

#[test]
fn a_velocity_and_gains_that_are_sent_once_hold_while_the_wheel_turns() {
    let mut log = "time,wheel.position,wheel.velocity_command,wheel.kd\n0,0,2,0.5\n".to_owned();
    for row in 1..1000 {
        writeln!(log, "{},{},,", f64::from(row) * 0.01, f64::from(row) * 0.02).unwrap();
    }
    let wheel = &Case::new(log).recording().joints[0];
    assert_eq!(wheel.velocity_command, Some(vec![2.0; 1000]));
    assert_eq!((&wheel.kd, &wheel.command), (&Some(vec![0.5; 1000]), &None));
}

#[test]
fn command_alignment_moves_every_part_of_a_command() {
    let log = table(WHOLE, 4, |t| [0.0, t, t, t, t, t]);
    let case = Case {
        command_shift: 0.01,
        ..Case::new(log)
    };
    let hip = &case.recording().joints[0];
    for series in [
        &hip.command,
        &hip.velocity_command,
        &hip.effort_command,
        &hip.kp,
        &hip.kd,
    ] {
        assert_close(series.as_ref().unwrap(), &[0.0, 0.0, 0.01, 0.02]);
    }
}

#[test]
fn a_negative_gain_is_refused() {
    let error = Case::new(table("hip.position,hip.kp", 5, |t| [t, 0.025 - t])).refusal(Code::Gains);
    assert!(error.to_string().contains("at 0.03 s"), "{error}");
}

#[test]
fn a_nameless_imu_is_on_the_root_link_and_a_silent_one_is_dropped() {
    let titles = "hip.position,imu.qx,imu.qy,imu.qz,imu.qw,imu.ax,imu.ay,imu.az";
    let mut case = Case::new(table(titles, 3, |t| [t, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0])).robot();
    let links = &mut case.robot.as_mut().unwrap().links;
    links.push(Link {
        name: "base".to_owned(),
        joints: 0..0,
        ..links[0].clone()
    });
    let base = &case.recording().bodies[0];
    assert_eq!(
        (base.name.as_str(), &base.pose, &base.specific_force),
        ("base", &None, &None)
    );
    assert_eq!(base.orientation.as_ref().unwrap()[3], [1.0; 3]);
    assert!(codes(&case.load().findings).contains(&Code::DeadChannel));
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_set_of_commands_and_imu_readings_is_read_as_it_was_written(
        present in any::<[bool; 8]>(),
        values in proptest::collection::vec(0.1..50.0_f64, 3),
    ) {
        let series = |index: usize| values.iter().map(|value| value + index as f64).collect::<Vec<_>>();
        let some = |index: usize| present[index].then(|| series(index));
        let written = Recording {
            time: vec![0.0, 0.01, 0.02],
            joints: vec![Channels {
                name: "hip".to_owned(),
                position: series(9),
                command: some(0),
                velocity_command: some(1),
                effort_command: some(2),
                kp: some(3),
                kd: some(4),
                ..Channels::default()
            }],
            bodies: vec![BodyChannels {
                name: "pelvis".to_owned(),
                pose: present[5].then(|| std::array::from_fn(series)),
                orientation: (!present[5]).then(|| std::array::from_fn(series)),
                angular_velocity: present[6].then(|| [10, 11, 12].map(series)),
                specific_force: present[7].then(|| [13, 14, 15].map(series)),
                force: None,
            }],
            ..Recording::default()
        };
        let mut text = Vec::new();
        write_csv(&written, &mut text).unwrap();
        let read = Case::new(text).recording();
        prop_assert_eq!((read.joints, read.bodies), (written.joints, written.bodies));
    }
}
