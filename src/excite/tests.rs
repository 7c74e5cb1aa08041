use super::wishes::JointValue;
use super::*;
use crate::dynamics::specimens::{recorded, tree};
use crate::identify::{Conditions, Selection, Weights};
use crate::model::{Bounds, Mimic, ParameterType, Softness};
use crate::signal::{extremes, mean};

fn arm() -> Articulation {
    let mut robot = tree(3, &[None, Some(0)]);
    robot.stepping.timestep = 0.005;
    for joint in &mut robot.joints {
        (joint.limits, joint.armature) = (Bounds::symmetric(0.8), 0.05);
        joint.actuator.as_mut().unwrap().effort_range = Bounds::symmetric(20.0);
    }
    robot
}

fn all(value: f64) -> Vec<JointValue> {
    vec![JointValue {
        joints: None,
        value,
    }]
}

fn wishes() -> Wishes {
    Wishes {
        seconds: 3.0,
        max_velocity: all(1.5),
        margin: 0.1,
        ..Wishes::default()
    }
}

fn designed(robot: &Articulation, wishes: &Wishes, earlier: &[Experiment]) -> Result<Excitation> {
    use ParameterType::*;
    excite(&Brief {
        robot,
        readings: &[],
        rated_efforts: &[],
        wishes,
        conditions: &Conditions::default(),
        selections: &[JointFriction, JointViscousFriction, JointArmature].map(Selection::from),
        demanded: true,
        weights: Weights::default(),
        earlier,
        cutoff: 10.0,
        seed: 1,
        progress: &Progress::default(),
    })
}

fn widths(design: &Excitation) -> Vec<f64> {
    let intervals = design.estimates.iter().map(|own| own.interval_95.unwrap());
    intervals.map(|[low, high]| high - low).collect()
}

fn largest(values: &[f64]) -> f64 {
    extremes(values.iter().map(|value| value.abs()))[1]
}

#[test]
fn the_design_tells_more_than_any_plain_pattern() {
    let spread = |pattern| {
        let design = designed(
            &arm(),
            &Wishes {
                pattern,
                ..wishes()
            },
            &[],
        )
        .unwrap();
        mean(widths(&design).into_iter().map(f64::ln))
    };
    let optimal = spread(Pattern::Optimal);
    for pattern in [
        Pattern::Chirp,
        Pattern::Prbs,
        Pattern::Step,
        Pattern::GravityHold,
    ] {
        assert!(optimal < spread(pattern), "{pattern:?}");
    }
}

#[test]
fn a_follower_keeps_its_own_limits() {
    let mut robot = arm();
    robot.joints[1].actuator = None;
    robot.joints[1].limits = Bounds::symmetric(0.3);
    robot.joints[1].velocity_limit = 1.0;
    robot.mimics.push(Mimic {
        follower: 1,
        leader: 0,
        offset: 0.0,
        ratio: -2.0,
        softness: Softness::default(),
    });
    let design = designed(&robot, &wishes(), &[]).unwrap();
    let follower = &recorded(&robot, &design.session).joints[1];
    let (travel, speed) = (
        largest(&follower.position),
        largest(follower.velocity.as_ref().unwrap()),
    );
    assert!(
        (0.05..0.27).contains(&travel) && (0.3..0.9).contains(&speed),
        "{travel} {speed}"
    );
}

#[test]
fn rows_that_break_a_limit_are_refused() {
    let (mut robot, wishes) = (arm(), wishes());
    let blank = placeholder(&robot);
    let experiment = Experiment::new(
        &mut robot,
        blank,
        &Conditions::default(),
        Purpose::Simulate,
        &mut Vec::new(),
    );
    let (experiment, limits) = (
        experiment.unwrap(),
        limits::resolve_selections(&robot, &[], &[], &wishes).unwrap(),
    );
    let rig = Rig::new(&wishes, &robot, &robot, &experiment, &limits).unwrap();
    let swing = |size: f64, hertz: f64| -> Vec<Vec<f64>> {
        let wave = |row: i32| (std::f64::consts::PI * hertz * f64::from(row) / 200.0).sin();
        let mut rows: Vec<f64> = (0..=400).map(|row| size * wave(row).powi(4)).collect();
        rows[400] = 0.0;
        vec![rows, vec![0.0; 401]]
    };
    let objection = |rows: &Vec<Vec<f64>>, version: &Articulation| {
        let versions = [robot.clone(), version.clone()];
        let proof = proof::prove(&rig, &versions, [rows; 3], &Progress::default());
        proof.err().map(|error| error.diagnostic().message.clone())
    };
    assert_eq!(objection(&swing(0.3, 1.0), &robot), None);
    assert!(
        objection(&swing(0.5, 1.0), &robot)
            .unwrap()
            .contains("the commands for joint0")
    );
    let mut stuck = robot.clone();
    stuck.joints[0].friction = 100.0;
    let drive = stuck.joints[0].actuator.as_mut().unwrap();
    drive.set_gains((200.0, drive.damping()));
    assert!(
        objection(&swing(0.3, 1.0), &stuck)
            .unwrap()
            .contains("of the effort")
    );
}

#[test]
fn a_pose_that_cannot_be_held_is_refused() {
    let wishes = Wishes {
        max_effort: all(0.01),
        ..wishes()
    };
    let error = designed(&arm(), &wishes, &[]).err().unwrap().to_string();
    assert!(error.contains("even at rest at the pose"), "{error}");
}

#[test]
fn an_earlier_recording_turns_the_design_to_what_it_left_weak() {
    use rand::RngExt;
    let mut robot = arm();
    for joint in &mut robot.joints {
        (joint.friction, joint.viscous_friction) = (0.3, 0.3);
    }
    // Slow motion of both joints: much of friction, and little of armature.
    let slow = |joint: usize, time: f64| 0.3 * (1.0 - (time * (1.0 + 0.3 * joint as f64)).cos());
    let mut recording = recorded(
        &robot,
        &crate::dynamics::specimens::commands(&robot, 12_000, 0.005, slow),
    );
    let mut random = random_stream(0, 0, 0);
    for joint in &mut recording.joints {
        joint.effort = None;
        joint
            .position
            .iter_mut()
            .for_each(|own| *own += random.random_range(-1.7e-4..1.7e-4));
        (joint.velocity.iter_mut().flatten())
            .for_each(|own| *own += random.random_range(-8e-3..8e-3));
    }
    let purpose = Purpose::Compare { finds_gains: false };
    let experiment = Experiment::new(
        &mut robot,
        recording,
        &Conditions::default(),
        purpose,
        &mut Vec::new(),
    );
    let blind = designed(&robot, &wishes(), &[]).unwrap();
    let aimed = designed(&robot, &wishes(), &[experiment.unwrap()]).unwrap();
    let liveliness = |design: &Excitation| {
        let velocities = design
            .training
            .joints
            .iter()
            .filter_map(|own| own.velocity.as_ref());
        mean(velocities.flat_map(|own| own.windows(2).map(|pair| (pair[1] - pair[0]).powi(2))))
    };
    assert!(liveliness(&aimed) > 1.1 * liveliness(&blind));
    // The first joint's friction is known from before.
    assert!(widths(&aimed)[0] < 0.5 * widths(&blind)[0]);
}
