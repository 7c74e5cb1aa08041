//! Writes the integrator that a layer for MuJoCo was validated with. MuJoCo's default is another.

use super::writer::Writer;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::{Articulation, Engine};
use crate::usd::read::mjc;

impl Writer<'_> {
    pub(super) fn integrator(&mut self, robot: &Articulation) -> Result<()> {
        if !self.writes_for(Engine::Mujoco) {
            return Ok(());
        }
        let scene = self.stage.scene_of(self.prim(&robot.links[0].path)?);
        let path = scene.map_or_else(|| self.define_scene(), |scene| scene.path.clone());
        self.apply(&path, mjc::SCENE_API);
        self.set_token(&path, mjc::INTEGRATOR, mjc::SIMULATED_INTEGRATOR);
        let authored = scene.and_then(|scene| scene.text(mjc::INTEGRATOR));
        if let Some(other) = authored.filter(|&name| name != mjc::SIMULATED_INTEGRATOR) {
            let message = format!(
                "the layer changes `{}` from {other} to {}, with which it was validated",
                mjc::INTEGRATOR,
                mjc::SIMULATED_INTEGRATOR,
            );
            self.findings
                .push(Diagnostic::note(Code::Assumption, message).prim(&path));
        }
        Ok(())
    }

    /// It lies beside the robot, so that a scene which references the robot does not get it.
    fn define_scene(&mut self) -> String {
        let mut path = "/PhysicsScene".to_owned();
        while self.stage.is_taken(&path) {
            path.push('_');
        }
        self.edits.prim(&path).define = Some("PhysicsScene".to_owned());
        path
    }
}
