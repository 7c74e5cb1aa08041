//! Predicts motion by replaying the commands, one candidate to a lane.

use std::sync::Arc;

use super::block::{Candidates, Predictor, ResidualBlock, ShootingWindow, pose_error};
use super::inverse_dynamics::compared_by_efforts;
use crate::diagnostic::Result;
use crate::dynamics::{Block, Coefficients, Schedule, Slope, Window};
use crate::identify::experiment::Experiment;
use crate::model::Articulation;

struct Rollout;

/// The block whose recorded motion is compared with a replay of `schedule`.
pub fn compared_by_rollout<'a>(
    robot: &Articulation,
    experiment: &'a Experiment,
    schedule: Schedule,
) -> ResidualBlock<'a> {
    let links: Vec<usize> = schedule.mechanism.links().collect();
    ResidualBlock::observing(
        robot,
        experiment,
        schedule,
        (&links, false),
        Arc::new(Rollout),
    )
}

impl Predictor for Rollout {
    fn predict(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let window = Window {
            precision: candidates.precision,
            ..kernel_window(block, window)
        };
        let replay = if candidates.are_near && window.has_tangent() {
            Window::replay_near
        } else {
            Window::replay
        };
        if block.tracked.is_empty() {
            return replay(&window, candidates.coefficients, receive);
        }
        replay(&window, candidates.coefficients, &mut |output| {
            let mut values = with_poses(block, &output, window.signals(), candidates.robots);
            receive(Block {
                values: &mut values,
                ..output
            });
        })
    }

    fn has_tangent(&self, block: &ResidualBlock) -> bool {
        kernel_window(block, &block.whole()).has_tangent()
    }

    fn gradient(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: &[Coefficients],
        slope: Slope,
    ) -> Result<Vec<Coefficients>, &'static str> {
        Ok(kernel_window(block, window).gradient(candidates, slope))
    }

    fn inverted<'a>(&self, block: &ResidualBlock<'a>, cutoff: f64) -> Option<ResidualBlock<'a>> {
        let (robot, schedule) = (block.experiment.firmware().model, &block.schedule);
        schedule
            .has_one_set_of_efforts(robot)
            .then(|| compared_by_efforts(block, cutoff))
    }
}

fn kernel_window<'a>(block: &'a ResidualBlock, window: &ShootingWindow) -> Window<'a> {
    Window {
        samples: window.samples.clone(),
        first_output: window.first_compared,
        ..Window::whole(&block.schedule, block.experiment.efforts)
    }
}

/// The output's rows, and after each sample's those of the tracked links' pose errors.
fn with_poses(
    block: &ResidualBlock,
    output: &Block,
    signals: usize,
    robots: &[Articulation],
) -> Vec<f64> {
    let (stride, joint_rows) = (output.stride, block.mechanism().size() * signals);
    let mut positions: Vec<f64> = robots[0]
        .joints
        .iter()
        .map(|j| j.resting_position())
        .collect();
    let mut values = Vec::with_capacity(output.samples.len() * block.channels.len() * stride);
    for (sample, rows) in (output.samples.clone()).zip(output.values.chunks(joint_rows * stride)) {
        values.extend_from_slice(rows);
        let start = values.len();
        values.resize(start + 6 * block.tracked.len() * stride, 0.0);
        for (lane, robot) in robots.iter().enumerate() {
            for (node, joint) in block.mechanism().joints().enumerate() {
                let read = rows[node * signals * stride + lane];
                positions[joint] = read - robot.joints[joint].encoder_offset;
            }
            let poses = robot.link_poses(&positions);
            let errors = block.tracked.iter().flat_map(|&(link, body)| {
                pose_error(
                    &poses[link],
                    &block.experiment.recording.bodies[body].pose_at(sample),
                )
            });
            for (row, error) in errors.enumerate() {
                values[start + row * stride + lane] = error;
            }
        }
    }
    values
}
