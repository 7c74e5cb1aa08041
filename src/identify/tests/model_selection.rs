//! The default fit finds what it was not told of, and nothing else.

use super::*;
use crate::diagnostic::Code;
use crate::identify::experiment::Conditions;
use crate::identify::model_selection::{Obstacle, Term};
use crate::identify::pipeline::Fit;
use crate::model::{Parameter, TorqueSemantics};

fn chosen(fit: &Fit) -> Vec<Term> {
    let included = fit
        .model
        .iter()
        .filter(|own| own.included && own.term != Term::JointTerms);
    included.map(|own| own.term).collect()
}

/// Fits a robot that differs by `change`, and checks that its joints' values come back all the same.
fn fit_after(change: impl Fn(&mut Bench)) -> (Bench, Fit) {
    let mut bench = Bench::new();
    change(&mut bench);
    bench.record(6.0);
    let fit = bench.fit_automatically();
    bench.assert_recovered(
        &fit.robot,
        &[JointFriction, JointViscousFriction, JointStiffness],
        0.05,
    );
    (bench, fit)
}

#[test]
fn a_robot_that_lacks_nothing_gets_no_further_term() {
    let (bench, fit) = fit_after(|_| {});
    assert_eq!(chosen(&fit), []);
    bench.assert_recovered(&fit.robot, &[JointStiffness, JointDamping], 0.0);
}

#[test]
fn heavier_links_are_not_taken_for_softer_gains() {
    let (bench, fit) = fit_after(|bench| {
        for link in 0..2 {
            bench.set(LinkMass, link, 1.15 * bench.asset.links[link].inertia.mass);
        }
    });
    assert_eq!(chosen(&fit), [Term::LinkMassAndCom]);
    bench.assert_recovered(&fit.robot, &[JointStiffness], 0.0);
}

#[test]
fn a_wrong_gain_moves_alone_and_with_a_warning() {
    let (bench, fit) = fit_after(|bench| {
        let authored = Parameter::new(1, JointStiffness).get(&bench.asset).unwrap();
        bench.set(JointStiffness, 1, 0.6 * authored);
    });
    assert_eq!(chosen(&fit), [Term::Gains]);
    assert_eq!(fit.robot.joints[0].actuator, bench.asset.joints[0].actuator);
    assert!(
        fit.findings
            .iter()
            .any(|own| own.code == Code::GainsChanged)
    );
}

#[test]
fn encoder_offsets_are_found_and_are_no_part_of_the_asset() {
    let (bench, fit) = fit_after(|bench| {
        bench.set(EncoderOffset, 0, 0.06);
        bench.set(EncoderOffset, 1, -0.05);
    });
    assert_eq!(chosen(&fit), [Term::EncoderOffset]);
    assert!(
        fit.model
            .iter()
            .all(|own| own.term != Term::EncoderOffset || !own.written)
    );
    assert_eq!(fit.robot.links, bench.asset.links);
}

#[test]
fn a_spring_is_found_on_its_own_joint_only() {
    let (bench, fit) = fit_after(|bench| bench.set(JointSpring, 0, 8.0));
    assert_eq!(chosen(&fit), [Term::JointSpring]);
    bench.assert_recovered(&fit.robot, &[JointSpring], 0.02);
}

#[test]
fn a_delay_is_named_with_its_gain_and_fitted_only_with_promotion() {
    let mut bench = Bench::new();
    for joint in 0..2 {
        bench.set(ActuatorCommandDelaySeconds, joint, 0.012);
        bench.truth.joints[joint]
            .actuator
            .as_mut()
            .unwrap()
            .explicit = true;
    }
    bench.record(4.0);
    let fit = bench.fit_automatically();
    let delay = fit
        .model
        .iter()
        .find(|own| own.term == Term::Delay)
        .unwrap();
    assert_eq!(
        (delay.included, delay.obstacle),
        (false, Some(Obstacle::NeedsPromotion))
    );
    assert!(delay.gain > 0.5, "{delay:?}");

    bench.settings.promote = true;
    let fit = bench.fit_automatically();
    bench.assert_recovered(
        &fit.robot,
        &[ActuatorCommandDelaySeconds, JointViscousFriction],
        0.03,
    );
}

#[test]
fn efforts_on_the_links_side_give_a_sensors_offset_and_friction() {
    let mut bench = Bench::exact();
    let mut recording = bench.measure(&multisine(&bench.truth, 8.0, 0.0));
    for joint in &mut recording.joints {
        joint.command = None;
        let speeds = joint.velocity.iter().flatten();
        for (effort, speed) in joint.effort.iter_mut().flatten().zip(speeds) {
            *effort += 0.8 + 0.5 * (speed / 0.01).tanh();
        }
    }
    bench.add(recording, &declared(TorqueSemantics::LinkSide));
    for joint in 0..2 {
        bench.set(TorqueSensorOffset, joint, 0.8);
        bench.set(TorqueSensorFriction, joint, 0.5);
    }
    let fit = bench.fit_automatically();
    assert!(chosen(&fit).contains(&Term::TorqueSensor));
    bench.assert_recovered(
        &fit.robot,
        &[TorqueSensorOffset, TorqueSensorFriction],
        0.15,
    );
}

#[test]
fn a_push_is_left_out_and_listed() {
    let mut bench = Bench::new();
    let mut recording = bench.measure(&multisine(&bench.truth, 8.0, 0.0));
    for (position, time) in recording.joints[1].position.iter_mut().zip(&recording.time) {
        *position += 0.1 * (-((time - 3.0) / 0.3).powi(2)).exp();
    }
    bench.add(recording, &Conditions::default());
    let fit = bench.fit_automatically();
    let [push] = &fit.disturbances[..] else {
        panic!("{:?}", fit.disturbances);
    };
    assert!(
        (2.0..2.7).contains(&push.start) && (3.3..4.0).contains(&push.end),
        "{push:?}"
    );
    bench.assert_recovered(&fit.robot, &[JointFriction, JointViscousFriction], 0.03);
}

#[test]
fn a_joint_that_bears_no_load_borrows_its_scale_from_its_like() {
    let mut bench = Bench::new();
    for robot in [&mut bench.asset, &mut bench.truth] {
        robot.links[1].inertia.mass *= 1e-7;
        robot.links[1].inertia.tensor *= 1e-7;
    }
    for joint in 0..2 {
        for (kind, authored, real) in [
            (JointStiffness, 900.0, 30.0),
            (JointDamping, 0.0, 0.0),
            (JointArmature, 0.05, 0.04),
            (JointFriction, 0.0, 0.3),
            (JointViscousFriction, 1.0, 1.5),
        ] {
            Parameter::new(joint, kind).set(&mut bench.asset, authored);
            bench.set(kind, joint, real);
        }
    }
    bench.record(4.0);
    let fit = bench.fit(&format!("{JOINT_VALUES},joint_stiffness"));
    bench.assert_recovered(&fit.robot, &[JointStiffness, JointFriction], 0.1);
}
