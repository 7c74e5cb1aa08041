//! A designed trajectory in the forms that robots play.

use std::fmt::Write;

use serde_json::{Map, Value, json};
use strum::{EnumMessage, IntoStaticStr, VariantArray};

use crate::model::Recording;
use crate::report::ExcitationReport;
use crate::telemetry::write_csv;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, EnumMessage, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Playback {
    /// The native CSV
    #[default]
    Csv,
    /// A ROS 2 JointTrajectory, as YAML
    JointTrajectory,
    /// LeRobot's actions, as JSON; needs --mapping
    Lerobot,
}

impl Playback {
    /// Of its files.
    pub fn ending(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::JointTrajectory => "yaml",
            Self::Lerobot => "actions.json",
        }
    }

    pub fn text(self, trajectory: &Recording, report: &ExcitationReport) -> Vec<u8> {
        let joints = trajectory.joints.iter();
        let (names, commands): (Vec<&String>, Vec<&Vec<f64>>) = joints
            .filter_map(|joint| Some((&joint.name, joint.command.as_ref()?)))
            .unzip();
        match self {
            Self::Csv => {
                let mut text = Vec::new();
                write_csv(trajectory, &mut text).expect("memory can be written to");
                text
            }
            Self::JointTrajectory => {
                joint_trajectory(&trajectory.time, &names, &commands, report).into()
            }
            Self::Lerobot => actions(trajectory.time.len(), &names, &commands, report).into(),
        }
    }
}

/// A `trajectory_msgs/JointTrajectory`. It has positions only: velocities would make some
/// controllers add a feedforward that was not simulated.
fn joint_trajectory(
    time: &[f64],
    names: &[&String],
    commands: &[&Vec<f64>],
    report: &ExcitationReport,
) -> String {
    let mut text = String::from(
        "# trajectory_msgs/msg/JointTrajectory. Move the robot slowly to the first point before playing it.\n",
    );
    for unchecked in &report.not_checked {
        let _ = writeln!(text, "# Not checked: {unchecked}.");
    }
    let _ = writeln!(text, "joint_names: {}\npoints:", json!(names));
    for (row, time) in time.iter().enumerate() {
        // Without an exponent, which YAML 1.1 readers may take for text.
        let positions: Vec<String> = commands
            .iter()
            .map(|own| format!("{:.12}", own[row]))
            .collect();
        let nanoseconds = (time * 1e9).round() as u64;
        let _ = writeln!(
            text,
            "- positions: [{}]\n  time_from_start: {{sec: {}, nanosec: {}}}",
            positions.join(", "),
            nanoseconds / 1_000_000_000,
            nanoseconds % 1_000_000_000,
        );
    }
    text
}

/// What a LeRobot robot's `send_action` takes, for each frame.
fn actions(
    rows: usize,
    names: &[&String],
    commands: &[&Vec<f64>],
    report: &ExcitationReport,
) -> String {
    let action = |row: usize| {
        let values = names
            .iter()
            .zip(commands)
            .map(|(name, own)| (format!("{name}.pos"), json!(own[row])));
        Value::Object(values.collect::<Map<_, _>>()).to_string()
    };
    format!(
        "{{\"fps\": {}, \"not_checked\": {}, \"actions\": [\n{}\n]}}\n",
        json!(report.rate),
        json!(report.not_checked),
        (0..rows).map(action).collect::<Vec<_>>().join(",\n")
    )
}
