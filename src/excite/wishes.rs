//! What a user asks of a trajectory.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::model::{Articulation, Joint, glob_matches};
use crate::telemetry::Noise;

/// Physics steps or rows in one trajectory: ten minutes at 2 kHz.
const MOST_STEPS: f64 = 1.2e6;

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    EnumMessage,
    IntoStaticStr,
    VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pattern {
    /// Whatever pins the selected parameters best
    #[default]
    Optimal,
    /// A sine that rises from 0.2 to 4 Hz
    Chirp,
    /// Pseudo-random switches between two positions
    Prbs,
    /// Steps of growing size, to either side
    Step,
    /// Slow moves between poses, with a pause at each
    GravityHold,
}

/// A number for the joints that a pattern picks.
#[derive(Clone, Debug, PartialEq)]
pub struct JointValue {
    pub joints: Option<String>,
    pub value: f64,
}

/// Reads `[GLOB=]VALUE`.
impl FromStr for JointValue {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (joints, value) = match text.rsplit_once('=') {
            Some((joints, value)) => (Some(joints.trim().to_owned()), value),
            None => (None, text),
        };
        let value = value
            .trim()
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite());
        let value = value.ok_or("expected a number or GLOB=NUMBER")?;
        Ok(Self { joints, value })
    }
}

/// Numbers are in rad or m, s, and N·m or N.
#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub seconds: f64,
    /// Commands per second, Hz.
    pub rate: Option<f64>,
    pub pattern: Pattern,
    /// Patterns for the joints to move; the others hold the pose. Empty for all with gains.
    pub joints: Vec<String>,
    /// Where it starts and ends at rest.
    pub pose: Vec<JointValue>,
    /// Where the robot stands, if it is to be led from there to the pose and back.
    pub start_pose: Vec<JointValue>,
    pub max_velocity: Vec<JointValue>,
    pub max_acceleration: Vec<JointValue>,
    pub max_effort: Vec<JointValue>,
    /// From the pose.
    pub max_travel: Vec<JointValue>,
    /// The share of each of the asset's limits that stays unused.
    pub margin: f64,
    /// The height in the stage that moving links stay above.
    pub floor: Option<f64>,
    /// Boxes in the stage, each by two opposite corners.
    pub keep_out: Vec<[f64; 6]>,
    /// Per sample, for the predicted intervals.
    pub noise: Option<Noise>,
}

pub fn picks(pattern: &str, joint: &Joint) -> bool {
    glob_matches(pattern, &joint.name) || glob_matches(pattern, &joint.path)
}

impl Wishes {
    /// Of as many signals as the user stated.
    pub fn deviations(&self) -> &[f64] {
        self.noise.as_ref().map_or(&[], Noise::deviations)
    }

    /// Hz.
    pub fn rate_for(&self, timestep: f64) -> f64 {
        let steps_per_row = (1e-3 / timestep - 1e-6).ceil();
        let own = (1e4 / (steps_per_row * timestep)).round() / 1e4;
        self.rate.unwrap_or(own.max(10.0))
    }

    pub fn check(&self, timestep: f64) -> Result<()> {
        let rate = self.rate_for(timestep);
        let limits = [
            &self.max_velocity,
            &self.max_acceleration,
            &self.max_effort,
            &self.max_travel,
        ];
        let (problem, remedy) = if !(1.0..=600.0).contains(&self.seconds) {
            ("--seconds is out of range", "give from 1 to 600")
        } else if !(10.0..=1e4).contains(&rate) {
            ("--rate is out of range", "give from 10 to 10000 Hz")
        } else if self.seconds * rate.max(1.0 / timestep) > MOST_STEPS {
            (
                "the trajectory would have more than 1.2 million rows or physics steps",
                "ask for fewer --seconds, a lower --rate or a longer --timestep",
            )
        } else if timestep > 0.05 {
            (
                "the physics step is too long to check a trajectory with",
                "give a --timestep of at most 0.05 s",
            )
        } else if !(0.0..=0.9).contains(&self.margin) {
            ("--margin is out of range", "give a share from 0 to 0.9")
        } else if (limits.into_iter().flatten()).any(|limit| !(1e-6..=1e9).contains(&limit.value)) {
            (
                "a limit is out of range",
                "give limits from 1e-6 to 1e9; --joints chooses which joints move",
            )
        } else {
            return Ok(());
        };
        Diagnostic::error(Code::Excite, problem)
            .remedy(remedy)
            .fail()
    }
}

/// A value for each of the robot's joints. Several bare numbers go to the `commanded` joints in
/// order, and one goes to all; where two pick a joint, the later holds.
pub fn by_joint(
    option: &str,
    values: &[JointValue],
    robot: &Articulation,
    commanded: &[usize],
) -> Result<Vec<Option<f64>>> {
    let mut found = vec![None; robot.joints.len()];
    let names = || name_list(commanded.iter().map(|&joint| &robot.joints[joint].name));
    let bare = values.iter().filter(|value| value.joints.is_none()).count();
    if bare > 1 && bare != commanded.len() {
        let message = format!("{option} has {bare} numbers for {} joints", commanded.len());
        let remedy = format!("give GLOB=NUMBER, or one each for {}", names());
        return Diagnostic::error(Code::Excite, message)
            .remedy(remedy)
            .fail();
    }
    let mut in_order = commanded.iter().copied();
    for JointValue { joints, value } in values {
        let all = 0..robot.joints.len();
        let picked: Vec<usize> = match joints {
            Some(pattern) => all.filter(|&j| picks(pattern, &robot.joints[j])).collect(),
            None if bare == 1 => all.collect(),
            None => in_order.next().into_iter().collect(),
        };
        if picked.is_empty() {
            let pattern = joints.as_deref().unwrap_or_default();
            return Diagnostic::error(
                Code::Excite,
                format!("`{pattern}` in {option} matches no joint"),
            )
            .remedy(format!("use one of: {}", names()))
            .fail();
        }
        for joint in picked {
            found[joint] = Some(*value);
        }
    }
    Ok(found)
}
