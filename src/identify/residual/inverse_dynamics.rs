//! Predicts the efforts that the measured, filtered motion takes.

use std::sync::Arc;

use super::block::{
    Candidates, Conditioning, Predictor, REVERSAL_SPEED, ResidualBlock, ShootingWindow,
};
use super::channel::{Channel, Signal};
use crate::diagnostic::Result;
use crate::dynamics::{
    BaseInstant, Block, Coefficients, Efforts, GainSource, Motion, Schedule, Slope, differentiate,
    map_columns,
};
use crate::model::{Domain, ParameterType, Recording};
use crate::signal::{HIGHEST_CUTOFF, choose_cutoff, low_pass, resample};

/// Filtered signals are kept at no more than this many samples per period of the cut-off.
const SAMPLES_PER_PERIOD: f64 = 8.0;

/// The cut-off, Hz, that suits a recording's positions.
pub fn cutoff_for(recording: &Recording) -> f64 {
    let (time, count) = (&recording.time, recording.time.len());
    let interval = recording.duration() / (count - 1) as f64;
    let even = |series| resample(time, series, interval, count);
    let positions: Vec<_> = recording.joints.iter().map(|j| even(&j.position)).collect();
    choose_cutoff(&positions, 1.0 / interval)
}

struct InverseDynamics {
    motion: Motion,
    efforts: Efforts,
}

impl Predictor for InverseDynamics {
    fn predict(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: Candidates,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let (samples, all) = (window.samples.clone(), candidates.coefficients);
        (self.motion).efforts(block.mechanism(), samples, self.efforts, all, receive);
        vec![true; all.len()]
    }

    fn gradient(
        &self,
        block: &ResidualBlock,
        window: &ShootingWindow,
        candidates: &[Coefficients],
        slope: Slope,
    ) -> Result<Vec<Coefficients>, &'static str> {
        let samples = window.samples.clone();
        Ok((self.motion).gradient(block.mechanism(), samples, self.efforts, candidates, slope))
    }

    fn direction(&self, _: &ResidualBlock, cell: usize) -> f64 {
        self.motion.direction[cell]
    }

    fn uses(&self, block: &ResidualBlock, kind: ParameterType) -> bool {
        block.domain.shows(kind) || (kind.is_gain() && !self.motion.command.is_empty())
    }

    fn inverted<'a>(&self, block: &ResidualBlock<'a>, _: f64) -> Option<ResidualBlock<'a>> {
        Some(block.clone())
    }
}

/// Tables of the position and the velocity that the actuators' own gains pull towards. Where such
/// a gain does not act, its target is the measurement.
fn targets(schedule: &Schedule) -> [Vec<f64>; 2] {
    let size = schedule.mechanism.size();
    let (mut position, mut velocity) =
        (schedule.command.clone(), vec![0.0; schedule.command.len()]);
    for (node, terms) in schedule.terms.iter().enumerate() {
        for sample in 0..schedule.samples() {
            let cell = sample * size + node;
            if terms.stiffness != GainSource::Actuator {
                position[cell] = schedule.position[cell];
            }
            velocity[cell] = match (&terms.damping, &terms.velocity) {
                (GainSource::Actuator, Some(targets)) => targets[sample],
                (GainSource::Actuator, None) => 0.0,
                (GainSource::Off | GainSource::Recorded(_), _) => schedule.velocity[cell],
            };
        }
    }
    [position, velocity]
}

/// The same block, compared by the efforts that its filtered motion takes: with the measured
/// efforts, or without any, with those that its commands and gains give.
pub fn compared_by_efforts<'a>(block: &ResidualBlock<'a>, cutoff: f64) -> ResidualBlock<'a> {
    let (schedule, recording) = (&block.schedule, &block.experiment.recording);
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
        let rows = table
            .chunks_exact(table.len() / count)
            .take(count - edge)
            .skip(edge);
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
    let by_gains = block.experiment.efforts == Efforts::None;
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
    let filtered = |table: &[f64]| thin(map_columns(table, size, smooth));
    let (measured, [command, velocity_command]) = if by_gains {
        let known =
            (0..count * size).map(|cell| schedule.demand(cell / size, cell % size, (0.0, 0.0)));
        (known.collect(), targets(schedule).map(|own| filtered(&own)))
    } else {
        let row = |k: usize| efforts.iter().map(move |e| e.map_or(0.0, |e| e[k]));
        (
            (0..count).flat_map(row).collect::<Vec<_>>(),
            Default::default(),
        )
    };
    let base = schedule.base.as_ref().map(|base| {
        let table: Vec<f64> = base.instants.iter().flat_map(|own| own.numbers()).collect();
        thin(map_columns(&table, BaseInstant::WIDTH, |own| {
            low_pass(own, cutoff)
        }))
    });
    let position = filtered(&schedule.position);
    let (passive, transmission) =
        schedule.transmission(block.experiment.firmware().model, &position);
    let predictor = InverseDynamics {
        motion: Motion {
            position,
            passive,
            transmission,
            velocity: thin(velocity),
            acceleration: thin(acceleration),
            direction: thin(direction),
            command,
            velocity_command,
            base: base.unwrap_or_default(),
        },
        efforts: if by_gains {
            Efforts::Actuator
        } else {
            block.experiment.efforts
        },
    };
    ResidualBlock {
        experiment: block.experiment,
        schedule: schedule.clone(),
        domain: match predictor.efforts {
            Efforts::LinkSide => Domain::LinkTorque,
            Efforts::Actuator | Efforts::None => Domain::ActuatorTorque,
        },
        predictor: Arc::new(predictor),
        conditioning: Conditioning::default(),
        channels: channels.collect(),
        measured: filtered(&measured),
        start: recording.time[0] + interval * edge as f64,
        interval: interval * every as f64,
        tracked: Vec::new(),
        pushed: Vec::new(),
    }
}
