//! What holds for the whole stage: units, engine, gravity and the time step.

use nalgebra::Vector3;

use super::mjc;
use super::reader::Reader;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Engine, PhysxSolver, Stepping};
use crate::usd::conventions::{remembered, tuned_engine};
use crate::usd::stage::{Prim, Stage, Value};
use crate::usd::units::Units;

const NEWTON_RATE: &str = "newton:timeStepsPerSecond";
const PHYSX_RATE: &str = "physxScene:timeStepsPerSecond";
const MUJOCO_STEP: &str = "mjc:option:timestep";
const MAX_SUBSTEPS: u32 = 1000;

pub fn checked_units(stage: &Stage) -> Result<Units> {
    let units = stage.units();
    for (name, value) in [
        ("metersPerUnit", units.length),
        ("kilogramsPerUnit", units.mass),
    ] {
        if !(1e-12..=1e12).contains(&value) {
            return Diagnostic::error(Code::InvalidValue, format!("{name} is {value}"))
                .remedy("give the root layer a positive value, such as 1")
                .fail();
        }
    }
    Ok(units)
}

pub fn default_engine(stage: &Stage) -> Engine {
    let uses = |schema: &str, namespace: &str| {
        stage.prims.iter().any(|prim| {
            prim.type_name.starts_with(schema)
                || prim.schemas.iter().any(|name| name.starts_with(schema))
                || prim
                    .attributes
                    .keys()
                    .any(|name| name.starts_with(namespace))
        })
    };
    let only_physx = uses("Physx", "physx") && !uses("Newton", "newton:") && !uses("Mjc", "mjc:");
    tuned_engine(stage).unwrap_or(if only_physx {
        Engine::Physx
    } else {
        Engine::Newton
    })
}

impl<'a> Reader<'a> {
    /// The scene that the robot's bodies name as their owner, or else the first.
    pub(super) fn scene(&self) -> Option<&'a Prim> {
        self.stage.scene_of(&self.stage.prims[self.prims.bodies[0]])
    }

    pub(super) fn up_axis(&self) -> Vector3<f64> {
        match self.stage.metadata.get("upAxis") {
            Some(Value::Text(axis)) if axis == "Z" => Vector3::z(),
            _ => Vector3::y(),
        }
    }

    pub(super) fn gravity(&mut self) -> Vector3<f64> {
        let absent = Prim::default();
        let scene = self.scene().unwrap_or(&absent);
        let is_off = |name| scene.flag(name) == Some(false);
        let switched_off = match self.engine {
            Engine::Newton => is_off("newton:gravityEnabled"),
            Engine::Mujoco => is_off("newton:gravityEnabled") || is_off("mjc:flag:gravity"),
            Engine::Physx => false,
        };
        let up = self.up_axis();
        let direction = scene.vector("physics:gravityDirection");
        let direction = direction.and_then(|given| given.try_normalize(1e-12));
        let magnitude = (scene.number("physics:gravityMagnitude"))
            .filter(|given| (0.0..f64::INFINITY).contains(given))
            .map_or(9.81, |given| given * self.units.length);

        let mut assumed = Vec::new();
        if !self.stage.metadata.contains_key("metersPerUnit") {
            assumed.push("no metersPerUnit, so lengths are in centimetres");
        }
        if direction.is_none() && !self.stage.metadata.contains_key("upAxis") {
            assumed.push("no upAxis, so gravity is along -Y");
        }
        for assumption in assumed {
            let finding = Diagnostic::warning(
                Code::MissingUnits,
                format!("the root layer has {assumption}"),
            )
            .file(&self.stage.root)
            .remedy("state metersPerUnit and upAxis in the root layer; other layers' do not count");
            self.findings.push(finding);
        }
        // Adding zero turns -0 into 0.
        (direction.unwrap_or(-up) * if switched_off { 0.0 } else { magnitude }).add_scalar(0.0)
    }

    pub(super) fn stepping(&mut self, given: Option<f64>, substeps: u32) -> Result<Stepping> {
        let earlier = remembered(self.stage, self.engine, "timestep").and_then(|x| x.as_f64());
        let timestep = given.or(earlier).unwrap_or_else(|| self.scene_step());
        if !(1e-7..=1.0).contains(&timestep) {
            let message = format!("the time step is {timestep} s, not between 1e-7 and 1 s");
            return Diagnostic::error(Code::InvalidValue, message)
                .remedy("give --timestep in seconds, as in 0.002")
                .fail();
        }
        if !(1..=MAX_SUBSTEPS).contains(&substeps) {
            return Diagnostic::error(Code::InvalidValue, format!("there are {substeps} substeps"))
                .remedy(format!("give --substeps from 1 to {MAX_SUBSTEPS}"))
                .fail();
        }
        self.check_integrator();
        Ok(Stepping {
            engine: self.engine,
            timestep,
            substeps,
            physx: self.physx_solver(),
            runtime: self.runtime,
            isaac_lab: self.isaac_lab,
        })
    }

    pub(super) fn scene_step(&mut self) -> f64 {
        let (read, default): (&[&str], f64) = match self.engine {
            Engine::Newton if self.isaac_lab => (&[NEWTON_RATE, PHYSX_RATE, MUJOCO_STEP], 0.001),
            Engine::Newton => (&[NEWTON_RATE], 0.001),
            Engine::Mujoco => (&[MUJOCO_STEP, NEWTON_RATE], 0.002),
            Engine::Physx => (&[PHYSX_RATE], 1.0 / 60.0),
        };
        let Some(scene) = self.scene() else {
            return default;
        };
        let step = |name: &str| {
            let value = scene.number(name).filter(|&value| value > 0.0)?;
            Some(if name == MUJOCO_STEP {
                value
            } else {
                1.0 / value
            })
        };
        if let Some(step) = read.iter().find_map(|name| step(name)) {
            return step;
        }
        for name in [NEWTON_RATE, PHYSX_RATE, MUJOCO_STEP] {
            if step(name).is_some_and(|other| other != default) {
                let (engine, rate) = (self.engine, 1.0 / default);
                let message = format!("{engine} ignores `{name}` and takes {rate} steps a second");
                let remedy = format!("author {}, or give --timestep", read[0]);
                self.warn(scene, Code::IgnoredByEngine, message, &remedy);
            }
        }
        default
    }

    fn check_integrator(&mut self) {
        if self.engine == Engine::Physx {
            return;
        }
        // MuJoCo's default holds without a scene too.
        let scene = (self.scene()).unwrap_or(&self.stage.prims[self.prims.bodies[0]]);
        let default = (self.engine == Engine::Mujoco).then_some("euler");
        let integrator = scene.text(mjc::INTEGRATOR).or(default);
        // It changes what a stiffness does. A layer for MuJoCo's loader replaces it.
        if integrator == Some("discrete") && self.engine == Engine::Newton {
            let remedy = "set `mjc:option:integrator` to implicitfast";
            self.unsupported(scene, "the `discrete` integrator", remedy);
        } else if let Some(other) = integrator.filter(|&name| name != mjc::SIMULATED_INTEGRATOR) {
            let message = format!("`mjc:option:integrator` is {other}, not implicitfast");
            let remedy = match self.engine {
                Engine::Mujoco => "set it to implicitfast, as every layer written for mujoco does",
                _ => "set it to implicitfast, which is simulated: fitted values depend on it",
            };
            self.warn(scene, Code::NotSimulated, message, remedy);
        }
    }

    fn physx_solver(&self) -> PhysxSolver {
        let absent = Prim::default();
        let scene = self.scene().unwrap_or(&absent);
        let root = self
            .prims
            .marker
            .map_or(&absent, |marker| &self.stage.prims[marker]);
        let iterations = |kind: &str, default: f64, least: f64| {
            let asked = root.number(&format!("physxArticulation:solver{kind}IterationCount"));
            let bound = |end| scene.number(&format!("physxScene:{end}{kind}IterationCount"));
            let count = asked.unwrap_or(default).min(bound("max").unwrap_or(255.0));
            count.max(bound("min").unwrap_or(least)).clamp(least, 255.0) as u32
        };
        let every_iteration = scene.flag("physxScene:enableExternalForcesEveryIteration");
        PhysxSolver {
            temporal: scene.text("physxScene:solverType") != Some("PGS"),
            position_iterations: iterations("Position", 32.0, 1.0),
            velocity_iterations: iterations("Velocity", 1.0, 0.0),
            forces_every_iteration: self.isaac_lab || every_iteration == Some(true),
        }
    }
}
