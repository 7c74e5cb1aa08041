//! Finds play in a joint's gears from the shape of its error.
//!
//! A link rests on one flank of its gear or the other, as its load has it. So its error steps with
//! the sign of that load, which no stiffness, friction or offset can imitate.

use nalgebra::{Matrix4, Vector4};

use super::caveat::Caveat;
use crate::diagnostic::{Code, Diagnostic, Result, name_list, rounded};
use crate::dynamics::{Efforts, replay_schedules};
use crate::identify::experiment::{Experiment, joint_index};
use crate::identify::least_squares::Problem;
use crate::identify::residual::ResidualBlock;
use crate::model::{Articulation, Domain};

/// The step must explain this share of what a straight line in the load leaves of the error. Play
/// mostly rattles, so the share stays small; other errors of a model give a third of it or less.
const EXPLAINS: f64 = 0.08;

const REMEDY: &str = "record motion under a load that does not change its sign, or with the encoders on the motors' side";
/// Of more, an evenly spread sample is replayed.
const MOST_RECORDINGS: usize = 8;

/// If gears have play, a caveat on the limbs that they are in, and a warning that names them.
pub fn backlash_caveat(
    problem: &Problem,
    robot: &Articulation,
) -> Result<Option<(Caveat, Diagnostic)>> {
    let plays = gear_play(problem, robot)?;
    let is_loose = |block: &ResidualBlock| {
        block
            .mechanism()
            .joints()
            .any(|joint| plays.iter().any(|own| own.0 == joint))
    };
    let is_meant = |parameter| {
        problem
            .blocks
            .iter()
            .any(|block| is_loose(block) && block.moves(parameter))
    };
    let described = |&(joint, play): &(usize, f64)| {
        let joint = &robot.joints[joint];
        format!(
            "{} (at least {} {})",
            joint.name,
            rounded(play, 1),
            joint.kind.pick("rad", "m")
        )
    };
    Ok((!plays.is_empty()).then(|| {
        let message = format!(
            "the error steps with the direction of the load, as backlash makes it, on {}",
            name_list(plays.iter().map(described))
        );
        let caveat = Caveat::about(
            problem,
            is_meant,
            "its limb has backlash, which no engine models, and this value may be making up for that",
            REMEDY,
        );
        (
            caveat,
            Diagnostic::warning(Code::Backlash, message).remedy(REMEDY),
        )
    }))
}

/// Each joint whose error steps with its load in `robot`'s replay, with the play, rad or m.
fn gear_play(problem: &Problem, robot: &Articulation) -> Result<Vec<(usize, f64)>> {
    let mut sums = vec![Matrix4::<f64>::zeros(); robot.joints.len()];
    let mut experiments: Vec<&Experiment> = (problem.blocks.iter())
        .filter(|block| block.domain == Domain::Motion && !block.conditioning.has_contact)
        .map(|block| block.experiment)
        .collect();
    experiments.dedup_by(|a, b| std::ptr::eq(*a, *b));
    let every = experiments.len().div_ceil(MOST_RECORDINGS).max(1);
    for experiment in experiments.into_iter().step_by(every) {
        let (situated, recording) = (experiment.situate(robot.clone()), &experiment.recording);
        let schedules = experiment.schedules(&situated)?;
        let replayed = replay_schedules(&situated, &schedules, Efforts::LinkSide);
        for own in replayed.iter().flatten() {
            let (Some(joint), Some(measured), Some(loads)) = (
                joint_index(robot, &own.name),
                recording.joint(&own.name),
                &own.effort,
            ) else {
                continue;
            };
            for ((load, predicted), measured) in
                loads.iter().zip(&own.position).zip(&measured.position)
            {
                let row = Vector4::new(1.0, *load, load.signum(), predicted - measured);
                sums[joint] += row * row.transpose();
            }
        }
    }
    let play = |(joint, sums): (usize, &Matrix4<f64>)| {
        // What is left of the sign and of the error after a straight line in the load.
        let (line, rest) = (sums.fixed_view::<2, 2>(0, 0), sums.fixed_view::<2, 2>(2, 0));
        let left = sums.fixed_view::<2, 2>(2, 2)
            - rest * line.into_owned().try_inverse()? * rest.transpose();
        let (step, share) = (
            left.m12 / left.m11,
            left.m12.powi(2) / (left.m11 * left.m22),
        );
        (step > 0.0 && share > EXPLAINS).then_some((joint, 2.0 * step))
    };
    Ok(sums.iter().enumerate().filter_map(play).collect())
}
