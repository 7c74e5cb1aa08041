//! Robots and recordings that tests build in memory.

use nalgebra::{Isometry3, Matrix3, Unit, Vector3};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::mechanism::Firmware;
use super::output::Efforts;
use super::replay::replay_schedules;
use super::schedule::Schedule;
use crate::diagnostic::Result;
use crate::model::{
    Actuator, Articulation, BaseState, Channels, Collider, ControlLaw, Engine, Grip, Inertia,
    Joint, JointKind, Link, Mover, Owner, PhysxSolver, Recording, Shape, Stepping,
};

fn robot(links: Vec<Link>, joints: Vec<Joint>) -> Articulation {
    Articulation {
        setup: Default::default(),
        path: "/robot".to_owned(),
        links,
        joints,
        loops: Vec::new(),
        mimics: Vec::new(),
        tendons: Vec::new(),
        floating_base: false,
        contact: Default::default(),
        gravity: Vector3::new(0.0, 0.0, -9.81),
        stepping: Stepping {
            engine: Engine::Newton,
            timestep: 0.002,
            substeps: 1,
            runtime: Default::default(),
            isaac_lab: false,
            physx: PhysxSolver {
                temporal: true,
                position_iterations: 8,
                velocity_iterations: 1,
                forces_every_iteration: false,
            },
        },
    }
}

fn link(index: usize, parent: Option<usize>, inertia: Inertia) -> Link {
    Link {
        name: format!("link{index}"),
        path: format!("/robot/link{index}"),
        parent,
        parent_frame: Isometry3::identity(),
        child_frame: Isometry3::identity(),
        joints: index..index + 1,
        inertia,
        gravity_scale: 1.0,
    }
}

/// A disc of the given inertia on a vertical axis, so that gravity plays no part.
pub fn rotor(inertia: f64) -> Articulation {
    let disc = Inertia {
        mass: 1.0,
        com: Vector3::zeros(),
        tensor: Matrix3::identity() * inertia,
    };
    let joint = Joint::new("/robot/joint0", JointKind::Revolute, Vector3::z_axis());
    robot(vec![link(0, None, disc)], vec![joint])
}

/// A 4 cm cube on a floor, about to slide along x at `speed`, m/s.
pub fn block(friction: f64, speed: f64) -> Mover {
    let inertia = Inertia {
        mass: 0.08,
        com: Vector3::zeros(),
        tensor: Matrix3::identity() * 0.08 * 0.04 * 0.04 / 6.0,
    };
    let body = Link {
        joints: 0..0,
        ..link(0, None, inertia)
    };
    let collider = |name: &str, link, shape| Collider {
        name: name.to_owned(),
        path: format!("/{name}"),
        link,
        loose: false,
        pose: Isometry3::identity(),
        shape,
        material: None,
        grip: Grip {
            friction,
            ..Grip::default()
        },
    };
    let half_size = Vector3::repeat(0.02);
    let mut robot = robot(vec![body], Vec::new());
    (robot.floating_base, robot.stepping.timestep) = (true, 0.001);
    robot.contact.colliders = vec![
        collider("block", Some(0), Shape::Box { half_size }),
        collider("floor", None, Shape::Plane),
    ]
    .into();
    Mover {
        robot,
        base: BaseState {
            pose: Isometry3::translation(0.0, 0.0, 0.02),
            velocity: Vector3::x() * speed,
            spin: Vector3::zeros(),
        },
        positions: Vec::new(),
        velocities: Vec::new(),
        commands: Vec::new(),
    }
}

/// Driven joints on skew axes, every third one prismatic, each on the given parent.
pub fn tree(seed: u64, parents: &[Option<usize>]) -> Articulation {
    let mut random = StdRng::seed_from_u64(seed);
    let mut vector = |size: f64| Vector3::from_fn(|_, _| random.random_range(-size..size));
    let (mut links, mut joints) = (Vec::new(), Vec::new());
    for (index, &parent) in parents.iter().enumerate() {
        let moments = vector(0.003).add_scalar(0.012);
        let body = Inertia {
            mass: 1.5 + vector(0.5).x,
            com: Vector3::zeros(),
            tensor: Matrix3::from_diagonal(&moments),
        };
        let body = body.transformed(&Isometry3::new(vector(0.15), vector(2.0)));
        links.push(Link {
            parent_frame: Isometry3::new(vector(0.2), vector(2.0)),
            child_frame: Isometry3::new(vector(0.05), vector(2.0)),
            ..link(index, parent, body)
        });
        let kind = [JointKind::Revolute, JointKind::Prismatic][usize::from(index % 3 == 2)];
        let path = format!("/robot/joint{index}");
        let mut joint = Joint::new(&path, kind, Unit::new_normalize(vector(1.0)));
        joint.actuator = Some(Actuator {
            law: ControlLaw::pd(kind.pick(60.0, 600.0), kind.pick(2.0, 20.0)),
            ..Actuator::new(Owner::Drive, &path)
        });
        joints.push(joint);
    }
    robot(links, joints)
}

/// A recording that starts at rest at zero and holds only commands: `command(joint, time)`.
pub fn commands(
    robot: &Articulation,
    samples: usize,
    interval: f64,
    command: impl Fn(usize, f64) -> f64,
) -> Recording {
    let time: Vec<f64> = (0..samples).map(|k| k as f64 * interval).collect();
    let joints = robot.joints.iter().enumerate().map(|(j, joint)| Channels {
        name: joint.name.clone(),
        position: vec![0.0; samples],
        velocity: Some(vec![0.0; samples]),
        effort: None,
        command: Some(time.iter().map(|&t| command(j, t)).collect()),
        ..Channels::default()
    });
    Recording {
        name: "specimen".to_owned(),
        joints: joints.collect(),
        time,
        ..Recording::default()
    }
}

/// Commands of three sines per joint, at 250 Hz.
pub fn multisine(robot: &Articulation, seconds: f64, phase: f64) -> Recording {
    commands(robot, (seconds * 250.0) as usize, 0.004, |joint, time| {
        let wave = |rate: f64| (time * rate * (1.0 + 0.13 * joint as f64 + phase)).sin();
        let size = robot.joints[joint].kind.pick(1.0, 0.2);
        size * (0.5 * wave(1.7) + 0.15 * wave(6.1) + 0.04 * wave(17.0))
    })
}

/// [`replay_schedules`] of a recording on a fixed base.
pub fn replay(
    robot: &Articulation,
    recording: &Recording,
    firmware: Firmware,
    efforts: Efforts,
) -> Result<Option<Vec<Channels>>> {
    let schedules = Schedule::all(robot, recording, firmware)?;
    Ok(replay_schedules(robot, &schedules, efforts))
}

/// What `robot` does under the commands of `recording`.
pub fn recorded(robot: &Articulation, recording: &Recording) -> Recording {
    let firmware = Firmware::plain(robot);
    let motion = replay(robot, recording, firmware, Efforts::Actuator).unwrap();
    let joints = motion.expect("the specimen is stable").into_iter();
    let commanded = |joint: Channels| match recording.joint(&joint.name) {
        Some(own) => joint.commanded_as(own),
        None => joint,
    };
    Recording {
        joints: joints.map(commanded).collect(),
        ..recording.clone()
    }
}
