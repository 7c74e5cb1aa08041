//! What `inspect` prints. Values are in SI units and radians; in JSON, "no limit" is `null`.

mod text;

use std::collections::BTreeMap;

use nalgebra::DMatrix;
use serde::Serialize;

use crate::diagnostic::Diagnostic;
use crate::dynamics::mass_matrix;
use crate::model::{
    Actuator, Articulation, Bounds, Clamp, Engine, Envelope, Joint, JointKind, Link, Owner,
};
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    loops: Vec<LoopRow<'a>>,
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
    /// With one, the gains above are efforts at standstill, and the damping has the back-EMF.
    #[serde(skip_serializing_if = "Option::is_none")]
    motor: Option<MotorRow<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lag: Option<LagRow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    envelope: Option<Envelope>,
}

#[derive(Serialize)]
struct MotorRow<'a> {
    /// Stiffness and damping as the firmware has them.
    duty_gains: (f64, f64),
    torque_constant: f64,
    resistance: f64,
    /// At the start, without a load.
    voltage: f64,
    supply: Option<&'a str>,
    max_current: f64,
    max_duty: f64,
}

#[derive(Serialize)]
struct LagRow {
    #[serde(rename = "type")]
    kind: &'static str,
    time_constant: f64,
    early: bool,
}

#[derive(Serialize)]
struct LoopRow<'a> {
    name: &'a str,
    path: &'a str,
    closure: &'static str,
    /// `None` is the world.
    links: [Option<&'a str>; 2],
    joints: Vec<&'a str>,
    /// Those of its joints that others move.
    passive: Vec<&'a str>,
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
            stiffness: actuator.stiffness(),
            damping: actuator.damping(),
            integral_gain: actuator.integral_gain(),
            constant_effort: actuator.constant_effort * actuator.effort_per_output(),
            command_gain: actuator.command_gain(),
            command_range: ends(actuator.command_range),
            effort_range: ends(actuator.effort_range),
            clamps: actuator.clamps.iter().filter_map(clamp_name).collect(),
            delay_steps: actuator.delay_steps,
            explicit: actuator.explicit,
            acceleration: actuator.per_inertia,
            neural: actuator.network().is_some(),
            motor: actuator.motor.as_ref().map(|own| MotorRow {
                duty_gains: actuator.gains(),
                torque_constant: own.torque_constant,
                resistance: own.resistance,
                voltage: own.supply.voltage(),
                supply: own.supply.path(),
                max_current: own.limits.max_current,
                max_duty: own.limits.max_duty,
            }),
            lag: actuator.lag.map(|own| LagRow {
                kind: own.kind.into(),
                time_constant: own.time_constant,
                early: own.is_early,
            }),
            envelope: actuator.envelope,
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
            stiffness: actuator.map_or(0.0, |actuator| actuator.stiffness()),
            damping: actuator.map_or(0.0, |actuator| actuator.damping()),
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
        let name = |joint: usize| robot.joints[joint].name.as_str();
        let loops = robot.loops.iter().map(|own| LoopRow {
            name: &own.name,
            path: &own.path,
            closure: own.closure.name(),
            links: own
                .links
                .map(|link| link.map(|link| robot.links[link].name.as_str())),
            joints: own.joints().map(name).collect(),
            passive: own
                .joints()
                .filter(|&on| robot.follows_loop(on))
                .map(name)
                .collect(),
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
            loops: loops.collect(),
            pose: pose.to_vec(),
            mass_matrix: rows(&mass_matrix(robot, pose)),
            variants: &asset.variants,
            files: &asset.files,
            findings: &asset.findings,
        }
    }
}
