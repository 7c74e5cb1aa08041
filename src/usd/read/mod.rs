//! Interprets a stage's prims as one engine does.

mod absences;
mod actuators;
mod authoring;
pub(super) mod colliders;
mod contact_checks;
mod couplings;
mod frames;
mod isaac_lab;
mod joints;
mod loops;
mod mass;
pub(super) mod mjc;
pub(super) mod motors;
pub(super) mod newton;
mod reader;
mod robots;
mod scene;
mod settings;
mod start;
mod structure;
mod tree;
mod versions;

pub use self::mass::{mass_is_incomplete, mass_needs_colliders};
use self::reader::Reader;
use self::robots::Robot;
pub use self::robots::nothing_found;
pub use self::tree::BASE_HELD;
use super::attributes::homes;
use super::conventions::Conventions;
use super::options::StageOptions;
use super::stage::Stage;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::ParameterType::JointStiffness;
use crate::model::{Articulation, Engine, Joint, Mover, Owner};

/// Robots and props in one scene.
const MOST_MOVERS: usize = 200;

/// The attribute of an actuator's prim that holds its stiffness.
pub fn stiffness_attribute(joint: &Joint, owner: Owner) -> String {
    match owner {
        Owner::Drive => homes(JointStiffness.first(), joint)
            .map(|home| home.attribute(joint))
            .collect(),
        Owner::MjcServo | Owner::MjcMotor => mjc::BIAS.to_owned(),
        Owner::NewtonActuator => newton::KP.name.to_owned(),
    }
}

/// Those of the robots or props that are not welded to the world throughout.
fn movable(stage: &Stage, mut parts: Vec<Robot>) -> Vec<Robot> {
    let anchored = colliders::anchored_bodies(stage);
    parts.retain(|part| part.can_move(stage) || !anchored.contains(&part.bodies[0]));
    parts
}

/// The robot or prop that is `wanted`, or else the only one.
fn choose(stage: &Stage, wanted: Option<&str>) -> Result<Robot> {
    let robots = robots::find(stage);
    robots::choose(stage, &robots, wanted)
        .cloned()
        .or_else(|error| {
            let others = match wanted {
                Some(_) => robots::beside_robots(stage),
                None => movable(stage, robots.clone()),
            };
            robots::choose(stage, &others, wanted)
                .cloned()
                .or(Err(error))
        })
}

/// The robot that the options name, or else the only one, with all that it could touch.
pub fn one_robot(stage: &Stage, options: &StageOptions) -> Result<(Articulation, Vec<Diagnostic>)> {
    let prims = choose(stage, options.robot.as_deref())?;
    let (mut robot, mut reader) = read(stage, &prims, options)?;
    reader.contact(&mut robot);
    Ok((robot, reader.findings))
}

/// Everything that can move, or only what the options name, for a run with contact.
pub fn every_mover(stage: &Stage, options: &StageOptions) -> Result<(Vec<Mover>, Vec<Diagnostic>)> {
    let all = match &options.robot {
        Some(wanted) => vec![choose(stage, Some(wanted))?],
        None => [robots::find(stage), robots::beside_robots(stage)].concat(),
    };
    let Some(first) = all.first().map(|part| part.path.clone()) else {
        return nothing_found(stage).fail();
    };
    let all = movable(stage, all);
    if all.is_empty() {
        return Diagnostic::error(
            Code::NoRobot,
            "no body can move: each is kinematic or welded to the world",
        )
        .prim(first)
        .remedy("set physics:kinematicEnabled = false, or remove the fixed joint")
        .fail();
    }
    if all.len() > MOST_MOVERS {
        let message = format!("the scene is beyond the limit of {MOST_MOVERS} robots and props");
        return Diagnostic::error(Code::UsdTooLarge, message)
            .remedy("deactivate some, or choose one with --robot")
            .fail();
    }
    let (mut options, mut movers, mut findings) = (options.clone(), Vec::new(), Vec::new());
    if options.engine.is_none()
        && *options.engine.insert(scene::default_engine(stage)) == Engine::Physx
    {
        options.engine = Some(Engine::Newton);
        let message =
            "the asset is made for PhysX, whose contact is not simulated; newton's is used";
        findings.push(Diagnostic::warning(Code::NotSimulated, message).file(&stage.root));
    }
    for prims in &all {
        let (mut robot, mut reader) = read(stage, prims, &options)?;
        reader.contact(&mut robot);
        options.timestep = Some(robot.stepping.timestep);
        (robot.contact.enabled, robot.contact.frees_base) = (true, true);
        let found = robot.contact.findings.clone();
        movers.push(reader.start(robot));
        for finding in reader.findings.iter().chain(found.iter()) {
            if finding.message != BASE_HELD && !findings.contains(finding) {
                findings.push(finding.clone());
            }
        }
    }
    Ok((movers, findings))
}

/// The robot that the options name, or else each one. A stage may have none.
pub fn every_robot(
    stage: &Stage,
    options: &StageOptions,
) -> Result<Vec<(Articulation, Vec<Diagnostic>)>> {
    if options.robot.is_some() {
        return Ok(vec![one_robot(stage, options)?]);
    }
    let mut options = options.clone();
    options
        .engine
        .get_or_insert_with(|| scene::default_engine(stage));
    robots::find(stage)
        .iter()
        .map(|prims| read(stage, prims, &options).map(|(robot, reader)| (robot, reader.findings)))
        .collect()
}

/// The step that the stage's physics scene gives the engine, s, whatever a tuning remembers.
pub fn scene_step(stage: &Stage, robot: &Articulation) -> Option<f64> {
    let prims = choose(stage, Some(&robot.path)).ok()?;
    let options = StageOptions::default().fixed_to(&robot.stepping);
    Some(reader(stage, &prims, &options).ok()?.0.scene_step())
}

fn reader<'a>(
    stage: &'a Stage,
    prims: &'a Robot,
    options: &StageOptions,
) -> Result<(Reader<'a>, Conventions)> {
    let engine = options
        .engine
        .unwrap_or_else(|| scene::default_engine(stage));
    let conventions = Conventions::resolve(stage, engine, options)?;
    let reader = Reader {
        stage,
        prims,
        units: scene::checked_units(stage)?,
        engine,
        runtime: conventions.actuator_runtime,
        isaac_lab: conventions.isaac_lab,
        findings: Vec::new(),
    };
    Ok((reader, conventions))
}

fn read<'a>(
    stage: &'a Stage,
    prims: &'a Robot,
    options: &StageOptions,
) -> Result<(Articulation, Reader<'a>)> {
    let (mut reader, conventions) = reader(stage, prims, options)?;
    let mut robot = Articulation {
        setup: Default::default(),
        path: prims.path.clone(),
        links: Vec::new(),
        joints: Vec::new(),
        loops: Vec::new(),
        mimics: Vec::new(),
        tendons: Vec::new(),
        floating_base: false,
        gravity: reader.gravity(),
        stepping: reader.stepping(options.timestep, conventions.substeps)?,
        contact: Default::default(),
    };
    reader.absences();
    reader.tree(&mut robot)?;
    reader.passive_terms(&mut robot);
    reader.masses(&mut robot);
    reader.couplings(&mut robot);
    reader.actuators(&mut robot);
    reader.check_authoring(&robot);
    reader.check_settings(&robot);
    reader.check_newton_versions(&robot);
    reader.check_isaac_lab(&robot, options);
    reader.check_structure(&robot);
    Ok((robot, reader))
}
