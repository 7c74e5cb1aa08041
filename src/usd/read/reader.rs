//! What the steps of reading one robot share.

use super::robots::Robot;
use crate::diagnostic::{Code, Diagnostic, Mend};
use crate::model::{ActuatorRuntime, Engine};
use crate::usd::attributes::Importer;
use crate::usd::stage::{Prim, Stage, is_within};
use crate::usd::units::Units;

/// What the steps of reading one robot share.
pub(super) struct Reader<'a> {
    pub stage: &'a Stage,
    pub prims: &'a Robot,
    pub units: Units,
    pub engine: Engine,
    pub runtime: ActuatorRuntime,
    pub isaac_lab: bool,
    pub findings: Vec<Diagnostic>,
}

impl<'a> Reader<'a> {
    pub fn importer(&self) -> Importer {
        Importer {
            engine: self.engine,
            isaac_lab: self.isaac_lab,
        }
    }

    pub fn report(&mut self, prim: &Prim, finding: Diagnostic) {
        let finding = self.stage.placed(finding, prim);
        if !self.findings.contains(&finding) {
            self.findings.push(finding);
        }
    }

    pub fn warn(&mut self, prim: &Prim, code: Code, message: impl Into<String>, remedy: &str) {
        self.report(prim, Diagnostic::warning(code, message).remedy(remedy));
    }

    pub fn refuse(&mut self, prim: &Prim, code: Code, message: impl Into<String>, remedy: &str) {
        self.report(prim, Diagnostic::error(code, message).remedy(remedy));
    }

    pub fn assume(&mut self, prim: &Prim, message: impl Into<String>) {
        self.report(prim, Diagnostic::note(Code::Assumption, message));
    }

    /// `what` completes "cannot simulate …".
    pub fn unsupported(&mut self, prim: &Prim, what: &str, remedy: &str) {
        self.refuse(
            prim,
            Code::Unsupported,
            format!("cannot simulate {what}"),
            remedy,
        );
    }

    /// Marks the last finding as one that applying `schema` to `prim` mends.
    pub fn mended_by(&mut self, prim: &str, schema: &str) {
        if let Some(last) = self.findings.last_mut() {
            let (prim, schema) = (prim.to_owned(), schema.to_owned());
            last.mend = Some(Box::new(Mend { prim, schema }));
        }
    }

    pub fn invalid(&mut self, prim: &Prim, message: impl Into<String>) {
        self.refuse(prim, Code::InvalidValue, message, "correct the value");
    }

    /// The prim behind a link or joint of the model.
    pub fn prim(&self, path: &str) -> &'a Prim {
        let prim = self.stage.prim(path);
        prim.expect("the model's paths come from this stage")
    }

    pub fn of_type(&self, type_name: &'a str) -> impl Iterator<Item = &'a Prim> + use<'a> {
        (self.stage.prims.iter()).filter(move |prim| prim.type_name == type_name)
    }

    /// Whether a prim is closer to this robot than to any other.
    pub fn is_near(&self, prim: &Prim) -> bool {
        is_within(&prim.path, &self.prims.territory)
    }
}
