//! Selected values come back, whichever optimizer, thread count or interruption.

use super::*;

#[test]
fn a_stiffness_that_is_per_degree_by_mistake_is_no_trap() {
    let mut bench = Bench::new();
    bench.record(4.0);
    for joint in &mut bench.asset.joints {
        let drive = joint.actuator.as_mut().unwrap();
        drive.set_gains((57.3 * drive.stiffness(), 57.3 * drive.damping()));
    }
    let fit = bench.fit(&format!("{JOINT_VALUES},joint_stiffness,joint_damping"));
    bench.assert_recovered(
        &fit.robot,
        &[JointStiffness, JointFriction, JointArmature],
        0.02,
    );
    // No viscous friction of zero or more would do with the authored damping.
    assert_eq!(fit.robot.joints[0].viscous_friction, 0.0);
}

#[test]
fn each_optimizer_finds_the_values_before_any_finish() {
    use Optimizer::*;
    let mut bench = Bench::new();
    bench.record(2.0);
    for joint in 0..2 {
        bench.asset.joints[joint].armature = bench.truth.joints[joint].armature;
    }
    for optimizer in [LevenbergMarquardt, CmaEs, Bayesian, GradientDescent] {
        let found = bench.with_study("joint_friction,joint_viscous_friction", |study| {
            let problem = study.problems(Coverage::Sample).remove(0);
            let start = Evaluation::one(&problem, None, problem.start())?;
            let (best, _) = search_from(optimizer, &problem, vec![start], 20, 1)?;
            Ok(problem.robot(&best.point))
        });
        println!("{optimizer:?}");
        bench.assert_recovered(
            &found.unwrap(),
            &[JointFriction, JointViscousFriction],
            0.03,
        );
    }
}

#[test]
fn gradients_match_finite_differences() {
    let all = "joint_stiffness,joint_damping,joint_integral_gain,actuator_command_delay_seconds,actuator_max_effort,\
               actuator_dc_motor,joint_limits,encoder_offset,link_mass,link_com,link_inertia";
    for (engine, by_efforts) in [
        (Engine::Newton, false),
        (Engine::Physx, false),
        (Engine::Newton, true),
    ] {
        let mut bench = Bench::new();
        (
            bench.asset.stepping.engine,
            bench.settings.promote,
            bench.demanded,
        ) = (engine, true, false);
        let mut recording = bench.measure(&multisine(&bench.truth, 0.4, 0.0));
        for joint in recording.joints.iter_mut().filter(|_| by_efforts) {
            joint.command = None;
        }
        bench.add(recording, &declared(TorqueSemantics::Actuator));
        let checked = bench.with_study(&format!("{JOINT_VALUES},{all}"), |study| {
            let problem = study.problems(Coverage::Short).remove(0);
            // Unequal shifts, since the cost has a kink where two clamps coincide.
            let shifted = problem.start().into_iter().zip(0..);
            let point: Vec<f64> = shifted
                .map(|(at, k)| at + 0.13 + 0.002 * f64::from(k))
                .collect();
            let errors = Evaluation::one(&problem, None, point.clone())?.errors;
            let noise = NoiseModel::estimated(&problem, &errors, ASSUMED_CORRELATION);
            let exact = gradients(&problem, &noise, std::slice::from_ref(&point))?.remove(0);
            for (index, exact) in exact.into_iter().enumerate() {
                let [ahead, behind] = [1e-7, -1e-7].map(|nudge| {
                    let mut nudged = point.clone();
                    nudged[index] += nudge;
                    problem.cost(
                        &noise,
                        &nudged,
                        &Evaluation::one(&problem, Some(&noise), nudged.clone())
                            .unwrap()
                            .errors,
                    )
                });
                let (slope, name) = (
                    (ahead - behind) / 2e-7,
                    problem.variables[index].members[0].label(&bench.asset),
                );
                assert!(
                    (slope - exact).abs() < 1e-5 * (1.0 + slope.abs()),
                    "{engine} {name}: {exact}, not {slope}"
                );
            }
            Ok(point.len())
        });
        assert!(checked.unwrap() >= 28);
    }
}

#[test]
fn only_the_joint_that_needs_a_delay_is_promoted_and_gets_it_exactly() {
    let mut bench = Bench::new();
    bench.set(ActuatorCommandDelaySeconds, 1, 0.014);
    bench.truth.joints[1].actuator.as_mut().unwrap().explicit = true;
    bench.record(4.0);
    let select = format!("{JOINT_VALUES},actuator_command_delay_seconds");
    let refusal = bench.with_study(&select, |_| Ok(())).unwrap_err();
    assert!(refusal.to_string().contains("--promote"), "{refusal}");

    bench.settings.promote = true;
    let fit = bench.fit(&select);
    let actuators = fit
        .robot
        .joints
        .iter()
        .map(|joint| joint.actuator.as_ref().unwrap());
    let found: Vec<_> = actuators
        .map(|a| (a.owner, a.explicit, a.delay_steps))
        .collect();
    assert_eq!(
        found,
        [(Owner::Drive, false, 0), (Owner::NewtonActuator, true, 7)]
    );
    bench.assert_recovered(&fit.robot, &[JointFriction, JointArmature], 0.02);
}

#[test]
fn a_promotion_that_would_be_unstable_is_refused() {
    let mut bench = Bench::exact();
    bench.set(JointDamping, 1, 80.0);
    bench.asset = bench.truth.clone();
    bench.set(ActuatorCommandDelaySeconds, 1, 0.02);
    bench.record(2.0);
    bench.settings.promote = true;
    let refusal = bench.with_study("actuator_command_delay_seconds", |study| study.fit(None));
    assert_eq!(
        refusal.err().unwrap().diagnostic().code,
        Code::UnstableActuator
    );
}

#[test]
fn bounds_are_found_where_they_bind_and_left_where_they_do_not() {
    let mut bench = Bench::exact();
    bench.set(ActuatorMaxEffort, 0, 3.0);
    bench.truth.joints[1].limits.high = 0.3;
    bench.asset.joints[1].limits = Bounds::symmetric(2.0);
    bench.truth.joints[1].limits.low = -2.0;
    bench.record(6.0);
    let fit = bench.fit("actuator_max_effort:joint0,joint_limits");
    bench.assert_recovered(&fit.robot, &[ActuatorMaxEffort, JointLimits], 0.01);
    assert!((fit.robot.joints[1].limits.high - 0.3).abs() < 1e-3);
    assert_eq!(
        estimate(&fit, "joint_limits.upper:joint0").verdict,
        Verdict::NotIdentifiable
    );
}

#[test]
fn an_integral_gain_and_a_motor_are_recovered() {
    let mut bench = Bench::new();
    bench.asset = bench.truth.clone();
    bench.truth.joints[0].actuator.as_mut().unwrap().explicit = true;
    bench.set(JointIntegralGain, 0, 90.0);
    bench.record(4.0);
    bench.settings.promote = true;
    let fit = bench.fit("joint_integral_gain");
    bench.assert_recovered(&fit.robot, &[JointIntegralGain], 0.01);
    assert_eq!(fit.robot.joints[1], bench.asset.joints[1]);

    let speed = Parameter {
        component: 1,
        ..Parameter::new(0, ActuatorDcMotor)
    };
    bench.set(JointIntegralGain, 0, 0.0);
    bench.set(ActuatorDcMotor, 0, 12.0);
    speed.set(&mut bench.truth, 5.0);
    bench.experiments.clear();
    let steps = commands(&bench.truth, 1000, 0.004, |_, time| {
        0.5 * (time * 5.0).sin().signum()
    });
    bench.add(bench.measure(&steps), &Conditions::default());
    let fit = bench.fit("actuator_dc_motor:joint0");
    bench.assert_recovered(&fit.robot, &[ActuatorDcMotor], 0.01);
    assert!((speed.get(&fit.robot).unwrap() - 5.0).abs() < 0.05);
}

#[test]
fn breakaway_friction_is_fitted_for_physx_alone() {
    let mut bench = Bench::new();
    bench.truth.stepping.engine = Engine::Physx;
    bench.set(JointStaticFriction, 0, 1.5);
    bench.set(JointStaticFriction, 1, 0.9);
    let slow = commands(&bench.truth, 1500, 0.004, |joint, t| {
        0.1 * (t * (2.0 + joint as f64)).sin()
    });
    bench.add(bench.measure(&slow), &Conditions::default());
    let select = "joint_friction,joint_static_friction";
    assert!(
        bench
            .with_study(select, |_| Ok(()))
            .unwrap_err()
            .to_string()
            .contains("--engine physx")
    );

    bench.asset = bench.truth.clone();
    for joint in &mut bench.asset.joints {
        (joint.friction, joint.static_friction) = (0.0, 0.0);
    }
    bench.assert_recovered(
        &bench.fit(select).robot,
        &[JointFriction, JointStaticFriction],
        0.05,
    );
}

#[test]
fn efforts_without_commands_give_friction_and_possible_bodies() {
    let mut bench = Bench::new();
    bench.set(LinkMass, 1, 2.5);
    let mut recording = bench.measure(&multisine(&bench.truth, 8.0, 0.0));
    for joint in &mut recording.joints {
        joint.command = None;
    }
    bench.add(recording, &declared(TorqueSemantics::Actuator));
    let fit = bench.fit(&format!("{JOINT_VALUES},link_mass,link_com,link_inertia"));
    bench.assert_recovered(&fit.robot, &[JointFriction, JointViscousFriction], 0.12);
    assert!(
        fit.robot
            .links
            .iter()
            .all(|link| link.inertia.is_possible())
    );
    let error = |robot| {
        Score::of(robot, &bench.experiments, 10.0)
            .unwrap()
            .rmse(Signal::Torque)
            .unwrap()
    };
    assert!(error(&fit.robot) < 1.01 * error(&bench.truth));
    assert!(fit.searches[0].presolve.passed);
}

#[test]
fn recordings_fit_together_under_their_own_gains_and_payloads() {
    let mut bench = Bench::new();
    bench.set(EncoderOffset, 0, 0.04);
    bench.set(EncoderOffset, 1, -0.03);
    bench.record(3.0);
    let conditions: Conditions = serde_json::from_str(
        r#"{"gains": [{"kp": 25, "kd": 1}], "payloads": [{"link": "link1", "mass": 1, "position": [0.1, 0, 0]}]}"#,
    )
    .unwrap();
    let motion = multisine(&bench.truth, 3.0, 0.3);
    bench.add(motion.clone(), &conditions);
    let (plain, loaded) = (bench.truth.clone(), bench.experiments.pop().unwrap());
    bench.truth = loaded.situate(plain.clone());
    bench.add(bench.measure(&motion), &conditions);
    bench.truth = plain;
    let fit = bench.fit(&format!("{JOINT_VALUES},encoder_offset"));
    bench.assert_recovered(
        &fit.robot,
        &[JointFriction, JointArmature, JointStiffness, EncoderOffset],
        0.02,
    );
}

#[test]
fn the_axes_of_one_prim_get_one_value() {
    let mut bench = Bench::exact();
    bench.asset.joints[1].path = bench.asset.joints[0].path.clone();
    bench.set(JointFriction, 0, 0.4);
    bench.set(JointFriction, 1, 0.5);
    bench.record(2.0);
    let joints = bench.fit("joint_friction").robot.joints;
    assert!(joints[0].friction == joints[1].friction && (0.4..0.5).contains(&joints[0].friction));
}

#[test]
fn a_tracked_pose_shows_an_offset_that_the_joints_cannot() {
    let mut bench = Bench::exact();
    bench.truth.gravity *= 0.0;
    bench.asset = bench.truth.clone();
    bench.set(EncoderOffset, 0, 0.02);
    let mut recording = bench.measure(&multisine(&bench.truth, 1.0, 0.0));
    let poses = (0..recording.time.len()).map(|k| {
        let pose = bench.truth.link_poses(&[
            recording.joints[0].position[k] - 0.02,
            recording.joints[1].position[k],
        ])[1];
        pose.translation
            .vector
            .iter()
            .chain(&pose.rotation.coords)
            .copied()
            .collect()
    });
    let poses: Vec<Vec<f64>> = poses.collect();
    recording.bodies.push(BodyChannels {
        name: "link1".to_owned(),
        pose: Some(std::array::from_fn(|column| {
            poses.iter().map(|pose| pose[column]).collect()
        })),
        force: None,
        ..BodyChannels::default()
    });
    bench.add(recording, &Conditions::default());
    bench.assert_recovered(
        &bench.fit("encoder_offset:joint0").robot,
        &[EncoderOffset],
        0.01,
    );
}

#[test]
fn results_do_not_depend_on_threads_or_on_an_interruption() {
    let mut bench = Bench::new();
    bench.record(3.0);
    (bench.settings.optimizer, bench.settings.max_iterations) = (Optimizer::CmaEs, 2);
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
    };
    let whole = on(1).install(|| bench.fit(JOINT_VALUES));
    assert_eq!(
        on(3).install(|| bench.fit(JOINT_VALUES)).estimates,
        whole.estimates
    );

    let (cancelled, rounds) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    bench.progress = Progress::cancelled_by(cancelled.clone());
    let stop_at_twenty = |_: &SearchStates| {
        cancelled.store(
            rounds.fetch_add(1, Ordering::Relaxed) == 20,
            Ordering::Relaxed,
        )
    };
    let checkpoint = Checkpoint::new(SearchStates::new(), &stop_at_twenty);
    assert!(
        bench
            .with_study(JOINT_VALUES, |study| study.fit(Some(&checkpoint)))
            .is_err()
    );
    cancelled.store(false, Ordering::Relaxed);
    let resumed = bench
        .with_study(JOINT_VALUES, |study| study.fit(Some(&checkpoint)))
        .unwrap();
    assert_eq!(resumed.estimates, whole.estimates);
    assert!(
        rounds.into_inner() < 45,
        "the first twenty rounds were repeated"
    );
}
