//! The mapping file: where a source keeps its signals, and what its numbers mean.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::raw::{BodyGroup, Signal};
use super::units::{TimeUnit, Unit};
use crate::diagnostic::{Code, Result};
use crate::document::Document;
use crate::model::{DeclaredGains, TorqueSemantics};
use crate::roots;

const VERSION: u32 = 1;

/// A column's name, or its index from 0.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or its index from 0")]
pub enum ColumnKey {
    Index(usize),
    Name(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    #[serde(alias = ".")]
    Point,
    #[serde(alias = ",")]
    Comma,
}

/// What a source's `command` holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommandKind {
    Position,
    Velocity,
    #[serde(alias = "torque")]
    Effort,
}

impl CommandKind {
    pub fn signal(self) -> Signal {
        match self {
            Self::Position => Signal::Command,
            Self::Velocity => Signal::VelocityCommand,
            Self::Effort => Signal::EffortCommand,
        }
    }
}

/// A signal that a recording can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OptionalSignal {
    Velocity,
    Effort,
    Command,
    VelocityCommand,
    EffortCommand,
    /// Both `kp` and `kd`.
    Gains,
    Imu,
}

/// The kinds of servo that LeRobot calibrates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ServoFamily {
    /// Feetech's STS and SM series: 4096 steps.
    Sts,
    /// Feetech's SCS series: 1024 steps.
    Scs,
    /// The X series: 4096 steps, and a direction that the servo itself applies.
    Dynamixel,
}

/// How to read one joint: `position = offset + sign · scale · (the value, in SI units)`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a joint's name, or keys such as `name` and `unit`"
)]
pub struct JointMapping {
    /// The asset's name for the joint.
    #[serde(alias = "rename")]
    pub name: Option<String>,
    /// Leaves the joint out.
    pub ignore: Option<bool>,
    /// Of positions and commands and, per second, of velocities.
    pub unit: Option<Unit>,
    /// The positions at the two ends of a `normalized` or `percent` scale, rad or m.
    pub range: Option<[f64; 2]>,
    /// 1, or -1 where the source counts the other way. It applies to efforts too.
    pub sign: Option<f64>,
    pub scale: Option<f64>,
    /// rad or m, added last.
    pub offset: Option<f64>,
    /// Replaces `unit` and `scale` for velocities: rad/s or m/s per recorded unit.
    pub velocity_scale: Option<f64>,
    /// N·m or N per recorded unit, such as a torque constant times a gear ratio.
    pub effort_scale: Option<f64>,
    /// N·m/rad or N/m per recorded unit of `kp`. By default it follows from the units of the
    /// joint's efforts and positions.
    pub kp_scale: Option<f64>,
    /// The same for `kd`: N·m·s/rad or N·s/m per recorded unit.
    pub kd_scale: Option<f64>,
    /// What its `command` holds. By default its motion decides.
    pub command_kind: Option<CommandKind>,
    /// Whether the angle wraps after a turn. By default the asset's limits decide.
    pub continuous: Option<bool>,
}

/// Says how to read a recording. Every key is optional, and a list of one may be written as its item.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "usdtune telemetry mapping", transform = allow_shorthand)]
pub struct Mapping {
    /// The version of this format: 1.
    pub schema_version: Option<u32>,

    /// The table of measurements, when the source is a folder of tables.
    pub file: Option<PathBuf>,
    /// A second table that holds the commands, beside the first.
    pub command_file: Option<PathBuf>,
    /// Needed only where the table could be read both ways.
    pub decimal_mark: Option<DecimalMark>,
    pub time_column: Option<ColumnKey>,
    /// The time column of `command_file`, where it differs from `time_column`.
    pub command_time_column: Option<ColumnKey>,
    /// The column whose cells name the joints of their row, where it has an unusual title.
    pub name_column: Option<ColumnKey>,
    /// One column for each joint, or columns whose cells hold vectors.
    pub position_columns: Vec<ColumnKey>,
    pub velocity_columns: Vec<ColumnKey>,
    pub command_columns: Vec<ColumnKey>,
    #[serde(alias = "effort_columns")]
    pub torque_columns: Vec<ColumnKey>,
    /// Velocity targets.
    pub velocity_command_columns: Vec<ColumnKey>,
    /// Feedforward efforts.
    pub effort_command_columns: Vec<ColumnKey>,
    /// The gains on the position error that were in force at each row.
    pub kp_columns: Vec<ColumnKey>,
    /// The gains on the velocity error.
    pub kd_columns: Vec<ColumnKey>,
    /// x, y, z, qx, qy, qz, qw.
    pub end_effector_pose_columns: Vec<ColumnKey>,
    /// x, y, z for each contact.
    pub contact_force_columns: Vec<ColumnKey>,
    /// An IMU's quaternion in the world: x, y, z, w.
    pub imu_orientation_columns: Vec<ColumnKey>,
    /// x, y, z in rad/s, in the IMU's axes.
    pub imu_gyroscope_columns: Vec<ColumnKey>,
    /// x, y, z in m/s², in the IMU's axes: 9.81 upward at rest.
    pub imu_accelerometer_columns: Vec<ColumnKey>,

    /// A topic that publishes the clock.
    pub time_topic: Option<String>,
    /// A number or a stamp in each message, or `log_time`. By default the header's stamp.
    pub time_field: Option<String>,
    /// The field that names a message's joints, where it has an unusual name.
    pub name_field: Option<String>,
    pub position_topic: Vec<String>,
    /// Dotted paths: the first that has a value for every joint, or else all of them in a row.
    pub position_fields: Vec<String>,
    pub velocity_topic: Vec<String>,
    pub velocity_fields: Vec<String>,
    pub command_topic: Vec<String>,
    pub command_fields: Vec<String>,
    #[serde(alias = "effort_topic")]
    pub torque_topic: Vec<String>,
    #[serde(alias = "effort_fields")]
    pub torque_fields: Vec<String>,
    /// By default the topic of the commands, as for the next three.
    pub velocity_command_topic: Vec<String>,
    pub velocity_command_fields: Vec<String>,
    pub effort_command_topic: Vec<String>,
    pub effort_command_fields: Vec<String>,
    pub kp_topic: Vec<String>,
    pub kp_fields: Vec<String>,
    pub kd_topic: Vec<String>,
    pub kd_fields: Vec<String>,
    /// By default the topic of the positions. Without `position_topic`, also the only `sensor_msgs/Imu`.
    pub imu_topic: Option<String>,
    /// x, y, z, w; but an array that is called `quaternion` starts with w.
    pub imu_orientation_fields: Vec<String>,
    pub imu_gyroscope_fields: Vec<String>,
    pub imu_accelerometer_fields: Vec<String>,
    pub end_effector_pose_topic: Option<String>,
    pub end_effector_pose_fields: Vec<String>,
    pub contact_force_topic: Option<String>,
    pub contact_force_fields: Vec<String>,
    /// `.msg` files, or folders of them, for bags that carry no definitions.
    pub message_definitions: Vec<PathBuf>,

    /// The episodes of a LeRobot dataset to read. By default all.
    pub episodes: Vec<u64>,
    /// A LeRobot calibration file, which gives the travel behind normalised values.
    pub calibration: Option<PathBuf>,
    /// The servos that it is of. By default the dataset's type of robot decides, or else `sts`.
    pub servo_family: Option<ServoFamily>,

    /// The joints of columns and arrays that have no names, in order. Of messages that have
    /// names, the joints to read.
    pub joint_names: Vec<String>,
    /// The same for the commands, where their order differs.
    pub command_joint_names: Vec<String>,
    /// The same for a bag's velocity commands, where they go to other joints than its commands.
    pub velocity_command_joint_names: Vec<String>,
    /// The same for its effort commands.
    pub effort_command_joint_names: Vec<String>,
    /// By the source's name for the joint, in which `*` is a wildcard. A plain name renames it.
    pub joints: BTreeMap<String, JointMapping>,
    /// The asset's link for each body of the source. A pose without a name is `end_effector`, an
    /// IMU is `imu`, and forces are `contact`, or `contact_1` and so on.
    pub bodies: BTreeMap<String, String>,
    /// For the joints that state none.
    pub unit: Option<Unit>,
    /// For the joints that state none.
    pub effort_scale: Option<f64>,
    /// For the joints that state none.
    pub command_kind: Option<CommandKind>,
    /// What is recorded, and is to be left out.
    pub ignore_signals: Vec<OptionalSignal>,
    pub torque_semantics: Option<TorqueSemantics>,
    pub time_unit: Option<TimeUnit>,
    /// The true rate of a table or dataset whose times are missing or wrong.
    pub rate_hz: Option<f64>,
    /// A longer pause splits the recording. By default ten samples, and at least 0.05.
    pub max_gap_seconds: Option<f64>,
    /// How far from a row a measurement with a time of its own may lie.
    pub alignment_tolerance_seconds: Option<f64>,
    /// The gains in force during the recording. Where two pick a joint, the later one holds.
    pub gains: Vec<DeclaredGains>,

    /// Where the mapping's own relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Mapping {
    pub fn read(path: &Path) -> Result<Self> {
        let mapping = Self::from_document(Document::read(path, Code::Mapping)?)?;
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        Ok(Self { folder, ..mapping })
    }

    pub fn from_document(mut document: Document) -> Result<Self> {
        let version = &document.value["schema_version"];
        if version
            .as_u64()
            .is_some_and(|version| version != u64::from(VERSION))
        {
            return document
                .fault_at(
                    &["schema_version"],
                    &format!("it has version {version}, and this release reads version {VERSION}"),
                )
                .remedy("update usdtune, or check that this file is a mapping")
                .fail();
        }
        expand_shorthand(&mut document.value);
        let mapping: Self = document.interpret()?;
        match mapping.first_fault() {
            Some((keys, cause)) => document
                .fault_at(&keys, &format!("`{}` {cause}", keys.join(".")))
                .remedy("correct that value")
                .fail(),
            None => Ok(mapping),
        }
    }

    /// The keys that lead to a value which makes no sense, and why.
    fn first_fault(&self) -> Option<(Vec<&str>, String)> {
        let mut checks = vec![
            (
                vec!["effort_scale"],
                self.effort_scale == Some(0.0),
                "must not be zero",
            ),
            (
                vec!["gains"],
                self.gains.iter().any(|g| g.validate().is_err()),
                "must not be negative",
            ),
        ];
        for (key, value) in [
            ("rate_hz", self.rate_hz),
            ("max_gap_seconds", self.max_gap_seconds),
            (
                "alignment_tolerance_seconds",
                self.alignment_tolerance_seconds,
            ),
        ] {
            checks.push((
                vec![key],
                value.is_some_and(|v| !(1e-9..=1e9).contains(&v)),
                "must be above zero",
            ));
        }
        for (key, names) in [
            ("joint_names", &self.joint_names),
            ("command_joint_names", &self.command_joint_names),
            (
                "velocity_command_joint_names",
                &self.velocity_command_joint_names,
            ),
            (
                "effort_command_joint_names",
                &self.effort_command_joint_names,
            ),
        ] {
            let distinct: std::collections::HashSet<_> = names.iter().collect();
            checks.push((
                vec![key],
                distinct.len() < names.len(),
                "names a joint twice",
            ));
        }
        for (name, joint) in &self.joints {
            let at = |key| vec!["joints", name.as_str(), key];
            checks.push((
                at("sign"),
                joint.sign.is_some_and(|s| s.abs() != 1.0),
                "must be 1 or -1",
            ));
            checks.push((
                at("range"),
                joint.range.is_some_and(|[a, b]| a == b),
                "must have two different ends",
            ));
            for (key, value) in [
                ("scale", joint.scale),
                ("velocity_scale", joint.velocity_scale),
                ("effort_scale", joint.effort_scale),
                ("kp_scale", joint.kp_scale),
                ("kd_scale", joint.kd_scale),
            ] {
                checks.push((at(key), value == Some(0.0), "must not be zero"));
            }
        }
        let (keys, _, cause) = checks.into_iter().find(|(_, failed, _)| *failed)?;
        Some((keys, cause.to_owned()))
    }

    /// The columns that it lists for a joint's signal, or for the group that a body's signal is in.
    pub fn columns(&self, signal: Signal) -> &[ColumnKey] {
        match signal {
            Signal::Position => &self.position_columns,
            Signal::Velocity => &self.velocity_columns,
            Signal::Effort => &self.torque_columns,
            Signal::Command => &self.command_columns,
            Signal::VelocityCommand => &self.velocity_command_columns,
            Signal::EffortCommand => &self.effort_command_columns,
            Signal::Kp => &self.kp_columns,
            Signal::Kd => &self.kd_columns,
            Signal::Body(part) => match BodyGroup::of(part) {
                BodyGroup::Pose => &self.end_effector_pose_columns,
                BodyGroup::Orientation => &self.imu_orientation_columns,
                BodyGroup::Force => &self.contact_force_columns,
                BodyGroup::Gyroscope => &self.imu_gyroscope_columns,
                BodyGroup::Accelerometer => &self.imu_accelerometer_columns,
            },
        }
    }

    /// The names for the items of an array that carries `signal`.
    pub fn listed_names(&self, signal: Signal) -> &[String] {
        let own: &[String] = match signal {
            Signal::VelocityCommand => &self.velocity_command_joint_names,
            Signal::EffortCommand => &self.effort_command_joint_names,
            _ => &[],
        };
        let commands: &[String] = if signal.is_held() {
            &self.command_joint_names
        } else {
            &[]
        };
        let mut lists = [own, commands].into_iter();
        lists
            .find(|names| !names.is_empty())
            .unwrap_or(&self.joint_names)
    }

    /// Whether `ignore_signals` leaves it out. A body's quaternion counts as an IMU's.
    pub fn ignores(&self, signal: Signal) -> bool {
        let listed_as = match signal {
            Signal::Velocity => OptionalSignal::Velocity,
            Signal::Effort => OptionalSignal::Effort,
            Signal::Command => OptionalSignal::Command,
            Signal::VelocityCommand => OptionalSignal::VelocityCommand,
            Signal::EffortCommand => OptionalSignal::EffortCommand,
            Signal::Kp | Signal::Kd => OptionalSignal::Gains,
            Signal::Body(part) if BodyGroup::of(part).is_of_imu() => OptionalSignal::Imu,
            Signal::Position | Signal::Body(_) => return false,
        };
        self.ignore_signals.contains(&listed_as)
    }

    /// The first key that only makes sense for a table.
    pub fn column_key(&self) -> Option<&'static str> {
        first_set([
            ("position_columns", !self.position_columns.is_empty()),
            ("velocity_columns", !self.velocity_columns.is_empty()),
            ("command_columns", !self.command_columns.is_empty()),
            ("torque_columns", !self.torque_columns.is_empty()),
            (
                "velocity_command_columns",
                !self.velocity_command_columns.is_empty(),
            ),
            (
                "effort_command_columns",
                !self.effort_command_columns.is_empty(),
            ),
            ("kp_columns", !self.kp_columns.is_empty()),
            ("kd_columns", !self.kd_columns.is_empty()),
            (
                "imu_orientation_columns",
                !self.imu_orientation_columns.is_empty(),
            ),
            (
                "imu_gyroscope_columns",
                !self.imu_gyroscope_columns.is_empty(),
            ),
            (
                "imu_accelerometer_columns",
                !self.imu_accelerometer_columns.is_empty(),
            ),
            ("command_file", self.command_file.is_some()),
        ])
    }

    /// The first key that only makes sense for a bag.
    pub fn topic_key(&self) -> Option<&'static str> {
        first_set([
            ("position_topic", !self.position_topic.is_empty()),
            ("velocity_topic", !self.velocity_topic.is_empty()),
            ("command_topic", !self.command_topic.is_empty()),
            ("torque_topic", !self.torque_topic.is_empty()),
            (
                "velocity_command_topic",
                !self.velocity_command_topic.is_empty(),
            ),
            (
                "effort_command_topic",
                !self.effort_command_topic.is_empty(),
            ),
            ("kp_topic", !self.kp_topic.is_empty()),
            ("kd_topic", !self.kd_topic.is_empty()),
            ("imu_topic", self.imu_topic.is_some()),
        ])
    }

    /// The files and folders that it names.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        let single = [&self.file, &self.command_file, &self.calibration];
        (single.into_iter().flatten()).chain(&self.message_definitions)
    }

    /// A file that the mapping names, looked for in `first` and then beside the mapping.
    pub fn locate(&self, file: &Path, first: &Path) -> PathBuf {
        // Mappings travel between Windows and other systems.
        let file = file.to_string_lossy().replace('\\', "/");
        let (near, far) = (first.join(&file), self.folder.join(&file));
        let is_there = |path: &Path| roots::may_search(path) && path.exists();
        if is_there(&near) || !is_there(&far) {
            near
        } else {
            far
        }
    }
}

fn first_set<const N: usize>(keys: [(&'static str, bool); N]) -> Option<&'static str> {
    keys.into_iter().find(|(_, set)| *set).map(|(key, _)| key)
}

fn is_list(key: &str) -> bool {
    let single = [
        "time_topic",
        "end_effector_pose_topic",
        "contact_force_topic",
        "imu_topic",
    ];
    let ends = [
        "_columns",
        "_fields",
        "_topic",
        "joint_names",
        "message_definitions",
        "episodes",
        "gains",
        "ignore_signals",
    ];
    ends.iter().any(|end| key.ends_with(end)) && !single.contains(&key)
}

/// Rewrites the short forms in full, so that the types need to know only one.
fn expand_shorthand(mapping: &mut Value) {
    let Value::Object(keys) = mapping else { return };
    keys.retain(|key, value| key != "$schema" && !value.is_null() && value != "");
    for (key, value) in keys {
        if is_list(key) && !value.is_array() {
            *value = json!([value.take()]);
        }
        match value {
            Value::Object(joints) if key == "joints" => {
                for joint in joints.values_mut().filter(|joint| joint.is_string()) {
                    *joint = json!({"name": joint.take()});
                }
            }
            // Servos are often known by number.
            Value::Array(names) if key.ends_with("joint_names") => {
                for name in names.iter_mut().filter(|name| name.is_u64()) {
                    *name = json!(name.to_string());
                }
            }
            _ => {}
        }
    }
}

/// Lets the schema accept what [`expand_shorthand`] does.
fn allow_shorthand(schema: &mut schemars::Schema) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else {
        return;
    };
    for (key, property) in properties.iter_mut() {
        let Value::Object(property) = property else {
            continue;
        };
        if let Some(item) = property.shift_remove("items").filter(|_| is_list(key)) {
            property.shift_remove("type");
            property.insert(
                "anyOf".to_owned(),
                json!([{"type": "array", "items": item}, item, {"type": "null"}]),
            );
        } else if let Some(joint) = property
            .get_mut("additionalProperties")
            .filter(|_| key == "joints")
        {
            *joint = json!({"anyOf": [joint.take(), {"type": "string"}]});
        }
    }
    properties.insert("$schema".to_owned(), json!({"type": "string"}));
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHORT: &str = "position_topic: /state\nvelocity_topic: null\ntorque_columns: [3, tau]\n\
        joints: {Jaw: gripper, Pitch: {sign: -1}}\ngains: {stiffness: 20, damping: 1}\n";

    fn document(text: &str) -> Document {
        Document::parse(text.to_owned(), Path::new("map.yaml"), Code::Mapping).unwrap()
    }

    #[test]
    fn short_forms_mean_the_long_ones() {
        let mapping = Mapping::from_document(document(SHORT)).unwrap();
        assert_eq!(mapping.position_topic, ["/state"]);
        assert_eq!(
            mapping.torque_columns,
            [ColumnKey::Index(3), ColumnKey::Name("tau".to_owned())]
        );
        assert_eq!(mapping.joints["Jaw"].name.as_deref(), Some("gripper"));
        assert_eq!(mapping.gains, ["20,1".parse().unwrap()]);
    }

    #[test]
    fn the_schema_accepts_the_short_forms_and_no_unknown_key() {
        let schema = schemars::schema_for!(Mapping).to_value();
        assert!(jsonschema::is_valid(&schema, &document(SHORT).value));
        assert!(!jsonschema::is_valid(
            &schema,
            &document("position_topics: /a").value
        ));
    }

    #[test]
    fn a_senseless_value_is_refused_with_its_line() {
        for text in [
            "joints:\n  a:\n    sign: 2",
            "\n\nrate_hz: 0",
            "\n\nschema_version: 2",
            "\n\nunit: grad",
        ] {
            let error = Mapping::from_document(document(text)).unwrap_err();
            assert_eq!(error.diagnostic().line, Some(3), "{error}");
        }
    }
}
