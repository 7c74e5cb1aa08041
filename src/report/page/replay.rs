//! Several motions of one rig, to be watched together.

use nalgebra::{Isometry3, Quaternion, UnitQuaternion};
use serde_json::{Value, json};

use super::plot::MOST_POINTS;
use super::rig::numbers;
use super::series::{Packed, exact};
use super::style::Role;
use super::{Rig, Solid};

/// A motion, at the replay's times. Where a series ends early, its bodies vanish.
#[derive(Clone, Debug)]
pub enum Track {
    /// A series for each of the robot's joints, rad or m. An empty one rests.
    Joints(Vec<Vec<f64>>),
    /// A series for each body, in the world.
    Poses(Vec<Vec<Isometry3<f64>>>),
}

#[derive(Clone, Debug)]
pub(super) struct Actor {
    pub name: String,
    pub role: Role,
    are_poses: bool,
    /// A series for each joint, or seven for each body in the frame that is drawn.
    coordinates: Vec<Vec<f64>>,
}

#[derive(Clone, Debug)]
pub struct Replay {
    pub(super) rig: Rig,
    /// s.
    pub(super) time: Vec<f64>,
    /// The first is solid, and the others are ghosts.
    pub(super) actors: Vec<Actor>,
    /// The sample behind each time.
    samples: Vec<usize>,
}

/// At most `most` of `count` indices, evenly from the first to the last.
fn spread(count: usize, most: usize) -> Vec<usize> {
    let kept = count.min(most);
    let index = |at: usize| at * (count - 1) / (kept - 1).max(1);
    (0..kept).map(index).collect()
}

fn picked(series: &[f64], indices: &[usize]) -> Vec<f64> {
    let value = |&index: &usize| series.get(index).copied().unwrap_or(f64::NAN);
    indices.iter().map(value).collect()
}

impl Replay {
    /// `time`, s, increases.
    pub fn new(rig: Rig, time: &[f64]) -> Self {
        let samples = spread(time.len(), MOST_POINTS);
        Self {
            rig,
            time: picked(time, &samples),
            actors: Vec::new(),
            samples,
        }
    }

    /// The first is solid, and the others are ghosts.
    pub fn actor(mut self, name: impl Into<String>, role: Role, track: Track) -> Self {
        let coordinates = match &track {
            Track::Joints(joints) => (self.rig.resting_positions().enumerate())
                .map(|(joint, rest)| match joints.get(joint) {
                    Some(series) if !series.is_empty() => picked(series, &self.samples),
                    _ => vec![rest; self.samples.len()],
                })
                .collect(),
            Track::Poses(bodies) => (0..self.rig.bodies.len())
                .flat_map(|body| self.pose_series(bodies.get(body).map_or(&[], Vec::as_slice)))
                .collect(),
        };
        self.actors.push(Actor {
            name: name.into(),
            role,
            are_poses: matches!(track, Track::Poses(_)),
            coordinates,
        });
        self
    }

    fn pose_series(&self, poses: &[Isometry3<f64>]) -> [Vec<f64>; 7] {
        let mut series: [Vec<f64>; 7] = Default::default();
        for &sample in &self.samples {
            let pose = poses.get(sample).map(|pose| self.rig.upright * pose);
            let values = pose.as_ref().map_or([f64::NAN; 7], numbers);
            for (series, value) in series.iter_mut().zip(values) {
                series.push(value);
            }
        }
        series
    }

    /// Adds something fixed, in the world. It is drawn behind the bodies.
    pub fn scenery(mut self, solid: Solid) -> Self {
        self.rig.scenery.push(solid);
        self
    }

    pub(super) fn upright_scenery(&self) -> impl Iterator<Item = Solid> {
        let scenery = self.rig.scenery.iter();
        scenery.map(|solid| solid.clone().placed(&self.rig.upright))
    }

    /// Each body's pose in the frame that is drawn, at an index into the times.
    pub(super) fn poses(&self, actor: &Actor, frame: usize) -> Vec<Isometry3<f64>> {
        if !actor.are_poses {
            return self.rig.poses(|joint| actor.coordinates[joint][frame]);
        }
        let pose = |own: &[Vec<f64>]| {
            let [x, y, z, i, j, k, w] = std::array::from_fn(|at| own[at][frame]);
            let rotation = UnitQuaternion::new_normalize(Quaternion::new(w, i, j, k));
            Isometry3::from_parts([x, y, z].into(), rotation)
        };
        actor.coordinates.chunks(7).map(pose).collect()
    }

    pub(super) fn series_count(&self) -> usize {
        let counts = self.actors.iter().map(|actor| actor.coordinates.len());
        counts.sum()
    }

    /// What replay.js draws, if there is anything to see.
    pub(super) fn data(&self, most_frames: usize) -> Option<Value> {
        let frames = spread(self.time.len(), most_frames);
        let actor = |actor: &Actor| {
            let series = actor.coordinates.iter().map(|own| picked(own, &frames));
            json!({
                "name": actor.name,
                "role": actor.role.variable(),
                "are_poses": actor.are_poses,
                "coordinates": series.map(|own| Packed::new(&own)).collect::<Vec<_>>(),
            })
        };
        (!frames.is_empty() && !self.actors.is_empty()).then(|| {
            json!({
                "time": exact(&picked(&self.time, &frames)),
                "bodies": self.rig.bodies_data(),
                "scenery": self.upright_scenery().map(|s| s.data()).collect::<Vec<_>>(),
                "actors": self.actors.iter().map(actor).collect::<Vec<_>>(),
            })
        })
    }
}
