//! Commands that are velocities or efforts, and efforts at a wrong scale, on a simulated pendulum.

use super::*;
use crate::diagnostic::Severity;
use crate::model::{Actuator, Owner};

/// kg·m² about the joint, and N·m·s/rad.
const INERTIA: f64 = 0.05;
const VISCOUS: f64 = 0.1;

/// A controller's effort for a command, a position and a velocity.
type Law = fn(f64, f64, f64) -> f64;

fn multisine(time: f64) -> f64 {
    0.5 * (1.3 * time).sin() + 0.3 * (3.7 * time).sin() + 0.2 * (8.1 * time).sin()
}

/// 10 s of position, effort and command at 100 Hz. `weight` is gravity's torque at a right angle.
fn simulate(law: Law, weight: f64, command: impl Fn(f64) -> f64) -> Vec<[f64; 3]> {
    let (mut position, mut velocity) = (0.0_f64, 0.0_f64);
    let rows = (0..1000).map(|row| {
        let command = command(f64::from(row) / 100.0);
        let sample = [position, law(command, position, velocity), command];
        for _ in 0..20 {
            let losses = VISCOUS * velocity + 0.05 * (velocity / 0.02).tanh();
            velocity += 5e-4
                * (law(command, position, velocity) - losses - weight * position.sin())
                / INERTIA;
            position += 5e-4 * velocity;
        }
        sample
    });
    rows.collect()
}

fn case(rows: &[[f64; 3]], has_efforts: bool) -> Case {
    let row = |time: f64| rows[(time * 100.0).round() as usize];
    let log = match has_efforts {
        true => table("wheel.position,wheel.effort,wheel.command", rows.len(), row),
        false => table("wheel.position,wheel.command", rows.len(), |t| {
            [row(t)[0], row(t)[2]]
        }),
    };
    Case::new(log).robot()
}

/// Which of the three commands the joint has, and how grave the finding on that is.
fn reading(case: &Case) -> ([bool; 3], Option<Severity>) {
    let Telemetry {
        recordings,
        findings,
        ..
    } = case.load();
    let own = &recordings[0].joints[0];
    let finding = findings
        .iter()
        .find(|finding| finding.code == Code::CommandKind);
    (
        [&own.command, &own.velocity_command, &own.effort_command].map(Option::is_some),
        finding.map(|own| own.severity),
    )
}

const POSITIONS: [bool; 3] = [true, false, false];
const VELOCITIES: [bool; 3] = [false, true, false];
const EFFORTS: [bool; 3] = [false, false, true];

#[test]
fn position_commands_stay_so_however_badly_they_are_followed() {
    let laws: [Law; 3] = [
        |c, q, v| 20.0 * (c - q) - v,
        |c, q, v| 3.0 * (c - q) - 0.02 * v,
        |c, q, v| 4.0 * (c - q) - 2.0 * v,
    ];
    // The last three are around and above the resonances.
    let commands: [fn(f64) -> f64; 6] = [
        multisine,
        |_| 0.7,
        |t| 0.3 * (0.5 * t * t).sin().signum(),
        |t| 0.3 * (8.0 * t).sin(),
        |t| 0.3 * (20.0 * t).sin(),
        |t| 0.3 * (10.0 * t + t * t).sin(),
    ];
    for (which, law) in laws.into_iter().enumerate() {
        for (how, command) in commands.into_iter().enumerate() {
            for weight in [0.0, 4.0] {
                let read = reading(&case(&simulate(law, weight, command), true));
                assert_eq!(
                    read,
                    (POSITIONS, None),
                    "law {which}, command {how}, weight {weight}"
                );
            }
        }
    }
}

#[test]
fn commands_that_equal_the_velocity_or_the_effort_are_read_so() {
    let wheel = simulate(|c, _, v| 2.0 * (c - v), 0.0, |t| 8.0 + 5.0 * multisine(t));
    let read = case(&wheel, true);
    assert_eq!(reading(&read), (VELOCITIES, Some(Severity::Warning)));
    let commands: Vec<f64> = wheel.iter().map(|row| row[2]).collect();
    assert_eq!(read.recording().joints[0].velocity_command, Some(commands));

    let pendulum = case(&simulate(|c, _, _| c, 4.0, multisine), true);
    assert_eq!(reading(&pendulum), (EFFORTS, Some(Severity::Warning)));
}

#[test]
fn commands_that_follow_nothing_closely_need_their_kind_stated() {
    let efforts = case(&simulate(|c, _, _| c, 0.0, multisine), false);
    assert_eq!(reading(&efforts), (POSITIONS, Some(Severity::Error)));
    let stated =
        efforts.mapping("joints: {wheel: {command_kind: effort, effort_scale: 2, offset: 1}}");
    assert_eq!(reading(&stated), (EFFORTS, None));
    assert_close(
        &stated.recording().joints[0]
            .effort_command
            .as_ref()
            .unwrap()[100..101],
        &[2.0 * multisine(1.0)],
    );
    assert_eq!(
        reading(&stated.mapping("command_kind: position")),
        (POSITIONS, None)
    );
}

#[test]
fn what_could_be_a_soft_controller_under_load_is_only_doubted() {
    let laws: [Law; 2] = [|c, q, _| c - q, |c, _, _| c];
    for law in laws {
        let pendulum = case(&simulate(law, 4.5, multisine), false);
        assert_eq!(reading(&pendulum), (POSITIONS, Some(Severity::Warning)));
    }
}

#[test]
fn a_weak_velocity_loop_is_known_by_its_drive() {
    let mut weak = case(
        &simulate(|c, _, v| 0.05 * (c - v), 0.0, |t| 20.0 * multisine(t)),
        false,
    );
    assert_eq!(reading(&weak), (POSITIONS, Some(Severity::Error)));
    let mut drive = Actuator::new(Owner::Drive, "/Robot/wheel");
    drive.set_gains((0.0, 0.05));
    weak.robot.as_mut().unwrap().joints[1].actuator = Some(drive);
    assert_eq!(reading(&weak), (VELOCITIES, Some(Severity::Warning)));
}

#[test]
fn velocities_that_were_given_a_positions_offset_are_not_taken() {
    let wheel = case(
        &simulate(|c, _, v| 2.0 * (c - v), 0.0, |t| 5.0 * multisine(t)),
        false,
    );
    assert_eq!(
        reading(&wheel.mapping("joints: {wheel: {offset: 0.1}}")),
        (POSITIONS, Some(Severity::Error))
    );
}

#[test]
fn a_current_is_noticed_where_inertia_outweighs_gravity() {
    let findings = |scale: f64| {
        let row = |time: f64| {
            let waves = [(0.3, 5.0_f64), (0.1, 11.0)].map(|(size, rate)| {
                let (sin, cos) = (rate * time).sin_cos();
                [size * sin, size * rate * cos, -size * rate * rate * sin]
            });
            let [position, velocity, acceleration] =
                [0, 1, 2].map(|order| waves[0][order] + waves[1][order]);
            // It hangs at a right angle, and has some armature and friction.
            let position = position + 1.57;
            let effort = 1.35 * acceleration - 4.905 * position.cos()
                + 0.3 * velocity
                + 0.2 * velocity.signum();
            [position, scale * effort]
        };
        let telemetry = Case::new(table("hip.position,hip.effort", 600, row))
            .robot()
            .load();
        telemetry.check_quality(&robot()).1
    };
    assert_eq!(findings(1.0), []);
    for (scale, said) in [
        (1.0 / 12.0, "is 0.08"),
        (1000.0, "another unit"),
        (-1.0, "sign"),
    ] {
        let found = findings(scale);
        assert_eq!(codes(&found), [Code::LikelyEffortScale]);
        assert!(found[0].message.contains(said), "{}", found[0]);
    }
}

#[test]
fn checks_of_position_commands_skip_what_had_no_gain() {
    let findings = |kp: f64| {
        let log = table("hip.position,hip.command,hip.kp", 1000, |t| {
            [1.2 + 0.5 * multisine(t), 0.0, kp]
        });
        codes(&Case::new(log).robot().load().check_quality(&robot()).1)
    };
    assert_eq!(
        (findings(0.0), findings(5.0)),
        (vec![], vec![Code::LikelyOffset])
    );
}

#[test]
fn mistakes_in_velocity_commands_are_named() {
    let findings = |gain: f64, moves: f64| {
        let log = table("wheel.position,wheel.velocity_command", 1000, |t| {
            [moves * t.sin(), gain * t.cos()]
        });
        codes(&Case::new(log).robot().load().check_quality(&robot()).1)
    };
    assert_eq!(findings(1.2, 1.0), []);
    assert_eq!(findings(9.55, 1.0), [Code::LikelyUnit]);
    assert_eq!(findings(-1.0, 1.0), [Code::LikelySign]);
    assert_eq!(findings(1.0, 0.0), [Code::DeadChannel]);
}

#[test]
fn mistakes_in_an_imu_are_named() {
    let titles = "hip.position,link0.qx,link0.qy,link0.qz,link0.qw,link0.wx,link0.wy,link0.wz,link0.ax,link0.ay,link0.az";
    let findings = |first: usize, per_radian: f64, gravity: f64| {
        let row = |time: f64| {
            let (pitch, rate) = (0.2 * (3.0 * time).sin(), 0.6 * (3.0 * time).cos());
            let mut quaternion = [0.0, (pitch / 2.0).sin(), 0.0, (pitch / 2.0).cos()];
            quaternion.rotate_right(first);
            let [x, y, z, w] = quaternion;
            [
                1.0 + pitch,
                x,
                y,
                z,
                w,
                0.0,
                per_radian * rate,
                0.0,
                -gravity * pitch.sin(),
                0.0,
                gravity * pitch.cos(),
            ]
        };
        codes(
            &Case::new(table(titles, 500, row))
                .robot()
                .load()
                .check_quality(&robot())
                .1,
        )
    };
    assert_eq!(findings(0, 1.0, 9.81), []);
    assert_eq!(findings(0, 1.0, 1.0), [Code::LikelyUnit]);
    assert_eq!(findings(0, 57.3, 9.81), [Code::Orientation]);
    assert_eq!(findings(0, 1.0, -9.81), [Code::Orientation]);
    assert!(findings(1, 1.0, 9.81).contains(&Code::Orientation));
}
