//! The columns of the parameter table.

use super::capability::{Domain, Requirement};
use super::prior::{MotionScales, Prior};
use crate::model::articulation::Articulation;

/// What a value belongs to. Reports list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Joint,
    Link,
    Collider,
    /// The load that a link carried during the recordings.
    Payload,
    Robot,
}

/// What sets some types of value apart, where it matters to a fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// `--gains` declares it.
    Gain,
    /// A bound, which has no effect until the motion reaches it.
    Threshold,
    /// It may be below zero.
    Signed,
    /// All of its values but the first may be below zero.
    SignedAfterFirst,
    /// Its unit has seconds in it, so a wrong clock makes it wrong.
    DependsOnClock,
    /// Inverse dynamics is linear in it, so that a first estimate needs no start.
    LinearInEfforts,
    /// Outside PhysX, a joint with several free axes has one attribute for all of them.
    SharedByAxes,
    /// It belongs to the recording: fitted and reported, never written.
    OfRecording,
}

/// One value of one joint, link or collider: its index in the robot, and the component's.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub target: usize,
    pub component: usize,
}

pub struct Row {
    /// As users type it.
    pub name: &'static str,
    pub subject: Subject,
    /// The name of each value, empty if there is only one, and its unit on a revolute and on a
    /// prismatic joint.
    pub components: &'static [(&'static str, [&'static str; 2])],
    /// In SI units; `None` where the robot has no place for it. A bound that it lacks is infinite.
    pub get: fn(&Articulation, Place) -> Option<f64>,
    pub set: fn(&mut Articulation, Place, f64),
    pub properties: &'static [Property],
    /// `None` for a value that is only read, simulated and compared.
    pub fitting: Option<Fitting>,
}

pub struct Fitting {
    /// The comparisons on which it has an effect.
    pub shown_by: &'static [Domain],
    pub requires: Requirement,
    /// The scales are those of its joint.
    pub prior: fn(&Articulation, Place, &MotionScales) -> Prior,
    /// The recording that would pin it down.
    pub advice: &'static str,
}
