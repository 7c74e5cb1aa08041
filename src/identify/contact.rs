//! A part's predictions under contact: one candidate at a time, off the kernel's lanes.

use nalgebra::{DVector, Isometry3, Translation3, UnitQuaternion, Vector3};
use rayon::prelude::*;

use super::part::{Part, Signal, Stretch, pose_error};
use super::problem::Problem;
use super::space::extent;
use crate::dynamics::contact::{Reading, Stepper};
use crate::dynamics::{Block, Efforts};
use crate::model::{Articulation, BaseState, Inertia, Parameter, ParameterType};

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
        .for_each(|turn| *turn *= extent(inertia));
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
        error.iter_mut().for_each(|part| *part *= HOP_SHARE);
        error
            .iter_mut()
            .zip(&travel)
            .for_each(|(part, travel)| *part += (1.0 - HOP_SHARE) * travel);
        error
    }
}

impl Problem<'_> {
    /// What is added to each side of a value's interval. Slides that start almost alike end
    /// apart, and the more so the harder the body is tipped; no residual shows that.
    pub(super) fn chatter_allowance(&self, parameter: Parameter, value: f64) -> f64 {
        match parameter.kind {
            ParameterType::MaterialFriction => {
                value * (0.01 + 0.25 * (value - 0.5).clamp(0.0, 1.0))
            }
            kind if kind.is_of_joint() && self.has_slip() => 0.03 * value.abs(),
            _ => 0.0,
        }
    }

    pub(super) fn has_slip(&self) -> bool {
        self.parts.iter().any(|part| part.least_difference() > 0.0)
    }
}

impl Part<'_> {
    /// A floating base at each sample: as measured, or as `predictions` of each channel have it.
    pub(super) fn base_poses(
        &self,
        robot: &Articulation,
        predictions: Option<&[Vec<f64>]>,
    ) -> Vec<Isometry3<f64>> {
        let Some(body) = self.trial.base_track() else {
            return Vec::new();
        };
        let first = self
            .channels
            .iter()
            .position(|c| c.signal == Signal::EndEffectorPose);
        let inertia = Some(&robot.links[0].inertia).filter(|_| robot.joints.is_empty());
        let (centre, arc) = inertia.map_or((Vector3::zeros(), 1.0), |own| (own.com, extent(own)));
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
        (0..self.samples()).map(pose).collect()
    }

    /// For a prop that slides, from `start`.
    fn hopping(&self, robot: &Articulation, start: &BaseState) -> Option<Hopping> {
        let slipping = &self
            .trial
            .contact
            .as_ref()
            .filter(|_| robot.joints.is_empty())?
            .slipping;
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

    /// [`Self::predict`] for `robots` that are situated. With `forgives_start`, the pose errors
    /// lose what another start of a floating base would explain.
    pub(super) fn predict_contact(
        &self,
        stretch: &Stretch,
        robots: &[Articulation],
        forgives_start: bool,
        receive: &mut dyn FnMut(Block),
    ) -> Vec<bool> {
        let predict = |robot| self.rows(stretch, robot, forgives_start);
        let tables: Vec<Option<Vec<f64>>> = robots.par_iter().map(predict).collect();
        let (samples, stride) = (stretch.first_compared..stretch.samples.end, robots.len());
        let mut values = vec![0.0; samples.len() * self.channels.len() * stride];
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

    /// How far to either side signals are averaged, s; zero without contact.
    pub(super) fn smoothing(&self) -> f64 {
        let reach = SMOOTHING.max(2.0 * self.interval);
        self.trial.contact.as_ref().map_or(0.0, |_| reach)
    }

    /// The shortest difference from which a slope can be taken.
    pub(super) fn least_difference(&self) -> f64 {
        let contact = self.trial.contact.as_ref();
        contact
            .filter(|c| !c.slipping.is_empty())
            .map_or(0.0, |_| SLIPPING_DIFFERENCE)
    }

    /// The channels that are compared as averages: velocities, then forces.
    fn averaged(&self) -> Vec<usize> {
        let chatters = |c: &usize| {
            matches!(
                self.channels[*c].signal,
                Signal::Velocity | Signal::ContactForce
            )
        };
        (0..self.channels.len()).filter(chatters).collect()
    }

    pub(super) fn with_averages(mut self) -> Self {
        let (width, reach) = (self.channels.len(), self.smoothing());
        for column in self.averaged() {
            let series: Vec<f64> = self.measured[column..]
                .iter()
                .step_by(width)
                .copied()
                .collect();
            let cells = self.measured[column..].iter_mut().step_by(width);
            for (cell, mean) in cells.zip(smooth(&self.trial.recording.time, &series, reach)) {
                *cell = mean;
            }
        }
        self
    }

    /// A row per compared sample and a column per channel; `None` if the replay diverges.
    fn rows(&self, stretch: &Stretch, robot: &Articulation, forgives: bool) -> Option<Vec<f64>> {
        let (recording, timestep) = (&self.trial.recording, robot.stepping.timestep);
        let (time, start) = (&recording.time, stretch.samples.start);
        let base = self.trial.base_at(start, timestep);
        let mut stepper = Stepper::new(robot, &self.schedule, start, &base);
        let hopping = self.hopping(robot, &base).filter(|_| forgives);
        let (mut step_times, mut by_step) = (Vec::new(), Vec::new());
        let mut note_step = |step: usize, reading: &Reading| {
            step_times.push(time[0] + step as f64 * timestep);
            by_step.extend_from_slice(&reading.velocities);
            for &(link, _) in &self.pushed {
                by_step.extend_from_slice(reading.forces[link].as_slice());
            }
        };

        let (compared, width) = (
            stretch.first_compared..stretch.samples.end,
            self.channels.len(),
        );
        let mut rows = Vec::with_capacity(compared.len() * width);
        let (mut moving, mut time_in_motion) = (0.0, Vec::new());
        for sample in compared.clone() {
            let reading = stepper.reach(sample, &mut note_step)?;
            for node in 0..self.mechanism().size() {
                rows.extend([reading.positions[node], 0.0]);
                rows.extend((self.trial.efforts != Efforts::None).then(|| reading.efforts[node]));
            }
            for &(link, body) in &self.tracked {
                let measured = recording.bodies[body].pose_at(sample);
                let (pose, inertia) = (&reading.poses[link], &robot.links[link].inertia);
                rows.extend(match &hopping {
                    Some(hopping) => hopping.error(pose, &measured, inertia),
                    None if robot.joints.is_empty() => prop_error(pose, &measured, inertia),
                    None => pose_error(pose, &measured),
                });
            }
            rows.resize(rows.len() + 3 * self.pushed.len(), 0.0);
            time_in_motion.push(moving);
            let lasts = time.get(sample + 1).map_or(0.0, |next| next - time[sample]);
            moving += lasts * (reading.base.velocity.norm() / STOPPED).min(1.0);
        }

        let (averaged, reach) = (self.averaged(), self.smoothing());
        let beyond = time.partition_point(|&t| t < time[compared.end - 1] + reach);
        stepper.reach(beyond.min(time.len() - 1), &mut note_step)?;
        for (row, &at) in rows.chunks_mut(width).zip(&time[compared.clone()]) {
            for (index, &column) in averaged.iter().enumerate() {
                let value = |step: usize| by_step[step * averaged.len() + index];
                row[column] = smoothed(&step_times, value, at, reach);
            }
        }
        if forgives {
            self.forgive(&mut rows, &time[compared], time_in_motion);
        }
        Some(rows)
    }

    /// An error in the first pose stays as it is, and one in the first speed grows for as long as
    /// the body moves. Taking both out of the pose errors is, to first order, fitting the start too.
    /// What is left is averaged.
    fn forgive(&self, rows: &mut [f64], time: &[f64], time_in_motion: Vec<f64>) {
        let drift = DVector::from_vec(time_in_motion);
        let drift = drift.add_scalar(-drift.mean()).try_normalize(1e-9);
        let width = self.channels.len();
        let is_pose = |column: &usize| self.channels[*column].signal == Signal::EndEffectorPose;
        for column in (0..width).filter(is_pose) {
            let errors = DVector::from_vec(rows[column..].iter().step_by(width).copied().collect());
            let mut left = errors.add_scalar(-errors.mean());
            if let Some(drift) = &drift {
                left -= drift * drift.dot(&left);
            }
            let cells = rows[column..].iter_mut().step_by(width);
            for (cell, mean) in cells.zip(smooth(time, left.as_slice(), self.smoothing())) {
                *cell = mean;
            }
        }
    }
}
