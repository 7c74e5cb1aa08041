//! Judges whether the robot can do without a layer that is missing.

use super::mass::{mass_is_incomplete, mass_needs_colliders};
use super::reader::Reader;
use super::robots::common_ancestor;
use crate::diagnostic::Severity;
use crate::usd::stage::{Absence, is_within};

const PHYSICS: [&str; 4] = ["physics", "physx", "actuator", "joint"];
const APPEARANCE: [&str; 9] = [
    "material", "look", "visual", "texture", "shad", "light", "camera", "sensor", "render",
];
const SHAPE: [&str; 4] = ["mesh", "geom", "colli", "props"];

impl Reader<'_> {
    pub(super) fn absences(&mut self) {
        for absence in &self.stage.absences {
            let mut finding = absence.finding.clone();
            if self.can_do_without(absence) {
                finding.severity = Severity::Warning;
                finding.message += "; the robot's physics is taken not to depend on it";
            }
            self.findings.push(finding);
        }
    }

    /// What is missing cannot be seen, so this goes by where it would be and by its name.
    fn can_do_without(&self, absence: &Absence) -> bool {
        let stage = self.stage;
        let mut parts = absence.asset.rsplit(['/', '\\']);
        let (file, folder) = (parts.next().unwrap_or(""), parts.next().unwrap_or(""));
        let index = absence
            .finding
            .prim
            .as_ref()
            .and_then(|at| stage.index_of(at));
        let prim = index.map(|index| &stage.prims[index]);
        let (name, kind) = prim.map_or(("", ""), |prim| (prim.name(), &prim.type_name));
        let names = format!("{folder} {file} {name} {kind}").to_lowercase();
        let suggests = |words: &[&str]| words.iter().any(|word| names.contains(word));
        let (Some(index), Some(prim)) = (index, prim) else {
            return suggests(&APPEARANCE) && !suggests(&PHYSICS);
        };

        let members = self.prims.members().map(|m| stage.prims[m].path.as_str());
        let span = common_ancestor(members.chain([self.prims.path.as_str()]));
        if !is_within(&prim.path, span) && !is_within(span, &prim.path) {
            return !(suggests(&PHYSICS) && (self.is_near(prim) || kind == "PhysicsScene"));
        }
        match stage.body_of(index) {
            Some(body) if body != index && suggests(&SHAPE) && !name.contains("isual") => {
                !mass_is_incomplete(&stage.prims[body])
            }
            _ => {
                suggests(&APPEARANCE) && !suggests(&PHYSICS) && !mass_needs_colliders(stage, index)
            }
        }
    }
}
