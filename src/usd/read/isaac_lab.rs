//! Says what Isaac Lab takes from its own configuration and not from the asset.

use super::reader::Reader;
use crate::diagnostic::{Code, Diagnostic, rounded};
use crate::model::{ActuatorRuntime, Articulation, Engine, Owner};
use crate::usd::options::StageOptions;

impl Reader<'_> {
    pub(super) fn check_isaac_lab(&mut self, robot: &Articulation, options: &StageOptions) {
        let root = self.prim(&robot.links[0].path);
        if options.isaac_lab && self.engine == Engine::Mujoco {
            let what = "Isaac Lab with MuJoCo's own loader: it runs on Newton or PhysX";
            self.unsupported(root, what, "give --engine newton or --engine physx");
        }
        if !self.isaac_lab {
            return;
        }
        let solver = robot.stepping.physx;
        let settings = match self.engine {
            Engine::Physx => format!(
                "{} with {} position and {} velocity iterations",
                if solver.temporal { "TGS" } else { "PGS" },
                solver.position_iterations,
                solver.velocity_iterations,
            ),
            _ => "the integrator implicitfast, where its default is euler".to_owned(),
        };
        let gains = match self.runtime {
            ActuatorRuntime::NewtonExplicit => "explicit",
            _ => "implicit",
        };
        let message = format!(
            "Isaac Lab has to be configured as this was simulated: a step of {} s, {settings}, and \
             {gains} actuators for the asset's drives",
            rounded(robot.stepping.timestep, 4),
        );
        let remedy =
            "give your sim.dt as --timestep; `usdtune export --to isaac-lab` prints the rest";
        self.report(
            root,
            Diagnostic::note(Code::Assumption, message).remedy(remedy),
        );

        let actuators = robot.joints.iter().flat_map(|joint| &joint.actuator);
        for actuator in actuators.filter(|own| own.owner == Owner::NewtonActuator) {
            let message = "Isaac Lab does not run this actuator under an ImplicitActuatorCfg, and \
                           replaces it under an explicit configuration";
            let remedy = "take the configuration from `usdtune export --to isaac-lab`";
            self.warn(
                self.prim(&actuator.path),
                Code::IgnoredByEngine,
                message,
                remedy,
            );
        }
    }
}
