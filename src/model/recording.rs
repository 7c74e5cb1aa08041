//! One unbroken stretch of recorded motion, in SI units and radians.

use std::ops::Range;
use std::path::PathBuf;

use nalgebra::{Isometry3, Quaternion, UnitQuaternion, Vector3};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use super::gains::DeclaredGains;
use crate::diagnostic::{Code, Diagnostic, name_list};

/// What a recorded effort means.
#[derive(
    Clone,
    Copy,
    Debug,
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
pub enum TorqueSemantics {
    /// What the motor applies, including what friction and armature consume.
    Actuator,
    /// What the joint passes on to its link, gravity included.
    LinkSide,
    /// What is left after the controller has subtracted its own model of the robot.
    External,
}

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
    /// The velocity target, rad/s or m/s. It and the three below hold as `command` does.
    pub velocity_command: Option<Vec<f64>>,
    /// The feedforward effort, N·m or N.
    pub effort_command: Option<Vec<f64>>,
    /// The gain on the position error, N·m/rad or N/m.
    pub kp: Option<Vec<f64>>,
    /// The gain on the velocity error, N·m·s/rad or N·s/m.
    pub kd: Option<Vec<f64>>,
}

/// What was recorded of one body, in the world frame.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BodyChannels {
    pub name: String,
    /// x, y, z in m, then the quaternion's x, y, z, w.
    pub pose: Option<[Vec<f64>; 7]>,
    /// The contact force's x, y, z in N.
    pub force: Option<[Vec<f64>; 3]>,
    /// An IMU's quaternion x, y, z, w, where there is no `pose`.
    pub orientation: Option<[Vec<f64>; 4]>,
    /// A gyroscope's reading, rad/s, in the body's axes.
    pub angular_velocity: Option<[Vec<f64>; 3]>,
    /// An accelerometer's reading, m/s², in the body's axes: 9.81 upward at rest.
    pub specific_force: Option<[Vec<f64>; 3]>,
}

impl Channels {
    /// For a simulation to fill: position, velocity and effort.
    pub fn empty(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            velocity: Some(Vec::new()),
            effort: Some(Vec::new()),
            ..Self::default()
        }
    }
}

impl BodyChannels {
    /// The identity if no pose was recorded.
    pub fn pose_at(&self, sample: usize) -> Isometry3<f64> {
        self.pose.as_ref().map_or(Isometry3::identity(), |pose| {
            let [x, y, z, i, j, k, w] = pose.each_ref().map(|series| series[sample]);
            let turn = UnitQuaternion::try_new(Quaternion::new(w, i, j, k), 1e-9);
            Isometry3::from_parts([x, y, z].into(), turn.unwrap_or_default())
        })
    }

    /// Zero if no force was recorded.
    pub fn force_at(&self, sample: usize) -> Vector3<f64> {
        let at = |force: &[Vec<f64>; 3]| force.each_ref().map(|series| series[sample]).into();
        self.force.as_ref().map_or(Vector3::zeros(), at)
    }
    /// For a simulation to fill: pose and force.
    pub fn empty(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            pose: Some(Default::default()),
            force: Some(Default::default()),
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// For people: the file's name, and the part of it where there are several.
    pub name: String,
    pub source: PathBuf,
    /// s: at least two, strictly increasing, not always evenly spaced.
    pub time: Vec<f64>,
    /// What the source's own clock read when `time` was zero, s.
    pub clock_origin: f64,
    pub joints: Vec<Channels>,
    pub bodies: Vec<BodyChannels>,
    /// In force during this recording. Where two pick a joint, the later one holds.
    pub gains: Vec<DeclaredGains>,
    /// What the source or its mapping says that the efforts mean.
    pub torque_semantics: Option<TorqueSemantics>,
}

impl Recording {
    /// s from the first sample to the last.
    pub fn duration(&self) -> f64 {
        self.time[self.time.len() - 1] - self.time[0]
    }

    pub fn joint(&self, name: &str) -> Option<&Channels> {
        self.joints.iter().find(|joint| joint.name == name)
    }

    /// Whether any contact force is other than zero.
    pub fn has_forces(&self) -> bool {
        let series = self
            .bodies
            .iter()
            .flat_map(|body| body.force.iter().flatten());
        series.flatten().any(|&force| force != 0.0)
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
            velocity_command: joint.velocity_command.as_ref().map(cut),
            effort_command: joint.effort_command.as_ref().map(cut),
            kp: joint.kp.as_ref().map(cut),
            kd: joint.kd.as_ref().map(cut),
        });
        let bodies = self.bodies.iter().map(|body| BodyChannels {
            name: body.name.clone(),
            pose: body.pose.as_ref().map(|pose| pose.each_ref().map(cut)),
            force: body.force.as_ref().map(|force| force.each_ref().map(cut)),
            orientation: body.orientation.as_ref().map(|own| own.each_ref().map(cut)),
            angular_velocity: (body.angular_velocity.as_ref()).map(|own| own.each_ref().map(cut)),
            specific_force: (body.specific_force.as_ref()).map(|own| own.each_ref().map(cut)),
        });
        Self {
            name,
            source: self.source.clone(),
            time: cut(&self.time),
            clock_origin: self.clock_origin,
            joints: joints.collect(),
            bodies: bodies.collect(),
            gains: self.gains.clone(),
            torque_semantics: self.torque_semantics,
        }
    }

    /// Gives each joint that `needs_command` and has none its measured position as its command.
    /// The finding, which every output must carry, names those joints.
    pub fn let_positions_stand_in(
        &mut self,
        needs_command: impl Fn(&str) -> bool,
    ) -> Option<Diagnostic> {
        let mut names = Vec::new();
        for joint in &mut self.joints {
            if joint.command.is_none() && needs_command(&joint.name) {
                joint.command = Some(joint.position.clone());
                names.push(joint.name.as_str());
            }
        }
        let message = format!(
            "no commands were recorded for {}, so the measured positions stand in for them; \
             the real tracking error is unknown, and gains, friction and delay cannot be trusted",
            name_list(&names)
        );
        (!names.is_empty()).then(|| {
            Diagnostic::warning(Code::PositionsAsCommands, message)
                .file(&self.source)
                .remedy("record the commands too, or say in a mapping where they are")
        })
    }
}
