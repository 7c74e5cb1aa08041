//! A whole stage: every robot and prop in it, where it starts.

use std::path::Path;
use std::sync::Arc;

use super::asset::condensed;
use super::library::Overrides;
use super::options::StageOptions;
use super::read;
use super::stage::{Stage, Value};
use crate::diagnostic::{Diagnostic, Result, Severity};
use crate::model::Mover;

#[derive(Clone, Debug)]
pub struct Scene {
    /// Robots, then props. There is at least one.
    pub movers: Vec<Mover>,
    /// Errors first. With one the scene cannot be simulated.
    pub findings: Vec<Diagnostic>,
    pub stage: Arc<Stage>,
}

impl Scene {
    /// With `options.robot`, that alone moves.
    pub fn load(path: &Path, options: &StageOptions, overrides: Overrides) -> Result<Self> {
        let stage = Stage::open(path, options, overrides)?;
        let (movers, findings) =
            read::every_mover(&stage, options).map_err(|error| error.in_file(&stage.root))?;
        Ok(Self {
            movers,
            findings: condensed(findings),
            stage: Arc::new(stage),
        })
    }

    /// Fails if there is something that cannot be simulated.
    pub fn check(&self) -> Result<()> {
        let error = self.findings.iter().find(|f| f.severity == Severity::Error);
        error.map_or(Ok(()), |error| error.clone().fail())
    }

    /// Metres and kilograms per stage unit, and the name of the up axis.
    pub fn units(&self) -> (f64, f64, &str) {
        let up = match self.stage.metadata.get("upAxis") {
            Some(Value::Text(axis)) => axis,
            _ => "Y",
        };
        (self.stage.units().length, self.stage.units().mass, up)
    }

    /// Whether there is any shape, colliding or not, that is no part of a body.
    pub fn has_static_shapes(&self) -> bool {
        let shapes = ["Plane", "Cube", "Mesh", "Cylinder", "Sphere", "Capsule"];
        self.stage.prims.iter().enumerate().any(|(index, prim)| {
            shapes.contains(&prim.type_name.as_str()) && self.stage.body_of(index).is_none()
        })
    }
}
