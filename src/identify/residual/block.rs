//! One independent part of a robot in one recording: what was measured of it, and the seam
//! behind which a candidate's prediction of the same is made.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::Isometry3;
use rayon::prelude::*;

use super::channel::{Channel, Signal};
use super::sensors::Sensors;
use crate::diagnostic::Result;
use crate::dynamics::{Block, Coefficients, Efforts, Mechanism, Precision, Schedule, Slope};
use crate::identify::experiment::Experiment;
use crate::model::{Articulation, BodyChannels, Domain, Engine, Parameter, ParameterType, Subject};
use crate::signal::column;

/// rad/s or m/s over which Coulomb friction reverses in a comparison of efforts.
pub const REVERSAL_SPEED: f64 = 0.01;

/// Samples that are predicted together, from the measured state at the first.
#[derive(Clone, Debug, PartialEq)]
pub struct ShootingWindow {
    pub samples: Range<usize>,
    /// Those before this one only let the start state be forgotten.
    pub first_compared: usize,
}

/// Predicts a block's channels: by a rollout, by inverse dynamics, or by a replay with contact.
pub trait Predictor: Send + Sync {
    /// Hands `receive` each candidate's predictions, a row per sample and channel, and says of
    /// each whether it stayed finite.
    fn predict(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool>;

    /// The same for a fit, which must not make up for noise in a start that is never forgotten.
    fn predict_for_fit(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        self.predict(block, window, candidates, receive)
    }

    /// Whether it can predict candidates that [are near](Candidates::are_near) at less cost.
    fn has_tangent(&self, _block: &ResidualBlock) -> bool {
        false
    }

    /// Each candidate's gradient of a cost of its predictions, by its coefficients; or what it
    /// cannot be taken through.
    fn gradient(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: &[Coefficients],
        slope: Slope,
    ) -> Result<Vec<Coefficients>, &'static str>;

    /// Whether the parameter's joint or link moves in the block, or its collider slips.
    fn moves(&self, block: &ResidualBlock, parameter: Parameter) -> bool {
        block.mechanism_has(parameter)
    }

    /// Whether a type of value takes part in the prediction.
    fn uses(&self, block: &ResidualBlock, kind: ParameterType) -> bool {
        block.domain.shows(kind)
    }

    /// The share of Coulomb friction that acts, from −1 to 1, in one cell of a table that has a
    /// row per sample and a column per joint.
    fn direction(&self, block: &ResidualBlock, cell: usize) -> f64 {
        (block.schedule.velocity[cell] / REVERSAL_SPEED).tanh()
    }

    /// The same block as a comparison of efforts, filtered at `cutoff` Hz, if it can be one.
    fn inverted<'a>(&self, block: &ResidualBlock<'a>, cutoff: f64) -> Option<ResidualBlock<'a>>;

    /// A free base at each sample: as measured, or as `predictions` of each channel have it.
    /// Empty for a base that is held.
    fn base_poses(
        &self,
        _block: &ResidualBlock,
        _robot: &Articulation,
        _predictions: Option<&[Vec<f64>]>,
    ) -> Vec<Isometry3<f64>> {
        Vec::new()
    }
}

/// What a fit must allow for in a predictor. The default is a smooth one that forgets its start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditioning {
    /// An error in the start state stays for good, as that of a free body does.
    pub remembers_start: bool,
    /// s to either side over which signals are averaged.
    pub smoothing: f64,
    /// The shortest finite-difference step, in a variable, that gives a derivative and not chatter.
    pub least_difference: f64,
    /// Surfaces act on the robot, and candidates are replayed one by one.
    pub has_contact: bool,
}

#[derive(Clone)]
pub struct ResidualBlock<'a> {
    pub experiment: &'a Experiment,
    pub schedule: Schedule,
    pub(super) predictor: Arc<dyn Predictor>,
    pub domain: Domain,
    pub conditioning: Conditioning,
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

impl<'a> ResidualBlock<'a> {
    /// The recorded signals of the schedule's joints, the poses of `links` where they are tracked,
    /// and with `forces` what surfaces apply to them.
    pub(super) fn observing(
        robot: &Articulation,
        experiment: &'a Experiment,
        schedule: Schedule,
        (links, forces): (&[usize], bool),
        predictor: Arc<dyn Predictor>,
    ) -> Self {
        let recording = &experiment.recording;
        let (mut channels, mut columns) = (Vec::new(), Vec::new());
        for (joint, own) in schedule.mechanism.joints().zip(&schedule.channels) {
            let own = own.map(|index| &recording.joints[index]);
            // PhysX's velocities are compared as differenced positions, which add nothing to a fit.
            let velocity = own.filter(|_| robot.stepping.engine != Engine::Physx);
            let mut series = vec![
                (Signal::Position, own.map(|c| &c.position)),
                (Signal::Velocity, velocity.and_then(|c| c.velocity.as_ref())),
            ];
            if experiment.efforts != Efforts::None {
                // A replay's link-side effort leaves out what a loop's constraints carry.
                let own = own.filter(|_| {
                    experiment.efforts != Efforts::LinkSide || !robot.is_in_loop(joint)
                });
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
        let links_with = |has: &dyn Fn(&BodyChannels) -> bool| -> Vec<(usize, usize)> {
            let found = links.iter().filter_map(|&link| {
                let is_its = |body: &BodyChannels| has(body) && body.name == robot.links[link].name;
                Some((link, recording.bodies.iter().position(is_its)?))
            });
            found.collect()
        };
        let tracked = links_with(&|body| body.pose.is_some());
        let pushed = links_with(&|body| body.force.is_some() && forces);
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
            experiment,
            start: recording.time[0],
            interval: recording.duration() / (samples.len() - 1) as f64,
            measured: samples.flat_map(row).collect(),
            pushed,
            schedule,
            predictor,
            domain: Domain::Motion,
            conditioning: Conditioning::default(),
            channels,
            tracked,
        }
    }

    pub fn mechanism(&self) -> &Mechanism {
        &self.schedule.mechanism
    }

    pub fn samples(&self) -> usize {
        self.measured.len() / self.channels.len()
    }

    /// What was measured of the channel with this index.
    pub fn series(&self, channel: usize) -> Vec<f64> {
        column(&self.measured, self.channels.len(), channel)
    }

    pub(super) fn mechanism_has(&self, parameter: Parameter) -> bool {
        let is_it = |index: usize| index == parameter.target;
        match parameter.kind.subject() {
            Subject::Joint => self.mechanism().joints().any(is_it),
            Subject::Link | Subject::Payload => self.mechanism().links().any(is_it),
            Subject::Robot => self.mechanism().size() > 0,
            Subject::Collider => false,
        }
    }

    /// The link at the end of its longest chain of joints, which is where a load is carried.
    pub fn tip(&self, robot: &Articulation) -> Option<usize> {
        let depth = |link: usize| {
            let lineage = std::iter::successors(Some(link), |&own| robot.links[own].parent);
            lineage
                .map(|own| robot.links[own].joints.len())
                .sum::<usize>()
        };
        let is_moved = |&link: &usize| {
            self.mechanism()
                .joints()
                .any(|joint| robot.links[link].joints.contains(&joint))
        };
        self.mechanism()
            .links()
            .filter(is_moved)
            .max_by_key(|&link| depth(link))
    }

    /// s on the recording's clock, of a sample or of the end.
    pub fn time_of(&self, sample: usize) -> f64 {
        let time = &self.experiment.recording.time;
        match self.domain {
            Domain::Motion => time[sample.min(time.len() - 1)],
            Domain::ActuatorTorque | Domain::LinkTorque => {
                self.start + sample.min(self.samples()) as f64 * self.interval
            }
        }
    }

    /// The first sample at or after a time on the recording's clock.
    pub fn sample_at(&self, time: f64) -> usize {
        match self.domain {
            Domain::Motion => self
                .experiment
                .recording
                .time
                .partition_point(|&own| own < time),
            Domain::ActuatorTorque | Domain::LinkTorque => {
                (((time - self.start) / self.interval).round() as usize).min(self.samples())
            }
        }
    }

    fn sensors<'s>(
        &'s self,
        window: &ShootingWindow,
        candidates: Candidates<'s>,
    ) -> Sensors<'s, impl Fn(usize) -> f64> {
        let first = &self.measured[window.first_compared * self.channels.len()..];
        Sensors::new(&self.channels, candidates.robots, first, |cell| {
            self.predictor.direction(self, cell)
        })
    }

    /// Whether both predict the motion of some joint, or of the free base.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_shared = |joint| other.mechanism().joints().any(|own| own == joint);
        (self.conditioning.remembers_start && other.conditioning.remembers_start)
            || self.mechanism().joints().any(is_shared)
    }

    /// Whether the parameter's joint or link moves here, or its collider slips.
    pub fn moves(&self, parameter: Parameter) -> bool {
        self.predictor.moves(self, parameter)
    }

    /// Whether it is a stiffness that measured forces show even while its joint stands still.
    pub fn presses(&self, parameter: Parameter) -> bool {
        parameter.kind == ParameterType::JointStiffness
            && !self.pushed.is_empty()
            && self.moves(parameter)
    }

    /// Whether the parameter can change a prediction here.
    pub fn shows(&self, parameter: Parameter) -> bool {
        let is_sensor = matches!(
            parameter.kind,
            ParameterType::TorqueSensorOffset | ParameterType::TorqueSensorFriction
        );
        let is_sensed = |own: &Channel| {
            own.measured && own.signal == Signal::Torque && own.subject == parameter.target
        };
        self.moves(parameter)
            && (!is_sensor
                || (self.experiment.efforts != Efforts::None
                    && self.channels.iter().any(is_sensed)))
            && self.predictor.uses(self, parameter.kind)
            && (!parameter.kind.is_gain()
                || self.experiment.uses_gain(parameter.target, parameter.kind))
    }

    pub fn whole(&self) -> ShootingWindow {
        ShootingWindow {
            samples: 0..self.samples(),
            first_compared: 0,
        }
    }

    /// `robots` as they were during the experiment, ready to be predicted.
    pub fn prepare<'r>(&self, robots: &'r [Articulation]) -> Prepared<'r> {
        let robots = self.experiment.situate_all(robots);
        let of = |robot| Coefficients::new(self.mechanism(), robot);
        Prepared {
            coefficients: robots.par_iter().map(of).collect(),
            robots,
        }
    }

    /// See [`Predictor::predict`].
    pub fn predict(
        &self,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let mut sensors = self.sensors(window, candidates);
        self.predictor
            .predict(self, window, candidates, &mut |output| {
                receive(sensors.read(output))
            })
    }

    /// See [`Predictor::predict_for_fit`].
    pub fn predict_for_fit(
        &self,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let mut sensors = self.sensors(window, candidates);
        self.predictor
            .predict_for_fit(self, window, candidates, &mut |output| {
                receive(sensors.read(output))
            })
    }

    /// One robot's prediction of each channel from the first sample to the last, and whether it
    /// stayed finite.
    pub fn predict_whole(&self, robot: &Articulation) -> (Vec<Vec<f64>>, bool) {
        let prepared = self.prepare(std::slice::from_ref(robot));
        let room = |_| Vec::with_capacity(self.samples());
        let mut all: Vec<Vec<f64>> = self.channels.iter().map(room).collect();
        let finite = self.predict(&self.whole(), prepared.all(), &mut |output| {
            for sample in output.values.chunks_exact(all.len() * output.stride) {
                for (series, &value) in all.iter_mut().zip(sample.iter().step_by(output.stride)) {
                    series.push(value);
                }
            }
        });
        (all, finite[0])
    }

    /// See [`Predictor::has_tangent`].
    pub fn has_tangent(&self) -> bool {
        self.predictor.has_tangent(self)
    }

    /// See [`Predictor::gradient`].
    pub fn gradient(
        &self,
        window: &ShootingWindow,
        candidates: &[Coefficients],
        slope: Slope,
    ) -> Result<Vec<Coefficients>, &'static str> {
        self.predictor.gradient(self, window, candidates, slope)
    }

    /// See [`Predictor::inverted`].
    pub fn inverted(&self, cutoff: f64) -> Option<Self> {
        self.predictor.inverted(self, cutoff)
    }

    /// See [`Predictor::base_poses`].
    pub fn base_poses(
        &self,
        robot: &Articulation,
        predictions: Option<&[Vec<f64>]>,
    ) -> Vec<Isometry3<f64>> {
        self.predictor.base_poses(self, robot, predictions)
    }
}

/// Whether the joint is on a loop that moves, and in no recording.
pub fn is_inferred(blocks: &[ResidualBlock], joint: usize) -> bool {
    let mut moving = blocks
        .iter()
        .filter_map(|block| {
            let node = block.mechanism().joints().position(|own| own == joint)?;
            Some(block.schedule.passive.contains(&node))
        })
        .peekable();
    moving.peek().is_some() && moving.all(|is_passive| is_passive)
}

/// Position error, m, and rotation vector, rad.
pub fn pose_error(pose: &Isometry3<f64>, measured: &Isometry3<f64>) -> [f64; 6] {
    let turn = (pose.rotation / measured.rotation).scaled_axis();
    let at = pose.translation.vector - measured.translation.vector;
    [at.x, at.y, at.z, turn.x, turn.y, turn.z]
}

/// Robots as they were during a block's experiment, and the same as the kernel takes them.
pub struct Prepared<'a> {
    robots: Cow<'a, [Articulation]>,
    pub coefficients: Vec<Coefficients>,
}

impl Prepared<'_> {
    pub fn all(&self) -> Candidates<'_> {
        self.batch(0..self.robots.len())
    }

    pub fn batch(&self, range: Range<usize>) -> Candidates<'_> {
        Candidates {
            robots: &self.robots[range.clone()],
            coefficients: &self.coefficients[range],
            are_near: false,
            precision: Precision::Double,
        }
    }
}

/// Some of the [`Prepared`] robots, which are predicted together.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    pub robots: &'a [Articulation],
    pub coefficients: &'a [Coefficients],
    /// Only their differences from the first count, and those only to first order.
    pub are_near: bool,
    /// The least that will do.
    pub precision: Precision,
}
