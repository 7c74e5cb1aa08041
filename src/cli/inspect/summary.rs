//! What `inspect` prints. Values are in SI units and radians; in JSON, "no limit" is `null`.

use std::collections::BTreeMap;

use nalgebra::DMatrix;
use serde::Serialize;

use crate::diagnostic::{Diagnostic, Severity, rounded, table};
use crate::dynamics::mass_matrix;
use crate::model::{Actuator, Articulation, Bounds, Clamp, Engine, Joint, JointKind, Link, Owner};
use crate::usd::{Asset, SourceFile, Variant};

#[derive(Serialize)]
pub struct Inspection<'a> {
    schema_version: u32,
    robot: &'a str,
    engine: Engine,
    timestep: f64,
    substeps: u32,
    /// In the world's frame.
    gravity: [f64; 3],
    floating_base: bool,
    simulable: bool,
    links: Vec<LinkRow<'a>>,
    joints: Vec<JointRow<'a>>,
    tendons: Vec<TendonRow<'a>>,
    /// One position for each joint.
    pose: Vec<f64>,
    /// At `pose`, with armature, in the order of `joints`.
    mass_matrix: Vec<Vec<f64>>,
    variants: &'a [Variant],
    files: &'a [SourceFile],
    findings: &'a [Diagnostic],
}

#[derive(Serialize)]
struct LinkRow<'a> {
    name: &'a str,
    path: &'a str,
    parent: Option<&'a str>,
    mass: f64,
    /// In the link's frame.
    center_of_mass: [f64; 3],
    /// About the centre of mass, in the link's axes.
    inertia: [[f64; 3]; 3],
    principal_moments: [f64; 3],
    gravity_scale: f64,
}

#[derive(Serialize)]
struct JointRow<'a> {
    name: &'a str,
    path: &'a str,
    #[serde(rename = "type")]
    kind: JointKind,
    parent: Option<&'a str>,
    child: &'a str,
    /// In the child's frame.
    axis: [f64; 3],
    limits: [f64; 2],
    velocity_limit: f64,
    stiffness: f64,
    damping: f64,
    friction: f64,
    static_friction: f64,
    load_friction: f64,
    viscous_friction: f64,
    armature: f64,
    spring_stiffness: f64,
    spring_rest: f64,
    actuator: Option<ActuatorRow<'a>>,
    mimic: Option<MimicRow<'a>>,
}

#[derive(Serialize)]
struct ActuatorRow<'a> {
    owner: Owner,
    path: &'a str,
    stiffness: f64,
    damping: f64,
    integral_gain: f64,
    constant_effort: f64,
    command_gain: f64,
    command_range: [f64; 2],
    effort_range: [f64; 2],
    clamps: Vec<&'static str>,
    delay_steps: u32,
    explicit: bool,
    acceleration: bool,
    neural: bool,
}

#[derive(Serialize)]
struct MimicRow<'a> {
    leader: &'a str,
    ratio: f64,
    offset: f64,
}

#[derive(Serialize)]
struct TendonRow<'a> {
    name: &'a str,
    path: &'a str,
    weights: BTreeMap<&'a str, f64>,
    stiffness: f64,
    damping: f64,
    rest_length: f64,
    actuator: Option<ActuatorRow<'a>>,
}

fn ends(bounds: Bounds) -> [f64; 2] {
    [bounds.low, bounds.high]
}

fn rows(matrix: &DMatrix<f64>) -> Vec<Vec<f64>> {
    matrix
        .row_iter()
        .map(|row| row.iter().copied().collect())
        .collect()
}

fn parent_name<'a>(robot: &'a Articulation, link: &Link) -> Option<&'a str> {
    link.parent.map(|parent| robot.links[parent].name.as_str())
}

impl<'a> ActuatorRow<'a> {
    fn new(actuator: &'a Actuator) -> Self {
        let clamp_name = |clamp: &Clamp| match clamp {
            Clamp::Range => actuator.effort_range.is_limited().then_some("max_effort"),
            Clamp::DcMotor { .. } => Some("dc_motor"),
            Clamp::ByPosition(_) => Some("by_position"),
        };
        Self {
            owner: actuator.owner,
            path: &actuator.path,
            stiffness: actuator.stiffness,
            damping: actuator.damping,
            integral_gain: actuator.integral_gain,
            constant_effort: actuator.constant_effort,
            command_gain: actuator.command_gain,
            command_range: ends(actuator.command_range),
            effort_range: ends(actuator.effort_range),
            clamps: actuator.clamps.iter().filter_map(clamp_name).collect(),
            delay_steps: actuator.delay_steps,
            explicit: actuator.explicit,
            acceleration: actuator.per_inertia,
            neural: actuator.network.is_some(),
        }
    }

    fn kind(&self) -> &'static str {
        match self.owner {
            Owner::Drive if self.acceleration => "acceleration drive",
            Owner::Drive => "drive",
            Owner::MjcServo => "MjcActuator",
            Owner::MjcMotor => "motor",
            Owner::NewtonActuator if self.neural => "neural",
            Owner::NewtonActuator => "NewtonActuator",
        }
    }
}

impl<'a> JointRow<'a> {
    fn new(robot: &'a Articulation, link: &'a Link, index: usize) -> Self {
        let joint: &Joint = &robot.joints[index];
        let actuator = joint.actuator.as_ref();
        Self {
            name: &joint.name,
            path: &joint.path,
            kind: joint.kind,
            parent: parent_name(robot, link),
            child: &link.name,
            axis: (link.child_frame.rotation * *joint.axis).into(),
            limits: ends(joint.limits),
            velocity_limit: joint.velocity_limit,
            stiffness: actuator.map_or(0.0, |actuator| actuator.stiffness),
            damping: actuator.map_or(0.0, |actuator| actuator.damping),
            friction: joint.friction,
            static_friction: joint.static_friction,
            load_friction: joint.load_friction,
            viscous_friction: joint.viscous_friction,
            armature: joint.armature,
            spring_stiffness: joint.spring_stiffness,
            spring_rest: joint.spring_rest,
            actuator: actuator.map(ActuatorRow::new),
            mimic: robot.mimic_of(index).map(|mimic| MimicRow {
                leader: &robot.joints[mimic.leader].name,
                ratio: mimic.ratio,
                offset: mimic.offset,
            }),
        }
    }

    /// What the table has no column for.
    fn extras(&self) -> Vec<String> {
        let actuator = self.actuator.as_ref();
        let values = [
            (
                "static friction",
                if self.static_friction == self.friction {
                    0.0
                } else {
                    self.static_friction
                },
            ),
            ("friction per load", self.load_friction),
            ("spring", self.spring_stiffness),
            ("integral gain", actuator.map_or(0.0, |a| a.integral_gain)),
            (
                "constant effort",
                actuator.map_or(0.0, |a| a.constant_effort),
            ),
            (
                "delay steps",
                actuator.map_or(0.0, |a| a.delay_steps.into()),
            ),
        ];
        let values = values.iter().filter(|(_, value)| *value != 0.0);
        let mut extras: Vec<String> = values
            .map(|(name, value)| format!("{name} {}", number(*value)))
            .collect();
        let clamps = actuator.iter().flat_map(|actuator| &actuator.clamps);
        extras.extend(
            clamps
                .filter(|&&name| name != "max_effort")
                .map(|name| format!("clamp {name}")),
        );
        extras.extend(self.mimic.iter().map(
            |MimicRow {
                 leader,
                 ratio,
                 offset,
             }| {
                format!(
                    "follows {} + {} × {leader}",
                    number(*offset),
                    number(*ratio)
                )
            },
        ));
        extras
    }
}

impl<'a> Inspection<'a> {
    pub fn new(asset: &'a Asset, pose: &[f64]) -> Self {
        let robot = &asset.robot;
        let links = robot.links.iter().map(|link| LinkRow {
            name: &link.name,
            path: &link.path,
            parent: parent_name(robot, link),
            mass: link.inertia.mass,
            center_of_mass: link.inertia.com.into(),
            inertia: link.inertia.tensor.into(),
            principal_moments: link.inertia.principal_moments(),
            gravity_scale: link.gravity_scale,
        });
        let joints = (robot.links.iter()).flat_map(|link| {
            link.joints
                .clone()
                .map(|joint| JointRow::new(robot, link, joint))
        });
        let tendons = robot.tendons.iter().map(|tendon| TendonRow {
            name: &tendon.name,
            path: &tendon.path,
            weights: (tendon.terms.iter())
                .map(|&(joint, weight)| (robot.joints[joint].name.as_str(), weight))
                .collect(),
            stiffness: tendon.stiffness,
            damping: tendon.damping,
            rest_length: tendon.rest_length,
            actuator: tendon.actuator.as_ref().map(ActuatorRow::new),
        });
        Self {
            schema_version: 1,
            robot: &robot.path,
            engine: robot.stepping.engine,
            timestep: robot.stepping.timestep,
            substeps: robot.stepping.substeps,
            gravity: robot.gravity.into(),
            floating_base: robot.floating_base,
            simulable: asset.simulable().is_ok(),
            links: links.collect(),
            joints: joints.collect(),
            tendons: tendons.collect(),
            pose: pose.to_vec(),
            mass_matrix: rows(&mass_matrix(robot, pose)),
            variants: &asset.variants,
            files: &asset.files,
            findings: &asset.findings,
        }
    }

    pub fn describe(&self, with_mass_matrix: bool) -> String {
        let mut sections = vec![self.heading(), self.link_table()];
        if !self.joints.is_empty() {
            sections.extend([self.joint_table(), self.other_terms()]);
        }
        if with_mass_matrix {
            let named = self.joints.iter().zip(&self.mass_matrix);
            let row = |(joint, entries): (&JointRow, &Vec<f64>)| {
                cells([joint.name], entries.iter().copied())
            };
            sections.push(format!("mass matrix\n{}", table(named.map(row))));
        }
        sections.push(
            self.findings
                .iter()
                .map(|finding| format!("{finding}\n"))
                .collect(),
        );
        if !self.simulable {
            let errors = self
                .findings
                .iter()
                .filter(|f| f.severity == Severity::Error);
            sections.push(format!(
                "This robot cannot be simulated. Errors: {}.\n",
                errors.count()
            ));
        }
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn heading(&self) -> String {
        let mass = number(self.links.iter().map(|link| link.mass).sum());
        let base = if self.floating_base {
            "floating"
        } else {
            "fixed"
        };
        let (links, joints) = (self.links.len(), self.joints.len());
        let mut text = format!(
            "robot    {} (links: {links}, joints: {joints}, {mass} kg, {base} base)\n\
             engine   {}, step {} s, gravity ({}) m/s²\n",
            self.robot,
            self.engine,
            number(self.timestep),
            list(self.gravity),
        );
        for Variant {
            prim,
            set,
            selection,
            choices,
            ..
        } in self.variants
        {
            let selection = selection.as_deref().unwrap_or("(none)");
            text += &format!(
                "variant  {set}={selection} on {prim}, of {}\n",
                choices.join(", ")
            );
        }
        text
    }

    fn link_table(&self) -> String {
        let header = cells(
            [
                "link",
                "parent",
                "mass kg",
                "centre of mass m",
                "moments kg·m²",
            ],
            [],
        );
        let row = |link: &LinkRow| {
            let centre = link.center_of_mass.map(|x| (x * 1e6).round() / 1e6);
            let parent = link.parent.unwrap_or("world");
            cells(
                [
                    link.name,
                    parent,
                    &number(link.mass),
                    &list(centre),
                    &list(link.principal_moments),
                ],
                [],
            )
        };
        table(std::iter::once(header).chain(self.links.iter().map(row)))
    }

    fn joint_table(&self) -> String {
        let names = [
            "joint",
            "type",
            "limits",
            "control",
            "max effort",
            "stiffness",
            "damping",
            "friction",
            "viscous",
            "armature",
        ];
        let row = |joint: &JointRow| {
            let actuator = joint.actuator.as_ref();
            let cap = actuator.map_or(f64::INFINITY, |a| a.effort_range[1]);
            let limits = match joint.limits {
                [f64::NEG_INFINITY, f64::INFINITY] => "-".to_owned(),
                [low, high] => format!("{} to {}", number(low), number(high)),
            };
            let cap = if cap.is_finite() {
                number(cap)
            } else {
                "-".to_owned()
            };
            let control = actuator.map_or("-", ActuatorRow::kind);
            cells(
                [
                    joint.name,
                    joint.kind.pick("revolute", "prismatic"),
                    &limits,
                    control,
                    &cap,
                ],
                [
                    joint.stiffness,
                    joint.damping,
                    joint.friction,
                    joint.viscous_friction,
                    joint.armature,
                ],
            )
        };
        table(std::iter::once(cells(names, [])).chain(self.joints.iter().map(row)))
            + "Units: rad, N·m, N·m/rad, N·m·s/rad and kg·m²; prismatic: m, N, N/m, N·s/m and kg.\n"
    }

    fn other_terms(&self) -> String {
        let mut text = String::new();
        for (name, extras) in self.joints.iter().map(|joint| (joint.name, joint.extras())) {
            if !extras.is_empty() {
                text += &format!("{name}: {}\n", extras.join(", "));
            }
        }
        for tendon in &self.tendons {
            let terms: Vec<String> = (tendon.weights.iter())
                .map(|(name, weight)| format!("{} × {name}", number(*weight)))
                .collect();
            text += &format!("tendon {}: {}", tendon.name, terms.join(" + "));
            if let Some(actuator) = &tendon.actuator {
                let gains = [actuator.stiffness, actuator.damping].map(number);
                text += &format!(", {} with gains {}", actuator.kind(), gains.join(" and "));
            }
            text.push('\n');
        }
        text
    }
}

fn number(value: f64) -> String {
    rounded(value, 5)
}

fn list(values: [f64; 3]) -> String {
    values.map(|value| rounded(value, 4)).join(", ")
}

fn cells<const N: usize>(texts: [&str; N], numbers: impl IntoIterator<Item = f64>) -> Vec<String> {
    texts
        .into_iter()
        .map(str::to_owned)
        .chain(numbers.into_iter().map(number))
        .collect()
}
