//! Scales back the values of a joint that the model cannot follow, in a comparison of efforts.
//!
//! A coupled wrist's friction, say, depends on how its neighbour moves. The best values for most
//! of a recording are then much worse than none for the rest.

use std::collections::BTreeMap;

use super::explanation::{ModelSpace, Values};
use super::term::Term;
use crate::diagnostic::Result;
use crate::identify::parameters::Variable;
use crate::identify::residual::{ShootingWindow, Signal};
use crate::signal::rms;

const SEGMENTS: usize = 8;
/// The shares of a joint's change that are tried.
const SHARES: [f64; 5] = [1.0, 0.75, 0.5, 0.25, 0.0];
/// A change is scaled back if it leaves a segment with this many times the asset's error.
const MUCH_WORSE: f64 = 1.5;

/// Each such joint, with the largest share of its change that makes no segment worse.
pub fn harmless_shares(space: &ModelSpace, values: &[Option<f64>]) -> Result<Vec<(usize, f64)>> {
    let problem = &space.problem;
    if problem.primary_signal() != Signal::Torque {
        return Ok(Vec::new());
    }
    let scaled =
        SHARES.map(|share| problem.partly_authored(&scaled_back(space, values, |_| share)));
    let robots = [&scaled[..], std::slice::from_ref(&problem.base)].concat();

    // For each joint and segment, the RMSE at each share and last the asset's.
    let mut joints = BTreeMap::<usize, Vec<Vec<f64>>>::new();
    for (index, block) in problem.blocks.iter().enumerate() {
        let segments = (0..SEGMENTS)
            .map(|k| k * block.samples() / SEGMENTS..(k + 1) * block.samples() / SEGMENTS);
        for samples in segments.filter(|samples| !samples.is_empty()) {
            let (count, first_compared) = (samples.len() as f64, samples.start);
            let errors = problem
                .within(vec![(
                    index,
                    ShootingWindow {
                        samples,
                        first_compared,
                    },
                )])
                .errors(None, &robots)?;
            for channel in problem
                .channels_of(index)
                .filter(|&own| problem.channels[own].emphasis > 0.0)
            {
                let rmses = errors.iter().map(|errors| (errors[channel] / count).sqrt());
                joints
                    .entry(problem.channels[channel].subject)
                    .or_default()
                    .push(rmses.collect());
            }
        }
    }
    let pooled = rms(joints.values().flatten().map(|rmses| rmses[0]));
    let share_of = |(joint, segments): (usize, Vec<Vec<f64>>)| {
        let harms = |share: usize, factor: f64| {
            segments
                .iter()
                .any(|rmses| rmses[share] > (factor * rmses[SHARES.len()]).max(pooled))
        };
        let harmless = (1..SHARES.len()).find(|&share| !harms(share, 1.0));
        harmless
            .filter(|_| harms(0, MUCH_WORSE))
            .map(|share| (joint, SHARES[share]))
    };
    Ok(joints.into_iter().filter_map(share_of).collect())
}

/// `values`, with each joint's friction and armature only its `share` of the way from the authored
/// ones. Those that are tied to other joints or bounded away from the asset stay.
pub fn scaled_back(
    space: &ModelSpace,
    values: &[Option<f64>],
    share: impl Fn(usize) -> f64,
) -> Values {
    let scaled = |(index, (variable, at)): (usize, (&Variable, &Option<f64>))| {
        let (share, authored) = (share(variable.members[0].target), variable.authored());
        let is_free = space.term(index) == Some(Term::JointTerms)
            && variable.members.len() == 1
            && variable.may_stay_authored();
        at.map(|at| {
            if is_free && share < 1.0 {
                variable.coordinate(authored + share * (variable.value(at) - authored))
            } else {
                at
            }
        })
    };
    space
        .problem
        .variables
        .iter()
        .zip(values)
        .enumerate()
        .map(scaled)
        .collect()
}
