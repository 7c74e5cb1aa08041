//! One independent part of the robot, ready to be simulated under any commands.

use std::ops::Range;

use super::clearance::Clearance;
use super::limits::{JointLimits, Role};
use super::path::{KNOT, Path};
use crate::diagnostic::Result;
use crate::dynamics::{Coefficients, Efforts, Mechanism, Precision, Schedule, Window};
use crate::identify::{Experiment, divergence};
use crate::model::{Articulation, Channels, Recording};
use crate::signal::mean;

/// s that a robot is given to sag to where its gains hold it.
const SETTLING: f64 = 4.0;

/// A node's command in a row of the trajectory. Rows before the first are never asked for.
pub type Commands<'a> = &'a (dyn Fn(usize, usize) -> f64 + Sync);

/// Position and velocity of each node.
pub type State = Vec<[f64; 2]>;

pub struct Limb<'a> {
    /// As it will be during the recording.
    pub robot: &'a Articulation,
    pub experiment: &'a Experiment,
    pub mechanism: Mechanism,
    /// The robot's joint for each node.
    pub joints: Vec<usize>,
    /// By node.
    pub limits: Vec<JointLimits>,
    /// Of all the robot's joints.
    pub pose: Vec<f64>,
    pub clearance: Clearance,
    /// Rows per second.
    pub rate: f64,
    /// Where it comes to rest when commanded to the pose.
    pub rest: State,
    /// The share of a motor's curve that may be used.
    pub used: f64,
}

impl Limb<'_> {
    pub fn timestep(&self) -> f64 {
        self.robot.stepping.timestep
    }

    pub fn steps(&self, seconds: f64) -> usize {
        (seconds / self.timestep()).round() as usize
    }

    /// The physics steps before a knot.
    pub fn step_at(&self, knot: usize) -> usize {
        self.steps(knot as f64 * KNOT)
    }

    pub fn search_precision(&self) -> Precision {
        if self.mechanism.bears_single_precision() {
            Precision::Single
        } else {
            Precision::Double
        }
    }

    pub fn moving(&self) -> Vec<usize> {
        (0..self.joints.len())
            .filter(|&node| self.limits[node].role == Role::Moves)
            .collect()
    }

    pub fn candidates(&self, robots: &[Articulation]) -> Vec<Coefficients> {
        let of = |robot| Coefficients::new(&self.mechanism, robot);
        robots.iter().map(of).collect()
    }

    /// The commands that a path for each node gives.
    pub fn commands<'a>(&'a self, paths: &'a [Path]) -> impl Fn(usize, usize) -> f64 + Sync + 'a {
        move |node, row| self.limits[node].pose + paths[node].at(row as f64 / self.rate)
    }

    /// A sample for every physics step, with the row that is in force then, so that nothing
    /// happens unseen between rows. Steps before zero hold the first row.
    fn recording(&self, commands: Commands, steps: Range<isize>, start: &State) -> Recording {
        let rows_per_step = self.timestep() * self.rate;
        let row = |step: isize| ((step.max(0) as f64 + 1e-3) * rows_per_step) as usize;
        let own = (0..self.joints.len()).filter(|&node| self.limits[node].role != Role::Follows);
        let joints = own.map(|node| Channels {
            name: self.robot.joints[self.joints[node]].name.clone(),
            position: vec![start[node][0]; steps.len()],
            velocity: Some(vec![start[node][1]; steps.len()]),
            effort: None,
            command: (self.limits[node].is_commanded()).then(|| {
                steps
                    .clone()
                    .map(|step| commands(node, row(step)))
                    .collect()
            }),
            ..Channels::default()
        });
        Recording {
            name: "the trajectory".to_owned(),
            time: (0..steps.len())
                .map(|k| k as f64 * self.timestep())
                .collect(),
            joints: joints.collect(),
            ..Recording::default()
        }
    }

    pub fn schedule(
        &self,
        commands: Commands,
        steps: Range<isize>,
        start: &State,
    ) -> Result<Schedule> {
        let recording = self.recording(commands, steps, start);
        // The recording has no other limb's joints.
        Ok(Schedule::all(self.robot, &recording, self.experiment.firmware())?.swap_remove(0))
    }

    /// One candidate's state at each of `steps` steps from rest.
    pub fn states(
        &self,
        commands: Commands,
        steps: usize,
        robot: &Coefficients,
    ) -> Result<Vec<State>> {
        let steps = 0..steps as isize + 1;
        let schedule = self.schedule(commands, steps.clone(), &self.rest)?;
        let (window, mut states) = (Window::whole(&schedule, Efforts::None), Vec::new());
        let finite = window.replay(std::slice::from_ref(robot), &mut |block| {
            let stride = block.stride;
            let rows = block.values.chunks(2 * stride * self.joints.len());
            states.extend(rows.map(|row| {
                let nodes = row.chunks(2 * stride);
                nodes.map(|node| [node[0], node[stride]]).collect::<State>()
            }));
        });
        if !finite[0] {
            let recording = self.recording(commands, steps, &self.rest);
            return divergence("the asset", self.robot, &recording).fail();
        }
        Ok(states)
    }

    /// Finds [`Self::rest`], starting from the pose.
    pub fn settle(&mut self) -> Result<()> {
        let own = Coefficients::new(&self.mechanism, self.robot);
        let hold = |node: usize, _| self.limits[node].pose;
        let states = self.states(&hold, self.steps(SETTLING), &own)?;
        // The mean is the middle of a swing that has not died away.
        let late = &states[states.len() / 2..];
        let rest = |node: usize| [mean(late.iter().map(|state| state[node][0])), 0.0];
        self.rest = (0..self.joints.len()).map(rest).collect();
        Ok(())
    }
}
