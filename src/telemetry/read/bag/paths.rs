//! Where in a message each signal usually is.

use crate::telemetry::raw::{BodyGroup, Signal};

/// `[]` stands for as many motors, from the first, as the mapping has names for.
pub fn usual_fields(signal: Signal, is_state: bool) -> Vec<&'static str> {
    // In the topic of the positions, the second list holds measurements.
    let (anywhere, elsewhere): (&[&str], &[&str]) = match signal {
        Signal::Position => (
            &[
                "position",
                "positions",
                "q",
                "feedback.positions",
                "actual.positions",
                "motor_state[].q",
            ],
            &[],
        ),
        Signal::Velocity => (
            &[
                "velocity",
                "velocities",
                "dq",
                "feedback.velocities",
                "actual.velocities",
                "motor_state[].dq",
            ],
            &[],
        ),
        Signal::Effort => (
            &[
                "effort",
                "efforts",
                "torque",
                "torques",
                "tau",
                "tau_est",
                "feedback.effort",
                "actual.effort",
                "motor_state[].tau_est",
            ],
            &[],
        ),
        Signal::Command => (
            &[
                "reference.positions",
                "desired.positions",
                "command",
                "commands",
                "motor_cmd[].q",
            ],
            &["points.positions", "position", "positions", "q"],
        ),
        Signal::VelocityCommand => (
            &[
                "reference.velocities",
                "desired.velocities",
                "velocity_command",
                "motor_cmd[].dq",
            ],
            &["points.velocities", "velocity", "velocities", "dq"],
        ),
        Signal::EffortCommand => (
            &[
                "reference.effort",
                "desired.effort",
                "effort_command",
                "motor_cmd[].tau",
            ],
            &[
                "points.effort",
                "effort",
                "efforts",
                "torque",
                "torques",
                "tau",
            ],
        ),
        Signal::Kp => (&["kp", "motor_cmd[].kp"], &[]),
        Signal::Kd => (&["kd", "motor_cmd[].kd"], &[]),
        Signal::Body(_) => (&[], &[]),
    };
    [anywhere, if is_state { &[] } else { elsewhere }].concat()
}

/// Where `signal` is, given the fields of the positions or of the position commands that it comes
/// with: `motor_cmd[0:12].q` has its velocities in `motor_cmd[0:12].dq`.
pub fn sibling_fields(fields: &[String], signal: Signal) -> Vec<String> {
    let sibling = |field: &String| {
        let (path, range) = match field.strip_suffix(']').and_then(|_| field.rfind('[')) {
            Some(at) => field.split_at(at),
            None => (field.as_str(), ""),
        };
        let (parent, last) = path.split_at(path.rfind('.').map_or(0, |at| at + 1));
        let name = match (last, signal) {
            ("q", Signal::Velocity | Signal::VelocityCommand) => "dq",
            ("q", Signal::Effort) => "tau_est",
            ("q", Signal::EffortCommand) => "tau",
            ("position", Signal::VelocityCommand) => "velocity",
            ("positions", Signal::VelocityCommand) => "velocities",
            ("position" | "positions", Signal::EffortCommand) => "effort",
            ("q" | "position" | "positions", Signal::Kp | Signal::Kd) => signal.name(),
            _ => return None,
        };
        Some(format!("{parent}{name}{range}"))
    };
    fields.iter().filter_map(sibling).collect()
}

/// The alternatives that a mapping's list of fields stands for.
pub fn joint_choices(fields: &[String]) -> Vec<Vec<String>> {
    let mut choices: Vec<Vec<String>> = fields.iter().map(|field| vec![field.clone()]).collect();
    if fields.len() > 1 {
        choices.push(fields.to_vec());
    }
    let synonyms = [
        ("desired.", "reference."),
        ("actual.", "feedback."),
        ("position", "positions"),
        ("velocity", "velocities"),
        ("positions", "points.positions"),
        ("velocities", "points.velocities"),
    ];
    for field in fields {
        for (from, to) in synonyms.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            if let Some(rest) = field
                .strip_prefix(from)
                .filter(|rest| rest.is_empty() || from.ends_with('.'))
            {
                choices.push(vec![format!("{to}{rest}")]);
            }
        }
    }
    choices
}

/// `is_alone`: the message is about nothing else, so that a bare `orientation` is this one.
pub fn body_choices(group: BodyGroup, fields: &[String], is_alone: bool) -> Vec<Vec<String>> {
    // Each shape lists the vectors below a field that make up the signal, with their axes.
    type Shape = &'static [(&'static str, &'static str)];
    let (usual, shapes): (&[&str], &[Shape]) = match group {
        BodyGroup::Pose => (
            &["pose", "transform", ""],
            &[
                &[("position", "xyz"), ("orientation", "xyzw")],
                &[("pose.position", "xyz"), ("pose.orientation", "xyzw")],
                &[("translation", "xyz"), ("rotation", "xyzw")],
            ],
        ),
        BodyGroup::Force => (
            &["wrench", "contact_force", "vector", ""],
            &[&[("force", "xyz")], &[("", "xyz")]],
        ),
        BodyGroup::Orientation => (
            &[
                "imu_state.quaternion",
                "imu.quaternion",
                "imu.orientation",
                "quaternion",
                "orientation",
            ],
            &[&[("", "xyzw")]],
        ),
        BodyGroup::Gyroscope => (
            &[
                "imu_state.gyroscope",
                "imu.gyroscope",
                "imu.angular_velocity",
                "gyroscope",
                "angular_velocity",
            ],
            &[&[("", "xyz")]],
        ),
        BodyGroup::Accelerometer => (
            &[
                "imu_state.accelerometer",
                "imu.accelerometer",
                "imu.linear_acceleration",
                "accelerometer",
                "linear_acceleration",
            ],
            &[&[("", "xyz")]],
        ),
    };
    let usual = usual.iter().copied().filter(|root| {
        !group.is_of_imu() || fields.is_empty() && (is_alone || root.starts_with("imu"))
    });
    let mut choices = Vec::new();
    for root in fields.iter().map(String::as_str).chain(usual) {
        for shape in shapes {
            let paths = shape.iter().flat_map(|(vector, axes)| {
                axes.chars()
                    .map(move |axis| format!("{root}.{vector}.{axis}"))
            });
            choices.push(paths.collect());
        }
        if group == BodyGroup::Orientation && root.rsplit('.').next() == Some("quaternion") {
            // Unitree's array of that name starts with w.
            choices.push(vec![format!("{root}[1:]"), format!("{root}[0]")]);
        } else if !root.is_empty() {
            choices.push(vec![root.to_owned()]);
        }
    }
    choices.extend((!fields.is_empty()).then(|| fields.to_vec()));
    choices
}
