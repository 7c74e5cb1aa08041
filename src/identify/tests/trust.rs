//! Verdicts and plausible ranges, where a value could be wrong.

use super::*;

#[test]
fn drive_damping_stays_as_authored_where_viscous_friction_will_do() {
    let mut bench = Bench::new();
    bench.record(4.0);
    let fit = bench.fit(&format!("{JOINT_VALUES},joint_damping"));
    bench.assert_recovered(&fit.robot, &[JointDamping], 0.0);
    bench.assert_recovered(&fit.robot, &[JointViscousFriction], 0.02);
    let damping = estimate(&fit, "joint_damping:joint0");
    assert_eq!(damping.confounded_with, ["joint_viscous_friction:joint0"]);
}

#[test]
fn gains_that_would_absorb_a_wrong_mass_are_held_back_or_flagged() {
    let mut bench = Bench::new();
    bench.set(LinkMass, 1, 1.6 * bench.asset.links[1].inertia.mass);
    bench.record(4.0);
    let select = format!("{JOINT_VALUES},joint_stiffness");
    let demanded = bench.fit(&select);
    assert_ne!(
        estimate(&demanded, "joint_stiffness:joint1").verdict,
        Verdict::Identifiable
    );
    let [low, high] = estimate(&demanded, "joint_stiffness:joint1")
        .plausible_range
        .unwrap();
    assert!((low..high).contains(&Parameter::new(1, JointStiffness).get(&bench.truth).unwrap()));
    bench.demanded = false;
    bench.assert_recovered(&bench.fit(&select).robot, &[JointStiffness], 0.0);
}

#[test]
fn values_that_stand_in_for_a_term_that_was_left_out_are_suspect() {
    let advice_after = |change: &dyn Fn(&mut Bench)| {
        let mut bench = Bench::new();
        change(&mut bench);
        bench.record(4.0);
        let estimates = bench.fit(JOINT_VALUES).estimates.into_iter();
        let mut suspects = estimates.filter(|(_, e)| e.verdict == Verdict::Suspect);
        suspects
            .find_map(|(_, estimate)| estimate.advice)
            .unwrap_or_default()
    };
    assert_eq!(advice_after(&|_| {}), "");
    let heavier = advice_after(&|bench| {
        bench.set(LinkMass, 1, 1.6 * bench.asset.links[1].inertia.mass);
    });
    assert!(heavier.contains("link_mass"), "{heavier}");
    let later = advice_after(&|bench| {
        bench.set(ActuatorCommandDelaySeconds, 0, 0.012);
        bench.set(ActuatorCommandDelaySeconds, 1, 0.012);
    });
    assert!(later.contains("--promote"), "{later}");
}

#[test]
fn nothing_is_identifiable_of_a_joint_whose_commands_or_neighbour_went_unrecorded() {
    let verdict_after = |damage: fn(&mut Recording)| {
        let mut bench = Bench::new();
        let mut recording = bench.measure(&multisine(&bench.truth, 4.0, 0.0));
        damage(&mut recording);
        bench.add(recording, &Conditions::default());
        estimate(&bench.fit(JOINT_VALUES), "joint_friction:joint1").verdict
    };
    assert_eq!(verdict_after(|_| {}), Verdict::Identifiable);
    assert_eq!(
        verdict_after(|recording| recording.joints[1].command = None),
        Verdict::Suspect
    );
    assert_eq!(
        verdict_after(|recording| drop(recording.joints.remove(0))),
        Verdict::Suspect
    );
}

#[test]
fn the_values_of_a_joint_that_carries_nothing_are_known_only_up_to_a_factor() {
    let mut bench = Bench::new();
    for robot in [&mut bench.asset, &mut bench.truth] {
        robot.links[1].inertia.mass *= 1e-5;
        robot.links[1].inertia.tensor *= 1e-5;
    }
    bench.asset.joints[1].armature = 0.02;
    bench.set(
        JointStiffness,
        1,
        0.5 * bench.asset.joints[1].actuator.as_ref().unwrap().stiffness(),
    );
    bench.record(4.0);
    let fit = bench.fit(&format!("{JOINT_VALUES},joint_stiffness"));
    for name in ["joint_stiffness:joint1", "joint_friction:joint1"] {
        assert_ne!(
            estimate(&fit, name).verdict,
            Verdict::Identifiable,
            "{name}"
        );
    }
}

#[test]
fn recordings_that_disagree_are_shown_and_not_averaged_with_confidence() {
    let mut bench = Bench::new();
    bench.asset = bench.truth.clone();
    for friction in [0.35, 0.5, 0.68] {
        bench.set(JointFriction, 0, friction);
        bench.record(3.0);
    }
    let fit = bench.fit("joint_friction");
    let disputed = estimate(&fit, "joint_friction:joint0");
    assert_eq!(
        (disputed.verdict, disputed.fitted),
        (Verdict::HeldBack, Some(0.5))
    );
    let [low, high] = disputed.spread.unwrap();
    assert!(
        (low - 0.35).abs() < 0.02 && (high - 0.68).abs() < 0.02,
        "{low} {high}"
    );

    bench.asset.joints[0].friction = 0.0;
    assert_eq!(
        estimate(&bench.fit("joint_friction"), "joint_friction:joint0").verdict,
        Verdict::Suspect
    );
}

#[test]
fn check_names_a_motionless_joint_and_a_confounded_pair() {
    let mut bench = Bench::exact();
    bench.truth = tree(4, &[None, None]);
    bench.set(JointFriction, 0, 1.0);
    bench.truth.gravity *= 0.0;
    bench.asset = bench.truth.clone();
    let mut motion = multisine(&bench.truth, 4.0, 0.0);
    motion.joints[1].command = Some(vec![0.0; motion.time.len()]);
    bench.add(bench.measure(&motion), &Conditions::default());
    let select = "joint_friction,joint_viscous_friction,joint_damping";
    let checked = bench.with_study(select, |study| study.check()).unwrap();
    let estimates: Vec<Estimate> = checked.estimates.into_iter().map(|own| own.1).collect();
    let verdicts: Vec<Verdict> = estimates.iter().map(|estimate| estimate.verdict).collect();
    assert_eq!(
        verdicts[..3],
        [Verdict::Identifiable, Verdict::Weak, Verdict::Weak]
    );
    assert_eq!(verdicts[3..], [Verdict::NotIdentifiable; 3]);
    assert_eq!(estimates[1].confounded_with[0], "joint_damping:joint0");
    assert_eq!(bench.fit(select).robot.joints[1], bench.asset.joints[1]);
}

fn assert_in_range(fit: &Fit, truth: &Articulation) {
    for (parameter, estimate) in &fit.estimates {
        let ([low, high], truth) = (
            estimate.plausible_range.unwrap(),
            parameter.get(truth).unwrap(),
        );
        assert!(
            (low..=high).contains(&truth),
            "{}: {truth} is outside {low} to {high}",
            estimate.name
        );
    }
}

#[test]
fn a_range_holds_the_truth_where_the_interval_does_not() {
    let mut bench = Bench::new();
    bench.set(ActuatorCommandDelaySeconds, 0, 0.012);
    bench.set(ActuatorCommandDelaySeconds, 1, 0.012);
    bench.record(4.0);
    let fit = bench.fit(JOINT_VALUES);
    assert_in_range(&fit, &bench.truth);
    let viscous = estimate(&fit, "joint_viscous_friction:joint0");
    assert!(viscous.interval_95.unwrap()[0] > bench.truth.joints[0].viscous_friction);
    assert!(
        viscous.caveats.iter().any(|own| own.contains("a delay")),
        "{:?}",
        viscous.caveats
    );
}

#[test]
fn fitted_gains_are_no_surer_than_the_masses_that_scale_them() {
    let mut bench = Bench::new();
    for link in 0..2 {
        bench.set(LinkMass, link, 1.12 * bench.asset.links[link].inertia.mass);
    }
    bench.record(4.0);
    let fit = bench.fit(&format!("{JOINT_VALUES},joint_stiffness"));
    let stiffness = estimate(&fit, "joint_stiffness:joint0");
    let truth = Parameter::new(0, JointStiffness).get(&bench.truth).unwrap();
    assert!(stiffness.interval_95.unwrap()[1] < 0.95 * truth);
    assert_in_range(&fit, &bench.truth);
}

#[test]
fn values_that_depend_on_synthetic_time_are_marked() {
    let mut bench = Bench::new();
    bench.record(3.0);
    bench.experiments[0].has_synthetic_time = true;
    let fit = bench.fit(JOINT_VALUES);
    let armature = estimate(&fit, "joint_armature:joint0");
    assert_eq!(armature.verdict, Verdict::Suspect);
    assert!(armature.caveats[0].contains("synthetic"));
    assert_eq!(
        estimate(&fit, "joint_friction:joint0").verdict,
        Verdict::Identifiable
    );
}

#[test]
fn filtered_velocities_and_a_wrong_clock_are_told_from_sound_ones() {
    let bench = Bench::new();
    let sound = bench.measure(&multisine(&bench.truth, 4.0, 0.0));
    let fault = |recording: &Recording| VelocityFault::of(recording, 0.002);
    assert_eq!(fault(&sound), None);

    let (mut late, mut hurried) = (sound.clone(), sound.clone());
    for velocity in late.joints.iter_mut().flat_map(|joint| &mut joint.velocity) {
        velocity.rotate_right(5);
    }
    let lag = sound.time[5] - sound.time[0];
    assert!(
        matches!(fault(&late), Some(VelocityFault::Late(found)) if (found / lag - 1.0).abs() < 0.2)
    );
    hurried.time.iter_mut().for_each(|time| *time *= 0.9);
    assert!(
        matches!(fault(&hurried), Some(VelocityFault::Rate(found)) if (found - 0.9).abs() < 0.01)
    );
}
