//! All of a robot's limbs, and the rows of commands that their paths make.

use rayon::prelude::*;

use super::clearance::Clearance;
use super::limb::Limb;
use super::limits::{JointLimits, Role};
use super::path::Path;
use super::wishes::Wishes;
use crate::diagnostic::Result;
use crate::dynamics::{Mechanism, held_positions};
use crate::identify::{Experiment, joint_index};
use crate::model::{Articulation, Channels, Recording};

/// s of rest between the training and the validation trajectory of a session.
const PAUSE: f64 = 1.0;

/// A path for each node of each limb.
pub type Plan = Vec<Vec<Path>>;

/// The limbs, and what is needed to make rows of their paths.
pub struct Rig<'a> {
    /// With declared gains where it had none, and without the recording's other conditions.
    pub asset: &'a Articulation,
    experiment: &'a Experiment,
    pub limits: &'a [JointLimits],
    pub limbs: Vec<Limb<'a>>,
    pub rate: f64,
}

/// Commands, for each of the robot's joints and each row.
pub type Rows = Vec<Vec<f64>>;

impl<'a> Rig<'a> {
    /// `robot` is `asset` under the conditions of `experiment`.
    pub fn new(
        wishes: &Wishes,
        asset: &'a Articulation,
        robot: &'a Articulation,
        experiment: &'a Experiment,
        limits: &'a [JointLimits],
    ) -> Result<Self> {
        let rate = wishes.rate_for(robot.stepping.timestep);
        let pose: Vec<f64> = limits.iter().map(|limits| limits.pose).collect();
        let mut played = experiment.recording.clone();
        played.joints.retain(|own| {
            joint_index(robot, &own.name).is_some_and(|joint| limits[joint].role != Role::Follows)
        });
        let mechanisms = Mechanism::limbs(
            robot,
            &held_positions(robot, &played),
            experiment.firmware(),
        );
        let limb = |mechanism: Mechanism| {
            let joints: Vec<usize> = mechanism.joints().collect();
            let links: Vec<usize> = mechanism.links().collect();
            let mut limb = Limb {
                robot,
                experiment,
                limits: joints.iter().map(|&joint| limits[joint].clone()).collect(),
                rest: joints.iter().map(|&joint| [pose[joint], 0.0]).collect(),
                clearance: Clearance::new(robot, &links, &pose, wishes)?,
                pose: pose.clone(),
                used: 1.0 - wishes.margin,
                mechanism,
                joints,
                rate,
            };
            limb.settle()?;
            Ok(limb)
        };
        Ok(Self {
            asset,
            experiment,
            limits,
            limbs: mechanisms.into_iter().map(limb).collect::<Result<_>>()?,
            rate,
        })
    }

    /// Works on all limbs at once. Of several errors it gives the first limb's.
    pub fn plan<T: Send>(&self, work: impl Fn(usize, &Limb) -> Result<T> + Sync) -> Result<Vec<T>> {
        let limbs = self.limbs.par_iter().enumerate();
        let results: Vec<Result<T>> = limbs.map(|(index, limb)| work(index, limb)).collect();
        results.into_iter().collect()
    }

    pub fn rows(&self, plan: &Plan, seconds: f64) -> Rows {
        let count = (seconds * self.rate + 1e-6) as usize + 1;
        let mut rows: Rows = self
            .limits
            .iter()
            .map(|own| vec![own.pose; count])
            .collect();
        for (limb, paths) in self.limbs.iter().zip(plan) {
            let command = limb.commands(paths);
            for (node, &joint) in limb.joints.iter().enumerate() {
                rows[joint] = (0..count).map(|row| command(node, row)).collect();
            }
        }
        rows
    }

    pub fn joined(&self, first: &Rows, second: &Rows) -> Rows {
        let pause = (PAUSE * self.rate).round() as usize - 1;
        let join = |(first, second): (&Vec<f64>, &Vec<f64>)| {
            [first.clone(), vec![second[0]; pause], second.clone()].concat()
        };
        first.iter().zip(second).map(join).collect()
    }

    /// The experiment that playing the rows on `robot` would give, without noise.
    pub fn recorded(&self, robot: &Articulation, rows: &Rows) -> Result<Experiment> {
        let count = rows[0].len();
        let mut joints = Vec::new();
        for limb in &self.limbs {
            let nodes = limb.joints.iter().zip(&limb.rest);
            let own = nodes.filter(|(joint, _)| self.limits[**joint].role != Role::Follows);
            joints.extend(own.map(|(&joint, rest)| {
                Channels {
                    name: robot.joints[joint].name.clone(),
                    position: vec![rest[0]; count],
                    velocity: Some(vec![0.0; count]),
                    effort: None,
                    command: self.limits[joint]
                        .is_commanded()
                        .then(|| rows[joint].clone()),
                    ..Channels::default()
                }
            }));
        }
        let mut experiment = self.experiment.clone();
        experiment.recording = Recording {
            name: "the trajectory".to_owned(),
            time: (0..count).map(|row| row as f64 / self.rate).collect(),
            joints,
            ..Recording::default()
        };
        let mut recording = experiment.replay(robot)?;
        (recording.joints).retain(|joint| experiment.recording.joint(&joint.name).is_some());
        experiment.recording = recording;
        Ok(experiment)
    }

    pub fn predicted(&self, rows: &Rows) -> Result<Recording> {
        let mut recording = self.recorded(self.asset, rows)?.recording;
        for joint in &mut recording.joints {
            joint.effort = None;
        }
        Ok(recording)
    }
}
