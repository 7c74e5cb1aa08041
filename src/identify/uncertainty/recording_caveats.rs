//! Caveats for values that rest on something which a recording lacks.

use super::caveat::Caveat;
use crate::dynamics::held_positions;
use crate::identify::experiment::VelocityFault;
use crate::identify::least_squares::Problem;
use crate::model::{Articulation, Parameter, Property, Subject};

/// A joint that was not recorded matters to one that carries it from this share of its load on.
const LOAD: f64 = 0.25;

/// `is_at_noise`: the fit leaves only noise, so that joints which were held still really were.
pub fn recording_caveats(problem: &Problem, is_at_noise: bool) -> Vec<Caveat> {
    let mut caveats = vec![unrecorded_commands(problem)];
    caveats.extend((!is_at_noise).then(|| unrecorded_joints(problem)));
    let experiments = problem.blocks.iter().map(|block| block.experiment);
    let depends_on_clock = |parameter: Parameter| parameter.kind.has(Property::DependsOnClock);
    if experiments.clone().any(|own| own.has_synthetic_time) {
        let reason = "the recording's times are synthetic, so it holds only if the declared rate is the true one";
        caveats.push(Caveat::about(
            problem,
            depends_on_clock,
            reason,
            "measure the rate, and give it in a mapping",
        ));
    }
    let rates = experiments.filter_map(|own| match own.velocity_fault? {
        VelocityFault::Rate(rate) => Some(rate.max(rate.recip())),
        VelocityFault::Late(_) => None,
    });
    if let Some(rate) = rates.reduce(f64::max) {
        let reason = "the recording's clock may run at a wrong rate, since its velocities disagree with its positions";
        let remedy = "give the true rate, or the velocities' unit, in a mapping";
        // Inertias go with the square of time, and all else may make up for them.
        caveats.push(Caveat {
            allowance: Some(rate * rate - 1.0),
            ..Caveat::about(problem, |_| true, reason, remedy)
        });
    }
    caveats
}

fn link_moved_by(robot: &Articulation, joint: usize) -> usize {
    robot
        .links
        .iter()
        .position(|link| link.joints.contains(&joint))
        .unwrap_or(0)
}

/// The link that a parameter belongs to, or that its joint moves.
fn link_of(robot: &Articulation, parameter: Parameter) -> usize {
    match parameter.kind.subject() {
        Subject::Joint => link_moved_by(robot, parameter.target),
        Subject::Link | Subject::Payload => parameter.target,
        Subject::Collider => robot.contact.colliders[parameter.target].link.unwrap_or(0),
        Subject::Robot => 0,
    }
}

/// Whether `link` is `carrier` or hangs from it.
fn hangs_from(robot: &Articulation, link: usize, carrier: usize) -> bool {
    std::iter::successors(Some(link), |&link| robot.links[link].parent).any(|own| own == carrier)
}

fn unrecorded_commands(problem: &Problem) -> Caveat {
    let robot = &problem.base;
    let joints = problem
        .blocks
        .iter()
        .flat_map(|block| &block.experiment.stand_ins);
    let links: Vec<usize> = joints.map(|&joint| link_moved_by(robot, joint)).collect();
    let reason =
        "its joint's commands were not recorded, so it was fitted to a tracking error of zero";
    Caveat::about(
        problem,
        |own| links.contains(&link_of(robot, own)),
        reason,
        "record the commands too",
    )
}

fn unrecorded_joints(problem: &Problem) -> Caveat {
    let robot = &problem.base;
    let held: Vec<usize> = (problem.blocks.iter())
        .flat_map(|block| {
            held_positions(robot, &block.experiment.recording)
                .into_iter()
                .enumerate()
                .filter(|(joint, _)| {
                    block
                        .experiment
                        .followed_joints()
                        .all(|own| own.joint != *joint)
                })
        })
        .filter_map(|(joint, held)| held.map(|_| link_moved_by(robot, joint)))
        .collect();
    let load = |carrier: usize| -> f64 {
        let carried = (0..robot.links.len()).filter(|&link| hangs_from(robot, link, carrier));
        carried.map(|link| robot.links[link].inertia.mass).sum()
    };
    let is_meant = |parameter| {
        let own = link_of(robot, parameter);
        held.iter().any(|&held| {
            hangs_from(robot, own, held)
                || (hangs_from(robot, held, own) && load(held) > LOAD * load(own))
        })
    };
    let remedy = "record that joint too, or if it stood still, add a column with its position";
    Caveat::about(
        problem,
        is_meant,
        "a joint of the same limb was not recorded, and is taken as held still",
        remedy,
    )
}
