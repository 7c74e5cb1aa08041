//! Interprets a stage's prims as one engine does.

mod absences;
mod actuators;
mod authoring;
mod couplings;
mod frames;
mod joints;
mod mass;
pub(super) mod mjc;
pub(super) mod newton;
mod robots;
mod scene;
mod structure;
mod tree;

pub use self::mass::{mass_is_incomplete, mass_needs_colliders};
use self::robots::Robot;
pub use self::robots::nothing_found;
use super::asset::StageOptions;
use super::attributes::Quantity;
use super::stage::{Prim, Stage, is_within};
use super::units::Units;
use crate::diagnostic::{Diagnostic, Result};
use crate::model::{ActuatorRuntime, Articulation, Engine, Joint, Owner};

/// What the steps of reading one robot share.
struct Reader<'a> {
    stage: &'a Stage,
    prims: &'a Robot,
    units: Units,
    engine: Engine,
    runtime: ActuatorRuntime,
    findings: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    fn report(&mut self, prim: &Prim, finding: Diagnostic) {
        let finding = self.stage.placed(finding, prim);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    fn warn(&mut self, prim: &Prim, code: &str, message: impl Into<String>, remedy: &str) {
        self.report(prim, Diagnostic::warning(code, message).remedy(remedy));
    }

    fn refuse(&mut self, prim: &Prim, code: &str, message: impl Into<String>, remedy: &str) {
        self.report(prim, Diagnostic::error(code, message).remedy(remedy));
    }

    fn assume(&mut self, prim: &Prim, message: impl Into<String>) {
        self.report(prim, Diagnostic::note("assumption", message));
    }

    /// `what` completes "cannot simulate …".
    fn unsupported(&mut self, prim: &Prim, what: &str, remedy: &str) {
        self.refuse(
            prim,
            "unsupported",
            format!("cannot simulate {what}"),
            remedy,
        );
    }

    fn invalid(&mut self, prim: &Prim, message: impl Into<String>) {
        self.refuse(prim, "invalid-value", message, "correct the value");
    }

    /// The prim behind a link or joint of the model.
    fn prim(&self, path: &str) -> &'a Prim {
        let prim = self.stage.prim(path);
        prim.expect("the model's paths come from this stage")
    }

    fn of_type(&self, type_name: &'a str) -> impl Iterator<Item = &'a Prim> + use<'a> {
        (self.stage.prims.iter()).filter(move |prim| prim.type_name == type_name)
    }

    /// Whether a prim is closer to this robot than to any other.
    fn is_near(&self, prim: &Prim) -> bool {
        is_within(&prim.path, &self.prims.territory)
    }
}

/// The attribute of an actuator's prim that holds its stiffness.
pub fn stiffness_attribute(joint: &Joint, owner: Owner) -> String {
    match owner {
        Owner::Drive => (Quantity::DriveStiffness.homes(joint))
            .map(|home| home.attribute(joint))
            .collect(),
        Owner::MjcServo | Owner::MjcMotor => mjc::BIAS.to_owned(),
        Owner::NewtonActuator => newton::KP.name.to_owned(),
    }
}

/// The robot that the options name, or else the only one.
pub fn one_robot(stage: &Stage, options: &StageOptions) -> Result<(Articulation, Vec<Diagnostic>)> {
    let robots = robots::find(stage);
    read(
        stage,
        robots::choose(stage, &robots, options.robot.as_deref())?,
        options,
    )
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
        .map(|robot| read(stage, robot, &options))
        .collect()
}

fn read(
    stage: &Stage,
    prims: &Robot,
    options: &StageOptions,
) -> Result<(Articulation, Vec<Diagnostic>)> {
    let mut reader = Reader {
        stage,
        prims,
        units: scene::checked_units(stage)?,
        engine: options
            .engine
            .unwrap_or_else(|| scene::default_engine(stage)),
        runtime: options.actuator_runtime,
        findings: Vec::new(),
    };
    let mut robot = Articulation {
        path: prims.path.clone(),
        links: Vec::new(),
        joints: Vec::new(),
        mimics: Vec::new(),
        tendons: Vec::new(),
        floating_base: false,
        gravity: reader.gravity(),
        stepping: reader.stepping(options)?,
    };
    reader.absences();
    reader.tree(&mut robot)?;
    reader.masses(&mut robot);
    reader.couplings(&mut robot);
    reader.actuators(&mut robot);
    reader.check_authoring(&robot);
    reader.check_structure(&robot);
    Ok((robot, reader.findings))
}
