//! One unbroken stretch of recorded motion, in SI units and radians.

use std::ops::Range;
use std::path::PathBuf;

/// What was recorded of one joint. Every series is finite and as long as the recording's times.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Channels {
    /// The robot's name for the joint once matched to a robot, else the source's.
    pub name: String,
    /// rad or m.
    pub position: Vec<f64>,
    /// rad/s or m/s.
    pub velocity: Option<Vec<f64>>,
    /// N·m or N.
    pub effort: Option<Vec<f64>>,
    /// The target that holds from a sample's time until the next: rad or m, or a motor's effort.
    pub command: Option<Vec<f64>>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// For people: the file's name, and the part of it where there are several.
    pub name: String,
    pub source: PathBuf,
    /// s on the source's clock: at least two, strictly increasing, not always evenly spaced.
    pub time: Vec<f64>,
    pub joints: Vec<Channels>,
}

impl Recording {
    /// s from the first sample to the last.
    pub fn duration(&self) -> f64 {
        self.time[self.time.len() - 1] - self.time[0]
    }

    pub fn joint(&self, name: &str) -> Option<&Channels> {
        self.joints.iter().find(|joint| joint.name == name)
    }

    /// A copy of the given samples under a new name.
    pub fn slice(&self, name: String, samples: Range<usize>) -> Self {
        let cut = |series: &Vec<f64>| series[samples.clone()].to_vec();
        let joints = self.joints.iter().map(|joint| Channels {
            name: joint.name.clone(),
            position: cut(&joint.position),
            velocity: joint.velocity.as_ref().map(cut),
            effort: joint.effort.as_ref().map(cut),
            command: joint.command.as_ref().map(cut),
        });
        Self {
            name,
            source: self.source.clone(),
            time: cut(&self.time),
            joints: joints.collect(),
        }
    }
}
