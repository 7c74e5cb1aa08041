//! A block's predictions under contact: one candidate at a time, off the kernel's lanes.

use std::collections::BTreeSet;
use std::sync::Arc;

use nalgebra::{DVector, Isometry3, Translation3, UnitQuaternion, Vector3};
use rayon::prelude::*;

use super::block::{
    Candidates, Conditioning, Predictor, ResidualBlock, ShootingWindow, pose_error,
};
use super::channel::Signal;
use crate::diagnostic::Result;
use crate::dynamics::contact::{Reading, Stepper};
use crate::dynamics::{Block, Coefficients, Efforts, Schedule, Slope};
use crate::identify::experiment::{ContactSetup, Experiment};
use crate::model::{Articulation, BaseState, Inertia, Parameter, Subject};

/// s to either side over which signals are averaged. A soft contact that slides chatters, and no
/// two replays chatter alike.
const SMOOTHING: f64 = 0.025;
/// m/s. A body that is much slower than this has stopped, and has forgotten its first speed.
const STOPPED: f64 = 0.02;
/// In a variable, while something slips. A shorter difference would take the chatter for a slope.
const SLIPPING_DIFFERENCE: f64 = 0.15;
/// How much a sliding prop's other errors count in a fit, beside its travel.
const HOP_SHARE: f64 = 0.1;

/// The mean of a series about one instant, under a triangle that reaches so far to either side.
fn smoothed(time: &[f64], value: impl Fn(usize) -> f64, at: f64, reach: f64) -> f64 {
    let first = time.partition_point(|&t| t <= at - reach);
    let near = (first..time.len()).take_while(|&index| time[index] < at + reach);
    let (mut sum, mut total) = (0.0, 0.0);
    for index in near {
        let weight = reach - (time[index] - at).abs();
        (sum, total) = (sum + value(index) * weight, total + weight);
    }
    sum / f64::max(total, f64::MIN_POSITIVE)
}

fn smooth(time: &[f64], series: &[f64], reach: f64) -> impl Iterator<Item = f64> {
    (time.iter()).map(move |&at| smoothed(time, |index| series[index], at, reach))
}

/// The error of a prop's centre of mass, and that of its turn as an arc at its own size; all in m.
fn prop_error(pose: &Isometry3<f64>, measured: &Isometry3<f64>, inertia: &Inertia) -> [f64; 6] {
    let centre = Translation3::from(inertia.com);
    let mut error = pose_error(&(pose * centre), &(measured * centre));
    error[3..]
        .iter_mut()
        .for_each(|turn| *turn *= inertia.extent());
    error
}

/// A prop that slides hops and rocks. Each push upward also brakes it, by the friction times as
/// much, so its travel plus the friction times its height shows no hop at all.
struct Hopping {
    up: Vector3<f64>,
    /// The way that it sets off.
    way: Vector3<f64>,
    friction: f64,
}

impl Hopping {
    fn error(
        &self,
        pose: &Isometry3<f64>,
        measured: &Isometry3<f64>,
        inertia: &Inertia,
    ) -> [f64; 6] {
        let mut error = prop_error(pose, measured, inertia);
        let place = Vector3::from_column_slice(&error[..3]);
        let travel = self.way * (place.dot(&self.way) + self.friction * place.dot(&self.up));
        error.iter_mut().for_each(|block| *block *= HOP_SHARE);
        error
            .iter_mut()
            .zip(&travel)
            .for_each(|(block, travel)| *block += (1.0 - HOP_SHARE) * travel);
        error
    }
}

struct ContactReplay {
    /// The colliders that slip, and the surfaces that they slip on.
    slipping: BTreeSet<usize>,
}

/// The one block of an experiment with contact. `robot` must be situated in it.
pub fn compared_with_contact<'a>(
    robot: &Articulation,
    experiment: &'a Experiment,
    setup: &ContactSetup,
) -> Result<ResidualBlock<'a>> {
    robot.contact.check()?;
    let recording = &experiment.recording;
    let schedule = Schedule::whole(robot, recording, experiment.firmware())?;
    let links: Vec<usize> = (0..robot.links.len())
        .filter(|&link| robot.link_can_move(link))
        .collect();
    let predictor = Arc::new(ContactReplay {
        slipping: setup.slipping.clone(),
    });
    let mut block =
        ResidualBlock::observing(robot, experiment, schedule, (&links, true), predictor);
    block.conditioning = Conditioning {
        has_contact: true,
        remembers_start: setup.base.is_some(),
        smoothing: SMOOTHING.max(2.0 * block.interval),
        least_difference: if setup.slipping.is_empty() {
            0.0
        } else {
            SLIPPING_DIFFERENCE
        },
    };
    let (width, reach) = (block.channels.len(), block.conditioning.smoothing);
    for channel in averaged_channels(&block) {
        let series = block.series(channel);
        let cells = block.measured[channel..].iter_mut().step_by(width);
        for (cell, mean) in cells.zip(smooth(&recording.time, &series, reach)) {
            *cell = mean;
        }
    }
    Ok(block)
}

impl Predictor for ContactReplay {
    fn predict(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        self.replay(block, window, candidates.robots, false, receive)
    }

    fn predict_for_fit(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let forgives_start = block.conditioning.remembers_start;
        self.replay(block, window, candidates.robots, forgives_start, receive)
    }

    fn gradient(
        &self,
        _: &ResidualBlock,
        _: &ShootingWindow,
        _: &[Coefficients],
        _: Slope,
    ) -> Result<Vec<Coefficients>, &'static str> {
        Err("contact")
    }

    fn moves(&self, block: &ResidualBlock, parameter: Parameter) -> bool {
        match parameter.kind.subject() {
            Subject::Collider => self.slipping.contains(&parameter.target),
            Subject::Link if block.experiment.base_track().is_some() => true,
            Subject::Link | Subject::Joint | Subject::Payload | Subject::Robot => {
                block.mechanism_has(parameter)
            }
        }
    }

    /// Inverse dynamics would take the surfaces' forces for the joints' own.
    fn inverted<'a>(&self, _: &ResidualBlock<'a>, _: f64) -> Option<ResidualBlock<'a>> {
        None
    }

    fn base_poses(
        &self,
        block: &ResidualBlock,
        robot: &Articulation,
        predictions: Option<&[Vec<f64>]>,
    ) -> Vec<Isometry3<f64>> {
        let Some(body) = block.experiment.base_track() else {
            return Vec::new();
        };
        let first = block
            .channels
            .iter()
            .position(|c| c.signal == Signal::EndEffectorPose);
        let inertia = Some(&robot.links[0].inertia).filter(|_| robot.joints.is_empty());
        let (centre, arc) = inertia.map_or((Vector3::zeros(), 1.0), |own| (own.com, own.extent()));
        let pose = |sample: usize| {
            let error = |from: usize| match predictions.zip(first) {
                Some((all, first)) => Vector3::from_fn(|axis, _| all[first + from + axis][sample]),
                None => Vector3::zeros(),
            };
            let mut pose = body.pose_at(sample) * Translation3::from(centre);
            pose.translation.vector += error(0);
            pose.rotation = UnitQuaternion::new(error(3) / arc) * pose.rotation;
            pose * Translation3::from(-centre)
        };
        (0..block.samples()).map(pose).collect()
    }
}

impl ContactReplay {
    /// For a prop that slides, from `start`.
    fn hopping(&self, robot: &Articulation, start: &BaseState) -> Option<Hopping> {
        let slipping = Some(&self.slipping).filter(|_| robot.joints.is_empty())?;
        // The robot's own colliders come before the surfaces.
        let [own, surface] =
            [slipping.first()?, slipping.last()?].map(|&c| &robot.contact.colliders[c].grip);
        let up = robot.contact.up;
        let way = (start.velocity - up * up.dot(&start.velocity)).try_normalize(STOPPED);
        Some(Hopping {
            up,
            way: way?,
            friction: own.against(surface).friction,
        })
    }

    /// Predicts one candidate at a time. With `forgives_start`, the pose errors
    /// lose what another start of a floating base would explain.
    fn replay(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        robots: &[Articulation],
        forgives_start: bool,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let predict = |robot| self.rows(block, window, robot, forgives_start);
        let tables: Vec<Option<Vec<f64>>> = robots.par_iter().map(predict).collect();
        let (samples, stride) = (window.first_compared..window.samples.end, robots.len());
        let mut values = vec![0.0; samples.len() * block.channels.len() * stride];
        for (lane, table) in tables.iter().enumerate() {
            for (row, &value) in table.iter().flatten().enumerate() {
                values[row * stride + lane] = value;
            }
        }
        receive(Block {
            samples,
            stride,
            values: &mut values,
        });
        tables.iter().map(Option::is_some).collect()
    }

    /// A row per compared sample and a column per channel; `None` if the replay diverges.
    fn rows(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        robot: &Articulation,
        forgives: bool,
    ) -> Option<Vec<f64>> {
        let (recording, timestep) = (&block.experiment.recording, robot.stepping.timestep);
        let (time, start) = (&recording.time, window.samples.start);
        let base = block.experiment.base_at(start, timestep);
        let mut stepper = Stepper::new(robot, &block.schedule, start, &base);
        let hopping = self.hopping(robot, &base).filter(|_| forgives);
        let (mut step_times, mut by_step) = (Vec::new(), Vec::new());
        let mut note_step = |step: usize, reading: &Reading| {
            step_times.push(time[0] + step as f64 * timestep);
            by_step.extend_from_slice(&reading.velocities);
            for &(link, _) in &block.pushed {
                by_step.extend_from_slice(reading.forces[link].as_slice());
            }
        };

        let (compared, width) = (
            window.first_compared..window.samples.end,
            block.channels.len(),
        );
        let mut rows = Vec::with_capacity(compared.len() * width);
        let (mut moving, mut time_in_motion) = (0.0, Vec::new());
        for sample in compared.clone() {
            let reading = stepper.reach(sample, &mut note_step)?;
            for node in 0..block.mechanism().size() {
                rows.extend([reading.positions[node], 0.0]);
                rows.extend(
                    (block.experiment.efforts != Efforts::None).then(|| reading.efforts[node]),
                );
            }
            for &(link, body) in &block.tracked {
                let measured = recording.bodies[body].pose_at(sample);
                let (pose, inertia) = (&reading.poses[link], &robot.links[link].inertia);
                rows.extend(match &hopping {
                    Some(hopping) => hopping.error(pose, &measured, inertia),
                    None if robot.joints.is_empty() => prop_error(pose, &measured, inertia),
                    None => pose_error(pose, &measured),
                });
            }
            rows.resize(rows.len() + 3 * block.pushed.len(), 0.0);
            time_in_motion.push(moving);
            let lasts = time.get(sample + 1).map_or(0.0, |next| next - time[sample]);
            moving += lasts * (reading.base.velocity.norm() / STOPPED).min(1.0);
        }

        let (averaged, reach) = (averaged_channels(block), block.conditioning.smoothing);
        let beyond = time.partition_point(|&t| t < time[compared.end - 1] + reach);
        stepper.reach(beyond.min(time.len() - 1), &mut note_step)?;
        for (row, &at) in rows.chunks_mut(width).zip(&time[compared.clone()]) {
            for (index, &column) in averaged.iter().enumerate() {
                let value = |step: usize| by_step[step * averaged.len() + index];
                row[column] = smoothed(&step_times, value, at, reach);
            }
        }
        if forgives {
            remove_start_error(block, &mut rows, &time[compared], time_in_motion);
        }
        Some(rows)
    }
}

/// The channels that are compared as averages: velocities, then forces.
fn averaged_channels(block: &ResidualBlock) -> Vec<usize> {
    let chatters = |c: &usize| {
        matches!(
            block.channels[*c].signal,
            Signal::Velocity | Signal::ContactForce
        )
    };
    (0..block.channels.len()).filter(chatters).collect()
}

/// An error in the first pose stays as it is, and one in the first speed grows for as long as
/// the body moves. Taking both out of the pose errors is, to first order, fitting the start too.
/// What is left is averaged.
fn remove_start_error(
    block: &ResidualBlock,
    rows: &mut [f64],
    time: &[f64],
    time_in_motion: Vec<f64>,
) {
    let drift = DVector::from_vec(time_in_motion);
    let drift = drift.add_scalar(-drift.mean()).try_normalize(1e-9);
    let width = block.channels.len();
    let is_pose = |column: &usize| block.channels[*column].signal == Signal::EndEffectorPose;
    for column in (0..width).filter(is_pose) {
        let errors = DVector::from_vec(rows[column..].iter().step_by(width).copied().collect());
        let mut left = errors.add_scalar(-errors.mean());
        if let Some(drift) = &drift {
            left -= drift * drift.dot(&left);
        }
        let cells = rows[column..].iter_mut().step_by(width);
        for (cell, mean) in cells.zip(smooth(time, left.as_slice(), block.conditioning.smoothing)) {
            *cell = mean;
        }
    }
}
