//! Splices a robot's values into an MJCF file.
//!
//! A value is compared with what its default classes give, and written on the element itself,
//! since a class serves others too.

mod actuators;
mod bodies;
mod joints;
mod model;
mod options;

use std::path::Path;

use self::model::Model;
use super::inertials::changed_inertias;
use super::ledger::{Exported, Ledger, Scope};
use super::matching::match_names;
use super::xml::Tree;
use crate::diagnostic::Result;
use crate::model::{Articulation, ParameterType};

pub fn mjcf(robot: &Articulation, scope: &Scope, file: &Path) -> Result<Exported> {
    use ParameterType::*;
    let tree = Tree::read(file, true)?;
    let model = Model::new(tree.root())?;
    let bodies = bodies::read(&model)?;
    let mut ledger = Ledger::new(robot, scope, &tree);
    let matches = match_names(&mut ledger, &bodies)?;
    for &joint in &matches.joints {
        joints::write(&mut ledger, &model, joint)?;
        actuators::write(&mut ledger, &model, joint)?;
    }
    for change in changed_inertias(&mut ledger, &bodies, &matches) {
        bodies::write(&mut ledger, &model, bodies[change.body].element, &change)?;
    }
    options::write(&mut ledger, &model)?;
    let unheld = [
        JointIntegralGain,
        ActuatorDcMotor,
        ActuatorDutyMotor,
        ActuatorMaxCurrent,
        JointStaticFriction,
        JointLoadFriction,
    ];
    ledger.cannot_hold("MJCF", &unheld);
    ledger.close()
}
