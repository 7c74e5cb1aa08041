//! The kernel against closed forms and Lagrange's equations. The second suite compares it with
//! the engines themselves.

use nalgebra::{DMatrix, DVector, Vector3};

use super::specimens::{commands, multisine, recorded, rotor, tree};
use super::*;
use crate::model::{
    Actuator, Articulation, Bounds, Clamp, ControlLaw, DutyLimits, DutyMotor, Engine, Feedforward,
    LimitSpring, Mimic, Owner, ParameterType, Recording, Softness, Supply,
};

const BRANCHES: [Option<usize>; 7] = [None, Some(0), Some(1), Some(0), Some(3), Some(1), None];

/// The mass matrix from the links' poses alone, by differentiating them.
fn kinetic_matrix(robot: &Articulation, position: &DVector<f64>) -> DMatrix<f64> {
    let (size, poses) = (position.len(), robot.link_poses(position.as_slice()));
    let mut matrix = DMatrix::zeros(size, size);
    for (index, link) in robot.links.iter().enumerate() {
        let rates: Vec<_> = (0..size)
            .map(|joint| {
                let [ahead, behind] = [1e-5, -1e-5].map(|step| {
                    let mut moved = position.clone();
                    moved[joint] += step;
                    robot.link_poses(moved.as_slice())[index]
                });
                let centre = |pose| link.inertia.transformed(&pose).com;
                let turn = (ahead.rotation / behind.rotation).scaled_axis();
                ((centre(ahead) - centre(behind)) / 2e-5, turn / 2e-5)
            })
            .collect();
        let body = link.inertia.transformed(&poses[index]);
        matrix += DMatrix::from_fn(size, size, |a, b| {
            body.mass * rates[a].0.dot(&rates[b].0) + rates[a].1.dot(&(body.tensor * rates[b].1))
        });
    }
    matrix
}

fn potential(robot: &Articulation, position: &DVector<f64>) -> f64 {
    let poses = robot.link_poses(position.as_slice());
    (robot.links.iter().zip(poses))
        .map(|(link, pose)| {
            let weight = robot.gravity * link.inertia.mass * link.gravity_scale;
            -weight.dot(&link.inertia.transformed(&pose).com)
        })
        .sum()
}

#[test]
fn mass_matrix_and_efforts_follow_lagranges_equations() {
    for seed in 0..4 {
        let mut robot = tree(seed, &BRANCHES);
        robot.links[4].gravity_scale = 0.25;
        let series = |rate: f64| DVector::from_fn(7, |j, _| (rate * (j as f64 + 1.0)).sin());
        let (q, v, a) = (series(1.3), series(2.1), series(0.7));
        let matrix = kinetic_matrix(&robot, &q);
        assert!((mass_matrix(&robot, q.as_slice()) - &matrix).amax() < 1e-8);

        let step = 1e-3;
        let change =
            kinetic_matrix(&robot, &(&q + &v * step)) - kinetic_matrix(&robot, &(&q - &v * step));
        let lagrangian =
            |q| 0.5 * v.dot(&(kinetic_matrix(&robot, &q) * &v)) - potential(&robot, &q);
        let slope = DVector::from_fn(7, |joint, _| {
            let nudge = DVector::from_fn(7, |j, _| if j == joint { step } else { 0.0 });
            (lagrangian(&q + &nudge) - lagrangian(&q - &nudge)) / (2.0 * step)
        });
        let expected = &matrix * &a + change * &v / (2.0 * step) - slope;

        for limb in Mechanism::limbs(&robot, &[None; 7], Firmware::plain(&robot)) {
            let own = |all: &DVector<f64>| limb.joints().map(|joint| all[joint]).collect();
            let motion = Motion {
                position: own(&q),
                velocity: own(&v),
                acceleration: own(&a),
                ..Motion::default()
            };
            let candidate = Coefficients::new(&limb, &robot);
            let efforts = motion.effort_table(&limb, Efforts::LinkSide, &candidate);
            for (joint, effort) in limb.joints().zip(efforts) {
                assert!((effort - expected[joint]).abs() < 1e-4, "joint {joint}");
            }
        }
    }
}

fn last(recording: &Recording, joint: usize) -> (f64, f64) {
    let channels = &recording.joints[joint];
    let velocity = channels.velocity.as_ref().unwrap();
    (
        *channels.position.last().unwrap(),
        *velocity.last().unwrap(),
    )
}

fn with_actuator(mut robot: Articulation, change: impl FnOnce(&mut Actuator)) -> Articulation {
    let mut actuator = Actuator::new(Owner::NewtonActuator, "/actuator");
    change(&mut actuator);
    robot.joints[0].actuator = Some(actuator);
    robot
}

#[test]
fn a_load_below_friction_creeps_at_mujocos_rate() {
    let mut robot = with_actuator(rotor(0.05), |a| a.constant_effort = 0.25);
    robot.joints[0].friction = 1.0;
    let (_, speed) = last(
        &recorded(&robot, &commands(&robot, 500, 0.002, |_, _| 0.0)),
        0,
    );
    let (softness, rate) = (20.0 * 0.1 / 0.9, 2.0 / (0.95 * 0.02));
    assert!((speed - 0.25 * softness / rate).abs() < 1e-12, "{speed}");
}

#[test]
fn sliding_ends_at_the_speed_where_efforts_balance_in_both_steps() {
    for engine in [Engine::Newton, Engine::Physx] {
        let mut robot = with_actuator(rotor(0.01), |a| a.constant_effort = 3.0);
        robot.stepping.engine = engine;
        robot.stepping.physx.temporal = false;
        let joint = &mut robot.joints[0];
        (
            joint.friction,
            joint.static_friction,
            joint.viscous_friction,
        ) = (1.0, 1.0, 0.5);
        let (_, speed) = last(
            &recorded(&robot, &commands(&robot, 500, 0.002, |_, _| 0.0)),
            0,
        );
        assert!((speed - 4.0).abs() < 1e-3, "{engine}: {speed}");
    }
}

#[test]
fn limits_and_mimics_hold_in_both_steps() {
    for engine in [Engine::Newton, Engine::Physx] {
        let mut robot = tree(3, &[None, Some(0), None, Some(2)]);
        robot.stepping.engine = engine;
        robot.joints[1].limits = Bounds::symmetric(0.2);
        robot.joints[3].actuator = None;
        robot.mimics.push(Mimic {
            follower: 3,
            leader: 1,
            offset: 0.1,
            ratio: -2.0,
            softness: Softness::default(),
        });
        let mut pressed = commands(&robot, 1000, 0.002, |joint, _| [0.0, 0.3, 0.0, 0.0][joint]);
        pressed.joints.pop();
        let motion = recorded(&robot, &pressed);
        let (leader, follower) = (last(&motion, 1).0, last(&motion, 3).0);
        assert!((leader - 0.2).abs() < 0.01, "{engine}: {leader}");
        assert!(
            (follower - 0.1 + 2.0 * leader).abs() < 0.01,
            "{engine}: {follower}"
        );
    }
}

/// The efforts of an actuator on a flywheel too heavy to change its speed, at steps of 0.1 s.
fn efforts(change: impl FnOnce(&mut Actuator), start: (f64, f64), targets: &[f64]) -> Vec<f64> {
    let mut robot = with_actuator(rotor(1e15), change);
    robot.stepping.timestep = 0.1;
    let target = |time: f64| targets[((time * 10.0).round() as usize).min(targets.len() - 1)];
    let mut recording = commands(&robot, targets.len() + 1, 0.1, |_, time| target(time));
    recording.joints[0].position.fill(start.0);
    recording.joints[0].velocity = Some(vec![start.1; targets.len() + 1]);
    let efforts = recorded(&robot, &recording)
        .joints
        .remove(0)
        .effort
        .unwrap();
    (efforts.iter().take(targets.len()))
        .map(|effort| (effort * 1e9).round() / 1e9)
        .collect()
}

#[test]
fn control_laws_give_newtons_efforts() {
    let pd = |a: &mut Actuator| (a.law, a.constant_effort) = (ControlLaw::pd(10.0, 2.0), 0.75);
    assert_eq!(efforts(pd, (0.2, 1.0), &[1.0]), [6.75]);

    let delayed = |a: &mut Actuator| (a.law, a.delay_steps) = (ControlLaw::pd(1.0, 0.0), 3);
    assert_eq!(
        efforts(delayed, (0.0, 0.0), &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]),
        [1.0, 1.0, 1.0, 1.0, 2.0, 3.0, 4.0]
    );

    let integral = |a: &mut Actuator| {
        a.law
            .change_pid(|_, term| (term.gain, term.limit) = (10.0, 0.25))
    };
    assert_eq!(
        efforts(integral, (0.0, 0.0), &[1.0, 1.0, 1.0, 1.0, -1.0]),
        [1.0, 2.0, 2.5, 2.5, 1.5]
    );
}

#[test]
fn clamps_apply_in_their_order() {
    let motor = Clamp::DcMotor {
        stall_effort: 10.0,
        free_speed: 5.0,
        max_effort: 6.0,
    };
    let clamped = |clamps: &[Clamp], start| {
        let change = |a: &mut Actuator| {
            (a.constant_effort, a.effort_range) = (1000.0, Bounds::symmetric(2.0));
            a.clamps = clamps.to_vec();
        };
        efforts(change, start, &[0.0])[0]
    };
    let alone =
        [0.0, 4.0, 5.0, 7.0, 20.0, -20.0].map(|v| clamped(std::slice::from_ref(&motor), (0.0, v)));
    assert_eq!(alone, [6.0, 2.0, 0.0, -4.0, -6.0, 6.0]);
    assert_eq!(clamped(&[motor.clone(), Clamp::Range], (0.0, 20.0)), -2.0);
    assert_eq!(clamped(&[Clamp::Range, motor], (0.0, 20.0)), -6.0);

    let table = [Clamp::ByPosition(vec![(0.0, 4.0), (1.0, 8.0), (3.0, 2.0)])];
    let along = [-1.0, 0.5, 2.0, 9.0].map(|q| clamped(&table, (q, 0.0)));
    assert_eq!(along, [4.0, 6.0, 5.0, 2.0]);
}

#[test]
fn feedforward_takes_away_the_error_that_it_models() {
    let mut robot = tree(1, &[None, Some(0)]);
    for joint in &mut robot.joints {
        // Passive, so that the same damping stands with and without feedforward.
        let law = &mut joint.actuator.as_mut().unwrap().law;
        law.change_pid(|pd, _| pd.damping = 0.0);
        joint.viscous_friction = 0.001;
    }
    let worst = |feedforward, size: f64| {
        let recording = commands(&robot, 1500, 0.002, |_, t| size * (1.0 - (3.0 * t).cos()));
        let firmware = Firmware {
            feedforward,
            model: &robot,
        };
        let motion = replay(&robot, &recording, firmware, Efforts::None)
            .unwrap()
            .unwrap();
        let target = recording.joints[0].command.as_ref().unwrap();
        let errors = motion[0].position.iter().zip(target);
        errors.fold(0.0, |worst: f64, (q, target)| worst.max((q - target).abs()))
    };
    assert!(worst(Feedforward::None, 0.0) > 1e-2);
    assert!(worst(Feedforward::Gravity, 0.0) < 1e-12);
    assert!(worst(Feedforward::InverseDynamics, 0.5) < 0.1 * worst(Feedforward::Gravity, 0.5));
}

#[test]
fn substeps_of_a_drive_equal_shorter_steps() {
    let mut robot = tree(2, &BRANCHES);
    robot.joints[1].friction = 0.4;
    let recording = multisine(&robot, 0.5, 0.0);
    let short = recorded(&robot, &recording);
    (robot.stepping.timestep, robot.stepping.substeps) = (0.004, 2);
    assert_eq!(last(&recorded(&robot, &recording), 1), last(&short, 1));
}

#[test]
fn a_held_joint_is_a_fixed_one() {
    let mut robot = tree(5, &[None, Some(0), Some(1)]);
    robot.gravity = Vector3::new(1.0, 2.0, -9.0);
    robot.joints[1].limits = Bounds {
        low: 0.4,
        high: 1.0,
    };
    let mut recording = multisine(&robot, 0.5, 0.0);
    recording.joints.remove(1);
    let held = recorded(&robot, &recording);

    let joint = robot.joints.remove(1);
    robot.links[1].parent_frame *= joint.motion(0.4);
    (robot.links[1].joints, robot.links[2].joints) = (1..1, 1..2);
    assert!((last(&recorded(&robot, &recording), 1).0 - last(&held, 1).0).abs() < 1e-12);
}

#[test]
fn lanes_agree_across_instruction_sets_and_ignore_a_diverging_neighbour() {
    let robot = tree(7, &BRANCHES[..6]);
    let recording = multisine(&robot, 1.0, 0.0);
    let schedule = &Schedule::all(&robot, &recording, Firmware::plain(&robot)).unwrap()[0];
    let candidates: Vec<Coefficients> = (0..11)
        .map(|index| {
            let mut candidate = robot.clone();
            for joint in &mut candidate.joints {
                joint.friction = 0.3 * f64::from(index);
                let law = &mut joint.actuator.as_mut().unwrap().law;
                law.change_pid(|pd, _| pd.stiffness *= if index == 2 { 1e6 } else { 1.0 });
            }
            Coefficients::new(&schedule.mechanism, &candidate)
        })
        .collect();
    let finals = |instructions, candidates: &[Coefficients]| {
        let mut row = Vec::new();
        let window = Window::whole(schedule, Efforts::None);
        let finite = window.replay_on(instructions, candidates, &mut |block| {
            row = block.values[block.values.len() - block.stride..].to_vec();
        });
        (row, finite)
    };
    for instructions in InstructionSet::available() {
        let (together, finite) = finals(instructions, &candidates);
        assert_eq!(finite, (0..11).map(|index| index != 2).collect::<Vec<_>>());
        for index in [0, 1, 3, 10] {
            let alone = &candidates[index..=index];
            assert_eq!(finals(instructions, alone).0[0], together[index]);
            assert!((finals(InstructionSet::Portable, alone).0[0] - together[index]).abs() < 1e-9);
        }
    }
}

#[test]
fn a_candidate_moves_as_if_the_mechanism_had_been_built_from_it() {
    type Change = fn(&mut Articulation);
    let changes: [(Engine, Change); 5] = [
        (Engine::Newton, |robot| robot.gravity.x = 2.0),
        (Engine::Newton, |robot| {
            (
                robot.joints[1].spring_stiffness,
                robot.joints[1].spring_rest,
            ) = (5.0, 0.3);
        }),
        (Engine::Newton, |robot| {
            robot.joints[0].friction_softness.impedance.initial = 0.2
        }),
        (Engine::Newton, |robot| {
            robot.joints[0].friction_softness.reference[0] = 0.2
        }),
        (Engine::Physx, |robot| robot.joints[1].load_friction = 0.05),
    ];
    for (case, (engine, change)) in changes.into_iter().enumerate() {
        let mut robot = tree(4, &[None, Some(0), Some(1)]);
        robot.stepping.engine = engine;
        robot.joints[0].friction = 2.0;
        robot.links[2].gravity_scale = 0.5;
        let mut candidate = robot.clone();
        change(&mut candidate);
        let recording = multisine(&robot, 0.5, 0.0);

        // The last row of a replay and of inverse dynamics, for the asset and for the candidate.
        let outputs = |built_from: &Articulation| {
            let firmware = Firmware::plain(built_from);
            let schedule = &Schedule::all(built_from, &recording, firmware).unwrap()[0];
            let mechanism = &schedule.mechanism;
            let both = [&robot, &candidate].map(|own| Coefficients::new(mechanism, own));
            let mut velocities = [0.0; 2];
            Window::whole(schedule, Efforts::None).replay(&both, &mut |block| {
                velocities.copy_from_slice(&block.values[block.values.len() - block.stride..][..2]);
            });
            let motion = Motion::of_positions(&recording.time, 3, schedule.command.clone());
            let efforts = motion.effort_table(mechanism, Efforts::LinkSide, &both[1]);
            (velocities, efforts)
        };
        let (velocities, efforts) = outputs(&robot);
        assert!((velocities[0] - velocities[1]).abs() > 1e-6, "case {case}");
        assert_eq!((velocities, efforts), outputs(&candidate), "case {case}");
    }
}

#[test]
fn every_value_of_a_joint_reaches_its_row() {
    let mut robot = tree(0, &[None]);
    // There any drive has a place for a lag.
    robot.stepping.engine = Engine::Mujoco;
    robot.joints[0].limit_spring = Some(LimitSpring {
        stiffness: 1.0,
        damping: 1.0,
    });
    let mechanism = &Mechanism::limbs(&robot, &[None], Firmware::plain(&robot))[0];
    let kinds = ParameterType::ALL.iter().filter(|kind| kind.is_of_joint());
    for (count, parameter) in kinds.flat_map(|kind| kind.on(0)).enumerate() {
        let mut value = 0.25 * (count + 1) as f64;
        let mut robot = robot.clone();
        if matches!(
            parameter.kind,
            ParameterType::ActuatorDutyMotor | ParameterType::ActuatorMaxCurrent
        ) {
            robot.joints[0].actuator.as_mut().unwrap().motor = Some(DutyMotor {
                torque_constant: 0.6,
                resistance: 2.0,
                supply: Supply::Fixed(5.0),
                limits: DutyLimits::NONE,
            });
        }
        let before = parameter.get(&robot);
        parameter.set(&mut robot, value);
        if parameter.kind == ParameterType::JointFrictionCreep {
            // It is reached by iteration, and only as far as MuJoCo's impedance allows.
            value = parameter.get(&robot).unwrap();
            assert_ne!(Some(value), before);
        }
        let row = coefficients::pack::<f64>((), &[Coefficients::new(mechanism, &robot)])[0];
        let found = row.components::<8>(parameter.kind)[parameter.component];
        assert!((found - value).abs() < 1e-12, "{parameter:?}: {found}");
    }
}
