use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::*;
use crate::diagnostic::Code;
use crate::model::{Channels, TorqueSemantics};

fn names(recording: &Recording) -> Vec<&str> {
    recording
        .joints
        .iter()
        .map(|joint| joint.name.as_str())
        .collect()
}

#[test]
fn unit_sign_scale_and_offset_reach_each_signal_as_they_should() {
    let mapping = "unit: deg\neffort_scale: 3\ngains: {joints: hip, kp: 20, kd: 1}\ntorque_semantics: link_side\n\
        joints: {M1: {name: hip, sign: -1, offset: 0.5}, 'M*': {scale: 2}}";
    let log = table("M1.position,M1.velocity,M1.effort,M1.command", 2, |_| {
        [45.0, 90.0, 2.0, 90.0]
    });
    let read = Case::new(log).mapping(mapping).robot().recording();
    let Channels {
        position,
        velocity: Some(velocity),
        effort: Some(effort),
        command: Some(command),
        ..
    } = &read.joints[0]
    else {
        panic!("{read:?}")
    };
    assert_close(
        &[position[0], velocity[0], effort[0], command[0]],
        &[0.5 - FRAC_PI_2, -PI, -6.0, 0.5 - PI],
    );
    assert_eq!(read.gains, ["hip=20,1".parse().unwrap()]);
    assert_eq!(read.torque_semantics, Some(TorqueSemantics::LinkSide));
}

#[test]
fn a_unit_in_a_title_is_applied_once_and_an_unknown_one_is_refused() {
    let case = Case::new(table("hip.position (deg),hip.velocity [rad/s]", 2, |_| {
        [180.0, 1.0]
    }))
    .mapping("unit: deg");
    let hip = case.recording().joints.remove(0);
    assert_close(&[hip.position[0], hip.velocity.unwrap()[0]], &[PI, 1.0]);
    Case::new(table("hip.position,hip.effort (A)", 2, |_| [1.0, 1.0])).refusal(Code::Unit);
}

#[test]
fn joints_take_the_robots_names_and_order() {
    for titles in [
        "Robot/wheel.position,hip.position",
        "left/Wheel.position,hip_joint.position",
        "q2,q1",
    ] {
        let read = Case::new(table(titles, 2, |_| [2.0, 1.0]))
            .robot()
            .recording();
        assert_eq!(
            (names(&read), read.joints[0].position[0]),
            (vec!["hip", "wheel"], 1.0),
            "{titles}"
        );
    }
}

#[test]
fn two_names_can_be_swapped() {
    let case = Case::new(table("hip.position,wheel.position", 2, |_| [1.0, 2.0]))
        .mapping("joints: {hip: {name: wheel, sign: -1}, wheel: hip}");
    let read = case.robot().recording();
    assert_eq!(
        [read.joints[0].position[0], read.joints[1].position[0]],
        [2.0, -1.0]
    );
}

#[test]
fn an_unknown_joint_is_refused_while_it_could_be_one_of_the_robots() {
    let case = Case::new(table("hip.position,rad.position", 2, |_| [1.0, 2.0])).robot();
    assert!(
        case.refusal(Code::UnknownJoint)
            .to_string()
            .contains("rad: wheel")
    );
    assert_eq!(
        names(&case.mapping("joints: {rad: {ignore: true}}").recording()),
        ["hip"]
    );
    let all = Case::new(table("hip.position,wheel.position,fan.position", 2, |_| {
        [1.0; 3]
    }))
    .robot();
    assert_eq!(codes(&all.load().findings), [Code::UnknownJoint]);
}

#[test]
fn a_mapping_that_misses_its_mark_is_refused() {
    for mapping in [
        "joints: {hpi: {sign: -1}}",
        "gains: {joints: knee, kp: 1, kd: 1}",
        "joints: {hip: {unit: mm}}",
        "position_topic: /a",
    ] {
        Case::new(table("hip.position", 2, |_| [1.0]))
            .robot()
            .mapping(mapping)
            .refusal(Code::Mapping);
    }
}

#[test]
fn a_joint_without_limits_and_its_command_are_unwrapped_together() {
    let wrapped = |angle: f64| (angle + PI).rem_euclid(TAU) - PI;
    let log = table("wheel.position,wheel.command", 500, |time| {
        [wrapped(3.0 + 4.0 * time), wrapped(3.3 + 4.0 * time)]
    });
    let read = Case::new(log).robot().recording();
    let from = |start: f64| {
        read.time
            .iter()
            .map(|time| start + 4.0 * time)
            .collect::<Vec<_>>()
    };
    assert_close(&read.joints[0].position, &from(3.0));
    assert_close(read.joints[0].command.as_ref().unwrap(), &from(3.3));
}

#[test]
fn a_real_step_of_more_than_half_a_turn_stays() {
    let log = table("wheel.position,wheel.command", 200, |time| match time {
        ..0.5 => [3.0, 3.0],
        _ => [-3.0 + 6.0 * (10.0 * (0.5 - time)).exp(), -3.0],
    });
    assert_eq!(
        Case::new(log).robot().recording().joints[0]
            .command
            .as_ref()
            .unwrap()[199],
        -3.0
    );
}

#[test]
fn commands_are_invented_only_when_asked_and_then_named() {
    let mut read = Case::new(table("hip.position,wheel.position", 3, |time| [time; 2])).recording();
    assert!(read.joints.iter().all(|joint| joint.command.is_none()));
    let finding = read.let_positions_stand_in(|name| name == "hip").unwrap();
    assert!(finding.message.contains("for hip,"));
    assert_eq!(
        [&read.joints[0].command, &read.joints[1].command],
        [&Some(read.time.clone()), &None]
    );
    assert_eq!(read.let_positions_stand_in(|name| name == "hip"), None);
}

/// The mapping at the end of a refusal's remedy.
fn suggestion(error: &Error) -> String {
    let remedy = error.diagnostic().remedy.as_ref().unwrap();
    remedy.split_once('\n').unwrap().1.to_owned()
}

#[test]
fn joints_counted_from_zero_are_all_moved_and_the_suggestion_can_be_pasted() {
    let mut case = Case::new(table("joint_0.position,joint_1.position", 2, |_| {
        [1.0, 2.0]
    }))
    .robot();
    for (joint, name) in case
        .robot
        .iter_mut()
        .flat_map(|robot| &mut robot.joints)
        .zip(["joint1", "joint2"])
    {
        joint.name = name.to_owned();
    }
    let options = LoadOptions {
        robot: case.robot.as_ref(),
        ..LoadOptions::default()
    };
    let (refusal, guesses) = load_and_name(&case.folder.path().join("log.csv"), &options);
    assert!(
        guesses.iter().all(|(_, joint)| joint.is_none()),
        "{guesses:?}"
    );
    let read = case.mapping(&suggestion(&refusal.unwrap_err())).recording();
    assert_eq!(
        (names(&read), read.joints[0].position[0]),
        (vec!["joint1", "joint2"], 1.0)
    );
}

#[test]
fn another_robots_recording_is_called_that_and_gets_no_mapping_that_works() {
    let case = Case::new(table("HAA.position,KFE.position", 2, |_| [1.0, 2.0])).robot();
    let error = case.refusal(Code::UnknownJoint);
    assert!(
        error
            .diagnostic()
            .message
            .contains("another robot's recording")
    );
    assert!(error.to_string().contains("no single rule"));
    let case = case.mapping(&suggestion(&error));
    case.refusal(Code::UnknownJoint);
    let error = case
        .mapping("joints: {'*': {ignore: true}}")
        .refusal(Code::Mapping);
    assert!(error.to_string().contains("another robot's recording"));
}
