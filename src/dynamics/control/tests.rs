use std::sync::Arc;

use crate::dynamics::contact::Stepper;
use crate::dynamics::specimens::{commands, multisine, recorded, rotor, tree};
use crate::dynamics::{BaseInstant, BaseMotion, Coefficients, Efforts, Firmware, Schedule, Window};
use crate::model::ParameterType::{ActuatorCommandDelaySeconds, JointDamping, LinkMass};
use crate::model::network::{Feature, Network, Operand, Program};
use crate::model::{
    Actuator, Articulation, Channels, ControlLaw, Engine, Integral, Owner, Parameter, Pd, Recording,
};

/// The last position of each of three candidates that share a group of lanes.
fn final_positions(actuator: Actuator) -> Vec<f64> {
    let mut robot = rotor(0.1);
    robot.joints[0].actuator = Some(actuator);
    let recording = multisine(&robot, 1.0, 0.0);
    let schedule = &Schedule::all(&robot, &recording, Firmware::plain(&robot)).unwrap()[0];
    let candidates = [0.0, 0.5, 2.0].map(|friction| {
        robot.joints[0].friction = friction;
        Coefficients::new(&schedule.mechanism, &robot)
    });
    let mut positions = Vec::new();
    Window::whole(schedule, Efforts::None).replay(&candidates, &mut |block| {
        positions = block.values[block.values.len() - 2 * block.stride..][..3].to_vec();
    });
    positions
}

#[test]
fn a_network_that_computes_pid_moves_like_pid_in_every_lane() {
    let [error, velocity, remembered] = [0, 1, 2].map(Operand::Value);
    let mut program = Program::new(3);
    let integral = program.dense(&[remembered, error], &[1.0, 0.002])[0];
    let network = Network {
        output: program.dense(&[error, velocity, integral], &[30.0, -2.0, 50.0])[0],
        program,
        features: vec![Feature::Error(0), Feature::Velocity(0)],
        memory: vec![integral],
        error_scale: 1.0,
        velocity_scale: 1.0,
        effort_scale: 1.0,
    };
    let bare = Actuator::new(Owner::NewtonActuator, "/actuator");
    let neural = final_positions(Actuator {
        law: ControlLaw::Network(Arc::new(network)),
        ..bare.clone()
    });
    let pid = final_positions(Actuator {
        law: ControlLaw::Pid(
            Pd {
                stiffness: 30.0,
                damping: 2.0,
            },
            Integral {
                gain: 50.0,
                ..Integral::NONE
            },
        ),
        ..bare
    });
    assert!((pid[0] - pid[2]).abs() > 1e-3, "{pid:?}");
    for (neural, pid) in neural.iter().zip(&pid) {
        assert!((neural - pid).abs() < 1e-10, "{neural} and {pid}");
    }
}

/// The last velocity of a wheel with friction 0.05 and viscous friction 0.1, on a drive that also
/// has a stiffness.
fn wheel_speed(engine: Engine, explicit: bool, send: impl Fn(&mut Channels, Vec<f64>)) -> f64 {
    let mut robot = rotor(0.01);
    (robot.stepping.engine, robot.stepping.physx.temporal) = (engine, false);
    let joint = &mut robot.joints[0];
    (joint.friction, joint.static_friction) = (0.05, 0.05);
    joint.viscous_friction = 0.1;
    joint.actuator = Some(Actuator {
        law: ControlLaw::pd(20.0, 0.5),
        explicit,
        ..Actuator::new(Owner::Drive, "/wheel")
    });
    let mut recording = commands(&robot, 1000, 0.002, |_, _| 0.0);
    recording.joints[0].command = None;
    send(&mut recording.joints[0], vec![3.0; 1000]);
    recorded(&robot, &recording).joints[0]
        .velocity
        .as_ref()
        .unwrap()[999]
}

#[test]
fn a_wheel_settles_where_its_efforts_balance_in_each_mode_and_step() {
    for (engine, explicit) in [
        (Engine::Newton, false),
        (Engine::Newton, true),
        (Engine::Physx, false),
    ] {
        let check = |expected: f64, send: &dyn Fn(&mut Channels, Vec<f64>)| {
            let speed = wheel_speed(engine, explicit, send);
            assert!(
                (speed / expected - 1.0).abs() < 1e-4,
                "{engine}: {speed}, not {expected}"
            );
        };
        check((0.5 * 3.0 - 0.05) / 0.6, &|own, threes| {
            own.velocity_command = Some(threes)
        });
        check((3.0 - 0.05) / 0.1, &|own, threes| {
            own.effort_command = Some(threes)
        });
        check((3.0 * 3.0 + 3.0 - 0.05) / 3.1, &|own, threes| {
            own.velocity_command = Some(threes.clone());
            own.effort_command = Some(threes.clone());
            own.kd = Some(threes);
        });
    }
}

#[test]
fn a_drive_that_is_told_the_velocity_follows_a_ramp_without_lag() {
    // PhysX's TGS reaches a target as the step ends, and MuJoCo compares it with the step's start.
    for (engine, ahead) in [(Engine::Newton, 0.0), (Engine::Physx, -0.002)] {
        let mut robot = rotor(0.01);
        robot.stepping.engine = engine;
        robot.joints[0].actuator = Some(Actuator {
            law: ControlLaw::pd(20.0, 1.0),
            ..Actuator::new(Owner::Drive, "/drive")
        });
        let mut recording = commands(&robot, 1001, 0.002, |_, time| 2.0 * time);
        recording.joints[0].velocity_command = Some(vec![2.0; 1001]);
        let reached = recorded(&robot, &recording).joints[0].position[1000];
        assert!(
            (reached - 2.0 * (2.0 + ahead)).abs() < 1e-9,
            "{engine}: {reached}"
        );
    }
}

#[test]
fn with_the_torque_off_an_actuator_with_memory_applies_nothing() {
    let mut robot = rotor(0.1);
    let integral = Integral {
        gain: 50.0,
        ..Integral::NONE
    };
    robot.joints[0].actuator = Some(Actuator {
        law: ControlLaw::Pid(Pd::default(), integral),
        constant_effort: 0.7,
        ..Actuator::new(Owner::NewtonActuator, "/actuator")
    });
    let mut recording = commands(&robot, 200, 0.002, |_, _| 1.0);
    let gains: Vec<f64> = (0..200).map(|row| f64::from(row < 100)).collect();
    (recording.joints[0].kp, recording.joints[0].kd) = (Some(gains.clone()), Some(gains));
    let efforts = recorded(&robot, &recording)
        .joints
        .remove(0)
        .effort
        .unwrap();
    assert!(efforts[99] > 1.0 && efforts[100..].iter().all(|&effort| effort == 0.0));
}

/// Three joints: with all five fields, under velocity control, and under effort control.
fn mixed_commands(robot: &Articulation) -> Recording {
    let mut recording = multisine(robot, 0.4, 0.0);
    let wave = |mean: f64, size: f64| {
        Some(
            recording
                .time
                .iter()
                .map(|t| mean + size * (23.0 * t).sin())
                .collect(),
        )
    };
    let [whole, wheel, motor] = &mut recording.joints[..] else {
        unreachable!()
    };
    (whole.velocity_command, whole.effort_command) = (wave(0.0, 2.0), wave(1.0, 3.0));
    (whole.kp, whole.kd) = (wave(50.0, 20.0), wave(2.0, 1.0));
    (wheel.command, wheel.velocity_command) = (None, wave(1.0, 2.0));
    (motor.command, motor.effort_command) = (None, wave(0.0, 5.0));
    recording
}

#[test]
fn the_stepper_with_contact_takes_whole_commands_as_the_lanes_do() {
    let robot = tree(6, &[None, Some(0), Some(1)]);
    let recording = mixed_commands(&robot);
    let schedule = Schedule::whole(&robot, &recording, Firmware::plain(&robot)).unwrap();
    let mut stepper = Stepper::new(&robot, &schedule, 0, &Default::default());
    let reading = stepper.reach(99, |_, _| ()).unwrap();
    for (node, own) in recorded(&robot, &recording).joints.iter().enumerate() {
        assert!((reading.positions[node] - own.position[99]).abs() < 1e-9);
        assert!((reading.efforts[node] - own.effort.as_ref().unwrap()[99]).abs() < 1e-7);
    }
}

#[test]
fn gradients_pass_through_whole_commands_and_a_moving_base() {
    for engine in [Engine::Newton, Engine::Physx] {
        let mut robot = tree(6, &[None, Some(0), Some(1), Some(2)]);
        robot.stepping.engine = engine;
        robot.joints.remove(0);
        for link in &mut robot.links {
            link.joints = link.joints.start.saturating_sub(1)..link.joints.end - 1;
        }
        for joint in &mut robot.joints {
            joint.actuator.as_mut().unwrap().delay_fraction = 0.5;
        }
        let numbers = |row: f64| {
            (0..12)
                .map(|at| (row + f64::from(at)).sin())
                .collect::<Vec<_>>()
        };
        let base = Arc::new(BaseMotion {
            interval: 0.1,
            instants: (0..5)
                .map(|row| BaseInstant::of_numbers(&numbers(row.into())))
                .collect(),
            has_measured_spin: true,
        });
        let (recording, firmware) = (mixed_commands(&robot), Firmware::plain(&robot));
        let schedule = &Schedule::all_on(&robot, &recording, firmware, Some(&base)).unwrap()[0];
        let window = Window::whole(schedule, Efforts::None);
        let of = |robot: &Articulation| Coefficients::new(&schedule.mechanism, robot);
        let gradient = window.gradient(&[of(&robot)], &|_, _, _| 1.0).remove(0);

        let kinds = [JointDamping, ActuatorCommandDelaySeconds, LinkMass];
        for parameter in kinds.map(|kind| Parameter::new(1, kind)) {
            let [ahead, behind] = [1.0 + 1e-4, 1.0 - 1e-4].map(|factor| {
                let mut nudged = robot.clone();
                parameter.set(&mut nudged, parameter.get(&robot).unwrap() * factor);
                let mut cost = 0.0;
                window.replay(&[of(&nudged)], &mut |block| {
                    cost += block.values.iter().step_by(block.stride).sum::<f64>();
                });
                (cost, of(&nudged))
            });
            let changes = ahead.1.values().iter().zip(behind.1.values());
            let exact: f64 = (changes.zip(gradient.values()))
                .map(|((ahead, behind), slope)| (ahead - behind) * slope)
                .sum();
            let share = exact / (ahead.0 - behind.0);
            assert!(
                (share - 1.0).abs() < 1e-4,
                "{engine} {parameter:?}: {share}"
            );
        }
    }
}
