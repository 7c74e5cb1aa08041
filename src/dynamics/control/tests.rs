use std::sync::Arc;

use crate::dynamics::specimens::{multisine, rotor};
use crate::dynamics::{Coefficients, Efforts, Firmware, Schedule, Window};
use crate::model::network::{Feature, Network, Operand, Program};
use crate::model::{Actuator, ControlLaw, Integral, Owner, Pd};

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
