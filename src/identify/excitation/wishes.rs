//! What a user asks of a trajectory.

use std::str::FromStr;

use clap::{Args, ValueEnum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Result, name_list};
use crate::model::{Articulation, Joint};
use crate::telemetry::{Noise, glob_matches};

/// Physics steps or rows in one trajectory: ten minutes at 2 kHz.
const MOST_STEPS: f64 = 1.2e6;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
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
    #[value(alias = "gravity-hold", alias = "hold")]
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
        let value = finite(value).map_err(|_| "expected a number or GLOB=NUMBER")?;
        Ok(Self { joints, value })
    }
}

fn finite(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().parse().ok();
    number
        .filter(|number: &f64| number.is_finite())
        .ok_or("expected a number")
}

fn corners(text: &str) -> Result<[f64; 6], &'static str> {
    let numbers: Vec<f64> = text.split(',').map(finite).collect::<Result<_, _>>()?;
    (numbers.try_into()).map_err(|_| "expected six numbers: two opposite corners")
}

/// Numbers are in rad or m, s, and N·m or N.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Trajectory")]
pub struct Wishes {
    /// The length of the training trajectory, from 1 to 600
    #[arg(long, value_name = "N", value_parser = finite)]
    pub seconds: f64,
    /// Commands per second [default: one per physics step, up to 1000]
    #[arg(long, value_name = "HZ", value_parser = finite)]
    pub rate: Option<f64>,
    /// The kind of motion
    #[arg(long, value_enum, default_value_t)]
    pub pattern: Pattern,
    /// The joints to move; the others hold the pose [default: all with gains]
    #[arg(long, value_name = "GLOB,…", value_delimiter = ',')]
    pub joints: Vec<String>,
    /// Where it starts and ends at rest [default: the middle of each joint's range]
    #[arg(
        long,
        value_name = "[GLOB=]RAD,…",
        value_delimiter = ',',
        allow_hyphen_values = true
    )]
    pub pose: Vec<JointValue>,
    /// The highest speed; needed where the asset gives none
    #[arg(long, value_name = "[GLOB=]RAD/S,…", value_delimiter = ',')]
    pub max_velocity: Vec<JointValue>,
    /// The highest acceleration [default: commands take 0.05 s to reach the highest speed]
    #[arg(long, value_name = "[GLOB=]RAD/S²,…", value_delimiter = ',')]
    pub max_acceleration: Vec<JointValue>,
    /// The highest effort, where it is below the asset's
    #[arg(long, value_name = "[GLOB=]N·M,…", value_delimiter = ',')]
    pub max_effort: Vec<JointValue>,
    /// How far a joint may go from the pose [default: commands stay within 1.5 rad or 0.25 m]
    #[arg(long, value_name = "[GLOB=]RAD,…", value_delimiter = ',')]
    pub max_travel: Vec<JointValue>,
    /// The share of each of the asset's limits that stays unused
    #[arg(long, value_name = "SHARE", default_value_t = 0.1, value_parser = finite)]
    pub margin: f64,
    /// Keep the moving links above this height in the stage
    #[arg(long, value_name = "METRES", value_parser = finite, allow_negative_numbers = true)]
    pub floor: Option<f64>,
    /// Keep them out of the box with these opposite corners, in metres in the stage; repeatable
    #[arg(long, value_name = "X,Y,Z,X,Y,Z", value_parser = corners, allow_hyphen_values = true)]
    pub keep_out: Vec<[f64; 6]>,
    /// The sensors' noise per sample, for the predicted intervals [default: what --from found,
    /// else 0.0001,0.005,0.1]
    #[arg(long, value_name = "POSITION[,VELOCITY[,EFFORT]]")]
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
        Diagnostic::error("excite", problem).remedy(remedy).fail()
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
        return Diagnostic::error("excite", message).remedy(remedy).fail();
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
                "excite",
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
