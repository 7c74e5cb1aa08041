//! One independent part of a robot in one recording: what was measured of it, and how a
//! candidate's prediction of the same is made.

use std::ops::Range;

use nalgebra::Isometry3;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::filter::{HIGHEST_CUTOFF, choose_cutoff, low_pass, resample};
use super::trial::Trial;
use crate::diagnostic::Result;
use crate::dynamics::{
    Block, Coefficients, Efforts, Mechanism, Motion, Schedule, Slope, Window, differentiate,
    map_columns,
};
use crate::model::{
    Articulation, BodyChannels, Domain, Engine, Parameter, ParameterType, Recording,
};

/// rad/s or m/s over which Coulomb friction reverses in a comparison of efforts.
const REVERSAL_SPEED: f64 = 0.01;
/// Filtered signals are kept at no more than this many samples per period of the cut-off.
const SAMPLES_PER_PERIOD: f64 = 8.0;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Position,
    Velocity,
    Torque,
    /// A link's position in m and orientation in rad.
    EndEffectorPose,
    /// What surfaces apply to a link, N, averaged over some hundredths of a second.
    ContactForce,
}

/// One series of outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Channel {
    pub signal: Signal,
    /// The joint; for a pose or a force, the link.
    pub subject: usize,
    /// Whether there is a measurement to compare it with.
    pub measured: bool,
}

/// Samples that are predicted together, from the measured state at the first.
#[derive(Clone, Debug, PartialEq)]
pub struct Stretch {
    pub samples: Range<usize>,
    /// Those before this one only let the start state be forgotten.
    pub first_compared: usize,
}

#[derive(Clone, Debug)]
pub struct Part<'a> {
    pub trial: &'a Trial,
    pub schedule: Schedule,
    /// The filtered motion, for a comparison of efforts.
    inverse: Option<Motion>,
    efforts: Efforts,
    pub channels: Vec<Channel>,
    /// A row per sample and a column per channel.
    pub measured: Vec<f64>,
    /// s, of the first sample, on the recording's clock.
    pub start: f64,
    /// s between samples, on average.
    pub interval: f64,
    /// Each tracked link, and its index among the recording's bodies.
    pub(super) tracked: Vec<(usize, usize)>,
    /// The same for each link whose contact force is compared.
    pub(super) pushed: Vec<(usize, usize)>,
}

/// The cut-off, Hz, that suits a recording's positions.
pub fn cutoff_for(recording: &Recording) -> f64 {
    let (time, count) = (&recording.time, recording.time.len());
    let interval = recording.duration() / (count - 1) as f64;
    let even = |series| resample(time, series, interval, count);
    let positions: Vec<_> = recording.joints.iter().map(|j| even(&j.position)).collect();
    choose_cutoff(&positions, 1.0 / interval)
}

impl<'a> Part<'a> {
    /// Every part of `robot` that the trial moves. `cutoff` (Hz) filters a comparison of efforts.
    pub fn all(robot: &Articulation, trial: &'a Trial, cutoff: f64) -> Result<Vec<Self>> {
        let robot = trial.situate(robot.clone());
        if trial.contact.is_some() {
            robot.contact.check()?;
            let schedule = Schedule::whole(&robot, &trial.recording, trial.firmware())?;
            return Ok(vec![
                Self::replayed(&robot, trial, schedule).with_averages(),
            ]);
        }
        let schedules = Schedule::all(&robot, &trial.recording, trial.firmware())?;
        let parts = schedules.into_iter().map(|schedule| {
            let part = Self::replayed(&robot, trial, schedule);
            match trial.domain {
                Domain::Motion => part,
                _ => part.inverted(cutoff),
            }
        });
        Ok(parts.collect())
    }

    fn replayed(robot: &Articulation, trial: &'a Trial, schedule: Schedule) -> Self {
        let recording = &trial.recording;
        let (mut channels, mut columns) = (Vec::new(), Vec::new());
        for (joint, own) in schedule.mechanism.joints().zip(&schedule.channels) {
            let own = own.map(|index| &recording.joints[index]);
            // PhysX's velocities are compared as differenced positions, which add nothing to a fit.
            let velocity = own.filter(|_| robot.stepping.engine != Engine::Physx);
            let mut series = vec![
                (Signal::Position, own.map(|c| &c.position)),
                (Signal::Velocity, velocity.and_then(|c| c.velocity.as_ref())),
            ];
            if trial.efforts != Efforts::None {
                series.push((Signal::Torque, own.and_then(|c| c.effort.as_ref())));
            }
            for (signal, column) in series {
                channels.push(Channel {
                    signal,
                    subject: joint,
                    measured: column.is_some(),
                });
                columns.push(column);
            }
        }
        let links: Vec<usize> = match trial.contact {
            Some(_) => (0..robot.links.len())
                .filter(|&link| robot.link_can_move(link))
                .collect(),
            None => schedule.mechanism.links().collect(),
        };
        let links_with = |has: &dyn Fn(&BodyChannels) -> bool| -> Vec<(usize, usize)> {
            let found = links.iter().filter_map(|&link| {
                let is_its = |body: &BodyChannels| has(body) && body.name == robot.links[link].name;
                Some((link, recording.bodies.iter().position(is_its)?))
            });
            found.collect()
        };
        let tracked = links_with(&|body| body.pose.is_some());
        let pushed = links_with(&|body| body.force.is_some() && trial.contact.is_some());
        for &(link, _) in &tracked {
            let channel = Channel {
                signal: Signal::EndEffectorPose,
                subject: link,
                measured: true,
            };
            // The prediction is already the difference from the measured pose.
            channels.extend([channel; 6]);
            columns.extend([None; 6]);
        }
        channels.extend(pushed.iter().flat_map(|&(link, _)| {
            [Channel {
                signal: Signal::ContactForce,
                subject: link,
                measured: true,
            }; 3]
        }));
        let forces = pushed
            .iter()
            .flat_map(|&(_, body)| &recording.bodies[body].force);
        columns.extend(forces.flatten().map(Some));
        let samples = 0..recording.time.len();
        let row = |sample: usize| columns.iter().map(move |c| c.map_or(0.0, |c| c[sample]));
        Self {
            trial,
            start: recording.time[0],
            interval: recording.duration() / (samples.len() - 1) as f64,
            measured: samples.flat_map(row).collect(),
            pushed,
            schedule,
            inverse: None,
            efforts: trial.efforts,
            channels,
            tracked,
        }
    }

    /// The same part, compared by the efforts that its filtered motion takes: with the measured
    /// efforts, or without any, with those that its gains give.
    pub fn inverted(&self, cutoff: f64) -> Self {
        let (schedule, recording) = (&self.schedule, &self.trial.recording);
        let (size, count) = (schedule.mechanism.size(), recording.time.len());
        let interval = recording.duration() / (count - 1) as f64;
        let cutoff = (cutoff * interval).min(HIGHEST_CUTOFF);
        let smooth =
            |series: &[f64]| low_pass(&resample(&recording.time, series, interval, count), cutoff);
        let time: Vec<f64> = (0..count).map(|k| k as f64 * interval).collect();
        let velocity = map_columns(&schedule.velocity, size, smooth);
        let acceleration = map_columns(&velocity, size, |series| differentiate(&time, series));

        // Friction's reversals are in the measured efforts, and so go through the same filter.
        let direction = map_columns(&velocity, size, |series| {
            let signs: Vec<f64> = series
                .iter()
                .map(|speed| (speed / REVERSAL_SPEED).tanh())
                .collect();
            low_pass(&signs, cutoff)
        });

        // The filter is least sure at the ends.
        let edge = ((0.5 / cutoff) as usize).min(count / 10);
        let every = ((1.0 / (cutoff * SAMPLES_PER_PERIOD)) as usize).clamp(1, count.div_ceil(20));
        let thin = |table: Vec<f64>| -> Vec<f64> {
            let rows = table.chunks_exact(size).take(count - edge).skip(edge);
            rows.step_by(every).flatten().copied().collect()
        };
        let own = schedule
            .channels
            .iter()
            .map(|c| c.map(|c| &recording.joints[c]));
        let efforts: Vec<_> = own
            .clone()
            .map(|c| c.and_then(|c| c.effort.as_ref()))
            .collect();
        let by_gains = self.trial.efforts == Efforts::None;
        let channels =
            (schedule.mechanism.joints().zip(own).zip(&efforts)).map(|((joint, own), effort)| {
                Channel {
                    signal: Signal::Torque,
                    subject: joint,
                    measured: if by_gains {
                        own.is_some()
                    } else {
                        effort.is_some()
                    },
                }
            });
        let row = |k: usize| {
            efforts
                .iter()
                .map(move |e| e.filter(|_| !by_gains).map_or(0.0, |e| e[k]))
        };
        let measured: Vec<f64> = (0..count).flat_map(row).collect();
        Self {
            trial: self.trial,
            schedule: schedule.clone(),
            inverse: Some(Motion {
                position: thin(map_columns(&schedule.position, size, smooth)),
                velocity: thin(velocity),
                acceleration: thin(acceleration),
                direction: thin(direction),
                command: if by_gains {
                    thin(map_columns(&schedule.command, size, smooth))
                } else {
                    Vec::new()
                },
            }),
            efforts: if by_gains {
                Efforts::Actuator
            } else {
                self.trial.efforts
            },
            channels: channels.collect(),
            measured: thin(map_columns(&measured, size, smooth)),
            start: recording.time[0] + interval * edge as f64,
            interval: interval * every as f64,
            tracked: Vec::new(),
            pushed: Vec::new(),
        }
    }

    pub fn mechanism(&self) -> &Mechanism {
        &self.schedule.mechanism
    }

    pub fn samples(&self) -> usize {
        self.measured.len() / self.channels.len()
    }

    pub fn domain(&self) -> Domain {
        match (&self.inverse, self.efforts) {
            (None, _) => Domain::Motion,
            (_, Efforts::LinkSide) => Domain::LinkTorque,
            _ => Domain::ActuatorTorque,
        }
    }

    /// Whether a floating base moves freely here.
    pub fn floats(&self) -> bool {
        (self.trial.contact.as_ref()).is_some_and(|contact| contact.base.is_some())
    }

    /// Whether the parameter's joint or link moves here, or its collider slips.
    pub fn moves(&self, parameter: Parameter) -> bool {
        if parameter.kind == ParameterType::MaterialFriction {
            (self.trial.contact.as_ref()).is_some_and(|c| c.slipping.contains(&parameter.target))
        } else if parameter.kind.is_inertial() {
            self.floats()
                || self
                    .mechanism()
                    .links()
                    .any(|link| link == parameter.target)
        } else {
            self.mechanism()
                .joints()
                .any(|joint| joint == parameter.target)
        }
    }

    /// Whether it is a stiffness that measured forces show even while its joint stands still.
    pub fn presses(&self, parameter: Parameter) -> bool {
        parameter.kind == ParameterType::JointStiffness
            && !self.pushed.is_empty()
            && self.moves(parameter)
    }

    /// Whether the parameter can change a prediction here.
    pub fn shows(&self, parameter: Parameter) -> bool {
        let by_gains = self.inverse.as_ref().is_some_and(|m| !m.command.is_empty());
        let is_gain = parameter.kind.is_gain();
        self.moves(parameter)
            && (self.domain().shows(parameter.kind) || (is_gain && by_gains))
            && !(is_gain && self.trial.gains.contains_key(&parameter.target))
    }

    pub fn whole(&self) -> Stretch {
        Stretch {
            samples: 0..self.samples(),
            first_compared: 0,
        }
    }

    /// Hands `receive` each candidate's predictions, a row per sample and channel, and says of
    /// each whether it stayed finite.
    pub fn predict(
        &self,
        stretch: &Stretch,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        if self.trial.contact.is_some() {
            return self.predict_contact(stretch, candidates.robots, false, receive);
        }
        if let Some(motion) = &self.inverse {
            let (samples, all) = (stretch.samples.clone(), candidates.coefficients);
            motion.efforts(self.mechanism(), samples, self.efforts, all, receive);
            return vec![true; all.len()];
        }
        let window = self.window(stretch);
        if self.tracked.is_empty() {
            return window.replay(candidates.coefficients, receive);
        }
        window.replay(candidates.coefficients, &mut |block| {
            let mut values = self.with_poses(&block, window.signals(), candidates.robots);
            receive(Block {
                values: &mut values,
                ..block
            });
        })
    }

    /// The same for a fit, which must not make up for the noise in a floating base's start.
    pub fn predict_for_fit(
        &self,
        stretch: &Stretch,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        if self.floats() {
            return self.predict_contact(stretch, candidates.robots, true, receive);
        }
        self.predict(stretch, candidates, receive)
    }

    /// Each candidate's gradient of a cost of its predictions, by its coefficients.
    pub fn gradient(
        &self,
        stretch: &Stretch,
        candidates: &[Coefficients],
        slope: Slope,
    ) -> Vec<Coefficients> {
        match &self.inverse {
            Some(motion) => motion.gradient(
                self.mechanism(),
                stretch.samples.clone(),
                self.efforts,
                candidates,
                slope,
            ),
            None => self.window(stretch).gradient(candidates, slope),
        }
    }

    fn window(&self, stretch: &Stretch) -> Window<'_> {
        Window {
            schedule: &self.schedule,
            samples: stretch.samples.clone(),
            first_output: stretch.first_compared,
            efforts: self.efforts,
        }
    }

    /// The block's rows, and after each sample's those of the tracked links' pose errors.
    fn with_poses(&self, block: &Block, signals: usize, robots: &[Articulation]) -> Vec<f64> {
        let (stride, joint_rows) = (block.stride, self.mechanism().size() * signals);
        let mut positions: Vec<f64> = robots[0]
            .joints
            .iter()
            .map(|j| j.resting_position())
            .collect();
        let mut values = Vec::with_capacity(block.samples.len() * self.channels.len() * stride);
        for (sample, rows) in (block.samples.clone()).zip(block.values.chunks(joint_rows * stride))
        {
            values.extend_from_slice(rows);
            let start = values.len();
            values.resize(start + 6 * self.tracked.len() * stride, 0.0);
            for (lane, robot) in robots.iter().enumerate() {
                for (node, joint) in self.mechanism().joints().enumerate() {
                    let read = rows[node * signals * stride + lane];
                    positions[joint] = read - robot.joints[joint].encoder_offset;
                }
                let poses = robot.link_poses(&positions);
                let errors = self.tracked.iter().flat_map(|&(link, body)| {
                    pose_error(
                        &poses[link],
                        &self.trial.recording.bodies[body].pose_at(sample),
                    )
                });
                for (row, error) in errors.enumerate() {
                    values[start + row * stride + lane] = error;
                }
            }
        }
        values
    }
}

/// Position error, m, and rotation vector, rad.
pub(super) fn pose_error(pose: &Isometry3<f64>, measured: &Isometry3<f64>) -> [f64; 6] {
    let turn = (pose.rotation / measured.rotation).scaled_axis();
    let at = pose.translation.vector - measured.translation.vector;
    [at.x, at.y, at.z, turn.x, turn.y, turn.z]
}

/// Robots, and the same as the kernel takes them during a part's trial.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub robots: &'a [Articulation],
    pub coefficients: &'a [Coefficients],
}
