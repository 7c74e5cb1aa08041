//! What was measured in one experiment, beside what the untuned and the tuned robot do, sample by sample.

use nalgebra::Isometry3;
use rayon::prelude::*;

use crate::diagnostic::Result;
use crate::dynamics::{Efforts, differentiate};
use crate::identify::experiment::Experiment;
use crate::identify::residual::{ResidualBlock, Signal, blocks_of};
use crate::model::{Articulation, Domain};
use crate::signal::{Spectrum, column};

/// One signal of one joint or link, in SI units.
#[derive(Clone, Debug)]
pub struct Trace {
    pub signal: Signal,
    /// The joint, or the link for a signal that is not [of a joint](Signal::is_of_a_joint).
    pub subject: usize,
    /// For a link: along x, y and z of the world, and then about them.
    pub component: usize,
    /// Empty if there is nothing to compare with.
    pub measured: Vec<f64>,
    /// Untuned and tuned. Empty where a replay diverged, or predicts no such signal.
    /// For a pose, the difference from the measured one.
    pub predicted: [Vec<f64>; 2],
    /// All of it comes from differences of positions.
    pub is_differenced: bool,
}

impl Trace {
    /// The untuned and the tuned prediction, less the measurement.
    pub fn errors(&self) -> [Vec<f64>; 2] {
        self.predicted.each_ref().map(|predicted| {
            let pairs = predicted.iter().zip(&self.measured);
            pairs.map(|(predicted, real)| predicted - real).collect()
        })
    }
}

#[derive(Clone, Debug)]
pub struct Traces {
    pub name: String,
    /// s, of the recording's samples.
    pub time: Vec<f64>,
    /// Efforts come from inverse dynamics, at these times, and no motion is predicted.
    pub inverse_time: Option<Vec<f64>>,
    /// By signal, and then in the robot's order.
    pub traces: Vec<Trace>,
    /// The measured, untuned and tuned position of each joint, without its encoder's offset.
    /// Empty for a joint that is held, or that has no prediction.
    pub motions: [Vec<Vec<f64>>; 3],
    /// The same for the pose of a base that floats freely; empty for any other.
    pub bases: [Vec<Isometry3<f64>>; 3],
    /// Of the untuned and of the tuned replay.
    pub diverged: [bool; 2],
}

/// A trace's signal, subject and component.
type Key = (Signal, usize, usize);

/// One for each channel.
fn keys(block: &ResidualBlock) -> impl Iterator<Item = Key> {
    let alike = block.channels.chunk_by(|a, b| a == b);
    alike.flat_map(|own| (0..own.len()).map(move |at| (own[at].signal, own[at].subject, at)))
}

/// A series for each channel, or `None` if the replay diverged.
fn predictions(block: &ResidualBlock, robot: &Articulation) -> Option<Vec<Vec<f64>>> {
    let (all, is_finite) = block.predict_whole(robot);
    is_finite.then_some(all)
}

impl Traces {
    /// The replays that a [`super::Score`] of each robot is made of. `cutoff`, Hz, filters a
    /// comparison of efforts.
    pub fn of(robots: [&Articulation; 2], experiment: &Experiment, cutoff: f64) -> Result<Self> {
        // The simulated efforts are worth seeing even where none are compared.
        let mut with_efforts = experiment.clone();
        if experiment.domain == Domain::Motion && experiment.efforts == Efforts::None {
            with_efforts.efforts = Efforts::Actuator;
            for joint in &mut with_efforts.recording.joints {
                joint.effort = None;
            }
        }
        let replay = |robot: &Articulation| -> Result<Vec<_>> {
            let blocks = blocks_of(robot, &with_efforts, cutoff)?.into_par_iter();
            Ok(blocks
                .map(|block| (predictions(&block, robot), block))
                .collect())
        };
        let (untuned, tuned) = rayon::join(|| replay(robots[0]), || replay(robots[1]));
        let replays = [untuned?, tuned?];

        let mut all = Self {
            name: experiment.recording.name.clone(),
            time: experiment.recording.time.clone(),
            inverse_time: None,
            traces: Vec::new(),
            motions: std::array::from_fn(|_| vec![Vec::new(); robots[0].joints.len()]),
            bases: Default::default(),
            diverged: [false; 2],
        };
        for (_, block) in &replays[0] {
            all.measure(block);
            all.bases[0] = block.base_poses(robots[0], None);
        }
        for (side, replays) in replays.into_iter().enumerate() {
            for (predictions, block) in replays {
                match predictions {
                    Some(predictions) => {
                        all.bases[1 + side] = block.base_poses(robots[side], Some(&predictions));
                        all.predict(side, &block, predictions);
                    }
                    None => all.diverged[side] = true,
                }
            }
        }
        all.difference_missing_velocities();
        all.traces
            .sort_by_key(|trace| (trace.signal, trace.subject));
        for motion in &mut all.motions {
            for (series, joint) in motion.iter_mut().zip(&robots[1].joints) {
                series.iter_mut().for_each(|at| *at -= joint.encoder_offset);
            }
        }
        Ok(all)
    }

    fn find(&mut self, key: Key) -> Option<&mut Trace> {
        let is_it = |own: &&mut Trace| (own.signal, own.subject, own.component) == key;
        self.traces.iter_mut().find(is_it)
    }

    fn add(&mut self, key: Key, measured: Vec<f64>) {
        let (signal, subject, component) = key;
        if self.find(key).is_none() {
            self.traces.push(Trace {
                signal,
                subject,
                component,
                measured,
                predicted: Default::default(),
                is_differenced: false,
            });
        }
    }

    fn measure(&mut self, block: &ResidualBlock) {
        let (schedule, recording) = (&block.schedule, &block.experiment.recording);
        let is_inverse = block.domain != Domain::Motion;
        if is_inverse {
            let time = |sample| block.start + sample as f64 * block.interval;
            self.inverse_time = Some((0..block.samples()).map(time).collect());
        }
        let mut recorded = Vec::new();
        for (node, joint) in block.mechanism().joints().enumerate() {
            self.motions[0][joint] = column(&schedule.position, block.mechanism().size(), node);
            let Some(own) = schedule.channels[node].map(|own| &recording.joints[own]) else {
                continue;
            };
            recorded.push(joint);
            self.add((Signal::Position, joint, 0), own.position.clone());
            if is_inverse {
                let velocity = own.velocity.clone().unwrap_or_default();
                self.add((Signal::Velocity, joint, 0), velocity);
            }
        }
        for (index, (channel, key)) in block.channels.iter().zip(keys(block)).enumerate() {
            if channel.measured && channel.signal != Signal::EndEffectorPose {
                self.add(key, block.series(index));
            } else if channel.measured || recorded.contains(&channel.subject) {
                self.add(key, Vec::new());
            }
        }
    }

    fn predict(&mut self, side: usize, block: &ResidualBlock, predictions: Vec<Vec<f64>>) {
        for (key, series) in keys(block).zip(predictions) {
            if let (Signal::Position, joint, _) = key {
                self.motions[1 + side][joint].clone_from(&series);
            }
            if let Some(trace) = self.find(key) {
                trace.predicted[side] = series;
            }
        }
    }

    /// Where no velocity is compared as it was recorded, all three come from their positions.
    fn difference_missing_velocities(&mut self) {
        let rate = |positions: &Vec<f64>| match positions.is_empty() {
            true => Vec::new(),
            false => differentiate(&self.time, positions),
        };
        for trace in &mut self.traces {
            if trace.signal == Signal::Velocity && trace.measured.is_empty() {
                let [measured, untuned, tuned] =
                    (self.motions.each_ref()).map(|motion| rate(&motion[trace.subject]));
                (trace.measured, trace.predicted) = (measured, [untuned, tuned]);
                trace.is_differenced = true;
            }
        }
    }

    pub fn of_signal(&self, signal: Signal) -> impl Iterator<Item = &Trace> {
        self.traces.iter().filter(move |own| own.signal == signal)
    }

    /// s, of each sample of that signal.
    pub fn time_of(&self, signal: Signal) -> &[f64] {
        match &self.inverse_time {
            Some(time) if signal == Signal::Torque => time,
            _ => &self.time,
        }
    }

    /// Of the untuned and the tuned error, pooled over the joints.
    pub fn error_spectra(&self, signal: Signal) -> [Option<Spectrum>; 2] {
        let (untuned, tuned): (Vec<_>, Vec<_>) = (self.of_signal(signal))
            .map(|trace| match signal {
                Signal::EndEffectorPose => trace.predicted.clone().into(),
                _ => trace.errors().into(),
            })
            .unzip();
        [(untuned, 0), (tuned, 1)].map(|(errors, side)| {
            Spectrum::pooled(self.time_of(signal), &errors).filter(|_| !self.diverged[side])
        })
    }
}
