//! What writing any kind of value takes.

use super::prim::{AttributeEdit, PrimEdits, RelationshipEdit, number_text};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Engine, Joint, Stepping};
use crate::usd::stage::{Prim, Stage, Value};
use crate::usd::units::Units;

pub struct Writer<'a> {
    pub stage: &'a Stage,
    pub units: Units,
    pub engine: Engine,
    /// How the robot was read and fitted.
    pub stepping: Stepping,
    /// The other engines to write for.
    pub also: Vec<Engine>,
    pub edits: PrimEdits,
    pub findings: Vec<Diagnostic>,
}

pub fn unwritable<T>(path: &str, message: impl Into<String>, remedy: &str) -> Result<T> {
    Diagnostic::error(Code::CannotWrite, message)
        .prim(path)
        .remedy(remedy)
        .fail()
}

/// Whether two values are the same once stored in 32 bits.
pub fn same(a: f64, b: f64) -> bool {
    a == b || (a - b).abs() <= 2e-7 * a.abs().min(b.abs())
}

impl<'a> Writer<'a> {
    pub fn prim(&self, path: &str) -> Result<&'a Prim> {
        match self.stage.prim(path) {
            Some(prim) => Ok(prim),
            None => unwritable(
                path,
                "the stage has no such prim",
                "tune the asset as loaded",
            ),
        }
    }

    pub fn writes_for(&self, engine: Engine) -> bool {
        self.engine == engine || self.also.contains(&engine)
    }

    /// Whether a schema is applied once the edits so far are.
    pub fn will_have(&self, path: &str, schema: &str) -> bool {
        self.stage.prim(path).is_some_and(|prim| prim.has(schema))
            || (self.edits.0.get(path)).is_some_and(|edit| edit.schemas.iter().any(|s| s == schema))
    }

    pub fn apply(&mut self, path: &str, schema: &str) {
        if !self.will_have(path, schema) {
            self.edits.prim(path).schemas.push(schema.to_owned());
        }
    }

    pub fn cannot_hold(&mut self, path: &str, engine: Engine, what: &str) {
        let message = format!("{engine} cannot hold {what}, so the asset moves differently there");
        self.findings
            .push(Diagnostic::warning(Code::NotPortable, message).prim(path));
    }

    /// `declaration` is as in `uniform token`.
    pub fn set_text(&mut self, path: &str, name: &str, declaration: &str, value: String) {
        let attributes = &mut self.edits.prim(path).attributes;
        attributes.retain(|attribute| attribute.name != name);
        attributes.push(AttributeEdit {
            name: name.to_owned(),
            type_name: declaration.trim_start_matches("uniform ").to_owned(),
            uniform: declaration.starts_with("uniform "),
            value,
        });
        attributes.sort_by(|a, b| a.name.cmp(&b.name));
    }

    pub fn set_token(&mut self, path: &str, name: &str, token: &str) {
        if self.stage.prim(path).and_then(|prim| prim.text(name)) != Some(token) {
            self.set_text(path, name, "uniform token", format!("\"{token}\""));
        }
    }

    /// Sets a scalar, a tuple or an array, unless the asset has that value already. A precision
    /// that the asset has chosen is kept, so that all opinions are of one type.
    pub fn set(&mut self, path: &str, name: &str, declaration: &str, values: &[f64]) -> Result<()> {
        const REALS: [&str; 6] = ["float", "double", "point3f", "point3d", "quatf", "quatd"];
        if values.iter().any(|value| value.is_nan()) {
            return unwritable(
                path,
                format!("{name} is not a number"),
                "leave it out of --select",
            );
        }
        let existing = self
            .stage
            .prim(path)
            .and_then(|prim| prim.attributes.get(name));
        let (uniform, standard) =
            declaration.split_at(declaration.rfind(' ').map_or(0, |at| at + 1));
        let type_name = (existing.map(|attribute| attribute.type_name.as_str()))
            .filter(|name| REALS.iter().any(|real| name.starts_with(real)))
            .unwrap_or(standard);
        let text = |values: &[f64]| {
            let numbers: Vec<String> = values.iter().map(|&x| number_text(x, type_name)).collect();
            match numbers.as_slice() {
                _ if type_name.ends_with("[]") => format!("[{}]", numbers.join(", ")),
                [scalar] => scalar.clone(),
                _ => format!("({})", numbers.join(", ")),
            }
        };
        let unchanged = match existing.and_then(|attribute| attribute.value.as_ref()) {
            Some(Value::Number(old)) => text(&[*old]) == text(values),
            Some(Value::Numbers(old)) => text(old) == text(values),
            _ => false,
        };
        if !unchanged {
            self.set_text(path, name, &format!("{uniform}{type_name}"), text(values));
        }
        Ok(())
    }

    /// The actuator prims of one type whose first target is the joint.
    pub fn aimed_at(&self, joint: &Joint, type_name: &str, relationship: &str) -> Vec<&'a Prim> {
        let aims = |prim: &&Prim| {
            prim.type_name == type_name && prim.targets(relationship).first() == Some(&joint.path)
        };
        self.stage.prims.iter().filter(aims).collect()
    }

    /// Defines an actuator prim beside the joint, and returns its path.
    pub fn define(
        &mut self,
        joint: &Joint,
        suffix: &str,
        type_name: &str,
        relationship: &str,
    ) -> String {
        let mut path = format!("{}_{suffix}", joint.path);
        while self.stage.is_taken(&path) {
            path.push('_');
        }
        let edit = self.edits.prim(&path);
        edit.define = Some(type_name.to_owned());
        edit.relationships.push(RelationshipEdit {
            name: relationship.to_owned(),
            target: joint.path.clone(),
        });
        path
    }

    pub fn deactivate(&mut self, actuator: &Prim) {
        self.edits.prim(&actuator.path).deactivate = true;
        let message = "this motor is deactivated, because the tuned controller replaces it";
        self.findings
            .push(Diagnostic::note(Code::ActuatorReplaced, message).prim(&actuator.path));
    }
}
