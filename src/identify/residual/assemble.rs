//! Splits experiments into residual blocks, and gives each its predictor.

use rayon::prelude::*;

use super::block::ResidualBlock;
use super::contact::compared_with_contact;
use super::inverse_dynamics::compared_by_efforts;
use super::rollout::compared_by_rollout;
use crate::diagnostic::Result;
use crate::identify::experiment::Experiment;
use crate::model::{Articulation, Domain};

/// A block for each independent part of `robot` that the experiment moves. `cutoff`, Hz, filters a
/// comparison of efforts.
pub fn blocks_of<'a>(
    robot: &Articulation,
    experiment: &'a Experiment,
    cutoff: f64,
) -> Result<Vec<ResidualBlock<'a>>> {
    let robot = experiment.situate(robot.clone());
    if let Some(setup) = &experiment.contact {
        return Ok(vec![compared_with_contact(&robot, experiment, setup)?]);
    }
    let schedules = experiment.schedules(&robot)?;
    let blocks = schedules.into_iter().map(|schedule| {
        let block = compared_by_rollout(&robot, experiment, schedule);
        match experiment.domain {
            Domain::Motion => block,
            Domain::ActuatorTorque | Domain::LinkTorque => compared_by_efforts(&block, cutoff),
        }
    });
    Ok(blocks.collect())
}

/// The blocks of all the experiments, in their order.
pub fn residual_blocks<'a>(
    robot: &Articulation,
    experiments: &'a [Experiment],
    cutoff: f64,
) -> Result<Vec<ResidualBlock<'a>>> {
    let blocks: Vec<Vec<ResidualBlock>> = (experiments.par_iter())
        .map(|experiment| blocks_of(robot, experiment, cutoff))
        .collect::<Result<_>>()?;
    Ok(blocks.into_iter().flatten().collect())
}
