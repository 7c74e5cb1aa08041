use std::f64::consts::TAU;

use rand_distr::StandardNormal;

use super::*;
use crate::diagnostic::Progress;
use crate::dynamics::specimens::{commands, multisine, recorded, rotor, tree};
use crate::dynamics::{Coefficients, Efforts, Firmware, Schedule, Window, replay};
use crate::identify::{Conditions, Estimate, Experiment, Purpose, Selection, Verdict, Weights};
use crate::model::{Actuator, ControlLaw, Engine, Owner};
use crate::signal::{deviation, rms};

fn paddle() -> Articulation {
    let mut robot = rotor(0.01);
    robot.joints[0].actuator = Some(Actuator {
        law: ControlLaw::pd(0.5, 0.0),
        ..Actuator::new(Owner::Drive, "/robot/joint0")
    });
    robot
}

fn scaled(robot: Articulation, range: &str) -> Result<Ensemble> {
    let ranges = [range.parse().unwrap()];
    Ensemble::new(robot, None, [&ranges, &[]], false, 7, &mut Vec::new())
}

#[test]
fn a_new_inertia_takes_effect_in_the_next_rollout_of_one_schedule() {
    let robot = paddle();
    let mut release = commands(&robot, 1000, 0.002, |_, _| 0.0);
    release.joints[0].position[0] = 1.0;
    let schedule = &Schedule::all(&robot, &release, Firmware::plain(&robot)).unwrap()[0];
    let window = Window::whole(schedule, Efforts::None);
    let ensemble = scaled(robot.clone(), "link_inertia=0.5:3").unwrap();
    let mut periods = Vec::new();
    for index in 0..5 {
        let (member, mut angles) = (ensemble.member(index).unwrap().0, Vec::new());
        window.replay(
            &[Coefficients::new(&schedule.mechanism, &member)],
            &mut |block| {
                angles.extend(block.values.iter().step_by(2 * block.stride));
            },
        );
        let inertia = member.links[0].inertia;
        assert_eq!(inertia.mass, 1.0);
        let rate = (0.5 / inertia.tensor.m33).sqrt();
        periods.push(TAU / rate);
        let errors = release
            .time
            .iter()
            .zip(angles)
            .map(|(t, angle): (_, f64)| angle - (rate * t).cos());
        assert!(rms(errors) < 0.01);
    }
    let [shortest, longest] = extremes(periods);
    assert!(longest > 1.4 * shortest);
}

#[test]
fn what_is_called_stable_is_what_a_replay_finds_stable() {
    let mut verdicts = [0; 2];
    for (engine, explicit) in [
        (Engine::Newton, false),
        (Engine::Newton, true),
        (Engine::Physx, false),
    ] {
        for (stiffness, damping) in [
            (2e3, 3.0),
            (1.3e4, 0.5),
            (1.3e4, 6.0),
            (100.0, 12.0),
            (1e5, 6.0),
        ] {
            let mut robot = paddle();
            robot.stepping.engine = engine;
            let actuator = robot.joints[0].actuator.as_mut().unwrap();
            (actuator.law, actuator.explicit) = (ControlLaw::pd(stiffness, damping), explicit);
            let step = commands(&robot, 500, 0.002, |_, _| 0.01);
            let motion = replay(&robot, &step, Firmware::plain(&robot), Efforts::None).unwrap();
            let is_steady = unstable_joint(&robot).is_none();
            assert_eq!(
                is_steady,
                motion.is_some(),
                "{engine} {explicit} {stiffness} {damping}"
            );
            verdicts[usize::from(is_steady)] += 1;
        }
    }
    assert!(verdicts[0] >= 5 && verdicts[1] >= 5, "{verdicts:?}");
}

#[test]
fn a_range_without_one_stable_robot_is_refused() {
    let ensemble = scaled(paddle(), "joint_stiffness=3e4:4e4").unwrap();
    let error = ensemble.member(0).unwrap_err().to_string();
    assert!(error.contains("joint0 is unstable"), "{error}");
}

#[test]
fn members_differ_widely_in_what_the_data_cannot_tell_apart_and_still_move_alike() {
    use ParameterType::*;
    const NOISE: f64 = 1e-4;
    let mut robot = tree(2, &[None, Some(0)]);
    let clean = recorded(&robot, &multisine(&robot, 6.0, 0.0));
    let (mut recording, mut random) = (clean.clone(), random_stream(0, 0, 0));
    for joint in &mut recording.joints {
        (joint.velocity, joint.effort) = (None, None);
        for position in &mut joint.position[3..] {
            *position += NOISE * random.sample::<f64, _>(StandardNormal);
        }
    }
    let purpose = Purpose::Compare { finds_gains: false };
    let experiment = Experiment::new(
        &mut robot,
        recording,
        &Conditions::default(),
        purpose,
        &mut Vec::new(),
    );
    let selections = [
        LinkMass,
        LinkCom,
        LinkInertia,
        JointViscousFriction,
        JointArmature,
    ]
    .map(Selection::from);
    let unseen = Parameter::new(0, JointArmature);
    let parameters = selections
        .iter()
        .flat_map(|own| own.parameters(&robot).unwrap());
    let estimates: Vec<Estimate> = parameters
        .map(|own| Estimate {
            interval_95: own.get(&robot).map(|value| [value; 2]),
            ..Estimate::unchanged(own, &robot, Verdict::Weak)
        })
        .collect();
    let mut fitted = Fitted {
        robot: &robot,
        authored: &robot,
        experiments: &[experiment.unwrap()],
        disturbances: &[],
        selections: &selections,
        estimates: &estimates,
        weights: Weights::default(),
        cutoff: 10.0,
    };
    let members = |fitted: &Fitted| -> Vec<Articulation> {
        let posterior = Posterior::new(fitted, 1.0, &Progress::default()).unwrap();
        let ensemble = Ensemble::new(
            robot.clone(),
            Some(posterior),
            [&[], &[]],
            false,
            0,
            &mut Vec::new(),
        );
        let ensemble = ensemble.unwrap();
        (0..30)
            .map(|index| ensemble.member(index).unwrap().0)
            .collect()
    };

    let drawn = members(&fitted);
    let masses: Vec<f64> = drawn.iter().map(|own| own.links[1].inertia.mass).collect();
    assert!(deviation(&masses) > 0.02, "{masses:?}");
    for member in &drawn {
        assert!(member.links.iter().all(|link| is_sound(&link.inertia)));
        assert!(
            member
                .joints
                .iter()
                .all(|joint| joint.viscous_friction >= 0.0)
        );
    }
    // They err by what stays uncertain beside them. Without their correlations they err far more.
    let error = |member: &Articulation| {
        let motion = recorded(member, &clean);
        let pairs = motion.joints[1]
            .position
            .iter()
            .zip(&clean.joints[1].position);
        rms(pairs.map(|(a, b)| a - b))
    };
    let mixed = drawn.windows(2).map(|pair| {
        let mut mixed = pair[0].clone();
        for (link, other) in mixed.links.iter_mut().zip(&pair[1].links) {
            link.inertia.com = other.inertia.com;
        }
        error(&mixed)
    });
    let (own, mixed) = (rms(drawn.iter().map(error)), rms(mixed));
    assert!(own < 10.0 * NOISE && own < 0.5 * mixed, "{own} {mixed}");

    // A value goes as far as its plausible range, however well the data pins it down.
    let mut doubted = estimates.clone();
    let is_viscous = |own: &&mut Estimate| own.name == "joint_viscous_friction:joint1";
    doubted.iter_mut().find(is_viscous).unwrap().plausible_range = Some([0.0, 1.0]);
    let drawn = members(&Fitted {
        estimates: &doubted,
        ..fitted
    });
    let highest = extremes(drawn.iter().map(|own| own.joints[1].viscous_friction))[1];
    assert!((0.5..2.0).contains(&highest), "{highest}");

    // An armature of zero that the data does not see may be anything up to the links' inertia.
    let mut estimates = estimates.clone();
    let name = unseen.label(&robot);
    estimates
        .iter_mut()
        .find(|own| own.name == name)
        .unwrap()
        .verdict = Verdict::NotIdentifiable;
    fitted.estimates = &estimates;
    let inertia = crate::dynamics::mass_matrix(&robot, &[0.0; 2])[(0, 0)];
    let [low, high] = extremes(
        members(&fitted)
            .iter()
            .map(|own| own.joints[0].armature / inertia),
    );
    assert!(
        (0.0..0.1).contains(&low) && (0.6..1.01).contains(&high),
        "{low} {high}"
    );
}
