//! Finds what the versions of Newton read in different ways.

use super::authoring::agree;
use super::newton;
use super::reader::Reader;
use crate::diagnostic::Code;
use crate::model::{Articulation, Engine, Owner};
use crate::usd::stage::Prim;

impl Reader<'_> {
    pub(super) fn check_newton_versions(&mut self, robot: &Articulation) {
        let actuators = robot.joints.iter().flat_map(|joint| &joint.actuator);
        for actuator in actuators.filter(|own| own.owner == Owner::NewtonActuator) {
            let prim = self.prim(&actuator.path);
            self.check_spellings(prim);
            if actuator.motor.is_some() {
                let message = "a duty motor is simulated as in Newton 1.9; 1.6 and 1.8 apply the duty as an effort";
                let remedy = "load it in Newton 1.9, with newton-usd-schemas 0.9 or with none: under 0.6 the import fails";
                self.warn(prim, Code::NewtonVersion, message, remedy);
            }
        }
        for joint in robot
            .joints
            .iter()
            .filter(|joint| joint.limits.is_limited())
        {
            if self.engine == Engine::Newton && self.mujoco_position(joint, "mjc:ref") != 0.0 {
                let message =
                    "`mjc:ref` is simulated as in Newton 1.9; 1.6 has other limits with it";
                let remedy = "remove it, and turn the joint's frame instead";
                self.warn(self.prim(&joint.path), Code::NewtonVersion, message, remedy);
            }
        }
    }

    /// Newer schemas rename an attribute and a clamp. Both names are simulated.
    fn check_spellings(&mut self, prim: &Prim) {
        let (new, old) = (newton::BIAS.name, newton::CONSTANT.name);
        let is_lost = |bias| !agree(bias, prim.number(old).unwrap_or(0.0));
        if newton::BIAS.is_live(prim) && prim.number(new).is_some_and(is_lost) {
            let message = format!(
                "`{new}` is simulated, but Newton 1.6 to 1.9 drop it with newton-usd-schemas 0.6"
            );
            let remedy = format!("author {old} with the same value");
            self.warn(prim, Code::NewtonVersion, message, &remedy);
        }
        let [old, new] = newton::MOTOR_APIS;
        let message = match (prim.has(old), prim.has(new)) {
            (false, true) => format!("{new} is simulated, but Newton 1.6 and 1.8 ignore it"),
            (true, true) => format!("Newton 1.9 refuses {new} beside {old}"),
            (_, false) => return,
        };
        let remedy = format!("apply only {old}, which every version reads");
        self.warn(prim, Code::NewtonVersion, message, &remedy);
    }
}
